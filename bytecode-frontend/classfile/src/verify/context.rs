//! What the methods of a class share: above all the types of its constants, each worked out once.

use std::range::Range;

use super::budget::Budget;
use super::classes::Classes;
use super::types::Type;
use super::{Hierarchy, reject};
use crate::{ClassFile, Constant, Index, MemberRef, Result, descriptor};

pub struct Context<'a> {
    pub class: &'a ClassFile,
    pub classes: Classes<'a>,
    pub budget: Budget,
    /// Where in the current method an error lies.
    pub offset: u16,
    /// Whether one was unreadable, rather than at odds with its code.
    pub has_corrupt_stack_map: bool,
    /// By index into the pool.
    known: Vec<Known>,
    /// Of all the signatures.
    parameters: Vec<Type>,
}

/// One text may serve in several ways.
#[derive(Clone, Copy, Default)]
struct Known {
    as_class: Option<Type>,
    as_signature: Option<Signature>,
    is_protected: Option<bool>,
}

/// The types in a descriptor. A field's is like that of a method without parameters.
#[derive(Clone, Copy)]
pub struct Signature {
    /// For [`Context::parameter`].
    pub parameters: Range<u32>,
    pub result: Option<Type>,
}

impl<'a> Context<'a> {
    pub fn new(class: &'a ClassFile, hierarchy: &'a mut dyn Hierarchy) -> Self {
        Context {
            class,
            classes: Classes::new(class, hierarchy),
            budget: Budget::new(class.size()),
            offset: 0,
            has_corrupt_stack_map: false,
            known: vec![Known::default(); class.pool.len()],
            parameters: Vec::new(),
        }
    }

    pub fn this(&self) -> Type {
        Type::Object(0, self.classes.this)
    }

    /// The type that a class constant names.
    pub fn class_type(&mut self, index: Index) -> Result<Type> {
        let &Constant::Class(name) = self.class.pool.get(index) else { return bad_constant(index) };
        if let Some(known) = self.known[usize::from(name)].as_class {
            return Ok(known);
        }
        let text = self.text(name)?;
        let found = if text.starts_with('[') {
            self.classes.parse(text)?
        } else {
            Type::Object(0, self.classes.name(text))
        };
        Ok(*self.known[usize::from(name)].as_class.insert(found))
    }

    /// Of a descriptor, or of a constant that has one.
    pub fn signature(&mut self, index: Index) -> Result<Signature> {
        let index = self.class.pool.name_and_type_indices(index).map_or(index, |it| it.1);
        if let Some(known) = self.known.get(usize::from(index)).and_then(|it| it.as_signature) {
            return Ok(known);
        }
        let text = self.text(index)?;
        let start = self.parameters.len() as u32;
        for parameter in descriptor::parameters(text) {
            self.parameters.push(self.classes.parse(parameter)?);
        }
        let result = match if text.starts_with('(') { descriptor::result(text) } else { text } {
            "V" => None,
            result => Some(self.classes.parse(result)?),
        };
        let parameters = Range { start, end: self.parameters.len() as u32 };
        Ok(*self.known[usize::from(index)].as_signature.insert(Signature { parameters, result }))
    }

    pub fn parameter(&self, index: u32) -> Type {
        self.parameters[index as usize]
    }

    /// The type of a field, or of the value that a constant gives.
    pub fn value_type(&mut self, index: Index) -> Result<Type> {
        let pool = &self.class.pool;
        let found = match pool.get(index) {
            Constant::Field(..) | Constant::Dynamic(..) => self.signature(index)?.result,
            _ => pool.loadable_descriptor(index).map(|it| self.classes.parse(it)).transpose()?,
        };
        found.map_or_else(|| bad_constant(index), Ok)
    }

    pub fn member(&self, index: Index) -> Result<MemberRef<'a>> {
        self.class.pool.member(index).map_or_else(|| bad_constant(index), Ok)
    }

    /// The class that a field or method constant names.
    pub fn holder(&mut self, index: Index) -> Result<Type> {
        use Constant::*;
        match *self.class.pool.get(index) {
            Field(class, _) | Method(class, _) | InterfaceMethod(class, _) => {
                self.class_type(class)
            }
            _ => bad_constant(index),
        }
    }

    /// Whether this class may use the member only on its own instances.
    pub fn is_protected(&mut self, index: Index) -> Result<bool> {
        let holder = self.holder(index)?;
        if let Some(known) = self.known[usize::from(index)].is_protected {
            return Ok(known);
        }
        let found = self.classes.is_protected(holder, self.member(index)?)?;
        Ok(*self.known[usize::from(index)].is_protected.insert(found))
    }

    #[inline]
    pub fn expect(&mut self, found: Type, expected: Type, complaint: &str) -> Result<()> {
        if self.classes.is_assignable(found, expected)? {
            return Ok(());
        }
        self.mismatch(complaint, found, &self.classes.describe(expected))
    }

    #[cold]
    pub fn mismatch<T>(&self, complaint: &str, found: Type, expected: &str) -> Result<T> {
        reject(format!(
            "{complaint}: expected {expected} but found {}",
            self.classes.describe(found)
        ))
    }

    fn text(&self, index: Index) -> Result<&'a str> {
        self.class.pool.text(index).map_or_else(|| bad_constant(index), Ok)
    }
}

pub fn bad_constant<T>(index: Index) -> Result<T> {
    reject(format!("Illegal type at constant pool entry {index}"))
}
