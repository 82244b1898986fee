//! Runs most iterations of a simple loop over arrays in vector registers, before the loop itself
//! does the rest.
//!
//! The loop must count up by one and have no guards or branches of its own, which is how
//! [`predication`](super::predication) leaves maps and reductions. Sums, products and bitwise
//! operations need only the low bytes of their operands, so they are done in lanes as narrow as
//! what is stored or accumulated. Where two accesses might overlap within a vector, a test gives
//! the kernel no iterations. Float reductions would round differently, and are left alone.
//!
//! Each loop costs a sweep of its body.

use lagotto_ir::BinaryOp::{self, *};
use lagotto_ir::{
    Alias, Anchors, Cfg, Frequencies, Graph, Kernel, LaneOp, Node, Place, Precision, Step,
    Terminator, UnaryOp, Value, Width,
};
use rustc_hash::FxHashMap;

use super::counted::{Counted, Follower, without_extension};
use super::loops::trips;
use super::memory::classes_meet;
use super::pipeline::{Context, Pass};

pub(super) const PASS: Pass = Pass { name: "vectorization", run };

/// Bounds the size of a kernel, and the depth of the search for its steps.
const MOST_STEPS: usize = 64;
const MOST_ACCESSES: usize = 12;

/// How many trips of the kernel the loop must be expected to give.
const LEAST_CHUNKS: f64 = 2.0;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (anchors, frequencies) = (Anchors::new(graph, &cfg), Frequencies::new(graph, &cfg));
    // All loops are examined before any is changed, since new values have no anchors.
    let mut plans: Vec<Plan> = (0..cfg.loops().len())
        .filter(|&index| cfg.loops()[index].blocks.len() == 2)
        .filter_map(|index| Plan::new(graph, Counted::of(graph, &cfg, &anchors, index)?))
        .collect();
    plans.retain(|it| {
        trips(&cfg, &frequencies, it.counted.header) >= LEAST_CHUNKS * it.kernel.chunk() as f64
    });
    let changed = !plans.is_empty();
    for plan in plans {
        (context.note)(PASS.name, format_args!("gave a loop {} lanes", plan.kernel.lanes()));
        plan.apply(graph);
    }
    changed
}

struct Plan<'a> {
    counted: Counted<'a>,
    /// Its operands are still as they are inside the loop.
    kernel: Kernel,
    steps: FxHashMap<Value, usize>,
    /// Each with its operand, and whether it is a store.
    accesses: Vec<(Place, usize, bool)>,
    /// The place of each accumulator among the header's parameters, and its operand.
    accumulators: Vec<(usize, usize)>,
}

impl<'a> Plan<'a> {
    fn new(graph: &Graph, counted: Counted<'a>) -> Option<Self> {
        let (header, body) = (&graph[counted.header], &graph[counted.body]);
        let is_plain = counted.step == 1
            && !counted.wraps
            && header.body.iter().all(|&it| matches!(graph[it], Node::Poll { .. }))
            && (1..=MOST_ACCESSES).contains(&body.body.len());
        is_plain.then_some(())?;
        let mut updates: Vec<_> = body.end.inputs().iter().copied().enumerate().collect();
        updates.retain(|it| {
            it.0 != counted.position && counted.followers.iter().all(|other| other.position != it.0)
        });
        let lane = body.body.iter().find_map(|&it| match graph[it] {
            Node::Store { place, .. } => Some(place.width),
            _ => None,
        });
        let lane = lane.or(updates.first().map(|it| accumulator_width(graph, it.1)))?;
        let kernel = Kernel { lane, operands: vec![counted.limit], steps: Vec::new() };
        let (steps, accesses, accumulators) = Default::default();
        let mut plan = Plan { counted, kernel, steps, accesses, accumulators };
        body.body.iter().try_for_each(|&it| plan.access(graph, it))?;
        updates
            .into_iter()
            .try_for_each(|(position, next)| plan.reduction(graph, position, next))?;
        let is_simple = plan.overlaps().all(|[a, b]| a.0.width.bytes() == b.0.width.bytes());
        is_simple.then_some(plan)
    }

    fn operand(&mut self, value: Value) -> usize {
        self.kernel.operands.push(value);
        self.kernel.operands.len() - 1
    }

    fn push(&mut self, step: Step) -> Option<usize> {
        self.kernel.steps.push(step);
        Some(self.kernel.steps.len() - 1).filter(|&index| index < MOST_STEPS)
    }

