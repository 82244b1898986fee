//! Splits source bytes into tokens, and counts lines.

use std::cell::Cell;

use bumpalo::Bump;
use logos::Logos;

use super::strings::{Scanner, quote};
use super::{BinaryOp, Failure, Line, Parsing};
use crate::text::numeral::{self, Number};

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, Logos)]
#[logos(utf8 = false, skip r"[ \t\x0B\x0C]+")]
pub(super) enum Token<'a> {
    #[token("break")] Break, #[token("do")] Do, #[token("else")] Else, #[token("elseif")] Elseif,
    #[token("end")] End, #[token("false")] False, #[token("for")] For, #[token("goto")] Goto,
    #[token("function")] Function, #[token("if")] If, #[token("in")] In, #[token("local")] Local,
    #[token("nil")] Nil, #[token("not")] Not, #[token("repeat")] Repeat, #[token("then")] Then,
    #[token("return")] Return, #[token("true")] True, #[token("until")] Until,
    #[token("while")] While,

    #[token("(")] OpenParen, #[token(")")] CloseParen, #[token("{")] OpenBrace,
    #[token("}")] CloseBrace, #[token("[")] OpenBracket, #[token("]")] CloseBracket,
    #[token(";")] Semicolon, #[token(":")] Colon, #[token("::")] Colons, #[token(",")] Comma,
    #[token(".")] Dot, #[token("..")] Concat, #[token("...")] Ellipsis, #[token("=")] Assign,
    #[token("-")] Minus, #[token("~")] Tilde, #[token("#")] Hash, #[token("<")] Less,
    #[token(">")] Greater,

    /// An operator that has no other use.
    #[token("or", |_| BinaryOp::Or)] #[token("and", |_| BinaryOp::And)]
    #[token("<=", |_| BinaryOp::LessOrEqual)] #[token(">=", |_| BinaryOp::GreaterOrEqual)]
    #[token("==", |_| BinaryOp::Equal)] #[token("~=", |_| BinaryOp::NotEqual)]
    #[token("|", |_| BinaryOp::BitOr)] #[token("&", |_| BinaryOp::BitAnd)]
    #[token("<<", |_| BinaryOp::ShiftLeft)] #[token(">>", |_| BinaryOp::ShiftRight)]
    #[token("+", |_| BinaryOp::Add)] #[token("*", |_| BinaryOp::Multiply)]
    #[token("/", |_| BinaryOp::Divide)] #[token("//", |_| BinaryOp::FloorDivide)]
    #[token("%", |_| BinaryOp::Modulo)] #[token("^", |_| BinaryOp::Power)]
    Binary(BinaryOp),
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Name(&'a [u8]),

    // `Lexer` finishes these, so the parser never sees them.
    #[regex(r"\n\r?|\r\n?")] LineEnd,
    #[regex(r"--(\[=*\[)?")] Comment,
    #[regex(r#"["']|\[=*\[|\[=+"#)] Opening,
    /// Takes too much on purpose: `3x` is one malformed numeral.
    #[regex(r"\.?(0[xX]([0-9a-fA-F.]|[pP][-+]?)*|[0-9]([0-9a-fA-F.]|[eE][-+])*)[A-Za-z_]?")]
    Numeral,

    Number(Number),
    String(&'a [u8]),
    /// A byte that starts no token.
    Stray,
    Eof,
    /// Stands in for the token at which an earlier attempt failed.
    Wrong,
}

impl Token<'_> {
    pub fn ends_block(self) -> bool {
        matches!(self, Token::Else | Token::Elseif | Token::End | Token::Until | Token::Eof)
    }
}

/// The latest token, which the grammar's actions can see here before the parser takes it.
pub(super) type Lookahead<'a, 'p> = &'p Cell<Token<'a>>;

/// Yields each token with the line on which it ends, for both of the parser's locations.
pub(super) struct Lexer<'a, 'p> {
    arena: &'a Bump,
    tokens: logos::Lexer<'a, Token<'a>>,
    pub line: Line,
    lookahead: Lookahead<'a, 'p>,
    pub tokens_read: usize,
    /// The value of `tokens_read` at which to yield `Wrong` and stop.
    pub wrong_token: usize,
    is_finished: bool,
}

impl<'a, 'p> Lexer<'a, 'p> {
    pub fn new(arena: &'a Bump, source: &'a [u8], lookahead: Lookahead<'a, 'p>) -> Self {
        let (tokens, wrong_token) = (Token::lexer(source), usize::MAX);
        Lexer { arena, tokens, line: 1, lookahead, tokens_read: 0, wrong_token, is_finished: false }
    }

    /// The latest token as a message shows it.
    pub fn quote(&self) -> Vec<u8> {
        let text = self.tokens.slice();
        match self.lookahead.get() {
            Token::Eof => b"<eof>".to_vec(),
            Token::Stray if !text[0].is_ascii_graphic() => format!("'<\\{}>'", text[0]).into(),
            Token::String(contents) => {
                let level = text[1..].iter().take_while(|&&byte| byte == b'=').count();
                let delimiter = if text[0] == b'[' { level + 2 } else { 1 };
                quote(&[&text[..delimiter], contents, &text[text.len() - delimiter..]])
            }
            _ => quote(&[text]),
        }
    }

    #[inline]
    fn read(&mut self) -> Parsing<Token<'a>> {
        loop {
            let Some(token) = self.tokens.next() else { return Ok(Token::Eof) };
            match token.unwrap_or(Token::Stray) {
                Token::LineEnd => self.line = self.line.saturating_add(1),
                Token::Comment => self.scan(Scanner::comment)?,
                Token::Opening => return self.scan(Scanner::string).map(Token::String),
                Token::Numeral => {
                    let text = self.tokens.slice();
                    let malformed = || Failure::at(self.line, "malformed number", &quote(&[text]));
                    return numeral::parse(text).map(Token::Number).ok_or_else(malformed);
                }
                token => return Ok(token),
            }
        }
    }

    /// Extends the latest token by what `finish` reads.
    fn scan<T>(&mut self, finish: impl FnOnce(&mut Scanner<'a>) -> T) -> T {
        let (opening, rest) = (self.tokens.slice(), self.tokens.remainder());
        let mut scanner = Scanner { arena: self.arena, opening, rest, line: self.line };
        let result = finish(&mut scanner);
        self.tokens.bump(rest.len() - scanner.rest.len());
        self.line = scanner.line;
        result
    }
}

impl<'a> Iterator for Lexer<'a, '_> {
    type Item = Parsing<(Line, Token<'a>, Line)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        Some(self.read().map(|token| {
            self.lookahead.set(token);
            self.tokens_read += 1;
            let token = if self.tokens_read == self.wrong_token { Token::Wrong } else { token };
            self.is_finished = matches!(token, Token::Eof | Token::Wrong);
            (self.line, token, self.line)
        }))
    }
}
