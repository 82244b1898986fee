//! Rebuilds a chain of tests of one value against constants, so that hot cases are found first.
//!
//! A case that takes a good share of what is left is tested next. Where many are about as likely,
//! one comparison halves them by weight. The constants differ and nothing lies between the tests,
//! so each value still reaches the block that it did.
//!
//! A chain costs the square of its length at most, and about `n log n` when it is halved.

use lagotto_ir::{BinaryOp, Block, Cfg, Graph, Node, Terminator, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::tidy;

pub(super) const PASS: Pass = Pass { name: "switch-ordering", run };

/// Fewer cases than this are tested in turn.
const FEWEST_HALVED: usize = 6;
/// The share of the remaining runs that earns a case the next test.
const HOT_SHARE: f32 = 0.25;
/// So that cases which never ran can still be weighed.
const LEAST_WEIGHT: f32 = 1e-4;

#[derive(Clone, Copy)]
struct Case {
    test: Value,
    /// `None` for an address, whose order would differ from run to run.
    number: Option<i64>,
    target: Block,
    weight: f32,
}

struct Switch {
    subject: Value,
    default: Block,
}

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let (cfg, mut changed) = (Cfg::new(graph), false);
    let mut is_inside_chain = vec![false; graph.block_count()];
    for &head in cfg.order() {
        if !is_inside_chain[head.index()]
            && let Some((switch, cases, missed)) = chain(graph, head, &mut is_inside_chain)
            && (can_be_halved(&cases) || !cases.is_sorted_by(|a, b| a.weight >= b.weight))
        {
            switch.decide(graph, head, cases, missed);
            changed = true;
        }
    }
    if changed {
        tidy(graph, Default::default());
    }
    changed
}

/// The chain that ends `head`, and the weight of its default.
fn chain(graph: &Graph, head: Block, is_inside: &mut [bool]) -> Option<(Switch, Vec<Case>, f32)> {
    let (mut switch, mut cases, mut left) = (None::<Switch>, Vec::<Case>::new(), 1.0);
    let mut block = head;
    while let Terminator::Branch { condition, then, otherwise, then_probability } = graph[block].end
        && (block == head || graph[block].body.is_empty())
        && let Node::Binary(BinaryOp::Eq, subject, constant) = graph[condition]
        && let Some(word) = graph.constant_of(constant)
        && switch.as_ref().is_none_or(|it| it.subject == subject)
        && cases.iter().all(|it| tested(graph, it) != Some(word))
    {
        let number = matches!(graph[constant], Node::Const(_)).then_some(word as i64);
        let weight = (left * then_probability).max(LEAST_WEIGHT);
        cases.push(Case { test: condition, number, target: then, weight });
        is_inside[block.index()] = true;
        left *= 1.0 - then_probability;
        (switch, block) = (Some(Switch { subject, default: otherwise }), otherwise);
    }
    Some((switch?, cases, left.max(LEAST_WEIGHT)))
}

fn tested(graph: &Graph, case: &Case) -> Option<u64> {
    let Node::Binary(_, _, constant) = graph[case.test] else { return None };
    graph.constant_of(constant)
}

fn can_be_halved(cases: &[Case]) -> bool {
    cases.len() >= FEWEST_HALVED && cases.iter().all(|it| it.number.is_some())
}

impl Switch {
    /// Ends `block` with tests for `cases`; `missed` is the weight of what matches none.
    fn decide(&self, graph: &mut Graph, mut block: Block, mut cases: Vec<Case>, mut missed: f32) {
        let weight = |cases: &[Case]| cases.iter().map(|it| it.weight).sum::<f32>();
        cases.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        while let Some(&hottest) = cases.first() {
            let (total, otherwise) = (weight(&cases) + missed, graph.add_block());
            let (condition, then, then_weight);
            if can_be_halved(&cases) && hottest.weight < HOT_SHARE * total {
                cases.sort_by_key(|it| it.number);
                let mut short = weight(&cases) / 2.0;
                let middle = cases.iter().position(|it| {
                    short -= it.weight;
                    short + it.weight / 2.0 <= 0.0
                });
                let middle = middle.unwrap_or(0).clamp(1, cases.len() - 1);
                let lower: Vec<Case> = cases.drain(..middle).collect();
                let bound = cases[0].number.expect("only numbers are halved") as u64;
                condition = graph.binary_constant(BinaryOp::LtSigned, self.subject, bound);
                missed /= 2.0;
                (then, then_weight) = (graph.add_block(), weight(&lower) + missed);
                self.decide(graph, then, lower, missed);
                cases.sort_by(|a, b| b.weight.total_cmp(&a.weight));
            } else {
                (condition, then, then_weight) = (hottest.test, hottest.target, hottest.weight);
                cases.remove(0);
            }
            let then_probability = then_weight / total;
            graph[block].end = Terminator::Branch { condition, then, otherwise, then_probability };
            block = otherwise;
        }
        graph[block].end = Terminator::Jump(self.default, Vec::new());
    }
}
