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
    chain: OnceCell<Chain>,
    state: OnceCell<State>,
}

/// An activation with its callers on the same guest frame. They make one part of a state, since
/// most hold no values, and every pass would copy a part for each.
#[derive(Clone)]
struct Chain {
    point: u32,
    values: SmallVec<Value, 4>,
    /// The state of the guest function that called.
    outside: Option<State>,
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
            chain: OnceCell::new(),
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

fn known(word: Word, values: &mut SmallVec<Value, 4>) -> Known {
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
            let Chain { point, values, outside } = self.chain_of(activation).clone();
            let frame = activation.frame.as_ref().expect("a state begins where there is a frame");
            let parts = [self.state_of_frame(frame)].into_iter().chain(outside).collect();
            self.output.graph.add_state(StateData { point, values, parts, objects: Vec::new() })
        })
    }

    fn chain_of<'a>(&mut self, activation: &'a Activation) -> &'a Chain {
        activation.chain.get_or_init(|| {
            let Activation { template, position, registers, .. } = activation;
            let awaited =
                if activation.is_waiting { template.code[position - 1].outputs() } else { 0..0 };
            let mut values = SmallVec::new();
            let live = template.live(*position).iter().filter(|it| !awaited.contains(it));
            let registers =
                live.map(|&register| (register, known(registers[register], &mut values))).collect();
            let (caller, outside) = match &activation.caller {
                Some(Resume::Pending(caller)) => {
                    let chain = self.chain_of(caller);
                    values.extend(&chain.values);
                    (Some(chain.point), chain.outside)
                }
                Some(Resume::Made(state)) => (None, Some(*state)),
                None => (None, None),
            };
            let (template, position) = (template.clone(), *position);
            let point = self.add_point(Point::Activation { template, position, registers, caller });
            Chain { point, values, outside }
        })
    }

    fn state_of_frame(&mut self, frame: &GuestFrame) -> State {
        *frame.state.get_or_init(|| {
            let mut values = SmallVec::from_iter(frame.home.as_ref().map(|home| home.address));
            let listed = frame.changes().map(|(index, word)| (index, known(word, &mut values)));
            let (words, is_at_home): (Vec<_>, _) = (listed.collect(), frame.home.is_some());
            self.state_words += words.len();
            let point =
                self.add_point(Point::Frame { function: frame.function, is_at_home, words });
            self.output.graph.add_state(StateData { point, values, ..StateData::default() })
        })
    }

    fn add_point(&mut self, point: Point) -> u32 {
        self.output.points.push(point);
        self.output.points.len() as u32 - 1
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
        let reason = Reason { site: self.site(context, position, &path), cause: Cause::Uncommon };
        self.output.graph[path.block].end = Terminator::Deoptimize { state, reason };
        Ok(())
    }

    /// A new number for this place, under which failures there are recorded.
    pub(super) fn site(&mut self, context: &Context, position: usize, path: &Path) -> u32 {
        let (key, template) = (context.key_at(position), context.template.clone());
        let (function, is_hopeless) = (path.frame.function, self.keeps_failing(context, position));
        self.output.sites.push(Site { key, function, template, position, is_hopeless });
        self.output.sites.len() as u32 - 1
    }
}

/// Stands in a call's node until the call's results exist, and with them its state.
pub fn not_yet() -> State {
    State::new(0)
}
