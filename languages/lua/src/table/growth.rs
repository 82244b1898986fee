//! How a table makes room, and which part takes which keys.

use lagotto::{Gc, Map, Thrown, Weakness};

use super::{Table, WEAK, hash};
use crate::value::Value::{self, Int, Nil, Str};

/// The least array. Keys up to this go there however few they are.
pub const LEAST_ARRAY: usize = 4;

const LEAST_MAP: usize = 4;

/// Arrays have at most two to this power of elements.
const MAX_ARRAY_BITS: usize = 30;

/// Weighing an array reads all of it, so the next map has room for this share of its length.
const ARRAY_PER_ENTRY: usize = 32;

impl Table {
    /// Adds a key that it does not have, and that is no name if it has a shape.
    pub(super) fn add(self, key: Value, value: Value) -> Result<(), Thrown> {
        let length = self.array().elements().len();
        if let Int(index @ 1..) = key
            && (index as usize == length + 1 || index as usize <= LEAST_ARRAY)
            && !self.has_any(WEAK)
            && length < 1 << MAX_ARRAY_BITS
            && (length < LEAST_ARRAY || self.is_half_full())
        {
            self.resize_array(LEAST_ARRAY.max(2 * length))?;
            self.array().elements()[index as usize - 1].set(value);
            return Ok(());
        }
        match self.map() {
            Some(map) if !map.is_full() => map.push(hash(key), key, value),
            None => {
                let map = Map::new(LEAST_MAP, Weakness::default())?;
                map.push(hash(key), key, value);
                self.object.head.map.set(Some(map));
            }
            Some(_) => return self.rehash(key).and_then(|()| self.set(key, value)),
        }
        Ok(())
    }

    fn is_half_full(self) -> bool {
        let array = self.array();
        let mut filled = array.elements().iter().filter(|it| !it.get().is_nil());
        filled.nth((array.elements().len() - 1) / 2).is_some()
    }

    fn count_elements(self, range: std::ops::Range<usize>) -> usize {
        self.array().elements()[range].iter().filter(|it| !it.get().is_nil()).count()
    }

    fn count_entries(self) -> usize {
        self.map().map_or(0, |map| map.entries().iter().filter(|it| !it.is_removed()).count())
    }

    /// Takes from the map the keys that now fit. What no longer fits is the caller's to keep.
    fn resize_array(self, length: usize) -> Result<(), Thrown> {
        let array = self.array().slice(0..length as isize, Nil)?;
        self.object.head.array.set(array);
        let Some(map) = self.map() else { return Ok(()) };
        for entry in map.entries().iter().filter(|it| !it.is_removed()) {
            if let Int(index) = entry.key()
                && let Some(element) = array.elements().get((index as usize).wrapping_sub(1))
            {
                element.set(entry.value.get());
                entry.value.set(Nil);
            }
        }
        Ok(())
    }

    /// Drops removed entries, sizes the array anew, and leaves room for `key`.
    fn rehash(self, key: Value) -> Result<(), Thrown> {
        let old = self.array().elements().len();
        let (best, weakness) = (self.best_array(key), self.weakness());
        let length = best.unwrap_or(old);
        if length > old {
            self.resize_array(length)?;
        }
        let count = self.count_entries() + self.count_elements(length.min(old)..old);
        let spare = if best.is_some() { length / ARRAY_PER_ENTRY } else { 0 };
        self.rebuild(Map::new((count + count / 2 + 1).max(spare).max(LEAST_MAP), weakness)?, length)
    }

