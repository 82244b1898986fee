//! Runs compilations, in the background or on the thread that asked.
//!
//! A compiler thread never allocates. It leaves its result for a guest thread, which installs it
//! at its next poll.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use lagotto_heap::{Mutator, Roots};
use lagotto_ir::Cause;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::tier::State;
use super::{Code, Compiled, Jit, LoopEntry, SiteKey, Target, Task};
use crate::thread::Thread;
use crate::{Mode, Runtime};

/// The partial evaluator recurses as deep as trees are.
const COMPILER_STACK: usize = 256 << 20;

const MAX_COMPILER_THREADS: usize = 4;
const MAX_BAILOUT_REASONS: usize = 16;

#[derive(Default)]
pub struct Queue {
    /// `None` if the system gave no threads.
    pool: OnceLock<Option<rayon::ThreadPool>>,
    waiting: Mutex<Vec<Job>>,
    finished: Mutex<Vec<(Job, Result<Compiled, String>)>>,
}

struct Job {
    code: Arc<Code>,
    constants: Roots,
    failures: FxHashSet<(SiteKey, Cause)>,
}

impl Job {
    fn run(&self, runtime: &Runtime, mutator: &Mutator) -> Result<Compiled, String> {
        let Job { code, constants, failures } = self;
        let (function, entry, status) = (code.function(), code.entry, &code.status);
        let task = Task { runtime, mutator, function, entry, status, constants, failures };
        let start = Instant::now();
        let compile = AssertUnwindSafe(|| runtime.jit.compiler().compile(&task));
        let result = mutator.with_stack(COMPILER_STACK, || catch_unwind(compile));
        let result = result.unwrap_or_else(|_| Err("the compiler panicked".into()));
        let seconds = start.elapsed().as_secs_f64();
        runtime.statistics.lock().compile_seconds += seconds;
        if let Ok(Compiled { machine, .. }) = &result {
            let (bytes, milliseconds) = (machine.addresses().len(), seconds * 1e3);
            runtime.trace(
                "compilation",
                format_args!("compiled {code}: {bytes} bytes in {milliseconds:.2} ms"),
            );
        }
        result
    }
}

impl Queue {
    fn pool(&self) -> Option<&rayon::ThreadPool> {
        let build = || {
            let spare_cores = std::thread::available_parallelism().map_or(1, |it| it.get() - 1);
            let builder = rayon::ThreadPoolBuilder::new()
                .num_threads(spare_cores.clamp(1, MAX_COMPILER_THREADS));
            builder.thread_name(|index| format!("lagotto-jit-{index}")).build().ok()
        };
        self.pool.get_or_init(build).as_ref()
    }

    /// Compiles the job that came last. Callers grow hot after their callees and inline them, so
    /// that is the one which the guest is waiting for.
    fn work(runtime: &Runtime) {
        let Some(job) = runtime.jit.queue.waiting.lock().pop() else { return };
        let mutator = Box::new(Mutator::new(runtime.heap.clone()));
        let result = mutator.run(|| job.run(runtime, &mutator));
        runtime.jit.queue.finished.lock().push((job, result));
        runtime.heap.interrupt_all();
    }
}

impl Jit {
    pub(super) fn submit(
        &self,
        thread: &Thread,
        function: &Target,
        entry: Option<LoopEntry>,
        failures: FxHashSet<(SiteKey, Cause)>,
    ) {
        let (runtime, constants) = (&thread.runtime, Roots::new(&thread.runtime.heap));
        constants.push(std::ptr::from_ref(function) as usize);
        let job = Job { code: Arc::new(Code::new(function, entry)), constants, failures };
        let in_background = runtime.options.mode == Mode::Mixed && !runtime.options.synchronous;
        if in_background && let Some(pool) = self.queue.pool() {
            self.queue.waiting.lock().push(job);
            // A dropped engine's jobs are dropped with it.
            let runtime = Arc::downgrade(runtime);
            pool.spawn(move || {
                runtime.upgrade().into_iter().for_each(|runtime| Queue::work(&runtime))
            });
        } else {
            let result = job.run(runtime, &thread.mutator);
            self.finish(thread, job, result);
        }
    }

    pub fn install_finished(&self, thread: &Thread) {
        let finished = std::mem::take(&mut *self.queue.finished.lock());
        for (job, result) in finished {
            self.finish(thread, job, result);
        }
    }

    fn finish(
        &self,
        thread: &Thread,
        Job { code, constants, .. }: Job,
        result: Result<Compiled, String>,
    ) {
        let mut statistics = thread.runtime.statistics.lock();
        match result {
            Ok(compiled) => {
                statistics.compilations += 1;
                statistics.osr_compilations += u64::from(code.entry.is_some());
                drop(statistics);
                self.install(thread, code, compiled, &constants);
            }
            Err(reason) => {
                thread
                    .runtime
                    .trace("compilation", format_args!("cannot compile {code}: {reason}"));
                statistics.bailouts += 1;
                if statistics.bailout_reasons.len() < MAX_BAILOUT_REASONS {
                    statistics.bailout_reasons.push(format!("{code}: {reason}"));
                }
                code.function().tier.lock().slot(code.entry).state = State::Failed;
            }
        }
    }
}
