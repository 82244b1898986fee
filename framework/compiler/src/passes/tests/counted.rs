//! The passes for loops that count.

use insta::assert_snapshot;

use super::{after, after_with, assert_unchanged};

/// `body` may use `i`, `element` and `array`, and gives `total`.
fn counting(body: &str) -> String {
    format!(
        "start(array, other, length, n):
          jump top(0, 0)
        top(i, sum):
          poll s0[i, sum]
          more = lt_signed i, n
          branch more, body 99%, done
        body:
          distance = shl i, 2
          element = add array, distance
          {body}
          next = add i, 1
          jump top(next, total)
        done:
          return sum"
    )
}

const CHECKED: &str = "
    wide = add i, 3
    index = extend_i32 wide
    is_inside = lt_unsigned index, length
    guard is_inside s0
    byte = add other, index
    x = load byte+16 u8 class0
    total = add sum, x";

#[test]
fn checks_of_bounds_and_the_poll_become_tests_before_the_loop() {
    assert_snapshot!(after("loop-predication", &counting(CHECKED)), @"");
}

#[test]
fn predicates_that_have_failed_are_not_tried_again() {
    let graph = counting(CHECKED);
    assert_eq!(after_with("loop-predication", &graph, false), after("", &graph));
}

#[test]
fn a_loop_that_calls_keeps_its_poll_and_a_check_that_does_not_follow_the_counter() {
    let body = "
        total = call_leaf f(i)
        is_inside = lt_unsigned total, length
        guard is_inside s1[i]";
    assert_unchanged("loop-predication", &counting(body));
}

#[test]
fn a_map_and_a_reduction_run_in_vectors_unless_the_arrays_overlap() {
    let body = "
        x = load element+16 i32 class0
        scaled = mul x, length
        target = add other, distance
        store target+16 i32 class0, scaled
        wide = add sum, x
        total = extend_i32 wide";
    assert_snapshot!(after("vectorization", &counting(body)), @"");
}

#[test]
fn float_sums_and_values_that_the_next_iteration_needs_stay_scalar() {
    let float_sum = "
        x = load element+16 u32 class0
        total = float_add_single sum, x";
    let running_sum = "
        x = load element+16 i32 class0
        wide = add sum, x
        total = extend_i32 wide
        store element+16 i32 class0, total";
    [float_sum, running_sum].iter().for_each(|it| assert_unchanged("vectorization", &counting(it)));
}
