//! Guest source beside its optimized IR: each pass where it must fire, and a twin where it must not.
//!
//! The snapshots are under `snapshots/`; `cargo insta review` accepts a change.

use lagotto::Options;

use crate::{names, run};

/// Passes that copy loops, and so make a graph long to read. Only their own tests have them.
const COPYING: &[&str] = &["peeling", "unrolling", "rotation"];

/// The IR of `f` once `call` has run for each `i` up to 6,000.
fn optimized(functions: &str, call: &str, disabled: &[&str]) -> String {
    let text = format!(
        "{functions}
         function point(x) {{ p = new(); p.x = x; p.y = x; return p; }}
         function main() {{ o = point(1); i = 0; while (i < 6000) {{ {call}; i = i + 1; }} }}"
    );
    let result = run(
        &text,
        Options {
            synchronous: true,
            compile_only: Some("f".into()),
            traced: names(&["ir"]),
            disabled: names(disabled),
            ..Options::default()
        },
    );
    assert_eq!((&*result.output, result.statistics.bailouts), ("", 0));
    let (_, graph) = result.trace.rsplit_once("[ir] f in tier 2\n").expect("`f` is optimized");
    graph.split("\n[ir]").next().unwrap_or_default().trim_end().into()
}

/// Snapshots `functions` with their IR, which `pass` must have changed or must have left alone.
#[track_caller]
fn check(pass: &str, fires: bool, functions: &str, call: &str) {
    let others: Vec<&str> = COPYING.iter().copied().filter(|&it| it != pass).collect();
    let with = optimized(functions, call, &others);
    let without = optimized(functions, call, &[&others[..], &[pass]].concat());
    assert!((with != without) == fires, "with {pass}:\n{with}\nwithout:\n{without}");
    let name = format!("{pass} {}", if fires { "fires" } else { "rests" });
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name.replace(' ', "-"), format!("{}\n\n{with}", dedent(functions)));
    });
}

fn dedent(text: &str) -> String {
    text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn fires(pass: &str, functions: &str, call: &str) {
    check(pass, true, functions, call);
}

#[track_caller]
fn rests(pass: &str, functions: &str, call: &str) {
    check(pass, false, functions, call);
}

#[test]
fn a_summing_loop_has_no_tags_frame_accesses_calls_or_allocation() {
    let sum = "function f(n) { s = 0; i = 0; while (i < n) { s = s + i; i = i + 1; } return s; }";
    let graph = optimized(sum, "f(20)", COPYING);
    let (_, body) = graph.split_once(" loop\n").expect("it has a loop");
    for absent in ["load", "store", "call", "allocate", " eq "] {
        assert!(!body.contains(absent), "`{absent}` in\n{graph}");
    }
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("summing-loop", format!("{sum}\n\n{graph}"));
    });
}

#[test]
fn inlining() {
    let twice = "function twice(x) { return x + x; }
                 function f(x) { return twice(x) + 1; }";
    fires("inlining", twice, "f(i)");
    let many = "function a() {} function b() {} function c() {} function d() {} function e() {}
                function fill(o) { o[0] = a; o[1] = b; o[2] = c; o[3] = d; o[4] = e; o[5] = e; }";
    let (with, without) = [&[][..], &["inlining"]]
        .map(|disabled| {
            let functions = format!("{many} function f(g) {{ return g(); }}");
            optimized(&functions, "fill(o); f(o[i - i / 6 * 6])", disabled)
        })
        .into();
    assert!(with.matches("call_guest").count() == 1 && without.matches("call_guest").count() == 5);
    rests("inlining", "function f(x) { return x + x; }", "f(i)");
}

#[test]
fn canonicalize() {
    fires("canonicalize", "function f(x) { return x + 1; }", "f(i)");
    rests("canonicalize", "function f(x) { return x; }", "f(i)");
}

#[test]
fn constant_propagation() {
    let stays = "function f(o, n) { o.x = 1; k = o.x;
                 while (n > 0) { k = 2 - k; n = n - 1; } return k; }";
    fires("constant-propagation", stays, "f(o, 4)");
    rests("constant-propagation", &stays.replace("2 -", "3 -"), "f(o, 4)");
}

#[test]
fn dead_code() {
    fires("dead-code", "function f(o) { o.x; return 1; }", "f(o)");
    rests("dead-code", "function f(o) { return o.x; }", "f(o)");
}

#[test]
fn jump_threading() {
    let twice = "function f(x) { small = 0 == 1; if (x < 3000) { small = 0 == 0; x = x * x; }
                 if (small) { return x + 1; } return 0; }";
    fires("jump-threading", twice, "f(i * 7 - i * 7 / 6000 * 6000)");
    let once = "function f(x) { if (x < 3000) { return x + 1; } return 0; }";
    rests("jump-threading", once, "f(i * 7 - i * 7 / 6000 * 6000)");
}

