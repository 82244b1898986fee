//! What a value can be.

use crate::{BinaryOp, Block, DivideOp, Graph, Kernel, State, UnaryOp, Value, Width};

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
    /// Atomically stores `new` if the place, which is volatile, holds `expected`. Gives what it held.
    Exchange {
        place: Place,
        expected: Value,
        new: Value,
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
        /// For speculations about its loop; see [`Reason`].
        site: u32,
    },
    /// Runs many iterations of a loop in vector registers. Its results are those of its reductions.
    Vector(Box<Kernel>),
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Object {
    pub header: u64,
    /// The size of the payload.
    pub bytes: u32,
    /// By rising offset from [`Object::FIRST_OFFSET`], without overlap. The other bytes are zero.
    pub fields: Vec<(i32, Width, Value)>,
    /// So many more bytes, all zero: a multiple of 8, and at most [`Object::MAX_TAIL`]. An object
    /// in a state has none.
    pub tail: Option<Value>,
    /// If the table has an object for these contents, that is used, and none is made.
    pub table: Option<Table>,
}

impl Object {
    /// The half of the header that belongs to the guest counts as a field.
    pub const FIRST_OFFSET: i32 = -4;

    pub const MAX_TAIL: usize = 1024;

    /// Makes a tail of a constant size part of the payload.
    pub fn fold_tail(&mut self, graph: &Graph) {
        let size = self.tail.and_then(|tail| graph.constant_of(tail));
        if let Some(size) = size.filter(|&size| size <= Self::MAX_TAIL as u64) {
            (self.bytes, self.tail) = (self.bytes + size as u32, None);
        }
    }

    /// The value of the field that begins at `offset`, unless that is left zero.
    pub fn field(&self, offset: i32) -> Option<Value> {
        let index = self.fields.binary_search_by_key(&offset, |field| field.0).ok()?;
        Some(self.fields[index].2)
    }
}

/// Immutable objects that were made beforehand, one for each of a range of keys. They differ only
/// in the field that holds the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    /// Of the list of their addresses, which lives as long as the code.
    pub address: u64,
    pub key: (i32, Width),
    pub least: i32,
    pub count: u32,
}

impl Table {
    /// Where the list has the object for this key, if it has one.
    pub fn slot(self, key: u64) -> Option<u64> {
        let index = self.key.1.extend(key).wrapping_sub(self.least as u64);
        (index < self.count.into()).then(|| self.address + 8 * index)
    }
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
    /// A pass took a loop to be short, on the same terms.
    LongLoop,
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
            Node::Exchange { place, expected, new, .. } => {
                $visit($($reference)+ place.base);
                $visit(expected);
                $visit(new);
            }
            Node::Allocate(object) => {
                ($($reference)+ object.fields).into_iter().for_each(|(_, _, value)| $visit(value));
                ($($reference)+ object.tail).into_iter().for_each($visit);
            }
            Node::Vector(kernel) => ($($reference)+ kernel.operands).into_iter().for_each($visit),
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

    pub fn is_call(&self) -> bool {
        matches!(self, Node::CallNative { .. } | Node::CallGuest { .. })
    }

    /// Whether it gives an object that nothing else refers to yet.
    pub fn is_fresh(&self) -> bool {
        matches!(self, Node::Allocate(object) if object.table.is_none())
    }

    /// Whether running the node twice differs from running it once.
    pub fn has_effect(&self) -> bool {
        match self {
            Node::Store { .. } | Node::Exchange { .. } => true,
            Node::CallGuest { .. } | Node::Vector(_) => true,
            Node::Load(place) => place.alias == Alias::Volatile,
            Node::CallNative { callee, .. } => callee.effects != Effects::Pure,
            _ => false,
        }
    }

    pub fn state(&self) -> Option<State> {
        match *self {
            Node::CallNative { state, .. } => state,
            Node::CallGuest { state, .. }
            | Node::Guard { state, .. }
            | Node::Poll { state, .. } => Some(state),
            _ => None,
        }
    }

    pub fn state_mut(&mut self) -> Option<&mut State> {
        match self {
            Node::CallNative { state, .. } => state.as_mut(),
            Node::CallGuest { state, .. }
            | Node::Guard { state, .. }
            | Node::Poll { state, .. } => Some(state),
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
