//! Comparisons and the logical operators.

use lagotto::{ConditionProfile, Frame, Stage, Text, boundary, specialize, staged, tag_of};

use super::{Condition, Expression, Operand, Site, Verdict};
use crate::event::EQUAL;
use crate::number::{compare_float, compare_integer, exact};
use crate::value::Outcome;
use crate::value::Value::{self, Absent, File, Float, Function, Int, Str, Table, True};

/// `<` or `<=`. The other two swap their operands.
#[derive(Stage)]
pub struct Order<'a> {
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub or_equal: bool,
    pub is_swapped: bool,
    pub is_negated: bool,
    pub cases: OrderCases,
    pub site: Site,
}

#[boundary(pure)]
fn precedes(a: &Text, b: &Text, or_equal: bool) -> bool {
    if or_equal { a.bytes() <= b.bytes() } else { a.bytes() < b.bytes() }
}

#[specialize]
impl Order<'_> {
    fn integers(&self, Int(a): Value, Int(b): Value) -> Option<bool> {
        Some(if self.or_equal { a <= b } else { a < b })
    }

    fn floats(&self, Float(a): Value, Float(b): Value) -> Option<bool> {
        Some(if self.or_equal { a.get() <= b.get() } else { a.get() < b.get() })
    }

    fn float_and_integer(&self, Float(a): Value, Int(b): Value) -> Option<bool> {
        Some(compare_float(a.get(), b, self.or_equal))
    }

    fn integer_and_float(&self, Int(a): Value, Float(b): Value) -> Option<bool> {
        Some(compare_integer(a, b.get(), self.or_equal))
    }

    fn strings(&self, Str(a): Value, Str(b): Value) -> Option<bool> {
        Some(precedes(&*a, &*b, self.or_equal))
    }

    #[fallback]
    fn metamethod(_: Value, _: Value) -> Option<bool> {
        None
    }
}

#[staged]
impl Condition for Order<'_> {
    #[inline(always)]
    fn holds(&self, frame: Frame) -> Verdict {
        let (left, right) = (self.left.evaluate(frame)?, self.right.evaluate(frame)?);
        let (a, b) = if self.is_swapped { (right, left) } else { (left, right) };
        let holds = match self.apply(a, b) {
            Some(holds) => holds,
            None => self.site.operate(frame, a, b, Absent)?.is_true(),
        };
        Ok(holds != self.is_negated)
    }
}

#[derive(Stage)]
pub struct Equal<'a> {
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub is_negated: bool,
    pub cases: EqualCases,
    pub site: Site,
}

#[specialize]
impl Equal<'_> {
    fn integers(Int(a): Value, Int(b): Value) -> Option<bool> {
        Some(a == b)
    }

    fn strings(Str(a): Value, Str(b): Value) -> Option<bool> {
        Some(a.equals(&*b))
    }

    #[guard(a == b || !a.may_handle(EQUAL) && !b.may_handle(EQUAL))]
    fn tables(Table(a): Value, Table(b): Value) -> Option<bool> {
        Some(a == b)
    }

    fn floats(Float(a): Value, Float(b): Value) -> Option<bool> {
        Some(a.get() == b.get())
    }

    #[guard(tag_of(a) != tag_of(b) && !(a.is_number() && b.is_number()))]
    fn different_types(a: Value, b: Value) -> Option<bool> {
        Some(false)
    }

    #[guard(tag_of(a) == tag_of(b) && tag_of(a) <= tag_of(True))]
    fn same_constants(a: Value, b: Value) -> Option<bool> {
        Some(true)
    }

    fn float_and_integer(Float(a): Value, Int(b): Value) -> Option<bool> {
        Some(a.get() == b as f64 && exact(a.get()).is_some_and(|a| a == b))
    }

    fn functions(Function(a): Value, Function(b): Value) -> Option<bool> {
        Some(a == b)
    }

    #[fallback]
    fn others(a: Value, b: Value) -> Option<bool> {
        let may_have_metamethod = matches!(a, Table(_) | File(_)) && !a.raw_equals(b);
        (!may_have_metamethod).then(|| a.raw_equals(b))
    }
}

#[staged]
impl Condition for Equal<'_> {
    #[inline(always)]
    fn holds(&self, frame: Frame) -> Verdict {
        let (a, b) = (self.left.evaluate(frame)?, self.right.evaluate(frame)?);
        let holds = match self.apply(a, b) {
            Some(holds) => holds,
            None if tag_of(a) != tag_of(b) => false,
            None => self.site.operate(frame, a, b, Absent)?.is_true(),
        };
        Ok(holds != self.is_negated)
    }
}

/// Whether a value's tag is among the first few: nil, or nil and false. It also tests for `true`.
#[derive(Stage)]
pub struct HasTag<'a> {
    pub operand: Operand<'a>,
    pub first: u64,
    pub count: u64,
    pub is_negated: bool,
}

#[staged]
impl Condition for HasTag<'_> {
    #[inline(always)]
    fn holds(&self, frame: Frame) -> Verdict {
        let tag = tag_of(self.operand.evaluate(frame)?);
        let holds = if self.count == 1 { tag == self.first } else { tag < self.count };
        Ok(holds != self.is_negated)
    }
}

/// `and`, whose left side decides if it is false, or `or`, as a condition.
#[derive(Stage)]
pub struct Logical<'a> {
    pub left: &'a (dyn Condition + 'a),
    pub right: &'a (dyn Condition + 'a),
    pub deciding: bool,
    pub profile: ConditionProfile,
}

#[staged]
impl Condition for Logical<'_> {
    #[inline(always)]
    fn holds(&self, frame: Frame) -> Verdict {
        let left = self.profile.profile(self.left.holds(frame)?);
        if left == self.deciding { Ok(left) } else { self.right.holds(frame) }
    }
}

/// `and` or `or`, as a value.
#[derive(Stage)]
pub struct Choice<'a> {
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub deciding: bool,
    pub profile: ConditionProfile,
}

#[staged]
impl Expression for Choice<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let left = self.left.evaluate(frame)?;
        let truth = self.profile.profile(left.is_true());
        if truth == self.deciding { Ok(left) } else { self.right.evaluate(frame) }
    }
}

/// A condition, as a value.
#[derive(Stage)]
pub struct Boolean<C>(pub C);

#[staged]
impl<C: Condition> Expression for Boolean<C> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(Value::boolean(self.0.holds(frame)?))
    }
}
