//! Leaving compiled code, and reading its frames.

use lagotto_codegen::Error;
use lagotto_ir::BinaryOp::*;
use lagotto_ir::machine::{Exit, ObjectSnapshot, Snapshot, Word};
use lagotto_ir::*;

use crate::support::*;

#[test]
fn guards_that_share_a_state_keep_their_own_reasons() {
    run(|machine| {
        let (mut b, x) = Builder::new(1, 3);
        let state = b.state(&x);
        let reason = |site| Reason { site, cause: Cause::Speculation };
        for site in 0..5 {
            let condition = b.op_with(Eq, x[0], site.into());
            b.pin(Node::Guard { condition, expected: false, state, reason: reason(site) });
        }
        b.end(Terminator::Deoptimize { state, reason: reason(5) });
        let function = machine.compile(&b);
        for site in 0..=5 {
            assert_eq!(machine.call(&function, &[site.into()]), [1000, 1001, 1002]);
            let left = Event::Left(Exit::Failed(reason(site)), snapshot(&[site.into()]), vec![]);
            assert_eq!(machine.take_events(), [left]);
        }
    });
}

#[test]
fn a_snapshot_has_parts_in_preorder_and_objects_by_index() {
    run(|machine| {
        let (mut b, x) = Builder::new(1, 0);
        let mut part = |point, values: &[Value], parts: &[State]| {
            let (values, parts) = (values.into(), parts.into());
            b.add_state(StateData { point, values, parts, objects: vec![] })
        };
        let shared = part(3, &x, &[]);
        let parts = [part(2, &[], &[shared]), part(4, &[], &[shared])].into();
        let inside = b.intern(Node::Virtual { object: 9, offset: 8 });
        let values = [inside, b.constant(5), b.intern(Node::Thread), b.op_with(Mul, x[0], 3)]
            .into_iter()
            .collect();
        let object = |header, value| Object {
            header,
            bytes: 16,
            fields: vec![(8, Width::Word, value)],
            ..Object::default()
        };
        let objects = vec![(4, object(40, inside)), (9, object(90, x[0]))];
        let state = b.add_state(StateData { point: 1, values, parts, objects });
        b.end(Terminator::Deoptimize { state, reason: REASON });
        machine.call(&machine.compile(&b), &[11]);

        let (inside, x) = (Word::Virtual { object: 1, offset: 8 }, Word::Known(11));
        let thread = Word::Known(std::ptr::from_ref(machine) as u64);
        let root = vec![inside, Word::Known(5), thread, Word::Known(33)];
        let parts = vec![(1, root), (2, vec![]), (3, vec![x]), (4, vec![]), (3, vec![x])];
        let object = |header, word| ObjectSnapshot {
            table: None,
            header,
            bytes: 16,
            fields: vec![(8, Width::Word, word)],
        };
        let expected = Snapshot { parts, objects: vec![object(40, inside), object(90, x)] };
        assert_eq!(machine.take_events(), [Event::Left(Exit::Failed(REASON), expected, vec![])]);
    });
}

#[test]
fn frames_are_read_during_a_call_and_leave_after_it_once_invalid() {
    run(|machine| {
        let (mut b, x) = Builder::new(1, 1);
        let empty = b.state(&[]);
        let (call, result) = b.inspect(x[0], empty);
        let doubled = b.op(Add, result, result);
        let state = b.state(&[x[0], result, doubled]);
        b.set_state(call, state);
        b.give(&[doubled]);
        let inner = machine.compile(&b);

        let (mut b, x) = Builder::new(2, 1);
        let state = b.state(&x);
        let result = b.call(&inner, &x[..1], state);
        b.give(&result);
        let outer = machine.compile(&b);

        let inner_state = |doubled| Snapshot {
            parts: vec![(0, vec![Word::Known(4), Word::Result(0), Word::Known(doubled)])],
            objects: vec![],
        };
        let inspected = Event::Inspected(vec![inner_state(0), snapshot(&[4, 6])]);
        assert_eq!(machine.call(&outer, &[4, 6]), [10]);
        assert_eq!(machine.take_events(), std::slice::from_ref(&inspected));

        let both = [inner, outer.clone()];
        machine.on_event(move |_| both.iter().for_each(|function| function.set_invalid(true)));
        assert_eq!(machine.call(&outer, &[4, 6]), [INTERPRETED]);
        let inner_left = Event::Left(Exit::Requested, inner_state(10), vec![5]);
        let outer_left = Event::Left(Exit::Requested, snapshot(&[4, 6]), vec![INTERPRETED]);
        assert_eq!(machine.take_events(), [inspected, inner_left, outer_left]);
    });
}

