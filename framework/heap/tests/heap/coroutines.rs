use std::cell::RefCell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use lagotto_heap::{Config, Coroutine, Kind, Mutator, Ref, Resumed, StackOverflow, Status};

use crate::stacks::recurse;
use crate::support::*;

static COROUTINE: Kind = Kind {
    name: || "coroutine",
    trace: Some(|object, _, tracer| coroutine(object).trace(tracer)),
    // SAFETY: `spawn` wrote this payload.
    drop: Some(|object| unsafe { object.as_ptr().cast::<Coroutine>().drop_in_place() }),
    pinned: true,
};

fn coroutine<'a>(object: Ref) -> &'a Coroutine {
    // SAFETY: `spawn` wrote this payload.
    unsafe { &*object.as_ptr().cast() }
}

fn spawn(mutator: &Mutator, body: impl FnOnce(&Mutator) + 'static) -> Ref {
    let address: *const Mutator = mutator;
    let object = mutator.allocate(COROUTINE.header(), size_of::<Coroutine>());
    // SAFETY: the payload is new, and the body runs only inside a borrow of the mutator.
    unsafe { object.as_ptr().cast::<Coroutine>().write(Coroutine::new(move || body(&*address))) };
    mutator.register_drop(object);
    object
}

fn resume(mutator: &Mutator, object: Ref) -> Resumed {
    coroutine(object).resume(mutator)
}

#[test]
fn nested_coroutines_take_turns() {
    run(Config::default(), |mutator| {
        let log = Rc::new(RefCell::new(Vec::new()));
        let (outer_log, holder) = (Rc::clone(&log), node(mutator, 0, 1));
        let status = move || coroutine(get(holder, 0).unwrap()).status();
        let outer = spawn(mutator, move |mutator| {
            let inner_log = Rc::clone(&outer_log);
            let inner = spawn(mutator, move |mutator| {
                inner_log.borrow_mut().push(status());
                mutator.suspend();
            });
            assert_eq!(resume(mutator, inner), Resumed::Suspended);
            outer_log.borrow_mut().push(status());
            mutator.suspend();
            assert_eq!(resume(mutator, inner), Resumed::Finished);
        });
        set(mutator, holder, 0, Some(outer));
        for _ in 0..2 {
            log.borrow_mut().push(status());
            resume(mutator, outer);
        }
        use Status::*;
        assert_eq!(*log.borrow(), [Fresh, Resuming, Running, Suspended]);
        assert!(status() == Finished && !mutator.in_coroutine());
    });
}

#[test]
fn captures_and_suspended_frames_keep_their_objects() {
    for config in [Config::default(), stress(0)] {
        run(config, |mutator| {
            let object = aside(mutator, || {
                let captured = node(mutator, 7, 0);
                spawn(mutator, move |mutator| {
                    for round in 0..20 {
                        let young = [0, 1, 2, 3, 4, 5].map(|i| node(mutator, round + i, 0));
                        mutator.suspend();
                        assert_eq!(young.map(id), [0, 1, 2, 3, 4, 5].map(|i| round + i));
                    }
                    assert_eq!(id(captured), 7);
                })
            });
            for round in 0..=20 {
                mutator.collect(round % 3 == 2);
                churn(mutator, 8000);
                assert_eq!(resume(mutator, object) == Resumed::Finished, round == 20);
            }
        });
    }
}

#[test]
fn an_unreachable_coroutine_is_discarded_without_unwinding() {
    struct MustNotUnwind;
    impl Drop for MustNotUnwind {
        fn drop(&mut self) {
            panic!("the stack was unwound");
        }
    }
    run(Config::default(), |mutator| {
        let (deaths, unstarted) = (Deaths::default(), Rc::new(()));
        aside(mutator, || {
            let (deaths, owned) = (deaths.clone(), Rc::clone(&unstarted));
            let object = spawn(mutator, move |mutator| {
                let (_guard, token) = (MustNotUnwind, deaths.token(mutator));
                recurse(mutator, 20_000, &|| mutator.suspend()).unwrap();
                black_box(token);
            });
            resume(mutator, object);
            coroutine(spawn(mutator, move |_| drop(owned))).reserve_stack(mutator).unwrap();
        });
        mutator.collect(true);
        assert_eq!((deaths.count(), Rc::strong_count(&unstarted)), (1, 1));
    });
}

#[test]
fn a_coroutine_recurses_deeply_and_has_a_limit_of_its_own() {
    run(Config { max_stack_bytes: 64 * MB, ..Config::default() }, |mutator| {
        let object = spawn(mutator, |mutator| {
            assert_eq!(recurse(mutator, 200_000, &|| mutator.suspend()), Ok(()));
            assert_eq!(recurse(mutator, usize::MAX, &|| ()), Err(StackOverflow));
        });
        assert_eq!(resume(mutator, object), Resumed::Suspended);
        assert!(!mutator.stack_is_low());
        mutator.collect(true);
        churn(mutator, MB);
        assert_eq!(resume(mutator, object), Resumed::Finished);
    });
}

#[test]
fn a_panic_finishes_the_coroutine_and_reaches_the_resumer() {
    run(Config::default(), |mutator| {
        let object = spawn(mutator, |_| std::panic::resume_unwind(Box::new(7)));
        let caught = catch_unwind(AssertUnwindSafe(|| resume(mutator, object)));
        assert_eq!(caught.unwrap_err().downcast_ref(), Some(&7));
        assert!(coroutine(object).status() == Status::Finished && !mutator.in_coroutine());
        mutator.collect(true);
    });
}

#[test]
fn a_hundred_thousand_coroutines_are_suspended_at_once() {
    const COUNT: usize = 100_000;
    run(Config::default(), |mutator| {
        let table = node(mutator, 0, COUNT);
        for index in 0..COUNT {
            let object = spawn(mutator, move |mutator| {
                let local = node(mutator, index, 0);
                mutator.suspend();
                assert_eq!(id(local), index);
            });
            set(mutator, table, index, Some(object));
            assert_eq!(resume(mutator, object), Resumed::Suspended);
        }
        mutator.collect(true);
        for index in 0..COUNT {
            assert_eq!(resume(mutator, get(table, index).unwrap()), Resumed::Finished);
        }
    });
}
