//! `string.find`, `match`, `gmatch` and `gsub`.

use std::sync::Arc;

use lagotto::Text;
use lagotto::support::bytes;

use super::string::start_offset;
use super::{Arguments, Reply, keeping};
use crate::text::matcher::{Capture, Cursor, Match};
use crate::text::pattern::{Caret::*, is_plain};
use crate::value::Value::{self, Absent, Function, Int, Many, Nil, Str, Table};

#[inline]
fn capture(call: &Arguments, found: &Match, subject: &[u8], index: usize) -> Reply {
    match found.capture(subject, index)? {
        Capture::Text(bytes) => call.string(bytes),
        Capture::Position(position) => Ok(Int(position as i64)),
    }
}

/// The captures, or the whole match if there are none.
#[inline]
fn captures(call: &Arguments, found: &Match, subject: &[u8]) -> Reply {
    Value::results_from(found.capture_count().max(1), |index| capture(call, found, subject, index))
}

pub fn find(call: &Arguments) -> Reply {
    let (text, source) = (call.text(1)?, call.text(2)?);
    let (subject, mut found) = (text.bytes(), Match::default());
    let start = start_offset(call.integer_or(3, 1)?, subject.len());
    let Some(rest) = subject.get(start..) else { return Ok(Nil) };
    if call.is_true(4) || is_plain(source.bytes()) {
        let Some(offset) = bytes::find(rest, source.bytes()) else { return Ok(Nil) };
        found.range = start + offset..start + offset + source.bytes().len();
    } else if !found.find(&call.lua.pattern(&source, Anchor), subject, start)? {
        return Ok(Nil);
    }
    Value::results_from(2 + found.capture_count(), |index| match index {
        0 => Ok(Int(found.range.start as i64 + 1)),
        1 => Ok(Int(found.range.end as i64)),
        _ => capture(call, &found, subject, index - 2),
    })
}

pub fn match_once(call: &Arguments) -> Reply {
    let (text, source, mut found) = (call.text(1)?, call.text(2)?, Match::default());
    let start = start_offset(call.integer_or(3, 1)?, text.bytes().len());
    let is_found = found.find(&call.lua.pattern(&source, Anchor), text.bytes(), start)?;
    if is_found { captures(call, &found, text.bytes()) } else { Ok(Nil) }
}

/// Its iterator keeps the subject, the pattern, and where to go on: negative before the first match.
pub fn gmatch(call: &Arguments) -> Reply {
    let (text, source) = (call.text(1)?, call.text(2)?);
    let start = start_offset(call.integer_or(3, 1)?, text.bytes().len());
    Ok(keeping(call.kept(0).get(), &[Str(text), Str(source), Int(!(start as i64))])?)
}

pub fn next_match(call: &Arguments) -> Reply {
    let kept = [0, 1, 2].map(|index| call.kept(index).get());
    let [Str(text), Str(source), Int(position)] = kept else { unreachable!("see `gmatch`") };
    let (follows_match, mut found) = (position >= 0, Match::default());
    let mut cursor = Cursor { position: position.max(!position) as usize, follows_match };
    if !found.find_next(&call.lua.pattern(&source, Literal), text.bytes(), &mut cursor)? {
        return Ok(Absent);
    }
    call.kept(2).set(Int(cursor.position as i64));
    captures(call, &found, text.bytes())
}

pub fn gsub(call: &Arguments) -> Reply {
    let (text, source) = (call.text(1)?, call.text(2)?);
    let (subject, most) = (text.bytes(), call.integer_or(4, i64::MAX)?);
    let replacement = match call.get(3) {
        other @ (Table(_) | Function(_)) => other,
        _ => Str(call.text(3).map_err(|_| call.mismatch(3, "string/function/table"))?),
    };
    let (pattern, mut found) = (Arc::clone(&call.lua.pattern(&source, Anchor)), Match::default());
    let mut cursor = Cursor { position: 0, follows_match: false };
    let (mut out, mut copied, mut count) = (Vec::new(), None, 0);
    while count < most && found.find_next(&pattern, subject, &mut cursor)? {
        count += 1;
        let value = match replacement {
            Table(_) => call.lua.index(None, replacement, capture(call, &found, subject, 0)?)?,
            Function(_) => match captures(call, &found, subject)? {
                Many(list) => {
                    let list = list.slice(-1..list.elements().len() as isize, replacement)?;
                    call.lua.apply(None, list)?.nth(0)
                }
                only => call.lua.call(replacement, &[only])?.nth(0),
            },
            _ => replacement,
        };
        if !value.is_true() {
            continue;
        } else if copied.is_none() {
            out.reserve(subject.len() + 32);
        }
        out.extend_from_slice(&subject[copied.unwrap_or(0)..found.range.start]);
        copied = Some(found.range.end);
        if let Str(template) = replacement {
            found.expand(&mut out, subject, template.bytes())?;
        } else if !value.write_to(&mut out) {
            bail!("invalid replacement value (a {})", value.type_name());
        }
    }
    let result = copied.map_or(Ok(text), |copied| Text::join(&[&out, &subject[copied..]]))?;
    Ok(Value::pair(Str(result), Int(count))?)
}
