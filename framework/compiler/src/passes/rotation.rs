//! Moves a loop's test from its top to its bottom, which saves a jump in each iteration.
//!
//! The entry gets its own copy of the header, and the old header is left as the end of the loop.
//! [`Unfolding`] makes the copying right. The poll goes to the bottom with the test, so no pass
//! that wants its state may run after this one.
//!
//! That is a price worth paying early for a loop that runs until the object it has just made is
//! null. The paths with no object then leave before the header, and the others can stay virtual.

use lagotto_ir::{BinaryOp, Cfg, Frequencies, Graph, Node, Terminator, Value};

use super::late_allocation::late_allocation;
use super::loops::{preheader, trips};
use super::pipeline::Pass;
use super::unfold::Unfolding;

pub(super) const PASS: Pass =
    Pass { name: "rotation", run: |graph, _| rotate(graph, |_, _, _| true) };
pub(super) const EARLY: Pass = Pass { run: |graph, _| rotate(graph, tests_new_object), ..PASS };

/// The most pinned nodes in a header that is copied. What the header computes for the rest of the
/// loop is computed again there, so a long one would lose more than it gains.
const MOST_NODES: usize = 4;
const LEAST_TRIPS: f64 = 2.0;
/// How many merges back an allocation is looked for.
const DEPTH: u32 = 3;

fn rotate(graph: &mut Graph, suits_test: fn(&Graph, &Cfg, Value) -> bool) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, mut unfolding) = (Frequencies::new(graph, &cfg), Unfolding::new(graph, &cfg));
    for (index, natural) in cfg.loops().iter().enumerate() {
        let header = natural.header;
        let Terminator::Branch { condition, then, otherwise, .. } = graph[header].end else {
            continue;
        };
        let tests_at_top = cfg.loop_contains(index, then) != cfg.loop_contains(index, otherwise);
        if let Some(entry) = preheader(&cfg, header)
            && tests_at_top
            && suits_test(graph, &cfg, condition)
            && graph[header].body.len() <= MOST_NODES
            && trips(&cfg, &frequencies, header) >= LEAST_TRIPS
            && unfolding.can_afford(unfolding.size(&[header]))
        {
            let copy = unfolding.copy(&[header])[&header];
            unfolding.redirect(entry, copy);
            unfolding.drop_polls(copy);
        }
    }
    unfolding.apply(graph)
}

fn tests_new_object(graph: &Graph, cfg: &Cfg, condition: Value) -> bool {
    let tested = graph.as_binary_constant(BinaryOp::Eq, condition);
    tested.is_some_and(|(value, _)| may_be_new(graph, cfg, value, DEPTH))
}

fn may_be_new(graph: &Graph, cfg: &Cfg, value: Value, depth: u32) -> bool {
    match graph[value] {
        Node::Parameter(block, index) if depth > 0 => cfg.predecessors(block).iter().any(|&from| {
            late_allocation(graph, from, index as usize).is_some()
                || may_be_new(graph, cfg, graph[from].end.inputs()[index as usize], depth - 1)
        }),
        _ => false,
    }
}
