//! Monitors. An object has only two bits for its own, which work as a futex; each thread lists the
//! monitors that it holds. A waiting thread's stack keeps the object in place, so its address will
//! do as a key, and nothing is ever inflated or freed.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use lagotto::{Gc, blocking, boundary, staged};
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

/// How often a thread looks again before it sleeps.
const SPINS: u32 = 100;

/// The threads in `Object.wait`, by the address of the object.
#[derive(Default)]
pub struct WaitSets(Mutex<FxHashMap<usize, VecDeque<Gc<JavaThread>>>>);

#[staged]
#[inline(always)]
pub fn enter(object: Object) {
    if !lagotto::with_probability(try_enter(object), 1.0) {
        enter_after_others(object, 1);
    }
}

#[staged]
#[inline(always)]
pub fn exit(object: Object) -> Fallible {
    if lagotto::with_probability(try_exit(object), 1.0) { Ok(()) } else { Err(not_owner()) }
}

#[boundary(leaf)]
fn try_enter(object: Object) -> bool {
    let thread = JavaThread::current();
    if try_lock(object, LOCKED) {
        note_held(&thread, object, 1);
        return true;
    }
    let mut held = thread.pins.monitors.borrow_mut();
    held.iter_mut().rfind(|it| it.0 == object.address()).map(|it| it.1 += 1).is_some()
}

#[inline(always)]
fn try_lock(object: Object, bits: u32) -> bool {
    object.header_bits().fetch_or(bits, Acquire) & LOCKED == 0
}

#[inline(always)]
fn note_held(thread: &JavaThread, object: Object, count: u32) {
    thread.pins.monitors.borrow_mut().push((object.address(), count));
    thread.pins.note_change();
}

#[boundary]
#[cold]
fn enter_after_others(object: Object, count: u32) {
    let (thread, bits) = (JavaThread::current(), object.header_bits());
    let is_free = || {
        std::hint::spin_loop();
        bits.load(Relaxed) & LOCKED == 0 && try_lock(object, LOCKED)
    };
    if !(0..SPINS).any(|_| is_free()) {
        thread.awaited.set(object);
        thread.set_status(Status::Blocked);
        blocking(|| {
            while let seen = bits.fetch_or(LOCKED | CONTENDED, Acquire)
                && seen & LOCKED != 0
            {
                _ = futex::wait(bits, futex::Flags::PRIVATE, seen | CONTENDED, None);
            }
        });
        thread.set_status(Status::Runnable);
    }
    note_held(&thread, object, count);
}

#[boundary(leaf)]
fn try_exit(object: Object) -> bool {
    let thread = JavaThread::current();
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
    let bits = object.header_bits();
    if bits.fetch_and(!(LOCKED | CONTENDED), Release) & CONTENDED != 0 {
        _ = futex::wake(bits, futex::Flags::PRIVATE, 1);
    }
}

#[boundary]
#[cold]
fn not_owner() -> lagotto::Thrown {
    throw::new("java/lang/IllegalMonitorStateException", Some("current thread is not owner"))
}

/// For a thread that is ending.
pub fn release_all() {
    for (address, _) in JavaThread::current().pins.monitors.take() {
        unlock(Word(address as u64).get());
    }
}

/// Shows `inspect` the objects that a thread has locked, which stay in place meanwhile.
pub fn held_by<R>(thread: &JavaThread, inspect: impl FnOnce(&[Object]) -> R) -> R {
    lagotto::raw::with_others_stopped(|| {
        let held: Vec<_> =
            thread.pins.monitors.borrow().iter().map(|it| Word(it.0 as u64).get()).collect();
        inspect(&held)
    })
}

pub fn is_held(object: Object) -> bool {
    JavaThread::current().pins.monitors.borrow().iter().any(|it| it.0 == object.address())
}

pub fn wait(object: Object, timeout: Option<Duration>) -> Fallible {
    let (thread, sets, address) = (JavaThread::current(), &vm().wait_sets.0.0, object.address());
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
