//! `lagotto java`, `lagotto run` and `lagotto disasm`.

use std::sync::LazyLock;

use crate::{Ended, lagotto, run, succeed, tool};

const PROGRAM: &str = r#"
package app;
public class Main {
    public static void main(String[] arguments) {
        System.out.println(String.join("|", arguments) + " " + System.getProperty("key"));
        assert arguments.length == 0 : "arguments";
    }
}"#;

/// Has the program as a source file, as a class file, in a jar, and named by another jar.
static FOLDER: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("java command");
    std::fs::create_dir_all(folder.join("lib")).unwrap();
    std::fs::write(folder.join("Main.java"), PROGRAM).unwrap();
    std::fs::write(folder.join("manifest"), "Main-Class: app.Main\nClass-Path: lib/app.jar\n")
        .unwrap();
    std::fs::write(
        folder.join("options"),
        "\u{feff}-cp classes # a comment\r\n\"-Dkey=two words\" app.Main first",
    )
    .unwrap();
    succeed(tool("javac").args(["-d", "classes", "Main.java"]).current_dir(&folder));
    succeed(tool("jar").args(["cf", "lib/app.jar", "-C", "classes", "."]).current_dir(&folder));
    succeed(tool("jar").args(["cfm", "start.jar", "manifest"]).current_dir(&folder));
    folder
});

fn command(words: &str) -> Ended {
    run(lagotto().args(words.split(' ')).env_remove("CLASSPATH").current_dir(&*FOLDER))
}

#[test]
fn options_work_as_they_do_for_java() {
    for words in [
        "-cp lib/* -Dkey=a=b -server -Xss2m -Xms8m app.Main -x @y",
        "-jar start.jar one",
        "-ea:app... --class-path=classes app.Main one",
        "-ea -da:app.Main -cp classes app.Main one",
        "-p lib --add-opens java.base/java.lang=app -m app/app.Main",
        "-cp classes app.Absent",
    ] {
        let expected =
            run(tool("java").args(words.split(' ')).env_remove("CLASSPATH").current_dir(&*FOLDER));
        assert_eq!(command(&format!("java {words}")), expected, "{words}");
    }
}

#[test]
fn options_come_from_files_and_the_environment() {
    assert_eq!(command("java @options @last").output, "first|@last two words\n");
    let found = succeed(
        lagotto().args(["java", "app.Main"]).env("CLASSPATH", "classes").current_dir(&*FOLDER),
    );
    assert_eq!(found, " null\n");
}

#[test]
fn run_takes_classes_jars_and_sources() {
    for file in ["classes/app/Main.class", "start.jar", "Main.java"] {
        assert_eq!(command(&format!("run {file} a b")).output, "a|b null\n", "{file}");
    }
}

#[test]
fn hotspots_flags_set_the_engines() {
    let traced = command(
        "java -Xbatch -XX:+PrintCompilation -XX:CompileCommand=compileonly,java.lang.String::* -XX:+UseZGC -jar start.jar",
    );
    let (warning, compilations) = traced.errors.split_once('\n').unwrap();
    assert_eq!(warning, "Warning: -XX:+UseZGC is ignored");
    assert!(
        !compilations.is_empty() && compilations.lines().all(|it| it.contains("java.lang.String.")),
        "{compilations}"
    );
    assert_eq!(command("java -Xint -XX:+PrintCompilation -jar start.jar").errors, "");
    assert!(command("java -version").errors.contains("Lagotto"));
}

#[test]
fn a_fork_runs_on_lagotto_and_reads_its_compiler_commands() {
    let program = r#"
    public class Fork {
        static int kept(int x) { return x + 1; }
        static int inlined(int x) { return x + 2; }
        static int both(int x) { return kept(x) + inlined(x); }
        public static void main(String[] arguments) throws Exception {
            if (arguments.length == 0) {
                new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-Xbatch",
                    "-XX:+PrintInlining", "-XX:CompileCommandFile=commands", "Fork", "child")
                    .inheritIO().start().waitFor();
                return;
            }
            for (int i = 0; i < 20000; i++) both(i);
            System.out.print(System.getProperty("java.vm.name"));
        }
    }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Fork.java"), program).unwrap();
    std::fs::write(folder.path().join("commands"), "quiet\ndontinline,Fork.kept\n").unwrap();
    succeed(tool("javac").arg("Fork.java").current_dir(&folder));
    let ended = run(lagotto().args(["java", "Fork"]).env_remove("CLASSPATH").current_dir(&folder));
    assert!(ended.output.starts_with("Lagotto"), "{ended:?}");
    let is_inlined = |name| ended.errors.contains(&format!("] Fork.{name} into"));
    assert!(is_inlined("inlined") && !is_inlined("kept"), "{}", ended.errors);
}

#[test]
fn mistakes_are_explained() {
    for (words, message) in [
        ("java", "Usage: lagotto java"),
        ("java -cp", "-cp requires a value"),
        ("java -Xmxlots app.Main", "Invalid size: -Xmxlots"),
        ("java -nonsense app.Main", "Unrecognized option: -nonsense"),
        ("java -javaagent:a.jar app.Main", "does not support -javaagent"),
        ("java @absent", "could not open `absent'"),
        ("disasm Main.java", "Main.java: Incompatible magic value"),
    ] {
        let ended = command(words);
        assert!(ended.status == Some(1) && ended.errors.contains(message), "{words}: {ended:?}");
    }
}

#[test]
fn a_missing_or_other_jdk_says_what_to_install() {
    let other = tempfile::tempdir().unwrap();
    let attempt =
        || run(lagotto().args(["java", "-version"]).env("JAVA_HOME", other.path())).errors;
    assert!(attempt().contains("There is no JDK in"));
    std::fs::write(other.path().join("release"), "JAVA_VERSION=\"11.0.2\"\n").unwrap();
    assert!(attempt().contains("has version 11.0.2. Install OpenJDK 17, 21 or 25"));
}

#[test]
fn disasm_lists_instructions() {
    let listing = command("disasm classes/app/Main.class").output;
    assert!(listing.contains("invokestatic") && listing.contains("getProperty"), "{listing}");
}
