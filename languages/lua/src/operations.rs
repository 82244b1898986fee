//! Lua's operations on any values, with their metamethods and errors.
//!
//! The library uses these directly, and nodes when their special cases do not apply. `place` is
//! the node's, and is in its frame.

use lagotto::{Array, Field, Gc, Text, Thrown, Weakness, boundary, keep_collecting};

use crate::event::Event;
use crate::nodes::Verdict;
use crate::number;
use crate::place::{Place, Role, Subject};
use crate::state::State;
use crate::table::{FINALIZABLE, Table};
use crate::value::Value::{self, File, Float, Function, Int, Nil, Str, TailCall};
use crate::value::{Done, List, Outcome, join};

/// A longer chain of `__index`, `__newindex` or `__call` values is taken for a loop.
const MAX_CHAIN: usize = 2000;

/// The most arguments of [`State::call`].
const FEW: usize = 7;

/// Where the operation stands in the source. `None` is in the library.
pub type At<'p> = Option<&'p Place>;

fn subject(place: At, index: usize) -> Subject {
    place.map(|place| place.subject(index)).unwrap_or_default()
}

impl State {
    #[inline]
    pub fn metatable(&self, value: Value) -> Option<Table> {
        match value {
            Value::Table(table) => table.metatable(),
            File(file) => file.metatable.get(),
            _ => self.metatables[value.type_index()].get(),
        }
    }

    /// Nil if there is none.
    #[inline]
    pub fn metamethod(&self, value: Value, event: Event) -> Value {
        match self.metatable(value) {
            Some(table) if table.has_any(event.bit()) => {
                table.get(Str(self.event_keys[event as usize]))
            }
            _ => Nil,
        }
    }

    pub fn set_metatable(&self, value: Value, metatable: Option<Table>) -> Done {
        match value {
            Value::Table(table) => {
                table.set_plain_metatable(metatable);
                let mode = self.metamethod(value, Event::Mode);
                let has = |letter| matches!(mode, Str(mode) if mode.bytes().contains(&letter));
                table.set_weakness(Weakness { keys: has(b'k'), values: has(b'v') })?;
                let has_finalizer = !self.metamethod(value, Event::Gc).is_nil();
                if has_finalizer && !table.has_any(FINALIZABLE) {
                    table.add_flags(FINALIZABLE);
                    table.object.finalize_with(|object| {
                        Table { object }.remove_flags(FINALIZABLE);
                        State::current().finalize(Value::Table(Table { object }))
                    });
                }
                if has_finalizer || !mode.is_nil() {
                    keep_collecting();
                }
            }
            File(file) => file.metatable.set(metatable),
            _ => self.metatables[value.type_index()].set(metatable),
        }
        Ok(())
    }

    /// Calls `__gc`. Its error is only a warning.
    fn finalize(&self, value: Value) -> Done {
        let finalizer = self.metamethod(value, Event::Gc);
        if finalizer.is_nil() || self.settings().exit.is_some_and(|it| !it.closes) {
            return Ok(());
        }
        let outer = self.activity.clone();
        self.activity.take_over(&Default::default());
        self.settings().finalizer = Some(finalizer.identity());
        let result = self.behind_barrier(|| self.protect(Nil, || self.call(finalizer, &[value])));
        self.settings().finalizer = None;
        self.activity.take_over(&outer);
        match result? {
            Ok(_) => {}
            Err(Str(message)) => self.warn(&[b"error in __gc (", message.bytes(), b")"].concat()),
            Err(_) => self.warn(b"error in __gc (error object is not a string)"),
        }
        Ok(())
    }

    /// Gives all the results.
    #[inline]
    pub fn call(&self, function: Value, arguments: &[Value]) -> Outcome {
        self.call_at(None, function, arguments)
    }

    #[inline]
    pub fn call_at(&self, place: At, function: Value, arguments: &[Value]) -> Outcome {
        let mut all = [function; FEW + 1];
        all[1..=arguments.len()].copy_from_slice(arguments);
        let all = &all[..=arguments.len()];
        match function {
            Function(closure) => match closure.function.call(all)? {
                TailCall(call) => self.apply(None, call),
                results => Ok(results),
            },
            _ => self.apply(place, Array::from_slice(all)?),
        }
    }

    fn call_error(&self, place: At, value: Value) -> Thrown {
        let name = place.and_then(Place::callee_name);
        let remark = name.map_or(String::new(), |(kind, name)| format!(" ({kind} '{name}')"));
        let message = format!("attempt to call a {} value", self.type_of(value)) + &{ remark };
        self.fail(place, message)
    }

    /// The metamethod of the first operand that has one.
    fn either(&self, a: Value, b: Value, event: Event) -> Option<Value> {
        [a, b].into_iter().map(|it| self.metamethod(it, event)).find(|it| !it.is_nil())
    }

