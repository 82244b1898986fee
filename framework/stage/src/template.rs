//! Templates: staged functions as programs over mutable one-word registers.
//!
//! Control is structured as in the Rust it came from. Every jump goes forward, except those to the
//! [`Instruction::Loop`] that they stand inside.

use std::sync::Arc;

use lagotto_ir::{BinaryOp, DivideOp, UnaryOp};

use crate::liveness::Liveness;
use crate::syntax::Failure;
use crate::{Callee, Function, Ty};

/// The first registers hold the words of the arguments.
pub type Register = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Const(u64),
    Pointer(u64),
}

#[derive(Clone)]
pub enum Instruction {
    Move {
        to: Register,
        from: Operand,
    },
    Unary {
        to: Register,
        op: UnaryOp,
        operand: Operand,
    },
    Binary {
        to: Register,
        op: BinaryOp,
        left: Operand,
        right: Operand,
    },
    Divide {
        to: Register,
        op: DivideOp,
        left: Operand,
        right: Operand,
    },
    Select {
        to: Register,
        condition: Operand,
        then: Operand,
        otherwise: Operand,
    },
    /// Reads immutable memory into the registers from `to` on.
    Read {
        to: Register,
        ty: Ty,
        base: Operand,
        offset: usize,
    },
    /// Asks Rust about immutable memory whose layout only it knows. The first argument is the
    /// address; so is the first result, if `finds_address`.
    Inspect {
        to: Register,
        results: usize,
        finds_address: bool,
        function: unsafe fn(*mut u64),
        arguments: Box<[Operand]>,
    },
    Call {
        to: Register,
        callee: Callee,
        function: Arc<Function>,
        arguments: Box<[Operand]>,
        /// Whether running it may bring in the code of other nodes, which must not be duplicated.
        expands: bool,
    },
    Jump(usize),
    /// Goes on if the condition is true.
    Branch {
        condition: Operand,
        otherwise: usize,
    },
    /// The head of a loop that reaches to just before `end`.
    Loop {
        end: usize,
        trips: Option<Operand>,
        keys: Box<[Operand]>,
    },
    Return(Box<[Operand]>),
    Fail {
        fault: Fault,
        fail: Failure,
    },
    Unreachable,
}

/// Why an operation panics.
#[derive(Clone, Copy)]
pub enum Fault {
    Arithmetic(&'static str),
    Bounds { index: Operand, length: Operand },
}

/// Whether paths that hold different constants in a register stay apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    No,
    /// A tag or a boolean: apart until other nodes' code follows, so that a test of it folds.
    Briefly,
    /// A label or a merge point's key.
    Always,
}

pub struct Template {
    pub function: Arc<Function>,
    pub code: Vec<Instruction>,
    /// For each instruction, its line in the function's file.
    pub lines: Vec<u32>,
    /// One for each register.
    pub splits: Vec<Split>,
    pub(crate) liveness: Liveness,
}

impl Template {
    /// The registers that the instruction at `position`, or a later one, may read before writing.
    pub fn live(&self, position: usize) -> &[Register] {
        self.liveness.at(position)
    }

    pub fn expands(&self) -> bool {
        self.code.iter().any(|it| matches!(it, Instruction::Call { expands: true, .. }))
    }
}

impl Instruction {
    /// The registers it writes.
    #[inline]
    pub fn outputs(&self) -> std::ops::Range<Register> {
        match *self {
            Self::Move { to, .. } | Self::Unary { to, .. } | Self::Binary { to, .. } => to..to + 1,
            Self::Divide { to, .. } | Self::Select { to, .. } => to..to + 1,
            Self::Read { to, ty, .. } => to..to + ty.words(),
            Self::Inspect { to, results, .. } => to..to + results,
            Self::Call { to, ref function, .. } => to..to + function.result.words(),
            _ => 0..0,
        }
    }

    pub(crate) fn first_output_mut(&mut self) -> Option<&mut Register> {
        match self {
            Self::Move { to, .. } | Self::Unary { to, .. } | Self::Binary { to, .. } => Some(to),
            Self::Divide { to, .. } | Self::Select { to, .. } | Self::Read { to, .. } => Some(to),
            Self::Inspect { to, .. } | Self::Call { to, .. } => Some(to),
            _ => None,
        }
    }

    pub(crate) fn inputs(&self) -> Vec<Operand> {
        self.clone().inputs_mut().into_iter().map(|it| *it).collect()
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Operand> {
        match self {
            Self::Move { from: it, .. } | Self::Unary { operand: it, .. } => vec![it],
            Self::Read { base: it, .. } | Self::Branch { condition: it, .. } => vec![it],
            Self::Binary { left, right, .. } | Self::Divide { left, right, .. } => {
                vec![left, right]
            }
            Self::Select { condition, then, otherwise, .. } => vec![condition, then, otherwise],
            Self::Inspect { arguments: all, .. }
            | Self::Call { arguments: all, .. }
            | Self::Return(all) => all.iter_mut().collect(),
            Self::Loop { trips, keys, .. } => keys.iter_mut().chain(trips).collect(),
            Self::Fail { fault: Fault::Bounds { index, length }, .. } => vec![index, length],
            Self::Jump(_) | Self::Fail { .. } | Self::Unreachable => Vec::new(),
        }
    }

    pub(crate) fn successors(&self, position: usize) -> Vec<usize> {
        match *self {
            Self::Jump(target) => vec![target],
            Self::Branch { otherwise, .. } => vec![position + 1, otherwise],
            Self::Return(_) | Self::Fail { .. } | Self::Unreachable => Vec::new(),
            _ => vec![position + 1],
        }
    }
}
