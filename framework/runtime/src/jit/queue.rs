//! Runs compilations: in the background, hottest first, or on the thread that asked.
//!
//! A compiler thread never allocates. It leaves its result for a guest thread, which installs it
//! at its next poll.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lagotto_heap::{Mutator, Roots};
use parking_lot::Mutex;

use super::{Code, Compiled, Jit, Refusal, Task, Tier};
use crate::Runtime;
use crate::thread::Thread;

/// The partial evaluator recurses as deep as trees are.
const COMPILER_STACK: usize = 256 << 20;

const MAX_COMPILER_THREADS: usize = 4;
const MAX_BAILOUT_REASONS: usize = 16;

/// Time in the interpreter counts this many times over, since leaving it gains so much more, and
/// costs so much less.
const INTERPRETED_HEAT: u64 = 64;

/// A waiting job is dropped once its code has not been missed for this long, as happens when all
/// its callers have inlined it. It is asked for again if it is.
const COOLING: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Queue {
    /// `None` if the system gave no threads.
    pool: OnceLock<Option<rayon::ThreadPool>>,
    tickets: AtomicU64,
    waiting: Mutex<BTreeMap<Ticket, Job>>,
    finished: Mutex<Vec<(Job, Result<Compiled, Refusal>)>>,
}

/// A job's place in the queue; the greatest goes first. Of equally hot jobs that is the newest,
/// because callers grow hot after their callees and inline them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    /// How much the code has been missed since it was asked for.
    heat: u64,
    number: u64,
    step: u64,
}

struct Job {
    code: Arc<Code>,
    constants: Roots,
    last_missed: Instant,
}

impl Job {
    fn run(&self, runtime: &Runtime, mutator: &Mutator) -> Result<Compiled, Refusal> {
        let Job { code, constants, .. } = self;
        let (function, part, tier, status) = (code.function(), code.part, code.tier, &code.status);
        let failures = &function.history.lock().failures.clone();
        let task = Task { runtime, mutator, function, part, tier, status, constants, failures };
        let start = Instant::now();
        let compile = AssertUnwindSafe(|| runtime.jit.compiler().compile(&task));
        let result = mutator.with_stack(COMPILER_STACK, || catch_unwind(compile));
        let result = result.unwrap_or(Err(Refusal::Bailout("the compiler panicked".into())));
        let seconds = start.elapsed().as_secs_f64();
        runtime.statistics.lock().compile_seconds += seconds;
        if let Ok(Compiled { machine, nodes, .. }) = &result {
            let (bytes, milliseconds) = (machine.addresses().len(), seconds * 1e3);
            let size = format_args!("{nodes} nodes, {bytes} bytes");
            runtime.trace(
                "compilation",
                format_args!(
                    "compiled {code} in tier {}: {size}, {milliseconds:.2} ms",
                    tier as u8
                ),
            );
        }
        result
    }
}

impl Queue {
    pub(super) fn ticket(&self, tier: Tier) -> Ticket {
        let step = if tier == Tier::Quick { INTERPRETED_HEAT } else { 1 };
        Ticket { heat: step, number: self.tickets.fetch_add(1, Relaxed), step }
    }

    /// Moves a job forward, if it has not been started.
    pub(super) fn hurry(&self, ticket: &mut Ticket) {
        let mut waiting = self.waiting.lock();
        if let Some(mut job) = waiting.remove(ticket) {
            job.last_missed = Instant::now();
            ticket.heat += ticket.step;
            waiting.insert(*ticket, job);
        }
    }

    fn pool(&self) -> Option<&rayon::ThreadPool> {
        let build = || {
            let spare_cores = std::thread::available_parallelism().map_or(1, |it| it.get() - 1);
            let builder = rayon::ThreadPoolBuilder::new()
                .num_threads(spare_cores.clamp(1, MAX_COMPILER_THREADS));
            builder.thread_name(|index| format!("lagotto-jit-{index}")).build().ok()
        };
        self.pool.get_or_init(build).as_ref()
    }

    fn work(runtime: &Runtime) {
        let Some((_, job)) = runtime.jit.queue.waiting.lock().pop_last() else { return };
        let mutator = Box::new(Mutator::new(runtime.heap.clone()));
        let result = match job.code.tier == Tier::Full && job.last_missed.elapsed() > COOLING {
            true => Err(Refusal::Cooled),
            false => mutator.run(|| job.run(runtime, &mutator)),
        };
        runtime.jit.queue.finished.lock().push((job, result));
        runtime.heap.interrupt_all();
    }
}

impl Jit {
    pub(super) fn submit(&self, thread: &Thread, ticket: Ticket, code: Code) {
        let (runtime, constants) = (&thread.runtime, Roots::new(&thread.runtime.heap));
        constants.push(std::ptr::from_ref(code.function()) as usize);
        let job = Job { code: Arc::new(code), constants, last_missed: Instant::now() };
        if runtime.options.compiles_in_background()
            && let Some(pool) = self.queue.pool()
        {
            self.queue.waiting.lock().insert(ticket, job);
            // A dropped engine's jobs are dropped with it.
            let runtime = Arc::downgrade(runtime);
            pool.spawn(move || runtime.upgrade().iter().for_each(|runtime| Queue::work(runtime)));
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

    fn finish(&self, thread: &Thread, job: Job, result: Result<Compiled, Refusal>) {
        let (runtime, Job { code, constants, .. }) = (&thread.runtime, job);
        let (function, part) = (code.function(), code.part);
        match result {
            Ok(compiled) => {
                let mut statistics = runtime.statistics.lock();
                statistics.compilations += 1;
                statistics.quick_compilations += u64::from(code.tier == Tier::Quick);
                statistics.osr_compilations += u64::from(part.is_some_and(|it| it.is_loop));
                statistics.evaluated_nodes += compiled.nodes as u64;
                drop(statistics);
                self.install(thread, code, compiled, &constants);
            }
            Err(Refusal::Cooled) => {}
            Err(refusal) => {
                if let Refusal::Bailout(reason) = refusal {
                    runtime.trace("compilation", format_args!("cannot compile {code}: {reason}"));
                    let mut statistics = runtime.statistics.lock();
                    statistics.bailouts += 1;
                    if statistics.bailout_reasons.len() < MAX_BAILOUT_REASONS {
                        statistics.bailout_reasons.push(format!("{code}: {reason}"));
                    }
                } else {
                    runtime.trace("compilation", format_args!("outlined the regions of {code}"));
                }
                function.is_outlined.store(true, Relaxed);
                function.history.lock().slot(part).failed = Some(code.tier);
            }
        }
        function.history.lock().slot(part).ticket = None;
    }
}
