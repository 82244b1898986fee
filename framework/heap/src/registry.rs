//! Side tables of objects whose death the collector must notice.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Ref;
use crate::block::is_marked;
use crate::compact::forwarded;

/// Objects with a value each, in order of registration. It does not keep them alive.
pub struct Registry<T> {
    entries: Vec<(Ref, T)>,
    /// So many entries are of old objects, which a minor collection need not look at.
    old: usize,
}

impl<T: Copy> Registry<T> {
    pub fn new() -> Registry<T> {
        Registry { entries: Vec::new(), old: 0 }
    }

    pub fn extend(&mut self, entries: impl IntoIterator<Item = (Ref, T)>) {
        self.entries.extend(entries);
    }

    /// Removes the unmarked objects, and passes each to `dead`.
    pub fn sweep(&mut self, full: bool, mut dead: impl FnMut(Ref, T)) {
        let first = if full { 0 } else { self.old };
        let mut kept = first;
        for index in first..self.entries.len() {
            let (object, value) = self.entries[index];
            if is_marked(object.cell()) {
                self.entries[kept] = (object, value);
                kept += 1;
            } else {
                dead(object, value);
            }
        }
        self.entries.truncate(kept);
        self.old = kept;
    }

    pub fn follow_moves(&mut self) {
        self.entries.iter_mut().for_each(|(object, _)| *object = forwarded(*object));
    }

    pub fn drain(&mut self) -> impl DoubleEndedIterator<Item = Ref> {
        self.old = 0;
        self.entries.drain(..).map(|(object, _)| object)
    }
}

/// Ranges outside the heap that stand for a pinned object when a stack word points into them.
#[derive(Default)]
pub struct Associations {
    /// The end and the owner of each range, by its start.
    ranges: BTreeMap<usize, (usize, Ref)>,
    /// Covers every range, to turn most words away quickly.
    bounds: Range<usize>,
    /// The starts of the ranges added since the last collection; only their owners can be young.
    recent: Vec<usize>,
}

impl Associations {
    pub fn insert(&mut self, range: Range<usize>, owner: Ref) {
        self.bounds = match self.ranges.is_empty() {
            true => range.clone(),
            false => self.bounds.start.min(range.start)..self.bounds.end.max(range.end),
        };
        self.ranges.insert(range.start, (range.end, owner));
        self.recent.push(range.start);
    }

    /// A minor collection may get `None` in place of an old owner.
    #[inline]
    pub fn owner_of(&self, word: usize, full: bool) -> Option<Ref> {
        if !self.bounds.contains(&word) || (!full && self.recent.is_empty()) {
            return None;
        }
        let (_, &(end, owner)) = self.ranges.range(..=word).next_back()?;
        (word < end).then_some(owner)
    }

    pub fn sweep(&mut self, full: bool) {
        for start in self.recent.drain(..) {
            if self.ranges.get(&start).is_some_and(|(_, owner)| !is_marked(owner.cell())) {
                self.ranges.remove(&start);
            }
        }
        if full {
            self.ranges.retain(|_, (_, owner)| is_marked(owner.cell()));
        }
    }
}
