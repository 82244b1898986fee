//! Comparisons and the logical operators.

use lagotto::{
    ConditionProfile, Frame, Integer, Span, Stage, Thrown, deoptimize, specialize, staged,
};

use super::arithmetic::Operands;
use super::{Condition, Expression, Operand};
use crate::value::Value::{self, Bool, Function, Int, Null, Record, Str};
use crate::value::{Outcome, type_error};

type Verdict = Result<bool, Thrown>;

macro_rules! comparisons {
    ($($node:ident $cases:ident),*) => {$(
        #[derive(Stage)]
        pub struct $node<'a> {
            operands: Operands<'a>,
            /// `>=`, `>` and `!=` are the negations of these three.
            is_negated: bool,
            cases: $cases,
        }

        impl<'a> $node<'a> {
            pub fn new(operands: Operands<'a>, is_negated: bool) -> Self {
                $node { operands, is_negated, cases: $cases::default() }
            }
        }

        #[staged]
        impl Condition for $node<'_> {
            fn holds(&self, frame: Frame) -> Verdict {
                let (left, right) = (self.operands.left.evaluate(frame)?, self.operands.right.evaluate(frame)?);
                Ok(self.apply(left, right)? != self.is_negated)
            }
        }
    )*};
}

comparisons!(Less LessCases, LessOrEqual LessOrEqualCases, Equal EqualCases);

#[specialize]
impl Less<'_> {
    fn small(Int(a): Value, Int(b): Value) -> bool {
        a < b
    }

    fn big(a: Integer, b: Integer) -> bool {
        a.compare(b).is_lt()
    }

    #[fallback]
    fn mismatch(&self, a: Value, b: Value) -> Verdict {
        Err(self.operands.mismatch("<", a, b))
    }
}

#[specialize]
impl LessOrEqual<'_> {
    fn small(Int(a): Value, Int(b): Value) -> bool {
        a <= b
    }

    fn big(a: Integer, b: Integer) -> bool {
        a.compare(b).is_le()
    }

    #[fallback]
    fn mismatch(&self, a: Value, b: Value) -> Verdict {
        Err(self.operands.mismatch("<=", a, b))
    }
}

#[specialize]
impl Equal<'_> {
    fn small(Int(a): Value, Int(b): Value) -> bool {
        a == b
    }

    fn null(a: Value, Null: Value) -> bool {
        matches!(a, Null)
    }

    fn records(Record(a): Value, Record(b): Value) -> bool {
        a == b
    }

    fn strings(Str(a): Value, Str(b): Value) -> bool {
        a.equals(&b)
    }

    fn booleans(Bool(a): Value, Bool(b): Value) -> bool {
        a == b
    }

    fn functions(Function(a): Value, Function(b): Value) -> bool {
        a == b
    }

    fn big(a: Integer, b: Integer) -> bool {
        a.compare(b).is_eq()
    }

    #[fallback]
    fn different_types(_: Value, _: Value) -> Verdict {
        Ok(false)
    }
}

/// `&&`, whose left side decides if it is false, or `||`.
#[derive(Stage)]
pub struct Logical<'a> {
    pub left: &'a (dyn Condition + 'a),
    pub right: &'a (dyn Condition + 'a),
    pub deciding: bool,
    pub profile: ConditionProfile,
}

#[staged]
impl Condition for Logical<'_> {
    fn holds(&self, frame: Frame) -> Verdict {
        if self.profile.profile(self.left.holds(frame)?) == self.deciding {
            Ok(self.deciding)
        } else {
            self.right.holds(frame)
        }
    }
}

/// Who needs a boolean, for the error if there is none.
#[derive(Clone, Copy, Stage)]
pub struct Demand {
    pub span: Span,
    pub operation: &'static str,
    pub side: Side,
}

#[derive(Clone, Copy, Stage)]
pub enum Side {
    Only,
    Left,
    /// With the value that the left side had.
    Right(bool),
}

/// Any other expression, as a condition.
#[derive(Stage)]
pub struct Truth<'a>(pub Operand<'a>, pub Demand);

#[staged]
impl Condition for Truth<'_> {
    fn holds(&self, frame: Frame) -> Verdict {
        match self.0.evaluate(frame)? {
            Bool(truth) => Ok(truth != 0),
            other => {
                deoptimize();
                Err(outside!(self.1.refuse(other)))
            }
        }
    }
}

impl Demand {
    fn refuse(&self, value: Value) -> Thrown {
        let operands: &[_] = match self.side {
            Side::Only => &[Some(value)],
            Side::Left => &[Some(value), None],
            Side::Right(left) => &[Some(Value::boolean(left)), Some(value)],
        };
        type_error(Some(&self.span), self.operation, operands)
    }
}

/// A condition, as any other expression.
#[derive(Stage)]
pub struct Boolean<C>(pub C);

#[staged]
impl<C: Condition> Expression for Boolean<C> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(Value::boolean(self.0.holds(frame)?))
    }
}
