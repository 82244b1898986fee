//! Intervals of signed words, and what each operation makes of them.

use lagotto_ir::{BinaryOp, DivideOp, UnaryOp, Width};

/// Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub least: i64,
    pub most: i64,
}

/// The bounds of a result computed without wrapping.
type Exact = (i128, i128);

impl Interval {
    pub const FULL: Interval = Interval { least: i64::MIN, most: i64::MAX };
    pub const BOOLEAN: Interval = Interval { least: 0, most: 1 };

    pub fn only(word: i64) -> Interval {
        Interval { least: word, most: word }
    }

    /// The words within these bounds, if there are any.
    pub fn clamped((least, most): Exact) -> Option<Interval> {
        let (least, most) = (least.max(i64::MIN.into()), most.min(i64::MAX.into()));
        (least <= most).then_some(Interval { least: least as i64, most: most as i64 })
    }

    pub fn of_width(width: Width) -> Interval {
        let ones = u64::MAX >> (64 - 8 * width.bytes());
        match width.extend(ones) {
            u64::MAX => Interval { least: !(ones / 2) as i64, most: (ones / 2) as i64 },
            _ => Interval { least: 0, most: ones as i64 },
        }
    }

    pub fn constant(self) -> Option<i64> {
        (self.least == self.most).then_some(self.least)
    }

    pub fn is_natural(self) -> bool {
        self.least >= 0
    }

