//! Arrays on the heap.

use std::marker::PhantomData;
use std::ops::Range;

use lagotto_heap::layout::MAX_SMALL_PAYLOAD;
use lagotto_macros::staged;
use lagotto_stage::__private::Field as FieldInfo;
use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{Memory, Shape, Stage, Tracer, is_constant, type_of};

use crate::gc::header;
use crate::memory::{allocate, store_field};
use crate::thread::Thread;
use crate::{Error, Field, Gc, Thrown};

/// The longest array whose allocation is compiled in line, so that escape analysis can remove it.
const MAX_INLINE_LENGTH: usize = 16;

/// A fixed number of mutable elements, which follow it in its heap object.
#[repr(C)]
pub struct Array<T> {
    length: usize,
    elements: PhantomData<T>,
}

#[staged]
impl<T: Copy + 'static> Array<T> {
    #[inline]
    pub fn new(length: usize, fill: T) -> Result<Gc<Array<T>>, Thrown> {
        if !is_constant(length) || length > MAX_INLINE_LENGTH {
            return Self::filled(length, fill);
        }
        // SAFETY: the object has room for its length and its elements, which are set before
        // anything can collect.
        unsafe {
            let start = allocate(header::<Self>(), Self::bytes(length), length);
            // Over the constant rather than the stored length, so that the loop is unrolled.
            for index in 0..length {
                store_field((start as usize + Self::bytes(index)) as *mut T, fill);
            }
            Ok(reinterpret(start))
        }
    }

    #[boundary]
    fn filled(length: usize, fill: T) -> Result<Gc<Array<T>>, Thrown> {
        Self::from_fn(length, |_| fill)
    }

    #[inline(always)]
    fn bytes(length: usize) -> usize {
        8 + length * const { size_of::<T>() }
    }

    #[inline(always)]
    pub fn elements(&self) -> &[Field<T>] {
        // SAFETY: that many elements follow, and a slice's pointer is an address and a length.
        unsafe { reinterpret((self as *const Self as usize + 8, self.length)) }
    }
}

impl<T: Stage + Copy + 'static> Array<T> {
    /// `values` must be where the collector finds them.
    pub fn from_slice(values: &[T]) -> Result<Gc<Array<T>>, Thrown> {
        Self::from_fn(values.len(), |index| values[index])
    }

    /// A copy of the elements in `range`, with `fill` where that lies outside the array.
    #[inline]
    pub fn slice(&self, range: Range<isize>, fill: T) -> Result<Gc<Array<T>>, Thrown> {
        let (length, within) = (range.len(), |index: isize| index.clamp(0, self.length as isize));
        let (first, count) = (within(range.start), (within(range.start)..within(range.end)).len());
        let before = ((first - range.start).max(0) as usize).min(length);
        // SAFETY: the three runs make up the new array, and the middle one lies inside this one.
        unsafe {
            Self::build(length, |elements| {
                (0..before).for_each(|it| elements.add(it).write(fill));
                (before + count..length).for_each(|it| elements.add(it).write(fill));
                let source = self.elements().as_ptr().add(first as usize).cast::<T>();
                match count {
                    ..=4 => {
                        (0..count).for_each(|it| elements.add(before + it).write(*source.add(it)))
                    }
                    _ => elements.add(before).copy_from_nonoverlapping(source, count),
                }
            })
        }
    }

    /// `element` must not allocate.
    #[inline]
    fn from_fn(length: usize, element: impl Fn(usize) -> T) -> Result<Gc<Array<T>>, Thrown> {
        // SAFETY: it writes each element.
        unsafe {
            Self::build(length, |start| (0..length).for_each(|it| start.add(it).write(element(it))))
        }
    }

    /// # Safety
    /// `fill` writes that many elements, and does not allocate.
    #[inline(always)]
    unsafe fn build(length: usize, fill: impl FnOnce(*mut T)) -> Result<Gc<Array<T>>, Thrown> {
        const { assert!(align_of::<T>() <= 8, "the heap aligns objects to 8 bytes") };
        let start = try_allocate(
            header::<Self>(),
            length.saturating_mul(size_of::<T>()).saturating_add(8),
        )?;
        // SAFETY: the object has room for all this, and no safepoint has passed.
        unsafe {
            start.cast::<usize>().write(length);
            fill(start.add(8).cast());
            Ok(Gc::from_address(start as usize))
        }
    }
}

/// An object whose size the guest chose. The caller fills it before the next safepoint.
#[inline(always)]
pub fn try_allocate(header: u64, bytes: usize) -> Result<*mut u8, Thrown> {
    let mutator = &Thread::current().mutator;
    if bytes <= MAX_SMALL_PAYLOAD {
        return Ok(mutator.allocate(header, bytes).as_ptr());
    }
    mutator
        .try_allocate(header, bytes)
        .map(|it| it.as_ptr())
        .ok_or_else(|| Thrown::new(Error::HeapExhausted))
}

// SAFETY: staged code sees only the length, and the elements are traced.
unsafe impl<T: Stage> Stage for Array<T> {
    const SHAPE: Shape =
        Shape::Struct(&[FieldInfo { name: "length", offset: 0, ty: type_of::<usize> }]);
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = T::TRACES;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace_bytes(&mut self, bytes: Range<usize>, tracer: &mut Tracer) {
        let first = bytes.start.saturating_sub(8) / size_of::<T>();
        let end = bytes.end.saturating_sub(8).div_ceil(size_of::<T>()).min(self.length);
        let elements = (std::ptr::from_mut(self) as usize + 8) as *mut T;
        // SAFETY: each index is below the length.
        (first..end).for_each(|index| unsafe { (*elements.add(index)).trace(tracer) });
    }
}
