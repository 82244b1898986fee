//! `lagotto lua`, as a user calls it.

use std::process::Command;

#[derive(Debug)]
struct Ended {
    status: Option<i32>,
    output: String,
    errors: String,
}

/// What surrounds one call: an empty folder and no variables, unless given.
#[derive(Default)]
struct Setting<'a> {
    engine_options: &'a [&'a str],
    files: &'a [(&'a str, &'a str)],
    variables: &'a [(&'a str, &'a str)],
    input: &'a str,
}

impl Setting<'_> {
    fn run(&self, words: &[&str]) -> Ended {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in self.files.iter().copied().chain([("input", self.input)]) {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let ended = Command::new(env!("CARGO_BIN_EXE_lagotto"))
            .current_dir(&folder)
            .env_clear()
            .envs(self.variables.iter().copied())
            .stdin(std::fs::File::open(folder.path().join("input")).unwrap())
            .args(self.engine_options)
            .arg("lua")
            .args(words)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (output, errors) = (text(ended.stdout), text(ended.stderr));
        Ended { status: ended.status.code(), output, errors }
    }
}

impl Ended {
    #[track_caller]
    fn prints(&self, output: &str) {
        assert_eq!((self.status, &*self.output, &*self.errors), (Some(0), output, ""));
    }

    #[track_caller]
    fn fails_with(&self, message: &str) {
        assert!(self.status == Some(1) && self.errors.contains(message), "{self:?}");
    }
}

fn lua(words: &[&str]) -> Ended {
    Setting::default().run(words)
}

fn with_files<'a>(files: &'a [(&'a str, &'a str)]) -> Setting<'a> {
    Setting { files, ..Setting::default() }
}

fn with_variables<'a>(variables: &'a [(&'a str, &'a str)]) -> Setting<'a> {
    Setting { variables, ..Setting::default() }
}

fn with_input(input: &str) -> Setting<'_> {
    Setting { input, ..Setting::default() }
}

fn script(text: &str) -> Ended {
    with_files(&[("main.lua", text)]).run(&["main.lua"])
}

#[test]
fn statements_run_in_order_before_the_script() {
    with_files(&[("main.lua", "print(x)")])
        .run(&["-e", "x = 1", "-ex = x + 1", "main.lua"])
        .prints("2\n");
}

#[test]
fn libraries_are_required_into_globals() {
    with_files(&[("m.lua", "return 'loaded ' .. ..."), ("n-2.lua", "return 2")])
        .run(&["-l", "m", "-lalias=m", "-l", "n-2", "-e", "print(m, alias, n)"])
        .prints("loaded m\tloaded m\t2\n");
    lua(&["-l", "absent"]).fails_with("module 'absent' not found");
}

#[test]
fn the_version_is_shown_and_input_is_left_alone() {
    let version = format!("Lua 5.4 (Lagotto {})\n", env!("CARGO_PKG_VERSION"));
    with_input("print('read')").run(&["-v"]).prints(&version);
}

#[test]
fn wrong_options_show_the_usage() {
    lua(&["-x"]).fails_with("unrecognized option '-x'\nusage:");
    lua(&["-e"]).fails_with("'-e' needs argument\nusage:");
}

#[test]
fn warnings_are_off_until_asked_for() {
    lua(&["-e", "warn('careful')"]).prints("");
    assert_eq!(lua(&["-W", "-e", "warn('care', 'ful')"]).errors, "Lua warning: careful\n");
}

#[test]
fn standard_input_can_be_the_script() {
    with_input("print(arg[0], ...)").run(&["-", "a", "-e"]).prints("-\ta\t-e\n");
    with_input("print(1)").run(&[]).prints("1\n");
    with_input("12 rest").run(&["-e", "print(io.read('n', 'a'))"]).prints("12\t rest\n");
}

#[test]
fn two_dashes_end_the_options() {
    with_files(&[("-v", "print(...)")]).run(&["--", "-v", "--", "--help"]).prints("--\t--help\n");
}

#[test]
fn arg_holds_the_whole_command_line() {
    with_files(&[("main.lua", "print(#arg, table.concat(arg, '|', -3), select('#', ...))")])
        .run(&["-e", "x=1", "main.lua", "two words", "", "--mode"])
        .prints("3\tlua|-e|x=1|main.lua|two words||--mode\t3\n");
}

#[test]
fn the_prompt_shows_values_joins_lines_and_survives_errors() {
    let input = "1 + 1, nil\nfunction f()\nreturn 'joined' end\nerror('oops')\nf()\n";
    let ended = with_input(input).run(&["-i"]);
    assert!(ended.output.ends_with("> 2\tnil\n> >> > > joined\n> \n"), "{ended:?}");
    assert!(ended.errors.starts_with("stdin:1: oops\nstack traceback:"), "{ended:?}");
    assert_eq!(ended.status, Some(0));
}

