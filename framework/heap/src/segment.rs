//! The memory of stacks.

use std::ops::Range;

use corosensei::stack::{Stack, StackPointer};
use parking_lot::Mutex;

use crate::layout::STACK_MARGIN;
use crate::platform::{self, Mapping, PAGE_BYTES};

/// A coroutine's first segment. These are cut from slabs, as a process may have only about 65,000
/// mappings. All other segments are larger, and are mappings of their own.
pub const SLAB_SEGMENT_BYTES: usize = 128 << 10;
const SLAB_BYTES: usize = 32 * SLAB_SEGMENT_BYTES;
/// So many idle slab segments keep their memory.
const MAX_WARM_SLAB_SEGMENTS: usize = 512;
/// Idle segments of other sizes are kept up to this total, and unmapped beyond it.
const MAX_POOLED_BYTES: usize = 32 << 20;

/// A piece of stack, whose lowest page is a guard.
pub struct Segment {
    pub bounds: Bounds,
    /// Where the live part begins, while execution is elsewhere or the mutator is parked.
    pub published: usize,
    /// The size of this segment and of the earlier ones of the same thread or coroutine.
    pub total_bytes: usize,
    /// `None` for a part of a slab.
    mapping: Option<Mapping>,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    low: usize,
    high: usize,
}

#[derive(Default)]
pub struct SegmentPool {
    idle: Mutex<Idle>,
    collector_stack: Mutex<Option<Segment>>,
}

#[derive(Default)]
struct Idle {
    slabs: Vec<Mapping>,
    /// The part of the last slab that has never been handed out.
    unused: Range<usize>,
    /// Slab segments that still have their memory.
    warm: Vec<Bounds>,
    cold: Vec<Bounds>,
    mapped: Vec<Segment>,
}

impl Bounds {
    #[inline]
    pub fn bytes(self) -> usize {
        self.high - self.low
    }

    #[inline]
    pub fn usable(self) -> Range<usize> {
        self.low + PAGE_BYTES..self.high
    }

    /// The stack pointer below which the stack counts as low.
    #[inline]
    pub fn stack_limit(self) -> usize {
        self.usable().start + STACK_MARGIN
    }
}

// SAFETY: the bounds are page-aligned and enclose writable memory, which their segment keeps mapped.
// Where the guard page is missing, the stack limit stands in for it.
unsafe impl Stack for Bounds {
    #[inline]
    fn base(&self) -> StackPointer {
        StackPointer::new(self.high).expect("nothing is mapped at address zero")
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        StackPointer::new(self.low).expect("nothing is mapped at address zero")
    }
}

impl Segment {
    fn new(bounds: Bounds, mapping: Option<Mapping>) -> Segment {
        Segment { bounds, published: bounds.high, total_bytes: bounds.bytes(), mapping }
    }

    fn map(bytes: usize) -> Option<Segment> {
        let mapping = Mapping::new(bytes)?;
        let Range { start: low, end: high } = mapping.range();
        mapping.use_huge_pages(false);
        // SAFETY: the mapping is new.
        unsafe { platform::guard(low, true) };
        Some(Segment::new(Bounds { low, high }, Some(mapping)))
    }

    pub fn live(&self) -> Range<usize> {
        self.published..self.bounds.high
    }
}

impl SegmentPool {
    /// A segment of exactly `bytes`, unless the system is out of address space.
    pub fn take(&self, bytes: usize) -> Option<Segment> {
        let mut idle = self.idle.lock();
        if bytes == SLAB_SEGMENT_BYTES {
            return Some(Segment::new(idle.take_from_slab()?, None));
        }
        match idle.mapped.iter().rposition(|segment| segment.bounds.bytes() == bytes) {
            Some(index) => Some(idle.mapped.swap_remove(index)),
            None => Segment::map(bytes),
        }
    }

    pub fn give(&self, segments: impl IntoIterator<Item = Segment>) {
        for segment in segments {
            self.idle.lock().add(segment);
        }
    }

    /// Runs `f` on a stack that is never scanned, or in place if there is no room for one.
    pub fn on_collector_stack(&self, bytes: usize, f: impl FnOnce()) {
        let mut stack = self.collector_stack.lock();
        if stack.is_none() {
            *stack = Segment::map(bytes);
        }
        match &*stack {
            Some(segment) => corosensei::on_stack(segment.bounds, f),
            None => f(),
        }
    }
}

impl Idle {
    fn take_from_slab(&mut self) -> Option<Bounds> {
        if let Some(bounds) = self.warm.pop().or_else(|| self.cold.pop()) {
            return Some(bounds);
        }
        if self.unused.is_empty() {
            let slab = Mapping::new(SLAB_BYTES)?;
            slab.use_huge_pages(false);
            self.unused = slab.range();
            self.slabs.push(slab);
        }
        let low = self.unused.start;
        self.unused.start += SLAB_SEGMENT_BYTES;
        // SAFETY: this part of the slab has never been used.
        unsafe { platform::guard(low, false) };
        Some(Bounds { low, high: self.unused.start })
    }

    fn add(&mut self, segment: Segment) {
        let bounds = segment.bounds;
        if segment.mapping.is_none() {
            if self.warm.len() < MAX_WARM_SLAB_SEGMENTS {
                return self.warm.push(bounds);
            }
            // SAFETY: nothing runs on the segment any more.
            unsafe { platform::discard(bounds.usable()) };
            return self.cold.push(bounds);
        }
        // The largest go first: they hold the most memory, and are needed least often.
        self.mapped.push(segment);
        while self.mapped.iter().map(|idle| idle.bounds.bytes()).sum::<usize>() > MAX_POOLED_BYTES {
            self.mapped.sort_unstable_by_key(|idle| idle.bounds.bytes());
            self.mapped.pop();
        }
    }
}
