//! `while`, `repeat` and the two kinds of `for`.

use lagotto::{
    Blocks, ConditionProfile, Frame, Gc, Label, Local, Loop, Stage, Step, Thrown, boundary, staged,
};

use super::calls::Caller;
use super::statements::{Block, Closer};
use super::variables::{Binding, distribute};
use super::{Condition, Ending, Expression, Flow, Operand, Seen, Site, Statement};
use crate::event::INDEX;
use crate::function::Closure;
use crate::hooks::Stop;
use crate::number::exact;
use crate::table::{Table, WATCHED, WEAK};
use crate::value::Value::{self, Function, Int, Nil};

type Stepped = Result<Step<Flow>, Thrown>;

const TOP: Label = Label(0);

/// What every loop has.
#[derive(Stage)]
pub struct Trips<'a> {
    pub body: Block<'a>,
    /// The line that each trip goes back to.
    pub stop: Stop,
    pub profile: ConditionProfile,
    pub repeat: Loop,
}

#[staged]
impl Trips<'_> {
    /// Runs the body, and says how the loop ends if it does.
    #[inline(always)]
    fn run_body(&self, frame: Frame) -> Result<Option<Flow>, Thrown> {
        Ok(match self.body.run(frame)? {
            Flow::Next => None,
            Flow::Break => Some(Flow::Next),
            flow => Some(flow),
        })
    }

    #[inline(always)]
    fn go_back(&self, frame: Frame, is_new_trip: bool) -> Stepped {
        if self.body.lua.is_hooked() {
            self.stop.reach(frame, is_new_trip)?;
        }
        Ok(if is_new_trip { Step::Goto(TOP) } else { Step::Done(Flow::Next) })
    }
}

/// A `repeat` is one whose condition is true and whose body ends in a `break`.
#[derive(Stage)]
pub struct While<'a, C> {
    pub condition: C,
    pub trips: Trips<'a>,
}

#[staged]
impl<C: Condition> Blocks for While<'_, C> {
    type Output = Flow;

    #[inline(always)]
    fn step(&self, frame: Frame, _: Label) -> Stepped {
        if !self.trips.profile.weigh(self.condition.holds(frame)?) {
            return Ok(Step::Done(Flow::Next));
        }
        match self.trips.run_body(frame)? {
            Some(flow) => Ok(Step::Done(flow)),
            None => self.trips.go_back(frame, true),
        }
    }
}

#[staged]
impl<C: Condition> Statement for While<'_, C> {
    fn run(&self, frame: Frame) -> Ending {
        self.trips.repeat.run(self, frame, TOP)
    }
}

#[derive(Stage)]
pub struct NumericFor<'a> {
    pub start: Operand<'a>,
    pub limit: Operand<'a>,
    pub step: Operand<'a>,
    /// Those three again, as integers or as the bits of floats. The first counts.
    pub registers: [Local<i64>; 3],
    pub binding: Binding,
    pub trips: Trips<'a>,
    pub seen: Seen,
    pub site: Site,
}

/// Whether a loop counts in integers, and its registers.
type Counting = (bool, [i64; 3]);

const INTEGERS: u32 = 1;
const FLOATS: u32 = 2;
const CONVERTED: u32 = 4;
const EMPTY: u32 = 8;

/// The labels of a numeric `for`, which stays with the one that it starts at.
const INTEGER_TRIP: Label = Label(0);
const FLOAT_TRIP: Label = Label(1);

#[staged]
impl Statement for NumericFor<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let (start, limit) = (self.start.evaluate(frame)?, self.limit.evaluate(frame)?);
        let step = self.step.evaluate(frame)?;
        let (is_integer, registers) = match (start, limit, step) {
            (Int(start), Int(limit), Int(step)) if step != 0 => {
                if if step > 0 { start > limit } else { start < limit } {
                    self.seen.enter(EMPTY);
                    return Ok(Flow::Next);
                }
                (true, [start, limit, step])
            }
            _ => {
                self.seen.enter(CONVERTED);
                self.site.enter(frame);
                let converted = self.convert(start, limit, step)?;
                self.site.leave(frame);
                let Some(converted) = converted else { return Ok(Flow::Next) };
                converted
            }
        };
        for index in 0..3 {
            frame.set(self.registers[index], registers[index]);
        }
        let first = if is_integer {
            self.seen.enter(INTEGERS);
            INTEGER_TRIP
        } else {
            self.seen.enter(FLOATS);
            FLOAT_TRIP
        };
        let flow = self.trips.repeat.run(self, frame, first)?;
        for &register in &self.registers {
            frame.set(register, 0);
        }
        Ok(flow)
    }
}

