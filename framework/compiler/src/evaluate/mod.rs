//! The partial evaluator: from a tree and the templates of its nodes to a graph.
//!
//! It runs templates on [`Word`]s, which are constants where it can tell. The tree is constant, so
//! calls of children resolve and are followed; guest frames exist only here, so tags fold before
//! a graph exists. What depends on run-time values is left behind as graph nodes.
//!
//! Each [`Path`] is one way through the code so far. Paths advance in program order, so all that
//! reach an instruction have arrived before any runs it, and there they are joined. The cost is
//! linear in the code that is reached, times a few rounds for each level of loops.

mod facts;
mod fragment;
mod frame;
mod guest_call;
mod inlining;
mod intrinsic;
mod join;
mod loops;
mod memory;
mod root;
mod state;

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use lagotto_codegen::Backend;
use lagotto_ir::{Block, Effects, Graph, Native, Node, State, Terminator, Value};
use lagotto_runtime::jit::{Point, Site, Task};
use lagotto_stage::{Body, Callee, Function, Instruction, Library, Operand, Shape, Template};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::facts::Facts;
use self::fragment::Surroundings;
use self::frame::GuestFrame;
pub use self::root::evaluate;
use self::root::{root_arguments, root_key};
use self::state::{Activation, Resume};

/// The size, in nodes and branches, of the largest graph.
const MAX_GRAPH_SIZE: usize = 100_000;

/// This many words in the states of frames cost the compiler about what a node does.
const STATE_WORDS_PER_NODE: usize = 16;

/// Bounds recursion that depends on run-time values, and so never ends here.
const MAX_DEPTH: u32 = 40_000;
const MAX_CALLS: usize = 5_000_000;

const CALLS_BETWEEN_SAFEPOINTS: usize = 128;

/// How often a boundary is expected to fail.
const ERROR_PROBABILITY: f32 = 1e-5;

/// The position of a path that has returned. Its registers are then its results.
const RETURNED: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Word {
    Const(u64),
    /// A constant that Rust's types say is an address; only those are read through.
    Pointer(u64),
    /// The address of the innermost guest frame, which has none.
    Frame,
    Value(Value),
}

const ZERO: Word = Word::Const(0);

type Words = SmallVec<Word, 8>;

impl Word {
    fn constant(self) -> Option<u64> {
        match self {
            Word::Const(word) | Word::Pointer(word) => Some(word),
            Word::Frame | Word::Value(_) => None,
        }
    }
}

#[derive(Clone)]
struct Path {
    block: Block,
    registers: Vec<Word>,
    frame: Rc<GuestFrame>,
    /// A state since which nothing has had an effect. The path's guards share it.
    checkpoint: Option<Resume>,
}

/// Paths, each with the position it has reached.
type Paths = Vec<(usize, Path)>;

/// The staged function being evaluated.
struct Context {
    template: Arc<Template>,
    caller: Option<Resume>,
    /// Stands for the chain of nodes and calls that led here.
    key: u64,
    depth: u32,
}

enum Stop {
    /// Unrolling a loop around it may cure this.
    NotConstant(String),
    /// The innermost inlined callee is over its allowance, or the whole graph is.
    TooLarge,
    Bailout(String),
}

type Evaluated<T> = Result<T, Stop>;

pub struct Evaluation {
    pub graph: Graph,
    pub nodes: usize,
    pub points: Vec<Point>,
    pub sites: Vec<Site>,
    pub dependencies: Vec<(usize, u32)>,
}

struct Evaluator<'e> {
    task: &'e Task<'e>,
    library: &'e Mutex<Library>,
    backend: &'e Backend,
    functions: FxHashMap<usize, (Arc<Function>, Option<Arc<Template>>)>,
    output: Evaluation,
    facts: Facts,
    memory: memory::Memory,
    inlining: inlining::Inlining,
    stand_ins: Surroundings<State>,
    /// Of the function that is being evaluated.
    loops: loops::Lessons,
    is_at_loop_header: bool,
    /// The addresses of the versions that the code depends on.
    versions: FxHashSet<u64>,
    /// Those of activations that have returned, for the next to use.
    spare_registers: Vec<Vec<Word>>,
    /// Whether to compile the slow paths of sites that keep failing.
    goes_generic: bool,
    has_regions: bool,
    size: usize,
    state_words: usize,
    calls: usize,
}