    /// An arithmetic or bitwise operation. A unary one takes its operand twice.
    pub fn arithmetic(&self, place: At, event: Event, a: Value, b: Value) -> Outcome {
        use number::*;
        let direct = match (event, a) {
            (Event::Add, _) => apply(Add, a, b),
            (Event::Subtract, _) => apply(Subtract, a, b),
            (Event::Multiply, _) => apply(Multiply, a, b),
            (Event::Divide, _) => apply(Divide, a, b),
            (Event::FloorDivide, _) => apply(FloorDivide, a, b),
            (Event::Modulo, _) => apply(Modulo, a, b),
            (Event::Power, _) => apply(Power, a, b),
            (Event::Negate, Int(a)) => Some(Int(a.wrapping_neg())),
            (Event::Negate, Float(a)) => Some(Value::float(-a.get())),
            (Event::BitNot, _) => apply(BitXor, a, Int(-1)),
            _ => None,
        };
        let are_numbers = a.is_number() && b.is_number();
        if let Some(result) = direct {
            return Ok(result);
        } else if are_numbers && !event.is_bitwise() {
            let what = if event == Event::Modulo { "perform 'n%0'" } else { "divide by zero" };
            return Err(self.fail(place, format!("attempt to {what}")));
        } else if let Some(handler) = self.either(a, b, event) {
            return Ok(self.call_at(place, handler, &[a, b])?.nth(0));
        } else if are_numbers {
            let culprit = subject(place, usize::from(a.to_integer().is_some()));
            let message = format!("number{} has no integer representation", culprit.remark());
            return Err(self.fail(place, message));
        }
        let action = ["perform arithmetic on", "perform bitwise operation on"];
        let action = action[usize::from(event.is_bitwise())];
        let index = usize::from(a.is_number());
        Err(self.type_error(place, action, [a, b][index], subject(place, index)))
    }

    pub fn equals(&self, place: At, a: Value, b: Value) -> Verdict {
        let has_events = matches!((a, b), (Value::Table(_), Value::Table(_)) | (File(_), File(_)));
        if !a.raw_equals(b)
            && has_events
            && let Some(handler) = self.either(a, b, Event::Equal)
        {
            return Ok(self.call_at(place, handler, &[a, b])?.nth(0).is_true());
        }
        Ok(a.raw_equals(b))
    }

    /// `event` is `Less` or `LessOrEqual`.
    #[inline]
    pub fn compare(&self, place: At, event: Event, a: Value, b: Value) -> Verdict {
        let or_equal = event == Event::LessOrEqual;
        if let Some(holds) = number::compare(a, b, or_equal) {
            return Ok(holds);
        } else if let (Str(a), Str(b)) = (a, b) {
            return Ok(if or_equal { a.bytes() <= b.bytes() } else { a.bytes() < b.bytes() });
        } else if let Some(handler) = self.either(a, b, event) {
            return Ok(self.call_at(place, handler, &[a, b])?.nth(0).is_true());
        } else if or_equal && let Some(less) = self.either(b, a, Event::Less) {
            // PUC Lua does this too, when it is built as it comes.
            return Ok(!self.call_at(place, less, &[b, a])?.nth(0).is_true());
        }
        let message = match (self.type_of(a), self.type_of(b)) {
            (a, b) if a == b => format!("attempt to compare two {a} values"),
            (a, b) => format!("attempt to compare {a} with {b}"),
        };
        Err(self.fail(place, message))
    }

    pub fn length(&self, place: At, value: Value) -> Outcome {
        match (value, self.metamethod(value, Event::Length)) {
            (Str(text), _) => Ok(Int(text.bytes().len() as i64)),
            (Value::Table(table), Nil) => Ok(Int(table.length())),
            (_, Nil) => Err(self.type_error(place, "get length of", value, subject(place, 0))),
            (_, handler) => Ok(self.call_at(place, handler, &[value, value])?.nth(0)),
        }
    }

    #[inline]
    pub fn index(&self, place: At, mut object: Value, key: Value) -> Outcome {
        for step in 0..MAX_CHAIN {
            if let Value::Table(table) = object
                && let value = table.get(key)
                && !value.is_nil()
            {
                return Ok(value);
            }
            object = match self.metamethod(object, Event::Index) {
                Nil if matches!(object, Value::Table(_)) => return Ok(Nil),
                Nil => return Err(self.index_error(place, object, step)),
                handler @ Function(_) => return Ok(self.call(handler, &[object, key])?.nth(0)),
                next => next,
            };
        }
        Err(self.fail(place, "'__index' chain too long; possible loop"))
    }

    #[inline]
    pub fn assign(&self, place: At, mut object: Value, key: Value, value: Value) -> Done {
        for step in 0..MAX_CHAIN {
            let handler = self.metamethod(object, Event::NewIndex);
            object = match (object, handler) {
                (Value::Table(table), _) if handler.is_nil() || !table.get(key).is_nil() => {
                    return self.raw_assign(place, table, key, value);
                }
                (_, Nil) => return Err(self.index_error(place, object, step)),
                (_, Function(_)) => return self.call(handler, &[object, key, value]).map(drop),
                _ => handler,
            };
        }
        Err(self.fail(place, "'__newindex' chain too long; possible loop"))
    }

    #[inline]
    pub fn raw_assign(&self, place: At, table: Table, key: Value, value: Value) -> Done {
        match key {
            Nil => Err(self.fail(place, "table index is nil")),
            Float(float) if float.get().is_nan() => Err(self.fail(place, "table index is NaN")),
            _ => table.set(key, value),
        }
    }

