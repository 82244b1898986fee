//! A guest thread: its mutator, its chain of activations, and its polls.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::{MaybeUninit, offset_of};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

use lagotto_heap::Mutator;
use lagotto_ir::machine::Link;
use lagotto_macros::{Stage, boundary, staged};
use lagotto_stage::in_compiled_code;

use crate::function::Target;
use crate::jit::Held;
use crate::{Assumption, Error, Runtime, Thrown, context, run_finalizers};

/// Under stress, one guard in about this many fails.
const STRESS_PERIOD: u32 = 64;

/// The most words that [`with_words`] gives, and so the size of the largest frame.
pub const MAX_WORDS: usize = 1 << 18;

/// What is left of a segment that was taken for a large frame.
const SPARE_STACK: usize = 2 * lagotto_heap::STACK_MARGIN;

const DEEP_STACK: usize = 2 << 20;

thread_local! {
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
}

type TakeError = fn(&Thread) -> Error;

/// Generated code holds its address, and expects the mutator first.
#[repr(C)]
pub struct Thread {
    pub mutator: Mutator,
    pub link: Link,
    pub stress_countdown: Cell<u32>,
    /// See [`thread_word`](crate::raw::thread_word).
    pub guest_words: [Cell<u64>; 2],
    /// The innermost activation.
    pub top: Cell<*const Record>,
    pub runtime: Arc<Runtime>,
    pub thrown: Cell<Option<Error>>,
    /// Set while the error on its way is a value in the mutator's spare words, which it takes out.
    pub take_thrown_value: Cell<Option<TakeError>>,
    /// Compiled frames whose variables have been taken over by [`crate::walk_stack`].
    pub held: RefCell<Vec<Held>>,
    pub compiled_entries: Cell<u64>,
    /// The running coroutine: the type of its values, and its address.
    pub coroutine: Cell<Option<(std::any::TypeId, usize)>>,
    /// How many coroutines are running or waiting for one that they resumed.
    pub coroutine_depth: Cell<u32>,
    pub home: Arc<Home>,
    /// Shared by the threads of one call of [`Runtime::run`].
    pub run_has_ended: Arc<AtomicBool>,
    /// Set when a poll that cannot throw learns of it.
    heap_is_exhausted: Cell<bool>,
    finalizers_are_due: Cell<bool>,
    pub is_finalizing: Cell<bool>,
    pub is_translating: Cell<bool>,
    random: RefCell<fastrand::Rng>,
}

/// The memory of a [`Thread`]. The frames of a suspended coroutine hold that address and those of
/// thread-local variables, so the coroutine keeps the home for the system thread's next run.
pub struct Home {
    system_thread: ThreadId,
    is_occupied: AtomicBool,
    thread: UnsafeCell<MaybeUninit<Thread>>,
}

// SAFETY: only its own system thread touches `thread`, which is empty when the home is dropped.
unsafe impl Send for Home {}
// SAFETY: as above.
unsafe impl Sync for Home {}

#[derive(Default)]
pub struct Homes(parking_lot::Mutex<Vec<Weak<Home>>>);

impl Homes {
    fn occupy(&self) -> Arc<Home> {
        let (mut homes, system_thread) = (self.0.lock(), std::thread::current().id());
        homes.retain(|home| home.strong_count() > 0);
        let mut living = homes.iter().filter_map(Weak::upgrade);
        living
            .find(|it| it.system_thread == system_thread && !it.is_occupied.swap(true, Relaxed))
            .unwrap_or_else(|| {
                let thread = UnsafeCell::new(MaybeUninit::uninit());
                let home = Arc::new(Home { system_thread, is_occupied: true.into(), thread });
                homes.push(Arc::downgrade(&home));
                home
            })
    }
}

/// One link of a thread's chain. It lives on the native stack.
pub struct Record {
    pub parent: *const Record,
    pub kind: RecordKind,
}

pub enum RecordKind {
    Interpreted {
        function: *const Target,
        frame: *mut u64,
    },
    /// Where Rust called generated code, with the link to the generated frames further out.
    Compiled(*const Link),
}

impl Thread {
    pub const LINK_OFFSET: usize = offset_of!(Thread, link);
    pub const STRESS_COUNTDOWN_OFFSET: usize = offset_of!(Thread, stress_countdown);

