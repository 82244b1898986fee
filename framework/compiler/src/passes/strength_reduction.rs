//! Replaces divisions and multiplications by cheaper operations that give the same words.
//!
//! A division by a constant becomes floating nodes (see [`division`]), fewer if the dividend is
//! bounded. Any other becomes a remainder if its quotient is only multiplied by the divisor again,
//! and unsigned if neither operand is negative. A multiplication by a constant next to a power of
//! two becomes a shift, unless its test for overflow computes the product anyway.
//!
//! The results hide the patterns that other passes look for, so this pass runs late. It costs a
//! sweep of the values, and a copy if it finds anything.

use lagotto_ir::{BinaryOp, Cfg, DivideOp, Graph, Node, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dead_code::{live_list, use_counts};
use super::division;
use super::pipeline::{Context, Pass};
use super::ranges::Interval;
use super::rewrite::{Substitutes, tidy};

pub(super) const PASS: Pass = Pass { name: "strength-reduction", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let live = live_list(graph, &cfg);
    let mut substitutes = cheaper_products(graph, &live);
    substitutes.extend(cheaper_divisions(graph, &cfg, &live, &FxHashMap::default()));
    let changed = !substitutes.is_empty();
    if changed {
        tidy(graph, substitutes);
    }
    changed
}

/// Replaces divisions in place, given the ranges of the operands of some of them.
pub(super) fn cheaper_divisions(
    graph: &mut Graph,
    cfg: &Cfg,
    live: &[Value],
    operands: &FxHashMap<Value, [Interval; 2]>,
) -> Substitutes {
    let (multiples, mut substitutes) = (sole_multiples(graph, cfg, live), Substitutes::default());
    for &block in cfg.order() {
        for value in std::mem::take(&mut graph[block].body) {
            let Node::Divide(op, dividend, divisor) = graph[value] else {
                graph[block].body.push(value);
                continue;
            };
            let [above, below] = operands.get(&value).copied().unwrap_or([Interval::FULL; 2]);
            let cheapest = |op| if above.union(below).is_natural() { unsigned(op) } else { op };
            if let Some(word @ 1..) = graph.constant_of(divisor) {
                let bounds = above.least..=above.most;
                substitutes.insert(value, division::by_constant(graph, op, dividend, bounds, word));
            } else if let Some(&product) = multiples.get(&value) {
                let node = Node::Divide(cheapest(DivideOp::RemainderSigned), dividend, divisor);
                let remainder = graph.append(block, node);
                substitutes.insert(product, graph.binary(BinaryOp::Sub, dividend, remainder));
                // Dead code may still name the quotient, so its removal is left to that pass.
                graph[block].body.push(value);
            } else if cheapest(op) != op {
                let node = Node::Divide(cheapest(op), dividend, divisor);
                substitutes.insert(value, graph.append(block, node));
            } else {
                graph[block].body.push(value);
            }
        }
    }
    substitutes
}

fn unsigned(op: DivideOp) -> DivideOp {
    match op {
        DivideOp::QuotientSigned | DivideOp::QuotientUnsigned => DivideOp::QuotientUnsigned,
        DivideOp::RemainderSigned | DivideOp::RemainderUnsigned => DivideOp::RemainderUnsigned,
    }
}

fn cheaper_products(graph: &mut Graph, live: &[Value]) -> Substitutes {
    let with_constant = |op| {
        let graph = &*graph;
        live.iter().filter_map(move |&value| Some((value, graph.as_binary_constant(op, value)?)))
    };
    let checked: FxHashSet<_> = with_constant(BinaryOp::MulOverflows).map(|it| it.1).collect();
    let unchecked: Vec<_> =
        with_constant(BinaryOp::Mul).filter(|it| !checked.contains(&it.1)).collect();
    (unchecked.into_iter())
        .map(|(product, (value, factor))| (product, division::multiply(graph, value, factor)))
        .filter(|(product, cheaper)| product != cheaper)
        .collect()
}

/// The quotients whose one use is to be multiplied by their divisor, and those products.
fn sole_multiples(graph: &Graph, cfg: &Cfg, live: &[Value]) -> FxHashMap<Value, Value> {
    let multiple = |&product: &Value| {
        let Node::Binary(BinaryOp::Mul, left, right) = graph[product] else { return None };
        let (_, divisor) = graph.as_rounded_down(left, right)?;
        Some((if divisor == right { left } else { right }, product))
    };
    let mut multiples: FxHashMap<Value, Value> = live.iter().filter_map(multiple).collect();
    if !multiples.is_empty() {
        let uses = use_counts(graph, cfg, live);
        multiples.retain(|quotient, _| uses[quotient.index()] == 1);
    }
    multiples
}
