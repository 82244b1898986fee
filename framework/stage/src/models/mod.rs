//! The standard library's methods that staged code can call, written in staged Rust.
//!
//! Staged code runs these bodies in every mode, so they cannot differ from what is compiled.

mod containers;
mod float;
mod integer;
mod sequence;

pub use float::float_remainder;
pub use sequence::Range;

/// In scope in every staged function.
pub mod traits {
    pub use super::containers::{
        BoolModel, CellModel, ConversionModel, CopiedModel, OptionModel, OrderingModel, ResultModel,
    };
    pub use super::float::{F32Model, F64Model, FloatModel};
    pub use super::integer::{ByteModel, CharModel, IntegerModel};
    pub use super::sequence::{ArrayModel, RangeModel, Sequence, SliceModel, StrModel};
}
