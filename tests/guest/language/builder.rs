//! From forms to nodes. A variable's scope is the rest of its function.

use std::collections::{BTreeMap, HashMap};

use lagotto::{
    Arena, Array, CallSite, Function, Gc, Label, Layout, Local, Opaque, Stage, Text, Thrown,
};

use super::nodes::{
    Block, Body, Call, CallBuiltin, Catch, Collect, If, Labelled, Lambda, Node, Operation,
    Operator, Read, ReadGlobal, Sequence, Trampoline, Tree, Write,
};
use super::raw::{Integer, Raw, Real};
use super::reader::{Form, read};
use super::value::{Closure, Value};
use super::{builtins, global, host};

type Built<T> = Result<T, Thrown>;

#[derive(Clone, Copy)]
struct Variable {
    local: Local<Value>,
    is_in_cell: bool,
}

struct Builder<'a> {
    arena: Arena<'a>,
    layout: Layout<Value>,
    variables: BTreeMap<String, Variable>,
    integers: HashMap<String, Local<i32>>,
    reals: HashMap<String, Local<f64>>,
}

/// A closure that captures nothing.
pub fn closed(arena: Arena, name: &str, parameters: &[Form], body: &[Form]) -> Built<Gc<Closure>> {
    let function = function(arena, name, parameters, body, &[])?;
    Ok(Gc::new(Closure { function, captured: Array::new(0, Value::Nil)? }))
}

fn function(
    arena: Arena,
    name: &str,
    parameters: &[Form],
    body: &[Form],
    captured: &[(&String, &Variable)],
) -> Built<Gc<Function<Value>>> {
    let (parameters, (layout, rest)) = match parameters {
        [fixed @ .., dot, rest] if dot.atom() == "." => {
            let (layout, array) = Layout::variadic(1 + fixed.len());
            (fixed, (layout, Some((array, rest.atom()))))
        }
        fixed => (fixed, (Layout::new(1 + fixed.len()), None)),
    };
    let (variables, integers, reals) = Default::default();
    let mut builder = Builder { arena, layout, variables, integers, reals };
    let captured =
        arena.list(captured.iter().map(|(name, outer)| builder.declare(name, outer.is_in_cell)));
    for (index, parameter) in parameters.iter().enumerate() {
        builder.bind(parameter.atom(), builder.layout.parameter(1 + index), false);
    }
    let rest = rest.map(|(array, name)| (array, builder.declare(name, false)));
    let (closure, tree) = (builder.layout.parameter(0), builder.sequence(body)?);
    let body = Body { closure, captured, rest, tree, host: Opaque(host()) };
    arena.function(name, builder.layout, body)
}

fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "<" => Operator::Less,
        "=" => Operator::Equal,
        "cell" => Operator::NewCell,
        "get" => Operator::Get,
        "put" => Operator::Put,
        "shared" => Operator::NewShared,
        "fetch" => Operator::Fetch,
        "store" => Operator::Store,
        "try-increment" => Operator::Increment,
        "note-compiled" => Operator::NoteCompiled(host().compiles),
        "count" => Operator::Count,
        "nth" => Operator::Nth,
        "throw" => Operator::Throw,
        _ => return None,
    })
}

fn text(forms: &[Form]) -> String {
    let each = |form: &Form| match form {
        Form::Atom(atom) => atom.clone(),
        Form::List(list) => format!("({})", text(list)),
    };
    forms.iter().map(each).collect::<Vec<_>>().join(" ")
}

