//! Calls.
//!
//! A tail call is made as an ordinary one, so that it can be inlined. Only when the stack has grown
//! deep does it return a [`TailCall`] instead, which unwinds the tail calls below it.

use lagotto::{Arguments, Array, CallSite, Frame, Gc, Stage, Thrown, staged};

use super::fields::Reader;
use super::{Expression, Operand, Seen, Site};
use crate::function::Closure;
use crate::state::State;
use crate::value::Value::{self, Function, Nil, TailCall};
use crate::value::{List, Outcome, extended};

/// The most results of a last argument that are passed one by one.
pub const MAX_SPREAD: usize = 4;

/// The branches below these are for the numbers of results of a last argument.
const LONG_SPREAD: u32 = 1 << 8;
const NO_RESULT: u32 = 1 << 9;
const MANY_RESULTS: u32 = 1 << 10;
const UNWOUND: u32 = 1 << 11;
const CALLABLE: u32 = 1 << 12;
const NOT_CALLABLE: u32 = 1 << 13;

/// Calls closures whose arguments have been passed, from the second on.
#[derive(Stage)]
pub struct Caller {
    pub site: CallSite<Value>,
    pub seen: Seen,
    lua: Gc<State>,
}

impl Caller {
    pub fn new(lua: Gc<State>, room: Arguments<Value>) -> Caller {
        Caller { site: CallSite::new(room), seen: Seen::default(), lua }
    }
}

#[staged]
impl Caller {
    /// `count` includes the closure. The result may be a [`TailCall`].
    #[inline(always)]
    fn start(&self, frame: Frame, closure: Gc<Closure>, count: usize) -> Outcome {
        self.site.pass(frame, 0, Function(closure));
        self.site.call_with(frame, closure.function, self.site.arguments.first(count))
    }

    #[inline(always)]
    fn all(&self, result: Value) -> Outcome {
        let TailCall(call) = result else { return Ok(result) };
        self.seen.enter(UNWOUND);
        self.lua.apply(None, call)
    }

    #[inline(always)]
    fn first(&self, result: Value) -> Outcome {
        if result.is_plain() { Ok(result) } else { self.first_of_many(result) }
    }

    #[inline(never)]
    fn first_of_many(&self, result: Value) -> Outcome {
        if result.is_absent() {
            self.seen.enter(NO_RESULT);
            return Ok(Nil);
        }
        self.seen.enter(MANY_RESULTS);
        Ok(self.all(result)?.nth(0))
    }

    #[inline(always)]
    pub fn call(&self, frame: Frame, closure: Gc<Closure>, count: usize) -> Outcome {
        self.all(self.start(frame, closure, count)?)
    }

    #[inline(always)]
    pub fn call_for_one(&self, frame: Frame, closure: Gc<Closure>, count: usize) -> Outcome {
        self.first(self.start(frame, closure, count)?)
    }

    /// The callee with the arguments that have been passed, which are taken back.
    #[inline(never)]
    fn collect(&self, frame: Frame, callee: Value, count: usize) -> Result<Gc<List>, Thrown> {
        let list = Array::new(count, callee)?;
        for index in 1..count {
            list.elements()[index].set(frame.take(self.site.arguments, index));
        }
        Ok(list)
    }
}

#[derive(Clone, Copy, PartialEq, Stage)]
#[repr(u8)]
pub enum Wanted {
    First,
    All,
    /// All, by a `return` that leaves nothing to close.
    Tail,
}

/// What a call has besides its function and its receiver.
#[derive(Stage)]
pub struct Invocation<'a> {
    pub arguments: &'a [Operand<'a>],
    /// A last argument that gives all its values.
    pub spread: Option<Operand<'a>>,
    pub wanted: Wanted,
    /// Its room is for one more than it passes, which `__call` needs.
    pub caller: Caller,
    pub site: Site,
}

