//! What a value can be.

use crate::{BinaryOp, Block, DivideOp, State, UnaryOp, Value, Width};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    // Floating nodes: pure, total, and in no block.
    Const(u64),
    /// A constant address of memory that lives, unmoved, as long as the code.
    Pointer(u64),
    /// The address of the running thread's state.
    Thread,
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Select {
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    /// In frame states only: an address `offset` bytes into the virtual object with this number.
    Virtual {
        object: u32,
        offset: i32,
    },

    // Values that a block or a call defines, and that are in no block's body.
    Parameter(Block, u32),
    /// One word of a call's results.
    Result(Value, u32),

    // Pinned nodes: each stands once in the body of a block.
    /// The operands have been tested: [`DivideOp::evaluate`] would succeed.
    Divide(DivideOp, Value, Value),
    Load(Place),
    /// With `barrier`, the value may be a reference and the collector must hear of the store.
    Store {
        place: Place,
        value: Value,
        barrier: bool,
    },
    /// Makes a small heap object and gives the address of its payload. May collect.
    Allocate(Box<Object>),
    /// Calls Rust. A call with [`Effects::Any`] has a state, and no other does.
    CallNative {
        callee: Native,
        arguments: Box<[Value]>,
        state: Option<State>,
    },
    /// Calls a guest function through the entry word at its address; it may do anything.
    ///
    /// A call's state is that just after it, and so may hold the call's own results. The frames
    /// are read from it while the call runs, and it is left by when the call returns to code
    /// that has been invalidated.
    CallGuest {
        function: Value,
        arguments: Box<[Value]>,
        results: u32,
        state: State,
    },
    /// Leaves compiled code unless `condition` is `expected`. The state is any from which the
    /// interpreter can run up to this point again: no effect lies between the two.
    Guard {
        condition: Value,
        expected: bool,
        state: State,
        reason: Reason,
    },
    /// Answers the runtime's requests, and leaves by `state` if the runtime says so. May collect.
    /// Other threads' plain stores need not become visible here.
    Poll {
        state: State,
    },
}

/// A scalar in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// May point inside an object; the collector accepts that.
    pub base: Value,
    pub offset: i32,
    pub width: Width,
    pub alias: Alias,
}

/// Which stores can change a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alias {
    /// None, once the object is made. The load still depends on the tests before it.
    Immutable,
    /// Those of the same class, and those of `Any`.
    Class(u32),
    Any,
    /// Sequentially consistent: never removed, and no other access moves across it.
    Volatile,
}

/// A heap object's contents.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub header: u64,
    /// The size of the payload.
    pub bytes: u32,
    /// By rising offset, without overlap. The other bytes are zero.
    pub fields: Vec<(u32, Width, Value)>,
}

/// A Rust function, which takes its arguments and leaves its results in one buffer of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Native {
    pub name: &'static str,
    /// An `unsafe fn(*mut u64)`, which may collect and may panic.
    pub address: usize,
    pub results: u32,
    pub effects: Effects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effects {
    /// The results depend only on the arguments and on immutable memory, and nothing changes.
    /// The call may be repeated, shared or dropped, but stays behind the tests before it.
    Pure,
    /// Reads and writes memory, but runs no guest code, walks no stack and invalidates nothing.
    Leaf,
    Any,
}

/// Why compiled code is left. The code is thrown away, and the pair is recorded as failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reason {
    /// The partial evaluator's number for the place in the tree and template.
    pub site: u32,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The interpreter asked for it; running on will change the tree.
    Uncommon,
    /// A pass made the guard run earlier or more often than the program would have. It may do so
    /// only while this reason has not failed.
    Speculation,
}

/// Lets one list of a node's fields serve both shared and mutable visits.
macro_rules! visit_inputs {
    ($node:expr, $visit:ident, $($reference:tt)+) => {
        match $node {
            Node::Const(_) | Node::Pointer(_) | Node::Thread | Node::Virtual { .. } => {}
            Node::Parameter(..) | Node::Poll { .. } => {}
            Node::Unary(_, value) | Node::Result(value, _) => $visit(value),
            Node::Guard { condition, .. } => $visit(condition),
            Node::Load(place) => $visit($($reference)+ place.base),
            Node::Binary(_, left, right) | Node::Divide(_, left, right) => {
                $visit(left);
                $visit(right);
            }
            Node::Select { condition, then, otherwise } => {
                $visit(condition);
                $visit(then);
                $visit(otherwise);
            }
            Node::Store { place, value, .. } => {
                $visit($($reference)+ place.base);
                $visit(value);
            }
            Node::Allocate(object) => {
                ($($reference)+ object.fields).into_iter().for_each(|(_, _, value)| $visit(value));
            }
            Node::CallNative { arguments, .. } => arguments.into_iter().for_each($visit),
            Node::CallGuest { function, arguments, .. } => {
                $visit(function);
                arguments.into_iter().for_each($visit);
            }
        }
    };
}

impl Node {
    pub fn is_floating(&self) -> bool {
        use Node::*;
        matches!(self, Const(_) | Pointer(_) | Thread | Virtual { .. })
            || matches!(self, Unary(..) | Binary(..) | Select { .. })
    }

    /// Whether running the node twice differs from running it once.
    pub fn has_effect(&self) -> bool {
        match self {
            Node::Store { .. } | Node::CallGuest { .. } => true,
            Node::Load(place) => place.alias == Alias::Volatile,
            Node::CallNative { callee, .. } => callee.effects != Effects::Pure,
            _ => false,
        }
    }

    pub fn state(&self) -> Option<State> {
        match *self {
            Node::CallNative { state, .. } => state,
            Node::CallGuest { state, .. } | Node::Guard { state, .. } | Node::Poll { state } => {
                Some(state)
            }
            _ => None,
        }
    }

    pub fn state_mut(&mut self) -> Option<&mut State> {
        match self {
            Node::CallNative { state, .. } => state.as_mut(),
            Node::CallGuest { state, .. } | Node::Guard { state, .. } | Node::Poll { state } => {
                Some(state)
            }
            _ => None,
        }
    }

    /// Visits the operands, which do not include the values of the state.
    pub fn for_each_input(&self, mut each: impl FnMut(Value)) {
        let mut visit = |value: &Value| each(*value);
        visit_inputs!(self, visit, &);
    }

    pub fn for_each_input_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        visit_inputs!(self, visit, &mut);
    }
}
