//! Guest source text, and places in it.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use lagotto_macros::Stage;
use lagotto_stage::Opaque;

use crate::Gc;

/// How many characters an excerpt shows on each side of its start.
const SHOWN: usize = 60;

#[derive(Clone, Debug, Stage)]
pub struct Source(Opaque<Arc<Contents>>);

#[derive(Debug)]
struct Contents {
    name: String,
    text: String,
    /// The file as it was, if that was not UTF-8.
    bytes: Option<Vec<u8>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source(Opaque(Arc::new(Contents { name: name.into(), text: text.into(), bytes: None })))
    }

    pub fn from_file(path: &Path) -> std::io::Result<Source> {
        let (text, bytes) = match String::from_utf8(std::fs::read(path)?) {
            Ok(text) => (text, None),
            Err(error) => {
                (String::from_utf8_lossy(error.as_bytes()).into(), Some(error.into_bytes()))
            }
        };
        Ok(Source(Opaque(Arc::new(Contents { name: path.to_string_lossy().into(), text, bytes }))))
    }

    pub fn name(&self) -> &str {
        &self.0.0.name
    }

    /// Bytes that are not UTF-8 have become U+FFFD.
    pub fn text(&self) -> &str {
        &self.0.0.text
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.0.bytes.as_deref().unwrap_or(self.text().as_bytes())
    }

    /// Of a byte offset, counted from 1 in characters.
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let line = 1 + self.text()[..offset].matches('\n').count();
        (line, 1 + self.line_before(offset).chars().count())
    }

    /// For a message: the position of a range of bytes, and its first line with the range marked.
    pub fn excerpt(&self, Range { start, end }: Range<usize>) -> String {
        let (line, column) = self.line_and_column(start);
        let mut shown = self.line_before(start).to_owned();
        if column > SHOWN + 1 {
            shown = "...".chars().chain(shown.chars().skip(column - 1 - SHOWN)).collect();
        }
        let rest = self.text()[start..].split(['\r', '\n']).next().unwrap_or_default();
        let cut = rest.char_indices().nth(SHOWN);
        let rest = cut.map_or(rest.to_owned(), |(cut, _)| format!("{}...", &rest[..cut]));
        let marked = shown.len()..shown.len() + rest.floor_char_boundary(end - start);
        let snippet = Snippet::source(shown + &rest).line_start(line);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(marked));
        let snippet = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        // The renderer would count columns in the shortened line, so it is not given the name.
        let gutter = " ".repeat(line.to_string().len());
        format!("{gutter}--> {}:{line}:{column}\n{snippet}", self.name())
    }

    fn line_before(&self, offset: usize) -> &str {
        self.text()[..offset].trim_start_matches('\u{feff}').rsplit('\n').next().unwrap_or_default()
    }
}

/// A range of bytes in a source. It prints as `name:line:column`.
#[derive(Clone, Copy, Stage)]
pub struct Span {
    pub source: Gc<Source>,
    pub start: u32,
    pub end: u32,
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.source.line_and_column(self.start as usize);
        write!(f, "{}:{line}:{column}", self.source.name())
    }
}
