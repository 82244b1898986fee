//! Guest loops: counted and polled in the interpreter, and entered by on-stack replacement.
//!
//! After a deoptimization the template interpreter finishes only the current step. It then returns
//! to the interpreter's own loop, so cycles of deoptimization and replacement take no stack.

use lagotto_macros::{Stage, staged};
use lagotto_stage::{Label, Stage, callee, in_compiled_code, merge_point};

use crate::jit::LoopEntry;
use crate::thread::{Thread, on_larger_stack};
use crate::{Final, Frame, Thrown};

/// The most trips between two looks at the counters.
const TRIPS_BETWEEN_CHECKS: i32 = 512;

#[derive(Clone, Copy, Stage)]
pub enum Step<T> {
    /// Going to the same label or a lower one is a trip round a loop.
    Goto(Label),
    Done(T),
}

/// Code in labelled blocks that jump to each other in any way. A `while` is one block.
#[staged]
pub trait Blocks: Sized {
    type Output: Stage + Copy;

    /// Runs one block. When compiled, `at` is a constant, and so must the next label be.
    fn step(&self, frame: Frame, at: Label) -> Result<Step<Self::Output>, Thrown>;
}

/// Runs [`Blocks`]; a node has one for each loop.
#[derive(Default, Stage)]
pub struct Loop {
    /// Interpreted trips since it was last compiled or discarded. Negative while it has code.
    pub(crate) trips: Final<i32>,
}

#[staged]
#[intrinsic(Poll)]
#[inline(always)]
fn poll() {}

/// Runs in compiled code until that is left, and then says where to go on.
#[staged]
fn run_compiled<B: Blocks>(
    blocks: &B,
    frame: Frame,
    start: Label,
) -> Result<Step<B::Output>, Thrown> {
    let mut at = start;
    loop {
        merge_point(at);
        if at == start {
            poll();
        }
        if !in_compiled_code() {
            return Ok(Step::Goto(at));
        }
        match blocks.step(frame, at)? {
            Step::Goto(next) => {
                if next.0 <= at.0 && next != start {
                    poll();
                }
                at = next;
            }
            done => return Ok(done),
        }
    }
}

#[staged]
impl Loop {
    #[inline(always)]
    pub fn run<B: Blocks>(
        &self,
        blocks: &B,
        frame: Frame,
        mut at: Label,
    ) -> Result<B::Output, Thrown> {
        if in_compiled_code() {
            match run_compiled(blocks, frame, at)? {
                Step::Goto(next) => at = next,
                Step::Done(output) => return Ok(output),
            }
        }
        self.interpret(blocks, frame, at)
    }

    #[boundary]
    fn interpret<B: Blocks>(
        &self,
        blocks: &B,
        frame: Frame,
        mut at: Label,
    ) -> Result<B::Output, Thrown> {
        let thread = Thread::current();
        let (mut trips, mut allowed) = (0, self.trips_until_check(thread));
        let result = loop {
            let next = match blocks.step(frame, at) {
                Ok(Step::Goto(next)) => next,
                Ok(Step::Done(output)) => break Ok(output),
                Err(thrown) => break Err(thrown),
            };
            let went_back = next.0 <= std::mem::replace(&mut at, next).0;
            trips += i32::from(went_back);
            if went_back && (trips >= allowed || thread.mutator.should_poll()) {
                match self.check(thread, std::mem::take(&mut trips), blocks, frame, at)? {
                    Step::Goto(next) => (at, allowed) = (next, self.trips_until_check(thread)),
                    Step::Done(output) => return Ok(output),
                }
            }
        };
        self.count(thread, trips);
        result
    }
}

impl Loop {
    #[inline]
    fn trips_until_check(&self, thread: &Thread) -> i32 {
        let is_eager = self.trips.get() < 0 || thread.runtime.options.mode == crate::Mode::Compile;
        if is_eager { 1 } else { TRIPS_BETWEEN_CHECKS }
    }

    #[inline]
    fn count(&self, thread: &Thread, trips: i32) {
        if self.trips.get() >= 0 {
            self.trips.set(self.trips.get().saturating_add(trips));
        }
        if let Some((function, _)) = thread.innermost_frame() {
            function.warm(trips);
        }
    }

    /// Counts, polls, and runs the rest of the loop in compiled code if there is any.
    #[cold]
    fn check<B: Blocks>(
        &self,
        thread: &Thread,
        trips: i32,
        blocks: &B,
        frame: Frame,
        at: Label,
    ) -> Result<Step<B::Output>, Thrown> {
        self.count(thread, trips);
        if thread.mutator.should_poll() {
            thread.poll()?;
            if thread.mutator.stack_is_low() {
                return on_larger_stack(|| self.interpret(blocks, frame, at)).map(Step::Done);
            }
        }
        let entry = LoopEntry {
            counter: std::ptr::from_ref(self) as usize,
            body: callee!(run_compiled::<B>(_, _, _)),
            blocks: std::ptr::from_ref(blocks) as usize,
            at,
        };
        let mut words = [frame.words as u64; 8];
        const {
            assert!(
                <Result<Step<B::Output>, Thrown>>::WORDS <= 8,
                "a loop's output is at most six words"
            )
        };
        let Some(code) = thread.runtime.jit.code_of_loop(thread, self, entry) else {
            return Ok(Step::Goto(at));
        };
        // SAFETY: the code takes this frame and gives what `run_compiled` does.
        unsafe {
            code.enter(thread, words.as_mut_ptr());
            Stage::read(words.as_ptr())
        }
    }
}
