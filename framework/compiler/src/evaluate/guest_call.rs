//! Calls of guest functions: inlined, through the callee's entry word, or through the runtime.

use std::mem::offset_of;
use std::sync::atomic::Ordering;

use lagotto_ir::{Alias, BinaryOp, Effects, Native, Node, Place, Width};
use lagotto_runtime::jit::{Target, call_indirectly};
use lagotto_stage::Piece;
use smallvec::SmallVec;

use super::fragment::Surroundings;
use super::frame::GuestFrame;
use super::state::{Activation, Resume, not_yet};
use super::{Context, Evaluated, Evaluator, Path, Stop, Word, ZERO};

type Onward = SmallVec<Path, 1>;

/// The tags of a call's result.
const RETURNED: Word = Word::Const(0);
const THROWN: Word = Word::Const(1);

/// How often an unknown callee is taken to want exactly the arguments that it is given.
const ARITY_MATCHES: f32 = 0.9;

impl Evaluator<'_> {
    /// `call` is the function, the frame, and the offset and count of the arguments.
    pub(super) fn call_guest(
        &mut self,
        context: &Context,
        position: usize,
        call: &[Word],
        mut path: Path,
    ) -> Evaluated<Onward> {
        let Word::Const(count) = call[3] else {
            let problem = context.describe_caller(position, "the call site is not a constant");
            return Err(Stop::NotConstant(problem));
        };
        let outputs = context.template.code[position].outputs();
        let words = count as usize * (outputs.len() - 1);
        let range = self.frame_range(context, position, &path, &call[1..], words)?;
        let before = path.checkpoint(context, position);
        let argument = |index| self.facts.resolve(path.frame.get(index), path.block);
        let arguments: Vec<Word> = range.clone().map(argument).collect();
        range.for_each(|index| GuestFrame::set(&mut path.frame, index, ZERO));
        let Word::Pointer(address) = call[0] else {
            return self.call_unknown(context, position, call[0], count, arguments, path);
        };

        // SAFETY: the pointer is to a function, which the constants keep.
        let callee = unsafe { &*(address as *const Target) };
        let parameters = self.parameters(callee, arguments, &path)?;
        if let Some(fragment) = self.choose_fragment(callee, &parameters, path.block, context.depth)
        {
            let caller = Activation::suspend(context, position, &mut path.clone(), true);
            let surroundings = Surroundings { caller: Resume::Pending(caller), before };
            let returned = self.splice(&fragment, &parameters, surroundings, &path).into_iter();
            let receive = returned.map(|(mut path, results)| {
                path.registers[outputs.clone()].copy_from_slice(&results);
                path
            });
            return Ok(receive.collect());
        }
        let interpret = self.backend.adapters(callee.signature()).interpret;
        // The word may already lead to the callee's code.
        let _ = callee.entry.compare_exchange(0, interpret, Ordering::Release, Ordering::Relaxed);
        callee.open_entry();
        self.call_entry(context, position, call[0], &parameters, &mut path)?;
        self.part_ways(context, position, path)
    }

    fn call_unknown(
        &mut self,
        context: &Context,
        position: usize,
        function: Word,
        count: u64,
        arguments: Vec<Word>,
        path: Path,
    ) -> Evaluated<Onward> {
        let (base, offset) = (self.value(function)?, offset_of!(Target, arity) as i32);
        // An old value only takes the slower way.
        let place = Place { base, offset, width: Width::U32, alias: Alias::Any };
        let arity = self.append(path.block, Node::Load(place));
        let matches = self.output.graph.binary_constant(BinaryOp::Eq, arity, count);
        self.facts.probabilities.insert(matches, ARITY_MATCHES);
        let (mut direct, mut adapted) = self.fork(context, position, path, matches);
        self.call_entry(context, position, function, &arguments, &mut direct)?;

        let callee = Native {
            name: "call_indirectly",
            address: call_indirectly as *const () as usize,
            results: context.template.code[position].outputs().len() as u32,
            effects: Effects::Any,
        };
        let words = [&[function, Word::Const(count)], &arguments[..]].concat();
        self.call_native(context, position, callee, &words, &mut adapted)?;
        let path = self.merge(vec![direct, adapted], context.template.live(position + 1))?;
        self.part_ways(context, position, path)
    }

    fn call_entry(
        &mut self,
        context: &Context,
        position: usize,
        function: Word,
        parameters: &[Word],
        path: &mut Path,
    ) -> Evaluated<()> {
        let (function, arguments) = (self.value(function)?, self.values(parameters)?);
        let results = context.template.code[position].outputs().len() as u32;
        let node = Node::CallGuest { function, arguments, results, state: not_yet() };
        self.finish_call(context, position, node, path)
    }

    /// Forks on whether the call threw. That way is compiled though it is rare, since one error
    /// may pass through a million frames, and deoptimizing each would take seconds.
    fn part_ways(&mut self, context: &Context, position: usize, path: Path) -> Evaluated<Onward> {
        let tag = context.template.code[position].outputs().start;
        let returned = self.binary(BinaryOp::Eq, path.registers[tag], RETURNED)?;
        let returned = self.value(returned)?;
        self.facts.probabilities.insert(returned, 1.0);
        let (mut onward, mut throwing) = self.fork(context, position + 1, path, returned);
        (onward.registers[tag], throwing.registers[tag]) = (RETURNED, THROWN);
        Ok([onward, throwing].into_iter().collect())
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
        let missing = callee.missing[..size].iter().map(|&word| Word::Const(word));
        words.extend(missing.cycle().take(wanted - words.len()));
        if let Some(header) = callee.rest_header {
            surplus.insert(0, Word::Const((surplus.len() / size) as u64));
            let pieces: Vec<Piece> =
                (0..surplus.len()).map(|index| Piece::Scalar(8 * index, Width::Word)).collect();
            let bytes = 8 * surplus.len() as u64;
            words.push(self.allocate(path.block, header, bytes, &pieces, &surplus)?);
        }
        Ok(words)
    }
}
