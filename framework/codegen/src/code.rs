//! A compiled graph, and how its frames are read.
//!
//! A frame has two areas. Save slots hold the values of calls' states. The scratch area holds a
//! native call's buffer or, on the way out, the exit's number and then the words that no save
//! slot holds. A value of a state is a constant, or is in the scratch area if the exit lists it,
//! or is computed from other values, or else is in its save slot.

use std::ops::Range;
use std::sync::Arc;

use lagotto_ir::machine::{Exit, MachineCode, ObjectSnapshot, Points, Request, Snapshot, Word};
use lagotto_ir::{Node, Object, State, StateData, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Error;
use crate::lower::Lowered;
use crate::memory::Piece;
use crate::states::StateTable;
use crate::stubs::Stubs;

/// The index of the first word that an exit stores in the scratch area, after its number.
pub const FIRST_EXIT_WORD: u32 = 1;

pub struct ExitData {
    pub kind: Exit,
    pub state: State,
    pub scratch: Scratch,
}

/// What an exit puts in the scratch area.
#[derive(Clone, Copy)]
pub enum Scratch {
    /// The list that ends with this entry of [`Layout::lists`].
    Values(Option<u32>),
    Results {
        call: Value,
        count: u32,
    },
}

/// The last value of a list. Lists that begin alike share entries.
pub struct ListEntry {
    pub before: Option<u32>,
    pub value: Value,
    /// Its word in the scratch area.
    pub word: u32,
}

/// Where each exit finds the values of its state.
pub struct Layout {
    pub exits: Vec<ExitData>,
    pub lists: Vec<ListEntry>,
    pub save_slots: FxHashMap<Value, u32>,
    pub table: StateTable,
}

pub struct Code {
    piece: Piece,
    layout: Layout,
    /// The exit of each call that has a state, by the offset that the call returns to.
    calls: Vec<(u32, u32)>,
    /// From the frame pointer.
    save_area: isize,
    scratch_area: isize,
    disassembly: Option<String>,
    /// The code calls them.
    _stubs: Arc<Stubs>,
}

impl Code {
    pub fn new(lowered: Lowered, request: Request, stubs: &Arc<Stubs>) -> Result<Code, Error> {
        let emitted = stubs.emitter.emit(lowered.function, request.disassemble)?;
        let listing = emitted.compiled.vcode.as_ref();
        Ok(Code {
            layout: lowered.layout,
            calls: emitted.marked_calls().collect(),
            save_area: emitted.slot_offset(lowered.save_area),
            scratch_area: emitted.slot_offset(lowered.scratch_area),
            disassembly: listing.map(|listing| format!("{}:\n{listing}", request.name)),
            piece: emitted.piece,
            _stubs: stubs.clone(),
        })
    }

    fn exit_of_call(&self, return_address: usize) -> Option<&ExitData> {
        let offset = u32::try_from(return_address.checked_sub(self.piece.entry())?).ok()?;
        let index = self.calls.binary_search_by_key(&offset, |&(offset, _)| offset).ok()?;
        Some(&self.layout.exits[self.calls[index].1 as usize])
    }

    /// In preorder.
    fn parts(&self, root: State) -> impl Iterator<Item = &StateData> {
        let mut pending: SmallVec<State, 4> = [root].into();
        std::iter::from_fn(move || {
            let part = &self.layout.table.parts[&pending.pop()?];
            pending.extend(part.parts.iter().rev());
            Some(part)
        })
    }

    fn scratch_word(&self, index: u32, frame: &dyn Fn(isize) -> u64) -> u64 {
        frame(self.scratch_area + 8 * index as isize)
    }

    fn read(&self, exit: &ExitData, results: &[u64], frame: &dyn Fn(isize) -> u64) -> Snapshot {
        let Layout { lists, table, .. } = &self.layout;
        let (last, call) = match exit.scratch {
            Scratch::Values(last) => (last, None),
            Scratch::Results { call, .. } => (None, Some(call)),
        };
        let known = std::iter::successors(last, |&entry| lists[entry as usize].before)
            .map(|entry| &lists[entry as usize])
            .map(|entry| (entry.value, self.scratch_word(entry.word, frame)))
            .collect();
        let objects = &table.parts[&exit.state].objects;
        let indices = objects.iter().map(|&(number, _)| number).zip(0..).collect();
        let mut reader = Reader { code: self, frame, call, results, known, indices };

        let mut snapshot = Snapshot::default();
        for part in self.parts(exit.state) {
            snapshot
                .parts
                .push((part.point, part.values.iter().map(|&v| reader.word(v)).collect()));
        }
        for (_, object) in objects {
            let fields = object.fields.iter().map(|&(at, width, v)| (at, width, reader.word(v)));
            let &Object { header, bytes, table, .. } = object;
            snapshot.objects.push(ObjectSnapshot {
                header,
                bytes,
                fields: fields.collect(),
                table,
            });
        }
        snapshot
    }
}

impl MachineCode for Code {
    fn addresses(&self) -> Range<usize> {
        self.piece.addresses()
    }

    fn disassembly(&self) -> Option<&str> {
        self.disassembly.as_deref()
    }

    fn leave(&self, exit: u32, frame: &dyn Fn(isize) -> u64) -> (Exit, Snapshot, Vec<u64>) {
        let exit = &self.layout.exits[exit as usize];
        let count = if let Scratch::Results { count, .. } = exit.scratch { count } else { 0 };
        let results: Vec<u64> =
            (0..count).map(|index| self.scratch_word(FIRST_EXIT_WORD + index, frame)).collect();
        (exit.kind, self.read(exit, &results, frame), results)
    }

    fn inspect(&self, return_address: usize, frame: &dyn Fn(isize) -> u64) -> Option<Snapshot> {
        Some(self.read(self.exit_of_call(return_address)?, &[], frame))
    }

    fn points(&self, return_address: usize) -> Option<Points> {
        Some(self.parts(self.exit_of_call(return_address)?.state).map(|part| part.point).collect())
    }
}

struct Reader<'a> {
    code: &'a Code,
    frame: &'a dyn Fn(isize) -> u64,
    /// The call that the frame is in or has just left.
    call: Option<Value>,
    /// Empty while the call runs; an operation on its results then reads as if they were zero.
    results: &'a [u64],
    known: FxHashMap<Value, u64>,
    /// From a virtual object's number to its index in the snapshot.
    indices: FxHashMap<u32, u32>,
}

