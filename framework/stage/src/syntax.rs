//! The body of a staged function, as `#[staged]` writes it down.
//!
//! What only rustc knows (types, constants, which function a call means) stands in [`Site`]s,
//! which expressions refer to by index. Variables and loops are numbered.

use crate::{Callee, Stage, Ty};

pub struct Source {
    pub parameters: &'static [Pattern],
    pub body: &'static Expr,
    pub locals: usize,
    pub sites: Vec<Site>,
}

pub enum Site {
    Type(Ty),
    Constant(Constant),
    Callee(Callee),
    /// A tuple struct or variant: the type it makes, and its own path.
    Constructor(Ty, &'static str),
    /// A `?`: the type it returns, and the conversion of the error if there is one.
    Residual(Ty, Option<Callee>),
}

pub struct Constant {
    pub ty: Ty,
    pub words: Vec<u64>,
    /// The value as Rust lays it out, for code that takes its address.
    pub memory: Vec<u64>,
}

impl Constant {
    pub fn of<T: Stage>(value: &T) -> Constant {
        let mut words = vec![0; T::WORDS];
        let mut memory = vec![0u64; size_of::<T>().div_ceil(8)];
        // SAFETY: each vector has room for its form of the value, which is never dropped.
        unsafe {
            value.write(words.as_mut_ptr());
            memory
                .as_mut_ptr()
                .cast::<u8>()
                .copy_from(std::ptr::from_ref(value).cast(), size_of::<T>());
        }
        Constant { ty: Ty::of::<T>(), words, memory }
    }
}

/// Panics with a message, at the line of the operation that failed.
pub type Failure = fn(std::fmt::Arguments) -> !;

type Child = &'static Expr;
type SiteIndex = usize;
type Line = u32;

pub enum Expr {
    Unit,
    Constant(SiteIndex),
    Local(usize),
    Field(Child, &'static str),
    Index(Child, Child, Failure),
    Deref(Child),
    Borrow(Child),
    Negate(Child),
    Not(Child),
    Binary(Operator, Child, Child, Failure),
    Cast(SiteIndex, Child),
    /// `as &dyn Trait`; the site is a function that does it.
    Unsize(SiteIndex, Child),
    /// The initializer of a variable whose type is written out.
    Coerce(SiteIndex, Child),
    Assign(Child, Child),
    Update(Operator, Child, Child, Failure),
    /// A tuple or an array.
    Aggregate(SiteIndex, &'static [Expr]),
    Repeat(SiteIndex, Child),
    Construct(SiteIndex, &'static [Expr]),
    Struct(SiteIndex, &'static Literal),
    Call(SiteIndex, &'static [Expr], Line),
    /// The receiver is the first argument, as written.
    Method(SiteIndex, &'static [Expr], Line),
    Closure(&'static [Pattern], Child),
    CallClosure(usize, &'static [Expr]),
    /// `outside!`, with the variables it mentions.
    Outside(SiteIndex, &'static [Expr], Line),
    /// The statements, and whether the last gives the value.
    Block(&'static [(Line, Expr)], bool),
    Declare(&'static Pattern),
    Define(&'static Pattern, Child, Option<Child>),
    And(Child, Child),
    Or(Child, Child),
    /// In a condition.
    Let(&'static Pattern, Child),
    If(Child, Child, Option<Child>),
    Match(Child, &'static [Arm]),
    Labelled(usize, Child),
    /// With its number of trips, if it was a `for`.
    Loop(usize, Option<Child>, Child),
    Break(usize, Option<Child>),
    Continue(usize),
    Return(Option<Child>),
    Try(SiteIndex, Child),
    Unreachable,
}

pub struct Literal {
    pub name: &'static str,
    pub fields: &'static [(&'static str, Expr)],
    pub rest: Option<Child>,
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Child>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

pub enum Pattern {
    Any,
    Rest,
    Bind {
        local: usize,
        by_reference: bool,
        mutable: bool,
        inner: Option<&'static Pattern>,
    },
    Deref(&'static Pattern),
    /// The bounds, and whether the upper one is included.
    Range(Option<u64>, Option<u64>, bool),
    Constant(fn() -> Constant),
    Or(&'static [Pattern]),
    /// With the name of the variant or struct; empty for a tuple or an array.
    Positional(&'static str, &'static [Pattern]),
    Named(&'static str, &'static [(&'static str, Pattern)]),
}
