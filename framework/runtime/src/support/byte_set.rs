//! Sets of bytes, and searching for their members.

use std::ops::{BitAnd, BitOr, Not};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

/// The set of a class, worked out at compile time.
macro_rules! class {
    ($members:pat) => {
        const {
            let (mut words, mut byte) = ([0; 4], 0);
            while byte < 128 {
                words[byte / 64] |= (matches!(byte as u8, $members) as u64) << (byte % 64);
                byte += 1;
            }
            ByteSet(words)
        }
    };
}

impl ByteSet {
    pub const EMPTY: Self = ByteSet([0; 4]);
    pub const ALL: Self = ByteSet([u64::MAX; 4]);

    // The classes of C's `ctype.h`.
    pub const LETTERS: Self = class!(b'a'..=b'z' | b'A'..=b'Z');
    pub const LOWERCASE: Self = class!(b'a'..=b'z');
    pub const UPPERCASE: Self = class!(b'A'..=b'Z');
    pub const DIGITS: Self = class!(b'0'..=b'9');
    pub const HEX_DIGITS: Self = class!(b'a'..=b'f' | b'A'..=b'F' | b'0'..=b'9');
    pub const ALPHANUMERIC: Self = class!(b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9');
    pub const PUNCTUATION: Self = class!(b'!'..=b'/' | b':'..=b'@' | b'['..=b'`' | b'{'..=b'~');
    pub const GRAPHIC: Self = class!(b'!'..=b'~');
    pub const SPACES: Self = class!(b' ' | b'\t'..=b'\r');
    pub const CONTROLS: Self = class!(0..=31 | 127);

    pub const fn of(mut members: &[u8]) -> Self {
        let mut words = [0; 4];
        while let [byte, rest @ ..] = members {
            words[*byte as usize / 64] |= 1 << (*byte % 64);
            members = rest;
        }
        ByteSet(words)
    }

    #[inline]
    pub fn single(byte: u8) -> Self {
        Self::range(byte, byte)
    }

    #[inline]
    pub fn range(first: u8, last: u8) -> Self {
        let mut words = [0; 4];
        (first..=last).for_each(|byte| words[usize::from(byte / 64)] |= 1 << (byte % 64));
        ByteSet(words)
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    /// The member of a set that has exactly one.
    pub fn only_member(&self) -> Option<u8> {
        let index = self.0.iter().position(|&word| word != 0)?;
        let first = (index as u32 * 64 + self.0[index].trailing_zeros()) as u8;
        (*self == Self::single(first)).then_some(first)
    }
}

impl Not for ByteSet {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        ByteSet(self.0.map(u64::not))
    }
}

impl BitOr for ByteSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        ByteSet(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitAnd for ByteSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        !(!self | !other)
    }
}

/// A set with the fastest way to search for its members.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub set: ByteSet,
    method: Method,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Never,
    Byte(u8),
    Scan,
}

impl Search {
    pub fn new(set: ByteSet) -> Self {
        let otherwise = if set == ByteSet::EMPTY { Method::Never } else { Method::Scan };
        Search { set, method: set.only_member().map_or(otherwise, Method::Byte) }
    }

    /// Where the first member is in `text` from `start` on, or else the length of `text`.
    #[inline]
    pub fn next(&self, text: &[u8], start: usize) -> usize {
        let rest = &text[start..];
        let found = match self.method {
            Method::Never => None,
            Method::Byte(byte) => memchr::memchr(byte, rest),
            Method::Scan => rest.iter().position(|&byte| self.set.contains(byte)),
        };
        start + found.unwrap_or(rest.len())
    }
}
