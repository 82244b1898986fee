//! The passes that move code out of loops, or copy them.

use insta::assert_snapshot;

use super::{after, after_with, assert_unchanged};

const SUMMING: &str = "
    start(object, n):
      jump top(0, 0)
    top(i, sum):
      poll s0[i, sum, object]
      more = lt_signed i, n
      branch more, body 99%, done
    body:
      shape = load object+0 class0
      is_known = eq shape, @0
      guard is_known s0
      field = load object+8 class1
      total = add sum, field
      next = add i, 1
      jump top(next, total)
    done:
      return sum";

#[test]
fn loads_that_the_first_iteration_is_sure_to_reach_leave_the_loop() {
    let graph = SUMMING.replace("lt_signed i, n", "lt_signed i, 100");
    assert_snapshot!(after("loop-motion", &graph), @"
    b0(v0, v1):
      v2 = load v0+0 class0
      v3 = eq v2, @0
      guard v3 s0[v0]
      v4 = load v0+8 class1
      jump b1(0, 0)
    b1(v5, v6): loop
      poll s1[v5, v6, v0]
      v7 = lt_signed v5, 100
      branch v7, b2 99%, b3
    b2:
      v8 = add v4, v6
      v9 = add v5, 1
      jump b1(v9, v8)
    b3:
      return v6
    ");
}

#[test]
fn loads_behind_an_open_test_or_of_a_written_class_stay() {
    assert_unchanged("loop-motion", SUMMING);
    let writing = SUMMING.replace("jump top(next", "store n+0 class0, i\njump top(next");
    assert_unchanged("loop-motion", &writing.replace("lt_signed i, n", "lt_signed i, 100"));
}

/// As on-stack replacement leaves a loop: its tags come from memory.
const REPLACED: &str = "
    start(frame):
      bound_tag = load frame+0 class0
      first_tag = load frame+8 class0
      first = load frame+16 class0
      jump top(first_tag, first)
    top(tag, i):
      poll s0[tag, i, bound_tag]
      more = lt_signed i, 100
      branch more, body 99%, done
    body:
      is_bounded = eq bound_tag, 3
      guard is_bounded s0
      is_integer = eq tag, 3
      guard is_integer s0
      next = add i, 1
      jump top(3, next)
    done:
      return tag, i";

#[test]
fn guards_on_invariants_and_on_settled_tags_are_speculated() {
    assert_snapshot!(after("loop-motion", REPLACED), @"
    b0(v0):
      v1 = load v0+0 class0
      v2 = load v0+8 class0
      v3 = load v0+16 class0
      v4 = eq v1, 3
      guard v4 speculative s0[v2, v3, v1]
      v5 = eq v2, 3
      guard v5 speculative s0
      jump b1(v3)
    b1(v6): loop
      poll s1[v6, v1]
      v7 = lt_signed v6, 100
      branch v7, b2 99%, b3
    b2:
      v8 = add v6, 1
      jump b1(v8)
    b3:
      return 3, v6
    ");
}

#[test]
fn a_speculation_that_failed_is_not_repeated() {
    assert_eq!(after_with("loop-motion", REPLACED, false), after("", REPLACED));
}

#[test]
fn no_guard_moves_without_a_state_or_for_a_tag_that_changes() {
    assert_unchanged("loop-motion", &REPLACED.replace("poll", "call f()"));
    let changing = REPLACED.replace("top(3,", "top(4,").replace("eq bound_tag", "eq i");
    assert_unchanged("loop-motion", &changing.replace("guard is_bounded", "guard !is_bounded"));
}

#[test]
fn peeling_leaves_invariant_work_in_the_first_iteration() {
    let passes = "peeling load-elimination value-numbering";
    assert_snapshot!(after(passes, SUMMING), @"
    b0(v0, v1):
      v2 = lt_signed 0, v1
      branch v2, b1 99%, b5
    b1:
      v3 = load v0+0 class0
      v4 = eq v3, @0
      guard v4 s0[v0]
      v5 = load v0+8 class1
      jump b2(1, v5)
    b2(v6, v7): loop
      poll s1[v6, v7, v0]
      v8 = lt_signed v6, v1
      branch v8, b3 99%, b4
    b3:
      v9 = add v5, v7
      v10 = add v6, 1
      jump b2(v10, v9)
    b4:
      jump b6(v7)
    b5:
      jump b6(0)
    b6(v11):
      return v11
    ");
}

#[test]
fn a_loop_that_is_short_or_repeats_nothing_is_not_peeled() {
    assert_unchanged("peeling", &SUMMING.replace("99%", "50%"));
    assert_unchanged("peeling", &SUMMING.replace("load object", "load i"));
}

const TINY: &str = "
    start(n):
      jump top(0)
    top(i):
      poll s0[i]
      more = lt_signed i, n
      branch more, body 90%, done
    body:
      store i+0 class0, n
      next = add i, 8
      jump top(next)
    done:
      return i";

#[test]
fn unrolled_bodies_share_one_poll() {
    assert_snapshot!(after("unrolling", TINY), @"
    b0(v0):
      jump b1(0)
    b1(v1): loop
      poll s0[v1]
      v2 = lt_signed v1, v0
      branch v2, b2 90%, b5
    b2:
      store v1+0 class0, v0
      v3 = add v1, 8
      v4 = lt_signed v3, v0
      branch v4, b3 90%, b4
    b3:
      store v1+8 class0, v0
      v5 = add v1, 16
      jump b1(v5)
    b4:
      jump b6(v3)
    b5:
      jump b6(v1)
    b6(v6):
      return v6
    ");
}

#[test]
fn a_loop_that_is_short_or_calls_is_not_unrolled() {
    assert_unchanged("unrolling", &TINY.replace("90%", "75%"));
    assert_unchanged("unrolling", &TINY.replace("store i+0 class0, n", "call_leaf f(i)"));
}

#[test]
fn rotation_moves_the_test_to_the_bottom() {
    assert_snapshot!(after("rotation", TINY), @"
    b0(v0):
      v1 = lt_signed 0, v0
      branch v1, b1 90%, b5
    b1:
      jump b2(0)
    b2(v2): loop
      store v2+0 class0, v0
      v3 = add v2, 8
      poll s0[v3]
      v4 = lt_signed v3, v0
      branch v4, b3 90%, b4
    b3:
      jump b2(v3)
    b4:
      jump b6(v3)
    b5:
      jump b6(0)
    b6(v5):
      return v5
    ");
}

#[test]
fn a_loop_that_is_seldom_repeated_is_not_rotated() {
    assert_unchanged("rotation", &TINY.replace("90%", "10%"));
}

const INDEXING: &str = "
    start(row, width):
      first = mul row, width
      jump top(0)
    top(i):
      index = add first, i
      next = add index, 4
      store row+0 class0, next
      jump top(next)";

#[test]
fn invariant_terms_are_grouped() {
    assert_snapshot!(after("reassociation", INDEXING), @"
    b0(v0, v1):
      v2 = mul v0, v1
      v3 = add v2, 4
      jump b1(0)
    b1(v4): loop
      v5 = add v4, v3
      store v0+0 class0, v5
      jump b1(v5)
    ");
}

#[test]
fn a_term_that_may_be_an_address_is_not() {
    assert_unchanged("reassociation", &INDEXING.replace("mul row, width", "load row+0 class0"));
}
