//! Loads, stores and allocation, with the fast paths that [`lagotto_heap::layout`] describes.
//!
//! Cranelift folds the additions and shifts of an address into the access. No safepoint lies
//! between an allocation and the stores that fill the object, so those need no barrier.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I8, I64};
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder};
use lagotto_heap::layout::{self, HEADER_BYTES};
use lagotto_ir::{Alias, Object, Place, Value, Width};

use super::Lowering;
use super::arithmetic::integer_type;
use crate::Error;
use crate::classes::Class;
use crate::emit::TRUSTED;

/// An object with more words that no field touches is cleared by a loop.
const MAX_UNROLLED_ZEROS: usize = 32;

impl Lowering<'_> {
    pub(super) fn load(&mut self, place: Place, class: Class) -> ir::Value {
        let Place { base, offset, width, alias } = place;
        let base = self.integer(base);
        if alias == Alias::Volatile {
            let address = self.at.ins().iadd_imm_s(base, i64::from(offset));
            let low = self.at.ins().atomic_load(integer_type(width), TRUSTED, address);
            return self.extend(low, width);
        }
        let ins = self.at.ins();
        match width {
            Width::U32 if class == Class::Single => ins.load(F32, TRUSTED, base, offset),
            Width::Word => ins.load(class.machine_type(), TRUSTED, base, offset),
            Width::I8 => ins.sload8(I64, TRUSTED, base, offset),
            Width::U8 => ins.uload8(I64, TRUSTED, base, offset),
            Width::I16 => ins.sload16(I64, TRUSTED, base, offset),
            Width::U16 => ins.uload16(I64, TRUSTED, base, offset),
            Width::I32 => ins.sload32(TRUSTED, base, offset),
            Width::U32 => ins.uload32(TRUSTED, base, offset),
        }
    }

    pub(super) fn store(&mut self, place: Place, value: Value, barrier: bool) {
        let Place { base, offset, width, alias } = place;
        let base = self.integer(base);
        let address =
            if offset == 0 { base } else { self.at.ins().iadd_imm_s(base, i64::from(offset)) };
        if alias == Alias::Volatile {
            // An exchange orders as a store and a fence do, and costs less.
            let word = self.integer(value);
            let low = self.truncate(word, width);
            self.at.ins().atomic_rmw(integer_type(width), TRUSTED, AtomicRmwOp::Xchg, address, low);
        } else {
            self.store_field(base, offset, width, value);
        }
        if barrier {
            let card = self.at.ins().ushr_imm_s(address, layout::CARD_SHIFT as i64);
            let card = self.at.ins().band_imm_s(card, layout::CARD_MASK as i64);
            let thread = self.thread();
            let cards = self.at.ins().load(I64, TRUSTED, thread, layout::CARDS as i32);
            let (card, dirty) = (self.at.ins().iadd(cards, card), self.at.ins().iconst(I8, 1));
            self.at.ins().store(TRUSTED, dirty, card, 0);
        }
    }

    pub(super) fn allocate(&mut self, object: &Object) -> Result<ir::Value, Error> {
        let class = layout::size_class(object.bytes as usize)
            .ok_or(Error::Unsupported("inline allocation of a large object"))?;
        let cell = self.take_cell(class);
        let header = self.constant(object.header);
        self.at.ins().store(TRUSTED, header, cell, 0);

        // Each word's constant bits, and how many of its bytes other fields will overwrite.
        let mut words = vec![(0u64, 0); object.bytes.div_ceil(8) as usize];
        let mut variable = Vec::new();
        for &(offset, width, value) in &object.fields {
            let constant = self.graph.constant_of(value);
            for (byte, at) in (offset as usize..).take(width.bytes()).enumerate() {
                match constant {
                    Some(word) => words[at / 8].0 |= (word >> (8 * byte) & 0xff) << (at % 8 * 8),
                    None => words[at / 8].1 += 1,
                }
            }
            variable.extend(constant.is_none().then_some((offset, width, value)));
        }
        let is_cleared = words.iter().filter(|&&word| word == (0, 0)).count() > MAX_UNROLLED_ZEROS;
        if is_cleared {
            self.clear(cell, words.len());
        }
        for (index, &(bits, overwritten)) in words.iter().enumerate() {
            if overwritten < 8 && !(is_cleared && bits == 0) {
                let word = self.constant(bits);
                self.at.ins().store(TRUSTED, word, cell, (HEADER_BYTES + 8 * index) as i32);
            }
        }
        for (offset, width, value) in variable {
            self.store_field(cell, HEADER_BYTES as i32 + offset as i32, width, value);
        }
        Ok(self.at.ins().iadd_imm_s(cell, HEADER_BYTES as i64))
    }

    fn take_cell(&mut self, class: usize) -> ir::Value {
        let (cursor, limit) = layout::bump_offsets(class);
        let (slow, join) = (self.new_block(true), self.continuation());
        let thread = self.thread();
        let cell = self.at.ins().load(I64, TRUSTED, thread, cursor as i32);
        let next = self.at.ins().iadd_imm_s(cell, layout::cell_bytes(class) as i64);
        let limit = self.at.ins().load(I64, TRUSTED, thread, limit as i32);
        let is_full = self.at.ins().icmp(IntCC::UnsignedGreaterThan, next, limit);
        self.branch_off(is_full, slow);
        self.at.ins().store(TRUSTED, next, thread, cursor as i32);
        self.at.ins().jump(join, &[cell.into()]);

        self.at.insert_block(slow);
        let class = self.constant(class as u64);
        self.store_link_word(class);
        self.call_preserving(self.stubs.allocate.entry());
        let cell = self.load_link_word();
        self.at.ins().jump(join, &[cell.into()]);

        self.at.insert_block(join);
        self.at.func.dfg.append_block_param(join, I64)
    }

    /// Zeroes the first `words` of a cell's payload, last first.
    fn clear(&mut self, cell: ir::Value, words: usize) {
        let (again, done) = (self.continuation(), self.continuation());
        let last = self.constant((HEADER_BYTES + 8 * (words - 1)) as u64);
        self.at.ins().jump(again, &[last.into()]);
        self.at.insert_block(again);
        let offset = self.at.func.dfg.append_block_param(again, I64);
        let (address, zero) = (self.at.ins().iadd(cell, offset), self.constant(0));
        self.at.ins().store(TRUSTED, zero, address, 0);
        let next = self.at.ins().iadd_imm_s(offset, -8);
        self.at.ins().brif(next, again, &[next.into()], done, &[]);
        self.at.insert_block(done);
    }

    fn store_field(&mut self, base: ir::Value, offset: i32, width: Width, value: Value) {
        let word = match (width, self.graph.constant_of(value)) {
            (Width::Word, _) => self.storable(value),
            (Width::I32 | Width::U32, _) if self.has_type(value, F32) => {
                self.operand(value, Class::Single)
            }
            (_, Some(word)) => {
                let low = word & (u64::MAX >> (64 - 8 * width.bytes()));
                self.at.ins().iconst(integer_type(width), low as i64)
            }
            (_, None) => {
                let word = self.integer(value);
                self.truncate(word, width)
            }
        };
        self.at.ins().store(TRUSTED, word, base, offset);
    }
}
