//! Patterns.

use lagotto::Stage;

use crate::harness::{SMALL, see};

#[derive(Clone, Copy, PartialEq, Stage)]
enum Kind {
    A,
    B(i64),
    Both { left: i64, right: i64 },
}

const LIMIT: i64 = 3;
const TWO: Kind = Kind::B(2);

mod limits {
    #[allow(non_upper_case_globals)]
    pub const low: i64 = -1;
}

case!(literals_ranges_and_constants, SMALL, |a, b| {
    see(match a {
        limits::low => 0,
        ..-2 => 1,
        LIMIT => 2,
        n @ (0 | 1) => 10 + n,
        2..LIMIT => 3,
        -2..=7 => 4,
        8.. => 5,
    });
    let byte = (b * 20) as u8;
    see((matches!(byte, b'(' | b'a'..=200), matches!(byte as char, '\0' | 'a'..='ÿ')));
    see((matches!(b as u64, 5..), matches!((a < b, a), (true, 0) | (false, 1..))));
});

case!(variants_in_capitals, SMALL, |a, b| {
    let kind = [Kind::A, Kind::B(b), Kind::Both { left: a, right: b }][a.rem_euclid(3) as usize];
    see(match kind {
        Kind::A => 0,
        TWO => 1,
        Kind::B(n) | Kind::Both { left: 2, right: n } => n,
        Kind::Both { ref left, .. } => *left,
    });
});

case!(a_guard_is_tried_for_each_alternative, SMALL, |a, b| {
    see(match (a, b) {
        (n, _) | (_, n) if n > 4 => n,
        _ => -1,
    });
    see(match Some(((a, b), [b, a + b])) {
        Some(((m, _) | (_, m), [n, _] | [_, n])) if m + n > 5 => (m, n),
        _ => (0, 0),
    });
});

case!(rests_and_mutable_bindings, SMALL, |a, b| {
    let ([first, .., last], (.., mut end)) = ([a, 1, 2, b], (a, 1, b));
    end += first;
    let mut pair = Some((last, end));
    if let Some((left, _)) = &mut pair {
        *left *= 3;
    }
    see(pair);
});
