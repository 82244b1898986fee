//! Which callees are inlined.
//!
//! A callee is evaluated as a [`Fragment`] with the call's constants, which shows its real size.
//! The more often the call runs, the larger the callee may be, until the budget is spent.

use std::fmt;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use lagotto_ir::Block;
use lagotto_runtime::jit::{Target, Tier};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Knowledge;
use super::fragment::Fragment;
use super::{Evaluator, MAX_GRAPH_SIZE, Stop, Word};

/// A callee of this size costs about what calling it does, so it is inlined beyond the budget.
const TINY: usize = 40;

/// The same for a call that seldom runs, where only the size of the code counts.
const TINY_IF_RARE: usize = 12;
const RARE: f32 = 0.05;

/// With its own callees, a callee may take so many times its allowance.
const NESTED_GROWTH: usize = 2;

/// A callee that has proved too large is still tried if constants might make it so many times smaller.
const HOPED_SHRINKAGE: usize = 4;

const MAX_DEPTH: usize = 24;
const MAX_QUICK_DEPTH: usize = 2;

/// Calls whose frequencies lie within a factor of this share their fragments.
const FREQUENCY_STEP: f32 = 4.0;
const FREQUENCY_STEPS: i32 = 3;

pub struct Inlining {
    /// The functions being evaluated.
    stack: Vec<Level>,
    /// Each fragment with the room that it had for callees of its own.
    fragments: FxHashMap<Call, Vec<(Rc<Fragment>, usize)>>,
    /// The allowances within which callees could not be evaluated, and why.
    failures: FxHashMap<usize, (usize, Rc<str>)>,
    /// The recursive callees that have loops. Deep nests of those leave the innermost no registers.
    looping: FxHashSet<usize>,
}

struct Level {
    function: usize,
    /// The graph size at which it has become too large.
    limit: usize,
    /// The graph size past which it inlines only tiny callees.
    ceiling: usize,
}

/// What a fragment depends on.
#[derive(PartialEq, Eq, Hash)]
struct Call {
    callee: usize,
    parameters: Vec<Knowledge>,
    frequency_step: i32,
    recursion: usize,
}

impl Inlining {
    pub fn new(root: &Target) -> Inlining {
        let stack = vec![Level {
            function: std::ptr::from_ref(root) as usize,
            limit: MAX_GRAPH_SIZE,
            ceiling: MAX_GRAPH_SIZE,
        }];
        let (fragments, failures, looping) = Default::default();
        Inlining { stack, fragments, failures, looping }
    }

    pub fn is_in_callee(&self) -> bool {
        self.stack.len() > 1
    }

    pub fn is_exceeded(&self, size: usize) -> bool {
        self.stack.last().is_some_and(|level| size > level.limit)
    }
}

