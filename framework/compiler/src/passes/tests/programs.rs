//! Random graphs of the kind that partial evaluation makes: unsimplified, with every variable a
//! parameter of every merge, and with branches to shared exits in place of guards.

use lagotto_ir::BinaryOp::{self, *};
use lagotto_ir::{
    Alias, Block, Cause, DivideOp, Effects, Graph, Native, Node, Object, Place, Reason, Signature,
    State, StateData, Terminator, UnaryOp, Value, Width,
};

use super::evaluator::{GLOBAL, OBJECT_BYTES, PAYLOAD, REFERENCE_TAG, SCRIBBLED, TAG};

pub const PARAMETERS: usize = 3;

// The variables: integers, references, pairs of a tag and a payload, then one counter a loop.
const INTEGERS: std::ops::Range<usize> = 0..4;
const REFERENCES: std::ops::Range<usize> = 4..7;
const TAGS: [usize; 2] = [7, 9];
const VARIABLES: usize = 11;

// An object's fields. Only an object of the large shape has the last.
const SHAPE: i32 = 0;
const NUMBERS: [(i32, Width); 4] =
    [(SCRIBBLED, Width::Word), (16, Width::Word), (40, Width::I32), (44, Width::U8)];
const IMMUTABLE: i32 = OBJECT_BYTES as i32;
const SMALL_SHAPES: [u64; 2] = [0x1000, 0x2000];
const LARGE_SHAPE: u64 = 0x3000;

const WIDTHS: [Width; 6] = [Width::I8, Width::U8, Width::I16, Width::U16, Width::I32, Width::U32];

pub fn integer(random: &mut fastrand::Rng) -> u64 {
    let near = random.i64(-2..=2) as u64;
    match random.u32(..16) {
        0 => (1u64 << random.u32(..64)).wrapping_add(near),
        1 => (1u64 << random.u32(..64)).wrapping_neg().wrapping_add(near),
        2 => [1 << 63, 1 << 31, 1 << 32][random.usize(..3)] ^ near,
        3 => random.u64(..) >> random.u32(..64),
        4..8 => near,
        _ => random.u64(..12),
    }
}

pub fn program(seed: u64) -> Graph {
    let mut random = fastrand::Rng::with_seed(seed);
    // Each program leaves out some kinds of statement, so that it is dense in the others.
    let kinds = (0..STATEMENTS.len()).filter(|&kind| kind == 0 || random.u32(..3) > 0).collect();
    let graph = Graph::new(Signature { parameters: PARAMETERS as u32, results: 3 });
    let mut builder = Builder {
        variables: graph[Graph::ENTRY].parameters.clone(),
        graph,
        block: Graph::ENTRY,
        state: None,
        outer: None,
        loops: Vec::new(),
        depth: 0,
        kinds,
        random,
    };
    builder.begin();
    (0..3).for_each(|_| builder.statements());
    let results = vec![builder.operand(), builder.operand(), builder.any_variable()];
    builder.graph[builder.block].end = Terminator::Return(results);
    builder.graph
}

struct Builder {
    graph: Graph,
    block: Block,
    variables: Vec<Value>,
    /// The state for exits, until an effect or a merge makes it stale.
    state: Option<State>,
    /// A part that the states in the current region share.
    outer: Option<State>,
    /// The header and the exit of each loop around the current block.
    loops: Vec<[Block; 2]>,
    depth: u32,
    kinds: Vec<usize>,
    random: fastrand::Rng,
}

const STATEMENTS: [fn(&mut Builder); 27] = [
    Builder::arithmetic,
    Builder::checked_arithmetic,
    Builder::division,
    Builder::allocation,
    Builder::allocation,
    Builder::assignment,
    Builder::number_load,
    Builder::number_store,
    Builder::aliasing,
    Builder::exchanges,
    Builder::neighbouring_stores,
    Builder::switch,
    Builder::tagged_load,
    Builder::tagged_store,
    Builder::tagging,
    Builder::untagging,
    Builder::shape_test,
    Builder::speculation,
    Builder::late_exit,
    Builder::call,
    Builder::conditional,
    Builder::conditional,
    Builder::rare_escape,
    Builder::counted_loop,
    Builder::counted_loop,
    Builder::irreducible_loop,
    Builder::early_jump,
];

