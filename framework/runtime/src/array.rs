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

    /// `element` must not allocate.
    fn from_fn(length: usize, element: impl Fn(usize) -> T) -> Result<Gc<Array<T>>, Thrown> {
        const { assert!(align_of::<T>() <= 8, "the heap aligns objects to 8 bytes") };
        let start = try_allocate(
            header::<Self>(),
            length.saturating_mul(size_of::<T>()).saturating_add(8),
        )?;
        // SAFETY: the object has room for all this, and no safepoint has passed.
        unsafe {
            start.cast::<usize>().write(length);
            (0..length).for_each(|index| start.add(8).cast::<T>().add(index).write(element(index)));
            Ok(Gc::from_address(start as usize))
        }
    }
}

/// An object whose size the guest chose. The caller fills it before the next safepoint.
#[inline]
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
