//! Stopping all mutators but one.
//!
//! An attached mutator is either running or parked with its stack published. Whoever wants the
//! world stopped raises the others' polls and waits until it alone is running. Resuming counts the
//! waiters as running at once, so each gets to its next poll before the world can stop again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::Mutator;
use crate::mutator::request;

#[derive(Default)]
pub struct World {
    state: Mutex<State>,
    changed: Condvar,
    /// Whether the stop is for a collection, readable without the lock.
    collecting: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Collection,
    Safepoint,
}

#[derive(Default)]
struct State {
    attached: Vec<Attached>,
    running: usize,
    /// The mutators that will run as soon as the stop ends.
    waiting: usize,
    stop: Option<Stop>,
    stops_ended: u64,
    interrupts: u64,
}

struct Attached {
    /// The mutator's address.
    address: usize,
    thread: ThreadId,
}

impl Attached {
    /// Other threads may use only the mutator's atomics, unless it is parked.
    fn mutator<'a>(&self) -> &'a Mutator {
        // SAFETY: a mutator is borrowed by `run` for as long as it is attached.
        unsafe { &*(self.address as *const Mutator) }
    }
}

impl State {
    fn running_on(&self, thread: ThreadId) -> Option<&Mutator> {
        let own = self.attached.iter().filter(|attached| attached.thread == thread);
        own.map(Attached::mutator).find(|mutator| mutator.is_running())
    }

    fn raise_others(&self, me: &Mutator, reasons: u32) {
        let all = self.attached.iter().map(Attached::mutator);
        all.filter(|&other| !std::ptr::eq(other, me)).for_each(|other| other.raise(reasons));
    }
}

impl World {
    pub fn attach(&self, mutator: &Mutator) {
        let thread = thread::current().id();
        let mut state = self.state.lock();
        assert!(
            state.running_on(thread).is_none(),
            "this thread is already running another mutator of the same heap"
        );
        // Listed before it waits, so that a stop which comes before it wakes raises its poll.
        state.attached.push(Attached { address: mutator as *const Mutator as usize, thread });
        if mutator.interrupts_seen.get() != state.interrupts {
            mutator.raise(request::INTERRUPT);
        }
        self.start_running(&mut state);
    }

    pub fn detach(&self, mutator: &Mutator) {
        let mut state = self.state.lock();
        state.attached.retain(|attached| attached.address != mutator as *const Mutator as usize);
        mutator.interrupts_seen.set(state.interrupts);
        self.stop_running(&mut state);
    }

    /// Lets the world stop without the caller, whose stack must be published.
    pub fn park(&self) {
        self.stop_running(&mut self.state.lock());
    }

    pub fn unpark(&self) {
        self.start_running(&mut self.state.lock());
    }

    /// Waits out a pending stop, if `wanted` accepts it. The caller's stack must be published.
    pub fn join(&self, wanted: impl FnOnce(Stop) -> bool) {
        let mut state = self.state.lock();
        if state.stop.is_some_and(wanted) {
            self.stop_running(&mut state);
            self.start_running(&mut state);
        }
    }

    pub fn is_collecting(&self) -> bool {
        self.collecting.load(Relaxed)
    }

    /// Stops all mutators but `me`, unless another stop is pending.
    pub fn try_stop(&self, me: &Mutator, stop: Stop) -> Result<(), Stop> {
        let mut state = self.state.lock();
        if let Some(pending) = state.stop {
            return Err(pending);
        }
        state.stop = Some(stop);
        self.collecting.store(stop == Stop::Collection, Relaxed);
        state.raise_others(me, 0);
        self.changed.wait_while(&mut state, |state| state.running > 1);
        Ok(())
    }

    pub fn resume(&self, me: &Mutator) {
        let mut state = self.state.lock();
        // Reported only now: a poll that was already under way could take it before stopping.
        if state.stop.take() == Some(Stop::Safepoint) {
            state.raise_others(me, request::SAFEPOINT);
        }
        self.collecting.store(false, Relaxed);
        state.running += std::mem::take(&mut state.waiting);
        state.stops_ended += 1;
        self.changed.notify_all();
    }

    /// # Safety
    /// The caller has stopped the world, and drops the result before it resumes.
    pub unsafe fn stopped_mutators<'a>(&self) -> Vec<&'a Mutator> {
        self.state.lock().attached.iter().map(Attached::mutator).collect()
    }

    /// What this thread has allocated but not reported. Only a running mutator can be asked,
    /// because a collector may be at work on any other.
    pub fn unreported_bytes_of_this_thread(&self) -> usize {
        let state = self.state.lock();
        state.running_on(thread::current().id()).map_or(0, Mutator::unreported_bytes)
    }

    pub fn interrupts(&self) -> u64 {
        self.state.lock().interrupts
    }

    pub fn interrupt_all(&self) {
        let mut state = self.state.lock();
        state.interrupts += 1;
        state.attached.iter().for_each(|attached| attached.mutator().raise(request::INTERRUPT));
    }

    fn start_running(&self, state: &mut MutexGuard<State>) {
        if state.stop.is_none() {
            state.running += 1;
        } else {
            state.waiting += 1;
            let ended = state.stops_ended;
            self.changed.wait_while(state, |state| state.stops_ended == ended);
        }
    }

    fn stop_running(&self, state: &mut State) {
        state.running -= 1;
        if state.stop.is_some() && state.running == 1 {
            self.changed.notify_all();
        }
    }
}
