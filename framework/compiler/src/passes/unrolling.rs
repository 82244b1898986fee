//! Repeats the body of a small, hot loop, so that several iterations share one poll and one jump.
//!
//! Every copy keeps its own exits, so the number of iterations need not be known, and
//! [`Unfolding`] makes the copying right. A loop that calls is left alone: the call costs more
//! than could be saved.

use lagotto_ir::{Cfg, Frequencies, Graph};

use super::loops::{calls, is_innermost, latches, trips};
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "unrolling", run };

/// The size that an unrolled loop may reach, and how many bodies it may hold.
const MOST_NODES: usize = 64;
const MOST_BODIES: usize = 4;
/// How many times the unrolled loop must be expected to go round.
const LEAST_TRIPS: f64 = 4.0;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, mut unfolding) = (Frequencies::new(graph, &cfg), Unfolding::new(graph, &cfg));
    for (index, natural) in cfg.loops().iter().enumerate() {
        let (header, size) = (natural.header, unfolding.size(&natural.blocks));
        let expected = (trips(&cfg, &frequencies, header) / LEAST_TRIPS) as usize;
        let bodies = (MOST_NODES / size).min(MOST_BODIES).min(expected);
        if bodies < 2
            || !is_innermost(&cfg, index)
            || !unfolding.can_afford(size * (bodies - 1))
            || calls(graph, &natural.blocks)
        {
            continue;
        }
        (context.note)(PASS.name, format_args!("unrolled a loop of {size} nodes {bodies} times"));
        unfolding.repeat(&cfg, index, latches(&cfg, header).collect(), bodies - 1);
    }
    unfolding.apply(graph)
}
