//! The nodes: Lua's semantics, written once for the interpreter and the compiler.

pub mod arithmetic;
pub mod calls;
pub mod conditions;
pub mod constructors;
pub mod elements;
pub mod fields;
pub mod lookup;
pub mod loops;
mod site;
pub mod statements;
pub mod variables;

pub use lagotto::Seen;
use lagotto::{Frame, Label, Local, Stage, Thrown, on_larger_stack, stack_is_low, staged};

pub use self::site::{Handlers, Site};
use crate::value::{Outcome, Value};

#[staged]
pub trait Expression {
    fn evaluate(&self, frame: Frame) -> Outcome;
}

/// An expression of which only the truth is wanted.
#[staged]
pub trait Condition {
    fn holds(&self, frame: Frame) -> Verdict;
}

#[staged]
pub trait Statement {
    fn run(&self, frame: Frame) -> Ending;
}

pub type Verdict = Result<bool, Thrown>;
pub type Ending = Result<Flow, Thrown>;

/// How a statement ended.
#[derive(Clone, Copy, Stage)]
pub enum Flow {
    Next,
    Break,
    /// The results are in a variable of the frame.
    Return,
    Goto(Label),
}

/// A child expression. The two commonest kinds cost the interpreter no call.
#[derive(Clone, Copy, Stage)]
pub enum Operand<'a> {
    Local(Local<Value>),
    Constant(Value),
    Node(&'a (dyn Expression + 'a)),
}

#[staged]
impl Expression for Operand<'_> {
    #[inline(always)]
    fn evaluate(&self, frame: Frame) -> Outcome {
        if let Operand::Local(local) = *self {
            return Ok(frame.get(local));
        }
        match *self {
            Operand::Node(node) => node.evaluate(frame),
            Operand::Constant(value) => Ok(value),
            Operand::Local(_) => unreachable!(),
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
            fn $method(&self, frame: Frame) -> $result {
                if stack_is_low() {
                    return outside!(on_larger_stack(|| self.0.$method(frame)));
                }
                self.0.$method(frame)
            }
        }
    )*};
}

deep!(Expression::evaluate -> Outcome, Condition::holds -> Verdict, Statement::run -> Ending);
