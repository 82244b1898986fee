//! Coroutines and threads of a guest.

use std::thread::JoinHandle;

use lagotto_heap::{Resumed, Status};
use lagotto_macros::{Stage, boundary};
use lagotto_stage::{Memory, Opaque, Shape, Stage, Tracer};

use crate::thread::{Thread, blocking};
use crate::{Error, Field, Function, Gc, GuestValue, Rooted, Thrown, throw};

/// A function that can suspend itself, with a stack of its own.
#[derive(Stage)]
pub struct Coroutine<V> {
    stack: Stack,
    function: Gc<Function<V>>,
    /// What is being passed in or out.
    transfer: Field<Result<V, Thrown>>,
}

struct Stack(lagotto_heap::Coroutine);

/// Runs `switch`, which leaves this stack and later comes back, with the thread's chain set aside.
fn keeping_chain<R>(thread: &Thread, switch: impl FnOnce() -> R) -> R {
    let saved = (thread.top.replace(std::ptr::null()), thread.link.clone(), thread.held.take());
    let _restore = scopeguard::guard(saved, |(top, link, held)| {
        thread.top.set(top);
        thread.link.exit_frame.set(link.exit_frame.get());
        thread.link.entry_frame.set(link.entry_frame.get());
        thread.held.replace(held);
    });
    switch()
}

#[boundary]
impl<V: GuestValue> Coroutine<V> {
    /// The first `resume` gives the function its one argument.
    pub fn new(function: Gc<Function<V>>) -> Gc<Coroutine<V>> {
        let stack = Stack(lagotto_heap::Coroutine::new(|| {
            let this = Self::running().expect("a coroutine starts by being resumed");
            this.transfer
                .set(this.transfer.get().and_then(|argument| this.function.call(&[argument])));
        }));
        Gc::pinned(Coroutine { stack, function, transfer: Field::new(Ok(V::MISSING)) })
    }

    /// Runs it until it suspends or returns, and gives the value it did that with.
    pub fn resume(&self, value: V) -> Result<V, Thrown> {
        let thread = Thread::current();
        if !matches!(self.stack.0.status(), Status::Fresh | Status::Suspended) {
            throw!("cannot resume a coroutine that is running or has finished");
        }
        self.stack
            .0
            .reserve_stack(&thread.mutator)
            .map_err(|_| Thrown::new(Error::StackOverflow))?;
        self.transfer.set(Ok(value));
        let running = Some((std::any::TypeId::of::<V>(), std::ptr::from_ref(self) as usize));
        let _restore = scopeguard::guard(thread.coroutine.replace(running), |outer| {
            thread.coroutine.set(outer)
        });
        let _: Resumed = keeping_chain(thread, || self.stack.0.resume(&thread.mutator));
        self.transfer.get()
    }

    /// Suspends the running coroutine, and gives the value that it is resumed with.
    pub fn suspend(value: V) -> Result<V, Thrown> {
        let Some(this) = Self::running() else { throw!("cannot suspend outside a coroutine") };
        let thread = Thread::current();
        this.transfer.set(Ok(value));
        keeping_chain(thread, || thread.mutator.suspend());
        this.transfer.get()
    }

    pub fn is_finished(&self) -> bool {
        self.stack.0.status() == Status::Finished
    }

    pub fn running() -> Option<Gc<Coroutine<V>>> {
        let (_, address) =
            Thread::current().coroutine.get().filter(|it| it.0 == std::any::TypeId::of::<V>())?;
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
        self.0.trace(tracer.heap);
    }
}

type Outcome<V> = Result<Rooted<V>, Error>;

/// A function running in parallel, on the same heap.
#[derive(Stage)]
pub struct GuestThread<V>(Opaque<parking_lot::Mutex<Option<JoinHandle<Outcome<V>>>>>);

#[boundary]
impl<V: GuestValue> GuestThread<V> {
    pub fn spawn(function: Gc<Function<V>>, argument: V) -> Result<Gc<GuestThread<V>>, Thrown> {
        let (runtime, work) =
            (Thread::current().runtime.clone(), Rooted::new((function, argument)));
        let run = move || runtime.run(|| work.get().0.call(&[work.get().1]).map(Rooted::new));
        let handle = std::thread::Builder::new().spawn(run).map_err(Thrown::new)?;
        Ok(Gc::pinned(GuestThread(Opaque(Some(handle).into()))))
    }

    /// Waits for the function's result. Its error or its panic goes on in this thread.
    pub fn join(&self) -> Result<V, Thrown> {
        let Some(handle) = self.0.0.lock().take() else {
            throw!("the thread has been joined already")
        };
        let outcome =
            blocking(|| handle.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map(|it| it.get()).map_err(Thrown::new)
    }
}
