//! What generated code needs to allocate, take the write barrier and poll without a call.
//!
//! Offsets are in bytes from the start of a [`Mutator`].
//!
//! ```text
//! allocate:  cell = [cursor]; next = cell + cell_bytes(class)
//!            if next > [limit] { cell = allocate_slow(class) } else { [cursor] = next }
//!            [cell] = header; object = cell + HEADER_BYTES
//! barrier:   card_table[slot as u32 >> CARD_SHIFT] = 1u8
//! poll:      if sp < [STACK_LIMIT] { slow path }                (unsigned)
//! ```

use std::mem::offset_of;

use crate::Mutator;
use crate::allocate::Bump;
use crate::block::BLOCK_BYTES;

pub const HEADER_BYTES: usize = 8;

pub const CARD_SHIFT: usize = 7;
/// Only addresses a multiple of 4 GB apart share a card.
pub const CARD_MASK: usize = u32::MAX as usize >> CARD_SHIFT;

/// The offset of the word that polls compare the stack pointer with.
pub const STACK_LIMIT: usize = offset_of!(Mutator, poll_word);
/// The stack that is left when the stack pointer reaches the limit.
pub const STACK_MARGIN: usize = 64 << 10;

/// Up to this size there is a class for each multiple of 8.
pub const MAX_EXACT_CELL: usize = 128;
pub const CLASS_COUNT: usize = 41;
/// Larger payloads have no size class.
pub const MAX_SMALL_PAYLOAD: usize = BLOCK_BYTES / 2 - HEADER_BYTES;

/// Cells of 2 to 16 words fit exactly. Four classes share each doubling from there to a quarter of
/// a block, and the last two hold a third and a half of a block.
const CELL_BYTES: [u16; CLASS_COUNT] = {
    let mut table = [0; CLASS_COUNT];
    let mut words = 2;
    while words <= BLOCK_BYTES / 16 {
        table[class_of_words(words)] = words as u16 * 8;
        words += 1;
    }
    table
};

/// For a payload of so many words, its size class and the size of that class's cells.
pub static CELLS_BY_WORDS: [[u16; 2]; 256] = {
    let (mut table, mut words) = ([[0; 2]; 256], 0);
    while words < table.len() {
        let class = class_of_words(1 + words);
        table[words] = [class as u16, CELL_BYTES[class]];
        words += 1;
    }
    table
};

/// The offsets of a size class's cursor and limit.
pub const fn bump_offsets(class: usize) -> (usize, usize) {
    let bump = offset_of!(Mutator, bumps) + class * size_of::<Bump>();
    (bump + offset_of!(Bump, cursor), bump + offset_of!(Bump, limit))
}

#[inline(always)]
pub const fn size_class(payload_bytes: usize) -> Option<usize> {
    if payload_bytes > MAX_SMALL_PAYLOAD {
        return None;
    }
    Some(class_of_words((payload_bytes + HEADER_BYTES).div_ceil(8)))
}

/// The size of a class's cells, header included.
#[inline(always)]
pub const fn cell_bytes(class: usize) -> usize {
    CELL_BYTES[class] as usize
}

#[inline(always)]
const fn class_of_words(words: usize) -> usize {
    if words <= MAX_EXACT_CELL / 8 {
        words.saturating_sub(2)
    } else if words <= BLOCK_BYTES / 4 / 8 {
        let step = (words - 1).ilog2() as usize - 2;
        3 + step * 4 + ((words - 1) >> step)
    } else if words <= BLOCK_BYTES / 3 / 8 {
        CLASS_COUNT - 2
    } else {
        CLASS_COUNT - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_payload_gets_the_smallest_cell_that_holds_it() {
        assert!(CELL_BYTES.is_sorted_by(|a, b| a < b));
        for payload in 0..=MAX_SMALL_PAYLOAD {
            let smallest = (0..CLASS_COUNT).find(|&c| cell_bytes(c) >= payload + HEADER_BYTES);
            assert_eq!(size_class(payload), smallest);
        }
        assert_eq!(size_class(MAX_SMALL_PAYLOAD + 1), None);
        assert_eq!(size_class(usize::MAX), None);
    }
}
