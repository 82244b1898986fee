//! The common cases of the functions that are worth compiling into their callers.
//!
//! Whatever is not handled here, errors included, goes to the function's plain Rust.

use lagotto::{
    Arena, Array, Blueprint, Frame, Function, Gc, Layout, Local, Root, Stage, Text, Thrown, Unit,
    boundary, deoptimize, report_polymorphism, staged,
};

use super::Builtin;
use super::coroutine::{resume, resume_wrapped, suspend};
use crate::error::MAX_PROTECTED;
use crate::event::{COLLECTOR, LENGTH, METATABLE, PAIRS, TO_STRING};
use crate::function::Closure;
use crate::hooks::{CALL, RETURN};
use crate::nodes::Seen;
use crate::nodes::calls::Caller;
use crate::nodes::elements::Measure;
use crate::number::{compare, exact};
use crate::table::WEAK;
use crate::value::Value::{self, Absent, False, Float, Int, Many, Nil, Str, Table, Thread, True};
use crate::value::{List, Made, Outcome, extended};

/// How many arguments arrive outside the array.
const PARAMETERS: usize = 4;

macro_rules! kinds {
    ($($kind:ident $name:literal)*) => {
        #[derive(Clone, Copy, Stage)]
        #[repr(u8)]
        pub enum Kind {
            $($kind),*
        }

        impl Kind {
            pub fn named(name: &str) -> Option<Kind> {
                match name {
                    $($name => Some(Kind::$kind),)*
                    _ => None,
                }
            }
        }
    };
}

// The last three groups take a number, a string and a table.
kinds! {
    Assert "assert" Protect "pcall" RawEqual "rawequal" Select "select" ToNumber "tonumber"
    ToString "tostring" Type "type" Handle "xpcall" Maximum "math.max" Minimum "math.min"
    Character "string.char" Resume "coroutine.resume" Wrapped "wrapped" Yield "coroutine.yield"

    Abs "math.abs" Ceiling "math.ceil" Cosine "math.cos" Exponential "math.exp" Floor "math.floor"
    Logarithm "math.log" Sine "math.sin" SquareRoot "math.sqrt"

    Byte "string.byte" Length "string.len" Substring "string.sub"

    GetMetatable "getmetatable" IndexPairs "ipairs" Pairs "pairs" RawGet "rawget" RawSet "rawset"
    SetMetatable "setmetatable" Insert "table.insert" Remove "table.remove" Unpack "table.unpack"
}

/// `None` leaves the call to plain Rust.
type Attempt = Result<Option<Value>, Thrown>;

#[derive(Stage)]
struct Inline {
    kind: Kind,
    builtin: Builtin,
    closure: Local<Value>,
    parameters: [Local<Value>; PARAMETERS],
    rest: Local<Gc<List>>,
    caller: Caller,
    measure: Measure,
    seen: Seen,
}

/// The branches below these are for numbers of arguments.
const PLAIN: u32 = 1 << 8;
const CAUGHT: u32 = 1 << 9;
const INTEGER: u32 = 1 << 10;
const FLOAT: u32 = 1 << 11;
const ONE_BYTE: u32 = 1 << 12;
const MANY_BYTES: u32 = 1 << 13;

pub fn function(arena: Arena, name: &str, kind: Kind, builtin: Builtin) -> Made<Function<Value>> {
    let (layout, rest) = Layout::variadic(1 + PARAMETERS);
    let mut layout = layout.when_missing(Absent);
    let [closure, parameters @ ..] = [0, 1, 2, 3, 4].map(|it| layout.parameter(it));
    layout.name(closure, "");
    let caller = Caller::new(builtin.lua, layout.arguments(PARAMETERS));
    let (measure, seen) = Default::default();
    let copier = Copier { name: arena.text(name), kind, builtin: builtin.clone() };
    let root = Inline { kind, builtin, closure, parameters, rest, caller, measure, seen };
    let function = arena.function(name, layout, root)?;
    arena.allow_splitting(function, copier);
    Ok(function)
}

#[derive(Stage)]
struct Copier<'a> {
    name: &'a str,
    kind: Kind,
    builtin: Builtin,
}

impl Blueprint<Value> for Copier<'_> {
    fn build(&self) -> Result<Gc<Function<Value>>, Thrown> {
        Unit::build(|arena| function(arena, self.name, self.kind, self.builtin.clone()))
    }
}

#[staged]
impl Root<Value> for Inline {
    fn execute(&self, frame: Frame) -> Outcome {
        self.builtin.report(CALL)?;
        let [a, b, c, d] = self.parameters;
        let (a, b, c, d) = (frame.get(a), frame.get(b), frame.get(c), frame.get(d));
        let results = match self.quickly(frame, [a, b, c, d])? {
            Some(results) => results,
            None => {
                if !self.seen.has(PLAIN) {
                    deoptimize();
                    outside!(report_polymorphism());
                    self.seen.enter(PLAIN);
                }
                let arguments = all_arguments([a, b, c, d], frame.get(self.rest))?;
                self.builtin.call(frame.get(self.closure), arguments)?
            }
        };
        self.builtin.report(RETURN)?;
        Ok(results)
    }
}

