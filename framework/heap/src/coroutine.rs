//! Stackful coroutines.
//!
//! While a coroutine runs, its segments sit on top of its resumer's in the mutator's list. When it
//! suspends it takes them along, and they are scanned only if its object is reachable.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::ptr;
use std::sync::Arc;

use corosensei::Yielder;

use crate::mutator::Finally;
use crate::platform::stack_pointer;
use crate::segment::{Bounds, SLAB_SEGMENT_BYTES, Segment, SegmentPool};
use crate::{Mutator, StackOverflow, Tracer};

/// What a new stack counts towards the next collection: about the memory that it will touch.
const STACK_CHARGE: usize = 8 << 10;

/// A switch leaves every register on the stack that it comes from, within this many bytes below
/// its caller's frame: enough for the frames of a build that inlines nothing.
const SWITCH_BYTES: usize = if cfg!(debug_assertions) { 1024 } else { 256 };

/// A coroutine. It must live inside the payload of a pinned object, whose `trace` calls
/// [`Coroutine::trace`] and whose `drop` drops it.
///
/// Dropping a suspended coroutine discards its stack without unwinding, because generated frames
/// cannot unwind. Whatever its frames own is leaked.
pub struct Coroutine {
    status: Cell<Status>,
    /// Until the coroutine starts.
    body: RefCell<Option<Box<dyn FnOnce()>>>,
    /// From when it has a stack until it finishes.
    context: RefCell<Option<Context>>,
    /// Its stack, while that is not the mutator's.
    segments: RefCell<Vec<Segment>>,
    yielder: Cell<*const Yielder<*const Coroutine, ()>>,
    /// Whether it may refer to young objects.
    ran_since_collection: Cell<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Never resumed.
    Fresh,
    Suspended,
    Running,
    /// Waiting for a coroutine that it has resumed.
    Resuming,
    /// Returned, panicked or discarded.
    Finished,
}

/// Why [`Coroutine::resume`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed {
    Suspended,
    Finished,
}

type Switch = corosensei::Coroutine<*const Coroutine, (), (), Bounds>;

struct Context {
    switch: Switch,
    pool: Arc<SegmentPool>,
    /// The suspended frames refer to this mutator, so no other can resume them.
    mutator: *const Mutator,
}

impl Coroutine {
    /// References that `body` captures by value are kept alive by [`trace`](Self::trace).
    pub fn new(body: impl FnOnce() + 'static) -> Coroutine {
        Coroutine {
            status: Cell::new(Status::Fresh),
            // The copy moves the captures out of the box and onto the stack, where they are scanned.
            body: RefCell::new(Some(Box::new(move || black_box(body)()))),
            context: RefCell::new(None),
            segments: RefCell::default(),
            yielder: Cell::new(ptr::null()),
            ran_since_collection: Cell::new(true),
        }
    }

    #[inline]
    pub fn status(&self) -> Status {
        self.status.get()
    }

    /// Gives a fresh coroutine its stack now, so that [`resume`](Self::resume) cannot fail to.
    #[inline(always)]
    pub fn reserve_stack(&self, mutator: &Mutator) -> Result<(), StackOverflow> {
        let needs_one = self.status() == Status::Fresh && self.context.borrow().is_none();
        if needs_one { self.make_stack(mutator) } else { Ok(()) }
    }

    fn make_stack(&self, mutator: &Mutator) -> Result<(), StackOverflow> {
        let pool = Arc::clone(&mutator.heap.segments);
        let segment = pool.take(SLAB_SEGMENT_BYTES).ok_or(StackOverflow)?;
        let switch = Switch::with_stack(segment.bounds, |yielder, this| {
            // SAFETY: `resume` passes the coroutine, which stays in place while it has frames.
            let this: &Coroutine = unsafe { &*this };
            this.yielder.set(yielder);
            this.body.take().expect("a fresh coroutine has a body")();
        });
        self.segments.replace(vec![segment]);
        self.context.replace(Some(Context { switch, pool, mutator }));
        mutator.charge(STACK_CHARGE);
        Ok(())
    }