#[test]
fn value_numbering() {
    fires("value-numbering", "function f(a, b) { return a / b - a / b; }", "f(i, 3)");
    rests("value-numbering", "function f(a, b) { return a / 3 - b / 3; }", "f(i, 3)");
}

#[test]
fn escape_analysis() {
    let rarely = "function f(o, x) { p = point(x); if (x < 0) { o.kept = p; } return p.y; }";
    fires("escape-analysis", rarely, "f(o, i - i / 50 * 50 - 1)");
    let always = "function f() { return new(); }";
    rests("escape-analysis", always, "f()");
}

#[test]
fn load_elimination() {
    fires("load-elimination", "function f(a, b) { a.x = 5; b.y = 6; return a.x; }", "f(o, o)");
    rests("load-elimination", "function f(a, b) { return a.x < b.x; }", "f(o, o)");
}

#[test]
fn path_splitting() {
    let merged = "function f(o, x) { p = point(x); if (x < 0) { o.kept = p; }
                  if (x < 25) { x = x * x; } return p.x + x; }";
    fires("path-splitting", merged, "f(o, i - i / 50 * 50 - 1)");
    let plain = "function f(o, x) { if (x < 25) { x = x * x; } return x; }";
    rests("path-splitting", plain, "f(o, i - i / 50 * 50 - 1)");
}

#[test]
fn loop_motion() {
    let invariant = "function f(o) { i = 0; while (i < o.x) { i = i + 1; } return i; }";
    fires("loop-motion", invariant, "o.x = 9; f(o)");
    let varying = "function f(o) { o = o.next; i = 0;
                   while (i < 9) { o = o.next; i = i + 1; } return i; }";
    rests("loop-motion", varying, "o.next = o; f(o)");
}

#[test]
fn peeling() {
    let behind_test = "function f(o, n) { i = 0; while (i < n) { i = i + o.x; } return i; }";
    fires("peeling", behind_test, "f(o, 9)");
    rests("peeling", "function f(n) { i = 0; while (i < n) { i = i + 1; } return i; }", "f(9)");
}

#[test]
fn ranges() {
    fires("ranges", "function f(x) { if (x < 9000) { return x + 1; } return 0; }", "f(i)");
    rests("ranges", "function f(x) { if (x < 9000) { return x - 1; } return 0; }", "f(i)");
}

#[test]
fn strength_reduction() {
    fires("strength-reduction", "function f(x) { return x / 10; }", "f(i)");
    rests("strength-reduction", "function f(x, y) { return x / y; }", "f(i, 10)");
}

#[test]
fn reassociation() {
    let sum = |terms: &str| {
        format!(
            "function f(o, a) {{ a = a / 8; b = a / 8; i = 0;
             while (i < 9) {{ o.x = {terms}; i = i + 1; }} }}"
        )
    };
    fires("reassociation", &sum("i + a + b"), "f(o, i)");
    rests("reassociation", &sum("i + a + i"), "f(o, i)");
}

#[test]
fn switch_ordering() {
    let chain = "function f(x) { if (x == 1) { return 10; } if (x == 2) { return 20; } return 0; }";
    let mostly = |hot: u32| format!("x = i - i / 20 * 20; if (x > 2) {{ x = {hot}; }} f(x)");
    fires("switch-ordering", chain, &mostly(2));
    rests("switch-ordering", chain, &mostly(1));
}

#[test]
fn if_conversion() {
    let hailstone =
        "function f(n) { if (n / 2 * 2 == n) { n = n / 2; } else { n = 3 * n + 1; } return n; }";
    fires("if-conversion", hailstone, "f(i)");
    rests("if-conversion", hailstone, "f(2 * i); f(2 * i); f(2 * i); f(i)");
}

const COUNT: &str = "function f(n) { s = 0; while (n > 0) { s = s + n; n = n - 1; } return s; }";

#[test]
fn unrolling() {
    fires("unrolling", COUNT, "f(100)");
    let calling = "function f(n) { while (n > 0) { nanoTime(); n = n - 1; } }";
    rests("unrolling", calling, "f(20)");
}

#[test]
fn rotation() {
    fires("rotation", COUNT, "f(20)");
    let tested_last = "function f(n) { if (n > 0) { n = n - 1; } return n; }";
    rests("rotation", tested_last, "f(i)");
}

#[test]
fn write_barriers() {
    let cycle = "function f() { p = new(); p.self = p; return p; }";
    fires("write-barriers", cycle, "f()");
    rests("write-barriers", "function f(p) { p.self = p; return p; }", "f(o)");
}
