//! Runs passes by name, with the switches and checks that the caller asked for.

use std::fmt;

use lagotto_ir::{Graph, Reason, verify};

/// What the caller decides about one run of the optimizer, and how it watches.
pub struct Context<'a> {
    /// Whether the pass with this name is switched off.
    pub disabled: &'a dyn Fn(&str) -> bool,
    /// Whether code has been left for this reason before.
    pub has_failed: &'a dyn Fn(Reason) -> bool,
    /// Verifies the graph after every pass, and panics with the name of one that broke it.
    pub verify: bool,
    /// Sees the graph after each pass.
    pub observe: &'a mut dyn FnMut(&str, &Graph),
    /// Takes a pass's name and a remark about what it did.
    pub note: &'a mut dyn FnMut(&str, fmt::Arguments),
}

#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub name: &'static str,
    /// Says whether it found anything to do.
    pub run: fn(&mut Graph, &mut Context) -> bool,
}

pub(super) struct Pipeline<'p, 'a> {
    pub graph: Graph,
    context: &'p mut Context<'a>,
}

impl<'p, 'a> Pipeline<'p, 'a> {
    pub fn new(graph: Graph, context: &'p mut Context<'a>) -> Self {
        let pipeline = Pipeline { graph, context };
        pipeline.check("before the first pass", "");
        pipeline
    }

    /// Says whether the pass found anything to do.
    pub fn run(&mut self, pass: Pass) -> bool {
        if (self.context.disabled)(pass.name) {
            return false;
        }
        let changed = (pass.run)(&mut self.graph, self.context);
        self.check("after ", pass.name);
        (self.context.observe)(pass.name, &self.graph);
        changed
    }

    /// Runs each pass in turn, and says whether any found something to do.
    pub fn run_all(&mut self, passes: &[Pass]) -> bool {
        passes.iter().fold(false, |changed, &pass| self.run(pass) | changed)
    }

    fn check(&self, when: &str, pass: &str) {
        if self.context.verify
            && let Err(problem) = verify(&self.graph)
        {
            panic!("the graph is invalid {when}{pass}: {problem}");
        }
    }
}
