//! Local simplification of floating nodes, applied as each is made.
//!
//! Every rule is an identity on words, or rests on what a pinned operand guarantees wherever it
//! can be used, so none depends on where the node ends up. In canonical form a constant operand
//! stands on the right, a constant is added and never subtracted, and the negation of a test is
//! the opposite test, or else `Xor` with 1.
//!
//! Sums are regrouped only to join constants. A word may be an address, and any other grouping
//! could make one that lies outside its object, where the collector would not see it.

use crate::BinaryOp::{self, *};
use crate::{DivideOp, FloatBinaryOp, FloatUnaryOp, Graph, Node, Precision, UnaryOp, Value, Width};

/// How many operations deep [`Graph::possible_bits`] looks.
const BITS_DEPTH: u32 = 3;
const FIT_DEPTH: u32 = 2;

/// The bits that a word can have if it is at most this, where `None` is too large for one.
fn up_to(most: Option<u64>) -> u64 {
    most.map_or(u64::MAX, |most| u64::MAX.unbounded_shr(most.leading_zeros()))
}

impl Graph {
    /// The value of a floating node, in its simplest and canonical form.
    pub fn simplified(&mut self, node: Node) -> Value {
        let simpler = match node {
            Node::Unary(op, operand) => self.simpler_unary(op, operand),
            Node::Binary(op, left, right) => self.simpler_binary(op, left, right),
            Node::Select { condition, then, otherwise } => {
                self.simpler_select(condition, then, otherwise)
            }
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(node))
    }

    pub fn binary_constant(&mut self, op: BinaryOp, left: Value, right: u64) -> Value {
        let right = self.constant(right);
        self.binary(op, left, right)
    }

    /// The opposite of a value that is 0 or 1.
    pub fn not(&mut self, condition: Value) -> Value {
        self.binary_constant(Xor, condition, 1)
    }

    /// Whether the value is 0 or 1 by its form alone.
    pub fn is_boolean(&self, value: Value) -> bool {
        self.possible_bits(value, BITS_DEPTH) <= 1
    }

    /// The operand and the constant, if `value` is `op` with an integer constant on the right.
    pub fn as_binary_constant(&self, op: BinaryOp, value: Value) -> Option<(Value, u64)> {
        match self[value] {
            Node::Binary(found, left, right) if found == op => Some((left, self.integer(right)?)),
            _ => None,
        }
    }

    /// `value` as some other value plus a constant, which may be zero.
    pub fn as_sum(&self, value: Value) -> (Value, u64) {
        self.as_binary_constant(Add, value).unwrap_or((value, 0))
    }

    /// The dividend and the divisor, if `left * right` is `dividend / divisor * divisor`, signed.
    /// That product lies between zero and the dividend.
    pub fn as_rounded_down(&self, left: Value, right: Value) -> Option<(Value, Value)> {
        [(left, right), (right, left)].into_iter().find_map(|(quotient, factor)| {
            match self[quotient] {
                Node::Divide(DivideOp::QuotientSigned, a, b) if b == factor => Some((a, b)),
                _ => None,
            }
        })
    }

    /// The divisor, if `left - right` is the signed remainder `left - left / divisor * divisor`.
    pub fn as_remainder(&self, left: Value, right: Value) -> Option<Value> {
        let Node::Binary(Mul, a, b) = self[right] else { return None };
        self.as_rounded_down(a, b).filter(|&(dividend, _)| dividend == left).map(|(_, by)| by)
    }

    fn integer(&self, value: Value) -> Option<u64> {
        match self[value] {
            Node::Const(word) => Some(word),
            _ => None,
        }
    }

    /// A mask outside which the value has only zeros.
    fn possible_bits(&self, value: Value, depth: u32) -> u64 {
        let bits = |operand| self.possible_bits(operand, depth - 1);
        match self[value] {
            Node::Const(word) => word,
            Node::Binary(op, ..) if op.is_test() => 1,
            Node::Load(place) | Node::Exchange { place, .. } => place.width.extend(u64::MAX),
            Node::Unary(UnaryOp::Extend(width), _) => width.extend(u64::MAX),
            Node::Binary(Float(_, Precision::Single), ..) => u32::MAX.into(),
            Node::Unary(UnaryOp::Float(op, precision), _) if op.gives_single(precision) => {
                u32::MAX.into()
            }
            _ if depth == 0 => u64::MAX,
            Node::Binary(And, left, right) => bits(left) & bits(right),
            Node::Binary(Or | Xor, left, right) => bits(left) | bits(right),
            Node::Binary(Add, left, right) if let Some(word) = self.integer(right) => {
                let bits = bits(left);
                if bits & word == 0 { bits | word } else { up_to(bits.checked_add(word)) }
            }
            Node::Binary(Mul, left, right) if let Some(word) = self.integer(right) => {
                up_to(bits(left).checked_mul(word))
            }
            Node::Select { then, otherwise, .. } => bits(then) | bits(otherwise),
            Node::Binary(op @ (Shl | ShrUnsigned), left, count) => {
                self.integer(count).map_or(u64::MAX, |count| op.evaluate(bits(left), count))
            }
            _ => u64::MAX,
        }
    }