#[boundary(leaf)]
fn all_arguments(first: [Value; PARAMETERS], rest: Gc<List>) -> Result<Gc<List>, Thrown> {
    let list = Array::from_slice(&first[..first.iter().take_while(|it| !it.is_absent()).count()])?;
    if rest.elements().is_empty() { Ok(list) } else { extended(list, Many(rest)) }
}

/// `start` is from zero, and the range lies inside the text.
#[boundary(pure)]
fn substring(text: &Text, start: usize, end: usize) -> Option<Gc<Text>> {
    Text::new(&text.bytes()[start..end]).map_err(Thrown::catch).ok()
}

#[staged]
impl Inline {
    #[inline(always)]
    fn quickly(&self, frame: Frame, [a, b, c, d]: [Value; PARAMETERS]) -> Attempt {
        let (lua, more) = (self.builtin.lua, frame.get(self.rest).elements().len());
        Ok(Some(match (self.kind, a) {
            (Kind::Type, _) if a.is_plain() => Str(lua.type_names[a.type_index()]),
            (Kind::Assert, _) if a.is_true() && a.is_plain() && d.is_absent() => {
                Value::triple(a, b, c)?
            }
            (Kind::ToNumber, Int(_) | Float(_)) if b.is_absent() => a,
            (Kind::ToString, Str(_)) if !lua.strings_handle(TO_STRING) => a,
            (Kind::RawEqual, _) if b.is_plain() => Value::boolean(a.raw_equals(b)),
            (Kind::Select, Str(text)) if text.bytes().len() == 1 && text.bytes()[0] == b'#' => {
                Int(b.is_plain() as i64 + c.is_plain() as i64 + d.is_plain() as i64 + more as i64)
            }
            (Kind::Select, Int(1)) if more == 0 => Value::triple(b, c, d)?,
            (Kind::Select, Int(2)) if more == 0 => Value::pair(c, d)?,
            (Kind::Select, Int(3)) if more == 0 => d,
            (Kind::Protect, _) if more == 0 => return self.protect(frame, a, Nil, [b, c, d]),
            (Kind::Handle, _) if matches!(b, Value::Function(_)) && more == 0 => {
                return self.protect(frame, a, b, [c, d, Absent]);
            }
            (Kind::Yield, _) if d.is_absent() => suspend(&*lua, Value::triple(a, b, c)?)?,
            (Kind::Resume, Thread(thread)) if more == 0 => {
                resume(&*lua, thread, Value::triple(b, c, d)?)?
            }
            (Kind::Wrapped, _)
                if d.is_absent()
                    && let Value::Function(closure) = frame.get(self.closure)
                    && let Thread(thread) = closure.upvalues.elements()[0].get().get() =>
            {
                resume_wrapped(&*lua, thread, Value::triple(a, b, c)?)?
            }
            (Kind::Character, Int(byte @ 0..256)) if b.is_absent() => lua.character(byte as u8),
            (Kind::Maximum | Kind::Minimum, _) if d.is_absent() && !b.is_absent() => {
                let best = self.extreme(a, b);
                return Ok(if c.is_absent() { best } else { self.extreme(best.unwrap_or(Nil), c) });
            }
            _ if self.kind as u8 >= Kind::GetMetatable as u8 => {
                return if let Table(table) = a { self.of_table(table, b, c) } else { Ok(None) };
            }
            _ if self.kind as u8 >= Kind::Byte as u8 => {
                return Ok(if let Str(text) = a { self.of_string(text, b, c) } else { None });
            }
            _ if self.kind as u8 >= Kind::Abs as u8 && b.is_absent() => {
                return Ok(self.of_number(a));
            }
            _ => return Ok(None),
        }))
    }

    #[inline(always)]
    fn of_table(&self, table: crate::table::Table, b: Value, c: Value) -> Attempt {
        let (lua, a) = (self.builtin.lua, Table(table.profile(&self.seen)));
        Ok(Some(match (self.kind, b) {
            (Kind::IndexPairs, _) if let Some(step) = lua.next_index.get() => {
                Value::triple(Value::Function(step), a, Int(0))?
            }
            (Kind::Pairs, _)
                if let (Some(next), false) = (lua.next.get(), table.may_handle(PAIRS)) =>
            {
                Value::triple(Value::Function(next), a, Nil)?
            }
            (Kind::GetMetatable, _) if !table.may_handle(METATABLE) => {
                table.metatable().map_or(Nil, Table)
            }
            (Kind::SetMetatable, Table(new))
                if !new.has_any(COLLECTOR)
                    && !table.may_handle(METATABLE)
                    && !table.has_any(WEAK) =>
            {
                table.set_plain_metatable(Some(new));
                a
            }
            (Kind::RawGet, _) if b.is_plain() => table.get(b),
            (Kind::RawSet, Str(_) | Int(_) | Table(_)) if c.is_plain() => {
                table.set(b, c).map(|()| a)?
            }
            (Kind::Insert, _) if b.is_plain() && c.is_absent() && !table.may_handle(LENGTH) => {
                return Ok(self.measure.append(table, b)?.then_some(Absent));
            }
            (Kind::Remove, Absent) if !table.may_handle(LENGTH) => {
                let index = self.measure.of(table);
                return Ok(table.element(index).filter(|_| table.set_element(index, Nil)));
            }
            (Kind::Unpack, Absent) if table.metatable().is_none() => return self.unpack(table),
            _ => return Ok(None),
        }))
    }

