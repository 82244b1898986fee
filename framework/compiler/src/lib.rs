//! Lagotto's partial evaluator and optimization passes.

pub mod passes;
