//! Gives each floating node a block and a place in it: Click's global code motion.
//!
//! A node may stand anywhere on the dominator path from its deepest input to the common dominator
//! of its uses, since it is pure and total. It takes the latest of the least frequent blocks
//! there, and stands just before its first use. A frame state is treated as one more node, used
//! wherever it is named and using its values and parts, so shared parts are visited once.

use crate::{BinaryOp, Block, Cfg, Frequencies, Graph, Node, State, Terminator, Value};

/// Moving a node up must save more than rounding errors could account for.
const WORTH_HOISTING: f64 = 0.95;

#[derive(Debug)]
pub struct Schedule {
    nodes: Vec<Vec<Value>>,
    homes: Vec<Option<Block>>,
}

impl Schedule {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        Self::with_frequencies(graph, cfg, &Frequencies::new(graph, cfg))
    }

    pub fn with_frequencies(graph: &Graph, cfg: &Cfg, frequencies: &Frequencies) -> Self {
        let mut homes = vec![None; graph.value_count()];
        let mut uses = Vec::new();
        for &block in cfg.order() {
            let data = &graph[block];
            for value in data.parameters.iter().chain(&data.body) {
                homes[value.index()] = Some(block);
            }
            let mut record = |item| uses.push((item, block));
            data.body.iter().for_each(|&value| node_uses(&graph[value], &mut record));
            end_uses(&data.end, record);
        }
        let (mut walk, mut items) = (Walk::new(graph), Vec::new());
        for &(item, _) in &uses {
            walk.visit(item, |item| items.push(item));
        }
        place_early(graph, cfg, &items, &mut homes);
        place_late(graph, cfg, frequencies, &items, &uses, &mut homes);
        Schedule { nodes: order(graph, cfg, &items, &homes), homes }
    }

    /// The block's pinned nodes and the operations placed among them, in order. Parameters,
    /// results and nodes without operands (constants, the thread, virtual objects) are not listed.
    pub fn nodes(&self, block: Block) -> &[Value] {
        &self.nodes[block.index()]
    }

    /// The block that defines `value`, unless it is unused or a floating node without operands.
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.homes[value.index()]
    }
}

#[derive(Clone, Copy)]
enum Item {
    Value(Value),
    State(State),
}

impl Item {
    fn index(self, graph: &Graph) -> usize {
        match self {
            Item::Value(value) => value.index(),
            Item::State(state) => graph.value_count() + state.index(),
        }
    }

    /// Visits what must be placed before this; a pinned node's operands are its block's concern.
    fn for_each_use(self, graph: &Graph, mut each: impl FnMut(Item)) {
        match self {
            Item::Value(value) if is_operation(&graph[value]) => node_uses(&graph[value], each),
            Item::Value(_) => {}
            Item::State(state) => {
                let data = &graph[state];
                let fields = data.objects.iter().flat_map(|(_, object)| &object.fields);
                let values = data.values.iter().chain(fields.map(|(_, _, value)| value));
                values.for_each(|&value| each(Item::Value(value)));
                data.parts.iter().for_each(|&part| each(Item::State(part)));
            }
        }
    }

    fn operation(self, graph: &Graph) -> Option<Value> {
        match self {
            Item::Value(value) if is_operation(&graph[value]) => Some(value),
            _ => None,
        }
    }
}

fn is_operation(node: &Node) -> bool {
    matches!(node, Node::Unary(..) | Node::Binary(..) | Node::Select { .. })
}

fn is_step(graph: &Graph, value: Value) -> bool {
    matches!(graph[value], Node::Binary(BinaryOp::Add | BinaryOp::Sub, counter, step)
        if matches!(graph[counter], Node::Parameter(..)) && graph.constant_of(step).is_some())
}

/// The state comes first, which leaves a guard's test next to the guard.
fn node_uses(node: &Node, mut each: impl FnMut(Item)) {
    node.state().into_iter().for_each(|state| each(Item::State(state)));
    node.for_each_input(|input| each(Item::Value(input)));
}

fn end_uses(end: &Terminator, mut each: impl FnMut(Item)) {
    end.inputs().iter().for_each(|&input| each(Item::Value(input)));
    if let Terminator::Deoptimize { state, .. } = *end {
        each(Item::State(state));
    }
}

/// A depth-first search that reports each item once, after everything it uses.
struct Walk<'a> {
    graph: &'a Graph,
    seen: Vec<bool>,
    stack: Vec<(Item, bool)>,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph) -> Self {
        let seen = vec![false; graph.value_count() + graph.state_count()];
        Walk { graph, seen, stack: Vec::new() }
    }

    fn visit(&mut self, root: Item, mut finish: impl FnMut(Item)) {
        self.stack.push((root, false));
        while let Some((item, is_expanded)) = self.stack.pop() {
            if is_expanded {
                finish(item);
            } else if !std::mem::replace(&mut self.seen[item.index(self.graph)], true) {
                self.stack.push((item, true));
                let first = self.stack.len();
                item.for_each_use(self.graph, |used| self.stack.push((used, false)));
                self.stack[first..].reverse();
            }
        }
    }
}

