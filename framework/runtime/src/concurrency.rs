//! Coroutines and threads of a guest.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use lagotto_heap::{Resumed, Status};
use lagotto_macros::{Stage, boundary};
use lagotto_stage::{Memory, Opaque, Shape, Stage, Tracer};

use crate::jit::Held;
use crate::thread::{Home, Thread, blocking};
use crate::{Error, Field, Function, Gc, GuestValue, Rooted, Runtime, Thrown, throw};

/// Each coroutine has a stack limit of its own, so this is what ends a recursion through them.
const MAX_COROUTINE_DEPTH: u32 = 10_000;

/// How often a thread that waits for another looks whether it has been cancelled.
const CANCELLATION_CHECK: Duration = Duration::from_millis(20);

/// A function that can suspend itself, with a stack of its own.
///
/// It belongs to the system thread that first resumes it, also in later runs of the engine. If it is
/// collected while suspended, the Rust values on its stack are not dropped.
#[derive(Stage)]
pub struct Coroutine<V> {
    stack: Stack,
    function: Gc<Function<V>>,
    /// What is being passed in or out.
    transfer: Field<Result<V, Thrown>>,
}

struct Stack {
    coroutine: lagotto_heap::Coroutine,
    home: OnceLock<Arc<Home>>,
    /// Its held frames, while it is suspended.
    held: RefCell<Vec<Held>>,
}

/// Runs `switch`, which leaves this stack and later comes back, with the thread's chain set aside.
#[inline(always)]
fn keeping_chain<R>(thread: &Thread, switch: impl FnOnce() -> R) -> R {
    let saved = (thread.top.replace(std::ptr::null()), thread.link.clone());
    let _restore = scopeguard::guard(saved, |(top, link)| {
        thread.top.set(top);
        thread.link.restore(&link);
    });
    switch()
}

impl Stack {
    #[inline(always)]
    fn resume(&self, thread: &Thread) {
        let floor = thread.held.borrow().len();
        if !self.held.borrow().is_empty() {
            self.lend_held_frames(thread);
        }
        let _: Resumed = keeping_chain(
            thread,
            #[inline(always)]
            || self.coroutine.resume(&thread.mutator),
        );
        if thread.held.borrow().len() > floor {
            self.take_held_frames(thread, floor);
        }
    }

    #[cold]
    fn lend_held_frames(&self, thread: &Thread) {
        for mut held in self.held.take() {
            held.activate(thread);
            thread.held.borrow_mut().push(held);
        }
    }

    #[cold]
    fn take_held_frames(&self, thread: &Thread, floor: usize) {
        // Leaving the stack has marked this object as written to.
        for mut held in thread.held.borrow_mut().drain(floor..) {
            held.deactivate();
            self.held.borrow_mut().push(held);
        }
    }
}

#[boundary]
impl<V: GuestValue> Coroutine<V> {
    /// The first `resume` gives the function its one argument.
    pub fn new(function: Gc<Function<V>>) -> Gc<Coroutine<V>> {
        let coroutine = lagotto_heap::Coroutine::new(|| {
            let this = Self::running().expect("a coroutine starts by being resumed");
            this.transfer.set(this.receive().and_then(|argument| this.function.call(&[argument])));
        });
        let stack = Stack { coroutine, home: OnceLock::new(), held: RefCell::default() };
        Gc::pinned(Coroutine { stack, function, transfer: Field::new(Ok(V::MISSING)) })
    }

    /// Runs it until it suspends or returns, and gives the value it did that with.
    #[inline(always)]
    pub fn resume(&self, value: V) -> Result<V, Thrown> {
        let (thread, Stack { coroutine, home, .. }) = (Thread::current(), &self.stack);
        if !Arc::ptr_eq(home.get_or_init(|| thread.home.clone()), &thread.home) {
            throw!("cannot resume a coroutine that another thread started");
        }
        if !matches!(coroutine.status(), Status::Fresh | Status::Suspended) {
            throw!("cannot resume a coroutine that is running or has finished");
        }
        let depth = thread.coroutine_depth.get();
        if depth == MAX_COROUTINE_DEPTH || coroutine.reserve_stack(&thread.mutator).is_err() {
            return Err(Thrown::new(Error::StackOverflow));
        }
        self.transfer.set(Ok(value));
        thread.coroutine_depth.set(depth + 1);
        let running = Some((TypeId::of::<V>(), std::ptr::from_ref(self) as usize));
        let _restore = scopeguard::guard(thread.coroutine.replace(running), |outer| {
            thread.coroutine.set(outer);
            thread.coroutine_depth.set(depth);
        });
        self.stack.resume(thread);
        self.receive()
    }

