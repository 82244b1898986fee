//! Lagotto's command line and test kit.
