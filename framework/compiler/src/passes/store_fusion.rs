//! Joins two stores in a row to neighbouring places, if they write constants or neighbouring bytes
//! of one value. Joined stores join again, up to a word.
//!
//! Nothing lies between the two, so nothing on this thread can tell. A joined store has no alias
//! class, so this pass runs late. It costs one sweep.

use lagotto_ir::BinaryOp::{ShrSigned, ShrUnsigned};
use lagotto_ir::{Alias, Block, Graph, Node, Place, UnaryOp, Value, Width};

use super::pipeline::{Context, Pass};

pub(super) const PASS: Pass = Pass { name: "store-fusion", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let before = graph.value_count();
    for block in (0..graph.block_count()).map(Block::new) {
        for value in std::mem::take(&mut graph[block].body) {
            graph[block].body.push(value);
            while let [.., first, second] = graph[block].body[..]
                && let Some(joined) =
                    join(graph, first, second).or_else(|| join(graph, second, first))
            {
                let kept = graph[block].body.len() - 2;
                graph[block].body.truncate(kept);
                graph.append(block, joined);
            }
        }
    }
    graph.value_count() > before
}

fn plain_store(graph: &Graph, store: Value) -> Option<(Place, Value)> {
    let Node::Store { place, value, barrier: false } = graph[store] else { return None };
    (place.alias != Alias::Volatile).then_some((place, value))
}

fn join(graph: &mut Graph, low: Value, high: Value) -> Option<Node> {
    let ((place, low), (next, high)) = (plain_store(graph, low)?, plain_store(graph, high)?);
    let bytes = place.width.bytes();
    let width =
        [Width::U16, Width::U32, Width::Word].into_iter().find(|it| it.bytes() == 2 * bytes)?;
    let is_next = next.base == place.base && next.offset == place.offset + bytes as i32;
    (is_next && next.width.bytes() == bytes).then_some(())?;

    let bits = 8 * bytes as u64;
    let value = match (&graph[low], &graph[high]) {
        (&Node::Const(low), &Node::Const(high)) => {
            graph.constant(width.extend(low & ((1 << bits) - 1) | high << bits))
        }
        _ => {
            let ((source, shift), upper) = (origin(graph, low, bits), origin(graph, high, bits));
            (upper == (source, shift + bits))
                .then(|| graph.binary_constant(ShrUnsigned, source, shift))?
        }
    };
    Some(Node::Store { place: Place { width, alias: Alias::Any, ..place }, value, barrier: false })
}

/// The value whose bits, from some position up, are the low `bits` of `value`.
fn origin(graph: &Graph, mut value: Value, bits: u64) -> (Value, u64) {
    let mut shift = 0;
    loop {
        value = match graph[value] {
            Node::Unary(UnaryOp::Extend(width), operand)
                if shift + bits <= 8 * width.bytes() as u64 =>
            {
                operand
            }
            Node::Binary(ShrSigned | ShrUnsigned, operand, count)
                if let Some(count @ ..64) = graph.constant_of(count)
                    && shift + count + bits <= 64 =>
            {
                shift += count;
                operand
            }
            _ => return (value, shift),
        };
    }
}
