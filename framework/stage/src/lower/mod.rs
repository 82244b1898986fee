//! Lowers a function's [`Source`] to a [`Template`].
//!
//! Types flow up from the sites, and coercions are found again where a type is expected. rustc has
//! already accepted the code, so whatever does not fit is a form that staging lacks, and an error.
//!
//! Registers have no address. A reference to a variable, like a closure, exists only while
//! lowering, and a function that is given one is expanded in its caller. A boundary borrows a copy.

mod call;
mod control;
mod operator;
mod pattern;
mod place;
mod splice;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use lagotto_ir::{BinaryOp, UnaryOp};

use self::place::Place;
use crate::liveness::Liveness;
use crate::syntax::{Constant, Expr, Literal, Site, Source};
use crate::types::Field;
use crate::{
    Body, Function, Instruction, Library, Operand, Register, Shape, Split, StageError, Template, Ty,
};

/// Why an expression gave no value.
enum Stop {
    /// Control does not go on from here.
    Diverged,
    Error(StageError),
}

type Lowered<T = Place> = Result<T, Stop>;

/// A position that jumps can name before it is known.
#[derive(Clone, Copy)]
struct Mark(usize);

/// Where several paths bring a value of one type.
struct Sink {
    mark: Mark,
    ty: Option<Ty>,
    registers: Option<Vec<Operand>>,
    /// Set if the paths bring references to variables; the registers then hold a copy of the target.
    referent: Option<Ty>,
}

/// One function's variables. Closures share it with the function they are written in.
struct Scope {
    function: Arc<Function>,
    locals: RefCell<Vec<Option<Place>>>,
}

impl Scope {
    fn new(function: Arc<Function>) -> Rc<Scope> {
        let scope = Scope { function, locals: RefCell::default() };
        scope.locals.replace(vec![None; scope.source().locals]);
        Rc::new(scope)
    }

    fn source(&self) -> &Source {
        match &self.function.body {
            Body::Staged(source) => source,
            _ => unreachable!("only staged functions are lowered"),
        }
    }
}

/// What `break`, `continue` and `return` mean in the body being lowered.
struct Exits {
    /// By number: where to continue, and where to break to.
    loops: Vec<(usize, Mark, Sink)>,
    /// `None` in the template's own function.
    result: Option<Sink>,
}

struct Lowering<'l> {
    library: &'l mut Library,
    code: Vec<Instruction>,
    lines: Vec<u32>,
    splits: Vec<Split>,
    /// Each mark's position, and whether anything jumps to it.
    marks: Vec<(usize, bool)>,
    scope: Rc<Scope>,
    exits: Exits,
    line: u32,
    /// How many functions and closures are being expanded, and the line of the outermost call.
    expansion: (u32, u32),
}

pub fn template(function: Arc<Function>, library: &mut Library) -> Result<Template, StageError> {
    let mut lowering = Lowering {
        library,
        code: Vec::new(),
        lines: Vec::new(),
        splits: Vec::new(),
        marks: Vec::new(),
        scope: Scope::new(function.clone()),
        exits: Exits { loops: Vec::new(), result: None },
        line: function.line,
        expansion: (0, 0),
    };
    if let Err(Stop::Error(error)) = lowering.whole_function() {
        return Err(error);
    }
    lowering.emit(Instruction::Unreachable);
    let Lowering { mut code, lines, mut splits, marks, .. } = lowering;
    for instruction in &mut code {
        use Instruction::{Branch, Jump, Loop};
        if let Jump(mark) | Branch { otherwise: mark, .. } | Loop { end: mark, .. } = instruction {
            *mark = marks[*mark].0;
        }
    }
    spread_keys(&code, &mut splits);
    Ok(Template { function, liveness: Liveness::new(&code), code, lines, splits })
}

