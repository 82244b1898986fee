//! Several guest threads on one heap.

use lagotto::Error;

use crate::support::{Session, check, check_replacing, configurations, drop_and_await, profiled};

#[test]
fn threads_allocate_and_collect_in_the_same_code() {
    check_replacing(
        1,
        "(define (build depth)
           (if (= depth 0) (cell 1) (values (build (- depth 1)) (build (- depth 1)))))
         (define (sum tree depth)
           (if (= depth 0) (get tree)
             (+ (sum (nth tree 0) (- depth 1)) (sum (nth tree 1) (- depth 1)))))
         (define (main)
           (let arrived (shared 0)) (let rounds (shared 0))
           (let work (lambda ()
             (while (if (try-increment arrived) nil 1))
             (while (< (fetch arrived) 2))
             (let kept (build 4)) (let total 0)
             (for i 40
               (let tree (build 4))
               (collect)
               (set total (+ total (sum tree 4)))
               (for j 100 (while (if (try-increment rounds) nil 1))))
             (cell (+ total (sum kept 4)))))
           (let other (spawn work))
           (print (values (work) (join other) (fetch rounds))))",
        &["([656] [656] 8000)"],
    );
}

#[test]
fn an_assumption_breaks_under_the_compiled_loop_of_another_thread() {
    check_replacing(
        1,
        "(define (goes-on) 1)
         (define (main)
           (let is-compiled (shared 0))
           (let other (spawn (lambda () (while (goes-on) (note-compiled is-compiled)) 'left)))
           (while (= (fetch is-compiled) 0))
           (redefine goes-on (lambda () nil))
           (print (join other)))",
        &["left"],
    );
}

#[test]
fn no_thread_sees_an_old_definition_once_the_change_has_returned() {
    check(
        "(define (version) 0)
         (define (main)
           (let published (shared 0)) (let is-compiled (shared 0))
           (let other (spawn (lambda ()
             (let seen 0) (let stale 0)
             (while (< seen 6)
               (set seen (fetch published))
               (set stale (+ stale (if (< (version) seen) 1 0)))
               (note-compiled is-compiled))
             stale)))
           (for i 6
             (store is-compiled 0)
             (while (= (fetch is-compiled) 0))
             (redefine version (lambda () (+ i 1)))
             (store published (+ i 1)))
           (print (join other)))",
        &["0"],
    );
}

#[test]
fn errors_and_panics_cross_a_join() {
    check(
        "(define (main)
           (for i 15
             (let thrown (catch (join (spawn (lambda () (throw (cell i))))) e e))
             (let thread (spawn (lambda () (panic-if 1))))
             (let panic-message (contain (lambda () (join thread)))))
           (print (values thrown panic-message (backtrace)))
           (join thread))",
        &["([14] panicked main)", "the thread has been joined already"],
    );
}

#[test]
fn a_thread_ends_with_its_run() {
    for (name, options) in configurations() {
        let (session, signals) = Session::new(options);
        let program = "(define (main)
                         (let is-compiled (shared 0))
                         (spawn (lambda () (while 1 (note-compiled is-compiled))))
                         (while (= (fetch is-compiled) 0)))";
        session.run(program).unwrap();
        assert_eq!(session.run("(define (main) (print 1))").unwrap(), "1\n", "{name}");
        drop_and_await(session, signals);
    }
}

#[test]
fn a_join_that_cannot_end_is_cancelled() {
    let (session, signals) = Session::new(profiled());
    let program = "(define (main)
                     (var self nil) (let is-known (shared 0))
                     (set self (spawn (lambda ()
                       (while (= (fetch is-known) 0))
                       (signal)
                       (join self))))
                     (store is-known 1)
                     (while 1))";
    std::thread::scope(|scope| {
        let running = scope.spawn(|| session.run(program));
        signals.recv().unwrap();
        session.engine.cancel();
        assert!(matches!(running.join().unwrap(), Err(Error::Cancelled)));
    });
    drop_and_await(session, signals);
}
