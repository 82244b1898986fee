//! The ranges of values at one point of the graph, given the tests that dominate it.

use lagotto_ir::{BinaryOp, Block, Cfg, DivideOp, Graph, Node, Value};

use super::interval::{Interval, checked_operation};
use crate::passes::rewrite::positive;
use crate::passes::scoped::Scoped;

/// How many operations deep a range is computed from values that have none yet.
const RANGE_DEPTH: u32 = 6;
/// How many `And`s and `Or`s deep a test is taken apart.
const TEST_DEPTH: u32 = 2;

pub struct Facts<'a> {
    pub graph: &'a mut Graph,
    ranges: Scoped<Value, Interval>,
    /// Pairs of which the first is less, as signed words.
    less: Scoped<(Value, Value), ()>,
}

impl<'a> Facts<'a> {
    pub fn new(graph: &'a mut Graph) -> Self {
        Facts { graph, ranges: Scoped::default(), less: Scoped::default() }
    }

    pub fn enter(&mut self, cfg: &Cfg, block: Block) {
        self.ranges.enter(cfg, block);
        self.less.enter(cfg, block);
    }

    pub fn define(&mut self, value: Value, range: Interval) {
        if range != Interval::FULL {
            self.ranges.insert(value, range);
        }
    }

    pub fn range(&mut self, value: Value) -> Interval {
        self.range_within(value, RANGE_DEPTH)
    }

    pub fn outcome(&mut self, condition: Value) -> Option<bool> {
        self.range(condition).constant().map(|word| word != 0)
    }

    /// Takes the test to have come out so. `None` means that it cannot have.
    pub fn assume(&mut self, condition: Value, holds: bool) -> Option<()> {
        self.assume_within(condition, holds, TEST_DEPTH)
    }

    fn range_within(&mut self, value: Value, depth: u32) -> Interval {
        if let Some(word) = self.graph.constant_of(value) {
            return Interval::only(word as i64);
        }
        if let Some(range) = self.ranges.get(&value) {
            return range;
        }
        let range = match self.graph[value] {
            Node::Load(place) | Node::Exchange { place, .. } => {
                return Interval::of_width(place.width);
            }
            _ if depth == 0 => return Interval::FULL,
            Node::Unary(op, operand) => self.range_within(operand, depth - 1).unary(op),
            Node::Binary(op, left, right) => self.binary(op, left, right, depth - 1),
            Node::Select { then, otherwise, .. } => {
                self.range_within(then, depth - 1).union(self.range_within(otherwise, depth - 1))
            }
            _ => return Interval::FULL,
        };
        // An open test is looked at afresh each time, since later facts may decide it.
        if range != Interval::BOOLEAN {
            self.ranges.insert(value, range);
        }
        range
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value, depth: u32) -> Interval {
        use BinaryOp::*;
        let mut range = |value| self.range_within(value, depth);
        let (a, b) = (range(left), range(right));
        match op {
            Sub if let Some(divisor) = self.graph.as_remainder(left, right) => {
                a.divided(DivideOp::RemainderSigned, self.range_within(divisor, depth))
            }
            Mul if let Some((dividend, _)) = self.graph.as_rounded_down(left, right) => {
                self.range_within(dividend, depth).union(Interval::only(0))
            }
            LtSigned | LtUnsigned
                if (op == LtSigned || a.is_natural()) && self.is_less(left, right, b) =>
            {
                Interval::only(1)
            }
            _ => a.binary(op, b, left == right),
        }
    }

    fn is_less(&self, left: Value, right: Value, right_range: Interval) -> bool {
        let divisor = match self.graph[left] {
            Node::Divide(DivideOp::RemainderSigned | DivideOp::RemainderUnsigned, _, by) => {
                Some(by)
            }
            Node::Binary(BinaryOp::Sub, a, b) => self.graph.as_remainder(a, b),
            _ => None,
        };
        self.less.get(&(left, right)).is_some()
            || (divisor == Some(right) && right_range.is_natural())
    }

    fn assume_within(&mut self, condition: Value, holds: bool, depth: u32) -> Option<()> {
        use BinaryOp::*;
        let (condition, holds) = positive(self.graph, condition, holds);
        self.restrict(condition, Interval::only(holds.into()).exact())?;
        let Node::Binary(op, left, right) = self.graph[condition] else { return Some(()) };
        let (a, b) = (self.range(left), self.range(right));
        match (op, holds) {
            (Eq, true) => self.restrict(left, b.exact()).and(self.restrict(right, a.exact())),
            (Eq, false) if b == Interval::only(a.least) => self.order(right, left, 1),
            (Eq, false) if b == Interval::only(a.most) => self.order(left, right, 1),
            (LtUnsigned, true) if b.is_natural() => {
                self.restrict(left, (0, i128::MAX)).and_then(|_| self.order(left, right, 1))
            }
            (LtSigned, true) => self.order(left, right, 1),
            (LtSigned, false) => self.order(right, left, 0),
            (LtUnsigned, false) if a.union(b).is_natural() => self.order(right, left, 0),
            (And, true) | (Or, false) if depth > 0 && Interval::BOOLEAN.contains(a.union(b)) => {
                self.assume_within(left, holds, depth - 1)?;
                self.assume_within(right, holds, depth - 1)
            }
            (_, false) if let Some(op) = checked_operation(op) => self.fits(op, left, right),
            _ => Some(()),
        }
    }

    /// Takes it that `low + gap <= high`.
    fn order(&mut self, low: Value, high: Value, gap: i128) -> Option<()> {
        let ((least, _), (_, most)) = (self.range(low).exact(), self.range(high).exact());
        if gap > 0 {
            self.less.insert((low, high), ());
        }
        self.restrict(low, (i128::MIN, most - gap))?;
        self.restrict(high, (least + gap, i128::MAX))
    }

    /// Takes it that the operation does not overflow, which bounds its result and some operands.
    fn fits(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<()> {
        let (least, most) = Interval::FULL.exact();
        match (op, self.range(right).constant().map(i128::from)) {
            (BinaryOp::Add, Some(term)) => self.restrict(left, (least - term, most - term))?,
            (BinaryOp::Mul, Some(factor @ 1..)) => {
                self.restrict(left, (least / factor, most / factor))?;
            }
            (BinaryOp::Mul, _) if left == right => {
                self.restrict(left, (-most.isqrt(), most.isqrt()))?;
            }
            _ => {}
        }
        let exact = self.range(left).arithmetic(op, self.range(right), left == right);
        let result = self.graph.binary(op, left, right);
        self.restrict(result, exact)
    }

    fn restrict(&mut self, value: Value, bounds: (i128, i128)) -> Option<()> {
        let before = self.range(value);
        let after = before.intersection(Interval::clamped(bounds)?)?;
        if after != before {
            self.ranges.insert(value, after);
        }
        Some(())
    }
}
