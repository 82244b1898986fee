//! The format checks of JVMS 4.8, with the allowances that HotSpot makes for old class files.

mod access;
mod attributes;
mod code;
mod constants;
mod names;

use rustc_hash::FxHashSet;

use self::attributes::Owner;
use self::names::Role;
use crate::descriptor::{self, MAX_ARGUMENT_SLOTS};
use crate::{Access, ClassFile, Error, Index, Member, OBJECT, Result, malformed, version};

impl ClassFile {
    /// Checks all that needs neither another class nor a look at the instructions, except that the
    /// version is a supported one. The error is always [`Error::Format`].
    pub fn check_format(&self) -> Result<()> {
        let passed = vec![0; self.pool.len()];
        let mut checker = Checker { class: self, version: self.major_version, passed };
        checker.check().map_err(|it| Error::Format(format!("{it} in class file {}", self.name())))
    }
}

/// Returns a format error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return crate::malformed(format!($($message)+));
        }
    };
}
use require;

struct Checker<'a> {
    class: &'a ClassFile,
    version: u16,
    /// For each text, a bit for each [`Role`] that it is known to fit. Most are used many times.
    passed: Vec<u8>,
}

impl<'a> Checker<'a> {
    fn check(&mut self) -> Result<()> {
        let class = self.class;
        self.class_access(class.access)?;
        self.constants()?;
        self.supertypes()?;
        class.fields.iter().try_for_each(|it| self.field(it))?;
        class.methods.iter().try_for_each(|it| self.method(it))?;
        self.distinct("field", &class.fields)?;
        self.distinct("method", &class.methods)?;
        self.attributes(Owner::Class, class.attributes())
    }

    fn is_interface(&self) -> bool {
        self.class.access.contains(Access::INTERFACE)
    }

    fn supertypes(&self) -> Result<()> {
        let class = self.class;
        require!(!class.name().starts_with('['), "Bad class name");
        let is_root = class.name() == OBJECT;
        require!(
            is_root == (class.superclass == 0),
            "Invalid superclass index {}",
            class.superclass
        );
        require!(!is_root || class.interfaces.is_empty(), "{OBJECT} cannot implement an interface");
        let superclass = class.superclass_name().unwrap_or_default();
        require!(!superclass.starts_with('['), "Bad superclass name");
        require!(
            !self.is_interface() || superclass == OBJECT,
            "Interfaces must have java.lang.Object as superclass"
        );
        let mut seen = FxHashSet::default();
        for &index in &class.interfaces {
            let name = self.class_name(index)?;
            require!(!name.starts_with('['), "Bad interface name");
            require!(seen.insert(name), "Duplicate interface name {name:?}");
        }
        Ok(())
    }

    fn field(&mut self, field: &Member) -> Result<()> {
        self.field_access(field.access)?;
        self.field_name_and_type(field.name, field.descriptor)?;
        self.attributes(Owner::Field(field), self.class.attributes_of(field))
    }

    fn method(&mut self, method: &Member) -> Result<()> {
        let (name, descriptor) = self.method_name_and_type(method.name, method.descriptor)?;
        self.method_access(name, method.access)?;
        let receiver = usize::from(!method.access.contains(Access::STATIC));
        let slots = receiver + descriptor::parameter_slots(descriptor);
        require!(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature");
        self.attributes(Owner::Method, self.class.attributes_of(method))?;
        let needs_code = !method.access.intersects(Access::NATIVE | Access::ABSTRACT);
        match (self.class.code_of(method)?, needs_code) {
            (Some(code), true) => self.code(&code, slots),
            (Some(_), false) => malformed("Code attribute in native or abstract methods"),
            (None, true) => {
                malformed("Absent Code attribute in method that is not native or abstract")
            }
            (None, false) => Ok(()),
        }
    }

    fn distinct(&self, what: &str, members: &[Member]) -> Result<()> {
        let mut seen = FxHashSet::with_capacity_and_hasher(members.len(), Default::default());
        for member in members {
            let (name, descriptor) = (self.class.name_of(member), self.class.descriptor_of(member));
            require!(
                seen.insert((name, descriptor)),
                "Duplicate {what} name {name:?} with signature {descriptor:?}"
            );
        }
        Ok(())
    }

    /// Gives the descriptor.
    fn field_name_and_type(&mut self, name: Index, descriptor: Index) -> Result<&'a str> {
        self.text_as(Role::FieldName, name)?;
        self.text_as(Role::FieldDescriptor, descriptor)
    }

    fn method_name_and_type(
        &mut self,
        name: Index,
        descriptor: Index,
    ) -> Result<(&'a str, &'a str)> {
        let name = self.text_as(Role::MethodName, name)?;
        let descriptor = self.text_as(Role::MethodDescriptor, descriptor)?;
        let suits_name = match name {
            "<clinit>" if self.version >= version::JAVA_7 => descriptor == "()V",
            "<clinit>" | "<init>" => descriptor.ends_with('V'),
            _ => true,
        };
        require!(suits_name, "Method {name:?} has illegal signature {descriptor:?}");
        Ok((name, descriptor))
    }

    fn text_as(&mut self, role: Role, index: Index) -> Result<&'a str> {
        let text = self.text(index)?;
        let (passed, bit) = (&mut self.passed[usize::from(index)], 1 << role as u8);
        require!(*passed & bit != 0 || role.fits(text, self.version), "Illegal {role} {text:?}");
        *passed |= bit;
        Ok(text)
    }

    fn text(&self, index: Index) -> Result<&'a str> {
        self.class.pool.text(index).ok_or_else(|| bad_index(index))
    }

    fn class_name(&self, index: Index) -> Result<&'a str> {
        self.class.pool.class_name(index).ok_or_else(|| bad_index(index))
    }
}

fn bad_index(index: Index) -> Error {
    Error::Format(format!("Invalid constant pool index {index}"))
}
