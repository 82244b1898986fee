//! Where evaluation begins and ends: a whole function, or a part of one on the interpreter's frame.

use std::hash::BuildHasher;

use lagotto_codegen::Backend;
use lagotto_ir::{Graph, Node, Signature, Terminator};
use lagotto_runtime::jit::{Refusal, Target, Task};
use lagotto_stage::Library;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::facts::Facts;
use super::fragment::Surroundings;
use super::frame::GuestFrame;
use super::inlining::Inlining;
use super::loops::Lessons;
use super::{Context, Evaluated, Evaluation, Evaluator, MAX_GRAPH_SIZE, Path, Stop, Word};

pub fn evaluate(
    task: &Task,
    library: &Mutex<Library>,
    backend: &Backend,
) -> Result<Evaluation, Refusal> {
    let attempt = |goes_generic| {
        let mut evaluator = Evaluator::new(task, library, backend, goes_generic);
        match evaluator.root() {
            Ok(()) => Ok(Evaluation { nodes: evaluator.size, ..evaluator.output }),
            Err(Stop::TooLarge) if evaluator.has_regions => Err(Refusal::Outlined),
            Err(Stop::TooLarge) => {
                Err(Refusal::Bailout(format!("its graph has over {MAX_GRAPH_SIZE} nodes")))
            }
            Err(Stop::NotConstant(reason) | Stop::Bailout(reason)) => Err(Refusal::Bailout(reason)),
        }
    };
    let limit = task.runtime.options.tunables.failure_limit;
    match attempt(true) {
        // What follows `deoptimize()` need not be fit to compile.
        Err(Refusal::Bailout(_)) if task.failures.values().any(|&it| it >= limit) => attempt(false),
        outcome => outcome,
    }
}

/// What a function's body takes.
pub(super) fn root_arguments(function: &Target) -> [Word; 3] {
    [Word::Pointer(function.root[0]), Word::Const(function.root[1]), Word::Frame]
}

pub(super) fn root_key(function: &Target) -> u64 {
    FxBuildHasher.hash_one(std::ptr::from_ref(function))
}

impl<'e> Evaluator<'e> {
    fn new(
        task: &'e Task<'e>,
        library: &'e Mutex<Library>,
        backend: &'e Backend,
        goes_generic: bool,
    ) -> Self {
        let mut graph = Graph::new(task.part.map_or(task.function.signature(), |part| {
            let results = library.lock().function(part.body).result.words() as u32;
            Signature { parameters: 1, results }
        }));
        let (points, sites, dependencies) = Default::default();
        Evaluator {
            task,
            library,
            backend,
            functions: Default::default(),
            stand_ins: Surroundings::stand_ins(&mut graph),
            output: Evaluation { graph, nodes: 0, points, sites, dependencies },
            facts: Facts::new(),
            memory: Default::default(),
            inlining: Inlining::new(task.function),
            loops: Default::default(),
            is_at_loop_header: false,
            versions: Default::default(),
            spare_registers: Vec::new(),
            goes_generic,
            has_regions: false,
            size: 0,
            state_words: 0,
            calls: 0,
        }
    }

    fn root(&mut self) -> Evaluated<()> {
        let (function, parameters) =
            (self.task.function, &self.output.graph[Graph::ENTRY].parameters);
        let (body, arguments, frame) = match self.task.part {
            Some(part) => {
                let (node, at) = (Word::Pointer(part.node as u64), Word::Const(part.at.0.into()));
                (part.body, [node, Word::Frame, at], GuestFrame::at_home(function, parameters[0]))
            }
            None => {
                let words: Vec<Word> = parameters.iter().copied().map(Word::Value).collect();
                (function.body, root_arguments(function), GuestFrame::new(function, &words))
            }
        };
        let context = Context {
            template: self.template(body)?,
            caller: None,
            key: root_key(function),
            depth: 0,
        };
        // Fragments hang from the entry, so what is learnt here must not hold there.
        let block = self.block(Graph::ENTRY, 1.0);
        self.output.graph[Graph::ENTRY].end = Terminator::Jump(block, Vec::new());
        let path = Path { block, registers: Vec::new(), frame, checkpoint: None };
        let is_whole = self.task.part.is_none();
        self.loops = if is_whole { Lessons::of(function, false) } else { Lessons::default() };
        let returned = self.invoke(context, &arguments, path)?;
        if is_whole {
            std::mem::take(&mut self.loops).keep_for(function);
        }
        for (_, path) in returned {
            if let Some(home) = &path.frame.home {
                for (index, word) in path.frame.changes() {
                    let (place, value) = (home.place(index), self.value(word)?);
                    self.append(path.block, Node::Store { place, value, barrier: false });
                }
            }
            let results = self.values(&path.registers)?;
            self.output.graph[path.block].end = Terminator::Return(results.into());
        }
        Ok(())
    }
}
