//! The Rust that staged code accepts, each form run natively, compiled and after a deoptimization.

// The cases spell forms out for their own sake, and in macros that serve every numeric type.
#![allow(clippy::style, clippy::complexity, clippy::never_loop, clippy::cast_abs_to_unsigned)]

#[macro_use]
mod harness;

mod boundaries;
mod calls;
mod combinators;
mod control;
mod data;
mod numbers;
mod panics;
mod patterns;
mod refusals;
mod specialize;
mod state;
mod trees;
