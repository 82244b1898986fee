//! Random programs print what they print on `lua5.4`. `LAGOTTO_SEEDS=a..b` runs others.

use std::ops::Range;

use lagotto::{Mode, Source};
use lagotto_lua::Lua;
use lagotto_tools::testing::{configurations, run};

use crate::generator::program;
use crate::reference_output;

fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("LAGOTTO_SEEDS").map_or(default, |range| {
        let (start, end) = range.split_once("..").expect("LAGOTTO_SEEDS is a range");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn in_every_configuration() {
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds(0..2) {
        let (text, path) = (program(seed), folder.path().join(format!("seed{seed}.lua")));
        std::fs::write(&path, &text).unwrap();
        let (source, expected) = (Source::from_file(&path).unwrap(), reference_output(&path));
        for (name, options) in configurations(seed) {
            let compiles = options.mode == Mode::Compile;
            let result = run(&Lua, &source, options);
            assert_eq!(result.output, expected, "seed {seed} ({name}) differs:\n{text}");
            assert_eq!(result.statistics.bailout_reasons, [""; 0], "seed {seed} ({name})");
            assert!(
                !compiles || result.statistics.compiled_entries > 0,
                "seed {seed} ({name}) ran no code"
            );
        }
    }
}
