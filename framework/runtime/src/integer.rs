//! Integers of any size, with their digits in their heap object.
//!
//! What takes linear time is done here on the digits in place, so that it costs one bump
//! allocation. `dashu` does the rest, with algorithms that scale.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use dashu_int::{IBig, Sign, UBig};
use lagotto_macros::{Stage, boundary};

use crate::Gc;
use crate::gc::header;
use crate::thread::Thread;

/// The most digits of a factor that is multiplied by the schoolbook method.
const SHORT_FACTOR: usize = 8;

#[derive(Clone, Copy, Stage)]
#[repr(u64)]
pub enum Integer {
    Small(i64),
    /// Never a number that fits in a `Small`.
    Big(Gc<BigInteger>),
}

/// Its 64-bit digits follow it, the least first, and the last is not zero.
#[derive(Stage)]
#[repr(C)]
pub struct BigInteger {
    /// The number of digits, with the sign of the number.
    length: i64,
}

/// A sign and a magnitude without leading zeros.
#[derive(Clone, Copy)]
struct Parts<'d> {
    is_negative: bool,
    digits: &'d [u64],
}

#[boundary(pure)]
impl Integer {
    pub fn plus(self, other: Integer) -> Integer {
        self.with(other, sum)
    }

    pub fn minus(self, other: Integer) -> Integer {
        self.with(other, |a, b| sum(a, Parts { is_negative: !b.is_negative, ..b }))
    }

    pub fn times(self, other: Integer) -> Integer {
        self.with(other, product)
    }

    /// Truncates toward zero; `None` if `other` is zero.
    pub fn over(self, other: Integer) -> Option<Integer> {
        self.with(other, quotient)
    }

    pub fn compare(self, other: Integer) -> Ordering {
        self.with(other, |a, b| match (a.is_negative, b.is_negative) {
            (false, false) => compare_magnitudes(a, b),
            (true, true) => compare_magnitudes(b, a),
            (a, b) => b.cmp(&a),
        })
    }
}

impl Integer {
    #[inline(always)]
    fn with<R>(self, other: Integer, operation: impl FnOnce(Parts, Parts) -> R) -> R {
        operation(self.parts(&mut [0]), other.parts(&mut [0]))
    }

    #[inline(always)]
    fn parts<'d>(&'d self, room: &'d mut [u64; 1]) -> Parts<'d> {
        match self {
            &Integer::Small(number) => {
                room[0] = number.unsigned_abs();
                Parts { is_negative: number < 0, digits: &room[..usize::from(number != 0)] }
            }
            Integer::Big(big) => {
                let (start, count) = (big.address() + 8, big.length.unsigned_abs() as usize);
                // SAFETY: that many digits follow the length.
                let digits = unsafe { std::slice::from_raw_parts(start as *const u64, count) };
                Parts { is_negative: big.length < 0, digits }
            }
        }
    }

    /// `fill` sets each of `room` digits, which lie in the object that a large result keeps.
    #[inline(always)]
    fn build(is_negative: bool, room: usize, fill: impl FnOnce(&mut [u64])) -> Integer {
        let start = Thread::current().mutator.allocate(header::<BigInteger>(), 8 + 8 * room);
        // SAFETY: the new object has room for a length and the digits, and is mapped memory.
        let words = unsafe { std::slice::from_raw_parts_mut(start.as_ptr().cast(), 1 + room) };
        fill(&mut words[1..]);
        let count = words[1..].iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
        match words[1..1 + count] {
            [] => Integer::Small(0),
            [digit] if digit <= i64::MAX as u64 + u64::from(is_negative) => {
                Integer::Small(if is_negative { digit.wrapping_neg() } else { digit } as i64)
            }
            _ => {
                words[0] = if is_negative { count.wrapping_neg() } else { count } as u64;
                // SAFETY: the object has been filled in.
                Integer::Big(unsafe { Gc::from_address(start.address()) })
            }
        }
    }

    fn new(is_negative: bool, digits: &[u64]) -> Integer {
        Integer::build(is_negative, digits.len(), |room| room.copy_from_slice(digits))
    }
}

fn compare_magnitudes(a: Parts, b: Parts) -> Ordering {
    let by_digits = || a.digits.iter().rev().cmp(b.digits.iter().rev());
    a.digits.len().cmp(&b.digits.len()).then_with(by_digits)
}

