//! The names that mean something in a metatable.

use lagotto::{Stage, StageEq};

macro_rules! events {
    ($($event:ident $name:literal)*) => {
        #[derive(Clone, Copy, Stage, StageEq)]
        #[repr(u8)]
        pub enum Event {
            $($event),*
        }

        impl Event {
            pub const ALL: [Event; 29] = [$(Event::$event),*];

            /// With its two underscores.
            pub fn key(self) -> &'static str {
                match self {
                    $(Event::$event => concat!("__", $name)),*
                }
            }
        }
    };
}

events! {
    Index "index" NewIndex "newindex" Call "call" Length "len" Concat "concat"
    Equal "eq" Less "lt" LessOrEqual "le"
    Add "add" Subtract "sub" Multiply "mul" Divide "div" FloorDivide "idiv" Modulo "mod"
    Power "pow" Negate "unm"
    BitAnd "band" BitOr "bor" BitXor "bxor" ShiftLeft "shl" ShiftRight "shr" BitNot "bnot"
    Close "close" Gc "gc" Mode "mode" Metatable "metatable" Name "name" ToString "tostring"
    Pairs "pairs"
}

/// The bits that compiled code tests.
pub const NEW_INDEX: u32 = Event::NewIndex.bit();
pub const INDEX: u32 = Event::Index.bit();
pub const LENGTH: u32 = Event::Length.bit();
pub const EQUAL: u32 = Event::Equal.bit();
pub const PAIRS: u32 = Event::Pairs.bit();
pub const TO_STRING: u32 = Event::ToString.bit();
pub const METATABLE: u32 = Event::Metatable.bit();
pub const COLLECTOR: u32 = Event::Gc.bit() | Event::Mode.bit();

impl Event {
    /// A table has this flag from when it is first given the event's key.
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The bit of the event that has this key, or zero.
    #[inline]
    pub fn bit_of(key: &[u8]) -> u32 {
        let named = || Event::ALL.into_iter().find(|it| it.key().as_bytes() == key);
        if key.starts_with(b"__") { named().map_or(0, Event::bit) } else { 0 }
    }

    pub fn name(self) -> &'static str {
        &self.key()[2..]
    }

    pub fn is_bitwise(self) -> bool {
        (Event::BitAnd as u8..=Event::BitNot as u8).contains(&(self as u8))
    }
}
