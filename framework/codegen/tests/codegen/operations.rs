//! Every operation against its `evaluate`, on edge values.

use lagotto_ir::*;

use crate::support::{Builder, Machine, run};

const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];
pub const WIDTHS: [Width; 7] =
    [Width::I8, Width::U8, Width::I16, Width::U16, Width::I32, Width::U32, Width::Word];

fn edges(precision: Option<Precision>) -> Vec<u64> {
    let floats = [0.0, -0.0, 0.5, -1.5, 2.5, 1e-320, 9.3e18, -9.3e18, 1.9e19, 1e300]
        .into_iter()
        .chain([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
    match precision {
        Some(Precision::Double) => floats.map(f64::to_bits).collect(),
        Some(Precision::Single) => floats.map(|x| (x as f32).to_bits().into()).collect(),
        None => [0, 1, -1, 2, -3, 63, 64, 0x80, 0x8000, 1 << 31, -1 << 31, 1 << 32, (1 << 53) + 1]
            .into_iter()
            .chain([i64::MAX, i64::MAX - 1, i64::MIN, i64::MIN + 1])
            .map(|x| x as u64)
            .collect(),
    }
}

/// Rust leaves the bits of a computed NaN open.
fn canonical(word: u64, precision: Option<Precision>) -> u64 {
    let is_nan = match precision {
        Some(Precision::Double) => f64::from_bits(word).is_nan(),
        Some(Precision::Single) => u32::try_from(word).is_ok_and(|w| f32::from_bits(w).is_nan()),
        None => false,
    };
    if is_nan { u64::MAX } else { word }
}

#[test]
fn unary_operations_agree_with_evaluate() {
    use {FloatUnaryOp::*, UnaryOp::*};
    let integer = WIDTHS.map(Extend).into_iter();
    let integer = integer.chain([CountOnes, LeadingZeros, TrailingZeros, SwapBytes]);
    let mut cases: Vec<_> = integer.map(|op| (op, None, None)).collect();
    for (p, other) in PRECISIONS.into_iter().zip(PRECISIONS.into_iter().rev()) {
        let closed = [Neg, Abs, Sqrt, Floor, Ceil, Trunc, RoundTiesEven];
        cases.extend(closed.map(|op| (Float(op, p), Some(p), Some(p))));
        cases.extend([FromSigned, FromUnsigned].map(|op| (Float(op, p), None, Some(p))));
        cases.extend([ToSigned, ToUnsigned].map(|op| (Float(op, p), Some(p), None)));
        cases.push((Float(ToOtherPrecision, p), Some(p), Some(other)));
    }
    run(|machine| {
        for (op, from, to) in cases {
            let (mut b, x) = Builder::new(1, 1);
            let result = b.intern(Node::Unary(op, x[0]));
            b.give(&[result]);
            let function = machine.compile(&b);
            for x in edges(from) {
                let found = canonical(machine.call(&function, &[x])[0], to);
                assert_eq!(found, canonical(op.evaluate(x), to), "{op:?} {x:#x}");
            }
        }
    });
}

fn binary_operations() -> Vec<BinaryOp> {
    use {BinaryOp::*, FloatBinaryOp as F};
    let mut all = vec![Add, Sub, Mul, MulHighSigned, MulHighUnsigned, And, Or, Xor, Shl, ShrSigned];
    all.extend([ShrUnsigned, Eq, Ne, LtSigned, LeSigned, LtUnsigned, LeUnsigned]);
    all.extend([AddOverflows, SubOverflows, MulOverflows]);
    for op in [F::Add, F::Sub, F::Mul, F::Div, F::Eq, F::Lt, F::Le] {
        all.extend(PRECISIONS.map(|precision| Float(op, precision)));
    }
    all
}

/// Checks `op` with each operand in turn a constant, and with neither.
fn check_binary(machine: &Machine, op: BinaryOp, finish: impl Fn(&mut Builder, Value)) {
    let precision = if let BinaryOp::Float(_, precision) = op { Some(precision) } else { None };
    let edges = edges(precision);
    let constants = edges.iter().flat_map(|&c| [[Some(c), None], [None, Some(c)]]);
    for constants in constants.chain([[None, None]]) {
        let (mut b, parameters) = Builder::new(2, 1);
        let [left, right] = [0, 1].map(|i| constants[i].map_or(parameters[i], |c| b.constant(c)));
        let result = b.op(op, left, right);
        finish(&mut b, result);
        let function = machine.compile(&b);
        let [lefts, rights] = constants.map(|c| c.map_or(edges.clone(), |c| vec![c]));
        for (&x, &y) in lefts.iter().flat_map(|x| rights.iter().map(move |y| (x, y))) {
            let found = canonical(machine.call(&function, &[x, y])[0], precision);
            let expected = canonical(op.evaluate(x, y), precision);
            assert_eq!(found, expected, "{op:?} {x:#x} {y:#x} with {constants:?}");
        }
    }
}

#[test]
fn binary_operations_agree_with_evaluate() {
    for op in binary_operations() {
        run(|machine| check_binary(machine, op, |b, result| b.give(&[result])));
    }
}

#[test]
fn branches_follow_tests_whichever_way_is_likely() {
    let branch = |b: &mut Builder, test: Value, probability: f32| {
        let [zero, one] = [0, 1].map(|word| b.constant(word));
        let otherwise = b.branch(test, probability);
        b.give(&[one]);
        b.block = otherwise;
        b.give(&[zero]);
    };
    for op in binary_operations().into_iter().filter(|op| op.is_test()) {
        run(|machine| {
            check_binary(machine, op, |b, test| branch(b, test, 0.1));
            check_binary(machine, op, |b, test| {
                let negated = b.op_with(BinaryOp::Eq, test, 0);
                let restored = b.op_with(BinaryOp::Xor, negated, 1);
                branch(b, restored, 0.9);
            });
        });
    }
}

#[test]
fn checked_arithmetic_gives_the_result_or_leaves() {
    use BinaryOp::*;
    run(|machine| {
        for (op, test) in [(Add, AddOverflows), (Sub, SubOverflows), (Mul, MulOverflows)] {
            let (mut b, x) = Builder::new(2, 2);
            let (overflows, state) = (b.op(test, x[0], x[1]), b.state(&x));
            b.guard(overflows, false, state);
            let results = [b.op(op, x[0], x[1]), b.op(op, x[1], x[0])];
            b.give(&results);
            let function = machine.compile(&b);
            for (x, y) in edges(None).into_iter().flat_map(|x| edges(None).into_iter().zip([x; 99]))
            {
                let found = machine.call(&function, &[x, y]);
                let exits = machine.take_events().len() as u64;
                assert_eq!(exits, test.evaluate(x, y), "{op:?} {x} {y}");
                assert!(exits == 1 || found == [op.evaluate(x, y), op.evaluate(y, x)]);
            }
        }
    });
}

#[test]
fn divisions_agree_with_evaluate() {
    use DivideOp::*;
    run(|machine| {
        for op in [QuotientSigned, QuotientUnsigned, RemainderSigned, RemainderUnsigned] {
            let (mut b, x) = Builder::new(2, 1);
            let result = b.pin(Node::Divide(op, x[0], x[1]));
            b.give(&[result]);
            let function = machine.compile(&b);
            for (x, y) in edges(None).into_iter().flat_map(|x| edges(None).into_iter().zip([x; 99]))
            {
                if let Some(expected) = op.evaluate(x, y) {
                    assert_eq!(machine.call(&function, &[x, y]), [expected], "{op:?} {x} {y}");
                }
            }
        }
    });
}

#[test]
fn a_word_used_as_a_single_keeps_its_high_half() {
    run(|machine| {
        let (mut b, x) = Builder::new(3, 2);
        let chosen = b.intern(Node::Select { condition: x[0], then: x[1], otherwise: x[2] });
        let (_, merged) = b.begin_loop(&[chosen]);
        let floats = [FloatUnaryOp::Neg, FloatUnaryOp::Abs]
            .map(|op| b.intern(Node::Unary(UnaryOp::Float(op, Precision::Single), merged[0])));
        let both = b.op(BinaryOp::Or, floats[0], floats[1]);
        b.give(&[merged[0], both]);
        let function = machine.compile(&b);
        assert_eq!(machine.call(&function, &[1, 5 << 32 | 1, 2]), [5 << 32 | 1, 0x8000_0001]);
        assert_eq!(machine.call(&function, &[0, 5 << 32 | 1, 2]), [2, 0x8000_0002]);
    });
}
