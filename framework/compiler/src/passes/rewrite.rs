//! The copying rewriter on which the passes are written.
//!
//! It builds a new graph from an old one, visiting each block after its dominator and after the
//! blocks that jump forward to it. A pass's [`Rules`] see each pinned node with its operands
//! already translated, and emit it, replace it or drop it. Floating nodes and states are
//! translated when first needed, so unused ones vanish and the rest are simplified afresh.
//!
//! Whatever the rules, a copy also folds constant guards and branches, skips what they make
//! unreachable, joins a block to its only predecessor, drops a merge's parameters whose arguments
//! agree, and gives each loop a single entering edge. It costs a constant for each live node.

use lagotto_ir::{BinaryOp, Block, Cfg, Graph, Node, State, Terminator, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Old values to be read as other old values.
pub type Substitutes = FxHashMap<Value, Value>;
pub type Edges = SmallVec<Edge, 1>;
/// One value for each edge into a merge.
pub type Row = SmallVec<Value, 4>;

/// What a pass does differently from a plain copy. Nodes and terminators arrive with new operands,
/// but still name old states and old blocks.
pub trait Rules {
    /// Begins [`Rewriter::block`], given the live edges that come to it from earlier blocks. Only
    /// the entry and the entries of an irreducible cycle can have none.
    fn enter(&mut self, copy: &mut Rewriter, edges: Edges) {
        copy.enter(&edges);
    }

    /// A value equal to the condition of a guard or branch where it is tested.
    fn condition(&mut self, _copy: &mut Rewriter, condition: Value) -> Value {
        condition
    }

    fn node(&mut self, copy: &mut Rewriter, old: Value, node: Node) {
        copy.emit(old, node);
    }

    fn end(&mut self, copy: &mut Rewriter, end: Terminator) {
        copy.finish(end);
    }
}

/// A way into the block about to be copied.
pub struct Edge {
    /// The old block that it leaves.
    pub origin: Block,
    /// The new block that it leaves, which is still open to more nodes.
    pub from: Block,
    pub arguments: Vec<Value>,
    /// The condition of the branch that took this edge, and its value.
    pub test: Option<(Value, bool)>,
}

pub struct Rewriter<'a> {
    pub old: &'a Graph,
    pub cfg: &'a Cfg,
    pub new: Graph,
    /// The old block being copied.
    pub block: Block,
    /// The new block being filled.
    pub current: Block,
    substitutes: Substitutes,
    values: Vec<Option<Value>>,
    states: Vec<Option<State>>,
    edges: Vec<Edges>,
    /// The new block of each old cycle entry that has been begun.
    headers: Vec<Option<Block>>,
    /// Edges into an irreducible cycle can be finished before the block they go back to is begun.
    backward: Vec<(Block, Block, Vec<Value>)>,
    is_finished: Vec<bool>,
}

struct Plain;

impl Rules for Plain {}

/// Copies a graph that a pass has edited in place, which makes it valid and compact again.
pub fn tidy(graph: &mut Graph, substitutes: Substitutes) {
    let cfg = Cfg::new(graph);
    *graph = Rewriter::new(graph, &cfg, substitutes).run(&mut Plain);
}

pub fn rewrite(graph: &Graph, cfg: &Cfg, rules: &mut impl Rules) -> Graph {
    Rewriter::new(graph, cfg, Substitutes::default()).run(rules)
}

impl<'a> Rewriter<'a> {
    fn new(old: &'a Graph, cfg: &'a Cfg, substitutes: Substitutes) -> Self {
        Rewriter {
            old,
            cfg,
            new: old.blank_copy(),
            block: Graph::ENTRY,
            current: Graph::ENTRY,
            substitutes,
            values: vec![None; old.value_count()],
            states: vec![None; old.state_count()],
            edges: std::iter::repeat_with(Edges::new).take(old.block_count()).collect(),
            headers: vec![None; old.block_count()],
            backward: Vec::new(),
            is_finished: vec![false; old.block_count()],
        }
    }

    /// The translation of an old value.
    pub fn value(&mut self, root: Value) -> Value {
        self.values[root.index()].unwrap_or_else(|| {
            bottom_up(root, |value, missing| self.translate(value, missing));
            self.values[root.index()].expect("the value has just been translated")
        })
    }

    /// The translation of an old value, if it is a constant or has been made already.
    pub fn translated(&mut self, old: Value) -> Option<Value> {
        if self.old.constant_of(old).is_some() {
            Some(self.value(old))
        } else {
            self.values[old.index()]
        }
    }

