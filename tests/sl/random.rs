//! Random programs give the interpreter's output when compiled. `LAGOTTO_SEEDS=a..b` runs others.

use std::ops::Range;

use lagotto::{Mode, Options, disableable};
use lagotto_tools::testing::{configurations, in_mode};

use crate::generator::program;
use crate::{names, run};

fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("LAGOTTO_SEEDS").map_or(default, |range| {
        let (start, end) = range.split_once("..").expect("LAGOTTO_SEEDS is a range");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

fn compare<N: std::fmt::Display>(seed: u64, ways: impl IntoIterator<Item = (N, Options)>) {
    let text = program(seed);
    let expected = run(&text, in_mode(Mode::Interpret)).output;
    for (name, options) in ways {
        let compiles = options.mode == Mode::Compile;
        let result = run(&text, options);
        assert!(result.output == expected, "seed {seed} ({name}) differs:\n{text}");
        assert_eq!(result.statistics.bailout_reasons, [""; 0], "seed {seed} ({name})");
        assert!(
            !compiles || result.statistics.compiled_entries > 0,
            "seed {seed} ({name}) ran no code"
        );
    }
}

#[test]
fn in_every_configuration() {
    seeds(0..3).for_each(|seed| compare(seed, configurations(seed)));
}

#[test]
fn with_each_pass_disabled_in_turn() {
    for seed in seeds(100..101) {
        let stressed =
            Options { stress_deopt: true, stress_gc: true, seed, ..in_mode(Mode::Compile) };
        let without = |disabled: &[&str]| Options { disabled: names(disabled), ..stressed.clone() };
        let each = disableable().into_iter().map(|name| (name, without(&[name])));
        compare(seed, each.chain([("all", without(&disableable()))]));
    }
}
