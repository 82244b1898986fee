//! Values, lists of them, and conversions that run no guest code.

use std::borrow::Cow;
use std::io::Write;

use lagotto::{Array, Gc, GuestValue, MapValue, Stage, Text, Thrown, boundary, staged, tag_of};

use self::Value::*;
use crate::coroutine::Thread;
use crate::function::{Closure, Upvalue};
use crate::library::File;
use crate::number;
use crate::place::Place;
use crate::table::{Property, Table};
use crate::text::numeral::{self, Number};

/// Every payload is one word, so a `Result` of a value returns in two registers.
#[derive(Clone, Copy, Stage)]
#[repr(u64)]
pub enum Value {
    Nil,
    False,
    True,
    Int(i64),
    Float(Real),
    Str(Gc<Text>),
    Table(Table),
    Function(Gc<Closure>),
    Thread(Gc<Thread>),
    File(Gc<File>),
    /// In a frame, a captured variable. To a program, what `debug.upvalueid` gives.
    Boxed(Gc<Upvalue>),

    // The rest are never seen by a program.
    /// No results, or no argument.
    Absent,
    /// Any number of results.
    Many(Gc<List>),
    /// A function and its arguments, on their way to the nearest caller that is no tail call.
    TailCall(Gc<List>),
    /// In a watched table.
    Property(Gc<Property>),
    /// In a frame, how far its function has come.
    Place(Gc<Place>),
}

pub type List = Array<Value>;
pub type Outcome = Result<Value, Thrown>;
pub type Done = Result<(), Thrown>;
pub type Made<T> = Result<Gc<T>, Thrown>;

/// The bits of a float. An `f64` payload would keep values out of registers.
#[derive(Clone, Copy, Stage)]
#[repr(transparent)]
pub struct Real(u64);

impl GuestValue for Value {
    const MISSING: Value = Nil;
}

impl MapValue for Value {
    fn can_be_dropped(self) -> bool {
        matches!(self, Table(_) | Function(_) | Thread(_) | File(_))
    }
}

pub const TYPE_NAMES: [&str; 8] =
    ["nil", "boolean", "number", "string", "table", "function", "thread", "userdata"];

#[staged]
impl Real {
    #[inline(always)]
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[staged]
impl Value {
    #[inline(always)]
    pub fn float(number: f64) -> Value {
        Float(Real(number.to_bits()))
    }

    #[inline(always)]
    pub fn boolean(truth: bool) -> Value {
        if truth { True } else { False }
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        matches!(self, Nil)
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        matches!(self, Absent)
    }

    #[inline(always)]
    pub fn is_true(self) -> bool {
        tag_of(self) > tag_of(False)
    }

    #[inline(always)]
    pub fn is_number(self) -> bool {
        matches!(self, Int(_) | Float(_))
    }

    /// Whether it is one value that a program can see.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        tag_of(self) < tag_of(Absent)
    }

    /// Its position in [`TYPE_NAMES`].
    #[inline]
    pub fn type_index(self) -> usize {
        match self {
            Table(_) => 4,
            Str(_) => 3,
            Int(_) | Float(_) => 2,
            Function(_) => 5,
            False | True => 1,
            Thread(_) => 6,
            File(_) | Boxed(_) => 7,
            _ => 0,
        }
    }

    /// How many results it stands for.
    #[inline]
    pub fn count(self) -> usize {
        match self {
            Many(list) => list.elements().len(),
            Absent => 0,
            _ => 1,
        }
    }

    /// One of the results that it stands for, or nil.
    #[inline]
    pub fn nth(self, index: usize) -> Value {
        match self {
            Many(list) => list.elements().get(index).map_or(Nil, |it| it.get()),
            Absent => Nil,
            only if index == 0 => only,
            _ => Nil,
        }
    }

    /// These results, of which the last may be [`Absent`].
    #[inline]
    pub fn pair(first: Value, second: Value) -> Outcome {
        if second.is_absent() {
            return Ok(first);
        }
        let list = Array::new(2, first)?;
        list.elements()[1].set(second);
        Ok(Many(list))
    }

    /// These results, of which the last two may be [`Absent`].
    #[inline]
    pub fn triple(first: Value, second: Value, third: Value) -> Outcome {
        if third.is_absent() {
            return Value::pair(first, second);
        }
        let list = Array::new(3, first)?;
        list.elements()[1].set(second);
        list.elements()[2].set(third);
        Ok(Many(list))
    }

    /// This value, and then `results`.
    #[inline]
    pub fn before(self, results: Value) -> Outcome {
        match results {
            Many(list) if list.elements().len() == 2 => {
                Value::triple(self, results.nth(0), results.nth(1))
            }
            Many(list) => prepend(self, list).map(Many),
            _ => Value::pair(self, results),
        }
    }

