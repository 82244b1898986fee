//! Puts a graph in the form that the other passes expect.
//!
//! A branch with an arm that can only deoptimize, by one state and with no effect, becomes a guard.
//! A guard promises more than such an arm does: its state must be right even if the condition
//! holds, for under stress it fails on purpose. The partial evaluator takes a new state only after
//! an effect, at a loop's top, and where paths with different states meet, so in its graph the
//! state is older than the branch unless the arm passes such a place. Other passes remove effects
//! and merges, so after them a neighbouring exit must vouch for the state by using it too.
//!
//! A branch whose arms do the same goes away, and so does a parameter that only ever gets itself
//! and one other value. The closing copy does the rest: see [`rewrite`](super::rewrite).
//!
//! Branches take one backward sweep, and parameters one forward sweep for each level of loops.

use lagotto_ir::{Anchors, Block, Cause, Cfg, Graph, Node, Reason, State, Terminator, Value};

use super::pipeline::Pass;
use super::rewrite::{Substitutes, arguments_for, remove_parameters, tidy};

/// For the graph as the partial evaluator left it.
pub(super) const FIRST: Pass = Pass { run: |graph, _| run(graph, true), ..PASS };
pub(super) const PASS: Pass = Pass { name: "canonicalize", run: |graph, _| run(graph, false) };

/// How many blocks above a shared exit are searched for effects.
const MOST_SEARCHED: usize = 64;

fn run(graph: &mut Graph, is_untouched: bool) -> bool {
    let mut cfg = Cfg::new(graph);
    let folded_branches = fold_branches(graph, &cfg, is_untouched);
    if folded_branches {
        cfg = Cfg::new(graph);
    }
    let trivial = trivial_parameters(graph, &cfg);
    let is_joinable = |&block: &Block| match graph[block].end {
        Terminator::Jump(target, _) => cfg.predecessors(target).len() == 1,
        _ => false,
    };
    let changed = folded_branches || !trivial.is_empty() || cfg.order().iter().any(is_joinable);
    if changed || is_untouched {
        remove_parameters(graph, &cfg, |parameter| trivial.contains_key(&parameter));
        tidy(graph, trivial);
    }
    changed
}

/// What running a block is sure to come to, with no effect on the way.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Unknown,
    Unreachable,
    Deoptimizes(State, Reason),
}

impl Fate {
    fn either(self, other: Fate, graph: &Graph) -> Fate {
        match (self, other) {
            (Fate::Unreachable, fate) | (fate, Fate::Unreachable) => fate,
            // A failed speculation must be recorded under its own reason, or it would be retried.
            (Fate::Deoptimizes(a, first), Fate::Deoptimizes(b, second))
                if graph[a] == graph[b]
                    && (first == second || [first.cause, second.cause] == [Cause::Uncommon; 2]) =>
            {
                self
            }
            _ => Fate::Unknown,
        }
    }

    fn of(block: Block, graph: &Graph, fates: &[Fate]) -> Fate {
        let at_end = match graph[block].end {
            Terminator::Return(_) => Fate::Unknown,
            Terminator::Deoptimize { state, reason } => Fate::Deoptimizes(state, reason),
            ref end => (end.successors().iter())
                .fold(Fate::Unreachable, |fate, next| fate.either(fates[next.index()], graph)),
        };
        graph[block].body.iter().fold(at_end, |fate, &value| match graph[value] {
            Node::Guard { state, reason, .. } => {
                fate.either(Fate::Deoptimizes(state, reason), graph)
            }
            Node::Load(_) | Node::Divide(..) | Node::Allocate(_) if !graph[value].has_effect() => {
                fate
            }
            _ => Fate::Unknown,
        })
    }
}

fn fold_branches(graph: &mut Graph, cfg: &Cfg, is_untouched: bool) -> bool {
    let mut anchors = None;
    let mut fates = vec![Fate::Unknown; graph.block_count()];
    let mut changed = false;
    for &block in cfg.order().iter().rev() {
        fates[block.index()] = match Fate::of(block, graph, &fates) {
            Fate::Deoptimizes(..) if is_untouched && may_renew_state(graph, cfg, block) => {
                Fate::Unknown
            }
            fate => fate,
        };
        if let Terminator::Branch { condition, then, otherwise, .. } = graph[block].end {
            for (exit, rest, expected) in [(otherwise, then, true), (then, otherwise, false)] {
                match fates[exit.index()] {
                    Fate::Unknown => continue,
                    Fate::Unreachable => {}
                    Fate::Deoptimizes(state, _)
                        if !is_untouched && !is_vouched_for(graph, state, block, rest) =>
                    {
                        continue;
                    }
                    Fate::Deoptimizes(state, reason) => {
                        let anchors = anchors.get_or_insert_with(|| Anchors::new(graph, cfg));
                        if !anchors.of_state(state).is_some_and(|a| cfg.dominates(a.block, block)) {
                            continue;
                        }
                        graph.append(block, Node::Guard { condition, expected, state, reason });
                    }
                }
                graph[block].end = Terminator::Jump(rest, Vec::new());
                break;
            }
            join_arms(graph, block);
            changed |= !matches!(graph[block].end, Terminator::Branch { .. });
        }
        if let Terminator::Jump(target, _) = graph[block].end
            && let Some((next, arguments)) = only_jumps(graph, target)
            && cfg.predecessors(target).len() == 1
        {
            graph[block].end = Terminator::Jump(next, arguments.to_vec());
            changed = true;
        }
    }
    changed
}

