//! Supplies a value in the class of register that a use needs, and keeps values in save slots.
//!
//! Constants and the thread are made afresh at each use, so they hold no register. A conversion or
//! a reload that would run more often than its source is made once, beside the source.

use cranelift_codegen::cursor::{Cursor, CursorPosition};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, ValueDef};
use lagotto_ir::{Block, Graph, Node, Value};

use super::Lowering;
use super::versions::{Gap, Version};
use crate::classes::Class;
use crate::emit::TRUSTED;

/// How much more often a use must run than a source before a copy beside the source pays.
const HOTTER: f64 = 1.5;

impl Lowering<'_> {
    pub(super) fn integer(&mut self, value: Value) -> ir::Value {
        self.operand(value, Class::Integer)
    }

    pub(super) fn operand(&mut self, value: Value, class: Class) -> ir::Value {
        if let Some(word) = self.graph.constant_of(value) {
            return match class {
                Class::Integer => self.constant(word),
                Class::Single => self.at.ins().f32const(Ieee32::with_bits(word as u32)),
                Class::Double => self.at.ins().f64const(Ieee64::with_bits(word)),
            };
        }
        match self.version(value) {
            Version::Saved(gap) => return self.reload(value, class, gap),
            Version::Parameter(word) => return self.convert(word, class),
            Version::Original => {}
        }
        let word = self.original(value);
        let is_converted = self.at.func.dfg.value_type(word) != class.machine_type();
        match self.schedule.block_of(value) {
            Some(home) if is_converted && self.is_hotter_than(home) => {
                let source = self.at.func.dfg.value_def(word);
                self.copy((value, class, None), source, |this| this.convert(word, class))
            }
            _ => self.convert(word, class),
        }
    }

    /// The value in whichever class is at hand, for a store of all its 64 bits.
    pub(super) fn storable(&mut self, value: Value) -> ir::Value {
        let class = if self.has_type(value, F64) { Class::Double } else { Class::Integer };
        self.operand(value, class)
    }

    pub(super) fn has_type(&self, value: Value, wanted: ir::Type) -> bool {
        self.words[value.index()].is_some_and(|word| self.at.func.dfg.value_type(word) == wanted)
    }

    pub(super) fn class_of_original(&mut self, value: Value) -> Class {
        let word = self.original(value);
        match self.at.func.dfg.value_type(word) {
            F64 => Class::Double,
            F32 => Class::Single,
            _ => Class::Integer,
        }
    }

    /// The value in a form that is at hand, and needs no conversion that might be shared.
    pub(super) fn at_hand(&mut self, value: Value) -> ir::Value {
        match self.version(value) {
            Version::Saved(gap) => self.reload(value, Class::Integer, gap),
            Version::Parameter(word) => word,
            // Hot code holds such a copy, and may have no other use for the integer.
            Version::Original => match self.copies.get(&(value, Class::Double, None)) {
                Some(&copy) => copy,
                None => self.original(value),
            },
        }
    }

    /// In a form of which a store writes all 64 bits.
    pub(super) fn whole(&mut self, word: ir::Value) -> ir::Value {
        if self.at.func.dfg.value_type(word) == F32 {
            self.convert(word, Class::Integer)
        } else {
            word
        }
    }

    pub(super) fn constant(&mut self, word: u64) -> ir::Value {
        self.at.ins().iconst(I64, word as i64)
    }

    pub(super) fn thread(&mut self) -> ir::Value {
        self.at.ins().get_pinned_reg(I64)
    }

    /// The address of a word of the scratch area, which grows to include it.
    pub(super) fn scratch(&mut self, index: u32) -> ir::Value {
        let size = &mut self.at.func.sized_stack_slots[self.scratch_area].size;
        *size = (*size).max(8 * index + 8);
        self.at.ins().stack_addr(I64, self.scratch_area, 8 * index as i32)
    }

    pub(super) fn store_scratch(&mut self, index: u32, word: ir::Value) {
        let address = self.scratch(index);
        self.at.ins().store(TRUSTED, word, address, 0);
    }

    pub(super) fn load_scratch(&mut self, index: u32) -> ir::Value {
        let address = self.scratch(index);
        self.at.ins().load(I64, TRUSTED, address, 0)
    }

    /// Makes sure that the value's save slot holds it here.
    pub(super) fn save(&mut self, value: Value) {
        if let Some(header) = self.outermost_loop_without(value) {
            self.save_before(header, value);
        }
        self.save_here(value);
    }

    fn save_here(&mut self, value: Value) {
        if !self.saves.claim(value, self.here, self.here, self.cfg) {
            let word = self.at_hand(value);
            let (word, address) = (self.whole(word), self.slot_address(value));
            self.at.ins().store(TRUSTED, word, address, 0);
            self.saves.record_store(value, self.here);
            self.saves.claim(value, self.here, self.here, self.cfg);
        }
    }

    /// The value's definition must dominate the loop's header, and so the block before that.
    pub(super) fn save_before(&mut self, header: Block, value: Value) {
        let before = self.cfg.dominator(header).expect("the entry is no loop's header");
        self.at_end_of(before, |this| this.save_here(value));
    }

    /// The header of the outermost loop around this point but not around the value's definition,
    /// if the loop is entered less often than this point is passed.
    fn outermost_loop_without(&self, value: Value) -> Option<Block> {
        let (cfg, home) = (self.cfg, self.schedule.block_of(value).unwrap_or(Graph::ENTRY));
        let around =
            std::iter::successors(cfg.loop_of(self.here.block), |&l| cfg.loops()[l].parent);
        let outermost = around.take_while(|&index| !cfg.loop_contains(index, home)).last()?;
        let header = cfg.loops()[outermost].header;
        (self.frequencies.of(cfg.dominator(header)?) <= self.frequencies.of(self.here.block))
            .then_some(header)
    }

    fn slot_address(&mut self, value: Value) -> ir::Value {
        let address = self.at.ins().stack_addr(I64, self.save_area, 0);
        self.slot_addresses.push((address, value));
        address
    }

    fn reload(&mut self, value: Value, class: Class, gap: Gap) -> ir::Value {
        let load = |this: &mut Self| {
            let address = this.slot_address(value);
            this.at.ins().load(class.machine_type(), TRUSTED, address, 0)
        };
        if self.is_hotter_than(gap.point.block) {
            self.copy((value, class, Some(gap.point.position)), gap.source, load)
        } else {
            load(self)
        }
    }

    /// Runs `make` just after `source`, once for each key.
    fn copy(
        &mut self,
        key: (Value, Class, Option<u32>),
        source: ValueDef,
        make: impl FnOnce(&mut Self) -> ir::Value,
    ) -> ir::Value {
        if let Some(&copy) = self.copies.get(&key) {
            return copy;
        }
        let resume: CursorPosition = self.at.position();
        match source.inst() {
            Some(inst) => self.at.goto_after_inst(inst),
            None => self.at.goto_first_insertion_point(source.unwrap_block()),
        }
        let copy = make(self);
        self.at.set_position(resume);
        self.copies.insert(key, copy);
        copy
    }

    fn is_hotter_than(&self, block: Block) -> bool {
        self.frequencies.of(self.here.block) > HOTTER * self.frequencies.of(block)
    }

    fn original(&mut self, value: Value) -> ir::Value {
        match self.graph[value] {
            Node::Thread => self.thread(),
            Node::Result(call, index) => self.results[&call][index as usize],
            _ => self.words[value.index()].expect("a value is defined before it is used"),
        }
    }

    fn convert(&mut self, word: ir::Value, class: Class) -> ir::Value {
        let (from, flags) = (self.at.func.dfg.value_type(word), MemFlagsData::new());
        let bits = match from {
            _ if from == class.machine_type() => return word,
            F64 => self.at.ins().bitcast(I64, flags, word),
            F32 => {
                let low = self.at.ins().bitcast(I32, flags, word);
                self.at.ins().uextend(I64, low)
            }
            _ => word,
        };
        match class {
            Class::Integer => bits,
            Class::Double => self.at.ins().bitcast(F64, flags, bits),
            Class::Single => {
                let low = self.at.ins().ireduce(I32, bits);
                self.at.ins().bitcast(F32, flags, low)
            }
        }
    }
}
