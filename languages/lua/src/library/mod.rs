//! The standard library.
//!
//! A function is plain Rust from [`Arguments`] to a [`Reply`]. Those that are worth compiling into
//! their callers also have a staged fast path, in [`inline`].

/// Returns a fault whose message is formatted as by `format!`.
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::library::Fault::message(format!($($message)+))) };
}

mod arguments;
mod base;
mod coroutine;
mod debug;
mod file;
mod format;
mod inline;
mod io;
mod math;
mod os;
mod pack;
mod package;
mod patterns;
mod sort;
mod string;
mod table;
mod time;
mod utf8;

use lagotto::{Arena, Field, Frame, Gc, Layout, Local, Opaque, Root, Stage, Thrown, Unit, staged};

use self::arguments::ensure;
pub use self::arguments::{Arguments, Fault, Reply};
pub use self::base::load_script;
pub use self::file::File;
use crate::function::Closure;
use crate::hooks::{CALL, RETURN};
use crate::state::State;
use crate::table::Table;
use crate::value::Value::{self, Function};
use crate::value::{List, Outcome};

type Plain = fn(&Arguments) -> Reply;
type Functions = &'static [(&'static str, Plain)];

/// The functions across which a coroutine may yield, or that must know whether it may.
const YIELDING: &[&str] =
    &["coroutine.yield", "coroutine.isyieldable", "dofile", "pairs", "pcall", "xpcall"];

/// Makes the library's functions and tables.
#[derive(Clone, Copy)]
struct Maker<'a> {
    arena: Arena<'a>,
    lua: Gc<State>,
}

#[derive(Clone, Stage)]
struct Builtin {
    lua: Gc<State>,
    function: Opaque<Plain>,
    may_yield: bool,
}

#[staged]
impl Builtin {
    #[boundary]
    #[inline]
    fn call(&self, closure: Value, list: Gc<List>) -> Outcome {
        let lua = self.lua;
        let call = || self.function.0(&Arguments { lua: &lua, closure, list });
        let reply = if self.may_yield { call() } else { lua.behind_barrier(call) };
        reply.map_err(|fault| fault.raise(&lua))
    }

    #[inline(always)]
    fn report(&self, event: u8) -> Result<(), Thrown> {
        if self.lua.is_hooked() { self.lua.report(event) } else { Ok(()) }
    }
}

/// The tree of a function that has no fast path.
#[derive(Stage)]
struct Outside {
    builtin: Builtin,
    closure: Local<Value>,
    arguments: Local<Gc<List>>,
}

#[staged]
impl Root<Value> for Outside {
    fn execute(&self, frame: Frame) -> Outcome {
        self.builtin.report(CALL)?;
        let results = self.builtin.call(frame.get(self.closure), frame.get(self.arguments))?;
        self.builtin.report(RETURN)?;
        Ok(results)
    }
}

impl Maker<'_> {
    fn function(self, name: &str, function: Plain) -> Result<Gc<Closure>, Thrown> {
        let may_yield = YIELDING.contains(&name);
        let builtin = Builtin { lua: self.lua, function: Opaque(function), may_yield };
        let function = match inline::Kind::named(name) {
            Some(kind) => inline::function(self.arena, name, kind, builtin)?,
            None => {
                let (mut layout, arguments) = Layout::variadic(1);
                let closure = layout.parameter(0);
                layout.name(closure, "");
                self.arena.function(name, layout, Outside { builtin, closure, arguments })?
            }
        };
        Ok(Gc::new(Closure { function, upvalues: self.lua.no_upvalues, prototype: None }))
    }

    /// A function whose [`Arguments::kept`] are these.
    fn closure(self, name: &str, function: Plain, kept: &[Value]) -> Outcome {
        keeping(Function(self.function(name, function)?), kept)
    }

    fn fill(self, table: Table, prefix: &str, functions: Functions) -> Result<Table, Thrown> {
        for &(name, function) in functions {
            table.set_field(name, Function(self.function(&[prefix, name].concat(), function)?))?;
        }
        Ok(table)
    }

    /// Makes a module, which is a global and is loaded.
    fn module(self, name: &str, functions: Functions) -> Result<Table, Thrown> {
        let table = self.fill(self.lua.table(), &[name, "."].concat(), functions)?;
        self.lua.globals.set_field(name, Value::Table(table))?;
        self.lua.loaded.set_field(name, Value::Table(table))?;
        Ok(table)
    }
}

/// Another closure of a function of the library, whose [`Arguments::kept`] are these.
fn keeping(model: Value, kept: &[Value]) -> Outcome {
    let Function(model) = model else { unreachable!("the model is a function") };
    let upvalues = lagotto::Array::new(kept.len(), Gc::new(Field::new(kept[0])))?;
    for (upvalue, &value) in upvalues.elements().iter().zip(kept).skip(1) {
        upvalue.set(Gc::new(Field::new(value)));
    }
    Ok(Function(Gc::new(Closure { function: model.function, upvalues, prototype: None })))
}

/// A function that belongs to no module.
pub fn function(name: &str, function: Plain) -> Result<Gc<Closure>, Thrown> {
    Unit::build(|arena| Maker { arena, lua: State::current() }.function(name, function))
}

/// The running engine's Lua, with its library. `reads_environment` is false for `lua -E`.
pub fn open(reads_environment: bool) -> Result<Gc<State>, Thrown> {
    let lua = State::current();
    if lua.next.get().is_none() {
        Unit::build(|arena| {
            let maker = Maker { arena, lua };
            base::open(maker)?;
            coroutine::open(maker)?;
            maker.module("debug", debug::FUNCTIONS)?;
            io::open(maker)?;
            math::open(maker)?;
            maker.module("os", os::FUNCTIONS)?;
            string::open(maker)?;
            maker.module("table", table::FUNCTIONS)?;
            utf8::open(maker)?;
            package::open(maker, reads_environment)
        })?;
    }
    Ok(lua)
}
