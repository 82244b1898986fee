//! The heap that mutators share.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::Ref;
use crate::collector::Collector;
use crate::registry::Associations;
use crate::roots::RootTable;
use crate::segment::SegmentPool;
use crate::world::World;

#[derive(Clone, Debug)]
pub struct Config {
    /// The limit on live objects and what is charged to them. `None` is half of the memory that
    /// the machine, the control group and the address-space limit allow.
    pub max_bytes: Option<usize>,
    /// Whether what is charged to objects comes on top of that limit.
    pub exempts_charges: bool,
    /// The limit on the stack of each thread and each coroutine.
    pub max_stack_bytes: usize,
    /// Collect at every allocation, at first, and less often as collections get dearer. Mix in
    /// full and compacting collections, poison freed cells, and check each traced reference.
    pub stress: bool,
    /// Seeds the choices that `stress` makes.
    pub seed: u64,
    /// Print a line on stderr for each collection.
    pub trace: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    /// All cells ever allocated. It lags a little behind mutators running on other threads.
    pub allocated_bytes: u64,
    /// What `allocated_bytes` was at the last collection.
    pub allocated_at_collection: u64,
    /// Minor and full ones together.
    pub collections: u64,
    pub full_collections: u64,
    /// What the last collection kept, with the bytes charged to it.
    pub live_bytes: usize,
    /// The memory that blocks took up after the last collection.
    pub resident_bytes: usize,
    pub pause_seconds: f64,
    pub longest_pause_seconds: f64,
}

/// A collected heap. Dropping it runs the remaining `drop`s and frees all of its memory.
pub struct Heap {
    pub(crate) config: Config,
    pub(crate) world: World,
    /// Held for a whole collection. The other locks are free when `drop`s run.
    pub(crate) collector: Mutex<Collector>,
    pub(crate) roots: Arc<Mutex<RootTable>>,
    pub(crate) associations: Mutex<Associations>,
    pub(crate) segments: Arc<SegmentPool>,
    pub(crate) totals: Mutex<Statistics>,
    pub(crate) allocated_bytes: AtomicU64,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            max_bytes: None,
            exempts_charges: false,
            max_stack_bytes: 400 << 20,
            stress: false,
            seed: 0,
            trace: false,
        }
    }
}

impl Heap {
    pub fn new(config: Config) -> Arc<Heap> {
        Arc::new(Heap {
            world: World::default(),
            collector: Mutex::new(Collector::new(&config)),
            roots: Arc::default(),
            associations: Mutex::default(),
            segments: Arc::default(),
            totals: Mutex::default(),
            allocated_bytes: AtomicU64::new(0),
            config,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The limit in force.
    pub fn max_bytes(&self) -> usize {
        self.collector.lock().policy.limit
    }

    pub fn statistics(&self) -> Statistics {
        let unreported = self.world.unreported_bytes_of_this_thread();
        let allocated_bytes = self.allocated_bytes.load(Relaxed) + unreported as u64;
        Statistics { allocated_bytes, ..*self.totals.lock() }
    }

    /// Makes every mutator's next poll report `interrupted`, even if it is not attached now.
    pub fn interrupt_all(&self) {
        self.world.interrupt_all();
    }

    /// Lets a stack word inside `range`, such as a return address into machine code, keep `owner`
    /// alive. The association ends when the owner dies, before its `drop` runs.
    ///
    /// The owner must be alive and of a pinned kind. Ranges must not overlap.
    pub fn associate(&self, range: Range<usize>, owner: Ref) {
        self.associations.lock().insert(range, owner);
    }
}

impl Statistics {
    /// Counts a collection, and returns its number.
    pub(crate) fn record(&mut self, full: bool, live: usize, resident: usize, pause: f64) -> u64 {
        self.collections += 1;
        self.full_collections += u64::from(full);
        (self.live_bytes, self.resident_bytes) = (live, resident);
        self.pause_seconds += pause;
        self.longest_pause_seconds = self.longest_pause_seconds.max(pause);
        self.collections
    }
}
