//! Values, and how they print.

use std::fmt;

use lagotto::{
    Array, Assumed, Coroutine, Field, Function, Gc, GuestThread, GuestValue, Stage, Text, Thrown,
    Volatile, deoptimize, staged, throw,
};

#[derive(Clone, Copy, Stage)]
#[repr(u64)]
pub enum Value {
    Nil,
    Int(i64),
    Word(Gc<Text>),
    Closure(Gc<Closure>),
    Global(Gc<Global>),
    Cell(Gc<Field<Value>>),
    Shared(Gc<Volatile<i64>>),
    Values(Gc<Array<Value>>),
    /// A closure and its arguments, on their way to the caller who makes the call.
    TailCall(Gc<Array<Value>>),
    Generator(Gc<Generator>),
    Thread(Gc<GuestThread<Value>>),
}

pub type Outcome = Result<Value, Thrown>;

impl GuestValue for Value {
    const MISSING: Value = Value::Nil;
}

/// Its function takes the closure itself as the first argument.
#[derive(Stage)]
pub struct Closure {
    pub function: Gc<Function<Value>>,
    pub captured: Gc<Array<Value>>,
}

#[derive(Stage)]
pub struct Global(pub Assumed<Option<Gc<Closure>>>);

#[derive(Stage)]
pub struct Generator {
    pub coroutine: Gc<Coroutine<Value>>,
    /// Until the first resumption passes it.
    pub closure: Field<Value>,
}

#[staged]
impl Value {
    pub fn truth(holds: bool) -> Value {
        if holds { Value::Int(1) } else { Value::Nil }
    }

    pub fn is_true(self) -> bool {
        !matches!(self, Value::Nil)
    }

    pub fn closure(self) -> Result<Gc<Closure>, Thrown> {
        if let Value::Closure(closure) = self {
            return Ok(closure);
        }
        deoptimize();
        throw!("cannot call {}", self)
    }
}

impl Value {
    /// Calls a closure that takes nothing and makes no tail call.
    pub fn run(self) -> Outcome {
        self.closure()?.function.call(&[self])
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Nil => f.write_str("nil"),
            Value::Int(number) => number.fmt(f),
            Value::Word(text) => text.fmt(f),
            Value::Cell(cell) => write!(f, "[{}]", cell.get()),
            Value::Values(values) => {
                let items: Vec<_> =
                    values.elements().iter().map(|it| it.get().to_string()).collect();
                write!(f, "({})", items.join(" "))
            }
            _ => f.write_str("object"),
        }
    }
}