/// Whether the partial evaluator may have taken a new state between `block` and its dominator.
fn may_renew_state(graph: &Graph, cfg: &Cfg, block: Block) -> bool {
    // A header whose loop never came round is left with just the jump into it.
    let may_be_header = |block| match *cfg.predecessors(block) {
        [only] => matches!(graph[only].end, Terminator::Jump(..)),
        _ => cfg.is_cycle_entry(block),
    };
    let (mut above, mut next) = (cfg.predecessors(block).to_vec(), 0);
    while let Some(&from) = above.get(next) {
        next += 1;
        if Some(from) == cfg.dominator(block) || above[..next - 1].contains(&from) {
            continue;
        }
        let renews = |&value: &Value| graph[value].has_effect() || graph[value].state().is_some();
        if graph[from].body.iter().any(renews) || may_be_header(from) || next > MOST_SEARCHED {
            return true;
        }
        above.extend(cfg.predecessors(from));
    }
    may_be_header(block)
}

/// Whether `state` is right for the arm `rest` of the branch that ends `block`: because the last
/// exit before the branch uses it, or the first in that arm.
fn is_vouched_for(graph: &Graph, state: State, block: Block, rest: Block) -> bool {
    let matters = |node: &&Node| node.state().is_some() || node.has_effect();
    let nodes = |block: Block| graph[block].body.iter().map(|&value| &graph[value]).filter(matters);
    let after = nodes(rest).next().filter(|node| !node.has_effect());
    let neighbours = nodes(block).next_back().into_iter().chain(after);
    neighbours.filter_map(Node::state).any(|other| graph[other] == graph[state])
}

/// Turns a branch into a jump if its arms only pass on the same values, or the condition itself.
fn join_arms(graph: &mut Graph, block: Block) -> Option<()> {
    let Terminator::Branch { condition, then, otherwise, .. } = graph[block].end else {
        return None;
    };
    let ((target, left), (other, right)) =
        only_jumps(graph, then).zip(only_jumps(graph, otherwise))?;
    let pairs: Vec<(Value, Value)> = left.iter().copied().zip(right.iter().copied()).collect();
    let is_truth = |value| matches!(graph[value], Node::Const(0 | 1));
    if target != other || pairs.iter().any(|&(a, b)| a != b && !(is_truth(a) && is_truth(b))) {
        return None;
    }
    let select = |(then, otherwise)| graph.simplified(Node::Select { condition, then, otherwise });
    let arguments = pairs.into_iter().map(select).collect();
    graph[block].end = Terminator::Jump(target, arguments);
    Some(())
}

fn only_jumps(graph: &Graph, block: Block) -> Option<(Block, &[Value])> {
    let data = &graph[block];
    let Terminator::Jump(target, arguments) = &data.end else { return None };
    (data.parameters.is_empty() && data.body.is_empty()).then_some((*target, arguments))
}

/// Aycock and Horspool's rule, which finds every needless parameter of a reducible graph.
fn trivial_parameters(graph: &Graph, cfg: &Cfg) -> Substitutes {
    let mut same = Substitutes::default();
    let mut open: Vec<Value> =
        cfg.order()[1..].iter().flat_map(|&block| &graph[block].parameters).copied().collect();
    loop {
        let before = open.len();
        open.retain(|&parameter| {
            let sole = {
                let mut others = arguments_for(graph, cfg, parameter)
                    .map(|argument| representative(&mut same, argument))
                    .filter(|&argument| argument != parameter);
                others.next().filter(|&first| others.all(|other| other == first))
            };
            same.extend(sole.map(|value| (parameter, value)));
            sole.is_none()
        });
        if open.len() == before {
            return same;
        }
    }
}

fn representative(same: &mut Substitutes, mut value: Value) -> Value {
    while let Some(&next) = same.get(&value) {
        let Some(&after) = same.get(&next) else { return next };
        same.insert(value, after);
        value = after;
    }
    value
}
