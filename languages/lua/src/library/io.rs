//! `io`, and the methods of files.

use std::io::{self, ErrorKind::BrokenPipe, SeekFrom};

use lagotto::support::stdio::{Buffering, Portion, Stream};
use lagotto::support::system::{describe, shell};
use lagotto::{Array, Gc, Thrown};

use super::os::ending;
use super::{Arguments, Fault, File, Functions, Maker, Reply, ensure, keeping};
use crate::text::numeral;
use crate::value::Value::{self, Absent, Function, Int, Many, Nil, Str, Table, True};

/// The registry's keys.
const METATABLE: &str = "FILE*";
const LINES: &str = "_IO_lines";

/// The positions of the default files.
const INPUT: usize = 0;
const OUTPUT: usize = 1;

const MAX_FORMATS: usize = 250;

/// The longest numeral that is read.
const MAX_NUMERAL: usize = 200;

const FUNCTIONS: Functions = &[
    ("close", |call| match call.count() {
        0 => close(call, current(call, OUTPUT)?),
        _ => close(call, file(call)?),
    }),
    ("flush", |call| done(call, default(call, OUTPUT)?.stream.0.flush())),
    ("input", |call| redirect(call, INPUT, b"r")),
    ("lines", lines),
    ("open", open_file),
    ("output", |call| redirect(call, OUTPUT, b"w")),
    ("popen", popen),
    ("read", |call| read(call, default(call, INPUT)?, 1)),
    ("tmpfile", |call| opened(call, tempfile::tempfile().map(Stream::from), None)),
    ("type", type_of),
    ("write", |call| write(call, default(call, OUTPUT)?, 1)),
];

const METHODS: Functions = &[
    ("close", |call| close(call, file(call)?)),
    ("flush", |call| done(call, file(call)?.stream.0.flush())),
    ("lines", |call| iterator(call, file(call)?, false)),
    ("read", |call| read(call, file(call)?, 2)),
    ("seek", seek),
    ("setvbuf", setvbuf),
    ("write", |call| write(call, file(call)?, 2)),
];

const METAMETHODS: Functions = &[("__close", discard), ("__gc", discard), ("__tostring", show)];

pub fn open(maker: Maker) -> Result<(), Thrown> {
    let (lua, io) = (maker.lua, maker.module("io", FUNCTIONS)?);
    let metatable = maker.fill(lua.table(), "file.", METAMETHODS)?;
    metatable.set_field("__index", Table(maker.fill(lua.table(), "file.", METHODS)?))?;
    metatable.set_field("__name", lua.string(METATABLE)?)?;
    lua.registry.set_field(METATABLE, Table(metatable))?;
    lua.registry.set_field(LINES, Function(maker.function("next_line", next_line)?))?;
    let streams = [Stream::input(), Stream::output(), Stream::error()];
    for (name, stream) in ["stdin", "stdout", "stderr"].into_iter().zip(streams) {
        io.set_field(name, Value::File(File::new(Some(metatable), stream)))?;
    }
    lua.default_files[INPUT].set(io.field("stdin")?);
    lua.standard_output.set(io.field("stdout")?);
    lua.default_files[OUTPUT].set(lua.standard_output.get());
    Ok(())
}

/// Nil, a message and the system's number for the error.
pub fn failure(call: &Arguments, error: io::Error, name: Option<&[u8]>) -> Reply {
    let prefix = name.map_or(Vec::new(), |name| [name, b": "].concat());
    let message = call.string([&prefix, describe(&error).as_bytes()].concat())?;
    call.results(&[Nil, message, Int(error.raw_os_error().unwrap_or(0).into())])
}

/// True, or a failure.
pub fn done(call: &Arguments, result: io::Result<()>) -> Reply {
    result.map_or_else(|error| failure(call, error, None), |()| Ok(True))
}

fn any_file(call: &Arguments) -> Reply<Gc<File>> {
    let Value::File(file) = call.get(1) else { return Err(call.mismatch(1, METATABLE)) };
    Ok(file)
}

fn still_open(file: Gc<File>) -> Reply<Gc<File>> {
    ensure(!file.stream.0.is_closed(), "attempt to use a closed file").map(|()| file)
}