fn place_early(graph: &Graph, cfg: &Cfg, items: &[Item], homes: &mut [Option<Block>]) {
    for &item in items {
        let Item::Value(value) = item else { continue };
        if is_operation(&graph[value]) || matches!(graph[value], Node::Result(..)) {
            let mut deepest = Graph::ENTRY;
            graph[value].for_each_input(|input| {
                let home = homes[input.index()].unwrap_or(Graph::ENTRY);
                deepest = std::cmp::max_by_key(deepest, home, |&block| cfg.position(block));
            });
            homes[value.index()] = Some(deepest);
        }
    }
}

fn place_late(
    graph: &Graph,
    cfg: &Cfg,
    frequencies: &Frequencies,
    items: &[Item],
    uses: &[(Item, Block)],
    homes: &mut [Option<Block>],
) {
    let colder = colder_dominators(graph, cfg, frequencies);
    let mut latest = vec![None; graph.value_count() + graph.state_count()];
    let use_in = |latest: &mut [Option<Block>], item: Item, block: Block| {
        let slot = &mut latest[item.index(graph)];
        *slot = Some(slot.map_or(block, |so_far| meet(cfg, so_far, block)));
    };
    uses.iter().for_each(|&(item, block)| use_in(&mut latest, item, block));
    for &item in items.iter().rev() {
        let mut block = latest[item.index(graph)].expect("an item's users are placed before it");
        if let Some(value) = item.operation(graph) {
            let earliest = homes[value.index()].expect("every operation has an earliest block");
            while let Some(above) = colder[block.index()].filter(|&b| cfg.dominates(earliest, b)) {
                block = above;
            }
            homes[value.index()] = Some(block);
        }
        item.for_each_use(graph, |used| use_in(&mut latest, used, block));
    }
}

/// The common dominator, moving only `so_far`, so that all of one item's uses cost one climb.
fn meet(cfg: &Cfg, mut so_far: Block, block: Block) -> Block {
    if cfg.dominates(block, so_far) {
        return block;
    }
    while !cfg.dominates(so_far, block) {
        so_far = cfg.dominator(so_far).expect("the entry dominates every block");
    }
    so_far
}

/// For each block, the nearest dominator that runs less often.
fn colder_dominators(graph: &Graph, cfg: &Cfg, frequencies: &Frequencies) -> Vec<Option<Block>> {
    let mut colder: Vec<Option<Block>> = vec![None; graph.block_count()];
    for &block in cfg.order() {
        let bound = frequencies.of(block) * WORTH_HOISTING;
        colder[block.index()] = std::iter::successors(cfg.dominator(block), |b| colder[b.index()])
            .find(|&above| frequencies.of(above) < bound);
    }
    colder
}

/// A node's block comes before the blocks of all its uses, so one walk in reverse postorder meets
/// each node first in its own block.
fn order(graph: &Graph, cfg: &Cfg, items: &[Item], homes: &[Option<Block>]) -> Vec<Vec<Value>> {
    let mut nodes = vec![Vec::new(); graph.block_count()];
    for value in items.iter().filter_map(|item| item.operation(graph)) {
        nodes[homes[value.index()].expect("every operation is placed").index()].push(value);
    }
    let mut walk = Walk::new(graph);
    let mut waits_for = vec![None; graph.value_count()];
    for &block in cfg.order() {
        let mut floating = std::mem::take(&mut nodes[block.index()]);
        // A counter steps after the other uses of its old value, and so keeps its register.
        floating.sort_by_key(|&value| is_step(graph, value));
        let list = &mut nodes[block.index()];
        for &pinned in &graph[block].body {
            // A call's state may hold operations on the call's own results; they follow it.
            let mut after = Vec::new();
            node_uses(&graph[pinned], |used| {
                walk.visit(used, |item| {
                    let Some(value) = item.operation(graph) else { return };
                    let mut waits = false;
                    graph[value].for_each_input(|input| {
                        waits |= waits_for[input.index()] == Some(pinned)
                            || matches!(graph[input], Node::Result(call, _) if call == pinned);
                    });
                    waits_for[value.index()] = waits.then_some(pinned);
                    if waits { after.push(value) } else { list.push(value) }
                });
            });
            list.push(pinned);
            list.append(&mut after);
        }
        for value in floating {
            walk.visit(Item::Value(value), |item| list.extend(item.operation(graph)));
        }
    }
    nodes
}
