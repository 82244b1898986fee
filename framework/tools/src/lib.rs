//! Lagotto's command line and test kit, for any language.

#![forbid(unsafe_code)]

mod arguments;
mod command;
pub mod testing;

pub use command::main;
