//! State that folds: a change either discards compiled code or leaves it right.

use lagotto::*;

use crate::harness::{Case, Inputs, Outcome, check, see};

/// A case changes its state when `b` is 1, which is after it has been compiled.
const PHASES: Inputs = &[(0, 0), (1, 0), (2, 0), (3, 1), (4, 0), (5, 0), (6, 0), (7, 0)];
const CHANGE: i64 = 3;

#[staged]
fn folds<T: Copy>(value: T) -> bool {
    in_compiled_code() == is_constant(value)
}

#[derive(Default, Stage)]
struct Invalidating(Assumption, Assumed<i64>);

#[staged]
impl Case for Invalidating {
    fn run(&self, a: i64, b: i64) -> Outcome {
        see((self.0.is_valid(), self.1.get()));
        if b == 1 {
            self.0.invalidate();
            self.1.set(a);
        }
        see((self.0.is_valid(), self.1.get()));
        Ok(see(folds((self.0.is_valid(), self.1.get()))))
    }
}

#[test]
fn assumptions_discard_running_code() {
    let statistics = check(&|arena| arena.node(Invalidating::default()), PHASES, &|a, _| {
        for changed in [a > CHANGE, a >= CHANGE] {
            see((!changed, if changed { CHANGE } else { 0 }));
        }
        Ok(see(true))
    });
    assert_eq!((statistics.compilations, statistics.invalidations), (2, 1));
}

#[derive(Default, Stage)]
struct Lazy {
    largest: Final<i64>,
    stable: Stable<Gc<i64>>,
    once: Once<Vec<i64>>,
}

#[staged]
impl Case for Lazy {
    fn run(&self, a: i64, b: i64) -> Outcome {
        if b > self.largest.get() {
            deoptimize();
            self.largest.set(b);
            outside!(drop(self.once.set(vec![a, b])));
        }
        see((self.largest.get(), self.once.get().map(|it| it[0])));
        see(folds((self.largest.get(), self.once.get().map(|it| it[0]))));
        // No deoptimization is needed for this one.
        if a == 1 {
            self.stable.set(Gc::new(a));
        }
        see(self.stable.get().map(|it| *it));
        Ok(see(a <= CHANGE || folds(self.stable.get())))
    }
}

#[test]
fn final_once_and_stable_fold() {
    check(&|arena| arena.node(Lazy::default()), PHASES, &|a, _| {
        see(((a >= CHANGE) as i64, (a >= CHANGE).then_some(CHANGE)));
        see(true);
        see((a >= 1).then_some(1));
        Ok(see(true))
    });
}

#[derive(Stage)]
struct Parent<'a>(Child<'a, dyn Case + 'a>);

#[derive(Stage)]
struct Scaled(i64);

#[staged]
impl Case for Scaled {
    fn run(&self, a: i64, _: i64) -> Outcome {
        Ok(see(a * self.0))
    }
}

#[staged]
impl Case for Parent<'_> {
    fn run(&self, a: i64, b: i64) -> Outcome {
        if b == 1 {
            deoptimize();
            outside!(self.0.replace(|arena| arena.node(Scaled(a))));
        }
        self.0.get().run(a, b)
    }
}

#[test]
fn a_child_is_replaced() {
    check(&|arena| arena.node(Parent(Child::new(arena, &Scaled(1)))), PHASES, &|a, _| {
        Ok(see(if a >= CHANGE { a * CHANGE } else { a }))
    });
}

#[derive(Default, Stage)]
struct Profiled(BranchProfile, ConditionProfile);

#[staged]
impl Case for Profiled {
    fn run(&self, a: i64, b: i64) -> Outcome {
        if b == 1 {
            self.0.enter();
        }
        Ok(see(self.1.profile(a < 5)))
    }
}

#[test]
fn profiles_deoptimize_once_for_each_new_branch() {
    let statistics =
        check(&|arena| arena.node(Profiled::default()), PHASES, &|a, _| Ok(see(a < 5)));
    assert_eq!(statistics.deopts, 2);
}
