//! Operators, casts and modelled methods of every numeric type, on edge values.

use crate::harness::see;

fn pairs(values: &[i64]) -> Vec<(i64, i64)> {
    // The first pair is interpreted in every mode, so it comes twice.
    let all = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
    [(1, 1)].into_iter().chain(all).collect()
}

macro_rules! casts {
    ($name:ident, $inputs:expr, |$a:ident| $value:expr) => {
        case!($name, $inputs, |$a, _| {
            let x = $value;
            see((x as i8, x as u8, x as i16, x as u16, x as i32, x as u32));
            see((x as i64, x as u64, x as isize, x as usize, x as f32, x as f64));
        });
    };
}

macro_rules! integer {
    ($ty:ident, $($own:tt)*) => {
        mod $ty {
            use super::*;

            fn edges() -> Vec<(i64, i64)> {
                let (min, max, bits) = ($ty::MIN as i64, $ty::MAX as i64, $ty::BITS as i64);
                let (root, half) = (1 << (bits / 2), ($ty::MAX / 2) as i64);
                pairs(&[0, 1, 2, -1, -2, 7, -7, bits, root, half, !half, min, min + 1, max])
            }

            case!(operators, &edges(), |a, b| {
                let (a, b) = (a as $ty, b as $ty);
                see((a + b, a - b, a * b, -a, a << b, a >> b, a.abs(), a.pow(b as u32)));
                let mut c = a;
                c += b;
                c *= &b;
                c -= 1;
                c <<= b;
                c >>= 1;
                see(c);
            }, {
                let (a, b, n) = (a as $ty, b as $ty, b as $ty as u32);
                let (left, right) = (a.wrapping_shl(n), a.wrapping_shr(n));
                let (sum, difference) = (a.wrapping_add(b), a.wrapping_sub(b));
                let (abs, power) = ((a as i128).abs() as $ty, a.wrapping_pow(n));
                see((sum, difference, a.wrapping_mul(b), a.wrapping_neg(), left, right, abs, power));
                see(sum.wrapping_mul(b).wrapping_sub(1).wrapping_shl(n) >> 1);
            });

            case!(methods, &edges(), |a, b| {
                let (a, b, n) = (a as $ty, b as $ty, b as u32);
                see((a & b, a | b, a ^ b, !a, a.min(b), a.max(b), a.clamp(2, 100), a.swap_bytes()));
                see((a == b, a != b, a < b, a <= b, a > b, a >= b, (2..b).contains(&a), a.cmp(&b)));
                see((a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg()));
                see((a.wrapping_shl(n), a.wrapping_shr(n), a.rotate_left(n), a.rotate_right(n)));
                see((a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b)));
                for checked in [a.checked_add(b), a.checked_sub(b), a.checked_mul(b)] {
                    see(checked);
                }
                see((a.checked_div(b), a.checked_rem(b), a.checked_neg()));
                see((a.count_ones(), a.leading_zeros(), a.trailing_zeros()));
                see((a.saturating_add(b), a.saturating_sub(b)));
                if b != 0 {
                    see((a.wrapping_div(b), a.wrapping_rem(b)));
                }
                if a.checked_div(b).is_some() {
                    see((a / b, a % b, a.div_euclid(b), a.rem_euclid(b)));
                }
                see((a / 7, a % 7, a / 8, a % 8));
            });

            case!(by_sign, &edges(), $($own)*);
            casts!(casts, &edges(), |a| a as $ty);
        }
    };
}

macro_rules! integers {
    ($($signed:ident $unsigned:ident),*) => {$(
        integer!($signed, |a, _| {
            let a = a as $signed;
            see((a.wrapping_abs(), a.checked_abs(), a.signum(), a.is_negative(), a.is_positive()));
        });
        integer!($unsigned, |a, _| { see((a as $unsigned).is_power_of_two()) });
    )*};
}

integers!(i8 u8, i16 u16, i32 u32, i64 u64, isize usize);

macro_rules! floats {
    ($($ty:ident),*) => {$(
        mod $ty {
            use super::*;

            fn edges() -> Vec<(i64, i64)> {
                let (nan, infinity, least) = ($ty::NAN, $ty::INFINITY, $ty::MIN_POSITIVE);
                let small = [0.0, -0.0, 0.5, -0.5, 1.0, 2.5, -3.5, 255.9, -129.0, 65536.0, least];
                let large = [3e9, -3e9, 1e19, -1e19, 2e19, $ty::MAX, infinity, -infinity, nan];
                pairs(&[&small[..], &large].concat().iter().map(|it| it.to_bits() as i64).collect::<Vec<_>>())
            }

            case!(methods, &edges(), |a, b| {
                let (a, b) = ($ty::from_bits(a as _), $ty::from_bits(b as _));
                see((a + b, a - b, a * b, a / b, a % b, -a, a.abs(), a.sqrt()));
                see((a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b), (0.0..b).contains(&a)));
                see((a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract(), a.exp(), a.ln()));
                see((a.log2(), a.log10(), a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan()));
                // Rust leaves open which of two zeros is the lesser.
                let (min, max) = (a.min(b) + 0.0, a.max(b) + 0.0);
                see((a.atan2(b), a.hypot(b), a.powf(b), a.copysign(b), a.rem_euclid(b), min, max));
                see((a.is_nan(), a.is_infinite(), a.is_finite(), a.to_bits()));
            });

            casts!(casts, &edges(), |a| $ty::from_bits(a as _));
        }
    )*};
}

floats!(f32, f64);

case!(
    characters_and_booleans,
    &pairs(&[0, 47, 48, 57, 58, 64, 65, 90, 97, 122, 123, 255]),
    |a, b| {
        let (byte, letter, flag) = (a as u8, a as u8 as char, a < b);
        see((
            byte.is_ascii_digit(),
            byte.is_ascii_alphabetic(),
            letter,
            letter < 'é',
            letter as i8,
        ));
        see((
            letter.is_ascii_digit(),
            letter.is_ascii_alphabetic(),
            letter as u32,
            char::from(byte),
        ));
        see((
            flag as u8,
            flag as i64,
            !flag,
            flag & (b > 60),
            flag | (b > 60),
            flag ^ true,
            flag < true,
        ));
    }
);

case!(widening_conversions, &pairs(&[0, -1, 200, i64::MAX]), |a, b| {
    let wide: i64 = (a as i8).into();
    see((wide, u64::from(a as u32), f64::from(a as i32), f64::from(a as f32), usize::from(a < b)));
});

case!(a_literal_takes_the_type_it_is_cast_to, &pairs(&[1]), |_, _| {
    see((4_000_000_000 as u64, -5_000_000_000 as i64, 97 as char, !0 as u8, 0.1 as f32));
});
