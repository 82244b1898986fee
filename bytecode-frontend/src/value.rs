//! Values. Verified bytecode knows every type, so a value is one word with no tag.

use lagotto::raw::reinterpret;
use lagotto::{GuestValue, Stage, Thrown, staged};

use crate::heap::Object;

/// An `int` or anything narrower is extended to 64 bits by its sign, and a `float` with zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Stage)]
#[repr(transparent)]
pub struct Word(pub u64);

impl GuestValue for Word {
    const MISSING: Word = VOID;
}

/// Also zero, false and null.
pub const VOID: Word = Word(0);

pub type Fallible<T = ()> = Result<T, Thrown>;
pub type Outcome = Fallible<Word>;

/// A Rust type that stands for a Java type. A `boolean` in memory is a `u8`.
#[staged]
pub trait Value: Copy + Stage + 'static {
    fn of(word: Word) -> Self;
    fn word(self) -> Word;
}

#[staged]
impl Word {
    #[inline(always)]
    pub fn get<T: Value>(self) -> T {
        T::of(self)
    }
}

macro_rules! values {
    ($($ty:ty: |$word:ident| $of:expr;)*) => {$(
        #[staged]
        impl Value for $ty {
            #[inline(always)]
            fn of($word: Word) -> Self {
                $of
            }

            #[inline(always)]
            fn word(self) -> Word {
                // SAFETY: any word will do.
                unsafe { reinterpret(self) }
            }
        }
    )*};
}

values! {
    Word: |word| word;
    i64: |word| word.0 as i64;
    f64: |word| f64::from_bits(word.0);
    i32: |word| unchanged(word);
    f32: |word| unchanged(word);
    Object: |word| unchanged(word);
    i16: |word| word.0 as i16;
    u16: |word| word.0 as u16;
    i8: |word| word.0 as i8;
    u8: |word| (word.0 & 1) as u8;
    bool: |word| word.0 != 0;
}

#[staged]
#[inline(always)]
fn unchanged<T>(word: Word) -> T {
    // SAFETY: the verifier has shown that the word was made from a `T`.
    unsafe { reinterpret(word) }
}

/// Evaluates `$body` with `$T` as the Rust type that holds a `$kind` in memory.
macro_rules! with_type {
    ($kind:expr, $T:ident => $body:expr) => {
        with_type!(@ $kind, $T, $body, Boolean u8, Byte i8, Char u16, Short i16, Int i32, Long i64,
            Float f32, Double f64, Void crate::value::Word, Reference crate::heap::Object)
    };
    (@ $kind:expr, $T:ident, $body:expr, $($name:ident $ty:ty),*) => {
        match $kind {
            $(lagotto_classfile::Kind::$name => {
                type $T = $ty;
                $body
            })*
        }
    };
}

/// An array of words, from values of any types.
macro_rules! words {
    ($($value:expr),* $(,)?) => { [$(crate::value::Value::word($value)),*] };
}

pub(crate) use {with_type, words};
