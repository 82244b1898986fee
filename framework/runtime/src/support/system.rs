//! Paths, processes and errors of the operating system. A name ends at its first zero, as in C.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use rustix::time::{ClockId, clock_gettime};

use super::bytes::until_zero;
use crate::{Thrown, flush_output};

pub fn path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(until_zero(name)))
}

/// What C's `strerror` says.
pub fn describe(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().into()
}

/// Removes a file or an empty directory.
pub fn remove(name: &[u8]) -> io::Result<()> {
    fs::remove_file(path(name)).or_else(|error| match error.kind() {
        io::ErrorKind::IsADirectory => fs::remove_dir(path(name)),
        _ => Err(error),
    })
}

/// A shell that will run `command`. The guest's output is flushed, so that it comes first.
pub fn shell(command: &[u8]) -> Result<Command, Thrown> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(path(command));
    flush_output().map(|()| shell)
}

/// How long the process has run on any processor, in whole microseconds as C's `clock` has it.
pub fn processor_time() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, (time.tv_nsec / 1000 * 1000) as u32)
}
