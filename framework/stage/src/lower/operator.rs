//! Operators and casts, with the meanings that [`crate::ops`] and `as` give them natively.

use lagotto_ir::{BinaryOp, DivideOp, FloatBinaryOp, FloatUnaryOp, Precision, UnaryOp, Width};

use super::control::goes_on;
use super::{Lowered, Lowering, Place};
use crate::models::float_remainder;
use crate::syntax::{Expr, Failure, Operator};
use crate::{Fault, Operand, Shape, Ty, callee};

/// How a type's word is to be read, if it is an integer of any kind.
fn integer(ty: Ty) -> Option<(Width, bool)> {
    match *ty.shape() {
        Shape::Int { width, signed } => Some((width, signed)),
        Shape::Bool => Some((Width::U8, false)),
        Shape::Enum(_) => Some((Width::Word, true)),
        Shape::Pointer { .. } => Some((Width::Word, false)),
        _ => None,
    }
}

/// The least and the greatest value of an integer type.
fn bounds(width: Width, signed: bool) -> (i128, i128) {
    let bits = 8 * width.bytes() as u32 - u32::from(signed);
    (if signed { -(1 << bits) } else { 0 }, (1 << bits) - 1)
}

impl Lowering<'_> {
    fn wrap(&mut self, word: Operand, width: Width) -> Operand {
        if width == Width::Word { word } else { self.unary(UnaryOp::Extend(width), word) }
    }

    fn through_references(&mut self, mut place: Place) -> Lowered {
        while place.ty().referent().is_some() {
            place = self.dereference(place)?;
        }
        Ok(place)
    }

    pub(super) fn negate(&mut self, operand: &'static Expr) -> Lowered {
        let operand = self.expression(operand)?;
        let (ty, word) = (operand.ty(), self.read(operand)?[0]);
        let negated = match *ty.shape() {
            Shape::Float(precision) => {
                self.unary(UnaryOp::Float(FloatUnaryOp::Neg, precision), word)
            }
            Shape::Int { width, .. } => {
                let wide = self.binary(BinaryOp::Sub, Operand::Const(0), word);
                self.wrap(wide, width)
            }
            _ => unreachable!("only numbers have `-`"),
        };
        Ok(Place::value(ty, vec![negated]))
    }

    pub(super) fn not(&mut self, operand: &'static Expr) -> Lowered {
        let operand = self.expression(operand)?;
        let (ty, word) = (operand.ty(), self.read(operand)?[0]);
        let flipped = match *ty.shape() {
            Shape::Int { width, .. } => {
                self.binary(BinaryOp::Xor, word, Operand::Const(width.extend(u64::MAX)))
            }
            _ => self.binary(BinaryOp::Eq, word, Operand::Const(0)),
        };
        Ok(Place::value(ty, vec![flipped]))
    }

    pub(super) fn operate(
        &mut self,
        operator: Operator,
        left: Place,
        right: Place,
        fail: Failure,
    ) -> Lowered {
        use Operator::*;
        let (left, right) = (self.through_references(left)?, self.through_references(right)?);
        let ty = left.ty();
        match operator {
            Eq => return self.equal(left, right).map(Place::boolean),
            Ne => {
                let equal = self.equal(left, right)?;
                return Ok(Place::boolean(self.binary(BinaryOp::Eq, equal, Operand::Const(0))));
            }
            Gt => return self.operate(Lt, right, left, fail),
            Ge => return self.operate(Le, right, left, fail),
            Rem if let Shape::Float(precision) = ty.shape() => {
                let remainder = match precision {
                    Precision::Single => callee!(float_remainder::<f32>(_, _)),
                    Precision::Double => callee!(float_remainder::<f64>(_, _)),
                };
                return self.invoke(remainder, vec![left, right]);
            }
            _ => {}
        }
        let (a, b) = (self.read(left)?[0], self.read(right)?[0]);
        let word = match *ty.shape() {
            Shape::Float(precision) => {
                let op = match operator {
                    Add => FloatBinaryOp::Add,
                    Sub => FloatBinaryOp::Sub,
                    Mul => FloatBinaryOp::Mul,
                    Div => FloatBinaryOp::Div,
                    Lt => FloatBinaryOp::Lt,
                    _ => FloatBinaryOp::Le,
                };
                self.binary(BinaryOp::Float(op, precision), a, b)
            }
            _ => {
                let (width, signed) = integer(ty).expect("the operator is on a scalar");
                self.integer_operation(operator, (width, signed), a, b, fail)
            }
        };
        Ok(if matches!(operator, Lt | Le) {
            Place::boolean(word)
        } else {
            Place::value(ty, vec![word])
        })
    }

    fn integer_operation(
        &mut self,
        operator: Operator,
        (width, signed): (Width, bool),
        left: Operand,
        mut right: Operand,
        fail: Failure,
    ) -> Operand {
        use Operator::*;
        if matches!(operator, Shl | Shr) && width != Width::Word {
            right = self.binary(BinaryOp::And, right, Operand::Const(8 * width.bytes() as u64 - 1));
        }
        let op = match (operator, signed) {
            (Div | Rem, _) => {
                return self.divide(operator == Div, (width, signed), left, right, fail);
            }
            (Add, _) => BinaryOp::Add,
            (Sub, _) => BinaryOp::Sub,
            (Mul, _) => BinaryOp::Mul,
            (And, _) => BinaryOp::And,
            (Or, _) => BinaryOp::Or,
            (Xor, _) => BinaryOp::Xor,
            (Shl, _) => BinaryOp::Shl,
            (Shr, true) => BinaryOp::ShrSigned,
            (Shr, false) => BinaryOp::ShrUnsigned,
            (Lt, true) => BinaryOp::LtSigned,
            (Lt, false) => BinaryOp::LtUnsigned,
            (_, true) => BinaryOp::LeSigned,
            (_, false) => BinaryOp::LeUnsigned,
        };
        let word = self.binary(op, left, right);
        if matches!(operator, Add | Sub | Mul | Shl) { self.wrap(word, width) } else { word }
    }

    fn divide(
        &mut self,
        is_quotient: bool,
        (width, signed): (Width, bool),
        left: Operand,
        right: Operand,
        fail: Failure,
    ) -> Operand {
        let [by_zero, overflow] = match is_quotient {
            true => ["attempt to divide by zero", "attempt to divide with overflow"],
            false => [
                "attempt to calculate the remainder with a divisor of zero",
                "attempt to calculate the remainder with overflow",
            ],
        };
        let is_zero = self.binary(BinaryOp::Eq, right, Operand::Const(0));
        self.fail_if(is_zero, Fault::Arithmetic(by_zero), fail);
        if signed {
            let is_least =
                self.binary(BinaryOp::Eq, left, Operand::Const(bounds(width, true).0 as u64));
            let is_minus_one = self.binary(BinaryOp::Eq, right, Operand::Const(u64::MAX));
            let overflows = self.binary(BinaryOp::And, is_least, is_minus_one);
            self.fail_if(overflows, Fault::Arithmetic(overflow), fail);
        }
        let op = match (is_quotient, signed) {
            (true, true) => DivideOp::QuotientSigned,
            (true, false) => DivideOp::QuotientUnsigned,
            (false, true) => DivideOp::RemainderSigned,
            (false, false) => DivideOp::RemainderUnsigned,
        };
        self.compute(|to| crate::Instruction::Divide { to, op, left, right })
    }

    /// `==`, which [`crate::StageEq`] promises is by parts.
    pub(super) fn equal(&mut self, left: Place, right: Place) -> Lowered<Operand> {
        let (left, right) = (self.through_references(left)?, self.through_references(right)?);
        let op = match *left.ty().shape() {
            Shape::Float(precision) => BinaryOp::Float(FloatBinaryOp::Eq, precision),
            Shape::Struct(_) | Shape::Array(..) => return self.equal_by_parts(left, right),
            Shape::Enum(_) if left.ty().words() > 1 => return self.equal_by_parts(left, right),
            _ => BinaryOp::Eq,
        };
        let (a, b) = (self.read(left)?[0], self.read(right)?[0]);
        Ok(self.binary(op, a, b))
    }

    fn equal_by_parts(&mut self, left: Place, right: Place) -> Lowered<Operand> {
        let (mut sink, differs) = (self.sink(None), self.mark());
        if let Shape::Enum(shape) = *left.ty().shape() {
            let (tag, other, same) =
                (self.tag(&left, shape)?, self.tag(&right, shape)?, self.mark());
            let tags_agree = self.binary(BinaryOp::Eq, tag, other);
            self.require(tags_agree, differs);
            for variant in shape.variants.iter().filter(|it| !it.fields.is_empty()) {
                let (next, is_it) =
                    (self.mark(), self.binary(BinaryOp::Eq, tag, Operand::Const(variant.tag)));
                self.require(is_it, next);
                for index in 0..variant.fields.len() {
                    let a = self.payload(&left, shape, variant.fields, index)?;
                    let b = self.payload(&right, shape, variant.fields, index)?;
                    let equal = self.equal(a, b)?;
                    self.require(equal, differs);
                }
                goes_on(self.jump::<()>(same))?;
                self.arrive(next)?;
            }
            goes_on(self.jump::<()>(same))?;
            self.arrive(same)?;
        }
        for index in 0..left.ty().parts().len() {
            let (a, b) = (self.part(&left, index), self.part(&right, index));
            let equal = self.equal(a, b)?;
            self.require(equal, differs);
        }
        self.pour(&mut sink, Ok(Place::boolean(Operand::Const(1))))?;
        let unequal = self.arrive(differs).map(|()| Place::boolean(Operand::Const(0)));
        self.pour(&mut sink, unequal)?;
        let result = self.drain(sink)?;
        Ok(self.read(result)?[0])
    }

    pub(super) fn cast(&mut self, value: Place, to: Ty) -> Lowered {
        let from = value.ty();
        if to.referent().is_some() {
            return self.coerce(value, to);
        }
        let mut words = self.read(value)?;
        if let Shape::Pointer { .. } = to.shape() {
            if words.len() < to.words() {
                return self.error(format!("staged code cannot turn `{from}` into `{to}`"));
            }
            words.truncate(to.words());
            return Ok(Place::value(to, words));
        }
        let word = match (*from.shape(), *to.shape(), integer(from)) {
            (Shape::Float(a), Shape::Float(b), _) if a == b => words[0],
            (Shape::Float(precision), Shape::Float(_), _) => {
                self.unary(UnaryOp::Float(FloatUnaryOp::ToOtherPrecision, precision), words[0])
            }
            (Shape::Float(precision), Shape::Int { width, signed }, _) => {
                self.saturate(words[0], precision, width, signed)
            }
            (_, Shape::Float(precision), Some(source)) => {
                let is_large = source == (Width::Word, false);
                let op =
                    if is_large { FloatUnaryOp::FromUnsigned } else { FloatUnaryOp::FromSigned };
                self.unary(UnaryOp::Float(op, precision), words[0])
            }
            (_, Shape::Int { width, signed }, Some((source, was_signed))) => {
                let (had, has) = (bounds(source, was_signed), bounds(width, signed));
                if has.0 <= had.0 && had.1 <= has.1 { words[0] } else { self.wrap(words[0], width) }
            }
            _ if from == to => words[0],
            _ => return self.error(format!("staged code cannot cast `{from}` to `{to}`")),
        };
        Ok(Place::value(to, vec![word]))
    }

    fn saturate(
        &mut self,
        float: Operand,
        precision: Precision,
        width: Width,
        signed: bool,
    ) -> Operand {
        let op = if (width, signed) == (Width::Word, false) {
            FloatUnaryOp::ToUnsigned
        } else {
            FloatUnaryOp::ToSigned
        };
        let wide = self.unary(UnaryOp::Float(op, precision), float);
        if width == Width::Word {
            return wide;
        }
        let (least, greatest) = bounds(width, signed);
        let (least, greatest) = (Operand::Const(least as u64), Operand::Const(greatest as u64));
        let too_low = self.binary(BinaryOp::LtSigned, wide, least);
        let raised = self.select(too_low, least, wide);
        let too_high = self.binary(BinaryOp::LtSigned, greatest, raised);
        self.select(too_high, greatest, raised)
    }
}
