//! The syntax tree, with every name and label resolved.
//!
//! Nesting is bounded, except along the left edge of an expression: the `left` of a `Binary`, and
//! the `object` or `callee` of an index or a call. A walk must follow that edge with a loop.
//! Each `line` is the one that PUC Lua reports when the operation fails.

use std::sync::OnceLock;

pub use lagotto::support::scopes::{LocalId, Upvalue, Variable};

pub type Line = u32;
pub type Local<'a> = lagotto::support::scopes::Local<'a, Attribute>;

/// Counts from zero in each function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

#[derive(Clone, Copy, Debug, Default)]
pub struct Function<'a> {
    /// In the order that they come into scope, so the parameters are first, `self` included.
    pub locals: &'a [Local<'a>],
    /// A main chunk has only `_ENV`.
    pub upvalues: &'a [Upvalue<'a>],
    pub parameter_count: usize,
    pub is_vararg: bool,
    pub uses_varargs: bool,
    pub body: Block<'a>,
    /// Both lines are zero for a main chunk.
    pub first_line: Line,
    pub last_line: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Const,
    Close,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Block<'a> {
    pub statements: &'a [Stmt<'a>],
    /// Ordered by position.
    pub labels: &'a [Label],
}

#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub id: LabelId,
    /// How many of the block's statements come before it.
    pub position: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Stmt<'a> {
    pub kind: StmtKind<'a>,
    pub line: Line,
}

#[derive(Clone, Copy, Debug)]
pub enum StmtKind<'a> {
    // Holds a `Call` or a `MethodCall`.
    Call(Expr<'a>),
    // A constant that was folded into its uses is in neither list.
    Local { locals: &'a [LocalId], values: &'a [Expr<'a>] },
    LocalFunction { local: LocalId, function: &'a Function<'a> },
    // Each target is a `Variable`, a `Global` or an `Index`.
    Assign { targets: &'a [Expr<'a>], values: &'a [Expr<'a>] },
    Do(Block<'a>),
    // A missing `else` is an empty `otherwise`.
    If { branches: &'a [Guarded<'a>], otherwise: Block<'a> },
    While(&'a Guarded<'a>),
    // The condition is in the scope of the body's locals.
    Repeat(&'a Guarded<'a>),
    NumericFor(&'a NumericFor<'a>),
    GenericFor(&'a GenericFor<'a>),
    Return(&'a [Expr<'a>]),
    // The label is in this block or one around it. It is set by the time parsing is over.
    Goto(&'a OnceLock<LabelId>),
    Break,
}

#[derive(Clone, Copy, Debug)]
pub struct Guarded<'a> {
    pub condition: Expr<'a>,
    pub body: Block<'a>,
    /// Where the condition starts.
    pub line: Line,
}

#[derive(Clone, Copy, Debug)]
pub struct NumericFor<'a> {
    pub local: LocalId,
    pub start: Expr<'a>,
    pub limit: Expr<'a>,
    pub step: Option<Expr<'a>>,
    pub body: Block<'a>,
    pub line: Line,
}

#[derive(Clone, Copy, Debug)]
pub struct GenericFor<'a> {
    pub locals: &'a [LocalId],
    pub values: &'a [Expr<'a>],
    pub body: Block<'a>,
    pub line: Line,
}

#[derive(Clone, Copy, Debug)]
pub enum Expr<'a> {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(&'a [u8]),
    Varargs,
    Variable(Variable),
    // `environment` is what `_ENV` means here: a `Variable`, or a folded constant.
    Global { environment: &'a Expr<'a>, name: &'a [u8], line: Line },
    Index { object: &'a Expr<'a>, key: &'a Expr<'a>, line: Line },
    Call { callee: &'a Expr<'a>, arguments: &'a [Expr<'a>], line: Line },
    MethodCall(&'a MethodCall<'a>),
    // Parentheses around a call or `...`. Others leave no trace.
    FirstValue(&'a Expr<'a>),
    Function(&'a Function<'a>),
    Table { fields: &'a [Field<'a>], line: Line },
    Unary { op: UnaryOp, operand: &'a Expr<'a>, line: Line },
    Binary { op: BinaryOp, left: &'a Expr<'a>, right: &'a Expr<'a>, line: Line },
    // Two or more operands, joined from the right.
    Concat { operands: &'a [Expr<'a>], line: Line },
}

impl Expr<'_> {
    /// Whether it gives all its values when it is the last of a list.
    pub fn is_multiple(&self) -> bool {
        matches!(self, Expr::Varargs | Expr::Call { .. } | Expr::MethodCall(_))
    }

    pub fn is_literal(&self) -> bool {
        use Expr::*;
        matches!(self, Nil | Boolean(_) | Integer(_) | Float(_) | String(_))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MethodCall<'a> {
    pub object: Expr<'a>,
    pub name: &'a [u8],
    pub arguments: &'a [Expr<'a>],
    /// The line of the look-up, as `line` is that of the call.
    pub name_line: Line,
    pub line: Line,
}

#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    Positional(Expr<'a>),
    Keyed { key: &'a Expr<'a>, value: &'a Expr<'a>, line: Line },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
    Length,
    BitNot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
}
