//! A method's body: basic blocks that jump to each other, and their exception handlers.

use lagotto::{
    Blocks, BranchProfile, ConditionProfile, Frame, Gc, Label, Local, Loop, Root, Seen, Stage,
    Step, Thrown, in_compiled_code, merge_point, scrub_stack, staged,
};

use super::objects::TypeTest;
use super::{Expression, Operand, Site, operations};
use crate::class::Method;
use crate::heap::{NULL, Object};
use crate::threads::monitor;
use crate::throw;
use crate::value::{Fallible, Outcome, VOID, Value, Word};

/// The compiler takes label 0 for the head of a loop, so no block of the code has it.
pub const ENTRY: Label = Label(1);

type Onward = Fallible<Step<Word>>;

#[derive(Stage)]
pub struct Statement<'a> {
    pub value: Operand<'a>,
    /// `None` if only the effects count.
    pub target: Option<Local<Word>>,
}

#[derive(Stage)]
pub struct Block<'a> {
    pub statements: &'a [Statement<'a>],
    pub exit: Exit<'a>,
    /// Those that cover it, in order.
    pub handlers: &'a [Handler],
    /// The variables that may be set when it starts, but are not read again.
    pub dead: &'a [Local<Word>],
    pub start: Site,
}

#[derive(Stage)]
pub enum Exit<'a> {
    Goto(Label),
    /// Goes to the first label if the test gives anything but zero.
    Branch(Operand<'a>, Label, Label, ConditionProfile),
    Switch(Operand<'a>, &'a [Case]),
    Return(Operand<'a>),
    Throw(Operand<'a>, Site),
}

/// The keys from `first` up to the next case's. The cases of a switch cover every key.
#[derive(Stage)]
pub struct Case {
    pub first: i32,
    pub target: Label,
    /// Whether keys lie below `first`, when the search divides here.
    pub is_below: ConditionProfile,
}

#[derive(Stage)]
pub struct Handler {
    /// `None` catches everything.
    pub test: Option<TypeTest>,
    /// The faults that it catches.
    pub faults: u8,
    pub target: Label,
    /// Where it expects the exception.
    pub variable: Local<Word>,
    pub has_caught: BranchProfile,
}

#[staged]
impl Block<'_> {
    #[inline(always)]
    fn run(&self, frame: Frame) -> Onward {
        for statement in self.statements {
            let value: Word = statement.value.get(frame)?;
            if let Some(target) = statement.target {
                frame.set(target, value);
            }
        }
        Ok(Step::Goto(match &self.exit {
            Exit::Branch(test, then, otherwise, profile) => {
                if profile.profile(test.get(frame)?) {
                    *then
                } else {
                    *otherwise
                }
            }
            Exit::Goto(target) => *target,
            Exit::Return(value) => return Ok(Step::Done(value.get(frame)?)),
            Exit::Switch(key, cases) => search(cases, key.get(frame)?, 0, cases.len()),
            Exit::Throw(exception, site) => {
                return Err(throw::object(site.non_null(frame, exception.get(frame)?)?));
            }
        }))
    }

    #[inline(never)]
    fn catch(&self, frame: Frame, thrown: Thrown) -> Onward {
        if self.handlers.is_empty() {
            return Err(thrown);
        }
        self.start.expect_failure();
        if let Some(fault) = self.start.unseen_fault(frame) {
            for handler in self.handlers {
                if handler.faults & fault != 0 {
                    return handler.enter(frame, NULL);
                }
            }
            unreachable!();
        }
        let mut exception = throw::catch(thrown)?;
        for handler in self.handlers {
            let catches = match &handler.test {
                Some(test) => test.passes(frame, exception),
                None => Ok(true),
            };
            match catches {
                Ok(false) => {}
                Ok(true) => return handler.enter(frame, exception),
                // The error of a class that cannot be loaded takes the exception's place.
                Err(thrown) => exception = throw::catch(thrown)?,
            }
        }
        Err(throw::object(exception))
    }
}

#[staged]
impl Handler {
    fn enter(&self, frame: Frame, exception: Object) -> Onward {
        self.has_caught.enter();
        frame.set(self.variable, exception.word());
        Ok(Step::Goto(self.target))
    }
}

#[staged]
fn search(cases: &[Case], key: i32, low: usize, high: usize) -> Label {
    if high - low == 1 {
        return cases[low].target;
    }
    let middle = (low + high) / 2;
    if cases[middle].is_below.profile(key < cases[middle].first) {
        search(cases, key, low, middle)
    } else {
        search(cases, key, middle, high)
    }
}

#[derive(Stage)]
pub struct Body<'a> {
    pub blocks: &'a [Block<'a>],
    /// If some block jumps backwards.
    pub repeat: Option<Loop>,
}

#[staged]
impl Blocks for Body<'_> {
    type Output = Word;

    #[inline(always)]
    fn step(&self, frame: Frame, at: Label) -> Onward {
        let block = &self.blocks[at.0 as usize];
        let step = match block.run(frame) {
            Ok(step) => step,
            Err(thrown) => block.catch(frame, thrown)?,
        };
        // Paths then meet with no values that nothing needs.
        if in_compiled_code()
            && let Step::Goto(next) = step
        {
            let next = &self.blocks[next.0 as usize];
            next.start.mark(frame);
            for &variable in next.dead {
                frame.set(variable, VOID);
            }
        }
        Ok(step)
    }

    fn interrupted(&self, frame: Frame, at: Label, thrown: Thrown) -> Onward {
        self.blocks[at.0 as usize].catch(frame, thrown)
    }
}

#[staged]
impl Expression for Body<'_> {
    #[inline(always)]
    fn evaluate(&self, frame: Frame) -> Outcome {
        if let Some(repeat) = &self.repeat {
            return repeat.run(self, frame, ENTRY);
        }
        let mut at = ENTRY;
        loop {
            merge_point(at);
            match self.step(frame, at)? {
                Step::Goto(next) => at = next,
                Step::Done(result) => return Ok(result),
            }
        }
    }
}

/// The root of a method's tree.
#[derive(Stage)]
pub struct Activation<B> {
    /// Keeps the method alive for the positions in the tree.
    pub method: Gc<Method>,
    pub start: Site,
    pub body: B,
}

#[staged]
impl<B: Expression> Root<Word> for Activation<B> {
    fn execute(&self, frame: Frame) -> Outcome {
        self.start.mark(frame);
        self.body.evaluate(frame)
    }
}

#[staged]
impl Expression for Operand<'_> {
    #[inline(always)]
    fn evaluate(&self, frame: Frame) -> Outcome {
        self.get(frame)
    }
}

/// The body of a synchronized method.
#[derive(Stage)]
pub struct Locked<'a> {
    pub lock: Operand<'a>,
    pub body: Operand<'a>,
    pub seen: Seen,
}

#[staged]
impl Expression for Locked<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let lock: Object = self.lock.get(frame)?;
        monitor::enter(lock, &self.seen);
        let outcome = self.body.get(frame);
        monitor::exit(lock, &self.seen)?;
        outcome
    }
}

/// An object that is known when the tree is built.
#[derive(Stage)]
pub struct Known(pub Object);

#[staged]
impl Expression for Known {
    fn evaluate(&self, _: Frame) -> Outcome {
        Ok(self.0.word())
    }
}

operations! {
    /// Stands before a request to collect, so that no stale word in its frames keeps an object.
    Scrub() {
        scrub_stack();
        VOID
    }
}
