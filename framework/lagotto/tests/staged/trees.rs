//! The fields that a node may have. All calls of children must resolve, or compilation bails out.

use std::cell::Cell;

use lagotto::{Stage, in_compiled_code, is_constant, staged};

use crate::harness::{Case, Outcome, SMALL, check, see};

#[staged]
trait Node {
    fn value(&self, x: i64) -> i64;

    fn negated(&self, x: i64) -> i64 {
        -self.value(x)
    }
}

#[staged]
trait Weighted: Node {
    fn weight(&self) -> i64;
}

#[derive(Stage)]
struct Plus(i64);

#[staged]
impl Node for Plus {
    fn value(&self, x: i64) -> i64 {
        x + self.0
    }
}

#[staged]
impl Weighted for Plus {
    fn weight(&self) -> i64 {
        self.0
    }
}

#[derive(Stage)]
struct Lists<'a> {
    slice: &'a [&'a dyn Node],
    boxes: Vec<Box<dyn Node>>,
    array: [Plus; 2],
}

#[staged]
impl Case for Lists<'_> {
    fn run(&self, a: i64, b: i64) -> Outcome {
        for index in 0..self.slice.len() {
            see(self.slice[index].value(a));
        }
        for child in self.slice.iter().rev() {
            see(child.negated(a));
        }
        for (index, child) in self.boxes.iter().enumerate() {
            see(child.value(index as i64 * b));
        }
        for child in &self.boxes {
            see(child.value(a));
        }
        for child in &self.array {
            see(child.value(a));
        }
        see(self.array[(b & 1) as usize].value(a));
        Ok(())
    }
}

#[test]
fn lists_of_children() {
    check(
        &|arena| {
            // Longer than a loop that is unrolled for its own sake.
            let slice = arena.list((0..20).map(|n| arena.node(Plus(n as i64)) as &dyn Node));
            let boxes = vec![Box::new(Plus(5)) as _, Box::new(Plus(6)) as _];
            arena.node(Lists { slice, boxes, array: [Plus(7), Plus(8)] })
        },
        SMALL,
        &|a, b| {
            (0..20).for_each(|n| see(a + n));
            (0..20).rev().for_each(|n| see(-a - n));
            [5, b + 6, a + 5, a + 6, a + 7, a + 8, a + 7 + (b & 1)].into_iter().for_each(see);
            Ok(())
        },
    );
}

#[derive(Stage)]
struct Fields<'a> {
    concrete: Plus,
    boxed: Box<dyn Node>,
    present: Option<&'a dyn Node>,
    absent: Option<Box<dyn Node>>,
    weighted: &'a dyn Weighted,
    name: String,
    text: &'a str,
    count: Cell<i64>,
}

#[staged]
fn apply(node: &dyn Node, x: i64) -> i64 {
    node.value(x)
}

#[staged]
impl Case for Fields<'_> {
    fn run(&self, a: i64, b: i64) -> Outcome {
        see((self.concrete.negated(a), self.boxed.value(a), apply(&*self.boxed, b)));
        see((self.present.map(|it| it.value(a)), self.absent.as_ref().map(|it| it.value(a))));
        see((self.weighted.weight(), self.weighted.value(a), self.weighted.negated(a)));
        let object: &dyn Node = &self.concrete;
        see((
            object.value(a),
            apply(&self.concrete as &dyn Node, b),
            apply(self.weighted as &dyn Node, b),
        ));
        see((self.name.as_str(), self.name.len(), self.text.as_bytes()[(a & 1) as usize]));
        self.count.set(a);
        see(self.count.replace(b) + self.count.get());
        see(in_compiled_code() == is_constant((self.concrete.0, self.name.as_bytes()[0])));
        see(is_constant(self.count.get()));
        Ok(())
    }
}

#[test]
fn single_children_strings_and_cells() {
    check(
        &|arena| {
            arena.node(Fields {
                concrete: Plus(1),
                boxed: Box::new(Plus(2)),
                present: Some(arena.node(Plus(3))),
                absent: None,
                weighted: arena.node(Plus(4)),
                name: "name".into(),
                text: arena.text("xy"),
                count: Cell::new(0),
            })
        },
        SMALL,
        &|a, b| {
            see((-a - 1, a + 2, b + 2));
            see((Some(a + 3), None::<i64>));
            see((4, a + 4, -a - 4));
            see((a + 1, b + 1, b + 4));
            see(("name", 4, b"xy"[(a & 1) as usize]));
            see(a + b);
            [true, false].into_iter().for_each(see);
            Ok(())
        },
    );
}

#[derive(Stage)]
enum Expr {
    X,
    Number(i64),
    Sum(Vec<Expr>),
    Less { left: Box<Expr>, right: Box<Expr> },
}

#[staged]
impl Expr {
    fn evaluate(&self, x: i64) -> i64 {
        match self {
            Expr::X => x,
            &Expr::Number(n) => n,
            Expr::Sum(terms) => {
                let mut sum = 0;
                for term in terms {
                    sum += term.evaluate(x);
                    see(sum);
                }
                sum
            }
            Expr::Less { left, right } => (left.evaluate(x) < right.evaluate(x)) as i64,
        }
    }
}

#[staged]
impl Case for Expr {
    fn run(&self, a: i64, _: i64) -> Outcome {
        Ok(see(self.evaluate(a)))
    }
}

#[test]
fn an_enum_with_boxed_children() {
    let less = || Expr::Less { left: Box::new(Expr::X), right: Box::new(Expr::Number(3)) };
    check(&|arena| arena.node(Expr::Sum(vec![Expr::X, less()])), SMALL, &|a, _| {
        Ok([a, a + (a < 3) as i64, a + (a < 3) as i64].into_iter().for_each(see))
    });
}

#[staged]
trait Operation {
    const START: i64;

    fn combine(a: i64, b: i64) -> i64;
}

#[derive(Stage)]
struct Product;

#[staged]
impl Operation for Product {
    const START: i64 = 1;

    fn combine(a: i64, b: i64) -> i64 {
        a * b
    }
}

#[derive(Stage)]
struct Fold<O, C, const N: usize>(O, [C; N]);

#[staged]
impl<O: Operation, C: Node, const N: usize> Case for Fold<O, C, N> {
    fn run(&self, a: i64, _: i64) -> Outcome {
        let mut result = O::START;
        for index in 0..N {
            result = O::combine(result, self.1[index].value(a));
        }
        Ok(see(result))
    }
}

#[test]
fn generic_nodes() {
    check(&|arena| arena.node(Fold(Product, [Plus(1), Plus(2)])), SMALL, &|a, _| {
        Ok(see((a + 1) * (a + 2)))
    });
}

#[staged]
trait Shadow {
    fn value(&self, x: i64) -> i64;
}

#[staged]
impl Shadow for Box<Plus> {
    fn value(&self, x: i64) -> i64 {
        x * 100
    }
}

#[derive(Stage)]
struct Shadowed(Box<Plus>);

#[staged]
impl Case for Shadowed {
    fn run(&self, a: i64, _: i64) -> Outcome {
        Ok(see((self.0.value(a), (*self.0).value(a))))
    }
}

#[test]
fn a_trait_on_the_box_comes_before_one_on_its_content() {
    check(&|arena| arena.node(Shadowed(Box::new(Plus(1)))), SMALL, &|a, _| {
        Ok(see((a * 100, a + 1)))
    });
}
