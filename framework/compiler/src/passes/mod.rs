//! The optimizer: which passes there are, and the order in which they run.
//!
//! Each pass takes any valid graph to a valid graph with the same behaviour, so any set of them
//! can be switched off. A pass says whether it found work, and what would only tidy up after it is
//! skipped if it did not.

// The passes.
mod canonicalize;
mod constant_propagation;
mod dead_code;
mod escape_analysis;
mod full_unrolling;
mod if_conversion;
mod jump_tables;
mod jump_threading;
mod load_elimination;
mod lock_coarsening;
mod loop_motion;
mod loop_splitting;
mod narrowing;
mod path_splitting;
mod peeling;
mod predication;
mod range_splitting;
mod ranges;
mod reassociation;
mod rotation;
mod store_fusion;
mod strength_reduction;
mod switch_ordering;
mod unrolling;
mod value_numbering;
mod vectorization;
mod write_barriers;

// What they share.
mod counted;
mod division;
mod late_allocation;
mod liveness;
mod loops;
mod memory;
mod pipeline;
mod rewrite;
mod scoped;
mod unfold;

#[cfg(test)]
mod tests;

use lagotto_ir::Graph;

pub use pipeline::Context;
use pipeline::Pipeline;

/// The names that [`Context::disabled`] is asked about.
pub const NAMES: &[&str] = &[
    canonicalize::PASS.name,
    constant_propagation::PASS.name,
    dead_code::PASS.name,
    jump_threading::PASS.name,
    value_numbering::PASS.name,
    escape_analysis::PASS.name,
    load_elimination::PASS.name,
    full_unrolling::PASS.name,
    path_splitting::PASS.name,
    loop_splitting::PASS.name,
    loop_motion::PASS.name,
    peeling::PASS.name,
    ranges::PASS.name,
    predication::PASS.name,
    range_splitting::PASS.name,
    lock_coarsening::PASS.name,
    strength_reduction::PASS.name,
    reassociation::PASS.name,
    jump_tables::PASS.name,
    switch_ordering::PASS.name,
    if_conversion::PASS.name,
    vectorization::PASS.name,
    narrowing::PASS.name,
    unrolling::PASS.name,
    rotation::PASS.name,
    write_barriers::PASS.name,
    store_fusion::PASS.name,
];

/// How often paths are split; the second time finds the merges that the first uncovered.
const SPLITTING_ROUNDS: usize = 2;

/// For code that is wanted soon: only what pays for itself in the back end.
pub fn optimize_quickly(graph: Graph, context: &mut Context) -> Graph {
    let mut pipeline = Pipeline::new(graph, context);
    pipeline.run_all(&[canonicalize::FIRST, value_numbering::PASS, dead_code::PASS]);
    pipeline.run(strength_reduction::PASS);
    pipeline.graph
}

pub fn optimize(graph: Graph, context: &mut Context) -> Graph {
    let mut pipeline = Pipeline::new(graph, context);
    pipeline.run(canonicalize::FIRST);
    simplify(&mut pipeline);
    optimize_memory(&mut pipeline);
    if pipeline.run_all(&[full_unrolling::PASS, rotation::EARLY]) {
        simplify(&mut pipeline);
        optimize_memory(&mut pipeline);
    }
    for _ in 0..SPLITTING_ROUNDS {
        if !pipeline.run_all(&[path_splitting::PASS, loop_splitting::PASS]) {
            break;
        }
        simplify(&mut pipeline);
        optimize_memory(&mut pipeline);
    }
    if pipeline.run(loop_motion::PASS) {
        simplify(&mut pipeline);
    }
    if pipeline.run(peeling::PASS) {
        simplify(&mut pipeline);
        optimize_memory(&mut pipeline);
    }
    if pipeline.run(ranges::PASS) {
        pipeline.run_all(&[canonicalize::PASS, dead_code::PASS]);
    }
    pipeline.run_all(&[predication::PASS, range_splitting::PASS, lock_coarsening::PASS]);
    if pipeline.run(strength_reduction::PASS) {
        pipeline.run(dead_code::PASS);
    }
    pipeline.run_all(&[reassociation::PASS, jump_tables::PASS, switch_ordering::PASS]);
    pipeline.run_all(&[if_conversion::PASS, vectorization::PASS, narrowing::PASS]);
    pipeline.run_all(&[unrolling::PASS, rotation::PASS, write_barriers::PASS, store_fusion::PASS]);
    pipeline.graph
}

fn simplify(pipeline: &mut Pipeline) {
    pipeline.run_all(&[constant_propagation::PASS, jump_threading::PASS, value_numbering::PASS]);
    pipeline.run_all(&[canonicalize::PASS, dead_code::PASS]);
}

fn optimize_memory(pipeline: &mut Pipeline) {
    if pipeline.run_all(&[escape_analysis::PASS, load_elimination::PASS]) {
        simplify(pipeline);
    }
}
