//! Replaces a branch that goes both ways often, and whose arms are short, by selects.
//!
//! A mispredicted branch costs more than both arms together. Floating nodes are total, so either
//! arm's may run on the other's path. The only pinned nodes that an arm may have are guards. These
//! move before the branch as speculations, and leave by the state of an earlier exit, from which the
//! interpreter can run up to the branch again.
//!
//! It costs a schedule and a sweep, and a copy if it finds anything.

use lagotto_ir::BinaryOp::Eq;
use lagotto_ir::{Block, Cause, Cfg, Graph, Node, Reason, Schedule, State, Terminator, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::tidy;

pub(super) const PASS: Pass = Pass { name: "if-conversion", run };

/// The least share of the runs that each arm must have.
const LEAST_SHARE: f32 = 0.15;
/// The most nodes in both arms, with the selects that join them.
const MOST_NODES: usize = 12;
/// How many blocks back a state is looked for.
const MOST_BLOCKS: usize = 4;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let heads: Vec<Block> =
        cfg.order().iter().copied().filter(|&it| is_diamond(graph, it)).collect();
    if heads.is_empty() {
        return false;
    }
    let (schedule, mut changed) = (Schedule::new(graph, &cfg), false);
    for head in heads {
        let arms = graph[head].end.successors();
        let rows = graph[arms[0]].end.inputs().iter().zip(graph[arms[1]].end.inputs());
        let nodes = arms.iter().map(|&arm| schedule.nodes(arm).len()).sum::<usize>();
        if nodes + rows.filter(|(a, b)| a != b).count() <= MOST_NODES
            && let Some(guards) = hoisted_guards(graph, &cfg, context, head)
        {
            guards.into_iter().for_each(|guard| _ = graph.append(head, guard));
            select_arguments(graph, head);
            changed = true;
        }
    }
    if changed {
        tidy(graph, Default::default());
    }
    changed
}

fn is_diamond(graph: &Graph, head: Block) -> bool {
    let Terminator::Branch { then, otherwise, then_probability, .. } = graph[head].end else {
        return false;
    };
    (LEAST_SHARE..=1.0 - LEAST_SHARE).contains(&then_probability)
        && matches!(
            (&graph[then].end, &graph[otherwise].end),
            (Terminator::Jump(a, _), Terminator::Jump(b, _)) if a == b
        )
}

/// The bodies of the arms as they would be in `head`, if they can be there.
fn hoisted_guards(graph: &Graph, cfg: &Cfg, context: &Context, head: Block) -> Option<Vec<Node>> {
    let hoist = |&value| {
        let Node::Guard { condition, expected, reason, .. } = graph[value] else { return None };
        let reason = Reason { cause: Cause::Speculation, ..reason };
        if expected && is_same_dispatch(graph, condition, graph[head].end.inputs()[0]) {
            return None;
        }
        let state = last_state(graph, cfg, head).filter(|_| !(context.has_failed)(reason))?;
        Some(Node::Guard { condition, expected, state, reason })
    };
    graph[head].end.successors().iter().flat_map(|&arm| &graph[arm].body).map(hoist).collect()
}

/// Whether both ask what one value equals. Such a guard would fail on the other arm's path.
fn is_same_dispatch(graph: &Graph, a: Value, b: Value) -> bool {
    let (&Node::Binary(Eq, a, b), &Node::Binary(Eq, c, d)) = (&graph[a], &graph[b]) else {
        return false;
    };
    [a, b].iter().any(|it| [c, d].contains(it) && graph.constant_of(*it).is_none())
}

/// The state of the last exit before the end of `block`, if no effect follows it.
fn last_state(graph: &Graph, cfg: &Cfg, block: Block) -> Option<State> {
    let before =
        |&block: &Block| <[Block; 1]>::try_from(cfg.predecessors(block)).ok().map(|[it]| it);
    let blocks = std::iter::successors(Some(block), before).take(MOST_BLOCKS);
    let nodes = blocks.flat_map(|block| graph[block].body.iter().rev()).map(|&it| &graph[it]);
    nodes.take_while(|node| !node.has_effect()).find_map(Node::state)
}

fn select_arguments(graph: &mut Graph, head: Block) {
    let Terminator::Branch { condition, then, otherwise, .. } = graph[head].end else { return };
    let (merge, others) = (graph[then].end.successors()[0], graph[otherwise].end.inputs().to_vec());
    let rows = graph[then].end.inputs().to_vec().into_iter().zip(others);
    let select = |(then, otherwise)| graph.simplified(Node::Select { condition, then, otherwise });
    let arguments = rows.map(select).collect();
    graph[head].end = Terminator::Jump(merge, arguments);
}
