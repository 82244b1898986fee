//! Blocks, and the side tables that describe them.
//!
//! The heap is made of aligned chunks, so masking an object's address finds its tables:
//!
//! ```text
//! | marks | previous marks | an Info per block | block | block | ... |
//! ```
//!
//! A block holds cells of one size class, or part of a large object. A cell holds an object if it
//! is marked, or if allocation has passed over it since the last collection, so no table of object
//! starts is kept.

use std::cell::Cell;
use std::ops::Range;

use crate::Ref;
use crate::layout::cell_bytes;

pub const BLOCK_BYTES: usize = 32 << 10;
pub const CHUNK_BYTES: usize = BLOCK_BYTES * u128::BITS as usize;
/// The blocks at the start of a chunk that its tables take up.
pub const TABLE_BLOCKS: usize = 5;

/// One bit stands for eight bytes.
const BYTES_PER_MARK_WORD: usize = 64 * 8;
const BITMAP_BYTES: usize = CHUNK_BYTES / 64;
const MARKS: usize = 0;
const PREVIOUS_MARKS: usize = BITMAP_BYTES;
const INFOS: usize = 2 * BITMAP_BYTES;
const _: () = assert!(INFOS + 128 * size_of::<Info>() <= TABLE_BLOCKS * BLOCK_BYTES);

type Bitmap = [Cell<u64>; BLOCK_BYTES / BYTES_PER_MARK_WORD];

/// The address of a block in a mapped chunk. Its tables are written by the one mutator that
/// allocates in it, or under the collector's lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Block(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// Zero, like the tables of a new chunk.
    Free = 0,
    Small {
        class: u8,
    },
    /// The first block of a large object.
    Large,
    /// A later block of a large object.
    Tail {
        blocks_back: u8,
    },
}

pub struct Info {
    pub role: Cell<Role>,
    /// The size of each cell, or of the large object.
    pub cell_bytes: Cell<usize>,
    /// The marked objects, as of the last sweep.
    pub survivors: Cell<u16>,
    /// The offsets that allocation has passed over since the last collection.
    fresh: Cell<(u16, u16)>,
    /// Holds an object that must not move in the current full collection.
    pub pinned: Cell<bool>,
    /// Its objects have moved, and their headers hold the new addresses.
    pub evacuated: Cell<bool>,
}

#[inline(always)]
fn mark_bit(bitmap: usize, cell: usize) -> (&'static Cell<u64>, u64) {
    let offset = cell % CHUNK_BYTES;
    let word = cell - offset + bitmap + offset / BYTES_PER_MARK_WORD * 8;
    // SAFETY: cells lie in mapped chunks, and marks change only while the world is stopped.
    (unsafe { &*(word as *const Cell<u64>) }, 1 << (offset / 8 % 64))
}

#[inline(always)]
pub fn is_marked(cell: usize) -> bool {
    let (word, bit) = mark_bit(MARKS, cell);
    word.get() & bit != 0
}

/// Marks a cell, and says whether that is new.
#[inline(always)]
pub fn mark(cell: usize) -> bool {
    let (word, bit) = mark_bit(MARKS, cell);
    let before = word.get();
    word.set(before | bit);
    before & bit == 0
}

/// The first marked cell from `cell` on, or `end`.
#[inline]
pub fn next_marked(cell: usize, end: usize) -> usize {
    let (word, bit) = mark_bit(MARKS, cell);
    let mut bits = word.get() & !(bit - 1);
    let mut base = cell - cell % BYTES_PER_MARK_WORD;
    while bits == 0 {
        base += BYTES_PER_MARK_WORD;
        if base >= end {
            return end;
        }
        bits = mark_bit(MARKS, base).0.get();
    }
    end.min(base + bits.trailing_zeros() as usize * 8)
}

/// The positions of the set bits, lowest first.
#[inline]
pub fn set_bits(mut bits: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}

