//! The passes that look at values and branches.

use insta::assert_snapshot;

use super::{after, assert_unchanged};

#[test]
fn a_branch_to_an_exit_becomes_a_guard() {
    let graph = "
        start(x, y):
          same = ne x, y
          branch same, next, failing
        failing:
          small = lt_signed x, 0
          branch small, one, other
        one:
          deoptimize s0[x, y]
        other:
          deoptimize s0
        next:
          jump last(x)
        last(z):
          return z";
    assert_snapshot!(after("canonicalize", graph), @"
    b0(v0, v1):
      v2 = eq v0, v1
      guard !v2 s0[v0, v1]
      return v0
    ");
}

#[test]
fn an_exit_that_follows_an_effect_or_needs_a_load_stays_a_branch() {
    let graph = "
        start(x, y):
          small = lt_signed x, 0
          branch small, stores, next
        stores:
          store y+0 class0, x
          deoptimize s0[x]
        next:
          zero = eq x, 0
          branch zero, loads, last
        loads:
          field = load y+0 class0
          deoptimize s1[field]
        last:
          return x";
    assert_unchanged("canonicalize", graph);
}

#[test]
fn an_exit_whose_state_may_be_newer_than_the_branch_stays_one() {
    let graph = "
        start(x, first, second):
          branch first, stores, skips
        stores:
          store x+0 class0, 1
          branch second, returns, joins
        returns:
          return x
        joins:
          call_leaf f()
          jump merge
        skips:
          jump merge
        merge:
          deoptimize s0[x]";
    assert_unchanged("canonicalize", graph);
}

#[test]
fn needless_parameters_and_offsets_are_folded() {
    let graph = "
        start(object, n):
          jump top(object, 0)
        top(same, i):
          inside = add same, 16
          field = load inside+8 class0
          more = lt_signed field, n
          branch more, body, done
        body:
          jump top(same, field)
        done:
          return i";
    assert_snapshot!(after("canonicalize", graph), @"
    b0(v0, v1):
      jump b1(0)
    b1(v2): loop
      v3 = load v0+24 class0
      v4 = lt_signed v3, v1
      branch v4, b2 50%, b3
    b2:
      jump b1(v3)
    b3:
      return v2
    ");
}

#[test]
fn operations_are_simplified_and_constants_regrouped() {
    let graph = "
        start(x, y):
          a = add 3, x
          b = sub a, 10
          c = lt_signed x, y
          d = eq c, 0
          e = extend_u8 d
          f = add y, x
          g = sub f, x
          return b, e, g";
    assert_snapshot!(after("canonicalize", graph), @"
    b0(v0, v1):
      v2 = le_signed v1, v0
      v3 = add v0, -7
      return v3, v2, v1
    ");
}

#[test]
fn floats_and_sums_of_variables_are_not_regrouped() {
    let graph = "
        start(x, y):
          a = float_eq_double x, x
          b = float_add_double x, 0
          c = add x, 16
          d = add y, c
          return a, b, d";
    assert_unchanged("canonicalize", graph);
}

#[test]
fn what_a_guard_proves_is_used_below_it() {
    let graph = "
        start(tag, payload):
          is_three = eq tag, 3
          guard is_three s0[tag, payload]
          length = load payload+0 immutable
          is_four = eq tag, 4
          branch is_four, never, always
        never:
          return 0, 0
        always:
          guard is_three s0
          again = load payload+0 immutable
          empty = eq again, 0
          guard !empty s1[tag, payload]
          return tag, length";
    assert_snapshot!(after("value-numbering", graph), @"
    b0(v0, v1):
      v2 = eq v0, 3
      guard v2 s0[v0, v1]
      v3 = load v1+0 immutable
      v4 = eq v3, 0
      guard !v4 s1[v1]
      return 3, v3
    ");
}

#[test]
fn nothing_is_learnt_from_a_block_that_does_not_dominate() {
    let graph = "
        start(flag, x):
          zero = eq x, 0
          branch flag, tested, untested
        tested:
          guard !zero s0[x]
          first = call_pure f(x)
          jump merge
        untested:
          jump merge
        merge:
          guard !zero s0
          second = call_pure f(x)
          return second";
    assert_unchanged("value-numbering", graph);
}

#[test]
fn a_dead_cycle_and_what_feeds_it_are_removed() {
    let graph = "
        start(object, n):
          unused = allocate h0 8 {}
          jump top(0, 0)
        top(i, sum):
          field = load object+0 class0
          total = add sum, field
          next = add i, 1
          more = lt_signed next, n
          branch more, body, done
        body:
          jump top(next, total)
        done:
          return i";
    assert_snapshot!(after("dead-code", graph), @"
    b0(v0, v1):
      jump b1(0)
    b1(v2): loop
      v3 = add v2, 1
      v4 = lt_signed v3, v1
      branch v4, b2 50%, b3
    b2:
      jump b1(v3)
    b3:
      return v2
    ");
}

#[test]
fn effects_and_what_states_hold_are_not_dead() {
    let graph = "
        start(object):
          kept = load object+0 class0
          ordered = load object+8 volatile
          result = call_leaf f(object)
          poll s0[kept]
          return";
    assert_unchanged("dead-code", graph);
}

const SELF_CONFIRMING: &str = "
    start(n):
      jump top(3, 0)
    top(tag, i):
      is_three = eq tag, 3
      branch is_three, usual, other
    usual:
      jump merge(tag)
    other:
      jump merge(4)
    merge(next_tag):
      next = add i, 1
      more = lt_signed next, n
      branch more, again, done
    again:
      jump top(next_tag, next)
    done:
      return next_tag";

#[test]
fn a_constant_that_confirms_itself_round_a_loop_is_found() {
    assert_snapshot!(after("constant-propagation", SELF_CONFIRMING), @"
    b0(v0):
      jump b1(0)
    b1(v1): loop
      v2 = add v1, 1
      v3 = lt_signed v2, v0
      branch v3, b2 50%, b3
    b2:
      jump b1(v2)
    b3:
      return 3
    ");
}

#[test]
fn a_constant_that_a_later_iteration_changes_is_not() {
    assert_unchanged("constant-propagation", &SELF_CONFIRMING.replace("merge(tag)", "merge(5)"));
}

const CONJUNCTION: &str = "
    start(x, y):
      first = lt_signed 0, x
      branch first, right, short
    right:
      second = lt_signed 0, y
      jump merge(second)
    short:
      jump merge(0)
    merge(both):
      branch both, yes, no
    yes:
      return x
    no:
      return y";

#[test]
fn an_edge_that_knows_the_outcome_skips_the_branch() {
    assert_snapshot!(after("jump-threading", CONJUNCTION), @"
    b0(v0, v1):
      v2 = lt_signed 0, v0
      branch v2, b1 50%, b4
    b1:
      v3 = lt_signed 0, v1
      branch v3, b2 50%, b3
    b2:
      return v0
    b3:
      jump b5
    b4:
      jump b5
    b5:
      return v1
    ");
}

#[test]
fn an_edge_that_does_not_know_it_is_left_alone() {
    assert_unchanged("jump-threading", &CONJUNCTION.replace("merge(0)", "merge(y)"));
}

#[test]
fn a_guard_on_a_conjunction_becomes_two() {
    let (start, _) = CONJUNCTION.split_once("branch both").unwrap();
    let graph = format!("{start} guard both s0[x]\nreturn y");
    assert_snapshot!(after("jump-threading canonicalize", &graph), @"
    b0(v0, v1):
      v2 = lt_signed 0, v0
      guard v2 s0[v0]
      v3 = lt_signed 0, v1
      guard v3 s0
      return v1
    ");
}

const COUNTING: &str = "
    start(n):
      jump top(0)
    top(i):
      more = lt_signed i, n
      branch more, body, done
    body:
      inside = lt_unsigned i, n
      guard inside s0[i]
      overflows = add_overflows i, 1
      guard !overflows s0
      next = add i, 1
      jump top(next)
    done:
      return i";

#[test]
fn a_counter_below_its_bound_needs_no_checks() {
    assert_snapshot!(after("ranges", COUNTING), @"
    b0(v0):
      jump b1(0)
    b1(v1): loop
      v2 = lt_signed v1, v0
      branch v2, b2 50%, b3
    b2:
      v3 = add v1, 1
      jump b1(v3)
    b3:
      return v1
    ");
}

#[test]
fn a_counter_that_may_be_negative_or_pass_its_bound_keeps_them() {
    assert_unchanged("ranges", &COUNTING.replace("top(0)", "top(-1)").replace("lt_signed", "ne"));
}

#[test]
fn a_remainder_bounds_what_is_computed_from_it_round_a_loop() {
    let graph = "
        start(object):
          jump top(1)
        top(seed):
          poll s0[seed]
          too_large = mul_overflows seed, 48271
          guard !too_large s0
          product = mul seed, 48271
          quotient = quotient_signed product, 2147483647
          multiple = mul quotient, 2147483647
          next = sub product, multiple
          store object+0 class0, next
          jump top(next)";
    assert_snapshot!(after("ranges strength-reduction", graph), @"
    b0(v0):
      jump b1(1)
    b1(v1): loop
      poll s0[v1]
      v2 = mul v1, 48271
      v3 = mul_high_unsigned v2, 0x800000010001
      v4 = shr_unsigned v3, 14
      v5 = shl v4, 31
      v6 = sub v5, v4
      v7 = sub v2, v6
      store v0+0 class0, v7
      jump b1(v7)
    ");
}

#[test]
fn divisions_get_cheaper() {
    let graph = "
        start(x, y):
          third = quotient_signed x, 3
          eighth = quotient_signed x, 8
          quotient = quotient_signed x, y
          multiple = mul quotient, y
          remainder = sub x, multiple
          half = quotient_signed y, 2
          double = mul half, 2
          even = eq y, double
          return third, eighth, remainder, even";
    assert_snapshot!(after("canonicalize strength-reduction dead-code", graph), @"
    b0(v0, v1):
      v2 = remainder_signed v0, v1
      v3 = mul_high_signed v0, 0x5555555555555556
      v4 = shr_signed v0, 63
      v5 = sub v3, v4
      v6 = shr_unsigned v4, 61
      v7 = add v0, v6
      v8 = shr_signed v7, 3
      v9 = and v1, 1
      v10 = xor v9, 1
      return v5, v8, v2, v10
    ");
}

#[test]
fn a_quotient_that_is_used_and_a_product_that_is_checked_stay() {
    let graph = "
        start(x, y):
          quotient = quotient_signed x, y
          multiple = mul y, quotient
          overflows = mul_overflows x, 8
          guard !overflows s0[x]
          product = mul x, 8
          return quotient, multiple, product";
    assert_unchanged("strength-reduction", graph);
}

#[test]
fn a_long_run_of_comparisons_becomes_a_table() {
    let case = |key: u32| {
        format!(
            "is{key} = eq key, {key}\n branch is{key}, case{key} 15%, not{key}\n case{key}:\n return {key}\n not{key}:\n"
        )
    };
    let graph = format!("start(key):\n{} return 0", [1, 2, 4, 5, 7].map(case).concat());
    assert_snapshot!(after("jump-tables", &graph), @"
    b0(v0):
      switch v0 [b1, b6, b5, b1, b4, b3, b1, b2, b1]
    b1:
      return 0
    b2:
      return 7
    b3:
      return 5
    b4:
      return 4
    b5:
      return 2
    b6:
      return 1
    ");
    assert_unchanged("jump-tables", &graph.replace("15%", "90%"));
    assert_unchanged("jump-tables", &graph.replace("key, 7", "key, 7000"));
}

#[test]
fn a_counter_in_memory_is_loaded_without_an_extension() {
    let graph = "
        start(object):
          count = load object+8 i32 class0
          other = load object+12 i32 class1
          wide = add count, other
          next = extend_i32 wide
          store object+8 i32 class0, next
          return";
    assert_snapshot!(after("narrowing", graph), @"
    b0(v0):
      v1 = load v0+8 u32 class0
      v2 = load v0+12 i32 class1
      v3 = add v1, v2
      v4 = extend_i32 v3
      store v0+8 i32 class0, v4
      return
    ");
}
