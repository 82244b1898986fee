//! A thread's connection to a heap: attaching, polling, stopping the others and collecting.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use crate::allocate::{Bump, Pending, Run};
use crate::layout::{CARD_MASK, CARD_SHIFT, CLASS_COUNT};
use crate::platform::{stack_pointer, with_saved_registers};
use crate::segment::Segment;
use crate::world::Stop;
use crate::{Coroutine, Heap, Ref};

/// Room for the collector and the `drop`s that it runs.
const COLLECTOR_STACK_BYTES: usize = 2 << 20;
/// How much dead stack is zeroed around an explicit collection.
const SCRUBBED_WORDS: usize = 2048;

/// The reasons for which a poll is raised, as bits.
pub(crate) mod request {
    pub const EXHAUSTED: u32 = 1;
    pub const FINALIZERS: u32 = 2;
    pub const INTERRUPT: u32 = 4;
    pub const SAFEPOINT: u32 = 8;
}

/// One thread's state in a heap. Generated code reaches its fields through [`layout`](crate::layout).
#[repr(C)]
pub struct Mutator {
    /// `stack_limit`, or `usize::MAX` while a poll is requested.
    pub(crate) poll_word: AtomicUsize,
    cards: *const AtomicU8,
    pub(crate) bumps: [Bump; CLASS_COUNT],
    /// Scanned like the stack.
    pub spare_words: Cell<[u64; 2]>,
    pub(crate) runs: [Run; CLASS_COUNT],
    pub(crate) pending: Pending,
    pub(crate) heap: Arc<Heap>,
    pub(crate) stack_limit: Cell<usize>,
    /// The segments in use, innermost last, those of running coroutines included.
    pub(crate) segments: RefCell<Vec<Segment>>,
    /// The segment that was left last, kept for a call that repeats at a segment's edge.
    pub(crate) spare: Cell<Option<Segment>>,
    /// The innermost running coroutine, or null.
    pub(crate) coroutine: Cell<*const Coroutine>,
    /// The allocations left until the next collection, under stress.
    pub(crate) stress_countdown: Cell<usize>,
    pub(crate) interrupts_seen: Cell<u64>,
    requests: AtomicU32,
    state: Cell<State>,
    deferrals: Cell<usize>,
    has_stopped_world: Cell<bool>,
}

/// Why a poll was raised. Each reason is reported once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Poll {
    /// A full collection left the heap past its limit.
    pub exhausted: bool,
    /// [`Mutator::next_finalizable`] has objects.
    pub finalizers: bool,
    /// [`Mutator::interrupt`] or [`Heap::interrupt_all`] was called.
    pub interrupted: bool,
    /// Another mutator has run a [`Mutator::safepoint`].
    pub safepoint: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Detached,
    Running,
    Blocked,
}

/// Whether a collection has to happen before the caller goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// Another mutator's collection will do, and another's safepoint goes first.
    Routine,
    Required,
}

/// Runs a closure when dropped, also during a panic.
pub(crate) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)()
    }
}

// SAFETY: a mutator can be sent only while it is not borrowed, and so detached. It then points
// only into the heap that it keeps alive.
unsafe impl Send for Mutator {}

impl Mutator {
    pub fn new(heap: Arc<Heap>) -> Mutator {
        let cards = heap.collector.lock().cards.address() as *const AtomicU8;
        Mutator {
            poll_word: AtomicUsize::new(0),
            cards,
            spare_words: Cell::default(),
            bumps: std::array::from_fn(|_| Bump::default()),
            runs: std::array::from_fn(|_| Run::default()),
            pending: Pending::default(),
            stack_limit: Cell::new(0),
            segments: RefCell::default(),
            spare: Cell::new(None),
            coroutine: Cell::new(ptr::null()),
            stress_countdown: Cell::new(0),
            interrupts_seen: Cell::new(heap.world.interrupts()),
            requests: AtomicU32::new(0),
            state: Cell::new(State::Detached),
            deferrals: Cell::new(0),
            has_stopped_world: Cell::new(false),
            heap,
        }
    }

    #[inline]
    pub fn heap(&self) -> &Arc<Heap> {
        &self.heap
    }

    /// Whether this is inside [`run`](Self::run), and not inside [`blocking`](Self::blocking).
    #[inline]
    pub fn is_running(&self) -> bool {
        self.state.get() == State::Running
    }

