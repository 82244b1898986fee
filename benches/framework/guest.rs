//! An engine that runs one program after another.

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use lagotto::{Engine, Options, Source, Statistics, Tunables};
use lagotto_sl::SimpleLanguage;
use lagotto_tools::testing::Capture;

/// A program can call the functions of earlier ones. Defining a function again discards its
/// profiles and code, while the compiler stays initialized.
pub struct Guest(pub Engine);

impl Guest {
    pub fn new(options: Options) -> Guest {
        Guest(Engine::new(options))
    }

    /// Gives what the program printed.
    pub fn run(&self, program: &str) -> String {
        let output = Capture::default();
        self.0.set_output(output.clone());
        if let Err(error) = self.0.run(&SimpleLanguage, Source::new("bench.sl", program), &[]) {
            panic!("{error}");
        }
        output.text()
    }

    pub fn statistics(&self) -> Statistics {
        let statistics = self.0.statistics();
        assert_eq!(statistics.bailout_reasons, [""; 0]);
        statistics
    }
}

/// Compiles only the function `subject`: whole, in tier 2, on the calling thread, and after a few calls.
pub fn compiling_subject() -> Options {
    Options {
        synchronous: true,
        compile_only: Some("subject".into()),
        disabled: vec!["osr".into()],
        tunables: Tunables {
            compile_threshold: 4,
            optimize_threshold: 0,
            outlining_size: u32::MAX,
            ..Tunables::default()
        },
        ..Options::default()
    }
}

/// An iteration takes up to milliseconds, which is too long for samples of growing size.
pub fn group<'c>(criterion: &'c mut Criterion, name: &str) -> BenchmarkGroup<'c, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group
}

/// For iterations that say how much of their time counts.
pub fn total(iterations: u64, mut once: impl FnMut() -> Duration) -> Duration {
    (0..iterations).map(|_| once()).sum()
}
