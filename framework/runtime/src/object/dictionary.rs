//! The properties of an object that is used as a map.
//!
//! Indices that were added in order from 0 or 1 lie in a plain array. The other keys are in a hash
//! table with linear probing.

use lagotto_macros::Stage;

use super::Key;
use crate::{Array, Field, Gc, GuestValue, Thrown};

#[derive(Stage)]
pub struct Dictionary<V> {
    /// Holds the indices from `first` up to `end`, each at its own position.
    dense: Field<Option<Gc<Array<V>>>>,
    first: Field<usize>,
    end: Field<usize>,
    /// Its length is a power of two, and it is at most half full.
    table: Field<Gc<Array<Slot<V>>>>,
    count: Field<usize>,
}

type Slot<V> = Option<(Key, V)>;

impl Key {
    #[inline]
    fn hash(self) -> usize {
        match self {
            Key::Index(index) => (index as usize).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32,
            Key::Name(name) => name.hash() as usize,
        }
    }

    #[inline]
    fn equals(self, other: Key) -> bool {
        match (self, other) {
            (Key::Index(a), Key::Index(b)) => a == b,
            (Key::Name(a), Key::Name(b)) => a == b || (a.hash() == b.hash() && a.equals(&b)),
            _ => false,
        }
    }
}

/// The slot that has `key`, or the empty one where it belongs.
#[inline]
fn probe<V: GuestValue>(table: &Array<Slot<V>>, key: Key) -> &Field<Slot<V>> {
    let (slots, mut position) = (table.elements(), key.hash());
    loop {
        let slot = &slots[position & (slots.len() - 1)];
        if slot.get().is_none_or(|(present, _)| present.equals(key)) {
            return slot;
        }
        position += 1;
    }
}

impl<V: GuestValue> Dictionary<V> {
    pub fn with_capacity(capacity: usize) -> Result<Gc<Self>, Thrown> {
        let table = Field::new(Array::new((2 * capacity).next_power_of_two(), None)?);
        let (dense, first, end, count) = Default::default();
        Ok(Gc::new(Dictionary { dense, first, end, table, count }))
    }

    #[inline]
    fn dense_position(&self, key: Key) -> Option<(Gc<Array<V>>, usize)> {
        let Key::Index(index) = key else { return None };
        Some((self.dense.get()?, index as usize))
            .filter(|(_, at)| (self.first.get()..self.end.get()).contains(at))
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<V> {
        match self.dense_position(key) {
            Some((dense, position)) => Some(dense.elements()[position].get()),
            None => probe(&self.table.get(), key).get().map(|(_, value)| value),
        }
    }

    #[inline]
    pub fn set(&self, key: Key, value: V) -> Result<(), Thrown> {
        match self.dense_position(key) {
            Some((dense, position)) => dense.elements()[position].set(value),
            None => self.set_sparse(key, value)?,
        }
        Ok(())
    }

    fn set_sparse(&self, key: Key, value: V) -> Result<(), Thrown> {
        let table = self.table.get();
        let slot = probe(&table, key);
        if slot.get().is_none() {
            match key {
                Key::Index(index) if index as usize == self.end.get() => return self.append(value),
                Key::Index(1) if self.end.get() == 0 => {
                    self.append(V::MISSING)?;
                    self.first.set(1);
                    return self.append(value);
                }
                _ if 2 * (self.count.get() + 1) > table.elements().len() => {
                    let larger = Array::new(2 * table.elements().len(), None)?;
                    for entry in table.elements().iter().filter_map(Field::get) {
                        probe(&larger, entry.0).set(Some(entry));
                    }
                    self.table.set(larger);
                    return self.set_sparse(key, value);
                }
                _ => self.count.set(self.count.get() + 1),
            }
        }
        slot.set(Some((key, value)));
        Ok(())
    }

    fn append(&self, value: V) -> Result<(), Thrown> {
        let (end, old) = (self.end.get(), self.dense.get());
        let dense = match old {
            Some(dense) if end < dense.elements().len() => dense,
            _ => {
                let larger = Array::new(2 * end.max(2), V::MISSING)?;
                let kept = old.iter().flat_map(|old| old.elements());
                larger.elements().iter().zip(kept).for_each(|(new, old)| new.set(old.get()));
                self.dense.set(Some(larger));
                larger
            }
        };
        dense.elements()[end].set(value);
        self.end.set(end + 1);
        Ok(())
    }
}
