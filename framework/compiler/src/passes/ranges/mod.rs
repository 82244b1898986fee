//! Decides tests by the ranges of integers: checks for overflow, for division, and of bounds.
//!
//! A sweep in dominator order keeps an interval for each value, narrowed by the tests passed so
//! far. A loop's parameter is first taken to be as it enters, and is widened while a back edge
//! brings more. Once a sweep widens nothing, its ranges hold by induction on the run. One more
//! sweep then starts from what the back edges really brought, which wins back some of the widening.
//!
//! A range holds only below the tests that gave it, while a floating node can be anywhere. So the
//! findings change only what is pinned: guards, branches, divisions and the arguments of jumps.
//!
//! There is one sweep without loops, usually four with them, and at most [`MOST_SWEEPS`] + 2.

mod facts;
mod interval;

use lagotto_ir::{Block, Cfg, Graph, Node, Terminator, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use self::facts::Facts;
pub(super) use self::interval::Interval;
use super::dead_code::live_list;
use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, dominator_preorder, is_irreducible_entry, tidy};
use super::strength_reduction;

pub(super) const PASS: Pass = Pass { name: "ranges", run };

/// After this many sweeps, nothing is assumed of any loop's parameters.
const MOST_SWEEPS: u32 = 8;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let Findings { passing, branches, arguments, divisions } = analyze(graph, &cfg);
    // Some ranges cannot be found again without the guards, so divisions get theirs now.
    let mut substitutes = Substitutes::default();
    if !divisions.is_empty() && !(context.disabled)(strength_reduction::PASS.name) {
        let live = live_list(graph, &cfg);
        substitutes = strength_reduction::cheaper_divisions(graph, &cfg, &live, &divisions);
    }
    if passing.len() + branches.len() + arguments.len() + substitutes.len() == 0 {
        return false;
    }
    let remark = format_args!("decided {} guards and {} branches", passing.len(), branches.len());
    (context.note)(PASS.name, remark);
    for &block in cfg.order() {
        graph[block].body.retain(|guard| !passing.contains(guard));
    }
    for (block, index, simpler) in arguments {
        if let Terminator::Jump(_, arguments) = &mut graph[block].end {
            arguments[index] = simpler;
        }
    }
    for (block, arm) in branches {
        graph[block].end = Terminator::Jump(arm, Vec::new());
    }
    tidy(graph, substitutes);
    true
}

#[derive(Default)]
struct Findings {
    /// Guards that never fail.
    passing: FxHashSet<Value>,
    /// Blocks whose branch always takes one arm.
    branches: Vec<(Block, Block)>,
    /// Arguments of jumps that are extended needlessly, and their operands.
    arguments: Vec<(Block, usize, Value)>,
    /// The ranges of the dividend and the divisor of each division that is reached.
    divisions: FxHashMap<Value, [Interval; 2]>,
}

fn analyze(graph: &mut Graph, cfg: &Cfg) -> Findings {
    let order = dominator_preorder(graph, cfg);
    let mut assumed = Ranges::default();
    for sweeps in 1.. {
        let sweep = Sweep::run(graph, cfg, &order, &assumed);
        let mut is_stable = true;
        for (&parameter, &brought) in &sweep.backward {
            let used = sweep.forward[&parameter];
            if !used.contains(brought) {
                assumed.insert(parameter, used.widened(brought));
                is_stable = false;
            }
        }
        if is_stable {
            if assumed.is_empty() {
                return sweep.findings;
            }
            return Sweep::run(graph, cfg, &order, &sweep.backward).findings;
        }
        if sweeps == MOST_SWEEPS {
            let parameters = cfg.loops().iter().flat_map(|it| &graph[it.header].parameters);
            assumed.extend(parameters.map(|&parameter| (parameter, Interval::FULL)));
        }
    }
    unreachable!("a sweep that assumes nothing is stable")
}

type Ranges = FxHashMap<Value, Interval>;

