//! `utf8`

use lagotto::Thrown;
use lagotto::support::utf8::{MAX, continues_at, decode, encode, step, values};

use super::{Arguments, Functions, Maker, Reply, ensure};
use crate::value::Value::{self, Absent, Function, Int, Nil, Str};

const INVALID: &str = "invalid UTF-8 code";

const FUNCTIONS: Functions =
    &[("char", char), ("codepoint", codepoint), ("len", len), ("offset", offset)];

pub fn open(maker: Maker) -> Result<(), Thrown> {
    let utf8 = maker.module("utf8", FUNCTIONS)?;
    let strict = Function(maker.function("next_code", |call| next_code(call, true))?);
    let lax = Function(maker.function("next_code", |call| next_code(call, false))?);
    utf8.set_field("codes", maker.closure("utf8.codes", codes, &[strict, lax])?)?;
    utf8.set_field("charpattern", maker.lua.string(b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*")?)
}

/// Counts from one; a position before the start is zero.
fn absolute(position: i64, bytes: &[u8]) -> i64 {
    if position >= 0 { position } else { (bytes.len() as i64 + position + 1).max(0) }
}

fn char(call: &Arguments) -> Reply {
    let mut out = Vec::new();
    for number in 1..=call.count() {
        let code = call.integer(number)? as u64;
        call.require(number, code <= MAX.into(), "value out of range")?;
        encode(&mut out, code as u32);
    }
    call.string(out)
}

fn codepoint(call: &Arguments) -> Reply {
    let text = call.text(1)?;
    let (bytes, first) = (text.bytes(), absolute(call.integer_or(2, 1)?, text.bytes()));
    let last = absolute(call.integer_or(3, first)?, bytes);
    call.require(2, first >= 1, "out of bounds")?;
    call.require(3, last <= bytes.len() as i64, "out of bounds")?;
    let codes = values(bytes, first as usize - 1..last as usize, !call.is_true(4));
    let Ok(codes) = codes.collect::<Result<Vec<u32>, _>>() else { bail!("{INVALID}") };
    Value::results_from(codes.len(), |index| Ok(Int(codes[index].into())))
}

fn len(call: &Arguments) -> Reply {
    let text = call.text(1)?;
    let (bytes, first) = (text.bytes(), absolute(call.integer_or(2, 1)?, text.bytes()));
    let (last, starts) = (absolute(call.integer_or(3, -1)?, bytes), 1..=bytes.len() as i64 + 1);
    call.require(2, starts.contains(&first), "initial position out of bounds")?;
    call.require(3, last <= bytes.len() as i64, "final position out of bounds")?;
    let mut codes = values(bytes, first as usize - 1..last as usize, !call.is_true(4));
    let count = codes.try_fold(0, |count, code| code.map(|_| count + 1));
    count.map(Int).or_else(|offset| call.results(&[Nil, Int(offset as i64 + 1)]))
}

fn offset(call: &Arguments) -> Reply {
    let (text, count) = (call.text(1)?, call.integer(2)?);
    let (bytes, end) = (text.bytes(), text.bytes().len() as i64 + 1);
    let from = absolute(call.integer_or(3, if count >= 0 { 1 } else { end })?, bytes);
    call.require(3, (1..=end).contains(&from), "position out of bounds")?;
    let from = from as usize - 1;
    ensure(count == 0 || !continues_at(bytes, from), "initial position is a continuation byte")?;
    // Forwards, the first is the one that it starts at.
    let found = step(bytes, from, if count > 0 { count - 1 } else { count });
    Ok(found.map_or(Nil, |offset| Int(offset as i64 + 1)))
}

fn codes(call: &Arguments) -> Reply {
    let text = call.text(1)?;
    call.require(1, !continues_at(text.bytes(), 0), INVALID)?;
    call.results(&[call.kept(call.is_true(2).into()).get(), Str(text), Int(0)])
}

fn next_code(call: &Arguments, is_strict: bool) -> Reply {
    let (text, last) = (call.text(1)?, call.get(2).to_integer().unwrap_or(0) as usize);
    let bytes = text.bytes();
    let Some(offset) = (last..bytes.len()).find(|&offset| !continues_at(bytes, offset)) else {
        return Ok(Absent);
    };
    let Some((code, length)) = decode(&bytes[offset..], is_strict) else { bail!("{INVALID}") };
    ensure(!continues_at(bytes, offset + length), INVALID)?;
    call.results(&[Int(offset as i64 + 1), Int(code.into())])
}
