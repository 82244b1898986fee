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

pub use engine::{Engine, Language, disableable};
pub use lagotto_macros::{Stage, StageEq, boundary, model, specialize, staged};
#[doc(hidden)]
pub use lagotto_runtime::__private;
pub use lagotto_runtime::{
    AllocationSite, Arena, Arguments, Array, Assumed, Assumption, BigInteger, Blocks, Blueprint,
    BranchProfile, CallSite, Child, ConditionProfile, Coroutine, Error, Field, Final, Frame,
    Function, Gc, GuestThread, GuestValue, Integer, Key, Layout, Local, Loop, Mode, Narrow, Object,
    Once, Options, Piece, PropertyRead, PropertyWrite, Region, Root, Rooted, Source, Span, Stable,
    StackFrame, Statistics, Step, TRACES, Text, Thrown, Tunables, Unit, Volatile, blocking,
    charge_memory, collect_garbage, context, on_larger_stack, read_line, report_polymorphism,
    stack_is_low, throw, walk_stack, write_output,
};
pub use lagotto_stage::{
    Label, Opaque, Stage, StageEq, deoptimize, in_compiled_code, is_constant, merge_point, outside,
};