    /// Equality without metamethods.
    #[boundary(pure)]
    #[inline]
    pub fn raw_equals(self, other: Value) -> bool {
        match (self, other) {
            (Int(a), Int(b)) => a == b,
            (Str(a), Str(b)) => a.equals(&b),
            (Float(a), Float(b)) => a.get() == b.get(),
            (Int(a), Float(b)) | (Float(b), Int(a)) => number::exact(b.get()) == Some(a),
            (Table(a), Table(b)) => a == b,
            (Function(a), Function(b)) => a == b,
            (Thread(a), Thread(b)) => a == b,
            (File(a), File(b)) => a == b,
            (Boxed(a), Boxed(b)) => a == b,
            _ => tag_of(self) == tag_of(other),
        }
    }

    /// What tells an object from others; zero for what is no object.
    #[boundary(pure)]
    #[inline]
    pub fn identity(self) -> u32 {
        match self {
            Table(table) => table.object.identity(),
            Function(closure) => closure.identity(),
            Thread(thread) => thread.identity(),
            File(file) => file.identity(),
            Boxed(upvalue) => upvalue.identity(),
            _ => 0,
        }
    }
}

#[boundary(leaf)]
fn prepend(first: Value, rest: Gc<List>) -> Result<Gc<List>, Thrown> {
    rest.slice(-1..rest.elements().len() as isize, first)
}

/// The elements of `list`, and then `results`.
#[boundary(leaf)]
pub fn extended(list: Gc<List>, results: Value) -> Result<Gc<List>, Thrown> {
    let length = list.elements().len();
    let whole = list.slice(0..(length + results.count()) as isize, Nil)?;
    for (index, element) in whole.elements()[length..].iter().enumerate() {
        element.set(results.nth(index));
    }
    Ok(whole)
}

/// Joins strings and integers. `None` if there is anything else among them.
#[inline(always)]
pub fn join(values: impl Iterator<Item = Value> + Clone, separator: &[u8]) -> Option<Made<Text>> {
    let mut size = 0;
    for value in values.clone() {
        size += separator.len()
            + match value {
                Str(text) => text.bytes().len(),
                Int(integer) => itoa::Buffer::new().format(integer).len(),
                _ => return None,
            };
    }
    Some(Text::build(size.saturating_sub(separator.len()), |mut room| {
        // The last separator finds no room.
        let mut append =
            |bytes: &[u8]| _ = (!bytes.is_empty()).then(|| Write::write(&mut room, bytes));
        for value in values {
            match value {
                Str(text) => append(text.bytes()),
                Int(integer) => append(itoa::Buffer::new().format(integer).as_bytes()),
                _ => {}
            }
            append(separator);
        }
    }))
}

impl From<Number> for Value {
    fn from(number: Number) -> Value {
        match number {
            Number::Integer(integer) => Int(integer),
            Number::Float(float) => Value::float(float),
        }
    }
}

impl Value {
    /// These results. They must be where the collector finds them.
    pub fn results(values: &[Value]) -> Outcome {
        match *values {
            [] => Ok(Absent),
            [only] => Ok(only),
            _ => Array::from_slice(values).map(Many),
        }
    }

    /// So many results, made one by one.
    #[inline]
    pub fn results_from<E: From<Thrown>>(
        count: usize,
        mut result: impl FnMut(usize) -> Result<Value, E>,
    ) -> Result<Value, E> {
        if count <= 1 {
            return if count == 0 { Ok(Absent) } else { result(0) };
        }
        let list = Array::new(count, Nil)?;
        for (index, element) in list.elements().iter().enumerate() {
            element.set(result(index)?);
        }
        Ok(Many(list))
    }

    pub fn or_nil(self) -> Value {
        if self.is_absent() { Nil } else { self }
    }

    pub fn type_name(self) -> &'static str {
        TYPE_NAMES[self.type_index()]
    }

    /// The number that it is or spells.
    #[inline]
    pub fn to_number(self) -> Option<Value> {
        match self {
            Int(_) | Float(_) => Some(self),
            Str(text) => numeral::parse(text.bytes()).map(Value::from),
            _ => None,
        }
    }

    #[inline]
    pub fn to_float(self) -> Option<f64> {
        number::as_float(self.to_number()?)
    }

    #[inline]
    pub fn to_integer(self) -> Option<i64> {
        number::as_integer(self.to_number()?)
    }

    /// A string or a number, as concatenation converts it.
    #[inline]
    pub fn spelling<'v>(&'v self, digits: &'v mut itoa::Buffer) -> Option<Cow<'v, [u8]>> {
        let mut bytes = Vec::new();
        match self {
            Str(text) => Some(text.bytes().into()),
            Int(integer) => Some(digits.format(*integer).as_bytes().into()),
            _ => self.write_to(&mut bytes).then(|| bytes.into()),
        }
    }

    /// Appends a string or a number, and says whether it was one.
    #[inline]
    pub fn write_to(self, out: &mut Vec<u8>) -> bool {
        match self {
            Str(text) => out.extend_from_slice(text.bytes()),
            Int(integer) => numeral::write_integer(out, integer),
            Float(float) => numeral::write_float(out, float.get()),
            _ => return false,
        }
        true
    }
}
