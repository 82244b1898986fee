//! What a node does when its operands are not the ones that it knows: it asks their metatables.

use lagotto::{Frame, Gc, Local, Stage, deoptimize, in_compiled_code, staged};

use super::calls::Caller;
use super::lookup::{Lookup, Receiver};
use crate::event::Event;
use crate::function::Closure;
use crate::place::{Place, Role};
use crate::value::Outcome;
use crate::value::Value::{self, Function, Int, Table};

/// A node's place.
#[derive(Clone, Copy, Stage)]
pub struct Site {
    pub place: Gc<Place>,
    /// That of the place's origin, which the interpreter would reach too slowly.
    pub variable: Local<Value>,
}

/// The caches of a place that has needed a metamethod.
#[derive(Stage)]
pub struct Handlers {
    event: Event,
    pub lookup: Lookup,
    caller: Caller,
}

/// The branches of [`Site::operate`], after those of its caller.
const FIRST: u32 = 1 << 16;
const SECOND: u32 = 1 << 17;
const UNCACHED: u32 = 1 << 18;

#[staged]
impl Site {
    /// Lets those who walk the stack see that the function is here.
    #[inline(always)]
    pub fn enter(self, frame: Frame) {
        frame.set(self.variable, Value::Place(self.place));
    }

    /// Keeps compiled code from carrying the place round loops.
    #[inline(always)]
    pub fn leave(self, frame: Frame) {
        if in_compiled_code() && self.place.origin.lua.has_had_no_hook.is_valid() {
            frame.clear(self.variable);
        }
    }

    /// Does the whole operation, and inlines a metamethod that is a function of a table.
    /// `c` is `Absent` unless it is an assignment.
    #[inline(never)]
    pub fn operate(self, frame: Frame, a: Value, b: Value, c: Value) -> Outcome {
        self.enter(frame);
        let handlers = self.handlers();
        let result = match handlers.choose(self, a, b) {
            Some(handler) => {
                handlers.caller.site.pass(frame, 1, a);
                handlers.caller.site.pass(frame, 2, b);
                if c.is_absent() {
                    handlers.caller.call_for_one(frame, handler, 3)?
                } else {
                    handlers.caller.site.pass(frame, 3, c);
                    handlers.caller.call_for_one(frame, handler, 4)?
                }
            }
            None => {
                handlers.caller.seen.enter(UNCACHED);
                self.place.origin.lua.operate(&*self.place, a, b, c)?
            }
        };
        self.leave(frame);
        Ok(result)
    }

    /// The same with no cache, which is right for any operands.
    #[inline(always)]
    pub fn operate_plainly(self, frame: Frame, a: Value, b: Value, c: Value) -> Outcome {
        self.enter(frame);
        let result = self.place.origin.lua.operate(&*self.place, a, b, c)?;
        self.leave(frame);
        Ok(result)
    }

    #[inline(always)]
    pub fn handlers(self) -> Gc<Handlers> {
        if let Some(handlers) = self.place.handlers.get() {
            return handlers;
        }
        deoptimize();
        self.make_handlers()
    }

    #[boundary(leaf)]
    #[cold]
    fn make_handlers(self) -> Gc<Handlers> {
        let origin = self.place.origin;
        let event = if let Role::Event(event) = self.place.role { event } else { Event::Call };
        let lookup = Lookup::new(origin.lua.event_keys[event as usize], Receiver::Any);
        let caller = Caller::new(origin.lua, origin.scratch);
        let handlers = Gc::new(Handlers { event, lookup, caller });
        self.place.handlers.set(Some(handlers));
        handlers
    }
}

#[staged]
impl Handlers {
    /// The metamethod of a table, if it is a function.
    #[inline]
    pub fn of(&self, operand: Value) -> Option<Gc<Closure>> {
        let Table(table) = operand else { return None };
        let Function(handler) = self.lookup.own(table.metatable()?) else { return None };
        Some(handler)
    }

    #[inline]
    fn choose(&self, site: Site, a: Value, b: Value) -> Option<Gc<Closure>> {
        let is_access = self.event == Event::Index || self.event == Event::NewIndex;
        let operand = if !is_access && a.is_number() {
            self.caller.seen.enter(SECOND);
            if site.place.origin.lua.metatables[Int(0).type_index()].get().is_some() {
                return None;
            }
            b
        } else {
            self.caller.seen.enter(FIRST);
            a
        };
        self.of(operand)
    }
}
