//! Checks the rules that passes and the back end rely on. Only reachable blocks are examined.

use rustc_hash::FxHashSet;

use crate::{Anchor, Anchors, Block, Cfg, Effects, Graph, Node, Object, State, Terminator, Value};

/// Describes the first broken rule, naming blocks and values by their indices in the graph.
pub fn verify(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::new(graph);
    let entry = &graph[Graph::ENTRY];
    if entry.parameters.len() != graph.signature().parameters as usize {
        return Err("the entry's parameters are not the signature's".into());
    }
    if (0..graph.block_count()).map(Block::new).any(|block| jumps_to_entry(graph, block)) {
        return Err("an edge leads to the entry".into());
    }
    let verifier = Verifier::new(graph, &cfg);
    cfg.order().iter().try_for_each(|&block| {
        verifier.block(block).map_err(|problem| format!("{block:?}: {problem}"))
    })
}

fn jumps_to_entry(graph: &Graph, block: Block) -> bool {
    graph[block].end.successors().contains(&Graph::ENTRY)
}

macro_rules! require {
    ($holds:expr, $($problem:tt)+) => {
        if !$holds {
            return Err(format!($($problem)+));
        }
    };
}

struct Verifier<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    anchors: Anchors,
    /// Values computed from a virtual object, from a node that has no value, or from a missing
    /// result. Nothing may use one.
    unusable: Vec<bool>,
    /// States that hold such a value, or a virtual object, or have a part that describes objects.
    needs_walk: Vec<bool>,
}

impl<'a> Verifier<'a> {
    fn new(graph: &'a Graph, cfg: &'a Cfg) -> Self {
        let mut unusable: Vec<bool> = Vec::with_capacity(graph.value_count());
        for value in (0..graph.value_count()).map(Value::new) {
            unusable.push(match &graph[value] {
                Node::Virtual { .. } | Node::Store { .. } => true,
                Node::Guard { .. } | Node::Poll { .. } => true,
                Node::CallNative { .. } | Node::CallGuest { .. } | Node::Vector(_) => true,
                &Node::Result(call, index) => index >= graph[call].result_count(),
                node if node.is_floating() => {
                    let mut any = false;
                    node.for_each_input(|input| any |= unusable[input.index()]);
                    any
                }
                _ => false,
            });
        }
        let mut needs_walk: Vec<bool> = Vec::with_capacity(graph.state_count());
        for data in (0..graph.state_count()).map(|index| &graph[State::new(index)]) {
            needs_walk.push(
                !data.objects.is_empty()
                    || data.held().any(|value| unusable[value.index()])
                    || data.parts.iter().any(|part| needs_walk.get(part.index()) == Some(&true)),
            );
        }
        Verifier { graph, cfg, anchors: Anchors::new(graph, cfg), unusable, needs_walk }
    }

    fn block(&self, block: Block) -> Result<(), String> {
        let data = &self.graph[block];
        for (index, &parameter) in (0..).zip(&data.parameters) {
            let is_own = self.graph[parameter] == Node::Parameter(block, index);
            require!(is_own, "{parameter:?} is not parameter {index} of the block");
        }
        for (nodes, &value) in (0..).zip(&data.body) {
            self.node(value, Anchor { block, nodes })
                .map_err(|problem| format!("{value:?} = {:?}: {problem}", self.graph[value]))?;
        }
        self.end(Anchor { block, nodes: data.body.len() as u32 })
            .map_err(|problem| format!("{:?}: {problem}", data.end))
    }

