//! Matches each `goto` in a function with its label. A level is one of `Names`.

use std::sync::OnceLock;

use bumpalo::Bump;

use super::scopes::Names;
use super::{Failure, Label, LabelId, Line, Parsing};

#[derive(Default)]
pub(super) struct Labels<'a> {
    /// Those of all open blocks.
    labels: Vec<Definition<'a>>,
    /// How many labels at the end of `labels` wait for `settle`.
    unsettled: usize,
    /// The jumps whose label is yet to come.
    jumps: Vec<Jump<'a>>,
    next_id: u32,
}

/// Where a block's labels and jumps start, and the level outside it.
#[derive(Clone, Copy)]
pub(super) struct BlockStart {
    labels: usize,
    jumps: usize,
    pub level: usize,
}

type Target<'a> = &'a OnceLock<LabelId>;

struct Definition<'a> {
    name: &'a [u8],
    line: Line,
    label: Label,
}

struct Jump<'a> {
    name: &'a [u8],
    line: Line,
    level: usize,
    target: Target<'a>,
}

impl<'a> Labels<'a> {
    pub fn enter_block(&self, level: usize) -> BlockStart {
        BlockStart { labels: self.labels.len(), jumps: self.jumps.len(), level }
    }

    pub fn leave_block(&mut self, arena: &'a Bump, start: BlockStart) -> &'a [Label] {
        self.jumps[start.jumps..].iter_mut().for_each(|jump| jump.level = start.level);
        arena.alloc_slice_fill_iter(self.labels.drain(start.labels..).map(|known| known.label))
    }

    /// Sets `target`, now or when the label comes.
    pub fn jump(&mut self, name: &'a [u8], line: Line, level: usize, target: Target<'a>) {
        match self.labels.iter().find(|known| known.name == name) {
            Some(known) => _ = target.set(known.label.id),
            None => self.jumps.push(Jump { name, line, level, target }),
        }
    }

    pub fn define(&mut self, name: &'a [u8], line: Line, position: usize) {
        let label = Label { id: LabelId(self.next_id), position };
        self.labels.push(Definition { name, line, label });
        self.next_id += 1;
        self.unsettled += 1;
    }

    /// Checks a run of labels, now that their level is known, and gives them their jumps.
    pub fn settle(&mut self, block: BlockStart, level: usize, names: &Names) -> Parsing {
        let first = self.labels.len() - std::mem::take(&mut self.unsettled);
        for (index, new) in self.labels.iter().enumerate().skip(first).rev() {
            let name = new.name.escape_ascii();
            let mut others = self.labels[..first].iter().chain(&self.labels[index + 1..]);
            if let Some(Definition { line, .. }) = others.find(|other| other.name == new.name) {
                reject!("label '{name}' already defined on line {line}");
            }
            for jump in self.jumps.extract_if(block.jumps.., |jump| jump.name == new.name) {
                if jump.level < level {
                    let (line, local) = (jump.line, names.name_at(jump.level).escape_ascii());
                    reject!("<goto {name}> at line {line} jumps into the scope of local '{local}'");
                }
                _ = jump.target.set(new.label.id);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Parsing {
        let Some(&Jump { name, line, .. }) = self.jumps.first() else { return Ok(()) };
        match name {
            b"break" => reject!("break outside loop at line {line}"),
            _ => reject!("no visible label '{}' for <goto> at line {line}", name.escape_ascii()),
        }
    }
}
