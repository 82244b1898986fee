//! The functions that the partial evaluator knows by their meaning.

use lagotto_heap::layout::MAX_SMALL_PAYLOAD;
use lagotto_ir::{Effects, Node, Table};
use lagotto_runtime::jit::Tier;
use lagotto_stage::{Access, Function, Intrinsic, Ty};
use smallvec::SmallVec;

use super::frame::GuestFrame;
use super::{Context, Evaluated, Evaluator, Path, Stop, Word, Words, ZERO};

impl Evaluator<'_> {
    pub(super) fn intrinsic(
        &mut self,
        context: &Context,
        position: usize,
        intrinsic: Intrinsic,
        function: &Function,
        arguments: &[Word],
        mut path: Path,
    ) -> Evaluated<SmallVec<Path, 1>> {
        let one = |word| Words::from([word]);
        let parameter =
            |index: usize| function.parameters[index].expect("an intrinsic takes no closure");
        let results = match (intrinsic, arguments) {
            (Intrinsic::Deoptimize, _)
                if self.goes_generic && self.keeps_failing(context, position) =>
            {
                Words::new()
            }
            (Intrinsic::Deoptimize, _) => {
                return self.deoptimize(context, position, path).map(|()| SmallVec::new());
            }
            (Intrinsic::CallGuest, _) => {
                return self.call_guest(context, position, arguments, path);
            }
            (Intrinsic::InCompiledCode, _) => one(Word::Const(1)),
            (Intrinsic::IsLoopHeader, _) => one(Word::Const(self.is_at_loop_header.into())),
            (Intrinsic::FirstWord, &[first, ..]) => one(first),
            (Intrinsic::IsConstant, _) => {
                one(Word::Const(arguments.iter().all(|it| it.constant().is_some()).into()))
            }
            (Intrinsic::Probability, &[condition, probability]) => {
                if let (Word::Value(condition), Word::Const(bits)) = (condition, probability) {
                    self.expect(condition, f32::from_bits(bits as u32));
                }
                one(condition)
            }
            (Intrinsic::CountedFunction, _) => {
                let (task, function) = (self.task, Word::Pointer(path.frame.function as u64));
                let counts = task.tier < task.runtime.options.top_tier();
                one(if counts && !self.inlining.is_in_callee() { function } else { ZERO })
            }
            (Intrinsic::Region, _) => {
                self.has_regions |= !self.inlining.is_in_callee();
                Words::new()
            }
            // Its trips would go uncounted.
            (Intrinsic::Poll, _)
                if self.task.tier == Tier::Quick && self.inlining.is_in_callee() =>
            {
                return Err(Stop::Bailout("it has a loop".into()));
            }
            (Intrinsic::Poll, _) => {
                let state = self.state(context, position + 1, &mut path);
                let site = self.site(context, position, &path);
                self.append(path.block, Node::Poll { state, site });
                Words::new()
            }
            (Intrinsic::Depend, &[version]) => {
                if let Word::Pointer(address) = version
                    && self.versions.insert(address)
                    && let Word::Const(seen) = self.fold_final(Ty::of::<u32>(), address)[0]
                {
                    self.output.dependencies.push((address as usize, seen as u32));
                }
                Words::new()
            }
            (Intrinsic::LoadSteady, &[version, address]) => {
                match self.fold_steady(function.result, version, address) {
                    Some(words) => words,
                    None => {
                        self.load(path.block, function.result, address, 0, Access::Mutable, None)?
                    }
                }
            }
            (Intrinsic::FrameRead, _) => {
                let range =
                    self.frame_range(context, position, &path, arguments, function.result.words())?;
                range.map(|index| path.frame.get(index)).collect()
            }
            (Intrinsic::FrameWrite, [_, _, words @ ..]) => {
                let range = self.frame_range(context, position, &path, arguments, words.len())?;
                range
                    .zip(words)
                    .for_each(|(index, &word)| GuestFrame::set(&mut path.frame, index, word));
                Words::new()
            }
            (Intrinsic::Load(access), &[address, ref class @ ..]) => {
                if access == Access::Volatile
                    || (access != Access::Immutable && function.result.pieces().is_none())
                {
                    path.checkpoint = None;
                }
                self.load(path.block, function.result, address, 0, access, class.first().copied())?
            }
            (Intrinsic::Store(access), &[address, ref rest @ ..])
                if parameter(1).pieces().is_some() =>
            {
                let (words, explicit) = rest.split_at(parameter(1).words());
                if !words.is_empty() {
                    self.store(path.block, parameter(1), address, words, access, explicit)?;
                }
                path.checkpoint = None;
                Words::new()
            }
            (Intrinsic::Allocate, &[Word::Const(header), Word::Const(bytes), ref words @ ..])
                if bytes as usize <= MAX_SMALL_PAYLOAD
                    && let Some(pieces) = parameter(2).pieces() =>
            {
                one(self.allocate(path.block, header, bytes, &pieces, words)?)
            }
            (
                Intrinsic::AllocateOrShare,
                &[
                    Word::Const(header),
                    Word::Pointer(address),
                    Word::Const(least),
                    Word::Const(count),
                    ref words @ ..,
                ],
            ) if let Some(pieces) = parameter(4).pieces() => {
                let table = |key| Table { address, key, least: least as i32, count: count as u32 };
                one(self.allocate_or_share(path.block, header, &pieces, words, table)?)
            }
            (Intrinsic::AllocateWithTail, &[Word::Const(header), tail, ref words @ ..])
                if let Some(pieces) = parameter(2).pieces() =>
            {
                one(self.allocate_with_tail(path.block, header, &pieces, words, tail)?)
            }
            (Intrinsic::Exchange, &[address, expected, new]) => {
                path.checkpoint = None;
                one(self.exchange(path.block, function.result, [address, expected, new])?)
            }
            (Intrinsic::Thread, _) => one(Word::Value(self.output.graph.intern(Node::Thread))),
            // Only rustc knows the layout, or the size is not known yet.
            (
                Intrinsic::Store(_)
                | Intrinsic::Allocate
                | Intrinsic::AllocateWithTail
                | Intrinsic::AllocateOrShare
                | Intrinsic::Exchange,
                _,
            ) => {
                self.call_boundary(
                    context,
                    position,
                    function,
                    Effects::Leaf,
                    arguments,
                    &mut path,
                )?;
                return Ok(SmallVec::from([path]));
            }
            _ => unreachable!("lowering takes the other intrinsics"),
        };
        path.registers[context.template.code[position].outputs()].copy_from_slice(&results);
        Ok(SmallVec::from([path]))
    }

    /// The words of the frame that `arguments`, a frame and an offset, name.
    pub(super) fn frame_range(
        &mut self,
        context: &Context,
        position: usize,
        path: &Path,
        arguments: &[Word],
        words: usize,
    ) -> Evaluated<std::ops::Range<usize>> {
        let (Word::Frame, Word::Const(offset)) = (arguments[0], arguments[1]) else {
            return Err(Stop::NotConstant(
                context.describe_caller(position, "the variable is not a constant"),
            ));
        };
        if offset as usize + words > path.frame.words {
            return Err(Stop::Bailout(
                context.describe_caller(position, "the variable is another function's"),
            ));
        }
        let range = offset as usize..offset as usize + words;
        path.frame.touch(range.clone(), &mut self.output.graph);
        Ok(range)
    }
}
