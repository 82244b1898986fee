//! The parts of numerals in C's syntax, from which a language makes its own.

use std::io::{self, BufRead};

use super::bytes::{is_space, trim};
use super::float;

#[inline]
pub fn write_integer(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Whether `text` starts with a minus, and what follows its sign if it has one.
#[inline]
pub fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// It wraps around.
#[inline]
pub fn with_sign(is_negative: bool, magnitude: u64) -> i64 {
    (if is_negative { magnitude.wrapping_neg() } else { magnitude }) as i64
}

/// `None` unless there are only decimal digits, at least one, and their value fits.
#[inline]
pub fn decimal_integer(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits
        .iter()
        .try_fold(0u64, |value, &byte| value.checked_mul(10)?.checked_add(digit(byte, 10)?))
}

/// `None` unless there are only digits, at least one, in a base from 2 to 36. It wraps around.
#[inline]
pub fn wrapping_integer(digits: &[u8], base: u32) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &byte| {
        Some(value.wrapping_mul(base.into()).wrapping_add(digit(byte, base)?))
    })
}

/// An integer with an optional sign, between optional spaces, in a base from 2 to 36. It wraps around.
pub fn parse_in_base(text: &[u8], base: u32) -> Option<i64> {
    let (is_negative, digits) = split_sign(trim(text));
    wrapping_integer(digits, base).map(|value| with_sign(is_negative, value))
}

/// The float nearest to what follows a `0x`, such as `1.8p-3`. The exponent is optional.
pub fn hex_float(text: &[u8]) -> Option<f64> {
    let mut parts = text.splitn(2, |byte| matches!(byte, b'p' | b'P'));
    let mut halves = parts.next()?.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (halves.next()?, halves.next().unwrap_or_default());
    let (is_negative, power) = split_sign(parts.next().unwrap_or(b"0"));
    if whole.len() + fraction.len() == 0 || power.is_empty() {
        return None;
    }
    // The cap is beyond what the digits of any string can make up for.
    let add_digit = |power: u64, &byte| Some((power * 10 + digit(byte, 10)?).min(1 << 56));
    let power = with_sign(is_negative, power.iter().try_fold(0, add_digit)?);
    let (mut mantissa, mut exponent) = (0u64, power - 4 * fraction.len() as i64);
    for &byte in whole.iter().chain(fraction) {
        let digit = digit(byte, 16)?;
        if mantissa < 1 << 60 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits this far down only break ties.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    Some(float::compose(mantissa, exponent))
}

/// Skips spaces, and takes as much as could begin a decimal or hexadecimal numeral, as `scanf` does.
/// It gives nothing if that is more than `longest` bytes.
pub fn take(input: &mut dyn BufRead, longest: usize) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut take = |text: &mut Vec<u8>, most: usize, accepts: &dyn Fn(u8) -> bool| {
        let start = text.len();
        while text.len() - start < most && text.len() <= longest {
            let Some(&byte) = input.fill_buf()?.first().filter(|&&byte| accepts(byte)) else {
                break;
            };
            text.push(byte);
            input.consume(1);
        }
        io::Result::Ok(text.len() - start)
    };
    let among = |bytes: &'static [u8]| move |byte| bytes.contains(&byte);
    while take(&mut Vec::new(), 1, &is_space)? > 0 {}
    take(&mut text, 1, &among(b"+-"))?;
    let zeros = take(&mut text, 1, &among(b"0"))?;
    let is_hex = zeros > 0 && take(&mut text, 1, &among(b"xX"))? > 0;
    let is_digit = |byte: u8| if is_hex { byte.is_ascii_hexdigit() } else { byte.is_ascii_digit() };
    let mut digits = if is_hex { 0 } else { zeros } + take(&mut text, usize::MAX, &is_digit)?;
    if take(&mut text, 1, &among(b"."))? > 0 {
        digits += take(&mut text, usize::MAX, &is_digit)?;
    }
    if digits > 0 && take(&mut text, 1, &among(if is_hex { b"pP" } else { b"eE" }))? > 0 {
        take(&mut text, 1, &among(b"+-"))?;
        take(&mut text, usize::MAX, &|byte| byte.is_ascii_digit())?;
    }
    Ok(if text.len() > longest { Vec::new() } else { text })
}

#[inline]
fn digit(byte: u8, base: u32) -> Option<u64> {
    char::from(byte).to_digit(base).map(u64::from)
}
