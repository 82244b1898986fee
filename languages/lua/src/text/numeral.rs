//! Numbers from text and to text, as `tonumber` and `tostring` have them.

use lagotto::support::bytes::trim;
pub use lagotto::support::numerals::write_integer;
use lagotto::support::numerals::{self, split_sign, with_sign, wrapping_integer};
use lagotto::support::printf::Conversion;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

/// Reads a numeral with an optional sign, between optional spaces. An integer that is too large
/// wraps around if it is hexadecimal, and becomes a float if it is decimal.
pub fn parse(text: &[u8]) -> Option<Number> {
    let (is_negative, text) = split_sign(trim(text));
    let magnitude = match text {
        [b'0', b'x' | b'X', digits @ ..] => match wrapping_integer(digits, 16) {
            Some(value) => return Some(Number::Integer(with_sign(is_negative, value))),
            None => numerals::hex_float(digits)?,
        },
        [b'0'..=b'9' | b'.', ..] => match numerals::decimal_integer(text) {
            Some(value) if value <= i64::MAX as u64 + u64::from(is_negative) => {
                return Some(Number::Integer(with_sign(is_negative, value)));
            }
            _ => str::from_utf8(text).ok()?.parse().ok()?,
        },
        _ => return None,
    };
    Some(Number::Float(if is_negative { -magnitude } else { magnitude }))
}

/// Appends `value` as `%.14g`, with `.0` if it would look like an integer.
pub fn write_float(out: &mut Vec<u8>, value: f64) {
    let (start, whole) = (out.len(), value as i64);
    // The bits tell -0.0 from zero.
    match value.abs() < 1e14 && value.to_bits() == (whole as f64).to_bits() {
        true => write_integer(out, whole),
        false => Conversion::new(b'g', Some(14)).write_float(out, value),
    }
    if out[start..].iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9')) {
        out.extend_from_slice(b".0");
    }
}
