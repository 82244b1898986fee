//! Runs a graph on a model heap, and records everything that could be observed.
//!
//! An observation is a hash of the calls so far, some words, and all the objects that those words
//! or the outside world can reach, named in the order they are found. So it does not depend on
//! when or whether an object was allocated. The run panics where the machine would misbehave: on
//! a wild access, an untested division, a missing write barrier, or a wrong tag at a collection.

use std::hash::{Hash, Hasher};

use lagotto_ir::{Block, Effects, Graph, Node, Object, Place, State, Terminator, Value, Width};
use rustc_hash::{FxHashMap, FxHasher};

/// The address of the first object, which exists before the run and which calls can reach.
pub const GLOBAL: u64 = 0x7a5c_1234_0000_0000;
pub const OBJECT_BYTES: u32 = 48;
/// The offset of a word that calls overwrite in every object they have been given.
pub const SCRIBBLED: i32 = 8;
/// Where an object has a tagged value.
pub const TAG: i32 = 24;
pub const PAYLOAD: i32 = 32;
pub const REFERENCE_TAG: u64 = 1;
const OBJECT_SPACING: u64 = 256;
const MOST_BLOCKS: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Run {
    pub calls: Vec<u64>,
    pub polls: Vec<u64>,
    pub guards: Vec<u64>,
    /// The states after calls, and those of the branches that stand for guards.
    pub resumable: Vec<u64>,
    pub end: u64,
    pub deoptimized: bool,
    pub allocations: usize,
}

struct Cell {
    header: u64,
    guest_bits: [u8; 4],
    bytes: Vec<u8>,
    /// How many safepoints had passed when it was made.
    epoch: usize,
}

struct Evaluator<'a> {
    graph: &'a Graph,
    words: Vec<u64>,
    /// Floating values, kept until the next definition.
    computed: FxHashMap<Value, u64>,
    heap: Vec<Cell>,
    escaped: Vec<u64>,
    epoch: usize,
    run: Run,
}

pub fn evaluate(graph: &Graph, arguments: &[u64]) -> Run {
    let mut evaluator = Evaluator {
        graph,
        words: vec![0; graph.value_count()],
        computed: FxHashMap::default(),
        heap: vec![Cell {
            header: 0,
            guest_bits: [0; 4],
            bytes: vec![0; OBJECT_BYTES as usize],
            epoch: 0,
        }],
        escaped: vec![GLOBAL],
        epoch: 1,
        run: Run::default(),
    };
    evaluator.run.end = evaluator.function(arguments.to_vec());
    evaluator.run
}

pub fn hash(of: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    of.hash(&mut hasher);
    hasher.finish()
}

/// The state by which the block leaves, if it does nothing else.
fn exit(graph: &Graph, mut block: Block) -> Option<State> {
    for _ in 0..3 {
        (graph[block].body.is_empty() && graph[block].parameters.is_empty()).then_some(())?;
        match graph[block].end {
            Terminator::Jump(target, _) => block = target,
            Terminator::Deoptimize { state, .. } => return Some(state),
            _ => return None,
        }
    }
    None
}

