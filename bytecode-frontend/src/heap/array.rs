//! Arrays: a class, a length and the elements.

use std::ops::Range;

use lagotto::raw::{self, Memory, Shape, Tracer, reinterpret};
use lagotto::{ConditionProfile, Gc, Stage, boundary, staged, with_probability};
use lagotto_classfile::Kind;

use super::{Object, references};
use crate::class::Class;
use crate::value::{Fallible, Value};
use crate::vm::vm;

/// Where an array's elements begin.
pub const ELEMENTS: usize = 16;

/// Up to so many references are copied sooner by a loop than by a call.
const MAX_LOOPED_COPY: i32 = 6;

#[derive(Clone, Copy, Stage)]
#[repr(C)]
struct Header {
    class: Gc<Class>,
    length: i32,
}

/// The kind of an array. Classes of primitive arrays never die, so those are not traced at all.
struct Elements<const ARE_REFERENCES: bool>(Header);

// SAFETY: staged code sees nothing of it, and any references in it are traced.
unsafe impl<const ARE_REFERENCES: bool> Stage for Elements<ARE_REFERENCES> {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = ARE_REFERENCES;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace_bytes(&mut self, bytes: Range<usize>, tracer: &mut Tracer) {
        let array = Object(std::ptr::from_mut(self) as usize);
        self.0.class.trace(tracer);
        let end = bytes.end.saturating_sub(ELEMENTS).div_ceil(8).min(self.0.length as usize);
        for index in bytes.start.saturating_sub(ELEMENTS) / 8..end {
            // SAFETY: the index is below the length.
            unsafe { (*array.element_at::<Object>(index as i32)).trace(tracer) };
        }
    }
}

/// The elements of each size are an alias class, since `byte` and `boolean` share instructions.
#[staged]
#[inline(always)]
fn alias<T: Value>() -> u32 {
    if T::TRACES { 0 } else { const { size_of::<T>() as u32 } }
}

/// What the elements take, in whole words.
#[staged]
#[inline(always)]
fn tail_bytes(class: Gc<Class>, length: i32) -> usize {
    (length as usize * class.layout.element_size + 7) & !7
}

#[staged]
impl Object {
    /// `length` must not be negative. A short array is allocated in line.
    #[inline(always)]
    pub fn new_profiled_array(
        class: Gc<Class>,
        length: i32,
        is_short: &ConditionProfile,
    ) -> Fallible<Object> {
        if is_short.profile(length as usize * class.layout.element_size <= raw::MAX_TAIL) {
            Ok(Object::new_short_array(class, length))
        } else {
            Object::new_array(class, length)
        }
    }

    /// Its elements must fit in [`raw::MAX_TAIL`].
    #[inline(always)]
    pub fn new_short_array(class: Gc<Class>, length: i32) -> Object {
        let (tail, start) = (tail_bytes(class, length), Header { class, length });
        // SAFETY: the kind suits the class, and there is room for the elements. Each arm has its own
        // call, since only a constant header is allocated in line.
        unsafe {
            reinterpret(match class.layout.has_reference_elements {
                true => raw::allocate_with_tail(raw::header::<Elements<true>>(), tail, start),
                false => raw::allocate_with_tail(raw::header::<Elements<false>>(), tail, start),
            })
        }
    }

    /// `length` must not be negative.
    #[boundary(leaf)]
    pub fn new_array(class: Gc<Class>, length: i32) -> Fallible<Object> {
        let bytes = ELEMENTS + tail_bytes(class, length);
        let header = match class.layout.has_reference_elements {
            true => raw::header::<Elements<true>>(),
            false => raw::header::<Elements<false>>(),
        };
        // SAFETY: as in `new_short_array`.
        let allocate = || unsafe { raw::try_allocate(header, bytes, Header { class, length }) };
        let start = allocate().or_else(|_| references::without_soft_references(allocate))?;
        Ok(Object(start as usize))
    }

    #[inline(always)]
    pub fn length(self) -> i32 {
        assert!(self.may_be(|it| it.is_array()));
        // SAFETY: an array begins with its header, which never changes.
        unsafe { &*self.at::<Header>(0) }.length
    }

    #[inline(always)]
    pub fn has_index(self, index: i32) -> bool {
        (index as u64) < self.length() as u64
    }

    #[inline(always)]
    pub fn element_at<T>(self, index: i32) -> *mut T {
        self.at(index as usize * const { size_of::<T>() } + ELEMENTS)
    }

    /// # Safety
    /// It is an array of `T`, and has the index.
    #[inline(always)]
    pub unsafe fn load<T: Value>(self, index: i32) -> T {
        // SAFETY: the caller's promise.
        unsafe { raw::load(self.element_at::<T>(index), alias::<T>()) }
    }

    /// For two byte arrays of one length.
    #[inline]
    pub fn has_same_bytes(self, other: Object) -> bool {
        let (mut offset, end) = (ELEMENTS as i64, ELEMENTS as i64 + self.length() as i64);
        // SAFETY: an array is filled up to a whole word with zeros.
        let word = |array: Object, at: i64| unsafe {
            raw::load(array.at::<u64>(at as usize), alias::<u8>())
        };
        while offset < end {
            if word(self, offset) != word(other, offset) {
                return false;
            }
            offset += 8;
        }
        true
    }

