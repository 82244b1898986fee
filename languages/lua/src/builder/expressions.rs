//! Expressions.

use lagotto::{Gc, Local, Stage, Text};

use super::conditions::with_condition;
use super::{Builder, Built};
use crate::event::Event;
use crate::nodes::arithmetic::{Arithmetic, Concatenation, Unary};
use crate::nodes::calls::{Call, Caller, Invocation, MAX_SPREAD, MethodCall, Wanted};
use crate::nodes::conditions::{Boolean, Choice};
use crate::nodes::constructors::Values;
use crate::nodes::elements::{GetElement, Length};
use crate::nodes::fields::{GetField, Reader};
use crate::nodes::lookup::Receiver;
use crate::nodes::statements::{Effect, Return};
use crate::nodes::variables::{Ahead, First, Lambda, SetLocal, Take};
use crate::nodes::{Deep, Expression, Operand, Site, Statement};
use crate::number::{self, Operator};
use crate::place::{Kind, Role, Subject};
use crate::syntax::{BinaryOp, Expr, Line, UnaryOp, Variable};
use crate::value::Value::{self, Int, Nil, Str};

pub trait Fusible: Expression + Stage {}

impl<E: Expression + Stage> Fusible for E {}

/// Makes something of an expression while its type is still known, so that the two share a node.
pub trait FromExpression<'a>: Sized {
    type Node;

    fn wrap(self, builder: &Builder<'a, '_, '_>, node: impl Fusible + 'a) -> Self::Node;

    /// For the expressions that gain nothing from sharing.
    fn wrap_operand(self, builder: &Builder<'a, '_, '_>, operand: Operand<'a>) -> Self::Node {
        self.wrap(builder, operand)
    }
}

struct AsOperand;

pub enum AsStatement {
    Effect,
    Set(Local<Value>),
    Return,
}

impl<'a> FromExpression<'a> for AsOperand {
    type Node = Operand<'a>;

    fn wrap(self, builder: &Builder<'a, '_, '_>, node: impl Fusible + 'a) -> Self::Node {
        Operand::Node(builder.arena.node(node))
    }

    fn wrap_operand(self, _: &Builder<'a, '_, '_>, operand: Operand<'a>) -> Self::Node {
        operand
    }
}

impl<'a> FromExpression<'a> for AsStatement {
    type Node = &'a dyn Statement;

    fn wrap(self, builder: &Builder<'a, '_, '_>, value: impl Fusible + 'a) -> Self::Node {
        match self {
            AsStatement::Effect => builder.arena.node(Effect(value)),
            AsStatement::Set(local) => builder.arena.node(SetLocal { local, value }),
            AsStatement::Return => builder.arena.node(Return { results: builder.results, value }),
        }
    }
}

fn literal(expr: &Expr) -> Built<Option<Value>> {
    Ok(Some(match *expr {
        Expr::Nil => Nil,
        Expr::Boolean(truth) => Value::boolean(truth),
        Expr::Integer(integer) => Int(integer),
        Expr::Float(float) => Value::float(float),
        Expr::String(bytes) => Str(Text::intern(bytes)?),
        _ => return Ok(None),
    }))
}

/// Splits off a last expression that gives all its values.
fn split_spread<'e, 's>(all: &'e [Expr<'s>]) -> (&'e [Expr<'s>], Option<&'e Expr<'s>>) {
    all.split_last()
        .filter(|it| it.0.is_multiple())
        .map_or((all, None), |(last, rest)| (rest, Some(last)))
}

fn receiver(object: &Expr) -> Receiver {
    let is_named =
        |expr: &Expr| matches!(expr, Expr::Global { .. } | Expr::Variable(Variable::Upvalue(_)));
    match object {
        Expr::Index { object, key: Expr::String(_), .. } if is_named(object) => Receiver::Static,
        _ if is_named(object) => Receiver::Static,
        _ => Receiver::Any,
    }
}

