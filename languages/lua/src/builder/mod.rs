//! From a syntax tree to nodes: lays out frames, and fuses statements with their expressions.

mod blocks;
mod conditions;
mod constructors;
mod expressions;
mod statements;

use lagotto::{
    Arena, Blueprint, Function, Gc, Layout, Local, Region, Stage, Text, Thrown, Unit,
    on_larger_stack, stack_is_low,
};

use crate::chunk::{Chunk, Functions, Syntax};
use crate::function::{Declaration, Prototype};
use crate::hooks::Stop;
use crate::nodes::statements::Body;
use crate::nodes::variables::{Binding, Captured, SetLocal, Surplus};
use crate::nodes::{Operand, Site, Statement};
use crate::place::{Origin, Place, Role, Scope, Subject};
use crate::state::State;
use crate::syntax::{self, Line, LocalId, Variable};
use crate::value::{Made, Value};

/// How many levels of a tree lie between two checks of the stack.
const LEVELS_PER_CHECK: usize = 24;

/// The closure, and a metamethod's three operands.
const SCRATCH_ARGUMENTS: usize = 4;

type Upvalues = Vec<Gc<Declaration>>;
type Built<T> = Result<T, Thrown>;

/// What the functions of one chunk share while they are built.
#[derive(Clone, Copy)]
struct Context<'a, 'c, 's> {
    arena: Arena<'a>,
    lua: Gc<State>,
    chunk: Gc<Chunk>,
    syntax: Gc<Syntax>,
    functions: &'c Functions<'s>,
}

struct Builder<'a, 'c, 's> {
    context: Context<'a, 'c, 's>,
    arena: Arena<'a>,
    function: &'s syntax::Function<'s>,
    layout: Layout<Value>,
    origin: Gc<Origin>,
    results: Local<Value>,
    varargs: Option<Local<Value>>,
    upvalues: Upvalues,
    /// By [`LocalId`], once declared.
    bindings: Vec<Option<(Binding, Gc<Text>)>>,
    /// Each with its position among the frame's named variables. The first `used` are in use.
    slots: Vec<(Local<Value>, usize)>,
    used: usize,
    named: usize,
    /// Those of numeric loops that have ended.
    free_registers: Vec<[Local<i64>; 3]>,
    scope: Option<Gc<Scope>>,
    /// Whether something is to be closed, so that there can be no tail call.
    must_close: bool,
    /// If this is a copy, where its declarations and children come from.
    original: Option<Gc<Prototype>>,
    declarations: Vec<Gc<Declaration>>,
    children: Vec<Gc<Prototype>>,
    lines: Vec<Line>,
    depth: usize,
    /// How many statements and operands have been built, and how many calls.
    nodes: usize,
    calls: usize,
}

pub fn main(arena: Arena, chunk: Gc<Chunk>, syntax: Gc<Syntax>) -> Built<Gc<Prototype>> {
    let (lua, environment) = (State::current(), Declaration::new(Text::intern("_ENV")?));
    syntax.0.with_dependent(|_, functions| {
        Context { arena, lua, chunk, syntax, functions }.prototype(0, vec![environment])
    })
}

/// Builds a function again, for a call site of its own.
#[derive(Stage)]
struct Copier {
    syntax: Gc<Syntax>,
    prototype: Gc<Prototype>,
}

impl Blueprint<Value> for Copier {
    fn build(&self) -> Built<Gc<Function<Value>>> {
        let Copier { syntax, prototype } = *self;
        let Prototype { chunk, ordinal, ref upvalues, .. } = *prototype;
        Unit::build(|arena| {
            syntax.0.with_dependent(|_, functions| {
                let context = Context { arena, lua: State::current(), chunk, syntax, functions };
                Ok(context.build(ordinal, upvalues.clone(), Some(prototype))?.0.function)
            })
        })
    }
}

impl<'a, 'c, 's> Context<'a, 'c, 's> {
    fn prototype(self, ordinal: usize, upvalues: Upvalues) -> Built<Gc<Prototype>> {
        let (prototype, nodes) = self.build(ordinal, upvalues, None)?;
        let prototype = Gc::new(prototype);
        if ordinal != 0 && nodes <= Region::NODES {
            self.arena
                .allow_splitting(prototype.function, Copier { syntax: self.syntax, prototype });
        }
        Ok(prototype)
    }

    /// Also gives the number of its nodes.
    fn build(
        self,
        ordinal: usize,
        upvalues: Upvalues,
        original: Option<Gc<Prototype>>,
    ) -> Built<(Prototype, usize)> {
        let (function, Context { arena, lua, chunk, .. }) =
            (self.functions.borrow()[ordinal], self);
        let syntax::Function { parameter_count, is_vararg, first_line, last_line, .. } = *function;
        let (mut layout, surplus) = match is_vararg.then(|| Layout::variadic(1 + parameter_count)) {
            Some((layout, surplus)) => (layout, Some(surplus)),
            None => (Layout::new(1 + parameter_count), None),
        };
        let (variable, results, varargs) =
            (layout.local(), layout.local(), surplus.map(|_| layout.local()));
        let fixed = [layout.parameter(0), variable].into_iter().chain(varargs);
        let named = fixed.map(|local| layout.name(local, "")).count();
        let origin =
            Gc::new(Origin { lua, chunk, variable, scratch: layout.arguments(SCRATCH_ARGUMENTS) });
        let mut builder = Builder {
            context: self,
            arena,
            function,
            layout,
            origin,
            results,
            varargs,
            upvalues,
            bindings: vec![None; function.locals.len()],
            slots: Vec::new(),
            used: 0,
            named,
            free_registers: Vec::new(),
            scope: None,
            must_close: false,
            original,
            declarations: Vec::new(),
            children: Vec::new(),
            lines: Vec::new(),
            depth: 0,
            nodes: 0,
            calls: 0,
        };
        let mut prologue = builder.parameters()?;
        if let (Some(local), Some(surplus)) = (varargs, surplus) {
            prologue.push(arena.node(SetLocal { local, value: Surplus(surplus) }));
        }
        let (parameters, start) = (builder.scope, builder.stop(first_line));
        let block = builder.statements(function.body, None)?;
        let last_of_source =
            || 1 + memchr::memchr_iter(b'\n', chunk.source.bytes().trim_ascii_end()).count();
        let end = builder.stop(if ordinal == 0 { last_of_source() as Line } else { last_line });
        let Builder { layout, upvalues, declarations, children, mut lines, nodes, .. } = builder;
        lines.push(end.line);
        let body = Body { prologue: arena.list(prologue), block, results, start, end };
        let function =
            arena.function(&format!("{}:{first_line}", *chunk.short_name), layout, body)?;
        let prototype = Prototype {
            function,
            chunk,
            ordinal,
            first_line,
            last_line,
            lines,
            parameters,
            parameter_count,
            is_vararg,
            upvalues,
            declarations,
            children,
        };
        Ok((prototype, nodes))
    }
}

