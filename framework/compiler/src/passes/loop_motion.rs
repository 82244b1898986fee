//! Moves invariant guards, loads, divisions and pure calls to before their loop.
//!
//! A moved guard leaves by the state of the loop's poll, with the parameters as they enter: the
//! interpreter then starts the loop from its top. That is right for any condition at all. But if
//! the first iteration might not have reached the guard, the move is a speculation, and is not
//! made again once it has failed. A guard that a parameter equals a constant moves too, if the
//! loop only ever passes it itself or that constant; the parameter then is the constant.
//!
//! A load is protected by tests, and nothing says by which. So it moves only if the first iteration
//! is certain to reach it, and behind a copy of every guard that comes before it in that iteration.
//! [`peeling`](super::peeling) takes care of the others.
//!
//! Inner loops go first, so a node can leave several. Each loop costs a sweep of its own blocks.

use lagotto_ir::{
    BinaryOp, Block, Cause, Cfg, Frequencies, Graph, Node, Reason, State, Terminator, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::{preheader, state_with};
use super::memory::{Writes, is_fence};
use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, arguments_for, bottom_up, remove_parameters, tidy};
use super::value_numbering::depends_only_on_operands;

pub(super) const PASS: Pass = Pass { name: "loop-motion", run };

/// A guard that runs in a smaller share of the iterations is not worth a speculation.
const LEAST_SHARE: f64 = 0.25;
/// How many guards may be copied so that a load can move.
const MOST_COPIED_GUARDS: usize = 8;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, writes) = (Frequencies::new(graph, &cfg), Writes::of_loops(graph, &cfg));
    let mut homes = FxHashMap::default();
    for &block in cfg.order().iter().filter(|&&block| cfg.loop_of(block).is_some()) {
        homes.extend(graph[block].body.iter().map(|&value| (value, block)));
    }
    let (mut constants, mut moved) = (Substitutes::default(), 0);
    for (index, natural) in cfg.loops().iter().enumerate().rev() {
        let Some(preheader) = preheader(&cfg, natural.header) else { continue };
        let mut motion = Motion {
            graph,
            cfg: &cfg,
            index,
            header: natural.header,
            preheader,
            homes: &mut homes,
            entering: FxHashMap::default(),
            state: None,
            moved: 0,
        };
        motion.move_certain(&writes[index]);
        motion.speculate(&frequencies, context.has_failed, &mut constants);
        moved += motion.moved;
    }
    if moved > 0 {
        (context.note)(PASS.name, format_args!("moved {moved} nodes out of loops"));
        remove_parameters(graph, &cfg, |parameter| constants.contains_key(&parameter));
        tidy(graph, constants);
    }
    moved > 0
}

struct Motion<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    index: usize,
    header: Block,
    preheader: Block,
    /// Where each pinned node that began in a loop now stands.
    homes: &'a mut FxHashMap<Value, Block>,
    entering: FxHashMap<Value, Option<Value>>,
    /// The state for guards in the preheader, once one has needed it.
    state: Option<State>,
    moved: usize,
}

