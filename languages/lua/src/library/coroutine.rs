//! `coroutine`

use lagotto::{Gc, Thrown, boundary};

use super::base::{positioned, with_status};
use super::{Arguments, Functions, Maker, Reply, keeping};
use crate::coroutine::{Status, Thread};
use crate::state::State;
use crate::value::Outcome;
use crate::value::Value::{self, False, Function, True};

const FUNCTIONS: Functions = &[
    ("close", close),
    ("create", create),
    ("isyieldable", isyieldable),
    ("resume", |call| Ok(resume(call.lua, thread(call)?, call.from(2)?)?)),
    ("running", running),
    ("status", |call| call.string(status(&*thread(call)?))),
    ("yield", |call| Ok(suspend(call.lua, call.from(1)?)?)),
];

pub fn open(maker: Maker) -> Result<(), Thrown> {
    let wrapped = Function(maker.function("wrapped", wrapped)?);
    let wrap = |call: &Arguments| Ok(keeping(call.kept(0).get(), &[create(call)?])?);
    let coroutine = maker.module("coroutine", FUNCTIONS)?;
    coroutine.set_field("wrap", maker.closure("coroutine.wrap", wrap, &[wrapped])?)
}

fn thread(call: &Arguments) -> Reply<Gc<Thread>> {
    let Value::Thread(thread) = call.get(1) else { return Err(call.mismatch(1, "thread")) };
    Ok(thread)
}

fn create(call: &Arguments) -> Reply {
    Ok(Value::Thread(Thread::new(call.lua, Function(call.function(1)?))?))
}

fn status(thread: &Thread) -> &'static str {
    match thread.status() {
        Status::Fresh | Status::Suspended => "suspended",
        Status::Running => "running",
        Status::Normal => "normal",
        Status::Failed | Status::Dead => "dead",
    }
}

fn close(call: &Arguments) -> Reply {
    let thread = thread(call)?;
    if matches!(thread.status(), Status::Running | Status::Normal) {
        bail!("cannot close a {} coroutine", status(&thread));
    }
    call.lua.close_coroutine(thread)?.map_or(Ok(True), |error| call.results(&[False, error]))
}

fn isyieldable(call: &Arguments) -> Reply {
    let (lua, running) = (call.lua, call.lua.running.get());
    let thread = if call.count() == 0 { running } else { thread(call)? };
    Ok(Value::boolean(if thread == running { lua.can_yield() } else { thread != lua.main }))
}

/// `coroutine.resume`
#[boundary]
#[inline(always)]
pub fn resume(lua: &State, thread: Gc<Thread>, values: Value) -> Outcome {
    with_status(lua.resume(thread, values)?)
}

/// `coroutine.yield`
#[boundary]
#[inline(always)]
pub fn suspend(lua: &State, values: Value) -> Outcome {
    lua.suspend(values)
}

fn running(call: &Arguments) -> Reply {
    let thread = call.lua.running.get();
    call.results(&[Value::Thread(thread), Value::boolean(thread == call.lua.main)])
}

fn wrapped(call: &Arguments) -> Reply {
    let Value::Thread(thread) = call.kept(0).get() else { unreachable!("`wrap` made the closure") };
    Ok(resume_wrapped(call.lua, thread, call.from(1)?)?)
}

/// What `coroutine.wrap` gives.
#[boundary]
#[inline(always)]
pub fn resume_wrapped(lua: &State, thread: Gc<Thread>, values: Value) -> Outcome {
    let was_failed = thread.status() == Status::Failed;
    lua.resume(thread, values)?.or_else(|error| propagate(lua, thread, error, was_failed))
}

#[cold]
fn propagate(lua: &State, thread: Gc<Thread>, mut error: Value, was_failed: bool) -> Outcome {
    if thread.status() == Status::Failed && !was_failed {
        error = lua.close_coroutine(thread)?.unwrap_or(error);
    }
    Err(positioned(lua, error, 1).raise(lua))
}
