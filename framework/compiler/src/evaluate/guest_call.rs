//! Calls of guest functions: inlined, direct, or through the runtime.
//!
//! A callee is inlined by evaluating it in place, which shows its size with this call's constants.
//! If it outgrows what the call's frequency allows, that work is abandoned and a call is emitted.

use std::sync::atomic::Ordering;

use lagotto_ir::{Effects, Native, Node, Terminator, Width};
use lagotto_runtime::jit::{Target, call_indirectly};
use lagotto_stage::Piece;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::state::{Activation, GuestFrame, not_yet};
use super::{Context, Evaluated, Evaluator, MAX_GRAPH_SIZE, Path, Stop, Word, ZERO};

/// A callee of this size costs about what calling it does, so it is always inlined.
const TINY: usize = 40;

const MAX_INLINING_DEPTH: usize = 24;

pub struct Inlining {
    /// The functions being evaluated, each with the graph size at which it has become too large.
    stack: Vec<(usize, usize)>,
    /// The allowances that callees have been seen to exceed.
    exceeded: FxHashMap<usize, usize>,
}

impl Inlining {
    pub fn new(root: &Target) -> Inlining {
        Inlining {
            stack: vec![(std::ptr::from_ref(root) as usize, MAX_GRAPH_SIZE)],
            exceeded: FxHashMap::default(),
        }
    }

    pub fn is_exceeded(&self, size: usize) -> bool {
        self.stack.last().is_some_and(|&(_, limit)| size > limit)
    }
}

pub fn root_arguments(function: &Target) -> [Word; 3] {
    [Word::Pointer(function.root[0]), Word::Const(function.root[1]), Word::Frame]
}

