//! Translates verified instructions into statements and jumps.

use std::marker::PhantomData;

use lagotto::{Label, Loop, Stage};
use lagotto_classfile::{
    Arithmetic, Code, Comparison, Constant, Index, Instruction, Kind, Shuffle, descriptor,
};

use super::Tree;
use super::flow::Flow;
use super::liveness::{Usage, dead_variables};
use super::stack::{Entries, Entry, Stack, Variable};
use crate::nodes::arithmetic::{self, Divisor, FloatToDouble, IntAdd};
use crate::nodes::arrays::*;
use crate::nodes::control::{Block, Body, Case, ENTRY, Exit, Handler};
use crate::nodes::fields::*;
use crate::nodes::objects::*;
use crate::nodes::{Expression, Link, Operand, Operation, Site, fault};
use crate::value::{VOID, Value, Word, with_type};
use crate::vm::vm;

pub(super) fn body<'a>(
    tree: &mut Tree<'a>,
    code: &Code,
    instructions: &[(u16, Instruction)],
) -> Body<'a> {
    let (arena, parameters, flow) =
        (tree.arena, tree.method.argument_count(), Flow::new(code, instructions));
    let count = flow.blocks.len();
    let mut translator = Translator {
        stack: Stack::new(tree),
        flow,
        offset: 0,
        shapes: vec![None; count],
        waiting: Vec::new(),
    };
    let mut blocks: Vec<Option<Block>> = (0..count).map(|_| None).collect();
    let mut usages: Vec<Usage> = (0..count).map(|_| Usage::default()).collect();
    let mut has_loop = false;
    translator.expect(ENTRY, Vec::new());
    while let Some(label) = translator.waiting.pop() {
        blocks[label.0 as usize] = Some(translator.block(label, code));
        let usage = std::mem::take(&mut translator.stack.usage);
        has_loop |= usage.successors.iter().chain(&usage.handlers).any(|it| it.0 <= label.0);
        usages[label.0 as usize] = usage;
    }
    let Stack { tree, variables, .. } = translator.stack;
    let finish = |(block, dead): (Option<Block<'a>>, fixedbitset::FixedBitSet)| {
        let dead = arena.list(dead.ones().map(|it| variables.all[it]).collect::<Vec<_>>());
        let unreachable = || Block {
            statements: &[],
            exit: Exit::Goto(ENTRY),
            handlers: &[],
            dead,
            start: tree.site(0),
        };
        Block { dead, ..block.unwrap_or_else(unreachable) }
    };
    let blocks = arena.list(blocks.into_iter().zip(dead_variables(usages, parameters)).map(finish));
    Body { blocks, repeat: has_loop.then(Loop::default) }
}

struct Translator<'a, 't, 'c> {
    stack: Stack<'a, 't>,
    flow: Flow<'c>,
    /// Of the current instruction.
    offset: u16,
    /// The stack at the start of each block that has been reached.
    shapes: Vec<Option<Vec<Kind>>>,
    waiting: Vec<Label>,
}

fn constant<'a>(value: impl Value) -> Operand<'a> {
    Operand::Constant(value.word())
}

impl<'a> Translator<'a, '_, '_> {
    fn site(&self) -> Site {
        self.stack.tree.site(self.offset)
    }

    fn link<T>(&self, index: Index) -> Link<T> {
        Link::new(self.site(), index)
    }

    fn expect(&mut self, label: Label, shape: Vec<Kind>) {
        if self.shapes[label.0 as usize].is_none() {
            self.shapes[label.0 as usize] = Some(shape);
            self.waiting.push(label);
        }
    }

    /// Notes that the block goes on to `label`, with the stack as it is.
    fn edge(&mut self, label: Label) -> Label {
        self.expect(label, self.stack.entries.iter().map(|it| it.kind).collect());
        self.stack.usage.successors.push(label);
        label
    }

    fn jump(&mut self, offset: u16) -> Label {
        self.edge(self.flow.label_at(offset))
    }

    fn block(&mut self, label: Label, code: &Code) -> Block<'a> {
        let (arena, instructions) = (self.stack.tree.arena, self.flow.blocks[label.0 as usize]);
        self.offset = instructions[0].0;
        let covering = code.handlers.iter().filter(|it| it.covers.contains(&instructions[0].0));
        let handlers: Vec<_> = covering.map(|it| self.handler(it)).collect();
        let ignores = |it: &Handler| it.faults != 0 && self.flow.ignores_exception(it.target, code);
        // The first handler of a fault decides.
        self.stack.tree.unseen = handlers
            .iter()
            .rfold(0, |later, it| if ignores(it) { later | it.faults } else { later & !it.faults });
        let start = self.site();
        self.stack
            .start_block(self.shapes[label.0 as usize].as_ref().expect("it has been reached"));

