//! Which registers matter at each instruction. Only those are merged, and kept in frame states.

use crate::{Instruction, Operand, Register};

pub struct Liveness(Vec<Vec<Register>>);

impl Liveness {
    pub fn new(code: &[Instruction]) -> Liveness {
        let mut live = vec![Vec::new(); code.len() + 1];
        let has_loop = code.iter().any(|it| matches!(it, Instruction::Loop { .. }));
        loop {
            let mut changed = false;
            for (position, instruction) in code.iter().enumerate().rev() {
                let (written, after) = (instruction.outputs(), instruction.successors(position));
                let kept =
                    after.iter().flat_map(|&next| &live[next]).filter(|it| !written.contains(it));
                let mut registers: Vec<Register> = kept.copied().collect();
                registers.extend(instruction.inputs().into_iter().filter_map(
                    |input| match input {
                        Operand::Register(register) => Some(register),
                        _ => None,
                    },
                ));
                registers.sort_unstable();
                registers.dedup();
                changed |= registers.len() != live[position].len();
                live[position] = registers;
            }
            if !(changed && has_loop) {
                return Liveness(live);
            }
        }
    }

    pub fn at(&self, position: usize) -> &[Register] {
        &self.0[position]
    }
}
