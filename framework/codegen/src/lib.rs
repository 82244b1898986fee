//! Lagotto's back end: graphs to machine code through Cranelift.
