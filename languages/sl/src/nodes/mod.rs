//! The nodes: SimpleLanguage's semantics, written once for the interpreter and the compiler.

pub mod access;
pub mod arithmetic;
pub mod conditions;
pub mod statements;

use lagotto::{Frame, Local, Stage, Thrown, on_larger_stack, stack_is_low, staged};

use crate::value::{Outcome, Value};

#[staged]
pub trait Expression {
    fn evaluate(&self, frame: Frame) -> Outcome;
}

/// An expression that must give a boolean.
#[staged]
pub trait Condition {
    fn holds(&self, frame: Frame) -> Result<bool, Thrown>;
}

#[staged]
pub trait Statement {
    fn run(&self, frame: Frame) -> Result<Flow, Thrown>;
}

/// How a statement ended.
#[derive(Clone, Copy, Stage)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

/// A child expression. The two commonest kinds cost the interpreter no call.
#[derive(Clone, Copy, Stage)]
pub enum Operand<'a> {
    Variable(Local<Value>),
    Constant(Value),
    Node(&'a (dyn Expression + 'a)),
}

#[staged]
impl Expression for Operand<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        match *self {
            Operand::Variable(local) => Ok(frame.get(local)),
            Operand::Constant(value) => Ok(value),
            Operand::Node(node) => node.evaluate(frame),
        }
    }
}

/// Stands every so many levels in a deep tree, and goes on with more stack if that is low.
#[derive(Stage)]
pub struct Deep<T>(pub T);

macro_rules! deep {
    ($($node:ident::$method:ident -> $result:ty),*) => {$(
        #[staged]
        impl $node for Deep<&dyn $node> {
            fn $method(&self, frame: Frame) -> Result<$result, Thrown> {
                if stack_is_low() { outside!(on_larger_stack(|| self.0.$method(frame))) } else { self.0.$method(frame) }
            }
        }
    )*};
}

deep!(Expression::evaluate -> Value, Condition::holds -> bool, Statement::run -> Flow);
