//! The `lagotto` command, as a user calls it.

use std::io::Write;
use std::process::{Command, Stdio};

struct Ended {
    status: Option<i32>,
    output: String,
    errors: String,
}

fn command(folder: &tempfile::TempDir, options: &[&str], program: impl AsRef<[u8]>) -> Command {
    std::fs::write(folder.path().join("my program.sl"), program).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lagotto"));
    command
        .current_dir(folder)
        .env_remove("LAGOTTO_OPTIONS")
        .args(options)
        .args(["run", "my program.sl"]);
    command
}

fn finish(command: &mut Command) -> Ended {
    let ended = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { status: ended.status.code(), output: text(ended.stdout), errors: text(ended.stderr) }
}

fn lagotto(options: &[&str], program: impl AsRef<[u8]>) -> Ended {
    finish(&mut command(&tempfile::tempdir().unwrap(), options, program))
}

const MODES: [&str; 3] = ["interpret", "mixed", "compile"];
const HOT: &str = "function f(n) { return n + 1; } function main() { i = 0; while (i < 50000) { i = f(i); } println(i); }";

#[track_caller]
fn fails_in_every_mode(options: &[&str], program: &str, message: &str) {
    for mode in MODES {
        let ended = lagotto(&[options, &["--mode", mode]].concat(), program);
        assert!(ended.errors.contains(message), "{mode}: {}", ended.errors);
        assert_eq!(ended.status, Some(1), "{mode}");
    }
}

#[test]
fn unbounded_recursion_is_an_error() {
    fails_in_every_mode(&[], "function main() { return 1 + main(); }", "Stack overflow");
}

#[test]
fn recursion_reaches_190_000_calls() {
    let program = "function down(n) { if (n == 0) { return 0; } return 1 + down(n - 1); } function main() { return down(190000); }";
    for mode in MODES {
        assert_eq!(lagotto(&["--mode", mode], program).output, "190000\n", "{mode}");
    }
}

#[test]
fn a_very_deep_expression_is_an_error() {
    let nested = format!("{}1{}", "(1 + ".repeat(100_000), ")".repeat(100_000));
    for expression in [nested, format!("1{}", " + 1".repeat(100_000))] {
        fails_in_every_mode(
            &[],
            &format!("function main() {{ return {expression}; }}"),
            "nested more than",
        );
    }
}

#[test]
fn the_deepest_expression_runs_even_at_the_edge_of_a_stack_segment() {
    let program = format!(
        "function deep(x) {{ return x{}; }}
         function down(n) {{ if (n == 0) {{ return 0; }} return deep(down(n - 1)); }}
         function main() {{ println(down(3000)); println(deep(9223372036854775807)); }}",
        " + 1".repeat(4900)
    );
    for mode in MODES {
        assert_eq!(
            lagotto(&["--mode", mode], &program).output,
            "14700000\n9223372036854780707\n",
            "{mode}"
        );
    }
}

#[test]
fn an_exhausted_heap_is_an_error() {
    let list = "list = new(); while (1 < 2) { node = new(); node.next = list; list = node; }";
    let string = r#"s = "x"; while (1 < 2) { s = s + s; }"#;
    let map = "o = new(); i = 0; while (1 < 2) { o[i * 7] = i; i = i + 1; }";
    let numbers = "o = new(); i = 0; n = 3; while (i < 16) { n = n * n; i = i + 1; } while (1 < 2) { o[i] = n + i; i = i + 1; }";
    for body in [list, string, map, numbers] {
        fails_in_every_mode(
            &["--max-heap", "32M"],
            &format!("function main() {{ {body} }}"),
            "Out of memory",
        );
    }
}

#[test]
fn a_timeout_ends_an_endless_loop() {
    fails_in_every_mode(
        &["--timeout", "0.2"],
        "function main() { while (1 < 2) {} }",
        "Time limit",
    );
}

#[test]
fn a_syntax_error_shows_where_it_is() {
    let ended = lagotto(&[], "function main() {\n  x = 1 +;\n}\n");
    assert!(
        ended.errors.contains("my program.sl:2:10") && ended.errors.contains("  x = 1 +;"),
        "{}",
        ended.errors
    );
    assert_eq!((ended.status, &*ended.output), (Some(1), ""));
}

#[test]
fn output_before_an_error_is_kept() {
    let ended = lagotto(&[], "function main() { println(1); println(1 / 0); }");
    assert_eq!(
        (ended.status, &*ended.output, &*ended.errors),
        (Some(1), "1\n", "Division by zero\n")
    );
}

#[test]
fn exit_gives_its_status() {
    assert_eq!(lagotto(&[], "function main() { exit(7); }").status, Some(7));
}

#[test]
fn usage_errors_exit_with_2() {
    for options in
        [&["--mode", "fast"], &["--disable", "nothing"], &["--max-heap", "lots"], &["--set", "x=1"]]
    {
        let ended = lagotto(options, HOT);
        assert_eq!((ended.status, &*ended.output), (Some(2), ""), "{options:?}");
    }
    for file in ["absent.sl", "program.unknown"] {
        let ended = finish(Command::new(env!("CARGO_BIN_EXE_lagotto")).args(["run", file]));
        assert!(ended.status == Some(2) && ended.errors.contains(file), "{}", ended.errors);
    }
}

#[test]
fn the_command_line_wins_over_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let compilations = |options: &[&str]| {
        let preset = "--mode interpret --synchronous --stats 'the stats.json'";
        assert_eq!(
            finish(command(&folder, options, HOT).env("LAGOTTO_OPTIONS", preset)).output,
            "50000\n"
        );
        let statistics: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.path().join("the stats.json")).unwrap())
                .unwrap();
        for key in [
            "osr_compilations",
            "bailouts",
            "deopts",
            "compile_seconds",
            "allocated_bytes",
            "collections",
        ] {
            assert!(statistics[key].is_number(), "{key}");
        }
        statistics["compilations"].as_u64().unwrap()
    };
    assert_eq!(compilations(&[]), 0);
    assert!(compilations(&["--mode", "mixed"]) > 0);
    assert_eq!(compilations(&["--mode", "mixed", "--compile-exclude", "*"]), 0);
    assert_eq!(
        compilations(&["--mode", "mixed", "--compile-only", "f", "--compile-threshold", "60000"]),
        0
    );
}

#[test]
fn traces_go_to_standard_error() {
    let topics = "compilation,inlining,specialization,ir,asm";
    let ended = lagotto(&["--synchronous", "--trace", topics], HOT);
    assert_eq!(ended.output, "50000\n");
    topics
        .split(',')
        .for_each(|topic| assert!(ended.errors.contains(&format!("[{topic}]")), "{topic}"));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let ended = lagotto(
        &[],
        "\u{feff}function main() {\r\n  println(\"größe 大\"); // ü\r\n  1 - \"a\";\r\n}\r\n",
    );
    assert_eq!(ended.output, "größe 大\n");
    assert!(ended.errors.contains("my program.sl line 3 col 3"), "{}", ended.errors);
}

#[test]
fn input_is_read_by_lines() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command(
        &folder,
        &[],
        r#"function main() { println(readln() + "|" + readln() + "|" + readln()); }"#,
    );
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"one\r\ntwo").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"one|two|\n");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command(&folder, &[], "function main() { while (1 < 2) { println(1); } }");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b""[..]));
}
