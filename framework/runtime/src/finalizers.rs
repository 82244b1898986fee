//! What a guest can observe of collections: finalizers, and weak references that are cleared.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::time::Duration;

use lagotto_heap::Ref;
use lagotto_macros::{Stage, boundary, staged};
use lagotto_stage::__private::Field as FieldInfo;
use lagotto_stage::{Memory, Shape, Stage, Tracer, in_compiled_code, type_of};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::thread::Thread;
use crate::{Final, Gc, Runtime, Thrown};

/// The timer waits this long, and this many times the longest pause, so that it costs about 1%.
const LEAST_WAIT: Duration = Duration::from_millis(50);
const WAIT_PER_PAUSE: f64 = 100.0;

/// The least wait doubles this often while no finalizer or weak table is made.
const MAX_DOUBLINGS: u32 = 7;

/// How often a [`Scrubber`] works, and on how many words.
const SCRUBBED_RUNS: u8 = 8;
const SCRUBBED_WORDS: usize = 1024;

/// Keeps dead objects from lingering in the interpreter's native frames.
///
/// Stacks are scanned conservatively, and a new frame inherits what earlier calls left in the slots
/// that it does not write. Code that runs often overwrites that soon enough. In code that has run
/// only a few times, a block asks its scrubber, and then calls [`scrub_stack`] between statements.
#[derive(Default, Stage)]
pub struct Scrubber(Final<u8>);

#[staged]
impl Scrubber {
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        if in_compiled_code() {
            // For the rest of a block that a deoptimization leaves to the interpreter.
            return true;
        } else if self.0.get() == SCRUBBED_RUNS {
            return false;
        }
        self.0.set(self.0.get() + 1);
        true
    }
}

/// Zeroes some of the stack below the caller, unless that is compiled.
#[staged]
#[inline(always)]
pub fn scrub_stack() {
    if !in_compiled_code() {
        zero_stack();
    }
}

#[boundary(leaf)]
#[inline(never)]
fn zero_stack() {
    std::hint::black_box(&mut [0usize; SCRUBBED_WORDS]);
}

/// A reference that keeps nothing alive. A compilation reads it once and folds it, as for
/// [`Final`], and the code then does keep the object.
#[repr(transparent)]
pub struct Weak<T>(Final<Option<Gc<T>>>);

impl<T> Default for Weak<T> {
    fn default() -> Self {
        Weak(Final::new(None))
    }
}

#[staged]
impl<T> Weak<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<Gc<T>> {
        self.0.get()
    }

    pub fn set(&self, target: Option<Gc<T>>) {
        self.0.set(target);
    }
}

// SAFETY: it is its one field, which is traced weakly.
unsafe impl<T: Stage> Stage for Weak<T> {
    const SHAPE: Shape =
        Shape::Struct(&[FieldInfo { name: "0", offset: 0, ty: type_of::<Final<Option<Gc<T>>>> }]);
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: it is laid out as an `Option<Ref>`, in an object that is being traced.
        unsafe { tracer.heap.weak(std::ptr::from_mut(self).cast()) };
    }
}

type Finalizer = Arc<dyn Fn(Ref) -> Result<(), Thrown> + Send + Sync>;

pub(crate) struct Finalizers {
    /// By the header of the objects that they take.
    by_kind: Mutex<FxHashMap<u64, Finalizer>>,
    timer: Once,
    idle_ticks: AtomicU32,
    pub wants_collection: AtomicBool,
}

impl Default for Finalizers {
    fn default() -> Self {
        let (by_kind, idle_ticks, wants_collection) = Default::default();
        Finalizers { by_kind, timer: Once::new(), idle_ticks, wants_collection }
    }
}

impl<T: 'static> Gc<T> {
    /// Has `finalizer` called once, at a poll after the object has become unreachable. All objects
    /// of a type must be given the same one.
    pub fn finalize_with(self, finalizer: fn(Gc<T>) -> Result<(), Thrown>) {
        let thread = Thread::current();
        // SAFETY: the object is alive.
        let kind = unsafe { self.raw().kind() }.header();
        // SAFETY: it is called only with objects of this kind.
        let call = move |object: Ref| finalizer(unsafe { Gc::from_address(object.address()) });
        thread.runtime.finalizers.by_kind.lock().entry(kind).or_insert_with(|| Arc::new(call));
        thread.mutator.register_finalizer(self.raw());
    }
}

/// Runs the finalizers that are due, unless one is running. Polls do this too.
pub fn run_finalizers() -> Result<(), Thrown> {
    let thread = Thread::current();
    if thread.is_finalizing.replace(true) {
        return Ok(());
    }
    let _done = scopeguard::guard((), |()| thread.is_finalizing.set(false));
    while let Some(object) = thread.mutator.next_finalizable() {
        // SAFETY: the object has been resurrected.
        let kind = unsafe { object.kind() }.header();
        let finalizer = thread.runtime.finalizers.by_kind.lock()[&kind].clone();
        thread.without_suspension(|| finalizer(object))?;
    }
    Ok(())
}

/// Runs every finalizer, also those of objects that are reachable, newest first.
pub fn run_all_finalizers() -> Result<(), Thrown> {
    Thread::current().mutator.queue_all_finalizers();
    run_finalizers()
}

/// From now on, collects every so often from the interpreter. A loop that waits for a finalizer or
/// a weak reference would otherwise never end if its allocations are optimized away, or if each of
/// them finds the object in a register.
pub fn keep_collecting() {
    let runtime = &Thread::current().runtime;
    runtime.finalizers.idle_ticks.store(0, Relaxed);
    runtime.finalizers.timer.call_once(|| {
        let (runtime, mut wait) = (Arc::downgrade(runtime), LEAST_WAIT);
        let tick = |runtime: Arc<Runtime>| {
            runtime.finalizers.wants_collection.store(true, Relaxed);
            runtime.heap.interrupt_all();
            let doublings = runtime.finalizers.idle_ticks.fetch_add(1, Relaxed).min(MAX_DOUBLINGS);
            let pause = runtime.heap.statistics().longest_pause_seconds;
            LEAST_WAIT * (1 << doublings) + Duration::from_secs_f64(pause * WAIT_PER_PAUSE)
        };
        // Without a thread, collections still come with allocation.
        _ = std::thread::Builder::new().name("lagotto-timer".into()).spawn(move || {
            loop {
                std::thread::sleep(wait);
                let Some(runtime) = runtime.upgrade() else { return };
                wait = tick(runtime);
            }
        });
    });
}
