//! Memory without types, for a guest that lays out its own objects.
//!
//! Such a guest implements [`Stage`] by hand for a type that stands for each kind of object, and
//! allocates with that type's [`header`].

use std::mem::transmute_copy;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

pub use lagotto_heap::{Entry, Ref};
use lagotto_macros::{Stage, staged};
pub use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{Access, Stage};
pub use lagotto_stage::{Memory, Shape, Tracer, type_of};

pub use crate::gc::header;
use crate::memory::note_store;
pub use crate::memory::{
    allocate, load_final, load_stable, load_volatile, note_store_anywhere, store_volatile,
};
pub use crate::stack::ThreadStack;
use crate::thread::{Thread, thread_address};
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

/// Atomically replaces `expected` by `new`, and gives what was there. It orders all accesses,
/// unless escape analysis finds that no other thread can reach the object; then it costs nothing.
///
/// # Safety
/// `address` is aligned, and holds a `T` of four or eight bytes, in a cell.
#[staged]
#[intrinsic(Exchange)]
#[inline(always)]
pub unsafe fn compare_exchange<T: Copy>(address: *mut T, expected: T, new: T) -> T {
    const { assert!(matches!(size_of::<T>(), 4 | 8), "the value must have four or eight bytes") };
    macro_rules! exchange {
        ($atomic:ty) => {
            // SAFETY: the caller's promise, and the atomic has the size of a `T`.
            unsafe {
                let (cell, bits) = (<$atomic>::from_ptr(address.cast()), |it| transmute_copy(it));
                let found = cell.compare_exchange(bits(&expected), bits(&new), SeqCst, SeqCst);
                transmute_copy(&found.unwrap_or_else(|found| found))
            }
        };
    }
    let found = if size_of::<T>() == 4 { exchange!(AtomicU32) } else { exchange!(AtomicU64) };
    note_store(address);
    found
}

/// The half of an object's header that belongs to the guest, for a lock or a hash. It starts as 0.
///
/// An exchange to 0 there counts as letting go of a lock, and is dropped with one that undoes it.
#[staged]
#[inline(always)]
pub fn header_bits(object: usize) -> *mut u32 {
    (object - 4) as *mut u32
}

/// The most bytes that [`allocate_with_tail`] takes.
pub const MAX_TAIL: usize = lagotto_ir::Object::MAX_TAIL;

/// Like [`allocate`], with so many zeros after `value`. Compiled code needs no call for it.
///
/// # Safety
/// As for [`allocate`]. `tail` is a multiple of 8, and at most [`MAX_TAIL`].
#[staged]
#[intrinsic(AllocateWithTail)]
#[inline(always)]
pub unsafe fn allocate_with_tail<T>(header: u64, tail: usize, value: T) -> *mut T {
    const {
        assert!(
            size_of::<T>() >= 8 && size_of::<T>() <= MAX_TAIL / 2,
            "the value is too small or too large"
        )
    };
    // SAFETY: the caller's promise.
    unsafe { allocate(header, size_of::<T>() + tail, value) }
}

/// Boxes the scalar `key` after `head`, unless it is one of the `count` keys from `least` up,
/// whose boxes are in `list`. Escape analysis removes both kinds, and keeps their identity.
///
/// # Safety
/// As for [`allocate`]. The list never changes, and holds such boxes, which do not either.
#[staged]
#[intrinsic(AllocateOrShare)]
#[inline(always)]
pub unsafe fn allocate_or_share<H, K: Into<i64> + Copy>(
    header: u64,
    list: *const usize,
    least: i32,
    count: u32,
    value: Keyed<H, K>,
) -> usize {
    let index = value.key.into().wrapping_sub(least.into()) as u64;
    // SAFETY: the caller's promise.
    unsafe {
        match index < count.into() {
            true => *list.add(index as usize),
            false => allocate(header, size_of::<Keyed<H, K>>(), value) as usize,
        }
    }
}

/// What [`allocate_or_share`] boxes.
#[derive(Clone, Copy, Stage)]
#[repr(C)]
pub struct Keyed<H, K> {
    pub head: H,
    pub key: K,
}

/// One of two words that the running thread keeps for its guest, and that start as 0.
#[staged]
#[inline(always)]
pub fn thread_word(index: usize) -> u64 {
    assert!(index < 2);
    // SAFETY: the thread has the word there, which does not change while guest code runs.
    let &word = unsafe { &*((thread_address() + GUEST_WORDS + 8 * index) as *const u64) };
    word
}

const GUEST_WORDS: usize = std::mem::offset_of!(Thread, guest_words);

/// Compiled code that is running on this thread may go on seeing the old words.
pub fn set_thread_words(words: [u64; 2]) {
    Thread::current().guest_words.iter().zip(words).for_each(|(cell, word)| cell.set(word));
}

/// Keeps compiled code from moving or dropping any access across this point. On x86-64 that orders
/// everything but a load after a store.
#[staged]
#[inline(always)]
pub fn compiler_fence() {
    // SAFETY: the thread has a word there.
    unsafe { load_volatile((thread_address() + GUEST_WORDS) as *const u64) };
}

/// Collects, and shows `visit` the objects that are left. It must not allocate.
pub fn for_each_object(visit: impl FnMut(Ref)) {
    Thread::current().mutator.for_each_object(visit);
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
