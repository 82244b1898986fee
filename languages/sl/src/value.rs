//! Values, and how they print.

use std::borrow::Cow;
use std::fmt;

use lagotto::{
    BigInteger, Gc, GuestValue, Integer, Key, Object, Span, Stage, Text, Thrown, boundary, staged,
};

use self::Value::*;
use crate::program::Binding;

/// Every payload is one word, so a `Result` of a value returns in two registers.
#[derive(Clone, Copy, Stage)]
#[repr(u64)]
pub enum Value {
    /// In a variable that has not been assigned; no expression gives it.
    Unset,
    Null,
    Int(i64),
    /// 0 or 1.
    Bool(u64),
    /// Never a number that fits in an `Int`.
    Big(Gc<BigInteger>),
    Str(Gc<Text>),
    Function(Gc<Binding>),
    Record(Gc<Object<Value>>),
    TypeName(Type),
}

pub type Outcome = Result<Value, Thrown>;

impl GuestValue for Value {
    const MISSING: Value = Null;
}

#[derive(Clone, Copy, Debug, Stage, lagotto::StageEq)]
#[repr(u64)]
pub enum Type {
    Number,
    Boolean,
    String,
    Function,
    Object,
    Null,
}

#[staged]
impl Value {
    #[inline(always)]
    pub fn boolean(truth: bool) -> Value {
        Bool(truth as u64)
    }

    pub fn type_of(self) -> Option<Type> {
        Some(match self {
            Int(_) | Big(_) => Type::Number,
            Bool(_) => Type::Boolean,
            Str(_) => Type::String,
            Function(_) => Type::Function,
            Record(_) => Type::Object,
            Null | Unset => Type::Null,
            TypeName(_) => return None,
        })
    }
}

#[boundary(leaf)]
impl Value {
    pub fn concatenate(self, other: Value) -> Result<Gc<Text>, Thrown> {
        let mut digits = [itoa::Buffer::new(); 2];
        let [first, second] = &mut digits;
        Text::join(&[&self.bytes(first), &other.bytes(second)])
    }

    /// `o[1]` is `o["1"]`, so a string that spells a number stands for that number.
    pub fn to_key(self) -> Result<Key, Thrown> {
        let name = match self {
            Int(index) => return Ok(Key::Index(index)),
            Str(name) => name,
            other => Text::new(other.to_string())?,
        };
        Ok(spelled_index(name.bytes()).map_or(Key::Name(name), Key::Index))
    }
}

pub fn spelled_index(name: &[u8]) -> Option<i64> {
    name.last().filter(|last| last.is_ascii_digit())?;
    let index: i64 = str::from_utf8(name).ok()?.parse().ok()?;
    (itoa::Buffer::new().format(index).as_bytes() == name).then_some(index)
}

impl Value {
    /// As concatenation converts it.
    #[inline]
    pub fn bytes<'v>(&'v self, digits: &'v mut itoa::Buffer) -> Cow<'v, [u8]> {
        match self {
            Str(text) => text.bytes().into(),
            Int(number) => digits.format(*number).as_bytes().into(),
            other => other.to_string().into_bytes().into(),
        }
    }

    /// As a type error shows it.
    pub fn describe(self) -> String {
        match (self, self.type_of()) {
            (Str(text), _) => format!("String \"{}\"", *text),
            (Record(_), _) => "Object Object".into(),
            (TypeName(ty), _) => format!("{ty} {ty}"),
            (_, Some(Type::Null) | None) => "NULL".into(),
            (_, Some(ty)) => format!("{ty} {self}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unset => f.write_str("null"),
            Null => f.write_str("NULL"),
            Int(number) => number.fmt(f),
            Bool(truth) => (*truth != 0).fmt(f),
            Big(number) => Integer::Big(*number).fmt(f),
            Str(text) => text.fmt(f),
            Function(binding) => binding.name.fmt(f),
            Record(_) | TypeName(_) => f.write_str("[foreign object]"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Type::Null { f.write_str("NULL") } else { fmt::Debug::fmt(self, f) }
    }
}

/// An operand that was not evaluated is `None`.
pub fn type_error(at: Option<&Span>, operation: &str, operands: &[Option<Value>]) -> Thrown {
    let position = at.map_or(String::new(), |span| {
        let (line, column) = span.source.line_and_column(span.start as usize);
        let path = std::path::Path::new(span.source.name());
        format!(" at {} line {line} col {column}", path.file_name().unwrap_or_default().display())
    });
    let operands: Vec<String> =
        operands.iter().map(|it| it.map_or("ANY".into(), Value::describe)).collect();
    Thrown::message(
        at,
        format!(
            "Type error{position}: operation \"{operation}\" not defined for {}",
            operands.join(", ")
        ),
    )
}
