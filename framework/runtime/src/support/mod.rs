//! What the parsers and libraries of most languages are made of, much of it as C has it.
//!
//! Text is bytes, in the C locale. Nothing here words an error: a failure is `None` or a value that
//! says which it was, and the language supplies the message.

pub mod binary;
mod byte_set;
pub mod bytes;
mod cache;
#[cfg(feature = "calendar")]
pub mod calendar;
mod float;
pub mod numerals;
pub mod printf;
pub mod random;
pub mod scopes;
pub mod stdio;
pub mod system;
#[cfg(feature = "terminal")]
pub mod terminal;
mod texts;
pub mod utf8;

pub use byte_set::{ByteSet, Search};
pub use cache::Cache;
