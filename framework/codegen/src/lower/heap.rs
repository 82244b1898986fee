//! Loads, stores and allocation, with the fast paths that [`lagotto_heap::layout`] describes.
//!
//! Cranelift folds the additions and shifts of an address into the access. No safepoint lies
//! between an allocation and the stores that fill the object, so those need no barrier.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I8, I32, I64, I64X2};
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder};
use lagotto_heap::layout::{self, HEADER_BYTES};
use lagotto_ir::{Alias, BinaryOp, Node, Object, Place, Table, UnaryOp, Value, Width};

use super::Lowering;
use super::arithmetic::integer_type;
use crate::Error;
use crate::classes::Class;
use crate::emit::TRUSTED;

/// An object with more words that no field touches is cleared by a loop.
const MAX_UNROLLED_ZEROS: usize = 32;

/// Enough for a base, an index, its scale and an offset.
const ADDRESS_DEPTH: u32 = 3;

/// How far apart the cursors of neighbouring size classes lie.
const BUMP_SPACING: usize = layout::bump_offsets(1).0 - layout::bump_offsets(0).0;

#[derive(Clone, Copy)]
enum Size {
    Known {
        class: usize,
    },
    /// `distance` is that of the class's cursor from the first.
    Computed {
        distance: ir::Value,
        bytes: ir::Value,
    },
}

