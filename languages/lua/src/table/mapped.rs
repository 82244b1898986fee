//! The searches of a table's map that are compiled in line.

use lagotto::{Gc, Text, staged};

use super::{Table, WATCHED, WEAK};
use crate::event::NEW_INDEX;
use crate::value::Value::{self, Int, Nil, Str};

#[staged]
impl Table {
    /// Of a table that is neither watched nor weak, and a key that can only be in its map.
    #[inline(always)]
    pub fn look_up(self, key: Value, hash: u32) -> Value {
        let Some(map) = self.map() else { return Nil };
        map.find(hash, |other| is_same_key(key, other)).map_or(Nil, |entry| entry.value.get())
    }

    /// Changes a value in its map, if there is one that it may. Says whether it did.
    #[inline(always)]
    pub fn replace(self, key: Value, hash: u32, value: Value) -> bool {
        let Some(map) = self.map() else { return false };
        let Some(entry) = map.find(hash, |other| is_same_key(key, other)) else { return false };
        if entry.value.get().is_nil() && self.may_handle(NEW_INDEX) || self.has_any(WATCHED | WEAK)
        {
            return false;
        }
        entry.value.set(value);
        true
    }

    /// `rawget(table, name)`
    #[inline(always)]
    pub fn get_name(self, name: Gc<Text>) -> Value {
        if self.object.has_shape() || self.has_any(WATCHED | WEAK) {
            return self.get(Str(name));
        }
        self.look_up(Str(name), name.hash())
    }
}

#[staged]
#[inline(always)]
fn is_same_key(key: Value, other: Value) -> bool {
    match key {
        Int(a) => matches!(other, Int(b) if a == b),
        Str(a) => matches!(other, Str(b) if a.equals(&*b)),
        Value::Table(a) => matches!(other, Value::Table(b) if a == b),
        _ => false,
    }
}