    #[inline(never)]
    fn protect(&self, frame: Frame, function: Value, handler: Value, given: [Value; 3]) -> Attempt {
        let (Value::Function(closure), lua) = (function, self.builtin.lua) else { return Ok(None) };
        let (outer, depth) = (lua.handler.get(), lua.activity.protected.get());
        if depth >= MAX_PROTECTED {
            return Ok(None);
        }
        lua.handler.set(handler);
        lua.activity.protected.set(depth + 1);
        let results = match self.call(frame, closure, given) {
            Ok(results) => True.before(results),
            Err(thrown) => {
                self.seen.enter(CAUGHT);
                lua.recover(thrown).and_then(|error| Value::pair(False, error))
            }
        };
        lua.activity.protected.set(depth);
        lua.handler.set(outer);
        results.map(Some)
    }

    #[inline(always)]
    fn call(&self, frame: Frame, closure: Gc<Closure>, arguments: [Value; 3]) -> Outcome {
        for index in 0..3 {
            if arguments[index].is_absent() {
                self.seen.enter(1 << index);
                return self.caller.call(frame, closure, 1 + index);
            }
            self.caller.site.pass(frame, 1 + index, arguments[index]);
        }
        self.seen.enter(1 << 3);
        self.caller.call(frame, closure, 4)
    }

    #[inline]
    fn unpack(&self, table: crate::table::Table) -> Attempt {
        let length = self.measure.of(table);
        if length > 3 || table.map().is_some() {
            return Ok(None);
        }
        let nth =
            |index: i64| if index <= length { table.element(index).unwrap_or(Nil) } else { Absent };
        Value::triple(nth(1), nth(2), nth(3)).map(Some)
    }

    #[inline(always)]
    fn of_string(&self, text: Gc<Text>, b: Value, c: Value) -> Option<Value> {
        let (bytes, lua) = (text.bytes(), self.builtin.lua);
        let length = bytes.len() as i64;
        match (self.kind, b, c) {
            (Kind::Length, ..) => Some(Int(length)),
            (Kind::Byte, Int(index), _)
                if matches!(c, Absent) || matches!(c, Int(end) if end == index) =>
            {
                match bytes.get((index as usize).wrapping_sub(1)) {
                    Some(&byte) => Some(Int(byte as i64)),
                    None => (index >= 0).then_some(Absent),
                }
            }
            (Kind::Byte, Absent, _) => bytes.first().map(|&byte| Int(byte as i64)),
            (Kind::Substring, Int(first), Int(_) | Absent) => {
                let last = if let Int(last) = c { last } else { -1 };
                if first == last
                    && let Some(&byte) = bytes.get((first as usize).wrapping_sub(1))
                {
                    self.seen.enter(ONE_BYTE);
                    return Some(lua.character(byte));
                }
                self.seen.enter(MANY_BYTES);
                let start = if first < 0 { (length + first).max(0) } else { (first - 1).max(0) };
                let end = if last < 0 { length + last + 1 } else { last.min(length) };
                if start >= end {
                    Some(Str(lua.empty_string))
                } else {
                    substring(&*text, start as usize, end as usize).map(Str)
                }
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn extreme(&self, best: Value, other: Value) -> Option<Value> {
        let is_maximum = matches!(self.kind, Kind::Maximum);
        if let (Int(a), Int(b)) = (best, other) {
            self.seen.enter(INTEGER);
            return Some(Int(if is_maximum { a.max(b) } else { a.min(b) }));
        }
        self.seen.enter(FLOAT);
        let (low, high) = if is_maximum { (best, other) } else { (other, best) };
        Some(if compare(low, high, false)? { other } else { best })
    }

    #[inline(always)]
    fn of_number(&self, a: Value) -> Option<Value> {
        let number = match (a, self.kind) {
            (Float(number), _) => {
                self.seen.enter(FLOAT);
                number.get()
            }
            (Int(integer), kind) => {
                self.seen.enter(INTEGER);
                match kind {
                    Kind::Abs => return Some(Int(integer.wrapping_abs())),
                    Kind::Ceiling | Kind::Floor => return Some(a),
                    _ => integer as f64,
                }
            }
            _ => return None,
        };
        Some(Value::float(match self.kind {
            Kind::Ceiling => return exact(number.ceil()).map(Int),
            Kind::Floor => return exact(number.floor()).map(Int),
            Kind::Abs => number.abs(),
            Kind::SquareRoot => number.sqrt(),
            Kind::Sine => number.sin(),
            Kind::Cosine => number.cos(),
            Kind::Exponential => number.exp(),
            _ => number.ln(),
        }))
    }
}
