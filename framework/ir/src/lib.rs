//! Lagotto's graph IR, its verifier and its text form.
