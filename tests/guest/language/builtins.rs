//! The operators that are plain Rust.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use lagotto::{
    Array, Coroutine, Field, Gc, GuestThread, Text, Unit, collect_garbage, throw, walk_stack,
    write_output,
};

use super::value::Value::{self, Int, Nil, Values, Word};
use super::value::{Generator, Outcome};
use super::{builder, global, host, reader};

pub type Builtin = fn(Value, Value, Value) -> Outcome;

pub fn named(name: &str) -> Option<Builtin> {
    Some(match name {
        "print" => |value, _, _| write_output(format!("{value}\n").as_bytes()).map(|()| value),
        "apply" => |callee, values, _| apply(callee, values),
        "array" => |length, _, _| match length {
            Int(length) => Array::new(length as usize, Nil).map(Values),
            _ => throw!("{length} is not a length"),
        },
        "redefine-named" => |name, closure, _| {
            global(&name.to_string())?.0.set(Some(closure.closure()?));
            Ok(Nil)
        },
        "load-text" => |text, _, _| {
            let body = reader::read(&text.to_string());
            Unit::build(|arena| builder::closed(arena, "loaded", &[], &body)).map(Value::Closure)
        },
        "collect" => |_, _, _| {
            collect_garbage();
            Ok(Nil)
        },

        "coroutine" => |closure, _, _| {
            let coroutine = Coroutine::new(closure.closure()?.function);
            Ok(Value::Generator(Gc::new(Generator { coroutine, closure: Field::new(closure) })))
        },
        "resume" => |generator, value, _| resume(generator, value),
        "yield" => |value, _, _| Coroutine::suspend(value),
        "yield-while-building" => |value, _, _| Unit::build(|_| Coroutine::suspend(value)),
        "finished" => |generator, _, _| {
            Ok(Value::truth(
                matches!(generator, Value::Generator(it) if it.coroutine.is_finished()),
            ))
        },

        "spawn" => |closure, _, _| {
            GuestThread::spawn(closure.closure()?.function, closure).map(Value::Thread)
        },
        "join" => |thread, _, _| match thread {
            Value::Thread(thread) => thread.join(),
            _ => throw!("{thread} is not a thread"),
        },

        "backtrace" => |_, _, _| backtrace(),
        "peek" => |function, variable, _| Ok(access(function, variable, None)),
        "poke" => |function, variable, value| Ok(access(function, variable, Some(value))),
        "stack-address" => |value, _, _| Ok(Int(std::ptr::from_ref(&value) as i64)),

        // Unlike `panic!`, this prints nothing.
        "panic-if" => |condition, _, _| match condition {
            Nil => Ok(Nil),
            _ => resume_unwind(Box::new("the guest's panic")),
        },
        "contain" => |closure, _, _| {
            catch_unwind(AssertUnwindSafe(|| closure.run()))
                .unwrap_or_else(|_| Text::new("panicked").map(Word))
        },
        "signal" => |_, _, _| Ok(Value::truth(host().signals.send(()).is_ok())),
        "trees" => |_, _, _| Ok(Int(Arc::strong_count(&host()) as i64)),
        _ => return None,
    })
}

fn apply(callee: Value, values: Value) -> Outcome {
    let Values(values) = values else { throw!("cannot spread {values}") };
    let arguments = Array::new(1 + values.elements().len(), callee)?;
    arguments.elements()[1..].iter().zip(values.elements()).for_each(|(to, it)| to.set(it.get()));
    callee.closure()?.function.apply(arguments)
}

fn resume(generator: Value, value: Value) -> Outcome {
    let Value::Generator(generator) = generator else { throw!("cannot resume {generator}") };
    let closure = generator.closure.get();
    generator.closure.set(Nil);
    generator.coroutine.resume(if closure.is_true() { closure } else { value })
}

fn backtrace() -> Outcome {
    let mut names = Vec::new();
    walk_stack(|frame| {
        names.push(frame.name().to_owned());
        ControlFlow::<()>::Continue(())
    });
    Text::new(names.join(" < ")).map(Word)
}

/// Reads, and then may write, a variable of the innermost frame of a function.
fn access(function: Value, variable: Value, new: Option<Value>) -> Value {
    let (function, variable) = (function.to_string(), variable.to_string());
    let found = walk_stack(|frame| {
        if frame.name() != function {
            return ControlFlow::Continue(());
        }
        let position = frame.position_of(&variable).expect("the function has the variable");
        let old = frame.variable(position);
        new.into_iter().for_each(|new| frame.set_variable(position, new));
        ControlFlow::Break(old)
    });
    found.expect("the function is running")
}