    /// Attaches the thread while `f` runs, on a stack that the collector scans. The caller's own
    /// stack is not scanned, so `f` must not leave references in variables that it borrows.
    ///
    /// Calls may nest, also inside [`blocking`](Self::blocking).
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        let outer = self.enter();
        let _leave = Finally(|| self.leave(outer));
        if self.is_on_own_stack() {
            f()
        } else {
            self.on_entry_segment(matches!(outer, Outer::Running), f)
        }
    }

    /// The address of the heap's card table, which does not move.
    pub fn card_table(&self) -> usize {
        self.cards as usize
    }

    /// Records a store of a reference to `slot`, which may be any address.
    #[inline(always)]
    pub fn write_barrier(&self, slot: *const u8) {
        self.dirty_card(slot as usize >> CARD_SHIFT);
    }

    /// Records stores of references anywhere in the `bytes` from `start` on.
    #[inline]
    pub fn write_barrier_range(&self, start: *const u8, bytes: usize) {
        let start = start as usize;
        (start >> CARD_SHIFT..(start + bytes).div_ceil(1 << CARD_SHIFT))
            .for_each(|card| self.dirty_card(card));
    }

    /// Whether a poll is requested or the stack is low.
    #[inline(always)]
    pub fn should_poll(&self) -> bool {
        stack_pointer() < self.poll_word.load(Relaxed)
    }

    /// Lowers the poll, waits while another mutator has the world stopped, and says what was asked.
    pub fn poll(&self) -> Poll {
        if self.poll_word.load(Relaxed) != usize::MAX {
            return Poll::default();
        }
        // Lowered first: a request that is missed below raises the word again.
        self.poll_word.store(self.stack_limit.get(), SeqCst);
        if self.is_running() && !self.has_stopped_world.get() {
            self.with_published_stack(|| self.heap.world.join(|_| true));
        }
        let requests = self.requests.swap(0, SeqCst);
        Poll {
            exhausted: requests & request::EXHAUSTED != 0,
            finalizers: requests & request::FINALIZERS != 0,
            interrupted: requests & request::INTERRUPT != 0,
            safepoint: requests & request::SAFEPOINT != 0,
        }
    }

    /// Makes the next poll report `interrupted`.
    pub fn interrupt(&self) {
        self.raise(request::INTERRUPT);
    }

    /// Lets others collect while `f` waits. What the stack and `f`'s captures refer to stays alive
    /// and in place, but `f` must not read or write references in the heap.
    pub fn blocking<R>(&self, f: impl FnOnce() -> R) -> R {
        if !self.is_running() || self.has_stopped_world.get() {
            return f();
        }
        self.with_published_stack(|| {
            self.park();
            let _unpark = Finally(|| self.unpark());
            f()
        })
    }

    /// Runs `f` while every other mutator is stopped. Afterwards each finds its poll raised.
    ///
    /// They stop in `poll`, `blocking`, `safepoint` and `collect`, but not in allocation unless it
    /// runs into the heap's limit. Inside `f` this mutator may allocate and collect.
    pub fn safepoint<R>(&self, f: impl FnOnce() -> R) -> R {
        self.run(|| {
            if self.has_stopped_world.get() {
                return f();
            }
            self.with_published_stack(|| self.stop_world(Stop::Safepoint));
            self.has_stopped_world.set(true);
            let _resume = Finally(|| {
                self.has_stopped_world.set(false);
                self.heap.world.resume(self);
            });
            f()
        })
    }

    /// Shows `visit` what a full collection leaves, with the world stopped. It must not allocate.
    pub fn for_each_object(&self, visit: impl FnMut(Ref)) {
        self.safepoint(|| {
            self.collect(true);
            let collector = self.heap.collector.lock();
            collector.blocks.space.head_blocks().flat_map(|it| it.marked_objects()).for_each(visit);
        });
    }

    /// Runs `f` with no collection, by this mutator or another. The heap grows instead.
    /// A coroutine must not suspend inside `f`.
    pub fn without_collection<R>(&self, f: impl FnOnce() -> R) -> R {
        if !self.is_running() {
            return self.run(|| self.defer_collections(f));
        }
        self.defer_collections(f)
    }

    /// Collects now, unless some mutator is inside [`without_collection`](Self::without_collection).
    pub fn collect(&self, full: bool) {
        scrub_dead_stack();
        self.run(|| {
            let full = full || self.heap.collector.lock().policy.wants_full_collection();
            if self.try_collect(full, Urgency::Required) && full {
                self.set_exhausted(!self.heap.collector.lock().policy.fits(0));
            }
        });
        scrub_dead_stack();
    }

    /// Has `object` resurrected and queued, once, when it becomes unreachable. The objects that
    /// one collection finds are queued in reverse order of registration.
    pub fn register_finalizer(&self, object: Ref) {
        self.heap.collector.lock().finalizers.extend([(object, ())]);
    }

    /// Takes an object whose finalizer is due. If more are left, the poll is raised again, so none
    /// is forgotten should this finalizer throw.
    pub fn next_finalizable(&self) -> Option<Ref> {
        let queue = &mut self.heap.collector.lock().finalizable;
        if queue.len() > 1 {
            self.raise(request::FINALIZERS);
        }
        queue.pop_front()
    }

    /// Queues every object that has a finalizer, reachable or not, as a guest does when it closes.
    pub fn queue_all_finalizers(&self) {
        let collector = &mut *self.heap.collector.lock();
        for object in collector.finalizers.drain().rev() {
            // A minor collection takes the queue's objects to be old.
            collector.remembered.push(object.address());
            collector.finalizable.push_back(object);
        }
    }

    /// Requests a poll. Any thread may call this.
    pub(crate) fn raise(&self, reasons: u32) {
        self.requests.fetch_or(reasons, SeqCst);
        self.poll_word.store(usize::MAX, SeqCst);
    }

    pub(crate) fn set_exhausted(&self, exhausted: bool) {
        if exhausted {
            self.raise(request::EXHAUSTED);
        } else {
            self.requests.fetch_and(!request::EXHAUSTED, SeqCst);
        }
    }

    /// Waits out another mutator's collection, so that a loop which only allocates cannot hold it up.
    #[inline]
    pub(crate) fn join_collection(&self) {
        if self.heap.world.is_collecting() && self.deferrals.get() == 0 {
            self.with_published_stack(|| self.heap.world.join(|stop| stop == Stop::Collection));
        }
    }

    /// Says whether this mutator did collect.
    #[inline(never)]
    pub(crate) fn try_collect(&self, full: bool, urgency: Urgency) -> bool {
        let world = &self.heap.world;
        if self.deferrals.get() > 0 {
            return false;
        }
        self.with_published_stack(|| {
            if self.has_stopped_world.get() {
                return self.collect_in_stopped_world(full);
            }
            if urgency == Urgency::Required {
                self.stop_world(Stop::Collection);
            } else if world.try_stop(self, Stop::Collection).is_err() {
                world.join(|stop| stop == Stop::Collection);
                return false;
            }
            let _resume = Finally(|| world.resume(self));
            self.collect_in_stopped_world(full)
        })
    }

    fn collect_in_stopped_world(&self, full: bool) -> bool {
        // SAFETY: the world stays stopped until this function has returned.
        let mutators = unsafe { self.heap.world.stopped_mutators() };
        if mutators.iter().any(|mutator| mutator.deferrals.get() > 0) {
            return false;
        }
        let collect = || {
            let mut collector = self.heap.collector.lock();
            if collector.collect(&self.heap, &mutators, full) {
                self.raise(request::FINALIZERS);
            }
            self.stress_countdown.set(collector.policy.stress_interval());
        };
        // On a stack of its own the collector has room, and leaves no stale references behind.
        // Half a collection cannot be undone, so a panic in a `trace` or `drop` is fatal.
        self.heap.segments.on_collector_stack(COLLECTOR_STACK_BYTES, || {
            catch_unwind(AssertUnwindSafe(collect)).unwrap_or_else(|_| std::process::abort());
        });
        true
    }

    fn defer_collections<R>(&self, f: impl FnOnce() -> R) -> R {
        self.deferrals.update(|depth| depth + 1);
        let _restore = Finally(|| self.deferrals.update(|depth| depth - 1));
        f()
    }

    /// The stack must be published, because another stop may come first.
    fn stop_world(&self, stop: Stop) {
        while self.heap.world.try_stop(self, stop).is_err() {
            self.heap.world.join(|_| true);
        }
    }

    #[inline(always)]
    fn with_published_stack<R>(&self, f: impl FnOnce() -> R) -> R {
        with_saved_registers(|sp| {
            self.publish(sp);
            f()
        })
    }

    #[inline(always)]
    fn dirty_card(&self, card: usize) {
        // SAFETY: the table has `CARD_MASK + 1` entries, and lives as long as the heap.
        unsafe { &*self.cards.add(card & CARD_MASK) }.store(1, Relaxed);
    }

    fn park(&self) {
        self.state.set(State::Blocked);
        self.heap.world.park();
    }

    fn unpark(&self) {
        self.heap.world.unpark();
        self.state.set(State::Running);
    }

    #[inline]
    fn enter(&self) -> Outer {
        match self.state.get() {
            State::Running => Outer::Running,
            State::Detached => {
                self.heap.world.attach(self);
                self.state.set(State::Running);
                Outer::Detached
            }
            State::Blocked => {
                self.unpark();
                // Suspending across `blocking` would leave the resumer in the wrong state.
                let coroutine = self.coroutine.replace(ptr::null());
                Outer::Blocked { published: self.published(), coroutine }
            }
        }
    }

    #[inline]
    fn leave(&self, outer: Outer) {
        match outer {
            Outer::Running => {}
            Outer::Detached => {
                self.hand_over(&mut self.heap.collector.lock());
                self.heap.segments.give(self.spare.take());
                self.state.set(State::Detached);
                self.heap.world.detach(self);
            }
            Outer::Blocked { published, coroutine } => {
                self.coroutine.set(coroutine);
                self.publish(published);
                self.park();
            }
        }
    }
}

/// The state to which a call of `run` returns.
#[derive(Clone, Copy)]
enum Outer {
    Detached,
    Running,
    Blocked { published: usize, coroutine: *const Coroutine },
}

/// Zeroes the stack below the caller. Later frames would inherit its stale references in the slots
/// that they do not write, and delay finalizers and the clearing of weak references.
#[inline(never)]
fn scrub_dead_stack() {
    black_box(&mut [0usize; SCRUBBED_WORDS]);
}
