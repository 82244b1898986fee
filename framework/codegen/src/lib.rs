//! Lagotto's back end: graphs to machine code through Cranelift.
//!
//! Cranelift only selects instructions and allocates registers; the graph arrives optimized.
//! [`lagotto_ir::machine`] is the contract that the code keeps with the runtime.
//!
//! A guest function takes its own address and its parameters, and gives its results, as words in
//! Cranelift's `Tail` convention. The thread's state is in the pinned register, and every frame
//! has a frame pointer. Generated frames own nothing, so a panic may abandon them.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("the back end runs on x86-64 Linux; elsewhere, build without the `jit` feature");

mod bridge;
mod classes;
mod code;
mod dead_code;
mod emit;
mod lower;
mod memory;
mod peephole;
mod saves;
mod states;
mod stubs;
mod x64;

use std::sync::Arc;

use lagotto_ir::machine::{Adapters, Hooks, MachineCode, Request};
use lagotto_ir::{Graph, Signature};

pub use bridge::frames;

use crate::stubs::Stubs;

/// The largest machine frame, in bytes. The margin beneath the stack limit must hold one such
/// frame and the Rust code that it calls.
pub const MAX_FRAME_BYTES: u32 = 24 * 1024;

/// The most words that a guest function can give; they all travel in registers.
pub const MAX_RESULTS: u32 = 8;

/// Why a graph was not compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot map memory for code: {0}")]
    Memory(#[from] std::io::Error),
    #[error("the machine frame would take {0} bytes, and the limit is {MAX_FRAME_BYTES}")]
    FrameTooLarge(u32),
    #[error("the back end does not support {0}")]
    Unsupported(&'static str),
    #[error("Cranelift failed: {0}")]
    Cranelift(String),
}

/// One engine's code generator. Its memory is freed once it and all its code are dropped.
pub struct Backend {
    stubs: Arc<Stubs>,
}

impl Backend {
    pub fn new(hooks: Hooks) -> Result<Backend, Error> {
        Ok(Backend { stubs: Arc::new(Stubs::new(hooks)?) })
    }

    /// Compiles a valid graph. Several threads may compile at once.
    pub fn compile(&self, graph: &Graph, request: Request) -> Result<Box<dyn MachineCode>, Error> {
        let lowered = lower::lower(graph, request, &self.stubs)?;
        Ok(Box::new(code::Code::new(lowered, request, &self.stubs)?))
    }

    /// The adapters for `signature`, which last as long as the back end.
    ///
    /// # Panics
    ///
    /// If the signature has more than [`MAX_RESULTS`] results, or no memory can be mapped.
    pub fn adapters(&self, signature: Signature) -> Adapters {
        match self.stubs.for_signature(signature) {
            Ok(stubs) => stubs.adapters,
            Err(error) => panic!("cannot make adapters for {signature:?}: {error}"),
        }
    }
}