    fn node(&self, value: Value, before: Anchor) -> Result<(), String> {
        let node = &self.graph[value];
        let after = Anchor { nodes: before.nodes + 1, ..before };
        let is_defined_elsewhere = matches!(node, Node::Parameter(..) | Node::Result(..));
        require!(!node.is_floating() && !is_defined_elsewhere, "the node cannot stand in a body");
        require!(self.anchors.of(value) == Some(after), "the node stands in two places");
        let mut inputs = Ok(());
        node.for_each_input(|input| inputs = inputs.clone().and(self.operand(input, before)));
        inputs?;
        match node {
            Node::Allocate(object) => layout(object)?,
            Node::CallNative { callee, state, .. } => require!(
                state.is_some() == (callee.effects == Effects::Any),
                "a call has a state exactly when it may have any effect"
            ),
            &Node::Guard { condition, .. } => self.condition(condition)?,
            _ => {}
        }
        // A call's state may hold its results; no other node with a state has any.
        node.state().map_or(Ok(()), |state| self.state(state, after))
    }

    fn end(&self, at: Anchor) -> Result<(), String> {
        let end = &self.graph[at.block].end;
        end.inputs().iter().try_for_each(|&input| self.operand(input, at))?;
        match *end {
            Terminator::Unreachable => {}
            Terminator::Jump(target, ref arguments) => {
                let wanted = self.graph[target].parameters.len();
                require!(arguments.len() == wanted, "the target has {wanted} parameters");
            }
            Terminator::Branch { .. } | Terminator::Switch(_) => {
                if let Terminator::Branch { condition, .. } = *end {
                    self.condition(condition)?;
                }
                for target in end.successors() {
                    require!(self.graph[target].parameters.is_empty(), "{target:?} has parameters");
                    let is_own = self.cfg.predecessors(target).len() == 1;
                    require!(is_own, "{target:?} has another predecessor");
                }
            }
            Terminator::Return(ref values) => {
                let wanted = self.graph.signature().results as usize;
                require!(values.len() == wanted, "the function has {wanted} results");
            }
            Terminator::Deoptimize { state, .. } => self.state(state, at)?,
        }
        Ok(())
    }

    fn condition(&self, value: Value) -> Result<(), String> {
        require!(self.graph.constant_of(value).unwrap_or(0) <= 1, "the condition is not 0 or 1");
        Ok(())
    }

    fn operand(&self, value: Value, at: Anchor) -> Result<(), String> {
        let is_available = self.anchors.of(value).is_some_and(|own| own.dominates(at, self.cfg));
        require!(is_available, "{value:?} is not available here");
        require!(!self.unusable[value.index()], "{value:?} is not a word");
        Ok(())
    }

    fn state(&self, root: State, at: Anchor) -> Result<(), String> {
        let anchor = self.anchors.of_state(root);
        let is_available = anchor.is_some_and(|own| own.dominates(at, self.cfg));
        require!(is_available, "{root:?} holds a value that is not available here");
        let mut described = FxHashSet::default();
        for (number, object) in &self.graph[root].objects {
            require!(described.insert(*number), "{root:?} describes object {number} twice");
            layout(object)?;
        }
        let (mut work, mut seen) = (vec![root], FxHashSet::default());
        while let Some(state) = work.pop() {
            if !self.needs_walk[state.index()] || !seen.insert(state) {
                continue;
            }
            let data = &self.graph[state];
            require!(state == root || data.objects.is_empty(), "part {state:?} describes objects");
            for value in data.held() {
                match self.graph[value] {
                    Node::Virtual { object, .. } => require!(
                        described.contains(&object),
                        "{root:?} does not describe object {object}"
                    ),
                    _ => require!(!self.unusable[value.index()], "{value:?} is not a word"),
                }
            }
            work.extend(&data.parts);
        }
        Ok(())
    }
}

fn layout(object: &Object) -> Result<(), String> {
    let mut free = Object::FIRST_OFFSET;
    for &(offset, width, _) in &object.fields {
        require!(offset >= free, "the field at {offset} is out of order or overlaps another");
        free = offset + width.bytes() as i32;
    }
    require!(free <= object.bytes as i32, "a field lies outside the object");
    Ok(())
}

impl Node {
    /// How many [`Node::Result`]s the node has.
    pub fn result_count(&self) -> u32 {
        match self {
            Node::CallNative { callee, .. } => callee.results,
            Node::CallGuest { results, .. } => *results,
            Node::Vector(kernel) => kernel.result_count(),
            _ => 0,
        }
    }
}
