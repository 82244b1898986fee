//! Roots held by Rust code.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Heap, Tracer};

/// A list of words, each of which keeps alive and in place the object it points into, if any.
///
/// It does not keep the heap alive, so an object may own one.
pub struct Roots {
    table: Arc<Mutex<RootTable>>,
    index: usize,
}

/// All of a heap's lists. One lock covers them, so that a thread which is not stopped cannot hide
/// a word from the collector by moving it between two lists.
#[derive(Default)]
pub(crate) struct RootTable {
    lists: Vec<List>,
    vacant: Vec<usize>,
    /// The lists that have grown since the last collection.
    grown: Vec<usize>,
}

#[derive(Default)]
struct List {
    words: Vec<usize>,
    /// So many words have been through a collection, which made their objects old.
    old: usize,
    has_grown: bool,
}

impl Roots {
    pub fn new(heap: &Arc<Heap>) -> Roots {
        let mut table = heap.roots.lock();
        let index = table.vacant.pop().unwrap_or_else(|| {
            table.lists.push(List::default());
            table.lists.len() - 1
        });
        Roots { table: Arc::clone(&heap.roots), index }
    }

    pub fn push(&self, word: usize) {
        let table = &mut *self.table.lock();
        let list = &mut table.lists[self.index];
        list.words.push(word);
        if !std::mem::replace(&mut list.has_grown, true) {
            table.grown.push(self.index);
        }
    }

    pub fn words(&self) -> Vec<usize> {
        self.table.lock().lists[self.index].words.clone()
    }

    pub fn clear(&self) {
        let list = &mut self.table.lock().lists[self.index];
        list.words.clear();
        list.old = 0;
    }
}

impl Drop for Roots {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        let list = &mut table.lists[self.index];
        (list.words, list.old) = (Vec::new(), 0);
        table.vacant.push(self.index);
    }
}

impl RootTable {
    pub fn trace(&mut self, tracer: &mut Tracer) {
        for index in self.grown.drain(..) {
            let list = &mut self.lists[index];
            list.words[list.old..].iter().for_each(|&word| tracer.maybe(word));
            (list.old, list.has_grown) = (list.words.len(), false);
        }
        if tracer.is_full() {
            self.lists.iter().flat_map(|list| &list.words).for_each(|&word| tracer.maybe(word));
        }
    }
}
