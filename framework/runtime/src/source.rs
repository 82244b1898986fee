//! Guest source text, and places in it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use lagotto_macros::Stage;
use lagotto_stage::Opaque;

use crate::Gc;

#[derive(Clone, Debug, Stage)]
pub struct Source(Opaque<Arc<(String, String)>>);

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source(Opaque(Arc::new((name.into(), text.into()))))
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    pub fn from_file(path: &Path) -> std::io::Result<Source> {
        Ok(Source::new(path.to_string_lossy(), String::from_utf8_lossy(&std::fs::read(path)?)))
    }

    pub fn name(&self) -> &str {
        &self.0.0.0
    }

    pub fn text(&self) -> &str {
        &self.0.0.1
    }
}

/// A range of bytes in a source. It prints as `name:line:column`.
#[derive(Clone, Copy, Stage)]
pub struct Span {
    pub source: Gc<Source>,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Of its start, counted from 1 in characters.
    pub fn line_and_column(&self) -> (usize, usize) {
        let before = self.source.text()[..self.start as usize].trim_start_matches('\u{feff}');
        let line = before.rsplit('\n').next().unwrap_or_default();
        (1 + before.matches('\n').count(), 1 + line.chars().count())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.line_and_column();
        write!(f, "{}:{line}:{column}", self.source.name())
    }
}