impl Lowering<'_> {
    /// Cranelift takes a sum with a scaled index apart anyway. Built afresh, it has its operands in
    /// the versions that are at hand here.
    fn address(&mut self, value: Value, depth: u32) -> ir::Value {
        let is_scaled =
            |it| matches!(self.graph.as_binary_constant(BinaryOp::Shl, it), Some((_, ..=3)));
        let has_index = |it| is_scaled(self.graph.as_sum(it).0);
        let is_hoisted = self
            .schedule
            .block_of(value)
            .is_some_and(|it| self.cfg.loop_of(it) != self.cfg.loop_of(self.here.block));
        match self.graph[value] {
            Node::Binary(op, left, right)
                if depth > 0
                    && !is_hoisted
                    && (is_scaled(value)
                        || op == BinaryOp::Add && (has_index(left) || has_index(right))) =>
            {
                let depth = if op == BinaryOp::Add { depth - 1 } else { 0 };
                let (x, y) = (self.address(left, depth), self.address(right, depth));
                self.operation(op, x, y)
            }
            _ => self.integer(value),
        }
    }

    pub(super) fn load(&mut self, place: Place, class: Class) -> ir::Value {
        let Place { base, offset, width, alias } = place;
        let base = self.address(base, ADDRESS_DEPTH);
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
        let base = self.address(base, ADDRESS_DEPTH);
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
            self.mark_card(address);
        }
    }

    pub(super) fn exchange(
        &mut self,
        place: Place,
        expected: Value,
        new: Value,
        barrier: bool,
    ) -> ir::Value {
        let [base, expected, new] = [place.base, expected, new].map(|it| self.integer(it));
        let [expected, new] = [expected, new].map(|it| self.truncate(it, place.width));
        let address = self.at.ins().iadd_imm_s(base, i64::from(place.offset));
        let found = self.at.ins().atomic_cas(TRUSTED, address, expected, new);
        if barrier {
            self.mark_card(address);
        }
        self.extend(found, place.width)
    }

    fn mark_card(&mut self, address: ir::Value) {
        let low = self.at.ins().ireduce(I32, address);
        let card = self.at.ins().ushr_imm_s(low, layout::CARD_SHIFT as i64);
        let (card, cards) =
            (self.at.ins().uextend(I64, card), self.constant(self.request.cards as u64));
        let (card, dirty) = (self.at.ins().iadd(cards, card), self.at.ins().iconst(I8, 1));
        self.at.ins().store(TRUSTED, dirty, card, 0);
    }

    pub(super) fn allocate(&mut self, object: &Object) -> Result<ir::Value, Error> {
        let Some(Table { address, key: (offset, width), least, count }) = object.table else {
            return self.allocate_fresh(object);
        };
        let key = object.field(offset).map(|it| self.integer(it));
        let key = key.unwrap_or_else(|| self.constant(0));
        let key = self.truncate(key, width);
        let key = self.extend(key, width);
        let index = self.at.ins().iadd_imm_s(key, -i64::from(least));
        let is_listed = self.at.ins().icmp_imm_s(IntCC::UnsignedLessThan, index, i64::from(count));
        let (listed, join) = (self.continuation(), self.continuation());
        self.branch_off(is_listed, listed);
        let fresh = self.allocate_fresh(object)?;
        self.at.ins().jump(join, &[fresh.into()]);

        self.at.insert_block(listed);
        let (list, distance) = (self.constant(address), self.at.ins().ishl_imm_s(index, 3));
        let slot = self.at.ins().iadd(list, distance);
        let shared = self.at.ins().load(I64, TRUSTED, slot, 0);
        self.at.ins().jump(join, &[shared.into()]);

        self.at.insert_block(join);
        Ok(self.at.func.dfg.append_block_param(join, I64))
    }

    fn allocate_fresh(&mut self, object: &Object) -> Result<ir::Value, Error> {
        let class = layout::size_class(object.bytes as usize)
            .ok_or(Error::Unsupported("inline allocation of a large object"))?;
        let cell = match object.tail {
            Some(tail) => self.take_cell_with_tail(object.bytes, tail),
            None => self.take_cell(Size::Known { class }),
        };

        // Each word's constant bits, and how many of its bytes other fields will overwrite.
        let mut words = vec![(0u64, 0); 1 + object.bytes.div_ceil(8) as usize];
        words[0].0 = object.header;
        let mut variable = Vec::new();
        for &(offset, width, value) in &object.fields {
            let (offset, constant) = (HEADER_BYTES as i32 + offset, self.graph.constant_of(value));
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
            let end = self.constant(8 * words.len() as u64);
            self.clear(cell, 2 * HEADER_BYTES, end);
        }
        for (index, &(bits, overwritten)) in (0..).zip(&words) {
            if overwritten < 8 && (index < 2 || !is_cleared || bits != 0) {
                let word = self.constant(bits);
                self.at.ins().store(TRUSTED, word, cell, 8 * index);
            }
        }
        for (offset, width, value) in variable {
            self.store_field(cell, offset, width, value);
        }
        Ok(self.at.ins().iadd_imm_s(cell, HEADER_BYTES as i64))
    }

    /// Clears the tail too.
    fn take_cell_with_tail(&mut self, bytes: u32, tail: Value) -> ir::Value {
        let (tail, start) = (self.integer(tail), HEADER_BYTES + bytes as usize);
        let (inexact, join) = (self.continuation(), self.continuation());

        // Every store to the object waits for its address, so a small one's class takes no lookup.
        let end = self.at.ins().iadd_imm_s(tail, start as i64);
        let is_inexact = self.at.ins().icmp_imm_s(
            IntCC::UnsignedGreaterThan,
            end,
            layout::MAX_EXACT_CELL as i64,
        );
        self.branch_off(is_inexact, inexact);
        let scale = (BUMP_SPACING / 8).ilog2();
        let scaled = self.at.ins().ishl_imm_s(tail, i64::from(scale));
        let distance =
            self.at.ins().iadd_imm_s(scaled, ((start - layout::cell_bytes(0)) << scale) as i64);
        self.at.ins().jump(join, &[distance.into(), end.into()]);

        self.at.insert_block(inexact);
        let table = self.constant(layout::CELLS_BY_WORDS[bytes as usize / 8..].as_ptr() as u64);
        let place = self.at.ins().ushr_imm_s(tail, 1);
        let entry = self.at.ins().iadd(table, place);
        let [class, size] = [0, 2].map(|offset| self.at.ins().uload16(I64, TRUSTED, entry, offset));
        let distance = self.at.ins().ishl_imm_s(class, i64::from(BUMP_SPACING.ilog2()));
        self.at.ins().jump(join, &[distance.into(), size.into()]);

        self.at.insert_block(join);
        let [distance, bytes] = [(); 2].map(|()| self.at.func.dfg.append_block_param(join, I64));
        let cell = self.take_cell(Size::Computed { distance, bytes });
        self.clear(cell, start, end);
        cell
    }

    fn take_cell(&mut self, size: Size) -> ir::Value {
        let (slow, join, thread) = (self.new_block(true), self.continuation(), self.thread());
        let (base, (cursor, limit), bytes) = match size {
            Size::Known { class } => (
                thread,
                layout::bump_offsets(class),
                self.constant(layout::cell_bytes(class) as u64),
            ),
            Size::Computed { distance, bytes } => {
                (self.at.ins().iadd(thread, distance), layout::bump_offsets(0), bytes)
            }
        };
        let cell = self.at.ins().load(I64, TRUSTED, base, cursor as i32);
        let next = self.at.ins().iadd(cell, bytes);
        let limit = self.at.ins().load(I64, TRUSTED, base, limit as i32);
        let is_full = self.at.ins().icmp(IntCC::UnsignedGreaterThan, next, limit);
        self.branch_off(is_full, slow);
        self.at.ins().store(TRUSTED, next, base, cursor as i32);
        self.at.ins().jump(join, &[cell.into()]);

        self.at.insert_block(slow);
        let class = match size {
            Size::Known { class } => self.constant(class as u64),
            Size::Computed { distance, .. } => {
                self.at.ins().ushr_imm_s(distance, i64::from(BUMP_SPACING.ilog2()))
            }
        };
        self.store_link_word(class);
        self.call_preserving(self.stubs.allocate.entry());
        let cell = self.load_link_word();
        self.at.ins().jump(join, &[cell.into()]);

        self.at.insert_block(join);
        self.at.func.dfg.append_block_param(join, I64)
    }

    /// Zeroes a cell from `end` down to `start`, and up to 16 bytes further.
    fn clear(&mut self, cell: ir::Value, start: usize, end: ir::Value) {
        let (again, done) = (self.continuation(), self.continuation());
        let zeros = self.at.func.dfg.constants.insert(vec![0; 16].into());
        let zeros = self.at.ins().vconst(I64X2, zeros);
        self.at.ins().jump(again, &[end.into()]);

        self.at.insert_block(again);
        let offset = self.at.func.dfg.append_block_param(again, I64);
        let address = self.at.ins().iadd(cell, offset);
        self.at.ins().store(TRUSTED, zeros, address, -16);
        let next = self.at.ins().iadd_imm_s(offset, -16);
        let has_more = self.at.ins().icmp_imm_s(IntCC::SignedGreaterThan, next, start as i64);
        self.at.ins().brif(has_more, again, &[next.into()], done, &[]);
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
                let word = self.integer(match self.graph[value] {
                    Node::Unary(UnaryOp::Extend(own), low) if own.bytes() >= width.bytes() => low,
                    _ => value,
                });
                self.truncate(word, width)
            }
        };
        self.at.ins().store(TRUSTED, word, base, offset);
    }
}
