//! Copies the first iteration of a loop to before it, where that makes the others simpler.
//!
//! It does so if the loop tests a parameter that is one constant from the second iteration on; if
//! each iteration allocates an object only to hand it to the next; or if an invariant load or guard
//! is left in it, which the copy will then dominate. Later passes collect these gains.
//!
//! A back edge that cannot hand on a virtual object, because it has let it escape, goes to the
//! copy as the entry does. The copy then is an outer loop, and the inner one allocates nothing.
//!
//! [`Unfolding`] makes the copying right. Each loop costs a sweep of its blocks.

use lagotto_ir::{BinaryOp, Block, Cfg, Frequencies, Graph, Node, Place, Terminator, Value};

use super::late_allocation::{is_consumed, late_allocation};
use super::loops::{enclosing, is_innermost, latches, preheader, trips};
use super::memory::Writes;
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "peeling", run };

/// The largest loop that is peeled for its tests and loads, and the largest for its allocations.
const MOST_NODES: usize = 400;
const MOST_NODES_IF_ALLOCATING: usize = 1500;
const LEAST_TRIPS: f64 = 3.0;
/// The share of the back edges' runs that must carry an object for it to be worth keeping virtual.
const LEAST_SHARE: f64 = 0.5;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, writes) = (Frequencies::new(graph, &cfg), Writes::of_loops(graph, &cfg));
    let mut unfolding = Unfolding::new(graph, &cfg);
    let mut holds_peeled = vec![false; cfg.loops().len()];
    for (index, natural) in cfg.loops().iter().enumerate().rev() {
        let (header, size) = (natural.header, unfolding.size(&natural.blocks));
        let is_possible = !holds_peeled[index]
            && size <= MOST_NODES_IF_ALLOCATING
            && unfolding.can_afford(size)
            && trips(&cfg, &frequencies, header) >= LEAST_TRIPS;
        let Some(entry) = preheader(&cfg, header).filter(|_| is_possible) else { continue };
        let candidate = Candidate { graph, cfg: &cfg, index, header, unfolding: &unfolding };
        let (why, restarting) = match candidate.latches_without_object(&frequencies) {
            Some(latches) => ("an object that it carries", latches),
            None if size > MOST_NODES || !is_innermost(&cfg, index) => continue,
            None if candidate.tests_settling_parameter() => ("a parameter that settles", vec![]),
            None if candidate.repeats_work(&writes[index]) => ("invariant work", vec![]),
            None => continue,
        };
        (context.note)(PASS.name, format_args!("peeled a loop of {size} nodes for {why}"));

        let copies = unfolding.copy(&natural.blocks);
        unfolding.redirect(entry, copies[&header]);
        for latch in latches(&cfg, header) {
            match restarting.contains(&latch) {
                true => unfolding.redirect(latch, copies[&header]),
                false => unfolding.redirect(copies[&latch], header),
            }
        }
        if restarting.is_empty() {
            unfolding.drop_polls(copies[&header]);
        }
        enclosing(&cfg, index).for_each(|outer| holds_peeled[outer] = true);
    }
    unfolding.apply(graph)
}

struct Candidate<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    index: usize,
    header: Block,
    unfolding: &'a Unfolding,
}

impl Candidate<'_> {
    /// If most iterations allocate objects only for parameters' sake, the back edges that lack one.
    fn latches_without_object(&self, frequencies: &Frequencies) -> Option<Vec<Block>> {
        let (graph, blocks) = (self.graph, &self.cfg.loops()[self.index].blocks);
        let runs = |blocks: &[Block]| blocks.iter().map(|&it| frequencies.of(it)).sum::<f64>();
        let often = LEAST_SHARE * frequencies.of(self.header);
        let lacking =
            graph[self.header].parameters.iter().enumerate().filter_map(|(index, &parameter)| {
                let (with, without): (Vec<Block>, Vec<Block>) = latches(self.cfg, self.header)
                    .partition(|&latch| late_allocation(graph, latch, index).is_some());
                let hot = blocks.iter().copied().filter(|&block| frequencies.of(block) >= often);
                (runs(&with) >= often && !is_consumed(graph, hot, parameter)).then_some(without)
            });
        lacking.reduce(|some, more| [some, more].concat())
    }

    fn tests_settling_parameter(&self) -> bool {
        let graph = self.graph;
        let settles = |value: Value| {
            let Node::Parameter(block, index) = graph[value] else { return false };
            let mut passed = latches(self.cfg, self.header)
                .filter(|_| block == self.header)
                .map(|latch| graph.constant_of(graph[latch].end.inputs()[index as usize]));
            passed.next().is_some_and(|first| first.is_some() && passed.all(|next| next == first))
        };
        let tests = |value: Value| match graph[value] {
            Node::Binary(BinaryOp::Eq, left, _) => settles(left),
            _ => settles(value),
        };
        self.cfg.loops()[self.index].blocks.iter().any(|&block| {
            let guards = graph[block].body.iter().filter_map(|&value| match graph[value] {
                Node::Guard { condition, .. } => Some(condition),
                _ => None,
            });
            let branch = match graph[block].end {
                Terminator::Branch { condition, .. } => Some(condition),
                _ => None,
            };
            guards.chain(branch).any(tests)
        })
    }

    /// Whether every iteration runs a node whose result the one before it could have supplied.
    fn repeats_work(&self, writes: &Writes) -> bool {
        let (graph, cfg) = (self.graph, self.cfg);
        let is_invariant = |value| {
            let anchor = self.unfolding.anchors.of(value);
            anchor.is_some_and(|anchor| !cfg.loop_contains(self.index, anchor.block))
        };
        let is_kept = |place: Place| {
            !writes.may_change(place.alias) || (!writes.has_fence && writes.places.contains(&place))
        };
        let last = latches(cfg, self.header).reduce(|a, b| cfg.common_dominator(a, b));
        let always =
            std::iter::successors(last, |&it| cfg.dominator(it).filter(|_| it != self.header));
        always.flat_map(|block| &graph[block].body).any(|&value| match graph[value] {
            Node::Guard { condition, .. } => is_invariant(condition),
            Node::Load(place) => is_invariant(place.base) && is_kept(place),
            Node::Divide(_, left, right) => {
                is_invariant(left) && is_invariant(right) && graph.constant_of(right).is_none()
            }
            _ => false,
        })
    }
}
