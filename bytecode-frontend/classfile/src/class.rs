//! A class file, its members and their code.

use std::ops::Range;

use crate::reader::Reader;
use crate::{Attributes, Index, Pool, Result, malformed, version};

bitflags::bitflags! {
    /// Some bits mean one thing on a class, another on a field and a third on a method.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u16 {
        const PUBLIC = 0x1;
        const PRIVATE = 0x2;
        const PROTECTED = 0x4;
        const STATIC = 0x8;
        const FINAL = 0x10;
        const SUPER = 0x20;
        const SYNCHRONIZED = 0x20;
        const VOLATILE = 0x40;
        const BRIDGE = 0x40;
        const TRANSIENT = 0x80;
        const VARARGS = 0x80;
        const NATIVE = 0x100;
        const INTERFACE = 0x200;
        const ABSTRACT = 0x400;
        const STRICT = 0x800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

impl Access {
    /// Old compilers left `ABSTRACT` off interfaces.
    pub(crate) fn of_class(self, major_version: u16) -> Access {
        let is_implied = self.contains(Access::INTERFACE) && major_version < version::JAVA_6;
        if is_implied { self | Access::ABSTRACT } else { self }
    }

    /// Only `STATIC` counts on `<clinit>`, and old classes need not even say that.
    fn of_class_initializer(self, major_version: u16) -> Access {
        if major_version < version::JAVA_7 { Access::STATIC } else { self & Access::STATIC }
    }
}

/// Parsing checks only what the accessors rely on. Attributes are read when they are asked for.
pub struct ClassFile {
    bytes: Box<[u8]>,
    pub major_version: u16,
    pub minor_version: u16,
    pub pool: Pool,
    pub access: Access,
    pub this_class: Index,
    /// 0 if there is none.
    pub superclass: Index,
    pub interfaces: Vec<Index>,
    pub fields: Vec<Member>,
    pub methods: Vec<Member>,
    attributes: Range<usize>,
}

/// A field or a method.
pub struct Member {
    pub access: Access,
    pub name: Index,
    pub descriptor: Index,
    attributes: Range<usize>,
}

pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: &'a [u8],
    pub handlers: Vec<Handler>,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub covers: Range<u16>,
    pub target: u16,
    /// 0 catches everything.
    pub class: Index,
}

impl ClassFile {
    pub fn parse(bytes: Box<[u8]>) -> Result<ClassFile> {
        let reader = &mut Reader(&bytes);
        let magic = reader.u32()?;
        if magic != 0xcafe_babe {
            return malformed(format!("Incompatible magic value {magic}"));
        }
        let (minor_version, major_version) = (reader.u16()?, reader.u16()?);
        let pool = Pool::parse(reader, major_version)?;
        let access = Access::from_bits_retain(reader.u16()?).of_class(major_version);
        let (this_class, superclass) = (reader.u16()?, reader.u16()?);
        let interfaces = reader.list(Reader::u16)?;
        let classes = [this_class].into_iter().chain((superclass != 0).then_some(superclass));
        for index in classes.chain(interfaces.iter().copied()) {
            if pool.class_name(index).is_none() {
                return malformed(format!("Invalid class index {index} in constant pool"));
            }
        }
        let skip_attributes = |reader: &mut Reader| {
            let start = bytes.len() - reader.0.len();
            Attributes::parse(&pool, reader).map(|_| start..bytes.len() - reader.0.len())
        };
        let member = |reader: &mut Reader| {
            let access = Access::from_bits_retain(reader.u16()?);
            let (name, descriptor) = (reader.u16()?, reader.u16()?);
            if pool.text(name).and(pool.text(descriptor)).is_none() {
                return malformed("Invalid constant pool index for a member's name or signature");
            }
            Ok(Member { access, name, descriptor, attributes: skip_attributes(reader)? })
        };
        let (fields, mut methods) = (reader.list(member)?, reader.list(member)?);
        for method in methods.iter_mut().filter(|it| pool.text(it.name) == Some("<clinit>")) {
            method.access = method.access.of_class_initializer(major_version);
        }
        let attributes = skip_attributes(reader)?;
        if !reader.0.is_empty() {
            return malformed("Extra bytes at the end of class file");
        }
        Ok(ClassFile {
            bytes,
            major_version,
            minor_version,
            pool,
            access,
            this_class,
            superclass,
            interfaces,
            fields,
            methods,
            attributes,
        })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// With slashes.
    pub fn name(&self) -> &str {
        self.pool.class_name(self.this_class).expect("parsing checked it")
    }

    pub fn superclass_name(&self) -> Option<&str> {
        self.pool.class_name(self.superclass)
    }

    pub fn name_of(&self, member: &Member) -> &str {
        self.pool.text(member.name).expect("parsing checked it")
    }

    pub fn descriptor_of(&self, member: &Member) -> &str {
        self.pool.text(member.descriptor).expect("parsing checked it")
    }

    pub fn attributes(&self) -> Attributes<'_> {
        Attributes::parsed(&self.pool, &self.bytes[self.attributes.clone()])
    }

    pub fn attributes_of(&self, member: &Member) -> Attributes<'_> {
        Attributes::parsed(&self.pool, &self.bytes[member.attributes.clone()])
    }

    pub fn code_of(&self, method: &Member) -> Result<Option<Code<'_>>> {
        let Some(body) = self.attributes_of(method).get("Code") else { return Ok(None) };
        let reader = &mut Reader(body);
        let (max_stack, max_locals) = (reader.u16()?, reader.u16()?);
        let length = reader.u32()?;
        if !(1..=0xffff).contains(&length) {
            return malformed(format!("Invalid method Code length {length}"));
        }
        let bytes = reader.bytes(length as usize)?;
        let handlers = reader.list(|it| {
            Ok(Handler { covers: it.u16()?..it.u16()?, target: it.u16()?, class: it.u16()? })
        })?;
        let attributes = Attributes::parse(&self.pool, reader)?;
        if !reader.0.is_empty() {
            return malformed("Code segment has wrong length");
        }
        Ok(Some(Code { max_stack, max_locals, bytes, handlers, attributes }))
    }
}

impl Code<'_> {
    /// The source line of the instruction at `offset`.
    pub fn line_at(&self, offset: u16) -> Option<u16> {
        let earlier = self.attributes.line_numbers().filter(|it| it.0 <= offset);
        // Of several entries for one offset, HotSpot takes the first there and the last after it.
        let nearest = |best: (u16, u16), next: (u16, u16)| {
            if next.0 < best.0 || best.0 == offset { best } else { next }
        };
        earlier.reduce(nearest).map(|it| it.1)
    }
}
