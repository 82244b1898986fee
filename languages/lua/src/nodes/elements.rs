//! `object[key]`, read and assigned, and `#`.

use lagotto::{Frame, Stage, Thrown, staged};

use super::{Ending, Expression, Flow, Operand, Seen, Site, Statement};
use crate::event::{INDEX, LENGTH, NEW_INDEX};
use crate::table::{Table, WATCHED, WEAK, hash_word};
use crate::value::Outcome;
use crate::value::Value::{self, Absent, Int, Str};

const IN_ARRAY: u32 = 1;
const INTEGER: u32 = 2;
const STRING: u32 = 4;
const OBJECT: u32 = 8;
const ANY_KEY: u32 = 16;
const MISSING: u32 = 32;
const HANDLED: u32 = 64;
const NOT_TABLE: u32 = 128;
const NEW_KEY: u32 = 256;
const SEARCHED: u32 = 512;
const NEW_NAME: u32 = 1024;
const NEW_UNNAMED: u32 = 2048;
const NEW_ARRAY: u32 = 4096;

/// `rawset`, for a key that is no name and that the array has no room for.
#[staged]
#[inline(always)]
fn add(seen: &Seen, table: Table, key: Value, value: Value) -> Result<(), Thrown> {
    if let Int(1) = key {
        seen.enter(NEW_ARRAY);
        if table.begin_array(value)? {
            return Ok(());
        }
    }
    seen.enter(NEW_UNNAMED);
    table.set_unnamed(key, value)
}

/// The hash of a key that is found in the table's map with no more ado.
#[staged]
#[inline(always)]
fn mapped_hash(seen: &Seen, table: Table, key: Value) -> Option<u32> {
    let hash = match key {
        Int(index) => {
            seen.enter(INTEGER);
            hash_word(index as u64)
        }
        Str(name) if !table.object.has_shape() => {
            seen.enter(STRING);
            name.hash()
        }
        Value::Table(_) => {
            seen.enter(OBJECT);
            hash_word(key.identity() as u64)
        }
        _ => return None,
    };
    (!table.has_any(WATCHED | WEAK)).then_some(hash)
}

#[derive(Stage)]
pub struct GetElement<'a> {
    pub object: Operand<'a>,
    pub key: Operand<'a>,
    pub tags: lagotto::TagProfile,
    pub seen: Seen,
    pub site: Site,
}

#[staged]
impl Expression for GetElement<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (object, key) = (self.object.evaluate(frame)?, self.key.evaluate(frame)?);
        let Value::Table(table) = object else {
            self.seen.enter(NOT_TABLE);
            return self.site.operate_plainly(frame, object, key, Absent);
        };
        let value = match key {
            Int(index) if let Some(element) = table.element(index) => {
                self.seen.enter(IN_ARRAY);
                self.tags.profile(element)
            }
            _ => self.outside_array(table, key),
        };
        if value.is_nil() {
            self.seen.enter(MISSING);
            if table.profile(&self.seen).may_handle(INDEX) {
                self.seen.enter(HANDLED);
                return self.site.operate(frame, object, key, Absent);
            }
        }
        Ok(value)
    }
}

#[staged]
impl GetElement<'_> {
    #[inline(never)]
    fn outside_array(&self, table: Table, key: Value) -> Value {
        if let Some(hash) = mapped_hash(&self.seen, table, key) {
            return table.look_up(key, hash);
        }
        self.seen.enter(ANY_KEY);
        table.get(key)
    }
}

#[derive(Stage)]
pub struct SetElement<'a> {
    pub object: Operand<'a>,
    pub key: Operand<'a>,
    pub value: Operand<'a>,
    pub seen: Seen,
    pub site: Site,
}

#[staged]
impl Statement for SetElement<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let (object, key) = (self.object.evaluate(frame)?, self.key.evaluate(frame)?);
        let value = self.value.evaluate(frame)?;
        if let (Value::Table(table), Int(index)) = (object, key)
            && table.profile(&self.seen).set_element(index, value)
        {
            return Ok(Flow::Next);
        }
        self.outside_array(frame, object, key, value)
    }
}

#[staged]
impl SetElement<'_> {
    #[inline(never)]
    fn outside_array(&self, frame: Frame, object: Value, key: Value, value: Value) -> Ending {
        self.seen.enter(MISSING);
        if let Value::Table(table) = object {
            if table.map().is_some()
                && let Some(hash) = mapped_hash(&self.seen, table, key)
                && table.replace(key, hash, value)
            {
                return Ok(Flow::Next);
            }
            if table.may_handle(NEW_INDEX) {
                self.seen.enter(HANDLED);
                if table.get(key).is_nil() {
                    self.site.operate(frame, object, key, value)?;
                    return Ok(Flow::Next);
                }
            } else if let Int(_) | Value::Table(_) = key {
                return add(&self.seen, table, key, value).map(|()| Flow::Next);
            } else if let Str(_) = key {
                self.seen.enter(NEW_NAME);
                return table.set(key, value).map(|()| Flow::Next);
            }
        }
        self.seen.enter(NEW_KEY);
        self.site.operate_plainly(frame, object, key, value)?;
        Ok(Flow::Next)
    }
}

/// `#` of tables that have no `__len`.
#[derive(Default, Stage)]
pub struct Measure(Seen);

#[staged]
impl Measure {
    /// `table.insert` at the end, unless `__newindex` may have a say.
    #[inline(always)]
    pub fn append(&self, table: Table, value: Value) -> Result<bool, Thrown> {
        let index = self.of(table) + 1;
        Ok(table.set_element(index, value)
            || !table.may_handle(NEW_INDEX)
                && add(&self.0, table, Int(index), value).map(|()| true)?)
    }

    #[inline(always)]
    pub fn of(&self, table: Table) -> i64 {
        let border = match table.nearby_border() {
            Some(border) => border,
            None => {
                self.0.enter(SEARCHED);
                table.search_border()
            }
        };
        if table.ends_at(border) {
            return border as i64;
        }
        self.0.enter(INTEGER);
        if !table.has_any(WEAK)
            && table.look_up(Int(border as i64 + 1), hash_word(border as u64 + 1)).is_nil()
        {
            return border as i64;
        }
        self.0.enter(ANY_KEY);
        table.length()
    }
}

#[derive(Stage)]
pub struct Length<'a> {
    pub operand: Operand<'a>,
    pub measure: Measure,
    pub site: Site,
}

#[staged]
impl Expression for Length<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let seen = &self.measure.0;
        match self.operand.evaluate(frame)? {
            Str(text) => {
                seen.enter(STRING);
                Ok(Int(text.bytes().len() as i64))
            }
            Value::Table(table) if !table.profile(seen).may_handle(LENGTH) => {
                seen.enter(IN_ARRAY);
                Ok(Int(self.measure.of(table)))
            }
            other => {
                seen.enter(HANDLED);
                self.site.operate(frame, other, other, Absent)
            }
        }
    }
}
