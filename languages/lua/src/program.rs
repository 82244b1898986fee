//! A whole program: its arguments, the errors that nothing catches, and its end.

use lagotto::{Array, Error, Gc, Thrown, run_all_finalizers};

use crate::chunk::Loaded;
use crate::event::Event;
use crate::library::{self, Arguments, Reply};
use crate::state::State;
use crate::value::Value::{self, Absent, Function, Int, Nil, Str, Table};
use crate::value::{Outcome, extended};

pub type Done = Result<(), Thrown>;

#[derive(Clone, Copy)]
pub struct Program {
    pub lua: Gc<State>,
    handler: Value,
}

/// An error that has reached the top, with what to print of it.
pub fn failure(message: &[u8]) -> Thrown {
    Thrown::message(None, format!("lua: {}", String::from_utf8_lossy(message)))
}

/// The message handler at the top, which adds a traceback.
fn describe(call: &Arguments) -> Reply {
    let (error, mut text) = (call.get(1).or_nil(), Vec::new());
    if !error.write_to(&mut text) {
        if let handler @ Function(_) = call.lua.metamethod(error, Event::ToString)
            && let message @ Str(_) = call.lua.call(handler, &[error])?.nth(0)
        {
            return Ok(message);
        }
        text = format!("(error object is a {} value)", error.type_name()).into();
    }
    text.extend(b"\nstack traceback:");
    call.lua.write_traceback(&mut text, 1);
    text.extend(b"\n\t[C]: in ?");
    call.string(text)
}

impl Program {
    /// Runs `main`, and then the finalizers of whatever is left.
    pub fn run(reads_environment: bool, main: impl FnOnce(Program) -> Done) -> Done {
        let lua = library::open(reads_environment)?;
        let handler = Function(library::function("message_handler", describe)?);
        let ending = main(Program { lua, handler }).map_err(Thrown::catch);
        lua.handler.set(Nil);
        let finalized = run_all_finalizers().map_err(Thrown::catch);
        lua.settings().exit = None;
        ending.and(finalized).map_err(Thrown::new)
    }

    /// Makes `arg`, where the word at `script` has the index 0.
    pub fn set_arguments<'w>(self, words: impl Iterator<Item = &'w [u8]>, script: usize) -> Done {
        let table = self.lua.table();
        for (index, word) in (-(script as i64)..).zip(words) {
            table.set(Int(index), self.lua.string(word)?)?;
        }
        self.lua.globals.set_field("arg", Table(table))
    }

    /// `arguments` stands for any number of them, as results do.
    pub fn call(self, function: Value, arguments: Value) -> Outcome {
        let call = extended(Array::new(1, function)?, arguments)?;
        match self.lua.protect(self.handler, || self.lua.apply(None, call))? {
            Ok(results) => Ok(results),
            Err(Str(message)) => Err(failure(message.bytes())),
            Err(_) => Err(Thrown::new(Error::StackOverflow)),
        }
    }

    pub fn run_chunk(self, loaded: Loaded) -> Outcome {
        self.call(Function(loaded?.map_err(|message| failure(&message))?), Absent)
    }

    /// Passes it what is in `arg`.
    pub fn run_script(self, loaded: Loaded) -> Done {
        let closure = loaded?.map_err(|message| failure(&message))?;
        let Table(arguments) = self.lua.globals.field("arg")? else {
            return Err(failure(b"'arg' is not a table"));
        };
        let argument = |index| Outcome::Ok(arguments.get(Int(index as i64 + 1)));
        let arguments = Value::results_from(arguments.length() as usize, argument)?;
        self.call(Function(closure), arguments).map(drop)
    }
}
