//! The blocks at whose start a value is still needed, found on demand.
//!
//! A use by a floating node or a state counts wherever that is used. A query costs the value's
//! users and its live range, and is remembered.

use lagotto_ir::{Block, Cfg, Graph, State, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Liveness<'a> {
    cfg: &'a Cfg,
    /// Values, states and blocks are numbered in one sequence, in that order.
    first_block: usize,
    /// For each value and state, the head of its list in `links`.
    heads: Vec<Option<u32>>,
    /// A user, and the rest of the list.
    links: Vec<(u32, Option<u32>)>,
    homes: Vec<Option<Block>>,
    known: FxHashMap<Value, FxHashSet<Block>>,
}

impl<'a> Liveness<'a> {
    pub fn new(graph: &Graph, cfg: &'a Cfg) -> Self {
        let first_state = graph.value_count();
        let first_block = first_state + graph.state_count();
        let (mut heads, mut links) = (vec![None; first_block], Vec::new());
        let mut link = |used: usize, user: usize| {
            let rest = heads[used].replace(links.len() as u32);
            links.push((user as u32, rest));
        };
        for value in (0..first_state).map(Value::new).filter(|&value| graph[value].is_floating()) {
            graph[value].for_each_input(|input| link(input.index(), value.index()));
        }
        for state in (0..graph.state_count()).map(State::new) {
            let user = first_state + state.index();
            graph[state].held().for_each(|value| link(value.index(), user));
            graph[state].parts.iter().for_each(|part| link(first_state + part.index(), user));
        }
        let mut homes = vec![None; first_state];
        for &block in cfg.order() {
            let (data, user) = (&graph[block], first_block + block.index());
            data.parameters.iter().chain(&data.body).for_each(|v| homes[v.index()] = Some(block));
            for node in data.body.iter().map(|&value| &graph[value]) {
                node.for_each_input(|input| link(input.index(), user));
                node.state().into_iter().for_each(|state| link(first_state + state.index(), user));
            }
            data.end.inputs().iter().for_each(|input| link(input.index(), user));
            if let Terminator::Deoptimize { state, .. } = data.end {
                link(first_state + state.index(), user);
            }
        }
        Liveness { cfg, first_block, heads, links, homes, known: FxHashMap::default() }
    }

    /// Where a parameter or a pinned node is live on entry.
    pub fn blocks(&mut self, value: Value) -> &FxHashSet<Block> {
        if !self.known.contains_key(&value) {
            let (mut work, mut live) = (self.using_blocks(value), FxHashSet::default());
            while let Some(block) = work.pop() {
                if Some(block) != self.homes[value.index()] && live.insert(block) {
                    work.extend(self.cfg.predecessors(block));
                }
            }
            self.known.insert(value, live);
        }
        &self.known[&value]
    }

    fn using_blocks(&self, value: Value) -> Vec<Block> {
        let (mut blocks, mut work, mut seen) = (vec![], vec![value.index()], FxHashSet::default());
        while let Some(item) = work.pop() {
            let mut next = self.heads[item];
            while let Some((user, rest)) = next.map(|link| self.links[link as usize]) {
                match (user as usize).checked_sub(self.first_block) {
                    Some(block) => blocks.push(Block::new(block)),
                    None => work.extend(seen.insert(user).then_some(user as usize)),
                }
                next = rest;
            }
        }
        blocks
    }
}
