//! Runs Cranelift and installs what it makes.
//!
//! Functions name every outside address as an integer constant, so the code has no relocations
//! and runs wherever it is copied. Source locations are the only link from instructions to their
//! bytes: they mark the calls that have a state, and what [`peephole`] rewrites.

use std::ops::Range;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, AbiParam, Function, MemFlagsData, SourceLoc};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CompiledCode, Context};
use lagotto_ir::Signature;

use crate::memory::{CodeMemory, LINE_BYTES, Piece};
use crate::{Error, MAX_FRAME_BYTES, MAX_RESULTS, peephole};

/// The graph has tested every address before it is used.
pub const TRUSTED: MemFlagsData = MemFlagsData::new().with_notrap();

/// Cranelift's constant pool needs this of the code's address.
const CODE_ALIGNMENT: usize = 16;

pub struct Emitter {
    isa: OwnedTargetIsa,
    memory: CodeMemory,
}

pub struct Emitted {
    pub piece: Piece,
    pub compiled: CompiledCode,
}

impl Emitter {
    pub fn new() -> Result<Emitter, Error> {
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", "none"),
            ("regalloc_algorithm", "backtracking"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("preserve_frame_pointers", "true"),
            ("enable_pinned_reg", "true"),
            ("unwind_info", "false"),
            ("machine_code_cfg_info", "true"),
        ] {
            flags.set(name, value).map_err(failure)?;
        }
        let host = cranelift_native::builder().map_err(Error::Unsupported)?;
        let isa = host.finish(settings::Flags::new(flags)).map_err(failure)?;
        Ok(Emitter { isa, memory: CodeMemory::default() })
    }

    pub fn emit(&self, mut function: Function, disassemble: bool) -> Result<Emitted, Error> {
        peephole::mark(&mut function);
        let mut context = Context::for_function(function);
        context.set_disasm(disassemble);
        context.compile(&*self.isa, &mut Default::default()).map_err(|e| failure(e.inner))?;
        let mut compiled = context.take_compiled_code().expect("the compilation succeeded");
        if !compiled.buffer.relocs().is_empty() {
            return Err(Error::Unsupported("a processor that needs library calls for arithmetic"));
        }
        let frame_bytes = compiled.buffer.frame_layout().map_or(0, |f| f.frame_to_fp_offset);
        if frame_bytes > MAX_FRAME_BYTES {
            return Err(Error::FrameTooLarge(frame_bytes));
        }
        peephole::apply(&mut compiled);
        let piece = self.memory.install(compiled.code_buffer(), best_skew(&compiled))?;
        Ok(Emitted { piece, compiled })
    }
}

impl Emitted {
    /// Where a stack slot begins, from the frame pointer.
    pub fn slot_offset(&self, slot: ir::StackSlot) -> isize {
        let layout = self.compiled.buffer.frame_layout().expect("every function has a frame");
        layout.stackslots[slot].offset as isize - layout.frame_to_fp_offset as isize
    }

    /// The offset that each marked call returns to, with its mark, by rising offset.
    pub fn marked_calls(&self) -> impl Iterator<Item = (u32, u32)> {
        let ranges = self.compiled.buffer.get_srclocs_sorted();
        self.compiled.buffer.call_sites().filter_map(|call| {
            let range = ranges.get(ranges.partition_point(|range| range.end < call.ret_addr))?;
            let is_marked =
                range.start < call.ret_addr && range.loc.as_abs().bits() < peephole::FIRST_MARK;
            is_marked.then_some((call.ret_addr, range.loc.as_abs().bits()))
        })
    }
}

pub fn new_function(signature: ir::Signature) -> Function {
    let mut function = Function::with_name_signature(Default::default(), signature);
    // Locations are kept relative to a base, and one just below the base would read as none.
    function.params.ensure_base_srcloc(SourceLoc::new(0));
    function
}

/// A signature of words.
pub fn word_signature(convention: CallConv, parameters: usize, results: usize) -> ir::Signature {
    let mut signature = ir::Signature::new(convention);
    signature.params.resize(parameters, AbiParam::new(I64));
    signature.returns.resize(results, AbiParam::new(I64));
    signature
}

pub fn guest_signature(signature: Signature) -> Result<ir::Signature, Error> {
    let Signature { parameters, results } = signature;
    if results > MAX_RESULTS {
        return Err(Error::Unsupported("a guest function with more than eight results"));
    }
    // Arguments beyond the registers are part of the caller's frame.
    if parameters > MAX_FRAME_BYTES / 8 {
        return Err(Error::FrameTooLarge(parameters.saturating_mul(8)));
    }
    Ok(word_signature(CallConv::Tail, 1 + parameters as usize, results as usize))
}

/// Cranelift aligns no loop, and a small one runs much slower across two cache lines. This is the
/// offset in a line at which the fewest small loops straddle.
fn best_skew(compiled: &CompiledCode) -> usize {
    let starts = &compiled.bb_starts;
    let end_of = |block: u32| starts.get(starts.partition_point(|&start| start <= block)).copied();
    let loops: Vec<Range<usize>> = (compiled.bb_edges.iter())
        .filter(|&&(from, to)| to <= from)
        .map(|&(from, to)| to as usize..end_of(from).unwrap_or(from + 1) as usize)
        .filter(|range| range.len() <= 4 * LINE_BYTES)
        .collect();
    let waste = |skew: usize| -> usize {
        let extra_lines = |range: &Range<usize>| {
            let lines = ((range.start + skew) % LINE_BYTES + range.len()).div_ceil(LINE_BYTES);
            (lines - range.len().div_ceil(LINE_BYTES)) * (4 * LINE_BYTES / range.len())
        };
        loops.iter().map(extra_lines).sum()
    };
    (0..LINE_BYTES).step_by(CODE_ALIGNMENT).min_by_key(|&skew| waste(skew)).unwrap_or(0)
}

fn failure(error: impl std::fmt::Debug) -> Error {
    Error::Cranelift(format!("{error:?}"))
}