    fn access(&mut self, graph: &Graph, value: Value) -> Option<()> {
        let (place, stored) = match graph[value] {
            Node::Load(place) => (place, None),
            Node::Store { place, value, barrier: false } => (place, Some(value)),
            _ => return None,
        };
        let (bytes, lane) = (place.width.bytes(), self.kernel.lane.bytes());
        let fits = bytes == lane || stored.is_none() && bytes < lane;
        let is_dense = self.counted.stride(graph, place.base, false)? == bytes as i64;
        (fits && is_dense && place.alias != Alias::Volatile).then_some(())?;
        let operand = self.operand(place.base);
        let step = match stored {
            Some(stored) => Step::Store { operand, step: self.step(graph, stored, 0)? },
            None => Step::Load { operand, width: place.width },
        };
        let index = self.push(step)?;
        self.steps.insert(value, index);
        self.accesses.push((place, operand, stored.is_some()));
        Some(())
    }

    fn reduction(&mut self, graph: &Graph, position: usize, next: Value) -> Option<()> {
        let accumulator = graph[self.counted.header].parameters[position];
        let (op, a, b) = match graph[without_extension(graph, next)] {
            Node::Binary(op @ (Add | Mul | And | Or | Xor), a, b) => (LaneOp::Plain(op), a, b),
            _ => extreme(graph, next)?,
        };
        let term = if a == accumulator { b } else { (b == accumulator).then_some(a)? };
        let is_whole = match op {
            LaneOp::Plain(_) => accumulator_width(graph, next).bytes() == self.kernel.lane.bytes(),
            LaneOp::Min | LaneOp::Max => self.is_exact(graph, term, true),
        };
        let step = self.step(graph, term, 0).filter(|_| is_whole)?;
        // It will start from the identity, since the old value of a minimum may not fit in a lane.
        let operand = self.operand(next);
        self.accumulators.push((position, operand));
        self.push(Step::Reduce { operand, op, step }).map(drop)
    }

    /// The step that gives the low bytes of `value`.
    fn step(&mut self, graph: &Graph, value: Value, depth: usize) -> Option<usize> {
        if let Some(&known) = self.steps.get(&value) {
            return Some(known);
        }
        (depth < MOST_STEPS).then_some(())?;
        let bits = 8 * self.kernel.lane.bytes() as u64;
        let of = |plan: &mut Self, operand| plan.step(graph, operand, depth + 1);
        let step = match graph[value] {
            _ if self.counted.is_invariant(value) => Step::Splat { operand: self.operand(value) },
            _ if value == self.counted.counter => Step::Count { operand: self.operand(value) },
            Node::Unary(UnaryOp::Extend(width), operand) if 8 * width.bytes() as u64 >= bits => {
                return of(self, operand);
            }
            Node::Binary(op @ (Shl | ShrSigned | ShrUnsigned), operand, count) => {
                let count = graph.constant_of(count).filter(|&count| count < bits)?;
                let op = match op {
                    _ if op == Shl || bits == 64 => op,
                    _ if self.is_exact(graph, operand, false) => ShrUnsigned,
                    // Whatever comes in at the top of the word does not reach the lane.
                    _ if self.is_exact(graph, operand, true) => ShrSigned,
                    _ => return None,
                };
                Step::Shift(op, of(self, operand)?, count as u32)
            }
            Node::Binary(op, a, b) if has_lanes(op, bits) => {
                Step::Binary(LaneOp::Plain(op), of(self, a)?, of(self, b)?)
            }
            _ => {
                let (op, a, b) = extreme(graph, value)?;
                [a, b].iter().all(|&it| self.is_exact(graph, it, true)).then_some(())?;
                Step::Binary(op, of(self, a)?, of(self, b)?)
            }
        };
        let index = self.push(step)?;
        self.steps.insert(value, index);
        Some(index)
    }

    /// Whether `value` is its lane, extended with or without a sign.
    fn is_exact(&self, graph: &Graph, value: Value, is_signed: bool) -> bool {
        let lane = self.kernel.lane.with_sign(is_signed);
        match graph[value] {
            Node::Const(word) => lane.extend(word) == word,
            _ => graph.fits(value, lane),
        }
    }

    /// The pairs of accesses, of which one is a store, that may touch the same memory.
    fn overlaps(&self) -> impl Iterator<Item = [(Place, usize, bool); 2]> {
        let pairs = (0..self.accesses.len()).flat_map(|a| (0..a).map(move |b| [a, b]));
        let pairs = pairs.map(|pair| pair.map(|index| self.accesses[index]));
        pairs.filter(|[a, b]| (a.2 || b.2) && classes_meet(a.0.alias, b.0.alias))
    }

