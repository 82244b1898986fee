//! Attributes. One that is malformed, or newer than its class file, reads as absent.

use std::ops::Range;

use crate::reader::Reader;
use crate::{Access, Index, Pool, Result, malformed, version};

/// The attributes of a class, a member, a record component or some code.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pool: &'a Pool,
    /// After their count.
    bytes: &'a [u8],
}

pub struct BootstrapMethod {
    pub handle: Index,
    pub arguments: Vec<Index>,
}

pub struct InnerClass {
    pub inner: Index,
    /// 0 for a local or anonymous class.
    pub outer: Index,
    /// 0 for an anonymous class.
    pub name: Index,
    pub access: Access,
}

pub struct LocalVariable {
    /// The offset where its scope starts.
    pub start: u16,
    pub length: u16,
    pub name: Index,
    pub descriptor: Index,
    pub slot: u16,
}

impl LocalVariable {
    pub(crate) fn parse(reader: &mut Reader) -> Result<LocalVariable> {
        let (start, length) = (reader.u16()?, reader.u16()?);
        let (name, descriptor, slot) = (reader.u16()?, reader.u16()?, reader.u16()?);
        Ok(LocalVariable { start, length, name, descriptor, slot })
    }

    pub fn scope(&self) -> Range<usize> {
        self.start.into()..usize::from(self.start) + usize::from(self.length)
    }
}

pub struct RecordComponent<'a> {
    pub name: Index,
    pub descriptor: Index,
    pub attributes: Attributes<'a>,
}

impl<'a> Attributes<'a> {
    pub(crate) fn parse<'b: 'a>(pool: &'a Pool, reader: &mut Reader<'b>) -> Result<Self> {
        let whole = reader.0;
        for _ in 0..reader.u16()? {
            if pool.text(reader.u16()?).is_none() {
                return malformed("Invalid attribute name");
            }
            reader.u32().and_then(|length| reader.bytes(length as usize))?;
        }
        Ok(Attributes::parsed(pool, &whole[..whole.len() - reader.0.len()]))
    }

    /// For bytes that [`Attributes::parse`] has been through.
    pub(crate) fn parsed(pool: &'a Pool, bytes: &'a [u8]) -> Self {
        Attributes { pool, bytes: &bytes[2..] }
    }

    /// Each name with its body.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let mut reader = Reader(self.bytes);
        let all = std::iter::from_fn(move || {
            let name = self.pool.text((!reader.0.is_empty()).then(|| reader.u16())?.ok()?)?;
            Some((name, reader.u32().and_then(|length| reader.bytes(length as usize)).ok()?))
        });
        all.filter(move |it| version::knows_attribute(self.pool.major_version, it.0))
    }

    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        self.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    fn read<T>(self, name: &str, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Option<T> {
        read(&mut Reader(self.get(name)?)).ok()
    }

    /// For one that holds an index, such as `ConstantValue` or `NestHost`.
    pub fn index(self, name: &str) -> Option<Index> {
        self.read(name, Reader::u16)
    }

    /// For `Signature` and `SourceFile`.
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.pool.text(self.index(name)?)
    }

    /// For `Exceptions`, `NestMembers` and `PermittedSubclasses`.
    pub fn indices(self, name: &str) -> Option<Vec<Index>> {
        self.read(name, |it| it.list(Reader::u16))
    }

    pub fn bootstrap_methods(self) -> Vec<BootstrapMethod> {
        let method = |it: &mut Reader| {
            Ok(BootstrapMethod { handle: it.u16()?, arguments: it.list(Reader::u16)? })
        };
        self.read("BootstrapMethods", |it| it.list(method)).unwrap_or_default()
    }

    pub fn inner_classes(self) -> Vec<InnerClass> {
        let class = |it: &mut Reader| {
            let (inner, outer, name) = (it.u16()?, it.u16()?, it.u16()?);
            Ok(InnerClass { inner, outer, name, access: Access::from_bits_retain(it.u16()?) })
        };
        self.read("InnerClasses", |it| it.list(class)).unwrap_or_default()
    }

    /// A class, and a name and type or else 0.
    pub fn enclosing_method(self) -> Option<(Index, Index)> {
        self.read("EnclosingMethod", |it| Ok((it.u16()?, it.u16()?)))
    }

    pub fn record_components(self) -> Option<Vec<RecordComponent<'a>>> {
        let component = |it: &mut Reader<'a>| {
            let (name, descriptor) = (it.u16()?, it.u16()?);
            Ok(RecordComponent { name, descriptor, attributes: Attributes::parse(self.pool, it)? })
        };
        self.read("Record", |it| it.list(component))
    }

    /// Each parameter's name, or 0, with its flags.
    pub fn method_parameters(self) -> Option<Vec<(Index, u16)>> {
        self.read("MethodParameters", |it| {
            (0..it.u8()?).map(|_| Ok((it.u16()?, it.u16()?))).collect()
        })
    }

    /// Each offset where a line starts, with that line.
    pub fn line_numbers(self) -> impl Iterator<Item = (u16, u16)> {
        let entries = self.entries("LineNumberTable");
        entries.map(|&[a, b, c, d]| (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])))
    }

    pub fn local_variables(self) -> impl Iterator<Item = LocalVariable> {
        let entries = self.entries::<10>("LocalVariableTable");
        entries.filter_map(|it| LocalVariable::parse(&mut Reader(it)).ok())
    }

    /// Of a table that may be spread over several attributes.
    fn entries<const SIZE: usize>(self, name: &str) -> impl Iterator<Item = &'a [u8; SIZE]> {
        let tables = self.iter().filter(move |it| it.0 == name);
        tables.flat_map(|it| it.1.get(2..).unwrap_or_default().as_chunks().0)
    }

    /// The descriptors of the annotations that are visible at run time.
    pub fn annotation_types(self) -> Vec<&'a str> {
        let types = self.read("RuntimeVisibleAnnotations", |it| it.list(|it| annotation(it, 0)));
        types.into_iter().flatten().filter_map(|it| self.pool.text(it)).collect()
    }
}

const MAX_ANNOTATION_DEPTH: u32 = 32;

/// Skips an annotation, and gives its type.
fn annotation(reader: &mut Reader, depth: u32) -> Result<Index> {
    let descriptor = reader.u16()?;
    reader.list(|it| it.u16().and_then(|_| skip_element(it, depth)))?;
    Ok(descriptor)
}

fn skip_element(reader: &mut Reader, depth: u32) -> Result<()> {
    match reader.u8()? {
        _ if depth == MAX_ANNOTATION_DEPTH => malformed("Annotations are nested too deeply"),
        b'e' => reader.u32().map(drop),
        b'@' => annotation(reader, depth + 1).map(drop),
        b'[' => reader.list(|it| skip_element(it, depth + 1)).map(drop),
        _ => reader.u16().map(drop),
    }
}
