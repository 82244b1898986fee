//! Closures, their prototypes, and the variables that they capture.

use lagotto::{
    Array, Assumption, Constancy, Field, Final, Function, Gc, Stage, Text, Weak, deoptimize, staged,
};

use crate::chunk::Chunk;
use crate::place::Scope;
use crate::syntax::Line;
use crate::value::Value;

/// A variable that some closure has captured.
pub type Upvalue = Field<Value>;
pub type Upvalues = Array<Gc<Upvalue>>;

/// Its function takes the closure itself as the first argument.
#[derive(Stage)]
pub struct Closure {
    pub function: Gc<Function<Value>>,
    pub upvalues: Gc<Upvalues>,
    /// A function of the library has none.
    pub prototype: Option<Gc<Prototype>>,
}

/// What the closures of one function expression share.
#[derive(Stage)]
pub struct Prototype {
    pub function: Gc<Function<Value>>,
    pub chunk: Gc<Chunk>,
    /// Counts the functions of its chunk in the order in which they begin.
    pub ordinal: usize,
    pub first_line: Line,
    pub last_line: Line,
    /// Those that have a statement.
    pub lines: Vec<Line>,
    pub parameters: Option<Gc<Scope>>,
    pub parameter_count: usize,
    pub is_vararg: bool,
    pub upvalues: Vec<Gc<Declaration>>,
    /// Of its own captured variables, in the order in which they are built.
    pub declarations: Vec<Gc<Declaration>>,
    pub children: Vec<Gc<Prototype>>,
}

/// Where a captured variable is declared.
///
/// Most declarations run once, such as those at the top of a file. Every closure then has the same
/// variable, so compiled code needs no closure to find it, and can take its value as constant.
#[derive(Stage)]
pub struct Declaration {
    pub name: Gc<Text>,
    has_run: Final<bool>,
    has_one_variable: Assumption,
    only: Weak<Upvalue>,
    constancy: Constancy,
}

impl Declaration {
    pub fn new(name: Gc<Text>) -> Gc<Declaration> {
        let (has_run, has_one_variable, only, constancy) = Default::default();
        Gc::new(Declaration { name, has_run, has_one_variable, only, constancy })
    }

    /// Says that its closures may have different variables.
    pub fn diverge(&self) {
        self.has_one_variable.invalidate();
        self.only.set(None);
    }
}

#[staged]
impl Declaration {
    #[inline(always)]
    pub fn instantiate(&self, value: Value) -> Gc<Upvalue> {
        let variable = Gc::new(Field::new(value));
        if self.has_one_variable.is_valid() {
            deoptimize();
            self.count(variable);
        }
        variable
    }

    #[boundary]
    #[cold]
    fn count(&self, variable: Gc<Upvalue>) {
        match self.has_run.get() {
            true => self.diverge(),
            false => self.only.set(Some(variable)),
        }
        self.has_run.set(true);
    }

    #[inline(always)]
    pub fn only(&self) -> Option<Gc<Upvalue>> {
        if self.has_one_variable.is_valid() { self.only.get() } else { None }
    }

    /// Of the variable that [`Declaration::only`] gave.
    #[inline(always)]
    pub fn read_only(&self, variable: Gc<Upvalue>) -> Value {
        self.constancy.read(&*variable)
    }

    #[inline(always)]
    pub fn write(&self, variable: Gc<Upvalue>, value: Value) {
        if self.has_one_variable.is_valid() {
            self.constancy.write(&*variable, value);
        } else {
            variable.set(value);
        }
    }
}
