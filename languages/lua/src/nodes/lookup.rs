//! Inline caches for reading a name from a table and from those that it inherits from.

use lagotto::{
    Final, Gc, PropertyRead, Stage, Text, Thrown, deoptimize, in_compiled_code,
    report_polymorphism, staged,
};

use super::Seen;
use crate::event::{Event, INDEX};
use crate::state::State;
use crate::table::{Property, Table, WATCHED, WEAK};
use crate::value::Value::{self, Absent, Function, Nil, Str};

/// How many watched tables one cache tells apart.
pub const MAX_WATCHED: usize = 8;

/// How many tables deep inheritance is cached.
const MAX_DEPTH: u8 = 8;

/// What the tables of a lookup are likely to be, which decides whether to watch them.
#[derive(Clone, Copy, PartialEq, Stage)]
pub enum Receiver {
    Any,
    /// A global, an upvalue or a field of one. If it has functions, it is a class or a module.
    Static,
    /// The globals, or what some table's `__index` is.
    Shared,
}

/// The watched tables that a node has met, each with its property of the node's name.
#[derive(Default, Stage)]
pub struct WatchList(pub Final<Option<Gc<Watched>>>);

#[derive(Stage)]
pub struct Watched {
    pub table: Table,
    pub property: Gc<Property>,
    pub next: WatchList,
    inheritance: Inheritance,
}

impl WatchList {
    /// Says whether there was room.
    pub fn add(&self, table: Table, name: Gc<Text>) -> Result<bool, Thrown> {
        let all = std::iter::successors(self.0.get(), |it| it.next.0.get());
        if table.has_any(WEAK) || all.clone().count() == MAX_WATCHED {
            return Ok(false);
        }
        let (property, (next, inheritance)) = (table.property(name)?, Default::default());
        let entry = Some(Gc::new(Watched { table, property, next, inheritance }));
        match all.last() {
            Some(last) => {
                report_polymorphism();
                last.next.0.set(entry);
            }
            None => self.0.set(entry),
        }
        Ok(true)
    }
}

#[derive(Stage)]
pub struct Lookup {
    shaped: PropertyRead<Value>,
    watched: WatchList,
    inheritance: Inheritance,
    pub name: Gc<Text>,
    receiver: Receiver,
    depth: u8,
}

/// What follows when a table lacks the name.
#[derive(Default, Stage)]
struct Inheritance {
    seen: Seen,
    fallback: Final<Option<Gc<Fallback>>>,
}

const NO_METATABLE: u32 = 1;
const NO_INDEX: u32 = 2;
const INDEX_IS_TABLE: u32 = 4;
const INDEX_IS_OTHER: u32 = 8;
const LACKS_NAME: u32 = 16;

#[derive(Stage)]
struct Fallback {
    index: Lookup,
    name: Lookup,
}

impl Lookup {
    pub fn new(name: Gc<Text>, receiver: Receiver) -> Lookup {
        let (shaped, (watched, inheritance)) = (PropertyRead::new(name), Default::default());
        Lookup { shaped, watched, inheritance, name, receiver, depth: 0 }
    }
}

#[staged]
impl Lookup {
    /// `table[name]`, or `Absent` if that takes an `__index` which is no table.
    #[inline(always)]
    pub fn get(&self, table: Table) -> Value {
        let mut next = self.watched.0.get();
        for _ in 0..MAX_WATCHED {
            let Some(entry) = next else { break };
            if table == entry.table {
                let value = entry.property.get();
                return if value.is_nil() { entry.inheritance.get(self, table) } else { value };
            }
            next = entry.next.0.get();
        }
        let value = self.unwatched(table);
        if value.is_nil() { self.inheritance.get(self, table) } else { value }
    }

    /// `rawget(table, name)`
    #[inline]
    pub fn own(&self, table: Table) -> Value {
        let mut next = self.watched.0.get();
        for _ in 0..MAX_WATCHED {
            let Some(entry) = next else { break };
            if table == entry.table {
                return entry.property.get();
            }
            next = entry.next.0.get();
        }
        self.unwatched(table)
    }

    #[inline(always)]
    fn unwatched(&self, table: Table) -> Value {
        if let Some(value) = self.shaped.cached(table.object) {
            return value;
        }
        if !self.shaped.is_generic() {
            deoptimize();
        }
        if !in_compiled_code() {
            self.learn(table);
        }
        table.get_name(self.name)
    }

    #[boundary]
    #[inline(never)]
    fn learn(&self, table: Table) {
        let learn = || {
            let should_watch = match self.receiver {
                _ if table.has_any(WATCHED) => true,
                Receiver::Any => false,
                Receiver::Static => matches!(table.get(Str(self.name)), Function(_)),
                Receiver::Shared => true,
            };
            match should_watch && self.watched.add(table, self.name)? {
                true => Ok(()),
                false => self.shaped.learn(table.object),
            }
        };
        // The program did not ask for a cache, so it must not hear that there was no room for one.
        _ = learn().map_err(Thrown::catch);
    }
}

#[staged]
impl Inheritance {
    #[inline(never)]
    fn get(&self, lookup: &Lookup, table: Table) -> Value {
        self.seen.enter(LACKS_NAME);
        let Some(metatable) = table.metatable() else {
            self.seen.enter(NO_METATABLE);
            return Nil;
        };
        let fallback = match self.fallback.get() {
            Some(fallback) => fallback,
            None if !metatable.has_any(INDEX) => {
                self.seen.enter(NO_INDEX);
                return Nil;
            }
            None if lookup.depth == MAX_DEPTH => return Absent,
            None => {
                deoptimize();
                self.make_fallback(lookup)
            }
        };
        match fallback.index.own(metatable) {
            Value::Table(parent) => {
                self.seen.enter(INDEX_IS_TABLE);
                fallback.name.get(parent)
            }
            Nil => {
                self.seen.enter(NO_INDEX);
                Nil
            }
            _ => {
                self.seen.enter(INDEX_IS_OTHER);
                Absent
            }
        }
    }

    #[boundary(leaf)]
    #[cold]
    fn make_fallback(&self, lookup: &Lookup) -> Gc<Fallback> {
        let index = Lookup::new(State::current().event_keys[Event::Index as usize], Receiver::Any);
        let name = Lookup { depth: lookup.depth + 1, ..Lookup::new(lookup.name, Receiver::Shared) };
        let fallback = Gc::new(Fallback { index, name });
        self.fallback.set(Some(fallback));
        fallback
    }
}
