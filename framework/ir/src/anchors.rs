//! Where each value and state becomes available.
//!
//! A parameter or a pinned node is anchored where it stands, and a floating node or a state at the
//! last of the anchors of what it holds. Those all dominate any valid use, so they lie on one path
//! of the dominator tree and have a last. Everything is made after what it holds, so one sweep of
//! each table finds them all.

use crate::{Block, Cfg, Graph, Node, State, Value};

/// A place in a block: after its parameters and the first `nodes` of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub block: Block,
    pub nodes: u32,
}

impl Anchor {
    const START: Anchor = Anchor { block: Graph::ENTRY, nodes: 0 };

    pub fn dominates(self, other: Anchor, cfg: &Cfg) -> bool {
        if self.block == other.block {
            self.nodes <= other.nodes
        } else {
            cfg.dominates(self.block, other.block)
        }
    }

    fn later(self, other: Option<Anchor>, cfg: &Cfg) -> Option<Anchor> {
        let other = other?;
        if other.dominates(self, cfg) {
            Some(self)
        } else {
            self.dominates(other, cfg).then_some(other)
        }
    }
}

/// What can be used nowhere in the reachable graph has no anchor.
#[derive(Debug)]
pub struct Anchors {
    values: Vec<Option<Anchor>>,
    states: Vec<Option<Anchor>>,
}

impl Anchors {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let mut values = vec![None; graph.value_count()];
        for &block in cfg.order() {
            for parameter in &graph[block].parameters {
                values[parameter.index()] = Some(Anchor { block, nodes: 0 });
            }
            for (nodes, value) in (1..).zip(&graph[block].body) {
                values[value.index()] = Some(Anchor { block, nodes });
            }
        }
        for index in 0..values.len() {
            let node = &graph[Value::new(index)];
            if node.is_floating() || matches!(node, Node::Result(..)) {
                let mut last = Some(Anchor::START);
                node.for_each_input(|input| {
                    last = last.and_then(|last| last.later(values[input.index()], cfg));
                });
                values[index] = last;
            }
        }
        let mut states: Vec<Option<Anchor>> = Vec::with_capacity(graph.state_count());
        for index in 0..graph.state_count() {
            let data = &graph[State::new(index)];
            let last = (data.held().map(|value| values[value.index()]))
                .chain(data.parts.iter().map(|part| *states.get(part.index())?))
                .try_fold(Anchor::START, |last, next| last.later(next, cfg));
            states.push(last);
        }
        Anchors { values, states }
    }

    pub fn of(&self, value: Value) -> Option<Anchor> {
        self.values[value.index()]
    }

    pub fn of_state(&self, state: State) -> Option<Anchor> {
        self.states[state.index()]
    }
}

impl crate::StateData {
    /// The part's own values, then the fields of its objects.
    pub fn held(&self) -> impl Iterator<Item = Value> {
        let fields = self.objects.iter().flat_map(|(_, object)| &object.fields);
        self.values.iter().copied().chain(fields.map(|field| field.2))
    }

    pub fn held_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let fields = self.objects.iter_mut().flat_map(|(_, object)| &mut object.fields);
        self.values.iter_mut().chain(fields.map(|field| &mut field.2))
    }
}
