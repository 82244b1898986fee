//! SimpleLanguage from end to end, and through it the framework.

mod command;
mod deoptimization;
mod generator;
mod optimizations;
mod programs;
mod random;
mod syntax;
mod tiers;

use lagotto::{Mode, Options, Source};
use lagotto_sl::SimpleLanguage;
use lagotto_tools::testing::{self, Run};

fn source(text: &str) -> Source {
    Source::new("test.sl", text)
}

fn run(text: &str, options: Options) -> Run {
    testing::run(&SimpleLanguage, &source(text), options)
}

fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(|it| it.to_string()).collect()
}

/// Compiles after one call, and traces these topics.
fn compiling(traced: &[&str]) -> Options {
    Options { traced: names(traced), ..testing::in_mode(Mode::Compile) }
}

#[track_caller]
fn check_everywhere(text: &str, expected: &str) {
    assert!(
        testing::check_everywhere(&SimpleLanguage, &source(text), expected),
        "no compiled code ran"
    );
}
