//! Replaces a tree of comparisons of one value with constants by a jump through a table, where a
//! run would pass several of them.
//!
//! A guard in the tree becomes a case that deoptimizes. Nothing else lies between the comparisons,
//! so each value still reaches the block that it did. A tree costs its table times its depth.

use lagotto_ir::{BinaryOp, Block, Cfg, Graph, Node, Switch, Terminator, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::tidy;

pub(super) const PASS: Pass = Pass { name: "jump-tables", run };

/// An indirect jump costs about so many comparisons.
const LEAST_TESTS: f32 = 3.0;
const MOST_ENTRIES: i64 = 1024;
const MOST_ENTRIES_PER_TEST: usize = 8;
const MOST_DEPTH: u32 = 64;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let (cfg, mut changed) = (Cfg::new(graph), false);
    let mut is_inside = vec![false; graph.block_count()];
    for &head in cfg.order() {
        if !is_inside[head.index()]
            && let Some(tree) = Tree::at(graph, head)
            && let Some(switch) = tree.switch(graph)
        {
            tree.blocks.iter().for_each(|block| is_inside[block.index()] = true);
            graph[head].end = Terminator::Switch(switch.into());
            changed = true;
        }
    }
    if changed {
        tidy(graph, Default::default());
    }
    changed
}

struct Tree {
    subject: Value,
    /// The last is the root.
    tests: Vec<Test>,
    /// Each with its probability.
    leaves: Vec<(Terminator, f32)>,
    blocks: Vec<Block>,
    /// How many tests a run passes on average.
    cost: f32,
}

struct Test {
    condition: Value,
    constant: i64,
    /// Where to go if it fails, and if it holds.
    next: [Next; 2],
}

#[derive(Clone, Copy)]
enum Next {
    Test(usize),
    Leaf(u32),
}

/// The value that `condition` compares, and the small constant.
fn compared(graph: &Graph, condition: Value) -> Option<(Value, i64)> {
    let Node::Binary(BinaryOp::Eq | BinaryOp::LtSigned, subject, constant) = graph[condition]
    else {
        return None;
    };
    let Node::Const(word) = graph[constant] else { return None };
    Some((subject, i32::try_from(word as i64).ok()?.into()))
}

impl Tree {
    fn at(graph: &Graph, head: Block) -> Option<Tree> {
        let Terminator::Branch { condition, .. } = graph[head].end else { return None };
        let (subject, _) = compared(graph, condition)?;
        let mut tree = Tree { subject, tests: vec![], leaves: vec![], blocks: vec![], cost: 0.0 };
        tree.follow(graph, head, graph[head].body.len(), 1.0, 0);
        (tree.cost >= LEAST_TESTS).then_some(tree)
    }

    fn constant(&self, graph: &Graph, condition: Value) -> Option<i64> {
        compared(graph, condition).filter(|it| it.0 == self.subject).map(|it| it.1)
    }

    /// Whether the block does nothing but compare the subject.
    fn only_tests(&self, graph: &Graph, block: Block) -> bool {
        let tests = |&value: &Value| matches!(graph[value], Node::Guard { condition, .. } if self.constant(graph, condition).is_some());
        graph[block].body.iter().all(tests)
            && matches!(graph[block].end, Terminator::Branch { condition, .. } if self.constant(graph, condition).is_some())
    }

    /// Adds the block, which only tests from its node at `start` on.
    fn follow(
        &mut self,
        graph: &Graph,
        block: Block,
        start: usize,
        share: f32,
        depth: u32,
    ) -> Next {
        let (condition, next) =
            match (graph[block].body.get(start).map(|&it| &graph[it]), &graph[block].end) {
                (Some(&Node::Guard { condition, expected, state, reason }), _) => {
                    let mut next = [self.leaf(Terminator::Deoptimize { state, reason }, 0.0); 2];
                    next[usize::from(expected)] =
                        self.follow(graph, block, start + 1, share, depth + 1);
                    (condition, next)
                }
                (_, &Terminator::Branch { condition, then, otherwise, then_probability }) => {
                    let arms = [(otherwise, 1.0 - then_probability), (then, then_probability)];
                    let next = arms.map(|(arm, part)| {
                        match depth < MOST_DEPTH && self.only_tests(graph, arm) {
                            true => self.follow(graph, arm, 0, share * part, depth + 1),
                            false => self.leaf(Terminator::Jump(arm, Vec::new()), share * part),
                        }
                    });
                    (condition, next)
                }
                _ => unreachable!("the block only tests"),
            };
        let constant = self.constant(graph, condition).expect("it compares the subject");
        self.blocks.push(block);
        self.cost += share;
        self.tests.push(Test { condition, constant, next });
        Next::Test(self.tests.len() - 1)
    }

    fn leaf(&mut self, end: Terminator, share: f32) -> Next {
        self.leaves.push((end, share));
        Next::Leaf(self.leaves.len() as u32 - 1)
    }

    fn leaf_for(&self, graph: &Graph, key: i64) -> u32 {
        let mut next = Next::Test(self.tests.len() - 1);
        loop {
            let test = match next {
                Next::Test(index) => &self.tests[index],
                Next::Leaf(leaf) => return leaf,
            };
            let Node::Binary(op, ..) = graph[test.condition] else { unreachable!("it compares") };
            next = test.next[op.evaluate(key as u64, test.constant as u64) as usize];
        }
    }

    /// The table's first entry is for all keys below the constants, and its last for all above.
    fn switch(&self, graph: &mut Graph) -> Option<Switch> {
        let constants = self.tests.iter().map(|it| it.constant);
        let (below, above) = (constants.clone().min()? - 1, constants.max()? + 1);
        let most = MOST_ENTRIES.min((MOST_ENTRIES_PER_TEST * self.tests.len()) as i64);
        (above - below <= most).then_some(())?;
        let table: Vec<u32> = (below..=above).map(|key| self.leaf_for(graph, key)).collect();

        let (lowest, mut key) = (graph.constant(below as u64), self.subject);
        if table.first() != table.last() {
            let condition = graph.binary(BinaryOp::LtSigned, key, lowest);
            key = graph.simplified(Node::Select { condition, then: lowest, otherwise: key });
        }
        let index = graph.binary(BinaryOp::Sub, key, lowest);
        let target = |(end, share): &(Terminator, f32)| {
            let block = graph.add_block();
            graph[block].end = end.clone();
            (block, *share)
        };
        Some(Switch { index, table, targets: self.leaves.iter().map(target).collect() })
    }
}