    pub fn contains(self, other: Interval) -> bool {
        self.union(other) == self
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    pub fn intersection(self, other: Interval) -> Option<Interval> {
        Self::clamped((self.least.max(other.least).into(), self.most.min(other.most).into()))
    }

    /// The union, with each bound that moved sent far enough that it can move only a few times.
    pub fn widened(self, other: Interval) -> Interval {
        let step = [0, -1].into_iter().find(|&step| step <= other.least).unwrap_or(i64::MIN);
        Interval {
            least: if other.least < self.least { step } else { self.least },
            most: if other.most > self.most { i64::MAX } else { self.most },
        }
    }

    pub fn exact(self) -> Exact {
        (self.least.into(), self.most.into())
    }

    fn magnitude(self) -> i128 {
        i128::from(self.least).abs().max(i128::from(self.most).abs())
    }

    /// The bounds themselves if the result cannot wrap.
    fn wrapped(exact: Exact) -> Interval {
        Self::clamped(exact).filter(|fitted| fitted.exact() == exact).unwrap_or(Self::FULL)
    }

    /// The bounds of a function that is monotonic in each operand.
    fn corners(self, other: Interval, op: impl Fn(i128, i128) -> i128) -> Exact {
        let ((a, b), (c, d)) = (self.exact(), other.exact());
        let ends = [op(a, c), op(a, d), op(b, c), op(b, d)];
        ends.into_iter().fold((ends[0], ends[0]), |(lo, hi), end| (lo.min(end), hi.max(end)))
    }

    /// For `Add`, `Sub` and `Mul`. `is_same` says that the operands are one value.
    pub fn arithmetic(self, op: BinaryOp, other: Interval, is_same: bool) -> Exact {
        match op {
            BinaryOp::Add => self.corners(other, |a, b| a + b),
            BinaryOp::Sub => self.corners(other, |a, b| a - b),
            _ if is_same => (0, self.magnitude().pow(2)),
            _ => self.corners(other, |a, b| a * b),
        }
    }

    pub fn unary(self, op: UnaryOp) -> Interval {
        match op {
            UnaryOp::Extend(width) if Self::of_width(width).contains(self) => self,
            UnaryOp::Extend(width) => Self::of_width(width),
            UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => {
                Interval { least: 0, most: 64 }
            }
            UnaryOp::SwapBytes | UnaryOp::Float(..) => Self::FULL,
        }
    }

    pub fn binary(self, op: BinaryOp, other: Interval, is_same: bool) -> Interval {
        use BinaryOp::*;
        let are_natural = self.is_natural() && other.is_natural();
        let count = other.constant().map(|count| count & 63);
        let up_to = |most| Interval { least: 0, most };
        match (op, count) {
            _ if op.is_test() => {
                self.test(op, other, is_same).map_or(Self::BOOLEAN, |it| Self::only(it.into()))
            }
            _ if let (Some(a), Some(b)) = (self.constant(), other.constant()) => {
                Self::only(op.evaluate(a as u64, b as u64) as i64)
            }
            (Add | Sub | Mul, _) => Self::wrapped(self.arithmetic(op, other, is_same)),
            (And, _) => {
                let masks = [self, other].into_iter().filter(|mask| mask.is_natural());
                masks.map(|mask| mask.most).min().map_or(Self::FULL, up_to)
            }
            (Or | Xor, _) if are_natural => {
                up_to((((self.most | other.most) as u64 + 1).next_power_of_two() - 1) as i64)
            }
            (Shl, Some(count)) => Self::wrapped(self.corners(other, |a, _| a << count)),
            (ShrUnsigned, Some(count @ 1..)) if !self.is_natural() => {
                up_to((u64::MAX >> count) as i64)
            }
            (ShrUnsigned, _) if !self.is_natural() => Self::FULL,
            (ShrSigned | ShrUnsigned, Some(count)) => {
                Interval { least: self.least >> count, most: self.most >> count }
            }
            (ShrSigned | ShrUnsigned, None) => self.union(Self::only(0)),
            _ => Self::FULL,
        }
    }

    pub fn divided(self, op: DivideOp, divisor: Interval) -> Interval {
        use DivideOp::*;
        let are_natural = self.is_natural() && divisor.is_natural();
        let exact = match op {
            RemainderUnsigned if divisor.is_natural() && !are_natural => {
                (0, divisor.magnitude() - 1)
            }
            QuotientUnsigned | RemainderUnsigned if !are_natural => return Self::FULL,
            RemainderSigned | RemainderUnsigned => {
                let ((least, most), bound) = (self.exact(), divisor.magnitude() - 1);
                (least.min(0).max(-bound), most.max(0).min(bound))
            }
            _ if divisor.least > 0 || divisor.most < 0 => self.corners(divisor, |a, b| a / b),
            _ if divisor.is_natural() => self.union(Self::only(0)).exact(),
            _ => (-self.magnitude(), self.magnitude()),
        };
        Self::clamped(exact).unwrap_or(Self::FULL)
    }

    fn test(self, op: BinaryOp, other: Interval, is_same: bool) -> Option<bool> {
        use BinaryOp::*;
        let decided = |yes: bool, no: bool| (yes || no).then_some(yes);
        // Unsigned order is signed order among words of one sign.
        let have_one_sign = self.union(other).is_natural() || self.union(other).most < 0;
        match op {
            Eq => decided(
                self == other && self.constant().is_some(),
                self.intersection(other).is_none(),
            ),
            Ne => self.test(Eq, other, is_same).map(|equal| !equal),
            LtUnsigned | LeUnsigned if !have_one_sign => None,
            LtSigned | LtUnsigned => decided(self.most < other.least, self.least >= other.most),
            LeSigned | LeUnsigned => decided(self.most <= other.least, self.least > other.most),
            _ => {
                let exact = self.arithmetic(checked_operation(op)?, other, is_same);
                let fitted = Self::clamped(exact);
                decided(fitted.is_none(), fitted.is_some_and(|fitted| fitted.exact() == exact))
            }
        }
    }
}

/// The operation whose overflow `test` detects.
pub fn checked_operation(test: BinaryOp) -> Option<BinaryOp> {
    match test {
        BinaryOp::AddOverflows => Some(BinaryOp::Add),
        BinaryOp::SubOverflows => Some(BinaryOp::Sub),
        BinaryOp::MulOverflows => Some(BinaryOp::Mul),
        _ => None,
    }
}
