//! Keeps a lock that is let go of and taken again with only loads between.
//!
//! A lock is the guest's half of a header, and is free while that is zero. No thread can count on
//! running between the two exchanges, so it is enough to see that the first would have succeeded.
//! Its guard becomes a branch, since the guard's state is now right only on failure.
//! It costs one sweep, and a copy if it finds anything.

use lagotto_ir::{BinaryOp, Block, Cfg, Graph, Node, Object, Terminator, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, tidy};

pub(super) const PASS: Pass = Pass { name: "lock-coarsening", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let mut substitutes = Substitutes::default();
    for &block in Cfg::new(graph).order() {
        // Last first, since each pair ends its block.
        for at in (0..graph[block].body.len()).rev() {
            fuse(graph, block, at, &mut substitutes);
        }
    }
    let changed = !substitutes.is_empty();
    if changed {
        tidy(graph, substitutes);
    }
    changed
}

fn fuse(graph: &mut Graph, block: Block, at: usize, substitutes: &mut Substitutes) -> Option<()> {
    let &[first, guard, ref rest @ ..] = &graph[block].body[at..] else { return None };
    let Node::Exchange { place, expected, new, barrier: false } = graph[first] else { return None };
    let Node::Guard { condition, expected: true, state, reason } = graph[guard] else {
        return None;
    };
    let releases = place.offset == Object::FIRST_OFFSET
        && graph[new] == Node::Const(0)
        && new != expected
        && graph.fits(expected, place.width);
    let is_read = |&it: &Value| matches!(graph[it], Node::Load(_)) && !graph[it].has_effect();
    let second = *rest.iter().find(|it| !is_read(it))?;
    let undoes =
        graph[second] == Node::Exchange { place, expected: new, new: expected, barrier: false };
    (releases && undoes && condition == graph.binary(BinaryOp::Eq, first, expected))
        .then_some(())?;

    let [then, otherwise] = [(); 2].map(|()| graph.add_block());
    graph[then].body = graph[block].body.drain(at..).skip(2).filter(|&it| it != second).collect();
    let branch = Terminator::Branch { condition, then, otherwise, then_probability: 1.0 };
    graph[then].end = std::mem::replace(&mut graph[block].end, branch);
    graph[otherwise].end = Terminator::Deoptimize { state, reason };
    substitutes.extend([(first, graph.append(block, Node::Load(place))), (second, new)]);
    Some(())
}
