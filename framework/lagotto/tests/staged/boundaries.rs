//! `#[boundary]`, `outside!` and `throw!`.

use lagotto::{Gc, Source, Span, Stage, Text, boundary, context, outside, staged, throw};

use crate::harness::{SMALL, see};

#[derive(Clone, Copy, Debug, Stage)]
enum Token {
    Number(i16),
    Pair(u8, f64),
}

#[boundary]
impl Token {
    fn width(&self, padding: &i64) -> usize {
        format!("{self:?}{padding}").len()
    }

    #[boundary(pure)]
    fn name(&self) -> &'static str {
        if let Token::Number(_) = self { "number" } else { "pair" }
    }

    fn widen(&mut self, count: &mut i64) -> bool {
        *count += 1;
        let Token::Number(n) = *self else { return false };
        *self = Token::Pair(n as u8, 0.5);
        true
    }
}

#[boundary(leaf)]
fn sort(items: &mut [i64]) {
    items.sort();
}

case!(a_boundary_borrows_variables, SMALL, |a, mut b| {
    let mut token = if a < b { Token::Number(a as i16) } else { Token::Pair(b as u8, 1.0) };
    see((token.width(&a), token.name()));
    see(token.widen(&mut b));
    let mut items = [a, b, 2];
    sort(&mut items);
    see((token, b, items));
});

#[staged]
impl Token {
    fn describe(&self, width: usize) -> usize {
        outside!(format!("{self:?} {:width$}", 1).len())
    }
}

#[derive(Stage)]
struct Pair {
    offset: i64,
}

case!(outside_runs_plain_rust, SMALL, |a, b| {
    let (pair, mut sum) = (Pair { offset: a }, 0);
    // A closure cannot be passed outside, and the field of its name does not pass it.
    let offset = || 1;
    see(outside!((0..b).map(|it| it * pair.offset).sum::<i64>()) + offset());
    let total = &mut sum;
    outside!(*total += a);
    see((sum, Token::Number(a as i16).describe(b as usize & 7)));
});

case!(throw_formats_and_places_an_error, SMALL, |a, b| {
    if a > b {
        throw!("{a} exceeds {}", b + 1);
    }
    let source = outside!(Gc::new(Source::new("text", "one\ntwo")));
    let span = Span { source, start: 5, end: 6 };
    if a == b {
        throw!(at span, "both are {a}");
    }
});

#[derive(Default, Stage)]
struct Totals(std::cell::Cell<i64>);

case!(contexts_and_interned_texts, SMALL, |a, b| {
    let totals = outside!(context::<Totals>());
    totals.0.set(totals.0.get() + a);
    let (one, other) =
        (outside!(Text::intern(a.to_string()))?, outside!(Text::intern(b.to_string()))?);
    see((totals.0.get(), one == other, one.bytes()[0]));
});
