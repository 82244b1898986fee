//! Shortens three sequences that Cranelift cannot be asked to emit better.
//!
//! Instructions are marked with source locations, which give the exact bounds of their bytes, so
//! nothing is matched in the middle of an instruction. A marked sequence lies within one block,
//! so no jump lands inside it. Each is rewritten in place, and is left alone unless every
//! instruction is as expected; the register allocator may have put moves among them.

use std::ops::Range;

use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::{Function, Inst, Opcode, SourceLoc, ValueDef};

use crate::dead_code::count_uses;
use crate::x64::BREAKPOINT;

/// Source locations from here up are this module's; those below are exit numbers.
/// Cranelift has 31 bits for one, and the largest means none.
pub const FIRST_MARK: u32 = i32::MAX as u32 - 4;
/// The instructions that compare the stack pointer with the limit and branch, and whose values
/// nothing else uses.
pub const LIMIT_CHECK: u32 = FIRST_MARK;
const RETURN: u32 = FIRST_MARK + 1;
const OVERFLOW: u32 = FIRST_MARK + 2;
const OVERFLOW_BRANCH: u32 = FIRST_MARK + 3;

const NOP_5: [u8; 5] = [0x0f, 0x1f, 0x44, 0, 0];
const NOP_7: [u8; 7] = [0x0f, 0x1f, 0x80, 0, 0, 0, 0];
const NOP_9: [u8; 9] = [0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];

/// Marks returns, and overflow flags that only the next instruction, a branch, uses.
pub fn mark(function: &mut Function) {
    let (layout, dfg, uses) = (&function.layout, &function.dfg, count_uses(function));
    let mut marks: Vec<(Inst, u32)> = Vec::new();
    for last in layout.blocks().filter_map(|block| layout.last_inst(block)) {
        let opcode = dfg.insts[last].opcode();
        if opcode == Opcode::Return {
            marks.push((last, RETURN));
        } else if opcode == Opcode::Brif
            && let flag = dfg.inst_args(last)[0]
            && let ValueDef::Result(source, 1) = dfg.value_def(flag)
            && let Opcode::SaddOverflow | Opcode::SsubOverflow | Opcode::SmulOverflow =
                dfg.insts[source].opcode()
            && uses[flag] == 1
            && layout.prev_inst(last) == Some(source)
        {
            marks.extend([(source, OVERFLOW), (last, OVERFLOW_BRANCH)]);
        }
    }
    marks.into_iter().for_each(|(inst, mark)| function.set_srcloc(inst, SourceLoc::new(mark)));
}

pub fn apply(compiled: &mut CompiledCode) {
    let marked: Vec<(u32, Range<usize>)> = (compiled.buffer.get_srclocs_sorted().iter())
        .map(|range| (range.loc.as_abs().bits(), range.start as usize..range.end as usize))
        .collect();
    let code = compiled.buffer.data_mut();
    for (index, (mark, range)) in marked.iter().enumerate() {
        match (*mark, marked.get(index + 1)) {
            (RETURN, _) => shorten_epilogue(&mut code[range.clone()]),
            (LIMIT_CHECK, _) => compare_with_limit_directly(&mut code[range.clone()]),
            (OVERFLOW, Some((OVERFLOW_BRANCH, branch))) if branch.start == range.end => {
                jump_on_overflow(&mut code[range.start..branch.end], range.len());
            }
            _ => {}
        }
    }
}

/// Drops `mov rsp, rbp`. Cranelift has by then undone its one adjustment of `rsp`, so the move
/// changes nothing, but it makes the return wait for `rbp`.
fn shorten_epilogue(code: &mut [u8]) {
    let kept = match code {
        // `mov rsp, rbp; pop rbp`, then `ret` or `ret n`.
        [.., 0x48, 0x89, 0xec, 0x5d, 0xc3] => 2,
        [.., 0x48, 0x89, 0xec, 0x5d, 0xc2, _, _] => 4,
        _ => return,
    };
    let start = code.len() - kept - 3;
    code.copy_within(start + 3.., start);
    code[start + kept..].fill(BREAKPOINT);
}

/// Makes `mov a, rsp; mov b, r15; mov c, [b]; cmp a, c` into `cmp rsp, [r15]`.
fn compare_with_limit_directly(code: &mut [u8]) {
    if let Some(([first, second, load, compare], jump)) = code.as_chunks().0.split_first_chunk()
        && let [0x48 | 0x49, 0x89, 0xe0..=0xe7] = first
        && let [0x4c | 0x4d, 0x89, 0xf8..=0xff] = second
        && let [0x48..=0x4f, 0x8b, operands @ 0x00..=0x3f] = load
        && !matches!(operands & 7, 4 | 5)
        && let [0x48..=0x4f, 0x39 | 0x3b, 0xc0..=0xff] = compare
        && let [[0x0f, 0x82 | 0x83, _], ..] = jump
    {
        code[..9].copy_from_slice(&NOP_9);
        code[9..12].copy_from_slice(&[0x49, 0x3b, 0x27]);
    }
}

/// Makes `seto r; test r, r; jne` into `jo`, and likewise `je` into `jno`. The test begins at
/// `test`; it and the `seto` have a prefix for the same registers.
fn jump_on_overflow(code: &mut [u8], test: usize) {
    let (start, padding, jump): (usize, &[u8], &[u8]) = match code.split_at(test) {
        ([.., 0x0f, 0x90, 0xc0..=0xc3], [0x84, 0xc0..=0xff, jump @ ..]) => (test - 3, &NOP_5, jump),
        (
            [.., 0x40 | 0x41, 0x0f, 0x90, 0xc0..=0xc7],
            [0x40 | 0x45, 0x84, 0xc0..=0xff, jump @ ..],
        ) => (test - 4, &NOP_7, jump),
        _ => return,
    };
    let &[0x0f, opcode @ (0x84 | 0x85), a, b, c, d, ..] = jump else { return };
    let distance = i32::from_le_bytes([a, b, c, d]) + padding.len() as i32;
    let jump = [0x0f, if opcode == 0x85 { 0x80 } else { 0x81 }];
    let shorter = [&jump[..], &distance.to_le_bytes(), padding].concat();
    code[start..start + shorter.len()].copy_from_slice(&shorter);
}