    /// The translation of an old state.
    pub fn state(&mut self, root: State) -> State {
        bottom_up(root, |state, missing| {
            let (old, depth) = (&self.old[state], missing.len());
            if self.states[state.index()].is_some() {
                return;
            }
            missing.extend(old.parts.iter().copied().filter(|p| self.states[p.index()].is_none()));
            if missing.len() == depth {
                let mut data = old.clone();
                data.held_mut().for_each(|value| *value = self.value(*value));
                for part in &mut data.parts {
                    *part = self.states[part.index()].expect("no part is missing");
                }
                self.states[state.index()] = Some(self.new.add_state(data));
            }
        });
        self.states[root.index()].expect("the state has just been translated")
    }

    /// Makes the uses of `old` that are translated from now on use `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.values[old.index()] = Some(new);
    }

    /// Appends `node` as the translation of `old`, and translates its state.
    pub fn emit(&mut self, old: Value, mut node: Node) -> Value {
        let (is_call, old_state) = (node.result_count() > 0, node.state());
        if let Some(state) = node.state_mut().filter(|_| !is_call) {
            *state = self.state(*state);
        }
        let new = self.new.append(self.current, node);
        self.replace(old, new);
        if let Some(state) = old_state.filter(|_| is_call) {
            let state = self.state(state);
            self.new.set_state(new, state);
        }
        new
    }

    /// Begins the block in the plain way.
    pub fn enter(&mut self, edges: &[Edge]) {
        let mut values = self.merge(edges);
        if self.cfg.is_cycle_entry(self.block) {
            values = self.begin_cycle(values);
        }
        self.bind(&values);
    }

    /// Joins the edges, and gives one value for each of their arguments. Rules may first add
    /// arguments of their own.
    pub fn merge(&mut self, edges: &[Edge]) -> Vec<Value> {
        let first = match edges {
            [] => return self.begin_unentered(),
            [only] => {
                self.current = only.from;
                return only.arguments.clone();
            }
            [first, ..] => first,
        };
        self.current = self.new.add_block();
        let mut values = first.arguments.clone();
        let mut parameters = FxHashMap::default();
        let mut passed = Vec::new();
        for (index, value) in values.iter_mut().enumerate() {
            let row: Row = edges.iter().map(|edge| edge.arguments[index]).collect();
            if row.iter().any(|argument| argument != value) {
                *value = *parameters.entry(row).or_insert_with(|| {
                    passed.push(index);
                    self.new.add_parameter(self.current)
                });
            }
        }
        for edge in edges {
            let arguments = passed.iter().map(|&index| edge.arguments[index]).collect();
            self.new[edge.from].end = Terminator::Jump(self.current, arguments);
        }
        values
    }

    /// Jumps to a new header with these arguments, and gives its parameters. Each jump back to it
    /// must have as many arguments.
    pub fn begin_cycle(&mut self, arguments: Vec<Value>) -> Vec<Value> {
        let header = self.new.add_block();
        let parameters = arguments.iter().map(|_| self.new.add_parameter(header)).collect();
        self.new[self.current].end = Terminator::Jump(header, arguments);
        self.headers[self.block.index()] = Some(header);
        self.current = header;
        parameters
    }

    /// Takes the first of `values` as the translations of the block's parameters.
    pub fn bind(&mut self, values: &[Value]) {
        for (&old, &new) in self.old[self.block].parameters.iter().zip(values) {
            self.replace(old, new);
        }
    }

    /// Whether a jump to the old block `target` closes a cycle.
    pub fn goes_back(&self, target: Block) -> bool {
        self.cfg.position(target) <= self.cfg.position(self.block)
    }

    /// Ends the block, and translates the terminator's state and targets.
    pub fn finish(&mut self, mut end: Terminator) {
        let (origin, from) = (self.block, self.current);
        match end {
            Terminator::Jump(target, arguments) => {
                self.is_finished[origin.index()] = true;
                if self.goes_back(target) {
                    self.backward.push((from, target, arguments));
                } else {
                    self.edges[target.index()].push(Edge { origin, from, arguments, test: None });
                }
                return;
            }
            Terminator::Branch { condition, ref mut then, ref mut otherwise, .. } => {
                self.is_finished[origin.index()] = true;
                for (arm, holds) in [(then, true), (otherwise, false)] {
                    let (from, test) = (self.new.add_block(), Some((condition, holds)));
                    self.edges[arm.index()].push(Edge { origin, from, arguments: vec![], test });
                    *arm = from;
                }
            }
            Terminator::Switch(ref mut switch) => {
                self.is_finished[origin.index()] = true;
                for (arm, _) in &mut switch.targets {
                    let from = self.new.add_block();
                    self.edges[arm.index()].push(Edge {
                        origin,
                        from,
                        arguments: vec![],
                        test: None,
                    });
                    *arm = from;
                }
            }
            Terminator::Deoptimize { ref mut state, .. } => *state = self.state(*state),
            Terminator::Unreachable | Terminator::Return(_) => {}
        }
        self.new[from].end = end;
    }

    fn run(mut self, rules: &mut impl Rules) -> Graph {
        for block in dominator_preorder(self.old, self.cfg) {
            let edges = std::mem::take(&mut self.edges[block.index()]);
            if block == Graph::ENTRY || !edges.is_empty() || self.may_be_entered_later(block) {
                self.block = block;
                rules.enter(&mut self, edges);
                let end = self.copy_body(rules).unwrap_or_else(|| self.translated_end(rules));
                rules.end(&mut self, end);
            }
        }
        for (from, target, arguments) in self.backward {
            let header = self.headers[target.index()].expect("a live edge's target was begun");
            self.new[from].end = Terminator::Jump(header, arguments);
        }
        self.new
    }

    fn may_be_entered_later(&self, block: Block) -> bool {
        is_irreducible_entry(self.cfg, block)
            && self.cfg.dominator(block).is_some_and(|above| self.is_finished[above.index()])
    }

    /// Begins a block that no edge has come to, and gives something for its parameters.
    fn begin_unentered(&mut self) -> Vec<Value> {
        if self.block == Graph::ENTRY {
            return self.new[Graph::ENTRY].parameters.clone();
        }
        self.current = self.new.add_block();
        vec![self.new.constant(0); self.old[self.block].parameters.len()]
    }

    /// Gives an early end for the block if one of its guards always fails.
    fn copy_body(&mut self, rules: &mut impl Rules) -> Option<Terminator> {
        for &old in &self.old[self.block].body {
            let mut node = self.old[old].clone();
            node.for_each_input_mut(|input| *input = self.value(*input));
            match node {
                Node::Guard { ref mut condition, ref mut expected, state, reason } => {
                    (*condition, *expected) = self.test(rules, *condition, *expected);
                    match self.new.constant_of(*condition) {
                        Some(word) if (word != 0) == *expected => continue,
                        Some(_) => return Some(Terminator::Deoptimize { state, reason }),
                        None => {}
                    }
                }
                Node::Load(ref mut place)
                | Node::Store { ref mut place, .. }
                | Node::Exchange { ref mut place, .. } => {
                    if let Some((base, word)) =
                        self.new.as_binary_constant(BinaryOp::Add, place.base)
                        && let Ok(offset) =
                            (word as i64).wrapping_add(place.offset.into()).try_into()
                    {
                        (place.base, place.offset) = (base, offset);
                    }
                }
                Node::Allocate(ref mut object) => object.fold_tail(&self.new),
                Node::Divide(op, left, right) => {
                    let words = self.new.constant_of(left).zip(self.new.constant_of(right));
                    if let Some(word) = words.and_then(|(left, right)| op.evaluate(left, right)) {
                        self.values[old.index()] = Some(self.new.constant(word));
                        continue;
                    }
                }
                _ => {}
            }
            rules.node(self, old, node);
        }
        None
    }

    fn translated_end(&mut self, rules: &mut impl Rules) -> Terminator {
        let mut end = self.old[self.block].end.clone();
        match end {
            Terminator::Jump(_, ref mut values) | Terminator::Return(ref mut values) => {
                values.iter_mut().for_each(|value| *value = self.value(*value));
            }
            Terminator::Branch { condition, mut then, mut otherwise, mut then_probability } => {
                let condition = self.value(condition);
                let (condition, is_same) = self.test(rules, condition, true);
                if !is_same {
                    (then, otherwise, then_probability) = (otherwise, then, 1.0 - then_probability);
                }
                end = match self.new.constant_of(condition) {
                    Some(0) => Terminator::Jump(otherwise, Vec::new()),
                    Some(_) => Terminator::Jump(then, Vec::new()),
                    None => Terminator::Branch { condition, then, otherwise, then_probability },
                };
            }
            Terminator::Switch(ref mut switch) => switch.index = self.value(switch.index),
            Terminator::Unreachable | Terminator::Deoptimize { .. } => {}
        }
        end
    }

    fn test(&mut self, rules: &mut impl Rules, condition: Value, holds: bool) -> (Value, bool) {
        let (condition, holds) = positive(&mut self.new, condition, holds);
        let condition = rules.condition(self, condition);
        positive(&mut self.new, condition, holds)
    }

    fn translate(&mut self, value: Value, missing: &mut Missing<Value>) {
        if self.values[value.index()].is_some() {
            return;
        }
        if let Some(&other) = self.substitutes.get(&value) {
            self.values[value.index()] = self.values[other.index()];
            missing.extend(self.values[other.index()].is_none().then_some(other));
            return;
        }
        let (mut node, depth) = (self.old[value].clone(), missing.len());
        assert!(is_derived(&node), "{value:?} is used where its definition does not reach");
        node.for_each_input_mut(|input| match self.values[input.index()] {
            Some(new) => *input = new,
            None => missing.push(*input),
        });
        if missing.len() == depth {
            self.values[value.index()] = Some(self.new.simplified(node));
        }
    }
}

