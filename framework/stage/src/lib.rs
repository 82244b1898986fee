//! Staged Rust as data: type layouts, templates and their interpreter.
