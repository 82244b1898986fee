//! Field and method descriptors.

/// The most dimensions that an array type may have.
pub const MAX_DIMENSIONS: usize = 255;
/// The most slots that a method's arguments may take, with its receiver.
pub const MAX_ARGUMENT_SLOTS: usize = 255;

/// A type, with all reference types as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Void,
    Reference,
}

use Kind::*;

impl Kind {
    pub const PRIMITIVES: [Kind; 9] = [Boolean, Byte, Char, Short, Int, Long, Float, Double, Void];

    /// Of a field descriptor, or `V`.
    pub fn of(descriptor: &str) -> Kind {
        let letter = descriptor.bytes().next();
        Kind::PRIMITIVES.into_iter().find(|it| letter == Some(it.letter())).unwrap_or(Reference)
    }

    pub fn letter(self) -> u8 {
        b"ZBCSIJFDVL"[self as usize]
    }

    /// As Java source spells it.
    pub fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "void", "object"]
            [self as usize]
    }

    /// How many local variables or stack entries a value takes.
    pub fn slots(self) -> usize {
        match self {
            Void => 0,
            Long | Double => 2,
            _ => 1,
        }
    }
}

/// The descriptors of a method's parameters. They end early if its descriptor is malformed.
pub fn parameters(method: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = method.strip_prefix('(').unwrap_or_default();
    std::iter::from_fn(move || {
        let element = rest.trim_start_matches('[');
        let length = match element.bytes().next()? {
            b')' => return None,
            b'L' => element.find(';')? + 1,
            _ => 1,
        };
        let first;
        (first, rest) = rest.split_at_checked(rest.len() - element.len() + length)?;
        Some(first)
    })
}

/// How many slots a method's arguments take, without its receiver.
pub fn parameter_slots(method: &str) -> usize {
    parameters(method).map(|it| Kind::of(it).slots()).sum()
}

/// The descriptor of a method's result.
pub fn result(method: &str) -> &str {
    // A class's name may hold a parenthesis.
    method.get(parameters(method).map(str::len).sum::<usize>() + 2..).unwrap_or_default()
}

/// What a constant pool calls the reference type of this descriptor.
pub fn class_name(descriptor: &str) -> &str {
    descriptor.strip_prefix('L').and_then(|it| it.strip_suffix(';')).unwrap_or(descriptor)
}

/// A type as Java source spells it: `java.lang.String[]`.
pub fn spelled(descriptor: &str) -> String {
    let element = descriptor.trim_start_matches('[');
    let name = match Kind::of(element) {
        Reference => class_name(element).replace('/', "."),
        primitive => primitive.name().into(),
    };
    name + &"[]".repeat(descriptor.len() - element.len())
}