impl Motion<'_> {
    /// Follows the first iteration for as long as its path is known before the loop.
    fn move_certain(&mut self, writes: &Writes) -> Option<()> {
        let (mut block, mut passed) = (self.header, Vec::new());
        loop {
            for value in self.graph[block].body.clone() {
                let node = self.graph[value].clone();
                let is_stable = match node {
                    Node::Load(place) => !writes.may_change(place.alias),
                    _ => depends_only_on_operands(&node),
                };
                let mut is_invariant = true;
                node.for_each_input(|input| is_invariant &= self.is_invariant(input));
                match node {
                    Node::Guard { condition, expected, reason, .. } => {
                        let first = self.first_test(condition, expected)?;
                        if is_invariant {
                            self.guard(first, expected, reason)?;
                            self.remove(block, value);
                        } else if self.graph.constant_of(first).is_none() {
                            passed.push((first, expected, reason));
                        }
                    }
                    _ if is_stable && is_invariant && passed.len() <= MOST_COPIED_GUARDS => {
                        for (condition, expected, reason) in passed.drain(..) {
                            self.guard(condition, expected, reason)?;
                        }
                        self.remove(block, value);
                        self.graph[self.preheader].body.push(value);
                        self.homes.insert(value, self.preheader);
                    }
                    // A call may be a test of its own, and never return.
                    Node::CallNative { .. } | Node::CallGuest { .. } => return None,
                    // Nor may anything pass what orders it after another thread's writes.
                    _ if is_fence(&node) => return None,
                    _ => {}
                }
            }
            block = match self.graph[block].end {
                Terminator::Jump(target, _) => target,
                Terminator::Branch { condition, then, otherwise, .. } => {
                    let first = self.on_entry(condition)?;
                    if self.graph.constant_of(first)? != 0 { then } else { otherwise }
                }
                _ => return None,
            };
            (self.contains(block) && !self.cfg.is_cycle_entry(block)).then_some(())?;
        }
    }

    fn speculate(
        &mut self,
        frequencies: &Frequencies,
        has_failed: &dyn Fn(Reason) -> bool,
        constants: &mut Substitutes,
    ) {
        // What an invariant branch selects may be false whenever the branch goes the other way.
        let mut selected = FxHashSet::default();
        for &block in &self.cfg.loops()[self.index].blocks {
            if self.cfg.loop_of(block) != Some(self.index) {
                continue;
            }
            let is_selected = selected.contains(&block)
                || self.cfg.dominator(block).is_some_and(|above| selected.contains(&above));
            if is_selected {
                selected.insert(block);
                continue;
            }
            let is_frequent = frequencies.of(block) >= LEAST_SHARE * frequencies.of(self.header);
            for value in self.graph[block].body.clone() {
                let Node::Guard { condition, expected, reason, .. } = self.graph[value] else {
                    continue;
                };
                let reason = Reason { cause: Cause::Speculation, ..reason };
                let is_covered = if self.is_invariant(condition) {
                    is_frequent
                        && !has_failed(reason)
                        && self.guard(condition, expected, reason).is_some()
                } else {
                    expected
                        && self.fix_parameter(condition, reason, has_failed, constants).is_some()
                };
                if is_covered {
                    self.remove(block, value);
                }
            }
            if let Terminator::Branch { condition, then, otherwise, .. } = self.graph[block].end
                && self.contains(then)
                && self.contains(otherwise)
                && self.is_invariant(condition)
            {
                selected.extend([then, otherwise]);
            }
        }
    }

    /// If `condition` compares a parameter with a constant, and the loop passes that parameter
    /// nothing but the constant and values from outside, guards those values instead.
    fn fix_parameter(
        &mut self,
        condition: Value,
        reason: Reason,
        has_failed: &dyn Fn(Reason) -> bool,
        constants: &mut Substitutes,
    ) -> Option<()> {
        let Node::Binary(BinaryOp::Eq, tested, constant) = self.graph[condition] else {
            return None;
        };
        self.graph.constant_of(constant)?;
        if let Some(&known) = constants.get(&tested) {
            return (known == constant).then_some(());
        }
        let (mut work, mut seen) = (vec![tested], FxHashSet::from_iter([constant]));
        let (mut parameters, mut tests) = (Vec::new(), Vec::new());
        while let Some(value) = work.pop() {
            match self.graph[value] {
                _ if !seen.insert(value) => {}
                Node::Parameter(block, _) if self.contains(block) => {
                    parameters.push((value, constant));
                    work.extend(arguments_for(self.graph, self.cfg, value));
                }
                _ => {
                    self.is_invariant(value).then_some(())?;
                    let test = self.graph.binary(BinaryOp::Eq, value, constant);
                    tests.push(self.first_test(test, true)?);
                }
            }
        }
        (!has_failed(reason)).then_some(())?;
        tests.into_iter().try_for_each(|test| self.guard(test, true, reason))?;
        constants.extend(parameters);
        Some(())
    }

    /// The condition as it is in the first iteration, unless it is unknown or sure to fail.
    fn first_test(&mut self, condition: Value, expected: bool) -> Option<Value> {
        self.on_entry(condition)
            .filter(|&it| self.graph.constant_of(it) != Some((!expected).into()))
    }

    /// Adds a guard before the loop, if the loop has a state for it.
    fn guard(&mut self, condition: Value, expected: bool, reason: Reason) -> Option<()> {
        let state = self.state.or_else(|| self.state_on_entry())?;
        self.state = Some(state);
        self.graph.append(self.preheader, Node::Guard { condition, expected, state, reason });
        Some(())
    }

    fn remove(&mut self, block: Block, value: Value) {
        self.graph[block].body.retain(|&other| other != value);
        self.moved += 1;
    }

    fn contains(&self, block: Block) -> bool {
        self.cfg.loop_contains(self.index, block)
    }

    fn is_invariant(&mut self, value: Value) -> bool {
        self.on_entry(value) == Some(value)
    }

    /// What the value will be in the first iteration, if that can be computed before the loop.
    fn on_entry(&mut self, root: Value) -> Option<Value> {
        bottom_up(root, |value, missing| {
            if self.entering.contains_key(&value) {
                return;
            }
            let is_outside = |pinned| !self.homes.get(&pinned).is_some_and(|&it| self.contains(it));
            let first = match self.graph[value] {
                Node::Parameter(block, index) if block == self.header => {
                    Some(self.graph[self.preheader].end.inputs()[index as usize])
                }
                Node::Parameter(block, _) => (!self.contains(block)).then_some(value),
                Node::Result(call, _) => is_outside(call).then_some(value),
                ref node if !node.is_floating() => is_outside(value).then_some(value),
                ref node => {
                    let (mut node, mut is_known, depth) = (node.clone(), true, missing.len());
                    node.for_each_input_mut(|input| match self.entering.get(input) {
                        Some(&Some(first)) => *input = first,
                        Some(None) => is_known = false,
                        None => missing.push(*input),
                    });
                    if missing.len() > depth {
                        return;
                    }
                    let is_same = node == self.graph[value];
                    is_known.then(|| if is_same { value } else { self.graph.simplified(node) })
                }
            };
            self.entering.insert(value, first);
        });
        self.entering[&root]
    }

    fn state_on_entry(&mut self) -> Option<State> {
        let Node::Poll { state, .. } = self.graph[*self.graph[self.header].body.first()?] else {
            return None;
        };
        let entering = self.graph[self.preheader].end.inputs().to_vec();
        Some(state_with(self.graph, state, self.header, &entering))
    }
}