#[inline(always)]
fn sum(a: Parts, b: Parts) -> Integer {
    let (a, b) = if compare_magnitudes(a, b).is_lt() { (b, a) } else { (a, b) };
    Integer::build(a.is_negative, a.digits.len() + 1, |digits| {
        let mut carry = false;
        for (index, (digit, &larger)) in digits.iter_mut().zip(a.digits).enumerate() {
            let smaller = b.digits.get(index).copied().unwrap_or(0);
            (*digit, carry) = match a.is_negative == b.is_negative {
                true => larger.carrying_add(smaller, carry),
                false => larger.borrowing_sub(smaller, carry),
            };
        }
        digits[a.digits.len()] = carry.into();
    })
}

#[inline(always)]
fn product(a: Parts, b: Parts) -> Integer {
    let is_negative = a.is_negative != b.is_negative;
    let (long, short) = if a.digits.len() < b.digits.len() { (b, a) } else { (a, b) };
    if short.digits.is_empty() || short.digits.len() > SHORT_FACTOR {
        let magnitude = UBig::from_words(a.digits) * UBig::from_words(b.digits);
        return Integer::new(is_negative, magnitude.as_words());
    }
    Integer::build(is_negative, a.digits.len() + b.digits.len(), |digits| {
        for (shift, &factor) in short.digits.iter().enumerate() {
            let mut carry = 0;
            for (digit, &other) in digits[shift..].iter_mut().zip(long.digits) {
                let earlier = if shift == 0 { 0 } else { *digit };
                (*digit, carry) = other.carrying_mul_add(factor, earlier, carry);
            }
            digits[shift + long.digits.len()] = carry;
        }
    })
}

#[inline(always)]
fn quotient(a: Parts, b: Parts) -> Option<Integer> {
    let is_negative = a.is_negative != b.is_negative;
    match *b.digits {
        [] => None,
        [divisor] => Some(Integer::build(is_negative, a.digits.len(), |digits| {
            let mut rest = 0u64;
            for (digit, &low) in digits.iter_mut().zip(a.digits).rev() {
                *digit = ((u128::from(rest) << 64 | u128::from(low)) / u128::from(divisor)) as u64;
                rest = low.wrapping_sub(digit.wrapping_mul(divisor));
            }
        })),
        _ => {
            let magnitude = UBig::from_words(a.digits) / UBig::from_words(b.digits);
            Some(Integer::new(is_negative, magnitude.as_words()))
        }
    }
}

impl FromStr for Integer {
    type Err = <IBig as FromStr>::Err;

    fn from_str(text: &str) -> Result<Integer, Self::Err> {
        let number: IBig = text.parse()?;
        let (sign, digits) = number.as_sign_words();
        Ok(Integer::new(sign == Sign::Negative, digits))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let room = &mut [0];
        let Parts { is_negative, digits } = self.parts(room);
        IBig::from_parts(is_negative.into(), UBig::from_words(digits)).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Runtime;

    #[test]
    fn arithmetic_agrees_with_dashu() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut number = || {
            let edges = [0, 1, u64::MAX, 1 << 63, (1 << 63) - 1, random.u64(..), random.u64(..)];
            let count = *random.choice(&[0, 1, 1, 2, 2, 3, 9, 20]).unwrap();
            let digits: Vec<u64> = (0..count).map(|_| *random.choice(&edges).unwrap()).collect();
            IBig::from_parts(random.bool().into(), UBig::from_words(&digits))
        };
        let check = |ours: Integer, theirs: IBig| {
            assert_eq!(ours.to_string(), theirs.to_string());
            assert_eq!(matches!(ours, Integer::Small(_)), i64::try_from(theirs).is_ok());
        };
        let all = || {
            for _ in 0..20_000 {
                let (a, b) = (number(), number());
                let [x, y]: [Integer; 2] = [&a, &b].map(|it| it.to_string().parse().unwrap());
                assert_eq!(x.compare(y), a.cmp(&b));
                check(x.plus(y), &a + &b);
                check(x.minus(y), &a - &b);
                check(x.times(y), &a * &b);
                x.over(y).map_or_else(|| assert!(b.is_zero()), |it| check(it, &a / &b));
            }
            Ok(())
        };
        Runtime::new(Default::default(), None).run(all).unwrap();
    }
}
