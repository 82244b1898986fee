//! What the branches taken so far prove, and what immutable memory has been read.
//!
//! A fact is recorded for the block that a branch leads to, and holds in all that it dominates.
//! The dominator tree grows a leaf at a time, with jump pointers for logarithmic ancestor queries.

use lagotto_ir::{Alias, BinaryOp, Block, Graph, Node, Place, Value, Width};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Evaluator, Word, ZERO};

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
    /// What immutable places hold in certain blocks, by their base and offset.
    loaded: FxHashMap<(Value, i32, Width), SmallVec<(Block, Word), 1>>,
    /// How often a condition is true, where a profile has said.
    pub probabilities: FxHashMap<Value, f32>,
}

/// What a callee is told of an argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Knowledge {
    Nothing,
    NotZero,
    /// The address of an object whose first word is immutable and is this, such as its class.
    Head(Word),
    Constant(Word),
}

fn head_of(base: Value) -> Place {
    Place { base, offset: 0, width: Width::Word, alias: Alias::Immutable }
}

impl Facts {
    pub fn new() -> Facts {
        let entry = Link { parent: Graph::ENTRY, jump: Graph::ENTRY, depth: 0, frequency: 1.0 };
        let (known, loaded, probabilities) = Default::default();
        Facts { blocks: vec![entry], known, loaded, probabilities }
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

    pub fn set_frequency(&mut self, block: Block, frequency: f32) {
        self.blocks[block.index()].frequency = frequency;
    }

    pub fn limit_frequency(&mut self, block: Block, limit: f32) {
        self.set_frequency(block, self.frequency(block).min(limit));
    }

    fn ancestor(&self, mut block: Block, depth: u32) -> Block {
        while let link = self.link(block)
            && link.depth > depth
        {
            block = if self.link(link.jump).depth >= depth { link.jump } else { link.parent };
        }
        block
    }

    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        self.ancestor(lower, self.link(upper).depth) == upper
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
        match self.known.get(value.index()) {
            Some(facts) if !facts.is_empty() => self.in_force(facts, block).unwrap_or(word),
            _ => word,
        }
    }

    fn in_force(&self, facts: &[(Block, Word)], block: Block) -> Option<Word> {
        let mut recent = facts.iter().rev().take(FACTS_SEARCHED);
        recent.find(|it| self.dominates(it.0, block)).map(|it| it.1)
    }

    pub fn note_load(&mut self, place: Place, word: Word, block: Block) {
        self.loaded.entry((place.base, place.offset, place.width)).or_default().push((block, word));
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
            && let constant @ (Word::Const(_) | Word::Pointer(_)) = self.word(right)
        {
            if holds == (op == BinaryOp::Eq) {
                self.facts.add(left, constant, block);
            } else {
                let opposite = self.output.graph.not(condition);
                self.facts.add(opposite, Word::Const((!holds).into()), block);
            }
        }
    }

    /// What an immutable place is known to hold in `block`.
    pub(super) fn loaded(&self, place: Place, block: Block) -> Option<Word> {
        // A field that is left zero may be filled in later.
        if let Node::Allocate(object) = &self.output.graph[place.base]
            && let Some(&(.., value)) =
                object.fields.iter().find(|it| (it.0, it.1) == (place.offset, place.width))
            && let Some(word @ 1..) = self.output.graph.constant_of(value)
            && place.width.extend(word) == word
        {
            return Some(self.word(value));
        }
        let facts = self.facts.loaded.get(&(place.base, place.offset, place.width))?;
        Some(self.facts.resolve(self.facts.in_force(facts, block)?, block))
    }

    pub(super) fn knowledge(&mut self, word: Word, block: Block) -> Knowledge {
        let Word::Value(value) = word else { return Knowledge::Constant(word) };
        if let Some(head @ Word::Pointer(_)) = self.loaded(head_of(value), block) {
            return Knowledge::Head(head);
        }
        let is_zero = self.is_zero(value);
        if self.facts.resolve(self.word(is_zero), block) == ZERO {
            Knowledge::NotZero
        } else {
            Knowledge::Nothing
        }
    }

    /// A new parameter of `block` of which so much is known, or the constant.
    pub(super) fn parameter_with(&mut self, knowledge: Knowledge, block: Block) -> Word {
        if let Knowledge::Constant(word) = knowledge {
            return word;
        }
        let parameter = self.output.graph.add_parameter(block);
        if knowledge != Knowledge::Nothing {
            let is_zero = self.is_zero(parameter);
            self.learn(is_zero, false, block);
        }
        if let Knowledge::Head(head) = knowledge {
            self.facts.note_load(head_of(parameter), head, block);
        }
        Word::Value(parameter)
    }

    fn is_zero(&mut self, value: Value) -> Value {
        self.output.graph.binary_constant(BinaryOp::Eq, value, 0)
    }
}