impl<'a, 's> Builder<'a, '_, 's> {
    pub(super) fn operand(&mut self, expr: &Expr<'s>) -> Built<Operand<'a>> {
        self.operand_for(expr, Wanted::First)
    }

    pub(super) fn operand_for(&mut self, expr: &Expr<'s>, wanted: Wanted) -> Built<Operand<'a>> {
        Ok(match self.nested(|this| this.expression(expr, wanted, AsOperand))? {
            (Operand::Node(node), true) => Operand::Node(self.arena.node(Deep(node))),
            (operand, _) => operand,
        })
    }

    /// PUC Lua reads a function's own variable only when the operation runs, and programs rely on
    /// it: `total + f()` sees what `f` has added to `total`.
    pub(super) fn operands_of_one_operation<const N: usize>(
        &mut self,
        exprs: [&Expr<'s>; N],
    ) -> Built<[Operand<'a>; N]> {
        let is_shared = exprs.map(|it| match *it {
            Expr::Variable(own @ Variable::Local(_)) => self.variable(own).is_err(),
            _ => false,
        });
        let (mut operands, mut is_at_risk) = ([Operand::Constant(Nil); N], false);
        for (index, expr) in exprs.into_iter().enumerate() {
            let calls = self.calls;
            operands[index] = self.operand(expr)?;
            is_at_risk |= self.calls > calls && is_shared[..index].contains(&true);
        }
        if is_at_risk {
            let others = operands.iter_mut().zip(is_shared).filter(|it| !it.1);
            let nodes = others.filter(|it| matches!(it.0, Operand::Node(_))).map(|(operand, _)| {
                let local = self.layout.local();
                let value = std::mem::replace(operand, Operand::Node(self.arena.node(Take(local))));
                SetLocal { local, value }
            });
            let early = self.arena.list(nodes.collect::<Vec<_>>());
            operands[0] = Operand::Node(self.arena.node(Ahead { early, then: operands[0] }));
        }
        Ok(operands)
    }

    fn operands(&mut self, exprs: &[Expr<'s>]) -> Built<&'a [Operand<'a>]> {
        let operands = exprs.iter().map(|it| self.operand(it)).collect::<Built<Vec<_>>>()?;
        Ok(self.arena.list(operands))
    }

    pub(super) fn spread(&mut self, expr: Option<&Expr<'s>>) -> Built<Option<Operand<'a>>> {
        expr.map(|it| self.operand_for(it, Wanted::All)).transpose()
    }

    pub(super) fn values(&mut self, exprs: &[Expr<'s>]) -> Built<Values<'a>> {
        let (items, last) = split_spread(exprs);
        Ok(Values { items: self.operands(items)?, spread: self.spread(last)? })
    }

    fn subject(&self, expr: &Expr) -> Built<Subject> {
        let is_environment = |expr: &Expr| {
            let name = || self.subject(expr).ok()?.name;
            matches!(expr, Expr::Variable(_)) && name().is_some_and(|it| it.bytes() == b"_ENV")
        };
        let (kind, name): (Kind, Gc<Text>) = match *expr {
            Expr::Variable(Variable::Local(id)) => (Kind::Local, self.binding(id).1),
            Expr::Variable(Variable::Upvalue(index)) => {
                (Kind::Upvalue, self.upvalues[index as usize].name)
            }
            Expr::Global { name, .. } => (Kind::Global, Text::intern(name)?),
            Expr::Index { object, key, .. } => {
                let name: &[u8] = match *key {
                    Expr::String(name) => name,
                    Expr::Integer(0..=255) => b"integer index",
                    _ => b"?",
                };
                let kind = if is_environment(object) { Kind::Global } else { Kind::Field };
                (kind, Text::intern(name)?)
            }
            Expr::String(text) => (Kind::Constant, Text::intern(text)?),
            _ => return Ok(Subject::default()),
        };
        Ok(Subject { kind, name: Some(name) })
    }

    /// Its errors name these operands, which are at most two.
    pub(super) fn event_site(&self, line: Line, event: Event, named: &[&Expr]) -> Built<Site> {
        let subject = |it: Option<&&Expr>| it.map_or(Ok(Subject::default()), |it| self.subject(it));
        Ok(self.site(line, Role::Event(event), [subject(named.first())?, subject(named.last())?]))
    }

    /// `wanted` matters only to a call or `...`.
    pub(super) fn expression<F>(
        &mut self,
        expr: &Expr<'s>,
        wanted: Wanted,
        from: F,
    ) -> Built<F::Node>
    where
        F: FromExpression<'a>,
    {
        let arena = self.arena;
        macro_rules! fused {
            ($node:expr) => {{
                let node = $node;
                return Ok(from.wrap(self, node));
            }};
        }
        let operand = match *expr {
            Expr::Global { environment: object, name, line } => {
                let site = self.event_site(line, Event::Index, &[object])?;
                let reader = Reader::new(Text::intern(name)?, Receiver::Shared, site);
                match *object {
                    Expr::Variable(variable) if let Err(object) = self.variable(variable) => {
                        Operand::Node(arena.node(GetField { object, reader }))
                    }
                    _ => fused!(GetField { object: self.operand(object)?, reader }),
                }
            }
            Expr::Index { object, key, line } => {
                let site = self.event_site(line, Event::Index, &[object])?;
                match self.operands_of_one_operation([object, key])? {
                    [operand, Operand::Constant(Str(name))] => {
                        let reader = Reader::new(name, receiver(object), site);
                        fused!(GetField { object: operand, reader })
                    }
                    [object, key] => {
                        let (tags, seen) = Default::default();
                        fused!(GetElement { object, key, tags, seen, site })
                    }
                }
            }
            Expr::Call { callee, arguments, line } => {
                let (subject, callee) = (self.subject(callee)?, self.operand(callee)?);
                let invocation = self.invocation(arguments, wanted, line, subject)?;
                fused!(Call { callee, invocation })
            }
            Expr::MethodCall(call) => {
                let (name, object) = (Text::intern(call.name)?, self.operand(&call.object)?);
                let site = self.event_site(call.name_line, Event::Index, &[&call.object])?;
                let subject = Subject { kind: Kind::Method, name: Some(name) };
                let invocation = self.invocation(call.arguments, wanted, call.line, subject)?;
                let reader = Reader::new(name, receiver(&call.object), site);
                fused!(MethodCall { object, reader, invocation })
            }
            Expr::Binary { op: BinaryOp::Add, .. } => fused!(self.arithmetic(number::Add, expr)?),
            Expr::Binary { op: BinaryOp::Subtract, .. } => {
                fused!(self.arithmetic(number::Subtract, expr)?)
            }
            Expr::FirstValue(inner) => return self.expression(inner, Wanted::First, from),
            _ => self.unfused(expr, wanted)?,
        };
        Ok(from.wrap_operand(self, operand))
    }

    #[inline(never)]
    fn unfused(&mut self, expr: &Expr<'s>, wanted: Wanted) -> Built<Operand<'a>> {
        let arena = self.arena;
        Ok(Operand::Node(match *expr {
            _ if let Some(value) = literal(expr)? => return Ok(Operand::Constant(value)),
            Expr::Variable(variable) => match self.variable(variable) {
                Ok(local) => return Ok(Operand::Local(local)),
                Err(captured) => arena.node(captured),
            },
            Expr::Varargs => match self.varargs.expect("the function is variadic") {
                local if wanted == Wanted::First => arena.node(First(local)),
                local => return Ok(Operand::Local(local)),
            },
            Expr::Function(function) => {
                let variables = function.upvalues.iter().map(|it| self.variable(it.source));
                let captured = arena.list(variables.map(|it| it.err().expect("it is captured")));
                let prototype = self.child(function, captured)?;
                arena.node(Lambda {
                    prototype,
                    captured,
                    no_upvalues: self.context.lua.no_upvalues,
                })
            }
            Expr::Table { fields, .. } => arena.node(self.constructor(fields)?),
            Expr::Unary { op: UnaryOp::Length, operand, line } => {
                let site = self.event_site(line, Event::Length, &[operand])?;
                let operand = self.operand(operand)?;
                arena.node(Length { operand, measure: Default::default(), site })
            }
            Expr::Unary { op: op @ (UnaryOp::Negate | UnaryOp::BitNot), operand, line } => {
                let is_bitwise = op == UnaryOp::BitNot;
                let event = if is_bitwise { Event::BitNot } else { Event::Negate };
                let site = self.event_site(line, event, &[operand])?;
                let operand = self.operand(operand)?;
                arena.node(Unary { operand, is_bitwise, cases: Default::default(), site })
            }
            Expr::Concat { operands, line } => {
                let subjects = operands.iter().map(|it| self.subject(it));
                let subjects = arena.list(subjects.collect::<Built<Vec<_>>>()?);
                let site = self.event_site(line, Event::Concat, &[])?;
                let operands = self.operands(operands)?;
                arena.node(Concatenation { operands, subjects, seen: Default::default(), site })
            }
            Expr::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right, .. } => {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                let deciding = op == BinaryOp::Or;
                arena.node(Choice { left, right, deciding, profile: Default::default() })
            }
            Expr::Binary { op, .. } if let Some(node) = self.operator(op, expr)? => node,
            _ => with_condition!(self, expr, false, |condition| arena.node(Boolean(condition))),
        }))
    }

    /// `None` for a comparison.
    fn operator(&mut self, op: BinaryOp, expr: &Expr<'s>) -> Built<Option<&'a dyn Expression>> {
        macro_rules! among {
            ($($name:ident)*) => {
                Ok(Some(match op {
                    $(BinaryOp::$name => self.arena.node(self.arithmetic(number::$name, expr)?),)*
                    _ => return Ok(None),
                }))
            };
        }
        among!(Multiply Divide FloorDivide Modulo Power BitAnd BitOr BitXor ShiftLeft ShiftRight)
    }

    fn arithmetic<O: Operator>(
        &mut self,
        operator: O,
        expr: &Expr<'s>,
    ) -> Built<Arithmetic<'a, O>> {
        let Expr::Binary { left, right, line, .. } = *expr else { unreachable!("it is binary") };
        let site = self.event_site(line, operator.event(), &[left, right])?;
        let [left, right] = self.operands_of_one_operation([left, right])?;
        Ok(Arithmetic { left, right, operator, cases: Default::default(), site })
    }

    fn invocation(
        &mut self,
        arguments: &[Expr<'s>],
        wanted: Wanted,
        line: Line,
        callee: Subject,
    ) -> Built<Invocation<'a>> {
        self.calls += 1;
        let (arguments, last) = split_spread(arguments);
        let passed = 1 + usize::from(callee.kind == Kind::Method) + arguments.len();
        let room = self.layout.arguments(passed + last.map_or(0, |_| MAX_SPREAD) + 1);
        let (arguments, spread) = (self.operands(arguments)?, self.spread(last)?);
        self.layout.release(room);
        let role = if wanted == Wanted::Tail { Role::TailCall } else { Role::Call };
        let (caller, site) =
            (Caller::new(self.context.lua, room), self.site(line, role, [callee; 2]));
        Ok(Invocation { arguments, spread, wanted, caller, site })
    }
}