    fn apply(self, graph: &mut Graph) {
        let (counted, mut kernel) = (&self.counted, self.kernel.clone());
        let mut entering = graph[counted.preheader].end.inputs().to_vec();
        for operand in kernel.operands.iter_mut().filter(|it| **it == counted.counter) {
            *operand = counted.first;
        }
        for &(place, operand, _) in &self.accesses {
            let base = counted.at(graph, place.base, counted.first);
            kernel.operands[operand] = graph.binary_constant(Add, base, place.offset as u64);
        }
        let reductions = kernel.steps.iter().filter_map(|step| match *step {
            Step::Reduce { op, .. } => Some(op),
            _ => None,
        });
        let reductions: Vec<_> = reductions.zip(&self.accumulators).collect();
        let lane = kernel.lane.with_sign(true);
        for &(op, &(_, operand)) in &reductions {
            kernel.operands[operand] = graph.constant(identity(op, lane));
        }

        let is_entered = graph.binary(LtSigned, counted.first, counted.limit);
        let condition = self.overlaps().fold(is_entered, |holds, [a, b]| {
            let are_apart = are_apart(graph, kernel.operands[a.1], kernel.operands[b.1]);
            graph.binary(And, holds, are_apart)
        });
        let all = graph.binary(Sub, counted.limit, counted.first);
        let then = graph.binary_constant(And, all, !(kernel.chunk() as u64 - 1));
        let zero = graph.constant(0);
        let count = graph.simplified(Node::Select { condition, then, otherwise: zero });
        kernel.operands[0] = count;

        let node = graph.append(counted.preheader, Node::Vector(kernel.into()));
        entering[counted.position] = graph.binary(Add, counted.first, count);
        let has_run = graph.binary(Ne, count, zero);
        for &Follower { value, position, wraps, .. } in &counted.followers {
            let exact = counted.at(graph, value, entering[counted.position]);
            let then =
                graph.unary(UnaryOp::Extend(if wraps { Width::I32 } else { Width::Word }), exact);
            entering[position] = graph.simplified(Node::Select {
                condition: has_run,
                then,
                otherwise: entering[position],
            });
        }
        for (index, (op, &(position, _))) in (0..).zip(reductions) {
            let (old, result) = (entering[position], graph.intern(Node::Result(node, index)));
            let result = graph.unary(UnaryOp::Extend(lane), result);
            let then = joined(graph, op, old, result, lane);
            entering[position] =
                graph.simplified(Node::Select { condition: has_run, then, otherwise: old });
        }
        graph[counted.preheader].end = Terminator::Jump(counted.header, entering);
    }
}

fn accumulator_width(graph: &Graph, next: Value) -> Width {
    match extreme(graph, next) {
        Some((_, a, b)) if graph.fits(a, Width::I32) || graph.fits(b, Width::I32) => Width::I32,
        _ if without_extension(graph, next) != next => Width::I32,
        _ => Width::Word,
    }
}

fn has_lanes(op: BinaryOp, bits: u64) -> bool {
    match op {
        Add | Sub | And | Or | Xor => true,
        Mul => bits > 8,
        Float(_, precision) => {
            !op.is_test() && bits == if precision == Precision::Single { 32 } else { 64 }
        }
        _ => false,
    }
}

/// The operands, if `value` is the lesser or the greater of two.
fn extreme(graph: &Graph, value: Value) -> Option<(LaneOp, Value, Value)> {
    let Node::Select { condition, then, otherwise } = graph[value] else { return None };
    let Node::Binary(LtSigned | LeSigned, low, high) = graph[condition] else { return None };
    let op = if (then, otherwise) == (low, high) { LaneOp::Min } else { LaneOp::Max };
    (op == LaneOp::Min || (then, otherwise) == (high, low)).then_some((op, low, high))
}

fn identity(op: LaneOp, lane: Width) -> u64 {
    let sign = 1 << (8 * lane.bytes() - 1);
    match op {
        LaneOp::Plain(Mul) => 1,
        LaneOp::Plain(And) => u64::MAX,
        LaneOp::Plain(_) => 0,
        LaneOp::Min => sign - 1,
        LaneOp::Max => lane.extend(sign),
    }
}

fn joined(graph: &mut Graph, op: LaneOp, a: Value, b: Value, lane: Width) -> Value {
    if let LaneOp::Plain(op) = op {
        let exact = graph.binary(op, a, b);
        return graph.unary(UnaryOp::Extend(lane), exact);
    }
    let condition = graph.binary(LtSigned, a, b);
    let (then, otherwise) = if op == LaneOp::Min { (a, b) } else { (b, a) };
    graph.simplified(Node::Select { condition, then, otherwise })
}

/// Whether two addresses are the same, or at least a vector apart.
fn are_apart(graph: &mut Graph, a: Value, b: Value) -> Value {
    let (distance, reach) = (graph.binary(Sub, a, b), Kernel::VECTOR_BYTES as u64 - 1);
    let shifted = graph.binary_constant(Add, distance, reach);
    let is_near = graph.binary_constant(LeUnsigned, shifted, 2 * reach);
    let (is_far, is_same) = (graph.not(is_near), graph.binary_constant(Eq, distance, 0));
    graph.binary(Or, is_far, is_same)
}
