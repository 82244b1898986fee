//! Float methods. Those that no instruction computes are pure calls of the real ones.

use lagotto_ir::FloatUnaryOp;
use lagotto_macros::{boundary, model};

use crate::intrinsics::reinterpret;
use crate::ops::Number;

macro_rules! floats {
    (instructions: $($exact:ident $op:ident),*; calls: $($call:ident($($argument:ident),*)),*; own: $($own:tt)*) => {
        pub trait Float: Number {
            const INFINITY: Self;
            $(fn $exact(value: Self) -> Self;)*
            $(fn $call(value: Self $(, $argument: Self)*) -> Self;)*
        }

        floats!(@each f32, $($exact()),*, $($call($($argument),*)),*);
        floats!(@each f64, $($exact()),*, $($call($($argument),*)),*);

        #[model]
        impl<T: Float> FloatModel for T {
            $(#[intrinsic(Float(FloatUnaryOp::$op))]
            fn $exact(self) -> T {
                <T as Float>::$exact(self)
            })*

            $(#[boundary(pure)]
            fn $call(self $(, $argument: T)*) -> T {
                <T as Float>::$call(self $(, $argument)*)
            })*

            $($own)*
        }
    };
    (@each $ty:ident, $($name:ident($($argument:ident),*)),*) => {
        impl Float for $ty {
            const INFINITY: Self = $ty::INFINITY;
            $(#[inline(always)]
            fn $name(value: Self $(, $argument: Self)*) -> Self {
                value.$name($($argument),*)
            })*
        }
    };
}

floats! {
    instructions: abs Abs, sqrt Sqrt, floor Floor, ceil Ceil, trunc Trunc, round_ties_even RoundTiesEven;
    calls: round(), exp(), ln(), log2(), log10(), sin(), cos(), tan(), asin(), acos(), atan(),
        atan2(other), hypot(other), powf(exponent), copysign(sign), rem_euclid(divisor);
    own:
    fn is_nan(self) -> bool {
        self != self
    }

    fn is_infinite(self) -> bool {
        self.abs() == T::INFINITY
    }

    fn is_finite(self) -> bool {
        self.abs() < T::INFINITY
    }

    fn fract(self) -> T {
        self - self.trunc()
    }

    fn min(self, other: T) -> T {
        if other < self || self.is_nan() { other } else { self }
    }

    fn max(self, other: T) -> T {
        if other > self || self.is_nan() { other } else { self }
    }
}

#[model]
impl F64Model for f64 {
    fn to_bits(self) -> u64 {
        // SAFETY: a register holds a float as its bits.
        unsafe { reinterpret(self) }
    }

    fn from_bits(bits: u64) -> f64 {
        // SAFETY: any bits are a float.
        unsafe { reinterpret(bits) }
    }
}

#[model]
impl F32Model for f32 {
    fn to_bits(self) -> u32 {
        // SAFETY: a register holds a float as its bits.
        unsafe { reinterpret(self) }
    }

    fn from_bits(bits: u32) -> f32 {
        // SAFETY: any bits are a float.
        unsafe { reinterpret(bits) }
    }
}

#[boundary(pure)]
pub fn float_remainder<T: Float>(dividend: T, divisor: T) -> T {
    dividend.remainder(divisor)
}