        let (next, mut rest) = (Label(label.0 + 1), instructions);
        let exit = loop {
            self.stack.start_instruction();
            let Some((offset, instruction)) = rest.split_off_first() else {
                self.stack.end_block(0);
                break Exit::Goto(self.edge(next));
            };
            self.offset = *offset;
            if let (
                &Instruction::Compare(kind, unordered),
                &[(_, Instruction::If(comparison, _, target))],
            ) = (instruction, rest)
            {
                break self.branch(comparison, (kind, unordered), target, next);
            }
            if let Some(exit) = self.exit(instruction, next) {
                break exit;
            }
            self.translate(instruction);
        };
        let statements = arena.list(self.stack.statements.drain(..));
        Block { statements, exit, handlers: arena.list(handlers), dead: &[], start }
    }

    fn handler(&mut self, handler: &lagotto_classfile::Handler) -> Handler {
        let target = self.flow.label_at(handler.target);
        self.expect(target, vec![Kind::Reference]);
        self.stack.usage.handlers.push(target);
        let test = (handler.class != 0).then(|| TypeTest::new(self.link(handler.class)));
        let pool = &self.stack.tree.method.class.file().pool;
        let faults = pool.class_name(handler.class).map_or(fault::ALL, fault::caught_by);
        Handler {
            test,
            faults,
            target,
            variable: self.stack.local(Variable::Temporary(0)),
            has_caught: Default::default(),
        }
    }

    /// `None` if the instruction does not end a block.
    fn exit(&mut self, instruction: &Instruction, next: Label) -> Option<Exit<'a>> {
        Some(match *instruction {
            Instruction::Goto(target) => {
                self.stack.end_block(0);
                Exit::Goto(self.jump(target))
            }
            Instruction::If(comparison @ (Comparison::Equal | Comparison::NotEqual), _, target) => {
                let test = self.stack.end_block(1)[0].operand;
                self.fork(test, comparison == Comparison::NotEqual, target, next)
            }
            Instruction::If(comparison, kind, target) => {
                self.stack.push(Entry::leaf(constant(0), kind));
                self.branch(comparison, (kind, 0), target, next)
            }
            Instruction::IfCompare(comparison, kind, target) => {
                self.branch(comparison, (kind, 0), target, next)
            }
            Instruction::Switch(ref cases, default) => {
                let key = self.stack.end_block(1)[0].operand;
                let cases: Vec<_> =
                    cases.iter().map(|&(key, target)| (key, self.jump(target))).collect();
                let default = self.jump(default);
                self.switch(key, &cases, default)
            }
            // A return address is the number of a block.
            Instruction::Jsr(target) => {
                if (next.0 as usize) < self.shapes.len()
                    && self
                        .flow
                        .blocks
                        .iter()
                        .any(|it| matches!(it.last(), Some((_, Instruction::Ret(_)))))
                {
                    self.expect(next, self.stack.entries.iter().map(|it| it.kind).collect());
                }
                self.stack.push(Entry::leaf(constant(next.0 as i32), Kind::Int));
                self.stack.end_block(0);
                Exit::Goto(self.jump(target))
            }
            Instruction::Ret(local) => {
                self.stack.end_block(0);
                let cases: Vec<_> = self.flow.return_points().map(|it| (it.0 as i32, it)).collect();
                self.stack.usage.successors.extend(cases.iter().map(|it| it.1));
                let key = self.stack.read(Variable::Local(local));
                self.switch(key, &cases, cases.first().map_or(ENTRY, |it| it.1))
            }
            Instruction::Return(kind) => {
                let declared = Kind::of(descriptor::result(self.stack.tree.method.descriptor()));
                // Only code that no compiler wrote returns more bits than its type has.
                if kind == Kind::Int && !self.stack.tree.method.class.about.0.is_trusted {
                    self.convert(kind, declared);
                }
                Exit::Return(self.last_operand(kind != Kind::Void))
            }
            Instruction::Throw => Exit::Throw(self.last_operand(true), self.site()),
            _ => return None,
        })
    }

    /// For leaving the method. What lies below on the stack is evaluated, and then dropped.
    fn last_operand(&mut self, has_one: bool) -> Operand<'a> {
        let operands = self.stack.pop(has_one.into());
        self.stack.spill(Entry::is_tree, 0);
        operands.first().map_or(Operand::Constant(VOID), |it| it.operand)
    }

    fn branch(
        &mut self,
        comparison: Comparison,
        (kind, unordered): (Kind, i32),
        target: u16,
        next: Label,
    ) -> Exit<'a> {
        let (test, jumps_if) = arithmetic::test(comparison, unordered);
        let operands = self.stack.end_block(2);
        self.fork(
            test(self.stack.tree.arena, &self.comparable(&operands, kind)),
            jumps_if,
            target,
            next,
        )
    }

    fn comparable(&self, operands: &[Entry<'a>], kind: Kind) -> [Operand<'a>; 2] {
        [0, 1].map(|it| match kind {
            Kind::Float => FloatToDouble::make(self.stack.tree.arena, &[operands[it].operand]),
            _ => operands[it].operand,
        })
    }

    fn fork(&mut self, test: Operand<'a>, jumps_if: bool, target: u16, next: Label) -> Exit<'a> {
        let (target, next) = (self.jump(target), self.edge(next));
        let (then, otherwise) = if jumps_if { (target, next) } else { (next, target) };
        Exit::Branch(test, then, otherwise, Default::default())
    }

    /// The keys rise.
    fn switch(&mut self, key: Operand<'a>, cases: &[(i32, Label)], default: Label) -> Exit<'a> {
        let mut ranges = vec![(i32::MIN, default)];
        for &(key, target) in cases {
            ranges.pop_if(|it| it.0 == key);
            ranges.push((key, target));
            ranges.extend(key.checked_add(1).map(|it| (it, default)));
        }
        ranges.dedup_by_key(|it| it.1);
        let case = |(first, target)| Case { first, target, is_below: Default::default() };
        Exit::Switch(key, self.stack.tree.arena.list(ranges.into_iter().map(case)))
    }

    /// Replaces the top `N` entries by a node over them, which is run at once if it gives no value.
    fn apply<const N: usize, E: Expression + Stage + 'a>(
        &mut self,
        kind: Kind,
        node: impl FnOnce([Operand<'a>; N]) -> E,
    ) {
        let entries = self.stack.pop(N);
        let node =
            Operand::of(self.stack.tree.arena, node(std::array::from_fn(|it| entries[it].operand)));
        match kind {
            Kind::Void => self.stack.emit(node, None),
            _ => self.stack.push(Entry::over(node, kind, &entries)),
        }
    }

    fn operate(&mut self, operation: Operation, count: usize, kind: Kind) {
        let entries = self.stack.pop(count);
        let operands = [entries[0].operand, entries[count - 1].operand];
        self.stack.push(Entry::over(operation(self.stack.tree.arena, &operands), kind, &entries));
    }

    fn convert(&mut self, from: Kind, to: Kind) {
        match (arithmetic::conversion(from, to), self.stack.entries.last_mut()) {
            (Some(conversion), _) => self.operate(conversion, 1, to),
            (None, top) => top.into_iter().for_each(|it| it.kind = to),
        }
    }

    fn push_constant(&mut self, value: impl Value, kind: Kind) {
        self.stack.push(Entry::leaf(constant(value), kind));
    }

    fn top_constant(&self) -> Option<Word> {
        let Operand::Constant(word) = self.stack.entries.last()?.operand else { return None };
        Some(word)
    }

    fn field_kind(&self, index: Index) -> Kind {
        self.stack.tree.method.class.kind_of_constant(index)
    }

    fn translate(&mut self, instruction: &Instruction) {
        use Instruction as I;
        use Kind::{Int, Reference, Void};
        let (arena, site) = (self.stack.tree.arena, self.site());
        match *instruction {
            I::PushNull => self.push_constant(VOID, Reference),
            I::PushInt(value) => self.push_constant(value, Int),
            I::PushLong(value) => self.push_constant(value, Kind::Long),
            I::PushFloat(value) => self.push_constant(value, Kind::Float),
            I::PushDouble(value) => self.push_constant(value, Kind::Double),
            I::PushConstant(index) | I::PushWideConstant(index) => self.load_constant(index, site),
            I::Load(kind, local) => {
                let operand = self.stack.read(Variable::Local(local));
                self.stack.push(Entry::leaf(operand, kind));
            }
            I::Store(_, local) => {
                let value = self.stack.pop(1)[0].operand;
                self.stack.emit(value, Some(local));
            }
            I::Increment(local, step) => {
                let sum =
                    IntAdd::make(arena, &[self.stack.read(Variable::Local(local)), constant(step)]);
                self.stack.emit(sum, Some(local));
            }
            I::Shuffle(shuffle) => self.shuffle(shuffle),
            I::Binary(operator, kind) => {
                let divides = matches!(operator, Arithmetic::Divide | Arithmetic::Remainder)
                    && matches!(kind, Int | Kind::Long);
                if divides && self.top_constant().is_none_or(|it| it == VOID) {
                    self.apply(kind, |[value]| Divisor { value, site });
                }
                self.operate(arithmetic::binary(operator, kind), 2, kind);
            }
            I::Negate(kind) => self.operate(arithmetic::negation(kind), 1, kind),
            I::Convert(from, to) => self.convert(from, to),
            I::Compare(kind, unordered) => {
                let entries = self.stack.pop(2);
                let node =
                    arithmetic::three_way(unordered)(arena, &self.comparable(&entries, kind));
                self.stack.push(Entry::over(node, Int, &entries));
            }
            I::LoadElement(kind) => with_type!(kind, T => {
                self.apply(kind, |[array, index]| LoadElement::<T>(Element { array, index, site }, PhantomData))
            }),
            I::StoreElement(kind) => with_type!(kind, T => {
                let may_need_mask = self.top_constant().is_none_or(|it| it.0 > 1);
                self.apply(Void, |[array, index, value]| {
                    let (element, classes) = (Element { array, index, site }, Default::default());
                    StoreElement::<T> { element, value, may_need_mask, classes, ty: PhantomData }
                })
            }),
            I::GetStatic(index) | I::PutStatic(index) | I::GetField(index) | I::PutField(index) => {
                let (kind, link) = (self.field_kind(index), self.link(index));
                with_type!(kind, T => match instruction {
                    I::GetStatic(_) => self.apply(kind, |[]| GetStatic::<T> { link, ty: PhantomData }),
                    I::PutStatic(_) => self.apply(Void, |[value]| PutStatic::<T> { value, link, ty: PhantomData }),
                    I::GetField(_) => self.apply(kind, |[object]| GetField::<T> { object, link, ty: PhantomData }),
                    _ => self.apply(Void, |[object, value]| PutField::<T> { object, value, link, ty: PhantomData }),
                })
            }
            I::Invoke(how, index) => self.stack.invoke(how, index, self.offset),
            I::New(index) => self.apply(Reference, |[]| New(Link::new(site, index))),
            I::NewPrimitiveArray(kind) => self.apply(Reference, |[length]| NewArray {
                length,
                link: Link::resolved(site, vm().primitive_array(kind)),
                is_short: Default::default(),
            }),
            I::NewArray(index) => self.apply(Reference, |[length]| NewArray {
                length,
                link: Link::new(site, index),
                is_short: Default::default(),
            }),
            I::NewMultiArray(index, count) => {
                let entries = self.stack.pop(count.into());
                let node = NewMultiArray {
                    lengths: arena.list(entries.iter().map(|it| it.operand)),
                    link: self.link(index),
                };
                self.stack.push(Entry::over(Operand::of(arena, node), Reference, &entries));
            }
            I::ArrayLength => self.apply(Int, |[array]| Length { array, site }),
            I::CheckCast(index) => {
                self.apply(Reference, |[it]| CheckCast(it, TypeTest::new(Link::new(site, index))))
            }
            I::InstanceOf(index) => {
                self.apply(Int, |[it]| InstanceOf(it, TypeTest::new(Link::new(site, index))))
            }
            I::MonitorEnter | I::MonitorExit => self.apply(Void, |[object]| Monitor {
                object,
                enters: *instruction == I::MonitorEnter,
                seen: Default::default(),
                site,
            }),
            _ => debug_assert_eq!(*instruction, I::Nop),
        }
    }

    fn load_constant(&mut self, index: Index, site: Site) {
        let class = self.stack.tree.method.class;
        let kind = class.kind_of_constant(index);
        match *class.file().pool.get(index) {
            Constant::Integer(value) => self.push_constant(value, kind),
            Constant::Long(value) => self.push_constant(value, kind),
            Constant::Float(value) => self.push_constant(value, kind),
            Constant::Double(value) => self.push_constant(value, kind),
            _ => self.apply(kind, |[]| PoolConstant::new(site, index, kind)),
        }
    }

    fn shuffle(&mut self, shuffle: Shuffle) {
        let stack = &mut self.stack;
        if let Shuffle::Pop(slots) = shuffle
            && stack.count_in(slots, 0) == 1
        {
            let dropped = stack.pop(1);
            if dropped[0].is_tree() {
                stack.emit(dropped[0].operand, None);
            }
            return;
        }
        stack.spill(Entry::is_tree, 0);
        match shuffle {
            Shuffle::Pop(slots) => drop(stack.pop(stack.count_in(slots, 0))),
            Shuffle::Swap => {
                let pair = stack.pop(2);
                stack.entries.extend(pair.into_iter().rev());
            }
            Shuffle::Duplicate { slots, under } => {
                let count = stack.count_in(slots, 0);
                let at = stack.entries.len() - count - stack.count_in(under, count);
                let copies = Entries::from(&stack.entries[stack.entries.len() - count..]);
                stack.entries.splice(at..at, copies);
            }
        }
    }
}
