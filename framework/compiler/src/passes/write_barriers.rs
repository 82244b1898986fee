//! Omits the write barriers that could tell the collector nothing.
//!
//! An integer constant is no reference. An object is young until the next collection, so a store
//! into it needs no barrier if nothing that may collect lies between its allocation and the store.
//! A pass that moved an allocation could break that, so this one runs last. It costs one sweep.

use lagotto_ir::{Block, Graph, Node};

use super::pipeline::{Context, Pass};

pub(super) const PASS: Pass = Pass { name: "write-barriers", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let mut changed = false;
    for block in (0..graph.block_count()).map(Block::new) {
        let mut young = None;
        for old in std::mem::take(&mut graph[block].body) {
            match graph[old] {
                Node::Store { place, value, barrier: true }
                    if young == Some(place.base) || matches!(graph[value], Node::Const(_)) =>
                {
                    graph.append(block, Node::Store { place, value, barrier: false });
                    changed = true;
                    continue;
                }
                Node::Allocate(_) => young = graph[old].is_fresh().then_some(old),
                Node::CallNative { .. } | Node::CallGuest { .. } | Node::Poll { .. } => {
                    young = None
                }
                _ => {}
            }
            graph[block].body.push(old);
        }
    }
    changed
}
