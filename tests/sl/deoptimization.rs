//! Leaving compiled code loses no effect and repeats none.

use lagotto::{Options, Tunables};

use crate::{check_everywhere, compiling, run};

#[test]
fn an_overflow_inside_an_inlined_call_repeats_no_effect() {
    let text = "
        function step(i, factor) { return println(i) + println(10 + i) * factor + println(20 + i); }
        function outer(i, factor) { return println(30 + i) + step(i, factor); }
        function main() {
          outer(1, 2); outer(2, 2); outer(3, 2);
          println(outer(4, 9223372036854775807));
        }";
    let effects: String = (1..=4).map(|i| format!("3{i}\n{i}\n1{i}\n2{i}\n")).collect();
    let expected = effects + "129127208515966861360\n";
    check_everywhere(text, &expected);
    let trace = run(text, compiling(&["inlining", "deopt"])).trace;
    assert!(trace.contains("[inlining] step into outer"), "{trace}");
    let failure = trace.lines().find(|it| it.starts_with("[deopt] outer:")).unwrap();
    assert!(failure.contains("Multiply") && failure.ends_with("failed in step"), "{failure}");
}

#[test]
fn a_callee_redefines_a_function_that_its_running_caller_inlined() {
    let text = r#"
        function value() { return 1; }
        function change(code) { defineFunction(code); }
        function both(code) { before = value(); change(code); return before + " " + value(); }
        function main() {
          i = 0;
          while (i < 3) { println(both("function other() {}")); i = i + 1; }
          println(both("function value() { return 2; }"));
        }"#;
    check_everywhere(text, "1 1\n1 1\n1 1\n1 2\n");
    let options = Options {
        compile_only: Some("both".into()),
        ..compiling(&["inlining", "compilation", "deopt"])
    };
    let trace = run(text, options).trace;
    for line in
        ["value into both", "discarded both: an assumption broke", "[deopt] both: on request"]
    {
        assert!(trace.contains(line), "{trace}");
    }
}

#[test]
fn a_million_cycles_of_deoptimization_and_replacement_take_constant_stack() {
    // Each cycle that took even 400 bytes would exhaust the stack, and end in an error.
    let steps = "s = s + n - i; s = s - n + i; ".repeat(16);
    let text = format!("function spin(n) {{ s = 0; i = 0; while (i < n) {{ {steps} s = s + 1; i = i + 1; }} return s; }}
        function main() {{ println(spin(2500000)); }}");
    let result = run(
        &text,
        Options { stress_deopt: true, disabled: crate::names(&["ranges"]), ..compiling(&[]) },
    );
    assert_eq!(result.output, "2500000\n");
    let statistics = result.statistics;
    assert!(
        statistics.deopts > 1_000_000 && statistics.compiled_entries > 1_000_000,
        "{statistics:?}"
    );
    assert_eq!(statistics.osr_compilations, 1);
}

#[test]
fn removed_objects_come_back_with_their_identity_and_cycles() {
    let text = "
        function ring(n) {
          a = new(); b = new();
          a.next = b; b.next = a; a.alias = b; b.value = n;
          product = n * n;
          a.alias.value = product;
          if (a.next.next == a && a.alias == a.next) { return b.value; }
          return 0;
        }
        function main() { ring(1); ring(2); println(ring(3)); println(ring(4294967296)); }";
    check_everywhere(text, "9\n18446744073709551616\n");
    assert!(
        run(text, compiling(&["escape"]))
            .trace
            .contains("ring: escape-analysis: 2 allocations became 0")
    );
}

#[test]
fn a_function_that_is_redefined_for_ever_stops_being_compiled_for_ever() {
    let text = r#"
        function use() { return f() + 1; }
        function main() {
          i = 0; sum = 0;
          while (i < 2000) {
            defineFunction("function f() { return " + i + "; }");
            sum = sum + use() + use() + use() + use();
            i = i + 1;
          }
          println(sum);
        }"#;
    let tunables = Tunables { compile_threshold: 2, ..Tunables::default() };
    let options = Options {
        synchronous: true,
        tunables,
        compile_only: Some("use".into()),
        ..Options::default()
    };
    let result = run(text, options);
    assert_eq!(result.output, "8004000\n");
    assert!(result.statistics.compilations < 40, "{:?}", result.statistics);
    assert!(result.statistics.compiled_entries > 7000, "{:?}", result.statistics);
}