impl Block {
    #[inline(always)]
    pub fn containing(address: usize) -> Block {
        Block(address - address % BLOCK_BYTES)
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.0
    }

    /// The end of the last whole cell of a small block.
    pub fn cells_end(self) -> usize {
        self.0 + BLOCK_BYTES - (BLOCK_BYTES as u32 % self.info().cell_bytes.get() as u32) as usize
    }

    #[inline(always)]
    pub fn info(self) -> &'static Info {
        let offset = self.0 % CHUNK_BYTES;
        let info = self.0 - offset + INFOS + offset / BLOCK_BYTES * size_of::<Info>();
        // SAFETY: the chunk is mapped while its blocks are known, and zeroes are a valid `Info`.
        unsafe { &*(info as *const Info) }
    }

    pub fn assign(self, role: Role, cell_bytes: usize) {
        let info = self.info();
        info.role.set(role);
        info.cell_bytes.set(cell_bytes);
        info.survivors.set(0);
        info.fresh.set((0, 0));
        info.pinned.set(false);
        info.evacuated.set(false);
    }

    pub fn assign_class(self, class: usize) {
        self.assign(Role::Small { class: class as u8 }, cell_bytes(class));
    }

    /// The block that describes this one's objects: itself, or the first of its large object.
    pub fn head(self) -> Block {
        match self.info().role.get() {
            Role::Tail { blocks_back } => Block(self.0 - usize::from(blocks_back) * BLOCK_BYTES),
            _ => self,
        }
    }

    /// The addresses that allocation has passed over since the last collection.
    pub fn fresh(self) -> Range<usize> {
        let (start, end) = self.info().fresh.get();
        self.0 + usize::from(start)..self.0 + usize::from(end)
    }

    pub fn set_fresh(self, range: Range<usize>) {
        self.info().fresh.set(((range.start - self.0) as u16, (range.end - self.0) as u16));
    }

    /// The cell that an address in this head block, or in its large object, falls into.
    pub fn cell_at(self, address: usize) -> usize {
        match self.info().role.get() {
            Role::Small { .. } => {
                let offset = (address - self.0) as u32;
                address - (offset % self.info().cell_bytes.get() as u32) as usize
            }
            _ => self.0,
        }
    }

    /// Whether a cell of a small block held an object when the collection began.
    pub fn holds_object(self, cell: usize, full: bool) -> bool {
        let (word, bit) = mark_bit(if full { PREVIOUS_MARKS } else { MARKS }, cell);
        word.get() & bit != 0 || self.fresh().contains(&cell)
    }

    /// Forgets marks and pins. The old marks are kept aside, because conservative words are met
    /// throughout marking and must still tell objects from free cells.
    pub fn begin_full_collection(self) {
        for (mark, previous) in self.bitmap(MARKS).iter().zip(self.bitmap(PREVIOUS_MARKS)) {
            previous.set(mark.take());
        }
        self.info().survivors.set(0);
        self.info().pinned.set(false);
    }

    pub fn clear_marks(self) {
        self.bitmap(MARKS).iter().for_each(|word| word.set(0));
    }

    pub fn count_marks(self) -> usize {
        let marks = self.bitmap(MARKS);
        if marks.iter().fold(0, |any, word| any | word.get()) == 0 {
            return 0;
        }
        marks.iter().map(|word| word.get().count_ones() as usize).sum()
    }

    pub fn marked_objects(self) -> impl Iterator<Item = Ref> {
        self.bitmap(MARKS).iter().enumerate().flat_map(move |(index, word)| {
            let base = self.0 + index * BYTES_PER_MARK_WORD;
            set_bits(word.get().into()).map(move |bit| Ref::from_cell(base + bit * 8))
        })
    }

    fn bitmap(self, which: usize) -> &'static Bitmap {
        let first: *const Cell<u64> = mark_bit(which, self.0).0;
        // SAFETY: a block's words are contiguous in its chunk's bitmap.
        unsafe { &*(first as usize as *const Bitmap) }
    }
}
