//! Lagotto's graph IR, its verifier and its text form.
//!
//! The graph is SSA over untyped 64-bit words. Control and effects are ordered in blocks; pure
//! nodes float, are value-numbered as they are made, and get a place only when the graph is
//! scheduled. [`machine`] is the contract between generated code and the runtime.

#![forbid(unsafe_code)]

mod anchors;
mod cfg;
mod frequency;
mod graph;
mod kernel;
pub mod machine;
mod node;
mod op;
mod schedule;
mod simplify;
mod text;
mod verify;

pub use anchors::{Anchor, Anchors};
pub use cfg::{Cfg, Loop};
pub use frequency::Frequencies;
pub use graph::{Block, BlockData, Graph, Signature, State, StateData, Switch, Terminator, Value};
pub use kernel::{Kernel, LaneOp, Step};
pub use node::{Alias, Cause, Effects, Native, Node, Object, Place, Reason, Table};
pub use op::{BinaryOp, DivideOp, FloatBinaryOp, FloatUnaryOp, Precision, UnaryOp, Width};
pub use schedule::Schedule;
pub use verify::verify;
