//! What the grammar's actions share. Lists grow on stacks here and move to the arena when they are
//! complete, so the parser's own stack holds only where they start.

use bumpalo::Bump;

use super::labels::{BlockStart, Labels};
use super::lexer::{Lookahead, Token};
use super::operators::Operators;
use super::scopes::Scopes;
use super::{Block, Expr, Failure, Field, Function, Guarded, Line, Parsing, Stmt, StmtKind, take};

/// How many blocks, brackets and operators may be open at once.
const MAX_DEPTH: usize = 200;
/// The longest list of values that PUC Lua has registers for.
const MAX_VALUES: usize = 254;

pub(super) struct Builder<'a, 'p> {
    pub arena: &'a Bump,
    pub scopes: Scopes<'a>,
    pub operators: Operators<'a>,
    pub lists: Lists<'a>,
    lookahead: Lookahead<'a, 'p>,
    labels: Labels<'a>,
}

/// The stacks, each of which holds what all the open constructs have so far.
#[derive(Default)]
pub(super) struct Lists<'a> {
    pub fields: Vec<Field<'a>>,
    pub branches: Vec<Guarded<'a>>,
    pub values: Vec<Expr<'a>>,
    statements: Vec<Stmt<'a>>,
    /// Each open block, with where it starts in `statements`.
    blocks: Vec<(BlockStart, usize)>,
    /// The first token of each construct that waits for its closing token.
    openers: Vec<(Token<'a>, Line)>,
    outer_labels: Vec<Labels<'a>>,
}

impl<'a, 'p> Builder<'a, 'p> {
    pub fn new(arena: &'a Bump, lookahead: Lookahead<'a, 'p>) -> Self {
        let (scopes, operators) = (Scopes::new(arena), Operators::new(arena));
        let (lists, labels) = Default::default();
        Builder { arena, scopes, operators, lists, lookahead, labels }
    }

    pub fn open(&mut self, opener: Token<'a>, line: Line) -> Parsing<Line> {
        self.lists.openers.push((opener, line));
        self.check_depth(0).map(|()| line)
    }

    pub fn close(&mut self) {
        self.lists.openers.pop();
    }

    pub fn check_depth(&self, extra: usize) -> Parsing {
        if self.lists.openers.len() + self.operators.depth() + extra >= MAX_DEPTH {
            reject!("C stack overflow");
        }
        Ok(())
    }

    /// The error for the lack of one of the terminals `expected`, on `line`.
    pub fn missing(&self, expected: &[String], line: Line) -> Failure {
        let names = expected.iter().map(|terminal| match terminal.trim_matches('"') {
            class @ ("<name>" | "<eof>") => class.to_owned(),
            text => format!("'{text}'"),
        });
        let names = names.collect::<Vec<_>>().join(" or ");
        let (opener, first_line) = self.lists.openers.last().copied().unwrap_or((Token::Eof, line));
        let opener = match (opener, names.as_str()) {
            (Token::OpenParen, "')'") => "(",
            (Token::OpenBrace, "'}'") => "{",
            (Token::Repeat, "'until'") => "repeat",
            (Token::Do, "'end'") => "do",
            (Token::For, "'end'") => "for",
            (Token::Function, "'end'") => "function",
            (Token::If, "'end'") => "if",
            (Token::While, "'end'") => "while",
            _ => "",
        };
        if opener.is_empty() || first_line == line {
            return Failure::Near(format!("{names} expected"));
        }
        Failure::Near(format!("{names} expected (to close '{opener}' at line {first_line})"))
    }

    pub fn enter_function(&mut self, line: Line, is_method: bool) -> Parsing {
        self.lists.outer_labels.push(std::mem::take(&mut self.labels));
        self.scopes.enter_function(line);
        if is_method {
            self.scopes.declare(b"self")?;
        }
        self.open(Token::Function, line).map(drop)
    }

    pub fn leave_function(&mut self, body: Block<'a>, end: Line) -> Parsing<&'a Function<'a>> {
        let outer = self.lists.outer_labels.pop().unwrap_or_default();
        std::mem::replace(&mut self.labels, outer).finish()?;
        Ok(self.scopes.leave_function(body, end))
    }

