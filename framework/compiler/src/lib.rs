//! Lagotto's partial evaluator and optimization passes.
//!
//! A compilation is: evaluate a tree to a graph, optimize the graph, generate code.

mod evaluate;
pub mod passes;

use std::sync::OnceLock;

use lagotto_codegen::Backend;
use lagotto_ir::machine::{Adapters, Link, MachineFrame, Request};
use lagotto_ir::{Reason, Signature};
use lagotto_runtime::jit::{self, Compiled, HOOKS, Part, Refusal, Task, Tier};
use lagotto_stage::Library;
use parking_lot::Mutex;

use crate::evaluate::{Evaluation, evaluate};

/// One engine's compiler. It costs nothing until it is first used.
#[derive(Default)]
pub struct Compiler {
    library: Mutex<Library>,
    backend: OnceLock<Result<Backend, String>>,
}

impl Compiler {
    fn backend(&self) -> Result<&Backend, &String> {
        self.backend.get_or_init(|| Backend::new(HOOKS).map_err(|error| error.to_string())).as_ref()
    }
}

impl jit::Compiler for Compiler {
    fn compile(&self, task: &Task) -> Result<Compiled, Refusal> {
        let (backend, runtime) =
            (self.backend().map_err(|it| Refusal::Bailout(it.clone()))?, task.runtime);
        let Evaluation { graph, nodes, points, sites, dependencies } =
            evaluate(task, &self.library, backend)?;
        let (options, name, signature) =
            (&runtime.options, &*task.function.name, graph.signature());
        let request = Request {
            name,
            status: task.status,
            function: task.part.is_none().then_some(std::ptr::from_ref(task.function) as usize),
            cards: task.mutator.card_table(),
            stress: options.stress_deopt,
            disassemble: options.traces("asm"),
        };
        let mut context = passes::Context {
            disabled: &|pass| options.disables(pass),
            has_failed: &|Reason { site, cause }| {
                task.failures.contains_key(&(sites[site as usize].key, cause))
            },
            verify: options.verify,
            observe: &mut |_, _| {},
            note: &mut |pass, remark| {
                let topic = if pass == "escape-analysis" { "escape" } else { "ir" };
                runtime.trace(topic, format_args!("{name}: {pass}: {remark}"));
            },
        };
        // From here on the heap is not read, so the guest's threads may collect meanwhile.
        let machine = task.mutator.blocking(|| {
            let graph = match task.tier {
                Tier::Quick => passes::optimize_quickly(graph, &mut context),
                Tier::Full => passes::optimize(graph, &mut context),
            };
            let (part, tier) = (Part::prefix(task.part), task.tier as u8);
            runtime.trace("ir", format_args!("{part}{name} in tier {tier}\n{graph}"));
            backend.compile(&graph, request).map_err(|error| Refusal::Bailout(error.to_string()))
        })?;
        if let Some(text) = machine.disassembly() {
            runtime.trace("asm", format_args!("{name}\n{text}"));
        }
        Ok(Compiled { machine, signature, nodes, points, sites, dependencies })
    }

    fn adapters(&self, signature: Signature) -> Adapters {
        self.backend().expect("something has been compiled").adapters(signature)
    }

    unsafe fn frames(&self, link: &Link) -> Box<dyn Iterator<Item = MachineFrame>> {
        // SAFETY: the caller's promise.
        Box::new(unsafe { lagotto_codegen::frames(link) })
    }
}
