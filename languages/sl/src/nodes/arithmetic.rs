//! `+`, `-`, `*` and `/`.

use lagotto::{
    Frame, Integer, Span, Stage, Thrown, boundary, deoptimize, specialize, staged, throw,
};

use super::{Expression, Operand};
use crate::value::Value::{self, Int, Str};
use crate::value::{Outcome, type_error};

/// What a binary operator's node has besides its cases.
#[derive(Stage)]
pub struct Operands<'a> {
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub span: Span,
}

#[boundary]
impl Operands<'_> {
    #[cold]
    pub fn mismatch(&self, operator: &str, left: Value, right: Value) -> Thrown {
        type_error(Some(&self.span), operator, &[Some(left), Some(right)])
    }
}

macro_rules! operators {
    ($($node:ident $cases:ident),*) => {$(
        #[derive(Stage)]
        pub struct $node<'a> {
            operands: Operands<'a>,
            cases: $cases,
        }

        impl<'a> $node<'a> {
            pub fn new(operands: Operands<'a>) -> Self {
                $node { operands, cases: $cases::default() }
            }
        }

        #[staged]
        impl Expression for $node<'_> {
            fn evaluate(&self, frame: Frame) -> Outcome {
                self.apply(self.operands.left.evaluate(frame)?, self.operands.right.evaluate(frame)?)
            }
        }
    )*};
}

operators!(Add AddCases, Subtract SubtractCases, Multiply MultiplyCases, Divide DivideCases);

#[specialize]
impl Add<'_> {
    #[rewrite]
    fn small(Int(a): Value, Int(b): Value) -> Option<Value> {
        a.checked_add(b).map(Int)
    }

    fn big(a: Integer, b: Integer) -> Value {
        Value::number(a.plus(b))
    }

    #[guard(matches!(a, Str(_)) || matches!(b, Str(_)))]
    fn strings(a: Value, b: Value) -> Outcome {
        match a.concatenate(b) {
            Ok(text) => Ok(Str(text)),
            Err(thrown) => {
                deoptimize();
                Err(thrown)
            }
        }
    }

    #[fallback]
    fn mismatch(&self, a: Value, b: Value) -> Outcome {
        Err(self.operands.mismatch("+", a, b))
    }
}

#[specialize]
impl Subtract<'_> {
    #[rewrite]
    fn small(Int(a): Value, Int(b): Value) -> Option<Value> {
        a.checked_sub(b).map(Int)
    }

    fn big(a: Integer, b: Integer) -> Value {
        Value::number(a.minus(b))
    }

    #[fallback]
    fn mismatch(&self, a: Value, b: Value) -> Outcome {
        Err(self.operands.mismatch("-", a, b))
    }
}

#[specialize]
impl Multiply<'_> {
    #[rewrite]
    fn small(Int(a): Value, Int(b): Value) -> Option<Value> {
        a.checked_mul(b).map(Int)
    }

    fn big(a: Integer, b: Integer) -> Value {
        Value::number(a.times(b))
    }

    #[fallback]
    fn mismatch(&self, a: Value, b: Value) -> Outcome {
        Err(self.operands.mismatch("*", a, b))
    }
}

#[specialize]
impl Divide<'_> {
    #[rewrite]
    fn small(Int(a): Value, Int(b): Value) -> Option<Value> {
        a.checked_div(b).map(Int)
    }

    fn big(&self, a: Integer, b: Integer) -> Outcome {
        let Some(quotient) = a.over(b) else {
            deoptimize();
            throw!(at self.operands.span, "Division by zero");
        };
        Ok(Value::number(quotient))
    }

    #[fallback]
    fn mismatch(&self, a: Value, b: Value) -> Outcome {
        Err(self.operands.mismatch("/", a, b))
    }
}