    fn simpler_unary(&mut self, op: UnaryOp, operand: Value) -> Option<Value> {
        if let Some(word) = self.constant_of(operand) {
            let is_identity = op == UnaryOp::Extend(Width::Word);
            return Some(if is_identity { operand } else { self.constant(op.evaluate(word)) });
        }
        match (op, &self[operand]) {
            (UnaryOp::Extend(width), _) if self.fits(operand, width) => Some(operand),
            (UnaryOp::Extend(outer), &Node::Unary(UnaryOp::Extend(inner), source))
                if outer.bytes() <= inner.bytes() =>
            {
                Some(self.unary(op, source))
            }
            (
                UnaryOp::SwapBytes | UnaryOp::Float(FloatUnaryOp::Neg, Precision::Double),
                &Node::Unary(inner, source),
            ) if inner == op => Some(source),
            _ => None,
        }
    }

    /// Whether the value is of this width by its form alone.
    pub fn fits(&self, value: Value, width: Width) -> bool {
        self.fits_within(value, width, FIT_DEPTH)
    }

    fn fits_within(&self, value: Value, width: Width, depth: u32) -> bool {
        let fits = |operand| depth > 0 && self.fits_within(operand, width, depth - 1);
        let is_signed = |width: Width| width.extend(u64::MAX) == u64::MAX;
        let own = match self[value] {
            Node::Load(place) | Node::Exchange { place, .. } => place.width,
            Node::Unary(UnaryOp::Extend(own), _) => own,
            Node::Binary(ShrSigned, operand, _) if fits(operand) => return true,
            Node::Binary(And | Or | Xor, a, b) | Node::Select { then: a, otherwise: b, .. }
                if fits(a) && fits(b) =>
            {
                return true;
            }
            Node::Const(word) => return width.extend(word) == word,
            _ => Width::Word,
        };
        let magnitude = u64::MAX >> (64 - 8 * width.bytes() + usize::from(is_signed(width)));
        (is_signed(own) && is_signed(width) && own.bytes() <= width.bytes())
            || self.possible_bits(value, BITS_DEPTH) <= magnitude
    }

    fn simpler_select(&mut self, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
        if let Some(word) = self.constant_of(condition) {
            return Some(if word != 0 { then } else { otherwise });
        }
        if let Some((condition, 1)) = self.as_binary_constant(Xor, condition) {
            let node = Node::Select { condition, then: otherwise, otherwise: then };
            return Some(self.simplified(node));
        }
        match (self.integer(then), self.integer(otherwise)) {
            _ if then == otherwise => Some(then),
            (Some(1), Some(0)) => Some(condition),
            (Some(0), Some(1)) => Some(self.not(condition)),
            _ => None,
        }
    }

