//! Blocks, branches, `goto`, closing variables, and function bodies.

use lagotto::{
    Blocks, ConditionProfile, Frame, Gc, Label, Local, Loop, Piece, Region, Root, Scrubber, Stage,
    Step, Thrown, scrub_stack, staged,
};

use super::{Condition, Ending, Expression, Flow, Operand, Site, Statement};
use crate::event::Event;
use crate::hooks::Stop;
use crate::place::{Place, Role};
use crate::state::State;
use crate::value::Outcome;
use crate::value::Value::{self, Absent, Nil};

pub type Statements<'a> = &'a [&'a (dyn Statement + 'a)];

#[derive(Stage)]
pub struct Block<'a> {
    pub statements: Statements<'a>,
    /// One for each statement.
    pub stops: &'a [Stop],
    /// The variables that go out of scope. Emptying them lets their values die.
    pub variables: &'a [Local<Value>],
    pub lua: Gc<State>,
    pub scrubber: Scrubber,
}

#[staged]
impl Statement for Block<'_> {
    #[inline(always)]
    fn run(&self, frame: Frame) -> Ending {
        let (mut flow, scrubs) = (Flow::Next, self.scrubber.is_due());
        for (index, statement) in self.statements.iter().enumerate() {
            if scrubs {
                scrub_stack();
            }
            if self.lua.is_hooked() {
                self.stops[index].reach(frame, false)?;
            }
            flow = statement.run(frame)?;
            if !matches!(flow, Flow::Next) {
                break;
            }
        }
        for &variable in self.variables {
            frame.clear(variable);
        }
        Ok(flow)
    }
}

/// The steps of one statement of the source, and the variables that only they use.
#[derive(Stage)]
pub struct Sequence<'a> {
    pub steps: Statements<'a>,
    pub variables: &'a [Local<Value>],
}

#[staged]
impl Statement for Sequence<'_> {
    fn run(&self, frame: Frame) -> Ending {
        for step in self.steps {
            step.run(frame)?;
        }
        for &variable in self.variables {
            frame.clear(variable);
        }
        Ok(Flow::Next)
    }
}

/// Some of the statements of a long block.
#[derive(Stage)]
pub struct Outlined<'a> {
    pub block: Block<'a>,
    pub region: Region,
}

#[staged]
impl Piece for Outlined<'_> {
    type Output = Flow;

    fn execute(&self, frame: Frame) -> Ending {
        self.block.run(frame)
    }
}

#[staged]
impl Statement for Outlined<'_> {
    fn run(&self, frame: Frame) -> Ending {
        self.region.run(self, frame)
    }
}

/// An expression that is run for its effect.
#[derive(Stage)]
pub struct Effect<E>(pub E);

#[staged]
impl<E: Expression> Statement for Effect<E> {
    fn run(&self, frame: Frame) -> Ending {
        self.0.evaluate(frame)?;
        Ok(Flow::Next)
    }
}

/// `break` and `goto` only say how they end.
#[staged]
impl Statement for Flow {
    fn run(&self, _: Frame) -> Ending {
        Ok(*self)
    }
}

#[derive(Stage)]
pub struct Return<E> {
    pub results: Local<Value>,
    pub value: E,
}

#[staged]
impl<E: Expression> Statement for Return<E> {
    fn run(&self, frame: Frame) -> Ending {
        frame.set(self.results, self.value.evaluate(frame)?);
        Ok(Flow::Return)
    }
}

#[derive(Stage)]
pub struct If<'a, C> {
    pub condition: C,
    pub then: Block<'a>,
    pub otherwise: Block<'a>,
    pub profile: ConditionProfile,
}

#[staged]
impl<C: Condition> Statement for If<'_, C> {
    fn run(&self, frame: Frame) -> Ending {
        if self.profile.profile(self.condition.holds(frame)?) {
            self.then.run(frame)
        } else {
            self.otherwise.run(frame)
        }
    }
}

/// A block whose labels are all at its end, as that of `goto continue` is.
#[derive(Stage)]
pub struct Skippable<'a> {
    pub block: Block<'a>,
    pub labels: &'a [Label],
}

#[staged]
impl Statement for Skippable<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let flow = self.block.run(frame)?;
        if let Flow::Goto(target) = flow {
            for label in self.labels {
                if label.0 == target.0 {
                    return Ok(Flow::Next);
                }
            }
        }
        Ok(flow)
    }
}

