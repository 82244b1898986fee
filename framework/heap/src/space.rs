//! The heap's address space: hands out blocks, takes them back, and finds the object at an address.

use std::ops::Range;

use crate::Ref;
use crate::block::{BLOCK_BYTES, Block, CHUNK_BYTES, Role, TABLE_BLOCKS, set_bits};
use crate::platform::{self, Mapping};

const USABLE: u128 = u128::MAX << TABLE_BLOCKS;
const TABLE_BYTES: usize = TABLE_BLOCKS * BLOCK_BYTES;
/// An object of more blocks, about half a chunk, is *huge* and gets a mapping of its own.
const MAX_SHARED_BLOCKS: usize = USABLE.count_ones() as usize / 2;
/// A heap of up to this many chunks is small: it uses small pages and keeps no reserve.
const SMALL_HEAP_CHUNKS: usize = 2;
const MAX_SPARE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Space {
    /// Highest address first, which is roughly oldest first.
    chunks: Vec<Chunk>,
    /// No earlier chunk has a free block.
    first_free: usize,
    /// Lets small allocation go on for a while when the system refuses more address space.
    reserve: Option<Chunk>,
    /// The mappings of dead huge objects. One of the same size often follows, and fresh pages
    /// would cost more than filling it does.
    spare: Vec<Mapping>,
}

struct Chunk {
    memory: Mapping,
    /// Holds one object, which starts in the first block after the tables.
    huge: bool,
    /// One bit for each block.
    free: u128,
    /// The blocks that take up memory, and may not be zero.
    resident: u128,
}

/// A run of blocks that was just handed out.
pub struct Taken {
    pub block: Block,
    pub is_zeroed: bool,
}

fn run_mask(first: usize, blocks: usize) -> u128 {
    (u128::MAX >> (128 - blocks)) << first
}

impl Chunk {
    fn map(huge_pages: bool) -> Option<Chunk> {
        let memory = Mapping::aligned(CHUNK_BYTES, CHUNK_BYTES)?;
        memory.use_huge_pages(huge_pages);
        Some(Chunk { memory, huge: false, free: USABLE, resident: 0 })
    }

    fn block(&self, index: usize) -> Block {
        Block::containing(self.memory.range().start + index * BLOCK_BYTES)
    }

    fn take(&mut self, blocks: usize) -> Option<Taken> {
        // A bit stays set in `starts` while `length` free blocks begin there.
        let (mut starts, mut length) = (self.free, 1);
        while length < blocks {
            let step = length.min(blocks - length);
            starts &= starts >> step;
            length += step;
        }
        let first = set_bits(starts).next()?;
        let mask = run_mask(first, blocks);
        let is_zeroed = self.resident & mask == 0;
        self.free &= !mask;
        self.resident |= mask;
        Some(Taken { block: self.block(first), is_zeroed })
    }

    fn discard_free_blocks(&mut self) {
        let mut idle = self.free & self.resident;
        if idle != 0 {
            // Or the kernel would fill the holes again.
            self.memory.use_huge_pages(false);
        }
        while let Some(first) = set_bits(idle).next() {
            let blocks = (idle >> first).trailing_ones() as usize;
            let start = self.block(first).start();
            // SAFETY: the blocks are free.
            if unsafe { platform::discard(start..start + blocks * BLOCK_BYTES) } {
                self.resident &= !run_mask(first, blocks);
            }
            idle &= !run_mask(first, blocks);
        }
    }
}

impl Space {
    /// A block for a size class, unless the system is out of address space.
    pub fn take_small(&mut self, class: usize) -> Option<Block> {
        let block = self.take_blocks(1)?.block;
        block.assign_class(class);
        Some(block)
    }

    /// Room for one object of `bytes`, header included.
    pub fn take_large(&mut self, bytes: usize) -> Option<Taken> {
        let blocks = bytes.div_ceil(BLOCK_BYTES);
        let taken = if blocks <= MAX_SHARED_BLOCKS {
            let taken = self.take_blocks(blocks)?;
            for back in 1..blocks {
                let tail = Block::containing(taken.block.start() + back * BLOCK_BYTES);
                tail.assign(Role::Tail { blocks_back: back as u8 }, 0);
            }
            taken
        } else {
            let size = bytes.checked_add(TABLE_BYTES)?.checked_next_multiple_of(BLOCK_BYTES)?;
            let spare = self.spare.extract_if(.., |it| it.range().len() == size).next();
            let (map, is_zeroed) = (|| Mapping::aligned(size, CHUNK_BYTES), spare.is_none());
            let memory = spare.or_else(map).or_else(|| {
                self.shrink(0);
                map()
            })?;
            memory.use_huge_pages(true);
            let index = self.insert(Chunk { memory, huge: true, free: 0, resident: 0 });
            Taken { block: self.chunks[index].block(TABLE_BLOCKS), is_zeroed }
        };
        taken.block.assign(Role::Large, bytes);
        Some(taken)
    }

