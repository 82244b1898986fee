//! Numbers as binary data has them: in any size, and in either order of bytes.

/// The widest integer, in bytes.
pub const MAX_SIZE: usize = 16;

/// An integer has from 1 to [`MAX_SIZE`] bytes, and a float has 4 or 8; other sizes panic.
/// An unsigned integer is passed as the `i64` with the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "little") { Self::Little } else { Self::Big };

    /// Appends `value` if it fits in `size` bytes, and says whether it did.
    #[inline]
    #[must_use]
    pub fn write_integer(
        self,
        out: &mut Vec<u8>,
        size: usize,
        value: i64,
        is_signed: bool,
    ) -> bool {
        let wide = if is_signed { value as u128 } else { u128::from(value as u64) };
        let fits = extend(wide, size, is_signed) == wide;
        if fits {
            self.write_bits(out, size, wide);
        }
        fits
    }

    #[inline]
    pub fn write_float(self, out: &mut Vec<u8>, size: usize, value: f64) {
        let bits = if is_single(size) { (value as f32).to_bits().into() } else { value.to_bits() };
        self.write_bits(out, size, bits.into());
    }

    /// `None` if it does not fit in 64 bits.
    #[inline]
    pub fn read_integer(self, bytes: &[u8], is_signed: bool) -> Option<i64> {
        let wide = extend(self.read_bits(bytes), bytes.len(), is_signed);
        let fits = if is_signed { i64::try_from(wide as i128).is_ok() } else { wide >> 64 == 0 };
        fits.then_some(wide as i64)
    }

    #[inline]
    pub fn read_float(self, bytes: &[u8]) -> f64 {
        match self.read_bits(bytes) {
            bits if is_single(bytes.len()) => f32::from_bits(bits as u32).into(),
            bits => f64::from_bits(bits as u64),
        }
    }

    #[inline]
    fn write_bits(self, out: &mut Vec<u8>, size: usize, bits: u128) {
        let bytes = bits.to_le_bytes().into_iter().take(size);
        if self == Self::Little { out.extend(bytes) } else { out.extend(bytes.rev()) }
    }

    #[inline]
    fn read_bits(self, bytes: &[u8]) -> u128 {
        let (bytes, append) = (bytes.iter(), |bits: u128, &byte| bits << 8 | u128::from(byte));
        if self == Self::Little { bytes.rev().fold(0, append) } else { bytes.fold(0, append) }
    }
}

#[inline]
fn is_single(size: usize) -> bool {
    assert!(size == 4 || size == 8, "a float has 4 or 8 bytes");
    size == 4
}

/// Keeps `size` bytes of `bits`, and fills the rest with their sign or with zeros.
#[inline]
fn extend(bits: u128, size: usize, is_signed: bool) -> u128 {
    assert!((1..=MAX_SIZE).contains(&size), "an integer has from 1 to 16 bytes");
    let unused = u128::BITS - 8 * size as u32;
    if is_signed { ((bits << unused) as i128 >> unused) as u128 } else { bits << unused >> unused }
}
