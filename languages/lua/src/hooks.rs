//! The hooks of `debug.sethook`. They cost compiled code nothing until one is first set.
//!
//! Lines and counts go by statements, since there are no instructions.

use std::cell::Cell;

use lagotto::{Field, Frame, Gc, Stage, Thrown, boundary, staged};

use crate::place::{Origin, Place, Role, Scope};
use crate::stack;
use crate::state::State;
use crate::syntax::Line;
use crate::value::Value::{self, Int, Nil};

pub const CALL: u8 = 1;
pub const RETURN: u8 = 2;
pub const LINE: u8 = 4;
pub const COUNT: u8 = 8;

#[derive(Stage)]
pub struct Hook {
    pub function: Field<Value>,
    pub mask: Cell<u8>,
    pub count: Cell<i64>,
    pub countdown: Cell<i64>,
    pub is_running: Cell<bool>,
    /// Whether the last function to return was one of Lua's, as against the library's.
    was_lua: Cell<bool>,
}

impl Default for Hook {
    fn default() -> Hook {
        let (mask, count, countdown, is_running, was_lua) = Default::default();
        Hook { function: Field::new(Nil), mask, count, countdown, is_running, was_lua }
    }
}

/// Where a hook may be called.
#[derive(Clone, Copy, Stage)]
pub struct Stop {
    pub origin: Gc<Origin>,
    pub scope: Option<Gc<Scope>>,
    /// Zero if there is no event here.
    pub line: Line,
}

#[staged]
impl Stop {
    /// A line is reported when it differs from the last, or `is_new_trip` round a loop.
    #[cold]
    pub fn reach(&self, frame: Frame, is_new_trip: bool) -> Result<(), Thrown> {
        if self.line == 0 {
            return Ok(());
        }
        let last = frame.get(self.origin.variable);
        frame.set(self.origin.variable, self.place());
        self.report_line(last, is_new_trip)
    }

    #[cold]
    pub fn enter(&self, frame: Frame) -> Result<(), Thrown> {
        frame.set(self.origin.variable, self.place());
        self.origin.lua.report(CALL)?;
        frame.clear(self.origin.variable);
        Ok(())
    }

    #[cold]
    pub fn leave(&self, frame: Frame) -> Result<(), Thrown> {
        let last = frame.get(self.origin.variable);
        if !is_tail_call(last) {
            frame.set(self.origin.variable, self.place_like(last));
            self.origin.lua.report(RETURN)?;
        }
        Ok(())
    }

    #[boundary(leaf)]
    fn place(&self) -> Value {
        Value::Place(Gc::new(Place::new(self.origin, self.line, self.scope, Role::Hook)))
    }

    #[boundary(leaf)]
    fn place_like(&self, last: Value) -> Value {
        let Value::Place(last) = last else { return self.place() };
        Stop { line: last.line, scope: last.scope, ..*self }.place()
    }

    #[boundary]
    fn report_line(&self, last: Value, is_new_trip: bool) -> Result<(), Thrown> {
        let (lua, thread) = (self.origin.lua, self.origin.lua.running.get());
        if lua.activity.hook_mask.get() & COUNT != 0 {
            thread.hook.countdown.update(|left| left - 1);
            if thread.hook.countdown.get() <= 0 {
                thread.hook.countdown.set(thread.hook.count.get());
                lua.call_hook("count", Nil)?;
            }
        }
        let is_same = matches!(last, Value::Place(last) if last.line == self.line);
        if lua.activity.hook_mask.get() & LINE != 0 && (is_new_trip || !is_same) {
            let is_stripped = self.origin.chunk.is_stripped;
            lua.call_hook("line", if is_stripped { Nil } else { Int(self.line.into()) })?;
        }
        Ok(())
    }
}

/// A function that another of Lua's has replaced by a tail call does not return.
#[boundary(leaf)]
fn is_tail_call(last: Value) -> bool {
    matches!(last, Value::Place(place) if place.role == Role::TailCall && place.origin.lua.running.get().hook.was_lua.get())
}

#[boundary]
impl State {
    /// Tells the hook, if it asked, of the [`CALL`] or [`RETURN`] of the running function.
    #[cold]
    pub fn report(&self, event: u8) -> Result<(), Thrown> {
        if event == RETURN {
            let is_lua = stack::level(0).is_some_and(|it| it.closure.prototype.is_some());
            self.running.get().hook.was_lua.set(is_lua);
        }
        let is_tail_call = || stack::level(0).is_some_and(|it| it.is_tail_call);
        match self.activity.hook_mask.get() & event {
            RETURN => self.call_hook("return", Nil),
            CALL => self.call_hook(if is_tail_call() { "tail call" } else { "call" }, Nil),
            _ => Ok(()),
        }
    }
}

impl State {
    fn call_hook(&self, event: &str, line: Value) -> Result<(), Thrown> {
        let (thread, event) = (self.running.get(), self.string(event)?);
        self.activity.hook_mask.set(0);
        thread.hook.is_running.set(true);
        let result = self.behind_barrier(|| self.call(thread.hook.function.get(), &[event, line]));
        thread.hook.is_running.set(false);
        self.activity.hook_mask.set(thread.hook.mask.get());
        result.map(drop)
    }
}
