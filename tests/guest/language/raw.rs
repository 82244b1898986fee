//! The nodes that work on untagged numbers, as those of a statically typed guest do.

use lagotto::{Frame, Local, Stage, staged};

use super::nodes::Node;
use super::value::{Outcome, Value};

#[derive(Stage)]
pub enum Integer<'a> {
    Constant(i32),
    Read(Local<i32>),
    Add(&'a Integer<'a>, &'a Integer<'a>),
}

#[staged]
impl Integer<'_> {
    fn compute(&self, frame: Frame) -> i32 {
        match *self {
            Integer::Constant(number) => number,
            Integer::Read(local) => frame.get(local),
            Integer::Add(a, b) => a.compute(frame).wrapping_add(b.compute(frame)),
        }
    }
}

#[derive(Stage)]
pub enum Real<'a> {
    Read(Local<f64>),
    Convert(&'a Integer<'a>),
    Add(&'a Real<'a>, &'a Real<'a>),
    Divide(&'a Real<'a>, &'a Real<'a>),
}

#[staged]
impl Real<'_> {
    fn compute(&self, frame: Frame) -> f64 {
        match *self {
            Real::Read(local) => frame.get(local),
            Real::Convert(integer) => integer.compute(frame) as f64,
            Real::Add(a, b) => a.compute(frame) + b.compute(frame),
            Real::Divide(a, b) => a.compute(frame) / b.compute(frame),
        }
    }
}

#[derive(Stage)]
pub enum Raw<'a> {
    SetInteger(Local<i32>, &'a Integer<'a>),
    SetReal(Local<f64>, &'a Real<'a>),
    Less(&'a Integer<'a>, &'a Integer<'a>),
    Truncate(&'a Real<'a>),
}

#[staged]
impl Node for Raw<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        match *self {
            Raw::SetInteger(local, value) => frame.set(local, value.compute(frame)),
            Raw::SetReal(local, value) => frame.set(local, value.compute(frame)),
            Raw::Less(a, b) => return Ok(Value::truth(a.compute(frame) < b.compute(frame))),
            Raw::Truncate(real) => return Ok(Value::Int(real.compute(frame) as i64)),
        }
        Ok(Value::Nil)
    }
}