impl Reader<'_> {
    fn word(&mut self, value: Value) -> Word {
        match self.code.layout.table.nodes.get(&value) {
            Some(&Node::Result(call, index)) if Some(call) == self.call => Word::Result(index),
            Some(&Node::Virtual { object, offset }) => {
                Word::Virtual { object: self.indices[&object], offset }
            }
            _ => Word::Known(self.bits(value)),
        }
    }

    fn bits(&mut self, value: Value) -> u64 {
        if let Some(&word) = self.known.get(&value) {
            return word;
        }
        let Code { layout, save_area, .. } = self.code;
        let word = match layout.table.nodes.get(&value) {
            Some(&(Node::Const(word) | Node::Pointer(word))) => return word,
            Some(&Node::Result(call, index)) if Some(call) == self.call => {
                return self.results.get(index as usize).copied().unwrap_or(0);
            }
            Some(&Node::Unary(op, operand)) => op.evaluate(self.bits(operand)),
            Some(&Node::Binary(op, left, right)) => op.evaluate(self.bits(left), self.bits(right)),
            Some(&Node::Select { condition, then, otherwise }) => {
                let chosen = if self.bits(condition) != 0 { then } else { otherwise };
                self.bits(chosen)
            }
            _ => return (self.frame)(save_area + 8 * layout.save_slots[&value] as isize),
        };
        self.known.insert(value, word);
        word
    }
}
