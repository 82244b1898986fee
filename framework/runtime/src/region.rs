//! Regions: the pieces in which a function is compiled when it is too large as a whole.

use std::sync::atomic::Ordering::Relaxed;

use lagotto_macros::{Stage, staged};
use lagotto_stage::{Label, Stage, callee, in_compiled_code};

use crate::jit::Part;
use crate::thread::Thread;
use crate::{Final, Frame, Thrown};

/// Code that can be compiled apart from its function, such as a run of statements.
#[staged]
pub trait Piece: Sized {
    type Output: Stage + Copy;

    fn execute(&self, frame: Frame) -> Result<Self::Output, Thrown>;
}

/// Runs a [`Piece`]. A language puts one around every few hundred nodes of a long function.
///
/// It adds nothing to the function's code. If there can be no such code, the interpreter goes from
/// region to region, and each that is hot is compiled to work on the interpreter's frame.
#[derive(Default, Stage)]
pub struct Region {
    /// Interpreted runs since it was last compiled or discarded. Negative while it has code.
    runs: Final<i32>,
}

impl Region {
    /// About how many nodes of a long function are compiled at a time.
    pub const NODES: usize = 600;

    /// Gives the statements of a block, which come with their numbers of nodes. If the block is
    /// long, `enclose` makes one statement of each run of them. One that is long by itself stays
    /// outside, since its own blocks have regions.
    pub fn divide<S: Copy>(statements: &[(S, usize)], enclose: impl Fn(Vec<S>) -> S) -> Vec<S> {
        let is_long = statements.iter().map(|it| it.1).sum::<usize>() > Region::NODES;
        let mut size = 0;
        let runs = statements.chunk_by(|&(_, last), &(_, next)| {
            let fits = size + last + next <= Region::NODES;
            size = if fits { size + last } else { 0 };
            is_long && fits
        });
        let statement = |run: &[(S, usize)]| match run {
            &[(only, size)] if !is_long || size > Region::NODES => only,
            _ => enclose(run.iter().map(|it| it.0).collect()),
        };
        runs.map(statement).collect()
    }
}

#[staged]
#[intrinsic(Region)]
#[inline(always)]
fn note_region() {}

#[staged]
fn run_compiled<P: Piece>(piece: &P, frame: Frame, _: Label) -> Result<P::Output, Thrown> {
    piece.execute(frame)
}

#[staged]
impl Region {
    #[inline(always)]
    pub fn run<P: Piece>(&self, piece: &P, frame: Frame) -> Result<P::Output, Thrown> {
        if in_compiled_code() {
            note_region();
            return piece.execute(frame);
        }
        self.interpret(piece, frame)
    }

    #[boundary]
    fn interpret<P: Piece>(&self, piece: &P, frame: Frame) -> Result<P::Output, Thrown> {
        let thread = Thread::current();
        if self.runs.get() >= 0 {
            self.runs.set(self.runs.get().saturating_add(1));
        }
        let part = Part {
            is_loop: false,
            counter: std::ptr::from_ref(&self.runs) as usize,
            body: callee!(run_compiled::<P>(_, _, _)),
            node: std::ptr::from_ref(piece) as usize,
            at: Label(0),
        };
        let (jit, threshold) =
            (&thread.runtime.jit, thread.runtime.options.tunables.compile_threshold);
        let outlined = thread.innermost_frame().filter(|it| it.0.is_outlined.load(Relaxed));
        match outlined.and_then(|(function, _)| jit.code_of_part(thread, function, part, threshold))
        {
            // SAFETY: the code is that of `run_compiled`, for this frame's function.
            Some(code) if !thread.mutator.stack_is_low() => unsafe {
                code.enter_part(thread, frame)
            },
            _ => piece.execute(frame),
        }
    }
}