impl Builder {
    fn begin(&mut self) {
        let seed = self.variables[0];
        self.variables.resize(VARIABLES, self.graph.constant(0));
        let global = self.graph.intern(Node::Pointer(GLOBAL));
        self.variables[REFERENCES].fill(global);
        self.variables[TAGS[0] + 1] = seed;
        self.variables[TAGS[0]] = self.load(global, TAG, Width::Word);
        (0..self.random.u32(..3)).for_each(|_| self.allocation());
    }

    fn statements(&mut self) {
        self.depth += 1;
        let outer = self.outer;
        if self.random.u32(..4) == 0 {
            self.outer = Some(self.new_state());
        }
        for _ in 0..if self.depth > 4 { 0 } else { self.random.u32(1..7 - self.depth) } {
            let kind = self.kinds[self.random.usize(..self.kinds.len())];
            STATEMENTS[kind](self);
        }
        self.outer = outer;
        self.depth -= 1;
    }

    fn arithmetic(&mut self) {
        let ops = [Add, Add, Sub, Mul, And, Or, Xor, Shl, ShrSigned, ShrUnsigned, MulHighSigned];
        let (op, left, right) = (self.pick(ops), self.operand(), self.operand());
        let node = match self.random.u32(..8) {
            0 => Node::Unary(UnaryOp::Extend(self.pick(WIDTHS)), left),
            1 => Node::Select { condition: self.test(), then: left, otherwise: right },
            2 => return self.assign_with(Self::test),
            _ => Node::Binary(op, left, right),
        };
        self.assign_with(|builder| builder.graph.intern(node));
    }

    fn checked_arithmetic(&mut self) {
        let (op, left, right) = (self.pick([Add, Sub, Mul]), self.operand(), self.operand());
        self.assign_with(|builder| builder.checked(op, left, right));
    }

    fn division(&mut self) {
        use DivideOp::*;
        let ops = [QuotientSigned, QuotientSigned, RemainderSigned, QuotientUnsigned];
        let op = if self.random.u32(..8) == 0 { RemainderUnsigned } else { self.pick(ops) };
        let (dividend, mut divisor) = (self.operand(), self.operand());
        if self.graph.constant_of(divisor).is_none() && self.random.bool() {
            divisor = self.with_constant(Or, divisor, 1);
        }
        let is_zero = self.with_constant(Eq, divisor, 0);
        self.guard(is_zero, false);
        let is_least = self.with_constant(Eq, dividend, 1 << 63);
        let negates = self.with_constant(Eq, divisor, u64::MAX);
        let overflows = self.binary(And, is_least, negates);
        self.guard(overflows, false);
        let mut result = self.append(Node::Divide(op, dividend, divisor));
        if self.random.bool() {
            let multiple = self.checked(Mul, result, divisor);
            result = match self.random.bool() {
                true => self.checked(Sub, dividend, multiple),
                false => self.binary(Eq, multiple, dividend),
            };
        }
        self.assign_with(|_| result);
    }

    fn allocation(&mut self) {
        let is_large = self.random.u32(..4) == 0;
        let shape = if is_large { LARGE_SHAPE } else { self.pick(SMALL_SHAPES) };
        let mut fields = vec![(SHAPE, Width::Word, self.graph.intern(Node::Pointer(shape)))];
        if self.random.bool() {
            let (offset, width) = self.pick(NUMBERS);
            fields.push((offset, width, self.operand()));
        }
        if is_large {
            fields.push((IMMUTABLE, Width::Word, self.operand()));
        }
        let bytes = OBJECT_BYTES + 8 * u32::from(is_large);
        let object = Object { header: bytes.into(), bytes, fields, ..Object::default() };
        let variable = self.random.usize(REFERENCES);
        self.variables[variable] = self.append(Node::Allocate(Box::new(object)));
    }

    fn assignment(&mut self) {
        let (mut then, otherwise) = (self.reference(), self.reference());
        if self.random.u32(..6) == 0 {
            let condition = self.test();
            then = self.graph.intern(Node::Select { condition, then, otherwise });
        }
        self.variables[self.random.usize(REFERENCES)] = then;
    }

