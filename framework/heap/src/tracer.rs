//! Marking, and the same walk over slots that updates them after compaction.
//!
//! Nothing moves while marking, so a weak reference is recorded by its target. Its slot is
//! updated, like any other, when the walk is repeated after compaction.

use std::mem;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Ref;
use crate::block::{Block, is_marked, mark};
use crate::compact::forwarded;
use crate::object::WHOLE;
use crate::platform::{prefetch, read_any_word};
use crate::registry::Associations;
use crate::space::Space;

const FETCHED_AHEAD: usize = 8;

/// Receives the references of an object from its [`Kind`](crate::Kind)'s `trace`.
pub struct Tracer<'heap> {
    pass: Pass,
    /// Marking with no checks: the one test that `visit` makes on its fast path.
    plain: bool,
    /// Marked objects that have not been traced.
    grey: Vec<Ref>,
    space: &'heap Space,
    bounds: Range<usize>,
    associations: &'heap Associations,
    /// The object being traced, for error messages.
    holder: Option<Ref>,
    weak: Vec<(Ref, Entry)>,
    /// Ephemerons whose keys were unmarked when they were met.
    ephemerons: Vec<Ephemeron>,
    scanned_bytes: usize,
    pub(crate) is_memory_short: bool,
}

/// How to clear a weak reference that is not a plain `Option<Ref>`, such as a tagged value or an
/// entry of a table: the collector calls `clear(address)`, perhaps more than once.
#[derive(Clone, Copy)]
pub struct Entry {
    pub address: *mut u8,
    pub clear: unsafe fn(*mut u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Minor,
    Full,
    Update,
}

struct Ephemeron {
    key: Ref,
    value: Option<Ref>,
    entry: Entry,
}

impl Entry {
    fn nulling(slot: *mut Option<Ref>) -> Entry {
        // SAFETY: the address is the slot, which its reporter keeps valid.
        let clear = |slot: *mut u8| unsafe { slot.cast::<Option<Ref>>().write(None) };
        Entry { address: slot.cast(), clear }
    }
}

impl<'heap> Tracer<'heap> {
    /// Keeps the object in `slot` alive, and updates the slot if the object moves.
    #[inline(always)]
    pub fn visit(&mut self, slot: &mut Ref) {
        if self.plain {
            self.mark(*slot);
        } else {
            self.visit_slowly(slot);
        }
    }

    /// Keeps an object alive and in place for this collection.
    #[inline]
    pub fn pin(&mut self, mut object: Ref) {
        if self.pass != Pass::Update {
            self.visit(&mut object);
            Block::containing(object.cell()).info().pinned.set(true);
        }
    }

    /// Pins the object that `word` points into or just past, if there is one.
    #[inline]
    pub fn maybe(&mut self, word: usize) {
        if self.pass == Pass::Update {
            return;
        }
        if self.bounds.start <= word && word <= self.bounds.end {
            self.pin_around(word);
        }
        if let Some(owner) = self.associations.owner_of(word, self.is_full()) {
            self.mark(owner);
        }
    }

    /// Calls [`maybe`](Self::maybe) on every aligned word of some memory.
    ///
    /// # Safety
    /// The memory is mapped. It need not be initialized.
    pub unsafe fn scan(&mut self, memory: Range<usize>) {
        if self.pass == Pass::Update {
            return;
        }
        self.scanned_bytes += memory.len();
        for index in memory.start.div_ceil(8)..memory.end / 8 {
            // SAFETY: the word lies within `memory`.
            self.maybe(unsafe { read_any_word(index * 8) });
        }
    }

    /// Sets `slot` to `None` once its object is not strongly reachable, before any finalizer
    /// resurrects it. Stores to the slot take the write barrier like any others.
    ///
    /// # Safety
    /// The slot belongs to the object being traced, and stays valid through the collection.
    pub unsafe fn weak(&mut self, slot: *mut Option<Ref>) {
        // SAFETY: the caller vouches for the slot.
        unsafe {
            if let Some(target) = &mut *slot {
                self.weak_entry(target, Entry::nulling(slot));
            }
        }
    }

    /// Like [`weak`](Self::weak), with the caller's own way of clearing.
    ///
    /// # Safety
    /// The entry can be cleared at any later point of the collection.
    pub unsafe fn weak_entry(&mut self, slot: &mut Ref, entry: Entry) {
        if self.pass == Pass::Update {
            *slot = forwarded(*slot);
        } else if !is_marked(slot.cell()) {
            self.weak.push((*slot, entry));
        }
    }

    /// Keeps `value` alive only while `key` is alive for another reason, and sets both to `None`
    /// when the key dies. A key that awaits its finalizer is still alive. A value without a key
    /// is an ordinary reference.
    ///
    /// # Safety
    /// Both slots belong to the object being traced, and stay valid through the collection.
    pub unsafe fn ephemeron(&mut self, key: *mut Option<Ref>, value: *mut Option<Ref>) {
        // SAFETY: the caller vouches for the slots.
        unsafe {
            match (&mut *key, &mut *value) {
                (Some(key_ref), value_ref) => {
                    self.ephemeron_entry(key_ref, value_ref.as_mut(), Entry::nulling(value));
                    self.ephemeron_entry(key_ref, None, Entry::nulling(key));
                }
                (None, Some(value)) => self.visit(value),
                (None, None) => {}
            }
        }
    }

