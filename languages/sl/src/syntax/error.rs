//! Words and renders syntax errors.

use super::Span;
use super::lexer::{Token, without_byte_order_mark};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use lalrpop_util::ParseError;

/// How many characters of a token, or of the line on each side of an error, are shown.
const SHOWN: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub span: Span,
    pub message: String,
    /// False for the errors whose whole text SimpleLanguage prescribes.
    shows_source: bool,
}

/// The line and the column, in characters, of a byte offset. Both start at 1.
pub fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    (text[..offset].matches('\n').count() + 1, line_before(text, offset).chars().count() + 1)
}

impl SyntaxError {
    /// The report for the user, without a final newline. `text` is the text that was parsed.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let Span { start, end } = self.span;
        let (line, column) = line_and_column(text, start);
        let head =
            format!("Error(s) parsing script:\n-- line {line} col {column}: {}", self.message);
        if !self.shows_source {
            return head;
        }
        let before = match line_before(text, start) {
            long if column > SHOWN + 1 => {
                format!("...{}", long.chars().skip(column - 1 - SHOWN).collect::<String>())
            }
            short => short.to_owned(),
        };
        let after = shorten(text[start..].split(['\r', '\n']).next().unwrap_or(""));
        let marked = before.len()..before.len() + after.floor_char_boundary(end - start);
        let source = Snippet::source(before + &after).line_start(line);
        let source = source.annotation(AnnotationKind::Primary.span(marked));
        let source = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(source)]);
        // The renderer would count columns in the shortened line, so it is not given the path.
        let gutter = " ".repeat(line.to_string().len());
        format!("{head}\n{gutter}--> {file_name}:{line}:{column}\n{source}")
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
            token => format!("`{}`", shorten(token)),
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

fn line_before(text: &str, offset: usize) -> &str {
    without_byte_order_mark(&text[..offset]).rsplit('\n').next().unwrap_or("")
}

fn shorten(text: &str) -> String {
    text.char_indices()
        .nth(SHOWN)
        .map_or(text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
