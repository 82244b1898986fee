//! `java.lang.String`, whose bytes are Latin-1 where that will do, and otherwise UTF-16.

use lagotto_classfile::Kind;

use super::Object;
use crate::value::{Fallible, Value};
use crate::vm::vm;

pub fn new(text: &str) -> Fallible<Object> {
    match text.is_ascii() {
        true => wrap(text.as_bytes(), false),
        false => from_utf16(&text.encode_utf16().collect::<Vec<_>>()),
    }
}

pub fn from_utf16(units: &[u16]) -> Fallible<Object> {
    match units.iter().map(|&unit| u8::try_from(unit)).collect::<Result<Vec<_>, _>>() {
        Ok(latin1) => wrap(&latin1, false),
        Err(_) => wrap(&units.iter().flat_map(|it| it.to_ne_bytes()).collect::<Vec<_>>(), true),
    }
}

fn wrap(bytes: &[u8], is_wide: bool) -> Fallible<Object> {
    let (core, bytes) = (vm().core(), Object::primitives(Kind::Byte, bytes)?);
    let string = Object::new(core.string);
    core.string_value.set(string, bytes.word());
    core.string_coder.set(string, is_wide.word());
    Ok(string)
}

pub fn utf16(string: Object) -> Vec<u16> {
    let core = vm().core();
    let bytes: &[u8] = core.string_value.get(string).get::<Object>().elements();
    match core.string_coder.get(string).get() {
        true => bytes.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
        false => bytes.iter().map(|&byte| byte.into()).collect(),
    }
}

pub fn text(string: Object) -> String {
    String::from_utf16_lossy(&utf16(string))
}

pub fn intern(string: Object) -> Object {
    vm().strings.fill(utf16(string).into(), string)
}

pub fn interned_utf16(units: Vec<u16>) -> Fallible<Object> {
    if let Some(known) = vm().strings.get(&*units) {
        return Ok(known);
    }
    from_utf16(&units).map(|fresh| vm().strings.fill(units.into(), fresh))
}

pub fn interned(text: &str) -> Fallible<Object> {
    interned_utf16(text.encode_utf16().collect())
}

pub fn array<S: AsRef<str>>(texts: &[S]) -> Fallible<Object> {
    Object::list(vm().core().string, texts, |it| new(it.as_ref()))
}
