//! What passes rustc and cannot be staged names its function, and stays interpreted. What rustc
//! refuses is in the doctests of `lagotto-macros`.

#![allow(non_upper_case_globals)]

use std::cell::Cell;

use lagotto::{Mode, Stage, boundary, merge_point, staged};

use crate::harness::{Case, Outcome, SMALL, compare, in_mode, run, see};

macro_rules! refused {
    ($name:ident, $problem:literal, |$a:pat_param, $b:pat_param| $body:block) => {
        #[test]
        fn $name() {
            let case = staged_case!(|$a, $b| $body);
            let (log, statistics) = run(&|_| case, SMALL, in_mode(Mode::Compile));
            compare("refused", &log, &run(&|_| case, SMALL, in_mode(Mode::Interpret)).0);
            let reason = statistics.bailout_reasons.concat();
            assert!(reason.contains($problem) && reason.contains(file!()), "{reason}");
        }
    };
}

#[derive(Clone, Copy, PartialEq, Stage)]
struct Wrapper(i64);

const Origin: Wrapper = Wrapper(0);

#[staged]
impl Case for Wrapper {
    fn run(&self, _: i64, _: i64) -> Outcome {
        Ok(())
    }
}

type Leaked = &'static mut i64;

#[boundary]
impl Wrapper {
    fn leak(n: i64) -> Option<Leaked> {
        Some(Box::leak(Box::new(n)))
    }

    fn inner(&self) -> &i64 {
        &self.0
    }

    fn bump(cell: &Cell<i64>) -> i64 {
        cell.replace(cell.get() + 1)
    }
}

#[staged]
fn run_object(case: &dyn Case) -> Outcome {
    case.run(0, 0)
}

#[staged]
fn repeat(count: i64, action: impl Fn() + Copy) {
    if count > 0 {
        action();
        repeat(count - 1, action);
    }
}

refused!(a_recursive_closure, "a recursive function", |a, _| { repeat(a, || see(a)) });
refused!(a_varying_receiver, "is not a constant", |_, _| {
    outside!(&Origin as &dyn Case).run(0, 0)?
});
refused!(a_mutable_result, "returns a `&mut`", |a, _| { see(*Wrapper::leak(a).unwrap()) });
refused!(a_result_in_a_variable, "a reference into a local", |a, _| { see(*Wrapper(a).inner()) });
refused!(a_lent_cell, "cannot borrow the cell", |a, _| { see(Wrapper::bump(&Cell::new(a))) });
refused!(implicit_unsizing, "write `as &dyn", |_, _| { run_object(&Origin)? });
refused!(a_reference_in_an_enum, "use the value", |a, _| { see(Some(&a).is_some()) });
refused!(a_constant_like_a_variant, "in capitals", |a, _| { see(matches!(Wrapper(a), Origin)) });
refused!(a_slice_pattern, "match on a slice", |_, _| { see(matches!("ab".as_bytes(), [_, ..])) });
refused!(a_store_to_a_chosen_variable, "only variables can be assigned", |mut a, mut b| {
    *(if a < b { &mut a } else { &mut b }) = 0;
    see((a, b));
});
refused!(a_varying_key, "key is not a constant", |mut a, _| {
    loop {
        merge_point(a);
        a -= 1;
        if a < 0 {
            break;
        }
    }
});
