//! Random graphs must behave the same before and after any selection of passes.
//!
//! `LAGOTTO_SEEDS=5000..90000` tries other programs than the usual ones.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lagotto_ir::{DivideOp, Graph, Signature, Terminator};

use super::evaluator::{Run, evaluate, hash};
use super::programs::{PARAMETERS, integer, program};
use super::{Options, optimized};
use crate::passes::{NAMES, division};

const INPUTS: usize = 6;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("LAGOTTO_SEEDS") else { return usual };
    let (from, to) = text.split_once("..").expect("LAGOTTO_SEEDS is a range");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Every guard's state must be one that the original could have left by, for any guard may fail
/// under stress. A guard that was moved up leaves by the state of an earlier poll or guard.
fn agrees(before: &Run, after: &Run, may_speculate: bool) -> bool {
    let mut polls = before.polls.iter();
    let is_resumable = |seen| before.resumable.contains(seen) || before.polls.contains(seen);
    let left_early = after.deoptimized
        && (may_speculate || before.deoptimized)
        && is_resumable(&after.end)
        && before.calls.starts_with(&after.calls);
    after.guards.iter().all(is_resumable)
        && after.polls.iter().all(|seen| polls.any(|original| original == seen))
        && after.allocations <= before.allocations
        && (left_early || (after.end == before.end && after.calls == before.calls))
}

/// Shows the graph before and after the first pass that goes wrong, if any does.
fn failure(seed: u64, is_enabled: &dyn Fn(&str) -> bool) -> Option<String> {
    let (graph, may_speculate) = (program(seed), !seed.is_multiple_of(4));
    let mut random = fastrand::Rng::with_seed(seed);
    let inputs = [(); INPUTS].map(|_| [(); PARAMETERS].map(|_| integer(&mut random)));
    let runs = inputs.map(|input| evaluate(&graph, &input));
    let is_right = |candidate: &Graph| {
        let check = |(input, run): (&[u64; PARAMETERS], _)| {
            agrees(run, &evaluate(candidate, input), may_speculate)
        };
        catch_unwind(AssertUnwindSafe(|| inputs.iter().zip(&runs).all(check))).unwrap_or(false)
    };
    let options = Options { is_enabled, may_speculate };
    let result = catch_unwind(AssertUnwindSafe(|| optimized(graph.clone(), options, |_, _| {})));
    if result.is_ok_and(|result| is_right(&result)) {
        return None;
    }
    let mut stages = vec![("nothing".to_owned(), graph.clone())];
    let keep = |name: &str, graph: &Graph| stages.push((name.to_owned(), graph.clone()));
    let _ = catch_unwind(AssertUnwindSafe(|| optimized(graph, options, keep)));
    let wrong = stages.iter().position(|(_, graph)| !is_right(graph)).unwrap_or(stages.len());
    let shown = stages[wrong - 1..].iter().take(2);
    let shown: Vec<_> = shown.map(|(name, graph)| format!("after {name}:\n{graph}")).collect();
    Some(format!("seed {seed} goes wrong with {inputs:?}\n{}", shown.join("\n")))
}

/// Tries each seed with the passes that `is_enabled` picks for it. Reports the smallest failure.
fn compare(usual: Range<u64>, is_enabled: impl Fn(usize, &str) -> bool) {
    let failures = seeds(usual).filter_map(|it| failure(it, &|name| is_enabled(it as usize, name)));
    if let Some(smallest) = failures.take(20).min_by_key(String::len) {
        panic!("{smallest}");
    }
}

#[test]
fn all_passes() {
    compare(0..400, |_, _| true);
}

#[test]
fn each_pass_left_out() {
    compare(1000..1450, |seed, name| name != NAMES[seed % NAMES.len()]);
}

#[test]
fn each_pass_alone() {
    compare(2000..2450, |seed, name| name == NAMES[seed % NAMES.len()]);
}

#[test]
fn random_selections() {
    compare(3000..3300, |seed, name| hash((seed, name)).is_multiple_of(2));
}

#[test]
fn division_by_constants_is_exact() {
    use DivideOp::*;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in seeds(0..4000) {
        let mut word = || if random.bool() { integer(&mut random) } else { random.u64(..) };
        let (divisor, ends) = (word().max(1), [word() as i64, word() as i64]);
        let (least, most) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        for op in [QuotientSigned, QuotientUnsigned, RemainderSigned, RemainderUnsigned] {
            let mut graph = Graph::new(Signature { parameters: 1, results: 1 });
            let dividend = graph[Graph::ENTRY].parameters[0];
            let result = division::by_constant(&mut graph, op, dividend, least..=most, divisor);
            graph[Graph::ENTRY].end = Terminator::Return(vec![result]);
            // Rounding goes wrong first beside the multiples of greatest magnitude.
            let multiples = ends.map(|end| end.wrapping_sub(end.wrapping_rem(divisor as i64)));
            let centres = ends.into_iter().chain(multiples).chain([0]);
            let near = centres.flat_map(|at| [at.wrapping_sub(1), at, at.wrapping_add(1)]);
            for word in near.filter(|word| (least..=most).contains(word)).map(|word| word as u64) {
                let Some(expected) = op.evaluate(word, divisor) else { continue };
                let mut exact = Graph::new(graph.signature());
                exact[Graph::ENTRY].end = Terminator::Return(vec![exact.constant(expected)]);
                let [found, wanted] = [&graph, &exact].map(|graph| evaluate(graph, &[word]).end);
                assert_eq!(found, wanted, "{op:?} of {word} by {divisor} in {least}..={most}");
            }
        }
    }
}