/// Whether the node stands in no block, and is known by its operands alone.
pub fn is_derived(node: &Node) -> bool {
    node.is_floating() || matches!(node, Node::Result(..))
}

/// Restates a test without negation, so that a test and its opposite share one value.
pub fn positive(graph: &mut Graph, condition: Value, holds: bool) -> (Value, bool) {
    use BinaryOp::*;
    let is_negative = matches!(graph[condition], Node::Binary(Ne | LeSigned | LeUnsigned, ..))
        || matches!(graph.as_binary_constant(Xor, condition), Some((_, 1)));
    if is_negative { (graph.not(condition), !holds) } else { (condition, holds) }
}

/// Whether an edge comes back to `block` from one that it does not dominate.
pub fn is_irreducible_entry(cfg: &Cfg, block: Block) -> bool {
    let is_later = |from| cfg.position(from) > cfg.position(block);
    cfg.predecessors(block).iter().any(|&from| is_later(from) && !cfg.dominates(block, from))
}

/// The dominator tree in preorder. Children are in reverse postorder, so that every block comes
/// after those that jump forward to it.
pub fn dominator_preorder(graph: &Graph, cfg: &Cfg) -> Vec<Block> {
    let mut children = vec![SmallVec::<Block, 4>::new(); graph.block_count()];
    for &block in cfg.order() {
        cfg.dominator(block).into_iter().for_each(|above| children[above.index()].push(block));
    }
    let (mut order, mut work) = (Vec::with_capacity(cfg.order().len()), vec![Graph::ENTRY]);
    while let Some(block) = work.pop() {
        order.push(block);
        work.extend(children[block.index()].iter().rev());
    }
    order
}