/// Counts to its argument, and asks for a poll in the trip where the count is 3.
fn polling_loop() -> Builder {
    let (mut b, x) = Builder::new(1, 1);
    let zero = b.constant(0);
    let (header, i) = b.begin_loop(&[zero]);
    let interrupt: unsafe fn(*mut u64) = |words| {
        // SAFETY: the buffer holds the argument.
        if unsafe { *words } == 3 {
            machine().mutator.interrupt();
        }
    };
    let callee = native(interrupt, 0, Effects::Leaf);
    b.pin(Node::CallNative { callee, arguments: [i[0]].into(), state: None });
    let state = b.state(&[x[0], i[0]]);
    b.pin(Node::Poll { state, site: 0 });
    let more = b.op(LtSigned, i[0], x[0]);
    let done = b.branch(more, 0.9);
    let next = b.op_with(Add, i[0], 1);
    b.jump(header, &[next]);
    b.block = done;
    b.give(&i);
    b
}

#[test]
fn a_poll_rejoins_unless_the_hook_or_the_status_says_leave() {
    run(|machine| {
        let function = machine.compile(&polling_loop());
        let polled = Event::Polled(vec![snapshot(&[9, 3])]);
        assert_eq!(machine.call(&function, &[9]), [9]);
        assert_eq!(machine.take_events(), std::slice::from_ref(&polled));
        for by_hook in [true, false] {
            machine.leave_at_poll.set(by_hook);
            function.set_invalid(!by_hook);
            assert_eq!(machine.call(&function, &[9]), [INTERPRETED]);
            let left = Event::Left(Exit::Requested, snapshot(&[9, 3]), vec![]);
            assert_eq!(machine.take_events(), [polled.clone(), left]);
        }
    });
}

#[test]
fn stress_fails_the_guard_that_ends_the_countdown() {
    run(|machine| {
        let (mut b, _) = Builder::new(0, 0);
        for index in 1..=3 {
            let (holds, index) = (b.constant(1), b.constant(index));
            let state = b.state(&[index]);
            b.guard(holds, true, state);
        }
        b.give(&[]);
        machine.stress.set(true);
        let function = machine.compile(&b);
        machine.countdown.set(5);
        machine.call(&function, &[]);
        assert_eq!((machine.take_events(), machine.countdown.get()), (vec![], 2));
        machine.call(&function, &[]);
        assert_eq!(machine.take_events(), [Event::Left(Exit::Stress, snapshot(&[2]), vec![])]);
    });
}

/// Makes `calls` calls, each with `each` values of its own in its state.
fn calls_with_fresh_values(calls: usize, each: usize, memory: &[u64]) -> Builder {
    let (mut b, _) = Builder::new(0, 0);
    let base = b.intern(Node::Pointer(memory.as_ptr() as u64));
    for _ in 0..calls {
        let place = |i| Place { base, offset: 8 * i as i32, width: Width::Word, alias: Alias::Any };
        let values: Vec<Value> = (0..each).map(|i| b.pin(Node::Load(place(i)))).collect();
        let state = b.state(&values);
        b.inspect(base, state);
    }
    b.give(&[]);
    b
}

#[test]
fn save_slots_are_reused_and_a_frame_that_is_still_too_large_is_refused() {
    run(|machine| {
        let memory: Vec<u64> = (0..3200).collect();
        machine.call(&machine.compile(&calls_with_fresh_values(800, 5, &memory)), &[]);
        assert_eq!(
            machine.take_events(),
            vec![Event::Inspected(vec![snapshot(&memory[..5])]); 800]
        );

        let too_wide = calls_with_fresh_values(1, memory.len(), &memory);
        let refused = machine.install(&machine.interpreted(0, 0), &too_wide);
        assert!(matches!(refused, Err(Error::FrameTooLarge(_))), "{refused:?}");
    });
}
