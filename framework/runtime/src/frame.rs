//! Frames: a function's variables.
//!
//! A frame is a run of words on the native stack. Compiled code has none: the partial evaluator
//! keeps each word as a value of its own.

use std::marker::PhantomData;

use lagotto_macros::{Stage, staged};
use lagotto_stage::{Stage, Ty};

use crate::thread::MAX_WORDS;
use crate::{Array, Gc, GuestValue};

/// The running function's frame. It cannot be passed to a boundary in compiled code.
#[derive(Clone, Copy, Stage)]
pub struct Frame<'f> {
    pub(crate) words: *mut u64,
    life: PhantomData<&'f ()>,
}

/// A variable of type `T`. Use it only with frames of the [`Layout`] that made it.
#[derive(Clone, Copy, Stage)]
pub struct Local<T> {
    pub(crate) offset: u32,
    ty: PhantomData<T>,
}

/// Room in a frame for the arguments of one call, which empties it.
#[derive(Clone, Copy, Stage)]
pub struct Arguments<V> {
    pub(crate) offset: u32,
    pub(crate) count: u32,
    ty: PhantomData<V>,
}

impl Frame<'_> {
    #[inline(always)]
    pub(crate) fn at(words: *mut u64) -> Self {
        Frame { words, life: PhantomData }
    }
}

#[staged]
impl<'f> Frame<'f> {
    #[inline(always)]
    pub fn get<T: Copy>(self, local: Local<T>) -> T {
        self.read(local.offset)
    }

    #[inline(always)]
    pub fn set<T: Copy>(self, local: Local<T>, value: T) {
        self.write(local.offset, value);
    }

    /// Sets one of a call's arguments.
    #[inline(always)]
    pub fn pass<V: GuestValue>(self, arguments: Arguments<V>, index: usize, value: V) {
        assert!(index < arguments.count as usize);
        self.write(arguments.offset + (index * V::WORDS) as u32, value);
    }

    #[intrinsic(FrameRead)]
    #[inline(always)]
    pub(crate) fn read<T: Copy>(self, offset: u32) -> T {
        // SAFETY: the layout gave these words to a `T`, and they start as zeros that are one.
        unsafe {
            let words = self.words.add(offset as usize);
            if T::IS_WORDS { words.cast::<T>().read() } else { T::read(words) }
        }
    }

    #[intrinsic(FrameWrite)]
    #[inline(always)]
    pub(crate) fn write<T: Copy>(self, offset: u32, value: T) {
        // SAFETY: the layout gave these words to a `T`.
        unsafe {
            let words = self.words.add(offset as usize);
            if T::IS_WORDS { words.cast::<T>().write(value) } else { value.write(words) }
        }
    }
}

/// Lays out one function's frame while its tree is built.
pub struct Layout<V> {
    pub(crate) parameters: u32,
    pub(crate) is_variadic: bool,
    pub(crate) words: u32,
    /// What [`crate::StackFrame::variables`] shows.
    pub(crate) variables: Vec<(Box<str>, u32)>,
    released: Vec<Arguments<V>>,
}

impl<V: GuestValue> Layout<V> {
    /// Missing arguments are [`GuestValue::MISSING`], and surplus ones are dropped.
    pub fn new(parameters: usize) -> Self {
        let (parameters, words) = (parameters as u32, (parameters * V::WORDS) as u32);
        Layout {
            parameters,
            is_variadic: false,
            words,
            variables: Vec::new(),
            released: Vec::new(),
        }
    }

    /// Surplus arguments arrive in an array.
    pub fn variadic(parameters: usize) -> (Self, Local<Gc<Array<V>>>) {
        let mut layout = Layout { is_variadic: true, ..Layout::new(parameters) };
        let rest = Local { offset: layout.reserve(1), ty: PhantomData };
        (layout, rest)
    }

    pub fn parameter(&self, index: usize) -> Local<V> {
        assert!(index < self.parameters as usize, "the function has no such parameter");
        Local { offset: (index * V::WORDS) as u32, ty: PhantomData }
    }

    /// A variable that starts as all zeros: 0, `None`, or an enum's first variant. It may have
    /// any type, so a statically typed guest pays for no tags.
    pub fn local<T: Stage + Copy>(&mut self) -> Local<T> {
        assert!(Ty::of::<T>().can_be_zero(), "`{}` has no value to start with", Ty::of::<T>());
        Local { offset: self.reserve(T::WORDS), ty: PhantomData }
    }

    /// Lets those who walk the stack see a variable.
    pub fn name(&mut self, local: Local<V>, name: &str) {
        self.variables.push((name.into(), local.offset));
    }

    pub fn arguments(&mut self, count: usize) -> Arguments<V> {
        let reusable = self.released.iter().rposition(|it| it.count as usize == count);
        reusable.map(|index| self.released.swap_remove(index)).unwrap_or_else(|| Arguments {
            offset: self.reserve(count * V::WORDS),
            count: count as u32,
            ty: PhantomData,
        })
    }

    /// Lets later calls use the room, once the trees of this call's arguments are built.
    pub fn release(&mut self, arguments: Arguments<V>) {
        self.released.push(arguments);
    }

    pub(crate) fn fits(&self) -> bool {
        self.words as usize <= MAX_WORDS
    }

    fn reserve(&mut self, words: usize) -> u32 {
        let offset = self.words;
        self.words = offset.saturating_add(words as u32);
        offset
    }
}
