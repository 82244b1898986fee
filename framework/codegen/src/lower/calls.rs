//! Calls, the stack check and polls: wherever the runtime may look at the frame or ask it to leave.
//!
//! A call with a state saves the state's words first, so the frame can be read while the call
//! runs, and tests the code's status afterwards. A poll stores its words only on its slow path.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, SourceLoc, ValueDef};
use cranelift_codegen::isa::CallConv;
use lagotto_heap::layout;
use lagotto_ir::machine::Link;
use lagotto_ir::{Native, Node, Signature, State, Value};

use super::Lowering;
use crate::emit::{TRUSTED, guest_signature, word_signature};
use crate::{Error, bridge, peephole, x64};

/// A function of at most this many nodes that starts no guest code needs no stack check: its frame
/// fits in the margin, and its caller polls.
const SMALL_FUNCTION_NODES: usize = 256;

impl Lowering<'_> {
    /// Hands the whole call to the runtime if the stack is short or the runtime has a request.
    pub(super) fn check_stack(&mut self, arguments: &[ir::Value]) {
        let nodes = self.cfg.order().iter().flat_map(|&block| self.schedule.nodes(block));
        let needs_check = nodes.enumerate().any(|(count, &value)| {
            let node = &self.graph[value];
            let calls_out = node.state().is_some() && !matches!(node, Node::Guard { .. });
            calls_out || count >= SMALL_FUNCTION_NODES
        });
        if self.request.function.is_none() || !needs_check {
            return;
        }
        let rest = self.slow_path_if_past_limit();
        let signature = self.signature(self.at.func.signature.clone());
        let interpret = self.constant(self.own_stubs.adapters.interpret as u64);
        self.at.ins().return_call_indirect(signature, interpret, arguments);
        self.at.insert_block(rest);
    }

    pub(super) fn poll(&mut self, state: State) {
        let rest = self.slow_path_if_past_limit();
        let call = self.call_preserving(self.stubs.poll.entry());
        let (number, exit) = self.poll_exit(state, call);
        self.at.func.set_srcloc(call, SourceLoc::new(number));
        let (answer, leave) = (self.load_link_word(), self.load_leave());
        let leave = self.at.ins().uextend(I64, leave);
        let either = self.at.ins().bor(answer, leave);
        // The jump back is a block of its own, since Cranelift would not make the edge cold.
        let back = self.new_block(true);
        self.at.ins().brif(either, exit, &[], back, &[]);
        self.at.insert_block(back);
        self.at.ins().jump(rest, &[]);
        self.at.insert_block(rest);
    }

    pub(super) fn call_guest(
        &mut self,
        call: Value,
        function: Value,
        arguments: &[Value],
        results: u32,
        state: State,
    ) -> Result<(), Error> {
        let signature = Signature { parameters: arguments.len() as u32, results };
        let signature = self.signature(guest_signature(signature)?);
        self.save_state(state)?;
        let words: Vec<_> = [function].iter().chain(arguments).map(|&v| self.integer(v)).collect();
        let entry = self.at.ins().load(I64, TRUSTED, words[0], 0);
        let inst = self.at.ins().call_indirect(signature, entry, &words);
        self.results.insert(call, self.at.func.dfg.inst_results(inst).to_vec());
        self.after_call(call, inst, state);
        Ok(())
    }

    pub(super) fn call_native(
        &mut self,
        call: Value,
        callee: Native,
        arguments: &[Value],
        state: Option<State>,
    ) -> Result<(), Error> {
        state.map(|state| self.save_state(state)).transpose()?;
        for (index, &argument) in (0..).zip(arguments) {
            let word = self.storable(argument);
            self.store_scratch(index, word);
        }
        let shim = match state {
            Some(_) => x64::linked_native as *const (),
            None => bridge::native as *const (),
        };
        let thread = self.thread();
        let link = self.at.ins().iadd_imm_s(thread, i64::from(self.hooks.link_offset));
        let words = [link, self.constant(callee.address as u64), self.scratch(0)];
        let inst = self.call_address(shim as usize, CallConv::SystemV, &words, 0);
        let results = (0..callee.results).map(|index| self.load_scratch(index)).collect();
        self.results.insert(call, results);
        if let Some(state) = state {
            self.after_call(call, inst, state);
        }
        Ok(())
    }

    pub(super) fn call_address(
        &mut self,
        address: usize,
        convention: CallConv,
        arguments: &[ir::Value],
        results: u32,
    ) -> ir::Inst {
        let signature = word_signature(convention, arguments.len(), results as usize);
        let (signature, address) = (self.signature(signature), self.constant(address as u64));
        self.at.ins().call_indirect(signature, address, arguments)
    }

    pub(super) fn call_preserving(&mut self, stub: usize) -> ir::Inst {
        self.call_address(stub, CallConv::PreserveAll, &[], 0)
    }

    pub(super) fn load_link_word(&mut self) -> ir::Value {
        let thread = self.thread();
        self.at.ins().load(I64, TRUSTED, thread, link_word(self.hooks.link_offset))
    }

    pub(super) fn store_link_word(&mut self, word: ir::Value) {
        let thread = self.thread();
        self.at.ins().store(TRUSTED, word, thread, link_word(self.hooks.link_offset));
    }

    pub(super) fn status_address(&mut self) -> ir::Value {
        self.constant(std::ptr::from_ref(self.request.status) as u64)
    }

    fn load_leave(&mut self) -> ir::Value {
        let address = self.constant(self.request.status.leave.as_ptr() as u64);
        self.at.ins().load(I32, TRUSTED, address, 0)
    }

    fn save_state(&mut self, state: State) -> Result<(), Error> {
        self.words_of(state)?.into_iter().for_each(|value| self.save(value));
        Ok(())
    }

    fn after_call(&mut self, call: Value, inst: ir::Inst, state: State) {
        let (number, exit) = self.call_exit(state, call);
        self.at.func.set_srcloc(inst, SourceLoc::new(number));
        self.add_gap(ValueDef::Result(inst, 0));
        let leave = self.load_leave();
        self.branch_off(leave, exit);
    }

    /// Begins the slow path of a stack check, and gives the block in which the fast path goes on.
    /// Cranelift optimizes nothing, so a plain load of the limit stays in its loop.
    fn slow_path_if_past_limit(&mut self) -> ir::Block {
        let (slow, rest) = (self.new_block(true), self.continuation());
        self.at.set_srcloc(SourceLoc::new(peephole::LIMIT_CHECK));
        let (pointer, thread) = (self.at.ins().get_stack_pointer(I64), self.thread());
        let limit = self.at.ins().load(I64, TRUSTED, thread, layout::STACK_LIMIT as i32);
        let is_past = self.at.ins().icmp(IntCC::UnsignedLessThan, pointer, limit);
        self.at.ins().brif(is_past, slow, &[], rest, &[]);
        self.at.set_srcloc(SourceLoc::default());
        self.at.insert_block(slow);
        rest
    }

    pub(super) fn signature(&mut self, signature: ir::Signature) -> ir::SigRef {
        let function = &mut *self.at.func;
        *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|s| function.import_signature(s.clone()))
    }
}

fn link_word(link_offset: i32) -> i32 {
    link_offset + offset_of!(Link, word) as i32
}
