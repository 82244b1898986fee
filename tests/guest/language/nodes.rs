//! The nodes that work on tagged values.

use std::sync::Arc;

use lagotto::{
    Array, Blocks, BranchProfile, CallSite, ConditionProfile, Field, Frame, Function, Gc, Label,
    Local, Loop, Opaque, Root, Stage, Step, Text, Thrown, Volatile, boundary, deoptimize,
    in_compiled_code, staged, throw,
};

use super::Host;
use super::builtins::Builtin;
use super::value::Value::{self, Cell, Int, Nil, Shared, TailCall, Values};
use super::value::{Closure, Global, Outcome};

#[staged]
pub trait Node {
    fn evaluate(&self, frame: Frame) -> Outcome;
}

pub type Tree<'a> = &'a (dyn Node + 'a);

#[staged]
impl Node for Value {
    fn evaluate(&self, _: Frame) -> Outcome {
        Ok(*self)
    }
}

#[derive(Stage)]
pub struct Read(pub Local<Value>);

#[staged]
impl Node for Read {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(frame.get(self.0))
    }
}

#[derive(Stage)]
pub struct Write<'a>(pub Local<Value>, pub Tree<'a>);

#[staged]
impl Node for Write<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        frame.set(self.0, self.1.evaluate(frame)?);
        Ok(Nil)
    }
}

#[derive(Stage)]
pub struct ReadGlobal(pub Gc<Global>);

#[staged]
impl Node for ReadGlobal {
    fn evaluate(&self, _: Frame) -> Outcome {
        Ok(self.0.0.get().map_or(Nil, Value::Closure))
    }
}

#[derive(Stage)]
pub struct Sequence<'a>(pub &'a [Tree<'a>]);

#[staged]
impl Node for Sequence<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let mut last = Nil;
        for node in self.0 {
            last = node.evaluate(frame)?;
        }
        Ok(last)
    }
}

#[derive(Stage)]
pub struct If<'a> {
    pub condition: Tree<'a>,
    pub then: Tree<'a>,
    pub otherwise: Tree<'a>,
    pub profile: ConditionProfile,
}

#[staged]
impl Node for If<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        if self.profile.profile(self.condition.evaluate(frame)?.is_true()) {
            self.then.evaluate(frame)
        } else {
            self.otherwise.evaluate(frame)
        }
    }
}

#[derive(Clone, Copy, Stage)]
pub enum Operator {
    Add,
    Subtract,
    Less,
    Equal,
    NewCell,
    Get,
    Put,
    NewShared,
    Fetch,
    Store,
    Increment,
    /// Stores 1 in a shared number when run as compiled code, or if nothing is ever compiled.
    NoteCompiled(bool),
    Count,
    Nth,
    Throw,
}

#[derive(Stage)]
pub struct Operation<'a>(pub Operator, pub Tree<'a>, pub Tree<'a>);

#[staged]
impl Node for Operation<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        operate(self.0, self.1.evaluate(frame)?, self.2.evaluate(frame)?)
    }
}

#[staged]
fn operate(operator: Operator, left: Value, right: Value) -> Outcome {
    Ok(match (operator, left, right) {
        (Operator::Add, Int(a), Int(b)) => Int(a.wrapping_add(b)),
        (Operator::Subtract, Int(a), Int(b)) => Int(a.wrapping_sub(b)),
        (Operator::Less, Int(a), Int(b)) => Value::truth(a < b),
        (Operator::Equal, Int(a), Int(b)) => Value::truth(a == b),
        (Operator::NewCell, _, _) => Cell(Gc::new(Field::new(left))),
        (Operator::Get, Cell(cell), _) => cell.get(),
        (Operator::Put, Cell(cell), _) => {
            cell.set(right);
            Nil
        }
        (Operator::NewShared, Int(number), _) => Shared(Gc::new(Volatile::new(number))),
        (Operator::Fetch, Shared(shared), _) => Int(shared.get()),
        (Operator::Store, Shared(shared), Int(number)) => {
            shared.set(number);
            Nil
        }
        (Operator::Increment, Shared(shared), _) => {
            let seen = shared.get();
            Value::truth(shared.compare_and_set(seen, seen + 1))
        }
        (Operator::NoteCompiled(compiles), Shared(shared), _) => {
            if in_compiled_code() || !compiles {
                shared.set(1);
            }
            Nil
        }
        (Operator::Count, Values(values), _) => Int(values.elements().len() as i64),
        (Operator::Nth, Values(values), Int(index)) => {
            values.elements().get(index as usize).map_or(Nil, |it| it.get())
        }
        (Operator::Throw, _, _) => return Err(Thrown::value(left)),
        _ => {
            deoptimize();
            throw!("wrong operands: {left} and {right}")
        }
    })
}

#[derive(Stage)]
pub struct CallBuiltin<'a>(pub Opaque<Builtin>, pub &'a [Tree<'a>]);

#[staged]
impl Node for CallBuiltin<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (a, b) = (self.1[0].evaluate(frame)?, self.1[1].evaluate(frame)?);
        self.call(a, b, self.1[2].evaluate(frame)?)
    }
}

