//! Keeps paths apart beyond a merge, where joining them would throw away something valuable.
//!
//! An object that has escaped on one edge must be allocated on all the others too, however rarely
//! that edge is taken, and so must objects of different kinds. So such edges get their own copy of
//! the code for as long as the object lives. And where a value has been compared with constants on
//! the way to a merge and is again after it, as in a run of polymorphic accesses, each edge gets its
//! own copy up to the last such test. Later passes collect the gains.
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
/// A block that takes a smaller share of a merge's runs is not copied.
const RARE: f64 = 0.02;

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
    let (mut chosen, mut owners) = (Vec::<Split>::new(), FxHashMap::<Block, usize>::default());
    let mut spent = 0;
    for merge in merges.into_iter().filter(|&it| search.is_used(it)).collect::<Vec<_>>() {
        let is_free = !owners.contains_key(&merge);
        let repeated = |search: &Search| is_free.then(|| search.repeated_test(merge)).flatten();
        let Some(mut split) = search.escape(merge).or_else(|| repeated(&search)) else { continue };
        // Copies of overlapping regions would multiply, but rare paths can share one.
        let overlapped: FxHashSet<usize> =
            split.region.iter().filter_map(|it| owners.get(it)).copied().collect();
        let (index, growth) = (overlapped.iter().next().copied(), |it: &Split| {
            unfolding.size(&it.region) * it.groups.len()
        });
        if let Some(earlier) = index.map(|it| &chosen[it]) {
            if overlapped.len() > 1 || !split.is_for_escape || !earlier.is_for_escape {
                continue;
            }
            split.region =
                search.in_order(split.region.iter().chain(&earlier.region).copied().collect());
            split.groups[0].extend(&earlier.groups[0]);
        }
        let added = growth(&split) - index.map_or(0, |it| growth(&chosen[it]));
        if growth(&split) > split.worth.min(MOST_NODES) || !unfolding.can_afford(spent + added) {
            continue;
        }
        spent += added;
        let index = index.unwrap_or(chosen.len());
        owners.extend(split.region.iter().chain(cfg.predecessors(merge)).map(|&it| (it, index)));
        if index == chosen.len() { chosen.push(split) } else { chosen[index] = split }
    }
    for Split { region, groups, is_for_escape, .. } in chosen {
        let why = if is_for_escape {
            "an object that escapes on some paths"
        } else {
            "a test that is repeated"
        };
        let growth = unfolding.size(&region) * groups.len();
        (context.note)(PASS.name, format_args!("copied {growth} nodes for {why}"));
        for group in groups {
            let copies = unfolding.copy(&region);
            for from in group {
                unfolding.redirect(from, copies[&graph[from].end.successors()[0]]);
            }
        }
    }
    unfolding.apply(graph)
}

struct Split {
    /// The merges and the blocks after them.
    region: Vec<Block>,
    /// The predecessors that share each copy. The others keep the original.
    groups: Vec<Vec<Block>>,
    /// How many added nodes the gain would justify.
    worth: usize,
    is_for_escape: bool,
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
        // And the merge could not tell whether two names are one object, if edges differ in that.
        let names =
            |from: Block, object| graph[from].end.inputs().iter().map(move |&it| it == object);
        let lost = parameters.iter().enumerate().filter_map(|(index, &parameter)| {
            let kind = |object| match &graph[object] {
                Node::Allocate(it) => Some((
                    it.header,
                    it.bytes,
                    it.field(0).filter(|&it| graph.constant_of(it).is_some()),
                )),
                _ => None,
            };
            let usual = late_allocation(graph, hottest, index);
            let (saved, escaped): (Vec<Block>, Vec<Block>) =
                predecessors.iter().partition(|&&from| {
                    late_allocation(graph, from, index).is_some_and(|object| {
                        !outlives(from, object)
                            && usual.is_none_or(|it| {
                                kind(it) == kind(object)
                                    && names(hottest, it).eq(names(from, object))
                            })
                    })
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
        let (region, rejoining) = self.without_rare_paths(merge, region);
        (!region.is_empty()).then(|| Split {
            region,
            groups: vec![[escaped, rejoining].concat()],
            worth: MOST_NODES,
            is_for_escape: true,
        })
    }

    /// Paths that seldom run are shared with the copy, and go on in it. Also gives their last blocks.
    fn without_rare_paths(&self, merge: Block, region: Vec<Block>) -> (Vec<Block>, Vec<Block>) {
        let (cfg, mut rare) = (self.cfg, FxHashSet::default());
        let (mut usual, mut rejoining) = (Vec::new(), Vec::new());
        for block in region {
            let is_rare = cfg.loop_of(block) == cfg.loop_of(merge)
                && self.frequencies.of(block) < RARE * self.frequencies.of(merge);
            if is_rare || cfg.dominator(block).is_some_and(|it| rare.contains(&it)) {
                rare.insert(block);
            } else {
                usual.push(block);
                rejoining.extend(cfg.predecessors(block).iter().filter(|&it| rare.contains(it)));
            }
        }
        (usual, rejoining)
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
        Some(Split { region: self.in_order(region), groups, worth, is_for_escape: false })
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
