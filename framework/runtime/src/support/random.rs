//! Pseudo-random numbers that a seed makes repeatable. They are not for secrets.

use std::hash::{BuildHasher, RandomState};

/// The generator xoshiro256**, with its state, which must not be all zeros when it is used.
#[derive(Clone, Debug, Default)]
pub struct Xoshiro(pub [u64; 4]);

impl Xoshiro {
    #[inline]
    pub fn bits(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [a ^ d ^ b, b ^ c ^ a, c ^ a ^ b << 17, (d ^ b).rotate_left(45)];
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// Makes `bits` that were drawn into a number from `low` to `high`, which is not less. It draws
    /// again rather than favor any.
    #[inline]
    pub fn project(&mut self, mut bits: u64, low: i64, high: i64) -> i64 {
        let span = high.wrapping_sub(low) as u64;
        let mask = u64::MAX.checked_shr(span.leading_zeros()).unwrap_or(0);
        while bits & mask > span {
            bits = self.bits();
        }
        low.wrapping_add((bits & mask) as i64)
    }
}

/// Makes random bits into a float that is at least zero and less than one.
#[inline]
pub fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// A seed that differs from call to call and from run to run.
pub fn unpredictable() -> i64 {
    RandomState::new().hash_one(0) as i64
}
