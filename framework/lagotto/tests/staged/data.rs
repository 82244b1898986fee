//! Structs, enums, arrays and references to variables.

use std::cell::Cell;

use lagotto::{Field, Gc, Stage, StageEq, Volatile, staged};

use crate::harness::{SMALL, see};

#[derive(Clone, Copy, Debug, Stage, StageEq)]
struct Point {
    x: i8,
    y: i64,
}

#[derive(Clone, Copy, Debug, Stage, StageEq)]
struct Meters(f64);

#[derive(Clone, Copy, Debug, Stage, StageEq)]
enum Figure {
    Empty,
    Dot(Point),
    Line { from: Point, length: Meters },
}

#[derive(Clone, Copy, Debug, Stage, StageEq)]
#[repr(i8)]
enum Level {
    Low = -2,
    Middle,
    High = 100,
}

#[staged]
impl Point {
    fn new(a: i64, b: i64) -> Self {
        Self { y: b, x: a as i8 }
    }

    fn sum(&self) -> i64 {
        self.x as i64 + self.y
    }

    fn shift(&mut self, by: i64) -> &mut Self {
        self.y += by;
        self
    }
}

#[staged]
impl Figure {
    fn new(a: i64, b: i64) -> Figure {
        match a & 3 {
            0 => Figure::Empty,
            1 => Self::Dot(Point::new(1, b)),
            _ => Figure::Line { from: Point::new(2, 0), length: Meters(b as f64 / b as f64) },
        }
    }

    fn start(&self) -> i64 {
        match self {
            Figure::Dot(from) | Figure::Line { from, .. } => from.sum(),
            Figure::Empty => -1,
        }
    }
}

case!(literals_and_equality, SMALL, |a, b| {
    let (one, other) = (Figure::new(a, b), Figure::new(b, b));
    see((one, one == other, one != one, one == Figure::Empty, (a, b) == (b, a), [a, 2] == [2, b]));
    let moved = Point { x: 9, ..Point::new(a, b) };
    let level = if a < b {
        Level::Low
    } else if a == b {
        Level::Middle
    } else {
        Level::High
    };
    see((moved, level, level as i64, level as u8, level == Level::Middle));
});

#[staged]
fn swap(a: &mut i64, b: &mut i64) {
    (*a, *b) = (*b, *a);
}

case!(references_to_variables, SMALL, |mut a, b| {
    let mut point = Point::new(a, b);
    point.shift(a).shift(b);
    swap(&mut a, &mut point.y);
    let y = &mut point.y;
    *y *= 2;
    see((a, point.sum(), Figure::new(a, b).start()));
    let larger = if a > b { &a } else { &b };
    match (&point, larger) {
        (Point { x: 0, y }, _) => see(*y),
        (_, &larger) => see(larger),
    }
});

#[staged]
fn total(items: &[i64]) -> i64 {
    let mut sum = items.len() as i64;
    for item in items {
        sum += item;
    }
    sum
}

case!(small_arrays, SMALL, |a, b| {
    let (mut items, mut grid) = ([a, b, 3], [[0u8; 2]; 2]);
    items[(a & 1) as usize] += 10;
    grid[(a & 1) as usize][(b & 1) as usize] = 5;
    see((items, grid, items.len(), items[(b & 1) as usize], total(&items)));
    for item in items {
        see(item);
    }
    for item in &items {
        see(*item);
    }
    for (index, &item) in items.iter().enumerate().rev() {
        see((index, item));
    }
    for (item, row) in items.iter().copied().zip(grid.iter()) {
        see((item, row[0]));
    }
});

#[derive(Stage)]
struct Object {
    point: Point,
    count: Cell<u16>,
    figure: Field<Figure>,
    next: Field<Option<Gc<Object>>>,
}

case!(heap_objects_and_identity, SMALL, |a, b| {
    let make = |next| {
        let (count, figure) = (Cell::new(1), Field::new(Figure::Empty));
        Gc::new(Object { point: Point::new(a, b), count, figure, next: Field::new(next) })
    };
    let first = make(None);
    let second = make(Some(first));
    let chosen = if a < b { first } else { second };
    see(chosen.count.replace(a as u16));
    chosen.figure.set(Figure::new(a, b));
    see((first.count.get(), second.figure.get(), chosen.point.sum()));
    see((chosen == first, std::ptr::eq(&chosen.point, &second.point), chosen.next.get().is_some()));
});

case!(volatile_fields, SMALL, |a, b| {
    let shared = Gc::new(Volatile::new(a));
    see((shared.compare_and_set(b, -1), shared.get()));
    shared.set(b);
    see(shared.get());
});
