//! Tables, without their metamethods.
//!
//! A table has three parts. The keys from 1 to the length of its *array* lie there. Names that
//! stand in the source lie in the slots of its *shape*. Other keys are in a *map*, and so are all
//! names once one has been computed.
//!
//! A class, a module or the globals become *watched*: each name that a node asks for gets a
//! [`Property`] in the map, which compiled code takes as constant.

mod growth;
mod mapped;
mod traversal;

use std::cell::Cell;

use lagotto::{
    AllocationSite, Array, Constancy, Field, Gc, Key, Map, MapEntry, Object, Seen, Stage, StageEq,
    Text, Thrown, staged,
};

use crate::event::{Event, NEW_INDEX};
use crate::number;
use crate::value::List;
use crate::value::Value::{self, Float, Int, Nil, Str};

/// The flags above those of the events.
pub const WATCHED: u32 = 1 << 29;
pub const WEAK: u32 = 1 << 30;
pub const FINALIZABLE: u32 = 1 << 31;

/// Spreads the bits of a number over the upper half of a word.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Stage, StageEq)]
#[repr(transparent)]
pub struct Table {
    pub object: Gc<Object<Value, Parts>>,
}

pub type TableSite = AllocationSite<Value, Parts>;

#[derive(Stage)]
pub struct Parts {
    metatable: Field<Option<Table>>,
    array: Field<Gc<List>>,
    map: Field<Option<Gc<Map<Value>>>>,
    border: Cell<Border>,
    flags: Cell<Flags>,
}

/// What `#` last gave. It and [`Flags`] are types of their own so that stores cannot alias.
#[derive(Clone, Copy, Stage)]
struct Border(u32);

#[derive(Clone, Copy, Stage)]
struct Flags(u32);

#[derive(Stage)]
pub struct Property {
    value: Field<Value>,
    constancy: Constancy,
}

#[staged]
impl Property {
    #[inline(always)]
    pub fn get(&self) -> Value {
        self.constancy.read(&self.value)
    }

    #[inline(always)]
    pub fn set(&self, value: Value) {
        self.constancy.write(&self.value, value);
    }
}

#[staged]
#[inline(always)]
pub fn hash_word(word: u64) -> u32 {
    (word.wrapping_mul(GOLDEN_RATIO) >> 32) as u32
}

#[staged]
impl Table {
    /// `flags` are those of the events among the keys that it is about to get.
    #[inline(always)]
    pub fn new(site: &TableSite, array: Gc<List>, flags: u32) -> Table {
        let parts = Parts {
            metatable: Field::new(None),
            array: Field::new(array),
            map: Field::new(None),
            border: Cell::new(Border(array.elements().len() as u32)),
            flags: Cell::new(Flags(flags)),
        };
        Table { object: site.allocate(parts) }
    }

    #[inline(always)]
    pub fn metatable(self) -> Option<Table> {
        self.object.head.metatable.get()
    }

    /// Neither metatable may have `__gc` or `__mode`.
    #[inline(always)]
    pub fn set_plain_metatable(self, metatable: Option<Table>) {
        self.object.head.metatable.set(metatable);
    }

    #[inline(always)]
    pub fn array(self) -> Gc<List> {
        self.object.head.array.get()
    }

    #[inline(always)]
    pub fn map(self) -> Option<Gc<Map<Value>>> {
        self.object.head.map.get()
    }

    #[inline(always)]
    pub fn has_any(self, flags: u32) -> bool {
        self.object.head.flags.get().0 & flags != 0
    }

    #[inline(always)]
    pub fn add_flags(self, flags: u32) {
        self.object.head.flags.set(Flags(self.object.head.flags.get().0 | flags));
    }

    /// False if its metatable surely has none of these events.
    #[inline(always)]
    pub fn may_handle(self, events: u32) -> bool {
        self.metatable().is_some_and(|metatable| metatable.has_any(events))
    }

    /// Keeps metatables out of a node's code until it has met one. That takes bit 15 of `seen`.
    #[inline(always)]
    pub fn profile(self, seen: &Seen) -> Table {
        if self.metatable().is_some() {
            seen.enter(1 << 15);
        }
        self
    }

    /// `None` if the index is outside the array.
    #[inline(always)]
    pub fn element(self, index: i64) -> Option<Value> {
        self.array().elements().get((index as usize).wrapping_sub(1)).map(|it| it.get())
    }

    /// Stores into the array, unless the index is outside or `__newindex` may have a say.
    #[inline(always)]
    pub fn set_element(self, index: i64, value: Value) -> bool {
        let array = self.array();
        let Some(element) = array.elements().get((index as usize).wrapping_sub(1)) else {
            return false;
        };
        if self.may_handle(NEW_INDEX) && element.get().is_nil() {
            return false;
        }
        element.set(value);
        true
    }

    /// Gives an empty table its first element, and says whether it did.
    #[inline(always)]
    pub fn begin_array(self, value: Value) -> Result<bool, Thrown> {
        if !self.array().elements().is_empty() || self.map().is_some() || value.is_nil() {
            return Ok(false);
        }
        let array = Array::new(growth::LEAST_ARRAY, Nil)?;
        array.elements()[0].set(value);
        self.object.head.array.set(array);
        Ok(true)
    }

    /// A border of the array, if one is at or next to the last.
    #[inline(always)]
    pub fn nearby_border(self) -> Option<usize> {
        let (array, last) = (self.array(), self.object.head.border.get().0 as usize);
        let border = if is_filled(array, last) {
            if is_filled(array, last + 1) {
                return None;
            }
            last + 1
        } else if last == 0 || is_filled(array, last - 1) {
            return Some(last);
        } else if last == 1 || is_filled(array, last - 2) {
            last - 1
        } else {
            return None;
        };
        self.object.head.border.set(Border(border as u32));
        Some(border)
    }