    /// Empties `transfer`, so that it keeps nothing alive.
    #[inline(always)]
    fn receive(&self) -> Result<V, Thrown> {
        let received = self.transfer.get();
        self.transfer.set(Ok(V::MISSING));
        received
    }

    /// Suspends the running coroutine, and gives the value that it is resumed with.
    #[inline(always)]
    pub fn suspend(value: V) -> Result<V, Thrown> {
        let Some(this) = Self::running() else { throw!("cannot suspend outside a coroutine") };
        let thread = Thread::current();
        this.transfer.set(Ok(value));
        keeping_chain(
            thread,
            #[inline(always)]
            || thread.mutator.suspend(),
        );
        this.receive()
    }

    pub fn is_finished(&self) -> bool {
        self.stack.coroutine.status() == Status::Finished
    }

    #[inline(always)]
    pub fn running() -> Option<Gc<Coroutine<V>>> {
        let (_, address) =
            Thread::current().coroutine.get().filter(|it| it.0 == TypeId::of::<V>())?;
        // SAFETY: `resume` set it from such an object, which its own frame keeps alive.
        Some(unsafe { Gc::from_address(address) })
    }
}

// SAFETY: staged code sees nothing of it, and the stack is scanned.
unsafe impl Stage for Stack {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        self.coroutine.trace(tracer.heap);
        self.held.get_mut().iter_mut().for_each(|held| held.trace(tracer));
    }
}

/// Lets any system thread take part in one run of an engine, until that ends.
#[derive(Clone)]
pub struct Entrance {
    runtime: Arc<Runtime>,
    run_has_ended: Arc<AtomicBool>,
}

impl Entrance {
    pub fn current() -> Entrance {
        let Thread { runtime, run_has_ended, .. } = Thread::current();
        Entrance { runtime: runtime.clone(), run_has_ended: run_has_ended.clone() }
    }

    /// Runs `guest` on the calling thread, which may be in the engine already, or be
    /// [`blocking`] there.
    #[inline]
    pub fn enter<R>(&self, guest: impl FnOnce() -> Result<R, Thrown>) -> Result<R, Error> {
        match Thread::try_current().filter(|it| Arc::ptr_eq(&it.runtime, &self.runtime)) {
            Some(thread) => thread.mutator.run(|| guest().map_err(Thrown::catch)),
            None => self.runtime.run_thread(self.run_has_ended.clone(), guest),
        }
    }

    /// Whether the run's threads have been told to end.
    pub fn is_cancelled(&self) -> bool {
        self.runtime.cancelled.load(Relaxed) || self.run_has_ended.load(Relaxed)
    }
}

struct Joinable<V> {
    handle: JoinHandle<Result<Rooted<V>, Error>>,
    /// Disconnects when the thread ends. Unlike the handle, it can be waited for a little at a time.
    running: Receiver<()>,
}

/// A function running in parallel, on the same heap. It is cancelled when the run of the engine
/// that started it ends.
#[derive(Stage)]
pub struct GuestThread<V>(Opaque<parking_lot::Mutex<Option<Joinable<V>>>>);

#[boundary]
impl<V: GuestValue> GuestThread<V> {
    pub fn spawn(function: Gc<Function<V>>, argument: V) -> Result<Gc<GuestThread<V>>, Thrown> {
        let entrance = Entrance::current();
        let (work, (is_running, running)) = (Rooted::new((function, argument)), channel());
        let run = move || {
            let _until_the_end = is_running;
            entrance.enter(|| {
                let (function, argument) = work.get();
                function.call(&[argument]).map(Rooted::new)
            })
        };
        let handle = std::thread::Builder::new().spawn(run).map_err(Thrown::new)?;
        Ok(Gc::pinned(GuestThread(Opaque(Some(Joinable { handle, running }).into()))))
    }

    /// Waits for the function's result. Its error or its panic goes on in this thread.
    pub fn join(&self) -> Result<V, Thrown> {
        let Some(Joinable { handle, running }) = self.0.0.lock().take() else {
            throw!("the thread has been joined already")
        };
        while blocking(|| running.recv_timeout(CANCELLATION_CHECK))
            == Err(RecvTimeoutError::Timeout)
        {
            if Thread::current().is_cancelled() {
                return Err(Thrown::new(Error::Cancelled));
            }
        }
        let outcome =
            blocking(|| handle.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map(|it| it.get()).map_err(Thrown::new)
    }
}
