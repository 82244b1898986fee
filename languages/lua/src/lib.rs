//! Lua 5.4 on Lagotto.

#![forbid(unsafe_code)]

mod builder;
mod chunk;
mod command;
mod coroutine;
mod error;
mod event;
mod function;
mod hooks;
mod library;
mod nodes;
mod number;
mod operations;
mod place;
mod program;
mod prompt;
mod stack;
mod state;
pub mod syntax;
mod table;
pub mod text;
mod value;

use lagotto::{Command, Language, Source, Text, Thrown};

use crate::program::Program;
use crate::value::Value;

pub struct Lua;

impl Language for Lua {
    fn name(&self) -> &'static str {
        "Lua"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["lua"]
    }

    fn run(&self, source: Source, arguments: &[String]) -> Result<(), Thrown> {
        Program::run(true, |program| {
            let words = [source.name()].into_iter().chain(arguments.iter().map(String::as_str));
            program.set_arguments(words.map(str::as_bytes), 0)?;
            let text = Text::new(chunk::without_preamble(source.bytes()))?;
            let (lua, name) = (program.lua, Text::new(["@", source.name()].concat())?);
            program.run_script(lua.load(text, name, b"bt", Value::Table(lua.globals)))
        })
    }

    fn commands(&self) -> Vec<Command> {
        vec![Command {
            name: "lua",
            summary: "Run Lua, with the options of `lua`",
            run: command::run,
        }]
    }
}
