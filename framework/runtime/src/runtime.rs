//! What the threads of one engine share.

use std::any::TypeId;
use std::fmt;
use std::io::{self, BufRead, Write};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use lagotto_heap::{Config, Heap, Roots};
use lagotto_stage::Stage;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::error::Translator;
use crate::finalizers::Finalizers;
use crate::jit::{Compiler, Jit};
use crate::splitting::Spending;
use crate::thread::{Homes, Thread, blocking};
use crate::{Error, Gc, Options, Thrown};

pub struct Runtime {
    pub options: Options,
    pub heap: Arc<Heap>,
    pub(crate) jit: Jit,
    pub(crate) splitting: Spending,
    pub(crate) statistics: Mutex<Statistics>,
    /// How many threads are inside [`Runtime::run`].
    pub(crate) threads: AtomicUsize,
    pub(crate) cancelled: AtomicBool,
    pub(crate) interrupted: AtomicBool,
    pub(crate) identities: AtomicU32,
    pub(crate) finalizers: Finalizers,
    pub(crate) homes: Homes,
    pub(crate) translators: Mutex<FxHashMap<TypeId, Translator>>,
    contexts: Mutex<FxHashMap<TypeId, usize>>,
    context_roots: Roots,
    output: Mutex<Box<dyn Write + Send>>,
    trace_output: Mutex<Box<dyn Write + Send>>,
    input: OnceLock<Mutex<Box<dyn BufRead + Send>>>,
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Statistics {
    /// Of functions, loops and regions, in both tiers.
    pub compilations: u64,
    /// Those in tier 1.
    pub quick_compilations: u64,
    pub osr_compilations: u64,
    pub bailouts: u64,
    pub deopts: u64,
    pub invalidations: u64,
    /// How often the interpreter entered compiled code.
    pub compiled_entries: u64,
    /// Copies of functions that were made for one call site.
    pub splits: u64,
    pub compile_seconds: f64,
    /// The size of the graphs that partial evaluation made.
    pub evaluated_nodes: u64,
    /// Of the code that has not been freed.
    pub code_bytes: u64,
    pub allocated_bytes: u64,
    pub collections: u64,
    pub collection_seconds: f64,
    /// Why each of the first compilations that bailed out did.
    pub bailout_reasons: Vec<String>,
}

impl Runtime {
    /// Without a compiler it only interprets.
    pub fn new(options: Options, compiler: Option<Box<dyn Compiler>>) -> Arc<Runtime> {
        let heap = Heap::new(Config {
            max_bytes: options.max_heap,
            exempts_charges: options.exempts_trees,
            stress: options.stress_gc,
            seed: options.seed,
            trace: options.traces("gc"),
            max_stack_bytes: options.max_stack.unwrap_or(Config::default().max_stack_bytes),
        });
        Arc::new(Runtime {
            jit: Jit::new(compiler),
            splitting: Spending::default(),
            statistics: Mutex::default(),
            threads: AtomicUsize::new(0),
            cancelled: AtomicBool::new(false),
            interrupted: AtomicBool::new(false),
            identities: AtomicU32::new(1),
            finalizers: Finalizers::default(),
            homes: Homes::default(),
            translators: Mutex::default(),
            contexts: Mutex::default(),
            context_roots: Roots::new(&heap),
            output: Mutex::new(Box::new(io::stdout())),
            trace_output: Mutex::new(Box::new(io::stderr())),
            input: OnceLock::new(),
            options,
            heap,
        })
    }

    /// Runs `guest` as one of this engine's threads. The threads that it starts and does not join
    /// are cancelled when it ends, since they would keep the engine alive.
    pub fn run<R>(self: &Arc<Self>, guest: impl FnOnce() -> Result<R, Thrown>) -> Result<R, Error> {
        let has_ended = scopeguard::guard(Arc::new(AtomicBool::new(false)), |has_ended| {
            has_ended.store(true, Relaxed);
            if Arc::strong_count(&has_ended) > 1 {
                self.heap.interrupt_all();
            }
        });
        self.run_thread(Arc::clone(&has_ended), guest)
    }

