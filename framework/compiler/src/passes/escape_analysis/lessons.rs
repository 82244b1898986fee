//! What earlier rounds found out too late to act on. It only grows.

use lagotto_ir::{Block, Value, Width};
use rustc_hash::{FxHashMap, FxHashSet};

/// An old loop header, and the number of an object as it enters.
pub type Entrant = (Block, u32);

#[derive(Default)]
pub struct Lessons {
    /// Objects to materialize before a loop.
    escaping: FxHashSet<Entrant>,
    varying: FxHashMap<Entrant, Vec<(i32, Width)>>,
    /// Objects to materialize before the run of stores that begins with an old store.
    stored: FxHashMap<Value, Vec<u32>>,
    /// Whether to keep no object virtual across a loop header.
    pub distrusts_loops: bool,
    /// Whether the current round has assumed something false.
    pub is_outdated: bool,
}

impl Lessons {
    pub fn is_escaping(&self, entrant: Entrant) -> bool {
        self.distrusts_loops || self.escaping.contains(&entrant)
    }

    pub fn varying(&self, entrant: Entrant) -> &[(i32, Width)] {
        self.varying.get(&entrant).map_or(&[], Vec::as_slice)
    }

    pub fn needed_by(&self, run: Value) -> &[u32] {
        self.stored.get(&run).map_or(&[], Vec::as_slice)
    }

    pub fn escapes(&mut self, entrant: Entrant) {
        self.escaping.insert(entrant);
        self.is_outdated = true;
    }

    pub fn varies(&mut self, entrant: Entrant, field: (i32, Width)) {
        self.varying.entry(entrant).or_default().push(field);
        self.is_outdated = true;
    }

    pub fn needs(&mut self, run: Value, object: u32) {
        self.stored.entry(run).or_default().push(object);
        self.is_outdated = true;
    }
}
