//! `string.pack`, `string.unpack` and `string.packsize`, with the sizes that C has on 64-bit Unix.

use lagotto::Array;
use lagotto::support::binary::{self, ByteOrder};
use lagotto::support::bytes::{Scan, until_zero};

use super::string::start_offset;
use super::{Arguments, Fault, Reply};
use crate::value::Value::{self, Int, Many, Nil};

const NATIVE_ALIGNMENT: usize = 8;
const MAX_SIZE: usize = i32::MAX as usize;

struct Format<'a> {
    rest: &'a [u8],
    order: ByteOrder,
    max_alignment: usize,
}

/// What an option stands for. `Nothing` is padding or a setting, which goes with no value.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer { is_signed: bool },
    Float,
    FixedString,
    PrefixedString,
    TerminatedString,
    Nothing,
}

pub fn pack(call: &Arguments) -> Reply {
    let (template, out, mut number) = (call.text(1)?, &mut Vec::new(), 1);
    let mut format = Format::new(template.bytes());
    while let Some((kind, padding, size)) = format.next(out.len())? {
        out.resize(out.len() + padding, 0);
        number += usize::from(kind != Kind::Nothing);
        let require = |holds, reason| call.require(number, holds, reason);
        match kind {
            Kind::Integer { is_signed } => {
                let fits = format.order.write_integer(out, size, call.integer(number)?, is_signed);
                require(fits, if is_signed { "integer overflow" } else { "unsigned overflow" })?;
            }
            Kind::Float => format.order.write_float(out, size, call.float(number)?),
            Kind::Nothing => out.resize(out.len() + size, 0),
            _ => {
                let text = call.text(number)?;
                let (length, mut zeros) = (text.bytes().len(), 0);
                if kind == Kind::PrefixedString {
                    let fits = format.order.write_integer(out, size, length as i64, false);
                    require(fits, "string length does not fit in given size")?;
                } else if kind == Kind::FixedString {
                    require(length <= size, "string longer than given size")?;
                    zeros = size - length;
                } else {
                    require(!text.bytes().contains(&0), "string contains zeros")?;
                    zeros = 1;
                }
                out.extend_from_slice(text.bytes());
                out.resize(out.len() + zeros, 0);
            }
        }
    }
    call.string(out)
}

pub fn unpack(call: &Arguments) -> Reply {
    let (template, data) = (call.text(1)?, call.text(2)?);
    let (mut format, length) = (Format::new(template.bytes()), data.bytes().len());
    let start = start_offset(call.integer_or(3, 1)?, length);
    call.require(3, start <= length, "initial position out of string")?;
    // Each value takes a byte of the template at least, and the position comes last.
    let results = Array::new(template.bytes().len() + 1, Nil)?;
    let (mut rest, mut count) = (&data.bytes()[start..], 0);
    while let Some((kind, padding, size)) = format.next(length - rest.len())? {
        let short = || Fault::argument(2, "data string too short");
        let bytes = &rest.split_off(..padding + size).ok_or_else(short)?[padding..];
        let integer = |is_signed| match format.order.read_integer(bytes, is_signed) {
            Some(integer) => Ok(integer),
            None => bail!("{size}-byte integer does not fit into Lua Integer"),
        };
        results.elements()[count].set(match kind {
            Kind::Nothing => continue,
            Kind::Integer { is_signed } => Int(integer(is_signed)?),
            Kind::Float => Value::float(format.order.read_float(bytes)),
            Kind::FixedString => call.string(bytes)?,
            Kind::PrefixedString => {
                call.string(rest.split_off(..integer(false)? as usize).ok_or_else(short)?)?
            }
            Kind::TerminatedString if let Some(text) = rest.until(0) => call.string(text)?,
            _ => return Err(Fault::argument(2, "unfinished string for format 'z'")),
        });
        count += 1;
    }
    results.elements()[count].set(Int((length - rest.len()) as i64 + 1));
    Ok(Many(results.slice(0..count as isize + 1, Nil)?))
}

pub fn packsize(call: &Arguments) -> Reply {
    let template = call.text(1)?;
    let (mut format, mut total) = (Format::new(template.bytes()), 0);
    while let Some((kind, padding, size)) = format.next(total)? {
        let is_variable = matches!(kind, Kind::PrefixedString | Kind::TerminatedString);
        call.require(1, !is_variable, "variable-length format")?;
        total += padding + size;
        call.require(1, total <= MAX_SIZE, "format result too large")?;
    }
    Ok(Int(total as i64))
}

impl<'a> Format<'a> {
    fn new(format: &'a [u8]) -> Self {
        Format { rest: until_zero(format), order: ByteOrder::NATIVE, max_alignment: 1 }
    }

    /// The next option, the padding that aligns it in data that has come to `offset`, and its size.
    fn next(&mut self, offset: usize) -> Reply<Option<(Kind, usize, usize)>> {
        let Some(&letter) = self.rest.split_off_first() else { return Ok(None) };
        let (kind, size) = self.option(letter)?;
        let alignment = match letter {
            b'c' => 1,
            b'X' => match self.rest.split_off_first().map(|&next| self.option(next)).transpose()? {
                Some((kind, size @ 1..)) if kind != Kind::FixedString => size,
                _ => return Err(Fault::argument(1, "invalid next option for option 'X'")),
            },
            _ => size,
        };
        let alignment = alignment.clamp(1, self.max_alignment);
        if !alignment.is_power_of_two() {
            return Err(Fault::argument(1, "format asks for alignment not power of 2"));
        }
        Ok(Some((kind, offset.wrapping_neg() & (alignment - 1), size)))
    }

    /// Its kind and its size. That of a string of variable length is the size of its prefix.
    fn option(&mut self, letter: u8) -> Reply<(Kind, usize)> {
        let integer = Kind::Integer { is_signed: letter.is_ascii_lowercase() };
        Ok(match letter {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'i' | b'I' => (integer, self.integer_size(4)?),
            b'l' | b'L' | b'j' | b'J' | b'T' => (integer, 8),
            b'f' => (Kind::Float, 4),
            b'd' | b'n' => (Kind::Float, 8),
            b's' => (Kind::PrefixedString, self.integer_size(8)?),
            b'z' => (Kind::TerminatedString, 0),
            b'c' if let Some(size) = self.number() => (Kind::FixedString, size),
            b'c' => bail!("missing size for format option 'c'"),
            b'x' => (Kind::Nothing, 1),
            _ => self.setting(letter).map(|()| (Kind::Nothing, 0))?,
        })
    }

    fn setting(&mut self, letter: u8) -> Reply<()> {
        match letter {
            b' ' | b'X' => {}
            b'<' => self.order = ByteOrder::Little,
            b'>' => self.order = ByteOrder::Big,
            b'=' => self.order = ByteOrder::NATIVE,
            b'!' => self.max_alignment = self.integer_size(NATIVE_ALIGNMENT)?,
            _ => return Err(Fault::joined(&[b"invalid format option '", &[letter], b"'"])),
        }
        Ok(())
    }

    fn integer_size(&mut self, default: usize) -> Reply<usize> {
        match self.number().unwrap_or(default) {
            size @ 1..=binary::MAX_SIZE => Ok(size),
            size => bail!("integral size ({size}) out of limits [1,16]"),
        }
    }

    /// Stops at a digit that might not fit.
    fn number(&mut self) -> Option<usize> {
        let mut number = self.rest.decimal(1)?;
        while number <= (MAX_SIZE - 9) / 10
            && let Some(digit) = self.rest.decimal(1)
        {
            number = number * 10 + digit;
        }
        Some(number)
    }
}
