//! What the loop passes ask of a loop.

use lagotto_ir::{Block, Cfg, Frequencies, Graph, Node, State, Value};
use rustc_hash::FxHashMap;

use super::rewrite::{Substitutes, bottom_up};

/// The blocks that jump back to `header`.
pub fn latches(cfg: &Cfg, header: Block) -> impl Iterator<Item = Block> {
    cfg.predecessors(header).iter().copied().filter(move |&from| cfg.dominates(header, from))
}

/// The block that enters the loop, if there is only one.
pub fn preheader(cfg: &Cfg, header: Block) -> Option<Block> {
    let mut entries = cfg.predecessors(header).iter().filter(|&&it| !cfg.dominates(header, it));
    entries.next().copied().filter(|_| entries.next().is_none())
}

/// The loops around a loop, innermost first.
pub fn enclosing(cfg: &Cfg, index: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(cfg.loops()[index].parent, |&outer| cfg.loops()[outer].parent)
}

pub fn is_innermost(cfg: &Cfg, index: usize) -> bool {
    cfg.loops()[index].blocks.iter().all(|&block| cfg.loop_of(block) == Some(index))
}

pub fn calls(graph: &Graph, blocks: &[Block]) -> bool {
    let mut nodes = blocks.iter().flat_map(|&block| &graph[block].body);
    nodes.any(|&it| matches!(graph[it], Node::CallNative { .. } | Node::CallGuest { .. }))
}

/// How often the header is expected to run each time the loop is entered; 0 for a cold loop.
pub fn trips(cfg: &Cfg, frequencies: &Frequencies, header: Block) -> f64 {
    let entry = preheader(cfg, header).filter(|_| !frequencies.is_cold(header));
    entry.map_or(0.0, |entry| frequencies.of(header) / frequencies.of(entry))
}

/// A state at the top of `header` as it is when the block's parameters are `arguments`.
pub fn state_with(graph: &mut Graph, root: State, header: Block, arguments: &[Value]) -> State {
    let mut values = Substitutes::from_iter(
        graph[header].parameters.iter().copied().zip(arguments.iter().copied()),
    );
    let mut states = FxHashMap::default();
    bottom_up(root, |state, missing| {
        if states.contains_key(&state) {
            return;
        }
        let (mut data, depth) = (graph[state].clone(), missing.len());
        for part in &mut data.parts {
            match states.get(part) {
                Some(&new) => *part = new,
                None => missing.push(*part),
            }
        }
        if missing.len() == depth {
            data.held_mut().for_each(|value| *value = substituted(graph, *value, &mut values));
            states.insert(state, if data == graph[state] { state } else { graph.add_state(data) });
        }
    });
    states[&root]
}

/// `root` computed from the substitutes, to which it adds what it finds on the way.
fn substituted(graph: &mut Graph, root: Value, values: &mut Substitutes) -> Value {
    bottom_up(root, |value, missing| {
        if values.contains_key(&value) {
            return;
        }
        let (mut node, depth) = (graph[value].clone(), missing.len());
        if node.is_floating() {
            node.for_each_input_mut(|input| match values.get(input) {
                Some(&new) => *input = new,
                None => missing.push(*input),
            });
        }
        if missing.len() == depth {
            values.insert(value, if node == graph[value] { value } else { graph.simplified(node) });
        }
    });
    values[&root]
}
