//! Operations and tests, each computing what its `evaluate` does.
//!
//! A branch compares afresh, so the comparison fuses with the jump. An overflow test and its
//! operation become one instruction, unless an operand is constant: then one comparison decides,
//! and the addition is free to wait until the exit no longer needs its operand.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};
use lagotto_ir::{BinaryOp, DivideOp, FloatBinaryOp, FloatUnaryOp, Node, UnaryOp, Value, Width};

use super::{Checked, Lowering};
use crate::classes::Class;

impl Lowering<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: Value) -> ir::Value {
        let (from, to) = Class::of_unary(op);
        let (x, result) = (self.operand(operand, from), to.machine_type());
        let ins = self.at.ins();
        match op {
            UnaryOp::Extend(width) => {
                let low = self.truncate(x, width);
                self.extend(low, width)
            }
            UnaryOp::CountOnes => ins.popcnt(x),
            UnaryOp::LeadingZeros => ins.clz(x),
            UnaryOp::TrailingZeros => ins.ctz(x),
            UnaryOp::SwapBytes => ins.bswap(x),
            UnaryOp::Float(op, _) => match op {
                FloatUnaryOp::Neg => ins.fneg(x),
                FloatUnaryOp::Abs => ins.fabs(x),
                FloatUnaryOp::Sqrt => ins.sqrt(x),
                FloatUnaryOp::Floor => ins.floor(x),
                FloatUnaryOp::Ceil => ins.ceil(x),
                FloatUnaryOp::Trunc => ins.trunc(x),
                FloatUnaryOp::RoundTiesEven => ins.nearest(x),
                FloatUnaryOp::FromSigned => ins.fcvt_from_sint(result, x),
                FloatUnaryOp::FromUnsigned => ins.fcvt_from_uint(result, x),
                FloatUnaryOp::ToSigned => ins.fcvt_to_sint_sat(result, x),
                FloatUnaryOp::ToUnsigned => ins.fcvt_to_uint_sat(result, x),
                FloatUnaryOp::ToOtherPrecision if to == Class::Double => ins.fpromote(result, x),
                FloatUnaryOp::ToOtherPrecision => ins.fdemote(result, x),
            },
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> ir::Value {
        use FloatBinaryOp as F;
        if op.is_test() {
            let holds = self.test(op, left, right, true);
            return self.at.ins().uextend(I64, holds);
        }
        if let Some(checked) = self.find_checked(op, left, right) {
            return checked.result;
        }
        let class = Class::of_binary(op).0;
        let (mut x, mut y) = (self.operand(left, class), self.operand(right, class));
        // Only the second operand can come from the constant pool.
        if matches!(op, BinaryOp::Float(F::Add | F::Mul, _))
            && self.graph.constant_of(left).is_some()
        {
            (x, y) = (y, x);
        }
        if op == BinaryOp::Sub && self.graph.constant_of(left) == Some(0) {
            return self.at.ins().ineg(y);
        }
        self.operation(op, x, y)
    }

    /// Any but a test, on scalars or on vectors.
    pub(super) fn operation(&mut self, op: BinaryOp, x: ir::Value, y: ir::Value) -> ir::Value {
        use FloatBinaryOp as F;
        let ins = self.at.ins();
        match op {
            BinaryOp::Add => ins.iadd(x, y),
            BinaryOp::Sub => ins.isub(x, y),
            BinaryOp::Mul => ins.imul(x, y),
            BinaryOp::MulHighSigned => ins.smulhi(x, y),
            BinaryOp::MulHighUnsigned => ins.umulhi(x, y),
            BinaryOp::And => ins.band(x, y),
            BinaryOp::Or => ins.bor(x, y),
            BinaryOp::Xor => ins.bxor(x, y),
            BinaryOp::Shl => ins.ishl(x, y),
            BinaryOp::ShrSigned => ins.sshr(x, y),
            BinaryOp::ShrUnsigned => ins.ushr(x, y),
            BinaryOp::Float(F::Add, _) => ins.fadd(x, y),
            BinaryOp::Float(F::Sub, _) => ins.fsub(x, y),
            BinaryOp::Float(F::Mul, _) => ins.fmul(x, y),
            BinaryOp::Float(F::Div, _) => ins.fdiv(x, y),
            _ => unreachable!("{op:?} is a test"),
        }
    }

    pub(super) fn divide(&mut self, op: DivideOp, left: Value, right: Value) -> ir::Value {
        let (x, y) = (self.integer(left), self.integer(right));
        match op {
            DivideOp::QuotientSigned => self.at.ins().sdiv(x, y),
            DivideOp::QuotientUnsigned => self.at.ins().udiv(x, y),
            DivideOp::RemainderSigned => self.at.ins().srem(x, y),
            DivideOp::RemainderUnsigned => self.at.ins().urem(x, y),
        }
    }

    /// Something to branch on, which is not zero just when `value`, a 0 or 1, is `wanted`.
    pub(super) fn condition(&mut self, mut value: Value, mut wanted: bool) -> ir::Value {
        let graph = self.graph;
        while let Node::Binary(op, left, right) = graph[value] {
            let left_is_test = matches!(graph[left], Node::Binary(inner, ..) if inner.is_test());
            match (op, graph.constant_of(right)) {
                (BinaryOp::Xor, Some(1)) => (value, wanted) = (left, !wanted),
                (BinaryOp::Eq | BinaryOp::Ne, Some(bit @ (0 | 1))) if left_is_test => {
                    (value, wanted) = (left, wanted == ((op == BinaryOp::Eq) == (bit == 1)));
                }
                _ if op.is_test() => return self.test(op, left, right, wanted),
                _ => break,
            }
        }
        let word = self.integer(value);
        if wanted { word } else { self.at.ins().icmp_imm_s(IntCC::Equal, word, 0) }
    }

    /// A byte that is 1 when the test comes out as `wanted`.
    fn test(&mut self, op: BinaryOp, left: Value, right: Value, wanted: bool) -> ir::Value {
        let code = match op {
            BinaryOp::Eq => IntCC::Equal,
            BinaryOp::Ne => IntCC::NotEqual,
            BinaryOp::LtSigned => IntCC::SignedLessThan,
            BinaryOp::LeSigned => IntCC::SignedLessThanOrEqual,
            BinaryOp::LtUnsigned => IntCC::UnsignedLessThan,
            BinaryOp::LeUnsigned => IntCC::UnsignedLessThanOrEqual,
            BinaryOp::AddOverflows => return self.overflows(BinaryOp::Add, left, right, wanted),
            BinaryOp::SubOverflows => return self.overflows(BinaryOp::Sub, left, right, wanted),
            BinaryOp::MulOverflows => return self.overflows(BinaryOp::Mul, left, right, wanted),
            BinaryOp::Float(op, precision) => {
                let code = match op {
                    FloatBinaryOp::Lt => FloatCC::LessThan,
                    FloatBinaryOp::Le => FloatCC::LessThanOrEqual,
                    _ => FloatCC::Equal,
                };
                let [x, y] = [left, right].map(|v| self.operand(v, Class::float(precision)));
                return self.at.ins().fcmp(if wanted { code } else { code.complement() }, x, y);
            }
            _ => unreachable!("{op:?} is no test"),
        };
        let (x, y) = (self.integer(left), self.integer(right));
        self.at.ins().icmp(if wanted { code } else { code.complement() }, x, y)
    }

    fn overflows(&mut self, op: BinaryOp, left: Value, right: Value, wanted: bool) -> ir::Value {
        let constant = self.graph.constant_of(right).map(|word| i128::from(word as i64));
        if let Some(constant) = constant.filter(|_| op != BinaryOp::Mul) {
            let addend = if op == BinaryOp::Add { constant } else { -constant };
            let (code, bound) = match addend {
                0.. => (IntCC::SignedGreaterThan, i128::from(i64::MAX) - addend),
                _ => (IntCC::SignedLessThan, i128::from(i64::MIN) - addend),
            };
            let (x, code) = (self.integer(left), if wanted { code } else { code.complement() });
            return self.at.ins().icmp_imm_s(code, x, bound as i64);
        }
        let checked = self.find_checked(op, left, right).unwrap_or_else(|| {
            let (x, y) = (self.integer(left), self.integer(right));
            let (result, overflows) = match op {
                BinaryOp::Add => self.at.ins().sadd_overflow(x, y),
                BinaryOp::Sub => self.at.ins().ssub_overflow(x, y),
                _ => self.at.ins().smul_overflow(x, y),
            };
            let checked = Checked { point: self.here, result, overflows };
            self.checked.insert((op, left, right), checked);
            checked
        });
        if wanted {
            checked.overflows
        } else {
            self.at.ins().icmp_imm_s(IntCC::Equal, checked.overflows, 0)
        }
    }

    fn find_checked(&self, op: BinaryOp, left: Value, right: Value) -> Option<Checked> {
        let swapped = || self.checked.get(&(op, right, left)).filter(|_| op.commutes());
        let checked = self.checked.get(&(op, left, right)).or_else(swapped)?;
        checked.point.dominates(self.here, self.cfg).then_some(*checked)
    }

    pub(super) fn truncate(&mut self, word: ir::Value, width: Width) -> ir::Value {
        if width == Width::Word { word } else { self.at.ins().ireduce(integer_type(width), word) }
    }

    pub(super) fn extend(&mut self, low: ir::Value, width: Width) -> ir::Value {
        match width {
            Width::I8 | Width::I16 | Width::I32 => self.at.ins().sextend(I64, low),
            Width::U8 | Width::U16 | Width::U32 => self.at.ins().uextend(I64, low),
            Width::Word => low,
        }
    }
}

pub(super) fn integer_type(width: Width) -> ir::Type {
    match width {
        Width::I8 | Width::U8 => I8,
        Width::I16 | Width::U16 => I16,
        Width::I32 | Width::U32 => I32,
        Width::Word => I64,
    }
}
