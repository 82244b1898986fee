//! Copies short callees into their callers' templates.
//!
//! Most staged calls are of accessors and small tests, and the partial evaluator would spend more
//! on entering one than on what it does. Its paths join after the copy as they did after the call.

use super::{Lowering, registers};
use crate::{Body, Instruction, Intrinsic, Operand, Register, Template};

/// The most instructions that are copied for one call.
const MOST_INSTRUCTIONS: usize = 20;

impl Lowering<'_> {
    /// Gives the results, or `None` if `callee` must be called.
    pub(super) fn splice(&mut self, callee: &Template, given: &[Operand]) -> Option<Vec<Operand>> {
        let can_be_copied = |instruction: &Instruction| {
            let outputs = instruction.outputs();
            (outputs.is_empty() || outputs.start >= given.len())
                && match instruction {
                    Instruction::Loop { .. } => false,
                    // A trace names the function that deoptimized.
                    Instruction::Call { function, .. } => {
                        !matches!(function.body, Body::Intrinsic(Intrinsic::Deoptimize))
                    }
                    _ => true,
                }
        };
        let (_, code) = callee.code.split_last().filter(|it| it.1.len() <= MOST_INSTRUCTIONS)?;
        let returns = code.iter().filter(|it| matches!(it, Instruction::Return(_))).count();
        (returns > 0 && code.iter().all(can_be_copied)).then_some(())?;

        let first = self.splits.len();
        self.splits.extend(&callee.splits[given.len()..]);
        let register = |old: Register| (first + old).saturating_sub(given.len());
        let operand = |old: &Operand| match *old {
            Operand::Register(old) => *given.get(old).unwrap_or(&Operand::Register(register(old))),
            constant => constant,
        };
        let is_straight =
            |it: &Instruction| !matches!(it, Instruction::Jump(_) | Instruction::Branch { .. });
        let is_straight = code.iter().all(is_straight);
        let result = callee.function.result;
        let results = if is_straight {
            Vec::new()
        } else {
            registers(self.allocate_for(result), result.words())
        };
        // One for each position, and one for the end.
        let marks = self.marks.len();
        let end = marks + callee.code.len();
        self.marks.resize(end + 1, (0, true));
        for (position, instruction) in callee.code.iter().enumerate() {
            let mut copy = instruction.clone();
            copy.inputs_mut().into_iter().for_each(|input| *input = operand(input));
            copy.first_output_mut().into_iter().for_each(|to| *to = register(*to));
            self.marks[marks + position].0 = self.code.len();
            match copy {
                Instruction::Return(words) if is_straight => {
                    self.marks.truncate(marks);
                    return Some(words.into());
                }
                Instruction::Return(words) => {
                    self.copy(&results, &words);
                    copy = Instruction::Jump(end);
                }
                Instruction::Jump(ref mut target)
                | Instruction::Branch { otherwise: ref mut target, .. } => *target += marks,
                _ => {}
            }
            self.emit(copy);
        }
        self.marks[end].0 = self.code.len();
        Some(results)
    }
}
