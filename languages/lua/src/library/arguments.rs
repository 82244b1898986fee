//! What a function of the library takes, and how it complains.

use lagotto::{Field, Gc, Text, Thrown};

use crate::stack;
use crate::state::State;
use crate::table::Table;
use crate::value::Value::{self, Absent, Function, Int, Many, Nil, Str};
use crate::value::{List, Outcome};

pub type Reply<T = Value> = Result<T, Fault>;

/// An error that is raised once the function's Rust frames are gone.
pub struct Fault(Box<Reason>);

enum Reason {
    Thrown(Thrown),
    /// As `error` with level 0 raises it.
    Value(lagotto::Rooted<Value>),
    Message(Vec<u8>),
    Argument(usize, String),
}

impl From<Thrown> for Fault {
    fn from(thrown: Thrown) -> Fault {
        Fault(Box::new(Reason::Thrown(thrown)))
    }
}

impl From<crate::text::Error> for Fault {
    fn from(error: crate::text::Error) -> Fault {
        Fault::message(error.0)
    }
}

impl Fault {
    /// The position of the caller goes before it.
    #[cold]
    pub fn message(message: impl Into<Vec<u8>>) -> Fault {
        Fault(Box::new(Reason::Message(message.into())))
    }

    /// A message in parts, which need not be UTF-8.
    #[cold]
    pub fn joined(parts: &[&[u8]]) -> Fault {
        Fault::message(parts.concat())
    }

    #[cold]
    pub fn value(error: Value) -> Fault {
        Fault(Box::new(Reason::Value(lagotto::Rooted::new(error))))
    }

    #[cold]
    pub fn argument(number: usize, reason: impl Into<String>) -> Fault {
        Fault(Box::new(Reason::Argument(number, reason.into())))
    }

    #[cold]
    pub fn raise(self, lua: &State) -> Thrown {
        // Nothing may own memory during `raise`, where a coroutine can stop for good.
        self.into_value(lua).map_or_else(|thrown| thrown, |error| lua.raise(error))
    }

    fn into_value(self, lua: &State) -> Outcome {
        let message = match *self.0 {
            Reason::Thrown(thrown) => return Err(thrown),
            Reason::Value(error) => return Ok(error.get()),
            Reason::Message(message) => message,
            Reason::Argument(number, reason) => {
                let level = stack::level(0).expect("a function of the library is running");
                let (kind, name) = level.name().unzip();
                let name = name.or_else(|| lua.global_name(level.closure)).unwrap_or("?".into());
                match number - usize::from(kind == Some("method")) {
                    0 => format!("calling '{name}' on bad self ({reason})").into(),
                    number => format!("bad argument #{number} to '{name}' ({reason})").into(),
                }
            }
        };
        lua.string([stack::place(1).map(|it| it.prefix()).unwrap_or_default(), message].concat())
    }
}

/// Fails with `message` unless the condition `holds`.
#[inline]
pub fn ensure(holds: bool, message: &str) -> Reply<()> {
    if holds { Ok(()) } else { Err(Fault::message(message)) }
}

/// Arguments count from one.
pub struct Arguments<'l> {
    pub lua: &'l State,
    pub closure: Value,
    pub list: Gc<List>,
}

