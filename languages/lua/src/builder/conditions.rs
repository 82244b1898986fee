//! Conditions.

use lagotto::tag_of;

use super::{Builder, Built};
use crate::event::Event;
use crate::nodes::conditions::{Equal, HasTag, Logical, Order};
use crate::nodes::{Condition, Deep, Operand};
use crate::syntax::{BinaryOp, Expr, UnaryOp};
use crate::value::Value;

pub enum Test<'a> {
    Order(Order<'a>),
    Equal(Equal<'a>),
    HasTag(HasTag<'a>),
    Logical(Logical<'a>),
}

/// Evaluates `$result` with `$condition` bound to the node for `$expr`, whatever its type.
macro_rules! with_condition {
    ($builder:ident, $expr:expr, $is_negated:expr, |$condition:ident| $result:expr) => {{
        use $crate::builder::conditions::Test;
        match $builder.test($expr, $is_negated)? {
            Test::Order($condition) => $result,
            Test::Equal($condition) => $result,
            Test::HasTag($condition) => $result,
            Test::Logical($condition) => $result,
        }
    }};
}

pub(super) use with_condition;

impl<'a> HasTag<'a> {
    fn truth(operand: Operand<'a>, is_negated: bool) -> Self {
        HasTag { operand, first: 0, count: 2, is_negated: !is_negated }
    }

    pub fn always() -> Self {
        HasTag::truth(Operand::Constant(Value::True), false)
    }
}

impl<'a, 's> Builder<'a, '_, 's> {
    pub(super) fn test(&mut self, expr: &Expr<'s>, is_negated: bool) -> Built<Test<'a>> {
        use BinaryOp::{And, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
        Ok(match *expr {
            Expr::Unary { op: UnaryOp::Not, operand, .. } => self.test(operand, !is_negated)?,
            Expr::Binary { op, left, right, line }
                if let Less | LessOrEqual | Greater | GreaterOrEqual = op =>
            {
                let or_equal = matches!(op, LessOrEqual | GreaterOrEqual);
                let is_swapped = matches!(op, Greater | GreaterOrEqual);
                let event = if or_equal { Event::LessOrEqual } else { Event::Less };
                let (site, cases) = (self.event_site(line, event, &[])?, Default::default());
                let [left, right] = self.operands_of_one_operation([left, right])?;
                Test::Order(Order { left, right, or_equal, is_swapped, is_negated, cases, site })
            }
            Expr::Binary { op: op @ (BinaryOp::Equal | NotEqual), left, right, line } => {
                let (is_negated, cases) = (is_negated != (op == NotEqual), Default::default());
                match self.operands_of_one_operation([left, right])? {
                    [operand, Operand::Constant(known)] | [Operand::Constant(known), operand]
                        if tag_of(known) <= tag_of(Value::True) =>
                    {
                        Test::HasTag(HasTag { operand, first: tag_of(known), count: 1, is_negated })
                    }
                    [left, right] => {
                        let site = self.event_site(line, Event::Equal, &[])?;
                        Test::Equal(Equal { left, right, is_negated, cases, site })
                    }
                }
            }
            Expr::Binary { op: op @ (And | Or), left, right, .. } => {
                let (left, deciding) =
                    (self.condition(left, is_negated)?, (op == Or) != is_negated);
                let right = self.condition(right, is_negated)?;
                Test::Logical(Logical { left, right, deciding, profile: Default::default() })
            }
            _ => Test::HasTag(HasTag::truth(self.operand(expr)?, is_negated)),
        })
    }

    fn condition(&mut self, expr: &Expr<'s>, is_negated: bool) -> Built<&'a dyn Condition> {
        let arena = self.arena;
        let build = |this: &mut Self| {
            Ok(with_condition!(this, expr, is_negated, |it| arena.node(it) as &dyn Condition))
        };
        let (node, is_deep) = self.nested(build)?;
        Ok(if is_deep { arena.node(Deep(node)) } else { node })
    }
}
