//! Runs the trips whose indexes are in bounds in a copy of the loop that has no checks.
//!
//! This is for the checks that [`predication`](super::predication) leaves: those that only some
//! trips make, and those of a loop that leaves early or runs out of bounds. The counts that pass the
//! loop's test and all its checks form one range, so the copy makes one test in their place. Any
//! other trip runs in the old body, and then goes back to the copy. Nothing is speculated.
//! Each loop costs a sweep and a copy of its blocks.

use lagotto_ir::BinaryOp::*;
use lagotto_ir::{Anchors, Block, Cfg, Frequencies, Graph, Node, Terminator, Value};

use super::counted::{Check, Counted};
use super::loops::{calls, is_innermost, latches, trips};
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "range-splitting", run };

/// With fewer trips, finding the range costs more than it saves.
const LEAST_TRIPS: f64 = 24.0;
/// How many checks an average trip must be spared.
const LEAST_CHECKS: f64 = 0.5;
/// In a loop with more pinned nodes, the checks do not matter.
const MOST_NODES: usize = 60;
/// Offsets, lengths and limits are expected to lie within this of zero, so that no sum overflows.
const MOST_COUNT: u64 = 1 << 31;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (anchors, frequencies) = (Anchors::new(graph, &cfg), Frequencies::new(graph, &cfg));
    let plans: Vec<_> = (0..cfg.loops().len())
        .filter_map(|index| plan(graph, &cfg, &anchors, &frequencies, index))
        .collect();
    if plans.is_empty() {
        return false;
    }
    let forks: Vec<Fork> = plans.iter().map(|plan| plan.fork(graph, &cfg)).collect();
    let mut unfolding = Unfolding::new(graph, &Cfg::new(graph));
    for (Plan { counted, blocks, checks }, fork) in plans.iter().zip(forks) {
        (context.note)(PASS.name, format_args!("split off {} checks of bounds", checks.len()));
        let copy = unfolding.copy(&[blocks, &[fork.top, fork.inside, fork.test][..]].concat());
        unfolding.redirect(fork.top, copy[&counted.header]);
        unfolding.decide(copy[&fork.test], copy[&counted.body]);
        checks.iter().for_each(|(block, check)| unfolding.omit(copy[block], check.guard));
    }
    unfolding.apply(graph)
}

struct Plan<'a> {
    counted: Counted<'a>,
    blocks: &'a [Block],
    checks: Vec<(Block, Check)>,
}

/// The blocks added to a loop, which do not yet change what it does.
struct Fork {
    /// Goes to the header, in place of every block that did.
    top: Block,
    /// Where the header goes if the counter is in the range.
    inside: Block,
    /// Has the header's old test, and follows it either way.
    test: Block,
}

fn plan<'a>(
    graph: &Graph,
    cfg: &'a Cfg,
    anchors: &'a Anchors,
    frequencies: &Frequencies,
    index: usize,
) -> Option<Plan<'a>> {
    let blocks = &cfg.loops()[index].blocks;
    if trips(cfg, frequencies, cfg.loops()[index].header) < LEAST_TRIPS
        || !is_innermost(cfg, index)
        || blocks.iter().map(|&it| graph[it].body.len()).sum::<usize>() > MOST_NODES
        || calls(graph, blocks)
    {
        return None;
    }
    let counted = Counted::of(graph, cfg, anchors, index)?;
    // A wide follower loses step with a counter that wraps.
    if counted.wraps && !counted.followers.iter().all(|it| it.wraps) {
        return None;
    }
    let checks: Vec<_> = (blocks.iter().filter(|&&it| it != counted.header))
        .flat_map(|&block| graph[block].body.iter().map(move |&value| (block, value)))
        .filter_map(|(block, value)| Some((block, counted.check(graph, value)?)))
        .filter(|(_, check)| check.stride.abs() == 1)
        .collect();
    let spared: f64 = checks.iter().map(|&(block, _)| frequencies.of(block)).sum();
    (spared >= LEAST_CHECKS * frequencies.of(counted.header)).then_some(Plan {
        counted,
        blocks,
        checks,
    })
}

impl Plan<'_> {
    fn fork(&self, graph: &mut Graph, cfg: &Cfg) -> Fork {
        let Counted { header, preheader, .. } = self.counted;
        let [top, inside, outside, test] = [(); 4].map(|()| graph.add_block());
        let passed =
            (0..graph[header].parameters.len()).map(|_| graph.add_parameter(top)).collect();
        graph[top].end = Terminator::Jump(header, passed);
        for from in latches(cfg, header).chain([preheader]) {
            if let Terminator::Jump(target, _) = &mut graph[from].end {
                *target = top;
            }
        }
        let fork = Terminator::Branch {
            condition: self.is_in_range(graph),
            then: inside,
            otherwise: outside,
            then_probability: 1.0 - 1.0 / LEAST_TRIPS as f32,
        };
        graph[test].end = std::mem::replace(&mut graph[header].end, fork);
        for arm in [inside, outside] {
            graph[arm].end = Terminator::Jump(test, Vec::new());
        }
        Fork { top, inside, test }
    }

    /// Whether the counter passes the loop's test and every check.
    fn is_in_range(&self, graph: &mut Graph) -> Value {
        let Counted { counter, limit, step, is_inclusive, .. } = self.counted;
        let select = |graph: &mut Graph, condition, then, otherwise| {
            graph.simplified(Node::Select { condition, then, otherwise })
        };
        let is_small = |graph: &mut Graph, value| {
            let shifted = graph.binary_constant(Add, value, MOST_COUNT);
            graph.binary_constant(LtUnsigned, shifted, 2 * MOST_COUNT)
        };
        let zero = graph.constant(0);
        let bound = graph.binary_constant(Add, limit, (is_inclusive == (step > 0)).into());
        let (mut lows, mut highs) =
            if step > 0 { (vec![], vec![bound]) } else { (vec![bound], vec![]) };
        let mut holds = vec![is_small(graph, limit)];
        for &(_, Check { index, length, stride, .. }) in &self.checks {
            let offset = self.counted.at(graph, index, zero);
            let low = if stride > 0 {
                graph.binary(Sub, zero, offset)
            } else {
                let past = graph.binary_constant(Add, offset, 1);
                graph.binary(Sub, past, length)
            };
            lows.push(low);
            highs.push(graph.binary(Add, low, length));
            holds.push(is_small(graph, offset));
            holds.push(graph.binary_constant(LtUnsigned, length, MOST_COUNT));
        }
        let [low, high] = [(lows, true), (highs, false)].map(|(bounds, takes_greater)| {
            let tightest = bounds.into_iter().reduce(|a, b| {
                let is_less = graph.binary(LtSigned, a, b);
                let (then, otherwise) = if takes_greater { (b, a) } else { (a, b) };
                select(graph, is_less, then, otherwise)
            });
            tightest.expect("there is a check")
        });
        let has_counts = graph.binary(LtSigned, low, high);
        let has_counts = holds.into_iter().fold(has_counts, |a, b| graph.binary(And, a, b));
        let width = graph.binary(Sub, high, low);
        let width = select(graph, has_counts, width, zero);
        let place = graph.binary(Sub, counter, low);
        graph.binary(LtUnsigned, place, width)
    }
}
