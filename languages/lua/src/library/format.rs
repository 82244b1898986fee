//! `string.format`

use lagotto::support::bytes::{Scan, until_zero};
use lagotto::support::printf::Conversion;

use super::{Arguments, Fault, Reply, ensure};
use crate::value::Value::{self, False, Float, Int, Nil, Str, True};

/// The most bytes that may stand between `%` and the letter.
const MAX_MODIFIERS: usize = 20;

/// The most digits of a width or a precision.
const MAX_DIGITS: usize = 2;

/// The longest string that `%p` treats as PUC Lua does those that it interns.
const SHORT: usize = 40;

pub fn format(call: &Arguments) -> Reply {
    let (template, mut number) = (call.text(1)?, 1);
    let (mut rest, out) = (template.bytes(), &mut Vec::with_capacity(template.bytes().len() + 96));
    while let Some(plain) = rest.until(b'%') {
        out.extend_from_slice(plain);
        if rest.eat(b'%') {
            out.push(b'%');
            continue;
        }
        number += 1;
        call.require(number, number <= call.count(), "no value")?;
        let is_modifier = |byte| matches!(byte, b'-' | b'+' | b'#' | b' ' | b'.' | b'0'..=b'9');
        let modifiers = rest.skip(usize::MAX, is_modifier);
        let letter = rest.split_off_first().copied().unwrap_or(0);
        let (conversion, value) = (parse(modifiers, letter)?, call.get(number));
        match letter {
            b's' => {
                let text = call.lua.to_text(value)?;
                let is_whole = modifiers.is_empty() || !text.bytes().contains(&0);
                call.require(number, is_whole, "string contains zeros")?;
                conversion.write_string(out, text.bytes());
            }
            b'p' if address(value) == 0 => conversion.write_string(out, b"(null)"),
            b'p' => conversion.write_pointer(out, address(value)),
            b'q' => write_literal(call, out, number)?,
            _ if is_float(letter) => conversion.write_float(out, call.float(number)?),
            _ => conversion.write_integer(out, call.integer(number)?),
        }
    }
    out.extend_from_slice(rest);
    call.string(out)
}

fn is_float(letter: u8) -> bool {
    matches!(letter, b'a' | b'A' | b'e' | b'E' | b'f' | b'g' | b'G')
}

#[inline]
fn parse(modifiers: &[u8], letter: u8) -> Reply<Conversion> {
    ensure(modifiers.len() <= MAX_MODIFIERS, "invalid format (too long)")?;
    let invalid = |before, after| Fault::joined(&[before, modifiers, until_zero(&[letter]), after]);
    let allowed: &[u8] = match letter {
        b'd' | b'i' => b"-+0 .",
        b'u' => b"-0.",
        b'o' | b'x' | b'X' => b"-#0.",
        _ if is_float(letter) => b"-+#0 .",
        b's' => b"-.",
        b'c' | b'p' => b"-",
        b'q' if modifiers.is_empty() => b"",
        b'q' => bail!("specifier '%q' cannot have modifiers"),
        _ => return Err(invalid(b"invalid conversion '%", b"' to 'format'")),
    };
    let conversion = Conversion::parse(modifiers, letter, allowed, MAX_DIGITS);
    conversion.ok_or_else(|| invalid(b"invalid conversion specification: '%", b"'"))
}

/// Zero for a value that has none.
fn address(value: Value) -> usize {
    match value {
        Str(text) if text.bytes().len() <= SHORT => text.hash() as usize | 1 << 32,
        Str(text) => text.identity() as usize,
        _ => value.identity() as usize,
    }
}

/// `%q`
fn write_literal(call: &Arguments, out: &mut Vec<u8>, number: usize) -> Reply<()> {
    match call.get(number) {
        Str(text) => write_quoted(out, text.bytes()),
        // In decimal it would read back as a float.
        Int(i64::MIN) => out.extend(b"0x8000000000000000"),
        integer @ Int(_) => _ = integer.write_to(out),
        Float(float) => match float.get() {
            f64::INFINITY => out.extend(b"1e9999"),
            f64::NEG_INFINITY => out.extend(b"-1e9999"),
            float if float.is_nan() => out.extend(b"(0/0)"),
            float => Conversion::new(b'a', None).write_float(out, float),
        },
        value @ (Nil | False | True) => out.extend(call.lua.to_text(value)?.bytes()),
        _ => return Err(Fault::argument(number, "value has no literal form")),
    }
    Ok(())
}

fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'"' | b'\\' | b'\n' => out.extend([b'\\', byte]),
            _ if byte.is_ascii_control() => {
                let width = if text.get(index + 1).is_some_and(u8::is_ascii_digit) { 3 } else { 1 };
                out.push(b'\\');
                Conversion::new(b'd', Some(width)).write_integer(out, byte.into());
            }
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