    fn number_load(&mut self) {
        let place = self.number_place();
        self.assign_with(|builder| builder.append(Node::Load(place)));
    }

    fn number_store(&mut self) {
        let (place, mut value) = (self.number_place(), self.operand());
        if self.random.bool() {
            let old = self.append(Node::Load(place));
            value = self.binary(Add, old, value);
        }
        self.append(Node::Store { place, value, barrier: false });
    }

    /// Writes a field through one reference, and shows what another then finds there.
    fn aliasing(&mut self) {
        let (condition, then, otherwise) = (self.test(), self.reference(), self.reference());
        let either = self.graph.intern(Node::Select { condition, then, otherwise });
        let (written, value) = (self.pick([either, otherwise]), self.operand());
        self.store(written, 16, value);
        let found = self.load(then, 16, Width::Word);
        self.store_global(16, found);
    }

    /// Changes a field and changes it back, as letting go of a lock and taking it again does.
    fn exchanges(&mut self) {
        let mut place = Place { alias: Alias::Volatile, ..self.number_place() };
        if self.random.bool() {
            let base = self.reference();
            place = Place { base, offset: Object::FIRST_OFFSET, width: Width::U32, ..place };
        }
        let (operand, mask) = (self.operand(), self.pick([0xffff, u64::MAX]));
        let mut words = [self.graph.constant(0), self.with_constant(And, operand, mask)];
        for _ in 0..self.random.u32(1..4) {
            let [expected, new] = words;
            let found = self.append(Node::Exchange { place, expected, new, barrier: false });
            self.assign_with(|_| found);
            if self.random.bool() {
                let has_succeeded = self.binary(Eq, found, expected);
                self.guard(has_succeeded, true);
            }
            words.reverse();
        }
    }

    fn neighbouring_stores(&mut self) {
        let (base, source, op) =
            (self.reference(), self.operand(), self.pick([ShrSigned, ShrUnsigned]));
        let (width, first) = (self.pick(WIDTHS), self.pick([0, 8, 40]));
        for offset in (0..8).step_by(width.bytes()).take(self.random.usize(2..6)) {
            let place = Place { base, offset: 16 + offset, width, alias: Alias::Any };
            let value = self.with_constant(op, source, first + 8 * offset as u64);
            self.append(Node::Store { place, value, barrier: false });
        }
    }

    fn switch(&mut self) {
        let (subject, merge) = (self.operand(), self.merge_block());
        for _ in 0..self.random.u32(3..9) {
            let (op, key) = (self.pick([Eq, Eq, LtSigned]), self.random.i64(-2..10) as u64);
            let condition = self.with_constant(op, subject, key);
            if self.random.u32(..8) == 0 {
                self.guard(condition, false);
                continue;
            }
            let ([case, rest], before) = (self.branch(condition, 0.1), self.variables.clone());
            self.block = case;
            self.arithmetic();
            self.jump(merge);
            (self.block, self.variables) = (rest, before);
        }
        self.jump(merge);
        self.switch_to(merge);
    }

    fn store_global(&mut self, offset: i32, value: Value) {
        let global = self.graph.intern(Node::Pointer(GLOBAL));
        self.store(global, offset, value);
    }

    fn tagged_load(&mut self) {
        let (base, tag) = (self.reference(), self.pick(TAGS));
        self.variables[tag] = self.load(base, TAG, Width::Word);
        self.variables[tag + 1] = self.load(base, PAYLOAD, Width::Word);
    }

    fn tagged_store(&mut self) {
        let (base, tag) = (self.reference(), self.pick(TAGS));
        if self.random.bool() {
            self.tag(tag);
        }
        self.store(base, TAG, self.variables[tag]);
        self.store(base, PAYLOAD, self.variables[tag + 1]);
    }

    fn tagging(&mut self) {
        let tag = self.pick(TAGS);
        self.tag(tag);
    }

