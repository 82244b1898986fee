//! Raising and catching errors.
//!
//! A message handler runs where the error is raised, before anything unwinds. A coroutine that
//! catches nothing stops there too, so that its stack can be examined and later closed.

use lagotto::{Error, Text, Thrown, boundary};

use crate::event::Event;
use crate::operations::At;
use crate::place::{Place, Subject};
use crate::stack;
use crate::state::State;
use crate::value::Outcome;
use crate::value::Value::{self, Absent, File, Nil, Str, Table};

/// A message handler that fails is called again, with that error, this many times.
const MAX_HANDLERS: u32 = 200;

/// How many protected calls may nest.
pub const MAX_PROTECTED: u32 = 200;

#[boundary]
impl State {
    #[cold]
    pub fn raise(&self, error: Value) -> Thrown {
        match self.handler.get() {
            Absent if self.can_yield() => self.stop_coroutine(error),
            _ => self.handled(error).map_or_else(|thrown| thrown, Thrown::value),
        }
    }

    /// Like [`State::catch`], for a protected call: those let a closing coroutine unwind.
    pub fn recover(&self, thrown: Thrown) -> Outcome {
        if self.activity.is_closing.get() { Err(thrown) } else { self.catch(thrown) }
    }

    /// The value of an error that Lua can catch. The framework's own have not met the handler yet.
    pub fn catch(&self, thrown: Thrown) -> Outcome {
        let thrown = match thrown.catch_value() {
            Ok(error) => return Ok(error),
            Err(thrown) => thrown,
        };
        let message = match thrown.catch() {
            Error::HeapExhausted => return self.string("not enough memory"),
            Error::StackOverflow => "stack overflow".into(),
            Error::Guest { message, .. } => message,
            error @ Error::Interrupted => error.to_string(),
            fatal => return Err(Thrown::new(fatal)),
        };
        self.handled(self.string(message)?).or_else(|thrown| match thrown.catch() {
            Error::StackOverflow => self.string("error in error handling"),
            other => Thrown::new(other).catch_value(),
        })
    }
}

/// Makes a stack overflow or an interruption an error of Lua's, where it arose.
pub fn translate(error: Error) -> Thrown {
    let prefix = stack::place(0).map(|it| it.prefix()).unwrap_or_default();
    let message = match error {
        Error::StackOverflow => [prefix, b"stack overflow".into()].concat(),
        other => other.to_string().into(),
    };
    let handled = Text::new(message).and_then(|text| State::current().handled(Str(text)));
    handled.map_or_else(|thrown| thrown, Thrown::value)
}

impl State {
    fn handled(&self, error: Value) -> Outcome {
        let (handler, depth) = (self.handler.get(), self.activity.handlers.get());
        match handler {
            Nil | Absent => Ok(error),
            _ if depth == MAX_HANDLERS => self.string("error in error handling"),
            _ => {
                self.activity.handlers.set(depth + 1);
                let result = self.behind_barrier(|| self.call(handler, &[error]));
                self.activity.handlers.set(depth);
                Ok(result?.nth(0))
            }
        }
    }

    /// Calls with a message handler, or with nil for none. Gives the results or the error.
    pub fn protect(
        &self,
        handler: Value,
        call: impl FnOnce() -> Outcome,
    ) -> Result<Result<Value, Value>, Thrown> {
        let (outer, depth) = (self.handler.get(), self.activity.protected.get());
        self.handler.set(handler);
        self.activity.protected.set(depth + 1);
        let result =
            if depth < MAX_PROTECTED { call() } else { Err(self.fail(None, "C stack overflow")) };
        let result = result.map(Ok).or_else(|thrown| self.recover(thrown).map(Err));
        self.activity.protected.set(depth);
        self.handler.set(outer);
        result
    }

    /// Raises a message, after the position of `place` if there is one.
    #[cold]
    pub fn fail(&self, place: At, message: impl Into<Vec<u8>>) -> Thrown {
        // A coroutine may stop for good inside `raise`, where nothing must own memory.
        let text = Text::join(&[&place.map(Place::prefix).unwrap_or_default(), &message.into()]);
        text.map_or_else(|thrown| thrown, |text| self.raise(Str(text)))
    }

    #[cold]
    pub fn type_error(&self, place: At, action: &str, value: Value, subject: Subject) -> Thrown {
        let message =
            format!("attempt to {action} a {} value{}", self.type_of(value), subject.remark());
        self.fail(place, message)
    }

    /// The name of a value's type in messages, where its metatable's `__name` counts.
    pub fn type_of(&self, value: Value) -> String {
        match (value, self.metamethod(value, Event::Name)) {
            (Table(_) | File(_), Str(name)) => name.to_string(),
            _ => value.type_name().into(),
        }
    }
}
