//! Variables, and the closures that capture them.

use lagotto::{Array, Frame, Gc, Local, Stage, staged};

use super::{Ending, Expression, Flow, Operand, Seen, Statement};
use crate::function::{Closure, Declaration, Prototype, Upvalue, Upvalues};
use crate::value::Value::{self, Boxed, Function, Many};
use crate::value::{List, Outcome};

/// Gives a value to a variable that is not captured, or declares one.
#[derive(Stage)]
pub struct SetLocal<E> {
    pub local: Local<Value>,
    pub value: E,
}

#[staged]
impl<E: Expression> Statement for SetLocal<E> {
    fn run(&self, frame: Frame) -> Ending {
        frame.set(self.local, self.value.evaluate(frame)?);
        Ok(Flow::Next)
    }
}

/// A variable as it comes into scope.
#[derive(Clone, Copy, Stage)]
pub struct Binding {
    pub local: Local<Value>,
    /// If it is captured.
    pub declaration: Option<Gc<Declaration>>,
}

#[staged]
impl Binding {
    #[inline(always)]
    pub fn declare(&self, frame: Frame, value: Value) {
        match self.declaration {
            None => frame.set(self.local, value),
            Some(declaration) => frame.set(self.local, Boxed(declaration.instantiate(value))),
        }
    }
}

/// Declares variables with the results of one expression.
#[derive(Stage)]
pub struct Declare<'a> {
    pub bindings: &'a [Binding],
    pub values: Operand<'a>,
    pub seen: Seen,
}

const ONE: u32 = 1;
const EXACT: u32 = 2;
const ADJUSTED: u32 = 4;

/// Gives each variable one of the results.
#[staged]
#[inline(always)]
pub fn distribute(frame: Frame, results: Value, bindings: &[Binding], seen: &Seen) {
    if results.is_plain() {
        seen.enter(ONE);
        for (index, binding) in bindings.iter().enumerate() {
            binding.declare(frame, if index == 0 { results } else { Value::Nil });
        }
    } else if let Many(list) = results
        && list.elements().len() >= bindings.len()
    {
        seen.enter(EXACT);
        for (index, binding) in bindings.iter().enumerate() {
            binding.declare(frame, list.elements()[index].get());
        }
    } else {
        seen.enter(ADJUSTED);
        for (index, binding) in bindings.iter().enumerate() {
            binding.declare(frame, results.nth(index));
        }
    }
}

#[staged]
impl Statement for Declare<'_> {
    fn run(&self, frame: Frame) -> Ending {
        distribute(frame, self.values.evaluate(frame)?, self.bindings, &self.seen);
        Ok(Flow::Next)
    }
}

/// A captured variable, of this function or of one around it.
#[derive(Clone, Copy, Stage)]
pub struct Captured {
    pub declaration: Gc<Declaration>,
    /// The variable itself, or the running closure.
    pub holder: Local<Value>,
    /// Among that closure's upvalues.
    pub index: Option<u8>,
}

#[staged]
impl Captured {
    #[inline(always)]
    fn held(&self, frame: Frame) -> Gc<Upvalue> {
        match (self.index, frame.get(self.holder)) {
            (None, Boxed(variable)) => variable,
            (Some(index), Function(closure)) => closure.upvalues.elements()[index as usize].get(),
            _ => unreachable!("the frame holds the variable"),
        }
    }

    #[inline(always)]
    fn variable(&self, frame: Frame) -> Gc<Upvalue> {
        match self.declaration.only() {
            Some(variable) => variable,
            None => self.held(frame),
        }
    }
}

#[staged]
impl Expression for Captured {
    #[inline(always)]
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(match self.declaration.only() {
            Some(variable) => self.declaration.read_only(variable),
            None => self.held(frame).get(),
        })
    }
}

#[derive(Stage)]
pub struct SetCaptured<'a> {
    pub variable: Captured,
    pub value: Operand<'a>,
}

#[staged]
impl Statement for SetCaptured<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let value = self.value.evaluate(frame)?;
        self.variable.declaration.write(self.variable.variable(frame), value);
        Ok(Flow::Next)
    }
}

/// Runs operands ahead of their turn. A [`Take`] stands in the place of each.
#[derive(Stage)]
pub struct Ahead<'a> {
    pub early: &'a [SetLocal<Operand<'a>>],
    pub then: Operand<'a>,
}

#[staged]
impl Expression for Ahead<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        for step in self.early {
            step.run(frame)?;
        }
        self.then.evaluate(frame)
    }
}

/// Empties a variable, and gives what it held.
#[derive(Stage)]
pub struct Take(pub Local<Value>);

#[staged]
impl Expression for Take {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let value = frame.get(self.0);
        frame.clear(self.0);
        Ok(value)
    }
}

/// `function ... end`
#[derive(Stage)]
pub struct Lambda<'a> {
    pub prototype: Gc<Prototype>,
    pub captured: &'a [Captured],
    pub no_upvalues: Gc<Upvalues>,
}

#[staged]
impl Expression for Lambda<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let mut upvalues = self.no_upvalues;
        for (index, captured) in self.captured.iter().enumerate() {
            let variable = captured.variable(frame);
            if index == 0 {
                upvalues = Array::new(self.captured.len(), variable)?;
            } else {
                upvalues.elements()[index].set(variable);
            }
        }
        let (function, prototype) = (self.prototype.function, Some(self.prototype));
        Ok(Function(Gc::new(Closure { function, upvalues, prototype })))
    }
}

/// The surplus arguments, as results.
#[derive(Stage)]
pub struct Surplus(pub Local<Gc<List>>);

#[staged]
impl Expression for Surplus {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(Many(frame.get(self.0)))
    }
}

/// The first of the results in a variable.
#[derive(Stage)]
pub struct First(pub Local<Value>);

#[staged]
impl Expression for First {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(frame.get(self.0).nth(0))
    }
}
