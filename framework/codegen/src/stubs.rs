//! The small pieces of generated code that all of an engine's compiled graphs share.
//!
//! A stub that calls a hook records its own frame as the link's exit frame, so a walk begins at
//! its caller. Slow paths that rejoin hot code are `PreserveAll` and talk through [`Link::word`]:
//! they clobber and constrain no register, so they cost the hot path no spill or move. They save
//! all registers on the stack, where the collector finds the references among them.

use std::mem::offset_of;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::CallConv;
use lagotto_ir::Signature;
use lagotto_ir::machine::{Adapters, Hooks, Link};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::bridge::{self, Adapter};
use crate::emit::{Emitter, TRUSTED, guest_signature, new_function, word_signature};
use crate::memory::Piece;

pub struct Stubs {
    pub emitter: Emitter,
    /// Boxed, since stubs hold its address.
    pub hooks: Box<Hooks>,
    /// Leaves the answer of [`Hooks::poll`] in the link's word.
    pub poll: Piece,
    /// Takes a size class in the link's word, and leaves a new cell there.
    pub allocate: Piece,
    /// Takes a status, an exit number and a frame pointer, and leaves a state in the link's word.
    pub deoptimize: Piece,
    signatures: Mutex<FxHashMap<Signature, Owned>>,
}

#[derive(Clone, Copy)]
pub struct SignatureStubs {
    pub adapters: Adapters,
    /// Takes a state in the link's word, and gives the function's results.
    pub resume: usize,
}

struct Owned {
    stubs: SignatureStubs,
    _adapter: Box<Adapter>,
    _pieces: [Piece; 3],
}

impl Stubs {
    pub fn new(hooks: Hooks) -> Result<Stubs, Error> {
        let (emitter, hooks) = (Emitter::new()?, Box::new(hooks));
        let preserving = || word_signature(CallConv::PreserveAll, 0, 0);
        let poll = build(&emitter, &hooks, preserving(), |stub, _| {
            stub.call_hook(bridge::poll as *const (), &[]);
            Vec::new()
        })?;
        let allocate = build(&emitter, &hooks, preserving(), |stub, _| {
            let (link, thread) = (stub.link(), stub.at.ins().get_pinned_reg(I64));
            stub.call_rust(bridge::allocate as *const (), &[link, thread]);
            Vec::new()
        })?;
        let leaving = word_signature(CallConv::Tail, 3, 0);
        let deoptimize = build(&emitter, &hooks, leaving, |stub, parameters| {
            stub.call_hook(bridge::deoptimize as *const (), parameters);
            Vec::new()
        })?;
        Ok(Stubs { emitter, hooks, poll, allocate, deoptimize, signatures: Mutex::default() })
    }

    pub fn for_signature(&self, signature: Signature) -> Result<SignatureStubs, Error> {
        let mut signatures = self.signatures.lock();
        if let Some(owned) = signatures.get(&signature) {
            return Ok(owned.stubs);
        }
        let pieces =
            [self.enter(signature)?, self.interpret(signature)?, self.resume(signature.results)?];
        let [code, interpret, resume] = pieces.each_ref().map(Piece::entry);
        let boxed = Box::new(Adapter { code, link_offset: self.hooks.link_offset });
        let adapter = &raw const *boxed as usize;
        let adapters = Adapters { enter: bridge::enter, adapter, interpret, signature };
        let stubs = SignatureStubs { adapters, resume };
        signatures.insert(signature, Owned { stubs, _adapter: boxed, _pieces: pieces });
        Ok(stubs)
    }

    fn enter(&self, signature: Signature) -> Result<Piece, Error> {
        let guest = guest_signature(signature)?;
        let own = word_signature(CallConv::SystemV, 3, 0);
        build(&self.emitter, &self.hooks, own, |stub, parameters| {
            let (entry, function, words) = (parameters[0], parameters[1], parameters[2]);
            let mut arguments = vec![function];
            arguments.extend(stub.load_words(words, signature.parameters));
            let guest = stub.at.func.import_signature(guest);
            let call = stub.at.ins().call_indirect(guest, entry, &arguments);
            let results = stub.at.func.dfg.inst_results(call).to_vec();
            stub.store_words(words, &results);
            Vec::new()
        })
    }

