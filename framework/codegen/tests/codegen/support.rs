//! A stand-in for the runtime that records what generated code asks of it, and a graph builder.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use lagotto_codegen::{Backend, Error, frames};
use lagotto_heap::{Config, Heap, Mutator};
use lagotto_ir::machine::{Exit, Hooks, Link, MachineCode, Request, Snapshot, Status, Word};
use lagotto_ir::*;

/// The first result of a call that the stand-in runs or finishes; the others count up from it.
pub const INTERPRETED: u64 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Interpreted(Vec<u64>),
    Left(Exit, Snapshot, Vec<u64>),
    /// The states of the compiled frames, innermost first.
    Polled(Vec<Snapshot>),
    Inspected(Vec<Snapshot>),
}

type Action = dyn Fn(&Machine);

#[repr(C)]
pub struct Machine {
    pub mutator: Mutator,
    pub link: Link,
    pub countdown: Cell<u32>,
    pub backend: Backend,
    pub stress: Cell<bool>,
    pub leave_at_poll: Cell<bool>,
    /// Runs in each hook and in [`INSPECT`], after the event is recorded.
    on_event: RefCell<Rc<Action>>,
    events: RefCell<Vec<Event>>,
    functions: RefCell<Vec<Rc<Function>>>,
}

#[repr(C)]
pub struct Function {
    entry: Cell<usize>,
    status: Status,
    signature: Signature,
    code: RefCell<Option<Box<dyn MachineCode>>>,
}

thread_local! {
    static CURRENT: Cell<*const Machine> = const { Cell::new(std::ptr::null()) };
}

pub const HOOKS: Hooks = Hooks {
    link_offset: offset_of!(Machine, link) as i32,
    stress_countdown_offset: offset_of!(Machine, countdown) as i32,
    call: interpret,
    deoptimize,
    // SAFETY: the state is a function's address, and generated code passes a buffer for its results.
    resume: |function, words| unsafe { (*(function as *const Function)).give_results(words) },
    poll,
};

pub fn run(test: impl FnOnce(&Machine)) {
    run_with(Config::default(), test);
}

pub fn run_with(config: Config, test: impl FnOnce(&Machine)) {
    let machine = Machine {
        mutator: Mutator::new(Heap::new(config)),
        link: Link::default(),
        countdown: Cell::new(0),
        backend: Backend::new(HOOKS).unwrap(),
        stress: Cell::new(false),
        leave_at_poll: Cell::new(false),
        on_event: RefCell::new(Rc::new(|_| {})),
        events: RefCell::default(),
        functions: RefCell::default(),
    };
    CURRENT.set(&raw const machine);
    machine.mutator.run(|| test(&machine));
}

pub fn machine<'a>() -> &'a Machine {
    // SAFETY: only code under `run_with` calls this.
    unsafe { &*CURRENT.get() }
}

impl Machine {
    pub fn interpreted(&self, parameters: u32, results: u32) -> Rc<Function> {
        let signature = Signature { parameters, results };
        let entry = Cell::new(self.backend.adapters(signature).interpret);
        let (status, code) = Default::default();
        let function = Rc::new(Function { entry, status, signature, code });
        self.functions.borrow_mut().push(function.clone());
        function
    }

    pub fn compile(&self, graph: &Graph) -> Rc<Function> {
        let function = self.interpreted(graph.signature().parameters, graph.signature().results);
        self.install(&function, graph).unwrap();
        function
    }

    pub fn install(&self, function: &Function, graph: &Graph) -> Result<(), Error> {
        let request = Request {
            name: "test",
            status: &function.status,
            function: Some(function.address() as usize),
            cards: self.mutator.card_table(),
            stress: self.stress.get(),
            disassemble: true,
        };
        let code = self.backend.compile(graph, request)?;
        function.entry.set(code.addresses().start);
        function.code.replace(Some(code));
        Ok(())
    }

    pub fn call(&self, function: &Function, arguments: &[u64]) -> Vec<u64> {
        let adapters = self.backend.adapters(function.signature);
        assert_eq!(arguments.len(), function.signature.parameters as usize);
        let mut words = arguments.to_vec();
        words.resize(words.len().max(function.signature.results as usize), 0);
        let (thread, address) = (std::ptr::from_ref(self) as usize, function.address() as usize);
        // SAFETY: the adapters are those of the function's signature, and the buffer is long enough.
        unsafe {
            let entry = function.entry.get();
            (adapters.enter)(adapters.adapter, thread, entry, address, words.as_mut_ptr());
        }
        words.truncate(function.signature.results as usize);
        words
    }

    pub fn take_events(&self) -> Vec<Event> {
        self.events.take()
    }

    pub fn event_count(&self) -> usize {
        self.events.borrow().len()
    }

    pub fn on_event(&self, action: impl Fn(&Machine) + 'static) {
        self.on_event.replace(Rc::new(action));
    }

    fn record(&self, event: Event) {
        self.events.borrow_mut().push(event);
        let action = self.on_event.borrow().clone();
        action(self);
    }

    fn stack(&self) -> Vec<Snapshot> {
        let functions = self.functions.borrow();
        // SAFETY: only hooks and calls with a state come here.
        let frames = unsafe { frames(&self.link) };
        let inspect = |frame: lagotto_ir::machine::MachineFrame| {
            functions.iter().find_map(|function| {
                let code = function.code.borrow();
                let code =
                    code.as_ref().filter(|c| c.addresses().contains(&frame.return_address))?;
                code.inspect(frame.return_address, &reader(frame.frame_pointer))
            })
        };
        frames.filter_map(inspect).collect()
    }
}

