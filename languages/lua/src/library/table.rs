//! `table`

use lagotto::{Field, Thrown};

use super::string::MAX_RESULTS;
use super::{Arguments, Fault, Functions, Reply, ensure, sort};
use crate::event::{Event, INDEX, NEW_INDEX};
use crate::state::State;
use crate::value::Value::{self, Absent, Int, Nil, Table};
use crate::value::join;

pub const FUNCTIONS: Functions = &[
    ("concat", concat),
    ("insert", insert),
    ("move", move_range),
    ("pack", pack),
    ("remove", remove),
    ("sort", sort::sort),
    ("unpack", unpack),
];

pub const READS: &[Event] = &[Event::Index, Event::Length];
pub const CHANGES: &[Event] = &[Event::Index, Event::NewIndex, Event::Length];

/// A table, or something that acts as one.
#[derive(Clone, Copy)]
pub struct Sequence<'l> {
    pub lua: &'l State,
    pub object: Value,
}

impl<'l> Sequence<'l> {
    /// An argument that is no table must have all the `events`.
    #[inline]
    pub fn of(call: &Arguments<'l>, number: usize, events: &[Event]) -> Reply<Self> {
        let (lua, object) = (call.lua, call.get(number));
        let has_events = || events.iter().all(|&it| !lua.metamethod(object, it).is_nil());
        let is_fit = matches!(object, Table(_)) || has_events();
        if is_fit { Ok(Sequence { lua, object }) } else { Err(call.mismatch(number, "table")) }
    }

    #[inline]
    pub fn length(self) -> Reply<i64> {
        let length = self.lua.length(None, self.object)?.to_integer();
        length.ok_or_else(|| Fault::message("object length is not an integer"))
    }

    #[inline(always)]
    pub fn get(self, index: i64) -> Result<Value, Thrown> {
        match self.object {
            Table(table) if let Some(it) = table.element(index).filter(|it| !it.is_nil()) => Ok(it),
            object => self.lua.index(None, object, Int(index)),
        }
    }

    #[inline(always)]
    pub fn set(self, index: i64, value: Value) -> Result<(), Thrown> {
        match self.object {
            Table(table) if table.set_element(index, value) => Ok(()),
            object => self.lua.assign(None, object, Int(index), value),
        }
    }

    /// Copies `count` values, if that is positive. If `is_backward` it starts with the last.
    fn copy(self, from: i64, target: Self, to: i64, count: i64, is_backward: bool) -> Reply<()> {
        let offsets = (0..count).map(|step| if is_backward { count - 1 - step } else { step });
        let first = |position: i64| (position as usize).wrapping_sub(1);
        let range = |position| first(position)..first(position).saturating_add(count as usize);
        if let (Table(source), Table(target)) = (self.object, target.object)
            && !source.may_handle(INDEX)
            && !target.may_handle(NEW_INDEX)
            && let (source, target) = (source.array(), target.array())
            && let Some(from) = source.elements().get(range(from))
            && let Some(to) = target.elements().get(range(to))
        {
            offsets.for_each(|offset| to[offset as usize].set(from[offset as usize].get()));
            return Ok(());
        }
        Ok({ offsets }.try_for_each(|offset| target.set(to + offset, self.get(from + offset)?))?)
    }
}

fn concat(call: &Arguments) -> Reply {
    let list = Sequence::of(call, 1, READS)?;
    let (length, separator, first) = (list.length()?, call.text_or(2, "")?, call.integer_or(3, 1)?);
    let (last, mut out) = (call.integer_or(4, length)?, Vec::new());
    if let (Table(table), 1) = (list.object, first)
        && let Some(elements) = table.array().elements().get(..last as usize)
        && let Some(text) = join(elements.iter().map(Field::get), separator.bytes())
    {
        return Ok(Value::Str(text?));
    }
    for index in first..=last {
        if index != first && !separator.bytes().is_empty() {
            out.extend_from_slice(separator.bytes());
        }
        let value = list.get(index)?;
        if !value.write_to(&mut out) {
            bail!("invalid value ({}) at index {index} in table for 'concat'", value.type_name());
        } else if out.len() > u32::MAX as usize {
            return Err(Thrown::new(lagotto::Error::HeapExhausted).into());
        }
    }
    call.string(out)
}

fn insert(call: &Arguments) -> Reply {
    let list = Sequence::of(call, 1, CHANGES)?;
    let end = list.length()?.wrapping_add(1);
    if call.count() == 2 {
        return Ok(list.set(end, call.get(2)).map(|()| Absent)?);
    }
    ensure(call.count() == 3, "wrong number of arguments to 'insert'")?;
    let position = call.integer(2)?;
    call.require(2, (position as u64).wrapping_sub(1) < end as u64, "position out of bounds")?;
    list.copy(position, list, position.wrapping_add(1), end.saturating_sub(position), true)?;
    list.set(position, call.get(3))?;
    Ok(Absent)
}

fn remove(call: &Arguments) -> Reply {
    let list = Sequence::of(call, 1, CHANGES)?;
    let length = list.length()?;
    let position = call.integer_or(2, length)?;
    let is_inside = position == length || (position as u64).wrapping_sub(1) <= length as u64;
    call.require(2, is_inside, "position out of bounds")?;
    let removed = list.get(position)?;
    list.copy(position.wrapping_add(1), list, position, length.saturating_sub(position), false)?;
    list.set(position.max(length), Nil)?;
    Ok(removed)
}

fn move_range(call: &Arguments) -> Reply {
    let (first, last, to) = (call.integer(2)?, call.integer(3)?, call.integer(4)?);
    let source = Sequence::of(call, 1, &[Event::Index])?;
    let target = Sequence::of(call, if call.is_given(5) { 5 } else { 1 }, &[Event::NewIndex])?;
    if last >= first {
        call.require(3, first > 0 || last < i64::MAX + first, "too many elements to move")?;
        let count = last - first + 1;
        call.require(4, to <= i64::MAX - count + 1, "destination wrap around")?;
        let is_same = || call.lua.equals(None, source.object, target.object);
        source.copy(first, target, to, count, to <= last && to > first && is_same()?)?;
    }
    Ok(target.object)
}

fn pack(call: &Arguments) -> Reply {
    let table = call.lua.table_of(call.list);
    table.set(call.lua.character(b'n'), Int(call.count() as i64))?;
    Ok(Table(table))
}

fn unpack(call: &Arguments) -> Reply {
    let list = Sequence { lua: call.lua, object: call.get(1).or_nil() };
    let first = call.integer_or(2, 1)?;
    let last = if call.is_given(3) { call.integer(3)? } else { list.length()? };
    if first > last {
        return Ok(Absent);
    }
    ensure(last.abs_diff(first) < MAX_RESULTS as u64 - 1, "too many results to unpack")?;
    Ok(Value::results_from((last - first + 1) as usize, |index| list.get(first + index as i64))?)
}
