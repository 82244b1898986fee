//! Keeps paths apart beyond a merge, where joining them would throw away something valuable.
//!
//! An object that has escaped on one edge must be allocated on all the others too, however rarely
//! that edge is taken. So such edges get their own copy of the code for as long as the object
//! lives. And where a value has been compared with constants on the way to a merge and is again
//! after it, as in a run of polymorphic accesses, each edge gets its own copy up to the last such
//! test. Later passes collect the gains.
//!
//! [`Unfolding`] makes the copying right. A region never holds the header of a loop without the
//! rest of it, so loops keep their one entry. Each candidate costs a walk of its region.

use lagotto_ir::{BinaryOp, Block, Cfg, Frequencies, Graph, Node, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::late_allocation::{is_consumed, late_allocation};
use super::liveness::Liveness;
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "path-splitting", run };

/// How many nodes may be added at one merge.
const MOST_NODES: usize = 800;
/// How many nodes may be added for each test that a run through the merge is spared.
const NODES_PER_TEST: f64 = 120.0;
/// The share of a merge's runs on which an allocation must be saved.
const LEAST_SHARE: f64 = 0.5;
/// A merge that runs in a smaller share of its loop's iterations is not worth any growth.
const LEAST_USE: f64 = 0.1;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let is_merge =
        |block: &Block| cfg.predecessors(*block).len() > 1 && !cfg.is_cycle_entry(*block);
    let merges: Vec<Block> = cfg.order().iter().copied().filter(is_merge).collect();
    if merges.is_empty() {
        return false;
    }
    let mut search = Search::new(graph, &cfg);
    let mut unfolding = Unfolding::new(graph, &cfg);
    // Copies of overlapping regions would multiply.
    let mut taken = FxHashSet::default();
    for merge in merges {
        if taken.contains(&merge) || !search.is_used(merge) {
            continue;
        }
        let Some(split) = search.escape(merge).or_else(|| search.repeated_test(merge)) else {
            continue;
        };
        let growth = unfolding.size(&split.region) * split.groups.len();
        if growth > split.worth.min(MOST_NODES)
            || !unfolding.can_afford(growth)
            || split.region.iter().any(|block| taken.contains(block))
        {
            continue;
        }
        (context.note)(PASS.name, format_args!("copied {growth} nodes for {}", split.why));
        for group in split.groups {
            let copies = unfolding.copy(&split.region);
            group.into_iter().for_each(|from| unfolding.redirect(from, copies[&merge]));
        }
        taken.extend(split.region);
        taken.extend(cfg.predecessors(merge));
    }
    unfolding.apply(graph)
}

struct Split {
    /// The merge and the blocks after it.
    region: Vec<Block>,
    /// The predecessors that share each copy. The others keep the original.
    groups: Vec<Vec<Block>>,
    /// How many added nodes the gain would justify.
    worth: usize,
    why: &'static str,
}

