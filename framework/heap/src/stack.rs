//! Segmented stacks: a mutator's stack is a list of segments, and grows when its check fails.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use crate::layout::STACK_MARGIN;
use crate::mutator::Finally;
use crate::platform::{PAGE_BYTES, stack_pointer, with_saved_registers};
use crate::segment::Segment;
use crate::{Mutator, Tracer};

const FIRST_SEGMENT_BYTES: usize = 1 << 20;
const MIN_SEGMENT_BYTES: usize = 256 << 10;
const MAX_SEGMENT_BYTES: usize = 32 << 20;

/// The stack has reached [`Config::max_stack_bytes`](crate::Config::max_stack_bytes), or the
/// system has no address space for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackOverflow;

impl fmt::Display for StackOverflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stack overflow")
    }
}

impl std::error::Error for StackOverflow {}

impl Mutator {
    /// Whether less than [`STACK_MARGIN`] is left of the current segment.
    #[inline(always)]
    pub fn stack_is_low(&self) -> bool {
        stack_pointer() < self.stack_limit.get()
    }

    /// The size of the segments in use by the running thread or coroutine.
    #[inline]
    pub fn stack_bytes(&self) -> usize {
        self.segments.borrow().last().map_or(0, |segment| segment.total_bytes)
    }

    /// Runs `f` on a further segment.
    pub fn grow_stack<R>(&self, f: impl FnOnce() -> R) -> Result<R, StackOverflow> {
        self.run(|| Ok(self.on_segment(self.next_segment()?, f)))
    }

    /// Runs `f` with at least `bytes` of stack above the limit, even past `max_stack_bytes`.
    ///
    /// # Panics
    /// If the system has no address space for that.
    pub fn with_stack<R>(&self, bytes: usize, f: impl FnOnce() -> R) -> R {
        self.run(|| {
            if stack_pointer().saturating_sub(self.stack_limit.get()) >= bytes {
                return f();
            }
            // One page is the guard, and one holds the frames that lead to `f`.
            let bytes = (bytes + STACK_MARGIN + 2 * PAGE_BYTES).next_power_of_two();
            self.on_segment(self.take_segment_anyway(bytes), f)
        })
    }

    #[inline]
    pub(crate) fn is_on_own_stack(&self) -> bool {
        let segments = self.segments.borrow();
        segments.last().is_some_and(|segment| segment.bounds.usable().contains(&stack_pointer()))
    }

    /// Runs `f` on a new segment, coming from a stack that is not this mutator's.
    ///
    /// `left_silently` says that a segment in use was left without being published, as when the
    /// guest calls another engine, which calls back. All of that segment then counts as live.
    pub(crate) fn on_entry_segment<R>(&self, left_silently: bool, f: impl FnOnce() -> R) -> R {
        if left_silently && let Some(segment) = self.segments.borrow_mut().last_mut() {
            segment.published = segment.bounds.usable().start;
        }
        let allowed = 1 << self.heap.config.max_stack_bytes.max(1).ilog2();
        self.switch_to(self.take_segment_anyway(FIRST_SEGMENT_BYTES.min(allowed)), f)
    }

    /// Records where the live part of the current segment begins.
    #[inline]
    pub(crate) fn publish(&self, sp: usize) {
        let mut segments = self.segments.borrow_mut();
        let segment = segments.last_mut().expect("a running mutator has a stack");
        let usable = segment.bounds.usable();
        // On another engine's stack it is unknown how much of this one is in use.
        segment.published = if usable.contains(&sp) { sp } else { usable.start };
    }

    pub(crate) fn published(&self) -> usize {
        self.segments.borrow().last().expect("a blocked mutator has a stack").published
    }

    /// Takes the limit from the innermost segment, without losing a request for a poll.
    #[inline]
    pub(crate) fn update_stack_limit(&self) {
        let limit = self.segments.borrow().last().map_or(0, |segment| segment.bounds.stack_limit());
        let previous = self.stack_limit.replace(limit);
        _ = self.poll_word.compare_exchange(previous, limit, Relaxed, Relaxed);
    }

    pub(crate) fn trace_stack(&self, tracer: &mut Tracer) {
        self.spare_words.get().into_iter().for_each(|word| tracer.maybe(word as usize));
        for segment in self.segments.borrow().iter() {
            // SAFETY: a segment in use is mapped.
            unsafe { tracer.scan(segment.live()) };
        }
    }

    #[inline]
    fn on_segment<R>(&self, segment: Segment, f: impl FnOnce() -> R) -> R {
        with_saved_registers(|sp| {
            self.publish(sp);
            self.switch_to(segment, f)
        })
    }

    /// The list owns the segment, not this frame: a discarded coroutine's frames never unwind.
    #[inline]
    fn switch_to<R>(&self, segment: Segment, f: impl FnOnce() -> R) -> R {
        let bounds = segment.bounds;
        self.push_segment(segment);
        let _pop = Finally(|| self.pop_segment());
        // The copy puts the captures on the new segment, where they are scanned.
        corosensei::on_stack(bounds, || std::hint::black_box(f)())
    }

    fn push_segment(&self, mut segment: Segment) {
        let below = self.segments.borrow().last().map_or(0, |segment| segment.total_bytes);
        segment.total_bytes = below + segment.bounds.bytes();
        self.segments.borrow_mut().push(segment);
        self.update_stack_limit();
    }

    fn pop_segment(&self) {
        let left = self.segments.borrow_mut().pop();
        self.update_stack_limit();
        self.heap.segments.give(self.spare.replace(left));
    }

    /// Twice the size of the current segment, or the largest power of two that is still allowed.
    fn next_segment(&self) -> Result<Segment, StackOverflow> {
        let segments = self.segments.borrow();
        let current = segments.last().expect("a running mutator has a stack");
        let allowed = self.heap.config.max_stack_bytes.saturating_sub(current.total_bytes);
        if allowed < MIN_SEGMENT_BYTES {
            return Err(StackOverflow);
        }
        let bytes = (2 * current.bounds.bytes()).min(MAX_SEGMENT_BYTES).min(1 << allowed.ilog2());
        self.take_segment(bytes).ok_or(StackOverflow)
    }

    fn take_segment(&self, bytes: usize) -> Option<Segment> {
        match self.spare.take() {
            Some(spare) if spare.bounds.bytes() == bytes => Some(spare),
            other => {
                self.heap.segments.give(other);
                self.heap.segments.take(bytes)
            }
        }
    }

    fn take_segment_anyway(&self, bytes: usize) -> Segment {
        self.take_segment(bytes.max(MIN_SEGMENT_BYTES))
            .expect("no address space is left for a stack")
    }
}
