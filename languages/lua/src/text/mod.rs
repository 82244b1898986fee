//! Lua's numerals and patterns, which work on bytes alone, in the C locale.

pub mod matcher;
pub mod numeral;
pub mod pattern;

/// What went wrong, in PUC Lua's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub Box<[u8]>);

impl Error {
    #[cold]
    fn message(text: impl AsRef<[u8]>) -> Self {
        Error(text.as_ref().into())
    }
}
