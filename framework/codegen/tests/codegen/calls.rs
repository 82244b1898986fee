//! Calls between Rust and generated code, the stack check, and panics.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use lagotto_codegen::Error;
use lagotto_ir::BinaryOp::*;
use lagotto_ir::*;

use crate::support::*;

fn forwarding(callee: &Function, parameters: u32, results: u32) -> Builder {
    let (mut b, x) = Builder::new(parameters, results);
    let state = b.state(&x);
    let results = b.call(callee, &x, state);
    b.give(&results);
    b
}

fn fibonacci(machine: &Machine) -> Rc<Function> {
    let function = machine.interpreted(1, 1);
    let (mut b, n) = Builder::new(1, 1);
    let is_small = b.op_with(LtSigned, n[0], 2);
    let large = b.branch(is_small, 0.5);
    b.give(&n);
    b.block = large;
    let (argument, state) = (b.op_with(Sub, n[0], 1), b.state(&n));
    let first = b.call(&function, &[argument], state)[0];
    let (argument, state) = (b.op_with(Sub, n[0], 2), b.state(&[n[0], first]));
    let second = b.call(&function, &[argument], state)[0];
    let (overflows, state) = (b.op(AddOverflows, first, second), b.state(&[n[0], first, second]));
    b.guard(overflows, false, state);
    let sum = b.op(Add, first, second);
    b.give(&[sum]);
    machine.install(&function, &b).unwrap();
    function
}

#[test]
fn a_function_calls_itself_through_its_entry_word() {
    run(|machine| assert_eq!(machine.call(&fibonacci(machine), &[20]), [6765]));
}

#[test]
fn any_number_of_parameters_reaches_compiled_and_interpreted_callees() {
    run(|machine| {
        for (parameters, results) in [(0, 0), (0, 8), (3, 3), (5, 1), (6, 3), (9, 8), (70, 3)] {
            let arguments: Vec<u64> = (100..).take(parameters as usize).collect();
            let interpreted = machine.interpreted(parameters, results);
            let inner = machine.compile(&forwarding(&interpreted, parameters, results));
            let outer = machine.compile(&forwarding(&inner, parameters, results));
            let expected: Vec<u64> = (INTERPRETED..).take(results as usize).collect();
            let ran = Event::Interpreted(arguments.clone());
            assert_eq!(machine.call(&outer, &arguments), expected);
            assert_eq!(machine.take_events(), std::slice::from_ref(&ran));

            outer.set_invalid(true);
            assert_eq!(machine.call(&outer, &arguments), expected);
            let left =
                Event::Left(machine::Exit::Requested, snapshot(&arguments), expected.clone());
            assert_eq!(machine.take_events(), [ran.clone(), left]);

            // A pending request fails the first stack check, so `outer` itself is interpreted.
            machine.mutator.interrupt();
            assert_eq!(machine.call(&outer, &arguments), expected);
            assert_eq!(machine.take_events(), [ran]);
            machine.mutator.poll();
        }
    });
}

#[test]
fn too_many_results_are_refused() {
    run(|machine| {
        let (mut b, x) = Builder::new(1, 9);
        b.give(&[x[0]; 9]);
        let refused = machine.install(&machine.interpreted(1, 1), &b);
        assert!(matches!(refused, Err(Error::Unsupported(_))), "{refused:?}");
    });
}

#[test]
fn endless_recursion_stops_at_the_stack_limit() {
    run(|machine| {
        let function = machine.interpreted(1, 1);
        machine.install(&function, &forwarding(&function, 1, 1)).unwrap();
        assert_eq!(machine.call(&function, &[5]), [INTERPRETED]);
        assert_eq!(machine.take_events(), [Event::Interpreted(vec![5])]);
    });
}

#[test]
fn a_native_may_give_more_words_than_it_takes() {
    run(|machine| {
        // SAFETY: the buffer has room for the twelve results.
        let spread: unsafe fn(*mut u64) = |w| (1..12).for_each(|i| unsafe { *w.add(i) = *w << i });
        let (mut b, x) = Builder::new(1, 2);
        let callee = native(spread, 12, Effects::Pure);
        let call = b.pin(Node::CallNative { callee, arguments: x.into(), state: None });
        let results = [1, 11].map(|index| b.intern(Node::Result(call, index)));
        b.give(&results);
        assert_eq!(machine.call(&machine.compile(&b), &[3]), [6, 3 << 11]);
    });
}

#[test]
fn a_walk_ends_at_the_innermost_entry_and_the_link_is_restored() {
    run(|machine| {
        let (mut b, x) = Builder::new(1, 0);
        let state = b.state(&x);
        b.inspect(x[0], state);
        b.give(&[]);
        let function = machine.compile(&b);
        let again = function.clone();
        machine.on_event(move |machine| {
            if machine.event_count() == 1 {
                let before = machine.link.clone();
                machine.call(&again, &[2]);
                assert_eq!(machine.link.exit_frame, before.exit_frame);
                assert_eq!(machine.link.entry_frame, before.entry_frame);
            }
        });
        machine.call(&function, &[1]);
        assert_eq!(machine.take_events(), [1, 2].map(|x| Event::Inspected(vec![snapshot(&[x])])));
    });
}

#[test]
fn a_panic_in_any_hook_or_native_resumes_beyond_the_generated_frames() {
    fn fail() {
        resume_unwind(Box::new(42));
    }
    let bodies: [fn(&mut Builder, Value, State); 5] = [
        |b, x, state| _ = b.inspect(x, state),
        |b, x, state| _ = b.call(&machine().interpreted(1, 0), &[x], state),
        |b, x, state| b.guard(x, false, state),
        |b, _, _| {
            let callee = native(|_| fail(), 0, Effects::Leaf);
            b.pin(Node::CallNative { callee, arguments: [].into(), state: None });
        },
        |b, _, state| {
            let callee = native(|_| machine().mutator.interrupt(), 0, Effects::Leaf);
            b.pin(Node::CallNative { callee, arguments: [].into(), state: None });
            b.pin(Node::Poll { state, site: 0 });
        },
    ];
    run(|machine| {
        for body in bodies {
            let (mut b, x) = Builder::new(1, 0);
            let state = b.state(&x);
            body(&mut b, x[0], state);
            b.give(&[]);
            let inner = machine.compile(&forwarding(&machine.compile(&b), 1, 0));
            // The panic crosses two stretches of generated frames, with Rust between them.
            machine.on_event(move |machine| match machine.event_count() {
                1 => _ = machine.call(&inner, &[1]),
                _ => fail(),
            });
            let outer = machine.compile(&forwarding(&machine.interpreted(0, 0), 0, 0));
            let panic = catch_unwind(AssertUnwindSafe(|| machine.call(&outer, &[]))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&42));
            assert_eq!((machine.link.entry_frame.get(), machine.link.exit_frame.get()), (0, 0));
            machine.take_events();
        }
    });
}
