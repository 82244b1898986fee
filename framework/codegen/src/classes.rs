//! Chooses an integer or a float register for each word.
//!
//! An operation's class is fixed. A block parameter, a select or a load may have any class that
//! keeps all its bits, and takes the one that saves the most moves between register files: its
//! producers and users vote, weighted by frequency, and votes spread through other such values
//! for a few rounds. Conversions keep bits, so any outcome is correct. A value that is seen to be
//! an address stays an integer.

use cranelift_codegen::ir::{Type, types};
use lagotto_ir::{
    Alias, BinaryOp, Cfg, FloatUnaryOp, Frequencies, Graph, Node, Precision, Schedule, Terminator,
    UnaryOp, Value, Width,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Integer,
    /// Holds only the low half of a word.
    Single,
    Double,
}

impl Class {
    pub fn float(precision: Precision) -> Class {
        match precision {
            Precision::Single => Class::Single,
            Precision::Double => Class::Double,
        }
    }

    pub fn machine_type(self) -> Type {
        match self {
            Class::Integer => types::I64,
            Class::Single => types::F32,
            Class::Double => types::F64,
        }
    }

    /// The classes of a unary operation's operand and result.
    pub fn of_unary(op: UnaryOp) -> (Class, Class) {
        use FloatUnaryOp::*;
        let UnaryOp::Float(op, precision) = op else { return (Class::Integer, Class::Integer) };
        match (op, Class::float(precision)) {
            (FromSigned | FromUnsigned, float) => (Class::Integer, float),
            (ToSigned | ToUnsigned, float) => (float, Class::Integer),
            (ToOtherPrecision, Class::Single) => (Class::Single, Class::Double),
            (ToOtherPrecision, float) => (float, Class::Single),
            (_, float) => (float, float),
        }
    }

    /// The classes of a binary operation's operands and result.
    pub fn of_binary(op: BinaryOp) -> (Class, Class) {
        match op {
            BinaryOp::Float(_, precision) if op.is_test() => {
                (Class::float(precision), Class::Integer)
            }
            BinaryOp::Float(_, precision) => (Class::float(precision), Class::float(precision)),
            _ => (Class::Integer, Class::Integer),
        }
    }
}

/// The classes of the values that have a choice.
pub struct Classes(FxHashMap<Value, Class>);

impl Classes {
    pub fn new(graph: &Graph, cfg: &Cfg, frequencies: &Frequencies, schedule: &Schedule) -> Self {
        let mut election = Election { graph, numbers: FxHashMap::default(), seats: Vec::new() };
        for &block in cfg.order() {
            let weight = frequencies.of(block);
            schedule.nodes(block).iter().for_each(|&value| election.node(value, weight));
            match &graph[block].end {
                Terminator::Jump(target, arguments) => {
                    for (&from, &to) in arguments.iter().zip(&graph[*target].parameters) {
                        election.flow(from, to, weight);
                    }
                }
                end => end.inputs().iter().for_each(|&v| election.vote(v, Class::Integer, weight)),
            }
        }
        election.spread(|seat| &mut seat.is_wide);
        election.spread(|seat| &mut seat.is_address);
        election.count()
    }

    pub fn of(&self, value: Value) -> Class {
        self.0.get(&value).copied().unwrap_or(Class::Integer)
    }
}

struct Election<'a> {
    graph: &'a Graph,
    numbers: FxHashMap<Value, usize>,
    seats: Vec<Seat>,
}

/// A value with a choice.
#[derive(Default)]
struct Seat {
    votes: [f64; 3],
    neighbours: SmallVec<(usize, f64), 2>,
    flows_to: SmallVec<usize, 2>,
    /// The high half of the word may not be zero.
    is_wide: bool,
    is_address: bool,
}

