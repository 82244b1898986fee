//! Units: the trees that were built together, and die together.

use std::cell::RefCell;
use std::marker::PhantomData;

use bumpalo::Bump;
use lagotto_stage::{Memory, Shape, Stage, Tracer};

use crate::memory::note_store;
use crate::thread::Thread;
use crate::{Gc, charge_memory};

/// A heap object that owns an arena of nodes. Its functions keep it alive.
#[derive(Default)]
pub struct Unit {
    bump: Bump,
    building: parking_lot::ReentrantMutex<()>,
    /// The allocations that hold references or need dropping.
    tracked: RefCell<Vec<Tracked>>,
}

struct Tracked {
    start: *mut u8,
    count: usize,
    trace: unsafe fn(*mut u8, usize, &mut Tracer),
    drop: unsafe fn(*mut u8, usize),
}

/// Allocates a unit's nodes. `'a` is the life of the unit.
#[derive(Clone, Copy)]
pub struct Arena<'a> {
    pub(crate) unit: Gc<Unit>,
    life: Life<'a>,
}

/// Invariant, so that no node can borrow from anything that lives less long.
pub(crate) type Life<'a> = PhantomData<fn(&'a ()) -> &'a ()>;

impl Unit {
    /// Builds trees. Nothing is collected meanwhile, so the builder may keep references anywhere.
    /// It cannot suspend the running coroutine.
    pub fn build<R>(builder: impl for<'a> FnOnce(Arena<'a>) -> R) -> R {
        Unit::extend(Gc::pinned(Unit::default()), builder)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bump.allocated_bytes()
    }

    pub(crate) fn extend<'a, R>(unit: Gc<Unit>, builder: impl FnOnce(Arena<'a>) -> R) -> R {
        let thread = Thread::current();
        let _alone = thread.mutator.blocking(|| unit.building.lock());
        let before = unit.bump.allocated_bytes();
        let built = thread.mutator.without_collection(|| {
            // First, so that it also covers a builder that panics.
            note_store(&*unit);
            thread.without_suspension(|| builder(Arena { unit, life: PhantomData }))
        });
        charge_memory(unit, unit.bump.allocated_bytes() - before);
        built
    }
}

impl<'a> Arena<'a> {
    pub fn node<T: Stage + 'a>(self, node: T) -> &'a T {
        &self.list([node])[0]
    }

    pub fn list<T: Stage + 'a>(
        self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> &'a [T] {
        let items = std::ptr::from_mut(self.unit.bump.alloc_slice_fill_iter(items));
        if T::TRACES || std::mem::needs_drop::<T>() {
            self.unit.tracked.borrow_mut().push(Tracked {
                start: items.cast(),
                count: items.len(),
                // SAFETY: it is called with this allocation, while the world is stopped.
                trace: |start, count, tracer| unsafe {
                    (*items_at::<T>(start, count)).trace(tracer)
                },
                // SAFETY: it is called with this allocation, once.
                drop: |start, count| unsafe { items_at::<T>(start, count).drop_in_place() },
            });
        }
        // SAFETY: `'a` reaches only as far as functions that keep the unit alive.
        unsafe { &*items }
    }

    pub fn text(self, text: &str) -> &'a str {
        // SAFETY: as in `list`.
        unsafe { &*std::ptr::from_ref(self.unit.bump.alloc_str(text)) }
    }
}

fn items_at<T>(start: *mut u8, count: usize) -> *mut [T] {
    std::ptr::slice_from_raw_parts_mut(start.cast(), count)
}

impl Drop for Unit {
    fn drop(&mut self) {
        for Tracked { start, count, drop, .. } in self.tracked.take().into_iter().rev() {
            // SAFETY: the allocation is the one it was tracked with.
            unsafe { drop(start, count) };
        }
    }
}

// SAFETY: staged code sees nothing of it, and each node that holds references is traced.
unsafe impl Stage for Unit {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        let tracer = &mut Tracer { heap: tracer.heap, pins: true };
        for &Tracked { start, count, trace, .. } in self.tracked.get_mut().iter() {
            // SAFETY: the allocation is the one it was tracked with.
            unsafe { trace(start, count, tracer) };
        }
    }
}
