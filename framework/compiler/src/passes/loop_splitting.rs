//! Lets an object that is made before a loop, and seldom escapes inside it, stay virtual there.
//!
//! Escape analysis has to allocate such an object before the loop, since a later trip may find it
//! real. So a trip that lets it escape now ends in a copy of its own, and goes on in a copy of the
//! loop. The loop itself then never needs the object.
//!
//! [`Unfolding`] makes the copying right. Each candidate costs a sweep of its loop.

use lagotto_ir::{Block, Cfg, Frequencies, Graph, Node, Value};

use super::late_allocation::is_consumed;
use super::loops::{enclosing, latches, preheader};
use super::pipeline::{Context, Pass};
use super::unfold::Unfolding;

pub(super) const PASS: Pass = Pass { name: "loop-splitting", run };

const MOST_NODES: usize = 400;
/// The object may escape so many times for each run of the whole loop.
const MOST_ESCAPES: f64 = 0.25;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    if cfg.loops().is_empty() {
        return false;
    }
    let (frequencies, mut unfolding) = (Frequencies::new(graph, &cfg), Unfolding::new(graph, &cfg));
    let mut holds_split = vec![false; cfg.loops().len()];
    for (index, natural) in cfg.loops().iter().enumerate().rev() {
        let (header, size) = (natural.header, unfolding.size(&natural.blocks));
        let is_possible = !holds_split[index]
            && size <= MOST_NODES
            && unfolding.can_afford(2 * size)
            && !frequencies.is_cold(header);
        let Some(entry) = preheader(&cfg, header).filter(|_| is_possible) else { continue };
        let rare_escapes = |&object: &Value| {
            let mut blocks = natural.blocks.clone();
            blocks.retain(|&it| is_consumed(graph, [it].into_iter(), object));
            let runs: f64 = blocks.iter().map(|&it| frequencies.of(it)).sum();
            let is_own = |&it: &Block| it != header && cfg.loop_of(it) == Some(index);
            (runs <= MOST_ESCAPES * frequencies.of(entry) && blocks.iter().all(is_own))
                .then_some(blocks)
        };
        let made = graph[entry]
            .body
            .iter()
            .rev()
            .take_while(|&&it| matches!(graph[it], Node::Allocate(_)));
        let escapes: Vec<Block> = made.filter_map(rare_escapes).flatten().collect();
        if escapes.is_empty() {
            continue;
        }
        (context.note)(
            PASS.name,
            format_args!("copied a loop of {size} nodes for an escape in it"),
        );

        let mut rest = Vec::new();
        for &block in cfg.order().iter().filter(|&&it| it != header && cfg.loop_contains(index, it))
        {
            if escapes.contains(&block)
                || cfg.predecessors(block).iter().any(|it| rest.contains(it))
            {
                rest.push(block);
            }
        }
        let (trip, again) = (unfolding.copy(&rest), unfolding.copy(&natural.blocks));
        for block in escapes {
            cfg.predecessors(block).iter().for_each(|&from| unfolding.redirect(from, trip[&block]));
        }
        for &latch in latches(&cfg, header).filter_map(|it| trip.get(&it)) {
            unfolding.redirect(latch, again[&header]);
        }
        enclosing(&cfg, index).for_each(|outer| holds_split[outer] = true);
    }
    unfolding.apply(graph)
}
