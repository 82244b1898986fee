//! `string`, but for its patterns and formats.

use lagotto::Thrown;

use super::{Arguments, Fault, Functions, Maker, Reply, ensure, format, pack, patterns};
use crate::event::Event;
use crate::value::Value::{self, Int, Str, Table};

/// The longest string that `rep` makes.
const MAX_REPEATED: usize = i32::MAX as usize;

/// The most results that a function gives.
pub const MAX_RESULTS: usize = 1_000_000;

const FUNCTIONS: Functions = &[
    ("byte", byte),
    ("char", char),
    ("dump", dump),
    ("find", patterns::find),
    ("format", format::format),
    ("gsub", patterns::gsub),
    ("len", |call| Ok(Int(call.text(1)?.bytes().len() as i64))),
    ("lower", |call| Ok(Str(call.text(1)?.changed(<[u8]>::make_ascii_lowercase)?))),
    ("match", patterns::match_once),
    ("pack", pack::pack),
    ("packsize", pack::packsize),
    ("rep", rep),
    ("reverse", |call| Ok(Str(call.text(1)?.changed(<[u8]>::reverse)?))),
    ("sub", sub),
    ("unpack", pack::unpack),
    ("upper", |call| Ok(Str(call.text(1)?.changed(<[u8]>::make_ascii_uppercase)?))),
];

const METAMETHODS: Functions = &[
    ("__add", |call| arithmetic(call, Event::Add)),
    ("__sub", |call| arithmetic(call, Event::Subtract)),
    ("__mul", |call| arithmetic(call, Event::Multiply)),
    ("__div", |call| arithmetic(call, Event::Divide)),
    ("__idiv", |call| arithmetic(call, Event::FloorDivide)),
    ("__mod", |call| arithmetic(call, Event::Modulo)),
    ("__pow", |call| arithmetic(call, Event::Power)),
    ("__unm", |call| arithmetic(call, Event::Negate)),
];

pub fn open(maker: Maker) -> Result<(), Thrown> {
    let (lua, string) = (maker.lua, maker.module("string", FUNCTIONS)?);
    let step = Value::Function(maker.function("next_match", patterns::next_match)?);
    string.set_field("gmatch", maker.closure("string.gmatch", patterns::gmatch, &[step])?)?;
    let metatable = maker.fill(lua.table(), "string.", METAMETHODS)?;
    metatable.set_field("__index", Table(string))?;
    lua.set_metatable(Str(lua.empty_string), Some(metatable))
}

fn arithmetic(call: &Arguments, event: Event) -> Reply {
    let (lua, a, b) = (call.lua, call.get(1).or_nil(), call.get(2).or_nil());
    if let (Some(a), Some(b)) = (a.to_number(), b.to_number()) {
        return Ok(lua.arithmetic(None, event, a, b)?);
    }
    let handler = lua.metamethod(b, event);
    if handler.is_nil() || matches!(b, Str(_)) {
        bail!("attempt to {} a '{}' with a '{}'", event.name(), a.type_name(), b.type_name());
    }
    Ok(lua.call(handler, &[a, b])?.nth(0))
}

/// The offset that a starting position means. It may lie beyond the end.
#[inline]
pub fn start_offset(position: i64, length: usize) -> usize {
    match position {
        1.. => position as usize - 1,
        0 => 0,
        _ => length.saturating_sub(position.unsigned_abs() as usize),
    }
}

#[inline]
fn between(bytes: &[u8], first: i64, last: i64) -> &[u8] {
    let length = bytes.len() as i64;
    let end = if last < 0 { (length + last + 1).max(0) } else { last.min(length) };
    bytes.get(start_offset(first, bytes.len())..end as usize).unwrap_or_default()
}

fn sub(call: &Arguments) -> Reply {
    call.string(between(call.text(1)?.bytes(), call.integer(2)?, call.integer_or(3, -1)?))
}

fn byte(call: &Arguments) -> Reply {
    let (text, first) = (call.text(1)?, call.integer_or(2, 1)?);
    let bytes = between(text.bytes(), first, call.integer_or(3, first)?);
    ensure(bytes.len() < MAX_RESULTS, "string slice too long")?;
    Value::results_from(bytes.len(), |index| Ok(Int(bytes[index].into())))
}

fn char(call: &Arguments) -> Reply {
    let misfit = |number| Fault::argument(number, "value out of range");
    let byte = |number| u8::try_from(call.integer(number)?).map_err(|_| misfit(number));
    call.string((1..=call.count()).map(byte).collect::<Reply<Vec<u8>>>()?)
}

fn dump(call: &Arguments) -> Reply {
    let Some(prototype) = call.function(1)?.prototype else {
        bail!("unable to dump given function")
    };
    Ok(Str(prototype.dump(call.is_true(2))?))
}

fn rep(call: &Arguments) -> Reply {
    let (text, count, separator) = (call.text(1)?, call.integer(2)?, call.text_or(3, "")?);
    let (count, period) = (count.max(0) as usize, text.bytes().len() + separator.bytes().len());
    ensure(period.saturating_mul(count) <= MAX_REPEATED, "resulting string too large")?;
    if count == 0 { call.string("") } else { Ok(Str(text.repeated(count, separator.bytes())?)) }
}
