//! The functions that are globals.

use std::io::ErrorKind::IsADirectory;
use std::mem::{replace, take};

use lagotto::support::numerals::parse_in_base;
use lagotto::support::stdio::{Portion, Stream};
use lagotto::support::system::{describe, path};
use lagotto::{Gc, Text, Thrown, collect_garbage, heap_bytes, run_finalizers, write_output};

use super::{Arguments, Fault, Functions, Maker, Reply, ensure};
use crate::chunk::{Loaded, without_preamble};
use crate::event::Event;
use crate::stack;
use crate::state::State;
use crate::value::Outcome;
use crate::value::Value::{self, Absent, False, Function, Int, Nil, Str, Table, True};

const FUNCTIONS: Functions = &[
    ("assert", assert),
    ("collectgarbage", collectgarbage),
    ("dofile", dofile),
    ("error", |call| Err(positioned(call.lua, call.get(1).or_nil(), call.integer_or(2, 1)?))),
    ("getmetatable", getmetatable),
    ("ipairs", |call| {
        call.results(&[call.lua.next_index.get().map_or(Nil, Function), call.any(1)?, Int(0)])
    }),
    ("load", load),
    ("loadfile", loadfile),
    ("next", next),
    ("pairs", pairs),
    ("pcall", |call| call.any(1).and_then(|_| protect(call, Nil, 2))),
    ("print", print),
    ("rawequal", |call| Ok(Value::boolean(call.any(1)?.raw_equals(call.any(2)?)))),
    ("rawget", |call| Ok(call.table(1)?.get(call.any(2)?))),
    ("rawlen", rawlen),
    ("rawset", rawset),
    ("select", select),
    ("setmetatable", setmetatable),
    ("tonumber", tonumber),
    ("tostring", |call| call.lua.to_text(call.any(1)?).map(Str)),
    ("type", |call| Ok(Str(call.lua.type_names[call.any(1)?.type_index()]))),
    ("warn", warn),
    ("xpcall", |call| protect(call, Function(call.function(2)?), 3)),
];

pub fn open(maker: Maker) -> Result<(), Thrown> {
    let (lua, globals) = (maker.lua, maker.fill(maker.lua.globals, "", FUNCTIONS)?);
    if let Function(next) = globals.field("next")? {
        lua.next.set(next);
    }
    lua.next_index.set(maker.function("next_index", next_index)?);
    globals.set_field("_G", Table(globals))?;
    globals.set_field("_VERSION", lua.string("Lua 5.4")?)?;
    lua.loaded.set_field("_G", Table(globals))?;
    lua.registry.set_field("_LOADED", Table(lua.loaded))?;
    lua.registry.set(Int(1), Value::Thread(lua.main))?;
    lua.registry.set(Int(2), Table(globals))
}

impl State {
    /// `tostring`
    #[inline]
    pub fn to_text(&self, value: Value) -> Reply<Gc<Text>> {
        let converted = match self.metamethod(value, Event::ToString) {
            Nil => value,
            handler => match self.call(handler, &[value])?.nth(0) {
                text if text.is_number() || matches!(text, Str(_)) => text,
                _ => bail!("'__tostring' must return a string"),
            },
        };
        let Str(text) = self.raw_string(converted)? else { unreachable!("it gives a string") };
        Ok(text)
    }

    pub fn warn(&self, message: &[u8]) {
        if self.settings().warns {
            // There is nowhere left to report that standard error is closed.
            _ = Stream::error().write(&[b"Lua warning: ", message, b"\n"].concat());
        }
    }
}

/// An error whose message, if it is a string, starts with the position of the function at `level`.
pub fn positioned(lua: &State, error: Value, level: i64) -> Fault {
    let place = (level > 0).then(|| stack::place(level as usize)).flatten();
    let place = place.filter(|it| it.line().is_some());
    let (Str(message), Some(place)) = (error, place) else { return Fault::value(error) };
    lua.string([&place.prefix(), message.bytes()].concat()).map_or_else(Fault::from, Fault::value)
}

fn assert(call: &Arguments) -> Reply {
    match (call.any(1)?.is_true(), call.get(2)) {
        (true, _) => call.from(1),
        (false, Absent) => Err(Fault::message("assertion failed!")),
        (false, error) => Err(positioned(call.lua, error, 1)),
    }
}

