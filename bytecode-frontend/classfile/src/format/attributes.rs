//! The attributes of classes, members and record components. Like HotSpot, this leaves the insides
//! of annotations and signatures, and the names of parameters, for reflection to complain about.

use rustc_hash::FxHashSet;

use super::{Checker, bad_index, require};
use crate::reader::Reader;
use crate::{Access, Attributes, Constant, Error, Index, Kind, Member, Result, version};

#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Class,
    Field(&'a Member),
    Method,
    RecordComponent,
}

impl<'a> Checker<'a> {
    pub(super) fn attributes(&mut self, owner: Owner, attributes: Attributes<'a>) -> Result<()> {
        // No more than there are known attributes.
        let mut seen = Vec::new();
        for (name, body) in attributes.iter() {
            let reader = &mut Reader(body);
            let is_known = self
                .attribute(owner, name, reader)
                .map_err(|error| Error::Format(format!("{error} in {name} attribute")))?;
            if is_known {
                require!(reader.0.is_empty(), "Wrong {name} attribute length {}", body.len());
                let may_repeat = matches!(name, "Synthetic" | "Deprecated");
                require!(may_repeat || !seen.contains(&name), "Multiple {name} attributes");
                seen.extend((!may_repeat).then_some(name));
            }
        }
        require!(
            !(seen.contains(&"NestHost") && seen.contains(&"NestMembers")),
            "Conflicting NestHost and NestMembers attributes"
        );
        Ok(())
    }

    /// Reads an attribute, if it means anything on this owner, and says whether it does.
    fn attribute(&mut self, owner: Owner, name: &str, reader: &mut Reader<'a>) -> Result<bool> {
        use Owner::*;
        match (owner, name) {
            (Class | Field(_) | Method, "Synthetic" | "Deprecated") => {}
            (_, "Signature") | (Class, "SourceFile") => self.text(reader.u16()?).map(drop)?,
            (
                _,
                "RuntimeVisibleAnnotations"
                | "RuntimeInvisibleAnnotations"
                | "RuntimeVisibleTypeAnnotations"
                | "RuntimeInvisibleTypeAnnotations",
            )
            | (
                Method,
                "Code"
                | "AnnotationDefault"
                | "RuntimeVisibleParameterAnnotations"
                | "RuntimeInvisibleParameterAnnotations",
            )
            | (Class, "SourceDebugExtension") => reader.0 = &[],
            (Field(field), "ConstantValue") if field.access.contains(Access::STATIC) => {
                self.constant_value(field, reader.u16()?)?;
            }
            (Method, "MethodParameters") => {
                reader.u8().and_then(|count| reader.bytes(4 * usize::from(count)))?;
            }
            (Method, "Exceptions") | (Class, "NestMembers") => self.classes(reader)?,
            (Class, "PermittedSubclasses") => {
                require!(!self.class.access.contains(Access::FINAL), "Final class");
                self.classes(reader)?;
            }
            (Class, "NestHost") => self.class_name(reader.u16()?).map(drop)?,
            (Class, "InnerClasses") => self.inner_classes(reader)?,
            (Class, "EnclosingMethod") => self.enclosing_method(reader.u16()?, reader.u16()?)?,
            (Class, "BootstrapMethods") => reader.each(|it| self.bootstrap_method(it))?,
            (Class, "Record") => reader.each(|it| self.record_component(it))?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn classes(&self, reader: &mut Reader) -> Result<()> {
        reader.each(|it| self.class_name(it.u16()?).map(drop))
    }

    fn constant_value(&self, field: &Member, value: Index) -> Result<()> {
        use Kind::*;
        let descriptor = self.class.descriptor_of(field);
        let fits = match (Kind::of(descriptor), self.class.pool.get(value)) {
            (Boolean | Byte | Char | Short | Int, Constant::Integer(_))
            | (Long, Constant::Long(_))
            | (Float, Constant::Float(_))
            | (Double, Constant::Double(_)) => true,
            (Reference, Constant::String(_)) => descriptor == "Ljava/lang/String;",
            _ => false,
        };
        require!(fits, "Inconsistent constant value type");
        Ok(())
    }

    fn inner_classes(&self, reader: &mut Reader) -> Result<()> {
        let is_lenient = self.version < version::JAVA_5;
        let mut seen = FxHashSet::default();
        reader.each(|it| {
            let entry @ [inner, outer, name, access] = [it.u16()?, it.u16()?, it.u16()?, it.u16()?];
            self.class_name(inner)?;
            require!(
                outer == 0 || !self.class_name(outer)?.starts_with('['),
                "Outer class is an array class"
            );
            require!(inner != outer, "Class is both outer and inner class");
            require!(is_lenient || seen.insert(entry), "Duplicate entry");
            if name != 0 {
                self.text(name)?;
            }
            self.class_access(Access::from_bits_retain(access).of_class(self.version))
        })?;
        if is_lenient {
            reader.0 = &[];
        }
        Ok(())
    }

    fn enclosing_method(&self, class: Index, method: Index) -> Result<()> {
        self.class_name(class)?;
        let is_legal =
            method == 0 || matches!(self.class.pool.get(method), Constant::NameAndType(..));
        is_legal.ok_or_else(|| bad_index(method))
    }

    fn bootstrap_method(&self, reader: &mut Reader) -> Result<()> {
        let (pool, handle) = (&self.class.pool, reader.u16()?);
        matches!(pool.get(handle), Constant::MethodHandle(..)).ok_or_else(|| bad_index(handle))?;
        reader.each(|it| {
            let argument = it.u16()?;
            pool.loadable_descriptor(argument).map(drop).ok_or_else(|| bad_index(argument))
        })
    }

    fn record_component(&mut self, reader: &mut Reader<'a>) -> Result<()> {
        self.field_name_and_type(reader.u16()?, reader.u16()?)?;
        self.attributes(Owner::RecordComponent, Attributes::parse(&self.class.pool, reader)?)
    }
}
