//! Words and renders syntax errors.

use super::Span;
use super::lexer::Token;
use lagotto::Source;
use lalrpop_util::ParseError;

/// How many characters of a token are shown.
const SHOWN: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub span: Span,
    pub message: String,
    /// False for the errors whose whole text SimpleLanguage prescribes.
    shows_source: bool,
}

impl SyntaxError {
    /// The report for the user, without a final newline.
    pub fn render(&self, source: &Source) -> String {
        let Span { start, end } = self.span;
        let (line, column) = source.line_and_column(start);
        let head =
            format!("Error(s) parsing script:\n-- line {line} col {column}: {}", self.message);
        if self.shows_source { format!("{head}\n{}", source.excerpt(start..end)) } else { head }
    }

    pub(super) fn new(span: Span, message: String) -> Self {
        SyntaxError { span, message, shows_source: true }
    }

    pub(super) fn prescribed(span: Span, message: &str) -> Self {
        SyntaxError { span, message: message.to_owned(), shows_source: false }
    }

    pub(super) fn from_parser(error: ParseError<usize, Token, Self>, text: &str) -> Self {
        let (start, end, expected) = match error {
            ParseError::User { error } => return error,
            ParseError::UnrecognizedToken { token, expected } => (token.0, token.2, expected),
            ParseError::UnrecognizedEof { location, expected } => (location, location, expected),
            ParseError::ExtraToken { .. } | ParseError::InvalidToken { .. } => {
                unreachable!("a program ends only with its text, and the lexer has its own errors")
            }
        };
        let found = match &text[start..end] {
            "" => "the end of the file".to_owned(),
            long if long.chars().nth(SHOWN).is_some() => format!("`{long:.SHOWN$}...`"),
            token => format!("`{token}`"),
        };
        Self::new(Span { start, end }, format!("expected {}, found {found}", describe(&expected)))
    }
}

/// Lists the grammar's terminals, with one phrase for each family of them.
fn describe(terminals: &[String]) -> String {
    let has = |name: &str| terminals.iter().any(|terminal| terminal.trim_matches('"') == name);
    let mut phrases: Vec<String> = [";", ",", ")", "]", "{", "}", "else", "function"]
        .into_iter()
        .filter(|token| has(token))
        .map(|token| format!("`{token}`"))
        .collect();
    // The first match wins: what starts an expression also starts a statement, and so on.
    let families = [("if", "a statement"), ("NUMBER", "an expression"), ("NAME", "a name")];
    let mut families = families.into_iter().chain([("+", "an operator"), ("(", "`(`")]);
    phrases.extend(families.find(|(member, _)| has(member)).map(|(_, phrase)| phrase.to_owned()));
    let last = phrases.pop().unwrap_or_default();
    if phrases.is_empty() { last } else { format!("{} or {last}", phrases.join(", ")) }
}