#[staged]
impl Blocks for NumericFor<'_> {
    type Output = Flow;

    #[inline(always)]
    fn step(&self, frame: Frame, at: Label) -> Stepped {
        let [counter, limit, step] = self.registers;
        let (now, is_integer) = (frame.get(counter), at.0 == INTEGER_TRIP.0);
        self.binding.declare(frame, if is_integer { Int(now) } else { Value::float(float(now)) });
        if let Some(flow) = self.trips.run_body(frame)? {
            return Ok(Step::Done(flow));
        }
        let limit = frame.get(limit);
        // A literal step is a constant also in a loop that was entered from the interpreter.
        let step = match self.step {
            Operand::Constant(Int(step)) if is_integer => step,
            _ => frame.get(step),
        };
        let (goes_on, next) = if !is_integer {
            let next = float(now) + float(step);
            let goes_on =
                if float(step) > 0.0 { next <= float(limit) } else { next >= float(limit) };
            (goes_on, next.to_bits() as i64)
        } else if step == 1 {
            (now < limit, now + 1)
        } else if step > 0 {
            ((limit - now) as u64 >= step as u64, now + step)
        } else {
            ((now - limit) as u64 >= step.wrapping_neg() as u64, now + step)
        };
        if !self.trips.profile.weigh(goes_on) {
            return self.trips.go_back(frame, false);
        }
        frame.set(counter, next);
        self.trips.go_back(frame, true)?;
        Ok(Step::Goto(at))
    }
}

#[staged]
#[inline(always)]
fn float(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

#[boundary]
impl NumericFor<'_> {
    /// `None` if it runs no trip.
    fn convert(&self, start: Value, limit: Value, step: Value) -> Result<Option<Counting>, Thrown> {
        let (place, lua) = (Some(&*self.site.place), self.site.place.origin.lua);
        let number = |value: Value, what: &str| {
            let message =
                || format!("bad 'for' {what} (number expected, got {})", lua.type_of(value));
            value.to_float().ok_or_else(|| lua.fail(place, message()))
        };
        let zero_step = || Err(lua.fail(place, "'for' step is zero"));
        if let (Int(start), Int(step)) = (start, step) {
            if step == 0 {
                return zero_step();
            }
            let bound = number(limit, "limit")?;
            let rounded = if step > 0 { bound.floor() } else { bound.ceil() };
            let limit = match limit.to_integer().or(exact(rounded)) {
                Some(limit) => limit,
                None if (bound > 0.0) != (step > 0) => return Ok(None),
                None if step > 0 => i64::MAX,
                None => i64::MIN,
            };
            let runs = if step > 0 { start <= limit } else { start >= limit };
            return Ok(runs.then_some((true, [start, limit, step])));
        }
        let (limit, step) = (number(limit, "limit")?, number(step, "step")?);
        let start = number(start, "initial value")?;
        if step == 0.0 {
            return zero_step();
        }
        let is_empty = if step > 0.0 { limit < start } else { start < limit };
        Ok((!is_empty).then_some((false, [start, limit, step].map(|it| it.to_bits() as i64))))
    }
}

/// `for ... in`. It steps through `pairs` and `ipairs` itself.
#[derive(Stage)]
pub struct GenericFor<'a> {
    /// Sets the four variables below.
    pub setup: &'a (dyn Statement + 'a),
    pub iterator: Local<Value>,
    pub state: Local<Value>,
    pub control: Local<Value>,
    pub closing: Local<Value>,
    /// Where `next` is likely to go on.
    pub position: Local<usize>,
    pub bindings: &'a [Binding],
    pub trips: Trips<'a>,
    pub caller: Caller,
    pub seen: Seen,
    pub site: Site,
    pub closer: Closer,
}

/// The branches below these are those of `distribute`.
const BY_INDEX: u32 = 1 << 4;
const BY_NEXT: u32 = 1 << 5;
const IN_ARRAY: u32 = 1 << 6;
const IN_MAP: u32 = 1 << 7;
const BY_CLOSURE: u32 = 1 << 8;
const BY_OBJECT: u32 = 1 << 9;
const CLOSES: u32 = 1 << 10;
const STARTS_LATE: u32 = 1 << 11;
const ANYWHERE: u32 = 1 << 14;

#[staged]
impl Statement for GenericFor<'_> {
    fn run(&self, frame: Frame) -> Ending {
        self.setup.run(frame)?;
        let closing = frame.get(self.closing);
        if closing.is_true() {
            self.seen.enter(CLOSES);
            self.closer.check(frame, closing)?;
        }
        if !frame.get(self.control).is_nil() && self.is_next(frame.get(self.iterator)) {
            self.seen.enter(STARTS_LATE);
            frame.set(self.position, usize::MAX);
        }
        let mut ending = self.trips.repeat.run(self, frame, TOP);
        if self.seen.has(CLOSES) && closing.is_true() {
            ending = self.closer.finish(frame, closing, ending);
        }
        for local in [self.iterator, self.state, self.control, self.closing] {
            frame.clear(local);
        }
        frame.set(self.position, 0);
        ending
    }
}

