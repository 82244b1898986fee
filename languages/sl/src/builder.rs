//! From a syntax tree to nodes: resolves names, and fuses each statement with its top expression.

use lagotto::{
    Arena, Blueprint, CallSite, Function, Gc, Layout, Local, PropertyRead, PropertyWrite, Region,
    Source, Span, Stage, Text, Thrown, Unit,
};
use lagotto::{on_larger_stack, stack_is_low};
use rustc_hash::FxHashMap;

use crate::nodes::access::{Assign, Call, Element, New, ReadField, ReadOrNull, WriteField};
use crate::nodes::arithmetic::{Add, Divide, Multiply, Operands, Subtract};
use crate::nodes::conditions::{Boolean, Demand, Equal, Less, LessOrEqual, Logical, Side, Truth};
use crate::nodes::statements::{Block, Effect, If, Outlined, Return, While};
use crate::nodes::{Condition, Deep, Expression, Flow, Operand, Statement};
use crate::program::Program;
use crate::syntax::{self, BinaryOp, Expr, ExprKind, Stmt, StmtKind};
use crate::value::{Value, spelled_index};

/// How many levels of a tree lie between two checks of the stack.
const LEVELS_PER_CHECK: usize = 48;

type Built<T> = Result<T, Thrown>;

struct Builder<'a, 's> {
    arena: Arena<'a>,
    source: Gc<Source>,
    layout: Layout<Value>,
    /// The variables in scope, and whether each may not have been assigned.
    visible: FxHashMap<&'s str, (Local<Value>, bool)>,
    declared: Vec<&'s str>,
    /// `stacktrace` shows variables after their block has ended, so they are kept for it.
    is_inspected: bool,
    is_conditional: bool,
    depth: usize,
    /// How many statements and operands have been built.
    nodes: usize,
}

/// Makes something of an expression while its type is still known, so that the two share a node.
trait FromExpression<'a, 's>: Sized {
    type Node;

    fn wrap(self, builder: &mut Builder<'a, 's>, node: impl Expression + Stage + 'a) -> Self::Node;

    /// For the expressions that gain nothing from sharing.
    fn wrap_operand(self, builder: &mut Builder<'a, 's>, operand: Operand<'a>) -> Self::Node {
        self.wrap(builder, operand)
    }
}

struct AsOperand;

enum AsStatement<'s> {
    Effect,
    Assignment(&'s str),
    Return,
}

impl<'a, 's> FromExpression<'a, 's> for AsOperand {
    type Node = Operand<'a>;

    fn wrap(self, builder: &mut Builder<'a, 's>, node: impl Expression + Stage + 'a) -> Self::Node {
        Operand::Node(builder.arena.node(node))
    }

    fn wrap_operand(self, _: &mut Builder<'a, 's>, operand: Operand<'a>) -> Operand<'a> {
        operand
    }
}

impl<'a, 's> FromExpression<'a, 's> for AsStatement<'s> {
    type Node = &'a dyn Statement;

