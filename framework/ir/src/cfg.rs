//! The shape of control flow: order, predecessors, dominators and natural loops.
//!
//! Dominators are by Cooper, Harvey and Kennedy's iteration. A cycle that no block of its own
//! dominates (an irreducible one) is no [`Loop`]; [`Cfg::is_cycle_entry`] still finds it.

use smallvec::SmallVec;

use crate::{Block, Graph};

#[derive(Debug)]
pub struct Cfg {
    order: Vec<Block>,
    blocks: Vec<Facts>,
    loops: Vec<Loop>,
}

#[derive(Debug)]
pub struct Loop {
    pub header: Block,
    /// In reverse postorder, those of inner loops included.
    pub blocks: Vec<Block>,
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

#[derive(Clone, Debug, Default)]
struct Facts {
    position: Option<u32>,
    predecessors: SmallVec<Block, 2>,
    dominator: Option<Block>,
    /// This block's subtree of the dominator tree, as a range of preorder numbers.
    first: u32,
    size: u32,
    innermost_loop: Option<usize>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Self {
        let blocks = vec![Facts::default(); graph.block_count()];
        let mut cfg = Cfg { order: reverse_postorder(graph), blocks, loops: Vec::new() };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.blocks[block.index()].position = Some(position as u32);
            for successor in graph[block].end.successors() {
                cfg.blocks[successor.index()].predecessors.push(block);
            }
        }
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg.find_loops();
        cfg
    }

    /// The reachable blocks in reverse postorder.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.blocks[block.index()].position.is_some()
    }

    /// The block's index in [`Cfg::order`].
    pub fn position(&self, block: Block) -> usize {
        self.blocks[block.index()].position.expect("the block is reachable") as usize
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    /// Whether an edge comes to `block` from itself or from later in the order.
    pub fn is_cycle_entry(&self, block: Block) -> bool {
        self.predecessors(block).iter().any(|&from| self.position(from) >= self.position(block))
    }

    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].dominator
    }

    /// A block dominates itself.
    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        let (upper, lower) = (&self.blocks[upper.index()], &self.blocks[lower.index()]);
        (upper.first..upper.first + upper.size).contains(&lower.first)
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            *later = self.dominator(*later).expect("only the entry has no dominator");
        }
        a
    }

    /// Outer loops come before the loops inside them.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// The innermost loop around `block`, as an index into [`Cfg::loops`].
    pub fn loop_of(&self, block: Block) -> Option<usize> {
        self.blocks[block.index()].innermost_loop
    }

    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |index| self.loops[index].depth)
    }

    pub fn loop_contains(&self, index: usize, block: Block) -> bool {
        std::iter::successors(self.loop_of(block), |&inner| self.loops[inner].parent)
            .any(|around| around == index)
    }

    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let dominator = (self.predecessors(block).iter().copied())
                    .filter(|&from| from == Graph::ENTRY || self.dominator(from).is_some())
                    .reduce(|a, b| self.common_dominator(a, b));
                changed |= dominator != self.dominator(block);
                self.blocks[block.index()].dominator = dominator;
            }
            // Only an irreducible cycle can need a second sweep.
            changed &= self.order.iter().any(|&block| {
                let back = self
                    .predecessors(block)
                    .iter()
                    .filter(|&&from| self.position(from) >= self.position(block));
                back.into_iter().any(|&from| self.common_dominator(from, block) != block)
            });
        }
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.order.iter().rev() {
            self.blocks[block.index()].size += 1;
            if let Some(dominator) = self.dominator(block) {
                self.blocks[dominator.index()].size += self.blocks[block.index()].size;
            }
        }
        let mut taken = vec![1; self.blocks.len()];
        for &block in &self.order {
            if let Some(dominator) = self.dominator(block) {
                let first = self.blocks[dominator.index()].first + taken[dominator.index()];
                self.blocks[block.index()].first = first;
                taken[dominator.index()] += self.blocks[block.index()].size;
            }
        }
    }

    fn find_loops(&mut self) {
        for position in 0..self.order.len() {
            let header = self.order[position];
            let mut work: Vec<Block> = self.predecessors(header).to_vec();
            work.retain(|&from| self.dominates(header, from));
            if work.is_empty() {
                continue;
            }
            let (index, parent) = (Some(self.loops.len()), self.loop_of(header));
            let depth = self.loop_depth(header) + 1;
            let mut blocks = vec![header];
            self.blocks[header.index()].innermost_loop = index;
            while let Some(block) = work.pop() {
                if self.loop_of(block) != index {
                    self.blocks[block.index()].innermost_loop = index;
                    blocks.push(block);
                    work.extend(self.predecessors(block));
                }
            }
            blocks.sort_by_key(|&block| self.position(block));
            self.loops.push(Loop { header, blocks, parent, depth });
        }
    }
}

fn reverse_postorder(graph: &Graph) -> Vec<Block> {
    let mut seen = vec![false; graph.block_count()];
    let mut order = Vec::new();
    let mut stack = vec![(Graph::ENTRY, graph[Graph::ENTRY].end.successors())];
    while let Some((block, successors)) = stack.last_mut() {
        match successors.pop() {
            Some(next) if !std::mem::replace(&mut seen[next.index()], true) => {
                stack.push((next, graph[next].end.successors()));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
