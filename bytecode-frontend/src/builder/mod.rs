//! Turns a method into trees: one list of statements for each basic block.

mod calls;
mod flow;
mod liveness;
mod stack;
mod translate;

use lagotto::{Arena, Gc, Layout, Local, Stage, Unit};
use lagotto_classfile::Access;

use self::calls::Rooms;
use crate::class::{Code, Method};
use crate::nodes::control::{Activation, Known, Locked};
use crate::nodes::reflection::{WithCaller, is_told_of_caller};
use crate::nodes::{Expression, Operand, Site, intrinsics};
use crate::stack::Position;
use crate::throw::{self, throw};
use crate::value::{Fallible, Word};
use crate::{jni, natives};

pub fn build(method: Gc<Method>) -> Fallible<Code> {
    let class = method.class;
    let rejected = |error| throw::rejected(error, class.name());
    let code = class.file().code_of(method.member()).map_err(rejected)?;
    let instructions = code.as_ref().map(|it| it.instructions()).transpose().map_err(rejected)?;
    if method.is(Access::ABSTRACT) {
        throw!(AbstractMethodError, "{}", *method);
    }
    Unit::build(|arena| {
        let mut tree = Tree::new(arena, method);
        let body = match (tree.replacement(), code.zip(instructions)) {
            (Some(replacement), _) => replacement,
            (None, None) => jni::call::body(
                arena,
                method,
                &jni::forks::redirected(arena, &method, tree.arguments()),
            ),
            (None, Some((code, instructions))) => {
                let body = translate::body(&mut tree, &code, &instructions);
                if let Some(variable) = tree.caller {
                    return tree.finish(WithCaller { variable, body: Operand::of(arena, body) });
                } else if !method.is(Access::SYNCHRONIZED) {
                    return tree.finish(body);
                }
                Operand::of(arena, body)
            }
        };
        if !method.is(Access::SYNCHRONIZED) {
            return tree.finish(body);
        }
        let lock = if method.is(Access::STATIC) {
            Operand::of(arena, Known(class.mirror()))
        } else {
            tree.arguments()[0]
        };
        tree.finish(Locked { lock, body, seen: Default::default() })
    })
}

/// What all of a method's nodes share.
struct Tree<'a> {
    arena: Arena<'a>,
    method: Gc<Method>,
    layout: Layout<Word>,
    /// The variable that holds the frame's position.
    position: Local<Word>,
    rooms: Rooms,
    /// The variable that holds its caller, if it is told of that.
    caller: Option<Local<Word>>,
    /// The faults that the handlers of the current block ignore.
    unseen: u8,
}

impl<'a> Tree<'a> {
    fn new(arena: Arena<'a>, method: Gc<Method>) -> Self {
        let mut layout = Layout::new(method.argument_count());
        let position = layout.local();
        layout.name(position, "");
        // Natives look for these frames, and read their arguments.
        if method.class.loader.is_boot() && matches!(method.name(), "executePrivileged" | "runWith")
        {
            (0..method.argument_count()).for_each(|it| layout.name(layout.parameter(it), ""));
        }
        let is_told =
            method.class.loader.is_boot() && is_told_of_caller(method.class.name(), method.name());
        let caller = is_told.then(|| layout.local());
        Tree { arena, method, layout, position, caller, rooms: Rooms::default(), unseen: 0 }
    }

    fn site(&self, offset: u16) -> Site {
        Site::new(self.position, Position::new(self.method, offset), self.unseen)
    }

    fn arguments(&self) -> Vec<Operand<'a>> {
        (0..self.method.argument_count())
            .map(|it| Operand::Local(self.layout.parameter(it)))
            .collect()
    }

    /// The VM's own body for one of the JDK's methods.
    fn replacement(&mut self) -> Option<Operand<'a>> {
        let (arena, method) = (self.arena, self.method);
        if !method.class.about.0.is_trusted {
            return None;
        }
        let arguments = self.arguments();
        if method.arity.is_some() {
            return self.handle_primitive(method.name(), &arguments, 0, self.site(0));
        }
        intrinsics::body(arena, &method, &arguments)
            .or_else(|| natives::body(arena, &method, &arguments))
    }

    fn finish(self, body: impl Expression + Stage + 'a) -> Fallible<Code> {
        let (method, start) = (self.method, self.site(0));
        let name = format!("{}.{}", method.class.name().replace('/', "."), method.name());
        self.arena.function(&name, self.layout, Activation { method, start, body })
    }
}