/// What a merge point's key is computed from must stay constant too.
fn spread_keys(code: &[Instruction], splits: &mut [Split]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for instruction in code.iter().rev() {
            let sources = match *instruction {
                Instruction::Loop { ref keys, .. } => keys.to_vec(),
                Instruction::Move { to, .. }
                | Instruction::Unary { to, .. }
                | Instruction::Binary { to, .. }
                    if splits[to] == Split::Always =>
                {
                    instruction.inputs()
                }
                _ => continue,
            };
            for source in sources {
                if let Operand::Register(register) = source {
                    changed |=
                        std::mem::replace(&mut splits[register], Split::Always) != Split::Always;
                }
            }
        }
    }
}

fn mark_splits(ty: Ty, splits: &mut [Split]) {
    let mut in_turn = |mut start: usize, parts: &mut dyn Iterator<Item = Ty>| {
        for part in parts {
            mark_splits(part, &mut splits[start..]);
            start += part.words();
        }
    };
    let own = match ty.shape() {
        Shape::Bool => Split::Briefly,
        Shape::Label => Split::Always,
        Shape::Enum(it) => {
            it.variants
                .iter()
                .for_each(|it| in_turn(1, &mut it.fields.iter().map(|it| Ty::new(it.ty))));
            Split::Briefly
        }
        _ => return in_turn(0, &mut ty.parts().into_iter().map(|(_, part)| part)),
    };
    splits[0] = splits[0].max(own);
}

fn registers(first: Register, count: usize) -> Vec<Operand> {
    (first..first + count).map(Operand::Register).collect()
}

fn constant_words(constant: &Constant) -> Vec<Operand> {
    let mut words: Vec<Operand> = constant.words.iter().copied().map(Operand::Const).collect();
    constant.ty.for_each_pointer(&constant.words, &mut |at| {
        words[at] = Operand::Pointer(constant.words[at])
    });
    words
}

/// A type's or a function's path without its generic arguments.
fn plain_path(path: &str) -> String {
    let mut depth = 0;
    let outside = |&letter: &char| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        depth <= 0 && letter != '>'
    };
    path.replace("->", "").chars().filter(outside).collect::<String>().replace("::::", "::")
}

