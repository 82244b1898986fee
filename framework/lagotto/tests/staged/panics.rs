//! A panic keeps its message and the author's line. Each case ends with one in compiled code.

use lagotto::{boundary, outside};

use crate::harness::{Inputs, check_compiled, in_mode, run, see};

const LAST_IS_ZERO: Inputs = &[(1, 2), (3, 1), (5, 2), (7, 0)];
const LAST_OVERFLOWS: Inputs = &[(1, 2), (3, 1), (5, 2), (i64::MIN, -1)];
const TABLE: &[i64] = &[1, 2, 3, 4, 5, 6];

#[boundary]
fn must_be_positive(n: i64) {
    assert!(n > 0, "{n} is not positive");
}

case!(explicit, LAST_IS_ZERO, |a, b| {
    if b == 0 {
        panic!("{a} meets {}", b);
    }
});
case!(unreachable, LAST_IS_ZERO, |a, b| { see(if b == 0 { unreachable!() } else { a }) });
case!(assertion, LAST_IS_ZERO, |_, b| { assert!(b != 0) });
case!(assertion_with_message, LAST_IS_ZERO, |a, b| { debug_assert!(b != 0, "after {a}") });
case!(expectation, LAST_IS_ZERO, |a, b| { see(a.checked_div(b).expect("a divisor")) });
case!(division, LAST_IS_ZERO, |a, b| { see(a / b) });
case!(remainder, LAST_IS_ZERO, |mut a, b| {
    a %= b;
    see(a);
});
case!(division_overflow, LAST_OVERFLOWS, |a, b| { see(a / b) });
case!(remainder_overflow, LAST_OVERFLOWS, |a, b| { see(a % b) });
case!(slice_index, LAST_IS_ZERO, |a, _| { see(TABLE[a as usize]) });
case!(array_index, LAST_IS_ZERO, |a, b| { see([a, b][(b - 1) as usize]) });
case!(in_a_boundary, LAST_IS_ZERO, |_, b| { must_be_positive(b) });
case!(in_outside, LAST_IS_ZERO, |a, b| {
    see(outside!(a.to_string().repeat(b as usize).remove(0)))
});

#[test]
fn unwrap_has_a_message_of_its_own() {
    let (case, line) = (staged_case!(|a, b| { see(a.checked_div(b).unwrap()) }), line!());
    let (log, _) = run(&|_| case, LAST_IS_ZERO, in_mode(lagotto::Mode::Interpret));
    let panic = (Some("called `unwrap` on `None` or `Err`"), Some((file!(), line)));
    assert_eq!(log.last(), Some(&format!("{panic:?}")));
    check_compiled(&|_| case, LAST_IS_ZERO, &log);
}
