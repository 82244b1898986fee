//! Graphs built by hand, compiled, and run under a small stand-in for the runtime.

mod calls;
mod code_memory;
mod exits;
mod heap;
mod operations;
mod placement;
mod random;
mod support;