/// The collector needs no tuning, so the options that would tune it only keep their settings.
fn collectgarbage(call: &Arguments) -> Reply {
    let actions = ["collect", "step", "stop", "restart", "count", "isrunning"];
    let tunings = ["generational", "incremental", "setpause", "setstepmul"];
    let option = call.option(1, &[&actions[..], &tunings].concat())?;
    let (number, mut settings) = (call.integer_or(2, 0)?, call.lua.settings());
    Ok(match option {
        _ if settings.finalizer.is_some() => Nil,
        "collect" | "step" => {
            drop(settings);
            collect_garbage();
            run_finalizers()?;
            if option == "step" { True } else { Int(0) }
        }
        "count" => Value::float(heap_bytes() as f64 / 1024.0),
        "isrunning" => Value::boolean(!settings.collector_is_stopped),
        "stop" | "restart" => {
            settings.collector_is_stopped = option == "stop";
            Int(0)
        }
        "setpause" => Int(settings.collector_parameters[0].replace(number).unwrap_or(200)),
        "setstepmul" => Int(settings.collector_parameters[1].replace(number).unwrap_or(100)),
        _ => {
            let was = replace(&mut settings.collector_is_generational, option == "generational");
            call.string(if was { "generational" } else { "incremental" })?
        }
    })
}

/// Loads the file of this name, or standard input.
fn load_file(lua: &State, name: Option<&[u8]>, mode: &[u8], environment: Value) -> Loaded {
    let (origin, shown) = name.map_or((b"=", &b"stdin"[..]), |name| (b"@", name));
    let read_input = || Stream::input().read(Portion::All).map(Option::unwrap_or_default);
    let source = match name.map(path).map_or_else(read_input, std::fs::read) {
        Ok(bytes) => Text::new(without_preamble(&bytes))?,
        Err(error) => {
            let verb = if error.kind() == IsADirectory { b"cannot read " } else { b"cannot open " };
            return Ok(Err([verb, shown, b": ", describe(&error).as_bytes()].concat()));
        }
    };
    lua.load(source, Text::join(&[origin, shown])?, mode, environment)
}

/// Loads a file, or standard input, in any form and with the globals.
pub fn load_script(lua: &State, name: Option<&[u8]>) -> Loaded {
    load_file(lua, name, b"bt", Table(lua.globals))
}

fn file_name(call: &Arguments) -> Reply<Option<Gc<Text>>> {
    call.is_given(1).then(|| call.text(1)).transpose()
}

fn environment(call: &Arguments, number: usize) -> Value {
    if number <= call.count() { call.get(number) } else { Table(call.lua.globals) }
}

fn dofile(call: &Arguments) -> Reply {
    match load_script(call.lua, file_name(call)?.as_deref().map(Text::bytes))? {
        Ok(closure) => Ok(call.lua.call(Function(closure), &[])?),
        Err(message) => Err(Fault::value(call.string(message)?)),
    }
}

fn loadfile(call: &Arguments) -> Reply {
    let (name, mode) = (file_name(call)?, call.text_or(2, "bt")?);
    let name = name.as_deref().map(Text::bytes);
    let loaded = load_file(call.lua, name, mode.bytes(), environment(call, 3))?;
    loaded.map_or_else(|message| call.refusal(message), |closure| Ok(Function(closure)))
}

fn load(call: &Arguments) -> Reply {
    let (lua, mode) = (call.lua, call.text_or(3, "bt")?);
    let (source, name) = if call.is_text(1) {
        (call.text(1)?, call.text(if call.is_given(2) { 2 } else { 1 })?)
    } else {
        let (name, reader) = (call.text_or(2, "=(load)")?, Function(call.function(1)?));
        match lua.protect(Nil, || read_pieces(lua, reader).map(Str))? {
            Ok(Str(source)) => (source, name),
            Ok(error) | Err(error) => return call.results(&[Nil, error]),
        }
    };
    let loaded = lua.load(source, name, mode.bytes(), environment(call, 4))?;
    loaded.map_or_else(|message| call.refusal(message), |closure| Ok(Function(closure)))
}

fn read_pieces(lua: &State, reader: Value) -> Result<Gc<Text>, Thrown> {
    let mut source = Vec::new();
    loop {
        let (piece, before) = (lua.call(reader, &[])?.nth(0), source.len());
        if !piece.write_to(&mut source) && !piece.is_nil() {
            let caller = stack::place(1);
            return Err(lua.fail(caller.as_deref(), "reader function must return a string"));
        } else if source.len() == before {
            return Text::new(source);
        }
    }
}

fn getmetatable(call: &Arguments) -> Reply {
    Ok(match call.lua.metamethod(call.any(1)?, Event::Metatable) {
        Nil => call.lua.metatable(call.get(1)).map_or(Nil, Table),
        stand_in => stand_in,
    })
}

