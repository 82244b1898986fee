//! The digits of a float, as C's `printf` writes them: exact, with ties rounded to even.
//! The writers take a finite value with no sign. `alternate` is the flag `#`.

use std::io::Write;

const FRACTION_BITS: u32 = 52;
/// The smallest float is two to this power.
const MIN_EXPONENT: i32 = -1074;

/// As many as fit in 128 bits when multiplied by a mantissa.
const POWERS_OF_FIVE: [u128; 33] = {
    let (mut powers, mut index) = ([1; 33], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 5;
        index += 1;
    }
    powers
};

pub fn special_name(value: f64) -> &'static [u8] {
    if value.is_nan() { b"nan" } else { b"inf" }
}

/// `%f`
pub fn write_fixed(out: &mut Vec<u8>, value: f64, precision: usize, alternate: bool) {
    if let Some(scaled) = scale(value, precision as i32) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(scaled).as_bytes();
        out.resize(out.len() + (precision + 1).saturating_sub(digits.len()), b'0');
        out.extend_from_slice(digits);
        if precision > 0 {
            out.insert(out.len() - precision, b'.');
        }
    } else {
        write!(out, "{value:.precision$}").expect("a vector takes every write");
    }
    if precision == 0 && alternate {
        out.push(b'.');
    }
}

/// `%e`
pub fn write_scientific(out: &mut Vec<u8>, value: f64, precision: usize, alternate: bool) {
    let start = out.len();
    let exponent = write_digits(out, value, precision + 1);
    if precision > 0 || alternate {
        out.insert(start + 1, b'.');
    }
    write_exponent(out, b'e', exponent);
}

/// `%g`
pub fn write_general(out: &mut Vec<u8>, value: f64, precision: usize, alternate: bool) {
    let (start, count) = (out.len(), precision.max(1));
    let exponent = write_digits(out, value, count);
    let is_fixed = (-4..count as i32).contains(&exponent);
    if is_fixed && exponent < 0 {
        let prefix = &b"0.000"[..(1 - exponent) as usize];
        out.extend_from_slice(prefix);
        out.copy_within(start..start + count, start + prefix.len());
        out[start..][..prefix.len()].copy_from_slice(prefix);
    } else {
        out.insert(start + 1 + if is_fixed { exponent as usize } else { 0 }, b'.');
    }
    if !alternate {
        while out.pop_if(|last| *last == b'0').is_some() {}
        out.pop_if(|last| *last == b'.');
    }
    if !is_fixed {
        write_exponent(out, b'e', exponent);
    }
}

/// `%a`, without its `0x`.
pub fn write_hex(out: &mut Vec<u8>, value: f64, precision: Option<usize>, alternate: bool) {
    const DIGITS: usize = FRACTION_BITS as usize / 4;
    let (mantissa, exponent) = decompose(value);
    let needed = DIGITS.saturating_sub(mantissa.trailing_zeros() as usize / 4);
    let precision = precision.unwrap_or(needed);
    let kept = precision.min(DIGITS);
    let rounded = shift_rounding(mantissa.into(), 4 * (DIGITS - kept) as u32);
    let start = out.len();
    write!(out, "{rounded:0width$x}", width = kept + 1).expect("a vector takes every write");
    out.resize(start + 1 + precision, b'0');
    if precision > 0 || alternate {
        out.insert(start + 1, b'.');
    }
    write_exponent(out, b'p', if mantissa == 0 { 0 } else { exponent + FRACTION_BITS as i32 });
}

/// The float nearest to `mantissa` times two to the `exponent`.
pub fn compose(mantissa: u64, exponent: i64) -> f64 {
    let exponent = exponent.clamp(-1200, 1200) as i32;
    let excess = (u64::BITS - mantissa.leading_zeros()).saturating_sub(FRACTION_BITS + 1);
    let dropped = (excess as i32).max(MIN_EXPONENT - exponent);
    let rounded = shift_rounding(mantissa.into(), dropped as u32) as f64;
    // In two steps, since the power itself may be out of range. Both are exact.
    let power_of_two = |power: i32| f64::from_bits(((power + 1023) as u64) << FRACTION_BITS);
    let exponent = exponent + dropped;
    rounded * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
}

fn decompose(value: f64) -> (u64, i32) {
    let fraction = value.to_bits() & ((1 << FRACTION_BITS) - 1);
    match (value.to_bits() >> FRACTION_BITS) as i32 {
        0 => (fraction, MIN_EXPONENT),
        biased => (fraction | 1 << FRACTION_BITS, MIN_EXPONENT + biased - 1),
    }
}

/// Appends `count` significant digits, and returns the decimal exponent of the first.
fn write_digits(out: &mut Vec<u8>, value: f64, count: usize) -> i32 {
    // The fraction is log10(2). The true exponent is this or the next.
    let estimate = ((decompose(value).1 + FRACTION_BITS as i32) * 78_913) >> 18;
    for exponent in [estimate, estimate + 1] {
        let Some(scaled) = scale(value, count as i32 - 1 - exponent) else { break };
        if scaled.checked_ilog10() == Some(count as u32 - 1) {
            out.extend_from_slice(itoa::Buffer::new().format(scaled).as_bytes());
            return exponent;
        }
    }
    let text = format!("{value:.*e}", count - 1);
    let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
    out.extend(digits.bytes().filter(u8::is_ascii_digit));
    exponent.parse().expect("an exponent is an integer")
}

/// `value` times ten to the `power`, rounded, where 128 bits are enough to work it out.
fn scale(value: f64, power: i32) -> Option<u64> {
    let (mantissa, exponent) = decompose(value);
    let product = u128::from(mantissa) * POWERS_OF_FIVE.get(usize::try_from(power).ok()?)?;
    let shift = u32::try_from(-exponent - power).ok().filter(|&shift| shift < u128::BITS)?;
    shift_rounding(product, shift).try_into().ok()
}

fn shift_rounding(value: u128, shift: u32) -> u128 {
    let unit = 1u128 << shift;
    let (kept, dropped) = (value >> shift, value & (unit - 1));
    kept + u128::from(2 * dropped + (kept & 1) > unit)
}

fn write_exponent(out: &mut Vec<u8>, letter: u8, exponent: i32) {
    out.extend([letter, if exponent < 0 { b'-' } else { b'+' }]);
    if letter == b'e' && exponent.abs() < 10 {
        out.push(b'0');
    }
    out.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
}