impl Arguments<'_> {
    #[inline]
    pub fn count(&self) -> usize {
        self.list.elements().len()
    }

    /// `Absent` if there is none.
    #[inline]
    pub fn get(&self, number: usize) -> Value {
        self.list.elements().get(number - 1).map_or(Absent, Field::get)
    }

    /// Those from `number` on, as results.
    #[inline]
    pub fn from(&self, number: usize) -> Reply {
        Ok(match self.count() {
            count if count <= number => self.get(number),
            _ if number == 1 => Many(self.list),
            count => Many(self.list.slice(number as isize - 1..count as isize, Nil)?),
        })
    }

    /// One of the upvalues of the running function.
    #[inline]
    pub fn kept(&self, index: usize) -> Gc<Field<Value>> {
        let Function(closure) = self.closure else { unreachable!("a function is running") };
        closure.upvalues.elements()[index].get()
    }

    #[inline]
    pub fn is_given(&self, number: usize) -> bool {
        !matches!(self.get(number), Nil | Absent)
    }

    #[inline]
    pub fn is_true(&self, number: usize) -> bool {
        self.get(number).or_nil().is_true()
    }

    /// Whether it is a string or a number.
    pub fn is_text(&self, number: usize) -> bool {
        matches!(self.get(number), Str(_) | Int(_) | Value::Float(_))
    }

    #[cold]
    pub fn mismatch(&self, number: usize, expected: &str) -> Fault {
        let found = match self.get(number) {
            Absent => "no value".into(),
            Value::Boxed(_) => "light userdata".into(),
            value => self.lua.type_of(value),
        };
        Fault::argument(number, format!("{expected} expected, got {found}"))
    }

    #[inline]
    pub fn require(&self, number: usize, holds: bool, reason: &str) -> Reply<()> {
        if holds { Ok(()) } else { Err(Fault::argument(number, reason)) }
    }

    #[inline]
    pub fn any(&self, number: usize) -> Reply {
        self.require(number, number <= self.count(), "value expected").map(|()| self.get(number))
    }

    #[inline]
    pub fn table(&self, number: usize) -> Reply<Table> {
        let Value::Table(table) = self.get(number) else {
            return Err(self.mismatch(number, "table"));
        };
        Ok(table)
    }

    pub fn function(&self, number: usize) -> Reply<Gc<crate::function::Closure>> {
        let Function(closure) = self.get(number) else {
            return Err(self.mismatch(number, "function"));
        };
        Ok(closure)
    }

    /// An integer or a float.
    #[inline]
    pub fn number(&self, number: usize) -> Reply {
        self.get(number).to_number().ok_or_else(|| self.mismatch(number, "number"))
    }

    #[inline]
    pub fn float(&self, number: usize) -> Reply<f64> {
        self.get(number).to_float().ok_or_else(|| self.mismatch(number, "number"))
    }

    #[inline]
    pub fn integer(&self, number: usize) -> Reply<i64> {
        if let Int(integer) = self.get(number) {
            return Ok(integer);
        }
        let integer = self.number(number)?.to_integer();
        integer.ok_or_else(|| Fault::argument(number, "number has no integer representation"))
    }

    #[inline]
    pub fn integer_or(&self, number: usize, default: i64) -> Reply<i64> {
        if self.is_given(number) { self.integer(number) } else { Ok(default) }
    }

    /// A string, or a number as one.
    #[inline(always)]
    pub fn text(&self, number: usize) -> Reply<Gc<Text>> {
        if let Str(text) = self.get(number) { Ok(text) } else { self.spelled(number) }
    }

    #[cold]
    fn spelled(&self, number: usize) -> Reply<Gc<Text>> {
        match self.get(number).spelling(&mut itoa::Buffer::new()) {
            Some(bytes) => Ok(Text::new(bytes)?),
            None => Err(self.mismatch(number, "string")),
        }
    }

    #[inline]
    pub fn text_or(&self, number: usize, default: &str) -> Reply<Gc<Text>> {
        match (self.is_given(number), default) {
            (true, _) => self.text(number),
            (false, "") => Ok(self.lua.empty_string),
            (false, _) => Ok(Text::new(default)?),
        }
    }

    /// One of `options`, of which the first is the default.
    pub fn option<'o>(&self, number: usize, options: &[&'o str]) -> Reply<&'o str> {
        let text = self.text_or(number, options[0])?;
        let found = options.iter().find(|it| it.as_bytes() == text.bytes());
        found.copied().ok_or_else(|| Fault::argument(number, format!("invalid option '{}'", *text)))
    }

    #[inline]
    pub fn string(&self, bytes: impl AsRef<[u8]>) -> Reply {
        Ok(self.lua.string(bytes)?)
    }

    #[inline]
    pub fn results(&self, values: &[Value]) -> Reply {
        Ok(Value::results(values)?)
    }

    /// Nil and a message.
    pub fn refusal(&self, message: impl AsRef<[u8]>) -> Reply {
        self.results(&[Nil, self.string(message)?])
    }
}
