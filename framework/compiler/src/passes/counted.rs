//! Recognizes loops that step a counter towards a limit, and what varies with that counter.

use lagotto_ir::{
    Anchors, BinaryOp, Block, Cfg, Graph, Node, Reason, Terminator, UnaryOp, Value, Width,
};

use super::loops::{latches, preheader};

/// The largest step of a counter, and the largest factor by which a value follows one.
const MOST_STRIDE: i64 = 1 << 16;

/// How many operations deep a value is searched for the counter.
const DEPTH: u32 = 8;

/// A loop whose header tests a counter against an invariant.
pub struct Counted<'a> {
    cfg: &'a Cfg,
    anchors: &'a Anchors,
    index: usize,
    pub header: Block,
    pub preheader: Block,
    /// Where the header goes if the test passes.
    pub body: Block,
    pub counter: Value,
    /// The counter's place among the header's parameters.
    pub position: usize,
    pub first: Value,
    pub step: i64,
    /// Whether the counter is cut to 32 bits when it steps.
    pub wraps: bool,
    pub limit: Value,
    /// Whether the body still runs when the counter is at the limit.
    pub is_inclusive: bool,
    pub followers: Vec<Follower>,
}

/// Another parameter of the header that steps by a constant.
#[derive(Clone, Copy)]
pub struct Follower {
    pub value: Value,
    pub position: usize,
    first: Value,
    /// How much it grows when the counter grows by one.
    stride: i64,
    /// Whether it is cut to 32 bits when it steps.
    pub wraps: bool,
}

/// A guard that an index which follows the counter is below an invariant length, unsigned.
pub struct Check {
    pub guard: Value,
    pub index: Value,
    pub stride: i64,
    pub length: Value,
    pub reason: Reason,
}

/// By how much a parameter steps, and whether it is then cut to 32 bits.
fn stepping(graph: &Graph, cfg: &Cfg, header: Block, position: usize) -> Option<(i64, bool)> {
    let mut passed = latches(cfg, header).map(|it| graph[it].end.inputs()[position]);
    let next = passed.next().filter(|&first| passed.all(|other| other == first))?;
    let sum = without_extension(graph, next);
    let (base, step) = graph.as_sum(sum);
    let is_small = (1..=MOST_STRIDE as u64).contains(&(step as i64).unsigned_abs());
    (base == graph[header].parameters[position] && is_small).then_some((step as i64, sum != next))
}

impl<'a> Counted<'a> {
    pub fn of(graph: &Graph, cfg: &'a Cfg, anchors: &'a Anchors, index: usize) -> Option<Self> {
        let header = cfg.loops()[index].header;
        let Terminator::Branch { condition, then, otherwise, .. } = graph[header].end else {
            return None;
        };
        let Node::Binary(BinaryOp::LtSigned, low, high) = graph[condition] else { return None };
        let (body, is_inclusive) = match [then, otherwise].map(|it| cfg.loop_contains(index, it)) {
            [true, false] => (then, false),
            [false, true] => (otherwise, true),
            _ => return None,
        };
        let (low, high) = if is_inclusive { (high, low) } else { (low, high) };
        let preheader = preheader(cfg, header)?;
        [(low, high, 1), (high, low, -1)].into_iter().find_map(|(counter, limit, direction)| {
            let position = graph[header].parameters.iter().position(|&it| it == counter)?;
            let (step, wraps) =
                stepping(graph, cfg, header, position).filter(|it| it.0.signum() == direction)?;
            let entering = graph[preheader].end.inputs();
            let follower = |(position, &value): (usize, &Value)| {
                let (own, wraps) = stepping(graph, cfg, header, position)
                    .filter(|it| value != counter && it.0 % step == 0)?;
                Some(Follower {
                    value,
                    position,
                    first: entering[position],
                    stride: own / step,
                    wraps,
                })
            };
            let (first, followers) = (
                entering[position],
                graph[header].parameters.iter().enumerate().filter_map(follower).collect(),
            );
            let counted = Counted {
                cfg,
                anchors,
                index,
                header,
                preheader,
                body,
                counter,
                position,
                first,
                step,
                wraps,
                limit,
                is_inclusive,
                followers,
            };
            counted.is_invariant(limit).then_some(counted)
        })
    }

