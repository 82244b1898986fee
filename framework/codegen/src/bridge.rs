//! The Rust side of calls into and out of generated code, and the walk over generated frames.
//!
//! A panic cannot unwind through generated frames. Each call out goes through a shim here, which
//! catches it and jumps to the innermost [`enter`], where it is resumed. Only generated frames
//! lie between the two, since any Rust that calls generated code does so through `enter`.

use std::any::Any;
use std::mem::transmute;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use lagotto_heap::Mutator;
use lagotto_ir::machine::{Hooks, Link, MachineFrame, Status};

use crate::x64;

pub struct Panic(Box<dyn Any + Send>);

/// What [`Adapters::adapter`](lagotto_ir::machine::Adapters::adapter) points to.
pub struct Adapter {
    /// Spreads a buffer of words into registers, calls, and gathers the results.
    pub code: usize,
    pub link_offset: i32,
}

/// The generated frames between the link's exit and entry frames, innermost first. Those of stubs
/// and adapters are among them; their return addresses belong to no compiled graph.
///
/// # Safety
///
/// The link is, or is a copy of, that of a thread which has left generated code by a call with a
/// state or by a hook, and which does not return to it while the iterator is in use.
pub unsafe fn frames(link: &Link) -> impl Iterator<Item = MachineFrame> + use<> {
    let (mut callee, entry) = (link.exit_frame.get(), link.entry_frame.get());
    let first = MachineFrame { frame_pointer: callee, return_address: link.exit_address.get() };
    let callers = std::iter::from_fn(move || {
        if callee == 0 || entry == 0 {
            return None;
        }
        // SAFETY: `callee` is a live frame, which begins with these two words.
        let [frame_pointer, return_address] = unsafe { *(callee as *const [usize; 2]) };
        callee = if frame_pointer == entry { 0 } else { frame_pointer };
        (callee != 0).then_some(MachineFrame { frame_pointer, return_address })
    });
    (first.return_address != 0 && entry != 0).then_some(first).into_iter().chain(callers)
}

/// # Safety
///
/// `adapter` is a live [`Adapter`] for the signature of the code at `entry`, `thread` is the
/// running thread's state, and `words` has room for the arguments and for the results.
pub unsafe fn enter(adapter: usize, thread: usize, entry: usize, function: usize, words: *mut u64) {
    // SAFETY: the caller vouches for the adapter, and the hooks for the offset of the link.
    let (adapter, link) = unsafe {
        let adapter = &*(adapter as *const Adapter);
        (adapter, &*(thread.wrapping_add_signed(adapter.link_offset as isize) as *const Link))
    };
    let outer = link.clone();
    // SAFETY: as the caller promises.
    let panic = unsafe { x64::enter(entry, function, words, adapter.code, thread, link) };
    link.restore(&outer);
    if !panic.is_null() {
        // SAFETY: `abandon_frames` leaked this box for us.
        resume_unwind(unsafe { Box::from_raw(panic) }.0);
    }
}

/// # Safety
///
/// Only generated code calls this, with the address of a [`Native`](lagotto_ir::Native) and a
/// buffer that suits it.
pub unsafe extern "C" fn native(link: &Link, callee: usize, words: *mut u64) {
    // SAFETY: as the caller promises.
    unsafe { shielded(link, || transmute::<usize, unsafe fn(*mut u64)>(callee)(words)) }
}

/// # Safety
///
/// Only generated code calls this, with arguments that suit [`Hooks::call`].
pub unsafe extern "C" fn call(link: &Link, hooks: &Hooks, function: usize, words: *mut u64) {
    // SAFETY: as the caller promises.
    unsafe { shielded(link, || (hooks.call)(function, words)) }
}

/// # Safety
///
/// Only generated code calls this, with arguments that suit [`Hooks::deoptimize`].
pub unsafe extern "C" fn deoptimize(
    link: &Link,
    hooks: &Hooks,
    status: &Status,
    exit: u64,
    frame_pointer: usize,
) {
    // SAFETY: as the caller promises.
    let state =
        unsafe { shielded(link, || (hooks.deoptimize)(status, exit as u32, frame_pointer)) };
    link.word.set(state);
}

/// # Safety
///
/// Only generated code calls this, with what [`deoptimize`] left in the link's word.
pub unsafe extern "C" fn resume(link: &Link, hooks: &Hooks, words: *mut u64) {
    // SAFETY: as the caller promises.
    unsafe { shielded(link, || (hooks.resume)(link.word.take(), words)) }
}

/// # Safety
///
/// Only generated code calls this.
pub unsafe extern "C" fn poll(link: &Link, hooks: &Hooks) {
    // SAFETY: as the caller promises.
    link.word.set(unsafe { shielded(link, hooks.poll) }.into());
}

/// # Safety
///
/// Only generated code calls this, with a size class in the link's word.
pub unsafe extern "C" fn allocate(link: &Link, mutator: &Mutator) {
    // SAFETY: as the caller promises.
    let cell = unsafe { shielded(link, || mutator.allocate_slow(link.word.get())) };
    link.word.set(cell.as_ptr() as usize);
}

/// # Safety
///
/// Only generated frames, and Rust frames with nothing to drop, lie beneath the link's entry frame.
#[inline(always)]
unsafe fn shielded<T>(link: &Link, body: impl FnOnce() -> T) -> T {
    // SAFETY: as the caller promises.
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|p| unsafe { abandon_frames(link, p) })
}

/// # Safety
///
/// As for [`shielded`].
#[cold]
unsafe fn abandon_frames(link: &Link, payload: Box<dyn Any + Send>) -> ! {
    let panic = Box::into_raw(Box::new(Panic(payload)));
    // SAFETY: every inner `enter` has restored the link, so this is the innermost one running.
    unsafe { x64::escape(link.entry_frame.get(), panic) }
}
