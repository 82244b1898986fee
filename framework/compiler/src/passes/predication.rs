//! Replaces a counted loop's checks of bounds, and its poll, by tests before the loop.
//!
//! One guard makes sure that the counter and its limit are so small that nothing wraps. An index
//! that follows the counter then lies between its first and its last value, so testing those two
//! covers all. A loop that neither calls nor allocates, and has at most [`MOST_UNPOLLED_TRIPS`],
//! ends soon enough without its poll.
//!
//! The loop may leave early and never reach its last index, so these guards are speculations. They
//! leave by the state of the poll, as in [`loop_motion`](super::loop_motion). Each loop costs a
//! sweep of its own blocks.

use lagotto_ir::BinaryOp::{self, *};
use lagotto_ir::{Anchors, Block, Cause, Cfg, Frequencies, Graph, Node, Reason, Terminator, Value};

use super::counted::{Check, Counted};
use super::loops::{calls, is_innermost, latches, state_with, trips};
use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, tidy};

pub(super) const PASS: Pass = Pass { name: "loop-predication", run };

/// With fewer trips, the tests before the loop cost more than they save.
const LEAST_TRIPS: f64 = 12.0;

/// A check that runs in a smaller share of the iterations is likely to be conditional for a reason.
const LEAST_SHARE: f64 = 0.9;

/// Counters and limits are expected to lie within this of zero.
const MOST_COUNT: u64 = 1 << 30;

const MOST_UNPOLLED_TRIPS: u64 = 1 << 18;

/// How many operations deep an address is searched for an index.
const ADDRESS_DEPTH: u32 = 4;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (anchors, frequencies) = (Anchors::new(graph, &cfg), Frequencies::new(graph, &cfg));
    // All loops are examined before any is changed, since new values have no anchors.
    let plans: Vec<Plan> = (0..cfg.loops().len())
        .filter(|&index| trips(&cfg, &frequencies, cfg.loops()[index].header) >= LEAST_TRIPS)
        .filter_map(|index| {
            let counted = Counted::of(graph, &cfg, &anchors, index)?;
            Plan::new(graph, &cfg, &frequencies, context.has_failed, counted, index)
        })
        .collect();
    let mut substitutes = Substitutes::default();
    for plan in &plans {
        (context.note)(PASS.name, format_args!("replaced {} checks of bounds", plan.checks.len()));
        plan.apply(graph, &cfg, &mut substitutes);
    }
    if !plans.is_empty() {
        tidy(graph, substitutes);
    }
    !plans.is_empty()
}

struct Plan<'a> {
    counted: Counted<'a>,
    /// The loop's own blocks.
    blocks: Vec<Block>,
    poll: Value,
    /// For the guards on the counter and on the number of trips.
    reason: Reason,
    drops_poll: bool,
    checks: Vec<Check>,
}

impl<'a> Plan<'a> {
    fn new(
        graph: &Graph,
        cfg: &Cfg,
        frequencies: &Frequencies,
        has_failed: &dyn Fn(Reason) -> bool,
        counted: Counted<'a>,
        index: usize,
    ) -> Option<Self> {
        let poll = *graph[counted.header].body.first()?;
        let Node::Poll { site, .. } = graph[poll] else { return None };
        let reason = Reason { site, cause: Cause::Speculation };
        let mut blocks = cfg.loops()[index].blocks.clone();
        blocks.retain(|&block| cfg.loop_of(block) == Some(index));

        let check = |&guard: &Value| {
            let mut check = counted.check(graph, guard)?;
            check.reason.cause = Cause::Speculation;
            (!has_failed(check.reason)).then_some(check)
        };
        let is_usual = |&&it: &&Block| {
            cfg.dominates(counted.body, it)
                && frequencies.of(it) >= LEAST_SHARE * frequencies.of(counted.body)
        };
        let checks: Vec<_> = blocks
            .iter()
            .filter(is_usual)
            .flat_map(|&it| &graph[it].body)
            .filter_map(check)
            .collect();

        let is_quick = |&value: &Value| !matches!(graph[value], Node::Allocate(_));
        let drops_poll = is_innermost(cfg, index)
            && !calls(graph, &blocks)
            && blocks.iter().all(|&it| {
                graph[it].body.iter().all(is_quick)
                    && (it == counted.header || !cfg.is_cycle_entry(it))
            })
            && !has_failed(Reason { cause: Cause::LongLoop, ..reason });
        (!has_failed(reason) && (drops_poll || !checks.is_empty())).then_some(Plan {
            counted,
            blocks,
            poll,
            reason,
            drops_poll,
            checks,
        })
    }

