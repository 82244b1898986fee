//! Random operations on a graph of nodes, checked against a copy in Rust's memory.

use std::collections::HashMap;

use lagotto_heap::{Config, Heap, Mutator, Ref};

use crate::support::*;

const ROOT_SLOTS: usize = 64;

struct Model<'a> {
    mutator: &'a Mutator,
    random: fastrand::Rng,
    root: Ref,
    /// By the id of each node: its non-null slots, and the ids that they hold.
    edges: Vec<HashMap<usize, usize>>,
}

impl Model<'_> {
    fn step(&mut self) {
        let value = match self.random.u8(..100) {
            0..70 => Some(self.new_node()),
            70..97 => Some(self.reachable_node()),
            _ => None,
        };
        let holder = self.reachable_node();
        let index = self.random_slot(holder);
        set(self.mutator, holder, index, value);
        match value {
            Some(value) => self.edges[id(holder)].insert(index, id(value)),
            None => self.edges[id(holder)].remove(&index),
        };
        match self.random.u32(..4000) {
            0 => self.mutator.collect(true),
            1..20 => self.mutator.collect(false),
            _ => _ = self.mutator.poll(),
        }
    }

    fn new_node(&mut self) -> Ref {
        let length = match self.random.u32(..2000) {
            0 => self.random.usize(2_000..300_000),
            1..40 => self.random.usize(1..2_500),
            _ => self.random.usize(1..8),
        };
        let kind = if self.random.u8(..) == 0 { &PINNED_NODE } else { &NODE };
        self.edges.push(HashMap::new());
        node_of_kind(self.mutator, kind, self.edges.len() - 1, length)
    }

    /// Spread over long nodes, yet few enough to be met again.
    fn random_slot(&mut self, node: Ref) -> usize {
        let stride = length(node).div_ceil(ROOT_SLOTS);
        length(node) - 1 - self.random.usize(..length(node)) / stride * stride
    }

    fn reachable_node(&mut self) -> Ref {
        let mut node = self.root;
        while self.random.u8(..) != 0 {
            let index = self.random_slot(node);
            let next = get(node, index);
            assert_eq!(next.map(id), self.edges[id(node)].get(&index).copied());
            let Some(next) = next else { break };
            node = next;
        }
        node
    }

    fn check_all(&self) {
        let (mut seen, mut work) = (HashMap::from([(0, self.root)]), vec![self.root]);
        while let Some(node) = work.pop() {
            for (&index, &expected) in &self.edges[id(node)] {
                let child = get(node, index).unwrap();
                assert_eq!(id(child), expected);
                match seen.insert(expected, child) {
                    Some(same) => assert_eq!(same, child),
                    None => work.push(child),
                }
            }
        }
    }
}

fn check(mutator: &Mutator, seed: u64, steps: usize) {
    let random = fastrand::Rng::with_seed(seed);
    let root = node(mutator, 0, ROOT_SLOTS);
    let mut model = Model { mutator, random, root, edges: vec![HashMap::new()] };
    for _ in 0..10 {
        (0..steps / 10).for_each(|_| model.step());
        model.check_all();
    }
}

#[test]
fn the_graph_matches_its_model() {
    for seed in 0..2 {
        run(Config::default(), |mutator| check(mutator, seed, 60_000));
    }
}

#[test]
fn the_graph_matches_its_model_under_stress() {
    for seed in 0..4 {
        run(stress(seed), |mutator| check(mutator, seed, 8_000));
    }
}

#[test]
fn the_graphs_of_several_mutators_match_their_models() {
    for (config, steps) in [(Config::default(), 20_000), (stress(7), 1_500)] {
        let heap = Heap::new(config);
        std::thread::scope(|scope| {
            for seed in 0..3 {
                let mutator = Mutator::new(heap.clone());
                scope.spawn(move || mutator.run(|| check(&mutator, seed, steps)));
            }
        });
    }
}
