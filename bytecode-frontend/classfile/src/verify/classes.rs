//! How types relate. Classes are loaded only when their names do not settle a question, and in
//! HotSpot's order, because programs mention classes that are absent.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::types::{Name, Type};
use super::{Hierarchy, Loaded, reject};
use crate::{Access, ClassFile, Kind, MemberRef, Result, descriptor};

pub struct Classes<'a> {
    class: &'a ClassFile,
    hierarchy: &'a mut dyn Hierarchy,
    names: FxHashMap<Cow<'a, str>, Name>,
    /// By name.
    entries: Vec<Entry<'a>>,
    /// The class under verification.
    pub this: Name,
    pub load_failed: bool,
}

struct Entry<'a> {
    text: Cow<'a, str>,
    loaded: Option<Loaded>,
}

impl<'a> Classes<'a> {
    pub fn new(class: &'a ClassFile, hierarchy: &'a mut dyn Hierarchy) -> Self {
        // Typical of how many constants there are to each class.
        let expected = Name::KNOWN.len() + class.pool.len() / 8;
        let names = FxHashMap::with_capacity_and_hasher(expected, Default::default());
        let entries = Vec::with_capacity(expected);
        let mut classes =
            Classes { class, hierarchy, names, entries, this: Name::OBJECT, load_failed: false };
        for text in Name::KNOWN {
            classes.name(text);
        }
        classes.this = classes.name(class.name());
        classes
    }

    pub fn name(&mut self, text: impl Into<Cow<'a, str>>) -> Name {
        *self.names.entry(text.into()).or_insert_with_key(|text| {
            self.entries.push(Entry { text: text.clone(), loaded: None });
            Name(self.entries.len() as u32 - 1)
        })
    }

    fn text(&self, name: Name) -> &str {
        &self.entries[name.0 as usize].text
    }

    /// The type of a field descriptor.
    pub fn parse(&mut self, descriptor: &'a str) -> Result<Type> {
        let element = descriptor.trim_start_matches('[');
        Ok(match (u8::try_from(descriptor.len() - element.len()), Kind::of(element)) {
            (Err(_), _) | (_, Kind::Void) => return reject("Illegal signature"),
            (Ok(dimensions), Kind::Reference) => {
                Type::Object(dimensions, self.name(descriptor::class_name(element)))
            }
            (Ok(0), kind) => Type::of(kind),
            (Ok(dimensions), kind) => Type::PrimitiveArray(dimensions, kind),
        })
    }

    pub fn describe(&self, value: Type) -> String {
        let element = match value {
            Type::Object(_, name) => self.text(name),
            Type::PrimitiveArray(_, kind) => kind.name(),
            Type::Top => "an unusable slot",
            Type::Int => "int",
            Type::Float => "float",
            Type::Long => "long",
            Type::Double => "double",
            Type::Null => "null",
            Type::UninitializedThis => "uninitialized this",
            Type::Uninitialized(_) => "an uninitialized object",
            Type::ReturnAddress(_) => "a return address",
        };
        element.to_owned() + &"[]".repeat(value.dimensions().into())
    }

    fn load(&mut self, name: Name) -> Result<&Loaded> {
        let index = name.0 as usize;
        if self.entries[index].loaded.is_none() {
            let loaded = if name == self.this {
                Some(self.describe_this()?)
            } else {
                self.hierarchy.load(&self.entries[index].text)
            };
            self.load_failed |= loaded.is_none();
            self.entries[index].loaded = loaded;
        }
        match &self.entries[index] {
            Entry { loaded: Some(loaded), .. } => Ok(loaded),
            Entry { text, .. } => reject(format!("Could not load {text}")),
        }
    }

    /// A hidden class cannot be loaded by its name.
    fn describe_this(&mut self) -> Result<Loaded> {
        let mut superclasses = Vec::new();
        if let Some(text) = self.class.superclass_name() {
            let superclass = self.name(text);
            if superclass == self.this {
                return reject("Class is its own superclass");
            }
            superclasses.push(text.to_owned());
            superclasses.extend_from_slice(&self.load(superclass)?.superclasses);
        }
        Ok(Loaded { is_interface: self.class.access.contains(Access::INTERFACE), superclasses })
    }

    /// Of a class that has been loaded.
    fn superclasses(&self, name: Name) -> &[String] {
        self.entries[name.0 as usize].loaded.as_ref().map_or(&[], |it| &it.superclasses)
    }

    /// Loads only `class`.
    pub fn extends(&mut self, class: Name, superclass: Name) -> Result<bool> {
        self.load(class)?;
        Ok(self.superclasses(class).iter().any(|it| it == self.text(superclass)))
    }

    /// Whether the class under verification may use this member only on its own instances.
    pub fn is_protected(&mut self, holder: Type, member: MemberRef) -> Result<bool> {
        let Type::Object(0, holder) = holder else { return Ok(false) };
        Ok(self.extends(self.this, holder)? && {
            let holder = &self.entries[holder.0 as usize].text;
            self.hierarchy.is_protected_elsewhere(holder, member.name, member.descriptor)
        })
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Result<bool> {
        if from == to || to == Type::Top { Ok(true) } else { self.is_proper_subtype(from, to) }
    }

    fn is_proper_subtype(&mut self, from: Type, to: Type) -> Result<bool> {
        let Type::Object(dimensions, target) = to else {
            return Ok(from == Type::Null && to.dimensions() > 0);
        };
        Ok(match from {
            Type::Null => true,
            _ if from.dimensions() > dimensions => {
                matches!(target, Name::OBJECT | Name::CLONEABLE | Name::SERIALIZABLE)
            }
            Type::Object(same, source) if same == dimensions => {
                target == Name::OBJECT
                    || self.load(target)?.is_interface
                    || self.extends(source, target)?
            }
            _ => false,
        })
    }

    /// A type for a slot that was `known` to hold one type and turns out to hold `other` too.
    pub fn merge(&mut self, known: Type, other: Type) -> Result<Type> {
        if known == other || other == Type::Null && known.is_initialized_reference() {
            return Ok(known);
        }
        Ok(match (known.as_objects(), other.as_objects()) {
            (Some((dimensions, first)), Some((same, second))) if dimensions == same => {
                Type::Object(dimensions, self.ancestor(first, second)?)
            }
            (Some(first), Some(second)) => Type::Object(first.0.min(second.0), Name::OBJECT),
            (None, Some(_)) if known == Type::Null => other,
            _ => Type::Top,
        })
    }

    /// The nearest class that two different ones are or extend. No interface is needed for that,
    /// since `Object` passes for any.
    fn ancestor(&mut self, first: Name, second: Name) -> Result<Name> {
        if first == Name::OBJECT || second == Name::OBJECT || self.load(first)?.is_interface {
            return Ok(Name::OBJECT);
        }
        if self.extends(second, first)? {
            return Ok(first);
        }
        if self.extends(first, second)? {
            return Ok(second);
        }
        let from_root = |name| self.superclasses(name).iter().rev();
        let shared = from_root(first).zip(from_root(second)).take_while(|(a, b)| a == b);
        let mut superclasses: Vec<_> = shared.map(|it| it.0.clone()).collect();
        let nearest = superclasses.pop().map_or(Name::OBJECT, |it| self.name(it));
        superclasses.reverse();
        // This class never named it, so its loader may be unable to find it.
        let loaded = Loaded { is_interface: false, superclasses };
        self.entries[nearest.0 as usize].loaded.get_or_insert(loaded);
        Ok(nearest)
    }
}
