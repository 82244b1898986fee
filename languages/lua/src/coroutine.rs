//! Coroutines.

use std::cell::{Cell, RefCell};

use lagotto::{
    Coroutine, Field, Frame, Gc, Layout, Local, Opaque, Root, Stage, Thrown, Unit, boundary, staged,
};

use crate::hooks::Hook;
use crate::library::{Arguments, Fault, Reply};
use crate::state::{Activity, State};
use crate::value::Value::{self, Absent, Many, Nil};
use crate::value::{Outcome, extended};

/// Each has a stack of its own, so a recursion through coroutines must end sooner than others.
const MAX_DEPTH: u32 = 200;

/// What a coroutine yielded or returned, or else its error.
type Resumed = Result<Result<Value, Value>, Thrown>;

#[derive(Stage)]
pub struct Thread {
    /// The main thread has none.
    coroutine: Option<Gc<Coroutine<Value>>>,
    state: Opaque<Cell<Status>>,
    /// How many others wait for it while it runs.
    depth: Cell<u32>,
    /// Its function until it starts, and its error once it has failed.
    held: Field<Value>,
    pub hook: Hook,
    request: Opaque<RefCell<Request>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Fresh,
    Suspended,
    Running,
    /// Waiting for a coroutine that it has resumed.
    Normal,
    /// Dead, with an error that `coroutine.close` has yet to give, and perhaps with a stack.
    Failed,
    Dead,
}

/// A function of the debug library. It is told whether there is a stack that it could walk.
type Examiner = fn(&Arguments, bool) -> Reply;

/// Why a stopped coroutine is woken.
#[derive(Default)]
enum Request {
    #[default]
    Resume,
    Close,
    /// To run a function of the debug library on its stack. The fault is the answer to that.
    Examine(Examiner),
    Fault(Fault),
}

impl Thread {
    fn with(coroutine: Option<Gc<Coroutine<Value>>>, status: Status, held: Value) -> Gc<Thread> {
        let (depth, hook, request) = Default::default();
        let (state, held) = (Opaque(Cell::new(status)), Field::new(held));
        Gc::new(Thread { coroutine, state, depth, held, hook, request })
    }

    pub fn main() -> Gc<Thread> {
        Thread::with(None, Status::Running, Nil)
    }

    pub fn new(lua: &State, function: Value) -> Result<Gc<Thread>, Thrown> {
        if lua.starter.get().is_none() {
            let layout = Layout::new(1);
            let root = Starter { lua: State::current(), arguments: layout.parameter(0) };
            lua.starter.set(Unit::build(|arena| arena.function("coroutine", layout, root))?);
        }
        Ok(Thread::with(lua.starter.get().map(Coroutine::new), Status::Fresh, function))
    }

    pub fn status(&self) -> Status {
        self.state.0.get()
    }

    fn set_status(&self, status: Status) {
        self.state.0.set(status);
    }

    fn has_stopped_stack(&self) -> bool {
        matches!(self.status(), Status::Suspended | Status::Failed)
            && self.coroutine.is_some_and(|it| !it.is_finished())
    }
}

#[derive(Stage)]
struct Starter {
    lua: Gc<State>,
    arguments: Local<Value>,
}

#[staged]
impl Root<Value> for Starter {
    fn execute(&self, frame: Frame) -> Outcome {
        start(&*self.lua, frame.get(self.arguments))
    }
}

#[boundary]
fn start(lua: &State, arguments: Value) -> Outcome {
    let thread = lua.running.get();
    let function = thread.held.get();
    thread.held.set(Nil);
    match arguments {
        Absent => lua.call(function, &[]),
        Many(_) => lua.apply(None, extended(lagotto::Array::new(1, function)?, arguments)?),
        only => lua.call(function, &[only]),
    }
}

impl Activity {
    #[inline(always)]
    pub fn take_over(&self, other: &Activity) {
        self.barriers.set(other.barriers.get());
        self.protected.set(other.protected.get());
        self.handlers.set(other.handlers.get());
        self.hook_mask.set(other.hook_mask.get());
        self.is_closing.set(other.is_closing.get());
    }
}

impl State {
    #[inline(always)]
    pub fn can_yield(&self) -> bool {
        self.activity.barriers.get() == 0 && self.running.get() != self.main
    }

    /// Runs `thread` until it stops.
    #[inline(always)]
    pub fn resume(&self, thread: Gc<Thread>, values: Value) -> Resumed {
        let refusal = match thread.status() {
            Status::Fresh | Status::Suspended if self.running.get().depth.get() < MAX_DEPTH => {
                return self.switch_to(thread, values);
            }
            Status::Fresh | Status::Suspended => "C stack overflow",
            Status::Running | Status::Normal => "cannot resume non-suspended coroutine",
            Status::Failed | Status::Dead => "cannot resume dead coroutine",
        };
        self.string(refusal).map(Err)
    }

