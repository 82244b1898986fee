//! What the constant pool's entries say. Parsing has checked how they refer to each other.

use super::names::Role;
use super::{Checker, bad_index, require};
use crate::Constant::{self, *};
use crate::version::*;
use crate::{Index, Result, malformed};

const NEW_INVOKE_SPECIAL: u8 = 8;
const INVOKE_INTERFACE: u8 = 9;

impl Checker<'_> {
    pub(super) fn constants(&mut self) -> Result<()> {
        let pool = &self.class.pool;
        require!(
            !pool.has_overlong_text || self.version < JAVA_1_4,
            "Illegal UTF8 string in constant pool"
        );
        let bootstrap_methods = self.class.attributes().bootstrap_methods().len();
        for index in 1..pool.len() as Index {
            let constant = pool.get(index);
            require!(
                self.version >= first_version(constant),
                "Class file version does not support the tag of constant {index}"
            );
            if let Dynamic(method, _) | InvokeDynamic(method, _) = *constant {
                let exists = usize::from(method) < bootstrap_methods;
                require!(exists, "Missing BootstrapMethods entry {method}");
            }
            self.constant(index)?;
        }
        Ok(())
    }

    fn constant(&mut self, index: Index) -> Result<()> {
        let pool = &self.class.pool;
        let pair = |index| pool.name_and_type_indices(index).ok_or_else(|| bad_index(index));
        match *pool.get(index) {
            Class(name) => self.text_as(Role::ClassName, name).map(drop),
            MethodType(descriptor) => self.text_as(Role::MethodDescriptor, descriptor).map(drop),
            NameAndType(name, descriptor) if self.text(descriptor)?.starts_with('(') => {
                self.method_name_and_type(name, descriptor).map(drop)
            }
            NameAndType(name, descriptor) => self.field_name_and_type(name, descriptor).map(drop),
            Field(..) | Dynamic(..) => {
                self.text_as(Role::FieldDescriptor, pair(index)?.1).map(drop)
            }
            ref constant @ (Method(..) | InterfaceMethod(..) | InvokeDynamic(..)) => {
                let (name, descriptor) = pair(index)?;
                require!(
                    !matches!(constant, Method(..)) || self.text(name)? != "<clinit>",
                    "Bad method name at constant pool index {name}"
                );
                self.text_as(Role::MethodDescriptor, descriptor).map(drop)
            }
            MethodHandle(kind, member) => self.method_handle(kind, member, pair(member)?.0),
            Module(_) => malformed("Unknown constant tag 19"),
            Package(_) => malformed("Unknown constant tag 20"),
            _ => Ok(()),
        }
    }

    fn method_handle(&self, kind: u8, member: Index, name: Index) -> Result<()> {
        match self.class.pool.get(member) {
            Field(..) => return Ok(()),
            InterfaceMethod(..) if kind != INVOKE_INTERFACE && self.version < JAVA_8 => {
                return Err(bad_index(member));
            }
            _ => {}
        }
        let text = self.text(name)?;
        if kind == NEW_INVOKE_SPECIAL {
            require!(text == "<init>", "Bad constructor name at constant pool index {name}");
        } else {
            require!(!text.starts_with('<'), "Bad method name at constant pool index {name}");
        }
        Ok(())
    }
}

fn first_version(constant: &Constant) -> u16 {
    match constant {
        MethodHandle(..) | MethodType(_) | InvokeDynamic(..) => JAVA_7,
        Dynamic(..) => JAVA_11,
        _ => 0,
    }
}
