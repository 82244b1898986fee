//! Runs guest programs in tests, in every way that must give the same result.

use std::io::{self, Write};
use std::sync::Arc;

use lagotto::{Engine, Error, Language, Mode, Options, Source, Statistics, Tunables};
use parking_lot::Mutex;

/// What one run of a program did.
#[derive(Debug)]
pub struct Run {
    /// Its standard output, followed by the message of the error that ended it.
    pub output: String,
    pub trace: String,
    pub statistics: Statistics,
}

/// Collects what is written to any of its clones.
#[derive(Clone, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock()).into_owned()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs a program in a fresh engine with empty input, verifying every graph.
pub fn run(language: &dyn Language, program: &Source, options: Options) -> Run {
    let (engine, output, trace) =
        (Engine::new(Options { verify: true, ..options }), Capture::default(), Capture::default());
    engine.set_input(io::empty());
    engine.set_output(output.clone());
    engine.set_trace_output(trace.clone());
    let message = match engine.run(language, program.clone(), &[]) {
        Ok(()) | Err(Error::Exit(_)) => String::new(),
        Err(error) => format!("{error}\n"),
    };
    Run { output: output.text() + &message, trace: trace.text(), statistics: engine.statistics() }
}

pub fn in_mode(mode: Mode) -> Options {
    Options { mode, ..Options::default() }
}

/// Each mode and each kind of stress, with its name.
pub fn configurations(seed: u64) -> Vec<(&'static str, Options)> {
    let compile = Options { seed, ..in_mode(Mode::Compile) };
    let tunables = Tunables {
        compile_threshold: 5,
        optimize_threshold: 20,
        osr_threshold: 10,
        ..Tunables::default()
    };
    vec![
        ("interpret", in_mode(Mode::Interpret)),
        ("mixed", in_mode(Mode::Mixed)),
        ("mixed, low thresholds", Options { tunables: tunables.clone(), ..Options::default() }),
        (
            "mixed, low thresholds, stress gc",
            Options { tunables: tunables.clone(), seed, stress_gc: true, ..Options::default() },
        ),
        (
            "synchronous, low thresholds, stress deopt",
            Options { tunables, seed, synchronous: true, stress_deopt: true, ..Options::default() },
        ),
        ("compile", compile.clone()),
        ("compile, stress deopt", Options { stress_deopt: true, ..compile.clone() }),
        ("compile, stress gc", Options { stress_gc: true, ..compile.clone() }),
        (
            "compile, stress deopt and gc",
            Options { stress_deopt: true, stress_gc: true, ..compile },
        ),
    ]
}

/// Checks that a program gives `expected` in every configuration, with no bailout. Returns
/// whether compiled code ran in all those that compile at once.
#[must_use]
#[track_caller]
pub fn check_everywhere(language: &dyn Language, program: &Source, expected: &str) -> bool {
    let mut always_compiled = true;
    for (name, options) in configurations(1) {
        let compiles = options.mode == Mode::Compile;
        let Run { output, statistics, .. } = run(language, program, options);
        assert_eq!(output, expected, "{} ({name})", program.name());
        assert_eq!(statistics.bailout_reasons, [""; 0], "{} ({name})", program.name());
        always_compiled &= !compiles || statistics.compiled_entries > 0;
    }
    always_compiled
}