pub fn metatable_argument(call: &Arguments) -> Reply<Option<crate::table::Table>> {
    match call.get(2) {
        Nil => Ok(None),
        Table(metatable) => Ok(Some(metatable)),
        _ => Err(call.mismatch(2, "nil or table")),
    }
}

fn setmetatable(call: &Arguments) -> Reply {
    let (table, metatable) = (Table(call.table(1)?), metatable_argument(call)?);
    let is_protected = !call.lua.metamethod(table, Event::Metatable).is_nil();
    ensure(!is_protected, "cannot change a protected metatable")?;
    call.lua.set_metatable(table, metatable)?;
    Ok(table)
}

fn next(call: &Arguments) -> Reply {
    match call.table(1)?.next(call.get(2).or_nil(), 0) {
        Some(visit) if visit.key.is_nil() => Ok(Nil),
        Some(visit) => Ok(Value::pair(visit.key, visit.value)?),
        None => Err(Fault::value(call.string("invalid key to 'next'")?)),
    }
}

fn next_index(call: &Arguments) -> Reply {
    let index = Int(call.integer(2)?.wrapping_add(1));
    match call.lua.index(None, call.get(1), index)? {
        Nil => Ok(Nil),
        value => Ok(Value::pair(index, value)?),
    }
}

fn pairs(call: &Arguments) -> Reply {
    let object = call.any(1)?;
    match call.lua.metamethod(object, Event::Pairs) {
        Nil => call.results(&[call.lua.next.get().map_or(Nil, Function), object, Nil]),
        handler => {
            let results = call.lua.call(handler, &[object])?;
            call.results(&[0, 1, 2].map(|index| results.nth(index)))
        }
    }
}

/// Calls the first argument with those from `first` on.
fn protect(call: &Arguments, handler: Value, first: usize) -> Reply {
    let list = call.list.slice(first as isize - 2..call.count() as isize, Nil)?;
    list.elements()[0].set(call.get(1));
    Ok(with_status(call.lua.protect(handler, || call.lua.apply(None, list))?)?)
}

/// True and the results, or false and the error.
#[inline(always)]
pub fn with_status(result: Result<Value, Value>) -> Outcome {
    result.map_or_else(|error| Value::pair(False, error), |results| True.before(results))
}

fn print(call: &Arguments) -> Reply {
    let mut line = Vec::with_capacity(128);
    for number in 1..=call.count() {
        let value = call.get(number);
        if !call.lua.metamethod(value, Event::ToString).is_nil() {
            // It may print, or fail.
            write_output(&take(&mut line))?;
        }
        line.extend((number > 1).then_some(b'\t'));
        line.extend(call.lua.to_text(value)?.bytes());
    }
    line.push(b'\n');
    let Value::File(output) = call.lua.standard_output.get() else { unreachable!("it is a file") };
    output.stream.0.write(&line).map_err(Thrown::new)?;
    Ok(Absent)
}

fn rawlen(call: &Arguments) -> Reply {
    match call.get(1) {
        Table(table) => Ok(Int(table.length())),
        Str(text) => Ok(Int(text.bytes().len() as i64)),
        _ => Err(call.mismatch(1, "table or string")),
    }
}

fn rawset(call: &Arguments) -> Reply {
    call.lua.raw_assign(None, call.table(1)?, call.any(2)?, call.any(3)?)?;
    Ok(call.get(1))
}

fn select(call: &Arguments) -> Reply {
    let count = call.count() as i64;
    if matches!(call.get(1), Str(text) if text.bytes().starts_with(b"#")) {
        return Ok(Int(count - 1));
    }
    let index = call.integer(1)?;
    let index = if index < 0 { count + index } else { index.min(count) };
    call.require(1, index >= 1, "index out of range")?;
    call.from(index as usize + 1)
}

fn tonumber(call: &Arguments) -> Reply {
    if !call.is_given(2) {
        return Ok(call.any(1)?.to_number().unwrap_or(Nil));
    }
    let base = call.integer(2)?;
    let Str(text) = call.get(1) else { return Err(call.mismatch(1, "string")) };
    call.require(2, (2..=36).contains(&base), "base out of range")?;
    Ok(parse_in_base(text.bytes(), base as u32).map_or(Nil, Int))
}

fn warn(call: &Arguments) -> Reply {
    let mut message = Vec::new();
    for number in 1..=call.count().max(1) {
        message.extend(call.text(number)?.bytes());
    }
    match &message[..] {
        b"@on" | b"@off" if call.count() == 1 => call.lua.settings().warns = message == b"@on",
        [b'@', ..] if call.count() == 1 => {}
        _ => call.lua.warn(&message),
    }
    Ok(Absent)
}