#[staged]
impl Invocation<'_> {
    /// `first` is the index of its first argument.
    #[inline(always)]
    fn run(&self, frame: Frame, callee: Value, first: usize) -> Outcome {
        for (index, argument) in self.arguments.iter().enumerate() {
            self.caller.site.pass(frame, first + index, argument.evaluate(frame)?);
        }
        let count = first + self.arguments.len();
        let result = match &self.spread {
            None => self.start(frame, callee, count)?,
            Some(spread) => self.start_spreading(frame, callee, count, spread.evaluate(frame)?)?,
        };
        let result = match self.wanted {
            Wanted::First => self.caller.first(result)?,
            Wanted::All => self.caller.all(result)?,
            Wanted::Tail => return Ok(result),
        };
        self.site.leave(frame);
        Ok(result)
    }

    #[inline(always)]
    fn start(&self, frame: Frame, callee: Value, count: usize) -> Outcome {
        self.site.enter(frame);
        match callee {
            Function(closure) => self.start_closure(frame, closure, count),
            _ => self.start_object(frame, callee, count),
        }
    }

    #[inline(always)]
    fn start_closure(&self, frame: Frame, closure: Gc<Closure>, count: usize) -> Outcome {
        if matches!(self.wanted, Wanted::Tail)
            && self.caller.lua.gauge.is_deep()
            && closure.prototype.is_some()
        {
            return self.caller.collect(frame, Function(closure), count).map(TailCall);
        }
        self.caller.start(frame, closure, count)
    }

    #[inline(never)]
    fn start_object(&self, frame: Frame, callee: Value, count: usize) -> Outcome {
        let Caller { site, seen, lua } = &self.caller;
        if let Some(handler) = self.site.handlers().of(callee) {
            seen.enter(CALLABLE);
            for index in (1..count).rev() {
                site.pass(frame, index + 1, frame.take(site.arguments, index));
            }
            site.pass(frame, 1, callee);
            return self.start_closure(frame, handler, count + 1);
        }
        seen.enter(NOT_CALLABLE);
        self.start_list(self.caller.collect(frame, callee, count)?, lua)
    }

    #[inline(never)]
    fn start_spreading(&self, frame: Frame, callee: Value, count: usize, rest: Value) -> Outcome {
        let length = if rest.is_plain() { 1 } else { rest.count() };
        for known in 0..MAX_SPREAD + 1 {
            if length == known {
                self.caller.seen.enter(1 << known);
                for index in 0..known {
                    self.caller.site.pass(frame, count + index, rest.nth(index));
                }
                return self.start(frame, callee, count + known);
            }
        }
        self.caller.seen.enter(LONG_SPREAD);
        let list = extended(self.caller.collect(frame, callee, count)?, rest)?;
        self.site.enter(frame);
        self.start_list(list, &self.caller.lua)
    }

    fn start_list(&self, list: Gc<List>, lua: &Gc<State>) -> Outcome {
        if matches!(self.wanted, Wanted::Tail)
            && lua.gauge.is_deep()
            && lua.is_callable(list.elements()[0].get())
        {
            return Ok(TailCall(list));
        }
        lua.apply(Some(&*self.site.place), list)
    }
}

#[lagotto::boundary(leaf)]
impl State {
    fn is_callable(&self, value: Value) -> bool {
        match value {
            Function(closure) => closure.prototype.is_some(),
            _ => !self.metamethod(value, crate::event::Event::Call).is_nil(),
        }
    }
}

#[derive(Stage)]
pub struct Call<'a> {
    pub callee: Operand<'a>,
    pub invocation: Invocation<'a>,
}

#[staged]
impl Expression for Call<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        self.invocation.run(frame, self.callee.evaluate(frame)?, 1)
    }
}

/// `object:name(...)`
#[derive(Stage)]
pub struct MethodCall<'a> {
    pub object: Operand<'a>,
    pub reader: Reader,
    pub invocation: Invocation<'a>,
}

#[staged]
impl Expression for MethodCall<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object = self.object.evaluate(frame)?;
        let method = self.reader.read(frame, object)?;
        self.invocation.caller.site.pass(frame, 1, object);
        self.invocation.run(frame, method, 2)
    }
}
