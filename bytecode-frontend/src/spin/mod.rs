//! Links lambdas, string concatenation and the methods of records directly.
//!
//! The JDK's bootstrap methods for them run millions of bytecodes at first. What javac writes needs
//! only a small hidden class, which is made here. Anything unusual is left to the JDK.

mod concatenation;
mod lambda;
mod record;
mod writer;

use lagotto::Gc;
use lagotto_classfile::{Constant, Index};

use crate::class::{Class, Definition, Method};
use crate::heap::Object;
use crate::throw;
use crate::value::Fallible;
use crate::vm::vm;

/// A static method, and its extra last argument.
type Target = (Gc<Method>, Object);

/// The site of an `invokedynamic`.
struct Site<'a> {
    host: Gc<Class>,
    name: &'a str,
    descriptor: &'a str,
    /// The static arguments of its bootstrap method.
    arguments: &'a [Index],
}

/// `None` leaves the site to its bootstrap method, which also reports what is wrong with it.
pub fn link(host: Gc<Class>, index: Index) -> Fallible<Option<Target>> {
    if !vm().settings().links_directly || host.about.0.is_hidden {
        return Ok(None);
    }
    let pool = &host.file().pool;
    let attempt = || {
        let &Constant::InvokeDynamic(number, _) = pool.get(index) else { return None };
        let bootstrap = host.bootstrap_method(number);
        let &Constant::MethodHandle(_, member) = pool.get(bootstrap.handle) else { return None };
        let (member, (name, descriptor)) = (pool.member(member)?, pool.name_and_type(index)?);
        let site = Site { host, name, descriptor, arguments: &bootstrap.arguments };
        match (pool.class_name(member.class)?, member.name) {
            ("java/lang/invoke/LambdaMetafactory", "metafactory") => lambda::link(&site),
            ("java/lang/invoke/StringConcatFactory", "makeConcatWithConstants") => {
                concatenation::link(&site)
            }
            ("java/lang/runtime/ObjectMethods", "bootstrap") => record::link(&site),
            _ => None,
        }
    };
    attempt()
        .transpose()
        .or_else(|thrown| throw::catch_instance(thrown, "java/lang/LinkageError").map(|_| None))
}

impl Site<'_> {
    /// Defines and initializes a hidden nestmate of the host.
    fn define(&self, bytes: Vec<u8>) -> Fallible<Gc<Class>> {
        let how = Definition {
            name: None,
            protection_domain: self.host.protection_domain.get(),
            is_hidden: true,
            is_trusted: self.host.about.0.is_trusted,
            nest_host: Some(self.host.nest_host()?),
        };
        let class = self.host.loader.define(bytes.into(), &how, false)?;
        class.initialize().map(|()| class)
    }
}
