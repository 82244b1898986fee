//! The optimizer: which passes there are, and the order in which they run.
//!
//! Each pass takes any valid graph to a valid graph with the same behaviour, so any set of them
//! can be switched off.

mod canonicalize;
mod dead_code;
mod division;
mod pipeline;
mod rewrite;
mod scoped;
mod strength_reduction;
mod value_numbering;

use lagotto_ir::Graph;

pub use pipeline::Context;
use pipeline::Pipeline;

/// The names that [`Context::disabled`] is asked about.
pub const NAMES: &[&str] = &[
    canonicalize::PASS.name,
    value_numbering::PASS.name,
    dead_code::PASS.name,
    strength_reduction::PASS.name,
];

pub fn optimize(graph: Graph, context: &mut Context) -> Graph {
    let mut pipeline = Pipeline::new(graph, context);
    pipeline.run_all(&[canonicalize::PASS, value_numbering::PASS, dead_code::PASS]);
    pipeline.run_all(&[canonicalize::PASS, strength_reduction::PASS, dead_code::PASS]);
    pipeline.graph
}
