//! The card table, which tells a minor collection where old objects may refer to young ones.
//!
//! A store knows only its slot's address, so the table is indexed by the address's middle bits and
//! any address may be marked. The collector never searches the table: it looks up the cards of the
//! blocks in use. Cards of other addresses stay dirty, and do no harm.

use std::ops::Range;

use crate::block::{BLOCK_BYTES, Block, next_marked};
use crate::layout::{CARD_MASK, CARD_SHIFT};
use crate::platform::Mapping;
use crate::space::Space;
use crate::{Ref, Tracer};

const CARD_BYTES: usize = 1 << CARD_SHIFT;

/// The cards of so many bytes fill a cache line. Cards are small because young objects are made
/// between old ones, and a store to one has its neighbours traced again.
const STRETCH_BYTES: usize = 64 * CARD_BYTES;

pub struct Cards {
    table: Mapping,
    dirty: Vec<Stretch>,
}

struct Stretch {
    start: usize,
    head: Block,
    /// One bit for each card.
    cards: u64,
}

impl Cards {
    pub fn new() -> Cards {
        let table = Mapping::new(CARD_MASK + 1).expect("no address space is left for a heap");
        Cards { table, dirty: Vec::new() }
    }

    pub fn address(&self) -> usize {
        self.table.range().start
    }

    /// Notes the dirty cards of all blocks, and only then cleans them, as blocks may share cards.
    pub fn clean(&mut self, space: &Space) {
        let table = self.address();
        let line = |start: usize| (table + ((start >> CARD_SHIFT) & CARD_MASK)) as *mut [u64; 8];
        self.dirty.clear();
        let mut note = |start, head| {
            // SAFETY: a stretch's 64 cards are aligned within the table, and the world is stopped.
            let words = unsafe { line(start).read() };
            if words.iter().fold(0, |any, word| any | word) != 0 {
                // Each byte is 0 or 1; the product gathers the eight of them in its top byte.
                let gather = |word: u64| (word.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
                let cards = u64::from_le_bytes(words.map(gather));
                self.dirty.push(Stretch { start, head, cards });
            }
        };
        space.for_each_block(|start, head| {
            (start..start + BLOCK_BYTES).step_by(STRETCH_BYTES).for_each(|start| note(start, head));
        });
        for stretch in &self.dirty {
            // SAFETY: as above.
            unsafe { line(stretch.start).write([0; 8]) };
        }
    }

    /// Traces the old objects on the cards that `clean` found dirty, and returns the bytes covered.
    pub fn trace(&self, tracer: &mut Tracer) -> usize {
        let mut bytes = 0;
        for stretch in self.dirty.iter().filter(|it| it.head.info().survivors.get() > 0) {
            let mut cards = stretch.cards;
            while cards != 0 {
                let first = cards.trailing_zeros() as usize;
                let count = (cards >> first).trailing_ones() as usize;
                cards &= !(u64::MAX >> (64 - count) << first);
                let start = stretch.start + first * CARD_BYTES;
                trace_marked(stretch.head, start..start + count * CARD_BYTES, tracer);
                bytes += count * CARD_BYTES;
            }
        }
        bytes
    }
}

fn trace_marked(head: Block, dirty: Range<usize>, tracer: &mut Tracer) {
    // A large object's only cell starts in its head block; what follows has no marks to consult.
    let (cell_bytes, end) =
        (head.info().cell_bytes.get(), dirty.end.min(head.start() + BLOCK_BYTES));
    let mut cell = next_marked(head.cell_at(dirty.start), end);
    while cell < end {
        let object = Ref::from_cell(cell);
        let payload = object.address();
        tracer.trace(object, dirty.start.saturating_sub(payload)..dirty.end - payload);
        cell = if cell + cell_bytes < end { next_marked(cell + cell_bytes, end) } else { end };
    }
}
