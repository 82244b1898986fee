//! Keeps the verifier's time linear in the size of a class, and its memory bounded.
//!
//! Frames may have 65,535 slots and are compared at every jump, so a small class could otherwise
//! cost minutes and gigabytes. What compilers emit stays far below these limits.

use super::require;
use crate::Result;

/// A step is a look at one slot or one exception handler.
const STEPS_PER_CLASS: usize = 1 << 24;
const STEPS_PER_BYTE: usize = 1 << 10;
/// About what it costs to run an instruction again, or to find the frame at its target.
pub const STEPS_PER_INSTRUCTION: usize = 8;
/// In all the frames that are kept for one method.
const MAX_KEPT_SLOTS: usize = 1 << 25;

const EXHAUSTED: &str = "Code is too complex to verify";

pub struct Budget {
    steps_left: usize,
    kept_slots: usize,
}

impl Budget {
    pub fn new(class_size: usize) -> Budget {
        let steps_left = class_size.saturating_mul(STEPS_PER_BYTE).saturating_add(STEPS_PER_CLASS);
        Budget { steps_left, kept_slots: 0 }
    }

    pub fn start_method(&mut self) {
        self.kept_slots = 0;
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        require(steps <= self.steps_left, EXHAUSTED)?;
        self.steps_left -= steps;
        Ok(())
    }

    pub fn keep(&mut self, slots: usize) -> Result<()> {
        self.kept_slots += slots;
        require(self.kept_slots <= MAX_KEPT_SLOTS, EXHAUSTED)?;
        self.spend(slots)
    }
}
