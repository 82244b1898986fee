//! One conversion of C's `printf`. The language walks the template and picks the writer.

use std::io::Write;

use super::bytes::Scan;
use super::float;

/// The most digits that a width or a precision can have.
const MAX_DIGITS: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Conversion {
    letter: u8,
    aligns_left: bool,
    pads_with_zeros: bool,
    alternate: bool,
    /// What stands in for a minus sign: `+` or a space.
    plus: Option<u8>,
    width: u16,
    precision: Option<u16>,
}

impl Conversion {
    /// One that has no flags and no width.
    #[inline]
    pub fn new(letter: u8, precision: Option<u8>) -> Self {
        Conversion { letter, precision: precision.map(u16::from), ..Self::default() }
    }

    /// Reads the `modifiers` that stand between `%` and `letter`. They may have the flags in
    /// `allowed`, and a precision if that has a `.`. Each number may have so many `digits`, up to four.
    #[inline]
    pub fn parse(mut modifiers: &[u8], letter: u8, allowed: &[u8], digits: usize) -> Option<Self> {
        let (mut conversion, digits) = (Conversion::new(letter, None), digits.min(MAX_DIGITS));
        let is_flag = |byte| matches!(byte, b'-' | b'0' | b'#' | b'+' | b' ');
        for flag in modifiers.skip(usize::MAX, is_flag) {
            match flag {
                _ if !allowed.contains(flag) => return None,
                b'-' => conversion.aligns_left = true,
                b'0' => conversion.pads_with_zeros = true,
                b'#' => conversion.alternate = true,
                // A plus is the greater, and wins over a space.
                _ => conversion.plus = conversion.plus.max(Some(*flag)),
            }
        }
        conversion.width = modifiers.decimal(digits).unwrap_or(0) as u16;
        if modifiers.starts_with(b".") && allowed.contains(&b'.') {
            modifiers.advance(1);
            conversion.precision = Some(modifiers.decimal(digits).unwrap_or(0) as u16);
        }
        modifiers.is_empty().then_some(conversion)
    }

    /// `%c`, `%d`, `%i`, `%u`, `%o`, `%x` and `%X`
    pub fn write_integer(&self, out: &mut Vec<u8>, value: i64) {
        let start = out.len();
        let is_signed = matches!(self.letter, b'd' | b'i');
        if self.letter == b'c' {
            out.push(value as u8);
            return self.pad(out, start, None);
        }
        match self.letter {
            b'x' | b'X' if self.alternate && value != 0 => out.extend([b'0', self.letter]),
            _ if is_signed && value < 0 => out.push(b'-'),
            _ => out.extend(self.plus),
        }
        let digits = out.len();
        let magnitude = if is_signed { value.unsigned_abs() } else { value as u64 };
        match self.letter {
            _ if value == 0 && self.precision == Some(0) => {}
            b'o' => write_bits(out, magnitude, 3, b"01234567"),
            b'x' => write_bits(out, magnitude, 4, b"0123456789abcdef"),
            b'X' => write_bits(out, magnitude, 4, b"0123456789ABCDEF"),
            _ => out.extend_from_slice(itoa::Buffer::new().format(magnitude).as_bytes()),
        }
        let zeros = usize::from(self.precision.unwrap_or(0)).saturating_sub(out.len() - digits);
        insert(out, digits, b'0', zeros);
        if self.letter == b'o' && self.alternate && out.get(digits) != Some(&b'0') {
            out.insert(digits, b'0');
        }
        self.pad(out, start, self.precision.is_none().then_some(digits));
    }

    /// `%a`, `%e`, `%f`, `%g` and their capitals
    pub fn write_float(&self, out: &mut Vec<u8>, value: f64) {
        let start = out.len();
        out.extend(if value.is_sign_negative() { Some(b'-') } else { self.plus });
        let (value, mut digits) = (value.abs(), out.len());
        let precision = self.precision.map(usize::from);
        match self.letter.to_ascii_lowercase() {
            _ if !value.is_finite() => out.extend_from_slice(float::special_name(value)),
            b'f' => float::write_fixed(out, value, precision.unwrap_or(6), self.alternate),
            b'e' => float::write_scientific(out, value, precision.unwrap_or(6), self.alternate),
            b'g' => float::write_general(out, value, precision.unwrap_or(6), self.alternate),
            _ => {
                out.extend_from_slice(b"0x");
                digits = out.len();
                float::write_hex(out, value, precision, self.alternate);
            }
        }
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        self.pad(out, start, value.is_finite().then_some(digits));
    }

    /// `%s`
    #[inline]
    pub fn write_string(&self, out: &mut Vec<u8>, text: &[u8]) {
        let (start, most) = (out.len(), self.precision.map_or(usize::MAX, usize::from));
        out.extend_from_slice(&text[..text.len().min(most)]);
        self.pad(out, start, None);
    }

    /// `%p`
    pub fn write_pointer(&self, out: &mut Vec<u8>, address: usize) {
        let start = out.len();
        write!(out, "{address:#x}").expect("a vector takes every write");
        self.pad(out, start, None);
    }

    /// Widens what was written from `start` on. Zeros, where they are allowed, go at `digits`.
    #[inline]
    fn pad(&self, out: &mut Vec<u8>, start: usize, digits: Option<usize>) {
        let missing = usize::from(self.width).saturating_sub(out.len() - start);
        match digits {
            _ if self.aligns_left => insert(out, out.len(), b' ', missing),
            Some(digits) if self.pads_with_zeros => insert(out, digits, b'0', missing),
            _ => insert(out, start, b' ', missing),
        }
    }
}

/// Appends `value` with a digit for every so many `bits`.
fn write_bits(out: &mut Vec<u8>, value: u64, bits: u32, digits: &[u8]) {
    let places = (0..(value | 1).ilog2() / bits + 1).rev();
    out.extend(places.map(|place| digits[(value >> (place * bits)) as usize & ((1 << bits) - 1)]));
}

#[inline]
fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    if count > 0 {
        let end = out.len();
        out.resize(end + count, byte);
        out.copy_within(at..end, at + count);
        out[at..at + count].fill(byte);
    }
}
