//! The runtime's side of compilation: when to compile, what is installed, and how it is left.
//!
//! The compiler is reached only through [`Compiler`].

mod code;
mod deopt;
mod queue;
mod tier;

use std::sync::Arc;

use lagotto_heap::{Mutator, Roots};
use lagotto_ir::machine::{Adapters, Hooks, Link, MachineCode, MachineFrame, Status};
use lagotto_ir::{Cause, Signature};
use lagotto_stage::{Callee, Label, Register, Template};
use rustc_hash::FxHashSet;

pub(crate) use self::code::Code;
pub(crate) use self::deopt::{CompiledFrame, Held};
pub(crate) use self::tier::Tier;
use crate::Runtime;
pub use crate::function::Target;
use crate::thread::Thread;

pub trait Compiler: Send + Sync {
    /// An error is a bailout: the function stays in the interpreter.
    fn compile(&self, task: &Task) -> Result<Compiled, String>;

    /// Asked only after a compilation.
    fn adapters(&self, signature: Signature) -> Adapters;

    /// # Safety
    /// The generated frames that `link` describes are all in calls.
    unsafe fn frames(&self, link: &Link) -> Vec<MachineFrame>;
}

/// One compilation. It runs as a mutator, which must poll while it reads the heap and must not
/// keep a reference across a poll unless that is in `constants`.
pub struct Task<'t> {
    pub runtime: &'t Runtime,
    pub mutator: &'t Mutator,
    pub function: &'t Target,
    /// The loop to compile, if it is not the whole function.
    pub entry: Option<LoopEntry>,
    pub status: &'t Status,
    /// Everything on the heap that the code refers to.
    pub constants: &'t Roots,
    /// The speculations that must not be tried again.
    pub failures: &'t FxHashSet<(SiteKey, Cause)>,
}

/// Where a running loop enters compiled code. That code takes the frame's address.
#[derive(Clone, Copy)]
pub struct LoopEntry {
    pub(crate) counter: usize,
    /// Takes the blocks, the frame and the label.
    pub body: Callee,
    pub blocks: usize,
    pub at: Label,
}

pub struct Compiled {
    pub machine: Box<dyn MachineCode>,
    pub signature: Signature,
    pub points: Vec<Point>,
    pub sites: Vec<Site>,
    /// The addresses of versions, and the values that they must keep.
    pub dependencies: Vec<(usize, u32)>,
}

/// What one part of a frame state is. In preorder a state lists activations from the innermost
/// outwards, with each guest frame after the innermost activation that uses it.
pub enum Point {
    /// The instruction before `position` is the call that an outer activation is in.
    Activation { template: Arc<Template>, position: usize, registers: Vec<(Register, Known)> },
    /// The words that are not zero.
    Frame { function: usize, words: Vec<(usize, Known)> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Known {
    Word(u64),
    /// The address of the activation's guest frame.
    Frame,
    /// The next of the state's values.
    Value,
}

/// Names a place in a tree and a template alike in every compilation.
pub type SiteKey = u64;

/// Where a guard came from.
pub struct Site {
    pub key: SiteKey,
    pub function: usize,
    pub template: Arc<Template>,
    pub position: usize,
}

/// What generated code calls back.
pub const HOOKS: Hooks = Hooks {
    link_offset: Thread::LINK_OFFSET as i32,
    stress_countdown_offset: Thread::STRESS_COUNTDOWN_OFFSET as i32,
    // SAFETY: generated code passes a function and its parameters.
    call: |function, words| unsafe { (*(function as *const Target)).enter(words) },
    deoptimize: deopt::deoptimize,
    poll: || {
        let thread = Thread::current();
        thread.answer_poll() || thread.mutator.stack_is_low()
    },
};

/// Calls a function that compiled code does not know. The words are the function, the number of
/// arguments, and the arguments.
///
/// # Safety
/// The words are as said, with room for the result.
pub unsafe fn call_indirectly(words: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe { (*(*words as *const Target)).call(words.add(2), *words.add(1) as usize, words) }
}

pub(crate) struct Jit {
    compiler: Option<Box<dyn Compiler>>,
    registry: parking_lot::Mutex<code::Registry>,
    queue: queue::Queue,
}

impl Jit {
    pub fn new(compiler: Option<Box<dyn Compiler>>) -> Jit {
        Jit { compiler, registry: Default::default(), queue: Default::default() }
    }

    fn compiler(&self) -> &dyn Compiler {
        self.compiler.as_deref().expect("there is code, so there is a compiler")
    }
}
