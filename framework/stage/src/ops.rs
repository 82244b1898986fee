//! The operators of staged code, as functions.
//!
//! Native code calls these so that it computes what templates do whatever the author's crate says
//! about overflow checks: arithmetic wraps, shift counts are masked, and division panics as in
//! plain Rust.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use crate::Stage;

/// A type with `<`.
#[diagnostic::on_unimplemented(
    message = "staged code has no such operator on `{Self}`; call a method"
)]
pub trait Scalar: Stage + StageEq + Copy + PartialOrd {}

/// A type with `+`.
#[diagnostic::on_unimplemented(
    message = "staged code has no arithmetic on `{Self}`; call a method"
)]
pub trait Number: Scalar {
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    #[track_caller]
    fn over(self, other: Self) -> Self;
    #[track_caller]
    fn remainder(self, other: Self) -> Self;
    fn negated(self) -> Self;
}

/// A type with `&`.
pub trait Bits:
    Scalar + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

pub trait Integer: Number + Bits {
    const MIN: Self;
    const MAX: Self;
    const BITS: u32;
    const SIGNED: bool;

    /// As a register holds it.
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

/// A type whose `==` compares its parts. `#[derive(StageEq)]` gives it.
///
/// # Safety
/// Two values are equal exactly if their tags, scalars and pointers are.
#[diagnostic::on_unimplemented(
    message = "staged code cannot follow `==` on `{Self}`",
    note = "derive `StageEq` in place of `PartialEq`, or compare in a `#[boundary]` function"
)]
pub unsafe trait StageEq: PartialEq {}

macro_rules! structural {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        // SAFETY: the standard library compares these part by part.
        unsafe impl<$($generics)*> StageEq for $ty {}
    )*};
}

structural! {
    [] (); [] bool; [] char; [] std::cmp::Ordering; [] crate::Label;
    [T: StageEq] &T; [T] *const T; [T] *mut T;
    [T: StageEq] Option<T>; [T: StageEq, E: StageEq] Result<T, E>; [T: StageEq, const N: usize] [T; N];
    [A: StageEq, B: StageEq] (A, B); [A: StageEq, B: StageEq, C: StageEq] (A, B, C);
}

impl Scalar for bool {}
impl Scalar for char {}
impl Bits for bool {}

macro_rules! number {
    ($ty:ty, $plus:expr, $minus:expr, $times:expr, $negated:expr) => {
        structural! { [] $ty; }
        impl Scalar for $ty {}
#[rustfmt::skip]
        impl Number for $ty {
            const ZERO: Self = 0 as _;
            const ONE: Self = 1 as _;

            #[inline(always)] fn plus(self, other: Self) -> Self { $plus(self, other) }
            #[inline(always)] fn minus(self, other: Self) -> Self { $minus(self, other) }
            #[inline(always)] fn times(self, other: Self) -> Self { $times(self, other) }
            #[inline(always)] fn over(self, other: Self) -> Self { self / other }
            #[inline(always)] fn remainder(self, other: Self) -> Self { self % other }
            #[inline(always)] fn negated(self) -> Self { $negated(self) }
        }
    };
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        number!($ty, $ty::wrapping_add, $ty::wrapping_sub, $ty::wrapping_mul, $ty::wrapping_neg);
        impl Bits for $ty {}
        #[rustfmt::skip]
        impl Integer for $ty {
            const MIN: Self = $ty::MIN;
            const MAX: Self = $ty::MAX;
            const BITS: u32 = $ty::BITS;
            const SIGNED: bool = $ty::MIN != 0;

            #[inline(always)] fn to_word(self) -> u64 { self as _ }
            #[inline(always)] fn from_word(word: u64) -> Self { word as _ }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize);
number!(f32, std::ops::Add::add, std::ops::Sub::sub, std::ops::Mul::mul, std::ops::Neg::neg);
number!(f64, std::ops::Add::add, std::ops::Sub::sub, std::ops::Mul::mul, std::ops::Neg::neg);

/// The right side of `+=` and its like, which may be a reference.
pub trait Operand<T> {
    fn value(self) -> T;
}

impl<T: Scalar> Operand<T> for T {
    #[inline(always)]
    fn value(self) -> T {
        self
    }
}

impl<T: Scalar> Operand<T> for &T {
    #[inline(always)]
    fn value(self) -> T {
        *self
    }
}

macro_rules! operators {
    ($($(#[$attribute:meta])* $name:ident<$($generic:ident: $bound:ident),*>($($argument:ident: $ty:ty),*) -> $result:ty = $value:expr;)*) => {$(
        #[inline(always)]
        $(#[$attribute])*
        pub fn $name<$($generic: $bound),*>($($argument: $ty),*) -> $result {
            $value
        }
    )*};
}

operators! {
    add<T: Number>(a: T, b: T) -> T = a.plus(b);
    sub<T: Number>(a: T, b: T) -> T = a.minus(b);
    mul<T: Number>(a: T, b: T) -> T = a.times(b);
    #[track_caller] div<T: Number>(a: T, b: T) -> T = a.over(b);
    #[track_caller] rem<T: Number>(a: T, b: T) -> T = a.remainder(b);
    neg<T: Number>(a: T) -> T = a.negated();
    and<T: Bits>(a: T, b: T) -> T = a & b;
    or<T: Bits>(a: T, b: T) -> T = a | b;
    xor<T: Bits>(a: T, b: T) -> T = a ^ b;
    not<T: Bits>(a: T) -> T = !a;
    shl<T: Integer, U: Integer>(a: T, b: U) -> T = T::from_word(a.to_word() << count::<T>(b));
    shr<T: Integer, U: Integer>(a: T, b: U) -> T = T::from_word(match T::SIGNED {
        true => (a.to_word() as i64 >> count::<T>(b)) as u64,
        false => a.to_word() >> count::<T>(b),
    });
    eq<T: StageEq>(a: &T, b: &T) -> bool = a == b;
    ne<T: StageEq>(a: &T, b: &T) -> bool = a != b;
    lt<T: Scalar>(a: T, b: T) -> bool = a < b;
    le<T: Scalar>(a: T, b: T) -> bool = a <= b;
    gt<T: Scalar>(a: T, b: T) -> bool = a > b;
    ge<T: Scalar>(a: T, b: T) -> bool = a >= b;
}

#[inline(always)]
fn count<T: Integer>(shift: impl Integer) -> u32 {
    shift.to_word() as u32 & (T::BITS - 1)
}
