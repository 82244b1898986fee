//! The operand stack while a block is translated: it holds trees that have not been evaluated.
//!
//! A statement runs before whatever is still on the stack, so those trees are first spilled to
//! temporaries, bottom first. Between blocks, entry `n` of the stack is in temporary `n`.

use lagotto::{Layout, Local};
use lagotto_classfile::Kind;
use smallvec::SmallVec;

use super::liveness::Usage;
use crate::nodes::Operand;
use crate::nodes::control::Statement;
use crate::value::{VOID, Word};

/// A deeper tree is spilled, which bounds the native stack that one frame takes.
const MAX_DEPTH: u8 = 32;

#[derive(Clone)]
pub struct Entry<'a> {
    pub operand: Operand<'a>,
    pub kind: Kind,
    /// The temporaries that it reads.
    temporaries: SmallVec<u16, 4>,
    depth: u8,
    /// How many levels of argument rooms it writes to.
    pub rooms: u8,
}

pub type Entries<'a> = SmallVec<Entry<'a>, 4>;

impl<'a> Entry<'a> {
    pub fn leaf(operand: Operand<'a>, kind: Kind) -> Entry<'a> {
        Entry { operand, kind, temporaries: SmallVec::new(), depth: 0, rooms: 0 }
    }

    pub fn over(operand: Operand<'a>, kind: Kind, children: &[Entry<'a>]) -> Entry<'a> {
        Entry {
            operand,
            kind,
            temporaries: children.iter().flat_map(|it| &it.temporaries).copied().collect(),
            depth: 1 + children.iter().map(|it| it.depth).max().unwrap_or(0),
            rooms: children.iter().map(|it| it.rooms).max().unwrap_or(0),
        }
    }

    pub fn is_tree(&self) -> bool {
        matches!(self.operand, Operand::Node(_))
    }

    fn is_temporary(&self, number: usize) -> bool {
        !self.is_tree() && self.temporaries[..] == [number as u16]
    }
}

/// Numbers the frame's variables in the order in which they are first used.
#[derive(Default)]
pub struct Variables {
    pub all: Vec<Local<Word>>,
    /// By the index of a local variable, and by the number of a temporary.
    numbers: [Vec<Option<usize>>; 2],
}

#[derive(Clone, Copy)]
pub enum Variable {
    Local(u16),
    Temporary(u16),
}

impl Variables {
    pub fn new(layout: &Layout<Word>, parameters: impl Iterator<Item = Kind>) -> Variables {
        let mut variables = Variables::default();
        for (number, kind) in parameters.enumerate() {
            variables.all.push(layout.parameter(number));
            variables.numbers[0].extend([Some(number), None].iter().take(kind.slots()));
        }
        variables
    }

    pub fn number(&mut self, layout: &mut Layout<Word>, variable: Variable) -> usize {
        let (numbers, index) = match variable {
            Variable::Local(index) => (&mut self.numbers[0], usize::from(index)),
            Variable::Temporary(index) => (&mut self.numbers[1], usize::from(index)),
        };
        numbers.resize(numbers.len().max(index + 1), None);
        *numbers[index].get_or_insert_with(|| {
            self.all.push(layout.local());
            self.all.len() - 1
        })
    }
}

pub struct Stack<'a, 't> {
    pub tree: &'t mut super::Tree<'a>,
    pub variables: Variables,
    pub entries: Vec<Entry<'a>>,
    pub statements: Vec<Statement<'a>>,
    pub usage: Usage,
    /// The temporaries that the current instruction's operands read.
    in_hand: SmallVec<u16, 8>,
    /// The temporaries that hold references.
    references: SmallVec<u16, 8>,
    in_use: fixedbitset::FixedBitSet,
}

impl<'a, 't> Stack<'a, 't> {
    pub fn new(tree: &'t mut super::Tree<'a>) -> Self {
        let variables = Variables::new(&tree.layout, tree.method.argument_kinds());
        let (entries, statements, usage, in_hand, references, in_use) = Default::default();
        Stack { tree, variables, entries, statements, usage, in_hand, references, in_use }
    }

    pub fn start_block(&mut self, kinds: &[Kind]) {
        self.entries.clear();
        self.references.clear();
        for (number, &kind) in kinds.iter().enumerate() {
            self.read(Variable::Temporary(number as u16));
            let entry = self.temporary(number as u16, kind);
            self.entries.push(entry);
        }
    }

    pub fn start_instruction(&mut self) {
        self.in_hand.clear();
    }

    pub fn local(&mut self, variable: Variable) -> Local<Word> {
        let number = self.variables.number(&mut self.tree.layout, variable);
        self.variables.all[number]
    }

