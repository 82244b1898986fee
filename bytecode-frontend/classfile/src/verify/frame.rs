//! The types of the local variables and the operand stack at one point in a method.
//!
//! A long or a double is followed by [`Type::Top`], in both. Whatever overwrites that slot must
//! also take away the value before it.

use super::subroutines::Call;
use super::types::Type;
use super::{reject, require};
use crate::{Result, Shuffle};

pub const BAD_OPERAND: &str = "Bad type on operand stack";
const UNDERFLOW: &str = "Operand stack underflow";

#[derive(Clone, Default)]
pub struct Frame {
    /// Those beyond the end are unusable.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// Whether a constructor may have yet to call another.
    pub is_this_uninitialized: bool,
    /// The subroutines that every path to here is in, outermost first.
    pub calls: Vec<Call>,
}

/// A frame whose parts may lie in different places.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub locals: &'a [Type],
    pub stack: &'a [Type],
    pub is_this_uninitialized: bool,
    pub calls: &'a [Call],
}

impl State<'_> {
    pub fn local(self, index: usize) -> Type {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    /// What it costs to copy or compare.
    pub fn size(self) -> usize {
        let calls: usize = self.calls.iter().map(|it| it.size(self.locals.len())).sum();
        self.locals.len() + self.stack.len() + calls
    }

    pub fn to_frame(self) -> Frame {
        let mut frame = Frame::default();
        frame.assign(self);
        frame
    }
}

impl Frame {
    pub fn state(&self) -> State<'_> {
        let Frame { locals, stack, is_this_uninitialized, calls } = self;
        State { locals, stack, is_this_uninitialized: *is_this_uninitialized, calls }
    }

    pub fn assign(&mut self, state: State) {
        state.locals.clone_into(&mut self.locals);
        state.stack.clone_into(&mut self.stack);
        state.calls.clone_into(&mut self.calls);
        self.is_this_uninitialized = state.is_this_uninitialized;
    }

    pub fn store(&mut self, index: usize, value: Type) {
        let end = index + value.slots();
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if let Some(before) = self.locals[..index].last_mut().filter(|it| it.is_wide()) {
            *before = Type::Top;
        }
        self.locals[end - 1] = Type::Top;
        self.locals[index] = value;
        self.touch(index, value.slots());
    }

    pub fn touch(&mut self, index: usize, slots: usize) {
        self.calls.iter_mut().for_each(|it| it.touch(index..index + slots));
    }

    /// Changes every copy of a value of one slot.
    pub fn replace(&mut self, old: impl Fn(Type) -> bool, new: Type) {
        self.stack.iter_mut().filter(|it| old(**it)).for_each(|it| *it = new);
        for index in 0..self.locals.len() {
            if old(self.locals[index]) {
                self.store(index, new);
            }
        }
    }

    /// Takes a whole value, of one slot or two.
    #[inline]
    pub fn pop(&mut self) -> Result<Type> {
        match self.stack.pop() {
            Some(Type::Top) => Ok(self.stack.pop_if(|it| it.is_wide()).unwrap_or(Type::Top)),
            Some(value) => Ok(value),
            None => reject(UNDERFLOW),
        }
    }

    pub fn shuffle(&mut self, shuffle: Shuffle) -> Result<()> {
        let (top, under) = shuffle.operands();
        let Some(start) = self.stack.len().checked_sub(top + under) else {
            return reject(UNDERFLOW);
        };
        let (lower, upper) = self.stack[start..].split_at(under);
        require(are_whole_values(lower) && are_whole_values(upper), BAD_OPERAND)?;
        shuffle.apply(&mut self.stack);
        Ok(())
    }
}

fn are_whole_values(slots: &[Type]) -> bool {
    match slots {
        [Type::Long | Type::Double, Type::Top] => true,
        _ => slots.iter().all(|it| *it != Type::Top && !it.is_wide()),
    }
}
