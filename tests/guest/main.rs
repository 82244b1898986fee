//! Tests of the framework through a small guest that uses only the public API.

#![forbid(unsafe_code)]

mod calls;
mod control;
mod coroutines;
mod engines;
mod language;
mod stack;
mod support;
mod threads;
mod wide;
