//! The collector, tested through its public interface.

mod collection;
mod coroutines;
mod limits;
mod model;
mod stacks;
mod support;
mod threads;
mod weak;