    /// `value` must be as old as the anchors.
    pub fn is_invariant(&self, value: Value) -> bool {
        self.anchors.of(value).is_some_and(|it| !self.cfg.loop_contains(self.index, it.block))
    }

    pub fn check(&self, graph: &Graph, guard: Value) -> Option<Check> {
        let Node::Guard { condition, expected: true, reason, .. } = graph[guard] else {
            return None;
        };
        let Node::Binary(BinaryOp::LtUnsigned, index, length) = graph[condition] else {
            return None;
        };
        let stride = self.stride(graph, index, self.is_narrow(graph, index))?;
        (stride != 0 && self.is_invariant(length)).then_some(Check {
            guard,
            index,
            stride,
            length,
            reason,
        })
    }

    fn follower(&self, value: Value) -> Option<Follower> {
        self.followers.iter().copied().find(|it| it.value == value)
    }

    /// Whether the value is the low 32 bits of what [`Counted::at`] gives.
    pub fn is_narrow(&self, graph: &Graph, value: Value) -> bool {
        without_extension(graph, value) != value || self.follower(value).is_some_and(|it| it.wraps)
    }

    /// Whether the body runs at all.
    pub fn is_entered(&self, graph: &mut Graph) -> Value {
        let op = if self.is_inclusive { BinaryOp::LeSigned } else { BinaryOp::LtSigned };
        let (low, high) = self.ends();
        graph.binary(op, low, high)
    }

    /// The first value and the limit, the lower one first if the body runs.
    pub fn ends(&self) -> (Value, Value) {
        if self.step > 0 { (self.first, self.limit) } else { (self.limit, self.first) }
    }

    /// How much `value` grows when the counter grows by one, if that is constant. With `is_narrow`
    /// only its low 32 bits count.
    pub fn stride(&self, graph: &Graph, value: Value, is_narrow: bool) -> Option<i64> {
        self.stride_within(graph, value, is_narrow, DEPTH)
    }

    fn stride_within(
        &self,
        graph: &Graph,
        value: Value,
        is_narrow: bool,
        depth: u32,
    ) -> Option<i64> {
        let of = |operand| self.stride_within(graph, operand, is_narrow, depth.checked_sub(1)?);
        let constant = |operand| graph.constant_of(operand).map(|word| word as i64);
        let stride = match graph[value] {
            _ if value == self.counter => 1,
            _ if let Some(follower) = self.follower(value) => {
                (is_narrow || !follower.wraps).then_some(follower.stride)?
            }
            _ if self.is_invariant(value) => 0,
            Node::Unary(UnaryOp::Extend(Width::I32), operand) if is_narrow => of(operand)?,
            Node::Binary(BinaryOp::Add, a, b) => of(a)? + of(b)?,
            Node::Binary(BinaryOp::Sub, a, b) => of(a)? - of(b)?,
            Node::Binary(BinaryOp::Mul, a, b) => of(a)?.checked_mul(constant(b)?)?,
            Node::Binary(BinaryOp::Shl, a, b) if let Some(count @ 0..32) = constant(b) => {
                of(a)? << count
            }
            _ => return None,
        };
        (-MOST_STRIDE..=MOST_STRIDE).contains(&stride).then_some(stride)
    }

    /// A value that has a stride, for a counter of `count` and with nothing cut to 32 bits.
    pub fn at(&self, graph: &mut Graph, value: Value, count: Value) -> Value {
        match graph[value] {
            _ if value == self.counter => count,
            _ if let Some(Follower { first, stride, .. }) = self.follower(value) => {
                let [start, now] = [self.first, count]
                    .map(|it| graph.binary_constant(BinaryOp::Mul, it, stride as u64));
                let lead = graph.binary(BinaryOp::Sub, first, start);
                graph.binary(BinaryOp::Add, now, lead)
            }
            _ if self.is_invariant(value) => value,
            Node::Binary(op, a, b) => {
                let [a, b] = [a, b].map(|it| self.at(graph, it, count));
                graph.binary(op, a, b)
            }
            _ => self.at(graph, without_extension(graph, value), count),
        }
    }
}

/// What `value` is the low 32 bits of, or else itself.
pub fn without_extension(graph: &Graph, value: Value) -> Value {
    match graph[value] {
        Node::Unary(UnaryOp::Extend(Width::I32), operand) => operand,
        _ => value,
    }
}