    fn untagging(&mut self) {
        let tag = self.pick(TAGS);
        let payload = self.variables[tag + 1];
        let is_reference = self.with_constant(Eq, self.variables[tag], REFERENCE_TAG);
        let untag = |builder: &mut Self, is_reference| {
            let variable = builder.random.usize(if is_reference { REFERENCES } else { INTEGERS });
            builder.variables[variable] = payload;
            builder.statements();
        };
        if self.random.u32(..3) > 0 {
            return self.diamond(is_reference, 0.5, untag);
        }
        let (expected, is_refined) = (self.random.bool(), self.random.bool());
        let is_expected = self.with_constant(Eq, self.variables[tag], expected.into());
        self.guard(is_expected, true);
        if is_refined {
            self.variables[tag] = self.graph.constant(expected.into());
        }
        untag(self, expected);
    }

    fn shape_test(&mut self) {
        let base = self.reference();
        for _ in 0..self.random.u32(1..3) {
            let shape = self.load(base, SHAPE, Width::Word);
            let large = self.graph.intern(Node::Pointer(LARGE_SHAPE));
            let is_large = self.binary(Eq, shape, large);
            let access = |builder: &mut Self, is_large| {
                if is_large {
                    builder.assign_with(|builder| builder.load(base, IMMUTABLE, Width::Word));
                } else if builder.random.bool() {
                    let shape = Node::Pointer(builder.pick(SMALL_SHAPES));
                    let shape = builder.graph.intern(shape);
                    builder.store(base, SHAPE, shape);
                }
            };
            if self.random.u32(..4) > 0 {
                self.diamond(is_large, 0.5, access);
            } else {
                let expected = self.random.bool();
                self.guard(is_large, expected);
                access(self, expected);
            }
        }
    }

    fn speculation(&mut self) {
        let (first, second) = (self.test(), self.test());
        let condition = if self.random.bool() { first } else { self.binary(Or, first, second) };
        self.guard(condition, true);
    }

    /// An exit whose state is right only in its own arm, after a store that may well be removed.
    fn late_exit(&mut self) {
        let (first, second) = (self.test(), self.test());
        let (condition, before) =
            (self.binary(And, first, second), (self.variables.clone(), self.state));
        let [exit, next] = self.branch(condition, 0.01);
        self.block = exit;
        self.number_store();
        let (state, reason) = (self.state(), Reason { site: 0, cause: Cause::Uncommon });
        self.graph[exit].end = Terminator::Deoptimize { state, reason };
        (self.block, (self.variables, self.state)) = (next, before);
    }

    fn call(&mut self) {
        let effects = self.pick([Effects::Pure, Effects::Leaf, Effects::Any]);
        let mut arguments = vec![self.operand()];
        if effects != Effects::Pure && self.random.bool() {
            arguments.push(self.reference());
        }
        let callee = Native { name: "f", address: 0, results: 1, effects };
        let state = (effects == Effects::Any).then_some(State::new(0));
        let call = self.append(Node::CallNative { callee, arguments: arguments.into(), state });
        self.assign_with(|builder| builder.graph.intern(Node::Result(call, 0)));
        if state.is_some() {
            let state = self.state();
            self.graph.set_state(call, state);
        }
    }

    fn conditional(&mut self) {
        let mut condition = self.test();
        if self.random.bool() {
            // As `a && b` does, leave the outcome in a parameter and branch on that.
            self.variables.push(condition);
            self.diamond(condition, 0.5, |builder, holds| {
                let outcome = match builder.random.bool() {
                    true => builder.test(),
                    false => builder.graph.constant(holds.into()),
                };
                *builder.variables.last_mut().unwrap() = outcome;
            });
            condition = self.variables.pop().unwrap();
        }
        let probability = self.pick([0.001, 0.5, 0.999]);
        self.diamond(condition, probability, |builder, holds| {
            if holds || builder.random.bool() {
                builder.statements();
            }
        });
    }

    fn rare_escape(&mut self) {
        self.allocation();
        let (condition, object) = (self.test(), self.reference());
        self.diamond(condition, 0.001, |builder, holds| {
            if holds {
                let tag = builder.graph.constant(REFERENCE_TAG);
                builder.store_global(TAG, tag);
                builder.store_global(PAYLOAD, object);
            }
        });
    }