    fn wrap(self, builder: &mut Builder<'a, 's>, node: impl Expression + Stage + 'a) -> Self::Node {
        let arena = builder.arena;
        match self {
            AsStatement::Effect => arena.node(Effect(node)),
            AsStatement::Assignment(name) => {
                arena.node(Effect(Assign { variable: builder.assigned(name), value: node }))
            }
            AsStatement::Return => arena.node(Return(node)),
        }
    }
}

/// Evaluates `$result` with `$condition` bound to the node for `$expr`, whatever its type.
macro_rules! with_condition {
    ($builder:ident, $expr:expr, $demand:expr, |$condition:ident| $result:expr) => {
        match $builder.comparison($expr, $demand)? {
            Test::Less($condition) => $result,
            Test::LessOrEqual($condition) => $result,
            Test::Equal($condition) => $result,
            Test::Logical($condition) => $result,
            Test::Other($condition) => $result,
        }
    };
}

enum Test<'a> {
    Less(Less<'a>),
    LessOrEqual(LessOrEqual<'a>),
    Equal(Equal<'a>),
    Logical(Logical<'a>),
    Other(Truth<'a>),
}

pub fn function(
    arena: Arena,
    source: Gc<Source>,
    is_inspected: bool,
    function: &syntax::Function,
) -> Built<Gc<Function<Value>>> {
    let (layout, visible, declared) =
        (Layout::new(function.parameters.len()), FxHashMap::default(), Vec::new());
    let mut builder = Builder {
        arena,
        source,
        layout,
        visible,
        declared,
        is_inspected,
        is_conditional: false,
        depth: 0,
        nodes: 0,
    };
    for (index, name) in function.parameters.iter().enumerate() {
        builder.declare(name, builder.layout.parameter(index));
    }
    let body = builder.block(function.body)?;
    let (span, nodes) = (builder.span(function.span), builder.nodes);
    let built = arena.function(function.name, builder.layout, body)?;
    if nodes <= Region::NODES {
        arena.allow_splitting(built, Definition { span, is_inspected });
    }
    Ok(built)
}

/// Where a function stands in its source.
#[derive(Stage)]
struct Definition {
    span: Span,
    is_inspected: bool,
}

impl Blueprint<Value> for Definition {
    fn build(&self) -> Built<Gc<Function<Value>>> {
        let (Span { source, start, end }, bump) = (self.span, bumpalo::Bump::new());
        let parsed = syntax::parse_from(&bump, &source.text()[..end as usize], start as usize);
        let definition = &parsed.expect("it has been parsed before")[0];
        Unit::build(|arena| function(arena, source, self.is_inspected, definition))
    }
}

/// The name of the property, if the key is a literal that is no index.
fn field_name(key: Operand) -> Option<Gc<Text>> {
    let Operand::Constant(Value::Str(text)) = key else { return None };
    spelled_index(text.bytes()).is_none().then_some(text)
}

impl<'a, 's> Builder<'a, 's> {
    fn span(&self, span: syntax::Span) -> Span {
        Span { source: self.source, start: span.start as u32, end: span.end as u32 }
    }

    fn declare(&mut self, name: &'s str, variable: Local<Value>) -> Local<Value> {
        self.layout.name(variable, name);
        self.visible.insert(name, (variable, self.is_conditional));
        self.declared.push(name);
        variable
    }

    /// The variable that an assignment names, which declares it if it is not in scope.
    fn assigned(&mut self, name: &'s str) -> Local<Value> {
        self.visible.get(name).map(|it| it.0).unwrap_or_else(|| {
            let variable = self.layout.local();
            self.declare(name, variable)
        })
    }

    /// Builds one level further down, and says whether that level must check the stack.
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<(T, bool)> {
        (self.depth, self.nodes) = (self.depth + 1, self.nodes + 1);
        let node = if stack_is_low() { on_larger_stack(|| build(self)) } else { build(self) }?;
        self.depth -= 1;
        Ok((node, self.depth % LEVELS_PER_CHECK == LEVELS_PER_CHECK - 1))
    }

    fn block(&mut self, statements: &[Stmt<'s>]) -> Built<Block<'a>> {
        let (outer, mut nodes) = (self.declared.len(), Vec::new());
        for statement in statements {
            let before = self.nodes;
            let (node, is_deep) = self.nested(|this| this.statement(statement))?;
            let node = if is_deep { self.arena.node(Deep(node)) } else { node };
            nodes.push((node, self.nodes - before));
        }
        let nodes = Region::divide(&nodes, |run| {
            let block = Block { statements: self.arena.list(run), variables: &[] };
            self.arena.node(Outlined { block, region: Region::default() })
        });
        let ended = self.declared.drain(outer..).filter_map(|name| self.visible.remove(name));
        let emptied: Vec<_> = ended
            .filter(|&(_, may_be_unset)| !may_be_unset && !self.is_inspected)
            .map(|it| it.0)
            .collect();
        Ok(Block { statements: self.arena.list(nodes), variables: self.arena.list(emptied) })
    }

    fn statement(&mut self, statement: &Stmt<'s>) -> Built<&'a dyn Statement> {
        let (arena, span, profile) = (self.arena, self.span(statement.span), Default::default());
        let demand = |operation| Demand { span, operation, side: Side::Only };
        Ok(match statement.kind {
            StmtKind::Expr(&Expr { kind: ExprKind::Assign { name, value }, .. }) => {
                self.expression(value, AsStatement::Assignment(name))?
            }
            StmtKind::Expr(expr) => self.expression(expr, AsStatement::Effect)?,
            StmtKind::Return(Some(expr)) => self.expression(expr, AsStatement::Return)?,
            StmtKind::Return(None) => arena.node(Flow::Return(Value::Null)),
            StmtKind::Break => arena.node(Flow::Break),
            StmtKind::Continue => arena.node(Flow::Continue),
            StmtKind::Debugger => arena.node(Flow::Next),
            StmtKind::If { condition, then, otherwise } => {
                with_condition!(self, condition, demand("if"), |condition| {
                    arena.node(If {
                        condition,
                        then: self.block(then)?,
                        otherwise: self.block(otherwise)?,
                        profile,
                    })
                })
            }
            StmtKind::While { condition, body } => {
                with_condition!(self, condition, demand("while"), |condition| {
                    arena.node(While {
                        condition,
                        body: self.block(body)?,
                        profile,
                        repeat: Default::default(),
                    })
                })
            }
        })
    }

    fn operand(&mut self, expr: &Expr<'s>) -> Built<Operand<'a>> {
        Ok(match self.nested(|this| this.expression(expr, AsOperand))? {
            (Operand::Node(node), true) => Operand::Node(self.arena.node(Deep(node))),
            (operand, _) => operand,
        })
    }

    fn operands(&mut self, expr: &Expr, left: &Expr<'s>, right: &Expr<'s>) -> Built<Operands<'a>> {
        Ok(Operands {
            left: self.operand(left)?,
            right: self.operand(right)?,
            span: self.span(expr.span),
        })
    }

    fn expression<F: FromExpression<'a, 's>>(
        &mut self,
        expr: &Expr<'s>,
        from: F,
    ) -> Built<F::Node> {
        let arena = self.arena;
        macro_rules! fused {
            ($node:expr) => {{
                let node = $node;
                return Ok(from.wrap(self, node));
            }};
        }
        let operand = match expr.kind {
            ExprKind::Number(digits) => {
                Operand::Constant(Value::number(digits.parse().expect("it has only digits")))
            }
            ExprKind::String(text) => Operand::Constant(Value::Str(Text::intern(text)?)),
            ExprKind::Name(name) => match self.visible.get(name) {
                Some(&(variable, false)) => Operand::Variable(variable),
                Some(&(variable, true)) => Operand::Node(arena.node(ReadOrNull(variable))),
                None => Operand::Constant(Value::Function(Program::current().binding(name)?)),
            },
            ExprKind::Assign { name, value } => Operand::Node(
                arena.node(Assign { value: self.operand(value)?, variable: self.assigned(name) }),
            ),
            ExprKind::Binary { op, left, right } => match op {
                BinaryOp::Add => fused!(Add::new(self.operands(expr, left, right)?)),
                BinaryOp::Subtract => fused!(Subtract::new(self.operands(expr, left, right)?)),
                BinaryOp::Multiply => fused!(Multiply::new(self.operands(expr, left, right)?)),
                BinaryOp::Divide => fused!(Divide::new(self.operands(expr, left, right)?)),
                _ => {
                    let unused =
                        Demand { span: self.span(expr.span), operation: "", side: Side::Only };
                    with_condition!(self, expr, unused, |it| Operand::Node(arena.node(Boolean(it))))
                }
            },
            ExprKind::Call { callee, arguments } => match self.call(callee, arguments)? {
                call @ Call {
                    callee: Operand::Constant(Value::Function(binding)),
                    arguments: [],
                    ..
                } if binding.name.bytes() == b"new" => {
                    Operand::Node(arena.node(New { binding, site: Default::default(), call }))
                }
                call => fused!(call),
            },
            ExprKind::Property { object, key } => match (self.operand(object)?, self.operand(key)?)
            {
                (object, key) if let Some(text) = field_name(key) => {
                    let (name, site) = (Value::Str(text), PropertyRead::new(text));
                    fused!(ReadField { object, name, site })
                }
                (object, key) => Operand::Node(arena.node(Element { object, key, value: None })),
            },
            ExprKind::AssignProperty { object, key, value } => {
                match (self.operand(object)?, self.operand(key)?, self.operand(value)?) {
                    (object, key, value) if let Some(text) = field_name(key) => {
                        let (name, site) = (Value::Str(text), PropertyWrite::new(text));
                        fused!(WriteField { object, name, value, site })
                    }
                    (object, key, value) => {
                        Operand::Node(arena.node(Element { object, key, value: Some(value) }))
                    }
                }
            }
        };
        Ok(from.wrap_operand(self, operand))
    }

    fn call(&mut self, callee: &Expr<'s>, arguments: &[Expr<'s>]) -> Built<Call<'a>> {
        let (callee, room) = (self.operand(callee)?, self.layout.arguments(arguments.len()));
        let arguments = arguments.iter().map(|it| self.operand(it)).collect::<Built<Vec<_>>>()?;
        self.layout.release(room);
        Ok(Call { callee, arguments: self.arena.list(arguments), site: CallSite::new(room) })
    }

    fn comparison(&mut self, expr: &Expr<'s>, demand: Demand) -> Built<Test<'a>> {
        use BinaryOp::*;
        let ExprKind::Binary { op, left, right } = expr.kind else {
            return Ok(Test::Other(Truth(self.operand(expr)?, demand)));
        };
        Ok(match op {
            Less | GreaterOrEqual => {
                Test::Less(self::Less::new(self.operands(expr, left, right)?, op != Less))
            }
            LessOrEqual | Greater => Test::LessOrEqual(self::LessOrEqual::new(
                self.operands(expr, left, right)?,
                op == Greater,
            )),
            Equal | NotEqual => {
                Test::Equal(self::Equal::new(self.operands(expr, left, right)?, op == NotEqual))
            }
            And | Or => {
                let (span, deciding) = (self.span(expr.span), op == Or);
                let demand =
                    |side| Demand { span, operation: if deciding { "||" } else { "&&" }, side };
                let left = self.condition(left, demand(Side::Left))?;
                let outer = std::mem::replace(&mut self.is_conditional, true);
                let right = self.condition(right, demand(Side::Right(!deciding)))?;
                self.is_conditional = outer;
                Test::Logical(Logical { left, right, deciding, profile: Default::default() })
            }
            Add | Subtract | Multiply | Divide => Test::Other(Truth(self.operand(expr)?, demand)),
        })
    }

    fn condition(&mut self, expr: &Expr<'s>, demand: Demand) -> Built<&'a dyn Condition> {
        let arena = self.arena;
        let build = |this: &mut Self| {
            Ok(with_condition!(this, expr, demand, |it| arena.node(it) as &dyn Condition))
        };
        let (node, is_deep) = self.nested(build)?;
        Ok(if is_deep { arena.node(Deep(node)) } else { node })
    }
}