#[boundary]
impl CallBuiltin<'_> {
    fn call(&self, a: Value, b: Value, c: Value) -> Outcome {
        self.0.0(a, b, c)
    }
}

/// `values` and `tail`.
#[derive(Stage)]
pub struct Collect<'a> {
    pub items: &'a [Tree<'a>],
    pub is_tail_call: bool,
}

#[staged]
impl Node for Collect<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let array = gather(self.items, frame)?;
        Ok(if self.is_tail_call { TailCall(array) } else { Values(array) })
    }
}

#[staged]
fn gather(items: &[Tree], frame: Frame) -> Result<Gc<Array<Value>>, Thrown> {
    let array = Array::new(items.len(), Nil)?;
    for (index, item) in items.iter().enumerate() {
        let value = item.evaluate(frame)?;
        array.elements()[index].set(value);
    }
    Ok(array)
}

#[derive(Stage)]
pub struct Lambda<'a> {
    pub function: Gc<Function<Value>>,
    pub captured: &'a [Tree<'a>],
}

#[staged]
impl Node for Lambda<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let captured = gather(self.captured, frame)?;
        Ok(Value::Closure(Gc::new(Closure { function: self.function, captured })))
    }
}

/// The arguments that have no parameter.
type Surplus = Gc<Array<Value>>;

#[derive(Stage)]
pub struct Body<'a> {
    pub closure: Local<Value>,
    pub captured: &'a [Local<Value>],
    pub rest: Option<(Local<Surplus>, Local<Value>)>,
    pub tree: Tree<'a>,
    pub host: Opaque<Arc<Host>>,
}

#[staged]
impl Root<Value> for Body<'_> {
    fn execute(&self, frame: Frame) -> Outcome {
        for (index, &local) in self.captured.iter().enumerate() {
            frame.set(local, frame.get(self.closure).closure()?.captured.elements()[index].get());
        }
        if let Some((array, local)) = self.rest {
            frame.set(local, Values(frame.get(array)));
        }
        self.tree.evaluate(frame)
    }
}

#[derive(Stage)]
pub struct Call<'a> {
    pub callee: Tree<'a>,
    pub arguments: &'a [Tree<'a>],
    pub site: CallSite<Value>,
    pub trampoline: Trampoline,
}

#[staged]
impl Node for Call<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let callee = self.callee.evaluate(frame)?;
        self.site.pass(frame, 0, callee);
        for (index, argument) in self.arguments.iter().enumerate() {
            self.site.pass(frame, index + 1, argument.evaluate(frame)?);
        }
        let result = self.site.call(frame, callee.closure()?.function)?;
        if let TailCall(_) = result {
            self.trampoline.is_used.enter();
            frame.set(self.trampoline.pending, result);
            return self.trampoline.repeat.run(&self.trampoline, frame, Label(0));
        }
        Ok(result)
    }
}

/// Makes the tail calls that a callee returns, one after the other.
#[derive(Stage)]
pub struct Trampoline {
    pub pending: Local<Value>,
    pub is_used: BranchProfile,
    pub repeat: Loop,
}

#[staged]
impl Blocks for Trampoline {
    type Output = Value;

    fn step(&self, frame: Frame, top: Label) -> Result<Step<Value>, Thrown> {
        let pending = frame.get(self.pending);
        let TailCall(call) = pending else { return Ok(Step::Done(pending)) };
        frame.set(self.pending, call.elements()[0].get().closure()?.function.apply(call)?);
        Ok(Step::Goto(top))
    }
}

#[derive(Stage)]
pub struct Catch<'a> {
    pub body: Tree<'a>,
    pub caught: Local<Value>,
    pub handler: Tree<'a>,
    pub is_used: BranchProfile,
}

#[staged]
impl Node for Catch<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let thrown = match self.body.evaluate(frame) {
            Ok(value) => return Ok(value),
            Err(thrown) => thrown,
        };
        self.is_used.enter();
        frame.set(self.caught, thrown.catch_value::<Value>().or_else(|other| message(other))?);
        self.handler.evaluate(frame)
    }
}

#[boundary(leaf)]
fn message(thrown: Thrown) -> Outcome {
    Text::new(thrown.catch().to_string()).map(Value::Word)
}

#[derive(Stage)]
pub struct Labelled<'a> {
    pub blocks: &'a [Block<'a>],
    pub repeat: Loop,
}

#[derive(Stage)]
pub struct Block<'a> {
    pub tree: Tree<'a>,
    /// Where it goes if its value is true, and where if not. Without them the value is the result.
    pub targets: Option<(Label, Label)>,
    pub profile: ConditionProfile,
}

#[staged]
impl Blocks for Labelled<'_> {
    type Output = Value;

    fn step(&self, frame: Frame, at: Label) -> Result<Step<Value>, Thrown> {
        let block = &self.blocks[at.0 as usize];
        let value = block.tree.evaluate(frame)?;
        let Some((then, otherwise)) = block.targets else { return Ok(Step::Done(value)) };
        Ok(if block.profile.weigh(value.is_true()) {
            Step::Goto(then)
        } else {
            Step::Goto(otherwise)
        })
    }
}

#[staged]
impl Node for Labelled<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        self.repeat.run(self, frame, Label(0))
    }
}
