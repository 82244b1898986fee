//! Duplicates blocks, for the passes that thread, split, peel, unroll and rotate.
//!
//! Such a pass only says which blocks to copy and which edges lead to the copies. An edge can be
//! moved only to another copy of its target, so every run takes the same steps as before, unless
//! the pass says that a copy need not make some test.
//!
//! A value whose block has several copies gets a parameter where they meet: at the iterated
//! dominance frontier of the copies, and only if something there needs it. A floating node or a
//! state is treated as defined at its anchor, and so is rebuilt once for each copy of that block
//! and each such meeting, not once for each use. The cost is about that of three plain copies.

use std::collections::VecDeque;

use lagotto_ir::{Anchor, Anchors, Block, Cfg, Graph, Node, State, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::loops::latches;
use super::rewrite::{Substitutes, bottom_up, is_derived, tidy};

/// How many nodes one pass may add by duplication.
const MOST_GROWTH: usize = 4000;

type Blocks = SmallVec<Block, 2>;

/// The control flow of the graph to be. It starts as that of the graph, with the same numbers.
pub struct Unfolding {
    pub anchors: Anchors,
    /// How many nodes each old block holds or anchors.
    sizes: Vec<usize>,
    growth: usize,
    blocks: Vec<Planned>,
}

#[derive(Clone)]
struct Planned {
    original: Block,
    successors: Blocks,
    polls: bool,
    omitted: Vec<Value>,
}

/// The copy of each block of a region.
pub type Copies = FxHashMap<Block, Block>;

impl Unfolding {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let anchors = Anchors::new(graph, cfg);
        let mut sizes = vec![1; graph.block_count()];
        for value in (0..graph.value_count()).map(Value::new) {
            let is_free = matches!(graph[value], Node::Parameter(..) | Node::Result(..))
                || graph.constant_of(value).is_some();
            if let Some(anchor) = anchors.of(value).filter(|_| !is_free) {
                sizes[anchor.block.index()] += 1;
            }
        }
        let plan = |original| Planned {
            original,
            successors: graph[original].end.successors(),
            polls: true,
            omitted: Vec::new(),
        };
        let blocks = (0..graph.block_count()).map(Block::new).map(plan).collect();
        Unfolding { anchors, sizes, growth: 0, blocks }
    }

    /// About how many nodes a copy of these blocks would add.
    pub fn size(&self, blocks: &[Block]) -> usize {
        blocks.iter().map(|block| self.sizes[block.index()]).sum()
    }

    pub fn can_afford(&self, nodes: usize) -> bool {
        self.growth + nodes <= MOST_GROWTH
    }

    /// Copies the blocks. Edges among them lead to the copies, and nothing else does yet.
    pub fn copy(&mut self, region: &[Block]) -> Copies {
        self.growth += self.size(region);
        let copies: Copies =
            region.iter().copied().zip((self.blocks.len()..).map(Block::new)).collect();
        for block in region {
            let mut copy = self.blocks[block.index()].clone();
            copy.successors.iter_mut().for_each(|next| *next = *copies.get(next).unwrap_or(next));
            self.blocks.push(copy);
        }
        copies
    }

    /// Puts so many copies of a loop's trip, without their polls, between `entries` and its header.
    pub fn repeat(&mut self, cfg: &Cfg, index: usize, mut entries: Vec<Block>, trips: usize) {
        let (header, blocks) = (cfg.loops()[index].header, &cfg.loops()[index].blocks);
        // All are made first, since the entries may be among the blocks that are copied.
        let copies: Vec<_> = (0..trips).map(|_| self.copy(blocks)).collect();
        for copy in &copies {
            entries.iter().for_each(|&from| self.redirect(from, copy[&header]));
            entries = latches(cfg, header).map(|latch| copy[&latch]).collect();
            self.drop_polls(copy[&header]);
        }
        entries.iter().for_each(|&from| self.redirect(from, header));
    }

    /// Makes `from` go to `target`, where it went to some other copy of the same block.
    pub fn redirect(&mut self, from: Block, target: Block) {
        let original = |block: &Block| self.blocks[block.index()].original;
        let successors = &self.blocks[from.index()].successors;
        let arm = successors.iter().position(|next| original(next) == original(&target));
        self.blocks[from.index()].successors[arm.expect("there is such an edge")] = target;
    }

    /// Every cycle through the block must keep some other poll.
    pub fn drop_polls(&mut self, block: Block) {
        self.blocks[block.index()].polls = false;
    }

    /// Leaves out a guard that cannot fail in this copy of its block.
    pub fn omit(&mut self, block: Block, guard: Value) {
        self.blocks[block.index()].omitted.push(guard);
    }

    /// Replaces a branch by a jump to the arm that this copy of it always takes.
    pub fn decide(&mut self, block: Block, arm: Block) {
        self.blocks[block.index()].successors = Blocks::from([arm]);
    }

    /// Rebuilds the graph as planned, and says whether anything was copied.
    pub fn apply(self, graph: &mut Graph) -> bool {
        if self.growth == 0 {
            return false;
        }
        let new = self.skeleton(graph);
        let cfg = Cfg::new(&new);
        *graph = Builder::new(graph, &self, new, &cfg).fill();
        tidy(graph, Substitutes::default());
        true
    }

    /// The planned blocks, empty, and with operands in their terminators that mean nothing yet.
    fn skeleton(&self, old: &Graph) -> Graph {
        let mut new = Graph::new(old.signature());
        (1..self.blocks.len()).for_each(|_| _ = new.add_block());
        for (index, planned) in self.blocks.iter().enumerate() {
            let mut end = old[planned.original].end.clone();
            match &mut end {
                Terminator::Jump(target, _) => *target = planned.successors[0],
                Terminator::Branch { .. } if let [arm] = planned.successors[..] => {
                    end = Terminator::Jump(arm, Vec::new());
                }
                // An arm may now have other predecessors, so each edge gets a block of its own.
                end => {
                    for (arm, &target) in end.arms_mut().into_iter().zip(&planned.successors) {
                        *arm = new.add_block();
                        new[*arm].end = Terminator::Jump(target, Vec::new());
                    }
                }
            }
            new[Block::new(index)].end = end;
        }
        new
    }
}