#[test]
fn lua_init_runs_first() {
    let show = ["-e", "print(x)"];
    with_variables(&[("LUA_INIT", "x = 1")]).run(&show).prints("1\n");
    with_variables(&[("LUA_INIT", "x = 1"), ("LUA_INIT_5_4", "x = 2")]).run(&show).prints("2\n");
    Setting { files: &[("init.lua", "x = 3")], ..with_variables(&[("LUA_INIT", "@init.lua")]) }
        .run(&show)
        .prints("3\n");
    with_variables(&[("LUA_INIT", "error('early')")]).run(&show).fails_with("LUA_INIT:1: early");
}

#[test]
fn lua_path_finds_modules_and_can_keep_the_default() {
    let files = [("lib/a/b.lua", "return 'found'")];
    Setting { files: &files, ..with_variables(&[("LUA_PATH", "lib/?.lua")]) }
        .run(&["-e", "print(require 'a.b')"])
        .prints("found\tlib/a/b.lua\n");
    let show = ["-e", "io.write(package.path)"];
    let default = lua(&show).output;
    assert!(default.contains("/usr/share/lua/5.4/?.lua"), "{default}");
    with_variables(&[("LUA_PATH", "a;;b")]).run(&show).prints(&format!("a;{default};b"));
}

#[test]
fn the_environment_can_be_ignored() {
    with_variables(&[("LUA_INIT", "x = 1"), ("LUA_PATH", "mine")])
        .run(&["-E", "-e", "print(x, package.path == 'mine')"])
        .prints("nil\tfalse\n");
}

#[test]
fn a_shebang_and_a_byte_order_mark_are_skipped() {
    let line = "print(debug.getinfo(1, 'l').currentline)";
    script(&format!("#!/usr/bin/env lua\n{line}")).prints("2\n");
    script(&format!("\u{feff}{line}")).prints("1\n");
    script(&format!("\u{feff}#!lua\r\n{line}")).prints("2\n");
}

#[test]
fn every_kind_of_line_end_counts_once() {
    for end in ["\n", "\r\n", "\r", "\n\r"] {
        let lines = ["-- comment", "s = [[a", "b]]", "print(s, debug.getinfo(1, 'l').currentline)"];
        script(&lines.join(end)).prints("a\nb\t4\n");
    }
}

#[test]
fn exit_sets_the_status_and_flushes() {
    for (argument, status) in [("nil", 0), ("true", 0), ("false", 1), ("7", 7)] {
        let ended = script(&format!("io.write('kept') pcall(os.exit, {argument}) print()"));
        assert_eq!((ended.status, &*ended.output), (Some(status), "kept"));
    }
}

#[test]
fn finalizers_run_at_the_end() {
    script("kept = setmetatable({}, { __gc = function() print('last') end })").prints("last\n");
}

#[test]
fn an_error_shows_its_place_and_a_traceback() {
    let ended = script("print('before')\nlocal function f() error('oops') end\nf()");
    ended.fails_with("main.lua:2: oops\nstack traceback:\n\t[C]: in function 'error'\n");
    ended.fails_with("\tmain.lua:2: in local 'f'\n\tmain.lua:3: in main chunk\n");
    assert_eq!(ended.output, "before\n");
}

#[test]
fn other_failures_say_what_is_wrong() {
    script("\nx = = 1").fails_with("main.lua:2: unexpected symbol near '='");
    script("error({})").fails_with("(error object is a table value)");
    script("error(setmetatable({}, { __tostring = function() return 'told' end }))")
        .fails_with("told");
    script("local function f() return 1 + f() end f()").fails_with("main.lua:1: stack overflow");
    lua(&["absent.lua"]).fails_with("cannot open absent.lua");
}

#[test]
fn modules_of_luajit_and_of_c_are_explained() {
    script("require 'bit'").fails_with("operators &, |, ~, << and >>");
    script("require 'ffi'").fails_with("string.pack");
    script("require 'jit'").fails_with("compilation is automatic");
    with_files(&[("native.so", "")])
        .run(&["-l", "native"])
        .fails_with("C modules are not supported");
    with_files(&[("bit.lua", "return 'mine'")])
        .run(&["-lbit", "-e", "print(bit)"])
        .prints("mine\n");
}

#[test]
fn a_timeout_cannot_be_caught() {
    for mode in ["interpret", "mixed", "compile"] {
        let engine_options = ["--mode", mode, "--timeout", "0.2"];
        for catcher in ["pcall(spin)", "xpcall(spin, print)", "coroutine.resume(thread)"] {
            let program = format!(
                "local function spin() while true do end end
                 local thread = coroutine.create(spin)
                 {catcher} print('caught')"
            );
            let setting = Setting { engine_options: &engine_options, ..Setting::default() };
            let ended = setting.run(&["-e", &program]);
            ended.fails_with("Time limit");
            assert_eq!(ended.output, "", "{mode}: {catcher}");
        }
    }
}
