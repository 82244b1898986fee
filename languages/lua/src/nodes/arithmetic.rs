//! The operators that give numbers and strings.

use lagotto::{Frame, Gc, Stage, Text, Thrown, boundary, specialize, staged};

use super::constructors::gather;
use super::{Expression, Operand, Seen, Site};
use crate::number::Operator;
use crate::place::Subject;
use crate::value::Value::{self, Absent, Float, Int, Str};
use crate::value::{Outcome, join};

#[derive(Stage)]
pub struct Arithmetic<'a, O> {
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub operator: O,
    pub cases: ArithmeticCases,
    pub site: Site,
}

#[specialize]
impl<O: Operator> Arithmetic<'_, O> {
    #[rewrite]
    fn integers(&self, Int(a): Value, Int(b): Value) -> Option<Value> {
        self.operator.integers(a, b)
    }

    #[rewrite]
    fn floats(&self, Float(a): Value, Float(b): Value) -> Option<Value> {
        self.operator.mixed(Float(a), Float(b))
    }

    #[rewrite]
    fn float_and_integer(&self, Float(a): Value, Int(b): Value) -> Option<Value> {
        self.operator.mixed(Float(a), Int(b))
    }

    #[rewrite]
    fn integer_and_float(&self, Int(a): Value, Float(b): Value) -> Option<Value> {
        self.operator.mixed(Int(a), Float(b))
    }

    #[fallback]
    fn metamethod(_: Value, _: Value) -> Value {
        Absent
    }
}

#[staged]
impl<O: Operator> Expression for Arithmetic<'_, O> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (a, b) = (self.left.evaluate(frame)?, self.right.evaluate(frame)?);
        match self.apply(a, b) {
            Absent => self.site.operate(frame, a, b, Absent),
            result => Ok(result),
        }
    }
}

/// `-` and `~`
#[derive(Stage)]
pub struct Unary<'a> {
    pub operand: Operand<'a>,
    pub is_bitwise: bool,
    pub cases: UnaryCases,
    pub site: Site,
}

#[specialize]
impl Unary<'_> {
    fn integer(&self, Int(a): Value) -> Value {
        Int(if self.is_bitwise { !a } else { a.wrapping_neg() })
    }

    #[guard(!self.is_bitwise)]
    fn float(&self, Float(a): Value) -> Value {
        Value::float(-a.get())
    }

    #[fallback]
    fn metamethod(_: Value) -> Value {
        Absent
    }
}

#[staged]
impl Expression for Unary<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let operand = self.operand.evaluate(frame)?;
        match self.apply(operand) {
            Absent => self.site.operate(frame, operand, operand, Absent),
            result => Ok(result),
        }
    }
}

/// A run of `..`
#[derive(Stage)]
pub struct Concatenation<'a> {
    pub operands: &'a [Operand<'a>],
    pub subjects: &'a [Subject],
    pub seen: Seen,
    pub site: Site,
}

const HANDLED: u32 = 1;

/// `Absent` may follow the operands.
#[boundary(pure)]
fn join_few(values: [Value; 4]) -> Option<Gc<Text>> {
    join(values.iter().copied().take_while(|it| !it.is_absent()), b"")?.map_err(Thrown::catch).ok()
}

#[staged]
impl Expression for Concatenation<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let count = self.operands.len();
        let values = if count > 4 {
            gather(frame, self.operands)?
        } else {
            let (a, b) = (self.operands[0].evaluate(frame)?, self.operands[1].evaluate(frame)?);
            let c = if count > 2 { self.operands[2].evaluate(frame)? } else { Absent };
            let d = if count > 3 { self.operands[3].evaluate(frame)? } else { Absent };
            if let Some(text) = join_few([a, b, c, d]) {
                return Ok(Str(text));
            }
            self.seen.enter(HANDLED);
            outside!(lagotto::Array::from_slice(&[a, b, c, d][..count]))?
        };
        self.site.enter(frame);
        let joined =
            self.site.place.origin.lua.concatenate(&*self.site.place, values, self.subjects)?;
        self.site.leave(frame);
        Ok(joined)
    }
}