    pub fn read(&mut self, variable: Variable) -> Operand<'a> {
        self.usage.read(self.variables.number(&mut self.tree.layout, variable));
        Operand::Local(self.local(variable))
    }

    fn assign(&mut self, variable: Variable, value: Operand<'a>) {
        self.usage.write(self.variables.number(&mut self.tree.layout, variable));
        let target = Some(self.local(variable));
        self.statements.push(Statement { value, target });
    }

    fn temporary(&mut self, number: u16, kind: Kind) -> Entry<'a> {
        self.references.retain(|&it| it != number);
        self.references.extend((kind == Kind::Reference).then_some(number));
        let operand = Operand::Local(self.local(Variable::Temporary(number)));
        Entry { temporaries: [number].into(), ..Entry::leaf(operand, kind) }
    }

    pub fn push(&mut self, entry: Entry<'a>) {
        let is_deep = entry.depth > MAX_DEPTH;
        self.entries.push(entry);
        if is_deep {
            self.spill(Entry::is_tree, 0);
        }
    }

    /// The top entries, lowest first.
    pub fn pop(&mut self, count: usize) -> Entries<'a> {
        // Only a subroutine that returns with more than it was given leaves too few.
        let missing = count.saturating_sub(self.entries.len());
        let zeros = std::iter::repeat_n(Entry::leaf(Operand::Constant(VOID), Kind::Int), missing);
        let popped: Entries =
            zeros.chain(self.entries.drain(self.entries.len() + missing - count..)).collect();
        self.in_hand.extend(popped.iter().flat_map(|it| &it.temporaries));
        popped
    }

    /// How many entries below the top `skipped` take up so many slots.
    pub fn count_in(&self, slots: u8, skipped: usize) -> usize {
        let mut left = isize::from(slots);
        let is_inside = |entry: &&Entry| {
            left -= entry.kind.slots() as isize;
            left >= 0
        };
        self.entries.iter().rev().skip(skipped).take_while(is_inside).count()
    }

    /// Notes in `in_use` which temporaries the stack reads.
    fn survey(&mut self) {
        self.in_use.clear();
        for &temporary in self.entries.iter().flat_map(|it| &it.temporaries) {
            self.in_use.grow_and_insert(temporary.into());
        }
    }

    /// Evaluates the entries that are `is_wanted` into free temporaries, from `lowest` up.
    pub fn spill(&mut self, is_wanted: impl Fn(&Entry<'a>) -> bool, lowest: u16) {
        let Some(first) = self.entries.iter().position(&is_wanted) else { return };
        self.survey();
        let mut next = lowest;
        for index in first..self.entries.len() {
            if is_wanted(&self.entries[index]) {
                while self.in_use.contains(next.into()) || self.in_hand.contains(&next) {
                    next += 1;
                }
                self.move_entry(index, next);
                next += 1;
            }
        }
    }

    fn move_entry(&mut self, index: usize, temporary: u16) {
        let Entry { operand, kind, .. } = self.entries[index];
        self.assign(Variable::Temporary(temporary), operand);
        self.entries[index] = self.temporary(temporary, kind);
    }

    /// Evaluates `value` now, after all that is on the stack.
    pub fn emit(&mut self, value: Operand<'a>, local: Option<u16>) {
        let target = local.map(|it| self.local(Variable::Local(it)));
        self.spill(
            |it| it.is_tree() || matches!(it.operand, Operand::Local(read) if Some(read) == target),
            0,
        );
        match local {
            Some(local) => self.assign(Variable::Local(local), value),
            None => self.statements.push(Statement { value, target: None }),
        }
        // A temporary must not keep an object that the program has let go of.
        self.survey();
        for temporary in std::mem::take(&mut self.references) {
            match self.in_use.contains(temporary.into()) {
                true => self.references.push(temporary),
                false => self.assign(Variable::Temporary(temporary), Operand::Constant(VOID)),
            }
        }
    }

    /// Puts the stack as the next blocks expect it, and pops the operands of the jump to them.
    pub fn end_block(&mut self, operands: usize) -> Entries<'a> {
        let kept = self.entries.len().saturating_sub(operands);
        let is_overwritten = |it: u16| {
            usize::from(it) < kept && !self.entries[usize::from(it)].is_temporary(it.into())
        };
        let reads_too_late = |(index, entry): (usize, &Entry)| {
            entry.temporaries.iter().any(|&it| usize::from(it) < index && is_overwritten(it))
        };
        if self.entries.iter().enumerate().any(reads_too_late) {
            self.spill(|it| it.is_tree() || !it.temporaries.is_empty(), kept as u16);
        }
        for index in 0..kept {
            if !self.entries[index].is_temporary(index) {
                self.move_entry(index, index as u16);
            }
        }
        self.pop(operands)
    }
}
