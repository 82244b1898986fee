//! Translates a scheduled graph to Cranelift's IR, block by block in reverse postorder.
//!
//! Cranelift lays blocks out in its own reverse postorder, in which a branch falls through to its
//! second target, and then moves cold blocks to the end. So every branch here names its rare
//! target first. That also puts exits after the loops that they leave, where the register
//! allocator gives their uses little weight.

mod arithmetic;
mod calls;
mod exits;
mod heap;
mod operands;
mod vector;
mod versions;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, StackSlotData, StackSlotKind, TrapCode};
use lagotto_ir::machine::{Exit, Hooks, Request};
use lagotto_ir::{BinaryOp, Block, Cfg, Frequencies, Graph, Node, Schedule, Terminator, Value};
use rustc_hash::FxHashMap;

use self::exits::Exits;
use self::versions::Versions;
use crate::classes::{Class, Classes};
use crate::code::Layout;
use crate::emit::{guest_signature, new_function};
use crate::saves::{Point, Saves};
use crate::states::States;
use crate::stubs::{SignatureStubs, Stubs};
use crate::{Error, dead_code};

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

pub struct Lowered {
    pub function: ir::Function,
    pub layout: Layout,
    pub save_area: ir::StackSlot,
    pub scratch_area: ir::StackSlot,
}

pub fn lower(graph: &Graph, request: Request, stubs: &Stubs) -> Result<Lowered, Error> {
    let cfg = Cfg::new(graph);
    let frequencies = Frequencies::new(graph, &cfg);
    let schedule = Schedule::with_frequencies(graph, &cfg, &frequencies);
    let mut function = new_function(guest_signature(graph.signature())?);
    let area = StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3);
    let [save_area, scratch_area] =
        [area.clone(), area].map(|a| function.create_sized_stack_slot(a));

    let mut states = States::new(graph, &cfg, &schedule);
    let mut lowering = Lowering {
        graph,
        cfg: &cfg,
        frequencies: &frequencies,
        schedule: &schedule,
        classes: Classes::new(graph, &cfg, &frequencies, &schedule),
        request,
        hooks: &stubs.hooks,
        stubs,
        own_stubs: stubs.for_signature(graph.signature())?,
        at: FuncCursor::new(&mut function),
        here: Point { block: Graph::ENTRY, position: 0 },
        last_gap: None,
        versions: Versions::new(graph, &cfg, &schedule, &mut states),
        positions: vec![0; graph.value_count()],
        blocks: vec![None; graph.block_count()],
        ends: vec![None; graph.block_count()],
        words: vec![None; graph.value_count()],
        results: FxHashMap::default(),
        copies: FxHashMap::default(),
        checked: FxHashMap::default(),
        signatures: FxHashMap::default(),
        states,
        saves: Saves::default(),
        slot_addresses: Vec::new(),
        exits: Exits::default(),
        save_area,
        scratch_area,
    };
    lowering.prologue();
    cfg.order().iter().try_for_each(|&block| lowering.block(block))?;
    let layout = lowering.finish()?;
    dead_code::remove(&mut function);
    Ok(Lowered { function, layout, save_area, scratch_area })
}

struct Lowering<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    frequencies: &'a Frequencies,
    schedule: &'a Schedule,
    classes: Classes,
    request: Request<'a>,
    hooks: &'a Hooks,
    stubs: &'a Stubs,
    own_stubs: SignatureStubs,

    at: FuncCursor<'a>,
    here: Point,
    /// The nearest gap that dominates `here`.
    last_gap: Option<usize>,
    versions: Versions,
    /// Where each value was defined.
    positions: Vec<u32>,
    /// Where each block begins; guards and slow paths split it further.
    blocks: Vec<Option<ir::Block>>,
    ends: Vec<Option<End>>,

    /// Each value as it was first computed.
    words: Vec<Option<ir::Value>>,
    results: FxHashMap<Value, Vec<ir::Value>>,
    /// Values converted once after their definition, or reloaded once after the gap at this position.
    copies: FxHashMap<(Value, Class, Option<u32>), ir::Value>,
    /// The operations that were computed together with their overflow flag.
    checked: FxHashMap<(BinaryOp, Value, Value), Checked>,
    signatures: FxHashMap<ir::Signature, ir::SigRef>,

    states: States<'a>,
    saves: Saves,
    /// The addresses of save slots, which are numbered only at the end.
    slot_addresses: Vec<(ir::Value, Value)>,
    exits: Exits,
    save_area: ir::StackSlot,
    scratch_area: ir::StackSlot,
}

