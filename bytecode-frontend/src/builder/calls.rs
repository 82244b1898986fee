//! Builds calls.

use lagotto::{Arguments, CallSite};
use lagotto_classfile::{Index, Invocation, Kind, descriptor};

use super::Tree;
use super::stack::{Entry, Stack};
use crate::nodes::arrays::CloneArray;
use crate::nodes::calls::*;
use crate::nodes::control::Scrub;
use crate::nodes::reflection::{CallerClass, InvokeReflective, is_told_of_caller};
use crate::nodes::{Link, Operand, Site};
use crate::value::{Word, with_type};
use crate::vm::vm;

/// The places where calls gather their arguments, with the size of each.
///
/// Trees are built from the leaves up, so a call takes a room one level above those of the calls
/// that run while it is gathering.
#[derive(Default)]
pub struct Rooms(Vec<(u8, usize, Arguments<Word>)>);

/// Most calls fit in a room of this size, and so share one.
const LEAST_ROOM: usize = 4;

impl<'a> Tree<'a> {
    /// With room for so many more arguments than `arguments`.
    fn call(&mut self, arguments: &[Operand<'a>], more: usize, level: u8) -> Call<'a> {
        let count = arguments.len() + more;
        let known = self.rooms.0.iter().find(|it| it.0 == level && it.1 >= count).map(|it| it.2);
        let room = known.unwrap_or_else(|| {
            let size = count.max(LEAST_ROOM).next_multiple_of(2);
            self.rooms.0.push_mut((level, size, self.layout.arguments(size))).2
        });
        Call {
            arguments: self.arena.list(arguments.iter().copied()),
            site: CallSite::new(room.first(count)),
        }
    }

    /// A call of one of the methods of `MethodHandle` that lambda forms are made of.
    pub(super) fn handle_primitive(
        &mut self,
        name: &str,
        arguments: &[Operand<'a>],
        level: u8,
        site: Site,
    ) -> Option<Operand<'a>> {
        let (arena, path) = (self.arena, vm().core().handle_path);
        if name == "invokeBasic" {
            return Some(Operand::of(
                arena,
                InvokeBasic { call: self.call(arguments, 0, level), site, path },
            ));
        }
        let (has_receiver, dispatches) = match name {
            "linkToStatic" => (false, false),
            "linkToSpecial" => (true, false),
            "linkToVirtual" | "linkToInterface" => (true, true),
            _ => return None,
        };
        let (&member, arguments) = arguments.split_last()?;
        let call = self.call(arguments, 0, level);
        Some(Operand::of(arena, LinkTo { call, member, site, has_receiver, dispatches }))
    }
}

/// Whether the JDK links calls of this method by their own descriptors.
fn is_handle_call(class: &str, name: &str) -> bool {
    let holder = vm().core().handles.into_iter().find(|it| it.name() == class);
    holder.is_some_and(|it| it.polymorphic_method(name).is_some())
}

impl<'a> Stack<'a, '_> {
    pub fn invoke(&mut self, how: Invocation, index: Index, offset: u16) {
        let (arena, user) = (self.tree.arena, self.tree.method.class);
        let pool = &user.file().pool;
        let (name, signature) = pool.name_and_type(index).expect("it has been verified");
        let class = pool.member(index).and_then(|it| pool.class_name(it.class)).unwrap_or_default();
        if name == "gc" && matches!(class, "java/lang/System" | "java/lang/Runtime") {
            self.emit(Scrub::make(arena, &[]), None);
        }

        if (how, name, signature) == (Invocation::Virtual, "clone", "()Ljava/lang/Object;")
            && let Some(element) = class.strip_prefix('[')
        {
            let (entries, site) = (self.pop(1), self.tree.site(offset));
            let array = entries[0].operand;
            let node = with_type!(Kind::of(element), T => Operand::of(arena, CloneArray::<T>::new(array, site)));
            return self.push(Entry::over(node, Kind::Reference, &entries));
        }
        let has_receiver = !matches!(how, Invocation::Static | Invocation::Dynamic);
        let entries =
            self.pop(descriptor::parameters(signature).count() + usize::from(has_receiver));
        let arguments: smallvec::SmallVec<_, 8> = entries.iter().map(|it| it.operand).collect();
        let level = entries.iter().skip(1).map(|it| it.rooms).max().unwrap_or(0);
        let (tree, is_dynamic) = (&mut *self.tree, how == Invocation::Dynamic);
        let primitive = match class {
            "java/lang/invoke/MethodHandle" if user.loader.is_boot() => {
                tree.handle_primitive(name, &arguments, level, tree.site(offset))
            }
            _ => None,
        };
        let is_linked = is_dynamic || how == Invocation::Virtual && is_handle_call(class, name);
        let node = primitive.unwrap_or_else(|| {
            let (call, site) =
                (tree.call(&arguments, usize::from(is_linked), level), tree.site(offset));
            match how {
                _ if is_linked => {
                    Operand::of(arena, InvokeLinked::new(call, site, index, is_dynamic))
                }
                Invocation::Static => {
                    let node = Operand::of(arena, InvokeStatic(call, Link::new(site, index)));
                    match tree.caller.filter(|_| name == "getCallerClass") {
                        Some(variable) => Operand::of(arena, CallerClass { variable, walk: node }),
                        None => node,
                    }
                }
                Invocation::Virtual
                    if is_told_of_caller(class, name) && !tree.method.traits().is_plumbing =>
                {
                    Operand::of(
                        arena,
                        InvokeReflective { call, link: Link::new(site, index), caller: user },
                    )
                }
                Invocation::Special => {
                    let interface = (user.is_interface && name != "<init>").then_some(user);
                    Operand::of(
                        arena,
                        InvokeSpecial { call, link: Link::new(site, index), interface },
                    )
                }
                _ => Operand::of(arena, InvokeVirtual::new(call, Link::new(site, index))),
            }
        });
        match Kind::of(descriptor::result(signature)) {
            Kind::Void => self.emit(node, None),
            kind => {
                let mut entry = Entry::over(node, kind, &entries);
                entry.rooms = entry.rooms.max(level + 1);
                self.push(entry);
            }
        }
    }
}
