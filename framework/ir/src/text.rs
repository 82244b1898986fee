//! The text form of a graph, for traces and tests.
//!
//! ```text
//! b0(v0, v1):
//!   v2 = load v0+8 class1
//!   v3 = eq v2, @0
//!   guard v3 s0[v0, #0] #0 = h0 16 {8: v1}
//!   jump b1(0)
//! b1(v4): loop
//! ```
//!
//! The graph is scheduled, and everything is numbered in order of appearance, so the text does
//! not depend on how the graph was built or on where things lie in memory: `@0` is a pointer, `h0`
//! a header, `#0` a virtual object. A state shows once, as the non-constant values in all its
//! parts, and is then only named.

mod parse;

use std::fmt::{self, Write};
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Alias, Block, Cause, Cfg, Effects, Graph, LaneOp, Node, Object, Place, Reason, Schedule, State,
    Step, Table, Terminator, Value, Width,
};

impl fmt::Display for Graph {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cfg = Cfg::new(self);
        let schedule = Schedule::new(self, &cfg);
        let mut printer = Printer { graph: self, cfg: &cfg, names: Names::default() };
        for &block in cfg.order() {
            writeln!(out, "{}", printer.heading(block))?;
            for &value in schedule.nodes(block) {
                writeln!(out, "  {}", printer.statement(value))?;
            }
            writeln!(out, "  {}", printer.end(&self[block].end))?;
        }
        Ok(())
    }
}

/// An operation's name is its `Debug` form in snake case: `Extend(I32)` is `extend_i32`.
fn mnemonic(op: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{op:?}").chars().filter(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[derive(Default)]
struct Names {
    /// By value, and for a call by the index of the result.
    values: FxHashMap<(Value, u32), usize>,
    states: FxHashMap<State, usize>,
    pointers: FxHashMap<u64, usize>,
    headers: FxHashMap<u64, usize>,
    objects: FxHashMap<u32, usize>,
    classes: FxHashMap<u32, usize>,
}

fn number<K: Hash + Eq>(table: &mut FxHashMap<K, usize>, key: K) -> usize {
    let next = table.len();
    *table.entry(key).or_insert(next)
}

struct Printer<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    names: Names,
}

