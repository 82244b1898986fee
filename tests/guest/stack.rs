//! Walking the stack.

use crate::support::{check, check_replacing, traced};

/// `main` is a replaced loop, `middle` is inlined, and `deep` is partly inlined and partly called.
const FRAMES: &str = "
    (define (middle) (let mine (cell 1)) (let trace (backtrace)) (values trace (get mine)))
    (define (deep n) (if (= n 0) (middle) (do (let result (deep (- n 1))) result)))
    (define (main) (for i 600 (let last (deep 4))) (print last))";

const TRACE: &str = "(middle < deep < deep < deep < deep < deep < main 1)";

#[test]
fn a_trace_shows_frames_of_every_kind() {
    check_replacing(1, FRAMES, &[TRACE]);
    let trace = traced("inlining", FRAMES, &[TRACE]).trace;
    assert!(trace.contains("] middle into deep") && trace.contains("not deep into"), "{trace}");
}

#[test]
fn looking_deoptimizes_nothing() {
    let trace = traced("deopt", FRAMES, &[TRACE]).trace;
    assert!(!trace.contains("on request"), "{trace}");
    let program = "(define (work line) (let mine (cell 1)) (+ (peek 'work 'line) (get mine)))
                   (define (main) (for i 100 (let last (work i))) (print last))";
    let trace = traced("deopt", program, &["100"]).trace;
    assert!(!trace.contains("on request"), "{trace}");
}

#[test]
fn a_trace_in_a_coroutine_ends_with_it() {
    check(
        "(define (inside) (yield (backtrace)) (backtrace))
         (define (outside) (let g (coroutine inside)) (values (resume g) (backtrace) (resume g)))
         (define (main) (for i 30 (let last (outside))) (print last))",
        &["(inside outside < main inside)"],
    );
}

#[test]
fn variables_are_read_and_written_in_frames_of_every_kind() {
    check_replacing(
        1,
        "(define (bump function name) (poke function name (+ (peek function name) 1)))
         (define (inner x) (bump 'inner 'x) (bump 'outer 'y) (bump 'main 'z) (bump 'outer 'y) x)
         (define (deep n x) (if (= n 0) (inner x) (+ 0 (deep (- n 1) x))))
         (define (outer y) (+ (deep 5 y) y))
         (define (main)
           (let z 0) (let sum 0)
           (for i 600 (set sum (+ sum (outer i))))
           (print (values sum z)))",
        &["(361200 600)"],
    );
}

#[test]
fn a_written_variable_may_change_its_type() {
    check_replacing(
        1,
        "(define (main)
           (let x 0)
           (for i 700 (poke 'main 'x (if (< i 650) i (cell i))) (array 1))
           (print x))",
        &["[699]"],
    );
}

const REMOVED: &str = "
    (define (meddle i)
      (let seen (peek 'work 'pair))
      (put (nth seen 0) (+ i 1))
      (array 1)
      (put (peek 'work 'box) (+ (get (nth seen 1)) 1)))
    (define (work i)
      (let box (cell 0)) (let pair (values box box))
      (contain (lambda () (if (< 49 i) (meddle i))))
      (get (nth pair 1)))
    (define (main) (let sum 0) (for i 100 (set sum (+ sum (work i)))) (print sum))";

#[test]
fn an_object_that_escape_analysis_removed_has_one_identity() {
    check(REMOVED, &["3825"]);
    let trace = traced("deopt", REMOVED, &["3825"]).trace;
    assert!(trace.contains("on request"), "the objects were allocated:\n{trace}");
}

#[test]
fn a_contained_panic_leaves_no_frames_behind() {
    check(
        "(define (work i) (let x i) (meddle i) x)
         (define (meddle i) (poke 'work 'x (+ i 1)) (panic-if (< i 1000)))
         (define (attempt i) (contain (lambda () (work i))))
         (define (main)
           (for i 30 (attempt 1000) (attempt i))
           (for i 30 (let last (values (attempt i) (backtrace) (attempt (+ i 1000)))))
           (print last)
           (let g (coroutine (lambda () (yield) (work 0))))
           (resume g)
           (print (values (contain (lambda () (resume g))) (finished g) (backtrace))))",
        &["(panicked main 1030)", "(panicked 1 main)"],
    );
}
