//! Tests on classes that are assembled here, so that they need no JDK.

mod assembler;
mod format;
mod listing;
mod mutation;
mod null_pointer;
mod stack_maps;
mod subroutines;
mod verify;
mod world;

use lagotto_classfile::Result;

/// The first must pass, and the second fail with a message that starts so.
#[track_caller]
fn twins(good: Result<()>, bad: Result<()>, complaint: &str) {
    assert_eq!(good, Ok(()), "the twin of {complaint:?}");
    let message = bad.expect_err(complaint).to_string();
    assert!(message.starts_with(complaint), "expected {complaint:?} but got {message:?}");
}
