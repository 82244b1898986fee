//! When to collect, and how much.

use crate::Config;
use crate::platform::available_memory;

/// The nursery starts here, within the processor's caches, and returns while little survives.
const MIN_NURSERY: usize = 1 << 20;
/// Past this size it grows only to a few times the old objects, and to a part of the limit.
const LARGE_NURSERY: usize = 32 << 20;
const MAX_NURSERY: usize = 256 << 20;
/// What may be allocated between collections at the limit, so that a handler can make progress.
const NURSERY_AT_LIMIT: usize = 256 << 10;
/// The old objects may grow by this much before a full collection, however few they are.
const MIN_OLD_GROWTH: usize = 8 << 20;
/// Dead old objects wait for their finalizers and chop up the runs that allocation bumps through,
/// so a full collection also comes after allocating this many times the heap's size.
const AGEING_FACTOR: usize = 256;

/// Under stress, one allocation pays for tracing about so many bytes in a minor collection...
const STRESS_MINOR_BYTES: usize = 8 << 10;
/// ... and so many in a full one.
const STRESS_FULL_BYTES: usize = 256;
/// Under stress, collections come one allocation further apart after each so many, so that long
/// programs end.
const STRESS_EASING: u64 = 10_000;

pub struct Policy {
    pub limit: usize,
    /// Those of the old bytes that do not count towards the limit.
    pub exempt_bytes: usize,
    /// Room between old objects that only a full collection makes usable.
    pub stranded_bytes: usize,
    /// Allocated or charged since the last collection.
    pub young_bytes: usize,
    /// Old objects and what is charged to them.
    old_bytes: usize,
    nursery: usize,
    /// A full collection is due when `old_bytes` passes this.
    full_threshold: usize,
    allocated_since_full: usize,
    stress: Option<Stress>,
}

struct Stress {
    random: u64,
    collections: u64,
    /// Allocations from one collection to the next.
    interval: usize,
    allocations_until_full: usize,
}

impl Policy {
    pub fn new(config: &Config) -> Policy {
        let limit = config.max_bytes.unwrap_or_else(|| available_memory() / 2);
        Policy {
            limit,
            exempt_bytes: 0,
            stranded_bytes: 0,
            young_bytes: 0,
            old_bytes: 0,
            nursery: MIN_NURSERY,
            full_threshold: MIN_OLD_GROWTH.min(limit),
            allocated_since_full: 0,
            stress: config.stress.then_some(Stress {
                random: config.seed,
                collections: 0,
                interval: 1,
                allocations_until_full: 8,
            }),
        }
    }

    fn ceiling(&self) -> usize {
        self.limit.saturating_add(self.exempt_bytes)
    }

    /// Whether to collect before allocating `bytes` more.
    pub fn wants_collection(&self, bytes: usize) -> bool {
        let room = self.ceiling().saturating_sub(self.old_bytes).max(NURSERY_AT_LIMIT);
        self.young_bytes.saturating_add(bytes) > self.nursery.min(room)
    }

    pub fn wants_full_collection(&self) -> bool {
        self.old_bytes + self.stranded_bytes > self.full_threshold
            || self.allocated_since_full / AGEING_FACTOR > self.old_bytes.max(self.nursery)
            || self.stress.as_ref().is_some_and(|stress| stress.allocations_until_full == 0)
    }

    /// Whether the limit leaves room for `bytes` beside the old objects.
    pub fn fits(&self, bytes: usize) -> bool {
        self.old_bytes.saturating_add(bytes) <= self.ceiling()
    }

    pub fn wants_everything_moved(&mut self) -> bool {
        self.stress.as_mut().is_some_and(|stress| stress.below(2) == 0)
    }

    /// The allocations until the next collection under stress.
    pub fn stress_interval(&self) -> usize {
        self.stress.as_ref().map_or(0, |stress| stress.interval)
    }

    /// The free memory that will be in use again by the next full collection.
    pub fn headroom(&self) -> usize {
        self.full_threshold.saturating_sub(self.old_bytes) + self.nursery
    }

    /// `root_bytes` is the size of the stacks and dirty cards that the collection went through.
    pub fn record_collection(&mut self, full: bool, old_bytes: usize, root_bytes: usize) {
        let survived = old_bytes.saturating_sub(self.old_bytes);
        if full {
            self.nursery = self.nursery.min(old_bytes.saturating_mul(4)).max(MIN_NURSERY);
            let growth = old_bytes.max(MIN_OLD_GROWTH).max(self.nursery);
            self.full_threshold = old_bytes.saturating_add(growth).min(self.ceiling());
            self.allocated_since_full = 0;
        } else {
            self.allocated_since_full = self.allocated_since_full.saturating_add(self.young_bytes);
            self.resize_nursery(survived + root_bytes / 4);
        }
        // Every minor collection reads all stacks, and a card for every 128 bytes of the heap.
        self.nursery = self.nursery.max(root_bytes).max(old_bytes / 16);
        (self.old_bytes, self.young_bytes) = (old_bytes, 0);
        if let Some(stress) = &mut self.stress {
            stress.record_collection(full, old_bytes, root_bytes);
        }
    }

    fn resize_nursery(&mut self, traced_bytes: usize) {
        if traced_bytes > self.nursery / 32 {
            self.nursery *= 2;
        } else if traced_bytes < self.nursery / 256 {
            self.nursery -= self.nursery / 8;
        }
        let most = (4 * self.old_bytes).min(self.limit / 8).clamp(LARGE_NURSERY, MAX_NURSERY);
        self.nursery = self.nursery.clamp(MIN_NURSERY, most);
    }
}

impl Stress {
    fn record_collection(&mut self, full: bool, old_bytes: usize, root_bytes: usize) {
        self.collections += 1;
        let easing = (self.collections / STRESS_EASING) as usize;
        self.allocations_until_full = match full {
            true => self.below(32 * (1 + easing) + (old_bytes + root_bytes) / STRESS_FULL_BYTES),
            false => self.allocations_until_full.saturating_sub(self.interval),
        };
        let traced_bytes = root_bytes + old_bytes / 256;
        self.interval = 1 + self.below(1 + easing + traced_bytes / STRESS_MINOR_BYTES);
    }

    /// SplitMix64.
    fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) as usize % bound
    }
}
