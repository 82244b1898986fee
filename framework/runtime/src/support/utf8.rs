//! UTF-8 as first defined: up to six bytes, for values below 2^31.

use std::ops::Range;

pub const MAX: u32 = 0x7FFF_FFFF;

/// Appends `value`, which is at most [`MAX`].
#[inline]
pub fn encode(out: &mut Vec<u8>, value: u32) {
    let length = encoded_length(value);
    if length == 1 {
        return out.push(value as u8);
    }
    out.push(!(0xFF >> length) | (value >> (6 * (length - 1))) as u8);
    out.extend((0..length - 1).rev().map(|index| 0x80 | (value >> (6 * index)) as u8 & 0x3F));
}

/// The value and the length of the sequence that starts `text`. Overlong forms are never valid.
/// `strict` also rejects surrogates and what is beyond Unicode.
#[inline]
pub fn decode(text: &[u8], strict: bool) -> Option<(u32, usize)> {
    let first = *text.first()?;
    let length = match first.leading_ones() as usize {
        0 => return Some((first.into(), 1)),
        length @ 2..=6 => length,
        _ => return None,
    };
    let mut value = u32::from(first & (0x7F >> length));
    for &byte in text.get(1..length)? {
        value = is_continuation(byte).then_some(value << 6 | u32::from(byte & 0x3F))?;
    }
    let is_valid = encoded_length(value) == length && (!strict || char::from_u32(value).is_some());
    is_valid.then_some((value, length))
}

/// The values of the sequences that start in `range`. An invalid one gives its offset, and is the last.
#[inline]
pub fn values(
    text: &[u8],
    mut range: Range<usize>,
    strict: bool,
) -> impl Iterator<Item = Result<u32, usize>> {
    std::iter::from_fn(move || {
        let offset = Some(range.start).filter(|&it| it < range.end.min(text.len()))?;
        let decoded = decode(&text[offset..], strict);
        range.start = decoded.map_or(range.end, |(_, length)| offset + length);
        Some(decoded.map(|(value, _)| value).ok_or(offset))
    })
}

/// Whether `offset` is inside a sequence and past its first byte.
#[inline]
pub fn continues_at(text: &[u8], offset: usize) -> bool {
    text.get(offset).is_some_and(|&byte| is_continuation(byte))
}

/// Where the sequence starts that is `steps` after the one around the offset `from`, or before it
/// if that is negative. The end of the text counts as a start.
#[inline]
pub fn step(text: &[u8], from: usize, steps: i64) -> Option<usize> {
    let is_start = |&offset: &usize| offset == 0 || !continues_at(text, offset);
    let (start, count) =
        ((0..=from.min(text.len())).rfind(is_start)?, steps.unsigned_abs() as usize);
    match steps {
        0.. => (start..=text.len()).filter(is_start).nth(count),
        _ => (0..start).rev().filter(is_start).nth(count - 1),
    }
}

#[inline]
fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

#[inline]
fn encoded_length(value: u32) -> usize {
    // A sequence of n bytes holds 5n + 1 bits.
    if value < 0x80 { 1 } else { value.ilog2().div_ceil(5) as usize }
}
