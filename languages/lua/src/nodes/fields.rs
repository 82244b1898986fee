//! `object.name`, read and assigned. A global is a field of `_ENV`.

use lagotto::{
    Frame, Gc, PropertyWrite, Stage, Text, Thrown, deoptimize, in_compiled_code, staged,
};

use super::lookup::{Lookup, MAX_WATCHED, Receiver, WatchList};
use super::{Ending, Expression, Flow, Operand, Seen, Site, Statement};
use crate::event::{Event, NEW_INDEX};
use crate::table::{Table, WATCHED};
use crate::value::Outcome;
use crate::value::Value::{self, Absent, Str};

const OF_STRING: u32 = 1;
const HANDLED: u32 = 2;
const NOT_TABLE: u32 = 4;

/// Reads one name from any value.
#[derive(Stage)]
pub struct Reader {
    lookup: Lookup,
    seen: Seen,
    site: Site,
}

impl Reader {
    pub fn new(name: Gc<Text>, receiver: Receiver, site: Site) -> Reader {
        Reader { lookup: Lookup::new(name, receiver), seen: Seen::default(), site }
    }
}

#[staged]
impl Reader {
    #[inline(always)]
    pub fn read(&self, frame: Frame, object: Value) -> Outcome {
        let value = match object {
            Value::Table(table) => self.lookup.get(table),
            _ => self.read_shared(object),
        };
        if !value.is_absent() {
            return Ok(value);
        }
        self.seen.enter(HANDLED);
        self.site.operate(frame, object, Str(self.lookup.name), Absent)
    }

    /// The methods of strings.
    #[inline(never)]
    fn read_shared(&self, object: Value) -> Value {
        if let Str(_) = object {
            self.seen.enter(OF_STRING);
            if let Some(metatable) =
                self.site.place.origin.lua.metatables[object.type_index()].get()
                && let Value::Table(methods) = self.site.handlers().lookup.own(metatable)
            {
                return self.lookup.get(methods);
            }
        }
        self.seen.enter(NOT_TABLE);
        Absent
    }
}

#[derive(Stage)]
pub struct GetField<O> {
    pub object: O,
    pub reader: Reader,
}

#[staged]
impl<O: Expression> Expression for GetField<O> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        self.reader.read(frame, self.object.evaluate(frame)?)
    }
}

/// Gives one name of a table a value.
#[derive(Stage)]
pub struct Writer {
    shaped: PropertyWrite<Value>,
    watched: WatchList,
    name: Gc<Text>,
    /// The flag of the event that it is the key of, if any.
    pub event: u32,
}

impl Writer {
    pub fn new(name: Gc<Text>) -> Writer {
        let (shaped, event) = (PropertyWrite::new(name), Event::bit_of(name.bytes()));
        Writer { shaped, watched: WatchList::default(), name, event }
    }
}

#[staged]
impl Writer {
    /// Does nothing, and says so, if the table is unknown or `__newindex` may have a say.
    #[inline(always)]
    fn cached(&self, table: Table, value: Value) -> bool {
        if self.event != 0 {
            table.add_flags(self.event);
        }
        let mut next = self.watched.0.get();
        for _ in 0..MAX_WATCHED {
            let Some(entry) = next else { break };
            if table == entry.table {
                if entry.property.get().is_nil() && table.may_handle(NEW_INDEX) {
                    return false;
                }
                entry.property.set(value);
                return true;
            }
            next = entry.next.0.get();
        }
        self.shaped.cached(table.object, value, || !table.may_handle(NEW_INDEX))
    }

    /// For a table that has no metatable yet.
    #[inline(always)]
    pub fn initialize(&self, table: Table, value: Value) -> Result<(), Thrown> {
        let is_done = self.shaped.cached(table.object, value, || true);
        if is_done { Ok(()) } else { self.miss(table, value) }
    }

    /// `rawset(table, name, value)`
    #[inline(always)]
    fn miss(&self, table: Table, value: Value) -> Result<(), Thrown> {
        if !self.shaped.is_generic() {
            deoptimize();
        }
        if in_compiled_code() && table.replace(Str(self.name), self.name.hash(), value) {
            return Ok(());
        }
        self.learn(table, value)
    }

    #[boundary]
    #[inline(never)]
    fn learn(&self, table: Table, value: Value) -> Result<(), Thrown> {
        let object = table.object;
        if object.has_shape() && (!object.is_full() || object.position_of(&self.name).is_some()) {
            return self.shaped.learn(object, value);
        }
        if self.shaped.is_generic()
            || !table.has_any(WATCHED)
            || !self.watched.add(table, self.name)?
        {
            self.shaped.give_up();
        }
        table.set(Str(self.name), value)
    }
}

#[derive(Stage)]
pub struct SetField<'a> {
    pub object: Operand<'a>,
    pub value: Operand<'a>,
    pub writer: Writer,
    pub seen: Seen,
    pub site: Site,
}

#[staged]
impl Statement for SetField<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let (object, value) = (self.object.evaluate(frame)?, self.value.evaluate(frame)?);
        let key = Str(self.writer.name);
        let Value::Table(table) = object else {
            self.seen.enter(NOT_TABLE);
            self.site.operate_plainly(frame, object, key, value)?;
            return Ok(Flow::Next);
        };
        if self.writer.cached(table, value) {
            return Ok(Flow::Next);
        }
        if table.may_handle(NEW_INDEX) {
            self.seen.enter(HANDLED);
            if table.get_name(self.writer.name).is_nil() {
                self.site.operate(frame, object, key, value)?;
                return Ok(Flow::Next);
            }
        }
        self.writer.miss(table, value)?;
        Ok(Flow::Next)
    }
}
