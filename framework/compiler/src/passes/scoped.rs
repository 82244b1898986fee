//! A table of what holds in a block because it was learnt there or in a dominator.

use std::hash::Hash;

use lagotto_ir::{Block, Cfg};
use rustc_hash::FxHashMap;

/// Blocks must be entered in a preorder of the dominator tree.
pub struct Scoped<K, V> {
    table: FxHashMap<K, V>,
    /// Each insertion, with the entry that it hid.
    undo: Vec<(K, Option<V>)>,
    /// The dominators of the current block, each with the length of `undo` when it was entered.
    scopes: Vec<(Block, usize)>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Scoped { table: FxHashMap::default(), undo: Vec::new(), scopes: Vec::new() }
    }
}

impl<K: Clone + Eq + Hash, V: Copy> Scoped<K, V> {
    /// Forgets what was learnt in blocks that do not dominate `block`.
    pub fn enter(&mut self, cfg: &Cfg, block: Block) {
        while let Some((_, length)) = self.scopes.pop_if(|scope| !cfg.dominates(scope.0, block)) {
            for (key, hidden) in self.undo.drain(length..).rev() {
                match hidden {
                    Some(value) => self.table.insert(key, value),
                    None => self.table.remove(&key),
                };
            }
        }
        self.scopes.push((block, self.undo.len()));
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.table.get(key).copied()
    }

    pub fn insert(&mut self, key: K, value: V) {
        let hidden = self.table.insert(key.clone(), value);
        self.undo.push((key, hidden));
    }
}
