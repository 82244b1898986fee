//! Removes the pure instructions and plain loads whose results nothing uses.
//!
//! Lowering makes every node's word, and leaves it unused when branches recompute the test or
//! exits recompute the value. Cranelift would keep the loads among those instructions, and would
//! count the dead uses when it decides whether a load can become an operand.

use cranelift_codegen::ir::{Function, Inst, Opcode};

pub fn remove(function: &mut Function) {
    let Function { stencil, .. } = function;
    let (layout, dfg) = (&mut stencil.layout, &stencil.dfg);
    let mut work: Vec<Inst> = layout.blocks().flat_map(|block| layout.block_insts(block)).collect();
    let mut uses = vec![0u32; dfg.num_values()];
    for value in work.iter().flat_map(|&inst| dfg.inst_values(inst)) {
        uses[value.as_u32() as usize] += 1;
    }
    while let Some(inst) = work.pop() {
        let is_unused = dfg.inst_results(inst).iter().all(|v| uses[v.as_u32() as usize] == 0);
        if is_unused && is_removable(dfg.insts[inst].opcode()) && layout.inst_block(inst).is_some()
        {
            layout.remove_inst(inst);
            for value in dfg.inst_values(inst) {
                uses[value.as_u32() as usize] -= 1;
                if uses[value.as_u32() as usize] == 0 {
                    work.extend(dfg.value_def(value).inst());
                }
            }
        }
    }
}

fn is_removable(opcode: Opcode) -> bool {
    let has_effect = opcode.is_call() || opcode.can_store() || opcode.other_side_effects();
    opcode == Opcode::GetPinnedReg || !(has_effect || opcode.is_terminator())
}
