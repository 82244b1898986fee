//! The operations on words, and the one definition of what each computes.
//!
//! A narrow integer is kept extended to 64 bits as its type's signedness says. A float is its
//! bits (an `f32` zero-extended), so reinterpreting costs no operation. A test gives 0 or 1.

/// The size of an integer, and how it is extended to a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    Word,
}

impl Width {
    pub const fn bytes(self) -> usize {
        match self {
            Width::I8 | Width::U8 => 1,
            Width::I16 | Width::U16 => 2,
            Width::I32 | Width::U32 => 4,
            Width::Word => 8,
        }
    }

    /// The width of the same size that is extended with or without a sign.
    pub const fn with_sign(self, is_signed: bool) -> Width {
        match (self.bytes(), is_signed) {
            (1, true) => Width::I8,
            (1, false) => Width::U8,
            (2, true) => Width::I16,
            (2, false) => Width::U16,
            (4, true) => Width::I32,
            (4, false) => Width::U32,
            _ => Width::Word,
        }
    }

    /// Keeps the low bytes of `word` and extends them.
    pub const fn extend(self, word: u64) -> u64 {
        match self {
            Width::I8 => word as i8 as u64,
            Width::U8 => word as u8 as u64,
            Width::I16 => word as i16 as u64,
            Width::U16 => word as u16 as u64,
            Width::I32 => word as i32 as u64,
            Width::U32 => word as u32 as u64,
            Width::Word => word,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Extend(Width),
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    Float(FloatUnaryOp, Precision),
}

/// The precision beside it is that of the float operand, or of the result where there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatUnaryOp {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    FromSigned,
    FromUnsigned,
    /// Saturates, and takes NaN to 0, as `as i64` does.
    ToSigned,
    ToUnsigned,
    ToOtherPrecision,
}

impl FloatUnaryOp {
    pub fn gives_single(self, precision: Precision) -> bool {
        match self {
            FloatUnaryOp::ToSigned | FloatUnaryOp::ToUnsigned => false,
            FloatUnaryOp::ToOtherPrecision => precision == Precision::Double,
            _ => precision == Precision::Single,
        }
    }
}

/// Total operations: none traps, so each may be computed early or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    And,
    Or,
    Xor,
    /// Shift counts are taken modulo 64.
    Shl,
    ShrSigned,
    ShrUnsigned,
    Eq,
    Ne,
    LtSigned,
    LeSigned,
    LtUnsigned,
    LeUnsigned,
    /// Whether the signed 64-bit operation overflows.
    AddOverflows,
    SubOverflows,
    MulOverflows,
    Float(FloatBinaryOp, Precision),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatBinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Eq,
    Lt,
    Le,
}

/// Division is apart from [`BinaryOp`] because it must stay behind the tests of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DivideOp {
    QuotientSigned,
    QuotientUnsigned,
    RemainderSigned,
    RemainderUnsigned,
}

macro_rules! float_unary {
    ($op:expr, $word:expr, $float:ty, $other:ty) => {{
        let x = <$float>::from_bits($word as _);
        match $op {
            FloatUnaryOp::Neg => (-x).to_bits().into(),
            FloatUnaryOp::Abs => x.abs().to_bits().into(),
            FloatUnaryOp::Sqrt => x.sqrt().to_bits().into(),
            FloatUnaryOp::Floor => x.floor().to_bits().into(),
            FloatUnaryOp::Ceil => x.ceil().to_bits().into(),
            FloatUnaryOp::Trunc => x.trunc().to_bits().into(),
            FloatUnaryOp::RoundTiesEven => x.round_ties_even().to_bits().into(),
            FloatUnaryOp::FromSigned => ($word as i64 as $float).to_bits().into(),
            FloatUnaryOp::FromUnsigned => ($word as $float).to_bits().into(),
            FloatUnaryOp::ToSigned => x as i64 as u64,
            FloatUnaryOp::ToUnsigned => x as u64,
            FloatUnaryOp::ToOtherPrecision => (x as $other).to_bits().into(),
        }
    }};
}

