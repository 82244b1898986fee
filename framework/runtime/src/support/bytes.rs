//! Searching and scanning strings of bytes.

use memchr::{memchr, memmem};

/// C's `isspace`, which unlike Rust's includes the vertical tab.
#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Drops what [`is_space`] from both ends.
#[inline]
pub fn trim(mut text: &[u8]) -> &[u8] {
    text.skip(usize::MAX, is_space);
    &text[..text.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1)]
}

/// What C would see of `text`.
#[inline]
pub fn until_zero(text: &[u8]) -> &[u8] {
    &text[..memchr(0, text).unwrap_or(text.len())]
}

/// Where `needle` first occurs in `text`.
#[inline]
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        &[byte] => memchr(byte, text),
        _ => memmem::find(text, needle),
    }
}

/// Replaces every occurrence of `old`. An empty one occurs nowhere.
pub fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut out, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(text, old).take_while(|_| !old.is_empty()) {
        out.extend_from_slice(&text[done..at]);
        out.extend_from_slice(new);
        done = at + old.len();
    }
    out.extend_from_slice(&text[done..]);
    out
}

/// Takes bytes off the front of a slice, which then holds the rest.
pub trait Scan<'a> {
    /// Takes so many bytes, and panics if there are fewer.
    fn advance(&mut self, length: usize) -> &'a [u8];

    /// Takes bytes while they pass the test, up to `limit` of them.
    fn skip(&mut self, limit: usize, test: impl Fn(u8) -> bool) -> &'a [u8];

    /// Takes what comes before `mark`, and drops that. Takes nothing if there is no `mark`.
    fn until(&mut self, mark: u8) -> Option<&'a [u8]>;

    /// Takes the next byte if it is `wanted`.
    #[inline]
    fn eat(&mut self, wanted: u8) -> bool {
        !self.skip(1, |byte| byte == wanted).is_empty()
    }

    /// Takes the next byte if it is a digit in a base from 2 to 36, and gives its value.
    #[inline]
    fn digit(&mut self, base: u32) -> Option<u32> {
        let digit = self.skip(1, |byte| char::from(byte).is_digit(base)).first()?;
        char::from(*digit).to_digit(base)
    }

    /// Takes from one to `limit` decimal digits, and gives their value, or else `usize::MAX` if
    /// that is less.
    #[inline]
    fn decimal(&mut self, limit: usize) -> Option<usize> {
        let digits = self.skip(limit, |byte| byte.is_ascii_digit());
        let values = digits.iter().map(|digit| usize::from(digit - b'0'));
        values.reduce(|high, low| high.saturating_mul(10).saturating_add(low))
    }
}

impl<'a> Scan<'a> for &'a [u8] {
    #[inline]
    fn advance(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, *self) = self.split_at(length);
        taken
    }

    #[inline]
    fn skip(&mut self, limit: usize, test: impl Fn(u8) -> bool) -> &'a [u8] {
        self.advance(self.iter().take(limit).take_while(|&&byte| test(byte)).count())
    }

    #[inline]
    fn until(&mut self, mark: u8) -> Option<&'a [u8]> {
        let length = self.iter().position(|&byte| byte == mark)?;
        Some(&self.advance(length + 1)[..length])
    }
}