pub type Missing<T> = SmallVec<T, 16>;

/// Recursion on a stack of its own. `attempt` either completes an item, or pushes the items that
/// it needs first and is called again after them.
pub fn bottom_up<T: Copy>(root: T, mut attempt: impl FnMut(T, &mut Missing<T>)) {
    let mut stack: Missing<T> = [root].into();
    while let Some(&item) = stack.last() {
        let depth = stack.len();
        attempt(item, &mut stack);
        if stack.len() == depth {
            stack.pop();
        }
    }
}

/// What each predecessor passes for a parameter; nothing, for the function's own.
pub fn arguments_for(graph: &Graph, cfg: &Cfg, parameter: Value) -> impl Iterator<Item = Value> {
    let Node::Parameter(block, index) = graph[parameter] else { panic!("not a parameter") };
    cfg.predecessors(block).iter().map(move |&from| graph[from].end.inputs()[index as usize])
}

/// Drops parameters and their arguments, and says whether there were any. The others keep their
/// old indices until the graph is [tidied](tidy).
pub fn remove_parameters(graph: &mut Graph, cfg: &Cfg, is_removed: impl Fn(Value) -> bool) -> bool {
    let mut any = false;
    for &block in &cfg.order()[1..] {
        if !graph[block].parameters.iter().any(|&parameter| is_removed(parameter)) {
            continue;
        }
        let mut parameters = std::mem::take(&mut graph[block].parameters);
        for &from in cfg.predecessors(block) {
            if let Terminator::Jump(_, arguments) = &mut graph[from].end {
                let mut matching = parameters.iter();
                arguments.retain(|_| matching.next().is_some_and(|&own| !is_removed(own)));
            }
        }
        parameters.retain(|&parameter| !is_removed(parameter));
        graph[block].parameters = parameters;
        any = true;
    }
    any
}
