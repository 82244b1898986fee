//! Division by a constant, as multiplication and shifts (Granlund and Montgomery).
//!
//! Let `m` be `2^s / d` rounded up, so that `m * d = 2^s + e`. Then `n * m / 2^s` exceeds `n / d`
//! by `n * e / (d * 2^s)`, which cannot carry into the quotient while `n * e < 2^s`. A bound on
//! the dividend therefore allows a smaller `m`, and a dividend known not to be negative needs no
//! correction towards zero.

use std::ops::RangeInclusive;

use lagotto_ir::BinaryOp::*;
use lagotto_ir::{DivideOp, Graph, Value};

/// Floating nodes that compute the division, for a dividend within `bounds` as a signed word.
pub fn by_constant(
    graph: &mut Graph,
    op: DivideOp,
    dividend: Value,
    bounds: RangeInclusive<i64>,
    divisor: u64,
) -> Value {
    let is_signed = matches!(op, DivideOp::QuotientSigned | DivideOp::RemainderSigned);
    let is_negated = is_signed && (divisor as i64) < 0;
    let magnitude = if is_negated { divisor.wrapping_neg() } else { divisor };
    let (least, most) = bounds.into_inner();
    let quotient = if least >= 0 {
        unsigned(graph, dividend, most as u64, magnitude)
    } else if is_signed {
        // The minimum may count as one less: for it, the error may reach the limit.
        signed(graph, dividend, least.saturating_abs().max(most) as u64, magnitude)
    } else {
        unsigned(graph, dividend, u64::MAX, magnitude)
    };
    match op {
        DivideOp::RemainderSigned | DivideOp::RemainderUnsigned => {
            let multiple = multiply(graph, quotient, magnitude);
            graph.binary(Sub, dividend, multiple)
        }
        _ if is_negated => graph.binary_constant(Mul, quotient, u64::MAX),
        _ => quotient,
    }
}

/// Multiplies by a shift and at most one addition where that will do, which is a cycle faster.
pub fn multiply(graph: &mut Graph, value: Value, factor: u64) -> Value {
    let forms = [(0, None), (u64::MAX, Some(Add)), (1, Some(Sub))];
    for (adjustment, correction) in forms {
        let power = factor.wrapping_add(adjustment);
        if power.is_power_of_two() {
            let shifted = graph.binary_constant(Shl, value, power.trailing_zeros().into());
            return correction.map_or(shifted, |op| graph.binary(op, shifted, value));
        }
    }
    graph.binary_constant(Mul, value, factor)
}

fn unsigned(graph: &mut Graph, dividend: Value, most: u64, divisor: u64) -> Value {
    if divisor.is_power_of_two() {
        return graph.binary_constant(ShrUnsigned, dividend, divisor.trailing_zeros().into());
    }
    let (value, shift) = if let Some((factor, shift)) = narrow_factor(divisor, most) {
        (graph.binary_constant(Mul, dividend, factor), shift)
    } else if let Some((factor, shift)) = factor(divisor, most, 64) {
        (graph.binary_constant(MulHighUnsigned, dividend, factor), shift - 64)
    } else {
        // The factor has 65 bits. Its top bit adds the dividend, halved first so as not to carry.
        let bits = divisor.ilog2() + 1;
        let excess = (1u128 << bits) - u128::from(divisor);
        let factor = ((excess << 64) / u128::from(divisor) + 1) as u64;
        let high = graph.binary_constant(MulHighUnsigned, dividend, factor);
        let rest = graph.binary(Sub, dividend, high);
        let half = graph.binary_constant(ShrUnsigned, rest, 1);
        (graph.binary(Add, high, half), u64::from(bits) - 1)
    };
    graph.binary_constant(ShrUnsigned, value, shift)
}

/// `most` bounds the dividend's magnitude.
fn signed(graph: &mut Graph, dividend: Value, most: u64, divisor: u64) -> Value {
    if divisor == 1 {
        return dividend;
    }
    let sign = graph.binary_constant(ShrSigned, dividend, 63);
    if divisor.is_power_of_two() {
        let shift = u64::from(divisor.trailing_zeros());
        let ones = if shift == 1 { dividend } else { sign };
        let bias = graph.binary_constant(ShrUnsigned, ones, 64 - shift);
        let biased = graph.binary(Add, dividend, bias);
        return graph.binary_constant(ShrSigned, biased, shift);
    }
    let (value, shift) = if let Some((factor, shift)) = narrow_factor(divisor, most) {
        (graph.binary_constant(Mul, dividend, factor), shift)
    } else {
        let (factor, shift) = factor(divisor, most, 64).expect("63 bits need no wider factor");
        let high = graph.binary_constant(MulHighSigned, dividend, factor);
        // A factor with its top bit set was read as 2^64 less than it is.
        (if (factor as i64) < 0 { graph.binary(Add, high, dividend) } else { high }, shift - 64)
    };
    let rounded_down = graph.binary_constant(ShrSigned, value, shift);
    graph.binary(Sub, rounded_down, sign)
}

/// A factor whose product with the dividend fits in a signed word.
fn narrow_factor(divisor: u64, most: u64) -> Option<(u64, u64)> {
    factor(divisor, most, 0).filter(|&(factor, shift)| {
        shift < 64 && u128::from(factor) * u128::from(most) <= i64::MAX as u128
    })
}

/// The exact factor with the smallest shift from `least_shift` up, if it fits in a word.
fn factor(divisor: u64, most: u64, least_shift: u64) -> Option<(u64, u64)> {
    let divisor = u128::from(divisor);
    let (factor, shift) = (least_shift..128).find_map(|shift| {
        let power = 1u128 << shift;
        let factor = power.div_ceil(divisor);
        ((factor * divisor - power) * u128::from(most) < power).then_some((factor, shift))
    })?;
    Some((factor.try_into().ok()?, shift))
}