impl Evaluator<'_> {
    fn function(&mut self, mut arguments: Vec<u64>) -> u64 {
        let (graph, mut block) = (self.graph, Graph::ENTRY);
        for _ in 0..MOST_BLOCKS {
            for (&parameter, word) in graph[block].parameters.iter().zip(arguments.drain(..)) {
                self.define(parameter, word);
            }
            for &value in &graph[block].body {
                if let Some(state) = self.node(value) {
                    return self.deoptimize(state);
                }
            }
            match graph[block].end {
                Terminator::Unreachable => panic!("{block:?} is reached"),
                Terminator::Jump(target, ref values) => {
                    (block, arguments) = (target, self.all(values));
                }
                Terminator::Branch { condition, then, otherwise, .. } => {
                    for state in [then, otherwise].into_iter().filter_map(|arm| exit(graph, arm)) {
                        let seen = self.observe_state(state);
                        self.run.resumable.push(seen);
                    }
                    block = if self.holds(condition) { then } else { otherwise };
                }
                Terminator::Switch(ref switch) => block = switch.target(self.word(switch.index)),
                Terminator::Return(ref values) => {
                    let words = self.all(values);
                    return self.observe(words);
                }
                Terminator::Deoptimize { state, .. } => return self.deoptimize(state),
            }
        }
        panic!("the graph does not end")
    }

    /// Gives the state of a guard that fails.
    fn node(&mut self, value: Value) -> Option<State> {
        let word = match self.graph[value] {
            Node::Guard { condition, expected, state, .. } => {
                let seen = self.observe_state(state);
                self.run.guards.push(seen);
                return (self.holds(condition) != expected).then_some(state);
            }
            Node::Poll { state, .. } => {
                let seen = self.observe_state(state);
                self.run.polls.push(seen);
                self.epoch += 1;
                return None;
            }
            Node::Divide(op, left, right) => {
                op.evaluate(self.word(left), self.word(right)).expect("the operands were tested")
            }
            Node::Load(place) => self.load(place),
            Node::Exchange { place, expected, new, .. } => {
                let found = self.load(place);
                if found == place.width.extend(self.word(expected)) {
                    let (address, word) = (self.address(place), self.word(new));
                    self.store(address, place.width, word);
                }
                found
            }
            Node::Store { place, value, barrier } => {
                let (address, word) = (self.address(place), self.word(value));
                self.store(address, place.width, word);
                let is_young = self.heap[self.locate(address).unwrap().0].epoch == self.epoch;
                assert!(barrier || is_young || self.locate(word).is_none(), "a barrier is missing");
                return None;
            }
            Node::Allocate(ref object) => {
                self.check_references();
                self.epoch += 1;
                self.run.allocations += 1;
                let address = self.allocate(object);
                self.fill(address, object, &FxHashMap::default());
                address
            }
            Node::CallNative { callee, ref arguments, .. } if callee.effects == Effects::Pure => {
                self.epoch += 1;
                hash(self.all(arguments))
            }
            Node::CallNative { ref arguments, .. } | Node::CallGuest { ref arguments, .. } => {
                self.call(value, arguments);
                return None;
            }
            ref node => panic!("{node:?} stands in a body"),
        };
        self.define(value, word);
        None
    }

    fn call(&mut self, call: Value, arguments: &[Value]) {
        let mut words = self.all(arguments);
        let seen = self.observe(words.clone());
        self.run.calls.push(seen);
        words.retain(|&word| self.locate(word).is_some() && !self.escaped.contains(&word));
        self.escaped.append(&mut words);
        for address in self.escaped.clone() {
            self.store(address + SCRIBBLED as u64, Width::Word, seen % 100);
        }
        self.epoch += 1;
        self.define(call, seen);
        if let Some(state) = self.graph[call].state() {
            let after = self.observe_state(state);
            self.run.calls.push(after);
            let resumable = self.observe_state(state);
            self.run.resumable.push(resumable);
        }
    }

    /// What a collection would rely on in the first object and the newest ones.
    fn check_references(&self) {
        for cell in self.heap.iter().rev().take(16).chain(self.heap.first()) {
            let word =
                |offset: i32| u64::from_le_bytes(cell.bytes.as_chunks().0[offset as usize / 8]);
            let is_tagged = word(TAG) == REFERENCE_TAG;
            assert!(is_tagged == self.locate(word(PAYLOAD)).is_some(), "a tag is wrong");
        }
    }

    fn deoptimize(&mut self, state: State) -> u64 {
        self.run.deoptimized = true;
        self.observe_state(state)
    }

    fn observe_state(&mut self, root: State) -> u64 {
        let (graph, objects_before) = (self.graph, self.heap.len());
        let objects = &graph[root].objects;
        let addresses = objects.iter().map(|(number, object)| (*number, self.allocate(object)));
        let addresses: FxHashMap<u32, u64> = addresses.collect();
        for (number, object) in objects {
            self.fill(addresses[number], object, &addresses);
        }
        let (mut words, mut work) = (Vec::new(), vec![root]);
        while let Some(state) = work.pop() {
            words.push(graph[state].point.into());
            words.extend(graph[state].values.iter().map(|&value| self.held(value, &addresses)));
            work.extend(&graph[state].parts);
        }
        let seen = self.observe(words);
        self.heap.truncate(objects_before);
        seen
    }

    fn observe(&self, mut words: Vec<u64>) -> u64 {
        words.extend(&self.escaped);
        let mut names = FxHashMap::default();
        let mut next = 0;
        while let Some(&word) = words.get(next) {
            if let Some((index, offset)) = self.locate(word) {
                let fresh = names.len() as u64;
                let name = *names.entry(index).or_insert(fresh);
                words[next] = GLOBAL + name * OBJECT_SPACING + offset as u64;
                if name == fresh {
                    words.push(self.heap[index].header);
                    words.push(u32::from_le_bytes(self.heap[index].guest_bits).into());
                    let (contents, _) = self.heap[index].bytes.as_chunks();
                    words.extend(contents.iter().map(|&bytes| u64::from_le_bytes(bytes)));
                }
            }
            next += 1;
        }
        hash((self.run.calls.len(), words))
    }

    fn allocate(&mut self, object: &Object) -> u64 {
        let bytes = vec![0; object.bytes as usize];
        self.heap.push(Cell {
            header: object.header,
            guest_bits: [0; 4],
            bytes,
            epoch: self.epoch,
        });
        GLOBAL + (self.heap.len() as u64 - 1) * OBJECT_SPACING
    }

    fn fill(&mut self, address: u64, object: &Object, virtuals: &FxHashMap<u32, u64>) {
        for &(offset, width, value) in &object.fields {
            let word = self.held(value, virtuals);
            self.store(address.wrapping_add_signed(offset.into()), width, word);
        }
    }

    fn load(&mut self, place: Place) -> u64 {
        let (address, mut word) = (self.address(place), [0; 8]);
        word[..place.width.bytes()].copy_from_slice(self.bytes(address, place.width));
        place.width.extend(u64::from_le_bytes(word))
    }

    fn store(&mut self, address: u64, width: Width, word: u64) {
        self.bytes(address, width).copy_from_slice(&word.to_le_bytes()[..width.bytes()]);
    }

    fn bytes(&mut self, address: u64, width: Width) -> &mut [u8] {
        if let Some((index, 0)) = self.locate(address + 4) {
            return &mut self.heap[index].guest_bits;
        }
        let (index, offset) = self.locate(address).expect("the address is in the heap");
        self.heap[index].bytes.get_mut(offset..offset + width.bytes()).expect("and in its object")
    }

    fn locate(&self, word: u64) -> Option<(usize, usize)> {
        let distance = word.checked_sub(GLOBAL)?;
        let index = (distance / OBJECT_SPACING) as usize;
        (index < self.heap.len()).then_some((index, (distance % OBJECT_SPACING) as usize))
    }

    fn address(&mut self, place: Place) -> u64 {
        self.word(place.base).wrapping_add_signed(place.offset.into())
    }

    fn define(&mut self, value: Value, word: u64) {
        self.words[value.index()] = word;
        self.computed.clear();
    }

    fn holds(&mut self, condition: Value) -> bool {
        let word = self.word(condition);
        assert!(word <= 1, "{condition:?} is not 0 or 1");
        word == 1
    }

    fn all(&mut self, values: &[Value]) -> Vec<u64> {
        values.iter().map(|&value| self.word(value)).collect()
    }

    fn held(&mut self, value: Value, virtuals: &FxHashMap<u32, u64>) -> u64 {
        match self.graph[value] {
            Node::Virtual { object, offset } => virtuals[&object] + offset as u64,
            _ => self.word(value),
        }
    }

    fn word(&mut self, value: Value) -> u64 {
        if let Some(&word) = self.computed.get(&value) {
            return word;
        }
        let word = match self.graph[value] {
            Node::Const(word) | Node::Pointer(word) => return word,
            Node::Result(call, index) => return hash((self.words[call.index()], index)) % 1000,
            Node::Unary(op, operand) => op.evaluate(self.word(operand)),
            Node::Binary(op, left, right) => op.evaluate(self.word(left), self.word(right)),
            Node::Select { condition, then, otherwise } => {
                let chosen = if self.holds(condition) { then } else { otherwise };
                self.word(chosen)
            }
            _ => return self.words[value.index()],
        };
        self.computed.insert(value, word);
        word
    }
}
