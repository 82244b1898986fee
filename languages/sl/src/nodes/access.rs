//! Variables, properties and calls.

use lagotto::{
    AllocationSite, CallSite, Frame, Gc, Key, Local, Object, PropertyRead, PropertyWrite, Stage,
    Thrown,
};
use lagotto::{deoptimize, staged, throw};

use super::{Expression, Operand};
use crate::program::Binding;
use crate::value::Outcome;
use crate::value::Value::{self, Int, Null, Record, Unset};

#[derive(Stage)]
pub struct Assign<E> {
    pub variable: Local<Value>,
    pub value: E,
}

#[staged]
impl<E: Expression> Expression for Assign<E> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let value = self.value.evaluate(frame)?;
        frame.set(self.variable, value);
        Ok(value)
    }
}

/// Reads a variable whose first assignment may have been skipped by `&&` or `||`.
#[derive(Stage)]
pub struct ReadOrNull(pub Local<Value>);

#[staged]
impl Expression for ReadOrNull {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(match frame.get(self.0) {
            Unset => Null,
            value => value,
        })
    }
}

#[staged]
fn undefined<T>(key: Value) -> Result<T, Thrown> {
    deoptimize();
    throw!("Undefined property: {key}")
}

#[staged]
#[inline(always)]
fn record(object: Value, key: Value) -> Result<Gc<Object<Value>>, Thrown> {
    if let Record(object) = object { Ok(object) } else { undefined(key) }
}

/// No error can be caught, so compiled code need not be ready for one.
#[staged]
#[inline(always)]
fn unless_fatal<T>(result: Result<T, Thrown>) -> Result<T, Thrown> {
    if result.is_err() {
        deoptimize();
    }
    result
}

#[derive(Stage)]
pub struct ReadField<'a> {
    pub object: Operand<'a>,
    pub name: Value,
    pub site: PropertyRead<Value>,
}

#[staged]
impl Expression for ReadField<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object = record(self.object.evaluate(frame)?, self.name)?;
        self.site.read(object).map_or_else(|| undefined(self.name), Ok)
    }
}

#[derive(Stage)]
pub struct WriteField<'a> {
    pub object: Operand<'a>,
    pub name: Value,
    pub value: Operand<'a>,
    pub site: PropertyWrite<Value>,
}

#[staged]
impl Expression for WriteField<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (object, value) = (self.object.evaluate(frame)?, self.value.evaluate(frame)?);
        unless_fatal(self.site.write(record(object, self.name)?, value))?;
        Ok(value)
    }
}

/// `object[key]`, and with a value, `object[key] = value`.
#[derive(Stage)]
pub struct Element<'a> {
    pub object: Operand<'a>,
    pub key: Operand<'a>,
    pub value: Option<Operand<'a>>,
}

#[staged]
impl Expression for Element<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (object, name) = (self.object.evaluate(frame)?, self.key.evaluate(frame)?);
        let value = if let Some(value) = &self.value { Some(value.evaluate(frame)?) } else { None };
        let object = record(object, name)?;
        let key =
            if let Int(index) = name { Key::Index(index) } else { unless_fatal(name.to_key())? };
        match value {
            Some(value) => unless_fatal(object.set(key, value)).map(|()| value),
            None => object.get(key).map_or_else(|| undefined(name), Ok),
        }
    }
}

#[derive(Stage)]
pub struct Call<'a> {
    pub callee: Operand<'a>,
    pub arguments: &'a [Operand<'a>],
    pub site: CallSite<Value>,
}

#[staged]
impl Expression for Call<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let callee = self.callee.evaluate(frame)?;
        for (index, argument) in self.arguments.iter().enumerate() {
            self.site.pass(frame, index, argument.evaluate(frame)?);
        }
        self.site.call(frame, callee.body()?)
    }
}

/// `new()`. Each has an allocation site of its own, for as long as `new` is the builtin.
#[derive(Stage)]
pub struct New<'a> {
    pub binding: Gc<Binding>,
    pub site: AllocationSite<Value>,
    pub call: Call<'a>,
}

#[staged]
impl Expression for New<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        if self.binding.body.get() == self.binding.builtin {
            Ok(Record(self.site.allocate(())))
        } else {
            self.call.evaluate(frame)
        }
    }
}
