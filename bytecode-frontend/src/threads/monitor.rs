//! Monitors and identity hashes, which share the guest's half of an object's header.
//!
//! The low two bits work as a futex. An object with no hash is locked *thinly*: the other bits
//! name its owner and count its entries. Locking is then one exchange, so escape analysis removes
//! it, and an object that is rebuilt or escapes late comes out locked. An object with a hash keeps
//! that there, and its owner lists it instead. A waiting thread's stack keeps the object in place,
//! so its address will do as a key, and nothing is ever inflated or freed.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use lagotto::{Gc, Seen, blocking, boundary, raw, staged, with_probability};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::thread::futex;

use super::{JavaThread, Status};
use crate::heap::Object;
use crate::throw;
use crate::value::{Fallible, Word};
use crate::vm::vm;

const LOCKED: u32 = 1;
const CONTENDED: u32 = 2;
const THIN: u32 = 1 << 31;
const HASH_SHIFT: u32 = 2;

/// What a thin lock's owner adds for each further entry, and the bits of those.
const ENTRY: u32 = 4;
const ENTRIES: u32 = 0xfc;

/// The bits of a thin lock that hold its owner's [`tag`].
const OWNER: u32 = 0x7fff_ff00;

/// What a place that locks has met.
const NESTING: u32 = 1;
const OTHERS: u32 = 2;

/// How often a thread looks again before it sleeps.
const SPINS: u32 = 100;

/// The threads in `Object.wait`, by the address of the object.
#[derive(Default)]
pub struct WaitSets(Mutex<FxHashMap<usize, VecDeque<Gc<JavaThread>>>>);

/// What tells the calling thread from all others alive. Linux's ids have at most 22 bits.
pub(super) fn tag() -> u32 {
    (rustix::thread::gettid().as_raw_pid() as u32) << OWNER.trailing_zeros()
}

/// The bits of an object that this thread has entered once.
#[staged]
#[inline(always)]
fn own_bits() -> u32 {
    (JavaThread::current_tag() & OWNER) + (THIN | LOCKED)
}

#[staged]
#[inline(always)]
fn exchange(object: Object, expected: u32, new: u32) -> u32 {
    // SAFETY: every object has the bits.
    unsafe { raw::compare_exchange(raw::header_bits(object.address()), expected, new) }
}

#[staged]
#[inline(always)]
pub fn enter(object: Object, seen: &Seen) {
    let own = own_bits();
    let found = exchange(object, 0, own);
    if with_probability(found == 0, 0.9) {
        return;
    }
    if found - own < ENTRIES {
        seen.enter(NESTING);
        if exchange(object, found, found + ENTRY) == found {
            return;
        }
    }
    seen.enter(OTHERS);
    if !with_probability(try_enter(object), 1.0) {
        enter_after_others(object, 1);
    }
}

#[staged]
#[inline(always)]
pub fn exit(object: Object, seen: &Seen) -> Fallible {
    let own = own_bits();
    let found = exchange(object, own, 0);
    if with_probability(found == own, 0.9) {
        return Ok(());
    }
    if found - own - ENTRY < ENTRIES {
        seen.enter(NESTING);
        if exchange(object, found, found - ENTRY) == found {
            return Ok(());
        }
    }
    seen.enter(OTHERS);
    if with_probability(try_exit(object), 1.0) { Ok(()) } else { Err(not_owner()) }
}

/// The object's identity hash, which it is given now if it has none.
#[staged]
#[inline(always)]
pub fn hash(object: Object) -> i32 {
    // SAFETY: every object has the bits, and a hash never changes once it is there.
    let hash = unsafe { raw::load(raw::header_bits(object.address()) as *mut i32, raw::ANY_ALIAS) }
        >> HASH_SHIFT;
    if with_probability(hash > 0, 0.99) { hash } else { give_hash(object) }
}

