//! Guards, and the cold code through which a frame leaves.
//!
//! An exit stores its number and those words of its state that no save slot holds. It lists them
//! oldest first, and the lists form a tree: an exit stores its youngest word, then runs on into
//! the code of the list without it. So guards with one state share all but their number, and
//! states that differ in a few young values share the rest. Every path into shared code comes from
//! a point where its values are defined, so their definitions dominate it.
//!
//! Exits are made last, when it is known which values have been saved.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_codegen::isa::CallConv;
use lagotto_ir::machine::Exit;
use lagotto_ir::{Node, Reason, State, Value};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::Error;
use crate::code::{ExitData, FIRST_EXIT_WORD, ListEntry, Scratch};
use crate::emit::{TRUSTED, word_signature};
use crate::saves::Point;

#[derive(Default)]
pub(super) struct Exits(Vec<Pending>);

struct Pending {
    kind: Exit,
    state: State,
    point: Point,
    last_gap: Option<usize>,
    block: ir::Block,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Guard,
    /// The words are stored before this call of the stub, so that the hook can read the frame.
    Poll(ir::Inst),
    Call(Value),
}

#[derive(Default)]
struct Lists {
    entries: Vec<ListEntry>,
    /// The version of each entry's value.
    words: Vec<ir::Value>,
    numbers: FxHashMap<(Option<u32>, Value, ir::Value), u32>,
}

impl Lists {
    fn intern(&mut self, values: &[(Value, ir::Value)]) -> Option<u32> {
        (FIRST_EXIT_WORD..).zip(values).fold(None, |before, (word, &(value, version))| {
            Some(*self.numbers.entry((before, value, version)).or_insert_with(|| {
                self.words.push(version);
                self.entries.push(ListEntry { before, value, word });
                self.entries.len() as u32 - 1
            }))
        })
    }
}

