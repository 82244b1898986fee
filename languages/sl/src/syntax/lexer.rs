//! Splits source text into tokens.

use super::{Span, SyntaxError};
use logos::{Lexer, Logos};

#[derive(Clone, Copy, Debug, Logos)]
#[logos(skip r"[ \t\r\n\x0C]+", skip(r"//[^\r\n]*", allow_greedy = true))]
pub enum Token<'a> {
    /// A keyword, an operator or punctuation. The grammar tells them apart by their text.
    #[regex("function|if|else|while|break|continue|return|debugger", priority = 10)]
    #[regex(r"[-+*/(){}\[\],;.]|[<>=]=?|!=|&&|\|\|")]
    Fixed(&'a str),
    #[regex("[A-Za-z_$][A-Za-z0-9_$]*")]
    Name(&'a str),
    #[regex("[0-9]+", |lexer| Some(lexer.slice()).filter(|n| *n == "0" || !n.starts_with('0')))]
    Number(&'a str),
    #[regex(r#""[^"\r\n]*""#, |lexer| lexer.slice().trim_matches('"'))]
    Text(&'a str),
    #[token("/*", block_comment)]
    Comment,
}

/// The tokens of `text` from `start` on, between their byte offsets, as the parser takes them.
pub(super) fn tokens(
    text: &str,
    start: usize,
) -> impl Iterator<Item = Result<(usize, Token<'_>, usize), SyntaxError>> {
    let mut lexer = Token::lexer(text);
    lexer.bump(start);
    lexer.spanned().filter_map(|(token, range)| match token {
        Ok(Token::Comment) => None,
        Ok(token) => Some(Ok((range.start, token, range.end))),
        Err(()) => Some(Err(bad_token(text, range.start))),
    })
}

fn block_comment<'a>(lexer: &mut Lexer<'a, Token<'a>>) -> bool {
    lexer.remainder().find("*/").map(|length| lexer.bump(length + 2)).is_some()
}

fn bad_token(text: &str, start: usize) -> SyntaxError {
    let first = text[start..].chars().next().unwrap_or_default();
    let message = match first {
        '"' => "expected a closing `\"`, found the end of the line".to_owned(),
        '/' => "expected a closing `*/`, found the end of the file".to_owned(),
        '0' => "expected a number, found digits with a leading zero".to_owned(),
        _ => format!("expected a token, found the character {first:?}"),
    };
    SyntaxError::new(Span { start, end: start + first.len_utf8() }, message)
}
