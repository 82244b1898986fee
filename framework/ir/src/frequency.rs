//! How often each block runs, relative to one entry into the function.
//!
//! This is Wu and Larus's propagation: branch probabilities flow forward, and a loop's header is
//! multiplied by the trips that its chance of coming round again implies. Inner loops are solved
//! first, so the cost is the blocks times their loop depth. An irreducible cycle gets a guess.
//! The figures only steer placement; nothing's meaning depends on them.

use crate::{Block, Cfg, Graph, Terminator};

/// No edge is taken less often than this, so every block keeps a frequency to compare.
const LEAST_PROBABILITY: f64 = 1e-6;
const MOST_TRIPS: f64 = 1e9;
const IRREDUCIBLE_TRIPS: f64 = 8.0;
/// Keeps deep nests of loops and branches within the range of an `f64`.
const MOST_FREQUENT: f64 = 1e100;
/// A block is cold below this share of the runs of its innermost loop, or of the function.
const COLD_SHARE: f64 = 1e-3;

#[derive(Debug)]
pub struct Frequencies {
    frequency: Vec<f64>,
    cold: Vec<bool>,
}

impl Frequencies {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let mut flow = Flow::new(graph, cfg);
        for natural in cfg.loops().iter().rev() {
            flow.spread(&natural.blocks);
            let header = natural.header;
            let latches = cfg.predecessors(header).iter().filter(|&&b| cfg.dominates(header, b));
            let again: f64 = latches.map(|&latch| flow.along(latch, header)).sum();
            flow.trips[header.index()] = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
        }
        flow.spread(cfg.order());

        let Flow { frequency, doomed, .. } = flow;
        let mut cold = vec![true; graph.block_count()];
        cold[Graph::ENTRY.index()] = false;
        for &block in &cfg.order()[1..] {
            let region = cfg.loop_of(block).map_or(Graph::ENTRY, |index| cfg.loops()[index].header);
            cold[block.index()] = doomed[block.index()]
                || frequency[block.index()] < COLD_SHARE * frequency[region.index()]
                || forward_predecessors(cfg, block).all(|from| cold[from.index()]);
        }
        Frequencies { frequency, cold }
    }

    /// 1 for the entry, and 0 for a block that it does not reach.
    pub fn of(&self, block: Block) -> f64 {
        self.frequency[block.index()]
    }

    /// Whether the block runs so rarely that it belongs out of line.
    pub fn is_cold(&self, block: Block) -> bool {
        self.cold[block.index()]
    }
}

struct Flow<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    /// Every path from the block deoptimizes or ends as unreachable.
    doomed: Vec<bool>,
    /// How often the block runs for each arrival from earlier in the order.
    trips: Vec<f64>,
    frequency: Vec<f64>,
}

impl<'a> Flow<'a> {
    fn new(graph: &'a Graph, cfg: &'a Cfg) -> Self {
        let mut doomed = vec![false; graph.block_count()];
        let mut trips = vec![1.0; graph.block_count()];
        for &block in cfg.order().iter().rev() {
            let end = &graph[block].end;
            doomed[block.index()] = !matches!(end, Terminator::Return(_))
                && end.successors().iter().all(|next| doomed[next.index()]);
            if cfg.is_cycle_entry(block) {
                trips[block.index()] = IRREDUCIBLE_TRIPS;
            }
        }
        Flow { graph, cfg, doomed, trips, frequency: vec![0.0; graph.block_count()] }
    }

    /// Sets the frequencies of `blocks` for one run of the first, which dominates the others.
    fn spread(&mut self, blocks: &[Block]) {
        self.frequency[blocks[0].index()] = 1.0;
        for &block in &blocks[1..] {
            let arrivals: f64 =
                forward_predecessors(self.cfg, block).map(|from| self.along(from, block)).sum();
            self.frequency[block.index()] =
                (arrivals * self.trips[block.index()]).clamp(1.0 / MOST_FREQUENT, MOST_FREQUENT);
        }
    }

    fn along(&self, from: Block, to: Block) -> f64 {
        let runs = self.frequency[from.index()];
        if let Terminator::Switch(switch) = &self.graph[from].end {
            let probability = switch.targets.iter().find(|it| it.0 == to).map_or(0.0, |it| it.1);
            return runs * f64::from(probability).max(LEAST_PROBABILITY);
        }
        let Terminator::Branch { then, otherwise, then_probability, .. } = self.graph[from].end
        else {
            return runs;
        };
        let probability = match (self.doomed[then.index()], self.doomed[otherwise.index()]) {
            (true, false) => 0.0,
            (false, true) => 1.0,
            _ if then_probability.is_nan() => 0.5,
            _ => f64::from(then_probability),
        };
        let probability = probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
        runs * if to == then { probability } else { 1.0 - probability }
    }
}

fn forward_predecessors(cfg: &Cfg, block: Block) -> impl Iterator<Item = Block> {
    let is_earlier = move |from: &Block| cfg.position(*from) < cfg.position(block);
    cfg.predecessors(block).iter().copied().filter(is_earlier)
}
