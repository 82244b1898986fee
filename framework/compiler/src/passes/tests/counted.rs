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
    assert_snapshot!(after("loop-predication", &counting(CHECKED)), @"
    b0(v0, v1, v2, v3):
      v4 = add v3, 1073741824
      v5 = or v4, 1073741824
      v6 = lt_unsigned v5, 2147483648
      guard v6 speculative s0[]
      v7 = lt_signed v3, 262144
      guard v7 speculative s0
      v8 = add v3, 2
      v9 = lt_unsigned v8, v2
      v10 = lt_unsigned 3, v2
      v11 = lt_unsigned v2, 2147483648
      v12 = and v10, v11
      v13 = and v9, v12
      v14 = le_signed v3, 0
      v15 = or v13, v14
      guard v15 speculative s0
      jump b1(0, 0)
    b1(v16, v17): loop
      v18 = lt_signed v16, v3
      branch v18, b2 99%, b3
    b2:
      v19 = add v16, 3
      v20 = add v1, v19
      v21 = load v20+16 u8 class0
      v22 = add v17, v21
      v23 = add v16, 1
      jump b1(v23, v22)
    b3:
      return v17
    ");
}

#[test]
fn predicates_that_have_failed_are_not_tried_again() {
    let graph = counting(CHECKED);
    assert_eq!(after_with("loop-predication", &graph, false), after("", &graph));
}

#[test]
fn trips_that_are_in_bounds_run_in_a_copy_with_one_test() {
    assert_snapshot!(after("range-splitting", &counting(CHECKED)), @"
    b0(v0, v1, v2, v3):
      v4 = lt_unsigned v2, 2147483648
      v5 = add v3, 2147483648
      v6 = lt_unsigned v5, 4294967296
      v7 = add v2, -3
      v8 = lt_signed v3, v7
      v9 = select v8, v3, v7
      v10 = lt_signed -3, v9
      v11 = and v6, v10
      v12 = and v4, v11
      v13 = add v9, 3
      v14 = select v12, v13, 0
      jump b1(0, 0)
    b1(v15, v16): loop
      jump b2(v15, v16)
    b2(v17, v18): loop
      poll s0[v17, v18]
      v19 = add v17, 3
      v20 = lt_unsigned v19, v14
      v21 = extend_i32 v19
      v22 = add v1, v21
      v23 = add v17, 1
      branch v20, b3 96%, b4
    b3:
      v24 = load v22+16 u8 class0
      v25 = add v18, v24
      jump b2(v23, v25)
    b4:
      v26 = lt_signed v17, v3
      branch v26, b5 99%, b6
    b5:
      v27 = lt_unsigned v21, v2
      guard v27 s0
      v28 = load v22+16 u8 class0
      v29 = add v18, v28
      jump b1(v23, v29)
    b6:
      return v18
    ");
}

#[test]
fn a_few_known_trips_are_unrolled_and_many_are_not() {
    let graph = counting("x = load element+16 i32 class0\n total = add sum, x");
    assert_snapshot!(after("full-unrolling", &graph.replace("i, n", "i, 2")), @"
    b0(v0, v1, v2, v3):
      v4 = load v0+16 i32 class0
      v5 = load v0+20 i32 class0
      v6 = add v4, v5
      return v6
    ");
    assert_unchanged("full-unrolling", &graph.replace("i, n", "i, 100"));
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
    assert_snapshot!(after("vectorization", &counting(body)), @"
    b0(v0, v1, v2, v3):
      v4 = lt_signed 0, v3
      v5 = add v1, 16
      v6 = add v0, 16
      v7 = sub v5, v6
      v8 = add v7, 15
      v9 = lt_unsigned 30, v8
      v10 = eq v7, 0
      v11 = or v9, v10
      v12 = and v4, v11
      v13 = and v3, -8
      v14 = select v12, v13, 0
      v15 = vector 4x(v14, v6, v5, v2, 0) {load $1 i32; splat $3; mul %0 %1; store $2 %2; reduce add $4 %0}
      v16 = ne v14, 0
      v17 = extend_i32 v15
      v18 = select v16, v17, 0
      jump b1(v14, v18)
    b1(v19, v20): loop
      poll s0[v19, v20]
      v21 = lt_signed v19, v3
      branch v21, b2 99%, b3
    b2:
      v22 = shl v19, 2
      v23 = add v0, v22
      v24 = load v23+16 i32 class0
      v25 = add v1, v22
      v26 = mul v24, v2
      store v25+16 i32 class0, v26
      v27 = add v20, v24
      v28 = extend_i32 v27
      v29 = add v19, 1
      jump b1(v29, v28)
    b3:
      return v20
    ");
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
