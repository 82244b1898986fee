//! Frame states: what the interpreter needs in order to take over.
//!
//! Activations and guest frames are immutable once shared. Each becomes a part of the graph's
//! states only when something asks for it, and then only once.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use lagotto_ir::{Cause, Reason, State, StateData, Terminator, Value};
use lagotto_runtime::jit::{Known, Point, Site, Target};
use lagotto_stage::Template;
use smallvec::SmallVec;

use super::{Context, Evaluated, Evaluator, Path, Word, ZERO};

/// A frame is shared and copied in pieces of this many words, so that one write costs little.
pub const CHUNK: usize = 32;

#[derive(Clone)]
pub struct GuestFrame {
    pub function: usize,
    pub chunks: Vec<Rc<[Word; CHUNK]>>,
    state: OnceCell<State>,
}

impl GuestFrame {
    /// The words after `start` are zero.
    pub fn new(function: &Target, start: &[Word]) -> Rc<GuestFrame> {
        let chunks = vec![Rc::new([ZERO; CHUNK]); (function.frame_words as usize).div_ceil(CHUNK)];
        let mut frame = Rc::new(GuestFrame {
            function: std::ptr::from_ref(function) as usize,
            chunks,
            state: OnceCell::new(),
        });
        start
            .iter()
            .enumerate()
            .for_each(|(index, &word)| GuestFrame::set(&mut frame, index, word));
        frame
    }

    pub fn len(&self) -> usize {
        // SAFETY: the function is among the compilation's constants.
        unsafe { &*(self.function as *const Target) }.frame_words as usize
    }

    pub fn get(&self, index: usize) -> Word {
        self.chunks[index / CHUNK][index % CHUNK]
    }

    pub fn set(frame: &mut Rc<GuestFrame>, index: usize, word: Word) {
        if frame.get(index) != word {
            let frame = Rc::make_mut(frame);
            Rc::make_mut(&mut frame.chunks[index / CHUNK])[index % CHUNK] = word;
            frame.state.take();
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
    caller: Option<Rc<Activation>>,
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

    /// Continues here with a path that has returned from the callee.
    pub fn resume(&self, mut path: Path) -> Path {
        let results = std::mem::replace(&mut path.registers, self.registers.clone());
        path.registers[self.template.code[self.position - 1].outputs()].copy_from_slice(&results);
        if let Some(frame) = &self.frame {
            path.frame = frame.clone();
        }
        path
    }
}

impl Path {
    /// The state that a guard here would leave by: an earlier one, or that before `position`.
    pub(super) fn checkpoint(&mut self, context: &Context, position: usize) -> Rc<Activation> {
        let here = || {
            Rc::new(Activation::new(
                context,
                position,
                self.registers.clone(),
                Some(self.frame.clone()),
            ))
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

    fn state_of(&mut self, activation: &Activation) -> State {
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
            let mut values = Vec::new();
            let set = frame
                .chunks
                .iter()
                .flat_map(|chunk| **chunk)
                .enumerate()
                .filter(|&(_, word)| word != ZERO);
            let words = set.map(|(index, word)| (index, known(word, &mut values))).collect();
            self.add_state(
                Point::Frame { function: frame.function, words },
                values,
                SmallVec::new(),
            )
        })
    }

    fn add_state(
        &mut self,
        point: Point,
        values: Vec<Value>,
        parts: SmallVec<[State; 2]>,
    ) -> State {
        self.output.points.push(point);
        let point = self.output.points.len() as u32 - 1;
        self.output.graph.add_state(StateData { point, values, parts, objects: Vec::new() })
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
        self.output.sites.push(Site { key, function: path.frame.function, template, position });
        self.output.graph[path.block].end = Terminator::Deoptimize { state, reason };
        Ok(())
    }
}

/// Stands in a call's node until the call's results exist, and with them its state.
pub fn not_yet() -> State {
    State::new(0)
}
