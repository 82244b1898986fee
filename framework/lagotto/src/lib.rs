//! Write a tree interpreter, get an optimizing compiler.