    /// Runs the coroutine until it suspends or finishes. A panic in it continues in the caller.
    ///
    /// # Panics
    /// If it is neither fresh nor suspended, if another mutator started it, or if there is no
    /// address space for its stack.
    // Inlined, as are its callers: after a switch, the return from each frame is mispredicted.
    #[inline(always)]
    pub fn resume(&self, mutator: &Mutator) -> Resumed {
        let status = self.status();
        assert!(matches!(status, Status::Fresh | Status::Suspended), "cannot resume: {status:?}");
        assert!(mutator.is_running(), "coroutines can be resumed only inside `Mutator::run`");
        self.reserve_stack(mutator).expect("no address space is left for a coroutine");

        {
            let mut context = self.context.borrow_mut();
            let context = context.as_mut().expect("the stack is reserved");
            assert!(ptr::eq(context.mutator, mutator), "another mutator started this coroutine");
            mutator.publish(stack_pointer() - SWITCH_BYTES);
            let (resumer, floor) = self.mount(mutator);
            let outcome = Cell::new(Status::Finished);
            let _unmount = Finally(|| self.unmount(mutator, resumer, floor, outcome.get()));
            if context.switch.resume(self).as_yield().is_some() {
                outcome.set(Status::Suspended);
            }
        }
        if self.status() == Status::Suspended {
            return Resumed::Suspended;
        }
        self.discard();
        Resumed::Finished
    }

    /// Finishes the coroutine without running or unwinding it, and frees its stack.
    ///
    /// # Panics
    /// If it is running or resuming.
    pub fn discard(&self) {
        let status = self.status();
        assert!(
            !matches!(status, Status::Running | Status::Resuming),
            "cannot discard: {status:?}"
        );
        self.release();
    }

    /// Reports what the coroutine's stack refers to.
    pub fn trace(&self, tracer: &mut Tracer) {
        if !self.ran_since_collection.replace(false) && !tracer.is_full() {
            return;
        }
        if let Some(body) = self.body.borrow().as_deref() {
            let start = ptr::from_ref(body).cast::<u8>() as usize;
            // SAFETY: this is the closure's own memory.
            unsafe { tracer.scan(start..start + size_of_val(body)) };
        }
        for segment in self.segments.borrow().iter() {
            // SAFETY: a segment is mapped while it is owned.
            unsafe { tracer.scan(segment.live()) };
        }
    }

    /// Returns the resumer, and how many of the mutator's segments are not this coroutine's.
    #[inline]
    fn mount(&self, mutator: &Mutator) -> (*const Coroutine, usize) {
        let floor = mutator.segments.borrow().len();
        move_segments(&mut self.segments.borrow_mut(), 0, &mut mutator.segments.borrow_mut());
        mutator.update_stack_limit();
        mutator.set_coroutine_status(Status::Resuming);
        self.status.set(Status::Running);
        (mutator.coroutine.replace(self), floor)
    }

    #[inline]
    fn unmount(&self, mutator: &Mutator, resumer: *const Coroutine, floor: usize, status: Status) {
        move_segments(&mut mutator.segments.borrow_mut(), floor, &mut self.segments.borrow_mut());
        mutator.update_stack_limit();
        mutator.coroutine.set(resumer);
        mutator.set_coroutine_status(Status::Running);
        self.status.set(status);
        if status == Status::Finished {
            mutator.heap.segments.give(self.segments.take());
        }
        // The stack counts as part of the object, and has been written to.
        self.ran_since_collection.set(true);
        mutator.write_barrier(ptr::from_ref(self).cast());
    }

    fn release(&self) {
        self.status.set(Status::Finished);
        self.body.take();
        if let Some(mut context) = self.context.take() {
            // SAFETY: the frames are never run again, and leaking what they own is allowed.
            unsafe { context.switch.force_reset() };
            context.pool.give(self.segments.take());
        }
    }
}

/// Moves those from `start` on, which is nearly always just one.
#[inline(always)]
fn move_segments(from: &mut Vec<Segment>, start: usize, to: &mut Vec<Segment>) {
    if from.len() == start + 1
        && let Some(only) = from.pop()
    {
        to.push(only);
    } else {
        to.extend(from.drain(start..));
    }
}

impl Drop for Coroutine {
    fn drop(&mut self) {
        self.release();
    }
}

impl Mutator {
    /// Returns from the innermost [`Coroutine::resume`], and continues here at the next one.
    ///
    /// # Panics
    /// If no coroutine is running.
    #[inline(always)]
    pub fn suspend(&self) {
        assert!(self.in_coroutine(), "cannot suspend outside a coroutine");
        self.publish(stack_pointer() - SWITCH_BYTES);
        // SAFETY: a running coroutine is borrowed by `resume`, and its yielder is on its stack.
        unsafe { (*(*self.coroutine.get()).yielder.get()).suspend(()) };
    }

    /// Whether [`suspend`](Self::suspend) can be called.
    #[inline]
    pub fn in_coroutine(&self) -> bool {
        self.is_running() && !self.coroutine.get().is_null()
    }

    #[inline]
    fn set_coroutine_status(&self, status: Status) {
        // SAFETY: a running coroutine is borrowed by `resume`.
        if let Some(coroutine) = unsafe { self.coroutine.get().as_ref() } {
            coroutine.status.set(status);
        }
    }
}