    /// Frees a small block, or all of a large object. It must have no marks.
    pub fn free(&mut self, block: Block) {
        let index = self.index_of(block.start());
        let chunk = &mut self.chunks[index];
        if chunk.huge {
            self.spare.push(self.chunks.remove(index).memory);
            if self.spare.iter().map(|it| it.range().len()).sum::<usize>() > MAX_SPARE_BYTES {
                self.spare.clear();
            }
        } else {
            let first = block.start() % CHUNK_BYTES / BLOCK_BYTES;
            let blocks = block.info().cell_bytes.get().div_ceil(BLOCK_BYTES);
            (first..first + blocks).for_each(|index| chunk.block(index).assign(Role::Free, 0));
            chunk.free |= run_mask(first, blocks);
        }
        self.first_free = self.first_free.min(index);
    }

    /// Puts the reserve to use, and says whether there was one.
    pub fn spend_reserve(&mut self) -> bool {
        self.reserve.take().map(|chunk| self.insert(chunk)).is_some()
    }

    /// Gives the system back its memory, but for about `keep_bytes` of free blocks.
    pub fn shrink(&mut self, keep_bytes: usize) {
        if self.reserve.is_none() && self.chunks.len() > SMALL_HEAP_CHUNKS {
            let empty = self.chunks.iter().rposition(|chunk| chunk.free == USABLE);
            self.reserve = empty.map(|index| self.chunks.remove(index));
        }
        self.spare.retain(|it| it.range().len() <= keep_bytes);
        let mut kept = 0;
        self.chunks.retain_mut(|chunk| {
            if kept < keep_bytes {
                kept += (chunk.free & chunk.resident).count_ones() as usize * BLOCK_BYTES;
            } else if chunk.free == USABLE {
                return false;
            } else {
                chunk.discard_free_blocks();
            }
            true
        });
        self.first_free = 0;
    }

    /// Every small block in use, and the first block of every large object.
    pub fn head_blocks(&self) -> impl Iterator<Item = Block> {
        self.chunks.iter().flat_map(|chunk| {
            let used = if chunk.huge { 1 << TABLE_BLOCKS } else { USABLE & !chunk.free };
            set_bits(used).map(|index| chunk.block(index)).filter(|&block| block.head() == block)
        })
    }

    /// Calls `f` with the address of every block in use, and with its head block.
    #[inline]
    pub fn for_each_block(&self, mut f: impl FnMut(usize, Block)) {
        for chunk in &self.chunks {
            if chunk.huge {
                let head = chunk.block(TABLE_BLOCKS);
                let object = head.start()..chunk.memory.range().end;
                object.step_by(BLOCK_BYTES).for_each(|start| f(start, head));
            } else {
                for block in set_bits(USABLE & !chunk.free).map(|index| chunk.block(index)) {
                    f(block.start(), block.head());
                }
            }
        }
    }

    /// A range outside which no object lies.
    pub fn bounds(&self) -> Range<usize> {
        match (self.chunks.last(), self.chunks.first()) {
            (Some(low), Some(high)) => low.memory.range().start..high.memory.range().end,
            _ => 0..0,
        }
    }

    /// The object whose cell contains `address`. Meaningful only during a collection.
    pub fn object_at(&self, address: usize, full: bool) -> Option<Ref> {
        let chunk = self.chunks.get(self.index_of(address))?;
        let range = chunk.memory.range();
        if !(range.start + TABLE_BYTES..range.end).contains(&address) {
            return None;
        }
        let block =
            if chunk.huge { chunk.block(TABLE_BLOCKS) } else { Block::containing(address).head() };
        let cell = block.cell_at(address);
        let found = match block.info().role.get() {
            Role::Small { .. } => block.holds_object(cell, full),
            Role::Large => address - cell < block.info().cell_bytes.get(),
            Role::Free | Role::Tail { .. } => false,
        };
        found.then(|| Ref::from_cell(cell))
    }

    /// The memory that blocks take up, whether in use or free.
    pub fn resident_bytes(&self) -> usize {
        let bytes = |chunk: &Chunk| match chunk.huge {
            true => chunk.memory.range().len(),
            false => chunk.resident.count_ones() as usize * BLOCK_BYTES,
        };
        self.chunks.iter().map(bytes).sum()
    }

    /// First fit, so that the nursery comes back to the same warm blocks and later chunks drain.
    fn take_blocks(&mut self, blocks: usize) -> Option<Taken> {
        while self.chunks.get(self.first_free).is_some_and(|chunk| chunk.free == 0) {
            self.first_free += 1;
        }
        if let Some(taken) = self.chunks[self.first_free..].iter_mut().find_map(|c| c.take(blocks))
        {
            return Some(taken);
        }
        let is_small = self.chunks.len() < SMALL_HEAP_CHUNKS;
        if !is_small && self.reserve.is_none() {
            self.reserve = Some(Chunk::map(false)?);
        }
        let index = self.insert(Chunk::map(!is_small)?);
        self.chunks[index].take(blocks)
    }

    fn insert(&mut self, chunk: Chunk) -> usize {
        let index = self.index_of(chunk.memory.range().start);
        self.chunks.insert(index, chunk);
        self.first_free = self.first_free.min(index);
        index
    }

    /// The index of the last chunk in memory that starts at or below `address`.
    fn index_of(&self, address: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.memory.range().start > address)
    }
}
