//! Variable counts of arguments and results, tail calls and closures.

use lagotto::Mode;
use lagotto_tools::testing::in_mode;

use crate::support::{check, check_in, check_replacing, traced};

#[test]
fn missing_arguments_are_nil_and_surplus_ones_are_dropped_or_gathered() {
    check(
        "(define (fixed a b) (values a b))
         (define (loose a . rest) (values a rest))
         (define (all f) (values (f) (f 1) (f 1 2) (f 1 (cell 2) 3) (apply f (values 1 2 3 4))))
         (define (main)
           (for i 40 (let a (all fixed)) (let b (all loose)))
           (print a) (print b))",
        &[
            "((nil nil) (1 nil) (1 2) (1 [2]) (1 2))",
            "((nil ()) (1 ()) (1 (2)) (1 ([2] 3)) (1 (2 3 4)))",
        ],
    );
}

#[test]
fn a_call_takes_any_number_of_arguments() {
    check(
        "(define (size . rest) (count rest))
         (define (main) (let n 0) (for i 20 (set n (+ n (apply size (array 5000))))) (print n))",
        &["100000"],
    );
}

#[test]
fn a_megamorphic_site_calls_functions_of_any_signature() {
    check(
        "(define (main)
           (let fs (values (lambda () 1) (lambda (a) a) (lambda (a b) b) (lambda (a b c) (if c 0 4))
                           (lambda (. r) (count r)) (lambda (a . r) (nth r 0))))
           (let sum 0)
           (for i 30 (for j 6 (set sum (+ sum ((nth fs j) 10 100)))))
           (print sum))",
        &["6510"],
    );
}

const RESULTS: &str = "
    (define (split n) (values n (+ n 1) (+ n 2)))
    (define (last . all) (nth all (- (count all) 1)))
    (define (work n) (let r (split n)) (last (nth r 0) (nth r 2)))
    (define (main) (let sum 0) (for i LIMIT (set sum (+ sum (work i)))) (print sum))";

#[test]
fn a_function_gives_several_results() {
    check_replacing(1, &RESULTS.replace("LIMIT", "1000"), &["501500"]);
}

#[test]
fn the_arrays_of_inlined_calls_are_not_allocated() {
    let run = traced("escape", &RESULTS.replace("LIMIT", "100000"), &["5000150000"]);
    assert!(run.statistics.allocated_bytes < 100_000, "{run:#?}");
}

/// Each chain gives the address of its deepest frame, which must not depend on its length.
const TAIL_CALLS: &str = "
    (define (down n) (if (= n 0) (stack-address) (tail down (- n 1))))
    (define (even n) (if (= n 0) (stack-address) (tail odd (- n 1) 'unused)))
    (define (odd n . rest) (if (= n 0) nil (tail even (- n 1))))
    (define (near a b) (if (< (- a b) 65536) (< (- b a) 65536)))
    (define (main)
      (print (near (down LIMIT) (down 2)))
      (print (near (even LIMIT) (even 2)))
      (print (even 1001)))";

#[test]
fn tail_calls_take_no_stack() {
    check_replacing(1, &TAIL_CALLS.replace("LIMIT", "3000"), &["1", "1", "nil"]);
}

#[test]
fn ten_million_tail_calls_take_no_stack() {
    let program = TAIL_CALLS.replace("LIMIT", "10000000");
    check_in("interpret", in_mode(Mode::Interpret), &program, &["1", "1", "nil"]);
    check_in("compile", in_mode(Mode::Compile), &program, &["1", "1", "nil"]);
}

#[test]
fn closures_share_the_variables_that_they_capture() {
    check(
        "(define (counter n0)
           (var n n0)
           (values (lambda (step) (set n (+ n step))) (lambda () (lambda () n))))
         (define (main)
           (let a (counter 0)) (let b (counter 1000))
           (for i 100 ((nth a 0) i) ((nth b 0) 1))
           (print (values (((nth a 1))) (((nth b 1))))))",
        &["(4950 1100)"],
    );
}

#[test]
fn a_closure_that_escapes_late_keeps_its_variable() {
    check(
        "(define (work i out)
           (var n i)
           (let bump (lambda () (set n (+ n 1))))
           (bump)
           (if (= i 90) (put out bump))
           (bump)
           (if (= i 90) ((get out)))
           n)
         (define (main)
           (let out (cell nil)) (let sum 0)
           (for i 100 (set sum (+ sum (work i out))))
           (print sum))",
        &["5151"],
    );
}
