//! `Option`, `Result`, `Cell`, `Ordering`, `bool` and conversions.

use std::cell::Cell;
use std::cmp::Ordering;
use std::marker::PhantomData;

use lagotto_macros::{model, staged};

use crate::intrinsics::{load, reinterpret, store};
use crate::witness::{Call, MethodOf, OnType, StagedFrom};
use crate::{Callee, Stage, callee};

#[model]
impl<T> OptionModel for Option<T> {
    /// What `unwrap` and `expect` are made from.
    fn unwrap_or_none(self) -> Option<T> {
        self
    }

    fn is_some(&self) -> bool {
        matches!(self, Some(_))
    }

    fn is_none(&self) -> bool {
        matches!(self, None)
    }

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        if let Some(value) = self { test(value) } else { false }
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        if let Some(value) = self { test(value) } else { true }
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn map<U>(self, change: impl FnOnce(T) -> U) -> Option<U> {
        Some(change(self?))
    }

    fn map_or<U>(self, default: U, change: impl FnOnce(T) -> U) -> U {
        if let Some(value) = self { change(value) } else { default }
    }

    fn map_or_else<U>(self, default: impl FnOnce() -> U, change: impl FnOnce(T) -> U) -> U {
        if let Some(value) = self { change(value) } else { default() }
    }

    fn and_then<U>(self, next: impl FnOnce(T) -> Option<U>) -> Option<U> {
        next(self?)
    }

    fn filter(self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        let value = self?;
        if test(&value) { Some(value) } else { None }
    }

    fn or(self, other: Option<T>) -> Option<T> {
        if self.is_some() { self } else { other }
    }

    fn or_else(self, other: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    fn unwrap_or(self, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }

    fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T {
        if let Some(value) = self { value } else { default() }
    }

    fn or_else_by_path(self, other: impl FnOnce(()) -> Option<T>) -> Option<T> {
        self.or_else(|| other(()))
    }

    fn unwrap_or_else_by_path(self, default: impl FnOnce(()) -> T) -> T {
        self.unwrap_or_else(|| default(()))
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error) }
    }

    fn ok_or_else<E>(self, error: impl FnOnce() -> E) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }
}

#[model]
impl<T: Copy> CopiedModel for Option<&T> {
    fn copied(self) -> Option<T> {
        Some(*self?)
    }
}

#[model]
impl<T, E> ResultModel for Result<T, E> {
    fn unwrap_or_none(self) -> Option<T> {
        self.ok()
    }

    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        matches!(self, Err(_))
    }

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        if let Ok(value) = self { test(value) } else { false }
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        if let Err(error) = self { test(error) } else { false }
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn map<U>(self, change: impl FnOnce(T) -> U) -> Result<U, E> {
        Ok(change(self?))
    }

    fn map_or<U>(self, default: U, change: impl FnOnce(T) -> U) -> U {
        if let Ok(value) = self { change(value) } else { default }
    }

    fn map_err<F>(self, change: impl FnOnce(E) -> F) -> Result<T, F> {
        self.or_else(|error| Err(change(error)))
    }

    fn and_then<U>(self, next: impl FnOnce(T) -> Result<U, E>) -> Result<U, E> {
        next(self?)
    }

    fn or_else<F>(self, other: impl FnOnce(E) -> Result<T, F>) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => other(error),
        }
    }

    fn unwrap_or(self, default: T) -> T {
        if let Ok(value) = self { value } else { default }
    }

    fn unwrap_or_else(self, default: impl FnOnce(E) -> T) -> T {
        match self {
            Ok(value) => value,
            Err(error) => default(error),
        }
    }

    fn or_else_by_path<F>(self, other: impl FnOnce((E,)) -> Result<T, F>) -> Result<T, F> {
        self.or_else(|error| other((error,)))
    }

    fn unwrap_or_else_by_path(self, default: impl FnOnce((E,)) -> T) -> T {
        self.unwrap_or_else(|error| default((error,)))
    }
}

#[model]
impl BoolModel for bool {
    fn then<T>(self, value: impl FnOnce() -> T) -> Option<T> {
        if self { Some(value()) } else { None }
    }

    fn then_some<T>(self, value: T) -> Option<T> {
        if self { Some(value) } else { None }
    }
}

#[model]
impl OrderingModel for Ordering {
    fn is_lt(self) -> bool {
        self == Ordering::Less
    }

    fn is_le(self) -> bool {
        self != Ordering::Greater
    }

    fn is_eq(self) -> bool {
        self == Ordering::Equal
    }

    fn is_ge(self) -> bool {
        self != Ordering::Less
    }

    fn is_gt(self) -> bool {
        self == Ordering::Greater
    }
}

#[model]
impl<T: Copy> CellModel for Cell<T> {
    fn new(value: T) -> Cell<T> {
        // SAFETY: a cell has the words of its content.
        unsafe { reinterpret(value) }
    }

    fn get(&self) -> T {
        // SAFETY: a cell is laid out as its content.
        unsafe { load(self as *const Cell<T> as *const T) }
    }

    fn set(&self, value: T) {
        // SAFETY: a cell is laid out as its content, which may change behind a reference.
        unsafe { store(self as *const Cell<T> as *mut T, value) }
    }

    fn replace(&self, value: T) -> T {
        let old = self.get();
        self.set(value);
        old
    }
}

/// The twins of `From::from` and `Into::into`, which lead to the `#[staged] impl From`.
#[allow(non_snake_case)]
pub trait ConversionModel: Stage + Sized {
    #[inline(always)]
    fn from__staged_or_boundary<T: Stage>(value: T) -> Call<Self, OnType<Conversion<T>, Self>>
    where
        Self: StagedFrom<T>,
    {
        Call(Self::from(value), PhantomData)
    }

    #[inline(always)]
    fn into__staged_or_boundary<T: Stage + StagedFrom<Self>>(
        self,
    ) -> Call<T, OnType<Conversion<Self>, T>> {
        Call(T::from(self), PhantomData)
    }
}

impl<T: Stage> ConversionModel for T {}

pub struct Conversion<Source>(PhantomData<Source>);

impl<Source: Stage, T: Stage + StagedFrom<Source>> MethodOf<T> for Conversion<Source> {
    fn callee() -> Callee {
        T::conversion().unwrap_or(callee!(keep_words::<Source, T>(_)))
    }
}

#[staged]
#[intrinsic(Reinterpret)]
fn keep_words<A, B: From<A>>(value: A) -> B {
    B::from(value)
}

#[staged]
#[intrinsic(Cast)]
fn widen<A, B: From<A>>(value: A) -> B {
    B::from(value)
}

macro_rules! widenings {
    ($($from:ty: $($to:ty),*;)*) => {$($(
        impl StagedFrom<$from> for $to {
            fn conversion() -> Option<Callee> {
                Some(callee!(widen::<$from, $to>(_)))
            }
        }
    )*)*};
}

widenings! {
    bool: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize;
    u8: u16, i16, u32, i32, u64, i64, usize, isize, f32, f64, char;
    i8: i16, i32, i64, isize, f32, f64;
    u16: u32, i32, u64, i64, usize, f32, f64;
    i16: i32, i64, isize, f32, f64;
    u32: u64, i64, f64;
    i32: i64, f64;
    char: u32, u64;
    f32: f64;
}
