//! `#[specialize]`. Which case runs must not show in the results.

use lagotto::{
    Assumption, Mode, Narrow, Options, Stage, Thrown, boundary, specialize, staged, throw,
};

use self::Value::{Float, Int, Nil};
use crate::harness::{Build, Case, Inputs, Outcome, check, compare, in_mode, run, see};

#[derive(Clone, Copy, Debug, Stage)]
enum Value {
    Nil,
    Int(i64),
    Float(f64),
}

const NIL: i64 = 1000;
const HALF: i64 = 1001;

#[staged]
fn decode(n: i64) -> Value {
    match n {
        NIL => Nil,
        HALF => Float(0.5),
        _ => Int(n),
    }
}

#[derive(Stage)]
struct Number(f64);

#[staged]
impl Narrow<Value> for Number {
    fn narrow(operand: Value) -> Option<Number> {
        match operand {
            Int(n) => Some(Number(n as f64)),
            Float(x) => Some(Number(x)),
            Nil => None,
        }
    }
}

/// Also with the inputs in each rotation, and with the techniques disabled.
#[track_caller]
fn check_cases(build: Build, inputs: Inputs, plain: &(dyn Fn(i64, i64) -> Outcome + Sync)) {
    for start in 0..inputs.len() {
        let rotated = inputs.iter().cycle().skip(start).take(inputs.len());
        let inputs: Vec<_> = [inputs[0]].iter().chain(rotated).flat_map(|&it| [it; 2]).collect();
        check(build, &inputs, plain);
        let (expected, _) = run(build, &inputs, in_mode(Mode::Interpret));
        for name in ["specialization", "inline-caches"] {
            let options = Options { disabled: vec![name.into()], ..in_mode(Mode::Compile) };
            compare(name, &run(build, &inputs, options).0, &expected);
        }
    }
}

#[derive(Default, Stage)]
struct Add {
    cases: AddCases,
}

#[specialize]
impl Add {
    #[rewrite]
    fn small(Int(a): Value, Int(b): Value) -> Option<Value> {
        a.checked_add(b).map(Int)
    }

    #[replaces(small)]
    fn large(Int(a): Value, Int(b): Value) -> Value {
        a.checked_add(b).map_or(Float(a as f64 + b as f64), Int)
    }

    #[guard(matches!((a, b), (Float(_), _) | (_, Float(_))))]
    #[guard(!matches!(a, Nil) && !matches!(b, Nil))]
    fn floats(a: Value, b: Value) -> Value {
        Float(Number::narrow(a).unwrap().0 + Number::narrow(b).unwrap().0)
    }

    fn right_nil(Number(a): Number, Nil: Value) -> Value {
        Float(a)
    }

    #[fallback]
    fn mismatch(a: Value, b: Value) -> Result<Value, Thrown> {
        throw!("{a:?} + {b:?}")
    }
}

#[staged]
impl Case for Add {
    fn run(&self, a: i64, b: i64) -> Outcome {
        Ok(see(self.apply(decode(a), decode(b))?))
    }
}

#[test]
fn rewrites_guards_narrowing_and_the_fallback() {
    let inputs = [(1, 2), (NIL, 1), (i64::MAX, 1), (HALF, 2), (3, NIL)];
    check_cases(&|arena| arena.node(Add::default()), &inputs, &|a, b| {
        Ok(see(match (decode(a), decode(b)) {
            (Int(a), Int(b)) if let Some(sum) = a.checked_add(b) => Int(sum),
            (a @ Nil, b) => throw!("{a:?} + {b:?}"),
            (a, b) => Float([a, b].into_iter().filter_map(Number::narrow).map(|it| it.0).sum()),
        }))
    });
}

#[derive(Default, Stage)]
struct Power {
    small: Assumption,
    cases: PowerCases,
}

#[boundary]
fn powers(base: i64) -> Option<[i64; 4]> {
    (base != 0).then(|| [1, base, base.pow(2), base.pow(3)])
}

#[specialize]
impl Power {
    #[guard(base == known)]
    #[assume(self.small)]
    #[limit(2)]
    fn tabled(
        &self,
        base: i64,
        exponent: i64,
        #[cached(base)] known: i64,
        #[cached(powers(known)?.to_vec())] table: &Vec<i64>,
    ) -> (i64, bool) {
        (table[exponent as usize], true)
    }

    #[replaces(tabled)]
    fn computed(base: i64, exponent: i64) -> (i64, bool) {
        (base.pow(exponent as u32), false)
    }
}

#[staged]
impl Case for Power {
    fn run(&self, a: i64, b: i64) -> Outcome {
        if b > 3 {
            self.small.invalidate();
        }
        Ok(see(self.apply(a, b).0))
    }
}

#[test]
fn caches_and_assumptions() {
    let inputs = [(2, 3), (3, 2), (2, 1), (5, 2), (0, 2), (2, 10)];
    check_cases(&|arena| arena.node(Power::default()), &inputs, &|a, b| Ok(see(a.pow(b as u32))));
}

/// Shows which case ran.
#[derive(Default, Stage)]
struct Hits(Power);

#[staged]
impl Case for Hits {
    fn run(&self, a: i64, b: i64) -> Outcome {
        Ok(see(self.0.apply(a, b).1))
    }
}

#[test]
fn a_cache_serves_until_it_is_full_or_its_initializer_gives_up() {
    let build: Build = &|arena| arena.node(Hits::default());
    // The second input says whether the cache is to serve.
    let full = [(2, 1), (2, 1), (3, 1), (2, 1), (3, 1), (4, 0), (2, 0), (2, 0)];
    check(build, &full, &|_, b| Ok(see(b == 1)));
    check(build, &[(2, 1), (2, 1), (0, 0), (2, 0)], &|_, b| Ok(see(b == 1)));
    for name in ["specialization", "inline-caches"] {
        let options = Options { disabled: vec![name.into()], ..in_mode(Mode::Compile) };
        assert!(!run(build, &full, options).0.contains(&"true".into()));
    }
}