impl Election<'_> {
    fn seat(&mut self, value: Value) -> Option<usize> {
        let is_wide = match self.graph[value] {
            Node::Parameter(block, _) if block != Graph::ENTRY => false,
            Node::Select { .. } => false,
            Node::Load(place) if place.alias == Alias::Volatile => return None,
            Node::Load(place) if place.width == Width::U32 => false,
            Node::Load(place) if place.width == Width::Word => true,
            _ => return None,
        };
        Some(*self.numbers.entry(value).or_insert_with(|| {
            self.seats.push(Seat { is_wide, ..Seat::default() });
            self.seats.len() - 1
        }))
    }

    fn vote(&mut self, value: Value, class: Class, weight: f64) {
        if let Some(seat) = self.seat(value) {
            self.seats[seat].votes[class as usize] += weight;
        }
    }

    fn address(&mut self, value: Value) {
        if let Some(seat) = self.seat(value) {
            self.seats[seat].is_address = true;
        }
    }

    /// Memory takes a word from either file, so stores and native calls do not vote.
    fn node(&mut self, value: Value, weight: f64) {
        let graph = self.graph;
        let class = match graph[value] {
            Node::Unary(op, _) => Class::of_unary(op).0,
            Node::Binary(op, ..) => Class::of_binary(op).0,
            Node::Select { condition, then, otherwise } => {
                self.flow(then, value, weight);
                self.flow(otherwise, value, weight);
                return self.vote(condition, Class::Integer, weight);
            }
            Node::Load(place) | Node::Store { place, .. } => return self.address(place.base),
            Node::Allocate(_) | Node::CallNative { .. } => return,
            _ => Class::Integer,
        };
        graph[value].for_each_input(|input| self.vote(input, class, weight));
    }

    fn flow(&mut self, from: Value, to: Value, weight: f64) {
        let to = self.seat(to).expect("parameters and selects have a choice");
        if let Some(from) = self.seat(from) {
            if from != to {
                self.seats[from].flows_to.push(to);
                self.seats[from].neighbours.push((to, weight));
                self.seats[to].neighbours.push((from, weight));
            }
            return;
        }
        let seat = &mut self.seats[to];
        let class = match self.graph[from] {
            Node::Const(word) => return seat.is_wide |= word > u64::from(u32::MAX),
            Node::Pointer(_) | Node::Thread | Node::Allocate(_) => return seat.is_address = true,
            Node::Unary(op, _) => Class::of_unary(op).1,
            Node::Binary(op, ..) => Class::of_binary(op).1,
            _ => Class::Integer,
        };
        let is_narrow = matches!(self.graph[from], Node::Unary(UnaryOp::Extend(Width::U32), _));
        seat.is_wide |= class != Class::Single && !is_narrow;
        seat.votes[class as usize] += weight;
    }

    /// Sets a flag on all that a flagged value flows to.
    fn spread(&mut self, flag: fn(&mut Seat) -> &mut bool) {
        let mut work: Vec<usize> = (0..self.seats.len()).collect();
        while let Some(seat) = work.pop() {
            if *flag(&mut self.seats[seat]) {
                let mut next = self.seats[seat].flows_to.clone();
                next.retain(|to| !std::mem::replace(flag(&mut self.seats[*to]), true));
                work.extend(next);
            }
        }
    }

    fn count(self) -> Classes {
        let mut chosen: Vec<Option<Class>> = vec![None; self.seats.len()];
        let there_and_back = (0..self.seats.len()).chain((0..self.seats.len()).rev());
        for index in std::iter::repeat_n(there_and_back, ROUNDS).flatten() {
            let seat = &self.seats[index];
            let mut votes = seat.votes;
            for &(neighbour, weight) in &seat.neighbours {
                if let Some(class) = chosen[neighbour] {
                    votes[class as usize] += weight;
                }
            }
            let [integer, single, double] = votes;
            chosen[index] = if seat.is_address {
                Some(Class::Integer)
            } else if !seat.is_wide && single > integer.max(double) {
                Some(Class::Single)
            } else if double > integer {
                Some(Class::Double)
            } else {
                (integer > 0.0).then_some(Class::Integer)
            };
        }
        let decided = self.numbers.into_iter().filter_map(|(v, seat)| Some((v, chosen[seat]?)));
        Classes(decided.collect())
    }
}