    fn simpler_binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        match (self.constant_of(left), self.constant_of(right)) {
            (Some(a), Some(b)) => {
                let is_address = matches!(
                    (op, &self[left], &self[right]),
                    (Add | Sub, Node::Pointer(_), Node::Const(_))
                        | (Add, Node::Const(_), Node::Pointer(_))
                );
                let word = op.evaluate(a, b);
                Some(self.intern(if is_address { Node::Pointer(word) } else { Node::Const(word) }))
            }
            (Some(_), None) if op.commutes() => Some(self.binary(op, right, left)),
            (None, None) if op.commutes() && left > right => Some(self.binary(op, right, left)),
            _ => (self.decided_test(op, left, right).map(|holds| self.constant(holds.into())))
                .or_else(|| self.cancelled(op, left, right))
                .or_else(|| self.test_of_singles(op, left, right))
                .or_else(|| self.simpler_with_constant(op, left, self.integer(right)?)),
        }
    }

    /// The outcome of a test that the form of its operands decides.
    fn decided_test(&self, op: BinaryOp, left: Value, right: Value) -> Option<bool> {
        let is_fresh = |value: Value| self[value].is_fresh();
        match (op, self.integer(left), self.integer(right)) {
            (Eq | LeSigned | LeUnsigned, ..) if left == right => Some(true),
            (Ne | LtSigned | LtUnsigned | SubOverflows, ..) if left == right => Some(false),
            (Eq | Ne, ..) if is_fresh(left) => {
                (is_fresh(right) || self.constant_of(right).is_some()).then_some(op == Ne)
            }
            (Eq | Ne, _, Some(0)) if matches!(self[left], Node::Allocate(_)) => Some(op == Ne),
            (Eq | Ne, _, Some(word)) => {
                let (base, term) = self.as_sum(left);
                let is_impossible = word.wrapping_sub(term) & !self.possible_bits(base, BITS_DEPTH);
                (is_impossible != 0).then_some(op == Ne)
            }
            (LtUnsigned | AddOverflows | SubOverflows, _, Some(0)) => Some(false),
            (LeUnsigned, Some(0), _) => Some(true),
            (MulOverflows, _, Some(0 | 1)) => Some(false),
            (MulOverflows, ..) => self.as_rounded_down(left, right).map(|_| false),
            (SubOverflows, ..) => self.as_remainder(left, right).map(|_| false),
            _ => None,
        }
    }

    /// Rules in which one operand occurs twice.
    fn cancelled(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        match (op, &self[left], &self[right]) {
            (And | Or, ..) if left == right => Some(left),
            (Sub | Xor, ..) if left == right => Some(self.constant(0)),
            (
                Sub | Eq | Ne | LtUnsigned | LeUnsigned,
                &Node::Virtual { object, offset: a @ 0.. },
                &Node::Virtual { object: other, offset: b @ 0.. },
            ) if object == other => Some(self.constant(op.evaluate(a as u64, b as u64))),
            (Sub | Eq | Ne, ..)
                if let [(base, a), (other, b)] = [left, right].map(|it| self.as_sum(it))
                    && base == other =>
            {
                Some(self.constant(op.evaluate(a, b)))
            }
            (Sub, &Node::Binary(Add, a, b), _) if a == right => Some(b),
            (Sub, &Node::Binary(Add, a, b), _) if b == right => Some(a),
            (Sub, _, &Node::Binary(Sub, a, b)) if a == left => Some(b),
            (Add, &Node::Binary(Sub, a, b), _) if b == right => Some(a),
            (Add, _, &Node::Binary(Sub, a, b)) if b == left => Some(a),
            (Eq | Ne, _, &Node::Binary(Sub, a, b)) if a == left => {
                Some(self.binary_constant(op, b, 0))
            }
            (Sub | Eq | Ne, _, &Node::Binary(And, a, mask)) if a == left => {
                let dropped = self.binary_constant(And, left, !self.integer(mask)?);
                Some(if op == Sub { dropped } else { self.binary_constant(op, dropped, 0) })
            }
            // Whether a power of two divides a number does not depend on its sign.
            (Eq | Ne, _, Node::Binary(Mul, ..)) => {
                let divisor = self.integer(self.as_remainder(left, right)?)?;
                divisor.is_power_of_two().then(|| {
                    let low_bits = self.binary_constant(And, left, divisor - 1);
                    self.binary_constant(op, low_bits, 0)
                })
            }
            _ => None,
        }
    }

    /// Widening floats changes no comparison of them.
    fn test_of_singles(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        let Float(test, Precision::Double) = op else { return None };
        op.is_test().then_some(())?;
        let (left, right) = (self.as_single(left)?, self.as_single(right)?);
        Some(self.binary(Float(test, Precision::Single), left, right))
    }

    /// The float that a double was widened from, or that equals it if it is a constant.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        match self[value] {
            Node::Unary(
                UnaryOp::Float(FloatUnaryOp::ToOtherPrecision, Precision::Single),
                single,
            ) => Some(single),
            Node::Const(word)
                if let single = f64::from_bits(word) as f32
                    && f64::from(single).to_bits() == word =>
            {
                Some(self.constant(single.to_bits().into()))
            }
            _ => None,
        }
    }

    fn simpler_with_constant(&mut self, op: BinaryOp, left: Value, word: u64) -> Option<Value> {
        let is_negatable = word != i64::MIN as u64;
        Some(match (op, word) {
            (Add | Or | Xor | Shl | ShrSigned | ShrUnsigned, 0) | (Mul, 1) => left,
            (Mul | MulHighSigned | MulHighUnsigned, 0) => self.constant(0),
            (Or, _) if self.possible_bits(left, BITS_DEPTH) & !word == 0 => self.constant(word),
            (Mul, u64::MAX) => {
                let zero = self.constant(0);
                self.binary(Sub, zero, left)
            }
            (And, _) if self.possible_bits(left, BITS_DEPTH) & word == 0 => self.constant(0),
            (And, _) if self.possible_bits(left, BITS_DEPTH) & !word == 0 => left,
            (Shl | ShrSigned | ShrUnsigned, 64..) => self.binary_constant(op, left, word % 64),
            (Sub, _) => self.binary_constant(Add, left, word.wrapping_neg()),
            (Float(FloatBinaryOp::Div, precision), _) => {
                let reciprocal = exact_reciprocal(precision, word)?;
                self.binary_constant(Float(FloatBinaryOp::Mul, precision), left, reciprocal)
            }
            (SubOverflows, _) if is_negatable => {
                self.binary_constant(AddOverflows, left, word.wrapping_neg())
            }
            (Eq, 1) | (Ne, 0) if self.is_boolean(left) => left,
            (Eq, 0) | (Ne, 1) if self.is_boolean(left) => self.not(left),
            _ => return self.combined(op, left, word),
        })
    }

    /// Rules that join an operation with a constant to the operation that feeds it.
    fn combined(&mut self, op: BinaryOp, left: Value, word: u64) -> Option<Value> {
        let (inner, a, b) = match self[left] {
            Node::Binary(inner, a, b) => (inner, a, b),
            Node::Virtual { object, offset } if op == Add => {
                let offset = offset.checked_add(i32::try_from(word as i64).ok()?)?;
                return Some(self.intern(Node::Virtual { object, offset }));
            }
            Node::Select { condition, then, otherwise } if op.is_test() => {
                let words = [self.constant_of(then)?, self.constant_of(otherwise)?];
                let [then, otherwise] = words.map(|arm| self.constant(op.evaluate(arm, word)));
                return Some(self.simplified(Node::Select { condition, then, otherwise }));
            }
            _ => return None,
        };
        Some(match (inner, self.integer(b), op, word) {
            (Eq, _, Xor, 1) => self.binary(Ne, a, b),
            (Ne, _, Xor, 1) => self.binary(Eq, a, b),
            (LtSigned, _, Xor, 1) => self.binary(LeSigned, b, a),
            (LeSigned, _, Xor, 1) => self.binary(LtSigned, b, a),
            (LtUnsigned, _, Xor, 1) => self.binary(LeUnsigned, b, a),
            (LeUnsigned, _, Xor, 1) => self.binary(LtUnsigned, b, a),
            (Add | Mul | And | Or | Xor, Some(first), ..) if inner == op => {
                self.binary_constant(op, a, op.evaluate(first, word))
            }
            (Shl | ShrSigned | ShrUnsigned, Some(first @ 0..64), _, 0..64)
                if inner == op && first + word < 64 =>
            {
                self.binary_constant(op, a, first + word)
            }
            (ShrSigned | ShrUnsigned, Some(count @ 0..64), Shl, _) if count == word => {
                self.binary_constant(And, a, u64::MAX << count)
            }
            // Rounding up what is round already.
            (Add, Some(first), And, _)
                if (self.possible_bits(a, BITS_DEPTH) | word) & first == 0 =>
            {
                self.binary_constant(And, a, word)
            }
            (Xor, Some(first), Eq | Ne, _) => self.binary_constant(op, a, word ^ first),
            _ => return None,
        })
    }
}

/// That of a power of two, by which multiplying rounds just as dividing would.
fn exact_reciprocal(precision: Precision, word: u64) -> Option<u64> {
    let (number, reciprocal) = match precision {
        Precision::Single => {
            let number = f32::from_bits(word as u32);
            (number.is_normal().then_some(number.into())?, number.recip().to_bits().into())
        }
        Precision::Double => (f64::from_bits(word), f64::from_bits(word).recip().to_bits()),
    };
    let fraction = number.to_bits() << (u64::BITS + 1 - f64::MANTISSA_DIGITS);
    (number.is_normal() && fraction == 0).then_some(reciprocal)
}