impl Evaluator<'_> {
    pub(super) fn call_guest(
        &mut self,
        context: &Context,
        position: usize,
        call: &[Word],
        mut path: Path,
    ) -> Evaluated<SmallVec<[Path; 1]>> {
        let Word::Const(count) = call[3] else {
            return Err(Stop::NotConstant(
                context.describe_caller(position, "the call site is not a constant"),
            ));
        };
        let results = context.template.code[position].outputs().len();
        let range =
            self.frame_range(context, position, &path, &call[1..], count as usize * (results - 1))?;
        let mut arguments: Vec<Word> = range
            .clone()
            .map(|index| self.facts.resolve(path.frame.get(index), path.block))
            .collect();
        range.for_each(|index| GuestFrame::set(&mut path.frame, index, ZERO));

        let Word::Pointer(address) = call[0] else {
            arguments.splice(..0, [call[0], call[3]]);
            let address = call_indirectly as *const () as usize;
            let callee = Native {
                name: "call_indirectly",
                address,
                results: results as u32,
                effects: Effects::Any,
            };
            self.call_native(context, position, callee, &arguments, &mut path)?;
            return Ok(SmallVec::from_buf([path]));
        };
        // SAFETY: the pointer is to a function, which the constants keep.
        let callee = unsafe { &*(address as *const Target) };
        let parameters = self.parameters(callee, arguments, &path)?;
        let caller = &self.inlining.stack.last().expect("a function is being evaluated").0;
        // SAFETY: as above.
        let caller = &unsafe { &*(*caller as *const Target) }.name;
        match self.inline(context, position, callee, &parameters, &path)? {
            Ok(paths) => {
                self.task.runtime.trace("inlining", format_args!("{} into {caller}", callee.name));
                return Ok(paths);
            }
            Err(reason) => self
                .task
                .runtime
                .trace("inlining", format_args!("not {} into {caller}: {reason}", callee.name)),
        }
        let interpret = self.backend.adapters(callee.signature()).interpret;
        // The word may already lead to the callee's code.
        let _ = callee.entry.compare_exchange(0, interpret, Ordering::Release, Ordering::Relaxed);
        let (function, arguments) = (self.value(call[0])?, self.values(&parameters)?);
        let node =
            Node::CallGuest { function, arguments, results: results as u32, state: not_yet() };
        self.finish_call(context, position, node, &mut path)?;
        Ok(SmallVec::from_buf([path]))
    }

    /// Fits the arguments to the callee's parameters.
    fn parameters(
        &mut self,
        callee: &Target,
        mut words: Vec<Word>,
        path: &Path,
    ) -> Evaluated<Vec<Word>> {
        let size = callee.value_words as usize;
        let wanted = callee.parameters as usize * size;
        let mut surplus = words.split_off(wanted.min(words.len()));
        words.extend(
            callee.missing[..size]
                .iter()
                .map(|&word| Word::Const(word))
                .cycle()
                .take(wanted - words.len()),
        );
        if let Some(header) = callee.rest_header {
            surplus.insert(0, Word::Const((surplus.len() / size) as u64));
            let pieces: Vec<Piece> =
                (0..surplus.len()).map(|index| Piece::Scalar(8 * index, Width::Word)).collect();
            words.push(self.allocate(
                path.block,
                header,
                8 * surplus.len() as u64,
                &pieces,
                &surplus,
            )?);
        }
        Ok(words)
    }

    /// How large the callee may be, not counting what is inlined into it.
    fn allowance(&self, callee: usize, path: &Path) -> Result<usize, String> {
        let (options, stack) = (&self.task.runtime.options, &self.inlining.stack);
        let tunables = &options.tunables;
        if options.disables("inlining") {
            return Err("inlining is disabled".into());
        }
        if stack.iter().filter(|it| it.0 == callee).count() > tunables.inlining_recursion as usize {
            return Err("it is recursive".into());
        }
        if stack.len() > MAX_INLINING_DEPTH || self.size > MAX_GRAPH_SIZE / 4 {
            return Err("the graph is too large".into());
        }
        let share = (2.0 * self.facts.frequency(path.block)).min(1.0);
        let room = (tunables.inlining_budget as usize).saturating_sub(self.size);
        let allowance =
            ((tunables.inlining_callee_size as f32 * share) as usize).min(room).max(TINY);
        match self.inlining.exceeded.get(&callee) {
            Some(&exceeded) if exceeded >= allowance => {
                Err(format!("it has over {exceeded} nodes"))
            }
            _ => Ok(allowance),
        }
    }

    /// The inner error says why the callee was not inlined.
    fn inline(
        &mut self,
        context: &Context,
        position: usize,
        callee: &Target,
        parameters: &[Word],
        path: &Path,
    ) -> Evaluated<Result<SmallVec<[Path; 1]>, String>> {
        let address = std::ptr::from_ref(callee) as usize;
        let allowance = match self.allowance(address, path) {
            Ok(allowance) => allowance,
            Err(reason) => return Ok(Err(reason)),
        };
        // A block of its own, which can be abandoned.
        let block = self.block(path.block, self.facts.frequency(path.block));
        self.output.graph[path.block].end = Terminator::Jump(block, Vec::new());
        let mut inner = Path { block, ..path.clone() };
        let caller = Activation::suspend(context, position, &mut inner, true);
        inner.frame = GuestFrame::new(callee, parameters);
        let (template, size) = (self.template(callee.body)?, self.size);
        self.inlining.stack.push((address, size + allowance));
        let outcome = self.call_staged(context, caller, template, &root_arguments(callee), inner);
        self.inlining.stack.pop();
        let reason = match outcome {
            Ok(paths) => {
                if let [_, .., (_, limit)] = &mut self.inlining.stack[..] {
                    *limit += self.size - size;
                }
                return Ok(Ok(paths));
            }
            Err(Stop::TooLarge) => format!("it has over {allowance} nodes"),
            Err(Stop::NotConstant(reason) | Stop::Bailout(reason)) => reason,
        };
        self.inlining.exceeded.insert(address, allowance);
        self.size = size;
        Ok(Err(reason))
    }
}