impl<'a, 's> Builder<'a, '_, 's> {
    /// Gives the statements that box those that are captured.
    fn parameters(&mut self) -> Built<Vec<&'a dyn Statement>> {
        let mut boxing: Vec<&dyn Statement> = Vec::new();
        for index in 0..self.function.parameter_count {
            let local = self.layout.parameter(1 + index);
            self.add_slot(local);
            let binding = self.reserve(LocalId(index as u32))?;
            self.reveal(LocalId(index as u32));
            if binding.declaration.is_some() {
                boxing.push(self.bind(&[binding], Operand::Local(local)));
            }
        }
        Ok(boxing)
    }

    fn add_slot(&mut self, local: Local<Value>) {
        self.layout.name(local, "");
        self.slots.push((local, self.named));
        self.named += 1;
    }

    /// A variable of the frame, which is in use until its block or statement ends.
    fn slot(&mut self) -> Local<Value> {
        if self.used == self.slots.len() {
            let local = self.layout.local();
            self.add_slot(local);
        }
        self.used += 1;
        self.slots[self.used - 1].0
    }

    /// Frees the slots after the first `used`, and gives them.
    fn release(&mut self, used: usize) -> &'a [Local<Value>] {
        let ended = used..std::mem::replace(&mut self.used, used);
        self.arena.list(self.slots[ended].iter().map(|it| it.0))
    }

    /// Gives a variable its slot. It is not yet in scope.
    fn reserve(&mut self, id: LocalId) -> Built<Binding> {
        let variable = &self.function.locals[id.0 as usize];
        let name = Text::new(variable.name)?;
        let declaration = variable.is_captured.then(|| match self.original {
            Some(original) => original.declarations[self.declarations.len()],
            None => Declaration::new(name),
        });
        self.declarations.extend(declaration);
        let binding = Binding { local: self.slot(), declaration };
        self.bindings[id.0 as usize] = Some((binding, name));
        Ok(binding)
    }

    fn binding(&self, id: LocalId) -> (Binding, Gc<Text>) {
        self.bindings[id.0 as usize].expect("a variable is declared before it is used")
    }

    /// Brings a variable into the scope that the debug library shows.
    fn reveal(&mut self, id: LocalId) {
        let (binding, name) = self.binding(id);
        self.reveal_as(binding, name);
    }

    fn reveal_as(&mut self, Binding { local, declaration }: Binding, name: Gc<Text>) {
        let slot = self.slots[..self.used].iter().rfind(|it| it.0 == local);
        let position = slot.expect("the variable has a slot").1;
        self.scope = Some(Gc::new(Scope { name, position, declaration, outer: self.scope }));
    }

    /// The variable of the frame, if it is not captured.
    fn variable(&self, variable: Variable) -> Result<Local<Value>, Captured> {
        match variable {
            Variable::Local(id) => match self.binding(id).0 {
                Binding { local, declaration: None } => Ok(local),
                Binding { local, declaration: Some(declaration) } => {
                    Err(Captured { declaration, holder: local, index: None })
                }
            },
            Variable::Upvalue(index) => {
                let (declaration, holder) =
                    (self.upvalues[index as usize], self.layout.parameter(0));
                Err(Captured { declaration, holder, index: Some(index) })
            }
        }
    }

    fn child(&mut self, function: &'s syntax::Function, captured: &[Captured]) -> Made<Prototype> {
        let prototype = match self.original {
            Some(original) => original.children[self.children.len()],
            None => {
                let (context, ordinal) = (self.context, self.context.functions.borrow().len());
                context.functions.borrow_mut().push(function);
                context.prototype(ordinal, captured.iter().map(|it| it.declaration).collect())?
            }
        };
        self.children.push(prototype);
        Ok(prototype)
    }

    fn stop(&self, line: Line) -> Stop {
        Stop { origin: self.origin, scope: self.scope, line }
    }

    fn site(&self, line: Line, role: Role, subjects: [Subject; 2]) -> Site {
        let place = Gc::new(Place { subjects, ..Place::new(self.origin, line, self.scope, role) });
        Site { place, variable: self.origin.variable }
    }

    /// Builds one level further down, and says whether that level must check the stack.
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<(T, bool)> {
        (self.depth, self.nodes) = (self.depth + 1, self.nodes + 1);
        let node = if stack_is_low() { on_larger_stack(|| build(self)) } else { build(self) }?;
        self.depth -= 1;
        Ok((node, self.depth % LEVELS_PER_CHECK == LEVELS_PER_CHECK - 1))
    }
}
