//! Random programs print what they print on `java`. `LAGOTTO_SEEDS=a..b` runs others.

use std::ops::Range;

use crate::generator::program;
use crate::{lagotto, run, succeed, tool};

const CASES: usize = 24;
const ROUNDS: &str = "120";

/// Low thresholds let few rounds reach both tiers. To save time, only the cases are compiled.
const OPTIONS: &str = "--synchronous --compile-only *Case* --compile-exclude *Case.round \
    --set compile-threshold=20 --set optimize-threshold=80 --set osr-threshold=400 \
    --timeout 300 --stats stats.json";

fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("LAGOTTO_SEEDS").map_or(default, |range| {
        let (start, end) = range.split_once("..").expect("LAGOTTO_SEEDS is a range");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn in_both_tiers_and_every_other_under_stress() {
    let (folder, seeds) = (tempfile::tempdir().unwrap(), seeds(0..2));
    let sources = seeds.clone().map(|seed| {
        let path = folder.path().join(format!("Seed{seed}.java"));
        std::fs::write(&path, program(seed, CASES)).unwrap();
        path
    });
    succeed(tool("javac").args(["-J-XX:TieredStopAtLevel=1", "-nowarn"]).args(sources));
    for seed in seeds {
        let arguments = [&format!("Seed{seed}"), ROUNDS];
        // Without C2, whose removal of boxes may change which of them are identical.
        let expected = succeed(
            tool("java").arg("-XX:TieredStopAtLevel=1").args(arguments).current_dir(&folder),
        );
        let mut command = lagotto();
        command.args(OPTIONS.split(' '));
        if seed % 2 == 1 {
            command.args(["--stress", "deopt", "--seed", &seed.to_string()]);
        }
        let ended = run(command.arg("java").args(arguments).current_dir(&folder));
        assert!(
            ended.status == Some(0) && ended.output == expected,
            "seed {seed} differs: {command:?}\n{:?}\n{}\nThe program is in {}",
            ended.output.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs),
            ended.errors,
            folder.keep().display()
        );
        let statistics = std::fs::read(folder.path().join("stats.json")).unwrap();
        let statistics: serde_json::Value = serde_json::from_slice(&statistics).unwrap();
        assert_eq!(statistics["bailout_reasons"], serde_json::json!([]), "seed {seed}");
        assert_ne!(statistics["compiled_entries"], 0, "seed {seed} ran no code");
    }
}