impl Lowering<'_> {
    pub(super) fn guard(&mut self, condition: Value, expected: bool, state: State, reason: Reason) {
        if self.request.stress {
            let (thread, offset) = (self.thread(), self.hooks.stress_countdown_offset);
            let count = self.at.ins().load(I32, TRUSTED, thread, offset);
            let count = self.at.ins().iadd_imm_s(count, -1);
            self.at.ins().store(TRUSTED, count, thread, offset);
            let is_due = self.at.ins().icmp_imm_s(IntCC::Equal, count, 0);
            let exit = self.exit_block(Exit::Stress, state);
            self.branch_off(is_due, exit);
        }
        let fails = self.condition(condition, !expected);
        let exit = self.exit_block(Exit::Failed(reason), state);
        self.branch_off(fails, exit);
    }

    pub(super) fn exit_block(&mut self, kind: Exit, state: State) -> ir::Block {
        self.add_exit(kind, state, Origin::Guard).1
    }

    pub(super) fn poll_exit(&mut self, state: State, call: ir::Inst) -> (u32, ir::Block) {
        self.add_exit(Exit::Requested, state, Origin::Poll(call))
    }

    pub(super) fn call_exit(&mut self, state: State, call: Value) -> (u32, ir::Block) {
        self.add_exit(Exit::Requested, state, Origin::Call(call))
    }

    fn add_exit(&mut self, kind: Exit, state: State, origin: Origin) -> (u32, ir::Block) {
        let block = self.new_block(true);
        self.exits.0.push(Pending {
            kind,
            state,
            point: self.here,
            last_gap: self.last_gap,
            block,
            origin,
        });
        (self.exits.0.len() as u32 - 1, block)
    }

    /// The values whose words `state` needs, oldest first.
    pub(super) fn words_of(&mut self, state: State) -> Result<Vec<Value>, Error> {
        let age = |value: Value| match self.graph[value] {
            Node::Thread => Some(0),
            Node::Result(call, index) => Some(self.results.get(&call)?[index as usize].as_u32()),
            _ => self.words[value.index()].map(ir::Value::as_u32),
        };
        let mut values = self.states.words(state, |value| age(value).is_some())?;
        values.sort_unstable_by_key(|&value| (age(value), value));
        Ok(values)
    }

    pub(super) fn emit_exits(&mut self) -> Result<(Vec<ExitData>, Vec<ListEntry>), Error> {
        let pending = std::mem::take(&mut self.exits.0);
        let (mut exits, mut lists) = (Vec::with_capacity(pending.len()), Lists::default());
        let mut starts = FxHashMap::default();
        let (mut last_state, mut words) = (None, Vec::new());
        for (number, Pending { kind, state, point, last_gap, block, origin }) in (0..).zip(pending)
        {
            (self.here, self.last_gap) = (point, last_gap);
            self.at.insert_block(block);
            let number = self.constant(number);
            self.store_scratch(0, number);
            let scratch = if let Origin::Call(call) = origin {
                let results = self.results[&call].clone();
                let count = results.len() as u32;
                (FIRST_EXIT_WORD..)
                    .zip(results)
                    .for_each(|(at, word)| self.store_scratch(at, word));
                Scratch::Results { call, count }
            } else {
                if last_state.replace(state) != Some(state) {
                    words = self.words_of(state)?;
                }
                let mut unsaved = words.clone();
                unsaved.retain(|&value| !self.saves.claim(value, point, point, self.cfg));
                if let Origin::Poll(call) = origin {
                    self.at.goto_inst(call);
                }
                let unsaved: Vec<_> =
                    unsaved.into_iter().map(|it| (it, self.at_hand(it))).collect();
                if let Origin::Poll(_) = origin {
                    (FIRST_EXIT_WORD..)
                        .zip(&unsaved)
                        .for_each(|(at, it)| self.store_word(at, it.1));
                    self.at.goto_bottom(block);
                }
                Scratch::Values(lists.intern(&unsaved))
            };
            let to_store = match (origin, scratch) {
                (Origin::Guard, Scratch::Values(list)) => list,
                _ => None,
            };
            let next = *starts.entry(to_store).or_insert_with(|| self.new_block(true));
            self.at.ins().jump(next, &[]);
            exits.push(ExitData { kind, state, scratch });
        }
        if !exits.is_empty() {
            self.emit_lists(&lists, starts);
        }
        Ok((exits, lists.entries))
    }

    /// Fills the block of each list in `starts`. A list that no exit starts at, and that only one
    /// longer list runs into, needs no block of its own.
    fn emit_lists(&mut self, lists: &Lists, mut starts: FxHashMap<Option<u32>, ir::Block>) {
        let entries = &lists.entries;
        let mut is_reached = vec![false; entries.len()];
        for (index, entry) in entries.iter().enumerate().rev() {
            if is_reached[index] || starts.contains_key(&Some(index as u32)) {
                let before = entry.before;
                if before.is_none_or(|b| std::mem::replace(&mut is_reached[b as usize], true)) {
                    starts.entry(before).or_insert_with(|| self.new_block(true));
                }
            }
        }
        for first in (0..entries.len() as u32).rev() {
            let Some(&block) = starts.get(&Some(first)) else { continue };
            self.at.insert_block(block);
            let mut index = first as usize;
            let next = loop {
                let entry = &entries[index];
                self.store_word(entry.word, lists.words[index]);
                match starts.get(&entry.before) {
                    Some(&next) => break next,
                    None => index = entry.before.expect("the root has a block") as usize,
                }
            };
            self.at.ins().jump(next, &[]);
        }
        self.at.insert_block(starts[&None]);
        self.return_from_interpreter();
    }

    fn store_word(&mut self, index: u32, word: ir::Value) {
        let word = self.whole(word);
        self.store_scratch(index, word);
    }

    /// By a tail call, or the frame's dead words would keep objects alive while the guest runs on.
    fn return_from_interpreter(&mut self) {
        let frame = self.at.ins().get_frame_pointer(I64);
        let arguments = [self.status_address(), self.load_scratch(0), frame];
        self.call_address(self.stubs.deoptimize.entry(), CallConv::Tail, &arguments, 0);
        let results = self.graph.signature().results as usize;
        let signature = self.signature(word_signature(CallConv::Tail, 0, results));
        let resume = self.constant(self.own_stubs.resume as u64);
        self.at.ins().return_call_indirect(signature, resume, &[]);
    }
}
