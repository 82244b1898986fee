//! Places in a function: what errors, tracebacks and the debug library say of them.
//!
//! Before anything that may call or fail, a node puts its place in a variable of the frame. That
//! costs the interpreter a store, and compiled code nothing.

use lagotto::{Arguments, Final, Gc, Local, Stage, StageEq, Text};

use crate::chunk::Chunk;
use crate::event::Event;
use crate::function::Declaration;
use crate::nodes::Handlers;
use crate::state::State;
use crate::syntax::Line;
use crate::value::Value;

/// The positions of a frame's named variables. A function of the library has only the first.
pub const CLOSURE: usize = 0;
pub const PLACE: usize = 1;
pub const VARARGS: usize = 2;

/// What the places of one function share.
#[derive(Stage)]
pub struct Origin {
    pub lua: Gc<State>,
    pub chunk: Gc<Chunk>,
    pub variable: Local<Value>,
    /// Room for the arguments of a metamethod or an iterator.
    pub scratch: Arguments<Value>,
}

#[derive(Stage)]
pub struct Place {
    pub origin: Gc<Origin>,
    pub line: Line,
    pub role: Role,
    /// The first two operands. Of a call, the function.
    pub subjects: [Subject; 2],
    pub scope: Option<Gc<Scope>>,
    pub handlers: Final<Option<Gc<Handlers>>>,
}

/// What the function is doing.
#[derive(Clone, Copy, Stage, StageEq)]
pub enum Role {
    Call,
    TailCall,
    Iterator,
    Hook,
    Event(Event),
    /// Closing a variable after an error. To a program, the frame is gone already.
    Unwinding,
}

/// What an operand is called in the source.
#[derive(Clone, Copy, Default, Stage)]
pub struct Subject {
    pub kind: Kind,
    pub name: Option<Gc<Text>>,
}

#[derive(Clone, Copy, Default, PartialEq, Stage)]
#[repr(u8)]
pub enum Kind {
    #[default]
    Local,
    Upvalue,
    Global,
    Field,
    Method,
    Constant,
}

/// The innermost of the variables in scope.
#[derive(Stage)]
pub struct Scope {
    pub name: Gc<Text>,
    /// Among the frame's named variables.
    pub position: usize,
    /// If it is captured.
    pub declaration: Option<Gc<Declaration>>,
    pub outer: Option<Gc<Scope>>,
}

impl Scope {
    /// Counts from one, from the outermost.
    pub fn nth(innermost: Option<Gc<Scope>>, number: i64) -> Option<Gc<Scope>> {
        let mut all = std::iter::successors(innermost, |it| it.outer);
        all.nth(usize::try_from((all.clone().count() as i64).checked_sub(number)?).ok()?)
    }
}

impl Place {
    pub fn new(origin: Gc<Origin>, line: Line, scope: Option<Gc<Scope>>, role: Role) -> Place {
        let (subjects, handlers) = (Default::default(), Final::new(None));
        Place { origin, line, role, subjects, scope, handlers }
    }

    /// `None` if its chunk was stripped.
    pub fn line(&self) -> Option<Line> {
        (!self.origin.chunk.is_stripped).then_some(self.line)
    }

    /// `chunk:line: `
    pub fn prefix(&self) -> Vec<u8> {
        let line = self.line().map_or("-1".into(), |line| line.to_string());
        [self.origin.chunk.short_name.bytes(), b":", line.as_bytes(), b": "].concat()
    }

    /// What kind of name the function that is called here has, and that name.
    pub fn callee_name(&self) -> Option<(&'static str, String)> {
        match self.role {
            Role::Call | Role::TailCall => self.subject(0).describe(),
            Role::Iterator => Some(("for iterator", "for iterator".into())),
            Role::Hook => Some(("hook", "?".into())),
            Role::Event(event) => Some(("metamethod", event.name().into())),
            Role::Unwinding => None,
        }
    }

    pub fn subject(&self, index: usize) -> Subject {
        if self.origin.chunk.is_stripped { Subject::default() } else { self.subjects[index] }
    }
}

impl Subject {
    fn describe(self) -> Option<(&'static str, String)> {
        let kinds = ["local", "upvalue", "global", "field", "method", "constant"];
        Some((kinds[self.kind as usize], self.name?.to_string()))
    }

    /// For the end of a message: ` (local 'x')`, or nothing.
    pub fn remark(self) -> String {
        self.describe().map_or(String::new(), |(kind, name)| format!(" ({kind} '{name}')"))
    }
}
