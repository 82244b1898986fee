//! What a slot may hold.

use crate::Kind;

/// A class's name, as [`Classes`](super::classes::Classes) numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(pub u32);

impl Name {
    pub const OBJECT: Name = Name(0);
    pub const THROWABLE: Name = Name(1);
    pub const CLONEABLE: Name = Name(2);
    pub const SERIALIZABLE: Name = Name(3);
    /// The texts of the above.
    pub const KNOWN: [&str; 4] =
        [crate::OBJECT, "java/lang/Throwable", "java/lang/Cloneable", "java/io/Serializable"];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Nothing usable. It also fills the second slot of a long or a double.
    Top,
    Int,
    Float,
    Long,
    Double,
    Null,
    /// An instance of a class, or with so many dimensions an array of them.
    Object(u8, Name),
    /// With at least one dimension.
    PrimitiveArray(u8, Kind),
    UninitializedThis,
    /// With the offset of the `new` that made it.
    Uninitialized(u16),
    /// With the offset of the subroutine that it returns from.
    ReturnAddress(u16),
}

use Type::*;

impl Type {
    pub const OBJECT: Type = Object(0, Name::OBJECT);
    pub const THROWABLE: Type = Object(0, Name::THROWABLE);

    /// The widest type of a value of this kind.
    pub fn of(kind: Kind) -> Type {
        match kind {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int => Int,
            Kind::Long => Long,
            Kind::Float => Float,
            Kind::Double => Double,
            Kind::Reference => Type::OBJECT,
            Kind::Void => Top,
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Long | Double)
    }

    pub fn slots(self) -> usize {
        1 + usize::from(self.is_wide())
    }

    pub fn append_to(self, slots: &mut Vec<Type>) {
        slots.push(self);
        if self.is_wide() {
            slots.push(Top);
        }
    }

    pub fn is_initialized_reference(self) -> bool {
        matches!(self, Null | Object(..) | PrimitiveArray(..))
    }

    pub fn is_reference(self) -> bool {
        self.is_initialized_reference() || matches!(self, UninitializedThis | Uninitialized(_))
    }

    pub fn dimensions(self) -> u8 {
        match self {
            Object(dimensions, _) | PrimitiveArray(dimensions, _) => dimensions,
            _ => 0,
        }
    }

    /// `None` if that would have too many dimensions.
    pub fn array(self) -> Option<Type> {
        match self {
            Object(dimensions, name) => Some(Object(dimensions.checked_add(1)?, name)),
            PrimitiveArray(dimensions, kind) => {
                Some(PrimitiveArray(dimensions.checked_add(1)?, kind))
            }
            _ => None,
        }
    }

    /// What loading an element of this kind gives, if this is an array of them.
    pub fn element(self, kind: Kind) -> Option<Type> {
        match (self, kind) {
            (Null, Kind::Reference) => Some(Null),
            (Null, _) | (PrimitiveArray(1, Kind::Boolean), Kind::Byte) => Some(Type::of(kind)),
            (PrimitiveArray(1, held), _) => (held == kind).then(|| Type::of(kind)),
            (PrimitiveArray(dimensions @ 2.., held), Kind::Reference) => {
                Some(PrimitiveArray(dimensions - 1, held))
            }
            (Object(dimensions @ 1.., name), Kind::Reference) => Some(Object(dimensions - 1, name)),
            _ => None,
        }
    }

    /// As dimensions of a class, where `int[][]` counts as `Object[]`.
    pub fn as_objects(self) -> Option<(u8, Name)> {
        match self {
            Object(dimensions, name) => Some((dimensions, name)),
            PrimitiveArray(dimensions, _) => Some((dimensions - 1, Name::OBJECT)),
            _ => None,
        }
    }
}
