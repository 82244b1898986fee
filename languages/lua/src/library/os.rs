//! `os`, but for dates.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use lagotto::support::system::{self, path, processor_time, shell};
use lagotto::{Error, Thrown, blocking};

use super::io::{done, failure};
use super::{Arguments, Fault, Functions, Reply, time};
use crate::value::Value::{self, False, Int, Nil, True};

pub const FUNCTIONS: Functions = &[
    ("clock", |_| Ok(Value::float(processor_time().as_secs_f64()))),
    ("date", time::date),
    ("difftime", |call| Ok(Value::float(call.integer(1)? as f64 - call.integer(2)? as f64))),
    ("execute", execute),
    ("exit", exit),
    ("getenv", getenv),
    ("remove", remove),
    ("rename", rename),
    ("setlocale", setlocale),
    ("time", time::time),
    ("tmpname", tmpname),
];

pub fn ending(call: &Arguments, status: ExitStatus) -> Reply {
    let how = call.string(if status.code().is_some() { "exit" } else { "signal" })?;
    let number = status.code().or(status.signal()).unwrap_or(0);
    call.results(&[if status.success() { True } else { Nil }, how, Int(number.into())])
}

fn execute(call: &Arguments) -> Reply {
    if !call.is_given(1) {
        return Ok(True);
    }
    let mut shell = shell(call.text(1)?.bytes())?;
    blocking(|| shell.status()).map_or_else(|it| failure(call, it, None), |it| ending(call, it))
}

fn exit(call: &Arguments) -> Reply {
    let status = match call.get(1) {
        True => 0,
        False => 1,
        _ => call.integer_or(1, 0)?,
    };
    call.lua.settings().exit = Some(crate::state::Exit { closes: call.is_true(2) });
    Err(Thrown::new(Error::Exit(status as i32)).into())
}

fn getenv(call: &Arguments) -> Reply {
    std::env::var_os(path(call.text(1)?.bytes()))
        .map_or(Ok(Nil), |it| call.string(it.as_encoded_bytes()))
}

fn remove(call: &Arguments) -> Reply {
    let name = call.text(1)?;
    let removed = system::remove(name.bytes());
    removed.map_or_else(|error| failure(call, error, Some(name.bytes())), |()| Ok(True))
}

fn rename(call: &Arguments) -> Reply {
    done(call, std::fs::rename(path(call.text(1)?.bytes()), path(call.text(2)?.bytes())))
}

/// There is only the C locale.
fn setlocale(call: &Arguments) -> Reply {
    call.option(2, &["all", "collate", "ctype", "monetary", "numeric", "time"])?;
    let is_c = matches!(call.text_or(1, "")?.bytes(), b"" | b"C" | b"POSIX");
    if is_c { call.string("C") } else { Ok(Nil) }
}

fn tmpname(call: &Arguments) -> Reply {
    let file = tempfile::Builder::new().prefix("lua_").disable_cleanup(true).tempfile();
    let file = file.map_err(|_| Fault::message("unable to generate a unique filename"))?;
    call.string(file.path().as_os_str().as_encoded_bytes())
}
