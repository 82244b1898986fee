//! Gives an edge its own copy of a short path whose tests the edge's constants decide.
//!
//! This is what turns `a && b`, left in a parameter and then branched on, back into two branches.
//! An edge also skips an empty merge that only leads to another. Paths stop short of loop headers,
//! so no loop gains an entry. [`Unfolding`] makes any such copying right.
//!
//! Each edge costs a walk of at most [`MOST_NODES`].

use lagotto_ir::{Block, Cfg, Graph, Node, Terminator, Value};
use smallvec::SmallVec;

use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "jump-threading", run };

/// The longest path that is copied for one edge.
const MOST_NODES: usize = 24;
/// How many operations deep a condition is evaluated.
const CONDITION_DEPTH: u32 = 3;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let is_merge =
        |block: &Block| cfg.predecessors(*block).len() > 1 && !cfg.is_cycle_entry(*block);
    let merges: Vec<Block> = cfg.order().iter().copied().filter(is_merge).collect();
    if merges.is_empty() {
        return false;
    }
    let mut unfolding = Unfolding::new(graph, &cfg);
    for merge in merges {
        for &from in cfg.predecessors(merge) {
            let path = profitable_path(graph, &cfg, &unfolding, from);
            if !path.is_empty() && unfolding.can_afford(unfolding.size(&path)) {
                let copies = unfolding.copy(&path);
                unfolding.redirect(from, copies[&merge]);
            }
        }
    }
    unfolding.apply(graph)
}

/// The blocks that must follow `from`, up to the last one that is better for being copied.
fn profitable_path(graph: &Graph, cfg: &Cfg, unfolding: &Unfolding, from: Block) -> Vec<Block> {
    let mut known = Known { graph, parameters: SmallVec::new() };
    let (mut path, mut kept, mut nodes) = (Vec::new(), 0, 0);
    let mut next = known.follow(from);
    while let Some(block) = next.filter(|&block| !cfg.is_cycle_entry(block)) {
        nodes += unfolding.size(&[block]);
        if nodes > MOST_NODES {
            break;
        }
        path.push(block);
        next = known.follow(block);
        let passes = |&value: &Value| match graph[value] {
            Node::Guard { condition, .. } => known.word(condition, CONDITION_DEPTH).is_some(),
            _ => false,
        };
        let is_better = match graph[block].end {
            Terminator::Branch { .. } => next.is_some(),
            Terminator::Jump(target, _) => {
                nodes == 1 && cfg.predecessors(target).len() > 1 && !cfg.is_cycle_entry(target)
            }
            _ => false,
        };
        if is_better || graph[block].body.iter().any(passes) {
            kept = path.len();
        }
    }
    path.truncate(kept);
    path
}

/// The parameters that are constant along one path.
struct Known<'a> {
    graph: &'a Graph,
    parameters: SmallVec<(Value, u64), 8>,
}

impl Known<'_> {
    /// Where the block goes on this path, if that is certain.
    fn follow(&mut self, block: Block) -> Option<Block> {
        match self.graph[block].end {
            Terminator::Jump(target, ref arguments) => {
                for (&parameter, &argument) in self.graph[target].parameters.iter().zip(arguments) {
                    let word = self.word(argument, 1);
                    self.parameters.extend(word.map(|word| (parameter, word)));
                }
                Some(target)
            }
            Terminator::Branch { condition, then, otherwise, .. } => {
                Some(if self.word(condition, CONDITION_DEPTH)? != 0 { then } else { otherwise })
            }
            _ => None,
        }
    }

    fn word(&self, value: Value, depth: u32) -> Option<u64> {
        let operand = |value| self.word(value, depth.checked_sub(1)?);
        match self.graph[value] {
            Node::Unary(op, value) => Some(op.evaluate(operand(value)?)),
            Node::Binary(op, left, right) => Some(op.evaluate(operand(left)?, operand(right)?)),
            Node::Parameter(..) => self.parameters.iter().find(|it| it.0 == value).map(|it| it.1),
            _ => self.graph.constant_of(value),
        }
    }
}
