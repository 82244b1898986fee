//! The functions that every program starts with.

use std::ops::ControlFlow;
use std::time::Instant;

use lagotto::{
    AllocationSite, Error, Frame, Function, Gc, Layout, Local, Opaque, Root, Source, Stage, Text,
    Thrown, Unit,
};
use lagotto::{boundary, context, read_line, staged, throw, walk_stack, write_output};

use crate::program::Program;
use crate::value::Value::{self, Int, Null, Record, Str, TypeName};
use crate::value::{Outcome, type_error};

#[derive(Stage)]
struct Builtin {
    kind: Kind,
    parameters: [Local<Value>; 2],
}

/// Those that are worth inlining are staged, and the rest are plain Rust.
#[derive(Stage)]
enum Kind {
    New(AllocationSite<Value>),
    IsNull,
    IsExecutable,
    IsInstance,
    TypeOf,
    WrapPrimitive,
    Plain(Opaque<fn(Value, Value) -> Outcome>),
}

#[staged]
impl Root<Value> for Builtin {
    fn execute(&self, frame: Frame) -> Outcome {
        let (first, second) = (frame.get(self.parameters[0]), frame.get(self.parameters[1]));
        Ok(match (&self.kind, first) {
            (Kind::New(site), Null) => Record(site.allocate(())),
            (Kind::New(_), _) => throw!("Object cannot be instantiated."),
            (Kind::IsNull, _) => Value::boolean(matches!(first, Null)),
            (Kind::IsExecutable, _) => Value::boolean(matches!(first, Value::Function(_))),
            (Kind::IsInstance, TypeName(ty)) => Value::boolean(second.type_of() == Some(ty)),
            (Kind::IsInstance, _) => return outside!(mismatch("isInstance", &[first, second])),
            (Kind::TypeOf, _) => first.type_of().map_or(Null, TypeName),
            (Kind::WrapPrimitive, _) => first,
            (Kind::Plain(function), _) => return call(function, first, second),
        })
    }
}

#[boundary]
fn call(function: &Opaque<fn(Value, Value) -> Outcome>, first: Value, second: Value) -> Outcome {
    function.0(first, second)
}

pub fn named(name: &str) -> Result<Option<Gc<Function<Value>>>, Thrown> {
    let kind = match name {
        "new" => Kind::New(AllocationSite::default()),
        "isNull" => Kind::IsNull,
        "isExecutable" => Kind::IsExecutable,
        "isInstance" => Kind::IsInstance,
        "typeOf" => Kind::TypeOf,
        "wrapPrimitive" => Kind::WrapPrimitive,
        _ if let Some(function) = plain(name) => Kind::Plain(Opaque(function)),
        _ => return Ok(None),
    };
    let layout = Layout::new(2);
    let builtin = Builtin { kind, parameters: [layout.parameter(0), layout.parameter(1)] };
    Unit::build(|arena| arena.function(name, layout, builtin)).map(Some)
}

fn plain(name: &str) -> Option<fn(Value, Value) -> Outcome> {
    Some(match name {
        "println" => |value, _| print_line(value),
        "readln" => |_, _| {
            let line = read_line()?;
            let line = line.strip_suffix(b"\n").unwrap_or(&line);
            Text::new(line.strip_suffix(b"\r").unwrap_or(line)).map(Str)
        },
        "nanoTime" => |_, _| Ok(Int(context::<Epoch>().0.0.elapsed().as_nanos() as i64)),
        "defineFunction" => |code, _| match code {
            Str(text) => Program::current()
                .define(Source::new("[defineFunction]", text.to_string()))
                .map(|_| code),
            _ => mismatch("defineFunction", &[code]),
        },
        "eval" => eval,
        "stacktrace" => |_, _| stack_trace(),
        "helloEqualsWorld" => |_, _| hello_equals_world(),
        "exit" => |status, _| match status {
            Int(status) => Err(Thrown::new(Error::Exit(status as i32))),
            _ => mismatch("exit", &[status]),
        },
        "registerShutdownHook" => |hook, _| match hook {
            Value::Function(_) => Program::current().add_shutdown_hook(hook).map(|()| Null),
            _ => mismatch("registerShutdownHook", &[hook]),
        },
        "hasSize" => |_, _| Ok(Value::boolean(false)),
        "getSize" => |_, _| throw!("Element is not a valid array."),
        "import" => |name, _| match name {
            Str(_) => throw!("No polyglot access allowed."),
            _ => mismatch("import", &[name]),
        },
        _ => return None,
    })
}

fn mismatch(builtin: &str, arguments: &[Value]) -> Outcome {
    Err(type_error(None, builtin, &arguments.iter().copied().map(Some).collect::<Vec<_>>()))
}

#[derive(Stage)]
struct Epoch(Opaque<Instant>);

impl Default for Epoch {
    fn default() -> Epoch {
        Epoch(Opaque(Instant::now()))
    }
}

pub fn print_line(value: Value) -> Outcome {
    let mut line = match value {
        Record(_) => b"Object".to_vec(),
        TypeName(ty) => ty.to_string().into_bytes(),
        _ => value.bytes(&mut itoa::Buffer::new()).into_owned(),
    };
    line.push(b'\n');
    write_output(&line).map(|()| value)
}

fn eval(language: Value, code: Value) -> Outcome {
    let (Str(language), Str(code)) = (language, code) else {
        return mismatch("eval", &[language, code]);
    };
    if language.bytes() != b"sl" {
        throw!("No language for id {} found. Supported languages are: [sl]", *language);
    }
    Program::current()
        .define(Source::new("(eval)", code.to_string()))?
        .map_or(Ok(Null), |main| main.call(&[]))
}

fn stack_trace() -> Outcome {
    let mut lines = Vec::new();
    walk_stack(|frame| {
        let variables: String =
            frame.variables::<Value>().map(|(name, value)| format!(", {name}={value}")).collect();
        lines.push(format!("Frame: root {}{variables}", frame.name()));
        ControlFlow::<()>::Continue(())
    });
    // The first frame is this builtin's own.
    Text::new(lines[1..].join("\n")).map(Str)
}

fn hello_equals_world() -> Outcome {
    let (world, mut is_own_frame) = (Str(Text::intern("world")?), true);
    walk_stack(|frame| {
        if std::mem::take(&mut is_own_frame) {
            return ControlFlow::Continue(());
        }
        if let Some(position) = frame.variables::<Value>().position(|(name, _)| name == "hello") {
            frame.set_variable(position, world);
        }
        ControlFlow::Break(())
    });
    Ok(world)
}