    fn counted_loop(&mut self) {
        let (bound, exit) = (self.operand(), self.merge_block());
        let bound = self.with_constant(And, bound, 7);
        let counts_down = self.random.bool();
        let [offset, length] = [3, 31].map(|mask| {
            let operand = self.operand();
            self.with_constant(And, operand, mask)
        });
        self.variables.push(if counts_down { bound } else { self.graph.constant(0) });
        let (header, counter) = (self.merge_block(), self.variables.len() - 1);
        self.jump(header);
        self.switch_to(header);
        if self.random.u32(..8) > 0 {
            let state = self.state();
            self.append(Node::Poll { state, site: 0 });
        }
        let (count, zero) = (self.variables[counter], self.graph.constant(0));
        let (low, high) = if counts_down { (zero, count) } else { (count, bound) };
        let goes_on = self.binary(LtSigned, low, high);
        let probability = self.pick([0.95, 0.99]);
        self.leave_unless(goes_on, probability, exit);
        if self.random.u32(..3) == 0 {
            let (op, start) = self.pick([(Add, offset), (Sub, length)]);
            let index = self.binary(op, start, count);
            let shift = self.pick([0, 0, u64::MAX]);
            let index = self.with_constant(Add, index, shift);
            let is_inside = self.binary(LtUnsigned, index, length);
            self.guard(is_inside, true);
        }
        let one = self.graph.constant(1);
        self.variables[counter] = self.checked(if counts_down { Sub } else { Add }, count, one);
        if self.random.bool() {
            self.assign_with(|_| count);
        }
        self.loops.push([header, exit]);
        self.statements();
        self.loops.pop();
        self.jump(header);
        self.switch_to(exit);
    }

    fn irreducible_loop(&mut self) {
        let exit = self.merge_block();
        self.variables.push(self.graph.constant(0));
        let (entries, counter) = ([(); 2].map(|_| self.merge_block()), self.variables.len() - 1);
        let condition = self.test();
        self.leave_unless(condition, 0.5, entries[0]);
        self.statements();
        self.jump(entries[1]);
        for (entry, next) in [(entries[0], entries[1]), (entries[1], entries[0])] {
            self.switch_to(entry);
            self.variables[counter] = self.with_constant(Add, self.variables[counter], 1);
            let goes_on = self.with_constant(LtSigned, self.variables[counter], 4);
            self.leave_unless(goes_on, 0.8, exit);
            self.statements();
            self.jump(next);
        }
        self.switch_to(exit);
    }

    fn early_jump(&mut self) {
        if let Some(&targets) = self.random.choice(&self.loops) {
            let (condition, target) = (self.test(), self.pick(targets));
            self.leave_unless(condition, 0.9, target);
        }
    }

    fn test(&mut self) -> Value {
        let op = self.pick([Eq, Ne, LtSigned, LeSigned, LtUnsigned, LeUnsigned]);
        let test = if matches!(op, Eq | Ne) && self.random.u32(..3) == 0 {
            Node::Binary(op, self.reference(), self.reference())
        } else {
            Node::Binary(op, self.operand(), self.operand())
        };
        let test = self.graph.intern(test);
        let (op, word) = self.pick([(Xor, 1), (Eq, 0), (Ne, 0)]);
        if self.random.u32(..4) == 0 { self.with_constant(op, test, word) } else { test }
    }

    fn checked(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let check = match op {
            Add => AddOverflows,
            Sub => SubOverflows,
            _ => MulOverflows,
        };
        let overflows = self.binary(check, left, right);
        self.guard(overflows, false);
        self.binary(op, left, right)
    }

    fn tag(&mut self, tag: usize) {
        let is_reference = self.random.bool();
        self.variables[tag] = self.graph.constant(is_reference.into());
        self.variables[tag + 1] = if is_reference { self.reference() } else { self.operand() };
    }

    fn number_place(&mut self) -> Place {
        let (base, (offset, width)) = (self.reference(), self.pick(NUMBERS));
        let mut place = Place { base, offset, width, alias: Alias::Class(offset as u32) };
        match self.random.u32(..24) {
            0 => place.alias = Alias::Volatile,
            1 => (place.width, place.alias) = (Width::I8, Alias::Any),
            2 => (place.base, place.offset) = (self.with_constant(Add, base, 4), offset - 4),
            3 => {
                let index = self.operand();
                let index = self.with_constant(And, index, 8);
                let base = self.binary(Add, base, index);
                place = Place { base, offset: SCRIBBLED, width: Width::Word, alias: Alias::Any };
            }
            _ => {}
        }
        place
    }

