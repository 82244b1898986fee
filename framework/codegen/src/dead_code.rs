//! Removes the pure instructions and plain loads whose results nothing uses.
//!
//! Lowering makes every node's word, and leaves it unused when branches recompute the test or
//! exits recompute the value. Cranelift would keep the loads among those instructions, and would
//! count the dead uses when it decides whether a load can become an operand.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Function, Inst, Opcode, Value};

pub fn remove(function: &mut Function) {
    let mut uses = count_uses(function);
    let mut work: Vec<Inst> = instructions(function).collect();
    let (layout, dfg) = (&mut function.stencil.layout, &function.stencil.dfg);
    while let Some(inst) = work.pop() {
        let is_unused = dfg.inst_results(inst).iter().all(|&result| uses[result] == 0);
        if is_unused && is_removable(dfg.insts[inst].opcode()) && layout.inst_block(inst).is_some()
        {
            layout.remove_inst(inst);
            for value in dfg.inst_values(inst) {
                uses[value] -= 1;
                if uses[value] == 0 {
                    work.extend(dfg.value_def(value).inst());
                }
            }
        }
    }
}

pub fn count_uses(function: &Function) -> SecondaryMap<Value, u32> {
    let mut uses = SecondaryMap::with_capacity(function.dfg.num_values());
    instructions(function)
        .flat_map(|inst| function.dfg.inst_values(inst))
        .for_each(|v| uses[v] += 1);
    uses
}

fn instructions(function: &Function) -> impl Iterator<Item = Inst> {
    function.layout.blocks().flat_map(|block| function.layout.block_insts(block))
}

fn is_removable(opcode: Opcode) -> bool {
    let has_effect = opcode.is_call() || opcode.can_store() || opcode.other_side_effects();
    opcode == Opcode::GetPinnedReg || !(has_effect || opcode.is_terminator())
}