struct Builder<'a> {
    old: &'a Graph,
    plan: &'a Unfolding,
    new: Graph,
    cfg: &'a Cfg,
    /// For each old block, the new ones that define its values: its copies, and where they meet.
    sites: Vec<Blocks>,
    values: FxHashMap<(Value, Block), Value>,
    states: FxHashMap<(State, Block), State>,
    /// Added parameters that still lack their arguments, oldest first.
    unfilled: VecDeque<(Value, Block)>,
}

impl<'a> Builder<'a> {
    fn new(old: &'a Graph, plan: &'a Unfolding, new: Graph, cfg: &'a Cfg) -> Self {
        let mut sites = vec![Blocks::new(); old.block_count()];
        for &block in cfg.order() {
            if let Some(planned) = plan.blocks.get(block.index()) {
                sites[planned.original.index()].push(block);
            }
        }
        let frontiers = dominance_frontiers(&new, cfg);
        for sites in sites.iter_mut().filter(|copies| copies.len() > 1) {
            let (mut seen, mut next): (FxHashSet<Block>, _) = (sites.iter().copied().collect(), 0);
            while let Some(site) = sites.get(next) {
                sites.extend(frontiers[site.index()].iter().copied().filter(|&b| seen.insert(b)));
                next += 1;
            }
            sites.sort_by_key(|&site| cfg.position(site));
        }
        let (values, states, unfilled) = Default::default();
        Builder { old, plan, new, cfg, sites, values, states, unfilled }
    }

    fn fill(mut self) -> Graph {
        for &block in self.cfg.order() {
            if let Some(planned) = self.plan.blocks.get(block.index()) {
                self.fill_block(block, planned);
            }
        }
        while let Some((value, site)) = self.unfilled.pop_front() {
            for &from in self.cfg.predecessors(site) {
                let argument = self.value(value, from);
                if let Terminator::Jump(_, arguments) = &mut self.new[from].end {
                    arguments.push(argument);
                }
            }
        }
        self.new
    }