fn file(call: &Arguments) -> Reply<Gc<File>> {
    still_open(any_file(call)?)
}

fn current(call: &Arguments, which: usize) -> Reply<Gc<File>> {
    let value = call.lua.default_files[which].get();
    let Value::File(file) = value else { unreachable!("it is only set to files") };
    still_open(file)
}

fn default(call: &Arguments, which: usize) -> Reply<Gc<File>> {
    current(call, which).or_else(|_| bail!("default {} file is closed", ["input", "output"][which]))
}

fn opened(call: &Arguments, stream: io::Result<Stream>, name: Option<&[u8]>) -> Reply {
    match (stream, call.lua.registry.field(METATABLE)?) {
        (Ok(stream), Table(metatable)) => Ok(Value::File(File::new(Some(metatable), stream))),
        (Ok(stream), _) => Ok(Value::File(File::new(None, stream))),
        (Err(error), _) => failure(call, error, name),
    }
}

fn open_file(call: &Arguments) -> Reply {
    let (name, mode) = (call.text(1)?, call.text_or(2, "r")?);
    let plain = mode.bytes().strip_suffix(b"b").unwrap_or(mode.bytes());
    call.require(2, matches!(plain, b"r" | b"w" | b"a" | b"r+" | b"w+" | b"a+"), "invalid mode")?;
    opened(call, Stream::open(name.bytes(), plain)?, Some(name.bytes()))
}

fn open_or_fail(call: &Arguments, mode: &[u8]) -> Reply {
    let name = call.text(1)?;
    match Stream::open(name.bytes(), mode)?.map_err(|error| describe(&error).into_bytes()) {
        Ok(stream) => opened(call, Ok(stream), None),
        Err(why) => Err(Fault::joined(&[b"cannot open file '", name.bytes(), b"' (", &why, b")"])),
    }
}

fn popen(call: &Arguments) -> Reply {
    let (command, mode) = (call.text(1)?, call.text_or(2, "r")?);
    call.require(2, matches!(mode.bytes(), b"r" | b"w"), "invalid mode")?;
    opened(call, Stream::pipe(shell(command.bytes())?, mode.bytes() == b"w"), Some(command.bytes()))
}

fn redirect(call: &Arguments, which: usize, mode: &[u8]) -> Reply {
    let default = &call.lua.default_files[which];
    if call.is_text(1) {
        default.set(open_or_fail(call, mode)?);
    } else if call.is_given(1) {
        default.set(Value::File(file(call)?));
    }
    Ok(default.get())
}

fn close(call: &Arguments, file: Gc<File>) -> Reply {
    match file.stream.0.needs_closing().then(|| file.stream.0.close()) {
        None => call.refusal("cannot close standard file"),
        Some(Ok(None)) => Ok(True),
        Some(Ok(Some(status))) => ending(call, status),
        Some(Err(error)) => failure(call, error, None),
    }
}

fn discard(call: &Arguments) -> Reply {
    close(call, any_file(call)?).map(|_| Absent)
}

fn show(call: &Arguments) -> Reply {
    let file = any_file(call)?;
    let address = format!("file ({:#010x})", file.identity());
    call.string(if file.stream.0.is_closed() { "file (closed)" } else { &address })
}

fn type_of(call: &Arguments) -> Reply {
    let Value::File(file) = call.any(1)? else { return Ok(Nil) };
    call.string(if file.stream.0.is_closed() { "closed file" } else { "file" })
}

fn seek(call: &Arguments) -> Reply {
    let (file, origin) = (file(call)?, call.option(2, &["cur", "set", "end"])?);
    let position = file.stream.0.seek(match (origin, call.integer_or(3, 0)?) {
        ("set", offset) => SeekFrom::Start(offset as u64),
        ("cur", offset) => SeekFrom::Current(offset),
        (_, offset) => SeekFrom::End(offset),
    });
    position.map_or_else(|error| failure(call, error, None), |it| Ok(Int(it as i64)))
}

