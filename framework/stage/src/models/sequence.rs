//! Slices, strings, and what a `for` loop runs over.
//!
//! A staged `for` asks its [`Sequence`] for the number of steps and then for each by its index, so
//! the partial evaluator can see a constant length and unroll.

use lagotto_macros::{Stage, model, staged};

use crate::Stage;
use crate::intrinsics::{cast, reinterpret};
use crate::ops::{Integer, Scalar};

#[staged]
pub trait Sequence: Copy {
    type Step: Stage;

    fn steps(self) -> usize;

    fn step(self, index: usize) -> Self::Step;

    /// Counts from the end.
    #[inline]
    fn step_back(self, index: usize) -> Self::Step {
        self.step(self.steps() - 1 - index)
    }

    #[inline]
    fn sequence(self) -> Self {
        self
    }

    #[inline]
    fn rev(self) -> Reversed<Self> {
        Reversed(self)
    }

    #[inline]
    fn enumerate(self) -> Zipped<Range<usize>, Self> {
        Zipped(0..self.steps(), self)
    }

    #[inline]
    fn zip<S: Sequence>(self, other: S) -> Zipped<Self, S> {
        Zipped(self, other)
    }
}

/// `start..end` or `start..=end`.
#[derive(Clone, Copy, Stage)]
pub struct Range<T> {
    pub start: T,
    pub end: T,
    pub inclusive: bool,
}

#[derive(Clone, Copy, Stage)]
pub struct Reversed<S>(S);

#[derive(Clone, Copy, Stage)]
pub struct Zipped<A, B>(A, B);

#[derive(Clone, Copy, Stage)]
pub struct Copied<S>(S);

#[staged]
impl<T: Integer> Sequence for Range<T> {
    type Step = T;

    fn steps(self) -> usize {
        if self.end < self.start {
            return 0;
        }
        let distance = cast::<T, usize>(self.end) - cast::<T, usize>(self.start);
        if self.inclusive { distance.saturating_add(1) } else { distance }
    }

    fn step(self, index: usize) -> T {
        self.start + cast(index)
    }

    // The number of steps does not fit a word if the range has every value of one.
    fn step_back(self, index: usize) -> T {
        self.end - cast(index + usize::from(!self.inclusive))
    }
}

#[staged]
impl<'a, T> Sequence for &'a [T] {
    type Step = &'a T;

    fn steps(self) -> usize {
        self.len()
    }

    fn step(self, index: usize) -> &'a T {
        &self[index]
    }
}

#[staged]
impl<'a, T, const N: usize> Sequence for &'a [T; N] {
    type Step = &'a T;

    fn steps(self) -> usize {
        N
    }

    fn step(self, index: usize) -> &'a T {
        &self[index]
    }
}

#[staged]
impl<T: Copy, const N: usize> Sequence for [T; N] {
    type Step = T;

    fn steps(self) -> usize {
        N
    }

    fn step(self, index: usize) -> T {
        self[index]
    }
}

#[staged]
impl<S: Sequence> Sequence for Reversed<S> {
    type Step = S::Step;

    fn steps(self) -> usize {
        self.0.steps()
    }

    fn step(self, index: usize) -> S::Step {
        self.0.step_back(index)
    }
}

#[staged]
impl<A: Sequence, B: Sequence> Sequence for Zipped<A, B> {
    type Step = (A::Step, B::Step);

    fn steps(self) -> usize {
        self.0.steps().min(self.1.steps())
    }

    fn step(self, index: usize) -> (A::Step, B::Step) {
        (self.0.step(index), self.1.step(index))
    }
}

#[staged]
impl<T: Copy> Sequence for Copied<&[T]> {
    type Step = T;

    fn steps(self) -> usize {
        self.0.len()
    }

    fn step(self, index: usize) -> T {
        self.0[index]
    }
}

#[model]
impl<T: Scalar> RangeModel for Range<T> {
    fn contains(self, value: &T) -> bool {
        self.start <= *value && (*value < self.end || (self.inclusive && *value == self.end))
    }
}

#[model]
impl<'a, T: 'a> SliceModel for &'a [T] {
    #[intrinsic(Length)]
    #[inline(always)]
    fn len(self) -> usize {
        <[T]>::len(self)
    }

    fn is_empty(self) -> bool {
        self.len() == 0
    }

    fn get(self, index: usize) -> Option<&'a T> {
        if index < self.len() { Some(&self[index]) } else { None }
    }

    fn first(self) -> Option<&'a T> {
        self.get(0)
    }

    fn last(self) -> Option<&'a T> {
        self.get(self.len() - 1)
    }

    fn iter(self) -> &'a [T] {
        self
    }

    fn copied(self) -> Copied<&'a [T]> {
        Copied(self)
    }
}

#[model]
impl<T, const N: usize> ArrayModel for [T; N] {
    fn len(&self) -> usize {
        N
    }
}

#[model]
impl<'a> StrModel for &'a str {
    fn as_bytes(self) -> &'a [u8] {
        // SAFETY: a string is its bytes.
        unsafe { reinterpret(self) }
    }

    fn as_str(self) -> &'a str {
        self
    }

    fn bytes(self) -> Copied<&'a [u8]> {
        self.as_bytes().copied()
    }

    fn len(self) -> usize {
        self.as_bytes().len()
    }

    fn is_empty(self) -> bool {
        self.len() == 0
    }
}
