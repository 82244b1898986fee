//! SimpleLanguage on Lagotto.

#![forbid(unsafe_code)]

mod builder;
mod builtins;
mod nodes;
mod number;
mod program;
pub mod syntax;
mod value;

use lagotto::{Error, Language, Source, Thrown, throw};

use crate::program::Program;
use crate::value::Value;

pub struct SimpleLanguage;

impl Language for SimpleLanguage {
    fn name(&self) -> &'static str {
        "SimpleLanguage"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["sl"]
    }

    fn run(&self, source: Source, _arguments: &[String]) -> Result<(), Thrown> {
        let program = Program::current();
        let Some(main) = program.define(source)? else {
            throw!("No function main() defined in SL source file.");
        };
        match main.call(&[]).map_err(Thrown::catch) {
            Ok(Value::Null) => program.run_shutdown_hooks(),
            Ok(result) => builtins::print_line(result).and_then(|_| program.run_shutdown_hooks()),
            Err(exit @ Error::Exit(_)) => {
                program.run_shutdown_hooks().and_then(|()| Err(Thrown::new(exit)))
            }
            Err(error) => Err(Thrown::new(error)),
        }
    }
}
