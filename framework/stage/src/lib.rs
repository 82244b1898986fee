//! Staged Rust as data: type layouts, templates and their interpreter.
//!
//! `#[staged]` leaves a function's body as [`syntax`]. A [`Library`] lowers that to a [`Template`],
//! a small program over one-word registers, when it is first wanted. The partial evaluator
//! specializes templates, and after a deoptimization [`Template::resume`] finishes them.

// Generated code names the framework by its public name.
extern crate self as lagotto;

mod function;
mod interpret;
pub mod intrinsics;
mod library;
mod liveness;
mod loan;
mod lower;
pub mod models;
pub mod ops;
mod std_types;
pub mod syntax;
mod template;
mod types;
mod witness;

pub use function::{Access, Body, Callee, Function, Intrinsic};
pub use intrinsics::{Label, deoptimize, in_compiled_code, is_constant, merge_point};
pub use library::{Library, StageError};
pub use ops::StageEq;
pub use std_types::Opaque;
pub use template::{Fault, Instruction, Operand, Register, Split, Template};
pub use types::{Memory, Piece, Shape, Stage, Tracer, Ty, Type, type_of};

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use lagotto_ir::{BinaryOp, Effects, FloatUnaryOp, UnaryOp};
    pub use lagotto_macros::Stage;

    pub use crate::function::*;
    pub use crate::intrinsics::{deoptimize, ptr};
    pub use crate::models::Range;
    pub use crate::ops::StageEq;
    pub use crate::syntax::Constant;
    pub use crate::types::*;
    pub use crate::witness::*;
    pub use crate::{ops, syntax};

    pub mod models {
        pub use crate::models::traits::*;
    }
}

/// Runs plain Rust in the middle of staged code, as a `#[boundary]` function would.
///
/// The variables it mentions are passed by value, so it cannot assign them.
#[macro_export]
macro_rules! outside {
    ($($code:tt)*) => {{ $($code)* }};
}

/// The [`Callee`] of a staged free function: `callee!(name::<T>(_, _))`.
#[macro_export]
#[doc(hidden)]
macro_rules! callee {
    ($name:ident $(::<$($ty:ty),*>)? ($($hole:tt),*)) => {
        $crate::__private::callee_of(|| $name::call__staged_or_boundary$(::<$($ty),*>)?(
            $($crate::__private::never::<$hole>()),*
        ))
    };
}
