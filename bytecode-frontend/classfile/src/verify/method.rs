//! A method under verification, and the paths that lead away from each of its instructions.

use super::context::Context;
use super::frame::{Frame, State};
use super::types::{Name, Type};
use super::{Mode, require};
use crate::{Access, Code, Index, Instruction, Member, Result};

pub const FALLS_OFF: &str = "Control flow falls through code end";

/// The places that code may jump or throw to.
pub trait Targets {
    fn reach(&mut self, context: &mut Context, state: State, target: u16) -> Result<()>;
}

pub struct Method<'m, 'a> {
    pub context: &'m mut Context<'a>,
    pub code: &'m Code<'m>,
    pub instructions: &'m [(u16, Instruction)],
    pub mode: Mode,
    pub is_constructor: bool,
    pub result: Option<Type>,
    pub frame: Frame,
    /// Whether the exception handlers have yet to see the frame's local variables.
    pub locals_changed: bool,
    /// By offset.
    places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// The index of the instruction that starts here.
    instruction: Option<u16>,
    /// Whether a handler's range starts here.
    starts_try: bool,
}

impl<'m, 'a> Method<'m, 'a> {
    /// With the frame that it starts with.
    pub fn new(
        context: &'m mut Context<'a>,
        member: &Member,
        code: &'m Code<'m>,
        instructions: &'m [(u16, Instruction)],
        mode: Mode,
    ) -> Result<Self> {
        context.budget.start_method();
        let is_constructor = context.class.name_of(member) == "<init>";
        let signature = context.signature(member.descriptor)?;
        let mut frame = Frame::default();
        if !member.access.contains(Access::STATIC) {
            frame.is_this_uninitialized = is_constructor && context.classes.this != Name::OBJECT;
            let this =
                if frame.is_this_uninitialized { Type::UninitializedThis } else { context.this() };
            frame.locals.push(this);
        }
        for index in signature.parameters {
            context.parameter(index).append_to(&mut frame.locals);
        }
        require(frame.locals.len() <= code.max_locals.into(), "Arguments can't fit into locals")?;

        let mut places = vec![Place::default(); code.bytes.len()];
        for (index, (offset, _)) in instructions.iter().enumerate() {
            places[usize::from(*offset)].instruction = Some(index as u16);
        }
        for handler in &code.handlers {
            if let Some(place) = places.get_mut(usize::from(handler.covers.start)) {
                place.starts_try = true;
            }
        }
        let (result, locals_changed) = (signature.result, true);
        Ok(Method {
            context,
            code,
            instructions,
            mode,
            is_constructor,
            result,
            frame,
            locals_changed,
            places,
        })
    }

    /// The index of the instruction that starts at `offset`.
    pub fn index_at(&self, offset: usize) -> Option<usize> {
        self.places.get(offset)?.instruction.map(usize::from)
    }

    /// The instruction that starts at `offset`.
    pub fn instruction_at(&self, offset: u16) -> Option<&'m Instruction> {
        Some(&self.instructions[self.index_at(offset.into())?].1)
    }

    /// Goes on with another frame.
    pub fn resume(&mut self, state: State) -> Result<()> {
        self.context.budget.spend(state.size())?;
        self.frame.assign(state);
        self.locals_changed = true;
        Ok(())
    }

    /// Takes the frame past the instruction with this index, and to wherever that jumps or throws.
    pub fn advance(&mut self, index: usize, targets: &mut impl Targets) -> Result<()> {
        let (offset, ref instruction) = self.instructions[index];
        self.context.offset = offset;
        let was_this_uninitialized = self.frame.is_this_uninitialized;
        if self.locals_changed || self.places[usize::from(offset)].starts_try {
            self.reach_handlers(was_this_uninitialized, targets)?;
        }
        self.apply(instruction)?;
        if self.locals_changed && matches!(instruction, Instruction::Invoke(..)) {
            // A constructor may throw with its object half made. Showing the handlers the frames
            // from both before and after leaves them no use of that object.
            self.reach_handlers(was_this_uninitialized, targets)?;
            self.locals_changed = true;
        }
        instruction.targets().try_for_each(|it| targets.reach(self.context, self.frame.state(), it))
    }

    fn reach_handlers(
        &mut self,
        is_this_uninitialized: bool,
        targets: &mut impl Targets,
    ) -> Result<()> {
        self.locals_changed = false;
        self.context.budget.spend(self.code.handlers.len())?;
        let offset = self.context.offset;
        for handler in self.code.handlers.iter().filter(|it| it.covers.contains(&offset)) {
            let stack = &[self.caught_type(handler.class)?];
            let state = State { stack, is_this_uninitialized, ..self.frame.state() };
            targets.reach(self.context, state, handler.target)?;
        }
        Ok(())
    }

    pub fn caught_type(&mut self, class: Index) -> Result<Type> {
        if class == 0 { Ok(Type::THROWABLE) } else { self.context.class_type(class) }
    }
}
