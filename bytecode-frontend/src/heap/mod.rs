//! Java's objects on the framework's heap.

mod array;
pub mod boxes;
mod object;
pub mod references;
pub mod strings;
mod table;

pub use array::ELEMENTS;
pub use object::{FIELDS, Late, NULL, Object};
pub use table::{Table, WeakTable};
