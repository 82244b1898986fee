//! `debug`

use lagotto::support::stdio::Stream;
use lagotto::{Array, Gc, StackFrame, read_line};

use super::base::metatable_argument;
use super::{Arguments, Fault, Functions, Reply};
use crate::coroutine::Thread;
use crate::function::{Declaration, Upvalue};
use crate::hooks::{CALL, COUNT, LINE, RETURN};
use crate::place::{Place, Scope, VARARGS};
use crate::stack::{self, Level};
use crate::value::Value::{self, Absent, Boxed, File, Function, Int, Many, Nil, Str, Table, True};

pub const FUNCTIONS: Functions = &[
    ("debug", debug),
    ("gethook", gethook),
    ("getinfo", |call| call.lua.examine(thread(call).0, call, getinfo)),
    ("getlocal", |call| call.lua.examine(thread(call).0, call, getlocal)),
    ("getmetatable", |call| Ok(call.lua.metatable(call.any(1)?).map_or(Nil, Table))),
    ("getregistry", |call| Ok(Table(call.lua.registry))),
    ("getupvalue", getupvalue),
    ("getuservalue", |call| call.integer_or(2, 1).map(|_| Nil)),
    ("setcstacklimit", |call| call.integer(1).map(|_| Int(200))),
    ("sethook", sethook),
    ("setlocal", |call| call.lua.examine(thread(call).0, call, setlocal)),
    ("setmetatable", |call| {
        Ok(call.lua.set_metatable(call.get(1), metatable_argument(call)?).map(|()| call.get(1))?)
    }),
    ("setupvalue", setupvalue),
    ("setuservalue", |call| match call.get(1) {
        File(_) => call.any(2).map(|_| Nil),
        _ => Err(call.mismatch(1, "userdata")),
    }),
    ("traceback", traceback),
    ("upvalueid", |call| Ok(upvalue(call, 1)?.map_or(Nil, |it| Boxed(it.0)))),
    ("upvaluejoin", upvaluejoin),
];

/// The thread that is asked about, and the number of the argument after it.
fn thread(call: &Arguments) -> (Gc<Thread>, usize) {
    if let Value::Thread(thread) = call.get(1) { (thread, 2) } else { (call.lua.running.get(), 1) }
}

fn debug(call: &Arguments) -> Reply {
    let lua = call.lua;
    loop {
        eprint!("lua_debug> ");
        let line = read_line()?;
        if line.is_empty() || line == b"cont\n" {
            return Ok(Absent);
        }
        let message = match lua.load_source(&line, "=(debug command)", b"t")? {
            Ok(closure) => match lua.protect(Nil, || lua.call(Function(closure), &[]))? {
                Ok(_) => continue,
                Err(error) => lua.to_text(error)?.bytes().to_vec(),
            },
            Err(message) => message,
        };
        _ = Stream::error().write(&[&message[..], b"\n"].concat());
    }
}

const LETTERS: [(u8, u8); 3] = [(CALL, b'c'), (RETURN, b'r'), (LINE, b'l')];

fn sethook(call: &Arguments) -> Reply {
    let ((thread, first), lua) = (thread(call), call.lua);
    let (mut function, mut mask, mut count) = (Nil, 0, 0);
    if call.is_given(first) {
        let letters = call.text(first + 1)?;
        (function, count) = (Function(call.function(first)?), call.integer_or(first + 2, 0)?);
        mask = LETTERS.iter().filter(|it| letters.bytes().contains(&it.1)).map(|it| it.0).sum();
        mask |= if count > 0 { COUNT } else { 0 };
        lua.has_had_no_hook.invalidate();
    }
    thread.hook.function.set(if mask == 0 { Nil } else { function });
    thread.hook.mask.set(mask);
    thread.hook.count.set(count);
    thread.hook.countdown.set(count);
    if thread == lua.running.get() && !thread.hook.is_running.get() {
        lua.activity.hook_mask.set(mask);
    }
    Ok(Absent)
}

