//! Lagotto's collector and the stacks it scans.
