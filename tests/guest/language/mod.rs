//! The test guest. A program is a list of `(define (name parameter ..) form ..)`, and starts at
//! `main`. Only `nil` is false, and `'word` is a constant.
//!
//! | Form | Meaning |
//! | --- | --- |
//! | `(let x e)`, `(var x e)`, `(set x e)` | Closures copy a `let` and share a `var` |
//! | `(lambda (a . rest) ..)`, `(redefine name e)` | Functions |
//! | `(tail f ..)`, `(values ..)` | A tail call; several results |
//! | `(do ..)`, `(if c a b)`, `(while c ..)`, `(for i n ..)` | Control |
//! | `(blocks (label .. end) ..)` | An end is `(goto l)`, `(branch c l m)` or the result |
//! | `(catch e x ..)` | The handler sees the thrown value, or an error's message, as `x` |
//! | `(i32 n e)`, `(f64 x e)`, `(i32< a b)`, `(truncate x)` | Untagged variables |
//! | `(load form ..)` | Builds a function of no parameters, in a new unit each time |
//!
//! The operators are in [`nodes::Operator`] and [`builtins`].

mod builder;
mod builtins;
mod nodes;
mod raw;
mod reader;
mod value;

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use lagotto::{
    AllocationSite, Assumed, Gc, Key, Language, Object, Opaque, Source, Stage, Text, Thrown, Unit,
    context,
};

use self::value::Global;
pub use self::value::Value;

/// What a test shares with its programs. Every tree holds a reference, so they can be counted.
pub struct Host {
    pub compiles: bool,
    pub signals: Sender<()>,
}

pub struct Guest(pub Arc<Host>);

#[derive(Stage)]
struct Program {
    globals: Gc<Object<Value>>,
    host: Opaque<OnceLock<Arc<Host>>>,
}

impl Default for Program {
    fn default() -> Program {
        Program { globals: AllocationSite::default().allocate(()), host: Opaque(OnceLock::new()) }
    }
}

fn host() -> Arc<Host> {
    context::<Program>().host.0.get().expect("a program has started").clone()
}

fn global(name: &str) -> Result<Gc<Global>, Thrown> {
    let (globals, key) = (context::<Program>().globals, Key::Name(Text::intern(name)?));
    if let Some(Value::Global(global)) = globals.get(key) {
        return Ok(global);
    }
    let global = Gc::new(Global(Assumed::new(None)));
    globals.set(key, Value::Global(global))?;
    Ok(global)
}

impl Language for Guest {
    fn name(&self) -> &'static str {
        "test guest"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn run(&self, program: Source, _: &[String]) -> Result<(), Thrown> {
        context::<Program>().host.0.get_or_init(|| self.0.clone());
        for definition in reader::read(program.text()) {
            let ("define", [head, body @ ..]) = definition.split() else {
                panic!("{definition:?} is not a definition")
            };
            let (name, parameters) = head.split();
            let closure = Unit::build(|arena| builder::closed(arena, name, parameters, body))?;
            global(name)?.0.set(Some(closure));
        }
        let main = global("main")?.0.get().expect("a program has a `main`");
        Value::Closure(main).run().map(drop)
    }
}
