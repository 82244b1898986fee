//! Integer methods, for all widths at once. Tests of `T::BITS` and `T::SIGNED` fold away.

use std::cmp::Ordering;

use lagotto_ir::{BinaryOp, UnaryOp};
use lagotto_macros::{model, staged};

use crate::intrinsics::cast;
use crate::ops::Integer;

macro_rules! word_operations {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty: $kind:ident($op:expr) = $value:expr;)*) => {$(
        #[staged]
        #[intrinsic($kind($op))]
        #[inline(always)]
        fn $name($($argument: $ty),*) -> $result {
            $value
        }
    )*};
}

word_operations! {
    sum_overflows(a: i64, b: i64) -> bool: Binary(BinaryOp::AddOverflows) = a.overflowing_add(b).1;
    difference_overflows(a: i64, b: i64) -> bool: Binary(BinaryOp::SubOverflows) = a.overflowing_sub(b).1;
    product_overflows(a: i64, b: i64) -> bool: Binary(BinaryOp::MulOverflows) = a.overflowing_mul(b).1;
    high_product(a: u64, b: u64) -> u64: Binary(BinaryOp::MulHighUnsigned) = a.carrying_mul(b, 0).1;
    ones(a: u64) -> u32: Unary(UnaryOp::CountOnes) = a.count_ones();
    zeros_above(a: u64) -> u32: Unary(UnaryOp::LeadingZeros) = a.leading_zeros();
    zeros_below(a: u64) -> u32: Unary(UnaryOp::TrailingZeros) = a.trailing_zeros();
    reversed_bytes(a: u64) -> u64: Unary(UnaryOp::SwapBytes) = a.swap_bytes();
}

/// The value's bits, with zeros above them.
#[staged]
#[inline(always)]
fn bits<T: Integer>(value: T) -> u64 {
    cast::<T, u64>(value) & (u64::MAX >> (64 - T::BITS))
}

#[model]
impl<T: Integer> IntegerModel for T {
    fn wrapping_add(self, other: T) -> T {
        self + other
    }

    fn wrapping_sub(self, other: T) -> T {
        self - other
    }

    fn wrapping_mul(self, other: T) -> T {
        self * other
    }

    fn wrapping_div(self, other: T) -> T {
        if T::SIGNED && other == !T::ZERO { -self } else { self / other }
    }

    fn wrapping_rem(self, other: T) -> T {
        if T::SIGNED && other == !T::ZERO { T::ZERO } else { self % other }
    }

    fn wrapping_neg(self) -> T {
        -self
    }

    fn wrapping_abs(self) -> T {
        self.abs()
    }

    fn wrapping_shl(self, count: u32) -> T {
        self << count
    }

    fn wrapping_shr(self, count: u32) -> T {
        self >> count
    }

    fn overflowing_add(self, other: T) -> (T, bool) {
        let (sum, a, b) = (self + other, cast::<T, i64>(self), cast::<T, i64>(other));
        let overflows = match (T::BITS, T::SIGNED) {
            (64, true) => sum_overflows(a, b),
            (64, false) => sum < self,
            _ => cast::<T, i64>(sum) != a + b,
        };
        (sum, overflows)
    }

    fn overflowing_sub(self, other: T) -> (T, bool) {
        let (difference, a, b) = (self - other, cast::<T, i64>(self), cast::<T, i64>(other));
        let overflows = match (T::BITS, T::SIGNED) {
            (64, true) => difference_overflows(a, b),
            (_, false) => self < other,
            _ => cast::<T, i64>(difference) != a - b,
        };
        (difference, overflows)
    }

    fn overflowing_mul(self, other: T) -> (T, bool) {
        let (product, a, b) = (self * other, cast::<T, i64>(self), cast::<T, i64>(other));
        let overflows = match (T::BITS, T::SIGNED) {
            (64, true) => product_overflows(a, b),
            (64, false) => high_product(a as u64, b as u64) != 0,
            _ => cast::<T, i64>(product) != a * b,
        };
        (product, overflows)
    }

    fn checked_add(self, other: T) -> Option<T> {
        let (sum, overflows) = self.overflowing_add(other);
        if overflows { None } else { Some(sum) }
    }

