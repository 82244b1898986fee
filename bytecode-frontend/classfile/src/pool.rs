//! The constant pool. Parsing checks that its entries refer to entries of the right kind.

use std::ops::Range;

use crate::reader::Reader;
use crate::{Result, malformed};

pub type Index = u16;

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// Entry 0, and the one after a long or a double.
    Unusable,
    /// Its place in the pool's text.
    Utf8(Range<u32>),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(Index),
    String(Index),
    /// A class, and a name and type; so too the next two.
    Field(Index, Index),
    Method(Index, Index),
    InterfaceMethod(Index, Index),
    NameAndType(Index, Index),
    MethodHandle(u8, Index),
    MethodType(Index),
    /// A bootstrap method, and a name and type; so too the next.
    Dynamic(u16, Index),
    InvokeDynamic(u16, Index),
    Module(Index),
    Package(Index),
}

/// What a field or method constant names.
#[derive(Clone, Copy, Debug)]
pub struct MemberRef<'a> {
    pub class: Index,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub is_of_interface: bool,
}

/// The accessors give `None` for an index that holds another kind of constant, or none.
#[derive(Default)]
pub struct Pool {
    constants: Vec<Constant>,
    text: String,
    /// The texts that a `str` cannot hold, because a surrogate lacks its partner; by rising index.
    ill_formed: Vec<(Index, Vec<u16>)>,
    /// Whether some text spends more bytes on a character than it needs.
    pub(crate) has_overlong_text: bool,
    /// Of the class file, for it decides which attributes count.
    pub(crate) major_version: u16,
}

impl Pool {
    pub(crate) fn parse(reader: &mut Reader, major_version: u16) -> Result<Pool> {
        use Constant::*;
        let count = usize::from(reader.u16()?);
        let constants = Vec::with_capacity(count);
        let mut pool = Pool { constants, major_version, ..Pool::default() };
        pool.constants.push(Unusable);
        while pool.len() < count {
            let constant = match reader.u8()? {
                1 => pool.add_text(reader.u16().and_then(|it| reader.bytes(it.into()))?)?,
                3 => Integer(reader.u32()? as i32),
                4 => Float(f32::from_bits(reader.u32()?)),
                5 => Long(reader.u64()? as i64),
                6 => Double(f64::from_bits(reader.u64()?)),
                7 => Class(reader.u16()?),
                8 => String(reader.u16()?),
                9 => Field(reader.u16()?, reader.u16()?),
                10 => Method(reader.u16()?, reader.u16()?),
                11 => InterfaceMethod(reader.u16()?, reader.u16()?),
                12 => NameAndType(reader.u16()?, reader.u16()?),
                15 => MethodHandle(reader.u8()?, reader.u16()?),
                16 => MethodType(reader.u16()?),
                17 => Dynamic(reader.u16()?, reader.u16()?),
                18 => InvokeDynamic(reader.u16()?, reader.u16()?),
                19 => Module(reader.u16()?),
                20 => Package(reader.u16()?),
                tag => return malformed(format!("Unknown constant tag {tag}")),
            };
            let is_wide = matches!(constant, Long(_) | Double(_));
            pool.constants.push(constant);
            pool.constants.extend(is_wide.then_some(Unusable));
        }
        if pool.len() != count {
            return malformed(format!("Illegal constant pool size {count}"));
        }
        match pool.constants.iter().position(|it| !pool.is_connected(it)) {
            Some(index) => malformed(format!("Invalid constant pool entry {index}")),
            None => Ok(pool),
        }
    }

    fn add_text(&mut self, bytes: &[u8]) -> Result<Constant> {
        let start = self.text.len() as u32;
        match simd_cesu8::mutf8::decode_strict(bytes) {
            Ok(text) => self.text += &text,
            Err(_) => {
                let Some(units) = utf16_of(bytes) else { return malformed("Illegal UTF8 string") };
                let width = |unit: &u16| match unit {
                    0x01..=0x7f => 1,
                    0 | 0x80..=0x7ff => 2,
                    _ => 3,
                };
                self.has_overlong_text |= units.iter().map(width).sum::<usize>() < bytes.len();
                self.text += &String::from_utf16_lossy(&units);
                self.ill_formed.push((self.len() as Index, units));
            }
        }
        Ok(Constant::Utf8(start..self.text.len() as u32))
    }

