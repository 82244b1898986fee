//! Guest loops: counted and polled in the interpreter, and entered by on-stack replacement.
//!
//! After a deoptimization the template interpreter finishes only the current step. It then returns
//! to the interpreter's own loop, so cycles of deoptimization and replacement take no stack.

use lagotto_macros::{Stage, staged};
use lagotto_stage::{Label, Stage, callee, deoptimize, in_compiled_code, merge_point};

use crate::count::Counter;
use crate::function::Target;
use crate::jit::{Code, Part};
use crate::thread::{Thread, on_larger_stack};
use crate::{Final, Frame, Thrown, scrub_stack};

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

    /// Takes what a poll on the way to `at` has thrown, for blocks that have handlers of their own.
    fn interrupted(
        &self,
        _frame: Frame,
        _at: Label,
        thrown: Thrown,
    ) -> Result<Step<Self::Output>, Thrown> {
        Err(thrown)
    }
}

/// Runs [`Blocks`]; a node has one for each loop.
#[derive(Default, Stage)]
pub struct Loop {
    /// Interpreted trips since it was last compiled or discarded. Negative while it has code.
    trips: Final<i32>,
}

#[staged]
#[intrinsic(Poll)]
#[inline(always)]
fn poll() {}

/// The code of a loop that was entered from the interpreter.
#[staged]
fn run_replaced<B: Blocks>(blocks: &B, frame: Frame, at: Label) -> Result<Step<B::Output>, Thrown> {
    run_compiled(None, blocks, frame, at)
}

/// Runs in compiled code until that is left, and then says where to go on.
#[staged]
fn run_compiled<B: Blocks>(
    counted: Option<&Loop>,
    blocks: &B,
    frame: Frame,
    start: Label,
) -> Result<Step<B::Output>, Thrown> {
    // Code that is entered inside a nest of loops gets a fresh copy of each one that it comes
    // round to, so that every loop has one entry.
    let (mut at, mut descent) = (start, 0);
    loop {
        merge_point((descent, at));
        if is_loop_header() {
            begin_trip(counted, blocks, at);
        }
        if !in_compiled_code() {
            return Ok(Step::Goto(at));
        }
        match blocks.step(frame, at)? {
            Step::Goto(next) => at = next,
            done => return Ok(done),
        }
        if at.0 < start.0 - descent {
            descent = start.0 - at.0;
        }
    }
}

/// Whether paths come back to the key of the merge point just before.
#[staged]
#[intrinsic(IsLoopHeader)]
#[inline(always)]
fn is_loop_header() -> bool {
    false
}

#[staged]
fn begin_trip<B: Blocks>(counted: Option<&Loop>, blocks: &B, at: Label) {
    poll();
    if let (Some(counter), Some(this)) = (Counter::of_quick_code(), counted)
        && counter.tick()
        && counter.promote()
        && this.has_better_code(counter, blocks, at)
    {
        deoptimize();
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
            match run_compiled(Some(self), blocks, frame, at)? {
                Step::Goto(next) => at = next,
                Step::Done(output) => return Ok(output),
            }
            // Only a deoptimized frame comes here, which the compiler cannot see if exits merged.
            deoptimize();
        }
        self.interpret(blocks, frame, at)
    }

    /// For a frame that is still in quick code when its function has been optimized.
    #[boundary]
    fn has_better_code<B: Blocks>(&self, counter: Counter, blocks: &B, at: Label) -> bool {
        self.code(Thread::current(), counter.function(), blocks, at, 0).is_some()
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
                if thread.mutator.should_poll() {
                    scrub_stack();
                }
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
        let function = thread.innermost_frame().map(|(function, _)| function);
        if thread.mutator.should_poll() {
            if let Err(thrown) = thread.poll() {
                let thrown = function.map_or(thrown, |it| thrown.translated(it));
                return blocks.interrupted(frame, at, thrown);
            }
            if thread.mutator.stack_is_low() {
                return match on_larger_stack(|| Ok(self.interpret(blocks, frame, at))) {
                    Ok(outcome) => outcome.map(Step::Done),
                    Err(overflow) => blocks.interrupted(frame, at, overflow),
                };
            }
        }
        let threshold = thread.runtime.options.tunables.osr_threshold;
        match function.and_then(|function| self.code(thread, function, blocks, at, threshold)) {
            // SAFETY: the code is that of `run_replaced`, for this frame's function.
            Some(code) => unsafe { code.enter_part(thread, frame) },
            None => Ok(Step::Goto(at)),
        }
    }

    fn code<'t, B: Blocks>(
        &self,
        thread: &'t Thread,
        function: &Target,
        blocks: &B,
        at: Label,
        threshold: u32,
    ) -> Option<&'t Code> {
        if thread.runtime.options.disables("osr") {
            return None;
        }
        let part = Part {
            is_loop: true,
            counter: std::ptr::from_ref(&self.trips) as usize,
            body: callee!(run_replaced::<B>(_, _, _)),
            node: std::ptr::from_ref(blocks) as usize,
            at,
        };
        thread.runtime.jit.code_of_part(thread, function, part, threshold)
    }
}
