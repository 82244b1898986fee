use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier};
use std::thread;

use lagotto_heap::{Config, Heap, Mutator, Poll};

use crate::support::*;

/// Runs two mutators of one heap on two threads.
fn together(a: impl FnOnce(&Mutator) + Send, b: impl FnOnce(&Mutator) + Send) {
    let heap = Heap::new(Config::default());
    let (first, second) = (Mutator::new(Arc::clone(&heap)), Mutator::new(heap));
    thread::scope(|scope| {
        scope.spawn(move || first.run(|| a(&first)));
        scope.spawn(move || second.run(|| b(&second)));
    });
}

fn meet(mutator: &Mutator, barrier: &Barrier) {
    mutator.blocking(|| barrier.wait());
}

#[test]
fn a_blocked_mutator_keeps_its_objects_while_another_collects() {
    let (barrier, deaths) = (Barrier::new(2), Deaths::default());
    together(
        |mutator| {
            let (token, list) = (deaths.token(mutator), cons(mutator, 7, None));
            mutator.blocking(|| [barrier.wait(), barrier.wait()]);
            assert_eq!((id(list), deaths.count()), (7, 0));
            std::hint::black_box(token);
        },
        |mutator| {
            meet(mutator, &barrier);
            churn(mutator, 4 * MB);
            mutator.collect(true);
            meet(mutator, &barrier);
        },
    );
}

#[test]
fn a_safepoint_stops_the_others_and_they_hear_of_it() {
    let (steps, heard, done) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let barrier = Barrier::new(2);
    together(
        |mutator| {
            meet(mutator, &barrier);
            while !done.load(SeqCst) {
                churn(mutator, 1000);
                steps.fetch_add(1, SeqCst);
                heard.fetch_add(usize::from(mutator.poll().safepoint), SeqCst);
            }
        },
        |mutator| {
            meet(mutator, &barrier);
            for round in 1..=20 {
                mutator.safepoint(|| {
                    let before = steps.load(SeqCst);
                    mutator.safepoint(|| mutator.collect(false));
                    thread::yield_now();
                    assert_eq!(steps.load(SeqCst), before);
                });
                mutator.blocking(|| {
                    while heard.load(SeqCst) < round {
                        thread::yield_now();
                    }
                });
            }
            done.store(true, SeqCst);
        },
    );
}

#[test]
fn mutators_that_never_poll_still_collect_together() {
    let work = |mutator: &Mutator| {
        let list = (0..1000).fold(None, |next, id| {
            churn(mutator, 10_000);
            Some(cons(mutator, id, next))
        });
        assert!(std::iter::successors(list, |&node| get(node, 0)).map(id).eq((0..1000).rev()));
    };
    together(work, work);
}

#[test]
fn one_mutators_deferral_holds_for_all() {
    let barrier = Barrier::new(2);
    together(
        |mutator| mutator.without_collection(|| (0..2).for_each(|_| meet(mutator, &barrier))),
        |mutator| {
            meet(mutator, &barrier);
            churn(mutator, 2 * MB);
            let collections = mutator.heap().statistics().collections;
            meet(mutator, &barrier);
            assert_eq!(collections, 0);
        },
    );
}

#[test]
fn an_interrupt_reaches_running_and_detached_mutators_once() {
    let heap = Heap::new(Config::default());
    let (running, detached) = (Mutator::new(Arc::clone(&heap)), Mutator::new(Arc::clone(&heap)));
    let interrupted = Poll { interrupted: true, ..Poll::default() };
    running.run(|| {
        assert!(!running.should_poll());
        thread::scope(|scope| _ = scope.spawn(|| heap.interrupt_all()));
        // A request outlasts a change of segment.
        aside(&running, || assert!(running.should_poll() && !running.stack_is_low()));
        assert_eq!(running.poll(), interrupted);
    });
    running.run(|| assert!(!running.should_poll()));
    detached.run(|| assert_eq!([detached.poll(), detached.poll()], [interrupted, Poll::default()]));
}

#[test]
fn a_blocked_mutator_can_be_called_back() {
    run(stress(0), |mutator| {
        let outer = node(mutator, 7, 0);
        mutator.blocking(|| {
            mutator.run(|| churn(mutator, 4000));
            let other = Mutator::new(Arc::clone(mutator.heap()));
            other.run(|| other.collect(true));
        });
        assert_eq!(id(outer), 7);
    });
}