    #[inline(always)]
    fn switch_to(&self, thread: Gc<Thread>, values: Value) -> Resumed {
        let (outer, handler, activity) =
            (self.running.get(), self.handler.get(), self.activity.clone());
        outer.set_status(Status::Normal);
        thread.set_status(Status::Running);
        thread.depth.set(outer.depth.get() + 1);
        self.running.set(thread);
        self.handler.set(Absent);
        self.activity
            .take_over(&Activity { hook_mask: thread.hook.mask.clone(), ..Default::default() });
        let result = thread.coroutine.expect("the main thread never stops").resume(values);
        let result = match (result, thread.status()) {
            (Ok(values), Status::Suspended) => Ok(Ok(values)),
            (Ok(error), Status::Failed) => Ok(Err(error)),
            (Ok(results), _) => {
                thread.set_status(Status::Dead);
                Ok(Ok(results))
            }
            (Err(thrown), _) => {
                thread.set_status(Status::Failed);
                self.handler.set(Nil);
                self.catch(thrown).inspect(|&error| thread.held.set(error)).map(Err)
            }
        };
        outer.set_status(Status::Running);
        self.running.set(outer);
        self.handler.set(handler);
        self.activity.take_over(&activity);
        result
    }

    /// Gives the values that the running coroutine is resumed with.
    #[inline(always)]
    pub fn suspend(&self, values: Value) -> Outcome {
        if !self.can_yield() {
            let is_main = self.running.get() == self.main;
            let how = if is_main { "from outside a coroutine" } else { "across a C-call boundary" };
            return Err(self.fail(None, format!("attempt to yield {how}")));
        }
        self.stop(Status::Suspended, values, Absent)
    }

    /// Stops the running coroutine with an error. It unwinds only if it is closed.
    pub fn stop_coroutine(&self, error: Value) -> Thrown {
        self.running.get().held.set(error);
        self.stop(Status::Failed, error, error).err().expect("a dead coroutine is never resumed")
    }

    /// If the coroutine is closed meanwhile, it unwinds with `error`.
    #[inline(always)]
    fn stop(&self, status: Status, mut values: Value, error: Value) -> Outcome {
        let (thread, handler) = (self.running.get(), self.handler.get());
        loop {
            thread.set_status(status);
            let received = Coroutine::suspend(values)?;
            self.handler.set(handler);
            if matches!(*thread.request.0.borrow(), Request::Resume) {
                return Ok(received);
            }
            values = self.serve(thread, received, error)?;
        }
    }

    #[cold]
    fn serve(&self, thread: Gc<Thread>, received: Value, error: Value) -> Outcome {
        let (Request::Examine(examine), Many(list)) = (thread.request.0.take(), received) else {
            self.activity.is_closing.set(true);
            return Err(Thrown::value(error));
        };
        let arguments = Arguments { lua: self, closure: Nil, list };
        let reply = self.behind_barrier(|| examine(&arguments, true));
        Ok(reply.map_err(|it| thread.request.0.replace(Request::Fault(it))).unwrap_or(Nil))
    }

    /// Closes the variables of a coroutine that is not running, and gives its error, if any.
    pub fn close_coroutine(&self, thread: Gc<Thread>) -> Result<Option<Value>, Thrown> {
        if thread.has_stopped_stack() {
            if self.running.get().depth.get() >= MAX_DEPTH {
                return self.string("C stack overflow").map(Some);
            }
            thread.request.0.replace(Request::Close);
            _ = self.switch_to(thread, Absent)?;
        }
        let (error, has_failed) = (thread.held.get(), thread.status() == Status::Failed);
        thread.set_status(Status::Dead);
        thread.held.set(Nil);
        Ok((has_failed && !error.is_absent()).then_some(error))
    }

    /// Runs `examine` on the stack of `thread`.
    pub fn examine(&self, thread: Gc<Thread>, arguments: &Arguments, examine: Examiner) -> Reply {
        if !thread.has_stopped_stack() {
            return examine(arguments, thread == self.running.get());
        }
        thread.request.0.replace(Request::Examine(examine));
        let (Ok(values) | Err(values)) = self.switch_to(thread, Many(arguments.list))?;
        match thread.request.0.take() {
            Request::Fault(fault) => Err(fault),
            _ => Ok(values),
        }
    }
}
