//! The graph of an inlined callee: evaluated once, and copied to each call that can use it.
//!
//! A fragment lies in the graph's own tables, where nothing leads to it. It is evaluated with the
//! call's constant arguments, and with parameters for the others and what is known of them. Two stand-in states say where
//! the caller's belong. Copying costs far less than evaluating, which matters most in loops, whose
//! bodies are evaluated several times.

use lagotto_ir::{Alias, Block, Graph, Node, State, Terminator, Value};
use lagotto_runtime::jit::Target;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::facts::Knowledge;
use super::frame::GuestFrame;
use super::loops::Lessons;
use super::state::Resume;
use super::{Context, Evaluated, Evaluator, Path, Word, Words, root_arguments, root_key};

pub struct Fragment {
    pub size: usize,
    /// In the order in which they were made, so each comes after those that dominate it.
    blocks: Vec<Block>,
    returns: Vec<Return>,
}

impl Fragment {
    pub fn has_loop(&self, graph: &Graph) -> bool {
        let mut nodes = self.blocks.iter().flat_map(|&block| &graph[block].body);
        nodes.any(|&it| matches!(graph[it], Node::Poll { .. }))
    }
}

struct Return {
    block: Block,
    results: Words,
    checkpoint: Option<State>,
}

/// The caller's states that a fragment's own refer to.
pub struct Surroundings<T> {
    /// The activation that waits for the callee.
    pub caller: T,
    /// The last checkpoint before the call, which the callee shares until it has an effect.
    pub before: T,
}

impl Surroundings<State> {
    pub fn stand_ins(graph: &mut Graph) -> Self {
        let [caller, before] = [(); 2].map(|()| graph.add_state(Default::default()));
        Surroundings { caller, before }
    }
}

impl Evaluator<'_> {
    pub(super) fn evaluate_fragment(
        &mut self,
        callee: &Target,
        parameters: &[Knowledge],
        frequency: f32,
        depth: u32,
    ) -> Evaluated<Fragment> {
        let (entry, size) = (self.block(Graph::ENTRY, frequency), self.size);
        let own = |&knowledge: &Knowledge| self.parameter_with(knowledge, entry);
        let frame = GuestFrame::new(callee, &parameters.iter().map(own).collect::<Words>());
        let Surroundings { caller, before } = self.stand_ins;
        let (template, key) = (self.template(callee.body)?, root_key(callee));
        let context = Context { template, caller: Some(Resume::Made(caller)), key, depth };
        let checkpoint = Some(Resume::Made(before));
        let path = Path { block: entry, registers: Vec::new(), frame, checkpoint };

        let has_constants = parameters.iter().any(|it| matches!(it, Knowledge::Constant(_)));
        let outer = std::mem::replace(&mut self.loops, Lessons::of(callee, has_constants));
        let returned = self.invoke(context, &root_arguments(callee), path);
        self.loops = outer;
        let size = std::mem::replace(&mut self.size, size) - size;
        let finish = |(_, path): (usize, Path)| Return {
            block: path.block,
            results: path.registers.iter().map(|&it| self.facts.resolve(it, path.block)).collect(),
            checkpoint: path.checkpoint.map(|it| self.state_of(&it)),
        };
        let returns = returned?.into_iter().map(finish).collect();
        Ok(Fragment { size, blocks: reachable(&self.output.graph, entry), returns })
    }

    /// Continues `path` through a copy of the fragment. Gives the paths that come out of it, each
    /// with the callee's results.
    pub(super) fn splice(
        &mut self,
        fragment: &Fragment,
        parameters: &[Word],
        surroundings: Surroundings<Resume>,
        path: &Path,
    ) -> SmallVec<(Path, Words), 1> {
        self.size += fragment.size;
        let entry = fragment.blocks[0];
        let given = parameters.iter().filter_map(|word| match *word {
            Word::Value(value) => Some(value),
            _ => None,
        });
        let values = self.output.graph[entry].parameters.iter().copied().zip(given).collect();
        let blocks = FxHashMap::from_iter([(entry, path.block)]);
        let scale = self.facts.frequency(path.block) / self.facts.frequency(entry);
        let mut copy =
            Splice { evaluator: self, surroundings, values, blocks, states: FxHashMap::default() };
        fragment.blocks[1..].iter().for_each(|&block| copy.begin(block, scale));
        fragment.blocks.iter().for_each(|&block| copy.fill(block));
        let leave = |Return { block, results, checkpoint }: &Return| {
            let checkpoint = checkpoint.map(|state| copy.resume(state));
            let path = Path { block: copy.blocks[block], checkpoint, ..path.clone() };
            (path, results.iter().map(|&word| copy.word(word)).collect())
        };
        fragment.returns.iter().map(leave).collect()
    }
}

