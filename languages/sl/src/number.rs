//! Numbers of any size.

use std::cmp::Ordering;
use std::fmt;

use dashu_int::IBig;
use dashu_int::ops::BitTest;
use lagotto::{Gc, Narrow, Opaque, Stage, boundary, charge_memory, staged};

use crate::value::Value::{self, Big, Int};

/// A number of up to this many bits owns no memory.
const INLINE_BITS: usize = 128;

#[derive(Stage)]
pub struct BigInteger(Opaque<IBig>);

/// A value that is an `Int` or a `Big`.
#[derive(Clone, Copy, Stage)]
pub struct Number(Value);

#[staged]
impl Narrow<Value> for Number {
    fn narrow(value: Value) -> Option<Number> {
        matches!(value, Int(_) | Big(_)).then_some(Number(value))
    }
}

impl From<IBig> for Value {
    fn from(number: IBig) -> Value {
        if let Ok(small) = i64::try_from(&number) {
            return Int(small);
        }
        let bits = number.bit_len();
        let big = Gc::new(BigInteger(Opaque(number)));
        if bits > INLINE_BITS {
            charge_memory(big, bits / 8);
        }
        Big(big)
    }
}

impl Number {
    #[inline]
    fn with<R>(self, other: Number, operation: impl FnOnce(&IBig, &IBig) -> R) -> R {
        match (self.0, other.0) {
            (Big(a), Big(b)) => operation(&a.0.0, &b.0.0),
            (Big(a), Int(b)) => operation(&a.0.0, &b.into()),
            (Int(a), Big(b)) => operation(&a.into(), &b.0.0),
            (Int(a), Int(b)) => operation(&a.into(), &b.into()),
            _ => unreachable!("both are numbers"),
        }
    }
}

#[boundary(pure)]
impl Number {
    pub fn plus(self, other: Number) -> Value {
        self.with(other, |a, b| a + b).into()
    }

    pub fn minus(self, other: Number) -> Value {
        self.with(other, |a, b| a - b).into()
    }

    pub fn times(self, other: Number) -> Value {
        self.with(other, |a, b| a * b).into()
    }

    /// Truncates toward zero; `None` if `other` is zero.
    pub fn over(self, other: Number) -> Option<Value> {
        self.with(other, |a, b| (!b.is_zero()).then(|| a / b)).map(Value::from)
    }

    pub fn compare(self, other: Number) -> Ordering {
        self.with(other, IBig::cmp)
    }
}

impl fmt::Display for BigInteger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}
