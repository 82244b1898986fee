//! Write a tree interpreter, get an optimizing compiler.
//!
//! A language is a set of nodes whose methods are [`staged`]. They run natively as its interpreter.
//! When a tree grows hot, Lagotto partially evaluates those same methods with the tree as a
//! constant, optimizes what is left, and runs it as machine code.
//!
//! `docs/languages.md` walks through the pieces, and `docs/staged-rust.md` lists the Rust that
//! staged code may use.

#![forbid(unsafe_code)]

mod engine;

pub use engine::{Command, Engine, Language, disableable};
pub use lagotto_macros::{Stage, StageEq, boundary, model, specialize, staged};
#[doc(hidden)]
pub use lagotto_runtime::__private;
pub use lagotto_runtime::{
    AllocationSite, Arena, Arguments, Array, Assumed, Assumption, BigInteger, Blocks, Blueprint,
    BranchProfile, CallSite, Child, ConditionProfile, Constancy, Coroutine, Entrance, Error, Field,
    Final, Frame, Function, Gc, GuestThread, GuestValue, Integer, Key, Layout, Local, Loop, Map,
    MapEntry, MapValue, Mode, Narrow, Object, Once, Options, Piece, PropertyRead, PropertyWrite,
    Region, Root, Rooted, Scrubber, Seen, Source, Span, Stable, StackFrame, StackGauge, Statistics,
    Step, TRACES, TagProfile, Text, Thrown, Tunables, Unit, Volatile, Weak, Weakness, blocking,
    charge_memory, collect_garbage, context, flush_output, heap_bytes, heap_limit, interrupter,
    keep_collecting, on_larger_stack, read_line, report_polymorphism, run_all_finalizers,
    run_finalizers, scrub_stack, stack_is_low, statistics, tag_of, throw, trace, translate_errors,
    walk_stack, with_input, write_output,
};
pub use lagotto_runtime::{raw, support};
pub use lagotto_stage::intrinsics::with_probability;
pub use lagotto_stage::{
    Label, Opaque, Stage, StageEq, deoptimize, in_compiled_code, is_constant, merge_point, outside,
};
