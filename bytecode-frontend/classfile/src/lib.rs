//! Java class files as data, with no virtual machine behind them.

#![forbid(unsafe_code)]

mod attributes;
mod class;
pub mod descriptor;
mod format;
mod instruction;
mod listing;
mod null_pointer;
mod pool;
mod reader;
mod verify;
mod version;

pub use attributes::{Attributes, BootstrapMethod, InnerClass, LocalVariable, RecordComponent};
pub use class::{Access, ClassFile, Code, Handler, Member};
pub use descriptor::Kind;
pub use instruction::{Arithmetic, Comparison, Instruction, Invocation, Shuffle};
pub use listing::MNEMONICS;
pub use pool::{Constant, Index, MemberRef, Pool, modified_utf8, utf16_of};
pub use verify::{Hierarchy, Loaded};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Java's `ClassFormatError`.
    #[error("{0}")]
    Format(String),
    /// Java's `VerifyError`.
    #[error("{0}")]
    Verify(String),
}

pub type Result<T> = std::result::Result<T, Error>;

const OBJECT: &str = "java/lang/Object";

fn malformed<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Format(message.into()))
}
