//! Each pass on small graphs in text form, and all of them on random graphs.

mod counted;
mod differential;
mod escape;
mod evaluator;
mod loops;
mod memory;
mod programs;
mod scalar;
mod scale;

use lagotto_ir::Graph;

use super::{Context, NAMES, optimize};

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

/// The graph after only the passes whose names are in `passes`, apart by spaces.
fn after(passes: &str, graph: &str) -> String {
    after_with(passes, graph, true)
}

fn after_with(passes: &str, graph: &str, may_speculate: bool) -> String {
    assert!(passes.split_whitespace().all(|name| NAMES.contains(&name)));
    let is_enabled = &|name: &str| passes.split_whitespace().any(|wanted| wanted == name);
    let graph = graph.parse().unwrap_or_else(|problem| panic!("{problem}"));
    optimized(graph, Options { is_enabled, may_speculate }, |_, _| {}).to_string()
}

#[track_caller]
fn assert_unchanged(passes: &str, graph: &str) {
    let (before, after) = (after("", graph), after(passes, graph));
    assert!(before == after, "{passes} made\n{after}\nof\n{before}");
}
