//! Blocks: their scopes, labels and variables to close.

use lagotto::{Label, Region};

use super::{Builder, Built};
use crate::event::Event;
use crate::hooks::Stop;
use crate::nodes::statements::{Block, Closer, Closing, Labelled, Outlined, Skippable};
use crate::nodes::{Deep, Statement};
use crate::place::{Kind, Role, Subject};
use crate::syntax::{self, Attribute, Expr, Guarded, LocalId, StmtKind, Variable};

type Source<'s> = syntax::Block<'s>;

/// The end of a `repeat`, which is in the scope of its block.
type Until<'s> = Option<&'s Guarded<'s>>;

/// A statement, with where a hook stops before it and the number of its nodes.
pub type Step<'a> = ((&'a dyn Statement, Stop), usize);

impl<'a, 's> Builder<'a, '_, 's> {
    /// A block with a scope of its own.
    pub(super) fn block(&mut self, block: Source<'s>, until: Until<'s>) -> Built<Block<'a>> {
        self.scoped(|this| this.statements(block, until))
    }

    /// The variables that `build` declares go out of scope at the end of its block.
    pub(super) fn scoped(
        &mut self,
        build: impl FnOnce(&mut Self) -> Built<Block<'a>>,
    ) -> Built<Block<'a>> {
        let (used, scope) = (self.used, self.scope);
        let block = build(self)?;
        self.scope = scope;
        Ok(Block { variables: self.release(used), ..block })
    }

    pub(super) fn statements(&mut self, block: Source<'s>, until: Until<'s>) -> Built<Block<'a>> {
        // A label at the end is outside the scope of every variable, unless `until` follows.
        let end = block.statements.len() + usize::from(until.is_some());
        let (inner, last) =
            block.labels.split_at(block.labels.partition_point(|it| it.position < end));
        let built = self.rest(Source { labels: inner, ..block }, 0, until)?;
        Ok(match last {
            [] => built,
            _ => self.alone(self.arena.node(Skippable { block: built, labels: self.labels(last) })),
        })
    }

    /// The statements from the one at `start` on.
    fn rest(&mut self, block: Source<'s>, start: usize, until: Until<'s>) -> Built<Block<'a>> {
        let (mut segments, mut steps) = (Vec::new(), Vec::new());
        for position in start..=block.statements.len() {
            while block.labels.get(segments.len()).is_some_and(|it| it.position == position) {
                segments.push(self.assemble(&std::mem::take(&mut steps)));
            }
            let Some(statement) = block.statements.get(position) else {
                if let Some(until) = until {
                    steps.push(self.step(until.line, |this| this.until(until))?);
                }
                break;
            };
            let line = match statement.kind {
                StmtKind::Do(_) | StmtKind::Repeat(_) => 0,
                StmtKind::If { branches: [first, ..], .. } | StmtKind::While(first) => first.line,
                StmtKind::LocalFunction { function, .. } => function.last_line,
                _ => statement.line,
            };
            steps.push(self.step(line, |this| this.statement(statement))?);
            if let Some(id) = self.variable_to_close(statement) {
                let labels = &block.labels[segments.len()..];
                let scope =
                    |this: &mut Self| this.rest(Source { labels, ..block }, position + 1, until);
                steps.push(self.step(0, |this| this.closing(id, statement.line, scope))?);
                break;
            }
        }
        let (last, labels) = (self.assemble(&steps), self.labels(&block.labels[..segments.len()]));
        if segments.is_empty() {
            return Ok(last);
        }
        segments.push(last);
        let segments = self.arena.list(segments);
        Ok(self.alone(self.arena.node(Labelled { segments, labels, repeat: Default::default() })))
    }

    pub(super) fn step(
        &mut self,
        line: syntax::Line,
        build: impl FnOnce(&mut Self) -> Built<&'a dyn Statement>,
    ) -> Built<Step<'a>> {
        let (stop, before) = (self.stop(line), self.nodes);
        self.lines.extend((line != 0).then_some(line));
        let (node, is_deep) = self.nested(build)?;
        let node = if is_deep { self.arena.node(Deep(node)) } else { node };
        Ok(((node, stop), self.nodes - before))
    }

    fn labels(&self, labels: &[syntax::Label]) -> &'a [Label] {
        self.arena.list(labels.iter().map(|it| Label(it.id.0)))
    }

    pub(super) fn assemble(&self, steps: &[Step<'a>]) -> Block<'a> {
        self.plain_block(&Region::divide(steps, |run| {
            let outlined = Outlined { block: self.plain_block(&run), region: Region::default() };
            (self.arena.node(outlined), self.stop(0))
        }))
    }

    fn alone(&self, statement: &'a dyn Statement) -> Block<'a> {
        self.plain_block(&[(statement, self.stop(0))])
    }

    pub(super) fn plain_block(&self, steps: &[(&'a dyn Statement, Stop)]) -> Block<'a> {
        Block {
            statements: self.arena.list(steps.iter().map(|it| it.0)),
            stops: self.arena.list(steps.iter().map(|it| it.1)),
            variables: &[],
            lua: self.context.lua,
            scrubber: Default::default(),
        }
    }

    fn variable_to_close(&self, statement: &syntax::Stmt) -> Option<LocalId> {
        let StmtKind::Local { locals, .. } = statement.kind else { return None };
        let attribute = |id: LocalId| self.function.locals[id.0 as usize].attribute;
        locals.iter().copied().find(|&id| attribute(id) == Some(Attribute::Close))
    }

    pub(super) fn closer(&self, line: syntax::Line, name: lagotto::Gc<lagotto::Text>) -> Closer {
        let variable = Subject { kind: Kind::Local, name: Some(name) };
        Closer(self.site(line, Role::Event(Event::Close), [variable; 2]))
    }

    fn closing(
        &mut self,
        id: LocalId,
        line: syntax::Line,
        scope: impl FnOnce(&mut Self) -> Built<Block<'a>>,
    ) -> Built<&'a dyn Statement> {
        let closer = self.closer(line, self.binding(id).1);
        let variable = self.operand(&Expr::Variable(Variable::Local(id)))?;
        let outer = std::mem::replace(&mut self.must_close, true);
        let body = scope(self)?;
        self.must_close = outer;
        Ok(self.arena.node(Closing { variable, body, closer }))
    }
}
