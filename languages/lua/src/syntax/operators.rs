//! Operator precedence. The grammar sees an expression as a flat row of operands and operators,
//! which spares every operand a reduction for each of the twelve levels.

use bumpalo::Bump;

use super::{BinaryOp, Expr, Line, UnaryOp};

#[derive(Clone, Copy)]
pub(super) enum Infix {
    Binary(BinaryOp),
    Concat,
}

/// The operators that still wait for their right operand. An expression owns those from its `base`.
pub(super) struct Operators<'a> {
    arena: &'a Bump,
    waiting: Vec<(Waiting<'a>, Line)>,
}

#[derive(Clone, Copy)]
enum Waiting<'a> {
    Unary(UnaryOp),
    Infix(Expr<'a>, Infix),
}

const COMPARISON: u8 = 3;
const UNARY: u8 = 11;

impl Infix {
    fn precedence(self) -> u8 {
        use BinaryOp::*;
        let Infix::Binary(op) = self else { return 8 };
        match op {
            Or => 1,
            And => 2,
            Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual => COMPARISON,
            BitOr => 4,
            BitXor => 5,
            BitAnd => 6,
            ShiftLeft | ShiftRight => 7,
            Add | Subtract => 9,
            Multiply | Divide | FloorDivide | Modulo => 10,
            Power => 12,
        }
    }
}

impl<'a> Operators<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        Operators { arena, waiting: Vec::new() }
    }

    pub fn depth(&self) -> usize {
        self.waiting.len()
    }

    pub fn unary(&mut self, op: UnaryOp, line: Line) {
        self.waiting.push((Waiting::Unary(op), line));
    }

    /// Adds an operand that ends on the line `end`, and the operator after it.
    pub fn infix(&mut self, base: usize, operand: Expr<'a>, end: Line, op: Infix, line: Line) {
        let groups_right = matches!(op, Infix::Concat | Infix::Binary(BinaryOp::Power));
        let left = self.apply(base, op.precedence() + u8::from(groups_right), operand, end);
        self.waiting.push((Waiting::Infix(left, op), line));
    }

    pub fn finish(&mut self, base: usize, operand: Expr<'a>, end: Line) -> Expr<'a> {
        self.apply(base, 0, operand, end)
    }

    /// Gives `right` to the waiting operators whose precedence is at least `lowest`.
    fn apply(&mut self, base: usize, lowest: u8, mut right: Expr<'a>, end: Line) -> Expr<'a> {
        let arena = self.arena;
        while let Some(&(waiting, line)) = self.waiting[base..].last() {
            right = match waiting {
                Waiting::Unary(_) if UNARY < lowest => break,
                Waiting::Infix(_, op) if op.precedence() < lowest => break,
                Waiting::Unary(op) => match (op, right) {
                    (UnaryOp::Negate, Expr::Integer(value)) => Expr::Integer(value.wrapping_neg()),
                    (UnaryOp::Negate, Expr::Float(value)) => Expr::Float(-value),
                    _ => Expr::Unary { op, operand: arena.alloc(right), line },
                },
                Waiting::Infix(left, infix @ Infix::Binary(op)) => {
                    let line = if infix.precedence() == COMPARISON { end } else { line };
                    Expr::Binary { op, left: arena.alloc(left), right: arena.alloc(right), line }
                }
                Waiting::Infix(_, Infix::Concat) => {
                    let run = self.waiting[base..].iter().rev().map_while(|item| match item.0 {
                        Waiting::Infix(left, Infix::Concat) => Some(left),
                        _ => None,
                    });
                    let count = run.clone().count();
                    let operands = arena.alloc_slice_fill_copy(count + 1, right);
                    operands[..count].iter_mut().rev().zip(run).for_each(|(to, left)| *to = left);
                    self.waiting.truncate(self.waiting.len() - (count - 1));
                    Expr::Concat { operands, line }
                }
            };
            self.waiting.pop();
        }
        right
    }
}
