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

impl<T> PartialEq for Local<T> {
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset
    }
}

/// Room in a frame for the arguments of one call, which empties it.
#[derive(Clone, Copy, Stage)]
pub struct Arguments<V> {
    pub(crate) offset: u32,
    pub(crate) count: u32,
    ty: PhantomData<V>,
}

#[staged]
impl<V> Arguments<V> {
    /// The room for a call that passes only so many.
    #[inline(always)]
    pub fn first(self, count: usize) -> Self {
        assert!(count <= self.count as usize);
        Arguments { count: count as u32, ..self }
    }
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

    /// Sets a variable as it was at the start, so that it keeps nothing alive.
    #[inline(always)]
    pub fn clear<V: GuestValue>(self, local: Local<V>) {
        for word in 0..V::WORDS {
            self.write(local.offset + word as u32, 0u64);
        }
    }

    /// Takes back one of a call's arguments.
    #[inline(always)]
    pub fn take<V: GuestValue>(self, arguments: Arguments<V>, index: usize) -> V {
        assert!(index < arguments.count as usize);
        let offset = arguments.offset + (index * V::WORDS) as u32;
        let local = Local::<V> { offset, ty: arguments.ty };
        let value = self.get(local);
        self.clear(local);
        value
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
    pub(crate) missing: V,
    /// Each with whether it is in use.
    rooms: Vec<(Arguments<V>, bool)>,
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
            missing: V::MISSING,
            rooms: Vec::new(),
        }
    }

    /// Surplus arguments arrive in an array.
    pub fn variadic(parameters: usize) -> (Self, Local<Gc<Array<V>>>) {
        let mut layout = Layout { is_variadic: true, ..Layout::new(parameters) };
        let rest = Local { offset: layout.reserve(1), ty: PhantomData };
        (layout, rest)
    }

    /// For a function that must tell a missing argument from one that is [`GuestValue::MISSING`].
    pub fn when_missing(self, missing: V) -> Self {
        let mut is_reference = false;
        Ty::of::<V>().for_each_pointer(&missing.to_words(), &mut |_| is_reference = true);
        assert!(!is_reference, "a missing argument cannot be on the heap");
        Layout { missing, ..self }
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
        let free = self.rooms.iter_mut().filter(|it| !it.1 && it.0.count as usize >= count);
        if let Some((room, is_in_use)) = free.min_by_key(|it| it.0.count) {
            *is_in_use = true;
            return room.first(count);
        }
        // Sizes are rounded up, so that few different ones serve all calls.
        let size = count.next_multiple_of(2).max(2);
        let room = Arguments {
            offset: self.reserve(size * V::WORDS),
            count: size as u32,
            ty: PhantomData,
        };
        self.rooms.push((room, true));
        room.first(count)
    }

    /// Lets later calls use the room, once the trees of this call's arguments are built.
    pub fn release(&mut self, arguments: Arguments<V>) {
        let room = self.rooms.iter_mut().rfind(|it| it.0.offset == arguments.offset);
        room.expect("the room is this layout's").1 = false;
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
