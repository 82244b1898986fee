//! Drops extensions whose high bits nothing looks at.
//!
//! Narrow arithmetic extends after each operation. But the low bytes of a sum, a product or a
//! bitwise operation depend only on the low bytes of its operands, so a chain of them needs only
//! its last extension, and none if it ends in a mask. The results hide ranges,
//! so this pass runs late. It costs a sweep of the values, and a copy if it finds anything.
//!
//! A signed load of what the graph often stores is first taken apart into a plain load and an
//! extension. Processors hand a recent store to a plain load at once, and to one that extends
//! only after some eight cycles, which a counter in a field would pay each time. So is a byte that
//! is masked, whose extension then goes.

use lagotto_ir::BinaryOp::*;
use lagotto_ir::{Alias, Block, Cfg, Frequencies, Graph, Node, Place, UnaryOp, Value, Width};
use rustc_hash::FxHashMap;

use super::dead_code::live_list;
use super::pipeline::{Context, Pass};
use super::rewrite::{Rewriter, Rules, Substitutes, rewrite, tidy};

pub(super) const PASS: Pass = Pass { name: "narrowing", run };

/// How many operations deep a chain is followed.
const DEPTH: u32 = 16;
/// How many stores for each load make it likely that the load finds a recent one.
const LEAST_STORES: f64 = 0.5;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    split_loads(graph) | drop_extensions(graph)
}

/// The loads to take apart, each with its width without a sign.
struct Splits(FxHashMap<Value, Width>);

impl Rules for Splits {
    fn node(&mut self, copy: &mut Rewriter, old: Value, node: Node) {
        match node {
            Node::Load(place) if let Some(&width) = self.0.get(&old) => {
                let low = copy.emit(old, Node::Load(Place { width, ..place }));
                let extended = copy.new.unary(UnaryOp::Extend(place.width), low);
                copy.replace(old, extended);
            }
            _ => _ = copy.emit(old, node),
        }
    }
}

fn split_loads(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    let frequencies = Frequencies::new(graph, &cfg);
    let pinned = || {
        let with_runs =
            |&block: &Block| graph[block].body.iter().zip(std::iter::repeat(frequencies.of(block)));
        cfg.order().iter().flat_map(with_runs)
    };
    let mut stores = FxHashMap::<Alias, f64>::default();
    for (&value, runs) in pinned() {
        if let Node::Store { place: Place { width: Width::I32, alias, .. }, .. } = graph[value] {
            *stores.entry(alias).or_default() += runs;
        }
    }
    let counters = pinned().filter_map(|(&value, runs)| {
        let Node::Load(Place { width: Width::I32, alias, .. }) = graph[value] else { return None };
        (*stores.get(&alias)? >= LEAST_STORES * runs).then_some((value, Width::U32))
    });
    let masked = live_list(graph, &cfg).into_iter().filter_map(|value| {
        let (byte, _) = graph.as_binary_constant(And, value).filter(|it| it.1 == 0xff)?;
        matches!(graph[byte], Node::Load(Place { width: Width::I8, .. }))
            .then_some((byte, Width::U8))
    });
    let mut splits = Splits(counters.chain(masked).collect());
    if !splits.0.is_empty() {
        *graph = rewrite(graph, &cfg, &mut splits);
    }
    !splits.0.is_empty()
}

fn drop_extensions(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    let live = live_list(graph, &cfg);
    // States are not counted, since they mostly compute what only they need when they are read.
    let mut uses = vec![0; graph.value_count()];
    live.iter().for_each(|&value| graph[value].for_each_input(|input| uses[input.index()] += 1));
    cfg.order().iter().flat_map(|&it| graph[it].end.inputs()).for_each(|it| uses[it.index()] += 1);

    let mut substitutes = Substitutes::default();
    for value in live {
        let mut node = graph[value].clone();
        let (operand, bits) = match &mut node {
            Node::Unary(UnaryOp::Extend(width), operand) => (operand, 8 * width.bytes() as u32),
            Node::Binary(And, operand, mask) if let Some(mask) = graph.constant_of(*mask) => {
                (operand, u64::BITS - mask.leading_zeros())
            }
            _ => continue,
        };
        *operand = low_bits(graph, &uses, *operand, bits, DEPTH);
        // A node that exists already may itself be due for replacement by this one.
        if node != graph[value]
            && let narrowed = graph.intern(node)
            && narrowed.index() >= uses.len()
        {
            substitutes.insert(value, narrowed);
        }
    }
    let changed = !substitutes.is_empty();
    if changed {
        tidy(graph, substitutes);
    }
    changed
}

/// A value with the same low `bits`. What has other uses stays, or it would be computed twice.
fn low_bits(graph: &mut Graph, uses: &[u32], value: Value, bits: u32, depth: u32) -> Value {
    if uses[value.index()] > 1 { value } else { unshared_low_bits(graph, uses, value, bits, depth) }
}

fn unshared_low_bits(
    graph: &mut Graph,
    uses: &[u32],
    value: Value,
    bits: u32,
    depth: u32,
) -> Value {
    let of = |graph: &mut Graph, operand| low_bits(graph, uses, operand, bits, depth - 1);
    match graph[value] {
        _ if depth == 0 => value,
        Node::Unary(UnaryOp::Extend(width), operand) if 8 * width.bytes() as u32 >= bits => {
            of(graph, operand)
        }
        // What a multiplication has become uses its operand twice.
        Node::Binary(op @ (Add | Sub), shifted, factor)
            if let Node::Binary(Shl, same, count) = graph[shifted]
                && same == factor
                && [uses[shifted.index()], uses[factor.index()]] == [1, 2] =>
        {
            let factor = unshared_low_bits(graph, uses, factor, bits, depth - 1);
            let shifted = graph.intern(Node::Binary(Shl, factor, count));
            graph.intern(Node::Binary(op, shifted, factor))
        }
        Node::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Shl), left, right) => {
            let node =
                Node::Binary(op, of(graph, left), if op == Shl { right } else { of(graph, right) });
            graph.intern(node)
        }
        _ => value,
    }
}
