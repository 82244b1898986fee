//! Allocation, and the bookkeeping that a mutator does without a lock.
//!
//! For each size class a mutator holds one block, and bumps through one run of its free cells.
//! It takes the collector's lock only for the next block, which is also when it may collect.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use crate::block::{BLOCK_BYTES, Block, is_marked, next_marked};
use crate::collector::Collector;
use crate::layout::{CLASS_COUNT, HEADER_BYTES, cell_bytes, size_class};
use crate::mutator::Urgency;
use crate::{Mutator, Ref};

/// Charges are reported to the collector in batches of this many bytes.
const CHARGE_BATCH: usize = 64 << 10;
/// A shorter list of remembered words is not searched for duplicates.
const MIN_DEDUPLICATED: usize = 1024;

/// What is left of the current run of free cells.
#[derive(Default)]
#[repr(C)]
pub struct Bump {
    pub cursor: Cell<usize>,
    pub limit: Cell<usize>,
}

/// Where the current run lies; only slow paths look.
#[derive(Default)]
pub struct Run {
    /// The cells from here to the cursor have not been counted.
    start: Cell<usize>,
    /// The end of the block's cells, or 0 if there is no block.
    block_end: Cell<usize>,
}

/// What the collector has not been told yet.
#[derive(Default)]
pub struct Pending {
    allocated_bytes: Cell<usize>,
    charged_bytes: Cell<usize>,
    drops: RefCell<Vec<Ref>>,
    charges: RefCell<Vec<(Ref, usize)>>,
    remembered: RefCell<Vec<usize>>,
}

/// What an allocation does when the heap is at its limit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtLimit {
    Fail,
    /// Allocates anyway, and has the next poll report exhaustion.
    Overshoot,
}

impl Mutator {
    /// A new object of any size, whose payload the caller must fill before the next safepoint.
    /// Past the heap's limit it still succeeds, and the next poll reports `exhausted`.
    #[inline(always)]
    pub fn allocate(&self, header: u64, payload_bytes: usize) -> Ref {
        let Some(class) = size_class(payload_bytes) else {
            return self.allocate_large_anyway(header, payload_bytes, false);
        };
        let cell = self.bump(class).unwrap_or_else(|| self.allocate_slow(class).as_ptr() as usize);
        initialize(cell, header)
    }

    /// Like [`allocate`](Self::allocate), with a zeroed payload.
    #[inline]
    pub fn allocate_zeroed(&self, header: u64, payload_bytes: usize) -> Ref {
        match size_class(payload_bytes) {
            Some(_) => zero(self.allocate(header, payload_bytes), payload_bytes),
            None => self.allocate_large_anyway(header, payload_bytes, true),
        }
    }

    /// Like [`allocate`](Self::allocate), but `None` if a full collection leaves no room.
    #[inline]
    pub fn try_allocate(&self, header: u64, payload_bytes: usize) -> Option<Ref> {
        let Some(class) = size_class(payload_bytes) else {
            return self.allocate_large(header, payload_bytes, false, AtLimit::Fail);
        };
        let cell = self.bump(class).or_else(|| self.refill(class, AtLimit::Fail))?;
        Some(initialize(cell, header))
    }

    /// Like [`try_allocate`](Self::try_allocate), with a zeroed payload.
    #[inline]
    pub fn try_allocate_zeroed(&self, header: u64, payload_bytes: usize) -> Option<Ref> {
        match size_class(payload_bytes) {
            Some(_) => Some(zero(self.try_allocate(header, payload_bytes)?, payload_bytes)),
            None => self.allocate_large(header, payload_bytes, true, AtLimit::Fail),
        }
    }

    /// Allocates a cell after the bump has failed, and returns the address for its header.
    #[cold]
    #[inline(never)]
    pub fn allocate_slow(&self, class: usize) -> NonNull<u8> {
        let cell = self.refill(class, AtLimit::Overshoot);
        cell.and_then(|cell| NonNull::new(cell as *mut u8))
            .unwrap_or_else(|| out_of_address_space(BLOCK_BYTES))
    }

    /// Has the `drop` of the object's kind run when it dies. Call it at most once for an object.
    #[inline]
    pub fn register_drop(&self, object: Ref) {
        debug_assert!(self.is_running());
        self.pending.drops.borrow_mut().push(object);
    }

