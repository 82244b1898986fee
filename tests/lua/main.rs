//! Lua from end to end, with PUC Lua as the reference.

mod command;
mod generator;
mod programs;
mod random;

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

/// What `lua5.4` prints for a program, which must end normally.
fn reference_output(program: &Path) -> String {
    let ended = match Command::new("lua5.4").arg("-E").arg(program).stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            panic!("these tests compare with lua5.4; install it (apt-get install lua5.4)")
        }
        ended => ended.unwrap(),
    };
    let errors = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success(), "lua5.4 fails on {}: {errors}", program.display());
    String::from_utf8_lossy(&ended.stdout).into_owned()
}
