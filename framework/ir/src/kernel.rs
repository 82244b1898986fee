//! The body of a loop, as steps that each work on all the lanes of a vector.

use crate::{BinaryOp, Value, Width};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The size of a lane; whether it is signed does not matter.
    pub lane: Width,
    /// The first is the number of iterations, a multiple of [`Kernel::chunk`]. Steps name the
    /// others by their index.
    pub operands: Vec<Value>,
    /// They name earlier steps by their index.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The operand, in every lane.
    Splat {
        operand: usize,
    },
    /// The operand plus the number of the iteration.
    Count {
        operand: usize,
    },
    /// From the array at the operand, whose elements are no wider than a lane.
    Load {
        operand: usize,
        width: Width,
    },
    Binary(LaneOp, usize, usize),
    /// By a constant that is less than the bits of a lane.
    Shift(BinaryOp, usize, u32),
    Store {
        operand: usize,
        step: usize,
    },
    /// Folds the step into the operand. Only the low bytes of the result count.
    Reduce {
        operand: usize,
        op: LaneOp,
        step: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    /// Addition, subtraction, multiplication, a bitwise operation, or float arithmetic.
    Plain(BinaryOp),
    /// Signed.
    Min,
    Max,
}

impl Kernel {
    /// Cranelift has no wider vectors.
    pub const VECTOR_BYTES: usize = 16;

    /// How many vectors one trip of the machine's loop takes, one after the other.
    pub const VECTORS_PER_TRIP: usize = 2;

    pub fn lanes(&self) -> usize {
        Self::VECTOR_BYTES / self.lane.bytes()
    }

    /// How many iterations one trip of the machine's loop does.
    pub fn chunk(&self) -> usize {
        self.lanes() * Self::VECTORS_PER_TRIP
    }

    pub fn result_count(&self) -> u32 {
        self.steps.iter().filter(|it| matches!(it, Step::Reduce { .. })).count() as u32
    }
}
