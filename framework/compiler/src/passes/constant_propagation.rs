//! Finds parameters that are constant only because they are assumed to be (Wegman and Zadeck).
//!
//! Every copy folds the constants that flow forward. A loop needs optimism: a parameter is taken
//! to be its first argument, and an edge to be dead, until the sweep meets evidence against it.
//! When a sweep refutes nothing, the assumptions hold by induction on the run.
//!
//! A parameter changes at most twice, so sweeps are few; past [`MOST_SWEEPS`] the pass gives up.

use lagotto_ir::{BinaryOp, Block, Cfg, Graph, Node, Terminator, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, bottom_up, remove_parameters, tidy};

pub(super) const PASS: Pass = Pass { name: "constant-propagation", run };

const MOST_SWEEPS: u32 = 12;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if !cfg.order().iter().any(|&block| cfg.is_cycle_entry(block)) {
        return false;
    }
    let mut propagation = Propagation {
        values: vec![None; graph.value_count()],
        parameters: vec![None; graph.value_count()],
        is_reached: vec![false; graph.block_count()],
        graph,
    };
    propagation.is_reached[Graph::ENTRY.index()] = true;
    if !(0..MOST_SWEEPS).any(|_| propagation.sweep(&cfg)) {
        return false;
    }
    let constant = |(index, known): (usize, &Option<Known>)| Some((Value::new(index), (*known)??));
    let constants: Substitutes =
        propagation.parameters.iter().enumerate().filter_map(constant).collect();
    let changed = remove_parameters(graph, &cfg, |parameter| constants.contains_key(&parameter));
    if changed {
        tidy(graph, constants);
    }
    changed
}

/// The constant that a value is, unless it varies.
type Known = Option<Value>;

struct Propagation<'a> {
    graph: &'a mut Graph,
    /// The values that this sweep has looked at.
    values: Vec<Option<Known>>,
    /// The parameters that any argument has reached.
    parameters: Vec<Option<Known>>,
    is_reached: Vec<bool>,
}

impl Propagation<'_> {
    /// Says whether everything that the sweep relied on still stands.
    fn sweep(&mut self, cfg: &Cfg) -> bool {
        self.values.fill(None);
        let mut is_stable = true;
        for &block in cfg.order() {
            if !self.is_reached[block.index()] || self.always_leaves(block) {
                continue;
            }
            match self.graph[block].end.clone() {
                Terminator::Jump(target, arguments) => {
                    let is_news = self.arrive(target, &arguments);
                    is_stable &= !is_news || cfg.position(target) > cfg.position(block);
                }
                Terminator::Branch { condition, then, otherwise, .. } => {
                    let outcome = self.outcome(condition);
                    self.is_reached[then.index()] |= outcome != Some(false);
                    self.is_reached[otherwise.index()] |= outcome != Some(true);
                }
                end => end.successors().iter().for_each(|it| self.is_reached[it.index()] = true),
            }
        }
        is_stable
    }

    fn always_leaves(&mut self, block: Block) -> bool {
        (0..self.graph[block].body.len()).any(|at| match self.graph[self.graph[block].body[at]] {
            Node::Guard { condition, expected, .. } => self.outcome(condition) == Some(!expected),
            _ => false,
        })
    }

    /// Says whether the edge changed what is known of its target.
    fn arrive(&mut self, target: Block, arguments: &[Value]) -> bool {
        let mut is_news = !std::mem::replace(&mut self.is_reached[target.index()], true);
        for (index, &argument) in arguments.iter().enumerate() {
            let parameter = self.graph[target].parameters[index].index();
            let joined = match self.parameters[parameter] {
                None => self.known(argument),
                Some(earlier) => earlier.filter(|_| self.known(argument) == earlier),
            };
            is_news |= self.parameters[parameter].replace(joined) != Some(joined);
        }
        is_news
    }

    fn outcome(&mut self, condition: Value) -> Option<bool> {
        let constant = self.known(condition)?;
        self.graph.constant_of(constant).map(|word| word != 0)
    }

    fn known(&mut self, root: Value) -> Known {
        bottom_up(root, |value, missing| {
            if self.values[value.index()].is_some() {
                return;
            }
            let depth = missing.len();
            if self.graph[value].is_floating() {
                self.graph[value].for_each_input(|input| {
                    missing.extend(self.values[input.index()].is_none().then_some(input));
                });
            }
            if missing.len() == depth {
                self.values[value.index()] = Some(self.fold(value));
            }
        });
        self.values[root.index()].flatten()
    }

    fn fold(&mut self, value: Value) -> Known {
        let known = |value: Value| self.values[value.index()].flatten();
        let zero = |value| known(value).filter(|&constant| self.graph[constant] == Node::Const(0));
        match self.graph[value] {
            Node::Const(_) | Node::Pointer(_) => Some(value),
            Node::Parameter(..) => self.parameters[value.index()].flatten(),
            Node::Unary(op, operand) => Some(self.graph.unary(op, known(operand)?)),
            Node::Binary(BinaryOp::And | BinaryOp::Mul, left, right)
                if let Some(zero) = zero(left).or(zero(right)) =>
            {
                Some(zero)
            }
            Node::Binary(op, left, right) => {
                Some(self.graph.binary(op, known(left)?, known(right)?))
            }
            Node::Select { condition, then, otherwise } => match known(condition) {
                Some(_) => known(if zero(condition).is_some() { otherwise } else { then }),
                None => known(then).filter(|_| known(then) == known(otherwise)),
            },
            _ => None,
        }
    }
}