struct Search<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    frequencies: Frequencies,
    liveness: Option<Liveness<'a>>,
    /// For each value, the blocks that compare it with a constant.
    tests: FxHashMap<Value, Vec<Block>>,
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph, cfg: &'a Cfg) -> Self {
        let mut tests: FxHashMap<Value, Vec<Block>> = FxHashMap::default();
        for &block in cfg.order() {
            let guards = graph[block].body.iter().filter_map(|&value| match graph[value] {
                Node::Guard { condition, .. } => compared(graph, condition),
                _ => None,
            });
            for value in guards.chain(branched_on(graph, block)) {
                tests.entry(value).or_default().push(block);
            }
        }
        Search { graph, cfg, frequencies: Frequencies::new(graph, cfg), liveness: None, tests }
    }

    fn is_used(&self, merge: Block) -> bool {
        let top = self.cfg.loop_of(merge).map_or(Graph::ENTRY, |it| self.cfg.loops()[it].header);
        !self.frequencies.is_cold(merge)
            && self.frequencies.of(merge) >= LEAST_USE * self.frequencies.of(top)
    }

    fn runs(&self, blocks: &[Block]) -> f64 {
        blocks.iter().map(|&block| self.frequencies.of(block)).sum()
    }

    fn escape(&mut self, merge: Block) -> Option<Split> {
        let (graph, often) = (self.graph, LEAST_SHARE * self.frequencies.of(merge));
        let (predecessors, parameters) = (self.cfg.predecessors(merge), &graph[merge].parameters);
        let runs = |from: &&Block| self.frequencies.of(**from);
        let hottest = *predecessors.iter().max_by(|a, b| runs(a).total_cmp(&runs(b)))?;
        // An edge that also passes the object where the hottest passes an old one has given it a
        // longer life, which the merge would force on all the edges.
        let outlives = |from: Block, object: Value| {
            let mut passed = graph[from].end.inputs().iter().enumerate();
            passed.any(|(at, &it)| it == object && late_allocation(graph, hottest, at).is_none())
        };
        let lost = parameters.iter().enumerate().filter_map(|(index, &parameter)| {
            let (saved, escaped): (Vec<Block>, Vec<Block>) =
                predecessors.iter().partition(|&&from| {
                    late_allocation(graph, from, index)
                        .is_some_and(|object| !outlives(from, object))
                });
            (!escaped.is_empty() && self.runs(&saved) >= often).then_some(())?;
            let region =
                self.lifetime(merge, parameter, late_allocation(graph, saved[0], index)?)?;
            let hot = region.iter().copied().filter(|&block| self.frequencies.of(block) >= often);
            (!is_consumed(graph, hot, parameter)).then_some((region, escaped))
        });
        let (regions, escaped): (Vec<_>, Vec<_>) = lost.unzip();
        let [region, escaped] =
            [regions, escaped].map(|all| self.in_order(all.into_iter().flatten().collect()));
        let why = "an object that escapes on some paths";
        (!region.is_empty()).then(|| Split {
            region,
            groups: vec![escaped],
            worth: MOST_NODES,
            why,
        })
    }

    /// The blocks in which the object, or one that was made for its fields, is still known by some
    /// name. They end at any loop header that takes it as a parameter.
    fn lifetime(&mut self, merge: Block, parameter: Value, object: Value) -> Option<Vec<Block>> {
        let (graph, cfg) = (self.graph, self.cfg);
        let liveness = self.liveness.get_or_insert_with(|| Liveness::new(graph, cfg));
        let (mut region, mut names) = (FxHashSet::default(), FxHashSet::default());
        let mut work = vec![(parameter, object, merge)];
        while let Some((name, object, home)) = work.pop() {
            let Node::Allocate(contents) = &graph[object] else { continue };
            if !names.insert(name) {
                continue;
            }
            for &block in liveness.blocks(name).iter().chain([&home]) {
                region.insert(block);
                for &value in &graph[block].body {
                    if let Node::Load(place) = graph[value]
                        && place.base == name
                        && let Some(field) = contents.field(place.offset)
                    {
                        work.push((value, field, block));
                    }
                }
                if let Terminator::Jump(target, ref arguments) = graph[block].end
                    && !cfg.is_cycle_entry(target)
                {
                    let passed = graph[target].parameters.iter().zip(arguments);
                    work.extend(
                        passed.filter(|it| *it.1 == name).map(|it| (*it.0, object, target)),
                    );
                }
            }
            (region.len() <= MOST_NODES).then_some(())?;
        }
        Some(self.in_order(region))
    }

    fn repeated_test(&self, merge: Block) -> Option<Split> {
        let cfg = self.cfg;
        let value = branched_on(self.graph, cfg.dominator(merge)?)?;
        let is_after =
            |&it: &Block| cfg.dominates(merge, it) && cfg.loop_of(it) == cfg.loop_of(merge);
        let tests = &self.tests[&value];
        let later = &tests[tests.partition_point(|&it| cfg.position(it) < cfg.position(merge))..];
        let mut work: Vec<Block> =
            later.iter().copied().take(MOST_NODES).filter(is_after).collect();
        let spared = self.runs(&work) / self.frequencies.of(merge);
        let worth = (!work.is_empty()).then_some((spared * NODES_PER_TEST) as usize)?;
        let mut region = FxHashSet::from_iter([merge]);
        while let Some(block) = work.pop() {
            if region.insert(block) {
                work.extend(cfg.predecessors(block));
            }
            (region.len() <= worth.min(MOST_NODES)).then_some(())?;
        }
        let groups = cfg.predecessors(merge)[1..].iter().map(|&from| vec![from]).collect();
        Some(Split { region: self.in_order(region), groups, worth, why: "a test that is repeated" })
    }

    fn in_order(&self, blocks: FxHashSet<Block>) -> Vec<Block> {
        let mut blocks = Vec::from_iter(blocks);
        blocks.sort_by_key(|&block| self.cfg.position(block));
        blocks
    }
}

fn branched_on(graph: &Graph, block: Block) -> Option<Value> {
    let Terminator::Branch { condition, .. } = graph[block].end else { return None };
    compared(graph, condition)
}

fn compared(graph: &Graph, condition: Value) -> Option<Value> {
    let Node::Binary(BinaryOp::Eq, value, constant) = graph[condition] else { return None };
    graph.constant_of(constant).map(|_| value)
}