fn reachable(graph: &Graph, entry: Block) -> Vec<Block> {
    let (mut found, mut work) = (std::collections::BTreeSet::new(), vec![entry]);
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(graph[block].end.successors());
        }
    }
    found.into_iter().collect()
}

struct Splice<'s, 'e> {
    evaluator: &'s mut Evaluator<'e>,
    surroundings: Surroundings<Resume>,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
    states: FxHashMap<State, State>,
}

impl Splice<'_, '_> {
    fn graph(&mut self) -> &mut Graph {
        &mut self.evaluator.output.graph
    }

    fn begin(&mut self, old: Block, scale: f32) {
        let facts = &self.evaluator.facts;
        let new =
            self.evaluator.block(self.blocks[&facts.dominator(old)], scale * facts.frequency(old));
        self.blocks.insert(old, new);
        for parameter in self.graph()[old].parameters.clone() {
            let copy = self.graph().add_parameter(new);
            self.values.insert(parameter, copy);
        }
    }

    fn fill(&mut self, old: Block) {
        let new = self.blocks[&old];
        for value in self.graph()[old].body.clone() {
            let mut node = self.graph()[value].clone();
            node.for_each_input_mut(|input| *input = self.value(*input));
            let (state, read) =
                (node.state(), if let Node::Load(place) = node { Some(place) } else { None });
            let copy = self.graph().append(new, node);
            if let Some(place) = read.filter(|it| it.alias == Alias::Immutable) {
                self.evaluator.facts.note_load(place, Word::Value(copy), new);
            }
            // A call's state may hold the call's results.
            self.values.insert(value, copy);
            if let Some(state) = state.map(|state| self.state(state)) {
                self.graph().set_state(copy, state);
            }
        }
        let mut end = self.graph()[old].end.clone();
        match &mut end {
            Terminator::Jump(target, arguments) => {
                *target = self.blocks[target];
                arguments.iter_mut().for_each(|value| *value = self.value(*value));
            }
            Terminator::Branch { condition, then, otherwise, .. } => {
                *condition = self.value(*condition);
                (*then, *otherwise) = (self.blocks[then], self.blocks[otherwise]);
                self.evaluator.learn(*condition, true, *then);
                self.evaluator.learn(*condition, false, *otherwise);
            }
            Terminator::Deoptimize { state, .. } => *state = self.state(*state),
            Terminator::Unreachable => {}
            Terminator::Return(_) | Terminator::Switch(_) => unreachable!("no fragment has one"),
        }
        self.graph()[new].end = end;
    }

    fn value(&mut self, old: Value) -> Value {
        if let Some(&new) = self.values.get(&old) {
            return new;
        }
        let mut node = self.graph()[old].clone();
        node.for_each_input_mut(|input| *input = self.value(*input));
        let new = self.graph().simplified(node);
        self.values.insert(old, new);
        new
    }

    fn word(&mut self, word: Word) -> Word {
        let Word::Value(old) = word else { return word };
        let new = self.value(old);
        self.evaluator.word(new)
    }

    /// Leaves the caller's checkpoint as it is, so that it becomes a state only if it is used.
    fn resume(&mut self, old: State) -> Resume {
        match old == self.evaluator.stand_ins.before {
            true => self.surroundings.before.clone(),
            false => Resume::Made(self.state(old)),
        }
    }

    fn state(&mut self, old: State) -> State {
        let Surroundings { caller, before } = &self.surroundings;
        if old == self.evaluator.stand_ins.caller {
            return self.evaluator.state_of(caller);
        } else if old == self.evaluator.stand_ins.before {
            return self.evaluator.state_of(before);
        } else if let Some(&new) = self.states.get(&old) {
            return new;
        }
        let mut data = self.graph()[old].clone();
        data.values.iter_mut().for_each(|value| *value = self.value(*value));
        data.parts.iter_mut().for_each(|part| *part = self.state(*part));
        let new = self.graph().add_state(data);
        self.states.insert(old, new);
        new
    }
}
