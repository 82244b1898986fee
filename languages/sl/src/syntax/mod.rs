//! From source text to a syntax tree, in linear time and constant native stack.
//! Names are left unresolved: scopes belong to the tree builder.

mod error;
mod lexer;
lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports)]
    grammar
);

use bumpalo::Bump;
pub use error::SyntaxError;

/// How many levels of operators, suffixes, parentheses and blocks may nest in a function's body.
/// It bounds the recursion of everything that walks the tree.
pub const MAX_DEPTH: usize = 5_000;

/// Parses a program: one or more functions, in source order, duplicates included.
pub fn parse<'a>(bump: &'a Bump, text: &'a str) -> Result<&'a [Function<'a>], SyntaxError> {
    parse_from(bump, text, text.len() - text.trim_start_matches('\u{feff}').len())
}

/// Parses the functions that follow the first `start` bytes.
pub fn parse_from<'a>(
    bump: &'a Bump,
    text: &'a str,
    start: usize,
) -> Result<&'a [Function<'a>], SyntaxError> {
    let parsed = grammar::ProgramParser::new().parse(bump, lexer::tokens(text, start));
    parsed.map_err(|error| SyntaxError::from_parser(error, text))
}

/// A range of bytes in the source text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub parameters: &'a [&'a str],
    pub body: &'a [Stmt<'a>],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Stmt<'a> {
    pub kind: StmtKind<'a>,
    pub span: Span,
}

/// `Break` and `Continue` occur only inside a `While`. A missing `else` is an empty `otherwise`.
#[derive(Clone, Copy, Debug)]
pub enum StmtKind<'a> {
    Expr(&'a Expr<'a>),
    If { condition: &'a Expr<'a>, then: &'a [Stmt<'a>], otherwise: &'a [Stmt<'a>] },
    While { condition: &'a Expr<'a>, body: &'a [Stmt<'a>] },
    Return(Option<&'a Expr<'a>>),
    Break,
    Continue,
    Debugger,
}

/// The span starts where a type error points: it covers the parentheses of the operands, but not
/// those around the expression itself.
#[derive(Clone, Copy, Debug)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub span: Span,
}

/// A `Number` is its digits and a `String` has no quotes. The key of `o.k` is the string `k`.
#[derive(Clone, Copy, Debug)]
pub enum ExprKind<'a> {
    Number(&'a str),
    String(&'a str),
    Name(&'a str),
    Assign { name: &'a str, value: &'a Expr<'a> },
    Binary { op: BinaryOp, left: &'a Expr<'a>, right: &'a Expr<'a> },
    Call { callee: &'a Expr<'a>, arguments: &'a [Expr<'a>] },
    Property { object: &'a Expr<'a>, key: &'a Expr<'a> },
    AssignProperty { object: &'a Expr<'a>, key: &'a Expr<'a>, value: &'a Expr<'a> },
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
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// A piece of the tree and the number of levels inside it, so that the limit needs no walk.
struct Nested<T> {
    node: T,
    depth: usize,
}

impl<T: Copy> Nested<T> {
    /// One level around children whose deepest has the depth `inner`.
    fn around(inner: usize, node: T, span: Span) -> Result<Self, SyntaxError> {
        if inner >= MAX_DEPTH {
            let message = format!("code is nested more than {MAX_DEPTH} levels deep");
            return Err(SyntaxError::new(span, message));
        }
        Ok(Nested { node, depth: inner + 1 })
    }

    fn list(bump: &Bump, items: Vec<Self>) -> Nested<&[T]> {
        let depth = items.iter().map(|item| item.depth).max().unwrap_or(0);
        Nested { node: bump.alloc_slice_fill_iter(items.iter().map(|item| item.node)), depth }
    }
}