impl Function {
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }

    pub fn set_invalid(&self, is_invalid: bool) {
        self.status.leave.store(is_invalid.into(), Relaxed);
    }

    pub fn disassembly(&self) -> String {
        self.code.borrow().as_ref().unwrap().disassembly().unwrap().to_owned()
    }

    /// # Safety
    /// `words` has room for the results.
    unsafe fn give_results(&self, words: *mut u64) {
        for index in 0..self.signature.results as usize {
            // SAFETY: as the caller promises.
            unsafe { words.add(index).write(INTERPRETED + index as u64) };
        }
    }
}

fn reader(frame_pointer: usize) -> impl Fn(isize) -> u64 {
    // SAFETY: the code asks only for words of its frame, which is live.
    move |offset| unsafe { *(frame_pointer.wrapping_add_signed(offset) as *const u64) }
}

unsafe fn interpret(function: usize, words: *mut u64) {
    // SAFETY: generated code passes a function's address and a buffer for its signature.
    unsafe {
        let function = &*(function as *const Function);
        let arguments = std::slice::from_raw_parts(words, function.signature.parameters as usize);
        machine().record(Event::Interpreted(arguments.to_vec()));
        function.give_results(words);
    }
}

unsafe fn deoptimize(status: &Status, exit: u32, frame_pointer: usize) -> usize {
    let is_owner = |function: &&Rc<Function>| std::ptr::eq(&function.status, status);
    let function = machine().functions.borrow().iter().find(is_owner).unwrap().clone();
    let left = function.code.borrow().as_ref().unwrap().leave(exit, &reader(frame_pointer));
    machine().record(Event::Left(left.0, left.1, left.2));
    Rc::as_ptr(&function) as usize
}

fn poll() -> bool {
    machine().mutator.poll();
    machine().record(Event::Polled(machine().stack()));
    machine().leave_at_poll.get()
}

pub fn native(body: unsafe fn(*mut u64), results: u32, effects: Effects) -> Native {
    Native { name: "test", address: body as usize, results, effects }
}

/// Records the stack, and gives its one argument plus one.
pub const INSPECT: unsafe fn(*mut u64) = |words| {
    machine().record(Event::Inspected(machine().stack()));
    // SAFETY: the buffer holds the argument.
    unsafe { *words = (*words).wrapping_add(1) };
};

pub const REASON: Reason = Reason { site: 7, cause: Cause::Uncommon };

/// A snapshot of one part, at point 0.
pub fn snapshot(words: &[u64]) -> Snapshot {
    let words = words.iter().map(|&word| Word::Known(word)).collect();
    Snapshot { parts: vec![(0, words)], objects: Vec::new() }
}

/// Builds a graph exactly as written, with no simplification.
pub struct Builder {
    graph: Graph,
    pub block: Block,
}

impl Builder {
    pub fn new(parameters: u32, results: u32) -> (Builder, Vec<Value>) {
        let graph = Graph::new(Signature { parameters, results });
        let parameters = graph[Graph::ENTRY].parameters.clone();
        (Builder { graph, block: Graph::ENTRY }, parameters)
    }

    pub fn op(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.intern(Node::Binary(op, left, right))
    }

    pub fn op_with(&mut self, op: BinaryOp, left: Value, right: u64) -> Value {
        let right = self.constant(right);
        self.op(op, left, right)
    }

    pub fn pin(&mut self, node: Node) -> Value {
        self.graph.append(self.block, node)
    }

    pub fn state(&mut self, values: &[Value]) -> State {
        self.add_state(StateData { values: values.into(), ..StateData::default() })
    }

    pub fn guard(&mut self, condition: Value, expected: bool, state: State) {
        self.pin(Node::Guard { condition, expected, state, reason: REASON });
    }

    /// Calls [`INSPECT`], and gives the call and its result.
    pub fn inspect(&mut self, argument: Value, state: State) -> (Value, Value) {
        let callee = native(INSPECT, 1, Effects::Any);
        let call =
            self.pin(Node::CallNative { callee, arguments: [argument].into(), state: Some(state) });
        (call, self.intern(Node::Result(call, 0)))
    }

    pub fn call(&mut self, callee: &Function, arguments: &[Value], state: State) -> Vec<Value> {
        let function = self.intern(Node::Pointer(callee.address()));
        let (arguments, results) = (arguments.into(), callee.signature.results);
        let call = self.pin(Node::CallGuest { function, arguments, results, state });
        (0..results).map(|index| self.intern(Node::Result(call, index))).collect()
    }

    pub fn new_block(&mut self, parameters: usize) -> (Block, Vec<Value>) {
        let block = self.add_block();
        (block, (0..parameters).map(|_| self.add_parameter(block)).collect())
    }

    pub fn end(&mut self, end: Terminator) {
        self.graph[self.block].end = end;
    }

    pub fn jump(&mut self, target: Block, arguments: &[Value]) {
        self.end(Terminator::Jump(target, arguments.to_vec()));
    }

    /// Jumps to a new block and goes on there.
    pub fn begin_loop(&mut self, arguments: &[Value]) -> (Block, Vec<Value>) {
        let (header, parameters) = self.new_block(arguments.len());
        self.jump(header, arguments);
        self.block = header;
        (header, parameters)
    }

    /// Goes on where the condition holds, and gives the other block.
    pub fn branch(&mut self, condition: Value, then_probability: f32) -> Block {
        let (then, otherwise) = (self.add_block(), self.add_block());
        self.end(Terminator::Branch { condition, then, otherwise, then_probability });
        self.block = then;
        otherwise
    }

    pub fn give(&mut self, values: &[Value]) {
        self.end(Terminator::Return(values.to_vec()));
    }
}

impl Deref for Builder {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}