    fn index_error(&self, place: At, object: Value, step: usize) -> Thrown {
        self.type_error(place, "index", object, subject(place.filter(|_| step == 0), 0))
    }

    /// `tostring`, without a look at `__tostring`.
    pub fn raw_string(&self, value: Value) -> Outcome {
        match value {
            Str(_) => Ok(value),
            Nil => Ok(Str(self.type_names[0])),
            Value::False => self.string("false"),
            Value::True => self.string("true"),
            _ if let Some(bytes) = value.spelling(&mut itoa::Buffer::new()) => self.string(bytes),
            _ => {
                let name = match self.metamethod(value, Event::Name) {
                    Str(name) => name,
                    _ => self.type_names[value.type_index()],
                };
                let address = format!(": {:#010x}", value.identity());
                Text::join(&[name.bytes(), address.as_bytes()]).map(Str)
            }
        }
    }
}

#[boundary]
impl State {
    /// Calls the first of `call` with the rest, and gives all the results.
    pub fn apply(&self, place: At, mut call: Gc<List>) -> Outcome {
        let mut chain = 0;
        loop {
            match call.elements()[0].get() {
                Function(closure) => match closure.function.apply(call)? {
                    TailCall(next) => (call, chain) = (next, 0),
                    results => return Ok(results),
                },
                object => match self.metamethod(object, Event::Call) {
                    Nil => return Err(self.call_error(place, object)),
                    _ if chain == 10 * MAX_CHAIN => return Err(self.fail(place, "stack overflow")),
                    handler => {
                        call = call.slice(-1..call.elements().len() as isize, handler)?;
                        chain += 1;
                    }
                },
            }
        }
    }

    /// The whole of the operation at `place`, on up to three operands.
    pub fn operate(&self, place: &Place, a: Value, b: Value, c: Value) -> Outcome {
        let Role::Event(event) = place.role else { unreachable!("the place is an operation's") };
        let place = Some(place);
        match event {
            Event::Index => self.index(place, a, b),
            Event::NewIndex => self.assign(place, a, b, c).map(|()| Nil),
            Event::Length => self.length(place, a),
            Event::Equal => self.equals(place, a, b).map(Value::boolean),
            Event::Less | Event::LessOrEqual => {
                self.compare(place, event, a, b).map(Value::boolean)
            }
            _ => self.arithmetic(place, event, a, b),
        }
    }

    /// Joins `values` from the right, and spoils the list.
    pub fn concatenate(&self, place: &Place, values: Gc<List>, subjects: &[Subject]) -> Outcome {
        if let Some(text) = join(values.elements().iter().map(Field::get), b"") {
            return text.map(Str);
        }
        let is_text = |value: Value| value.is_number() || matches!(value, Str(_));
        let (mut rest, place) = (values.elements(), Some(place));
        while let [.., left, right] = rest {
            let (a, b, mut count) = (left.get(), right.get(), 2);
            let joined = if is_text(a) && is_text(b) {
                count = rest.iter().rev().take_while(|it| is_text(it.get())).count();
                let mut bytes = Vec::with_capacity(128);
                rest[rest.len() - count..].iter().for_each(|it| _ = it.get().write_to(&mut bytes));
                self.string(bytes)?
            } else if let Some(handler) = self.either(a, b, Event::Concat) {
                self.call_at(place, handler, &[a, b])?.nth(0)
            } else {
                let index = rest.len() - if is_text(a) { 1 } else { 2 };
                let is_original = !is_text(a) || rest.len() == subjects.len();
                let subject = if is_original { subjects[index] } else { Subject::default() };
                return Err(self.type_error(place, "concatenate", rest[index].get(), subject));
            };
            rest = &rest[..=rest.len() - count];
            rest[rest.len() - 1].set(joined);
        }
        Ok(rest[0].get())
    }

    /// Calls `__close` for a variable that has gone out of scope, with the error that made it.
    pub fn close(&self, place: &Place, value: Value, error: Value) -> Done {
        self.call_at(Some(place), self.metamethod(value, Event::Close), &[value, error]).map(drop)
    }

    /// Gives what unwinds from here on: the same error, or that of `__close`.
    pub fn close_after(&self, place: &Place, value: Value, thrown: Thrown) -> Thrown {
        if self.settings().exit.is_some_and(|it| it.closes) {
            let exit = thrown.catch();
            let close = || self.close(place, value, Nil).map(|()| Nil);
            _ = self.protect(Nil, close).map_err(Thrown::catch);
            return Thrown::new(exit);
        }
        let closing = || {
            // `Absent` is `coroutine.close`, which has no error to show.
            let error = self.catch(thrown)?;
            if self.activity.is_closing.replace(false) {
                self.handler.set(Nil);
                let result = self.behind_barrier(|| self.close(place, value, error.or_nil()));
                self.activity.is_closing.set(true);
                result?;
            } else {
                self.close(place, value, error)?;
            }
            Ok(error)
        };
        closing().map_or_else(|thrown| thrown, Thrown::value)
    }
}