impl Evaluator<'_> {
    /// The callee's graph, if the call should be inlined.
    pub(super) fn choose_fragment(
        &mut self,
        callee: &Target,
        parameters: &[Word],
        block: Block,
        depth: u32,
    ) -> Option<Rc<Fragment>> {
        let outcome = self.fragment(callee, parameters, block, depth);
        let Level { function: caller, limit, .. } =
            self.inlining.stack.last_mut().expect("a function is being evaluated");
        // SAFETY: the function is among the compilation's constants.
        let caller = unsafe { &*(*caller as *const Target) };
        let call = format_args!("{} into {}", callee.name, caller.name);
        let trace = |line: fmt::Arguments| self.task.runtime.trace("inlining", line);
        match outcome {
            Ok((fragment, is_new)) => {
                let origin = if is_new { "" } else { ", cached" };
                trace(format_args!("{call}: {} nodes{origin}", fragment.size));
                // A function's allowance is for its own nodes.
                *limit += fragment.size;
                Some(fragment)
            }
            Err(reason) => {
                trace(format_args!("not {call}: {reason}"));
                None
            }
        }
    }

    /// Also says whether the fragment had to be evaluated.
    fn fragment(
        &mut self,
        callee: &Target,
        parameters: &[Word],
        block: Block,
        depth: u32,
    ) -> Result<(Rc<Fragment>, bool), Rc<str>> {
        let (options, stack) = (&self.task.runtime.options, &self.inlining.stack);
        let (address, tunables) = (std::ptr::from_ref(callee) as usize, &options.tunables);
        let (max_depth, max_recursion, budget) = match self.task.tier {
            Tier::Quick => (MAX_QUICK_DEPTH, 0, 0),
            Tier::Full => (MAX_DEPTH, tunables.inlining_recursion, tunables.inlining_budget),
        };
        let recursion = stack.iter().filter(|it| it.function == address).count();
        if !options.inlines(&callee.name) {
            return Err("inlining is disabled".into());
        } else if recursion > max_recursion as usize
            || recursion > 1 && self.inlining.looping.contains(&address)
        {
            return Err("it is recursive".into());
        } else if stack.len() > max_depth || self.size > MAX_GRAPH_SIZE / 4 {
            return Err("the graph is too large".into());
        }

        let step = self.facts.frequency(block).log(FREQUENCY_STEP).round() as i32;
        let frequency_step = step.clamp(-FREQUENCY_STEPS, FREQUENCY_STEPS);
        let frequency = FREQUENCY_STEP.powi(frequency_step);
        let tiny = if frequency < RARE { TINY_IF_RARE } else { TINY };
        let earned = (tunables.inlining_callee_size as f32 * (2.0 * frequency).min(1.0)) as usize;
        let ceiling = stack.last().map_or(0, |it| it.ceiling).min(budget as usize);
        let most = if frequency > 1.0 { usize::MAX } else { NESTED_GROWTH * earned };
        let room = ceiling.saturating_sub(self.size).min(most).max(tiny);
        let allowance = earned.clamp(tiny, room);
        let (known_size, is_quick) =
            (callee.own_size.load(Relaxed) as usize, self.task.tier == Tier::Quick);
        let may_shrink = !is_quick && parameters.iter().any(|it| it.constant().is_some());
        if known_size > allowance * if may_shrink { HOPED_SHRINKAGE } else { 1 } {
            return Err(format!("it has over {allowance} nodes").into());
        }
        let is_fresh =
            |it: &Word| matches!(*it, Word::Value(it) if self.output.graph[it].is_fresh());
        if callee.compiled_size.load(Relaxed) as usize > earned.max(tiny)
            && !may_shrink
            && !is_quick
            && !parameters.iter().any(is_fresh)
        {
            return Err("it has large code of its own".into());
        }
        let parameters = parameters.iter().map(|&it| self.knowledge(it, block)).collect();
        let call = Call { callee: address, parameters, frequency_step, recursion };

        let suits = |(fragment, had): &&(Rc<Fragment>, usize)| {
            (fragment.size <= room || *had <= room) && 2 * had >= room
        };
        if let Some((known, _)) =
            self.inlining.fragments.get(&call).into_iter().flatten().find(suits)
        {
            return Ok((known.clone(), false));
        }
        if let Some((_, reason)) =
            self.inlining.failures.get(&address).filter(|it| it.0 >= allowance)
        {
            return Err(reason.clone());
        }
        let (limit, ceiling) = (self.size + allowance, self.size + room);
        self.inlining.stack.push(Level { function: address, limit, ceiling });
        let outcome = self.evaluate_fragment(callee, &call.parameters, frequency, depth + 1);
        self.inlining.stack.pop();
        let reason: Rc<str> = match outcome.map(Rc::new) {
            Ok(fragment) if recursion > 1 && fragment.has_loop(&self.output.graph) => {
                self.inlining.looping.insert(address);
                return Err("it is recursive".into());
            }
            Ok(fragment) => {
                self.inlining.fragments.entry(call).or_default().push((fragment.clone(), room));
                return Ok((fragment, true));
            }
            Err(Stop::TooLarge) => {
                callee.own_size.fetch_max(allowance as u32 + 1, Relaxed);
                format!("it has over {allowance} nodes").into()
            }
            Err(Stop::NotConstant(reason) | Stop::Bailout(reason)) => reason.into(),
        };
        self.inlining.failures.insert(address, (allowance, reason.clone()));
        Err(reason)
    }
}
