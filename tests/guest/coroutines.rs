//! Coroutines.

use lagotto::Mode;
use lagotto_tools::testing::in_mode;

use crate::support::{Session, check, check_in, check_replacing, configurations, profiled};

#[test]
fn a_generator_is_suspended_under_compiled_frames() {
    check_replacing(
        1,
        "(define (emit depth i) (if (= depth 0) (yield i) (+ 0 (emit (- depth 1) i))))
         (define (main)
           (let g (coroutine (lambda () (let got 0) (for i 600 (set got (+ got (emit 6 i)))) got)))
           (let sum 0)
           (for i 600 (set sum (+ sum (resume g 2))))
           (print (values sum (finished g) (resume g 2) (finished g)))
           (resume g))",
        &["(179700 nil 1200 1)", "cannot resume a coroutine that is running or has finished"],
    );
}

#[test]
fn a_suspended_coroutine_keeps_its_objects() {
    check(
        "(define (hold i) (let mine (values (cell i))) (yield (cell i)) (get (nth mine 0)))
         (define (main)
           (let g (coroutine (lambda () (let sum 0) (for i 40 (set sum (+ sum (hold i)))) sum)))
           (for i 40 (resume g) (collect) (for j 10 (array 1) (values (cell -1))))
           (print (resume g)))",
        &["780"],
    );
}

#[test]
fn code_that_is_invalidated_while_suspended_is_left() {
    check_replacing(
        1,
        "(define (answer) 1)
         (define (step) (yield (answer)) (answer))
         (define (main)
           (let g (coroutine (lambda () (while 1 (yield (step))))))
           (for i 1201 (resume g))
           (redefine answer (lambda () 2))
           (collect)
           (print (values (resume g) (resume g) (resume g))))",
        &["(2 2 2)"],
    );
}

#[test]
fn an_error_crosses_a_resumption() {
    check(
        "(define (fail i) (resume (coroutine (lambda () (throw (cell i))))))
         (define (main)
           (let sum 0)
           (for i 40
             (let g (coroutine (lambda () (catch (yield 0) e nil) (fail i))))
             (resume g)
             (set sum (+ sum (catch (resume g) e (get e)))))
           (print (values sum (finished g)))
           (var self nil)
           (set self (coroutine (lambda () (resume self))))
           (print (catch (resume self) e e))
           (print (catch (yield 1) e e))
           (print (catch (resume (coroutine (lambda () (yield-while-building 1)))) e e)))",
        &[
            "(780 1)",
            "cannot resume a coroutine that is running or has finished",
            "cannot suspend outside a coroutine",
            "cannot suspend outside a coroutine",
        ],
    );
}

#[test]
fn a_coroutine_recurses_deeply() {
    check(
        "(define (down n) (if (= n 0) (yield 0) (+ 1 (down (- n 1)))))
         (define (main)
           (let g (coroutine (lambda () (for i 20 (down 1)) (down 190000))))
           (for i 21 (resume g 0))
           (collect)
           (print (resume g 7)))",
        &["190007"],
    );
}

#[test]
fn recursion_through_coroutines_overflows() {
    let program = "(define (nest) (resume (coroutine nest))) (define (main) (nest))";
    check_in("profiled", profiled(), program, &["Resource exhausted: Stack overflow"]);
}

const MANY: &str = "
    (define (link next) (coroutine (lambda () (yield 1) next)))
    (define (main)
      (let last nil) (let sum 0)
      (for i LIMIT (set last (link last)) (set sum (+ sum (resume last))))
      (collect)
      (while last (set last (resume last)) (set sum (+ sum 1)))
      (print sum))";

#[test]
fn many_coroutines_are_suspended_at_once() {
    check(&MANY.replace("LIMIT", "300"), &["600"]);
    check_in("compile", in_mode(Mode::Compile), &MANY.replace("LIMIT", "100000"), &["200000"]);
}

/// Each dropped coroutine refers to itself and to a tree of its own, which `(trees)` counts.
#[track_caller]
fn check_freed(wait: &str) {
    check(
        &format!(
            "(define (wait i tree self) (let mine (values tree self)) {wait} mine)
             (define (start i)
               (var self nil)
               (let tree (load 0))
               (set self (coroutine (lambda () (wait i tree self))))
               (resume self))
             (define (main)
               (let before (trees))
               (for i 60 (start i))
               (collect)
               (print (< (- (trees) before) 10)))"
        ),
        &["1"],
    );
}

#[test]
fn a_suspended_coroutine_is_freed() {
    check_freed("(yield)");
}

#[test]
fn a_coroutine_with_a_held_frame_is_freed() {
    check_freed("(contain (lambda () (peek 'wait 'mine) (poke 'wait 'i 0) (yield)))");
}

#[test]
fn a_coroutine_that_is_suspended_in_a_deoptimization_is_freed() {
    check_freed("(poke 'wait 'tree tree) (yield)");
}

#[test]
fn a_held_frame_survives_suspension() {
    check(
        "(define (pause) (poke 'work 'x (cell 7)) (yield))
         (define (work) (let x (cell 1)) (contain pause) (get x))
         (define (main)
           (let sum 0)
           (for i 30
             (let g (coroutine work))
             (resume g) (collect) (for j 10 (array 1) (finished (cell -1)))
             (set sum (+ sum (resume g))))
           (print sum))",
        &["210"],
    );
}

#[test]
fn a_coroutine_goes_on_in_a_later_run() {
    for (name, options) in configurations() {
        let (session, _) = Session::new(options);
        let start = "(define (main)
                       (let g (coroutine (lambda () (for i 1000 (yield i)))))
                       (for i 600 (resume g))
                       (redefine next (lambda () (resume g))))";
        session.run(start).unwrap();
        session.assert_compiled_code_ran();
        // This would take the memory of the first run's thread, had that been freed.
        let _filler: Vec<Vec<u8>> = (1..1000).map(|words| vec![1; 8 * words]).collect();
        let next = "(define (main) (print (next)))";
        assert_eq!(session.run(next).unwrap(), "600\n", "{name}");
        let elsewhere = std::thread::scope(|it| it.spawn(|| session.run(next)).join().unwrap());
        let message = elsewhere.unwrap_err().to_string();
        assert_eq!(message, "cannot resume a coroutine that another thread started", "{name}");
        assert_eq!(session.run(next).unwrap(), "601\n", "{name}");
    }
}
