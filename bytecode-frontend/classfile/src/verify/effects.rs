//! What each instruction takes from a frame and leaves in it. Its operands have passed the static
//! constraints.

use super::frame::BAD_OPERAND;
use super::method::Method;
use super::types::Type;
use super::{Mode, reject, require};
use crate::{Index, Instruction, Kind, Result};

const BAD_LOCAL: &str = "Bad local variable type";

impl Method<'_, '_> {
    pub fn apply(&mut self, instruction: &Instruction) -> Result<()> {
        use Instruction::*;
        use Kind::{Int, Reference};
        match *instruction {
            Nop | Goto(_) => Ok(()),
            PushNull => self.push(Type::Null),
            PushInt(_) => self.push(Type::Int),
            PushLong(_) => self.push(Type::Long),
            PushFloat(_) => self.push(Type::Float),
            PushDouble(_) => self.push(Type::Double),
            PushConstant(index) | PushWideConstant(index) | GetStatic(index) => {
                let value = self.context.value_type(index)?;
                self.push(value)
            }
            Load(kind, local) => self.load(kind, local).and_then(|it| self.push(it)),
            Store(kind, local) => self.store(kind, local),
            Increment(local, _) => self.load(Int, local).map(drop),
            LoadElement(kind) => self.pop_element(kind).and_then(|it| self.push(it)),
            StoreElement(kind) => {
                self.take(&[kind])?;
                self.pop_element(kind).map(drop)
            }
            Shuffle(shuffle) => {
                self.frame.shuffle(shuffle)?;
                self.check_depth(self.frame.stack.len())
            }
            Binary(operation, kind) => {
                self.compute(&[kind, operation.right_operand(kind)], Type::of(kind))
            }
            Negate(kind) => self.compute(&[kind], Type::of(kind)),
            Convert(from, to) => self.compute(&[from], Type::of(to)),
            Compare(kind, _) => self.compute(&[kind, kind], Type::Int),
            If(_, Reference, _) => self.pop_reference(),
            IfCompare(_, Reference, _) => self.pop_identity().and_then(|()| self.pop_identity()),
            If(..) | Switch(..) => self.take(&[Int]),
            IfCompare(..) => self.take(&[Int, Int]),
            Jsr(entry) => self.enter_subroutine(entry),
            Ret(local) => self.return_address(local).map(drop),
            Return(kind) => self.leave(kind),
            PutStatic(index) => self.pop_field_value(index),
            GetField(index) => self.get_field(index),
            PutField(index) => self.put_field(index),
            Invoke(invocation, index) => self.invoke(invocation, index),
            // No older object of this type is in the frame, or the first pass would have had one.
            New(_) => self.push(Type::Uninitialized(self.context.offset)),
            NewPrimitiveArray(kind) => self.compute(&[Int], Type::PrimitiveArray(1, kind)),
            NewArray(class) => self.array_of(class).and_then(|it| self.compute(&[Int], it)),
            NewMultiArray(class, dimensions) => {
                (0..dimensions).try_for_each(|_| self.take(&[Int]))?;
                self.context.class_type(class).and_then(|it| self.push(it))
            }
            ArrayLength => match self.frame.pop()? {
                array if array == Type::Null || array.dimensions() > 0 => self.push(Type::Int),
                other => self.context.mismatch(BAD_OPERAND, other, "an array"),
            },
            Throw => self.pop(Type::THROWABLE).map(drop),
            CheckCast(class) => {
                self.context.class_type(class).and_then(|it| self.compute(&[Reference], it))
            }
            InstanceOf(_) => self.compute(&[Reference], Type::Int),
            MonitorEnter | MonitorExit => self.pop_identity(),
        }
    }

    #[inline]
    pub fn push(&mut self, value: Type) -> Result<()> {
        value.append_to(&mut self.frame.stack);
        self.check_depth(self.frame.stack.len())
    }

    pub fn check_depth(&self, slots: usize) -> Result<()> {
        require(slots <= self.code.max_stack.into(), "Operand stack overflow")
    }

    /// Gives the type that was there.
    #[inline]
    pub fn pop(&mut self, expected: Type) -> Result<Type> {
        let found = self.frame.pop()?;
        self.context.expect(found, expected, BAD_OPERAND).map(|()| found)
    }

    /// Pops operands, of which the last is on top.
    fn take(&mut self, operands: &[Kind]) -> Result<()> {
        operands.iter().rev().try_for_each(|&it| self.pop(Type::of(it)).map(drop))
    }

    fn compute(&mut self, operands: &[Kind], result: Type) -> Result<()> {
        self.take(operands)?;
        self.push(result)
    }

    /// It need not be initialized.
    fn pop_reference(&mut self) -> Result<()> {
        match self.frame.pop()? {
            found if found.is_reference() => Ok(()),
            found => self.context.mismatch(BAD_OPERAND, found, "a reference"),
        }
    }

    /// Pops an object to compare or to lock. Only in old classes must it be initialized.
    fn pop_identity(&mut self) -> Result<()> {
        match self.mode {
            Mode::Checking => self.pop_reference(),
            Mode::Inference => self.take(&[Kind::Reference]),
        }
    }

    /// Pops an array and an index, and gives the type of the element.
    fn pop_element(&mut self, kind: Kind) -> Result<Type> {
        self.pop(Type::Int)?;
        let array = self.frame.pop()?;
        match array.element(kind) {
            Some(element) => Ok(element),
            None => self.context.mismatch(BAD_OPERAND, array, &format!("{}[]", kind.name())),
        }
    }

    pub fn array_of(&mut self, class: Index) -> Result<Type> {
        let array = self.context.class_type(class)?.array();
        array.map_or_else(|| reject("Array has more than 255 dimensions"), Ok)
    }

    fn load(&mut self, kind: Kind, local: u16) -> Result<Type> {
        let found = self.frame.state().local(local.into());
        if !holds(found, kind) {
            return self.context.mismatch(BAD_LOCAL, found, kind.name());
        }
        self.context.budget.spend(self.frame.calls.len())?;
        self.frame.touch(local.into(), kind.slots());
        Ok(found)
    }

    fn store(&mut self, kind: Kind, local: u16) -> Result<()> {
        let (value, local) = (self.frame.pop()?, usize::from(local));
        let is_address = kind == Kind::Reference && matches!(value, Type::ReturnAddress(_));
        if !holds(value, kind) && !is_address {
            return self.context.mismatch(BAD_OPERAND, value, kind.name());
        }
        let growth = local.saturating_sub(self.frame.locals.len());
        self.context.budget.spend((1 + growth) * (1 + self.frame.calls.len()))?;
        self.frame.store(local, value);
        self.locals_changed = true;
        Ok(())
    }

    fn leave(&mut self, kind: Kind) -> Result<()> {
        match (kind, self.result) {
            (Kind::Void, None) => require(
                !(self.is_constructor && self.frame.is_this_uninitialized),
                "Constructor must call super() or this() before return",
            ),
            (Kind::Void, Some(_)) => reject("Method expects a return value"),
            (_, None) => reject("Method does not expect a return value"),
            (_, Some(result)) => {
                let found = self.pop(Type::of(kind))?;
                self.context.expect(found, result, "Bad return type")
            }
        }
    }
}

/// Whether loads and stores of this kind move such a value.
fn holds(value: Type, kind: Kind) -> bool {
    if kind == Kind::Reference { value.is_reference() } else { value == Type::of(kind) }
}
