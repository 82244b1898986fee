//! Supplies a value in the class of register that a use needs, and keeps values in save slots.
//!
//! Constants and the thread are made afresh at each use, so they hold no register. A value that a
//! call has saved is read back from its slot after the call; it then need not survive the call in
//! a register too, which spares a second spill or a callee-saved register. A conversion or reload
//! that would run more often than its source is made once, beside the source.

use cranelift_codegen::cursor::{Cursor, CursorPosition};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, ValueDef};
use lagotto_ir::{Block, Graph, Node, Value};

use super::{Lowering, Site};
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
        if let Some(call) = self.last_call
            && !matches!(self.graph[value], Node::Thread)
            && self.saves.claim(value, call.point, self.here, self.cfg)
        {
            return self.reload(value, class, call);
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

    /// All 64 bits of the value, in a form that is defined wherever the value is.
    pub(super) fn storable_original(&mut self, value: Value) -> ir::Value {
        // Hot code holds this copy, and may have no other use for the integer.
        if let Some(&copy) = self.copies.get(&(value, Class::Double, None)) {
            return copy;
        }
        let word = self.original(value);
        if self.has_type(value, F32) { self.convert(word, Class::Integer) } else { word }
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
        if self.saves.claim(value, self.here, self.here, self.cfg) {
            return;
        }
        let (resume, outside) = (self.at.position(), self.outside_loops(value));
        if let Some(site) = outside {
            self.at.goto_inst(site.inst);
        }
        let (word, address) = (self.storable_original(value), self.slot_address(value));
        self.at.ins().store(TRUSTED, word, address, 0);
        self.at.set_position(resume);
        self.saves.record_store(value, outside.map_or(self.here, |site| site.point));
        self.saves.claim(value, self.here, self.here, self.cfg);
    }

    /// The end of the block before the outermost loop that is around this point but not around
    /// the value's definition. The definition dominates the loop's header, and so that block.
    fn outside_loops(&self, value: Value) -> Option<Site> {
        let (cfg, home) = (self.cfg, self.schedule.block_of(value).unwrap_or(Graph::ENTRY));
        let around =
            std::iter::successors(cfg.loop_of(self.here.block), |&l| cfg.loops()[l].parent);
        let outermost = around.take_while(|&index| !cfg.loop_contains(index, home)).last()?;
        let header = cfg.loops()[outermost].header;
        let before = cfg.dominator(header)?;
        let is_cheaper = self.frequencies.of(before) <= self.frequencies.of(header);
        is_cheaper.then(|| self.end_of(before).terminator)
    }

    fn slot_address(&mut self, value: Value) -> ir::Value {
        let address = self.at.ins().stack_addr(I64, self.save_area, 0);
        self.slot_addresses.push((address, value));
        address
    }

    fn reload(&mut self, value: Value, class: Class, call: Site) -> ir::Value {
        let load = |this: &mut Self| {
            let address = this.slot_address(value);
            this.at.ins().load(class.machine_type(), TRUSTED, address, 0)
        };
        if self.is_hotter_than(call.point.block) {
            self.copy((value, class, Some(call.inst)), ValueDef::Result(call.inst, 0), load)
        } else {
            load(self)
        }
    }

    /// Runs `make` just after `source`, once for each key.
    fn copy(
        &mut self,
        key: (Value, Class, Option<ir::Inst>),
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
