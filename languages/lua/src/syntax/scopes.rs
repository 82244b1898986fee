//! Lua's rules for names: globals, attributes, `...`, and how many a function may have.

use bumpalo::Bump;
use lagotto::support::scopes::{Meaning, Resolver};

use super::{Attribute, Block, Expr, Failure, Function, Line, LocalId, Parsing};

const MAX_LOCALS: usize = 200;
const MAX_UPVALUES: u8 = 255;
const ENVIRONMENT: &[u8] = b"_ENV";

/// Its constants are literals.
pub(super) type Names<'a> = Resolver<'a, Attribute, Expr<'a>>;

pub(super) struct Scopes<'a> {
    arena: &'a Bump,
    pub names: Names<'a>,
    /// The open ones, as far as they are known.
    functions: Vec<Function<'a>>,
}

impl<'a> Scopes<'a> {
    /// Starts inside a main chunk.
    pub fn new(arena: &'a Bump) -> Self {
        let functions = vec![Function { is_vararg: true, ..Function::default() }];
        Scopes { arena, names: Resolver::new(&[ENVIRONMENT], MAX_UPVALUES), functions }
    }

    pub fn enter_function(&mut self, first_line: Line) {
        self.names.enter_function();
        self.functions.push(Function { first_line, ..Function::default() });
    }

    pub fn end_parameters(&mut self, is_vararg: bool) {
        self.function().parameter_count = self.activate().len();
        self.function().is_vararg = is_vararg;
    }

    pub fn leave_function(&mut self, body: Block<'a>, last_line: Line) -> &'a Function<'a> {
        let variables = self.names.leave_function();
        let locals = self.arena.alloc_slice_copy(&variables.locals);
        let upvalues = self.arena.alloc_slice_copy(&variables.upvalues);
        let known = self.functions.pop().expect("a function is open");
        self.arena.alloc(Function { locals, upvalues, body, last_line, ..known })
    }

    /// Declares a name, which stays out of scope until `activate`.
    pub fn declare(&mut self, name: &'a [u8]) -> Parsing {
        if self.names.declared_count() == MAX_LOCALS {
            return Err(too_many(self.function(), "local variables", MAX_LOCALS));
        }
        self.names.declare(name);
        Ok(())
    }

    /// Gives an attribute to the name that was declared last.
    pub fn set_attribute(&mut self, name: &[u8]) -> Parsing {
        let list = self.names.pending();
        let closes = list.iter().any(|binding| binding.attribute == Some(Attribute::Close));
        list[list.len() - 1].attribute = Some(match name {
            b"const" => Attribute::Const,
            b"close" if !closes => Attribute::Close,
            b"close" => reject!("multiple to-be-closed variables in local list"),
            _ => reject!("unknown attribute '{}'", name.escape_ascii()),
        });
        Ok(())
    }

    /// Brings the names just declared into scope.
    pub fn activate(&mut self) -> &'a [LocalId] {
        self.arena.alloc_slice_fill_iter(self.names.activate(None))
    }

    /// Like `activate`, but a constant at the end of the list takes a literal out of `values`.
    pub fn activate_with(&mut self, values: &mut &'a [Expr<'a>]) -> &'a [LocalId] {
        let list = self.names.pending();
        let is_folded = values.len() == list.len()
            && values.last().is_some_and(Expr::is_literal)
            && list[list.len() - 1].attribute == Some(Attribute::Const);
        let constant = if is_folded { values.split_off_last().copied() } else { None };
        self.arena.alloc_slice_fill_iter(self.names.activate(constant))
    }

    pub fn varargs(&mut self, line: Line) -> Parsing<Expr<'a>> {
        if !self.function().is_vararg {
            return Err(Failure::at(line, "cannot use '...' outside a vararg function", b"'...'"));
        }
        self.function().uses_varargs = true;
        Ok(Expr::Varargs)
    }

    pub fn read(&mut self, name: &'a [u8], line: Line) -> Parsing<Expr<'a>> {
        match self.names.resolve(name) {
            Ok(Some(Meaning::Variable(variable))) => Ok(Expr::Variable(variable)),
            Ok(Some(Meaning::Constant(literal))) => Ok(literal),
            Ok(None) => {
                let environment = self.arena.alloc(self.read(ENVIRONMENT, line)?);
                Ok(Expr::Global { environment, name, line })
            }
            Err(full) => Err(too_many(&self.functions[full.0], "upvalues", MAX_UPVALUES.into())),
        }
    }

    pub fn write(&mut self, name: &'a [u8], line: Line) -> Parsing<Expr<'a>> {
        match self.names.assign(name) {
            Some(_) => reject!("attempt to assign to const variable '{}'", name.escape_ascii()),
            None => self.read(name, line),
        }
    }

    fn function(&mut self) -> &mut Function<'a> {
        self.functions.last_mut().expect("a function is open")
    }
}

fn too_many(function: &Function, what: &str, limit: usize) -> Failure {
    let line = function.first_line;
    let place = if line == 0 { "main function" } else { &format!("function at line {line}") };
    Failure::Near(format!("too many {what} (limit is {limit}) in {place}"))
}
