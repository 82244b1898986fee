//! Arithmetic, conversions and comparisons. Staged Rust wraps and masks shift counts as Java does.

use lagotto::{Frame, Stage, Thrown, boundary, staged};
use lagotto_classfile::{Arithmetic, Comparison, Kind};

use super::{Expression, Operand, Operation, Site, fault, operations};
use crate::throw;
use crate::value::{Outcome, Value};

operations! {
    IntAdd(a: i32, b: i32) { a + b }
    IntSubtract(a: i32, b: i32) { a - b }
    IntMultiply(a: i32, b: i32) { a * b }
    IntDivide(a: i32, b: i32) { a.wrapping_div(b) }
    IntRemainder(a: i32, b: i32) { a.wrapping_rem(b) }
    IntShiftLeft(a: i32, b: i32) { a << b }
    IntShiftRight(a: i32, b: i32) { a >> b }
    IntShiftRightUnsigned(a: i32, b: i32) { (a as u32 >> b) as i32 }
    IntNegate(a: i32) { a.wrapping_neg() }

    LongAdd(a: i64, b: i64) { a + b }
    LongSubtract(a: i64, b: i64) { a - b }
    LongMultiply(a: i64, b: i64) { a * b }
    LongDivide(a: i64, b: i64) { a.wrapping_div(b) }
    LongRemainder(a: i64, b: i64) { a.wrapping_rem(b) }
    LongShiftLeft(a: i64, b: i32) { a << b }
    LongShiftRight(a: i64, b: i32) { a >> b }
    LongShiftRightUnsigned(a: i64, b: i32) { (a as u64 >> b) as i64 }
    LongNegate(a: i64) { a.wrapping_neg() }

    FloatAdd(a: f32, b: f32) { a + b }
    FloatSubtract(a: f32, b: f32) { a - b }
    FloatMultiply(a: f32, b: f32) { a * b }
    FloatDivide(a: f32, b: f32) { a / b }
    FloatRemainder(a: f32, b: f32) { a % b }
    FloatNegate(a: f32) { -a }

    DoubleAdd(a: f64, b: f64) { a + b }
    DoubleSubtract(a: f64, b: f64) { a - b }
    DoubleMultiply(a: f64, b: f64) { a * b }
    DoubleDivide(a: f64, b: f64) { a / b }
    DoubleRemainder(a: f64, b: f64) { remainder(a, b) }
    DoubleNegate(a: f64) { -a }
}

// An `int` is kept as the `long` of the same value, so these serve both.
operations! {
    And(a: i64, b: i64) { a & b }
    Or(a: i64, b: i64) { a | b }
    Xor(a: i64, b: i64) { a ^ b }

    ToBoolean(a: i64) { a & 1 }
    ToByte(a: i64) { a as i8 }
    ToChar(a: i64) { a as u16 }
    ToShort(a: i64) { a as i16 }
    ToInt(a: i64) { a as i32 }
    ToFloat(a: i64) { a as f32 }
    ToDouble(a: i64) { a as f64 }
    FloatToInt(a: f32) { a as i32 }
    FloatToLong(a: f32) { a as i64 }
    FloatToDouble(a: f32) { a as f64 }
    DoubleToInt(a: f64) { a as i32 }
    DoubleToLong(a: f64) { a as i64 }
    DoubleToFloat(a: f64) { a as f32 }

    /// Also for references.
    Equal(a: i64, b: i64) { a == b }
    Less(a: i64, b: i64) { a < b }
    Greater(a: i64, b: i64) { a > b }
    Compare(a: i64, b: i64) { (a > b) as i32 - (a < b) as i32 }
}

// A `float` is compared as the `double` of the same value.
operations! {
    DoubleEqual(a: f64, b: f64) { a == b }
    DoubleLess(a: f64, b: f64) { a < b }
    DoubleAtMost(a: f64, b: f64) { a <= b }
    DoubleGreater(a: f64, b: f64) { a > b }
    DoubleAtLeast(a: f64, b: f64) { a >= b }
    CompareOrLess(a: f64, b: f64) { (a > b) as i32 + (a >= b) as i32 - 1 }
    CompareOrGreater(a: f64, b: f64) { 1 - (a < b) as i32 - (a <= b) as i32 }
}

/// Most remainders are of whole numbers, for which the library's way is many times slower.
#[boundary(pure)]
fn remainder(a: f64, b: f64) -> f64 {
    let (x, y) = (a as i64, b as i64);
    let are_whole = [(a, x), (b, y)]
        .iter()
        .all(|&(float, whole)| whole.unsigned_abs() < 1 << 62 && whole as f64 == float);
    if are_whole && y != 0 { ((x % y) as f64).copysign(a) } else { a % b }
}

