//! Finds the words that the machine must supply for a frame state, and keeps the rest as data.
//!
//! Constants and virtual objects need no word. Nor does a small expression that only states use:
//! it is deferred, and evaluated from its operands if the state is ever read, which is right
//! because it is pure and total. The table keeps each shared part once, so it is linear in the
//! size of the graph.

use lagotto_ir::{Cfg, Graph, Node, Schedule, State, StateData, Terminator, Value};
use rustc_hash::FxHashMap;

use crate::Error;

/// Deferring keeps operands alive in place of the result, so it pays only when they are few.
const MAX_DEFERRED_OPERANDS: u32 = 2;
const MAX_DEFERRED_NODES: u32 = 8;
/// Operations on a call's own results have to be deferred; this bounds the depth of evaluation.
const MAX_FORCED_NODES: u32 = 256;

/// What remains of the graph once it is compiled.
#[derive(Default)]
pub struct StateTable {
    pub parts: FxHashMap<State, StateData>,
    /// The constants, virtual objects, deferred operations and results that the parts mention.
    pub nodes: FxHashMap<Value, Node>,
}

pub struct States<'a> {
    graph: &'a Graph,
    deferred: Vec<bool>,
    /// The number of the last search that met each value, and each state.
    value_marks: Vec<u32>,
    state_marks: Vec<u32>,
    search: u32,
    pub table: StateTable,
}

impl<'a> States<'a> {
    pub fn new(graph: &'a Graph, cfg: &Cfg, schedule: &Schedule) -> Self {
        States {
            graph,
            deferred: choose_deferred(graph, cfg, schedule),
            value_marks: vec![0; graph.value_count()],
            state_marks: vec![0; graph.state_count()],
            search: 0,
            table: StateTable::default(),
        }
    }

    /// The values whose words `state` needs, each once, given which have been computed so far.
    /// The others are the results of the call that has the state, and operations on them.
    pub fn words(
        &mut self,
        state: State,
        is_computed: impl Fn(Value) -> bool,
    ) -> Result<Vec<Value>, Error> {
        self.search += 1;
        let (mut values, mut words, mut forced) = (self.values(state), Vec::new(), 0);
        while let Some(value) = values.pop() {
            if std::mem::replace(&mut self.value_marks[value.index()], self.search) == self.search {
                continue;
            }
            let node = &self.graph[value];
            match node {
                Node::Const(_) | Node::Pointer(_) | Node::Virtual { .. } => {}
                Node::Result(..) => words.extend(is_computed(value).then_some(value)),
                _ if is_computed(value) && !self.deferred[value.index()] => {
                    words.push(value);
                    continue;
                }
                _ => {
                    forced +=
                        u32::from(!std::mem::replace(&mut self.deferred[value.index()], true));
                    node.for_each_input(|input| values.push(input));
                }
            }
            self.table.nodes.entry(value).or_insert_with(|| node.clone());
        }
        if forced > MAX_FORCED_NODES {
            return Err(Error::Unsupported(
                "so large an expression of a call's results in its state",
            ));
        }
        Ok(words)
    }

    /// About what [`States::words`] will give, before anything has been computed.
    pub fn operands(&mut self, state: State) -> Vec<Value> {
        self.search += 1;
        let (mut values, mut operands) = (self.values(state), Vec::new());
        while let Some(value) = values.pop() {
            match &self.graph[value] {
                _ if std::mem::replace(&mut self.value_marks[value.index()], self.search)
                    == self.search => {}
                Node::Const(_) | Node::Pointer(_) | Node::Virtual { .. } | Node::Thread => {}
                node if self.deferred[value.index()] => node.for_each_input(|it| values.push(it)),
                _ => operands.push(value),
            }
        }
        operands
    }

    fn values(&mut self, state: State) -> Vec<Value> {
        let (mut states, mut values) = (vec![state], Vec::new());
        while let Some(state) = states.pop() {
            if std::mem::replace(&mut self.state_marks[state.index()], self.search) != self.search {
                let data = &self.graph[state];
                self.table.parts.entry(state).or_insert_with(|| data.clone());
                let fields = data.objects.iter().flat_map(|(_, object)| &object.fields);
                values.extend(data.values.iter().chain(fields.map(|(_, _, value)| value)));
                states.extend(&data.parts);
            }
        }
        values
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    OnlyStates,
    /// A branch recomputes its test from the operands, and makes no word.
    Condition,
    Word,
}

fn choose_deferred(graph: &Graph, cfg: &Cfg, schedule: &Schedule) -> Vec<bool> {
    let mut demands = vec![Demand::OnlyStates; graph.value_count()];
    for &block in cfg.order().iter().rev() {
        let end = &graph[block].end;
        let is_branch = matches!(end, Terminator::Branch { .. });
        end.inputs().iter().for_each(|&input| demand(graph, &mut demands, input, is_branch));
        for &value in schedule.nodes(block).iter().rev() {
            let node = &graph[value];
            if !node.is_floating() || demands[value.index()] != Demand::OnlyStates {
                let is_guard = matches!(node, Node::Guard { .. });
                node.for_each_input(|input| demand(graph, &mut demands, input, is_guard));
            }
        }
    }

    // The operands and the nodes of each deferred expression.
    let mut sizes: Vec<Option<(u32, u32)>> = vec![None; graph.value_count()];
    for &value in cfg.order().iter().flat_map(|&block| schedule.nodes(block)) {
        if graph[value].is_floating() && demands[value.index()] != Demand::Word {
            let (mut operands, mut nodes) = (0, 1);
            graph[value].for_each_input(|input| {
                let alone = (u32::from(graph.constant_of(input).is_none()), 0);
                let size = sizes[input.index()].unwrap_or(alone);
                (operands, nodes) = (operands + size.0, nodes + size.1);
            });
            let is_small = operands <= MAX_DEFERRED_OPERANDS && nodes <= MAX_DEFERRED_NODES;
            sizes[value.index()] = is_small.then_some((operands, nodes));
        }
    }
    sizes.iter().map(Option::is_some).collect()
}

fn demand(graph: &Graph, demands: &mut [Demand], value: Value, as_condition: bool) {
    let is_test = matches!(graph[value], Node::Binary(op, ..) if op.is_test());
    let demand = if as_condition && is_test { Demand::Condition } else { Demand::Word };
    demands[value.index()] = demands[value.index()].max(demand);
}