impl Printer<'_> {
    fn heading(&mut self, block: Block) -> String {
        let mark = match self.cfg.loop_of(block) {
            Some(index) if self.cfg.loops()[index].header == block => " loop",
            _ if self.cfg.is_cycle_entry(block) => " irreducible",
            _ => "",
        };
        format!("{}:{mark}", self.target(block, &self.graph[block].parameters))
    }

    fn statement(&mut self, value: Value) -> String {
        let node = &self.graph[value];
        let defined = match node {
            Node::Store { .. } | Node::Guard { .. } | Node::Poll { .. } => 0,
            Node::CallNative { .. } | Node::CallGuest { .. } | Node::Vector(_) => {
                node.result_count()
            }
            _ => 1,
        };
        let names: Vec<_> = (0..defined).map(|index| self.name(value, index)).collect();
        let mut text = names.join(", ") + if defined > 0 { " = " } else { "" };
        text += &self.operation(node);
        if let Some(state) = node.state() {
            text += &self.state(state);
        }
        text
    }

    fn operation(&mut self, node: &Node) -> String {
        match *node {
            Node::Unary(op, operand) => format!("{} {}", mnemonic(op), self.value(operand)),
            Node::Binary(op, a, b) => format!("{} {}", mnemonic(op), self.list(&[a, b])),
            Node::Divide(op, a, b) => format!("{} {}", mnemonic(op), self.list(&[a, b])),
            Node::Select { condition, then, otherwise } => {
                format!("select {}", self.list(&[condition, then, otherwise]))
            }
            Node::Load(place) => format!("load {}", self.place(place)),
            Node::Store { place, value, barrier } => {
                let barrier = if barrier { " barrier" } else { "" };
                format!("store {}, {}{barrier}", self.place(place), self.value(value))
            }
            Node::Exchange { place, expected, new, barrier } => {
                let barrier = if barrier { " barrier" } else { "" };
                format!("exchange {}, {}{barrier}", self.place(place), self.list(&[expected, new]))
            }
            Node::Allocate(ref object) => format!("allocate {}", self.object(object)),
            Node::CallNative { callee, ref arguments, .. } => {
                let kind = match callee.effects {
                    Effects::Pure => "call_pure",
                    Effects::Leaf => "call_leaf",
                    Effects::Any => "call",
                };
                format!("{kind} {}({})", callee.name, self.list(arguments))
            }
            Node::CallGuest { function, ref arguments, .. } => {
                format!("call_guest {}({})", self.value(function), self.list(arguments))
            }
            Node::Guard { condition, expected, reason, .. } => {
                let not = if expected { "" } else { "!" };
                format!("guard {not}{}{}", self.value(condition), speculative(reason))
            }
            Node::Poll { .. } => "poll".into(),
            Node::Vector(ref kernel) => {
                let steps: Vec<_> = kernel.steps.iter().map(|&step| step_text(step)).collect();
                format!(
                    "vector {}x({}) {{{}}}",
                    kernel.lanes(),
                    self.list(&kernel.operands),
                    steps.join("; ")
                )
            }
            _ => format!("{node:?}"),
        }
    }

    fn end(&mut self, end: &Terminator) -> String {
        match *end {
            Terminator::Unreachable => "unreachable".into(),
            Terminator::Jump(to, ref arguments) => format!("jump {}", self.target(to, arguments)),
            Terminator::Branch { condition, then, otherwise, then_probability } => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.target(arm, &[]));
                let percent = (then_probability * 100.0).round();
                format!("branch {}, {then} {percent}%, {otherwise}", self.value(condition))
            }
            Terminator::Switch(ref switch) => {
                let entries =
                    (0..switch.table.len() as u64).map(|it| self.target(switch.target(it), &[]));
                let entries = entries.collect::<Vec<_>>().join(", ");
                format!("switch {} [{entries}]", self.value(switch.index))
            }
            Terminator::Return(ref values) => format!("return {}", self.list(values)).trim().into(),
            Terminator::Deoptimize { state, reason } => {
                format!("deoptimize{}{}", speculative(reason), self.state(state))
            }
        }
    }

    fn target(&mut self, block: Block, values: &[Value]) -> String {
        match values {
            [] => format!("b{}", self.cfg.position(block)),
            _ => format!("b{}({})", self.cfg.position(block), self.list(values)),
        }
    }

    fn state(&mut self, root: State) -> String {
        if let Some(known) = self.names.states.get(&root) {
            return format!(" s{known}");
        }
        let (mut held, mut work) = (Vec::new(), vec![root]);
        let (mut seen_parts, mut seen_values) = (FxHashSet::default(), FxHashSet::default());
        while let Some(state) = work.pop() {
            let data = &self.graph[state];
            let variables = data.values.iter().filter(|&&v| self.graph.constant_of(v).is_none());
            held.extend(variables.filter(|&&value| seen_values.insert(value)));
            work.extend(data.parts.iter().rev().filter(|&&part| seen_parts.insert(part)));
        }
        let mut text = format!(" s{}[{}]", number(&mut self.names.states, root), self.list(&held));
        for (object, contents) in &self.graph[root].objects {
            let name = number(&mut self.names.objects, *object);
            let _ = write!(text, " #{name} = {}", self.object(contents));
        }
        text
    }

    fn object(&mut self, object: &Object) -> String {
        let header = number(&mut self.names.headers, object.header);
        let field = |&(at, width, value)| format!("{at}{}: {}", narrow(width), self.value(value));
        let fields: Vec<_> = object.fields.iter().map(field).collect();
        let table = object.table.map(|Table { address, key, least, count }| {
            let list = number(&mut self.names.pointers, address);
            format!(" shared @{list} {}{} {least} {count}", key.0, narrow(key.1))
        });
        let tail = object.tail.map(|it| format!(" and {}", self.value(it))).unwrap_or_default();
        format!(
            "h{header} {}{tail} {{{}}}{}",
            object.bytes,
            fields.join(", "),
            table.unwrap_or_default()
        )
    }

    fn place(&mut self, place: Place) -> String {
        let alias = match place.alias {
            Alias::Class(class) => format!("class{}", number(&mut self.names.classes, class)),
            other => mnemonic(other),
        };
        format!("{}{:+}{} {alias}", self.value(place.base), place.offset, narrow(place.width))
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn value(&mut self, value: Value) -> String {
        match self.graph[value] {
            Node::Const(word) if (word as i64).unsigned_abs() >> 40 != 0 => format!("{word:#x}"),
            Node::Const(word) => (word as i64).to_string(),
            Node::Pointer(address) => format!("@{}", number(&mut self.names.pointers, address)),
            Node::Thread => "thread".into(),
            Node::Virtual { object, offset } => {
                let name = number(&mut self.names.objects, object);
                if offset == 0 { format!("#{name}") } else { format!("#{name}{offset:+}") }
            }
            Node::Result(call, index) => self.name(call, index),
            _ => self.name(value, 0),
        }
    }

    fn name(&mut self, value: Value, index: u32) -> String {
        format!("v{}", number(&mut self.names.values, (value, index)))
    }
}

/// An operand is `$1`, and a step `%1`.
fn step_text(step: Step) -> String {
    let name = |op| match op {
        LaneOp::Plain(op) => mnemonic(op),
        other => mnemonic(other),
    };
    match step {
        Step::Splat { operand } => format!("splat ${operand}"),
        Step::Count { operand } => format!("count ${operand}"),
        Step::Load { operand, width } => format!("load ${operand}{}", narrow(width)),
        Step::Binary(op, a, b) => format!("{} %{a} %{b}", name(op)),
        Step::Shift(op, step, count) => format!("{} %{step} {count}", mnemonic(op)),
        Step::Store { operand, step } => format!("store ${operand} %{step}"),
        Step::Reduce { operand, op, step } => format!("reduce {} ${operand} %{step}", name(op)),
    }
}

fn narrow(width: Width) -> String {
    if width == Width::Word { String::new() } else { format!(" {}", mnemonic(width)) }
}

fn speculative(reason: Reason) -> &'static str {
    if reason.cause == Cause::Uncommon { "" } else { " speculative" }
}
