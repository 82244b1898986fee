//! Escape analysis, and the duplication that helps it.

use insta::assert_snapshot;
use lagotto_ir::Graph;

use super::evaluator::{GLOBAL, evaluate};
use super::{Options, after, assert_unchanged, optimized};

const ANALYSIS: &str = "escape-analysis canonicalize dead-code";

#[test]
fn nested_objects_live_only_in_states() {
    let graph = "
        start(x, flag):
          inner = allocate h0 16 {0: @0}
          shape = load inner+0 class0
          is_empty = eq shape, @0
          guard is_empty s0[inner]
          store inner+8 class1, x
          store inner+0 class0, @1
          outer = allocate h1 8 {0: inner}
          slot = add inner, 8
          result = call f(x) s1[outer, slot, result]
          again = load outer+0 class2
          field = load again+8 class1
          same = eq inner, again
          other = eq x, outer
          return field, same, other";
    assert_snapshot!(after(ANALYSIS, graph), @"
    b0(v0, v1):
      v2 = call f(v0) s0[#0, #1+8, v2] #1 = h0 16 {0: @0, 8: v0} #0 = h1 8 {0: #1}
      return v0, 1, 0
    ");
}

#[test]
fn an_object_with_a_computed_address_or_a_partial_read_is_real() {
    let graph = "
        start(index):
          array = allocate h0 16 {0: 1, 8: 2}
          address = add index, array
          element = load address+0 class0
          pair = allocate h0 16 {0: index}
          half = load pair+4 u32 any
          return element, half";
    assert_unchanged(ANALYSIS, graph);
}

#[test]
fn a_cycle_is_allocated_only_where_it_escapes() {
    let graph = "
        start(x, flag):
          a = allocate h0 16 {8: x}
          b = allocate h0 16 {0: a}
          store a+0 class0, b barrier
          branch flag, escapes, stays
        escapes:
          call_leaf f(a)
          return 0
        stays:
          field = load a+8 class1
          return field";
    assert_snapshot!(after(ANALYSIS, graph), @"
    b0(v0, v1):
      branch v1, b1 50%, b2
    b1:
      v2 = allocate h0 16 {}
      store v2+0 any, v2 barrier
      v3 = allocate h0 16 {0: v2, 8: v0}
      store v2+0 any, v3 barrier
      call_leaf f(v3)
      return 0
    b2:
      return v0
    ");
}

#[test]
fn nothing_is_allocated_between_a_tag_and_its_payload() {
    let graph = "
        start(holder):
          object = allocate h0 8 {}
          store holder+0 class0, 1
          store holder+8 class0, object barrier
          return";
    assert_unchanged(ANALYSIS, graph);
}

const CHOICE: &str = "
    start(x, flag):
      first = allocate h0 8 {0: x}
      branch flag, keeps, replaces
    keeps:
      jump merge(first)
    replaces:
      second = allocate h0 8 {0: 5}
      jump merge(second)
    merge(chosen):
      field = load chosen+0 class0
      return field";

#[test]
fn different_objects_merge_field_by_field() {
    assert_snapshot!(after(ANALYSIS, CHOICE), @"
    b0(v0, v1):
      branch v1, b1 50%, b2
    b1:
      jump b3(v0)
    b2:
      jump b3(5)
    b3(v2):
      return v2
    ");
}

#[test]
fn objects_do_not_merge_if_their_identity_still_matters() {
    let graph = CHOICE.replace("field = load chosen+0 class0", "field = eq first, chosen");
    assert_snapshot!(after(ANALYSIS, &graph), @"
    b0(v0, v1):
      branch v1, b1 50%, b2
    b1:
      v2 = allocate h0 8 {0: v0}
      jump b3(v2, v2)
    b2:
      v3 = allocate h0 8 {0: 5}
      v4 = allocate h0 8 {0: v0}
      jump b3(v4, v3)
    b3(v5, v6):
      v7 = eq v5, v6
      return v7
    ");
}

const ACCUMULATING: &str = "
    start(n):
      first = allocate h0 16 {0: @0}
      jump top(first)
    top(box):
      poll s0[box]
      count = load box+8 class1
      more = lt_signed count, n
      branch more, body 99%, done
    body:
      larger = add count, 1
      next = allocate h0 16 {0: @0, 8: larger}
      jump top(next)
    done:
      return count";

#[test]
fn an_object_is_carried_round_a_loop_as_its_varying_fields() {
    assert_snapshot!(after(ANALYSIS, ACCUMULATING), @"
    b0(v0):
      jump b1(0)
    b1(v1): loop
      poll s0[#0] #0 = h0 16 {0: @0, 8: v1}
      v2 = lt_signed v1, v0
      branch v2, b2 99%, b3
    b2:
      v3 = add v1, 1
      jump b1(v3)
    b3:
      return v1
    ");
}

#[test]
fn an_object_that_escapes_in_a_loop_is_made_before_it() {
    let graph = "
        start():
          box = allocate h0 8 {}
          jump top
        top:
          call_leaf f(box)
          jump top";
    assert_unchanged(ANALYSIS, graph);
}

/// Each iteration makes a reading, which a variable holds until the next. A few are logged.
const RARE_ESCAPE: &str = "
    start(log, n):
      jump top(0, 0, 0)
    top(i, total, last):
      poll s0[i, total, last]
      more = lt_signed i, n
      branch more, body 99%, done
    body:
      range = allocate h0 8 {0: i}
      reading = allocate h1 8 {0: range}
      alarm = eq i, 777
      branch alarm, raises 1%, quiet
    raises:
      store log+0 class0, reading barrier
      jump merge
    quiet:
      jump merge
    merge:
      inner = load reading+0 class1
      low = load inner+0 class2
      sum = add total, low
      next = add i, 1
      jump top(next, sum, reading)
    done:
      return total";

#[test]
fn an_object_that_rarely_escapes_is_rarely_allocated() {
    let passes = format!("{ANALYSIS} load-elimination path-splitting peeling");
    assert_snapshot!(after(&passes, RARE_ESCAPE), @"
    b0(v0, v1):
      jump b1(0, 0, 0)
    b1(v2, v3, v4): loop
      poll s0[v2, v3, v4]
      v5 = lt_signed v2, v1
      branch v5, b2 99%, b10
    b2:
      v6 = eq v2, 777
      v7 = add v2, v3
      v8 = add v2, 1
      branch v6, b3 1%, b4
    b3:
      v9 = allocate h0 8 {0: v2}
      v10 = allocate h1 8 {0: v9}
      store v0+0 class0, v10 barrier
      jump b1(v8, v7, v10)
    b4:
      jump b5(v8, v7, v2)
    b5(v11, v12, v13): loop
      poll s1[v11, v12, #0] #0 = h1 8 {0: #1} #1 = h0 8 {0: v13}
      v14 = lt_signed v11, v1
      branch v14, b6 99%, b9
    b6:
      v15 = eq v11, 777
      v16 = add v11, v12
      v17 = add v11, 1
      branch v15, b7 1%, b8
    b7:
      v18 = allocate h0 8 {0: v11}
      v19 = allocate h1 8 {0: v18}
      store v0+0 class0, v19 barrier
      jump b1(v17, v16, v19)
    b8:
      jump b5(v17, v16, v11)
    b9:
      jump b11(v12)
    b10:
      jump b11(v3)
    b11(v20):
      return v20
    ");
}

#[test]
fn nothing_is_duplicated_for_an_object_that_usually_escapes() {
    let graph = RARE_ESCAPE.replace("raises 1%", "raises 90%");
    let helped = after(&format!("{ANALYSIS} path-splitting peeling"), &graph);
    assert_eq!(helped, after(ANALYSIS, &graph));
}

#[test]
fn the_whole_pipeline_allocates_only_what_escapes() {
    // The variables are tagged, a second object never escapes, and a loop surrounds the loop.
    let graph = "
        start(log, n):
          jump outer(0, 0)
        outer(round, grand):
          poll s9[round, grand]
          again = lt_signed round, 3
          branch again, enters 90%, finished
        enters:
          jump top(0, grand, 0, 0, 0, 0)
        top(i, total, noise_tag, old_noise, tag, last):
          poll s0[i, total, noise_tag, old_noise, tag, last]
          more = lt_signed i, n
          branch more, body 99%, done
        body:
          noise = allocate h0 48 {8: total}
          range = allocate h0 48 {8: i}
          reading = allocate h0 48 {}
          store reading+32 class1, range barrier
          store reading+24 class0, 1
          alarm = eq i, 777
          branch alarm, raises 1%, quiet
        raises:
          store log+32 class1, reading barrier
          store log+24 class0, 1
          jump merge
        quiet:
          jump merge
        merge:
          inner = load reading+32 class1
          low = load inner+8 class2
          overflows = add_overflows total, low
          guard !overflows s1[total, noise, reading]
          sum = add total, low
          next = add i, 1
          jump top(next, sum, 1, noise, 1, reading)
        done:
          next_round = add round, 1
          jump outer(next_round, total)
        finished:
          return grand";
    let graph: Graph = graph.parse().unwrap();
    let options = Options { is_enabled: &|_| true, may_speculate: true };
    let better = optimized(graph.clone(), options, |_, _| {});
    let [before, after] = [&graph, &better].map(|graph| evaluate(graph, &[GLOBAL, 1000]));
    assert_eq!((before.allocations, after.allocations), (9000, 9));
    assert_eq!(before.end, after.end);
}

const POLYMORPHIC: &str = "
    start(object):
      shape = load object+0 class0
      is_first = eq shape, @0
      branch is_first, first, second
    first:
      a = load object+8 class1
      jump merge(a)
    second:
      b = load object+16 class2
      jump merge(b)
    merge(price):
      call_leaf f(price)
      is_still = eq shape, @0
      branch is_still, first_again, second_again
    first_again:
      return 1
    second_again:
      return 2";

#[test]
fn paths_stay_apart_until_a_test_is_repeated() {
    assert_snapshot!(after("path-splitting value-numbering", POLYMORPHIC), @"
    b0(v0):
      v1 = load v0+0 class0
      v2 = eq v1, @0
      branch v2, b1 50%, b2
    b1:
      v3 = load v0+8 class1
      call_leaf f(v3)
      return 1
    b2:
      v4 = load v0+16 class2
      call_leaf f(v4)
      return 2
    ");
}

#[test]
fn paths_join_before_a_test_of_something_else() {
    let graph = POLYMORPHIC.replace("is_still = eq shape", "is_still = eq price");
    assert_unchanged("path-splitting", &graph);
}

#[test]
fn a_virtual_object_is_locked_for_free_and_leaves_locked() {
    let graph = "
        start(own, flag):
          object = allocate h0 8 {}
          free = exchange object-4 u32 volatile, 0, 5
          guard flag s0[object]
          held = exchange object-4 u32 volatile, 5, 0
          return free, held";
    assert_snapshot!(after("escape-analysis", graph), @"
    b0(v0, v1):
      guard v1 s0[#0] #0 = h0 8 {-4 u32: 5}
      return 0, 5
    ");
}

#[test]
fn a_shared_box_is_removed_and_compared_through_its_table() {
    let graph = "
        start(x, other):
          box = allocate h0 16 {8 i32: x} shared @0 8 i32 -128 256
          content = load box+8 i32 class0
          is_null = eq box, 0
          is_other = eq box, other
          return content, is_null, is_other";
    assert_snapshot!(after("escape-analysis", graph), @"
    b0(v0, v1):
      v2 = extend_i32 v0
      v3 = add v2, 128
      v4 = lt_unsigned v3, 256
      v5 = select v4, v3, 0
      v6 = shl v5, 3
      v7 = add v6, @0
      v8 = load v7+0 immutable
      v9 = eq v1, v8
      v10 = and v4, v9
      return v2, 0, v10
    ");
}

#[test]
fn a_shared_box_that_is_locked_is_real() {
    let graph = "
        start(wide):
          x = extend_i32 wide
          box = allocate h0 16 {8 i32: x} shared @0 8 i32 -128 256
          found = exchange box-4 u32 volatile, 0, 5
          return found";
    assert_eq!(after("escape-analysis", graph), after("", graph));
}

#[test]
fn a_loop_goes_on_in_a_copy_once_an_object_has_escaped_in_it() {
    let graph = "
        start(x, sink):
          object = allocate h0 16 {8: x}
          jump top(0)
        top(i):
          poll s0[i]
          more = lt_signed i, x
          branch more, body 80%, done
        body:
          is_wanted = eq i, 7
          branch is_wanted, keep 1%, skip
        keep:
          store sink+8 class0, object barrier
          jump next
        skip:
          jump next
        next:
          further = add i, 1
          jump top(further)
        done:
          return i";
    assert_snapshot!(after("loop-splitting", graph), @"
    b0(v0, v1):
      v2 = allocate h0 16 {8: v0}
      jump b1(0)
    b1(v3): loop
      poll s0[v3]
      v4 = lt_signed v3, v0
      branch v4, b2 80%, b11
    b2:
      v5 = eq v3, 7
      v6 = add v3, 1
      branch v5, b3 1%, b10
    b3:
      store v1+8 class0, v2 barrier
      jump b4(v6)
    b4(v7): loop
      poll s1[v7]
      v8 = lt_signed v7, v0
      branch v8, b5 80%, b9
    b5:
      v9 = eq v7, 7
      branch v9, b6 1%, b7
    b6:
      store v1+8 class0, v2 barrier
      jump b8
    b7:
      jump b8
    b8:
      v10 = add v7, 1
      jump b4(v10)
    b9:
      jump b12(v7)
    b10:
      jump b1(v6)
    b11:
      jump b12(v3)
    b12(v11):
      return v11
    ");
    assert_unchanged("loop-splitting", &graph.replace("keep 1%", "keep 30%"));
}

#[test]
fn an_arm_does_not_continue_the_other_arms_run_of_stores() {
    let arm = |name: &str, kind| {
        format!(
            "{name}:
              store sink+8 class0, {kind} barrier
              return"
        )
    };
    let graph = format!(
        "start(x, sink):
          first = allocate h0 16 {{8: x}}
          branch x, left 50%, right
        left:
          own = allocate h0 16 {{8: 1}}
          jump last
        {}
        {}",
        arm("last", "own"),
        arm("right", "first")
    );
    assert_snapshot!(after("escape-analysis", &graph), @"
    b0(v0, v1):
      branch v0, b1 50%, b2
    b1:
      v2 = allocate h0 16 {8: 1}
      store v1+8 class0, v2 barrier
      return
    b2:
      v3 = allocate h0 16 {8: v0}
      store v1+8 class0, v3 barrier
      return
    ");
}
