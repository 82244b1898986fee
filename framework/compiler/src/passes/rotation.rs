//! Moves a loop's test from its top to its bottom, which saves a jump in each iteration.
//!
//! The entry gets its own copy of the header, and the old header is left as the end of the loop.
//! [`Unfolding`] makes the copying right. The poll goes to the bottom with the test, so no pass
//! that wants its state may run after this one.

use lagotto_ir::{Cfg, Frequencies, Graph, Terminator};

use super::loops::{preheader, trips};
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "rotation", run };

/// The most pinned nodes in a header that is copied. What the header computes for the rest of the
/// loop is computed again there, so a long one would lose more than it gains.
const MOST_NODES: usize = 4;
const LEAST_TRIPS: f64 = 2.0;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, mut unfolding) = (Frequencies::new(graph, &cfg), Unfolding::new(graph, &cfg));
    for (index, natural) in cfg.loops().iter().enumerate() {
        let header = natural.header;
        let Terminator::Branch { then, otherwise, .. } = graph[header].end else { continue };
        let tests_at_top = cfg.loop_contains(index, then) != cfg.loop_contains(index, otherwise);
        if let Some(entry) = preheader(&cfg, header)
            && tests_at_top
            && graph[header].body.len() <= MOST_NODES
            && trips(&cfg, &frequencies, header) >= LEAST_TRIPS
            && unfolding.can_afford(unfolding.size(&[header]))
        {
            let copy = unfolding.copy(&[header])[&header];
            unfolding.redirect(entry, copy);
            unfolding.drop_polls(copy);
        }
    }
    unfolding.apply(graph)
}