    /// A border of the array, by binary search.
    #[inline]
    pub fn search_border(self) -> usize {
        let array = self.array();
        let (mut low, mut high) = (0, array.elements().len());
        if is_filled(array, high.wrapping_sub(1)) {
            low = high;
        }
        while low + 1 < high {
            let middle = (low + high) >> 1;
            if is_filled(array, middle - 1) { low = middle } else { high = middle }
        }
        self.object.head.border.set(Border(low as u32));
        low
    }

    /// Whether a border of the array is one of the table.
    #[inline(always)]
    pub fn ends_at(self, border: usize) -> bool {
        self.map().is_none() || border < self.array().elements().len()
    }

    /// `#`
    #[boundary(leaf)]
    #[inline]
    pub fn length(self) -> i64 {
        let border = self.nearby_border().unwrap_or_else(|| self.search_border());
        if self.ends_at(border) { border as i64 } else { self.border_from(border as i64) }
    }

    /// Any key is allowed.
    #[boundary(leaf)]
    #[inline]
    pub fn get(self, key: Value) -> Value {
        let key = normalized(key);
        match key {
            Int(index) if let Some(value) = self.element(index) => return value,
            Str(name) if self.object.has_shape() => {
                return self.object.get(Key::Name(name)).unwrap_or(Nil);
            }
            _ => {}
        }
        let Some(map) = self.map() else { return Nil };
        entry(&map, key).map_or(Nil, |entry| visible(entry.value.get()))
    }
}

#[staged]
#[inline(always)]
fn is_filled(array: Gc<List>, position: usize) -> bool {
    array.elements().get(position).is_some_and(|it| !it.get().is_nil())
}

/// A float that is an integer is the same key as that.
#[inline(always)]
fn normalized(key: Value) -> Value {
    match key {
        Float(float) => number::exact(float.get()).map_or(key, Int),
        _ => key,
    }
}

#[inline(always)]
fn hash(key: Value) -> u32 {
    match key {
        Str(text) => text.hash(),
        Int(integer) => hash_word(integer as u64),
        Float(float) => hash_word(float.get().to_bits() ^ float.get().to_bits() >> 32),
        _ => hash_word(key.identity().into()),
    }
}

#[inline(always)]
fn entry(map: &Map<Value>, key: Value) -> Option<&MapEntry<Value>> {
    // An entry whose key has been collected keeps its hash, so nil must match nothing.
    map.find(hash(key), |other| key.raw_equals(other) && !key.is_nil())
}

/// What a program sees of a value in a map.
#[inline(always)]
fn visible(value: Value) -> Value {
    if let Value::Property(property) = value { property.get() } else { value }
}

#[lagotto::boundary]
impl Table {
    /// The key is neither nil nor NaN.
    #[inline]
    pub fn set(self, key: Value, value: Value) -> Result<(), Thrown> {
        let (key, array) = (normalized(key), self.array());
        match key {
            Int(index)
                if let Some(element) = array.elements().get((index as usize).wrapping_sub(1)) =>
            {
                element.set(value);
                return Ok(());
            }
            Str(name) => {
                self.add_flags(Event::bit_of(name.bytes()));
                if self.object.has_shape() {
                    if self.object.position_of(&name).is_some() {
                        return self.object.set(Key::Name(name), value);
                    } else if value.is_nil() {
                        return Ok(());
                    }
                    self.drop_shape()?;
                }
            }
            _ => {}
        }
        if let Some(map) = self.map()
            && let Some(entry) = entry(&map, key)
        {
            match entry.value.get() {
                Value::Property(property) => property.set(value),
                _ => entry.value.set(value),
            }
            return Ok(());
        }
        if value.is_nil() { Ok(()) } else { self.add(key, value) }
    }
}

impl Table {
    pub fn field(self, name: &str) -> Result<Value, Thrown> {
        Ok(self.get(Str(Text::intern(name)?)))
    }

    pub fn set_field(self, name: &str, value: Value) -> Result<(), Thrown> {
        self.set(Str(Text::intern(name)?), value)
    }

    pub fn remove_flags(self, flags: u32) {
        self.object.head.flags.set(Flags(self.object.head.flags.get().0 & !flags));
    }

    /// Watches the table, and gives the property of this name, which is nil if there is none.
    pub fn property(self, name: Gc<Text>) -> Result<Gc<Property>, Thrown> {
        self.drop_shape()?;
        self.add_flags(WATCHED);
        let map = self.map_with_room()?;
        let known = entry(&map, Str(name));
        let value = known.map_or(Nil, |entry| entry.value.get());
        if let Value::Property(property) = value {
            return Ok(property);
        }
        let property =
            Gc::new(Property { value: Field::new(value), constancy: Default::default() });
        match known {
            Some(entry) => entry.value.set(Value::Property(property)),
            None => map.push(name.hash(), Str(name), Value::Property(property)),
        }
        Ok(property)
    }

    /// A border at or after `low`, which is zero or the key of a value.
    fn border_from(self, mut low: i64) -> i64 {
        let has = |index| !self.get(Int(index)).is_nil();
        let mut high = low + 1;
        while has(high) {
            if high == i64::MAX {
                return high;
            }
            (low, high) = (high, high.saturating_mul(2));
        }
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            if has(middle) { low = middle } else { high = middle }
        }
        low
    }
}
