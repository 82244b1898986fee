//! Runs the test guest's programs.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use lagotto::{Engine, Error, Mode, Options, Source, Tunables};
use lagotto_tools::testing::{self, Capture, Run};

use crate::language::{Guest, Host};

/// The guest, and its end of `(signal)`, which disconnects once the guest and its trees are gone.
pub fn guest(options: &Options) -> (Guest, Receiver<()>) {
    let (signals, receiver) = channel();
    (Guest(Arc::new(Host { compiles: options.mode != Mode::Interpret, signals })), receiver)
}

/// Compiles on the guest's thread, after enough calls for profiles to have settled.
pub fn profiled() -> Options {
    let tunables = Tunables {
        compile_threshold: 10,
        optimize_threshold: 10,
        osr_threshold: 10,
        ..Tunables::default()
    };
    Options { synchronous: true, tunables, ..Options::default() }
}

pub fn configurations() -> Vec<(&'static str, Options)> {
    let mut all = testing::configurations(1);
    all.push(("profiled", profiled()));
    all
}

/// Checks that the program prints the lines `expected`, that nothing bails out and, unless that
/// depends on the pace of a compiler thread, that compiled code runs.
#[track_caller]
pub fn check_in(name: &str, options: Options, program: &str, expected: &[&str]) -> Run {
    let compiles = compiles_at_once(&options);
    let run = testing::run(&guest(&options).0, &Source::new(name, program), options);
    assert_eq!(run.output.lines().collect::<Vec<_>>(), expected, "{name}");
    assert_eq!(run.statistics.bailout_reasons, [""; 0], "{name}");
    assert!(!compiles || run.statistics.compiled_entries > 0, "{name}: no compiled code ran");
    run
}

pub fn compiles_at_once(options: &Options) -> bool {
    options.mode == Mode::Compile || options.synchronous
}

#[track_caller]
pub fn check(program: &str, expected: &[&str]) {
    for (name, options) in configurations() {
        check_in(name, options, program, expected);
    }
}

/// Like [`check`], and at least `loops` loop entries are compiled for on-stack replacement. Except
/// in [`Mode::Compile`], the interpreter looks for that only every few hundred trips.
#[track_caller]
pub fn check_replacing(loops: u64, program: &str, expected: &[&str]) {
    for (name, options) in configurations() {
        let compiles = compiles_at_once(&options);
        let replaced = check_in(name, options, program, expected).statistics.osr_compilations;
        assert!(!compiles || replaced >= loops, "{name}: {replaced} loops were replaced");
    }
}

/// Like [`check`] for [`profiled`] alone, and gives the trace of `topic`.
#[track_caller]
pub fn traced(topic: &str, program: &str, expected: &[&str]) -> Run {
    check_in(topic, Options { traced: vec![topic.into()], ..profiled() }, program, expected)
}

/// An engine that runs several programs, which share their globals.
pub struct Session {
    pub engine: Engine,
    guest: Guest,
    output: Capture,
    compiles_at_once: bool,
}

impl Session {
    pub fn new(options: Options) -> (Session, Receiver<()>) {
        let ((guest, signals), output) = (guest(&options), Capture::default());
        let compiles_at_once = compiles_at_once(&options);
        let engine = Engine::new(Options { verify: true, ..options });
        engine.set_output(output.clone());
        (Session { engine, guest, output, compiles_at_once }, signals)
    }

    /// Gives what this program printed.
    pub fn run(&self, program: &str) -> Result<String, Error> {
        let before = self.output.text().len();
        self.engine.run(&self.guest, Source::new("session", program), &[])?;
        assert_eq!(self.engine.statistics().bailout_reasons, [""; 0]);
        Ok(self.output.text().split_off(before))
    }

    /// Unless that depends on the pace of a compiler thread.
    #[track_caller]
    pub fn assert_compiled_code_ran(&self) {
        assert!(!self.compiles_at_once || self.engine.statistics().compiled_entries > 0);
    }
}

/// Returns once the session's engine has freed all of its trees.
pub fn drop_and_await(session: Session, signals: Receiver<()>) {
    drop(session);
    signals.iter().for_each(drop);
}