    /// Counts Rust-owned bytes towards the next collection. It is not a safepoint.
    #[inline]
    pub fn charge(&self, bytes: usize) {
        if !self.is_running() {
            let policy = &mut self.heap.collector.lock().policy;
            policy.young_bytes = policy.young_bytes.saturating_add(bytes);
            return;
        }
        self.pending.charged_bytes.update(|charged| charged.saturating_add(bytes));
        if self.pending.charged_bytes.get() >= CHARGE_BATCH {
            self.report_charges();
        }
    }

    /// Like [`charge`](Self::charge), and counts the bytes towards the limit while `object` lives.
    /// Charges to one object add up.
    #[inline]
    pub fn charge_object(&self, object: Ref, bytes: usize) {
        debug_assert!(self.is_running());
        self.pending.charges.borrow_mut().push((object, bytes));
        self.charge(bytes);
    }

    /// Keeps what `word` points into alive and in place through the next minor collection. It is
    /// the write barrier for Rust-owned memory that an object traces.
    pub fn remember(&self, word: usize) {
        if !self.is_running() {
            return self.heap.collector.lock().remembered.push(word);
        }
        push_remembered(&mut self.pending.remembered.borrow_mut(), word);
    }

    /// The allocated bytes that the heap's total lacks.
    pub(crate) fn unreported_bytes(&self) -> usize {
        let open = self.bumps.iter().zip(&self.runs);
        let open: usize = open.map(|(bump, run)| bump.cursor.get() - run.start.get()).sum();
        open + self.pending.allocated_bytes.get()
    }

    /// Gives up all blocks and tells the collector everything. The next allocation is slow.
    pub(crate) fn hand_over(&self, collector: &mut Collector) {
        for class in 0..CLASS_COUNT {
            if let Some(block) = self.release_block(class) {
                collector.blocks.give_back(class, block);
            }
        }
        self.report_bytes(collector);
        let Pending { drops, charges, remembered, .. } = &self.pending;
        collector.drops.extend(drops.borrow_mut().drain(..).map(|object| (object, ())));
        collector.charged_bytes += charges.borrow().iter().map(|(_, bytes)| bytes).sum::<usize>();
        collector.charges.extend(charges.borrow_mut().drain(..));
        for word in remembered.borrow_mut().drain(..) {
            push_remembered(&mut collector.remembered, word);
        }
    }

    #[inline(always)]
    fn bump(&self, class: usize) -> Option<usize> {
        let bump = &self.bumps[class];
        let cell = bump.cursor.get();
        let next = cell + cell_bytes(class);
        if next > bump.limit.get() {
            return None;
        }
        bump.cursor.set(next);
        Some(cell)
    }

    #[inline(never)]
    fn refill(&self, class: usize, at_limit: AtLimit) -> Option<usize> {
        self.prepare_slow_path();
        loop {
            if let Some(cell) = self.bump(class) {
                return Some(cell);
            }
            if !self.find_run(class) {
                self.release_block(class);
                let take = |collector: &mut Collector| collector.blocks.take_small(class);
                let block = self.acquire(0, at_limit, take)?;
                self.runs[class].block_end.set(block.cells_end());
                self.set_run(class, block.fresh().end, block.fresh().end);
            }
        }
    }

    fn prepare_slow_path(&self) {
        assert!(self.is_running(), "objects can be allocated only inside `Mutator::run`");
        if self.heap.config.stress {
            self.stress_countdown.update(|left| left.saturating_sub(1));
            if self.stress_countdown.get() == 0 {
                let full = self.heap.collector.lock().policy.wants_full_collection();
                self.try_collect(full, Urgency::Routine);
            }
        }
    }

    /// Moves on to the block's next run of free cells, if it has one.
    fn find_run(&self, class: usize) -> bool {
        let (bytes, end) = (cell_bytes(class), self.runs[class].block_end.get());
        let mut start = self.bumps[class].cursor.get();
        while start < end && is_marked(start) {
            start += bytes;
        }
        let limit = match start < end {
            false => start,
            // Runs of one cell bring every allocation to the slow path.
            true if self.heap.config.stress => start + bytes,
            true => next_marked(start, end),
        };
        self.set_run(class, start, limit);
        start < limit
    }

    fn set_run(&self, class: usize, start: usize, limit: usize) {
        let bump = &self.bumps[class];
        let used = bump.cursor.replace(start) - self.runs[class].start.replace(start);
        self.pending.allocated_bytes.update(|bytes| bytes + used);
        bump.limit.set(limit);
    }

    /// Lets go of a class's block, and records in it how far allocation came.
    fn release_block(&self, class: usize) -> Option<Block> {
        let block = Block::containing(self.runs[class].block_end.take().checked_sub(1)?);
        block.set_fresh(block.fresh().start..self.bumps[class].cursor.get());
        self.set_run(class, 0, 0);
        Some(block)
    }

