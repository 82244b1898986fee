//! Removes what a dominator has already computed or tested.
//!
//! Floating nodes are numbered by the graph itself. This pass adds the pinned nodes whose result
//! depends on their operands alone: divisions, immutable loads and pure calls. It also remembers
//! what each guard and branch proves. Values never change, so a fact holds wherever its test
//! dominates: it decides later tests there, and a value proved constant is used as that constant.
//!
//! It costs one copy, and a few table lookups for each pinned node.

use lagotto_ir::{Alias, BinaryOp, Block, Cfg, Effects, Graph, Node, Terminator, UnaryOp, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::{Edges, Rewriter, Rules, positive, rewrite};
use super::scoped::Scoped;

pub(super) const PASS: Pass = Pass { name: "value-numbering", run };

/// How many operations deep a condition is searched for known values.
const CONDITION_DEPTH: u32 = 3;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let mut rules = Numbering {
        constants: Scoped::default(),
        computed: Scoped::default(),
        homes: vec![None; graph.value_count()],
        changed: false,
    };
    *graph = rewrite(graph, &cfg, &mut rules);
    rules.changed
}

struct Numbering {
    /// The constant that a value has been proved to be.
    constants: Scoped<Value, Value>,
    /// The value of a pinned node that has run, or of a test that another test implies.
    computed: Scoped<Node, Value>,
    /// The block of each old pinned node met so far.
    homes: Vec<Option<Block>>,
    changed: bool,
}

impl Rules for Numbering {
    fn enter(&mut self, copy: &mut Rewriter, edges: Edges) {
        self.constants.enter(copy.cfg, copy.block);
        self.computed.enter(copy.cfg, copy.block);
        copy.enter(&edges);
        if let Some((condition, holds)) = edges.first().and_then(|edge| edge.test) {
            self.learn(&mut copy.new, condition, holds, CONDITION_DEPTH);
        }
    }

    fn condition(&mut self, copy: &mut Rewriter, condition: Value) -> Value {
        self.refined(&mut copy.new, condition, CONDITION_DEPTH)
    }

    fn node(&mut self, copy: &mut Rewriter, old: Value, mut node: Node) {
        self.homes[old.index()] = Some(copy.block);
        if let Node::Guard { condition, expected, .. } = node {
            copy.emit(old, node);
            self.learn(&mut copy.new, condition, expected, CONDITION_DEPTH);
            return self.release_tested(copy, old);
        }
        node.for_each_input_mut(|input| *input = self.refined(&mut copy.new, *input, 0));
        if !depends_only_on_operands(&node) {
            copy.emit(old, node);
        } else if let Some(earlier) =
            self.computed.get(&node).or_else(|| first_field(&mut copy.new, &node))
        {
            copy.replace(old, earlier);
            self.changed = true;
        } else {
            self.computed.insert(node.clone(), copy.emit(old, node));
        }
    }

    fn end(&mut self, copy: &mut Rewriter, mut end: Terminator) {
        if let Terminator::Jump(_, values) | Terminator::Return(values) = &mut end {
            values.iter_mut().for_each(|value| *value = self.refined(&mut copy.new, *value, 0));
        }
        copy.finish(end);
    }
}

impl Numbering {
    fn learn(&mut self, graph: &mut Graph, condition: Value, holds: bool, depth: u32) {
        use BinaryOp::*;
        self.constants.insert(condition, graph.constant(holds.into()));
        let Node::Binary(op, left, right) = graph[condition] else { return };
        match (op, holds) {
            (Eq, true) if graph.constant_of(right).is_some() => self.constants.insert(left, right),
            (LtSigned | LtUnsigned, true) if graph.constant_of(right).is_none() => {
                let no = graph.constant(0);
                self.computed.insert(Node::Binary(op, right, left), no);
                self.computed.insert(Node::Binary(Eq, left.min(right), left.max(right)), no);
            }
            (And, true) | (Or, false) if depth > 0 => {
                for operand in [left, right] {
                    if graph.is_boolean(operand) {
                        let (operand, holds) = positive(graph, operand, holds);
                        self.learn(graph, operand, holds, depth - 1);
                    }
                }
            }
            _ => {}
        }
    }

    /// `value`, with what is known of it and of the operations up to `depth` beneath it.
    fn refined(&mut self, graph: &mut Graph, value: Value, depth: u32) -> Value {
        let refined = self.known(graph, value).unwrap_or_else(|| {
            if depth == 0 || !graph[value].is_floating() {
                return value;
            }
            let mut node = graph[value].clone();
            node.for_each_input_mut(|input| *input = self.refined(graph, *input, depth - 1));
            if node == graph[value] {
                return value;
            }
            let simpler = graph.simplified(node);
            self.known(graph, simpler).unwrap_or(simpler)
        });
        self.changed |= refined != value;
        refined
    }

    fn known(&self, graph: &Graph, value: Value) -> Option<Value> {
        self.constants.get(&value).or_else(|| match graph[value] {
            Node::Binary(op, ..) if op.is_test() => self.computed.get(&graph[value]),
            _ => None,
        })
    }

    /// Keeps a value that a guard has proved constant out of later states, where it would hold a
    /// register. States are shared, so this is done only for a value defined in the guard's own
    /// block: then the guard dominates every use that is still to be translated.
    fn release_tested(&mut self, copy: &mut Rewriter, guard: Value) {
        let old = copy.old;
        let Node::Guard { condition, .. } = old[guard] else { return };
        let Node::Binary(BinaryOp::Eq, tested, _) = old[condition] else { return };
        let home = match old[tested] {
            Node::Parameter(block, _) => Some(block),
            Node::Result(call, _) => self.homes[call.index()],
            _ => self.homes[tested.index()],
        };
        if home == Some(copy.block)
            && let Some(constant) = self.constants.get(&copy.value(tested))
        {
            copy.replace(tested, constant);
        }
    }
}

/// What an immutable load finds in an object that was made with that field.
fn first_field(graph: &mut Graph, node: &Node) -> Option<Value> {
    let Node::Load(place) = node else { return None };
    let Node::Allocate(object) = &graph[place.base] else { return None };
    let &(.., value) =
        object.fields.iter().find(|it| (it.0, it.1) == (place.offset, place.width))?;
    (graph[value] != Node::Const(0)).then(|| graph.unary(UnaryOp::Extend(place.width), value))
}

pub(super) fn depends_only_on_operands(node: &Node) -> bool {
    match node {
        Node::Divide(..) => true,
        Node::Load(place) => place.alias == Alias::Immutable,
        Node::CallNative { callee, .. } => callee.effects == Effects::Pure,
        _ => false,
    }
}
