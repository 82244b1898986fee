//! `os.date` and `os.time`, for the years -9999 to 9999.

use lagotto::support::bytes::Scan;
use lagotto::support::calendar::{FormatError, Time, now};

use super::{Arguments, Fault, Reply};
use crate::value::Value::{self, Int, Nil, Table};

fn unrepresentable(what: &str) -> Fault {
    Fault::message(format!("{what} result cannot be represented in this installation"))
}

fn set_fields(call: &Arguments, table: Value, time: &Time) -> Reply {
    let set = |name, value| call.lua.assign(None, table, call.lua.string(name)?, value);
    let names = ["year", "month", "day", "hour", "min", "sec"];
    for (name, number) in names.into_iter().zip([time.date(), time.clock()].concat()) {
        set(name, Int(number))?;
    }
    set("yday", Int(time.day_of_year()))?;
    set("wday", Int(time.days_since_sunday() + 1))?;
    set("isdst", Value::boolean(time.is_summer()))?;
    Ok(table)
}

pub fn date(call: &Arguments) -> Reply {
    let template = call.text_or(1, "%c")?;
    let mut rest = template.bytes();
    let time = Time::at(call.integer_or(2, now())?, rest.eat(b'!'));
    let time = time.ok_or_else(|| unrepresentable("date"))?;
    if rest == b"*t" {
        return set_fields(call, Table(call.lua.table()), &time);
    }
    let wrong = match time.format(rest) {
        Ok(text) => return call.string(text),
        Err(FormatError::Unrepresentable) => return Err(unrepresentable("date")),
        Err(FormatError::Conversion(wrong)) => String::from_utf8_lossy(wrong),
    };
    Err(Fault::argument(1, format!("invalid conversion specifier '%{wrong}'")))
}

pub fn time(call: &Arguments) -> Reply {
    if !call.is_given(1) {
        return Ok(Int(now()));
    }
    let table = Table(call.table(1)?);
    let field = |name: &str, default: Option<i64>, base: i64| {
        let complain = |what| Fault::message(format!("field '{name}' {what}"));
        match call.lua.index(None, table, call.string(name)?)? {
            Nil => default.ok_or_else(|| complain("missing in date table")),
            value => match value.to_integer().ok_or_else(|| complain("is not an integer"))? {
                number if i32::try_from(number.saturating_sub(base)).is_ok() => Ok(number),
                _ => Err(complain("is out-of-bound")),
            },
        }
    };
    let date = [field("year", None, 1900)?, field("month", None, 1)?, field("day", None, 0)?];
    let clock = [field("hour", Some(12), 0)?, field("min", Some(0), 0)?, field("sec", Some(0), 0)?];
    let is_winter = matches!(call.lua.index(None, table, call.string("isdst")?)?, Value::False);
    let time = Time::local(date, clock, is_winter).ok_or_else(|| unrepresentable("time"))?;
    set_fields(call, table, &time).map(|_| Int(time.seconds()))
}
