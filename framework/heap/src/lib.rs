//! Lagotto's collector and the stacks it scans.
//!
//! This is the raw, untyped layer: an object is a [`Ref`] to some bytes and a [`Kind`] that knows
//! how to trace them. A thread works on a [`Heap`] through its [`Mutator`].
//!
//! - **Generational by sticky marks.** A marked object is old, and only a full collection clears
//!   marks. A minor collection traces from the roots and from the old objects on dirty cards.
//! - **Bump allocation** runs through the unmarked cells of size-class blocks.
//! - **Stacks are conservative, the heap is precise.** What a stack word points into is pinned.
//!   Other objects may move, when a full collection finds many sparse blocks.
//!
//! # What callers promise
//!
//! A *safepoint* is any allocation, or a call of `poll`, `blocking`, `safepoint` or `collect`.
//!
//! 1. Objects are touched only inside [`Mutator::run`], and not inside [`Mutator::blocking`].
//! 2. A new object is fit to be traced by the next safepoint.
//! 3. Storing a reference into an object takes [`Mutator::write_barrier`] before the next
//!    safepoint, unless no safepoint has passed since the object was allocated.
//! 4. Across a safepoint a reference lives on the mutator's stack, in [`Roots`], or where the
//!    `trace` of a live object reports it.

mod allocate;
mod block;
mod cards;
mod collector;
mod compact;
mod coroutine;
mod heap;
pub mod layout;
mod mutator;
mod object;
mod platform;
mod policy;
mod registry;
mod roots;
mod segment;
mod space;
mod stack;
mod sweep;
mod tracer;
mod world;

pub use coroutine::{Coroutine, Resumed, Status};
pub use heap::{Config, Heap, Statistics};
pub use layout::STACK_MARGIN;
pub use mutator::{Mutator, Poll};
pub use object::{Kind, Ref, TraceFn};
pub use roots::Roots;
pub use stack::StackOverflow;
pub use sweep::POISON;
pub use tracer::{Entry, Tracer};