    /// Runs one of the threads of a call of [`Runtime::run`].
    pub(crate) fn run_thread<R>(
        self: &Arc<Self>,
        run_has_ended: Arc<AtomicBool>,
        guest: impl FnOnce() -> Result<R, Thrown>,
    ) -> Result<R, Error> {
        let result = Thread::enter(self, run_has_ended, || {
            let value = guest().map_err(Thrown::catch)?;
            // Allocation does not throw, and no poll may have followed the last.
            if Thread::current().take_exhaustion() { Err(Error::HeapExhausted) } else { Ok(value) }
        });
        let flushed = self.output.lock().flush();
        result.and_then(|value| Ok(flushed.map(|()| value)?))
    }

    /// Ends the running guests with [`Error::Cancelled`], and any that run later.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
        self.heap.interrupt_all();
    }

    pub fn set_output(&self, output: impl Write + Send + 'static) {
        *self.output.lock() = Box::new(output);
    }

    pub fn set_trace_output(&self, output: impl Write + Send + 'static) {
        *self.trace_output.lock() = Box::new(output);
    }

    pub fn set_input(&self, input: impl BufRead + Send + 'static) {
        *self.input.get_or_init(|| Mutex::new(Box::new(io::empty()))).lock() = Box::new(input);
    }

    pub fn statistics(&self) -> Statistics {
        let heap = self.heap.statistics();
        Statistics {
            code_bytes: self.jit.code_bytes(),
            allocated_bytes: heap.allocated_bytes,
            collections: heap.collections,
            collection_seconds: heap.pause_seconds,
            ..self.statistics.lock().clone()
        }
    }

    /// Prints a line if `topic` is traced.
    pub fn trace(&self, topic: &str, line: fmt::Arguments) {
        if self.options.traces(topic) {
            // A closed standard error is no reason to stop the guest.
            let _ = self.trace_output.lock().write_all(format!("[{topic}] {line}\n").as_bytes());
        }
    }
}

/// The running engine's one `T`, made on first use. A node that needs it holds it as a field.
pub fn context<T: Stage + Default + 'static>() -> Gc<T> {
    let runtime = &Thread::current().runtime;
    let known = runtime.contexts.lock().get(&TypeId::of::<T>()).copied();
    let address = known.unwrap_or_else(|| {
        let fresh = Gc::pinned(T::default()).address();
        *runtime.contexts.lock().entry(TypeId::of::<T>()).or_insert_with(|| {
            runtime.context_roots.push(fresh);
            fresh
        })
    });
    // SAFETY: the object is a `T`, which the roots keep alive and in place.
    unsafe { Gc::from_address(address) }
}

/// Prints a line if the running engine traces `topic`.
pub fn trace(topic: &str, line: impl FnOnce() -> String) {
    let runtime = &Thread::current().runtime;
    if runtime.options.traces(topic) {
        runtime.trace(topic, format_args!("{}", line()));
    }
}

/// Those of the running engine.
pub fn statistics() -> Statistics {
    Thread::current().runtime.statistics()
}

/// Writes to the guest's standard output.
pub fn write_output(bytes: &[u8]) -> Result<(), Thrown> {
    let output = &Thread::current().runtime.output;
    blocking(|| output.lock().write_all(bytes)).map_err(Thrown::new)
}

pub fn flush_output() -> Result<(), Thrown> {
    let output = &Thread::current().runtime.output;
    blocking(|| output.lock().flush()).map_err(Thrown::new)
}

/// Lends the guest's standard input to `read`, which must not touch the heap.
pub fn with_input<R>(read: impl FnOnce(&mut dyn BufRead) -> io::Result<R>) -> io::Result<R> {
    let Runtime { input, output, .. } = &*Thread::current().runtime;
    let input = input.get_or_init(|| Mutex::new(Box::new(io::BufReader::new(io::stdin()))));
    blocking(|| output.lock().flush().and_then(|()| read(&mut *input.lock())))
}

/// A line of the guest's standard input with its ending, or nothing at the end.
pub fn read_line() -> Result<Vec<u8>, Thrown> {
    let mut line = Vec::new();
    with_input(|input| input.read_until(b'\n', &mut line)).map(|_| line).map_err(Thrown::new)
}

/// A function for any thread to call, which has the running engine throw [`Error::Interrupted`] at
/// its next poll. It gives false if the last such request has not been answered.
pub fn interrupter() -> impl Fn() -> bool + Send + 'static {
    let runtime = Arc::downgrade(&Thread::current().runtime);
    move || {
        runtime.upgrade().is_some_and(|runtime| {
            let was_pending = runtime.interrupted.swap(true, Relaxed);
            runtime.heap.interrupt_all();
            !was_pending
        })
    }
}