    fn checked_sub(self, other: T) -> Option<T> {
        let (difference, overflows) = self.overflowing_sub(other);
        if overflows { None } else { Some(difference) }
    }

    fn checked_mul(self, other: T) -> Option<T> {
        let (product, overflows) = self.overflowing_mul(other);
        if overflows { None } else { Some(product) }
    }

    fn checked_div(self, other: T) -> Option<T> {
        let fails = other == T::ZERO || (T::SIGNED && (self == T::MIN) & (other == !T::ZERO));
        if fails { None } else { Some(self / other) }
    }

    fn checked_rem(self, other: T) -> Option<T> {
        let fails = other == T::ZERO || (T::SIGNED && (self == T::MIN) & (other == !T::ZERO));
        if fails { None } else { Some(self % other) }
    }

    fn checked_neg(self) -> Option<T> {
        T::ZERO.checked_sub(self)
    }

    fn checked_abs(self) -> Option<T> {
        if self < T::ZERO { self.checked_neg() } else { Some(self) }
    }

    fn saturating_add(self, other: T) -> T {
        self.checked_add(other).unwrap_or_else(|| if other < T::ZERO { T::MIN } else { T::MAX })
    }

    fn saturating_sub(self, other: T) -> T {
        self.checked_sub(other).unwrap_or_else(|| if other < T::ZERO { T::MAX } else { T::MIN })
    }

    fn div_euclid(self, other: T) -> T {
        let quotient = self / other;
        if self % other < T::ZERO { quotient - other.signum() } else { quotient }
    }

    fn rem_euclid(self, other: T) -> T {
        let remainder = self % other;
        if remainder < T::ZERO { remainder + other.abs() } else { remainder }
    }

    fn pow(self, mut exponent: u32) -> T {
        let (mut power, mut square) = (T::ONE, self);
        while exponent != 0 {
            if exponent & 1 == 1 {
                power *= square;
            }
            square *= square;
            exponent >>= 1;
        }
        power
    }

    fn abs(self) -> T {
        if self < T::ZERO { -self } else { self }
    }

    fn signum(self) -> T {
        cast::<i8, T>((self > T::ZERO) as i8 - (self < T::ZERO) as i8)
    }

    fn is_negative(self) -> bool {
        self < T::ZERO
    }

    fn is_positive(self) -> bool {
        self > T::ZERO
    }

    fn min(self, other: T) -> T {
        if other < self { other } else { self }
    }

    fn max(self, other: T) -> T {
        if other > self { other } else { self }
    }

    fn clamp(self, low: T, high: T) -> T {
        assert!(low <= high, "min > max");
        self.max(low).min(high)
    }

    fn cmp(self, other: &T) -> Ordering {
        match () {
            () if self < *other => Ordering::Less,
            () if self == *other => Ordering::Equal,
            () => Ordering::Greater,
        }
    }

    fn count_ones(self) -> u32 {
        ones(bits(self))
    }

    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    fn leading_zeros(self) -> u32 {
        zeros_above(bits(self)) - (64 - T::BITS)
    }

    fn trailing_zeros(self) -> u32 {
        zeros_below(bits(self) | !bits(!T::ZERO))
    }

    fn swap_bytes(self) -> T {
        cast(reversed_bytes(bits(self)) >> (64 - T::BITS))
    }

    fn rotate_left(self, count: u32) -> T {
        (self << count) | cast(bits(self) >> (-count & (T::BITS - 1)))
    }

    fn rotate_right(self, count: u32) -> T {
        self.rotate_left(-count)
    }
}

#[model]
impl ByteModel for u8 {
    fn is_ascii_digit(self) -> bool {
        matches!(self, b'0'..=b'9')
    }

    fn is_ascii_alphabetic(self) -> bool {
        matches!(self, b'a'..=b'z' | b'A'..=b'Z')
    }
}

#[model]
impl CharModel for char {
    fn is_ascii_digit(self) -> bool {
        matches!(self, '0'..='9')
    }

    fn is_ascii_alphabetic(self) -> bool {
        matches!(self, 'a'..='z' | 'A'..='Z')
    }
}
