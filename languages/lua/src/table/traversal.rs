//! The order of `next`: the array, then the shape's slots, then the map.

use lagotto::{Stage, boundary};

use super::{Table, entry, normalized, visible};
use crate::value::Value::{self, Int, Nil, Str};

/// A key that has a value, and the position after it. At the end the key is nil.
#[derive(Clone, Copy, Stage)]
pub struct Visit {
    pub key: Value,
    pub value: Value,
    pub next: usize,
}

impl Table {
    /// The value may be nil.
    #[inline(always)]
    fn at(self, position: usize) -> Option<(Value, Value)> {
        let array = self.array();
        let Some(position) = position.checked_sub(array.elements().len()) else {
            return Some((Int(position as i64 + 1), array.elements()[position].get()));
        };
        let Some(position) = position.checked_sub(self.object.count()) else {
            return self.object.property(position).map(|(name, value)| (Str(name), value));
        };
        self.map()?.entries().get(position).map(|it| (it.key(), visible(it.value.get())))
    }

    fn position_after(self, key: Value) -> Option<usize> {
        let (key, length) = (normalized(key), self.array().elements().len());
        match key {
            Nil => Some(0),
            Int(index @ 1..) if index as usize <= length => Some(index as usize),
            Str(name) if self.object.has_shape() => {
                Some(length + self.object.position_of(&name)? + 1)
            }
            _ => {
                let map = self.map()?;
                Some(length + self.object.count() + map.position_of(entry(&map, key)?) + 1)
            }
        }
    }
}

#[boundary(leaf)]
impl Table {
    /// What follows `key`, or `None` if that is not in the table. `guess` spares the search for it,
    /// if it is the position after it.
    pub fn next(self, key: Value, guess: usize) -> Option<Visit> {
        let before = guess.checked_sub(1).and_then(|position| self.at(position));
        let is_right = before.is_some_and(|(other, _)| !key.is_nil() && other.raw_equals(key));
        let mut next = if is_right { guess } else { self.position_after(key)? };
        while let Some((key, value)) = self.at(next) {
            next += 1;
            if !value.is_nil() {
                return Some(Visit { key, value, next });
            }
        }
        Some(Visit { key: Nil, value: Nil, next })
    }
}
