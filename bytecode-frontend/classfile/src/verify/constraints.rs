//! The static constraints (JVMS 4.9.1): what must hold of every instruction, reachable or not,
//! whatever types it meets.

use super::context::bad_constant;
use super::method::Method;
use super::types::Type;
use super::{Mode, reject, require};
use crate::descriptor::MAX_ARGUMENT_SLOTS;
use crate::version::*;
use crate::{Constant, Index, Instruction, Invocation, Result, malformed};

impl Method<'_, '_> {
    pub fn check_instructions(&mut self) -> Result<()> {
        for (offset, instruction) in self.instructions {
            self.context.offset = *offset;
            self.check_operands(instruction)?;
            let lands = instruction.targets().all(|it| self.index_at(it.into()).is_some());
            require(lands, "Illegal target of jump or branch")?;
        }
        Ok(())
    }

    pub fn check_tables(&mut self) -> Result<()> {
        for handler in &self.code.handlers {
            self.context.offset = handler.target;
            if !self.is_span(handler.covers.start.into(), handler.covers.end.into()) {
                return malformed("Illegal exception table range");
            }
            if self.index_at(handler.target.into()).is_none() {
                return malformed("Illegal exception table handler");
            }
            self.check_depth(1)?;
            let caught = self.caught_type(handler.class)?;
            self.context.expect(
                caught,
                Type::THROWABLE,
                "Catch type is not a subclass of Throwable",
            )?;
        }
        if self.mode == Mode::Checking {
            let mut variables = self.code.attributes.local_variables();
            if let Some(bad) = variables.find(|it| !self.is_span(it.start.into(), it.scope().end)) {
                self.context.offset = bad.start;
                return malformed("Illegal local variable table range");
            }
        }
        Ok(())
    }

    /// Whether the range consists of whole instructions.
    fn is_span(&self, start: usize, end: usize) -> bool {
        self.index_at(start).is_some()
            && (end == self.code.bytes.len() || self.index_at(end).is_some())
    }

    fn check_operands(&mut self, instruction: &Instruction) -> Result<()> {
        use Instruction::*;
        match *instruction {
            Jsr(_) | Ret(_) if self.mode == Mode::Checking => reject("Bad instruction"),
            Load(kind, local) | Store(kind, local) => self.check_local(local, kind.slots()),
            Increment(local, _) | Ret(local) => self.check_local(local, 1),
            PushConstant(index) => self.check_constant(index, 1),
            PushWideConstant(index) => self.check_constant(index, 2),
            Switch(ref cases, _) => self.check_switch(cases),
            GetStatic(index) | PutStatic(index) => self.check_field(index),
            GetField(index) | PutField(index) => {
                self.check_field(index)?;
                let is_class = self.context.holder(index)?.dimensions() == 0;
                require(is_class, "Expecting reference to class")
            }
            Invoke(invocation, index) => self.check_invocation(invocation, index),
            New(class) => require(
                self.context.class_type(class)?.dimensions() == 0,
                "Illegal new instruction",
            ),
            NewArray(class) => self.array_of(class).map(drop),
            NewMultiArray(class, dimensions) => {
                let fits = (1..=self.context.class_type(class)?.dimensions()).contains(&dimensions);
                require(fits, "Illegal dimension in multianewarray instruction")
            }
            CheckCast(class) | InstanceOf(class) => self.context.class_type(class).map(drop),
            _ => Ok(()),
        }
    }

    fn check_local(&self, local: u16, slots: usize) -> Result<()> {
        let fits = usize::from(local) + slots <= self.code.max_locals.into();
        require(fits, "Illegal local variable number")
    }

    fn check_constant(&mut self, index: Index, slots: usize) -> Result<()> {
        let class = self.context.class;
        let is_loadable = match class.pool.get(index) {
            Constant::Field(..) => false,
            Constant::Class(_) => class.major_version >= JAVA_5,
            _ => true,
        };
        if is_loadable && self.context.value_type(index)?.slots() == slots {
            Ok(())
        } else {
            bad_constant(index)
        }
    }

    fn check_switch(&self, cases: &[(i32, u16)]) -> Result<()> {
        require(cases.is_sorted_by(|a, b| a.0 < b.0), "Bad lookupswitch instruction")?;
        let start = usize::from(self.context.offset) + 1;
        let padding = &self.code.bytes[start..start.next_multiple_of(4)];
        require(
            self.context.class.major_version >= JAVA_7 || padding.iter().all(|&it| it == 0),
            "Nonzero padding byte in lookupswitch or tableswitch",
        )
    }

    fn check_field(&self, index: Index) -> Result<()> {
        match self.context.class.pool.get(index) {
            Constant::Field(..) => Ok(()),
            _ => bad_constant(index),
        }
    }

    fn check_invocation(&mut self, invocation: Invocation, index: Index) -> Result<()> {
        use Invocation::*;
        let class = self.context.class;
        let suits = match (invocation, class.pool.get(index)) {
            (Virtual | Special | Static, Constant::Method(..))
            | (Interface(_), Constant::InterfaceMethod(..))
            | (Dynamic, Constant::InvokeDynamic(..)) => true,
            (Special | Static, Constant::InterfaceMethod(..)) => class.major_version >= JAVA_8,
            _ => false,
        };
        let Some((name, _)) = class.pool.name_and_type(index).filter(|_| suits) else {
            return bad_constant(index);
        };
        let parameters = self.context.signature(index)?.parameters;
        let receiver = usize::from(invocation.has_receiver());
        let slots =
            parameters.iter().fold(receiver, |sum, it| sum + self.context.parameter(it).slots());
        require(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature")?;
        match invocation {
            Special if name == "<init>" => Ok(()),
            _ if name.starts_with('<') => reject("Illegal call to internal method"),
            Special => self.check_special(index),
            Interface(claimed) => require(
                slots == claimed.into(),
                "Inconsistent args count operand in invokeinterface",
            ),
            _ => Ok(()),
        }
    }

    /// `invokespecial` reaches only this class, its superclasses and its direct interfaces.
    fn check_special(&mut self, index: Index) -> Result<()> {
        const UNRELATED: &str =
            "Bad invokespecial instruction: current class isn't assignable to reference class";
        let context = &mut *self.context;
        let (class, this, holder) = (context.class, context.this(), context.holder(index)?);
        if holder == this
            || class.superclass != 0 && holder == context.class_type(class.superclass)?
        {
            return Ok(());
        }
        let Type::Object(0, name) = holder else { return reject(UNRELATED) };
        if self.mode == Mode::Inference {
            return require(context.classes.extends(context.classes.this, name)?, UNRELATED);
        }
        context.budget.spend(class.interfaces.len())?;
        if class.interfaces.iter().any(|&it| context.class_type(it) == Ok(holder)) {
            return Ok(());
        }
        require(context.classes.is_assignable(this, holder)?, UNRELATED)?;
        require(
            !context.member(index)?.is_of_interface,
            "Bad invokespecial instruction: interface method reference is in an indirect \
             superinterface",
        )
    }
}
