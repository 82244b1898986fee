//! Regroups `(x op a) op b` as `x op (a op b)` where `x` varies in a loop and `a` and `b` do not,
//! so that the scheduler can take one operation out of the loop.
//!
//! Wrapping arithmetic is associative and commutative. But a sum with an address in it could come
//! to lie outside its object, so terms are moved only if their form shows them to be integers.
//! Constants alone are joined as nodes are made. The pass costs two sweeps of the values.

use lagotto_ir::{Anchors, BinaryOp, Cfg, Graph, Node, Value, Width};

use super::dead_code::{live_list, use_counts};
use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, tidy};

pub(super) const PASS: Pass = Pass { name: "reassociation", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    use BinaryOp::*;
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (anchors, live) = (Anchors::new(graph, &cfg), live_list(graph, &cfg));
    let uses = use_counts(graph, &cfg, &live);
    let mut substitutes = Substitutes::default();
    for outer in live {
        let Node::Binary(op @ (Add | Mul | And | Or | Xor), left, right) = graph[outer] else {
            continue;
        };
        let Some(index) = anchors.of(outer).and_then(|it| cfg.loop_of(it.block)) else { continue };
        // The term that can be moved, and the other.
        let split = |a: Value, b: Value| {
            [(a, b), (b, a)].into_iter().find(|&(term, _)| {
                anchors.of(term).is_some_and(|it| !cfg.loop_contains(index, it.block))
                    && (op == Mul || is_integer(graph, term))
            })
        };
        if let Some((b, inner)) = split(left, right)
            && let Node::Binary(inner_op, left, right) = graph[inner]
            && inner_op == op
            && uses[inner.index()] == 1
            && let Some((a, varying)) = split(left, right)
        {
            let invariant = graph.binary(op, a, b);
            let regrouped = graph.binary(op, varying, invariant);
            // A node that exists already may itself be due for replacement by this one.
            if regrouped.index() >= uses.len() {
                substitutes.insert(outer, regrouped);
            }
        }
    }
    let changed = !substitutes.is_empty();
    if changed {
        tidy(graph, substitutes);
    }
    changed
}

fn is_integer(graph: &Graph, value: Value) -> bool {
    use BinaryOp::*;
    match graph[value] {
        Node::Const(_) | Node::Unary(..) | Node::Divide(..) => true,
        Node::Binary(op, ..) => !matches!(op, Add | Sub | And | Or | Xor),
        Node::Load(place) => place.width != Width::Word,
        _ => false,
    }
}