    /// # Safety
    /// As for [`Object::load`].
    #[inline(always)]
    pub unsafe fn store<T: Value>(self, index: i32, value: T) {
        // SAFETY: the caller's promise.
        unsafe { raw::store(self.element_at(index), value, alias::<T>()) }
    }
}

impl Object {
    fn holds<T: Value>(self) -> bool {
        let layout = &self.class().layout;
        layout.element_size == size_of::<T>() && layout.has_reference_elements == T::TRACES
    }

    pub fn element<T: Value>(self, index: usize) -> T {
        self.elements()[index]
    }

    pub fn set_element<T: Value>(self, index: usize, value: T) {
        assert!(index < self.elements::<T>().len());
        // SAFETY: the type and the index have been checked.
        unsafe { self.store(index as i32, value) }
    }

    /// Other threads may write to them meanwhile. The slice keeps the array in place.
    pub fn elements<'a, T: Value>(self) -> &'a [T] {
        assert!(self.holds::<T>(), "an array is taken for another type");
        // SAFETY: so many elements of this size follow.
        unsafe { std::slice::from_raw_parts(self.element_at(0), self.length() as usize) }
    }

    pub fn primitives<T: Value>(kind: Kind, values: &[T]) -> Fallible<Object> {
        let array = Object::new_array(vm().primitive_array(kind), values.len() as i32)?;
        assert!(array.holds::<T>());
        // SAFETY: it has room for them.
        unsafe { array.element_at::<T>(0).copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(array)
    }

    pub fn bytes(bytes: &[u8]) -> Fallible<Object> {
        Object::primitives(Kind::Byte, bytes)
    }

    /// Makes each element after the array, where the collector sees it.
    pub fn list<T>(
        component: Gc<Class>,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut element: impl FnMut(T) -> Fallible<Object>,
    ) -> Fallible<Object> {
        let items = items.into_iter();
        let array = Object::new_array(component.array()?, items.len() as i32)?;
        for (index, item) in items.enumerate() {
            array.set_element(index, element(item)?);
        }
        Ok(array)
    }
}

#[staged]
impl Object {
    #[inline(always)]
    pub fn has_range(self, start: i32, count: i32) -> bool {
        (start | count) as i64 | (self.length() as i64 - start as i64 - count as i64) >= 0
    }

    /// The ranges may overlap.
    ///
    /// # Safety
    /// Both are arrays that have their ranges, and the target accepts the elements.
    #[inline(always)]
    pub unsafe fn copy_elements(self, from: i32, target: Object, to: i32, count: i32) {
        let layout = &target.class().layout;
        let source = self.address() + ELEMENTS + from as usize * layout.element_size;
        let destination = target.address() + ELEMENTS + to as usize * layout.element_size;
        let bytes = count as usize * layout.element_size;
        // SAFETY: the caller's promise.
        unsafe {
            if layout.has_reference_elements && count <= MAX_LOOPED_COPY && self != target {
                let mut index = 0;
                while index < count {
                    target.store::<Object>(to + index, self.load(from + index));
                    index += 1;
                }
            } else if layout.has_reference_elements || with_probability(bytes > 16, 0.5) {
                move_bytes(source, destination, bytes, layout.has_reference_elements);
            } else if with_probability(bytes >= 8, 0.3) {
                move_ends::<u64>(source, destination, bytes);
            } else if with_probability(bytes >= 4, 0.4) {
                move_ends::<u32>(source, destination, bytes);
            } else if with_probability(bytes >= 2, 0.4) {
                move_ends::<u16>(source, destination, bytes);
            } else if with_probability(bytes == 1, 0.9) {
                move_ends::<u8>(source, destination, 1);
            }
        }
    }
}

/// Moves the first and the last `T` of a range, which together must cover it.
///
/// # Safety
/// Both ranges lie in arrays of primitives.
#[staged]
#[inline(always)]
unsafe fn move_ends<T: Copy>(source: usize, destination: usize, bytes: usize) {
    let distance = bytes - const { size_of::<T>() };
    // SAFETY: the caller's promise.
    unsafe {
        let first = raw::load(source as *mut T, raw::ANY_ALIAS);
        let last = raw::load((source + distance) as *mut T, raw::ANY_ALIAS);
        raw::store(destination as *mut T, first, raw::ANY_ALIAS);
        raw::store((destination + distance) as *mut T, last, raw::ANY_ALIAS);
    }
}

/// # Safety
/// Both ranges lie in arrays of the same kind.
#[boundary(leaf)]
#[inline(always)]
unsafe fn move_bytes(source: usize, destination: usize, bytes: usize, are_references: bool) {
    // SAFETY: the caller's promise. `memmove` does not tear aligned words.
    unsafe { (destination as *mut u8).copy_from(source as *const u8, bytes) };
    if are_references {
        raw::note_stores(destination as *const u8, bytes);
    }
}
