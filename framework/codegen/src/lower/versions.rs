//! Keeps saved values from living across calls in registers too.
//!
//! A call saves the words of its state, so a later use can read them back, and the register
//! allocator need not spill them again. Where a path with such a call meets one without, the value
//! gets a block parameter, made when a use first needs it (Braun and others). If most paths have a
//! call and the slot is sure to be filled, the use reads the slot instead. All versions of a value
//! are equal, so any choice among those at hand is correct.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self, ValueDef};
use lagotto_ir::{Block, Cfg, Graph, Node, Schedule, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Lowering;
use crate::classes::Class;
use crate::saves::Point;
use crate::states::States;

/// The share of a merge's runs that must have passed a call for a value to stay in its slot.
const MOSTLY_CALLED: f64 = 0.25;

/// A place after which a saved value may no longer be in a register: a call, or a merge.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub point: Point,
    /// The call, or the merge's block.
    pub source: ValueDef,
    /// The nearest gap that dominates this one.
    previous: Option<usize>,
}

pub(super) enum Version {
    Original,
    Parameter(ir::Value),
    /// The slot has held it since this gap.
    Saved(Gap),
}

#[derive(Default)]
pub(super) struct Versions {
    gaps: Vec<Gap>,
    /// The blocks of the calls that save each value, in order.
    savers: FxHashMap<Value, SmallVec<Block, 2>>,
    /// The blocks that have such a call, in order.
    callers: Vec<Block>,
    parameters: FxHashMap<(Value, Block), ir::Value>,
    /// What each merge takes after its own parameters.
    added: FxHashMap<Block, Vec<(Value, Class)>>,
}

impl Versions {
    pub fn new(graph: &Graph, cfg: &Cfg, schedule: &Schedule, states: &mut States) -> Versions {
        let mut versions = Versions::default();
        for &block in cfg.order() {
            let calls = schedule.nodes(block).iter().filter(|&&it| graph[it].is_call());
            for state in calls.filter_map(|&call| graph[call].state()) {
                versions.callers.push(block);
                for value in states.operands(state) {
                    versions.savers.entry(value).or_default().push(block);
                }
            }
        }
        versions
    }
}

/// Those of `blocks`, which are in order, that may lie between a merge and its dominator.
fn before<'b>(cfg: &'b Cfg, merge: Block, blocks: &'b [Block]) -> impl Iterator<Item = Block> + 'b {
    let cycle = cfg.loop_of(merge).filter(|&index| cfg.loops()[index].header == merge);
    let start = cfg.dominator(merge).map_or(0, |above| cfg.position(above) + 1);
    let last = cycle.and_then(|index| cfg.loops()[index].blocks.last());
    let end = last.map_or(cfg.position(merge), |&last| cfg.position(last) + 1);
    let after_start = &blocks[blocks.partition_point(|&it| cfg.position(it) < start)..];
    let inside = after_start.iter().copied().take_while(move |&it| cfg.position(it) < end);
    inside.filter(move |&it| cycle.is_none_or(|index| cfg.loop_contains(index, it)))
}

impl Lowering<'_> {
    pub(super) fn add_gap(&mut self, source: ValueDef) {
        self.versions.gaps.push(Gap { point: self.here, source, previous: self.last_gap });
        self.last_gap = Some(self.versions.gaps.len() - 1);
    }

    /// Comes at the start of each block.
    pub(super) fn note_merge(&mut self, block: Block, start: ir::Block) {
        if self.cfg.predecessors(block).len() > 1
            && before(self.cfg, block, &self.versions.callers).next().is_some()
        {
            self.add_gap(ValueDef::Param(start, 0));
        }
    }

    /// The form of `value` that is best used here.
    pub(super) fn version(&mut self, value: Value) -> Version {
        let mut next = self.last_gap.filter(|_| self.versions.savers.contains_key(&value));
        let defined = match self.graph[value] {
            Node::Result(call, _) => self.positions[call.index()],
            _ => self.positions[value.index()],
        };
        while let Some(gap) =
            next.map(|it| self.versions.gaps[it]).filter(|it| it.point.position > defined)
        {
            let merge = gap.point.block;
            let share = match gap.source.inst() {
                Some(_) => 1.0,
                None => {
                    let savers = before(self.cfg, merge, &self.versions.savers[&value]);
                    savers.map(|it| self.frequencies.of(it)).sum::<f64>()
                        / self.frequencies.of(merge)
                }
            };
            if share >= MOSTLY_CALLED {
                if gap.source.inst().is_none() && self.cfg.is_cycle_entry(merge) {
                    self.save_before(merge, value);
                }
                if self.saves.claim(value, gap.point, self.here, self.cfg) {
                    return Version::Saved(gap);
                }
            }
            if share > 0.0 && gap.source.inst().is_none() {
                return Version::Parameter(self.parameter_for(value, merge));
            }
            next = gap.previous;
        }
        Version::Original
    }

    fn parameter_for(&mut self, value: Value, merge: Block) -> ir::Value {
        if let Some(&known) = self.versions.parameters.get(&(value, merge)) {
            return known;
        }
        let (start, class) = (self.start_of(merge), self.class_of_original(value));
        let parameter = self.at.func.dfg.append_block_param(start, class.machine_type());
        self.versions.parameters.insert((value, merge), parameter);
        self.versions.added.entry(merge).or_default().push((value, class));
        for &from in self.cfg.predecessors(merge) {
            // A block that has not been lowered yet will ask for `added_arguments`.
            let Some(end) = self.ends[from.index()] else { continue };
            let word = self.at_end_of(from, |this| this.operand(value, class));
            let dfg = &mut self.at.func.dfg;
            let targets = dfg.insts[end.terminator.inst]
                .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables);
            targets[0].append_argument(word, &mut dfg.value_lists);
        }
        parameter
    }

    /// What a jump to `target` must pass after that block's own arguments.
    pub(super) fn added_arguments(&mut self, target: Block) -> Vec<ir::Value> {
        let added = self.versions.added.get(&target).cloned().unwrap_or_default();
        added.into_iter().map(|(value, class)| self.operand(value, class)).collect()
    }

    /// Runs `make` as if just before the terminator of a block that has been lowered.
    pub(super) fn at_end_of<R>(&mut self, block: Block, make: impl FnOnce(&mut Self) -> R) -> R {
        let (end, resume) = (self.end_of(block), (self.at.position(), self.here, self.last_gap));
        self.at.goto_inst(end.terminator.inst);
        (self.here, self.last_gap) = (end.terminator.point, end.last_gap);
        let made = make(self);
        self.at.set_position(resume.0);
        (self.here, self.last_gap) = (resume.1, resume.2);
        made
    }
}
