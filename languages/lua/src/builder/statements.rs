//! Statements.

use lagotto::{Label, Local, Text};

use super::conditions::with_condition;
use super::expressions::AsStatement;
use super::{Builder, Built};
use crate::event::Event;
use crate::nodes::calls::{Caller, Wanted};
use crate::nodes::conditions::HasTag;
use crate::nodes::elements::SetElement;
use crate::nodes::fields::{SetField, Writer};
use crate::nodes::loops::{GenericFor, NumericFor, Trips, While};
use crate::nodes::statements::{Block, If, Return, Sequence};
use crate::nodes::variables::{Binding, Declare, SetCaptured, SetLocal};
use crate::nodes::{Flow, Operand, Site, Statement};
use crate::place::{Role, Subject};
use crate::syntax::{self, Expr, Guarded, Line, LocalId, Stmt, StmtKind, Variable};
use crate::value::Value::{self, Absent, Int, Nil, Str};

type Node<'a> = &'a dyn Statement;

/// The left side of an assignment, with its operands built.
enum Target<'a> {
    Variable(Variable),
    Index(Operand<'a>, Operand<'a>, Site),
}

impl<'a, 's> Builder<'a, '_, 's> {
    pub(super) fn statement(&mut self, statement: &'s Stmt<'s>) -> Built<Node<'a>> {
        let arena = self.arena;
        Ok(match statement.kind {
            StmtKind::Call(ref call) => self.expression(call, Wanted::All, AsStatement::Effect)?,
            StmtKind::Local { locals, values } => {
                let bindings = self.reserve_all(locals)?;
                let node = self.declare(&bindings, values)?;
                locals.iter().for_each(|&id| self.reveal(id));
                node
            }
            StmtKind::LocalFunction { local, function } => {
                let binding = self.reserve(local)?;
                self.reveal(local);
                let value = self.operand(&Expr::Function(function))?;
                let mut steps = vec![self.store(Target::Variable(Variable::Local(local)), value)];
                if binding.declaration.is_some() {
                    steps.insert(0, self.bind(&[binding], Operand::Constant(Nil)));
                }
                self.sequence(steps, self.used)
            }
            StmtKind::Assign { targets, values } => self.assignment(targets, values)?,
            StmtKind::Do(block) => arena.node(self.block(block, None)?),
            StmtKind::If { branches, otherwise } => self.branches(branches, otherwise)?,
            StmtKind::While(guarded) => {
                with_condition!(self, &guarded.condition, false, |condition| {
                    let body = self.block(guarded.body, None)?;
                    arena.node(While { condition, trips: self.trips(body, guarded.line) })
                })
            }
            StmtKind::Repeat(guarded) => {
                let (body, condition) =
                    (self.block(guarded.body, Some(guarded))?, HasTag::always());
                arena.node(While { condition, trips: self.trips(body, 0) })
            }
            StmtKind::NumericFor(numeric) => self.numeric_for(numeric)?,
            StmtKind::GenericFor(generic) => self.generic_for(generic)?,
            StmtKind::Return([]) => {
                arena.node(Return { results: self.results, value: Operand::Constant(Absent) })
            }
            StmtKind::Return([only]) => {
                let wanted = if self.must_close { Wanted::All } else { Wanted::Tail };
                self.expression(only, wanted, AsStatement::Return)?
            }
            StmtKind::Return(values) => {
                arena.node(Return { results: self.results, value: self.values(values)? })
            }
            StmtKind::Goto(label) => {
                arena.node(Flow::Goto(Label(label.get().expect("it is resolved").0)))
            }
            StmtKind::Break => arena.node(Flow::Break),
        })
    }

    fn reserve_all(&mut self, locals: &[LocalId]) -> Built<Vec<Binding>> {
        locals.iter().map(|&id| self.reserve(id)).collect()
    }

    /// Runs the steps, and frees the slots after the first `used`.
    fn sequence(&mut self, steps: Vec<Node<'a>>, used: usize) -> Node<'a> {
        match (&steps[..], self.release(used)) {
            (&[only], []) => only,
            (_, variables) => {
                self.arena.node(Sequence { steps: self.arena.list(steps), variables })
            }
        }
    }

    pub(super) fn bind(&self, bindings: &[Binding], values: Operand<'a>) -> Node<'a> {
        let bindings = self.arena.list(bindings.iter().copied());
        self.arena.node(Declare { bindings, values, seen: Default::default() })
    }

    /// Gives each variable its value, or nil.
    fn declare(&mut self, bindings: &[Binding], values: &'s [Expr<'s>]) -> Built<Node<'a>> {
        let (mut steps, mut left) = (Vec::new(), bindings);
        for (index, value) in values.iter().enumerate() {
            let is_spread = index + 1 == values.len() && left.len() > 1 && value.is_multiple();
            let count = if is_spread { left.len() } else { left.len().min(1) };
            steps.push(match left.split_off(..count).unwrap_or_default() {
                [] => self.expression(value, Wanted::All, AsStatement::Effect)?,
                &[Binding { local, declaration: None }] => {
                    self.expression(value, Wanted::First, AsStatement::Set(local))?
                }
                bindings => {
                    let value = self
                        .operand_for(value, if is_spread { Wanted::All } else { Wanted::First })?;
                    self.bind(bindings, value)
                }
            });
        }
        if !left.is_empty() {
            steps.push(self.bind(left, Operand::Constant(Nil)));
        }
        Ok(self.sequence(steps, self.used))
    }

    fn assignment(&mut self, targets: &'s [Expr<'s>], values: &'s [Expr<'s>]) -> Built<Node<'a>> {
        if let ([target], [value]) = (targets, values) {
            if let Expr::Variable(variable) = *target
                && let Ok(local) = self.variable(variable)
            {
                return self.expression(value, Wanted::First, AsStatement::Set(local));
            }
            if let Expr::Index { object, key, line } = *target {
                let site = self.event_site(line, Event::NewIndex, &[object])?;
                let [object, key, value] = self.operands_of_one_operation([object, key, value])?;
                return Ok(self.store(Target::Index(object, key, site), value));
            }
            let (target, value) = (self.target(target)?, self.operand(value)?);
            return Ok(self.store(target, value));
        }
        // Everything is evaluated before anything is assigned.
        let (used, mut steps, mut saved) = (self.used, Vec::new(), Vec::new());
        let is_assigned = |this: &Self, local: Local<Value>| {
            let is_it = |variable| this.variable(variable).is_ok_and(|it| it == local);
            targets.iter().any(|it| matches!(*it, Expr::Variable(it) if is_it(it)))
        };
        for target in targets {
            let mut target = self.target(target)?;
            if let Target::Index(object, key, _) = &mut target {
                for operand in [object, key] {
                    match *operand {
                        Operand::Constant(_) => {}
                        Operand::Local(local) if !is_assigned(self, local) => {}
                        value => {
                            let local = self.slot();
                            steps.push(self.arena.node(SetLocal { local, value }) as Node);
                            *operand = Operand::Local(local);
                        }
                    }
                }
            }
            saved.push(target);
        }
        let temporaries: Vec<_> =
            targets.iter().map(|_| Binding { local: self.slot(), declaration: None }).collect();
        steps.push(self.declare(&temporaries, values)?);
        for (target, value) in saved.into_iter().zip(temporaries).rev() {
            steps.push(self.store(target, Operand::Local(value.local)));
        }
        Ok(self.sequence(steps, used))
    }

    fn target(&mut self, target: &'s Expr<'s>) -> Built<Target<'a>> {
        let (object, key, line) = match *target {
            Expr::Variable(variable) => return Ok(Target::Variable(variable)),
            Expr::Global { environment, name, line } => (environment, &Expr::String(name), line),
            Expr::Index { object, key, line } => (object, key, line),
            _ => unreachable!("the parser takes no other target"),
        };
        let site = self.event_site(line, Event::NewIndex, &[object])?;
        Ok(Target::Index(self.operand(object)?, self.operand(key)?, site))
    }

    fn store(&self, target: Target<'a>, value: Operand<'a>) -> Node<'a> {
        let (arena, seen) = (self.arena, Default::default());
        match target {
            Target::Variable(variable) => match self.variable(variable) {
                Ok(local) => arena.node(SetLocal { local, value }),
                Err(variable) => arena.node(SetCaptured { variable, value }),
            },
            Target::Index(object, Operand::Constant(Str(name)), site) => {
                arena.node(SetField { object, value, writer: Writer::new(name), seen, site })
            }
            Target::Index(object, key, site) => {
                arena.node(SetElement { object, key, value, seen, site })
            }
        }
    }

    /// Each `elseif` is an `if` in the `else` of the one before.
    fn branches(&mut self, branches: &'s [Guarded], last: syntax::Block<'s>) -> Built<Node<'a>> {
        let (first, rest) = branches.split_first().expect("an `if` has a condition");
        Ok(with_condition!(self, &first.condition, false, |condition| {
            let then = self.block(first.body, None)?;
            let otherwise = match rest {
                [] => self.block(last, None)?,
                [next, ..] => {
                    let step = self.step(next.line, |this| this.branches(rest, last))?;
                    self.plain_block(&[step.0])
                }
            };
            self.arena.node(If { condition, then, otherwise, profile: Default::default() })
        }))
    }

    pub(super) fn until(&mut self, until: &'s Guarded<'s>) -> Built<Node<'a>> {
        let then = self.plain_block(&[(self.arena.node(Flow::Break), self.stop(0))]);
        let (otherwise, profile) = (self.plain_block(&[]), Default::default());
        Ok(with_condition!(self, &until.condition, false, |condition| {
            self.arena.node(If { condition, then, otherwise, profile })
        }))
    }

    fn trips(&self, body: Block<'a>, line: Line) -> Trips<'a> {
        let (profile, repeat) = Default::default();
        Trips { body, stop: self.stop(line), profile, repeat }
    }

    /// The body of a `for`, which is the scope of its variables.
    fn for_body(
        &mut self,
        locals: &[LocalId],
        body: syntax::Block<'s>,
        line: Line,
    ) -> Built<(Vec<Binding>, Trips<'a>)> {
        let mut bindings = Vec::new();
        let body = self.scoped(|this| {
            bindings = this.reserve_all(locals)?;
            locals.iter().for_each(|&id| this.reveal(id));
            this.statements(body, None)
        })?;
        Ok((bindings, self.trips(body, line)))
    }

    fn numeric_for(&mut self, numeric: &'s syntax::NumericFor<'s>) -> Built<Node<'a>> {
        let (start, limit) = (self.operand(&numeric.start)?, self.operand(&numeric.limit)?);
        let step =
            numeric.step.as_ref().map_or(Ok(Operand::Constant(Int(1))), |it| self.operand(it))?;
        let registers =
            self.free_registers.pop().unwrap_or_else(|| [(); 3].map(|()| self.layout.local()));
        let site = self.site(numeric.line, Role::Iterator, Default::default());
        let (bindings, trips) = self.for_body(&[numeric.local], numeric.body, numeric.line)?;
        self.free_registers.push(registers);
        let (binding, seen) = (bindings[0], Default::default());
        let node = NumericFor { start, limit, step, registers, binding, trips, seen, site };
        Ok(self.arena.node(node))
    }

    fn generic_for(&mut self, generic: &'s syntax::GenericFor<'s>) -> Built<Node<'a>> {
        let (used, scope, name) = (self.used, self.scope, Text::intern("(for state)")?);
        let hidden = [(); 4].map(|()| Binding { local: self.slot(), declaration: None });
        let setup = self.declare(&hidden, generic.values)?;
        hidden.into_iter().for_each(|binding| self.reveal_as(binding, name));
        let site = self.site(generic.line, Role::Iterator, [Subject::default(); 2]);
        let (closer, outer) =
            (self.closer(generic.line, name), std::mem::replace(&mut self.must_close, true));
        let (bindings, trips) = self.for_body(generic.locals, generic.body, generic.line)?;
        (self.used, self.scope, self.must_close) = (used, scope, outer);
        let [iterator, state, control, closing] = hidden.map(|it| it.local);
        Ok(self.arena.node(GenericFor {
            setup,
            iterator,
            state,
            control,
            closing,
            position: self.layout.local(),
            bindings: self.arena.list(bindings),
            trips,
            caller: Caller::new(self.context.lua, self.origin.scratch),
            seen: Default::default(),
            site,
            closer,
        }))
    }
}
