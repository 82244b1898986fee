//! Lagotto's runtime: frames, calls, profiles, assumptions, shapes and tiers.
//!
//! Much of it is staged Rust, so that it is compiled together with the nodes that use it. Whatever
//! touches the heap must run inside [`Runtime::run`].

// Generated code names the framework by its public name.
extern crate self as lagotto;

mod array;
mod assumption;
mod call;
mod cases;
mod concurrency;
mod count;
mod error;
mod finalizers;
mod frame;
mod function;
mod gc;
mod integer;
pub mod jit;
mod loops;
mod map;
mod memory;
mod object;
mod options;
mod profile;
pub mod raw;
mod region;
mod runtime;
mod source;
mod splitting;
mod stack;
pub mod support;
mod text;
mod thread;
mod unit;

pub use array::Array;
pub use assumption::{Assumed, Assumption, Constancy};
pub use call::CallSite;
pub use cases::Narrow;
pub use concurrency::{Coroutine, Entrance, GuestThread};
pub use error::{Error, Thrown, translate_errors};
pub use finalizers::{
    Scrubber, Weak, keep_collecting, run_all_finalizers, run_finalizers, scrub_stack,
};
pub use frame::{Arguments, Frame, Layout, Local};
pub use function::{Function, GuestValue, Root, tag_of};
pub use gc::{Field, Gc, Rooted, Volatile, charge_memory, collect_garbage, heap_bytes, heap_limit};
pub use integer::{BigInteger, Integer};
pub use loops::{Blocks, Loop, Step};
pub use map::{Map, MapEntry, MapValue, Weakness};
pub use object::{AllocationSite, Key, Object, PropertyRead, PropertyWrite};
pub use options::{Mode, Options, TECHNIQUES, TRACES, Tunables};
pub use profile::{BranchProfile, Child, ConditionProfile, Final, Once, Seen, Stable, TagProfile};
pub use region::{Piece, Region};
pub use runtime::{
    Runtime, Statistics, context, flush_output, interrupter, read_line, statistics, trace,
    with_input, write_output,
};
pub use source::{Source, Span};
pub use splitting::{Blueprint, report_polymorphism};
pub use stack::{StackFrame, walk_stack};
pub use text::Text;
pub use thread::{StackGauge, blocking, on_larger_stack, stack_is_low};
pub use unit::{Arena, Unit};

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use lagotto_stage::__private::*;

    pub use crate::cases::{Cache, CaseState, Narrow, caches_are_enabled};
}