#[boundary]
fn give_hash(object: Object) -> i32 {
    loop {
        match bits_of(object).load(SeqCst) {
            0 => _ = exchange(object, 0, fresh_hash()),
            found if found & THIN == 0 => return (found >> HASH_SHIFT) as i32,
            found if is_own(found) => enlist(object),
            _ => raw::with_others_stopped(|| enlist(object)),
        }
    }
}

fn fresh_hash() -> u32 {
    fastrand::u32(1..THIN >> HASH_SHIFT) << HASH_SHIFT
}

/// Moves a thin lock to its owner's list, and gives the object a hash. The owner must be this
/// thread, or be stopped.
fn enlist(object: Object) {
    let hashed = |it: u32| (it & THIN != 0).then(|| it & (LOCKED | CONTENDED) | fresh_hash());
    let Ok(thin) = bits_of(object).try_update(SeqCst, SeqCst, hashed) else { return };
    let owner =
        if is_own(thin) { Some(JavaThread::current()) } else { JavaThread::with_tag(thin & OWNER) };
    match owner {
        Some(owner) => note_held(&owner, object, 1 + (thin & ENTRIES) / ENTRY),
        None => unlock(object),
    }
}

fn bits_of<'a>(object: Object) -> &'a AtomicU32 {
    // SAFETY: the caller's reference keeps the object alive and in place.
    unsafe { AtomicU32::from_ptr(raw::header_bits(object.address())) }
}

fn is_own(bits: u32) -> bool {
    bits & !(ENTRIES | CONTENDED) == own_bits()
}

/// For an object that is not thinly locked by this thread, or that cannot count more entries.
#[boundary(leaf)]
fn try_enter(object: Object) -> bool {
    let thread = JavaThread::current();
    match try_lock(object, own_bits(), 0) {
        Ok(0) => return true,
        Ok(_) => note_held(&thread, object, 0),
        Err(found) if is_own(found) => enlist(object),
        Err(_) => {}
    }
    let mut held = thread.pins.monitors.borrow_mut();
    held.iter_mut().rfind(|it| it.0 == object.address()).map(|it| it.1 += 1).is_some()
}

/// Gives the bits that it found. Unless those were zero, a lock that it took must be listed.
#[inline(always)]
fn try_lock(object: Object, own: u32, more: u32) -> Result<u32, u32> {
    bits_of(object).try_update(Acquire, Relaxed, |found| match found {
        0 => Some(own | more),
        _ => (found & LOCKED == 0).then_some(found | LOCKED | more),
    })
}

#[inline(always)]
fn note_held(thread: &JavaThread, object: Object, count: u32) {
    thread.pins.monitors.borrow_mut().push((object.address(), count));
    thread.pins.note_change();
}

/// A count above one is only for an object with a hash.
#[boundary]
#[cold]
fn enter_after_others(object: Object, count: u32) {
    let (thread, bits, own) = (JavaThread::current(), bits_of(object), own_bits());
    let spin = |_| {
        std::hint::spin_loop();
        try_lock(object, own, 0).ok()
    };
    let sleep = || loop {
        match try_lock(object, own, CONTENDED) {
            Ok(found) => break found,
            Err(found)
                if bits.compare_exchange(found, found | CONTENDED, Relaxed, Relaxed).is_ok() =>
            {
                _ = futex::wait(bits, futex::Flags::PRIVATE, found | CONTENDED, None);
            }
            Err(_) => {}
        }
    };
    let found = (0..SPINS).find_map(spin).unwrap_or_else(|| {
        thread.awaited.set(object);
        thread.set_status(Status::Blocked);
        let found = blocking(sleep);
        thread.set_status(Status::Runnable);
        found
    });
    if found != 0 {
        note_held(&thread, object, count);
    }
}

#[boundary(leaf)]
fn try_exit(object: Object) -> bool {
    let (thread, bits) = (JavaThread::current(), bits_of(object));
    if let found = bits.load(Relaxed)
        && is_own(found)
    {
        if found & ENTRIES == 0 {
            unlock(object)
        } else {
            _ = bits.fetch_sub(ENTRY, Relaxed)
        }
        return true;
    }
    let mut held = thread.pins.monitors.borrow_mut();
    let Some(index) = held.iter().rposition(|it| it.0 == object.address()) else { return false };
    held[index].1 -= 1;
    if held[index].1 == 0 {
        held.swap_remove(index);
        unlock(object);
    }
    true
}