    fn load(&mut self, base: Value, offset: i32, width: Width) -> Value {
        let alias =
            if offset == IMMUTABLE { Alias::Immutable } else { Alias::Class(offset as u32) };
        self.append(Node::Load(Place { base, offset, width, alias }))
    }

    fn store(&mut self, base: Value, offset: i32, value: Value) {
        let place = Place { base, offset, width: Width::Word, alias: Alias::Class(offset as u32) };
        self.append(Node::Store { place, value, barrier: offset == PAYLOAD });
    }

    fn guard(&mut self, condition: Value, expected: bool) {
        let state = self.state();
        let [then, otherwise] = self.branch(condition, 0.5);
        let (next, mut exit) = if expected { (then, otherwise) } else { (otherwise, then) };
        if self.random.u32(..4) == 0 {
            let further = self.graph.add_block();
            self.graph[exit].end = Terminator::Jump(further, Vec::new());
            exit = further;
        }
        let reason = Reason { site: exit.index() as u32, cause: Cause::Uncommon };
        self.graph[exit].end = Terminator::Deoptimize { state, reason };
        self.block = next;
    }

    fn diamond(&mut self, condition: Value, probability: f32, arm: impl Fn(&mut Self, bool)) {
        let (merge, before) = (self.merge_block(), (self.variables.clone(), self.state));
        for (block, holds) in self.branch(condition, probability).into_iter().zip([true, false]) {
            (self.block, (self.variables, self.state)) = (block, before.clone());
            arm(self, holds);
            self.jump(merge);
        }
        self.switch_to(merge);
    }

    fn leave_unless(&mut self, condition: Value, probability: f32, target: Block) {
        let [then, otherwise] = self.branch(condition, probability);
        self.block = otherwise;
        self.jump(target);
        self.block = then;
    }

    fn branch(&mut self, condition: Value, then_probability: f32) -> [Block; 2] {
        let [then, otherwise] = [(); 2].map(|_| self.graph.add_block());
        let end = Terminator::Branch { condition, then, otherwise, then_probability };
        self.graph[self.block].end = end;
        [then, otherwise]
    }

    fn merge_block(&mut self) -> Block {
        let block = self.graph.add_block();
        self.variables.iter().for_each(|_| _ = self.graph.add_parameter(block));
        block
    }

    fn jump(&mut self, target: Block) {
        let arguments = self.variables[..self.graph[target].parameters.len()].to_vec();
        self.graph[self.block].end = Terminator::Jump(target, arguments);
    }

    fn switch_to(&mut self, merge: Block) {
        (self.block, self.state) = (merge, None);
        self.variables = self.graph[merge].parameters.clone();
    }

    fn state(&mut self) -> State {
        let state = self.state.unwrap_or_else(|| self.new_state());
        *self.state.insert(state)
    }

    fn new_state(&mut self) -> State {
        let values = (0..self.random.u32(..5)).map(|_| self.any_variable()).collect();
        let (point, parts) = (self.graph.state_count() as u32, self.outer.into_iter().collect());
        self.graph.add_state(StateData { point, values, parts, objects: Vec::new() })
    }

    fn append(&mut self, node: Node) -> Value {
        self.state = self.state.filter(|_| !node.has_effect());
        self.graph.append(self.block, node)
    }

    fn assign_with(&mut self, value: impl FnOnce(&mut Self) -> Value) {
        let variable = self.random.usize(INTEGERS);
        self.variables[variable] = value(self);
    }

    fn operand(&mut self) -> Value {
        match self.random.u32(..3) {
            0 => self.graph.constant(integer(&mut self.random)),
            _ => self.variables[self.random.usize(INTEGERS)],
        }
    }

    fn reference(&mut self) -> Value {
        self.variables[self.random.usize(REFERENCES)]
    }

    fn any_variable(&mut self) -> Value {
        self.variables[self.random.usize(..self.variables.len())]
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.graph.intern(Node::Binary(op, left, right))
    }

    fn with_constant(&mut self, op: BinaryOp, left: Value, word: u64) -> Value {
        let right = self.graph.constant(word);
        self.binary(op, left, right)
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.usize(..N)]
    }
}