fn gethook(call: &Arguments) -> Reply {
    let hook = &thread(call).0.hook;
    if hook.function.get().is_nil() {
        return Ok(Nil);
    }
    let wanted = LETTERS.iter().filter(|it| hook.mask.get() & it.0 != 0);
    let letters = call.string(wanted.map(|it| it.1).collect::<Vec<u8>>())?;
    call.results(&[hook.function.get(), letters, Int(hook.count.get())])
}

/// The level that is asked about, unless it cannot exist.
fn depth(call: &Arguments, has_stack: bool) -> Reply<Option<usize>> {
    Ok(usize::try_from(call.integer(thread(call).1)?).ok().filter(|_| has_stack))
}

fn getinfo(call: &Arguments, has_stack: bool) -> Reply {
    let first = thread(call).1;
    let options = call.text_or(first + 1, "flnSrtu")?;
    call.require(first + 1, !options.bytes().starts_with(b">"), "invalid option '>'")?;
    let level = match call.get(first) {
        Function(closure) => Level { closure, place: None, caller: None, is_tail_call: false },
        _ if let Some(level) = depth(call, has_stack)?.and_then(stack::level) => level,
        _ => return Ok(Nil),
    };
    let (info, prototype) = (call.lua.table(), level.closure.prototype);
    let set = |name, value| info.set_field(name, value);
    let line = |line: Option<u32>| Int(line.map_or(-1, i64::from));
    for option in options.bytes() {
        match option {
            b'S' => {
                let chunk = prototype.map(|it| it.chunk);
                set("source", chunk.map_or(call.string("=[C]")?, |it| Str(it.name)))?;
                set("short_src", chunk.map_or(call.string("[C]")?, |it| Str(it.short_name)))?;
                set("linedefined", line(prototype.map(|it| it.first_line)))?;
                set("lastlinedefined", line(prototype.map(|it| it.last_line)))?;
                let what = prototype.map_or("C", |it| if it.ordinal == 0 { "main" } else { "Lua" });
                set("what", call.string(what)?)?;
            }
            b'l' => set("currentline", line(level.place.and_then(|it| it.line())))?,
            b'u' => {
                set("nups", Int(level.closure.upvalues.elements().len() as i64))?;
                set("nparams", Int(prototype.map_or(0, |it| it.parameter_count as i64)))?;
                set("isvararg", Value::boolean(prototype.is_none_or(|it| it.is_vararg)))?;
            }
            b'n' => {
                let (kind, name) = level.name().unzip();
                set("name", name.map_or(Ok(Nil), |name| call.string(name))?)?;
                set("namewhat", call.string(kind.unwrap_or(""))?)?;
            }
            b'r' => set("ftransfer", Int(0)).and_then(|()| set("ntransfer", Int(0)))?,
            b't' => set("istailcall", Value::boolean(level.is_tail_call))?,
            b'f' => set("func", Function(level.closure))?,
            b'L' if let Some(prototype) = prototype => {
                let lines = call.lua.table();
                for &line in prototype.lines.iter().filter(|_| !prototype.chunk.is_stripped) {
                    lines.set(Int(line.into()), True)?;
                }
                set("activelines", Table(lines))?;
            }
            b'L' => {}
            _ => return Err(Fault::argument(first + 1, "invalid option")),
        }
    }
    Ok(Table(info))
}

/// Reads a variable of a running function, and gives its name too. It first writes `new`, if given.
fn local(call: &Arguments, has_stack: bool, new: Option<Value>) -> Reply<Option<[Value; 2]>> {
    let first = thread(call).1;
    let (depth, number) = (depth(call, has_stack)?, call.integer(first + 1)?);
    let (vararg, unnamed) = (call.string("(vararg)")?, call.string("(temporary)")?);
    let access = |frame: &StackFrame, place: Option<Gc<Place>>| {
        if number < 0 {
            let varargs = (frame.count::<Value>() > VARARGS).then(|| frame.variable(VARARGS))?;
            let Many(varargs) = varargs else { return None };
            let element = varargs.elements().get(number.unsigned_abs() as usize - 1)?;
            new.inspect(|&value| element.set(value));
            return Some([vararg, element.get()]);
        }
        let variable = Scope::nth(place?.scope, number)?;
        let value = match (variable.declaration, new) {
            (Some(declaration), _) if let Boxed(upvalue) = frame.variable(variable.position) => {
                new.inspect(|&value| declaration.write(upvalue, value));
                upvalue.get()
            }
            (_, Some(value)) => {
                frame.set_variable(variable.position, value);
                value
            }
            (_, None) => frame.variable(variable.position),
        };
        Some([if place?.line().is_some() { Str(variable.name) } else { unnamed }, value])
    };
    let found = depth.and_then(|it| stack::with_frame(it, access));
    found.ok_or_else(|| Fault::argument(first, "level out of range"))
}

