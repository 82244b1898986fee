//! Memory without types, for a guest that lays out its own objects.
//!
//! Such a guest implements [`Stage`] by hand for a type that stands for each kind of object, and
//! allocates with that type's [`header`].

pub use lagotto_heap::{Entry, Ref};
use lagotto_macros::staged;
pub use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{Access, Stage};
pub use lagotto_stage::{Memory, Shape, Tracer, type_of};

pub use crate::gc::header;
use crate::memory::note_store;
pub use crate::memory::{
    allocate, load_final, load_stable, load_volatile, note_store_anywhere, store_volatile,
};
pub use crate::stack::ThreadStack;
use crate::thread::Thread;
use crate::{Error, Thrown};

/// The alias class of an access that may touch any memory. The others lie below 65,536.
pub const ANY_ALIAS: u32 = u32::MAX;

/// Reads a scalar or a pointer that only stores of the same alias class change.
///
/// # Safety
/// `address` holds a `T`. It need not be aligned.
#[staged]
#[intrinsic(Load(Access::Mutable))]
#[inline(always)]
pub unsafe fn load<T: Copy>(address: *mut T, _alias: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { address.read_unaligned() }
}

/// Like [`load`], but a compilation folds a value other than zero.
///
/// # Safety
/// As for [`load`].
#[staged]
#[intrinsic(Load(Access::Stable))]
#[inline(always)]
pub unsafe fn load_stable_of<T: Copy>(address: *const T, _alias: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { address.read_unaligned() }
}

/// Writes a scalar or a pointer, with the collector's barrier if a `T` is traced.
///
/// # Safety
/// There is room for a `T` at `address`, and a reference goes only where it is traced.
#[staged]
#[intrinsic(Store(Access::Mutable))]
#[inline(always)]
pub unsafe fn store<T: Copy>(address: *mut T, value: T, _alias: u32) {
    // SAFETY: the caller's promise.
    unsafe { address.write_unaligned(value) };
    note_store(address);
}

/// Tells the collector of stores anywhere in the `bytes` from `start` on.
#[inline]
pub fn note_stores(start: *const u8, bytes: usize) {
    Thread::current().mutator.write_barrier_range(start, bytes);
}

/// Like [`allocate`], for a size that the guest program chose.
///
/// # Safety
/// As for [`allocate`].
#[inline]
pub unsafe fn try_allocate<T: Stage>(
    header: u64,
    bytes: usize,
    value: T,
) -> Result<*mut T, Thrown> {
    let object = Thread::current().mutator.try_allocate_zeroed(header, bytes);
    let address = object.ok_or_else(|| Thrown::new(Error::HeapExhausted))?.as_ptr().cast::<T>();
    // SAFETY: the object has room, and no safepoint has passed.
    unsafe { address.write(value) };
    Ok(address)
}

/// For a guest that has just reported a full heap: lets it run on until it fills the heap again.
pub fn forget_exhaustion() {
    Thread::current().take_exhaustion();
}

/// Runs `inside` with no collection, so that it may keep references anywhere. It must not wait.
pub fn without_collection<R>(inside: impl FnOnce() -> R) -> R {
    Thread::current().mutator.without_collection(inside)
}

/// Runs `inside` while every other thread of the engine stands at a poll, or is blocking.
pub fn with_others_stopped<R>(inside: impl FnOnce() -> R) -> R {
    Thread::current().mutator.safepoint(inside)
}

/// Runs foreign code as [`blocking`](crate::blocking) does, with at least so much stack.
pub fn call_out<R>(stack_bytes: usize, foreign: impl FnOnce() -> R) -> R {
    let mutator = &Thread::current().mutator;
    mutator.with_stack(stack_bytes, || mutator.blocking(foreign))
}
