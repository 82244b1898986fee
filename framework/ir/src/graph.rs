//! The graph: values, blocks and frame states, each in a table of its own.
//!
//! Tables only grow. What the entry block does not reach is not part of the function, so a
//! builder undoes work by abandoning it.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{BinaryOp, Node, Object, Reason, UnaryOp};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    )*};
}

indices! {
    /// A node, and the word it computes.
    Value "v";
    Block "b";
    /// A frame state: what the interpreter needs in order to take over.
    State "s";
}

/// How many words a function takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub parameters: u32,
    pub results: u32,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub parameters: Vec<Value>,
    /// The pinned nodes, in order.
    pub body: Vec<Value>,
    pub end: Terminator,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    /// Never reached; also the end of a block that is still being built.
    #[default]
    Unreachable,
    Jump(Block, Vec<Value>),
    /// The condition is 0 or 1. Each target has no parameters and no other predecessor.
    Branch {
        condition: Value,
        then: Block,
        otherwise: Block,
        then_probability: f32,
    },
    Switch(Box<Switch>),
    Return(Vec<Value>),
    Deoptimize {
        state: State,
        reason: Reason,
    },
}

/// A jump through a table.
#[derive(Clone, Debug)]
pub struct Switch {
    /// Unsigned. One past the table's end takes the last entry.
    pub index: Value,
    /// Each entry is an index into the targets.
    pub table: Vec<u32>,
    /// With their probabilities. Each has no parameters and no other predecessor.
    pub targets: Vec<(Block, f32)>,
}

impl Switch {
    pub fn target(&self, index: u64) -> Block {
        self.targets[self.table[index.min(self.table.len() as u64 - 1) as usize] as usize].0
    }
}

/// One part of a frame state: a template's activation, or a guest frame. Parts are shared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StateData {
    /// The partial evaluator's number for what this part is and what its values mean.
    pub point: u32,
    pub values: SmallVec<Value, 4>,
    pub parts: SmallVec<State, 2>,
    /// The contents of each [`Node::Virtual`] object in the whole state, by number. Only a state
    /// that a node or terminator names directly has any.
    pub objects: Vec<(u32, Object)>,
}

#[derive(Clone, Debug)]
pub struct Graph {
    signature: Signature,
    nodes: Vec<Node>,
    blocks: Vec<BlockData>,
    states: Vec<StateData>,
    numbering: FxHashMap<Node, Value>,
}

impl Graph {
    /// Its parameters are the function's, and nothing jumps to it.
    pub const ENTRY: Block = Block(0);

    pub fn new(signature: Signature) -> Self {
        let (nodes, blocks, states, numbering) = Default::default();
        let mut graph = Graph { signature, nodes, blocks, states, numbering };
        graph.add_block();
        for _ in 0..signature.parameters {
            graph.add_parameter(Self::ENTRY);
        }
        graph
    }

    /// An empty graph with room for a copy of this one.
    pub fn blank_copy(&self) -> Self {
        let mut blank = Graph::new(self.signature);
        blank.nodes.reserve(self.nodes.len());
        blank.blocks.reserve(self.blocks.len());
        blank.states.reserve(self.states.len());
        blank.numbering.reserve(self.numbering.len());
        blank
    }

    pub fn signature(&self) -> Signature {
        self.signature
    }

    pub fn value_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn state_count(&self) -> usize {
        self.states.len()
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block::new(self.blocks.len() - 1)
    }

    pub fn add_parameter(&mut self, block: Block) -> Value {
        let value = self.push(Node::Parameter(block, self[block].parameters.len() as u32));
        self[block].parameters.push(value);
        value
    }

    pub fn add_state(&mut self, state: StateData) -> State {
        self.states.push(state);
        State::new(self.states.len() - 1)
    }

    /// Adds a pinned node at the end of `block`.
    pub fn append(&mut self, block: Block, node: Node) -> Value {
        debug_assert!(!node.is_floating());
        let value = self.push(node);
        self[block].body.push(value);
        value
    }

    /// The value of a floating node or a call's result, exactly as written; equal nodes are one.
    pub fn intern(&mut self, node: Node) -> Value {
        debug_assert!(node.is_floating() || matches!(node, Node::Result(..)));
        let nodes = &mut self.nodes;
        *self.numbering.entry(node).or_insert_with_key(|node| {
            nodes.push(node.clone());
            Value::new(nodes.len() - 1)
        })
    }

    pub fn constant(&mut self, word: u64) -> Value {
        self.intern(Node::Const(word))
    }

    pub fn unary(&mut self, op: UnaryOp, operand: Value) -> Value {
        self.simplified(Node::Unary(op, operand))
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.simplified(Node::Binary(op, left, right))
    }

    /// The word of a [`Node::Const`] or a [`Node::Pointer`].
    pub fn constant_of(&self, value: Value) -> Option<u64> {
        match self[value] {
            Node::Const(word) | Node::Pointer(word) => Some(word),
            _ => None,
        }
    }

    /// Sets the state of a call, which could not be built before the call's results existed.
    pub fn set_state(&mut self, call: Value, state: State) {
        *self.nodes[call.index()].state_mut().expect("the node has a state") = state;
    }

    fn push(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value::new(self.nodes.len() - 1)
    }
}

impl Terminator {
    pub fn successors(&self) -> SmallVec<Block, 2> {
        match *self {
            Terminator::Jump(target, _) => SmallVec::from([target]),
            Terminator::Branch { then, otherwise, .. } => SmallVec::from([then, otherwise]),
            Terminator::Switch(ref switch) => switch.targets.iter().map(|it| it.0).collect(),
            _ => SmallVec::new(),
        }
    }

    /// The targets of a branch or a switch.
    pub fn arms_mut(&mut self) -> SmallVec<&mut Block, 2> {
        match self {
            Terminator::Branch { then, otherwise, .. } => SmallVec::from([then, otherwise]),
            Terminator::Switch(switch) => switch.targets.iter_mut().map(|it| &mut it.0).collect(),
            _ => SmallVec::new(),
        }
    }

    /// The operands, which do not include the values of the state.
    pub fn inputs(&self) -> &[Value] {
        match self {
            Terminator::Jump(_, values) | Terminator::Return(values) => values,
            Terminator::Branch { condition, .. } => std::slice::from_ref(condition),
            Terminator::Switch(switch) => std::slice::from_ref(&switch.index),
            Terminator::Unreachable | Terminator::Deoptimize { .. } => &[],
        }
    }
}

impl Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl Index<State> for Graph {
    type Output = StateData;

    fn index(&self, state: State) -> &StateData {
        &self.states[state.index()]
    }
}

impl Index<Block> for Graph {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Graph {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.index()]
    }
}
