//! Random graphs, irreducible ones among them, against an interpreter of the graph. Each is run
//! many times so as to leave at each of its first guards, calls and polls.

use std::collections::HashMap;

use fastrand::Rng;
use lagotto_ir::BinaryOp::*;
use lagotto_ir::machine::{Exit, Snapshot, Word};
use lagotto_ir::*;

use crate::support::*;

const VARIABLES: usize = 18;
const RESULTS: usize = 8;

struct Generator {
    b: Builder,
    rng: Rng,
    variables: Vec<Value>,
    /// An older state that the newer ones have as a part.
    outer: Option<State>,
}

impl Generator {
    fn graph(seed: u64) -> Builder {
        let (b, variables) = Builder::new(VARIABLES as u32, RESULTS as u32);
        let mut generator = Generator { b, rng: Rng::with_seed(seed), variables, outer: None };
        (0..3).for_each(|_| generator.statements(3));
        generator.b.give(&generator.variables[..RESULTS]);
        generator.b
    }

    fn pick(&mut self) -> Value {
        self.variables[self.rng.usize(..VARIABLES)]
    }

    fn assign(&mut self, value: Value) {
        self.variables[self.rng.usize(..VARIABLES)] = value;
    }

    fn test(&mut self) -> Value {
        let (left, right) = (self.pick(), self.pick());
        self.b.op(self.rng.choice([LtSigned, LeUnsigned, AddOverflows]).unwrap(), left, right)
    }

    fn state(&mut self) -> State {
        let values = (0..self.rng.usize(..12)).map(|_| self.pick()).collect();
        let (point, parts) = (self.rng.u32(..), self.outer.into_iter().collect());
        self.b.add_state(StateData { point, values, parts, objects: vec![] })
    }

    fn expression(&mut self) -> Value {
        let (x, y) = (self.pick(), self.pick());
        let precision = if self.rng.bool() { Precision::Double } else { Precision::Single };
        let node = match self.rng.u8(..8) {
            0 => Node::Const(self.rng.u64(..) >> self.rng.u32(..64)),
            1 => Node::Select { condition: self.test(), then: x, otherwise: y },
            2 | 3 => Node::Unary(UnaryOp::Float(FloatUnaryOp::Neg, precision), x),
            4 => return self.test(),
            _ => Node::Binary(self.rng.choice([Add, Sub, Xor, Mul]).unwrap(), x, y),
        };
        self.b.intern(node)
    }

    fn statements(&mut self, depth: u32) {
        let outer = self.outer;
        for _ in 0..self.rng.usize(1..7) {
            match self.rng.u8(..if depth == 0 { 9 } else { 13 }) {
                0 => self.outer = Some(self.state()),
                1 => {
                    let (holds, state) = (self.b.constant(1), self.state());
                    (0..self.rng.usize(1..3)).for_each(|_| self.b.guard(holds, true, state));
                }
                2 | 3 => self.call(),
                4 => {
                    let state = self.state();
                    self.b.pin(Node::Poll { state, site: 0 });
                }
                5..9 => {
                    let value = self.expression();
                    self.assign(value);
                }
                9 | 10 => self.choice(depth - 1),
                kind => self.cycle(depth - 1, kind == 11),
            }
        }
        self.outer = outer;
    }

    fn call(&mut self) {
        let (argument, before) = (self.pick(), self.state());
        let (call, result) = self.b.inspect(argument, before);
        self.assign(result);
        let derived = self.expression();
        self.assign(derived);
        let after = self.state();
        self.b.set_state(call, after);
    }

    fn choice(&mut self, depth: u32) {
        let (test, before) = (self.test(), self.variables.clone());
        let otherwise = self.b.branch(test, self.rng.choice([0.0, 0.3, 0.5, 1.0]).unwrap());
        self.statements(depth);
        let (first_end, first) = (self.b.block, std::mem::replace(&mut self.variables, before));
        self.b.block = otherwise;
        self.statements(depth);
        let differing: Vec<_> = (0..VARIABLES).filter(|&i| first[i] != self.variables[i]).collect();
        let (merge, parameters) = self.b.new_block(differing.len());
        for (end, values) in [(self.b.block, &self.variables), (first_end, &first)] {
            self.b.block = end;
            self.b.jump(merge, &differing.iter().map(|&i| values[i]).collect::<Vec<_>>());
        }
        differing.iter().zip(parameters).for_each(|(&i, parameter)| self.variables[i] = parameter);
        self.b.block = merge;
    }

    /// A counted cycle of two stages, which carries some variables. If `is_irreducible`, it may
    /// also be entered at the second.
    fn cycle(&mut self, depth: u32, is_irreducible: bool) {
        let carried: Vec<usize> = (0..VARIABLES).filter(|_| self.rng.u8(..3) == 0).collect();
        let arguments = |variables: &[Value], count: Value| -> Vec<Value> {
            carried.iter().map(|&i| variables[i]).chain([count]).collect()
        };
        let stages = [(); 2].map(|()| self.b.new_block(carried.len() + 1));
        let (before, count) = (self.variables.clone(), self.b.constant(3));
        if is_irreducible {
            let test = self.test();
            let otherwise = self.b.branch(test, 0.5);
            self.b.jump(stages[1].0, &arguments(&before, count));
            self.b.block = otherwise;
        }
        self.b.jump(stages[0].0, &arguments(&before, count));
        let mut exit = None;
        for (index, (block, parameters)) in stages.iter().enumerate() {
            (self.b.block, self.variables) = (*block, before.clone());
            carried.iter().zip(parameters).for_each(|(&i, &value)| self.variables[i] = value);
            self.statements(depth);
            let count = self.b.op_with(Sub, parameters[carried.len()], 1);
            if index == 0 {
                let more = self.b.op_with(LeSigned, count, 0);
                let more = self.b.op_with(Xor, more, 1);
                exit = Some((self.b.branch(more, 0.9), self.variables.clone()));
            }
            self.b.jump(stages[1 - index].0, &arguments(&self.variables, count));
        }
        (self.b.block, self.variables) = exit.unwrap();
    }
}

