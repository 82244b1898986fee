//! Save slots: where a frame keeps the values of its calls' states while the calls run.
//!
//! A value is stored once on each path. A store is dominated by the value's definition, so wherever
//! the store dominates, the slot holds the current value, loops or not. Values share a slot when
//! their spans in the block order are apart; a span runs from the first store to the last read,
//! and on to the end of every cycle that it enters.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use lagotto_ir::{Block, Cfg, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A place in the schedule. Positions rise through the blocks in reverse postorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub block: Block,
    pub position: u32,
}

impl Point {
    pub fn dominates(self, other: Point, cfg: &Cfg) -> bool {
        self.position <= other.position && cfg.dominates(self.block, other.block)
    }
}

#[derive(Default)]
pub struct Saves(FxHashMap<Value, Saved>);

#[derive(Default)]
struct Saved {
    stores: SmallVec<Point, 1>,
    last_read: u32,
}

impl Saves {
    pub fn record_store(&mut self, value: Value, at: Point) {
        self.0.entry(value).or_default().stores.push(at);
    }

    /// Whether the slot holds `value` at `since`. If so, it is kept until `until`.
    pub fn claim(&mut self, value: Value, since: Point, until: Point, cfg: &Cfg) -> bool {
        let Some(saved) = self.0.get_mut(&value) else { return false };
        let holds = saved.stores.iter().rev().any(|store| store.dominates(since, cfg));
        if holds {
            saved.last_read = saved.last_read.max(until.position);
        }
        holds
    }

    /// Numbers the slots from zero. `cycles` are the positions that each backward edge spans, by
    /// rising start.
    pub fn assign(&self, cycles: &[RangeInclusive<u32>]) -> FxHashMap<Value, u32> {
        let mut spans: Vec<(u32, u32, Value)> = Vec::with_capacity(self.0.len());
        for (&value, saved) in &self.0 {
            let stores = saved.stores.iter().map(|store| store.position);
            let start = stores.clone().fold(u32::MAX, u32::min);
            let mut end = stores.fold(saved.last_read, u32::max);
            for cycle in &cycles[cycles.partition_point(|cycle| *cycle.start() <= start)..] {
                if *cycle.start() > end {
                    break;
                }
                end = end.max(*cycle.end());
            }
            spans.push((start, end, value));
        }
        spans.sort_unstable();

        let mut by_end: BinaryHeap<Reverse<(u32, u32)>> = BinaryHeap::new();
        let assign = |(start, end, value)| {
            let slot = match by_end.peek() {
                Some(&Reverse((free_after, slot))) if free_after < start => {
                    by_end.pop();
                    slot
                }
                _ => by_end.len() as u32,
            };
            by_end.push(Reverse((end, slot)));
            (value, slot)
        };
        spans.into_iter().map(assign).collect()
    }
}
