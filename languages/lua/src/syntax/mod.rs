//! From source bytes to a resolved syntax tree, in one pass and constant native stack.
//!
//! Errors read as PUC Lua's, whose parser descends recursively and says what it was waiting for
//! when it met a token that it had no use for. An LR parser stops at the same token. The source is
//! then parsed again with that token replaced by `WRONG`, which the grammar takes wherever PUC Lua
//! insists on something, as `WRONG "then"`. The input ends there, so the parser names what is due.

/// Returns a [`Failure::Plain`] whose message is formatted as by `format!`.
macro_rules! reject {
    ($($message:tt)+) => { return Err(Failure::Plain(format!($($message)+))) };
}

mod builder;
mod labels;
mod lexer;
mod operators;
mod scopes;
mod strings;
mod tree;
lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports)]
    grammar
);

use std::cell::Cell;

use bumpalo::Bump;
use lalrpop_util::ParseError::{UnrecognizedEof, User};
pub use tree::*;

use builder::Builder;
use lexer::{Lexer, Token};

/// Parses a chunk. A byte-order mark or a first line with `#` is the caller's to remove.
pub fn parse<'a>(arena: &'a Bump, source: &'a [u8]) -> Result<&'a Function<'a>, SyntaxError> {
    let mut wrong_token = usize::MAX;
    loop {
        let lookahead = Cell::new(Token::Eof);
        let mut lexer = Lexer::new(arena, source, &lookahead);
        lexer.wrong_token = wrong_token;
        let mut builder = Builder::new(arena, &lookahead);
        let failure = match grammar::ChunkParser::new().parse(&mut builder, &mut lexer) {
            Ok(function) => return Ok(function),
            Err(User { error }) => error,
            Err(UnrecognizedEof { expected, .. }) => builder.missing(&expected, lexer.line),
            Err(_) if wrong_token == usize::MAX => {
                wrong_token = lexer.tokens_read;
                continue;
            }
            Err(_) => Failure::near("unexpected symbol"),
        };
        let (line, message) = match failure {
            Failure::Near(message) => (lexer.line, near(&message, &lexer.quote())),
            Failure::Plain(message) => (lexer.line, message.into()),
            Failure::Located(line, message) => (line, message.into()),
        };
        return Err(SyntaxError { line, message });
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: Line,
    /// What follows `chunk:line: `.
    pub message: Vec<u8>,
}

type Parsing<T = ()> = Result<T, Failure>;

/// An error on its way out of the parser. Unless `Located`, it is on the line of the lookahead.
#[derive(Debug)]
enum Failure {
    /// The lookahead is to be quoted after the message.
    Near(String),
    Plain(String),
    Located(Line, Box<[u8]>),
}

impl Failure {
    fn near(message: &str) -> Self {
        Failure::Near(message.to_owned())
    }

    fn at(line: Line, message: &str, quoted: &[u8]) -> Self {
        Failure::Located(line, near(message, quoted).into())
    }
}

fn near(message: &str, quoted: &[u8]) -> Vec<u8> {
    [message.as_bytes(), b" near ", quoted].concat()
}

/// Moves the top of a stack into the arena.
fn take<'a, T: Copy>(arena: &'a Bump, stack: &mut Vec<T>, start: usize) -> &'a mut [T] {
    arena.alloc_slice_fill_iter(stack.drain(start..))
}