impl<'a> Builder<'a> {
    fn node(&self, node: impl Node + Stage + 'a) -> Tree<'a> {
        self.arena.node(node)
    }

    fn bind(&mut self, name: &str, local: Local<Value>, is_in_cell: bool) -> Local<Value> {
        self.layout.name(local, name);
        self.variables.insert(name.into(), Variable { local, is_in_cell });
        local
    }

    fn declare(&mut self, name: &str, is_in_cell: bool) -> Local<Value> {
        let local = self.layout.local();
        self.bind(name, local, is_in_cell)
    }

    /// At least `count` trees; those that have no form are `nil`.
    fn trees(&mut self, forms: &[Form], count: usize) -> Built<&'a [Tree<'a>]> {
        let mut trees = forms.iter().map(|it| self.tree(it)).collect::<Built<Vec<_>>>()?;
        trees.resize(trees.len().max(count), self.node(Value::Nil));
        Ok(self.arena.list(trees))
    }

    fn sequence(&mut self, forms: &[Form]) -> Built<Tree<'a>> {
        let trees = self.trees(forms, 1)?;
        Ok(if let [only] = trees { *only } else { self.node(Sequence(trees)) })
    }

    fn expand(&mut self, text: String) -> Built<Tree<'a>> {
        self.sequence(&read(&text))
    }

    fn atom(&mut self, atom: &str) -> Built<Tree<'a>> {
        Ok(match self.variables.get(atom) {
            Some(&Variable { local, is_in_cell: false }) => self.node(Read(local)),
            Some(&Variable { local, .. }) => {
                self.node(Operation(Operator::Get, self.node(Read(local)), self.node(Value::Nil)))
            }
            None if atom == "nil" => self.node(Value::Nil),
            None if let Ok(number) = atom.parse() => self.node(Value::Int(number)),
            None if let Some(word) = atom.strip_prefix('\'') => {
                self.node(Value::Word(Text::intern(word)?))
            }
            None => self.node(ReadGlobal(global(atom)?)),
        })
    }

    fn tree(&mut self, form: &Form) -> Built<Tree<'a>> {
        let arena = self.arena;
        Ok(match form.split() {
            _ if let Form::Atom(atom) = form => self.atom(atom)?,
            ("let", [name, value]) => {
                let value = self.tree(value)?;
                arena.node(Write(self.declare(name.atom(), false), value))
            }
            ("var", [name, value]) => {
                let cell = Operation(Operator::NewCell, self.tree(value)?, self.node(Value::Nil));
                arena.node(Write(self.declare(name.atom(), true), arena.node(cell)))
            }
            ("set", [name, value]) => match (self.variables[name.atom()], self.tree(value)?) {
                (Variable { local, is_in_cell: false }, value) => self.node(Write(local, value)),
                (Variable { local, .. }, value) => {
                    self.node(Operation(Operator::Put, self.node(Read(local)), value))
                }
            },
            ("lambda", [parameters, body @ ..]) => {
                let captured: Vec<_> =
                    self.variables.iter().filter(|it| form.mentions(it.0)).collect();
                let function = function(arena, "lambda", parameters.list(), body, &captured)?;
                let reads = captured.iter().map(|it| self.node(Read(it.1.local)));
                self.node(Lambda { function, captured: arena.list(reads) })
            }
            ("redefine", [name, value @ ..]) => {
                self.expand(format!("(redefine-named '{} {})", name.atom(), text(value)))?
            }
            ("load", body) => {
                let (source, nil) = (Value::Word(Text::new(text(body))?), self.node(Value::Nil));
                let load = Opaque(builtins::named("load-text").unwrap());
                self.node(CallBuiltin(load, arena.list([self.node(source), nil, nil])))
            }
            (head @ ("values" | "tail"), items) => {
                arena.node(Collect { items: self.trees(items, 0)?, is_tail_call: head == "tail" })
            }
            ("do", body) => self.sequence(body)?,
            ("if", parts) => {
                let &[condition, then, otherwise] = self.trees(parts, 3)? else {
                    panic!("{form:?} has too many parts")
                };
                self.node(If { condition, then, otherwise, profile: Default::default() })
            }
            ("while", parts) => {
                let (test, body) = (text(&parts[..1]), text(&parts[1..]));
                self.expand(format!(
                    "(blocks (test (branch {test} body end)) (body {body} (goto test)) (end nil))"
                ))?
            }
            ("for", [index, parts @ ..]) => {
                let (i, limit, body) = (index.atom(), text(&parts[..1]), text(&parts[1..]));
                self.expand(format!(
                    "(let {i} 0) (while (< {i} {limit}) {body} (set {i} (+ {i} 1)))"
                ))?
            }
            ("blocks", blocks) => self.blocks(blocks)?,
            ("catch", [body, name, handler @ ..]) => arena.node(Catch {
                body: self.tree(body)?,
                caught: self.declare(name.atom(), false),
                handler: self.sequence(handler)?,
                is_used: Default::default(),
            }),
            ("i32", [name, value]) => {
                let entry = self.integers.entry(name.atom().into());
                let local = *entry.or_insert_with(|| self.layout.local());
                self.node(Raw::SetInteger(local, self.integer(value)))
            }
            ("f64", [name, value]) => {
                let entry = self.reals.entry(name.atom().into());
                let local = *entry.or_insert_with(|| self.layout.local());
                self.node(Raw::SetReal(local, self.real(value)))
            }
            ("i32<", [a, b]) => self.node(Raw::Less(self.integer(a), self.integer(b))),
            ("truncate", [real]) => self.node(Raw::Truncate(self.real(real))),
            (name, operands) if let Some(operator) = operator(name) => {
                let operands = self.trees(operands, 2)?;
                self.node(Operation(operator, operands[0], operands[1]))
            }
            (name, operands) if let Some(builtin) = builtins::named(name) => {
                arena.node(CallBuiltin(Opaque(builtin), self.trees(operands, 3)?))
            }
            _ => self.call(form.list())?,
        })
    }

    fn call(&mut self, forms: &[Form]) -> Built<Tree<'a>> {
        let room = self.layout.arguments(forms.len());
        let (callee, arguments) = (self.tree(&forms[0])?, self.trees(&forms[1..], 0)?);
        self.layout.release(room);
        let (is_used, repeat) = Default::default();
        let trampoline = Trampoline { pending: self.layout.local(), is_used, repeat };
        Ok(self.node(Call { callee, arguments, site: CallSite::new(room), trampoline }))
    }

    fn blocks(&mut self, forms: &[Form]) -> Built<Tree<'a>> {
        let label = |name: &Form| {
            let index = forms.iter().position(|it| it.split().0 == name.atom());
            Label(index.expect("the label exists") as u32)
        };
        let mut blocks = Vec::new();
        for form in forms {
            let (end, body) = form.split().1.split_last().expect("a block has an end");
            let (last, targets) = match end.split() {
                ("goto", [to]) => (Form::Atom("nil".into()), Some((label(to), label(to)))),
                ("branch", [test, a, b]) => (test.clone(), Some((label(a), label(b)))),
                _ => (end.clone(), None),
            };
            let tree = self.sequence(&[body, &[last]].concat())?;
            blocks.push(Block { tree, targets, profile: Default::default() });
        }
        Ok(self.node(Labelled { blocks: self.arena.list(blocks), repeat: Default::default() }))
    }

    fn integer(&self, form: &Form) -> &'a Integer<'a> {
        self.arena.node(match form.split() {
            ("+", [a, b]) => Integer::Add(self.integer(a), self.integer(b)),
            _ if let Ok(number) = form.atom().parse() => Integer::Constant(number),
            _ => Integer::Read(self.integers[form.atom()]),
        })
    }

    fn real(&self, form: &Form) -> &'a Real<'a> {
        self.arena.node(match form.split() {
            ("+", [a, b]) => Real::Add(self.real(a), self.real(b)),
            ("/", [a, b]) => Real::Divide(self.real(a), self.real(b)),
            _ if let Some(&local) = self.reals.get(form.atom()) => Real::Read(local),
            _ => Real::Convert(self.integer(form)),
        })
    }
}
