//! Frame states: what the interpreter needs in order to take over.
//!
//! Activations and guest frames are immutable once shared. Each becomes a part of the graph's
//! states only when something asks for it, and then only once.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use lagotto_ir::{Cause, Reason, State, StateData, Terminator, Value};
use lagotto_runtime::jit::{Known, Point, Site};
use lagotto_stage::Template;
use smallvec::SmallVec;

use super::frame::GuestFrame;
use super::{Context, Evaluated, Evaluator, Path, Word};

/// A place from which the interpreter can go on.
#[derive(Clone)]
pub enum Resume {
    Pending(Rc<Activation>),
    Made(State),
}

impl PartialEq for Resume {
    fn eq(&self, other: &Resume) -> bool {
        match (self, other) {
            (Resume::Pending(a), Resume::Pending(b)) => Rc::ptr_eq(a, b),
            (Resume::Made(a), Resume::Made(b)) => a == b,
            _ => false,
        }
    }
}

/// A staged function at one instruction: a checkpoint, or a caller that waits for its callee.
pub struct Activation {
    pub template: Arc<Template>,
    pub position: usize,
    registers: Vec<Word>,
    /// Whether the instruction before `position` is a call that has not returned.
    is_waiting: bool,
    /// Only in the innermost activation that uses it.
    frame: Option<Rc<GuestFrame>>,
    caller: Option<Resume>,
    state: OnceCell<State>,
}

impl Activation {
    fn new(
        context: &Context,
        position: usize,
        registers: Vec<Word>,
        frame: Option<Rc<GuestFrame>>,
    ) -> Activation {
        let (template, caller) = (context.template.clone(), context.caller.clone());
        Activation {
            template,
            position,
            registers,
            is_waiting: false,
            frame,
            caller,
            state: OnceCell::new(),
        }
    }

    /// Takes the registers of a path that makes the call at `position`, and for a guest call, the
    /// frame too.
    pub fn suspend(
        context: &Context,
        position: usize,
        path: &mut Path,
        is_guest_call: bool,
    ) -> Rc<Activation> {
        let (registers, frame) =
            (std::mem::take(&mut path.registers), is_guest_call.then(|| path.frame.clone()));
        Rc::new(Activation {
            is_waiting: true,
            ..Activation::new(context, position + 1, registers, frame)
        })
    }

    /// Continues with a path that has returned from the callee, and gives the callee's registers.
    pub fn resume(this: &mut Rc<Activation>, path: &mut Path, is_last: bool) -> Vec<Word> {
        let registers = match Rc::get_mut(this) {
            Some(unshared) if is_last => std::mem::take(&mut unshared.registers),
            _ => this.registers.clone(),
        };
        let results = std::mem::replace(&mut path.registers, registers);
        path.registers[this.template.code[this.position - 1].outputs()].copy_from_slice(&results);
        results
    }
}

impl Path {
    /// The state that a guard here would leave by: an earlier one, or that before `position`.
    pub(super) fn checkpoint(&mut self, context: &Context, position: usize) -> Resume {
        let here = || {
            let (registers, frame) = (self.registers.clone(), Some(self.frame.clone()));
            Resume::Pending(Rc::new(Activation::new(context, position, registers, frame)))
        };
        self.checkpoint.get_or_insert_with(here).clone()
    }
}

fn known(word: Word, values: &mut Vec<Value>) -> Known {
    match word {
        Word::Const(word) | Word::Pointer(word) => Known::Word(word),
        Word::Frame => Known::Frame,
        Word::Value(value) => {
            values.push(value);
            Known::Value
        }
    }
}

impl Evaluator<'_> {
    /// The state exactly before `position`, which becomes the path's checkpoint.
    pub(super) fn state(&mut self, context: &Context, position: usize, path: &mut Path) -> State {
        path.checkpoint = None;
        self.state_of(&path.checkpoint(context, position))
    }

    pub(super) fn state_of(&mut self, resume: &Resume) -> State {
        let activation = match resume {
            Resume::Pending(activation) => &**activation,
            Resume::Made(state) => return *state,
        };
        *activation.state.get_or_init(|| {
            let Activation { template, position, registers, .. } = activation;
            let awaited =
                if activation.is_waiting { template.code[position - 1].outputs() } else { 0..0 };
            let (mut values, mut parts) = (Vec::new(), SmallVec::new());
            let live = template.live(*position).iter().filter(|it| !awaited.contains(it));
            let registers =
                live.map(|&register| (register, known(registers[register], &mut values))).collect();
            parts.extend(activation.frame.as_ref().map(|frame| self.state_of_frame(frame)));
            parts.extend(activation.caller.as_ref().map(|caller| self.state_of(caller)));
            self.add_state(
                Point::Activation { template: template.clone(), position: *position, registers },
                values,
                parts,
            )
        })
    }

    fn state_of_frame(&mut self, frame: &GuestFrame) -> State {
        *frame.state.get_or_init(|| {
            let mut values = Vec::from_iter(frame.home.as_ref().map(|home| home.address));
            let listed = frame.changes().map(|(index, word)| (index, known(word, &mut values)));
            let (words, is_at_home): (Vec<_>, _) = (listed.collect(), frame.home.is_some());
            self.state_words += words.len();
            let point = Point::Frame { function: frame.function, is_at_home, words };
            self.add_state(point, values, SmallVec::new())
        })
    }

    fn add_state(&mut self, point: Point, values: Vec<Value>, parts: SmallVec<State, 2>) -> State {
        self.output.points.push(point);
        let point = self.output.points.len() as u32 - 1;
        self.output.graph.add_state(StateData {
            point,
            values: values.into(),
            parts,
            objects: Vec::new(),
        })
    }

    /// Whether leaving compiled code here has not taught the tree to avoid it.
    pub(super) fn keeps_failing(&self, context: &Context, position: usize) -> bool {
        let failures = self.task.failures.get(&(context.key_at(position), Cause::Uncommon));
        failures.is_some_and(|&it| it >= self.task.runtime.options.tunables.failure_limit)
    }

    /// Ends the path by leaving compiled code.
    pub(super) fn deoptimize(
        &mut self,
        context: &Context,
        position: usize,
        mut path: Path,
    ) -> Evaluated<()> {
        let state = self.state_of(&path.checkpoint(context, position));
        let reason = Reason { site: self.output.sites.len() as u32, cause: Cause::Uncommon };
        let (key, template) = (context.key_at(position), context.template.clone());
        let (function, is_hopeless) = (path.frame.function, self.keeps_failing(context, position));
        self.output.sites.push(Site { key, function, template, position, is_hopeless });
        self.output.graph[path.block].end = Terminator::Deoptimize { state, reason };
        Ok(())
    }
}

/// Stands in a call's node until the call's results exist, and with them its state.
pub fn not_yet() -> State {
    State::new(0)
}
