//! Blocks, branches, loops and function bodies.

use lagotto::{
    Blocks, ConditionProfile, Frame, Label, Local, Loop, Piece, Region, Root, Stage, Step, Thrown,
    staged,
};

use super::{Condition, Expression, Flow, Statement};
use crate::value::{Outcome, Value};

type Ending = Result<Flow, Thrown>;

#[derive(Stage)]
pub struct Block<'a> {
    pub statements: &'a [&'a (dyn Statement + 'a)],
    /// The variables that go out of scope. Emptying them lets their values die.
    pub variables: &'a [Local<Value>],
}

#[staged]
impl Statement for Block<'_> {
    fn run(&self, frame: Frame) -> Ending {
        let mut flow = Flow::Next;
        for statement in self.statements {
            flow = statement.run(frame)?;
            if !matches!(flow, Flow::Next) {
                break;
            }
        }
        for &variable in self.variables {
            frame.set(variable, Value::Unset);
        }
        Ok(flow)
    }
}

#[staged]
impl Root<Value> for Block<'_> {
    fn execute(&self, frame: Frame) -> Outcome {
        for statement in self.statements {
            if let Flow::Return(value) = statement.run(frame)? {
                return Ok(value);
            }
        }
        Ok(Value::Null)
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

/// `break`, `continue` and `debugger` only say how they end.
#[staged]
impl Statement for Flow {
    fn run(&self, _: Frame) -> Ending {
        Ok(*self)
    }
}

#[derive(Stage)]
pub struct Return<E>(pub E);

#[staged]
impl<E: Expression> Statement for Return<E> {
    fn run(&self, frame: Frame) -> Ending {
        Ok(Flow::Return(self.0.evaluate(frame)?))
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

#[derive(Stage)]
pub struct While<'a, C> {
    pub condition: C,
    pub body: Block<'a>,
    pub profile: ConditionProfile,
    pub repeat: Loop,
}

#[staged]
impl<C: Condition> Blocks for While<'_, C> {
    type Output = Flow;

    #[inline(always)]
    fn step(&self, frame: Frame, top: Label) -> Result<Step<Flow>, Thrown> {
        if !self.profile.weigh(self.condition.holds(frame)?) {
            return Ok(Step::Done(Flow::Next));
        }
        Ok(match self.body.run(frame)? {
            Flow::Next | Flow::Continue => Step::Goto(top),
            Flow::Break => Step::Done(Flow::Next),
            returned => Step::Done(returned),
        })
    }
}

#[staged]
impl<C: Condition> Statement for While<'_, C> {
    fn run(&self, frame: Frame) -> Ending {
        self.repeat.run(self, frame, Label(0))
    }
}