/// When a run is made to leave.
#[derive(Clone, Copy, Debug)]
enum Plan {
    Never,
    AtGuard(u32),
    /// The code becomes invalid during this call or poll.
    AtEvent(usize),
}

struct Interpreter<'a> {
    graph: &'a Graph,
    words: HashMap<Value, u64>,
    events: Vec<Event>,
}

impl Interpreter<'_> {
    fn evaluate(&self, value: Value, known: &mut HashMap<Value, u64>) -> u64 {
        if let Some(&word) = known.get(&value) {
            return word;
        }
        let mut of = |input| self.evaluate(input, known);
        let word = match self.graph[value] {
            Node::Const(word) => word,
            Node::Unary(op, x) => op.evaluate(of(x)),
            Node::Binary(op, x, y) => op.evaluate(of(x), of(y)),
            Node::Select { condition, then, otherwise } => {
                [of(otherwise), of(then)][of(condition) as usize]
            }
            Node::Result(call, _) => self.words[&call],
            _ => self.words[&value],
        };
        known.insert(value, word);
        word
    }

    fn all(&self, values: &[Value]) -> Vec<u64> {
        let mut known = HashMap::new();
        values.iter().map(|&value| self.evaluate(value, &mut known)).collect()
    }

    fn snapshot(&self, node: Value) -> Snapshot {
        let outer = |&state: &State| self.graph[state].parts.first().copied();
        let part = |state: State| {
            let StateData { point, values, .. } = &self.graph[state];
            let word = |(&value, word)| match self.graph[value] {
                Node::Result(call, index) if call == node => Word::Result(index),
                _ => Word::Known(word),
            };
            (*point, values.iter().zip(self.all(values)).map(word).collect())
        };
        let parts = std::iter::successors(self.graph[node].state(), outer).map(part).collect();
        Snapshot { parts, objects: vec![] }
    }

    /// The results, unless the run leaves. Every call asks for a poll, which the next one answers.
    fn run(&mut self, mut arguments: Vec<u64>, plan: Plan) -> Option<Vec<u64>> {
        let (graph, mut block, mut guards, mut wants_poll) = (self.graph, Graph::ENTRY, 0, false);
        loop {
            self.words.extend(graph[block].parameters.iter().copied().zip(arguments.drain(..)));
            for &node in &graph[block].body {
                let (mut exit, mut results) = (Exit::Requested, vec![]);
                match &graph[node] {
                    Node::Guard { .. } => (guards, exit) = (guards + 1, Exit::Stress),
                    Node::CallNative { arguments, .. } => {
                        results.push(self.all(arguments)[0].wrapping_add(1));
                        self.words.insert(node, 0);
                        self.events.push(Event::Inspected(vec![self.snapshot(node)]));
                        self.words.insert(node, results[0]);
                        wants_poll = true;
                    }
                    _ if std::mem::take(&mut wants_poll) => {
                        self.events.push(Event::Polled(vec![self.snapshot(node)]));
                    }
                    _ => {}
                }
                if matches!(plan, Plan::AtGuard(n) if n == guards)
                    || matches!(plan, Plan::AtEvent(n) if n == self.events.len())
                {
                    self.events.push(Event::Left(exit, self.snapshot(node), results));
                    return None;
                }
            }
            let inputs = self.all(graph[block].end.inputs());
            match graph[block].end {
                Terminator::Jump(target, _) => (block, arguments) = (target, inputs),
                Terminator::Branch { then, otherwise, .. } => {
                    block = [otherwise, then][inputs[0] as usize];
                }
                _ => return Some(inputs),
            }
        }
    }
}

fn check(machine: &Machine, seed: u64) {
    let graph = Generator::graph(seed);
    verify(&graph).unwrap();
    machine.stress.set(true);
    let (function, mut rng) = (machine.compile(&graph), Rng::with_seed(seed));
    let plans = (1..12).flat_map(|n| [Plan::AtGuard(n * n / 2 + 1), Plan::AtEvent(3 * n as usize)]);
    for plan in plans.chain([Plan::Never; 3]) {
        let arguments: Vec<u64> = (0..VARIABLES).map(|_| rng.u64(..)).collect();
        let mut interpreter = Interpreter { graph: &graph, words: HashMap::new(), events: vec![] };
        let expected = interpreter.run(arguments.clone(), plan);

        machine.mutator.poll();
        machine.countdown.set(if let Plan::AtGuard(n) = plan { n } else { u32::MAX });
        function.set_invalid(false);
        let (invalidated, events) = (function.clone(), interpreter.events.clone());
        machine.on_event(move |machine| {
            let count = machine.event_count();
            invalidated.set_invalid(matches!(plan, Plan::AtEvent(n) if n == count));
            if matches!(events.get(count - 1), Some(Event::Inspected(_))) {
                machine.mutator.interrupt();
            }
        });
        let found = machine.call(&function, &arguments);
        assert!(machine.take_events() == interpreter.events, "seed {seed}, {plan:?}");
        assert!(expected.is_none_or(|expected| expected == found), "seed {seed}, {plan:?}");
    }
}

#[test]
fn random_graphs_run_and_leave_as_an_interpreter_says() {
    (0..150).for_each(|seed| run(|machine| check(machine, seed)));
}