    /// Runs `guest` as a new thread of `runtime`.
    pub fn enter<R>(
        runtime: &Arc<Runtime>,
        run_has_ended: Arc<AtomicBool>,
        guest: impl FnOnce() -> R,
    ) -> R {
        let home = runtime.homes.occupy();
        let place = home.thread.get().cast::<Thread>();
        // SAFETY: the home was empty, and is this call's alone.
        unsafe { place.write(Thread::new(runtime.clone(), home.clone(), run_has_ended)) };
        let _vacate = scopeguard::guard((), |()| {
            // SAFETY: the thread has stopped running.
            unsafe { place.drop_in_place() };
            home.is_occupied.store(false, Relaxed);
        });
        // SAFETY: it has just been written.
        unsafe { &*place }.run(guest)
    }

    fn new(runtime: Arc<Runtime>, home: Arc<Home>, run_has_ended: Arc<AtomicBool>) -> Thread {
        let thread = Thread {
            mutator: Mutator::new(runtime.heap.clone()),
            link: Link::default(),
            stress_countdown: Cell::new(0),
            guest_words: Default::default(),
            top: Cell::new(ptr::null()),
            thrown: Cell::new(None),
            take_thrown_value: Cell::new(None),
            held: RefCell::default(),
            compiled_entries: Cell::new(0),
            coroutine: Cell::new(None),
            coroutine_depth: Cell::new(0),
            home,
            run_has_ended,
            heap_is_exhausted: Cell::new(false),
            finalizers_are_due: Cell::new(false),
            is_finalizing: Cell::new(false),
            is_translating: Cell::new(false),
            random: RefCell::new(fastrand::Rng::with_seed(runtime.options.seed)),
            runtime,
        };
        thread.restart_stress_countdown();
        thread
    }

    #[inline(always)]
    pub fn current<'a>() -> &'a Thread {
        Thread::try_current().expect("guest code runs inside an engine")
    }

    #[inline(always)]
    pub fn try_current<'a>() -> Option<&'a Thread> {
        // SAFETY: `run` sets the pointer for as long as guest code can ask for it.
        unsafe { CURRENT.get().as_ref() }
    }

    fn run<R>(&self, guest: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(self);
        self.runtime.threads.fetch_add(1, SeqCst);
        let _leave = scopeguard::guard((), |()| {
            CURRENT.set(outer);
            self.runtime.threads.fetch_sub(1, Relaxed);
            self.runtime.statistics.lock().compiled_entries += self.compiled_entries.take();
        });
        self.mutator.interrupt();
        // SAFETY: an outer thread is further up this very stack.
        match unsafe { outer.as_ref() } {
            Some(outer) => outer.mutator.blocking(|| self.mutator.run(guest)),
            None => self.mutator.run(guest),
        }
    }

    /// Runs `inside` with a record on the chain.
    #[inline(always)]
    pub fn with_record<R>(&self, kind: RecordKind, inside: impl FnOnce() -> R) -> R {
        let record = Record { parent: self.top.get(), kind };
        self.top.set(&record);
        // Also in a panic, which a boundary further out may catch.
        let _unlink = scopeguard::guard((), |()| self.top.set(record.parent));
        inside()
    }

    /// Hides the running coroutine from `inside`, which holds something that others need.
    pub fn without_suspension<R>(&self, inside: impl FnOnce() -> R) -> R {
        let _restore = scopeguard::guard(self.coroutine.take(), |it| self.coroutine.set(it));
        inside()
    }

    /// The chain, innermost first.
    pub fn records(&self) -> impl Iterator<Item = &RecordKind> {
        // SAFETY: a record is on the chain only while its native frame lives.
        let follow = |record: *const Record| unsafe { record.as_ref() };
        std::iter::successors(follow(self.top.get()), move |it| follow(it.parent))
            .map(|it| &it.kind)
    }

    /// The innermost function that has a frame in memory, and that frame.
    pub fn innermost_frame(&self) -> Option<(&Target, *mut u64)> {
        self.records().find_map(|record| match *record {
            // SAFETY: the record keeps its function alive.
            RecordKind::Interpreted { function, frame } => Some((unsafe { &*function }, frame)),
            RecordKind::Compiled(_) => None,
        })
    }

    /// Does what has been asked of this thread, and says whether more is left that only the
    /// interpreter can do: throwing, running finalizers, or a collection for their sake.
    pub fn answer_poll(&self) -> bool {
        let (poll, runtime) = (self.mutator.poll(), &self.runtime);
        self.heap_is_exhausted.update(|it| it || poll.exhausted);
        self.finalizers_are_due.update(|it| (it || poll.finalizers) && !self.is_finalizing.get());
        if poll.interrupted {
            runtime.jit.install_finished(self);
        }
        let has_more = self.heap_is_exhausted.get()
            || self.finalizers_are_due.get()
            || runtime.finalizers.wants_collection.load(Relaxed)
            || self.is_cancelled()
            || runtime.interrupted.load(Relaxed);
        if has_more {
            self.mutator.interrupt();
        }
        has_more
    }

