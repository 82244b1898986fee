//! Engines, and the languages they run.

use std::ffi::OsString;
use std::io::{BufRead, Write};
use std::sync::Arc;

use lagotto_runtime::{Error, Options, Runtime, Source, Statistics, TECHNIQUES, Thrown};

pub trait Language: Sync {
    fn name(&self) -> &'static str;

    /// Those of its source files, without the dot.
    fn extensions(&self) -> &'static [&'static str];

    /// Runs a whole program. It is called inside [`Engine::enter`].
    fn run(&self, program: Source, arguments: &[String]) -> Result<(), Thrown>;

    /// Sets the options that it needs, before the launcher makes an engine for it. `words` are one of
    /// its own commands with the arguments, and there are none for `run`.
    fn configure(&self, _words: &[OsString], _options: &mut Options) {}

    /// For a language whose users know a command of its own, such as `lua`.
    fn commands(&self) -> Vec<Command> {
        Vec::new()
    }
}

/// A subcommand of the launcher, which takes whatever follows its name.
#[derive(Clone, Copy)]
pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    /// It is called inside [`Engine::enter`].
    pub run: fn(&[OsString]) -> Result<(), Thrown>,
}

/// A heap with its trees and their code. Engines share nothing, and dropping one frees it all.
#[derive(Clone)]
pub struct Engine(Arc<Runtime>);

/// The names that [`Options::disabled`] takes.
pub fn disableable() -> Vec<&'static str> {
    #[cfg(feature = "jit")]
    return [TECHNIQUES, lagotto_compiler::passes::NAMES].concat();
    #[cfg(not(feature = "jit"))]
    TECHNIQUES.to_vec()
}

impl Engine {
    pub fn new(options: Options) -> Engine {
        #[cfg(feature = "jit")]
        return Engine(Runtime::new(options, Some(Box::<lagotto_compiler::Compiler>::default())));
        #[cfg(not(feature = "jit"))]
        Engine(Runtime::new(options, None))
    }

    pub fn run(
        &self,
        language: &dyn Language,
        program: Source,
        arguments: &[String],
    ) -> Result<(), Error> {
        self.enter(|| language.run(program, arguments))
    }

    /// Runs `guest` with this engine as the current one. No reference to the heap can pass in or
    /// out, except in a [`Rooted`](crate::Rooted).
    pub fn enter<R: Send>(
        &self,
        guest: impl FnOnce() -> Result<R, Thrown> + Send,
    ) -> Result<R, Error> {
        self.0.run(guest)
    }

    /// Where the guest's standard output goes; the process's own unless set.
    pub fn set_output(&self, output: impl Write + Send + 'static) {
        self.0.set_output(output);
    }

    pub fn set_input(&self, input: impl BufRead + Send + 'static) {
        self.0.set_input(input);
    }

    /// Where the lines of [`Options::traced`] go; standard error unless set.
    pub fn set_trace_output(&self, output: impl Write + Send + 'static) {
        self.0.set_trace_output(output);
    }

    /// Ends the running guests with [`Error::Cancelled`], and any that run later.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    pub fn statistics(&self) -> Statistics {
        self.0.statistics()
    }
}