impl Lowering<'_> {
    fn whole_function(&mut self) -> Lowered<()> {
        let scope = self.scope.clone();
        let types = scope.function.parameters.iter().flatten();
        let arguments: Vec<Place> = types.map(|&ty| Place::value(ty, self.fresh(ty))).collect();
        let result = self.body(scope.source().parameters, arguments, scope.source().body)?;
        self.leave(result)
    }

    fn error<T>(&self, problem: impl std::fmt::Display) -> Lowered<T> {
        let function = &self.scope.function;
        let (file, line, problem) = (function.file, self.line, problem.to_string());
        Err(Stop::Error(StageError { function: function.to_string(), file, line, problem }))
    }

    fn emit(&mut self, instruction: Instruction) {
        self.code.push(instruction);
        self.lines.push(if self.expansion.0 == 0 { self.line } else { self.expansion.1 });
    }

    fn allocate(&mut self, count: usize) -> Register {
        self.splits.resize(self.splits.len() + count, Split::No);
        self.splits.len() - count
    }

    fn allocate_for(&mut self, ty: Ty) -> Register {
        let first = self.allocate(ty.words());
        mark_splits(ty, &mut self.splits[first..]);
        first
    }

    fn fresh(&mut self, ty: Ty) -> Vec<Operand> {
        registers(self.allocate_for(ty), ty.words())
    }

    fn copy(&mut self, to: &[Operand], from: &[Operand]) {
        for (&to, &from) in to.iter().zip(from) {
            let Operand::Register(to) = to else { unreachable!("a variable is in registers") };
            self.emit(Instruction::Move { to, from });
        }
    }

    fn compute(&mut self, instruction: impl FnOnce(Register) -> Instruction) -> Operand {
        let to = self.allocate(1);
        self.emit(instruction(to));
        Operand::Register(to)
    }

    fn unary(&mut self, op: UnaryOp, operand: Operand) -> Operand {
        self.compute(|to| Instruction::Unary { to, op, operand })
    }

    fn binary(&mut self, op: BinaryOp, left: Operand, right: Operand) -> Operand {
        self.compute(|to| Instruction::Binary { to, op, left, right })
    }

    fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        self.compute(|to| Instruction::Select { to, condition, then, otherwise })
    }

    fn site_type(&self, site: usize) -> Ty {
        match self.scope.source().sites[site] {
            Site::Type(ty) | Site::Constructor(ty, _) | Site::Residual(ty, _) => ty,
            _ => unreachable!("the site has a type"),
        }
    }

    fn expression(&mut self, expr: &'static Expr) -> Lowered {
        Ok(match *expr {
            Expr::Unit => Place::unit(),
            Expr::Constant(site) => match &self.scope.source().sites[site] {
                // A table stays in memory, where any index can read it.
                Site::Constant(it) if matches!(it.ty.shape(), Shape::Array(..)) => {
                    Place::memory(it.ty, &[Operand::Pointer(it.memory.as_ptr() as u64)])
                }
                Site::Constant(constant) => Place::value(constant.ty, constant_words(constant)),
                _ => unreachable!("the site is a constant"),
            },
            Expr::Local(local) => match self.scope.locals.borrow()[local].clone() {
                Some(place) => place,
                None => return self.error("a variable is used before its type is known"),
            },
            Expr::Field(base, name) => {
                let base = self.expression(base)?;
                self.field(base, name)?
            }
            Expr::Index(base, index, fail) => {
                let base = self.expression(base)?;
                let index = self.words(index, Ty::of::<usize>())?[0];
                self.index(base, index, fail)?
            }
            Expr::Deref(pointer) => {
                let pointer = self.expression(pointer)?;
                self.dereference(pointer)?
            }
            Expr::Borrow(place) => self.expression(place)?.borrow(),
            Expr::Negate(operand) => self.negate(operand)?,
            Expr::Not(operand) => self.not(operand)?,
            Expr::Binary(operator, left, right, fail) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.operate(operator, left, right, fail)?
            }
            Expr::Cast(site, operand) => {
                let operand = self.value(operand)?;
                self.cast(operand, self.site_type(site))?
            }
            Expr::Coerce(site, value) => {
                let value = self.expression(value)?;
                self.coerce(value, self.site_type(site))?
            }
            Expr::Assign(target, value) => {
                let value = self.value(value)?;
                match *target {
                    Expr::Local(local) if self.scope.locals.borrow()[local].is_none() => {
                        let variable = self.variable(value)?;
                        self.scope.locals.borrow_mut()[local] = Some(variable);
                    }
                    _ => {
                        let target = self.expression(target)?;
                        self.assign(target, value)?;
                    }
                }
                Place::unit()
            }
            Expr::Update(operator, target, right, fail) => {
                let (right, target) = (self.value(right)?, self.expression(target)?);
                let result = self.operate(operator, target.clone(), right, fail)?;
                self.assign(target, result)?;
                Place::unit()
            }
            Expr::Aggregate(site, items) => {
                let ty = self.site_type(site);
                let parts =
                    items.iter().zip(ty.parts()).map(|(item, (_, part))| self.typed(item, part));
                let parts = parts.collect::<Lowered<_>>()?;
                self.build(ty, None, parts)?
            }
            Expr::Repeat(site, item) => {
                let ty = self.site_type(site);
                let Shape::Array(element, length) = *ty.shape() else {
                    unreachable!("it is an array")
                };
                Place::value(ty, self.words(item, Ty::new(element))?.repeat(length))
            }
            Expr::Construct(site, arguments) => self.construct(site, arguments)?,
            Expr::Struct(site, literal) => self.struct_literal(self.site_type(site), literal)?,
            Expr::Call(site, arguments, line) => self.call(site, arguments, line, false)?,
            Expr::Method(site, arguments, line) => self.call(site, arguments, line, true)?,
            Expr::Unsize(site, reference) => self.unsize(site, reference)?,
            Expr::Outside(site, captures, line) => self.outside(site, captures, line)?,
            Expr::Closure(parameters, body) => Place::Closure(parameters, body, self.scope.clone()),
            Expr::CallClosure(local, arguments) => self.call_closure(local, arguments)?,
            _ => self.control(expr)?,
        })
    }

    /// The expression's value now, which later assignments do not change.
    fn value(&mut self, expr: &'static Expr) -> Lowered {
        let place = self.expression(expr)?;
        self.snapshot(place)
    }

    fn words(&mut self, expr: &'static Expr, ty: Ty) -> Lowered<Vec<Operand>> {
        let value = self.typed(expr, ty)?;
        self.read(value)
    }

    fn typed(&mut self, expr: &'static Expr, ty: Ty) -> Lowered {
        let place = self.expression(expr)?;
        self.coerce(place, ty)
    }

    /// The tag, if any, and the fields of the struct `ty` or of its variant `name`.
    fn variant(&self, ty: Ty, name: &str) -> Lowered<(Option<u64>, &'static [Field])> {
        match *ty.shape() {
            Shape::Struct(fields) => Ok((None, fields)),
            Shape::Enum(it)
                if let Some(variant) = it.variants.iter().find(|it| it.name == name) =>
            {
                Ok((Some(variant.tag), variant.fields))
            }
            _ => self.error(format!("`{name}` is not a variant of `{ty}` by that name")),
        }
    }

    fn assemble(ty: Ty, tag: Option<u64>, fields: Vec<Operand>) -> Place {
        let mut words: Vec<Operand> = tag.map(Operand::Const).into_iter().chain(fields).collect();
        words.resize(ty.words(), Operand::Const(0));
        Place::value(ty, words)
    }

    fn build(&mut self, ty: Ty, tag: Option<u64>, parts: Vec<Place>) -> Lowered {
        if matches!(ty.shape(), Shape::Struct(_)) && !parts.iter().all(Place::has_words) {
            return Ok(Place::Parts(ty, parts));
        }
        Ok(Self::assemble(ty, tag, self.read(Place::Parts(ty, parts))?))
    }

    fn construct(&mut self, site: usize, arguments: &'static [Expr]) -> Lowered {
        let Site::Constructor(ty, path) = self.scope.source().sites[site] else {
            unreachable!("the site is a constructor")
        };
        let path = plain_path(path.trim_end_matches("::{{constructor}}"));
        let Some(name) = path.strip_prefix(&plain_path(&ty.to_string())) else {
            return self.error(format!(
                "`{path}` is spelled like a constructor; give it a lower-case name"
            ));
        };
        if let Shape::Label = ty.shape() {
            return Ok(Place::value(ty, self.words(&arguments[0], Ty::of::<u32>())?));
        }
        let (tag, fields) = self.variant(ty, name.trim_start_matches(':'))?;
        let parts =
            arguments.iter().zip(fields).map(|(it, field)| self.typed(it, Ty::new(field.ty)));
        let parts = parts.collect::<Lowered<_>>()?;
        self.build(ty, tag, parts)
    }

    fn struct_literal(&mut self, ty: Ty, literal: &'static Literal) -> Lowered {
        let (tag, fields) = self.variant(ty, literal.name)?;
        let mut values = vec![None; fields.len()];
        for (name, value) in literal.fields {
            let index = self.field_index(ty, fields, name)?;
            values[index] = Some(self.typed(value, Ty::new(fields[index].ty))?);
        }
        if let Some(rest) = literal.rest {
            let rest = self.expression(rest)?;
            for (index, value) in values.iter_mut().enumerate().filter(|(_, it)| it.is_none()) {
                let field = self.part(&rest, index);
                *value = Some(self.snapshot(field)?);
            }
        }
        self.build(ty, tag, values.into_iter().flatten().collect())
    }

    fn field_index(&self, ty: Ty, fields: &[Field], name: &str) -> Lowered<usize> {
        let index = fields.iter().position(|it| it.name == name);
        index.map_or_else(|| self.error(format!("`{ty}` has no field `{name}`")), Ok)
    }
}
