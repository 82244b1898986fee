use std::sync::Arc;

use lagotto_heap::{Config, Heap, Mutator, Roots};

use crate::support::*;

#[test]
fn exhaustion_is_reported_at_a_poll_and_can_be_recovered_from() {
    run(limited(8 * MB), |mutator| {
        for _ in 0..3 {
            let count = aside(mutator, || {
                // Not a list, all of which one stale word on the stack could keep alive.
                let (roots, mut count) = (Roots::new(mutator.heap()), 0);
                while !(mutator.should_poll() && mutator.poll().exhausted) {
                    roots.push(cons(mutator, count, None).address());
                    count += 1;
                }
                count
            });
            assert!((8 * MB..9 * MB).contains(&(count * 32)));
            churn(mutator, 10 * MB);
            assert!(!mutator.poll().exhausted);
        }
    });
}

#[test]
fn fallible_allocation_stops_at_the_limit() {
    run(limited(8 * MB), |mutator| {
        for bytes in [9 * MB, usize::MAX / 2, usize::MAX - 8, usize::MAX] {
            assert_eq!(mutator.try_allocate_zeroed(BYTES.header(), bytes), None);
        }
        for bytes in [1000, 60_000, 3 * MB] {
            let roots = Roots::new(mutator.heap());
            aside(mutator, || {
                while let Some(object) = mutator.try_allocate(BYTES.header(), bytes) {
                    roots.push(object.address());
                }
            });
            assert!((5 * MB..9 * MB).contains(&(roots.words().len() * bytes)));
        }
        assert!(!mutator.poll().exhausted);
    });
}

#[test]
fn a_large_infallible_allocation_overshoots() {
    run(limited(2 * MB), |mutator| {
        mutator.allocate_zeroed(BYTES.header(), 3 * MB);
        assert!(mutator.poll().exhausted);
    });
}

#[test]
fn garbage_never_exhausts_a_small_heap() {
    run(limited(MB), |mutator| {
        for round in 0..3000 {
            aside(mutator, || _ = node(mutator, 0, round * 7 % 5000));
            churn(mutator, 2000);
        }
        assert!(!mutator.poll().exhausted);
    });
}

#[test]
fn charged_bytes_bring_a_collection_on() {
    run(Config::default(), |mutator| {
        node(mutator, 0, 0);
        mutator.charge(100 * MB);
        assert_eq!(mutator.heap().statistics().collections, 0);
        node(mutator, 0, 0);
        assert_eq!(mutator.heap().statistics().collections, 1);
    });
}

#[test]
fn bytes_charged_to_an_object_count_while_it_lives() {
    run(limited(8 * MB), |mutator| {
        let owner = rooted(mutator, || node(mutator, 0, 5));
        aside(mutator, || mutator.charge_object(first(&owner), 9 * MB));
        churn(mutator, 100);
        assert!(mutator.poll().exhausted);
        drop(owner);
        mutator.collect(true);
        assert!(!mutator.poll().exhausted);
        assert!(mutator.heap().statistics().live_bytes < MB);
    });
}

#[test]
fn memory_goes_back_to_the_system() {
    run(Config::default(), |mutator| {
        let table = rooted(mutator, || {
            let table = node(mutator, 0, 300_000);
            (0..300_000).for_each(|i| set(mutator, table, i, Some(node(mutator, i, 30))));
            table
        });
        mutator.collect(true);
        assert!(mutator.heap().statistics().resident_bytes > 80 * MB);
        drop(table);
        mutator.collect(true);
        assert!(mutator.heap().statistics().resident_bytes < 20 * MB);
    });
}

#[test]
fn dropping_the_heap_runs_the_remaining_drops() {
    let (deaths, heap) = (Deaths::default(), Heap::new(Config::default()));
    let (roots, weak) = (Roots::new(&heap), Arc::downgrade(&heap));
    let mutator = Mutator::new(heap);
    mutator.run(|| {
        roots.push(deaths.token(&mutator).address());
        mutator.collect(true);
        roots.push(deaths.sized_token(&mutator, 5 * MB).address());
    });
    assert_eq!(deaths.count(), 0);
    drop(mutator);
    assert!(deaths.count() == 2 && weak.upgrade().is_none());
}