/// An instruction beside which more can be inserted later.
#[derive(Clone, Copy)]
struct Site {
    point: Point,
    inst: ir::Inst,
}

/// What is known once a block is lowered.
#[derive(Clone, Copy)]
struct End {
    first_position: u32,
    terminator: Site,
    last_gap: Option<usize>,
}

#[derive(Clone, Copy)]
struct Checked {
    point: Point,
    result: ir::Value,
    overflows: ir::Value,
}

impl Lowering<'_> {
    fn prologue(&mut self) {
        let entry = self.new_block(false);
        self.at.insert_block(entry);
        let arguments: Vec<ir::Value> = (0..=self.graph.signature().parameters)
            .map(|_| self.at.func.dfg.append_block_param(entry, I64))
            .collect();
        for (parameter, &word) in self.graph[Graph::ENTRY].parameters.iter().zip(&arguments[1..]) {
            self.words[parameter.index()] = Some(word);
        }
        self.check_stack(&arguments);
    }

    fn block(&mut self, block: Block) -> Result<(), Error> {
        let first_position = self.here.position + 1;
        self.here = Point { block, position: first_position };
        if let Some(dominator) = self.cfg.dominator(block) {
            let start = self.start_of(block);
            self.at.insert_block(start);
            self.last_gap = self.end_of(dominator).last_gap;
            self.note_merge(block, start);
        }
        self.graph[block]
            .parameters
            .iter()
            .for_each(|it| self.positions[it.index()] = first_position);
        self.here.position += 1;
        for &value in self.schedule.nodes(block) {
            self.positions[value.index()] = self.here.position;
            self.node(value)?;
            self.here.position += 1;
        }
        let terminator = Site { inst: self.terminator(block), point: self.here };
        let last_gap = self.last_gap;
        self.ends[block.index()] = Some(End { first_position, terminator, last_gap });
        Ok(())
    }

    fn node(&mut self, value: Value) -> Result<(), Error> {
        let graph = self.graph;
        let word = match graph[value] {
            Node::Unary(op, operand) => self.unary(op, operand),
            Node::Binary(op, left, right) => self.binary(op, left, right),
            Node::Divide(op, left, right) => self.divide(op, left, right),
            Node::Select { condition, then, otherwise } => {
                let class = self.classes.of(value);
                let (then, otherwise) = (self.operand(then, class), self.operand(otherwise, class));
                let condition = self.condition(condition, true);
                self.at.ins().select(condition, then, otherwise)
            }
            Node::Load(place) => self.load(place, self.classes.of(value)),
            Node::Allocate(ref object) => self.allocate(object)?,
            Node::Exchange { place, expected, new, barrier } => {
                self.exchange(place, expected, new, barrier)
            }
            Node::Store { place, value, barrier } => {
                self.store(place, value, barrier);
                return Ok(());
            }
            Node::Guard { condition, expected, state, reason } => {
                self.guard(condition, expected, state, reason);
                return Ok(());
            }
            Node::Vector(ref kernel) => {
                let results = self.kernel(kernel);
                self.results.insert(value, results);
                return Ok(());
            }
            Node::Poll { state, .. } => {
                self.poll(state);
                return Ok(());
            }
            Node::CallNative { callee, ref arguments, state } => {
                return self.call_native(value, callee, arguments, state);
            }
            Node::CallGuest { function, ref arguments, results, state } => {
                return self.call_guest(value, function, arguments, results, state);
            }
            ref other => unreachable!("{other:?} is never scheduled"),
        };
        self.words[value.index()] = Some(word);
        Ok(())
    }

    fn terminator(&mut self, block: Block) -> ir::Inst {
        let graph = self.graph;
        match graph[block].end {
            Terminator::Unreachable => self.at.ins().trap(UNREACHABLE),
            Terminator::Jump(target, ref arguments) => {
                let mut arguments: Vec<BlockArg> =
                    (arguments.iter().zip(&graph[target].parameters))
                        .map(|(&from, &to)| self.operand(from, self.classes.of(to)).into())
                        .collect();
                arguments.extend(self.added_arguments(target).into_iter().map(BlockArg::from));
                let target = self.start_of(target);
                self.at.ins().jump(target, &arguments)
            }
            Terminator::Branch { condition, then, otherwise, .. } => {
                let then_is_far = self.nearness(block, then) < self.nearness(block, otherwise);
                let (far, near) = if then_is_far { (then, otherwise) } else { (otherwise, then) };
                let (far, near) = (self.start_of(far), self.start_of(near));
                let condition = self.condition(condition, then_is_far);
                self.at.ins().brif(condition, far, &[], near, &[])
            }
            Terminator::Switch(ref switch) => {
                let (index, last) = (self.integer(switch.index), switch.table.len() as u64 - 1);
                let bound = self.constant(last);
                let index = self.at.ins().umin(index, bound);
                let index = self.at.ins().ireduce(ir::types::I32, index);
                let mut entry = |index| {
                    let start = self.start_of(switch.target(index));
                    self.at.func.dfg.block_call(start, &[])
                };
                let (default, entries) = (entry(last), Vec::from_iter((0..last).map(entry)));
                let table =
                    self.at.func.create_jump_table(ir::JumpTableData::new(default, &entries));
                self.at.ins().br_table(index, table)
            }
            Terminator::Return(ref values) => {
                let words: Vec<_> = values.iter().map(|&value| self.integer(value)).collect();
                self.at.ins().return_(&words)
            }
            Terminator::Deoptimize { state, reason } => {
                let exit = self.exit_block(Exit::Failed(reason), state);
                self.at.ins().jump(exit, &[])
            }
        }
    }

    /// Of a branch's targets the nearer falls through, which keeps each loop in one piece.
    fn nearness(&self, from: Block, to: Block) -> (bool, bool, f64) {
        let stays = self.cfg.loop_of(from).is_none_or(|index| self.cfg.loop_contains(index, to));
        (!self.frequencies.is_cold(to), stays, self.frequencies.of(to))
    }

    fn start_of(&mut self, block: Block) -> ir::Block {
        if let Some(start) = self.blocks[block.index()] {
            return start;
        }
        let start = self.new_block(self.frequencies.is_cold(block));
        for &parameter in &self.graph[block].parameters {
            let machine_type = self.classes.of(parameter).machine_type();
            let word = self.at.func.dfg.append_block_param(start, machine_type);
            self.words[parameter.index()] = Some(word);
        }
        *self.blocks[block.index()].insert(start)
    }

    fn end_of(&self, block: Block) -> End {
        self.ends[block.index()].expect("a block is lowered before those it dominates")
    }

    fn new_block(&mut self, is_cold: bool) -> ir::Block {
        let block = self.at.func.dfg.make_block();
        if is_cold {
            self.at.func.layout.set_cold(block);
        }
        block
    }

    /// A block for the rest of the graph's current block.
    fn continuation(&mut self) -> ir::Block {
        self.new_block(self.frequencies.is_cold(self.here.block))
    }

    /// Goes to `rare` if `condition` is not zero, and carries on otherwise.
    fn branch_off(&mut self, condition: ir::Value, rare: ir::Block) {
        let next = self.continuation();
        self.at.ins().brif(condition, rare, &[], next, &[]);
        self.at.insert_block(next);
    }

    fn finish(mut self) -> Result<Layout, Error> {
        let (exits, lists) = self.emit_exits()?;
        let mut cycles = Vec::new();
        for &block in self.cfg.order() {
            let start = self.end_of(block).first_position;
            let ends = self.cfg.predecessors(block).iter().map(|&from| self.end_of(from));
            let last = ends.map(|end| end.terminator.point.position).max();
            cycles.extend(last.filter(|&last| last >= start).map(|last| start..=last));
        }
        let save_slots = self.saves.assign(&cycles);
        for &(address, value) in &self.slot_addresses {
            let (function, offset) = (&mut *self.at.func, 8 * save_slots[&value]);
            let inst = function.dfg.value_def(address).unwrap_inst();
            function.replace(inst).stack_addr(I64, self.save_area, offset as i32);
            let size = &mut function.sized_stack_slots[self.save_area].size;
            *size = (*size).max(offset + 8);
        }
        Ok(Layout { exits, lists, save_slots, table: self.states.table })
    }
}