    fn is_connected(&self, constant: &Constant) -> bool {
        use Constant::*;
        let is_text = |index| matches!(self.get(index), Utf8(_));
        let is_pair = |index| matches!(self.get(index), NameAndType(..));
        match *constant {
            Class(it) | String(it) | MethodType(it) | Module(it) | Package(it) => is_text(it),
            Field(class, pair) | Method(class, pair) | InterfaceMethod(class, pair) => {
                matches!(self.get(class), Class(_)) && is_pair(pair)
            }
            NameAndType(name, descriptor) => is_text(name) && is_text(descriptor),
            MethodHandle(kind, member) => matches!(
                (kind, self.get(member)),
                (1..=4, Field(..)) | (5..=8, Method(..)) | (6 | 7 | 9, InterfaceMethod(..))
            ),
            Dynamic(_, pair) | InvokeDynamic(_, pair) => is_pair(pair),
            _ => true,
        }
    }

    #[expect(clippy::len_without_is_empty, reason = "there is always entry 0")]
    pub fn len(&self) -> usize {
        self.constants.len()
    }

    pub fn get(&self, index: Index) -> &Constant {
        self.constants.get(usize::from(index)).unwrap_or(&Constant::Unusable)
    }

    pub fn text(&self, index: Index) -> Option<&str> {
        let Constant::Utf8(range) = self.get(index) else { return None };
        self.text.get(range.start as usize..range.end as usize)
    }

    /// A text as Java has it.
    pub fn utf16(&self, index: Index) -> Option<Vec<u16>> {
        match self.ill_formed.binary_search_by_key(&index, |it| it.0) {
            Ok(found) => Some(self.ill_formed[found].1.clone()),
            Err(_) => Some(self.text(index)?.encode_utf16().collect()),
        }
    }

    pub fn class_name(&self, index: Index) -> Option<&str> {
        let &Constant::Class(name) = self.get(index) else { return None };
        self.text(name)
    }

    /// Of a name and type, or of a constant that has one.
    pub fn name_and_type(&self, index: Index) -> Option<(&str, &str)> {
        let (name, descriptor) = self.name_and_type_indices(index)?;
        Some((self.text(name)?, self.text(descriptor)?))
    }

    pub(crate) fn name_and_type_indices(&self, index: Index) -> Option<(Index, Index)> {
        use Constant::*;
        match *self.get(index) {
            NameAndType(name, descriptor) => Some((name, descriptor)),
            Field(_, it) | Method(_, it) | InterfaceMethod(_, it) => self.name_and_type_indices(it),
            Dynamic(_, it) | InvokeDynamic(_, it) => self.name_and_type_indices(it),
            _ => None,
        }
    }

    /// The type of the value that a constant gives, if `ldc` or a bootstrap method can load it.
    pub fn loadable_descriptor(&self, index: Index) -> Option<&str> {
        Some(match self.get(index) {
            Constant::Integer(_) => "I",
            Constant::Float(_) => "F",
            Constant::Long(_) => "J",
            Constant::Double(_) => "D",
            Constant::Class(_) => "Ljava/lang/Class;",
            Constant::String(_) => "Ljava/lang/String;",
            Constant::MethodHandle(..) => "Ljava/lang/invoke/MethodHandle;",
            Constant::MethodType(_) => "Ljava/lang/invoke/MethodType;",
            Constant::Dynamic(..) => self.name_and_type(index)?.1,
            _ => return None,
        })
    }

    pub fn member(&self, index: Index) -> Option<MemberRef<'_>> {
        use Constant::*;
        let constant = self.get(index);
        let (Field(class, _) | Method(class, _) | InterfaceMethod(class, _)) = *constant else {
            return None;
        };
        let (name, descriptor) = self.name_and_type(index)?;
        let is_of_interface = matches!(constant, InterfaceMethod(..));
        Some(MemberRef { class, name, descriptor, is_of_interface })
    }
}

/// Decodes modified UTF-8, whose surrogates need not pair up.
pub fn utf16_of(mut bytes: &[u8]) -> Option<Vec<u16>> {
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(&first) = bytes.split_off_first() {
        let (lead, following) = match first {
            0x01..=0x7f => (first, 0),
            0xc0..=0xdf => (first & 0x1f, 1),
            0xe0..=0xef => (first & 0x0f, 2),
            _ => return None,
        };
        let extend =
            |unit, &byte| (byte & 0xc0 == 0x80).then(|| unit << 6 | u16::from(byte & 0x3f));
        units.push(bytes.split_off(..following)?.iter().try_fold(u16::from(lead), extend)?);
    }
    Some(units)
}

pub fn modified_utf8(units: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.len());
    for &unit in units {
        let tail = |shift: u32| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}
