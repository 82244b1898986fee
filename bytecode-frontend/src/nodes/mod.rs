//! The nodes: what each instruction means, written once for the interpreter and the compiler.

pub mod arithmetic;
pub mod arrays;
mod bulk;
pub mod calls;
pub mod control;
pub mod fields;
pub mod intrinsics;
pub mod objects;
pub mod reflection;
mod site;

use lagotto::{Arena, Frame, Local, Stage, staged};

pub use self::site::{Link, Site, fault, null_pointer};
use crate::value::{Fallible, Outcome, Value, Word};

#[staged]
pub trait Expression {
    fn evaluate(&self, frame: Frame) -> Outcome;

    /// Whether it gives an array in which each element keeps its first value other than zero.
    fn has_stable_elements(&self) -> bool {
        false
    }
}

/// A child expression. The two commonest kinds cost the interpreter no call.
#[derive(Clone, Copy, Stage)]
pub enum Operand<'a> {
    Local(Local<Word>),
    /// Never a reference, but for null.
    Constant(Word),
    Node(&'a (dyn Expression + 'a)),
}

impl<'a> Operand<'a> {
    pub fn of(arena: Arena<'a>, node: impl Expression + Stage + 'a) -> Operand<'a> {
        Operand::Node(arena.node(node))
    }
}

#[staged]
impl Operand<'_> {
    #[inline(always)]
    pub fn get<T: Value>(&self, frame: Frame) -> Fallible<T> {
        if let Operand::Local(local) = *self {
            return Ok(frame.get(local).get());
        }
        match *self {
            Operand::Node(node) => Ok(node.evaluate(frame)?.get()),
            Operand::Constant(word) => Ok(word.get()),
            Operand::Local(_) => unreachable!(),
        }
    }
}

/// Makes a node from its operands, in order.
pub type Operation = for<'a> fn(Arena<'a>, &[Operand<'a>]) -> Operand<'a>;

/// Defines nodes that are functions of their operands, each with `make` as its [`Operation`].
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($operand:ident: $ty:ty),*) $body:block)*) => {$(
        $(#[$doc])*
        #[derive(lagotto::Stage)]
        pub struct $name<'a> {
            $($operand: Operand<'a>,)*
            life: std::marker::PhantomData<&'a ()>,
        }

        impl $name<'_> {
            #[allow(unused_mut, unused_variables)]
            pub fn make<'a>(arena: lagotto::Arena<'a>, operands: &[Operand<'a>]) -> Operand<'a> {
                let mut operands = operands.iter();
                $(let $operand = *operands.next().expect("there is an operand for each");)*
                Operand::of(arena, $name { $($operand,)* life: std::marker::PhantomData })
            }
        }

        #[lagotto::staged]
        impl Expression for $name<'_> {
            fn evaluate(&self, _frame: lagotto::Frame) -> Outcome {
                $(let $operand: $ty = self.$operand.get(_frame)?;)*
                let result = $body;
                Ok(result.word())
            }
        }
    )*};
}

pub(crate) use operations;