/// Passes on an integer divisor, unless that is zero.
#[derive(Stage)]
pub struct Divisor<'a> {
    pub value: Operand<'a>,
    pub site: Site,
}

#[staged]
impl Expression for Divisor<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let divisor: i64 = self.value.get(frame)?;
        if divisor == 0 {
            return Err(self.site.raise(frame, fault::ARITHMETIC, || division_by_zero()));
        }
        Ok(divisor.word())
    }
}

#[boundary]
#[cold]
fn division_by_zero() -> Thrown {
    throw::new("java/lang/ArithmeticException", Some("/ by zero"))
}

/// Int, long, float or double, as an index.
fn rank(kind: Kind) -> usize {
    kind as usize - Kind::Int as usize
}

pub fn binary(operator: Arithmetic, kind: Kind) -> Operation {
    let choose = |by_kind: &[Operation]| by_kind[rank(kind)];
    match operator {
        Arithmetic::Add => choose(&[IntAdd::make, LongAdd::make, FloatAdd::make, DoubleAdd::make]),
        Arithmetic::Subtract => choose(&[
            IntSubtract::make,
            LongSubtract::make,
            FloatSubtract::make,
            DoubleSubtract::make,
        ]),
        Arithmetic::Multiply => choose(&[
            IntMultiply::make,
            LongMultiply::make,
            FloatMultiply::make,
            DoubleMultiply::make,
        ]),
        Arithmetic::Divide => {
            choose(&[IntDivide::make, LongDivide::make, FloatDivide::make, DoubleDivide::make])
        }
        Arithmetic::Remainder => choose(&[
            IntRemainder::make,
            LongRemainder::make,
            FloatRemainder::make,
            DoubleRemainder::make,
        ]),
        Arithmetic::ShiftLeft => choose(&[IntShiftLeft::make, LongShiftLeft::make]),
        Arithmetic::ShiftRight => choose(&[IntShiftRight::make, LongShiftRight::make]),
        Arithmetic::ShiftRightUnsigned => {
            choose(&[IntShiftRightUnsigned::make, LongShiftRightUnsigned::make])
        }
        Arithmetic::And => And::make,
        Arithmetic::Or => Or::make,
        Arithmetic::Xor => Xor::make,
    }
}

pub fn negation(kind: Kind) -> Operation {
    [IntNegate::make, LongNegate::make, FloatNegate::make, DoubleNegate::make][rank(kind)]
}

/// `None` if the word stays as it is.
pub fn conversion(from: Kind, to: Kind) -> Option<Operation> {
    use Kind::*;
    Some(match (from, to) {
        (Float, Int) => FloatToInt::make,
        (Float, Long) => FloatToLong::make,
        (Float, Double) => FloatToDouble::make,
        (Double, Int) => DoubleToInt::make,
        (Double, Long) => DoubleToLong::make,
        (Double, Float) => DoubleToFloat::make,
        (Long, Int) => ToInt::make,
        (Int | Long, Float) => ToFloat::make,
        (Int | Long, Double) => ToDouble::make,
        (Int, Boolean) => ToBoolean::make,
        (Int, Byte) => ToByte::make,
        (Int, Char) => ToChar::make,
        (Int, Short) => ToShort::make,
        _ => return None,
    })
}

/// `unordered` is the result for a NaN, or 0 for integers.
pub fn three_way(unordered: i32) -> Operation {
    [CompareOrLess::make, Compare::make, CompareOrGreater::make][(unordered + 1) as usize]
}

/// A test, and what it gives when the result of [`three_way`] stands in `comparison` to zero.
pub fn test(comparison: Comparison, unordered: i32) -> (Operation, bool) {
    use Comparison as C;
    let test: Operation = match (comparison, unordered) {
        (C::Equal | C::NotEqual, 0) => Equal::make,
        (C::Equal | C::NotEqual, _) => DoubleEqual::make,
        (C::Less | C::AtLeast, 0) => Less::make,
        (C::Less | C::AtLeast, 1) => DoubleLess::make,
        (C::Less | C::AtLeast, _) => return (DoubleAtLeast::make, comparison == C::AtLeast),
        (C::Greater | C::AtMost, 0) => Greater::make,
        (C::Greater | C::AtMost, 1) => return (DoubleAtMost::make, comparison == C::AtMost),
        (C::Greater | C::AtMost, _) => DoubleGreater::make,
    };
    (test, matches!(comparison, C::Equal | C::Less | C::Greater))
}