/// A block with labels among its statements.
#[derive(Stage)]
pub struct Labelled<'a> {
    /// Each but the first begins at the label before its own position.
    pub segments: &'a [Block<'a>],
    pub labels: &'a [Label],
    pub repeat: Loop,
}

#[staged]
impl Blocks for Labelled<'_> {
    type Output = Flow;

    fn step(&self, frame: Frame, at: Label) -> Result<Step<Flow>, Thrown> {
        let flow = self.segments[at.0 as usize].run(frame)?;
        match flow {
            Flow::Next if (at.0 as usize) < self.labels.len() => {
                return Ok(Step::Goto(Label(at.0 + 1)));
            }
            Flow::Goto(target) => {
                for (index, label) in self.labels.iter().enumerate() {
                    if label.0 == target.0 {
                        return Ok(Step::Goto(Label(index as u32 + 1)));
                    }
                }
            }
            _ => {}
        }
        Ok(Step::Done(flow))
    }
}

#[staged]
impl Statement for Labelled<'_> {
    fn run(&self, frame: Frame) -> Ending {
        self.repeat.run(self, frame, Label(0))
    }
}

/// Closes the value of a variable. The first subject of its place is that variable.
#[derive(Stage)]
pub struct Closer(pub Site);

#[staged]
impl Closer {
    /// `value` is neither nil nor false.
    pub fn check(&self, frame: Frame, value: Value) -> Result<(), Thrown> {
        self.0.enter(frame);
        self.require_metamethod(value)?;
        self.0.leave(frame);
        Ok(())
    }

    /// Closes `value` now that its scope has ended in this way.
    pub fn finish(&self, frame: Frame, value: Value, ending: Ending) -> Ending {
        let (place, lua) = (&*self.0.place, self.0.place.origin.lua);
        match ending {
            Ok(flow) => {
                self.0.enter(frame);
                lua.close(place, value, Nil)?;
                self.0.leave(frame);
                Ok(flow)
            }
            Err(thrown) => {
                frame.set(place.origin.variable, self.unwinding());
                Err(lua.close_after(place, value, thrown))
            }
        }
    }

    #[boundary]
    fn require_metamethod(&self, value: Value) -> Result<(), Thrown> {
        let (place, lua) = (&*self.0.place, self.0.place.origin.lua);
        if !lua.metamethod(value, Event::Close).is_nil() {
            return Ok(());
        }
        let name = place.subject(0).name.map_or("?".into(), |it| it.to_string());
        let message = "variable '".to_owned() + &{ name } + "' got a non-closable value";
        Err(lua.fail(Some(place), message))
    }

    #[boundary(leaf)]
    fn unwinding(&self) -> Value {
        let Place { origin, line, scope, .. } = *self.0.place;
        Value::Place(Gc::new(Place::new(origin, line, scope, Role::Unwinding)))
    }
}

/// The scope of a `<close>` variable.
#[derive(Stage)]
pub struct Closing<'a> {
    pub variable: Operand<'a>,
    pub body: Block<'a>,
    pub closer: Closer,
}

#[staged]
impl Statement for Closing<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let value = self.variable.evaluate(frame)?;
        if value.is_true() {
            self.closer.check(frame, value)?;
        }
        let ending = self.body.run(frame);
        if value.is_true() { self.closer.finish(frame, value, ending) } else { ending }
    }
}

#[derive(Stage)]
pub struct Body<'a> {
    /// Boxes the captured parameters, and takes the surplus arguments.
    pub prologue: Statements<'a>,
    pub block: Block<'a>,
    pub results: Local<Value>,
    pub start: Stop,
    pub end: Stop,
}

#[staged]
impl Root<Value> for Body<'_> {
    fn execute(&self, frame: Frame) -> Outcome {
        for step in self.prologue {
            step.run(frame)?;
        }
        if self.block.lua.is_hooked() {
            self.start.enter(frame)?;
        }
        let has_returned = matches!(self.block.run(frame)?, Flow::Return);
        if self.block.lua.is_hooked() {
            if !has_returned {
                self.end.reach(frame, false)?;
            }
            self.end.leave(frame)?;
        }
        Ok(if has_returned { frame.get(self.results) } else { Absent })
    }
}
