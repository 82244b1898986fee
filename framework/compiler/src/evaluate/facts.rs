//! What the branches taken so far prove.
//!
//! A fact is recorded for the block that a branch leads to, and holds in all that it dominates.
//! The dominator tree grows a leaf at a time, with jump pointers for logarithmic ancestor queries.

use lagotto_ir::{BinaryOp, Block, Graph, Node, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Evaluator, Word};

/// Older facts about one value are seldom in force, and looking at all would be quadratic.
const FACTS_SEARCHED: usize = 8;

#[derive(Clone, Copy)]
struct Link {
    parent: Block,
    jump: Block,
    depth: u32,
    frequency: f32,
}

pub struct Facts {
    blocks: Vec<Link>,
    /// For each value, the constants that it equals in certain blocks.
    known: Vec<SmallVec<(Block, Word), 1>>,
    /// How often a condition is true, where a profile has said.
    pub probabilities: FxHashMap<Value, f32>,
}

impl Facts {
    pub fn new() -> Facts {
        let entry = Link { parent: Graph::ENTRY, jump: Graph::ENTRY, depth: 0, frequency: 1.0 };
        Facts { blocks: vec![entry], known: Vec::new(), probabilities: FxHashMap::default() }
    }

    fn link(&self, block: Block) -> Link {
        self.blocks[block.index()]
    }

    pub fn add_block(&mut self, parent: Block, frequency: f32) {
        let above = self.link(parent);
        let far = self.link(above.jump);
        let is_even = above.depth - far.depth == far.depth - self.link(far.jump).depth;
        self.blocks.push(Link {
            parent,
            jump: if is_even { far.jump } else { parent },
            depth: above.depth + 1,
            frequency,
        });
    }

    pub fn dominator(&self, block: Block) -> Block {
        self.link(block).parent
    }

    pub fn frequency(&self, block: Block) -> f32 {
        self.link(block).frequency
    }

    pub fn limit_frequency(&mut self, block: Block, limit: f32) {
        self.blocks[block.index()].frequency = self.frequency(block).min(limit);
    }

    fn ancestor(&self, mut block: Block, depth: u32) -> Block {
        while let link = self.link(block)
            && link.depth > depth
        {
            block = if self.link(link.jump).depth >= depth { link.jump } else { link.parent };
        }
        block
    }

    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        let depth = self.link(a).depth.min(self.link(b).depth);
        let (mut a, mut b) = (self.ancestor(a, depth), self.ancestor(b, depth));
        while a != b {
            let (left, right) = (self.link(a), self.link(b));
            (a, b) = if left.jump == right.jump {
                (left.parent, right.parent)
            } else {
                (left.jump, right.jump)
            };
        }
        a
    }

    /// The constant that `word` is known to be in `block`, or else the word.
    #[inline]
    pub fn resolve(&self, word: Word, block: Block) -> Word {
        let Word::Value(value) = word else { return word };
        let facts = self.known.get(value.index()).into_iter().flatten().rev().take(FACTS_SEARCHED);
        let mut in_force =
            facts.filter(|&&(from, _)| self.ancestor(block, self.link(from).depth) == from);
        in_force.next().map_or(word, |&(_, constant)| constant)
    }

    fn add(&mut self, value: Value, constant: Word, block: Block) {
        if self.known.len() <= value.index() {
            self.known.resize(value.index() + 1, SmallVec::new());
        }
        self.known[value.index()].push((block, constant));
    }
}

impl Evaluator<'_> {
    pub(super) fn learn(&mut self, condition: Value, holds: bool, block: Block) {
        self.facts.add(condition, Word::Const(holds.into()), block);
        if let Node::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) =
            self.output.graph[condition]
            && holds == (op == BinaryOp::Eq)
            && let constant @ (Word::Const(_) | Word::Pointer(_)) = self.word(right)
        {
            self.facts.add(left, constant, block);
        }
    }
}
