//! Moves the objects out of sparse blocks, after a full marking.
//!
//! A block serves one size class while any object in it lives, so a program whose object sizes
//! drift would otherwise hold ever more nearly empty blocks. Updating the slots costs a second
//! walk over the live heap, so the pass runs only when it frees a good part of it.

use std::ops::Range;
use std::ptr;

use crate::block::{BLOCK_BYTES, Block, Role, mark};
use crate::layout::{CLASS_COUNT, cell_bytes};
use crate::object::WHOLE;
use crate::registry::Associations;
use crate::space::Space;
use crate::tracer::Pass;
use crate::{Ref, Tracer};

const SPARSE_BYTES: usize = BLOCK_BYTES / 4;
/// Compaction needs this many sparse blocks, and a quarter of all blocks to be sparse.
const MIN_SPARSE_BLOCKS: usize = 64;

/// Where a marked object is now.
#[inline]
pub fn forwarded(object: Ref) -> Ref {
    if !Block::containing(object.cell()).info().evacuated.get() {
        return object;
    }
    // SAFETY: evacuation left the new address in the header of each of the block's objects.
    unsafe { (object.cell() as *const Ref).read() }
}

/// Compacts if that is worthwhile, or moves all it can if `everything`. Returns how many blocks
/// it emptied. Until they are swept, [`forwarded`] updates references from outside the heap.
pub fn compact(space: &mut Space, everything: bool) -> usize {
    let mut sources = choose_sources(space, everything);
    let mut targets = [const { 0..0 }; CLASS_COUNT];
    sources.retain(|&(block, class)| evacuate(block, class, &mut targets[class], space));
    if !sources.is_empty() {
        let associations = Associations::default();
        let mut tracer = Tracer::new(Pass::Update, false, Vec::new(), space, &associations);
        for block in space.head_blocks() {
            block.marked_objects().for_each(|object| tracer.trace(object, WHOLE));
        }
    }
    sources.len()
}

fn choose_sources(space: &Space, everything: bool) -> Vec<(Block, usize)> {
    let (mut sources, mut occupied) = (Vec::new(), 0);
    for block in space.head_blocks() {
        let Role::Small { class } = block.info().role.get() else { continue };
        let live = block.count_marks() * block.info().cell_bytes.get();
        occupied += usize::from(live > 0);
        if live > 0 && !block.info().pinned.get() && (everything || live <= SPARSE_BYTES) {
            sources.push((block, class.into()));
        }
    }
    if !everything && sources.len() < MIN_SPARSE_BLOCKS.max(occupied / 4) {
        sources.clear();
    }
    sources
}

/// Moves all of a block's objects to `target` and beyond, or none if there is no room.
fn evacuate(block: Block, class: usize, target: &mut Range<usize>, space: &mut Space) -> bool {
    let bytes = cell_bytes(class);
    let mut overflow = 0..0;
    if block.count_marks() * bytes > target.len() {
        let Some(next) = space.take_small(class) else { return false };
        overflow = next.start()..next.cells_end();
    }
    for object in block.marked_objects() {
        if target.start == target.end {
            *target = overflow.clone();
        }
        let cell = target.start;
        target.start += bytes;
        mark(cell);
        // SAFETY: both are whole cells of this class, in different blocks, and the target is free.
        unsafe {
            ptr::copy_nonoverlapping(object.cell() as *const u8, cell as *mut u8, bytes);
            (object.cell() as *mut Ref).write(Ref::from_cell(cell));
        }
    }
    block.clear_marks();
    block.info().evacuated.set(true);
    true
}
