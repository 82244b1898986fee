use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lagotto_heap::{Config, Heap, Mutator, StackOverflow};

use crate::support::*;

/// Recurses as a guest would, with an object in every frame, and calls `bottom` at the end.
pub fn recurse(mutator: &Mutator, depth: usize, bottom: &dyn Fn()) -> Result<(), StackOverflow> {
    if mutator.should_poll() && mutator.stack_is_low() {
        return mutator.grow_stack(|| recurse(mutator, depth, bottom))?;
    }
    let local = node(mutator, depth, 0);
    match depth {
        0 => bottom(),
        _ => recurse(mutator, depth - 1, bottom)?,
    }
    assert_eq!(id(local), depth);
    Ok(())
}

#[test]
fn deep_recursion_keeps_the_objects_of_every_segment() {
    run(Config::default(), |mutator| {
        let bottom = || {
            mutator.collect(true);
            churn(mutator, MB);
        };
        assert_eq!(recurse(mutator, 500_000, &bottom), Ok(()));
    });
    run(stress(0), |mutator| assert_eq!(recurse(mutator, 30_000, &|| ()), Ok(())));
}

#[test]
fn endless_recursion_overflows_and_the_stack_is_usable_again() {
    for max_stack_bytes in [0, 300_000, 10 * MB] {
        run(Config { max_stack_bytes, ..Config::default() }, |mutator| {
            for _ in 0..2 {
                assert_eq!(recurse(mutator, usize::MAX, &|| ()), Err(StackOverflow));
                assert_eq!(recurse(mutator, 100, &|| ()), Ok(()));
            }
        });
    }
}

#[test]
fn with_stack_gives_room_past_the_limit() {
    #[inline(never)]
    fn use_three_megabytes(mutator: &Mutator) {
        black_box(&mut [0u8; 3 * MB]);
        assert!(!mutator.stack_is_low());
    }
    run(Config { max_stack_bytes: MB, ..Config::default() }, |mutator| {
        mutator.with_stack(3 * MB + 1000, || use_three_megabytes(mutator));
    });
}

#[test]
fn a_panic_crosses_segments_and_detaches() {
    let mutator = Mutator::new(Heap::new(Config::default()));
    let fail = || mutator.blocking(|| std::panic::resume_unwind(Box::new(7)));
    let caught =
        catch_unwind(AssertUnwindSafe(|| mutator.run(|| recurse(&mutator, 50_000, &fail))));
    assert_eq!(caught.unwrap_err().downcast_ref(), Some(&7));
    assert!(!mutator.is_running() && !mutator.should_poll());
    mutator.run(|| mutator.collect(true));
}

#[test]
fn two_heaps_can_call_each_other_on_one_thread() {
    run(stress(0), |outer| {
        let mine = node(outer, 1, 0);
        run(stress(1), |inner| {
            let theirs = node(inner, 2, 0);
            outer.run(|| {
                churn(outer, 4000);
                inner.run(|| churn(inner, 4000));
            });
            assert_eq!(id(theirs), 2);
        });
        assert_eq!(id(mine), 1);
    });
}