#[staged]
impl Blocks for GenericFor<'_> {
    type Output = Flow;

    #[inline(always)]
    fn step(&self, frame: Frame, _: Label) -> Stepped {
        if !self.advance(frame)? {
            return Ok(Step::Done(Flow::Next));
        }
        match self.trips.run_body(frame)? {
            Some(flow) => Ok(Step::Done(flow)),
            None => self.trips.go_back(frame, true),
        }
    }
}

#[staged]
#[inline(always)]
fn is_closure(value: Value, known: Option<Gc<Closure>>) -> bool {
    matches!((value, known), (Function(closure), Some(known)) if closure == known)
}

#[staged]
impl GenericFor<'_> {
    #[inline(always)]
    fn is_next(&self, iterator: Value) -> bool {
        is_closure(iterator, self.trips.body.lua.next.get())
    }

    /// Declares the variables of the next trip, if there is one.
    #[inline(always)]
    fn advance(&self, frame: Frame) -> Result<bool, Thrown> {
        let (iterator, control) = (frame.get(self.iterator), frame.get(self.control));
        if is_closure(iterator, self.trips.body.lua.next_index.get()) {
            self.seen.enter(BY_INDEX);
            if let (Value::Table(table), Int(last)) = (frame.get(self.state), control) {
                let value = table.element(last + 1).unwrap_or(Nil);
                if self.trips.profile.weigh(!value.is_nil()) {
                    return Ok(self.yields(frame, Int(last + 1), value));
                } else if !table.profile(&self.seen).may_handle(INDEX)
                    && table.ends_at(last as usize)
                {
                    return Ok(false);
                }
            }
        } else if self.is_next(iterator) {
            self.seen.enter(BY_NEXT);
            if let Value::Table(table) = frame.get(self.state)
                && let Some((key, value)) = self.next(frame, table, control)
            {
                let goes_on = self.trips.profile.weigh(!key.is_nil());
                return Ok(goes_on && self.yields(frame, key, value));
            }
        }
        self.call(frame, iterator, control)
    }

    #[inline(always)]
    fn yields(&self, frame: Frame, key: Value, value: Value) -> bool {
        frame.set(self.control, key);
        for (index, binding) in self.bindings.iter().enumerate() {
            binding.declare(frame, if index < 2 { [key, value][index] } else { Nil });
        }
        true
    }

    /// `None` is an error, for `next` itself to raise.
    #[inline(always)]
    fn next(&self, frame: Frame, table: Table, control: Value) -> Option<(Value, Value)> {
        let (array, start) = (table.array(), frame.get(self.position));
        let mut position = start;
        while let Some(element) = array.elements().get(position) {
            self.seen.enter(IN_ARRAY);
            position += 1;
            if !element.get().is_nil() {
                frame.set(self.position, position);
                return Some((Int(position as i64), element.get()));
            }
        }
        if start != usize::MAX && table.object.count() == 0 && !table.has_any(WATCHED | WEAK) {
            let Some(map) = table.map() else { return Some((Nil, Nil)) };
            self.seen.enter(IN_MAP);
            while let Some(entry) = map.entries().get(position - array.elements().len()) {
                position += 1;
                if !entry.value.get().is_nil() {
                    frame.set(self.position, position);
                    return Some((entry.key(), entry.value.get()));
                }
            }
            return Some((Nil, Nil));
        }
        self.seen.enter(ANYWHERE);
        let visit = table.next(control, start)?;
        frame.set(self.position, visit.next);
        Some((visit.key, visit.value))
    }

    #[inline(never)]
    fn call(&self, frame: Frame, iterator: Value, control: Value) -> Result<bool, Thrown> {
        let state = frame.get(self.state);
        self.site.enter(frame);
        let results = if let Function(closure) = iterator {
            self.seen.enter(BY_CLOSURE);
            self.caller.site.pass(frame, 1, state);
            self.caller.site.pass(frame, 2, control);
            self.caller.call(frame, closure, 3)?
        } else {
            self.seen.enter(BY_OBJECT);
            let (place, lua) = (&*self.site.place, self.trips.body.lua);
            outside!(lua.call_at(Some(place), iterator, &[state, control]))?
        };
        self.site.leave(frame);
        let first = results.nth(0);
        if !self.trips.profile.weigh(!first.is_nil()) {
            return Ok(false);
        }
        frame.set(self.control, first);
        distribute(frame, results, self.bindings, &self.seen);
        Ok(true)
    }
}
