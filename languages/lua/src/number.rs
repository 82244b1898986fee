//! Arithmetic on numbers, where Lua's differs from Rust's.

use lagotto::{Stage, is_constant, staged};

use crate::event::Event;
use crate::value::Value::{self, Float, Int};

/// 2^63, the least float above every integer.
const INTEGER_LIMIT: f64 = 9223372036854775808.0;

/// The integer that `number` is, if any.
#[staged]
#[inline(always)]
pub fn exact(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && number < INTEGER_LIMIT).then_some(integer)
}

/// `a < b`, exactly.
#[staged]
#[inline]
pub fn integer_is_less(a: i64, b: f64) -> bool {
    // Rounding `a` keeps the order unless it makes the two equal, and then `b` is a whole number.
    let rounded = a as f64;
    rounded < b || rounded == b && (b >= INTEGER_LIMIT || a < b as i64)
}

/// `a < b`, exactly.
#[staged]
#[inline]
pub fn float_is_less(a: f64, b: i64) -> bool {
    let rounded = b as f64;
    a < rounded || a == rounded && a < INTEGER_LIMIT && (a as i64) < b
}

/// `b` is not zero.
#[staged]
#[inline(always)]
fn floor_quotient(a: i64, b: i64) -> i64 {
    if b > 0 {
        // For a negative `a` this is `-((-a - 1) / b) - 1`, with no branch.
        let sign = a >> 63;
        return ((a ^ sign) as u64 / b as u64) as i64 ^ sign;
    }
    let quotient = a.wrapping_div(b);
    if a > 0 && quotient.wrapping_mul(b) != a { quotient - 1 } else { quotient }
}

#[staged]
#[inline(always)]
fn shift_left(a: i64, count: i64) -> i64 {
    match count {
        0..64 => a << count,
        -63..0 => (a as u64 >> -count) as i64,
        _ => 0,
    }
}

/// A binary operator. `None` is an error.
#[staged]
pub trait Operator {
    fn event(&self) -> Event;

    fn integers(&self, a: i64, b: i64) -> Option<Value>;

    fn mixed(&self, a: Value, b: Value) -> Option<Value>;
}

/// Defines operators. `$mixed` takes operands that are not both integers as `$common` gives them.
macro_rules! operators {
    ($common:ident: $($name:ident($a:ident, $b:ident) { $integers:expr, $mixed:expr })*) => {$(
        #[derive(Clone, Copy, Stage)]
        pub struct $name;

        #[staged]
        impl Operator for $name {
            fn event(&self) -> Event {
                Event::$name
            }

            #[inline(always)]
            fn integers(&self, $a: i64, $b: i64) -> Option<Value> {
                $integers
            }

            #[inline(always)]
            fn mixed(&self, a: Value, b: Value) -> Option<Value> {
                let ($a, $b) = ($common(a)?, $common(b)?);
                Some($mixed)
            }
        }
    )*};
}

operators! { as_float:
    Add(a, b) { Some(Int(a.wrapping_add(b))), Value::float(a + b) }
    Subtract(a, b) { Some(Int(a.wrapping_sub(b))), Value::float(a - b) }
    Multiply(a, b) { Some(Int(a.wrapping_mul(b))), Value::float(a * b) }
    Divide(a, b) { Some(Value::float(a as f64 / b as f64)), Value::float(a / b) }
    Power(a, b) { Some(power(a as f64, b as f64)), power(a, b) }
    FloorDivide(a, b) { (b != 0).then(|| Int(floor_quotient(a, b))), Value::float((a / b).floor()) }
    Modulo(a, b) { (b != 0).then(|| Int(modulo(a, b))), Value::float(float_modulo(a, b)) }
}

operators! { as_integer:
    BitAnd(a, b) { Some(Int(a & b)), Int(a & b) }
    BitOr(a, b) { Some(Int(a | b)), Int(a | b) }
    BitXor(a, b) { Some(Int(a ^ b)), Int(a ^ b) }
    ShiftLeft(a, b) { Some(Int(shift_left(a, b))), Int(shift_left(a, b)) }
    ShiftRight(a, b) { Some(Int(shift_left(a, b.wrapping_neg()))), Int(shift_left(a, b.wrapping_neg())) }
}

#[staged]
#[inline(always)]
pub fn as_float(number: Value) -> Option<f64> {
    match number {
        Int(integer) => Some(integer as f64),
        Float(float) => Some(float.get()),
        _ => None,
    }
}

#[staged]
#[inline(always)]
pub fn as_integer(number: Value) -> Option<i64> {
    if let Int(integer) = number { Some(integer) } else { exact(as_float(number)?) }
}

#[staged]
#[inline(always)]
fn power(a: f64, b: f64) -> Value {
    Value::float(if b == 2.0 { a * a } else { a.powf(b) })
}

#[staged]
#[inline(always)]
fn modulo(a: i64, b: i64) -> i64 {
    if is_constant(b) && b > 0 && b & (b - 1) == 0 {
        return a & (b - 1);
    }
    a.wrapping_sub(floor_quotient(a, b).wrapping_mul(b))
}

#[staged]
#[inline(always)]
fn float_modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

/// Applies an operator to two values, if they are numbers that it takes.
pub fn apply(operator: impl Operator, a: Value, b: Value) -> Option<Value> {
    if let (Int(a), Int(b)) = (a, b) { operator.integers(a, b) } else { operator.mixed(a, b) }
}

/// `a < b`, or `a <= b`, if both are numbers.
#[staged]
#[inline(always)]
pub fn compare(a: Value, b: Value, or_equal: bool) -> Option<bool> {
    Some(match (a, b) {
        (Int(a), Int(b)) if or_equal => a <= b,
        (Int(a), Int(b)) => a < b,
        (Float(a), Float(b)) if or_equal => a.get() <= b.get(),
        (Float(a), Float(b)) => a.get() < b.get(),
        (Int(a), Float(b)) => compare_integer(a, b.get(), or_equal),
        (Float(a), Int(b)) => compare_float(a.get(), b, or_equal),
        _ => return None,
    })
}

/// Whether an integer is also a float, which a constant operand mostly is.
#[staged]
#[inline(always)]
fn is_small(integer: i64) -> bool {
    is_constant(integer) && integer > -1 << 53 && integer < 1 << 53
}

#[staged]
#[inline(always)]
pub fn compare_integer(a: i64, b: f64, or_equal: bool) -> bool {
    match (is_small(a), or_equal) {
        (true, true) => a as f64 <= b,
        (true, false) => (a as f64) < b,
        (false, true) => !b.is_nan() && !float_is_less(b, a),
        (false, false) => integer_is_less(a, b),
    }
}

#[staged]
#[inline(always)]
pub fn compare_float(a: f64, b: i64, or_equal: bool) -> bool {
    match (is_small(b), or_equal) {
        (true, true) => a <= b as f64,
        (true, false) => a < b as f64,
        (false, true) => !a.is_nan() && !integer_is_less(b, a),
        (false, false) => float_is_less(a, b),
    }
}
