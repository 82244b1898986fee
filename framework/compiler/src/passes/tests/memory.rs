//! Load elimination and write barriers.

use insta::assert_snapshot;

use super::{after, assert_unchanged};

#[test]
fn loads_are_forwarded_past_other_classes_and_through_merges() {
    let graph = "
        start(a, b, flag):
          first = load a+0 class0
          store b+8 class1, first
          branch flag, writes, skips
        writes:
          store a+0 class0, 7
          jump merge
        skips:
          jump merge
        merge:
          second = load a+0 class0
          third = load b+8 class1
          return second, third";
    assert_snapshot!(after("load-elimination", graph), @"
    b0(v0, v1, v2):
      v3 = load v0+0 class0
      store v1+8 class1, v3
      branch v2, b1 50%, b2
    b1:
      store v0+0 class0, 7
      jump b3(7)
    b2:
      jump b3(v3)
    b3(v4):
      return v4, v3
    ");
}

#[test]
fn loads_are_not_forwarded_past_their_class_a_call_or_a_volatile_access() {
    let graph = "
        start(a, b):
          first = load a+0 class0
          store b+8 class0, 1
          second = load a+0 class0
          call_leaf f()
          third = load a+0 class0
          flag = load b+0 volatile
          fourth = load a+0 class0
          return first, second, third, fourth";
    assert_unchanged("load-elimination", graph);
}

#[test]
fn stores_that_change_nothing_or_are_overwritten_are_removed() {
    let graph = "
        start(a, x):
          old = load a+0 class0
          store a+0 class0, old
          store a+8 u8 class1, 1
          store a+8 u8 class1, x
          narrow = load a+8 u8 class1
          return narrow";
    assert_snapshot!(after("load-elimination", graph), @"
    b0(v0, v1):
      v2 = load v0+0 class0
      store v0+8 u8 class1, v1
      v3 = extend_u8 v1
      return v3
    ");
}

#[test]
fn a_store_that_an_exit_or_a_load_can_see_stays() {
    let graph = "
        start(a, b, flag):
          store a+0 class0, 1
          guard flag s0[]
          store a+0 class0, 2
          seen = load b+0 class0
          store a+0 class0, 3
          return seen";
    assert_unchanged("load-elimination", graph);
}

#[test]
fn a_loop_keeps_what_it_does_not_write_and_carries_what_it_updates() {
    let graph = "
        start(object):
          step = load object+0 class0
          store object+8 class1, step
          jump top
        top:
          same = load object+0 class0
          count = load object+8 class1
          next = add same, count
          store object+8 class1, next
          jump top";
    assert_snapshot!(after("load-elimination", graph), @"
    b0(v0):
      v1 = load v0+0 class0
      store v0+8 class1, v1
      jump b1(v1)
    b1(v2): loop
      v3 = add v1, v2
      store v0+8 class1, v3
      jump b1(v3)
    ");
}

#[test]
fn a_loop_forgets_a_class_that_it_writes_elsewhere() {
    let graph = "
        start(object, other):
          store object+0 class0, 1
          jump top
        top:
          count = load object+0 class0
          store other+0 class0, count
          jump top";
    assert_unchanged("load-elimination", graph);
}

#[test]
fn constants_and_young_objects_need_no_barrier() {
    let graph = "
        start(old):
          store old+0 class0, 0 barrier
          young = allocate h0 8 {}
          store young+0 class0, old barrier
          return young";
    assert_snapshot!(after("write-barriers", graph), @"
    b0(v0):
      store v0+0 class0, 0
      v1 = allocate h0 8 {}
      store v1+0 class0, v0
      return v1
    ");
}

#[test]
fn an_object_may_be_old_after_anything_that_collects() {
    let graph = "
        start(old):
          store old+0 class0, @0 barrier
          first = allocate h0 8 {}
          second = allocate h0 8 {}
          store first+0 class0, second barrier
          poll s0[]
          store second+0 class0, first barrier
          return";
    assert_unchanged("write-barriers", graph);
}

#[test]
fn neighbouring_stores_of_constants_or_of_one_value_are_joined() {
    let graph = "
        start(a, x):
          second = shr_signed x, 8
          third = shr_signed x, 16
          fourth = shr_unsigned x, 24
          store a+0 u8 class0, x
          store a+1 u8 class0, second
          store a+2 u8 class0, third
          store a+3 u8 class0, fourth
          store a+12 i32 class1, 2
          store a+8 i32 class2, -1
          store a+16 u8 class0, x
          store a+17 u8 class0, third
          return";
    assert_snapshot!(after("store-fusion", graph), @"
    b0(v0, v1):
      store v0+0 u32 any, v1
      store v0+8 any, 12884901887
      store v0+16 u8 class0, v1
      v2 = shr_signed v1, 16
      store v0+17 u8 class0, v2
      return
    ");
}

const RELOCKING: &str = "
    start(object, owner):
      own = extend_u32 owner
      held = exchange object-4 u32 volatile, own, 0
      was_own = eq own, held
      guard was_own s0[held]
      free = exchange object-4 u32 volatile, 0, own
      return free";

#[test]
fn a_lock_that_is_taken_again_at_once_is_kept() {
    assert_snapshot!(after("lock-coarsening", RELOCKING), @"
    b0(v0, v1):
      v2 = load v0-4 u32 volatile
      v3 = extend_u32 v1
      v4 = eq v2, v3
      branch v4, b1 100%, b2
    b1:
      return 0
    b2:
      deoptimize s0[v2]
    ");
    let apart = RELOCKING.replace("free =", "store object+8 class0, 1\n free =");
    assert_unchanged("lock-coarsening", &apart);
}
