//! Finds where each variable dies.

use fixedbitset::FixedBitSet;
use lagotto::Label;
use smallvec::SmallVec;

use crate::nodes::control::ENTRY;

/// What one block does with the variables, by their numbers.
#[derive(Default)]
pub struct Usage {
    /// Those that it reads before writing them.
    live: FixedBitSet,
    written: FixedBitSet,
    pub successors: SmallVec<Label, 2>,
    pub handlers: SmallVec<Label, 2>,
}

impl Usage {
    pub fn read(&mut self, variable: usize) {
        if !self.written.contains(variable) {
            self.live.grow_and_insert(variable);
        }
    }

    pub fn write(&mut self, variable: usize) {
        self.written.grow_and_insert(variable);
    }
}

/// For each block, the variables that may be set when it starts but are not read from there on.
pub fn dead_variables(mut blocks: Vec<Usage>, parameters: usize) -> Vec<FixedBitSet> {
    let mut dead = vec![FixedBitSet::new(); blocks.len()];
    if blocks.iter().all(|it| it.successors.is_empty() && it.handlers.is_empty()) {
        return dead;
    }
    let (mut has_changed, mut live) = (true, FixedBitSet::new());
    while std::mem::take(&mut has_changed) {
        for index in (0..blocks.len()).rev() {
            let block = &blocks[index];
            live.clear();
            block.successors.iter().for_each(|it| live.union_with(&blocks[it.0 as usize].live));
            live.difference_with(&block.written);
            block.handlers.iter().for_each(|it| live.union_with(&blocks[it.0 as usize].live));
            has_changed |= !live.is_subset(&block.live);
            blocks[index].live.union_with(&live);
        }
    }
    (0..parameters).for_each(|it| blocks[ENTRY.0 as usize].write(it));
    for block in &blocks {
        for next in block.successors.iter().chain(&block.handlers) {
            dead[next.0 as usize].union_with(&block.live);
            dead[next.0 as usize].union_with(&block.written);
        }
    }
    dead.iter_mut().zip(&blocks).for_each(|(dead, block)| dead.difference_with(&block.live));
    dead
}
