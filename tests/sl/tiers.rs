//! What is compiled when: tiers, splitting, cached callees and outlining.

use lagotto::{Options, Tunables};
use lagotto_tools::testing::Run;

use crate::{check_everywhere, compiling, names, run};

/// Normal thresholds, with counts that repeat.
fn synchronous() -> Options {
    let traced = names(&["compilation", "inlining", "deopt"]);
    Options { synchronous: true, traced, ..Options::default() }
}

#[track_caller]
fn assert_in_order(result: &Run, lines: &[&str]) {
    lines.iter().fold(&*result.trace, |rest, line| match rest.split_once(line) {
        Some((_, after)) => after,
        None => panic!("no `{line}` in its place in\n{}", result.trace),
    });
}

fn calls(count: u32) -> String {
    format!(
        "function square(n) {{ return n * n; }}
         function main() {{ i = 0; while (i < {count}) {{ square(i); i = i + 1; }} println(i); }}"
    )
}

#[test]
fn a_function_climbs_the_tiers_as_it_stays_hot() {
    let compilations = |count, max_tier| {
        let options = Options { max_tier, compile_only: Some("square".into()), ..synchronous() };
        let result = run(&calls(count), options);
        assert_eq!(result.output, format!("{count}\n"));
        let statistics = result.statistics;
        (statistics.quick_compilations, statistics.compilations - statistics.quick_compilations)
    };
    assert_eq!(compilations(100, None), (0, 0));
    assert_eq!(compilations(1000, None), (1, 0));
    assert_eq!(compilations(10_000, None), (1, 1));
    assert_eq!(compilations(10_000, Some(1)), (1, 0));
    assert_eq!(compilations(10_000, Some(0)), (0, 0));
}

#[test]
fn a_frame_that_stays_in_quick_code_moves_to_an_optimized_loop() {
    let text = "
        function sum(n) { s = 0; while (n > 0) { s = s + n; n = n - 1; } return s; }
        function main() { i = 0; while (i < 200) { sum(1); i = i + 1; } println(sum(100000)); }";
    let result = run(text, synchronous());
    assert_eq!(result.output, "5000050000\n");
    assert_in_order(
        &result,
        &["compiled sum in tier 1", "compiled sum in tier 2", "a loop in sum"],
    );
    assert_eq!((result.statistics.deopts, result.statistics.osr_compilations), (1, 1));
    check_everywhere(text, "5000050000\n");
}

#[test]
fn quick_code_inlines_only_tiny_callees_without_loops() {
    let text = format!(
        "function tiny(n) {{ return n + 1; }}
         function looping(n) {{ while (n < 0) {{ }} return n; }}
         function large(n) {{ {} return n; }}
         function all(n) {{ return tiny(n) + looping(n) + large(n); }}
         function main() {{ i = 0; while (i < 9000) {{ all(i); i = i + 1; }} }}",
        "n = n * 3 / 2;".repeat(20)
    );
    let result = run(&text, Options { compile_only: Some("all".into()), ..synchronous() });
    let quick = ["] tiny into all", "not looping into all", "not large into all", "all in tier 1"];
    let full = ["] tiny into all", "] looping into all", "] large into all", "all in tier 2"];
    assert_in_order(&result, &[quick, full].concat());
}

#[test]
fn a_callee_is_evaluated_once_for_calls_that_are_alike() {
    let text = "
        function half(n) { return n / 2; }
        function f(a, b) { return half(a + 1) + half(b + 1) + half(a + b); }
        function main() { f(1, 2); println(f(10, 20)); println(f(1, 9223372036854775807)); }";
    let trace = run(text, compiling(&["inlining"])).trace;
    let inlined = trace.lines().filter(|line| line.contains("] half into f"));
    let cached: Vec<bool> = inlined.map(|line| line.ends_with("cached")).collect();
    assert_eq!(cached, [false, true, true]);
    check_everywhere(text, "30\n9223372036854775809\n");
}

#[test]
fn recursion_is_inlined_to_a_bounded_depth() {
    let text = "
        function fib(n) { if (n < 2) { return n; } return fib(n - 1) + fib(n - 2); }
        function main() { println(fib(20)); }";
    let result = run(text, synchronous());
    assert_eq!(result.output, "6765\n");
    assert_in_order(&result, &["in tier 1", "not fib into fib: it is recursive", "] fib into fib"]);
}

const APPLY: &str = "
    function double(n) { return 2 * n; }
    function negate(n) { return 0 - n; }
    function apply(f, n) { return f(n); }";