    /// The longest array that would be over half full, if the map has or gets any key for one.
    fn best_array(self, key: Value) -> Option<usize> {
        // By the number of bits in one less than the key.
        let (mut counts, map) = ([0; MAX_ARRAY_BITS + 1], self.map()?);
        let keys = map.entries().iter().filter(|it| !it.is_removed()).map(|it| it.key());
        for key in keys.chain([key]).filter(|_| !self.has_any(WEAK)) {
            if let Int(index @ 1..) = key
                && let Some(count) = counts.get_mut(64 - (index - 1).leading_zeros() as usize)
            {
                *count += 1;
            }
        }
        counts.iter().find(|&&count| count > 0)?;
        let (length, mut total, mut best) = (self.array().elements().len(), 0, 0);
        for (bits, count) in counts.into_iter().enumerate() {
            let (start, end) = ((1 << bits) / 2, 1 << bits);
            total += count + self.count_elements(length.min(start)..length.min(end));
            if 2 * total > end {
                best = end;
            }
        }
        Some(best)
    }

    /// Moves its entries to `map`, and with them the elements after the first `length`.
    fn rebuild(self, map: Gc<Map<Value>>, length: usize) -> Result<(), Thrown> {
        let array = self.array();
        let is_shorter = length < array.elements().len();
        let kept = if is_shorter { array.slice(0..length as isize, Nil)? } else { array };
        for (position, element) in array.elements().iter().enumerate().skip(length) {
            let key = Int(position as i64 + 1);
            if !element.get().is_nil() {
                map.push(hash(key), key, element.get());
            }
        }
        self.object.head.array.set(kept);
        self.move_entries(map, false);
        Ok(())
    }

    /// A traversal goes on from a key that it has removed, so only adding a key may drop those.
    fn move_entries(self, map: Gc<Map<Value>>, keeps_removed: bool) {
        if let Some(old) = self.map() {
            for entry in old.entries().iter().filter(|it| keeps_removed || !it.is_removed()) {
                map.push(entry.hash(), entry.key(), entry.value.get());
            }
        }
        self.object.head.map.set(Some(map));
    }

    fn weakness(self) -> Weakness {
        self.map().map(|map| map.weakness).unwrap_or_default()
    }

    fn count_positions(self) -> usize {
        self.map().map_or(0, |map| map.entries().len())
    }

    /// Its map, which is not full. Nothing changes its position.
    pub(super) fn map_with_room(self) -> Result<Gc<Map<Value>>, Thrown> {
        if let Some(map) = self.map().filter(|map| !map.is_full()) {
            return Ok(map);
        }
        let map = Map::new(2 * self.count_positions().max(2), self.weakness())?;
        self.move_entries(map, true);
        Ok(map)
    }

    /// Moves its names to the map. Nothing changes its position.
    pub fn drop_shape(self) -> Result<(), Thrown> {
        let count = self.object.count();
        if count > 0 {
            let map = Map::new(count + self.count_positions() + 1, self.weakness())?;
            for (name, value) in (0..count).filter_map(|position| self.object.property(position)) {
                map.push(name.hash(), Str(name), value);
            }
            self.move_entries(map, true);
        }
        self.object.drop_shape();
        Ok(())
    }

    /// A table that has been weak keeps everything in its map.
    pub fn set_weakness(self, weakness: Weakness) -> Result<(), Thrown> {
        let old = self.weakness();
        if (old.keys, old.values) == (weakness.keys, weakness.values) {
            return Ok(());
        }
        self.drop_shape()?;
        let count = self.count_entries() + self.count_elements(0..self.array().elements().len());
        self.add_flags(WEAK);
        self.rebuild(Map::new(count + 1, weakness)?, 0)
    }
}

#[lagotto::boundary(leaf)]
impl Table {
    /// `rawset`, for a key that is no name, and so invalidates nothing.
    pub fn set_unnamed(self, key: Value, value: Value) -> Result<(), Thrown> {
        self.set(key, value)
    }

    /// For a constructor: puts `results` into the array, after its first `length` elements.
    pub fn extend(self, length: usize, results: Value) -> Result<(), Thrown> {
        let end = length + results.count();
        if end > self.array().elements().len() {
            self.resize_array(end)?;
        }
        for (index, element) in self.array().elements()[length..end].iter().enumerate() {
            element.set(results.nth(index));
        }
        self.object.head.border.set(super::Border(end as u32));
        Ok(())
    }
}
