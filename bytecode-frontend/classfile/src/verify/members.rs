//! The effects of the instructions that use fields and call methods.

use super::frame::BAD_OPERAND;
use super::method::Method;
use super::types::Type;
use super::{reject, require};
use crate::{Index, Instruction, Invocation, Result};

const BAD_ACCESS: &str = "Bad access to protected data";

impl Method<'_, '_> {
    pub fn get_field(&mut self, index: Index) -> Result<()> {
        self.pop_receiver(index)?;
        self.context.value_type(index).and_then(|it| self.push(it))
    }

    pub fn put_field(&mut self, index: Index) -> Result<()> {
        self.pop_field_value(index)?;
        // A constructor may set its class's own fields before it calls another.
        if self.frame.stack.last() == Some(&Type::UninitializedThis)
            && self.declares_field(index)?
        {
            return self.frame.pop().map(drop);
        }
        self.pop_receiver(index)
    }

    pub fn pop_field_value(&mut self, index: Index) -> Result<()> {
        self.context.value_type(index).and_then(|it| self.pop(it)).map(drop)
    }

    fn declares_field(&mut self, index: Index) -> Result<bool> {
        let (class, wanted) = (self.context.class, self.context.member(index)?);
        self.context.budget.spend(class.fields.len())?;
        let mut fields = class.fields.iter().map(|it| (class.name_of(it), class.descriptor_of(it)));
        Ok(self.context.holder(index)? == self.context.this()
            && fields.any(|it| it == (wanted.name, wanted.descriptor)))
    }

    pub fn invoke(&mut self, invocation: Invocation, index: Index) -> Result<()> {
        let signature = self.context.signature(index)?;
        for parameter in signature.parameters.iter().rev() {
            self.pop(self.context.parameter(parameter))?;
        }
        match invocation {
            Invocation::Static | Invocation::Dynamic => {}
            Invocation::Virtual => self.pop_receiver(index)?,
            Invocation::Special if self.context.member(index)?.name == "<init>" => {
                self.construct(index)?;
            }
            Invocation::Special => self.pop(self.context.this()).map(drop)?,
            Invocation::Interface(_) => {
                self.context.holder(index).and_then(|it| self.pop(it))?;
            }
        }
        signature.result.map_or(Ok(()), |it| self.push(it))
    }

    /// Pops the object whose field or virtual method this is.
    fn pop_receiver(&mut self, index: Index) -> Result<()> {
        let (holder, this) = (self.context.holder(index)?, self.context.this());
        let receiver = self.pop(holder)?;
        if receiver == this || !self.context.is_protected(index)? {
            return Ok(());
        }
        // An array's `clone` is public, though `Object` declares it.
        let is_array = holder == Type::OBJECT && receiver.dimensions() > 0;
        if is_array && self.context.member(index)?.name == "clone" {
            return Ok(());
        }
        // `Object` passes for an interface elsewhere, but must not here.
        require(receiver != Type::OBJECT, BAD_ACCESS)?;
        self.context.expect(receiver, this, BAD_ACCESS)
    }

    fn construct(&mut self, index: Index) -> Result<()> {
        let (holder, object) = (self.context.holder(index)?, self.frame.pop()?);
        let initialized = match object {
            Type::UninitializedThis => {
                let (this, superclass) = (self.context.this(), self.context.class.superclass);
                let is_related =
                    holder == this || self.context.class_type(superclass) == Ok(holder);
                require(is_related, "Bad <init> method call")?;
                self.frame.is_this_uninitialized = false;
                this
            }
            Type::Uninitialized(offset) => {
                let Some(&Instruction::New(class)) = self.instruction_at(offset) else {
                    return reject("Expecting new instruction");
                };
                require(self.context.class_type(class)? == holder, "Call to wrong <init> method")?;
                require(
                    !self.context.is_protected(index)?,
                    "Bad access to protected <init> method",
                )?;
                holder
            }
            _ => return self.context.mismatch(BAD_OPERAND, object, "an uninitialized object"),
        };
        self.context.budget.spend(self.frame.state().size())?;
        self.frame.replace(|it| it == object, initialized);
        self.locals_changed = true;
        Ok(())
    }
}