    /// Like [`ephemeron`](Self::ephemeron), with the caller's own way of clearing. With no value
    /// it is a phantom reference: weak, but cleared only after finalization.
    ///
    /// # Safety
    /// The entry can be cleared at any later point of the collection, which removes both references.
    pub unsafe fn ephemeron_entry(&mut self, key: &mut Ref, value: Option<&mut Ref>, entry: Entry) {
        if self.pass == Pass::Update || is_marked(key.cell()) {
            self.visit(key);
            value.into_iter().for_each(|value| self.visit(value));
        } else {
            self.ephemerons.push(Ephemeron { key: *key, value: value.copied(), entry });
        }
    }

    /// Whether old objects are being traced too.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.pass != Pass::Minor
    }

    /// Whether this is a full collection near the heap's limit, in which caches should let go.
    #[inline]
    pub fn is_memory_short(&self) -> bool {
        self.is_memory_short
    }

    /// `verify` checks every reference before following it. `grey` is an empty vector to reuse.
    pub(crate) fn new(
        pass: Pass,
        verify: bool,
        grey: Vec<Ref>,
        space: &'heap Space,
        associations: &'heap Associations,
    ) -> Tracer<'heap> {
        Tracer {
            pass,
            plain: pass != Pass::Update && !verify,
            grey,
            space,
            bounds: space.bounds(),
            associations,
            holder: None,
            weak: Vec::new(),
            ephemerons: Vec::new(),
            scanned_bytes: 0,
            is_memory_short: false,
        }
    }

    /// Traces part of a marked object.
    #[inline(always)]
    pub(crate) fn trace(&mut self, object: Ref, range: Range<usize>) {
        // SAFETY: a marked object is alive, and has been filled in.
        let kind = unsafe { object.kind() };
        if kind.pinned {
            Block::containing(object.cell()).info().pinned.set(true);
        }
        if let Some(trace) = kind.trace {
            self.holder = Some(object);
            // SAFETY: the function belongs to the object's own kind.
            unsafe { trace(object, range, self) };
        }
    }

    /// Marks all that is reachable from the marked objects, through ephemerons too.
    pub(crate) fn mark_reachable(&mut self) {
        // Each object waits its turn in this ring while it is fetched from memory.
        let (mut fetching, mut turn, mut count) = ([None; FETCHED_AHEAD], 0, 0);
        while count > 0 || !self.grey.is_empty() {
            let next = self.grey.pop().inspect(|object| prefetch(object.cell()));
            count += usize::from(next.is_some());
            turn = (turn + 1) % FETCHED_AHEAD;
            if let Some(object) = mem::replace(&mut fetching[turn], next) {
                count -= 1;
                self.trace(object, WHOLE);
            }
        }
        // Indexing the waiting values by key keeps a chain of ephemerons linear.
        let mut waiting: FxHashMap<Ref, Vec<Ref>> = FxHashMap::default();
        let mut indexed = 0;
        loop {
            if let Some(&Ephemeron { key, value, .. }) = self.ephemerons.get(indexed) {
                indexed += 1;
                match value {
                    Some(mut value) if is_marked(key.cell()) => self.visit(&mut value),
                    Some(value) => waiting.entry(key).or_default().push(value),
                    None => {}
                }
            } else if let Some(object) = self.grey.pop() {
                self.trace(object, WHOLE);
                for mut value in waiting.remove(&object).unwrap_or_default() {
                    self.visit(&mut value);
                }
            } else {
                return;
            }
        }
    }

    pub(crate) fn clear_dead_weak_slots(&mut self) {
        clear_dead(mem::take(&mut self.weak).into_iter());
    }

    /// Clears what is left dangling. Returns the mark stack and the bytes scanned conservatively.
    pub(crate) fn finish(mut self) -> (Vec<Ref>, usize) {
        self.clear_dead_weak_slots();
        clear_dead(self.ephemerons.iter().map(|ephemeron| (ephemeron.key, ephemeron.entry)));
        (self.grey, self.scanned_bytes)
    }

    #[inline(always)]
    fn mark(&mut self, object: Ref) {
        if mark(object.cell()) {
            self.grey.push(object);
        }
    }

    #[cold]
    fn visit_slowly(&mut self, slot: &mut Ref) {
        if self.pass == Pass::Update {
            *slot = forwarded(*slot);
            return;
        }
        if self.space.object_at(slot.address(), self.is_full()) != Some(*slot) {
            // SAFETY: the holder is marked, and so alive.
            let holder = self.holder.map_or("a root", |holder| unsafe { (holder.kind().name)() });
            panic!("{holder} holds {slot:?}, which is not an object: a root or barrier is missing");
        }
        self.mark(*slot);
    }

    fn pin_around(&mut self, word: usize) {
        let inside = self.space.object_at(word, self.is_full());
        inside.into_iter().for_each(|object| self.pin(object));
        // A word on the edge of two cells may be an end pointer as well as a header's address.
        if inside.is_none_or(|object| object.cell() == word)
            && let Some(before) = self.space.object_at(word.wrapping_sub(1), self.is_full())
        {
            self.pin(before);
        }
    }
}

fn clear_dead(entries: impl Iterator<Item = (Ref, Entry)>) {
    for (_, entry) in entries.filter(|(target, _)| !is_marked(target.cell())) {
        // SAFETY: whoever reported the entry promised that it can be cleared.
        unsafe { (entry.clear)(entry.address) };
    }
}
