//! One collection, from roots to sweep, and the state that it works on.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::cards::Cards;
use crate::compact::compact;
use crate::policy::Policy;
use crate::registry::Registry;
use crate::sweep::Blocks;
use crate::tracer::Pass;
use crate::{Config, Heap, Mutator, Ref, Tracer};

/// A mark stack that has grown past this many entries is given back after a full collection.
const KEPT_MARK_STACK: usize = 64 << 10;

pub struct Collector {
    pub blocks: Blocks,
    pub cards: Cards,
    pub policy: Policy,
    pub drops: Registry<()>,
    /// Rust-owned bytes, by the object that owns them.
    pub charges: Registry<usize>,
    pub charged_bytes: usize,
    pub finalizers: Registry<()>,
    /// Resurrected objects whose finalizers have yet to run.
    pub finalizable: VecDeque<Ref>,
    /// Conservative roots of the next collection only, if that is a minor one.
    pub remembered: Vec<usize>,
    mark_stack: Vec<Ref>,
}

impl Collector {
    pub fn new(config: &Config) -> Collector {
        Collector {
            blocks: Blocks::new(config.stress),
            cards: Cards::new(),
            policy: Policy::new(config),
            drops: Registry::new(),
            charges: Registry::new(),
            charged_bytes: 0,
            finalizers: Registry::new(),
            finalizable: VecDeque::new(),
            remembered: Vec::new(),
            mark_stack: Vec::new(),
        }
    }

    /// Collects, with all of the heap's attached `mutators` stopped. Returns whether it made any
    /// objects finalizable.
    pub fn collect(&mut self, heap: &Heap, mutators: &[&Mutator], full: bool) -> bool {
        let started = Instant::now();
        mutators.iter().for_each(|mutator| mutator.hand_over(self));
        let (young_bytes, queued) = (self.policy.young_bytes, self.finalizable.len());

        let root_bytes = self.mark(heap, mutators, full);
        // SAFETY: the object has just died, and leaves the registry.
        self.drops.sweep(full, |object, ()| unsafe { run_drop(object) });
        self.charges.sweep(full, |_, bytes| self.charged_bytes -= bytes);
        let emptied_blocks = if full { self.compact() } else { 0 };
        self.blocks.sweep(full);

        let live_bytes = self.blocks.live_bytes.saturating_add(self.charged_bytes);
        self.policy.exempt_bytes = if heap.config.exempts_charges { self.charged_bytes } else { 0 };
        self.policy.stranded_bytes = self.blocks.stranded_bytes;
        self.policy.record_collection(full, live_bytes, root_bytes);
        if full {
            self.blocks.space.shrink(self.policy.headroom());
            self.mark_stack.shrink_to(KEPT_MARK_STACK);
        }

        let pause = started.elapsed().as_secs_f64();
        let resident_bytes = self.blocks.space.resident_bytes();
        let mut totals = heap.totals.lock();
        totals.allocated_at_collection = heap.allocated_bytes.load(Relaxed);
        let number =
            totals.record(full, live_bytes - self.policy.exempt_bytes, resident_bytes, pause);
        drop(totals);
        if heap.config.trace {
            let name = match (full, emptied_blocks) {
                (false, _) => "minor",
                (true, 0) => "full",
                (true, _) => "compacting",
            };
            let [young, live, resident] =
                [young_bytes, live_bytes, resident_bytes].map(|b| b >> 10);
            eprintln!(
                "[gc] #{number} {name}: {young} KB allocated, {live} KB live, \
                 {resident} KB resident, {:.3} ms",
                pause * 1e3
            );
        }
        self.finalizable.len() > queued
    }

    /// Returns the size of the stacks and cards that it went through.
    fn mark(&mut self, heap: &Heap, mutators: &[&Mutator], full: bool) -> usize {
        self.cards.clean(&self.blocks.space);
        if full {
            self.blocks.begin_full_collection();
        }
        let mut associations = heap.associations.lock();
        let pass = if full { Pass::Full } else { Pass::Minor };
        let (stack, space) = (mem::take(&mut self.mark_stack), &self.blocks.space);
        let mut tracer = Tracer::new(pass, heap.config.stress, stack, space, &associations);
        tracer.is_memory_short = full && !self.policy.fits(self.policy.limit / 4);

        let card_bytes = if full { 0 } else { self.cards.trace(&mut tracer) };
        mutators.iter().for_each(|mutator| mutator.trace_stack(&mut tracer));
        heap.roots.lock().trace(&mut tracer);
        self.remembered.drain(..).filter(|_| !full).for_each(|word| tracer.maybe(word));
        if full {
            self.finalizable.iter().for_each(|&object| tracer.pin(object));
        }
        tracer.mark_reachable();

        // Both Lua and Java clear weak references before they resurrect.
        let mut unreachable = Vec::new();
        self.finalizers.sweep(full, |object, ()| unreachable.push(object));
        if !unreachable.is_empty() {
            tracer.clear_dead_weak_slots();
            unreachable.iter().for_each(|&object| tracer.pin(object));
            self.finalizable.extend(unreachable.iter().rev());
            tracer.mark_reachable();
        }

        let stack_bytes;
        (self.mark_stack, stack_bytes) = tracer.finish();
        associations.sweep(full);
        card_bytes + stack_bytes
    }

    fn compact(&mut self) -> usize {
        let emptied = compact(&mut self.blocks.space, self.policy.wants_everything_moved());
        if emptied > 0 {
            self.drops.follow_moves();
            self.charges.follow_moves();
            self.finalizers.follow_moves();
        }
        emptied
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        // SAFETY: the heap is going away, so all of its objects are dead.
        self.drops.drain().for_each(|object| unsafe { run_drop(object) });
    }
}

/// # Safety
/// The object is dead but intact, and has not been dropped.
unsafe fn run_drop(object: Ref) {
    // SAFETY: the function belongs to the object's own kind.
    unsafe {
        if let Some(drop) = object.kind().drop {
            drop(object);
        }
    }
}
