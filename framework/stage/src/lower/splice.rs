//! Copies short callees into their callers' templates.
//!
//! Most staged calls are of accessors, and the partial evaluator would spend more on entering one
//! than on what it does. Only code with no branch is copied, so the paths through the caller, and
//! where they join, stay as they were.

use super::Lowering;
use crate::{Instruction, Operand, Register, Template};

/// The most instructions that are copied for one call.
const MOST_INSTRUCTIONS: usize = 12;

impl Lowering<'_> {
    /// Gives the results, or `None` if `callee` must be called.
    pub(super) fn splice(&mut self, callee: &Template, given: &[Operand]) -> Option<Vec<Operand>> {
        let is_plain = |instruction: &&Instruction| {
            use Instruction::*;
            let is_control = matches!(
                instruction,
                Jump(_) | Branch { .. } | Loop { .. } | Return(_) | Fail { .. } | Unreachable
            );
            let outputs = instruction.outputs();
            !is_control
                && !matches!(instruction, Call { expands: true, .. })
                && (outputs.is_empty() || outputs.start >= given.len())
        };
        let length = callee.code.iter().take(MOST_INSTRUCTIONS).take_while(is_plain).count();
        let Instruction::Return(results) = &callee.code[length] else { return None };

        let first = self.splits.len();
        self.splits.extend(&callee.splits[given.len()..]);
        let register = |old: Register| (first + old).saturating_sub(given.len());
        let operand = |old: &Operand| match *old {
            Operand::Register(old) => *given.get(old).unwrap_or(&Operand::Register(register(old))),
            constant => constant,
        };
        for instruction in &callee.code[..length] {
            let mut copy = instruction.clone();
            copy.inputs_mut().into_iter().for_each(|input| *input = operand(input));
            copy.first_output_mut().into_iter().for_each(|to| *to = register(*to));
            self.emit(copy);
        }
        Some(results.iter().map(operand).collect())
    }
}
