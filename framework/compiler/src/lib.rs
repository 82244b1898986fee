//! Lagotto's partial evaluator and optimization passes.
