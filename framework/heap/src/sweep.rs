//! Sorts blocks by how full marking left them, and hands the roomy ones to mutators.
//!
//! A sweep reads only mark bits. The free cells are found later, by allocation.

use std::mem;
use std::ops::Range;

use crate::block::{BLOCK_BYTES, Block, Role, is_marked};
use crate::layout::CLASS_COUNT;
use crate::space::{Space, Taken};

/// The byte that fills freed cells under [`Config::stress`](crate::Config::stress). Eight of them
/// are not a valid address.
pub const POISON: u8 = 0xDB;

/// A block with less room is not worth allocating in: its runs of free cells are short.
const MIN_FREE_BYTES: usize = BLOCK_BYTES / 4;
/// A minor collection asks for more. Objects that are made together then lie together, and stores
/// to them dirty the cards of few old ones.
const MIN_FREE_BYTES_IF_MINOR: usize = BLOCK_BYTES / 32 * 31;

pub struct Blocks {
    pub space: Space,
    /// The size of the old objects.
    pub live_bytes: usize,
    /// The room between them that waits for a full collection to be used again.
    pub stranded_bytes: usize,
    /// The blocks that may hold young objects.
    touched: Vec<Block>,
    /// By class, the untouched blocks with room between their old objects.
    roomy: [Vec<Block>; CLASS_COUNT],
    /// By class, the touched blocks that a mutator gave back before filling them.
    unfinished: [Vec<Block>; CLASS_COUNT],
    stress: bool,
}

impl Blocks {
    pub fn new(stress: bool) -> Blocks {
        Blocks {
            space: Space::default(),
            live_bytes: 0,
            stranded_bytes: 0,
            touched: Vec::new(),
            roomy: [const { Vec::new() }; CLASS_COUNT],
            unfinished: [const { Vec::new() }; CLASS_COUNT],
            stress,
        }
    }

    /// A block to allocate in, from the end of its fresh range on.
    pub fn take_small(&mut self, class: usize) -> Option<Block> {
        if let Some(block) = self.unfinished[class].pop() {
            return Some(block);
        }
        let block = self.roomy[class].pop().or_else(|| self.space.take_small(class))?;
        self.touched.push(block);
        Some(block)
    }

    pub fn give_back(&mut self, class: usize, block: Block) {
        self.unfinished[class].push(block);
    }

    pub fn take_large(&mut self, bytes: usize) -> Option<Taken> {
        let taken = self.space.take_large(bytes)?;
        self.touched.push(taken.block);
        Some(taken)
    }

    pub fn begin_full_collection(&mut self) {
        self.space.head_blocks().for_each(Block::begin_full_collection);
        self.roomy.iter_mut().for_each(Vec::clear);
        (self.live_bytes, self.stranded_bytes) = (0, 0);
    }

    pub fn sweep(&mut self, full: bool) {
        self.unfinished.iter_mut().for_each(Vec::clear);
        let mut blocks = mem::take(&mut self.touched);
        if full {
            blocks.clear();
            blocks.extend(self.space.head_blocks());
        }
        // Backwards, so that the first block to be swept is the first to be taken again.
        for block in blocks.drain(..).rev() {
            match block.info().role.get() {
                Role::Small { class } => self.sweep_small(block, class.into(), full),
                _ => self.sweep_large(block),
            }
        }
        self.touched = blocks;
    }

    fn sweep_small(&mut self, block: Block, class: usize, full: bool) {
        let info = block.info();
        let (survivors, cell_bytes) = (block.count_marks(), info.cell_bytes.get());
        let before = usize::from(info.survivors.replace(survivors as u16));
        self.live_bytes += (survivors - before) * cell_bytes;

        if self.stress {
            poison_dead_cells(block, full);
            // Going on from where allocation stopped leaves the poison in place for longer.
            let stopped = block.fresh().end;
            if stopped > block.start() && stopped < block.cells_end() && !info.evacuated.get() {
                block.set_fresh(stopped..stopped);
                return self.roomy[class].push(block);
            }
        }
        block.set_fresh(block.start()..block.start());
        let free_bytes = block.cells_end() - block.start() - survivors * cell_bytes;
        if survivors == 0 {
            self.space.free(block);
        } else if free_bytes >= if full { MIN_FREE_BYTES } else { MIN_FREE_BYTES_IF_MINOR } {
            self.roomy[class].push(block);
        } else if free_bytes >= MIN_FREE_BYTES {
            self.stranded_bytes += free_bytes;
        }
    }

    fn sweep_large(&mut self, block: Block) {
        let bytes = block.info().cell_bytes.get();
        if is_marked(block.start()) {
            block.info().survivors.set(1);
            self.live_bytes += bytes.next_multiple_of(BLOCK_BYTES);
        } else {
            if self.stress {
                poison(block.start()..block.start() + bytes.min(BLOCK_BYTES));
            }
            self.space.free(block);
        }
    }
}

fn poison_dead_cells(block: Block, full: bool) {
    let bytes = block.info().cell_bytes.get();
    let cells = if full { block.start()..block.cells_end() } else { block.fresh() };
    for cell in cells.step_by(bytes) {
        if !is_marked(cell) && block.holds_object(cell, full) {
            poison(cell..cell + bytes);
        }
    }
}

fn poison(dead: Range<usize>) {
    // SAFETY: the range is part of an object that has just died.
    unsafe { (dead.start as *mut u8).write_bytes(POISON, dead.len()) };
}
