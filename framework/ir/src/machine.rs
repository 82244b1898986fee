//! The contract between generated code and the runtime, which do not know each other.
//!
//! Generated code keeps the address of the thread's state in a register. That state begins with
//! the collector's mutator, and holds a [`Link`].

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

use crate::{Reason, Signature};

/// The part of a thread's state that belongs to generated code. The runtime saves and restores
/// it as a whole when it switches between coroutines.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Link {
    /// The frame from which generated code last called Rust.
    pub exit_frame: Cell<usize>,
    /// Where that call returns to, or zero if the frame is a stub's.
    pub exit_address: Cell<usize>,
    /// The frame through which Rust last called generated code.
    pub entry_frame: Cell<usize>,
    /// The argument or result of a slow path that must leave every register as it was.
    pub word: Cell<usize>,
}

impl Link {
    /// `word` needs no restoring: generated code reads it with no call in between.
    #[inline(always)]
    pub fn restore(&self, saved: &Link) {
        self.exit_frame.set(saved.exit_frame.get());
        self.exit_address.set(saved.exit_address.get());
        self.entry_frame.set(saved.entry_frame.get());
    }
}

/// What generated code needs of the runtime. Each hook may collect, and may panic.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// The offset of the [`Link`] in a thread's state.
    pub link_offset: i32,
    /// The offset of a `u32` in a thread's state. Under stress each guard counts it down, and
    /// fails when it reaches zero.
    pub stress_countdown_offset: i32,
    /// Runs a guest function that is not compiled, or whose check of the stack limit failed.
    /// `words` holds the arguments and receives the results.
    pub call: unsafe fn(function: usize, words: *mut u64),
    /// Reads the state of the generated frame at `frame_pointer`, and gives a word for `resume`.
    pub deoptimize: unsafe fn(code: &Status, exit: u32, frame_pointer: usize) -> usize,
    /// Finishes the function in the place of that frame, and leaves its results in `words`.
    pub resume: unsafe fn(state: usize, words: *mut u64),
    /// Answers a poll, and says whether the frame must leave whatever its code's status.
    pub poll: fn() -> bool,
}

/// What a piece of code knows of its owner. It outlives the code and does not move.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Status {
    /// While this is not zero, frames leave after each call that has a state, and at each poll
    /// that finds a request.
    pub leave: AtomicU32,
}

/// How to compile one graph.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub name: &'a str,
    pub status: &'a Status,
    /// The guest function whose entry word will hold the code. Before anything else, such code
    /// checks the stack limit and on failure turns to [`Hooks::call`]. A loop's code has none.
    pub function: Option<usize>,
    /// The address of the heap's card table.
    pub cards: usize,
    pub stress: bool,
    pub disassemble: bool,
}

/// A way out of generated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed(Reason),
    /// A guard that failed on purpose under stress.
    Stress,
    /// After a call or a poll, on the runtime's request.
    Requested,
}

/// A frame state with its values read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The state's parts in preorder, each as its point and its values.
    pub parts: Vec<(u32, Vec<Word>)>,
    pub objects: Vec<ObjectSnapshot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectSnapshot {
    pub header: u64,
    pub bytes: u32,
    pub fields: Vec<(i32, crate::Width, Word)>,
    pub table: Option<crate::Table>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Known(u64),
    /// An address inside the object at this index of [`Snapshot::objects`].
    Virtual {
        object: u32,
        offset: i32,
    },
    /// This word of the results of the call that the frame is in.
    Result(u32),
}

pub type Points = smallvec::SmallVec<u32, 16>;

/// One compiled graph in executable memory, which dropping it frees.
pub trait MachineCode: Send + Sync {
    /// The code's addresses; its entry is the first.
    fn addresses(&self) -> Range<usize>;

    fn disassembly(&self) -> Option<&str>;

    /// The state that a frame leaves with, given the frame's words at and below its pointer.
    /// After a call the snapshot still says [`Word::Result`], and the results come beside it.
    fn leave(&self, exit: u32, frame: &dyn Fn(isize) -> u64) -> (Exit, Snapshot, Vec<u64>);

    /// The points of the parts that [`MachineCode::inspect`] would give, which are quick to find.
    fn points(&self, return_address: usize) -> Option<Points>;

    /// The state of a frame that is in a call, if that call has one.
    fn inspect(&self, return_address: usize, frame: &dyn Fn(isize) -> u64) -> Option<Snapshot>;
}

/// The code that joins Rust to guest functions of one signature.
#[derive(Clone, Copy, Debug)]
pub struct Adapters {
    /// Calls `entry` for `function`. `words` holds the arguments and receives the results. It
    /// restores the thread's [`Link`] before it returns, and resumes any panic raised beneath it.
    pub enter:
        unsafe fn(adapter: usize, thread: usize, entry: usize, function: usize, words: *mut u64),
    /// The first argument of `enter`.
    pub adapter: usize,
    /// What a function's entry word holds while it has no code: a way to [`Hooks::call`].
    pub interpret: usize,
    pub signature: Signature,
}

/// A generated frame that is in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineFrame {
    pub frame_pointer: usize,
    /// Where the call returns to, inside this frame's code.
    pub return_address: usize,
}
