//! The life of engines, trees and code.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lagotto::{Array, Engine, Error, Field, Gc, Mode, Options, Rooted, Thrown, Tunables};
use lagotto_tools::testing::in_mode;

use crate::language::Value;
use crate::support::{Session, check_in, configurations, drop_and_await, profiled};

#[test]
fn the_trees_of_dropped_units_are_freed() {
    for (name, options) in configurations() {
        // A queued compilation keeps its function, so the program has to outlast the queue.
        let has_queue = options.mode == Mode::Mixed && !options.synchronous;
        let wait = if has_queue { "(while (< 9 (- (trees) before)) (collect))" } else { "" };
        let program = format!(
            "(define (main)
               (let before (trees)) (let sum 0)
               (for i 40 (set sum (+ sum ((load (let n 0) (for j 600 (set n (+ n 1))) n)))))
               (collect)
               {wait}
               (print (values sum (< (- (trees) before) 10))))"
        );
        check_in(name, options, &program, &["(24000 1)"]);
    }
}

#[test]
fn the_code_of_dropped_functions_is_freed() {
    let (session, _) = Session::new(in_mode(Mode::Compile));
    let round = || {
        let program = "(define (main)
                         (for i 20 (let f (load (for j 3 (array j)))) (contain f) (contain f))
                         (collect))";
        session.run(program).unwrap();
        session.engine.statistics()
    };
    let [first, .., last]: [_; 9] = std::array::from_fn(|_| round());
    assert!(last.compilations > 8 * 40, "{last:?}");
    assert!(last.code_bytes <= 2 * first.code_bytes, "{first:?}\n{last:?}");
}

const FIBONACCI: &str = "
    (define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
    (define (main) (print (get (cell (fib 12)))))";

#[test]
fn many_engines_run_on_several_threads() {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let sessions: Vec<_> =
                    configurations().into_iter().map(|it| Session::new(it.1)).collect();
                for (session, _) in sessions.iter().cycle().take(2 * sessions.len()) {
                    assert_eq!(session.run(FIBONACCI).unwrap(), "144\n");
                    session.assert_compiled_code_ran();
                }
                sessions.into_iter().for_each(|(it, signals)| drop_and_await(it, signals));
            });
        }
    });
}

#[test]
fn an_engine_is_dropped_while_it_compiles() {
    /// Holds up the compiler thread at its first trace, until the test drops the other end.
    struct Gate(std::sync::mpsc::SyncSender<()>);

    impl std::io::Write for Gate {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            while self.0.send(()).is_ok() {}
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let tunables = Tunables { compile_threshold: 10, ..Tunables::default() };
    let (session, signals) =
        Session::new(Options { tunables, traced: vec!["ir".into()], ..Options::default() });
    let (gate, compiler) = std::sync::mpsc::sync_channel(0);
    session.engine.set_trace_output(Gate(gate));
    assert_eq!(session.run(FIBONACCI).unwrap(), "144\n");
    compiler.recv().unwrap();
    drop(session);
    drop(compiler);
    assert!(signals.recv().is_err(), "the trees are freed when the compilation ends");
}

#[test]
fn cancelling_stops_an_endless_compiled_loop() {
    for (name, options) in configurations() {
        let (session, signals) = Session::new(options);
        let program = "(define (main)
                         (let is-compiled (shared 0))
                         (spawn (lambda () (while (= (fetch is-compiled) 0)) (signal)))
                         (while 1 (note-compiled is-compiled)))";
        std::thread::scope(|scope| {
            let running = scope.spawn(|| session.run(program));
            signals.recv().unwrap();
            session.engine.cancel();
            assert!(matches!(running.join().unwrap(), Err(Error::Cancelled)), "{name}");
        });
    }
}

#[test]
fn a_panic_under_compiled_frames_reaches_the_host() {
    for (name, options) in configurations() {
        let (session, _) = Session::new(options);
        let program = "(define (deep n i) (if (= n 0) (bottom i) (+ 1 (deep (- n 1) i))))
                       (define (bottom i) (poke 'main 'i i) (panic-if (= i 100)) 0)
                       (define (main) (for i 200 (deep 8 i)))";
        let panic = catch_unwind(AssertUnwindSafe(|| session.run(program))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"the guest's panic"), "{name}");
        session.assert_compiled_code_ran();
        let again = session.run("(define (main) (collect) (for i 50 (deep 8 i)) (print i))");
        assert_eq!(again.unwrap(), "50\n", "{name}");
    }
}

#[test]
fn a_value_cannot_pass_to_another_engine() {
    let (home, other) = (Engine::new(Options::default()), Engine::new(Options::default()));
    let rooted = home.enter(|| Ok(Rooted::new(Gc::new(Field::new(7))))).unwrap();
    assert_eq!(home.enter(|| Ok(rooted.get().get())).unwrap(), 7);
    let read = AssertUnwindSafe(|| other.enter(|| Ok(rooted.get().get())));
    assert!(catch_unwind(read).is_err());

    let throw = || Err::<(), _>(Thrown::value(Value::Cell(Gc::new(Field::new(Value::Nil)))));
    for (engine, is_caught) in [(&home, true), (&other, false)] {
        let error = home.enter(throw).unwrap_err();
        let caught = engine.enter(|| Thrown::new(error).catch_value::<Value>().map(drop));
        assert_eq!(caught.is_ok(), is_caught);
    }
}

#[test]
fn an_exhausted_heap_can_be_caught() {
    let program = "(define (fill) (let all nil) (while 1 (set all (values all all all all))))
                   (define (main) (for i 3 (print (catch (fill) e e))))";
    for options in [in_mode(Mode::Interpret), in_mode(Mode::Compile), profiled()] {
        let options = Options { max_heap: Some(4 << 20), ..options };
        check_in("small heap", options, program, &["Resource exhausted: Out of memory"; 3]);
    }
}

#[test]
fn a_heap_that_is_exhausted_after_the_last_poll_fails_the_run() {
    let engine = Engine::new(Options { max_heap: Some(1 << 20), ..Options::default() });
    let fill = || (0..5000).try_fold(Value::Nil, |all, _| Array::new(40, all).map(Value::Values));
    assert!(matches!(engine.enter(|| fill().map(drop)), Err(Error::HeapExhausted)));
    assert!(engine.enter(|| Array::new(40, 0u8).map(drop)).is_ok());
}
