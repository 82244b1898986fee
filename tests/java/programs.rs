//! Each program under `tests/programs/java` does what it does on `java`, in every configuration.

use std::path::Path;
use std::process::Command;

use crate::{JDK, lagotto, run, sources, succeed, tool};

/// Compiling all of the JDK at once would take minutes, so the second compiles only the program.
const CONFIGURATIONS: [&str; 4] = [
    "--mode interpret",
    "--mode compile --compile-exclude *.*.*",
    "--mode mixed",
    "--stress deopt --set compile-threshold=100 --set optimize-threshold=400 --set osr-threshold=100",
];

fn check(name: &str, folder: &Path) {
    let source = sources().join(name).with_extension("java");
    succeed(tool("javac").args(["-encoding", "UTF-8", "-d"]).arg(folder).arg(source));
    let arguments = ["-Xmx48m", "-Djava.library.path=.", name];
    let expected = run(tool("java").args(arguments).current_dir(folder));
    assert_ne!(expected.output, "", "{}", expected.errors);
    for options in CONFIGURATIONS {
        let mut command = lagotto();
        command.args(options.split(' ')).args([
            "--timeout",
            "300",
            "--stats",
            "stats.json",
            "java",
        ]);
        assert_eq!(run(command.args(arguments).current_dir(folder)), expected, "{options}");
        let statistics: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join("stats.json")).unwrap()).unwrap();
        assert_eq!(statistics["bailout_reasons"], serde_json::json!([]), "{options}");
        assert_eq!(statistics["compiled_entries"] == 0, options.contains("interpret"), "{options}");
    }
}

macro_rules! programs {
    ($($test:ident $class:ident)*) => {$(
        #[test]
        fn $test() {
            check(stringify!($class), tempfile::tempdir().unwrap().path());
        }
    )*};
}

programs! {
    arithmetic Arithmetic classes Classes dynamic Dynamic exceptions Exceptions linking Linking
    optimized Optimized platform Platform references References threads Threads
}

#[test]
fn a_users_native_library() {
    let folder = tempfile::tempdir().unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(folder.path().join("libnative.so"));
    for headers in ["include", "include/linux"] {
        compiler.arg("-I").arg(JDK.join(headers));
    }
    succeed(compiler.arg(sources().join("native.c")));
    check("Native", folder.path());
}

#[test]
fn bootstrap_methods_agree_with_direct_linking_while_objects_move() {
    let folder = tempfile::tempdir().unwrap();
    succeed(
        tool("javac")
            .args(["-encoding", "UTF-8", "-d"])
            .arg(folder.path())
            .arg(sources().join("Dynamic.java")),
    );
    let expected = succeed(tool("java").arg("Dynamic").current_dir(&folder));
    let options = ["--stress", "gc", "java", "-XX:-DirectLinking", "Dynamic"];
    assert_eq!(succeed(lagotto().args(options).current_dir(&folder)), expected);
}

#[test]
fn javac_writes_the_same_class_files() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let mut ours = lagotto();
    ours.args(["java", "-m", "jdk.compiler/com.sun.tools.javac.Main"]);
    let [first, second] =
        [(tool("javac"), &folders[0]), (ours, &folders[1])].map(|(mut javac, folder)| {
            succeed(javac.arg("-d").arg(folder.path()).arg(sources().join("Arithmetic.java")));
            std::fs::read(folder.path().join("Arithmetic.class")).unwrap()
        });
    assert!(first == second);
}
