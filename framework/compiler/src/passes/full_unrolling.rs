//! Replaces a loop that makes a few trips, whose number is known, by one copy of it for each.
//!
//! Its indexes become constants, so escape analysis can remove the arrays that it walks: those of
//! variable arguments above all. The loop itself is left behind the copies, and goes when their
//! tests fold. [`Unfolding`] makes the copying right.

use lagotto_ir::{Cfg, Frequencies, Graph};

use super::counted::Counted;
use super::loops::is_innermost;
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "full-unrolling", run };

const MOST_TRIPS: usize = 8;
/// The size of all the copies together.
const MOST_NODES: usize = 320;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, mut unfolding) = (Frequencies::new(graph, &cfg), Unfolding::new(graph, &cfg));
    for (index, natural) in cfg.loops().iter().enumerate() {
        let (header, size) = (natural.header, unfolding.size(&natural.blocks));
        let Some(counted) = Counted::of(graph, &cfg, &unfolding.anchors, index) else { continue };
        let (entry, Some(trips)) = (counted.preheader, known_trips(graph, &counted)) else {
            continue;
        };
        if !is_innermost(&cfg, index)
            || frequencies.is_cold(header)
            || size * trips > MOST_NODES
            || !unfolding.can_afford(size * (trips + 1))
        {
            continue;
        }
        (context.note)(PASS.name, format_args!("unrolled all {trips} trips of {size} nodes"));
        // Of the last copy only the test runs.
        unfolding.repeat(&cfg, index, vec![entry], trips + 1);
    }
    unfolding.apply(graph)
}

/// Only profit depends on the answer.
fn known_trips(graph: &Graph, counted: &Counted) -> Option<usize> {
    let (low, high) = counted.ends();
    let distance = graph.constant_of(high)?.wrapping_sub(graph.constant_of(low)?);
    let trips =
        distance.wrapping_add(counted.is_inclusive.into()).div_ceil(counted.step.unsigned_abs());
    usize::try_from(trips).ok().filter(|trips| (1..=MOST_TRIPS).contains(trips))
}