    pub fn poll(&self) -> Result<(), Thrown> {
        match self.answer_poll() {
            false => Ok(()),
            true if self.heap_is_exhausted.take() => Err(Thrown::new(Error::HeapExhausted)),
            true if self.is_cancelled() => Err(Thrown::new(Error::Cancelled)),
            true if self.runtime.interrupted.swap(false, Relaxed) => {
                Err(Thrown::new(Error::Interrupted))
            }
            true => {
                if self.runtime.finalizers.wants_collection.swap(false, Relaxed) {
                    self.mutator.collect(true);
                }
                self.finalizers_are_due.set(false);
                run_finalizers()
            }
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.runtime.cancelled.load(Relaxed) || self.run_has_ended.load(Relaxed)
    }

    /// Whether the heap ran out and nothing has been thrown for it, nor will be now.
    pub fn take_exhaustion(&self) -> bool {
        self.answer_poll();
        self.heap_is_exhausted.take()
    }

    pub fn restart_stress_countdown(&self) {
        self.stress_countdown.set(self.random.borrow_mut().u32(1..2 * STRESS_PERIOD));
    }
}

#[staged]
#[intrinsic(Thread)]
#[inline(always)]
pub fn thread_address() -> usize {
    ptr::from_ref(Thread::current()) as usize
}

/// Runs `wait`, which must not touch the heap, while other threads may collect.
pub fn blocking<R>(wait: impl FnOnce() -> R) -> R {
    Thread::current().mutator.blocking(wait)
}

/// Calls check the stack themselves. A language whose trees can be hundreds of nodes deep asks
/// this every hundred levels, and if so goes on through [`on_larger_stack`].
#[staged]
#[inline(always)]
pub fn stack_is_low() -> bool {
    !in_compiled_code() && native_stack_is_low()
}

#[boundary(leaf)]
#[inline(always)]
fn native_stack_is_low() -> bool {
    Thread::current().mutator.stack_is_low()
}

/// Runs `deeper` on a further stack segment, or throws [`Error::StackOverflow`].
pub fn on_larger_stack<R>(deeper: impl FnOnce() -> Result<R, Thrown>) -> Result<R, Thrown> {
    let noting = || {
        if native_stack_is_deep() {
            context::<StackGauge>().has_stayed_shallow.invalidate();
        }
        deeper()
    };
    let result = Thread::current().mutator.grow_stack(noting);
    result.unwrap_or_else(|_| Err(Thrown::new(Error::StackOverflow)))
}

/// Lets a guest make its tail calls as ordinary ones, which inline, and unwind only when a
/// megabyte or two of them have piled up. Get it from [`context`].
#[derive(Default, Stage)]
pub struct StackGauge {
    has_stayed_shallow: Assumption,
}

#[staged]
impl StackGauge {
    /// Free in compiled code, until some stack of the engine has been deep.
    #[inline(always)]
    pub fn is_deep(&self) -> bool {
        !self.has_stayed_shallow.is_valid() && native_stack_is_deep()
    }
}

#[boundary(leaf)]
fn native_stack_is_deep() -> bool {
    Thread::current().mutator.stack_bytes() > DEEP_STACK
}

/// Runs `inside` with zeroed words on the native stack, where the collector finds them.
pub fn with_words<R>(count: usize, inside: impl FnOnce(&mut [u64]) -> R) -> R {
    #[inline(never)]
    fn sized<const N: usize, R>(count: usize, inside: impl FnOnce(&mut [u64]) -> R) -> R {
        assert!(count <= N);
        let mut words = MaybeUninit::<[u64; N]>::uninit();
        let start = words.as_mut_ptr().cast::<u64>();
        // Stale words among the spare ones would keep dead objects alive.
        // SAFETY: `count` is at most `N`, and the words are set before the slice is made.
        inside(unsafe {
            start.write_bytes(0, N.min(count + 1024));
            std::slice::from_raw_parts_mut(start, count)
        })
    }
    match count {
        0..=64 => sized::<64, R>(count, inside),
        65..=1024 => sized::<1024, R>(count, inside),
        _ => {
            // Past the margin that a stack check leaves, a segment of its own makes the room.
            let mutator = &Thread::current().mutator;
            match count {
                ..=0x4000 => mutator
                    .with_stack(0x4000 * 8 + SPARE_STACK, || sized::<0x4000, R>(count, inside)),
                _ => mutator.with_stack(MAX_WORDS * 8 + SPARE_STACK, || {
                    sized::<MAX_WORDS, R>(count, inside)
                }),
            }
        }
    }
}
