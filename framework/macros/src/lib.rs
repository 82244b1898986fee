//! Lagotto's attributes and derives.