    fn fill_block(&mut self, block: Block, planned: &Planned) {
        let data = &self.old[planned.original];
        for (index, &old) in data.parameters.iter().enumerate() {
            let existing = self.new[block].parameters.get(index).copied();
            let new = existing.unwrap_or_else(|| self.new.add_parameter(block));
            self.values.insert((old, block), new);
        }
        for &old in &data.body {
            let mut node = self.old[old].clone();
            if (matches!(node, Node::Poll { .. }) && !planned.polls)
                || planned.omitted.contains(&old)
            {
                continue;
            }
            node.for_each_input_mut(|input| *input = self.value(*input, block));
            let new = self.new.append(block, node);
            self.values.insert((old, block), new);
            if let Some(state) = self.old[old].state() {
                let state = self.state(state, block);
                self.new.set_state(new, state);
            }
        }
        let mut end = std::mem::take(&mut self.new[block].end);
        match &mut end {
            Terminator::Jump(_, values) | Terminator::Return(values) => {
                values.iter_mut().for_each(|value| *value = self.value(*value, block));
            }
            Terminator::Branch { condition, .. } => *condition = self.value(*condition, block),
            Terminator::Switch(switch) => switch.index = self.value(switch.index, block),
            Terminator::Deoptimize { state, .. } => *state = self.state(*state, block),
            Terminator::Unreachable => {}
        }
        self.new[block].end = end;
    }

    /// The new block whose version of what stands at `anchor` reaches `user`.
    fn site(&self, anchor: Option<Anchor>, user: Block) -> Block {
        let sites = &self.sites[anchor.expect("what is used has an anchor").block.index()];
        let earlier = sites.partition_point(|&it| self.cfg.position(it) <= self.cfg.position(user));
        let nearest = sites[..earlier].iter().rfind(|&&site| self.cfg.dominates(site, user));
        *nearest.expect("a definition reaches every use")
    }

    fn value(&mut self, root: Value, user: Block) -> Value {
        let anchors = &self.plan.anchors;
        let root = (root, self.site(anchors.of(root), user));
        bottom_up(root, |key @ (value, site), missing| {
            if self.values.contains_key(&key) {
                return;
            }
            let (mut node, depth) = (self.old[value].clone(), missing.len());
            let is_home = self.plan.blocks.get(site.index()).map(|planned| planned.original)
                == anchors.of(value).map(|anchor| anchor.block);
            if !(node.is_floating() || (is_home && is_derived(&node))) {
                self.values.insert(key, self.new.add_parameter(site));
                return self.unfilled.push_back(key);
            }
            node.for_each_input_mut(|input| {
                let key = (*input, self.site(anchors.of(*input), site));
                self.values.get(&key).map_or_else(|| missing.push(key), |&new| *input = new);
            });
            if missing.len() == depth {
                self.values.insert(key, self.new.simplified(node));
            }
        });
        self.values[&root]
    }

    fn state(&mut self, root: State, user: Block) -> State {
        let anchors = &self.plan.anchors;
        let root = (root, self.site(anchors.of_state(root), user));
        bottom_up(root, |key @ (state, site), missing| {
            if self.states.contains_key(&key) {
                return;
            }
            let (mut data, depth) = (self.old[state].clone(), missing.len());
            for part in &mut data.parts {
                let key = (*part, self.site(anchors.of_state(*part), site));
                self.states.get(&key).map_or_else(|| missing.push(key), |&new| *part = new);
            }
            if missing.len() == depth {
                data.held_mut().for_each(|value| *value = self.value(*value, site));
                self.states.insert(key, self.new.add_state(data));
            }
        });
        self.states[&root]
    }
}

/// Cooper, Harvey and Kennedy's walk up from the predecessors of each merge.
fn dominance_frontiers(graph: &Graph, cfg: &Cfg) -> Vec<Blocks> {
    let mut frontiers = vec![Blocks::new(); graph.block_count()];
    for &merge in cfg.order() {
        for &from in cfg.predecessors(merge) {
            let mut next = Some(from);
            while let Some(block) = next.filter(|_| next != cfg.dominator(merge)) {
                if frontiers[block.index()].last() == Some(&merge) {
                    break;
                }
                frontiers[block.index()].push(merge);
                next = cfg.dominator(block);
            }
        }
    }
    frontiers
}
