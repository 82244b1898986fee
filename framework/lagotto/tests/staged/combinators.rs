//! The modelled methods of `Option`, `Result`, `bool`, `Ordering`, slices and strings.

use lagotto::{model, staged};

use crate::harness::{SMALL, see};

#[staged]
fn even(n: i64) -> Option<i64> {
    (n % 2 == 0).then_some(n)
}

#[staged]
fn positive(n: i64) -> Result<i64, i64> {
    if n > 0 { Ok(n) } else { Err(n) }
}

#[staged]
fn double(n: i64) -> i64 {
    2 * n
}

#[staged]
fn seven() -> i64 {
    7
}

#[staged]
fn some_seven() -> Option<i64> {
    Some(7)
}

case!(options, SMALL, |a, b| {
    let (x, y) = (even(a), even(b));
    see((x.is_some(), x.is_none(), x.is_some_and(|n| n < b), x.is_none_or(|n| n < b), x == y));
    see((x.map(|n| n + b), x.and_then(|n| even(n / 2)), x.filter(|&n| n > b), x.or(y)));
    see((x.map_or(b, |n| -n), x.map_or_else(|| b, |n| -n), x.unwrap_or(b), x.unwrap_or_else(|| b)));
    see((x.or_else(|| y), x.ok_or(b), x.ok_or_else(|| b), (a < b).then(|| a)));
    see(x.or(Some(1)).unwrap() + y.or(Some(2)).expect("it has a default"));
});

case!(results, SMALL, |a, b| {
    let x = positive(a);
    see((x.is_ok(), x.is_err(), x.is_ok_and(|n| n < b), x.is_err_and(|n| n < b), x.ok(), x.err()));
    see((x.map(|n| n + b), x.map_err(|n| n + b), x.and_then(|_| positive(b))));
    see((x.map_or(b, |n| -n), x.unwrap_or(b), x.unwrap_or_else(|n| n * b)));
    see((x.or_else(|n| positive(n + b)), positive(1).unwrap()));
});

case!(a_path_stands_for_a_closure, SMALL, |a, b| {
    let (x, y) = (even(a), positive(b));
    see((x.map(double), x.map(Some), x.map(i64::abs), x.and_then(even), (a < b).then(seven)));
    see((x.unwrap_or_else(seven), x.or_else(some_seven), x.map_or_else(seven, double)));
    see((y.unwrap_or_else(double), y.unwrap_or_else(i64::abs), y.or_else(positive)));
    see((y.map_err(double), x.ok_or_else(seven), y.or_else(Ok::<i64, ()>)));
});

#[staged]
fn twice(n: i64, change: impl Fn(i64) -> i64) -> i64 {
    change(change(n))
}

case!(closures, SMALL, |a, b| {
    let add = |n: i64| n + b;
    let mut calls = 0;
    let mut count = || calls += 1;
    count();
    count();
    let early = |n: i64| {
        if n < 0 {
            return None;
        }
        Some(even(n)? + 1)
    };
    see((twice(a, add), even(a).map(add), calls, early(a), early(b)));
});

case!(orderings, SMALL, |a, b| {
    let order = a.cmp(&b);
    see((order.is_lt(), order.is_le(), order.is_eq(), order.is_ge(), order.is_gt(), order as i8));
});

const PRIMES: [i64; 4] = [2, 3, 5, 7];
const NONE: &[i64] = &[];

case!(slices_and_strings, SMALL, |a, b| {
    let (slice, text): (&[i64], _) = (if a < b { &PRIMES as &[i64] } else { NONE }, "añb");
    see((slice.len(), slice.is_empty(), slice.get(a as usize).copied(), PRIMES[b as usize & 3]));
    see((slice.first().copied(), slice.last().copied()));
    see((text.len(), text.is_empty(), text.as_bytes()[a as usize & 3]));
    for (byte, prime) in text.bytes().zip(slice.iter().copied()) {
        see((byte, prime));
    }
});

#[model]
impl MoreIntegers for i64 {
    fn abs_diff(self, other: i64) -> u64 {
        (self.max(other) - self.min(other)) as u64
    }

    #[boundary(pure)]
    fn reverse_bits(self) -> i64 {
        i64::reverse_bits(self)
    }
}

case!(an_author_models_more, &[(1, 2), (i64::MIN, i64::MAX), (5, -5)], |a, b| {
    see((a.abs_diff(b), a.reverse_bits()));
});
