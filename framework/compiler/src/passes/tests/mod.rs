//! Each pass on small graphs in text form, and all of them on random graphs.

mod differential;
mod evaluator;
mod programs;

use lagotto_ir::Graph;

use super::{Context, optimize};

#[derive(Clone, Copy)]
struct Options<'a> {
    is_enabled: &'a dyn Fn(&str) -> bool,
    may_speculate: bool,
}

fn optimized(graph: Graph, options: Options, mut observe: impl FnMut(&str, &Graph)) -> Graph {
    let mut context = Context {
        disabled: &|name| !(options.is_enabled)(name),
        has_failed: &|_| !options.may_speculate,
        verify: true,
        observe: &mut observe,
        note: &mut |_, _| {},
    };
    optimize(graph, &mut context)
}