#[inline(always)]
fn unlock(object: Object) {
    let bits = bits_of(object);
    let open = |it: u32| if it & THIN == 0 { it & !(LOCKED | CONTENDED) } else { 0 };
    if bits.update(Release, Relaxed, open) & CONTENDED != 0 {
        _ = futex::wake(bits, futex::Flags::PRIVATE, 1);
    }
}

#[boundary]
#[cold]
fn not_owner() -> lagotto::Thrown {
    throw::new("java/lang/IllegalMonitorStateException", Some("current thread is not owner"))
}

/// For the VM and for native code. The thread lets go of such a lock when it ends.
pub fn enter_listed(object: Object) {
    hash(object);
    enter(object, &Seen::default());
}

pub fn exit_listed(object: Object) -> Fallible {
    exit(object, &Seen::default())
}

/// For a thread that is ending.
pub fn release_all() {
    for (address, _) in JavaThread::current().pins.monitors.take() {
        unlock(Word(address as u64).get());
    }
}

/// Has every thread list all that it has locked, at the cost of a full collection.
pub fn enlist_all() {
    raw::for_each_object(|object| enlist(Word(object.address() as u64).get()));
}

/// Shows `inspect` the objects that a thread lists as locked, which stay in place meanwhile.
pub fn held_by<R>(thread: &JavaThread, inspect: impl FnOnce(&[Object]) -> R) -> R {
    raw::with_others_stopped(|| {
        let held: Vec<_> =
            thread.pins.monitors.borrow().iter().map(|it| Word(it.0 as u64).get()).collect();
        inspect(&held)
    })
}

pub fn is_held(object: Object) -> bool {
    is_own(bits_of(object).load(Relaxed))
        || JavaThread::current().pins.monitors.borrow().iter().any(|it| it.0 == object.address())
}

pub fn wait(object: Object, timeout: Option<Duration>) -> Fallible {
    let (thread, sets, address) = (JavaThread::current(), &vm().wait_sets.0.0, object.address());
    // The list keeps the count of entries.
    hash(object);
    let position = thread.pins.monitors.borrow().iter().rposition(|it| it.0 == address);
    let position = position.ok_or_else(not_owner)?;
    thread.check_interrupt(None)?;

    let is_notified = &thread.signals.0.is_notified;
    is_notified.store(false, SeqCst);
    sets.lock().entry(address).or_default().push_back(thread);
    let (_, count) = thread.pins.monitors.borrow_mut().swap_remove(position);
    unlock(object);
    let status = if timeout.is_some() { Status::WaitingAWhile } else { Status::Waiting };
    thread.awaited.set(object);
    thread.block(status, timeout, || is_notified.load(SeqCst));
    enter_after_others(object, count);
    if is_notified.load(SeqCst) {
        return Ok(());
    }
    change_set(object, |waiting| waiting.retain(|&it| it != thread));
    thread.check_interrupt(None)
}

/// Wakes up to so many threads.
pub fn notify(object: Object, most: usize) -> Fallible {
    if !is_held(object) {
        return Err(not_owner());
    }
    change_set(object, |waiting| {
        for thread in waiting.drain(..most.min(waiting.len())) {
            thread.signals.0.is_notified.store(true, SeqCst);
            thread.signals.0.wake.set();
        }
    });
    Ok(())
}

fn change_set(object: Object, change: impl FnOnce(&mut VecDeque<Gc<JavaThread>>)) {
    let mut sets = vm().wait_sets.0.0.lock();
    if let Some(waiting) = sets.get_mut(&object.address()) {
        change(waiting);
        if waiting.is_empty() {
            sets.remove(&object.address());
        }
    }
}
