//! Descriptions of the functions that staged code can call.

use std::fmt;

use lagotto_ir::{BinaryOp, Effects, FloatUnaryOp, UnaryOp};

use crate::Ty;
use crate::syntax::Source;

/// Names a function, by the way to its description.
pub type Callee = fn() -> Function;

pub struct Function {
    /// The type it belongs to; empty for a free function.
    pub owner: &'static str,
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    /// `None` stands for a closure.
    pub parameters: Vec<Option<Ty>>,
    pub result: Ty,
    /// Calls it with the words of the arguments, and overwrites them with those of the result.
    /// A function that takes a closure is always expanded in its caller, and has none.
    pub native: Option<unsafe fn(*mut u64)>,
    pub body: Body,
}

pub enum Body {
    Staged(Source),
    Boundary(Effects),
    Intrinsic(Intrinsic),
    /// A trait object's method. Gives the implementation for the words of the receiver.
    Virtual(unsafe fn(*const u64) -> Callee),
}

/// A function that the partial evaluator knows by its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// In the precision of its parameter.
    Float(FloatUnaryOp),
    /// `as`, from the parameter's type to the result's.
    Cast,
    /// The words of the arguments are those of the result.
    Reinterpret,
    FirstWord,
    /// Has no parameters and always gives the same word, so it is called while lowering.
    Evaluate,
    /// Of a slice, which may be an array in registers.
    Length,
    InCompiledCode,
    IsConstant,
    Deoptimize,
    MergePoint,
    IsLoopHeader,
    /// `(condition, probability)`
    Probability,
    /// `(address)`, or `(address, alias class)` where the type is not to be the class.
    Load(Access),
    /// `(address, value)`, or `(address, word, alias class, whether it may be a reference)`.
    Store(Access),
    /// `(address, expected, new)`
    Exchange,
    /// `(header, bytes, value)`
    Allocate,
    /// `(header, bytes of zeros after the value, value)`
    AllocateWithTail,
    /// `(header, list, least key, count, value)`, where the key is the value's last word.
    AllocateOrShare,
    /// The address of the running thread's state.
    Thread,
    /// `(address of a version)`: the code is valid while that `u32` keeps its value.
    Depend,
    /// `(address of a version, address)`: folds if the version is even and is not changing.
    LoadSteady,
    Poll,
    /// The address of the function whose calls and trips the code counts, or zero.
    CountedFunction,
    /// Says that the function could be compiled in regions.
    Region,
    /// `(frame, offset)`
    FrameRead,
    /// `(frame, offset, value)`
    FrameWrite,
    /// `(function, frame, offset, count)`
    CallGuest,
}

/// How memory changes, which says when a load from a constant address folds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Always folds.
    Immutable,
    /// Folds to what the compilation first saw; code that saw an older value stays right.
    Final,
    /// Changes once, from zero; folds after that.
    Stable,
    Mutable,
    Volatile,
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = self.owner.split('<').next().unwrap_or_default();
        match plain.rsplit("::").next().unwrap_or_default() {
            "" => f.write_str(self.name),
            owner => write!(f, "{owner}::{}", self.name),
        }
    }
}