    #[inline(never)]
    fn allocate_large_anyway(&self, header: u64, payload_bytes: usize, zeroed: bool) -> Ref {
        self.allocate_large(header, payload_bytes, zeroed, AtLimit::Overshoot)
            .unwrap_or_else(|| out_of_address_space(payload_bytes))
    }

    #[inline(never)]
    fn allocate_large(
        &self,
        header: u64,
        payload_bytes: usize,
        zeroed: bool,
        at_limit: AtLimit,
    ) -> Option<Ref> {
        self.prepare_slow_path();
        let bytes = payload_bytes.checked_add(HEADER_BYTES)?.checked_next_multiple_of(8)?;
        let footprint = bytes.checked_next_multiple_of(BLOCK_BYTES)?;
        let taken = self.acquire(footprint, at_limit, |collector| {
            let taken = collector.blocks.take_large(bytes)?;
            collector.policy.young_bytes += footprint;
            Some(taken)
        })?;
        self.heap.allocated_bytes.fetch_add(bytes as u64, Relaxed);
        let object = initialize(taken.block.start(), header);
        Some(if zeroed && !taken.is_zeroed { zero(object, payload_bytes) } else { object })
    }

    /// Calls `take` under the lock, after the collections that it takes to make room for `bytes`.
    fn acquire<T>(
        &self,
        bytes: usize,
        at_limit: AtLimit,
        mut take: impl FnMut(&mut Collector) -> Option<T>,
    ) -> Option<T> {
        self.join_collection();
        let mut collector = self.heap.collector.lock();
        self.report_bytes(&mut collector);
        let mut is_fully_collected = false;
        let is_due = collector.policy.wants_collection(bytes);
        if is_due {
            let full = collector.policy.wants_full_collection() || !collector.policy.fits(bytes);
            drop(collector);
            is_fully_collected = self.try_collect(full, Urgency::Routine) && full;
            collector = self.heap.collector.lock();
        }
        // A heap that is known to be too full still gets a small nursery for error handlers.
        let has_grace = !is_due && at_limit == AtLimit::Overshoot;
        if (has_grace || collector.policy.fits(bytes))
            && let Some(taken) = take(&mut collector)
        {
            return Some(taken);
        }

        if !is_fully_collected {
            drop(collector);
            is_fully_collected = self.try_collect(true, Urgency::Required);
            collector = self.heap.collector.lock();
        }
        if collector.policy.fits(bytes)
            && let Some(taken) = take(&mut collector)
        {
            return Some(taken);
        }
        if at_limit == AtLimit::Fail {
            return None;
        }
        // With collection deferred, the limit is not known to be reached.
        if is_fully_collected {
            self.set_exhausted(true);
        }
        take(&mut collector).or_else(|| {
            collector.blocks.space.spend_reserve().then(|| take(&mut collector)).flatten()
        })
    }

    fn report_bytes(&self, collector: &mut Collector) {
        let allocated = self.pending.allocated_bytes.take();
        self.heap.allocated_bytes.fetch_add(allocated as u64, Relaxed);
        let young = &mut collector.policy.young_bytes;
        *young = young.saturating_add(allocated).saturating_add(self.pending.charged_bytes.take());
    }

    #[cold]
    fn report_charges(&self) {
        let mut collector = self.heap.collector.lock();
        self.report_bytes(&mut collector);
        if collector.policy.wants_collection(0) {
            // Without blocks, the next allocation takes the path that collects.
            self.hand_over(&mut collector);
        }
    }
}

#[inline(always)]
fn initialize(cell: usize, header: u64) -> Ref {
    // SAFETY: the cell has just been allocated, and is 8-aligned.
    unsafe { (cell as *mut u64).write(header) };
    Ref::from_cell(cell)
}

#[inline(always)]
fn zero(object: Ref, payload_bytes: usize) -> Ref {
    // SAFETY: the object has just been allocated with a payload of this size.
    unsafe { object.as_ptr().write_bytes(0, payload_bytes) };
    object
}

/// Removes duplicates before growing, as a loop may store for ever without allocating.
fn push_remembered(words: &mut Vec<usize>, word: usize) {
    if words.len() == words.capacity() && words.len() >= MIN_DEDUPLICATED {
        words.sort_unstable();
        words.dedup();
        words.reserve(words.len());
    }
    words.push(word);
}

fn out_of_address_space(bytes: usize) -> ! {
    handle_alloc_error(Layout::array::<u8>(bytes).expect("the object is impossibly large"))
}