    fn interpret(&self, signature: Signature) -> Result<Piece, Error> {
        build(&self.emitter, &self.hooks, guest_signature(signature)?, |stub, parameters| {
            let words = stub.buffer(signature.parameters.max(signature.results));
            stub.store_words(words, &parameters[1..]);
            stub.call_hook(bridge::call as *const (), &[parameters[0], words]);
            stub.load_words(words, signature.results)
        })
    }

    fn resume(&self, results: u32) -> Result<Piece, Error> {
        let own = word_signature(CallConv::Tail, 0, results as usize);
        build(&self.emitter, &self.hooks, own, |stub, _| {
            let words = stub.buffer(results);
            stub.call_hook(bridge::resume as *const (), &[words]);
            stub.load_words(words, results)
        })
    }
}

/// Makes a function of one block, whose results `body` gives.
fn build(
    emitter: &Emitter,
    hooks: &Hooks,
    signature: ir::Signature,
    body: impl FnOnce(&mut Stub, &[ir::Value]) -> Vec<ir::Value>,
) -> Result<Piece, Error> {
    let count = signature.params.len();
    let mut function = new_function(signature);
    let block = function.dfg.make_block();
    let parameters: Vec<_> =
        (0..count).map(|_| function.dfg.append_block_param(block, I64)).collect();
    let mut stub = Stub { at: FuncCursor::new(&mut function), hooks };
    stub.at.insert_block(block);
    let results = body(&mut stub, &parameters);
    stub.at.ins().return_(&results);
    Ok(emitter.emit(function, false)?.piece)
}

struct Stub<'a> {
    at: FuncCursor<'a>,
    hooks: &'a Hooks,
}

impl Stub<'_> {
    fn link(&mut self) -> ir::Value {
        let thread = self.at.ins().get_pinned_reg(I64);
        self.at.ins().iadd_imm_s(thread, i64::from(self.hooks.link_offset))
    }

    /// Calls a shim that takes the link and the hooks before `arguments`.
    fn call_hook(&mut self, shim: *const (), arguments: &[ir::Value]) {
        let (link, frame) = (self.link(), self.at.ins().get_frame_pointer(I64));
        self.at.ins().store(TRUSTED, frame, link, offset_of!(Link, exit_frame) as i32);
        let none = self.at.ins().iconst(I64, 0);
        self.at.ins().store(TRUSTED, none, link, offset_of!(Link, exit_address) as i32);
        let hooks = self.at.ins().iconst(I64, std::ptr::from_ref(self.hooks) as i64);
        self.call_rust(shim, &[&[link, hooks], arguments].concat());
    }

    fn call_rust(&mut self, shim: *const (), arguments: &[ir::Value]) {
        let signature = word_signature(CallConv::SystemV, arguments.len(), 0);
        let signature = self.at.func.import_signature(signature);
        let shim = self.at.ins().iconst(I64, shim as i64);
        self.at.ins().call_indirect(signature, shim, arguments);
    }

    fn buffer(&mut self, words: u32) -> ir::Value {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, words * 8, 3);
        let slot = self.at.func.create_sized_stack_slot(slot);
        self.at.ins().stack_addr(I64, slot, 0)
    }

    fn load_words(&mut self, words: ir::Value, count: u32) -> Vec<ir::Value> {
        (0..count as i32).map(|index| self.at.ins().load(I64, TRUSTED, words, index * 8)).collect()
    }

    fn store_words(&mut self, words: ir::Value, values: &[ir::Value]) {
        for (index, &value) in (0..).zip(values) {
            self.at.ins().store(TRUSTED, value, words, index * 8);
        }
    }
}
