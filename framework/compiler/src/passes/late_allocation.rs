//! Recognizes what escape analysis leaves where it had to give up at a merge or a back edge: an
//! allocation at the very end of a block, made only to be passed on. Duplicating what follows can
//! save such an object. These are guesses at profit; nothing's meaning depends on them.

use lagotto_ir::{Alias, Block, Graph, Node, Terminator, Value};

/// The argument at `index` of the block's jump, if it is an allocation that nothing uses before.
pub fn late_allocation(graph: &Graph, block: Block, index: usize) -> Option<Value> {
    let argument = graph[block].end.inputs()[index];
    let is_new = |value| matches!(graph[value], Node::Allocate(_));
    let makes_objects = |&&value: &&Value| match graph[value] {
        Node::Store { place, .. } => place.alias == Alias::Any && is_new(place.base),
        Node::Load(_) => true,
        _ => is_new(value),
    };
    let mut tail = graph[block].body.iter().rev().take_while(makes_objects);
    (is_new(argument) && tail.any(|&value| value == argument)).then_some(argument)
}

/// Whether one of the blocks needs `object` to be real.
pub fn is_consumed(graph: &Graph, mut blocks: impl Iterator<Item = Block>, object: Value) -> bool {
    let consumes = |&value: &Value| match graph[value] {
        // What it is put into may well be virtual too.
        Node::Load(_) | Node::Allocate(_) => false,
        Node::Store { value, .. } => value == object,
        ref node => {
            let mut any = false;
            node.for_each_input(|input| any |= input == object);
            any
        }
    };
    blocks.any(|block| {
        graph[block].body.iter().any(consumes)
            || matches!(&graph[block].end, Terminator::Return(values) if values.contains(&object))
    })
}