    pub fn enter_block(&mut self) {
        let start = self.labels.enter_block(self.scopes.names.level());
        self.lists.blocks.push((start, self.lists.statements.len()));
    }

    /// Where a statement or a value could start, a token must do that or end the block.
    pub fn check_block_end(&self) -> Parsing {
        let ends_block = self.lookahead.get().ends_block();
        if ends_block { Ok(()) } else { Err(Failure::near("unexpected symbol")) }
    }

    pub fn leave_block(&mut self) -> Block<'a> {
        let (start, first_statement) = self.lists.blocks.pop().expect("a block is open");
        self.scopes.names.forget(start.level);
        let statements = take(self.arena, &mut self.lists.statements, first_statement);
        Block { statements, labels: self.labels.leave_block(self.arena, start) }
    }

    pub fn add(&mut self, line: Line, kind: StmtKind<'a>) {
        self.lists.statements.push(Stmt { kind, line });
    }

    pub fn add_local(&mut self, line: Line, mut values: &'a [Expr<'a>]) {
        let locals = self.scopes.activate_with(&mut values);
        if !locals.is_empty() {
            self.add(line, StmtKind::Local { locals, values });
        }
    }

    /// Assigns to the values from `start`. The stores count as being on the line `end`.
    pub fn add_assignment(&mut self, line: Line, start: usize, values: &'a [Expr<'a>], end: Line) {
        let targets = take(self.arena, &mut self.lists.values, start);
        for target in targets.iter_mut() {
            if let Expr::Global { line, .. } | Expr::Index { line, .. } = target {
                *line = end;
            }
        }
        self.add(line, StmtKind::Assign { targets, values });
    }

    pub fn add_goto(&mut self, line: Line, name: &'a [u8], name_line: Line) {
        let target = &*self.arena.alloc(std::sync::OnceLock::new());
        self.labels.jump(name, name_line, self.scopes.names.level(), target);
        self.add(line, StmtKind::Goto(target));
    }

    pub fn add_break(&mut self, line: Line) {
        use Token::{For, Function, Repeat, While};
        let mut openers = self.lists.openers.iter().map(|opener| opener.0);
        match openers.rfind(|opener| matches!(opener, For | Repeat | While | Function)) {
            // No label has this name, so the end of the function reports it.
            Some(Function) | None => self.add_goto(line, b"break", line),
            Some(_) => self.add(line, StmtKind::Break),
        }
    }

    /// Adds a label, or an empty statement. Labels that only such statements part from the end of
    /// their block are outside the scope of its locals.
    pub fn add_void(&mut self, label: Option<(&'a [u8], Line)>) -> Parsing {
        let &(block, first_statement) = self.lists.blocks.last().expect("a block is open");
        if let Some((name, line)) = label {
            self.labels.define(name, line, self.lists.statements.len() - first_statement);
        }
        let level = match self.lookahead.get() {
            Token::Semicolon | Token::Colons => return Ok(()),
            Token::Else | Token::Elseif | Token::End | Token::Eof => block.level,
            _ => self.scopes.names.level(),
        };
        self.labels.settle(block, level, &self.scopes.names)
    }

    /// Starts a list with `first`, and returns its place.
    pub fn start_values(&mut self, first: Expr<'a>) -> usize {
        self.lists.values.push(first);
        self.lists.values.len() - 1
    }

    pub fn finish_values(&mut self, start: usize, last: Expr<'a>) -> Parsing<&'a [Expr<'a>]> {
        self.lists.values.push(last);
        if self.lists.values.len() - start > MAX_VALUES {
            return Err(Failure::near("function or expression needs too many registers"));
        }
        Ok(take(self.arena, &mut self.lists.values, start))
    }

    pub fn single(&self, value: Expr<'a>) -> &'a [Expr<'a>] {
        std::slice::from_ref(self.arena.alloc(value))
    }

    pub fn index(&self, object: Expr<'a>, key: Expr<'a>, line: Line) -> Expr<'a> {
        Expr::Index { object: self.arena.alloc(object), key: self.arena.alloc(key), line }
    }

    pub fn add_keyed_field(&mut self, key: Expr<'a>, value: Expr<'a>, line: Line) {
        let (key, value) = (self.arena.alloc(key), self.arena.alloc(value));
        self.lists.fields.push(Field::Keyed { key, value, line });
    }
}