#[derive(Default)]
struct Sweep {
    /// For each parameter, what earlier blocks pass; from its block on, the range that it has.
    forward: Ranges,
    /// What the back edges pass to each parameter of a loop.
    backward: Ranges,
    findings: Findings,
    is_reached: Vec<bool>,
}

impl Sweep {
    fn run(graph: &mut Graph, cfg: &Cfg, order: &[Block], assumed: &Ranges) -> Sweep {
        let mut sweep = Sweep { is_reached: vec![false; graph.block_count()], ..Sweep::default() };
        sweep.is_reached[Graph::ENTRY.index()] = true;
        let mut facts = Facts::new(graph);
        for &block in order {
            facts.enter(cfg, block);
            sweep.block(&mut facts, cfg, block, assumed);
        }
        sweep
    }

    /// Stops where the block is found not to go on.
    fn block(
        &mut self,
        facts: &mut Facts,
        cfg: &Cfg,
        block: Block,
        assumed: &Ranges,
    ) -> Option<()> {
        // An irreducible cycle is taken to run if its dominator does, with any values at all.
        if is_irreducible_entry(cfg, block) {
            self.is_reached[block.index()] = self.is_reached[cfg.dominator(block)?.index()];
        }
        self.is_reached[block.index()].then_some(())?;
        for parameter in facts.graph[block].parameters.clone() {
            let range = self.forward.entry(parameter).or_insert(Interval::FULL);
            *range = assumed.get(&parameter).map_or(*range, |more| more.union(*range));
            facts.define(parameter, *range);
        }
        if let &[from] = cfg.predecessors(block)
            && let Terminator::Branch { condition, then, .. } = facts.graph[from].end
        {
            facts.assume(condition, block == then)?;
        }
        for index in 0..facts.graph[block].body.len() {
            self.node(facts, facts.graph[block].body[index])?;
        }
        match facts.graph[block].end.clone() {
            Terminator::Jump(target, arguments) => self.jump(facts, cfg, block, target, &arguments),
            Terminator::Branch { condition, then, otherwise, .. } => {
                let only =
                    facts.outcome(condition).map(|holds| if holds { then } else { otherwise });
                self.findings.branches.extend(only.map(|arm| (block, arm)));
                for arm in [then, otherwise] {
                    self.is_reached[arm.index()] = only.is_none_or(|only| only == arm);
                }
            }
            end => end.successors().iter().for_each(|it| self.is_reached[it.index()] = true),
        }
        Some(())
    }

    fn node(&mut self, facts: &mut Facts, value: Value) -> Option<()> {
        match facts.graph[value] {
            Node::Guard { condition, expected, .. } => {
                if facts.outcome(condition) == Some(expected) {
                    self.findings.passing.insert(value);
                }
                facts.assume(condition, expected)?;
            }
            Node::Divide(op, left, right) => {
                let operands @ [dividend, divisor] = [facts.range(left), facts.range(right)];
                facts.define(value, dividend.divided(op, divisor));
                self.findings.divisions.insert(value, operands);
            }
            _ => {}
        }
        Some(())
    }

    fn jump(&mut self, facts: &mut Facts, cfg: &Cfg, from: Block, to: Block, arguments: &[Value]) {
        if is_irreducible_entry(cfg, to) {
            return;
        }
        self.is_reached[to.index()] = true;
        let ranges = if cfg.dominates(to, from) { &mut self.backward } else { &mut self.forward };
        for (index, &argument) in arguments.iter().enumerate() {
            let range = facts.range(argument);
            let joined = ranges.entry(facts.graph[to].parameters[index]).or_insert(range);
            *joined = joined.union(range);
            if let Node::Unary(UnaryOp::Extend(width), operand) = facts.graph[argument]
                && Interval::of_width(width).contains(facts.range(operand))
            {
                self.findings.arguments.push((from, index, operand));
            }
        }
    }
}
