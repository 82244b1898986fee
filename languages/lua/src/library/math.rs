//! `math`, with the functions of Lua 5.3 that PUC Lua keeps when it is built as it comes.

use std::f64::consts::PI;

use lagotto::Thrown;
use lagotto::support::random::{Xoshiro, fraction, unpredictable};

use super::{Arguments, Fault, Functions, Maker, Reply};
use crate::event::Event;
use crate::number::exact;
use crate::value::Value::{self, Float, Int, Nil};

macro_rules! of_float {
    ($function:expr) => {
        |call| Ok(Value::float($function(call.float(1)?)))
    };
}

const FUNCTIONS: Functions = &[
    ("abs", |call| match call.get(1) {
        Int(integer) => Ok(Int(integer.wrapping_abs())),
        _ => Ok(Value::float(call.float(1)?.abs())),
    }),
    ("acos", of_float!(f64::acos)),
    ("asin", of_float!(f64::asin)),
    ("atan", |call| {
        Ok(Value::float(call.float(1)?.atan2(if call.is_given(2) { call.float(2)? } else { 1.0 })))
    }),
    ("ceil", |call| rounded(call, f64::ceil)),
    ("cos", of_float!(f64::cos)),
    ("cosh", of_float!(f64::cosh)),
    ("deg", of_float!(|it| it * (180.0 / PI))),
    ("exp", of_float!(f64::exp)),
    ("floor", |call| rounded(call, f64::floor)),
    ("fmod", fmod),
    ("frexp", frexp),
    ("ldexp", |call| Ok(Value::float(libm::ldexp(call.float(1)?, call.integer(2)? as i32)))),
    ("log", log),
    ("log10", of_float!(f64::log10)),
    ("max", |call| extreme(call, |best, other| (best, other))),
    ("min", |call| extreme(call, |best, other| (other, best))),
    ("modf", modf),
    ("pow", |call| Ok(Value::float(call.float(1)?.powf(call.float(2)?)))),
    ("rad", of_float!(|it| it * (PI / 180.0))),
    ("random", random),
    ("randomseed", randomseed),
    ("sin", of_float!(f64::sin)),
    ("sinh", of_float!(f64::sinh)),
    ("sqrt", of_float!(f64::sqrt)),
    ("tan", of_float!(f64::tan)),
    ("tanh", of_float!(f64::tanh)),
    ("tointeger", |call| Ok(call.any(1)?.to_integer().map_or(Nil, Int))),
    ("type", type_of),
    ("ult", |call| Ok(Value::boolean((call.integer(1)? as u64) < call.integer(2)? as u64))),
];

pub fn open(maker: Maker) -> Result<(), Thrown> {
    let math = maker.module("math", FUNCTIONS)?;
    maker.lua.settings().random = seeded([unpredictable(), unpredictable()]);
    math.set_field("huge", Value::float(f64::INFINITY))?;
    math.set_field("pi", Value::float(PI))?;
    math.set_field("maxinteger", Int(i64::MAX))?;
    math.set_field("mininteger", Int(i64::MIN))
}

fn rounded(call: &Arguments, round: fn(f64) -> f64) -> Reply {
    if let integer @ Int(_) = call.get(1) {
        return Ok(integer);
    }
    let whole = round(call.float(1)?);
    Ok(exact(whole).map_or(Value::float(whole), Int))
}

fn fmod(call: &Arguments) -> Reply {
    match (call.get(1), call.get(2)) {
        (Int(_), Int(0)) => Err(Fault::argument(2, "zero")),
        (Int(a), Int(b)) => Ok(Int(a.wrapping_rem(b))),
        _ => Ok(Value::float(call.float(1)? % call.float(2)?)),
    }
}

fn frexp(call: &Arguments) -> Reply {
    let (fraction, exponent) = libm::frexp(call.float(1)?);
    call.results(&[Value::float(fraction), Int(exponent.into())])
}

fn log(call: &Arguments) -> Reply {
    let number = call.float(1)?;
    Ok(Value::float(match call.is_given(2).then(|| call.float(2)).transpose()? {
        None => number.ln(),
        Some(2.0) => number.log2(),
        Some(10.0) => number.log10(),
        Some(base) => number.ln() / base.ln(),
    }))
}

/// `order` gives the two so that the first is less if `other` is better.
fn extreme(call: &Arguments, order: fn(Value, Value) -> (Value, Value)) -> Reply {
    (2..=call.count()).try_fold(call.any(1)?, |best, number| {
        let (low, high) = order(best, call.get(number));
        Ok(if call.lua.compare(None, Event::Less, low, high)? { call.get(number) } else { best })
    })
}

fn modf(call: &Arguments) -> Reply {
    let number = call.float(1)?;
    let fraction = if number == number.trunc() { 0.0 } else { number.fract() };
    call.results(&[rounded(call, f64::trunc)?, Value::float(fraction)])
}

fn type_of(call: &Arguments) -> Reply {
    match call.any(1)? {
        Int(_) => call.string("integer"),
        Float(_) => call.string("float"),
        _ => Ok(Nil),
    }
}

/// The manual prescribes the generator, and these are PUC Lua's steps to start it.
fn seeded([first, second]: [i64; 2]) -> Xoshiro {
    let mut generator = Xoshiro([first as u64, 0xff, second as u64, 0]);
    (0..16).for_each(|_| _ = generator.bits());
    generator
}

fn randomseed(call: &Arguments) -> Reply {
    let seeds = match call.get(1) {
        Value::Absent => [unpredictable(), unpredictable()],
        Float(it) if exact(it.get()).is_none() => [it.get() as i64, call.integer_or(2, 0)?],
        _ => [call.integer(1)?, call.integer_or(2, 0)?],
    };
    call.lua.settings().random = seeded(seeds);
    call.results(&seeds.map(Int))
}

fn random(call: &Arguments) -> Reply {
    let bits = call.lua.settings().random.bits();
    let (low, high) = match call.count() {
        0 => return Ok(Value::float(fraction(bits))),
        1 if call.integer(1)? == 0 => return Ok(Int(bits as i64)),
        1 => (1, call.integer(1)?),
        2 => (call.integer(1)?, call.integer(2)?),
        _ => bail!("wrong number of arguments"),
    };
    call.require(1, low <= high, "interval is empty")?;
    Ok(Int(call.lua.settings().random.project(bits, low, high)))
}
