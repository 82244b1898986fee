//! The runtime's side of compilation: when to compile, what is installed, and how it is left.
//!
//! The compiler is reached only through [`Compiler`].

mod code;
mod deopt;
mod queue;
mod tier;

use std::sync::Arc;
use std::time::Instant;

use lagotto_heap::{Mutator, Roots};
use lagotto_ir::Signature;
use lagotto_ir::machine::{Adapters, Hooks, Link, MachineCode, MachineFrame, Status};
use lagotto_stage::{Callee, Label, Register, Template};

pub(crate) use self::code::Code;
pub(crate) use self::deopt::{CompiledFrame, Held};
pub(crate) use self::tier::History;
pub use self::tier::{Failures, Tier};
pub use crate::function::Target;
use crate::thread::Thread;
use crate::{Final, Runtime};

pub trait Compiler: Send + Sync {
    fn compile(&self, task: &Task) -> Result<Compiled, Refusal>;

    /// Asked only after a compilation.
    fn adapters(&self, signature: Signature) -> Adapters;

    /// # Safety
    /// The generated frames that `link` describes are all in calls while the iterator is in use.
    unsafe fn frames(&self, link: &Link) -> Box<dyn Iterator<Item = MachineFrame>>;
}

/// Why there is no code. Unless it has cooled, the function's regions are compiled instead.
#[derive(Debug)]
pub enum Refusal {
    /// It stopped running while it waited in the queue.
    Cooled,
    /// It is large, and has regions.
    Outlined,
    Bailout(String),
}

/// One compilation. It runs as a mutator, which must poll while it reads the heap and must not
/// keep a reference across a poll unless that is in `constants`.
pub struct Task<'t> {
    pub runtime: &'t Runtime,
    pub mutator: &'t Mutator,
    pub function: &'t Target,
    /// What to compile, if it is not the whole function.
    pub part: Option<Part>,
    pub tier: Tier,
    pub status: &'t Status,
    /// Everything on the heap that the code refers to.
    pub constants: &'t Roots,
    pub failures: &'t Failures,
}

/// A loop or a region, whose code is entered from the interpreter and takes the frame's address.
#[derive(Clone, Copy)]
pub struct Part {
    pub is_loop: bool,
    /// The address of its count.
    pub(crate) counter: usize,
    /// Takes the node, the frame and the label.
    pub body: Callee,
    pub node: usize,
    pub at: Label,
}

impl Part {
    /// What goes before the function's name in messages.
    pub fn prefix(part: Option<Part>) -> &'static str {
        part.map_or("", |it| if it.is_loop { "a loop in " } else { "a region in " })
    }

    fn count(&self) -> &Final<i32> {
        // SAFETY: the count is in the tree of a function that is running, or that code keeps.
        unsafe { &*(self.counter as *const Final<i32>) }
    }
}

pub struct Compiled {
    pub machine: Box<dyn MachineCode>,
    pub signature: Signature,
    /// The size of the graph before it was optimized.
    pub nodes: usize,
    pub points: Vec<Point>,
    pub sites: Vec<Site>,
    /// The addresses of versions, and the values that they must keep.
    pub dependencies: Vec<(usize, u32)>,
}

/// What one part of a frame state is. In preorder a state lists each guest frame after its
/// activations, from the innermost outwards.
pub enum Point {
    /// The part has the values of this one and then those of its callers on the same frame. The
    /// instruction before `position` is the call that such a caller is in.
    Activation {
        template: Arc<Template>,
        position: usize,
        registers: Vec<(Register, Known)>,
        caller: Option<u32>,
    },
    /// The words that are not zero. If the frame `is_at_home` in memory, the first value is its
    /// address, and the words are those that differ from what is there.
    Frame { function: usize, is_at_home: bool, words: Vec<(usize, Known)> },
}

impl Point {
    fn caller<'p>(&self, points: &'p [Point]) -> Option<&'p Point> {
        let Point::Activation { caller, .. } = *self else { return None };
        Some(&points[caller? as usize])
    }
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
    /// It keeps failing, yet its slow path cannot be compiled, so new code would be no better.
    pub is_hopeless: bool,
}

/// What generated code calls back.
pub const HOOKS: Hooks = Hooks {
    link_offset: Thread::LINK_OFFSET as i32,
    stress_countdown_offset: Thread::STRESS_COUNTDOWN_OFFSET as i32,
    // SAFETY: generated code passes a function and its parameters.
    call: |function, words| unsafe { (*(function as *const Target)).enter(words) },
    deoptimize: deopt::deoptimize,
    resume: deopt::resume,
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
    start: Instant,
}

impl Jit {
    pub fn new(compiler: Option<Box<dyn Compiler>>) -> Jit {
        Jit {
            compiler,
            registry: Default::default(),
            queue: Default::default(),
            start: Instant::now(),
        }
    }

    fn compiler(&self) -> &dyn Compiler {
        self.compiler.as_deref().expect("there is code, so there is a compiler")
    }
}