macro_rules! float_binary {
    ($op:expr, $left:expr, $right:expr, $float:ty) => {{
        let (x, y) = (<$float>::from_bits($left as _), <$float>::from_bits($right as _));
        match $op {
            FloatBinaryOp::Add => (x + y).to_bits().into(),
            FloatBinaryOp::Sub => (x - y).to_bits().into(),
            FloatBinaryOp::Mul => (x * y).to_bits().into(),
            FloatBinaryOp::Div => (x / y).to_bits().into(),
            FloatBinaryOp::Eq => (x == y).into(),
            FloatBinaryOp::Lt => (x < y).into(),
            FloatBinaryOp::Le => (x <= y).into(),
        }
    }};
}

impl UnaryOp {
    pub fn evaluate(self, word: u64) -> u64 {
        match self {
            UnaryOp::Extend(width) => width.extend(word),
            UnaryOp::CountOnes => word.count_ones().into(),
            UnaryOp::LeadingZeros => word.leading_zeros().into(),
            UnaryOp::TrailingZeros => word.trailing_zeros().into(),
            UnaryOp::SwapBytes => word.swap_bytes(),
            UnaryOp::Float(op, Precision::Single) => float_unary!(op, word, f32, f64),
            UnaryOp::Float(op, Precision::Double) => float_unary!(op, word, f64, f32),
        }
    }
}

impl BinaryOp {
    pub fn evaluate(self, left: u64, right: u64) -> u64 {
        let (a, b) = (left as i64, right as i64);
        match self {
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Sub => left.wrapping_sub(right),
            BinaryOp::Mul => left.wrapping_mul(right),
            BinaryOp::MulHighSigned => ((i128::from(a) * i128::from(b)) >> 64) as u64,
            BinaryOp::MulHighUnsigned => ((u128::from(left) * u128::from(right)) >> 64) as u64,
            BinaryOp::And => left & right,
            BinaryOp::Or => left | right,
            BinaryOp::Xor => left ^ right,
            BinaryOp::Shl => left.wrapping_shl(right as u32),
            BinaryOp::ShrSigned => a.wrapping_shr(right as u32) as u64,
            BinaryOp::ShrUnsigned => left.wrapping_shr(right as u32),
            BinaryOp::Eq => (left == right).into(),
            BinaryOp::Ne => (left != right).into(),
            BinaryOp::LtSigned => (a < b).into(),
            BinaryOp::LeSigned => (a <= b).into(),
            BinaryOp::LtUnsigned => (left < right).into(),
            BinaryOp::LeUnsigned => (left <= right).into(),
            BinaryOp::AddOverflows => a.checked_add(b).is_none().into(),
            BinaryOp::SubOverflows => a.checked_sub(b).is_none().into(),
            BinaryOp::MulOverflows => a.checked_mul(b).is_none().into(),
            BinaryOp::Float(op, Precision::Single) => float_binary!(op, left, right, f32),
            BinaryOp::Float(op, Precision::Double) => float_binary!(op, left, right, f64),
        }
    }

    /// Whether the result is always 0 or 1.
    pub fn is_test(self) -> bool {
        use BinaryOp::*;
        use FloatBinaryOp as F;
        matches!(self, Eq | Ne | LtSigned | LeSigned | LtUnsigned | LeUnsigned)
            || matches!(self, AddOverflows | SubOverflows | MulOverflows)
            || matches!(self, Float(F::Eq | F::Lt | F::Le, _))
    }

    pub fn commutes(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHighSigned | MulHighUnsigned | And | Or | Xor)
            || matches!(self, Eq | Ne | AddOverflows | MulOverflows)
    }
}

impl DivideOp {
    /// `None` where the machine would trap: a zero divisor, or the signed minimum over -1.
    pub fn evaluate(self, left: u64, right: u64) -> Option<u64> {
        match self {
            DivideOp::QuotientSigned => (left as i64).checked_div(right as i64).map(|x| x as u64),
            DivideOp::RemainderSigned => (left as i64).checked_rem(right as i64).map(|x| x as u64),
            DivideOp::QuotientUnsigned => left.checked_div(right),
            DivideOp::RemainderUnsigned => left.checked_rem(right),
        }
    }
}