    fn apply(&self, graph: &mut Graph, cfg: &Cfg, substitutes: &mut Substitutes) {
        let Plan { counted, reason, .. } = self;
        let entering = graph[counted.preheader].end.inputs().to_vec();
        let state = graph[self.poll].state().expect("a poll has a state");
        let state = state_with(graph, state, counted.header, &entering);
        let guard = |graph: &mut Graph, condition, reason| {
            graph.append(
                counted.preheader,
                Node::Guard { condition, expected: true, state, reason },
            );
        };

        let (low, high) = counted.ends();
        let [low_bits, high_bits] =
            [low, high].map(|it| graph.binary_constant(Add, it, MOST_COUNT));
        let bits = graph.binary(Or, low_bits, high_bits);
        let is_small = graph.binary_constant(LtUnsigned, bits, 2 * MOST_COUNT);
        guard(graph, is_small, *reason);
        let next = graph.binary_constant(Add, counted.counter, counted.step as u64);
        for latch in latches(cfg, counted.header) {
            if let Terminator::Jump(_, arguments) = &mut graph[latch].end {
                arguments[counted.position] = next;
            }
        }
        if self.drops_poll {
            let distance = graph.binary(Sub, high, low);
            let most = MOST_UNPOLLED_TRIPS * counted.step.unsigned_abs();
            let is_short = graph.binary_constant(LtSigned, distance, most);
            guard(graph, is_short, Reason { cause: Cause::LongLoop, ..*reason });
            graph[counted.header].body.remove(0);
        }

        let (is_entered, last) = (counted.is_entered(graph), self.last_count(graph));
        let is_skipped = graph.not(is_entered);
        for &Check { index, length, reason, .. } in &self.checks {
            // An index that is cut to 32 bits is exact only below that size.
            let is_exact = graph.binary_constant(LtUnsigned, length, 1 << 31);
            let holds = [counted.first, last].into_iter().fold(is_exact, |holds, count| {
                let index = counted.at(graph, index, count);
                let is_below = graph.binary(LtUnsigned, index, length);
                graph.binary(And, holds, is_below)
            });
            let condition = graph.binary(Or, is_skipped, holds);
            guard(graph, condition, reason);
        }
        self.remove_checks(graph, substitutes);
    }

    /// The counter in the last iteration, if there is one.
    fn last_count(&self, graph: &mut Graph) -> Value {
        let Counted { step, first, is_inclusive, .. } = self.counted;
        let (low, high) = self.counted.ends();
        let distance = graph.binary(Sub, high, low);
        let mut distance = graph.binary_constant(Sub, distance, (!is_inclusive).into());
        // Otherwise it may lie a little past the last, which only makes the tests stricter.
        if step.unsigned_abs().is_power_of_two() {
            distance = graph.binary_constant(And, distance, !(step.unsigned_abs() - 1));
        }
        graph.binary(if step > 0 { BinaryOp::Add } else { Sub }, first, distance)
    }

    /// Also lets the accesses use each checked index as it is, not cut to 32 bits.
    fn remove_checks(&self, graph: &mut Graph, substitutes: &mut Substitutes) {
        let exact = |it: &Check| (it.index, self.counted.at(graph, it.index, self.counted.counter));
        let exact: Substitutes = self.checks.iter().map(exact).collect();
        for &block in self.blocks.iter().filter(|&&it| it != self.counted.header) {
            for old in std::mem::take(&mut graph[block].body) {
                let mut node = graph[old].clone();
                if let Node::Load(place) | Node::Store { place, .. } = &mut node {
                    place.base = replaced(graph, place.base, &exact, ADDRESS_DEPTH);
                }
                if node != graph[old] {
                    substitutes.insert(old, graph.append(block, node));
                } else if self.checks.iter().all(|it| it.guard != old) {
                    graph[block].body.push(old);
                }
            }
        }
    }
}

fn replaced(graph: &mut Graph, value: Value, substitutes: &Substitutes, depth: u32) -> Value {
    match graph[value] {
        _ if let Some(&other) = substitutes.get(&value) => other,
        Node::Binary(op, a, b) if depth > 0 => {
            let [a, b] = [a, b].map(|it| replaced(graph, it, substitutes, depth - 1));
            graph.binary(op, a, b)
        }
        _ => value,
    }
}
