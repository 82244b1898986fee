//! The template interpreter, which finishes a staged function that compiled code left half done.
//!
//! It runs only that one activation: every call it meets goes to native code.

use smallvec::SmallVec;

use crate::intrinsics::words_at;
use crate::{Fault, Instruction, Operand, Template};

/// Calls with more words than this are rare enough to spill from the stack.
type Words = SmallVec<u64, 32>;

impl Template {
    /// Runs from `position` to the end, and returns the words of the result.
    ///
    /// # Safety
    /// `registers` holds what the function would hold there, in memory that the collector scans.
    pub unsafe fn resume(&self, mut position: usize, registers: &mut [u64]) -> Words {
        loop {
            let get = |operand: &Operand| match *operand {
                Operand::Register(register) => registers[register],
                Operand::Const(word) | Operand::Pointer(word) => word,
            };
            let instruction = &self.code[position];
            let outputs = instruction.outputs();
            let call = |function: unsafe fn(*mut u64), arguments: &[Operand]| {
                let mut words: Words = arguments.iter().map(get).collect();
                words.resize(arguments.len().max(outputs.len()), 0);
                // SAFETY: lowering gave the function arguments of its types, and this much room.
                unsafe { function(words.as_mut_ptr()) };
                words
            };
            let one = |word| Words::from([word]);
            position += 1;
            let results = match instruction {
                Instruction::Move { from, .. } => one(get(from)),
                Instruction::Unary { op, operand, .. } => one(op.evaluate(get(operand))),
                Instruction::Binary { op, left, right, .. } => {
                    one(op.evaluate(get(left), get(right)))
                }
                Instruction::Divide { op, left, right, .. } => {
                    one(op.evaluate(get(left), get(right)).expect("the operands were tested"))
                }
                Instruction::Select { condition, then, otherwise, .. } => {
                    one(get(if get(condition) != 0 { then } else { otherwise }))
                }
                Instruction::Read { ty, base, offset, .. } => {
                    // SAFETY: the Rust that this came from reads such a value there.
                    Words::from(&unsafe { words_at(*ty, get(base) + *offset as u64) }[..])
                }
                Instruction::Inspect { function, arguments, .. } => call(*function, arguments),
                Instruction::Call { function, arguments, .. } => call(
                    function.native.expect("a function that takes a closure is expanded"),
                    arguments,
                ),
                Instruction::Branch { condition, .. } if get(condition) != 0 => continue,
                Instruction::Loop { .. } => continue,
                Instruction::Jump(target) | Instruction::Branch { otherwise: target, .. } => {
                    position = *target;
                    continue;
                }
                Instruction::Return(values) => return values.iter().map(get).collect(),
                Instruction::Fail { fault: Fault::Arithmetic(message), fail } => {
                    fail(format_args!("{message}"))
                }
                Instruction::Fail { fault: Fault::Bounds { index, length }, fail } => {
                    let (index, length) = (get(index), get(length));
                    fail(format_args!(
                        "index out of bounds: the len is {length} but the index is {index}"
                    ))
                }
                Instruction::Unreachable => unreachable!("in `{}`", self.function),
            };
            let count = outputs.len();
            registers[outputs].copy_from_slice(&results[..count]);
        }
    }
}
