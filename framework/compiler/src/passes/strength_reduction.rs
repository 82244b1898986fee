//! Replaces divisions and multiplications by cheaper operations that give the same words.
//!
//! A division by a constant becomes floating nodes (see [`division`]). One whose quotient is only
//! multiplied by the divisor again becomes a remainder. A multiplication by a constant next to a
//! power of two becomes a shift, unless its test for overflow computes the product anyway.
//!
//! The results hide the patterns that other passes look for, so this pass runs late. It costs a
//! sweep of the values, and a copy if it finds anything.

use lagotto_ir::{BinaryOp, Cfg, DivideOp, Graph, Node, Value};
use rustc_hash::FxHashSet;

use super::dead_code::live_values;
use super::division;
use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, tidy};

pub(super) const PASS: Pass = Pass { name: "strength-reduction", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let is_live = live_values(graph, &cfg);
    let (mut products, mut checked) = (Vec::new(), FxHashSet::default());
    for value in (0..is_live.len()).filter(|&index| is_live[index]).map(Value::new) {
        match graph[value] {
            Node::Binary(BinaryOp::Mul, left, right) => products.push((value, left, right)),
            Node::Binary(BinaryOp::MulOverflows, left, right) => _ = checked.insert((left, right)),
            _ => {}
        }
    }

    let mut substitutes = Substitutes::default();
    let mut multiples = Substitutes::default();
    for (product, left, right) in products {
        if let Node::Const(factor) = graph[right] {
            if !checked.contains(&(left, right)) {
                let cheaper = division::multiply(graph, left, factor);
                substitutes.extend((cheaper != product).then_some((product, cheaper)));
            }
        } else if let Some((_, divisor)) = graph.as_rounded_down(left, right) {
            multiples.insert(if divisor == right { left } else { right }, product);
        }
    }
    if !multiples.is_empty() {
        let counts = use_counts(graph, &cfg, &is_live);
        multiples.retain(|quotient, _| counts[quotient.index()] == 1);
    }

    for &block in cfg.order() {
        for value in std::mem::take(&mut graph[block].body) {
            match (graph[value].clone(), multiples.get(&value)) {
                (Node::Divide(_, dividend, divisor), Some(&product)) => {
                    let node = Node::Divide(DivideOp::RemainderSigned, dividend, divisor);
                    let remainder = graph.append(block, node);
                    // Dead code may still name the quotient, so its removal is left to that pass.
                    graph[block].body.push(value);
                    substitutes.insert(product, graph.binary(BinaryOp::Sub, dividend, remainder));
                }
                (Node::Divide(op, dividend, divisor), None)
                    if let Some(word @ 1..) = graph.constant_of(divisor) =>
                {
                    let bounds = i64::MIN..=i64::MAX;
                    let result = division::by_constant(graph, op, dividend, bounds, word);
                    substitutes.insert(value, result);
                }
                _ => graph[block].body.push(value),
            }
        }
    }
    let changed = !substitutes.is_empty();
    if changed {
        tidy(graph, substitutes);
    }
    changed
}

/// About how many uses each value has.
fn use_counts(graph: &Graph, cfg: &Cfg, is_live: &[bool]) -> Vec<u32> {
    let mut counts = vec![0; graph.value_count()];
    let mut count = |value: Value| counts[value.index()] += 1;
    for value in (0..is_live.len()).map(Value::new) {
        if is_live[value.index()] {
            graph[value].for_each_input(&mut count);
        }
    }
    for state in (0..graph.state_count()).map(lagotto_ir::State::new) {
        graph[state].held().for_each(&mut count);
    }
    cfg.order().iter().flat_map(|&block| graph[block].end.inputs()).copied().for_each(count);
    counts
}