fn getlocal(call: &Arguments, has_stack: bool) -> Reply {
    let first = thread(call).1;
    if let Function(closure) = call.get(first) {
        let parameters =
            closure.prototype.filter(|it| !it.chunk.is_stripped).and_then(|it| it.parameters);
        return Ok(Scope::nth(parameters, call.integer(first + 1)?).map_or(Nil, |it| Str(it.name)));
    }
    local(call, has_stack, None)?.map_or(Ok(Nil), |both| call.results(&both))
}

fn setlocal(call: &Arguments, has_stack: bool) -> Reply {
    let new = call.any(thread(call).1 + 2)?;
    Ok(local(call, has_stack, Some(new))?.map_or(Nil, |[name, _]| name))
}

type Captured = (Gc<Upvalue>, Option<Gc<Declaration>>);

/// The upvalue that a function at `first` and the number after it name.
fn upvalue(call: &Arguments, first: usize) -> Reply<Option<Captured>> {
    let (number, closure) = (call.integer(first + 1)?, call.function(first)?);
    let index = (number as usize).wrapping_sub(1);
    let variable = closure.upvalues.elements().get(index).map(|it| it.get());
    Ok(variable.map(|variable| (variable, closure.prototype.map(|it| it.upvalues[index]))))
}

/// That of an upvalue of the first argument.
fn upvalue_name(call: &Arguments, declaration: Option<Gc<Declaration>>) -> Reply {
    match call.function(1)?.prototype {
        Some(prototype) if prototype.chunk.is_stripped => call.string("(no name)"),
        _ => Ok(Str(declaration.map_or(call.lua.empty_string, |it| it.name))),
    }
}

fn getupvalue(call: &Arguments) -> Reply {
    let Some((variable, declaration)) = upvalue(call, 1)? else { return Ok(Absent) };
    call.results(&[upvalue_name(call, declaration)?, variable.get()])
}

fn setupvalue(call: &Arguments) -> Reply {
    let value = call.any(3)?;
    // The library's own closures rely on what theirs hold.
    let Some((variable, Some(declaration))) = upvalue(call, 1)? else { return Ok(Absent) };
    declaration.write(variable, value);
    upvalue_name(call, Some(declaration))
}

fn upvaluejoin(call: &Arguments) -> Reply {
    let side = |first: usize| {
        let (variable, declaration) = upvalue(call, first)?
            .ok_or_else(|| Fault::argument(first + 1, "invalid upvalue index"))?;
        declaration.ok_or_else(|| Fault::argument(first, "Lua function expected"))?.diverge();
        Reply::Ok(variable)
    };
    let (_, shared) = (side(1)?, side(3)?);
    call.function(1)?.upvalues.elements()[call.integer(2)? as usize - 1].set(shared);
    Ok(Absent)
}

fn traceback(call: &Arguments) -> Reply {
    let (thread, first) = thread(call);
    let message = call.get(first);
    if call.is_given(first) && !call.is_text(first) {
        return Ok(message);
    }
    let level = call.integer_or(first + 1, (thread == call.lua.running.get()).into())?;
    let list = Array::from_slice(&[message.or_nil(), Int(level)])?;
    call.lua.examine(thread, &Arguments { list, ..*call }, |call, has_stack| {
        let mut text = Vec::new();
        if call.get(1).write_to(&mut text) {
            text.push(b'\n');
        }
        text.extend(b"stack traceback:");
        if let (true, Ok(level)) = (has_stack, call.integer(2)?.try_into()) {
            call.lua.write_traceback(&mut text, level);
        }
        call.string(text)
    })
}