fn setvbuf(call: &Arguments) -> Reply {
    // The mode has no default.
    let (file, _) = (file(call)?, call.text(2)?);
    let buffering = match call.option(2, &["no", "full", "line"])? {
        "no" => Buffering::None,
        "line" => Buffering::Line,
        _ => Buffering::Full,
    };
    done(call, file.stream.0.set_buffering(buffering))
}

fn write(call: &Arguments, file: Gc<File>, first: usize) -> Reply {
    for number in first..=call.count() {
        let (value, digits) = (call.get(number), &mut itoa::Buffer::new());
        let bytes = value.spelling(digits).ok_or_else(|| call.mismatch(number, "string"))?;
        match file.stream.0.write(&bytes) {
            Ok(()) => {}
            // Where C would be killed by a signal, the program ends quietly.
            Err(error) if error.kind() == BrokenPipe => return Err(Thrown::new(error).into()),
            Err(error) => return failure(call, error, None),
        }
    }
    Ok(Value::File(file))
}

/// What an argument of `read` asks for.
fn portion(call: &Arguments, number: usize) -> Reply<Portion> {
    let text = match call.get(number) {
        Absent => return Ok(Portion::Line { keeps_end: false }),
        count if count.is_number() => return Ok(Portion::AtMost(call.integer(number)? as u64)),
        _ => call.text(number)?,
    };
    match text.bytes().strip_prefix(b"*").unwrap_or(text.bytes()).first() {
        Some(b'n') => Ok(Portion::Numeral { longest: MAX_NUMERAL }),
        Some(&letter @ (b'l' | b'L')) => Ok(Portion::Line { keeps_end: letter == b'L' }),
        Some(b'a') => Ok(Portion::All),
        _ => Err(Fault::argument(number, "invalid format")),
    }
}

fn read(call: &Arguments, file: Gc<File>, first: usize) -> Reply {
    let count = (call.count() + 1).saturating_sub(first).max(1);
    let results = Array::new(count, Nil)?;
    for (index, result) in results.elements().iter().enumerate() {
        let portion = portion(call, first + index)?;
        let is_numeral = matches!(portion, Portion::Numeral { .. });
        result.set(match file.stream.0.read(portion) {
            Ok(Some(bytes)) if is_numeral => numeral::parse(&bytes).map_or(Nil, Value::from),
            Ok(bytes) => bytes.map_or(Ok(Nil), |bytes| call.string(bytes))?,
            Err(error) => return failure(call, error, None),
        });
        if count == 1 {
            return Ok(result.get());
        } else if result.get().is_nil() {
            return Ok(Many(results.slice(0..index as isize + 1, Nil)?));
        }
    }
    Ok(Many(results))
}

/// It keeps the file, whether to close that at its end, and a table of the formats.
fn iterator(call: &Arguments, file: Gc<File>, closes: bool) -> Reply {
    call.require(MAX_FORMATS + 2, call.count() <= MAX_FORMATS + 1, "too many arguments")?;
    let formats = call.lua.table_of(call.list.slice(0..call.count().max(1) as isize, Nil)?);
    let kept = [Value::File(file), Value::boolean(closes), Table(formats)];
    Ok(keeping(call.lua.registry.field(LINES)?, &kept)?)
}

fn lines(call: &Arguments) -> Reply {
    if !call.is_given(1) {
        return iterator(call, current(call, INPUT)?, false);
    }
    let Value::File(file) = open_or_fail(call, b"r")? else { unreachable!("it has been opened") };
    call.results(&[iterator(call, file, true)?, Nil, Nil, Value::File(file)])
}

fn next_line(call: &Arguments) -> Reply {
    let kept = [0, 1, 2].map(|index| call.kept(index).get());
    let [Value::File(file), closes, Table(formats)] = kept else { unreachable!("see `iterator`") };
    ensure(!file.stream.0.is_closed(), "file is already closed")?;
    let results = read(&Arguments { list: formats.array(), ..*call }, file, 2)?;
    match (results.nth(0), results.nth(1)) {
        (Nil, Str(message)) => Err(Fault::message(message.bytes())),
        (Nil, _) if closes.is_true() => close(call, file).map(|_| Absent),
        (Nil, _) => Ok(Absent),
        _ => Ok(results),
    }
}
