//! The loads, stores and allocation that the runtime's staged types are built from.

use std::sync::atomic::{Ordering, fence};

use lagotto_macros::staged;
use lagotto_stage::{Access, Stage};

use crate::thread::Thread;

/// Tells the collector of a store to the heap.
#[inline(always)]
pub fn note_store<T: Stage>(address: *const T) {
    if T::TRACES {
        Thread::current().mutator.write_barrier(address.cast());
    }
}

/// Tells the collector of a store that may be to a tree or to other Rust-owned memory.
pub fn note_store_anywhere<T: Stage>(value: &T) {
    if T::TRACES {
        note_store(value);
        let words = std::ptr::from_ref(value).cast::<usize>();
        for index in 0..size_of::<T>() / 8 {
            // SAFETY: the word is inside the value; if it is padding, any content will do.
            Thread::current().mutator.remember(unsafe { words.add(index).read_volatile() });
        }
    }
}

/// Reads a value that another thread may be replacing.
///
/// # Safety
/// `address` holds a `T`.
#[inline(always)]
unsafe fn acquire<T: Copy>(address: *const T) -> T {
    const {
        assert!(
            size_of::<T>() <= 8 && size_of::<T>() == align_of::<T>(),
            "the value must be one scalar or pointer"
        )
    };
    // SAFETY: the caller's promise. An aligned access of this size does not tear.
    let value = unsafe { address.read_volatile() };
    fence(Ordering::Acquire);
    value
}

/// Replaces a value that other threads may be reading, after all that it refers to is written.
///
/// # Safety
/// `address` holds a `T` in a cell.
#[inline(always)]
pub unsafe fn release<T: Copy>(address: *mut T, value: T) {
    fence(Ordering::Release);
    // SAFETY: the caller's promise; see `acquire`.
    unsafe { address.write_volatile(value) }
}

macro_rules! loads {
    ($($name:ident $access:ident),*) => {$(
        /// # Safety
        /// `address` holds a `T` that changes only as the kind of access allows.
        #[staged]
        #[intrinsic(Load(Access::$access))]
        #[inline(always)]
        pub unsafe fn $name<T: Copy>(address: *const T) -> T {
            // SAFETY: the caller's promise.
            unsafe { acquire(address) }
        }
    )*};
}

loads!(load_final Final, load_stable Stable, load_volatile Volatile);

/// # Safety
/// `address` holds a `T` in a cell of a heap object.
#[staged]
#[intrinsic(Store(Access::Mutable))]
#[inline(always)]
pub unsafe fn store_field<T: Copy>(address: *mut T, value: T) {
    // SAFETY: the caller's promise.
    unsafe { address.write(value) };
    note_store(address);
}

/// # Safety
/// As for [`store_field`].
#[staged]
#[intrinsic(Store(Access::Volatile))]
#[inline(always)]
pub unsafe fn store_volatile<T: Copy>(address: *mut T, value: T) {
    // SAFETY: the caller's promise.
    unsafe { release(address, value) };
    fence(Ordering::SeqCst);
    note_store(address);
}

/// Reads a word that only stores of the same `class` change.
///
/// # Safety
/// `address` is a word of a heap object.
#[staged]
#[intrinsic(Load(Access::Mutable))]
#[inline(always)]
pub unsafe fn load_word(address: *const u64, _class: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { address.read() }
}

/// Writes a word whose type only its object knows.
///
/// # Safety
/// As for [`load_word`], and the object's `trace` can tell whether the word is a reference.
#[staged]
#[intrinsic(Store(Access::Mutable))]
#[inline(always)]
pub unsafe fn store_word(address: *mut u64, value: u64, _class: u32, may_be_reference: bool) {
    // SAFETY: the caller's promise.
    unsafe { address.write(value) };
    if may_be_reference {
        Thread::current().mutator.write_barrier(address.cast());
    }
}

/// Makes an object of `bytes` that begins with `value` and is otherwise zero.
///
/// # Safety
/// The header's kind can trace such an object.
#[staged]
#[intrinsic(Allocate)]
#[inline(always)]
pub unsafe fn allocate<T>(header: u64, bytes: usize, value: T) -> *mut T {
    const { assert!(align_of::<T>() <= 8, "the heap aligns objects to 8 bytes") };
    let mutator = &Thread::current().mutator;
    let object = match bytes == size_of::<T>() {
        true => mutator.allocate(header, bytes),
        false => mutator.allocate_zeroed(header, bytes),
    };
    let address = object.as_ptr().cast::<T>();
    // SAFETY: the object has room, and no safepoint has passed.
    unsafe { address.write(value) };
    address
}