fn splits(functions: &str, body: &str, expected: &str) -> Vec<String> {
    let text = format!(
        "{APPLY} {functions}
         function main() {{ i = 0; s = 0; while (i < 1000) {{ {body} i = i + 1; }} println(s); }}"
    );
    check_everywhere(&text, expected);
    let result = run(&text, synchronous());
    let splits = result.trace.lines().filter_map(|line| line.strip_prefix("[inlining] split "));
    let without = run(&text, Options { disabled: names(&["splitting"]), ..synchronous() });
    assert_eq!((&*without.output, without.statistics.splits), (expected, 0));
    splits.map(String::from).collect()
}

#[test]
fn a_callee_is_split_when_its_callers_differ() {
    let body = "s = s + apply(double, i) + apply(negate, i);";
    assert_eq!(splits("", body, "499500\n"), ["apply for main"; 2]);
}

#[test]
fn a_callee_is_not_split_when_its_callers_agree() {
    let body = "s = s + apply(double, i) - apply(double, 1);";
    assert_eq!(splits("", body, "997000\n"), [""; 0]);
}

#[test]
fn a_callee_with_one_caller_is_split_with_that_caller() {
    let (outer, body) = (
        "function outer(f, n) { return apply(f, n); }",
        "s = s + outer(double, i) + outer(negate, i);",
    );
    let expected = ["outer for main", "apply for outer", "outer for main", "apply for outer"];
    assert_eq!(splits(outer, body, "499500\n"), expected);
}

#[test]
fn a_copy_calls_itself_and_not_further_copies() {
    let repeat =
        "function repeat(f, n, x) { if (n == 0) { return x; } return repeat(f, n - 1, f(x)); }";
    let body = "s = s + repeat(double, 10, 1) + repeat(negate, 11, 1);";
    assert_eq!(splits(repeat, body, "1023000\n"), ["repeat for main"; 2]);
}

#[test]
fn splitting_ends_when_the_copies_are_polymorphic_too() {
    let swap = "t = double; u = negate; if (i / 2 * 2 == i) { t = negate; u = double; }";
    let sites: String =
        (1..=20).map(|n| format!("if (i >= {n}0) {{ s = s + apply(t, 0) + 1; }}")).collect();
    assert_eq!(splits("", &format!("{swap} {sites}"), "17900\n").len(), 3);
}

fn long_function(statement: impl Fn(usize) -> String, result: &str) -> String {
    let statements: String = (1..=10_000).map(statement).collect();
    format!(
        "function long(x, v0) {{ {statements} return {result}; }}
         function main() {{ long(1, 0); println(long(2, 0)); println(long(9223372036854775807, 0)); }}"
    )
}

#[track_caller]
fn check_outlined(text: &str, expected: &str) {
    let result = run(text, compiling(&["compilation"]));
    assert_eq!((&*result.output, result.statistics.bailouts), (expected, 0));
    assert_in_order(&result, &["outlined the regions of long", "compiled a region in long"]);
    assert!(result.statistics.compiled_entries > 50, "{:?}", result.statistics);
}

#[test]
fn a_function_of_ten_thousand_statements_compiles() {
    let text = long_function(|n| format!("if (x > 0) {{ v0 = v0 + x - {}; }}\n", n % 2), "v0");
    check_outlined(&text, "15000\n92233720368547758065000\n");
}

#[test]
fn a_function_of_ten_thousand_variables_compiles() {
    let text = long_function(|n| format!("v{n} = v{} + x;\n", n - 1), "v10000 - v1");
    check_outlined(&text, "19998\n92224496996510903294193\n");
}

#[test]
fn regions_leave_early_and_show_their_variables() {
    let filler = "t = t + i; t = t - i; ".repeat(150);
    let text = format!(
        "function look(wanted) {{ if (wanted) {{ helloEqualsWorld(); println(stacktrace()); }} }}
         function long(n) {{
           i = 0; t = 0; hello = 1; o = new();
           while (i < 9) {{
             i = i + 1; {filler}
             if (i == 2) {{ continue; }}
             t = t + 1; look(n == 3 && i == 4); {filler}
             if (i == 6 + n) {{ break; }}
             if (i == 7) {{ helloEqualsWorld(); return hello + t; }}
           }}
           return t;
         }}
         function main() {{ println(long(0)); println(long(1)); println(long(0)); println(long(3)); }}"
    );
    let expected = run(&text, lagotto_tools::testing::in_mode(lagotto::Mode::Interpret)).output;
    assert!(expected.starts_with("5\n6\n5\n") && expected.ends_with("world6\n"), "{expected}");
    assert!(expected.contains("n=3, i=4, t=3, hello=1"), "{expected}");
    for stress_deopt in [false, true] {
        let tunables = Tunables { outlining_size: 500, ..Tunables::default() };
        let result = run(&text, Options { tunables, stress_deopt, ..compiling(&["compilation"]) });
        assert_eq!(result.output, expected);
        assert_in_order(&result, &["outlined the regions of", "compiled a region in long"]);
    }
}
