//! Branches, loops, `?`, names and traits.

use lagotto::{Stage, merge_point, staged};

use crate::harness::{SMALL, see};

case!(ranges, SMALL, |a, b| {
    for i in a..b {
        see(i);
    }
    for (step, i) in (a..=b).rev().enumerate() {
        see((step, i));
    }
    for i in 253..=u8::MAX {
        see(i);
    }
    for i in (0..=u64::MAX).rev() {
        see(i);
        break;
    }
    let mut sum = 0;
    for i in (0..100).rev() {
        sum = sum * 3 % 1001 + i * a;
    }
    see(sum);
});

case!(loops_and_labels, SMALL, |a, b| {
    let mut n = a;
    let found = 'search: loop {
        for i in 0..3 {
            n += 1;
            if n % 4 == 0 {
                continue 'search;
            } else if n > b {
                break 'search n * i;
            }
        }
    };
    while let Some(less) = (n > 0).then_some(n - 3) {
        n = less;
        see(n);
    }
    see('sign: {
        if found < 3 {
            break 'sign -1;
        }
        1
    });
});

case!(declarations_and_assignments, SMALL, |mut a, mut b| {
    let larger;
    if a < b {
        larger = b
    } else {
        larger = a
    }
    (a, b) = (b, a + b);
    _ = see(larger);
    let Some(n) = (a != 0).then(|| b / a) else { return Ok(()) };
    see(a + {
        a = n;
        a
    });
});

case!(conditions_stop_early, SMALL, |a, b| {
    let noisy = |n: i64| {
        see(n);
        n > 1
    };
    see(noisy(a) && noisy(b) || !noisy(a - b));
    if let Some(n) = a.checked_div(b)
        && noisy(n)
    {
        see(matches!(n, 2 | 3 if a > 2));
    }
    debug_assert!(a < 100);
    assert_ne!(a, 100, "{a} is too round");
    see(cfg!(test));
});

#[derive(Debug, Stage)]
struct Negative(i64);

#[derive(Debug, Stage)]
enum Trouble {
    Sign(Negative),
    Zero,
}

#[staged]
impl From<Negative> for Trouble {
    fn from(cause: Negative) -> Trouble {
        Trouble::Sign(cause)
    }
}

#[staged]
fn ratio(a: i64, b: i64) -> Result<i64, Trouble> {
    let a = if a < 0 { Err(Negative(a)) } else { Ok(a) }?;
    Ok(a.checked_div(b).ok_or(Trouble::Zero)?)
}

case!(question_mark_converts, SMALL, |a, b| { see(ratio(a, b)) });

macro_rules! with_own_x {
    ($name:ident, $x:ident, $value:expr) => {
        #[staged]
        fn $name($x: i64) -> i64 {
            let x = 100;
            x + $value * 2
        }
    };
}

with_own_x!(hygienic, x, x + 1);

case!(a_macro_keeps_its_names, SMALL, |a, _| { see(hygienic(a)) }, { see(100 + (a + 1) * 2) });

#[staged]
trait Named {
    fn number(&self) -> i64;

    fn twice(&self) -> i64 {
        2 * self.number()
    }
}

#[derive(Stage)]
struct Thing(i64);

#[staged]
impl Named for Thing {
    fn number(&self) -> i64 {
        self.0
    }
}

#[staged]
impl Thing {
    fn number(&self) -> i64 {
        -self.0
    }

    /// Has the name of a combinator, and takes no closure.
    fn map(&self, n: i64) -> i64 {
        self.0 + n
    }
}

case!(methods_resolve_as_in_rust, SMALL, |a, b| {
    let thing = Thing(a);
    see((thing.number(), thing.twice(), Thing::number(&thing), thing.map(b)));
});

#[staged]
fn many(a: i8, b: u16, c: f32, d: i64, e: bool, f: f64, g: char, h: i64, i: i64, j: u8) -> f64 {
    see((a, b, c, d, e, f, g, h));
    f + (i + j as i64) as f64
}

case!(any_number_of_arguments, SMALL, |a, b| {
    see(many(a as i8, b as u16, a as f32, b, a < b, 0.5, 'x', a, b, a as u8));
});

#[derive(Clone, Copy, Stage)]
enum Op {
    Push(i64),
    Add,
    Show,
    CountDown { target: usize },
    Halt,
}

const CODE: &[Op] = &[Op::Push(5), Op::Add, Op::Show, Op::CountDown { target: 0 }, Op::Halt];

case!(a_bytecode_loop, SMALL, |a, mut counter| {
    let (mut stack, mut pc, mut sp) = ([a, 0, 0], 0, 1);
    loop {
        merge_point((pc, sp));
        see(lagotto::in_compiled_code() == lagotto::is_constant((CODE[pc], sp)));
        match CODE[pc] {
            Op::Push(n) => (stack[sp], sp) = (n, sp + 1),
            Op::Add => (stack[sp - 2], sp) = (stack[sp - 2] + stack[sp - 1], sp - 1),
            Op::Show => see(stack[sp - 1]),
            Op::CountDown { target } if counter > 0 => {
                (counter, pc) = (counter - 1, target);
                continue;
            }
            Op::CountDown { .. } => {}
            Op::Halt => break,
        }
        pc += 1;
    }
});