impl Context {
    fn key_at(&self, position: usize) -> u64 {
        FxBuildHasher.hash_one((self.key, position))
    }

    fn describe(&self, position: usize, problem: &str) -> String {
        let function = &self.template.function;
        format!("in `{function}` ({}:{}), {problem}", function.file, self.template.lines[position])
    }

    /// For a problem inside a framework function, which its caller must mend.
    fn describe_caller(&self, position: usize, problem: &str) -> String {
        let description = self.describe(position, problem);
        let Some(Resume::Pending(caller)) = &self.caller else { return description };
        format!("{description}, called by `{}`", caller.template.function)
    }
}

impl Evaluator<'_> {
    fn look_up(&mut self, callee: Callee) -> Evaluated<&(Arc<Function>, Option<Arc<Template>>)> {
        let unknown = match self.functions.entry(callee as usize) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(unknown) => unknown,
        };
        let mut library = self.library.lock();
        let function = library.function(callee);
        let template = matches!(function.body, Body::Staged(_)).then(|| library.template(callee));
        let template = template.transpose().map_err(|error| Stop::Bailout(error.to_string()))?;
        Ok(unknown.insert((function, template)))
    }

    fn template(&mut self, callee: Callee) -> Evaluated<Arc<Template>> {
        Ok(self.look_up(callee)?.1.clone().expect("the function is staged"))
    }

    /// Evaluates a staged function, and gives the paths that return from it.
    fn invoke(&mut self, context: Context, arguments: &[Word], mut path: Path) -> Evaluated<Paths> {
        self.calls += 1;
        if self.calls.is_multiple_of(CALLS_BETWEEN_SAFEPOINTS) && self.task.mutator.should_poll() {
            self.task.mutator.blocking(|| {});
        }
        if context.depth > MAX_DEPTH || self.calls > MAX_CALLS {
            return Err(Stop::Bailout(
                context.describe(0, "staged calls do not end; make recursion a boundary"),
            ));
        }
        if self.is_too_large() {
            return Err(Stop::TooLarge);
        }
        path.registers = self.spare_registers.pop().unwrap_or_default();
        path.registers.clear();
        path.registers.extend_from_slice(arguments);
        path.registers.resize(context.template.splits.len(), ZERO);
        self.region(&context, 0..context.template.code.len(), path)
    }

    fn is_too_large(&self) -> bool {
        let weight = self.size + self.state_words / STATE_WORDS_PER_NODE;
        self.size > MAX_GRAPH_SIZE
            || self.inlining.is_exceeded(self.size)
            || self.has_regions
                && weight > self.task.runtime.options.tunables.outlining_size as usize
    }

    /// Runs `path` from the start of `range`, and gives the paths that leave the range.
    fn region(&mut self, context: &Context, range: Range<usize>, path: Path) -> Evaluated<Paths> {
        let (mut waiting, mut left) = (Paths::new(), Paths::new());
        self.advance(context, range.start, path, &range, true, &mut waiting)?;
        if waiting.iter().all(|(position, _)| !range.contains(position)) {
            return Ok(waiting);
        }
        loop {
            left.extend(waiting.extract_if(.., |(position, _)| !range.contains(position)));
            let Some(position) = waiting.iter().map(|it| it.0).min() else { return Ok(left) };
            let arrived = waiting.extract_if(.., |it| it.0 == position).map(|it| it.1).collect();
            let paths = self.join(context, position, arrived)?;
            let is_alone = paths.len() == 1 && waiting.is_empty();
            for path in paths {
                self.advance(context, position, path, &range, is_alone, &mut waiting)?;
            }
        }
    }

    /// Runs `path` until it forks or ends or, unless it `is_alone`, may meet another.
    fn advance(
        &mut self,
        context: &Context,
        start: usize,
        mut path: Path,
        range: &Range<usize>,
        is_alone: bool,
        waiting: &mut Paths,
    ) -> Evaluated<()> {
        let (code, mut position) = (&context.template.code, start);
        loop {
            let instruction = &code[position];
            if !is_alone
                && position != start
                && (join::expands(instruction) || waiting.iter().any(|it| it.0 == position))
            {
                waiting.push((position, path));
                return Ok(());
            }
            let next = match *instruction {
                Instruction::Jump(target) => target,
                Instruction::Branch { condition, otherwise } => {
                    match self.operand(&path, condition) {
                        Word::Value(condition) => {
                            let (then, other) = self.fork(context, position, path, condition);
                            waiting.extend([(position + 1, then), (otherwise, other)]);
                            return Ok(());
                        }
                        ZERO => otherwise,
                        _ => position + 1,
                    }
                }
                Instruction::Loop { .. } => {
                    waiting.extend(self.run_loop(context, position, path)?);
                    return Ok(());
                }
                Instruction::Return(ref results) => {
                    let results = self.operands(&path, results);
                    path.registers.clear();
                    path.registers.extend_from_slice(&results);
                    RETURNED
                }
                Instruction::Fail { .. } => return self.deoptimize(context, position, path),
                Instruction::Unreachable => {
                    self.output.graph[path.block].end = Terminator::Unreachable;
                    return Ok(());
                }
                Instruction::Call { callee, ref function, ref arguments, .. } => {
                    let arguments = self.operands(&path, arguments);
                    let mut paths =
                        self.call(context, position, callee, function, arguments, path)?;
                    if paths.len() != 1 {
                        waiting.extend(paths.into_iter().map(|path| (position + 1, path)));
                        return Ok(());
                    }
                    (path, position) = (paths.pop().expect("there is one"), position + 1);
                    continue;
                }
                _ => {
                    self.compute(instruction, &mut path)?;
                    position += 1;
                    continue;
                }
            };
            if !is_alone || !range.contains(&next) {
                waiting.push((next, path));
                return Ok(());
            }
            position = next;
        }
    }

    fn compute(&mut self, instruction: &Instruction, path: &mut Path) -> Evaluated<()> {
        let get = |operand| self.operand(path, operand);
        let (to, word) = match *instruction {
            Instruction::Move { to, from } => (to, get(from)),
            Instruction::Unary { to, op, operand } => match get(operand) {
                Word::Const(word) => (to, Word::Const(op.evaluate(word))),
                operand => {
                    let operand = self.value(operand)?;
                    (to, self.floating(Node::Unary(op, operand)))
                }
            },
            Instruction::Binary { to, op, left, right } => {
                (to, self.binary(op, get(left), get(right))?)
            }
            Instruction::Divide { to, op, left, right } => match (get(left), get(right)) {
                (Word::Const(a), Word::Const(b)) if let Some(word) = op.evaluate(a, b) => {
                    (to, Word::Const(word))
                }
                (left, right) => {
                    let node = Node::Divide(op, self.value(left)?, self.value(right)?);
                    (to, Word::Value(self.append(path.block, node)))
                }
            },
            Instruction::Select { to, condition, then, otherwise } => {
                match (get(condition), get(then), get(otherwise)) {
                    (Word::Value(condition), then, otherwise) if then != otherwise => {
                        let node = Node::Select {
                            condition,
                            then: self.value(then)?,
                            otherwise: self.value(otherwise)?,
                        };
                        (to, self.floating(node))
                    }
                    (condition, then, otherwise) => {
                        (to, if condition == ZERO { otherwise } else { then })
                    }
                }
            }
            Instruction::Read { ty, base, offset, .. } => {
                let words = self.read(path.block, ty, get(base), offset)?;
                path.registers[instruction.outputs()].copy_from_slice(&words);
                return Ok(());
            }
            Instruction::Inspect { results, finds_address, function, ref arguments, .. } => {
                let arguments = self.operands(path, arguments);
                let words =
                    self.inspect(path.block, function, &arguments, results, finds_address)?;
                path.registers[instruction.outputs()].copy_from_slice(&words);
                return Ok(());
            }
            _ => unreachable!("`advance` takes control flow and calls"),
        };
        path.registers[to] = word;
        Ok(())
    }

    /// Gives the paths that go on after the call, with its results in their registers.
    fn call(
        &mut self,
        context: &Context,
        position: usize,
        callee: Callee,
        function: &Function,
        mut arguments: Words,
        mut path: Path,
    ) -> Evaluated<SmallVec<Path, 1>> {
        match function.body {
            Body::Staged(_) => {
                let template = self.template(callee)?;
                let caller = Activation::suspend(context, position, &mut path, false);
                self.call_staged(context, caller, template, &arguments, path)
            }
            Body::Virtual(resolve) => {
                let (Word::Pointer(node), Word::Const(table)) = (arguments[0], arguments.remove(1))
                else {
                    let problem = format!("the receiver of `{}` is not a constant", function.name);
                    return Err(Stop::NotConstant(context.describe(position, &problem)));
                };
                // SAFETY: the words are a reference to the trait object, which is in a live tree.
                let callee = unsafe { resolve([node, table].as_ptr()) };
                let function = self.look_up(callee)?.0.clone();
                self.call(context, position, callee, &function, arguments, path)
            }
            Body::Boundary(effects) => {
                self.call_boundary(context, position, function, effects, &arguments, &mut path)?;
                Ok(SmallVec::from([path]))
            }
            Body::Intrinsic(intrinsic) => {
                self.intrinsic(context, position, intrinsic, function, &arguments, path)
            }
        }
    }

    fn call_staged(
        &mut self,
        context: &Context,
        mut caller: Rc<Activation>,
        template: Arc<Template>,
        arguments: &[Word],
        path: Path,
    ) -> Evaluated<SmallVec<Path, 1>> {
        let receiver = arguments.first().filter(|it| matches!(it, Word::Pointer(_)));
        let key = FxBuildHasher.hash_one((context.key_at(caller.position), receiver));
        let (waiting, depth) = (Some(Resume::Pending(caller.clone())), context.depth + 1);
        let inner = Context { template, caller: waiting, key, depth };
        let returned = self.invoke(inner, arguments, path)?;
        let (mut onward, last) = (SmallVec::new(), returned.len());
        for (number, (_, mut path)) in (1..).zip(returned) {
            self.spare_registers.push(Activation::resume(&mut caller, &mut path, number == last));
            onward.push(path);
        }
        Ok(onward)
    }

    fn call_boundary(
        &mut self,
        context: &Context,
        position: usize,
        function: &Function,
        effects: Effects,
        arguments: &[Word],
        path: &mut Path,
    ) -> Evaluated<()> {
        if arguments.contains(&Word::Frame) {
            let problem =
                format!("the frame is passed to the boundary `{function}`; pass its values");
            return Err(Stop::Bailout(context.describe(position, &problem)));
        }
        let address = function.native.expect("a boundary takes no closure") as usize;
        let callee = Native {
            name: function.name,
            address,
            results: function.result.words() as u32,
            effects,
        };
        self.call_native(context, position, callee, arguments, path)?;
        if let Shape::Enum(shape) = function.result.shape()
            && let Some(error) = shape.variants.iter().find(|it| it.name == "Err")
            && let Word::Value(tag) =
                path.registers[context.template.code[position].outputs().start]
        {
            let has_failed =
                self.output.graph.binary_constant(lagotto_ir::BinaryOp::Eq, tag, error.tag);
            self.expect(has_failed, ERROR_PROBABILITY);
        }
        Ok(())
    }

    fn expect(&mut self, condition: Value, probability: f32) {
        // The branch may well be on the opposite, which is a value of its own.
        let opposite = self.output.graph.not(condition);
        self.facts.probabilities.extend([(condition, probability), (opposite, 1.0 - probability)]);
    }

    fn call_native(
        &mut self,
        context: &Context,
        position: usize,
        callee: Native,
        arguments: &[Word],
        path: &mut Path,
    ) -> Evaluated<()> {
        let state = (callee.effects == Effects::Any).then(state::not_yet);
        let node = Node::CallNative { callee, arguments: self.values(arguments)?, state };
        self.finish_call(context, position, node, path)
    }

    /// Emits a call whose results are those of the instruction at `position`.
    fn finish_call(
        &mut self,
        context: &Context,
        position: usize,
        node: Node,
        path: &mut Path,
    ) -> Evaluated<()> {
        let (has_state, has_effect) = (node.state().is_some(), node.has_effect());
        let call = self.append(path.block, node);
        for (index, register) in context.template.code[position].outputs().enumerate() {
            path.registers[register] =
                Word::Value(self.output.graph.intern(Node::Result(call, index as u32)));
        }
        if has_effect {
            path.checkpoint = None;
        }
        if has_state {
            let state = self.state(context, position + 1, path);
            self.output.graph.set_state(call, state);
        }
        Ok(())
    }

    fn operand(&self, path: &Path, operand: Operand) -> Word {
        match operand {
            Operand::Register(register) => self.facts.resolve(path.registers[register], path.block),
            Operand::Const(word) => Word::Const(word),
            Operand::Pointer(address) => Word::Pointer(address),
        }
    }

    fn operands(&self, path: &Path, operands: &[Operand]) -> Words {
        // Twice as fast as `collect`, for so few.
        let mut words = Words::new();
        operands.iter().for_each(|&operand| words.push(self.operand(path, operand)));
        words
    }

    fn value(&mut self, word: Word) -> Evaluated<Value> {
        match word {
            Word::Const(word) => Ok(self.output.graph.constant(word)),
            Word::Pointer(address) => Ok(self.output.graph.intern(Node::Pointer(address))),
            Word::Value(value) => Ok(value),
            Word::Frame => {
                Err(Stop::Bailout("staged code stores a frame, or chooses one at run time".into()))
            }
        }
    }

    fn values(&mut self, words: &[Word]) -> Evaluated<Box<[Value]>> {
        words.iter().map(|&word| self.value(word)).collect()
    }

    fn word(&self, value: Value) -> Word {
        match self.output.graph[value] {
            Node::Const(word) => Word::Const(word),
            Node::Pointer(address) => Word::Pointer(address),
            _ => Word::Value(value),
        }
    }

    fn floating(&mut self, node: Node) -> Word {
        self.size += 1;
        let value = self.output.graph.simplified(node);
        self.word(value)
    }

    fn binary(&mut self, op: lagotto_ir::BinaryOp, left: Word, right: Word) -> Evaluated<Word> {
        Ok(match (left, right) {
            (Word::Pointer(base), Word::Const(offset)) if op == lagotto_ir::BinaryOp::Add => {
                Word::Pointer(base.wrapping_add(offset))
            }
            _ if let (Some(a), Some(b)) = (left.constant(), right.constant()) => {
                Word::Const(op.evaluate(a, b))
            }
            _ => {
                let node = Node::Binary(op, self.value(left)?, self.value(right)?);
                self.floating(node)
            }
        })
    }

    fn append(&mut self, block: Block, node: Node) -> Value {
        self.size += 1;
        self.output.graph.append(block, node)
    }

    /// A new block, which runs `frequency` times for each entry of the code.
    fn block(&mut self, dominator: Block, frequency: f32) -> Block {
        self.facts.add_block(dominator, frequency);
        self.output.graph.add_block()
    }

    fn fork(
        &mut self,
        context: &Context,
        position: usize,
        mut path: Path,
        condition: Value,
    ) -> (Path, Path) {
        // Either arm may deoptimize, and the other then shares its state.
        path.checkpoint(context, position);
        self.size += 1;
        let (from, probability) = (path.block, self.facts.probabilities.get(&condition).copied());
        let frequency = self.facts.frequency(from);
        let then = self.block(from, frequency * probability.unwrap_or(1.0));
        let otherwise = self.block(from, frequency * probability.map_or(1.0, |it| 1.0 - it));
        let then_probability = probability.unwrap_or(0.5);
        self.output.graph[from].end =
            Terminator::Branch { condition, then, otherwise, then_probability };
        self.learn(condition, true, then);
        self.learn(condition, false, otherwise);
        (Path { block: then, ..path.clone() }, Path { block: otherwise, ..path })
    }
}
