//! A hash map that threads share, and whose values the collector sees.

use std::borrow::Borrow;
use std::hash::Hash;

use lagotto::Stage;
use lagotto::raw::{self, Memory, Shape, Tracer};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Object;

/// It belongs in a heap object. Nothing allocates under its lock, which would risk a deadlock with
/// the collector.
pub struct Table<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Table(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Stage + Copy> Table<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.lock().get(key).copied()
    }

    /// Gives the value that the key has afterwards, which is an earlier one if there is any.
    pub fn fill(&self, key: K, value: V) -> V {
        raw::note_store_anywhere(&value);
        *self.0.lock().entry(key).or_insert(value)
    }

    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub fn remove(&self, key: &K) {
        self.0.lock().remove(key);
    }

    /// The collector does not see the copies, so they are good only for objects that are pinned.
    pub fn entries(&self) -> Vec<(K, V)>
    where
        K: Clone,
    {
        self.0.lock().iter().map(|(key, &value)| (key.clone(), value)).collect()
    }
}

// SAFETY: staged code sees nothing of it, and each value is traced.
unsafe impl<K, V: Stage> Stage for Table<K, V> {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        self.0.get_mut().values_mut().for_each(|value| value.trace(tracer));
    }
}

/// A table that keeps nothing alive, and forgets the keys of objects that have died.
pub struct WeakTable<K>(pub Mutex<FxHashMap<K, Object>>);

impl<K> Default for WeakTable<K> {
    fn default() -> Self {
        WeakTable(Mutex::default())
    }
}

impl<K: Hash + Eq> WeakTable<K> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Object>
    where
        K: Borrow<Q>,
    {
        self.0.lock().get(key)?.non_null()
    }

    /// As for [`Table::fill`].
    pub fn fill(&self, key: K, value: Object) -> Object {
        raw::note_store_anywhere(&value);
        let mut map = self.0.lock();
        let slot = map.entry(key).or_default();
        *slot = slot.non_null().unwrap_or(value);
        *slot
    }
}

// SAFETY: staged code sees nothing of it, and each value is traced weakly.
unsafe impl<K> Stage for WeakTable<K> {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        self.0.get_mut().retain(|_, object| {
            // SAFETY: an object is laid out as an `Option<Ref>`, and removal moves no entry.
            unsafe { tracer.heap.weak(std::ptr::from_mut(object).cast()) };
            !object.is_null()
        });
    }
}
