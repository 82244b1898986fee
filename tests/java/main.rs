//! Java from end to end, with the JDK's `java` as the reference.

mod command;
mod generator;
mod programs;
mod random;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The JDK that `lagotto` finds too.
static JDK: LazyLock<PathBuf> = LazyLock::new(|| {
    let on_path = || {
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
        let java = folders.iter().find_map(|it| it.join("java").canonicalize().ok())?;
        Some(java.ancestors().nth(2)?.into())
    };
    let home = std::env::var_os("JAVA_HOME").map(PathBuf::from).or_else(on_path);
    home.expect("these tests need a JDK; install one (apt-get install default-jdk-headless)")
});

fn tool(name: &str) -> Command {
    Command::new(JDK.join("bin").join(name))
}

fn lagotto() -> Command {
    Command::new(env!("CARGO_BIN_EXE_lagotto"))
}

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/java")
}

#[derive(Debug, PartialEq)]
struct Ended {
    status: Option<i32>,
    output: String,
    errors: String,
}

fn run(command: &mut Command) -> Ended {
    let ended = command.stdin(Stdio::null()).output().unwrap();
    let [output, errors] =
        [ended.stdout, ended.stderr].map(|it| String::from_utf8_lossy(&it).into());
    Ended { status: ended.status.code(), output, errors }
}

/// Gives its standard output.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let ended = run(command);
    assert_eq!(ended.status, Some(0), "{command:?}: {}", ended.errors);
    ended.output
}
