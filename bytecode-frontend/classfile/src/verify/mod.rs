//! Proves that code uses each slot as the type that it holds (JVMS 4.9 and 4.10).
//!
//! [`effects`] and [`members`] say what each instruction does to a frame of types. Where paths
//! join, [`checking`] compares that frame with the one that the class file declares, and
//! [`inference`], for old classes that declare none, merges frames until nothing changes.
//!
//! Two things are left to run time, as in HotSpot: any object passes for any interface, and any
//! object may be stored in any array of references.

mod budget;
mod checking;
mod classes;
mod constraints;
mod context;
mod effects;
mod frame;
mod inference;
mod members;
mod method;
mod stack_map;
mod subroutines;
mod types;

use self::context::Context;
use self::method::Method;
use crate::{ClassFile, Code, Error, Member, Result, version};

/// What the verifier needs to know about other classes.
pub trait Hierarchy {
    /// Loads a class, never an array, as the class under verification sees it. `None` means that
    /// loading threw: verification stops at once, with an error that the caller should replace.
    fn load(&mut self, name: &str) -> Option<Loaded>;

    /// Whether resolving this field or method from `holder`, a superclass of the class under
    /// verification, finds a protected member that another run-time package declares.
    fn is_protected_elsewhere(&mut self, holder: &str, name: &str, descriptor: &str) -> bool;
}

#[derive(Clone, Debug)]
pub struct Loaded {
    pub is_interface: bool,
    /// Their names, nearest first, without the class itself.
    pub superclasses: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Checking,
    Inference,
}

impl ClassFile {
    /// Verifies every method. The proof holds only if [`ClassFile::check_format`] passes too.
    ///
    /// `hierarchy` is asked to load each class at most once, and never this class itself. As in
    /// HotSpot, a malformed table gives [`Error::Format`] and all else [`Error::Verify`].
    pub fn verify(&self, hierarchy: &mut dyn Hierarchy) -> Result<()> {
        let context = &mut Context::new(self, hierarchy);
        if self.major_version >= version::JAVA_6 {
            let result = verify_methods(context, Mode::Checking);
            // Tools of Java 6's time rewrote code and left its stack maps stale.
            let may_retry = self.major_version == version::JAVA_6
                && !context.classes.load_failed
                && !context.has_corrupt_stack_map;
            if result.is_ok() || !may_retry {
                return result;
            }
        }
        verify_methods(context, Mode::Inference)
    }
}

fn verify_methods(context: &mut Context, mode: Mode) -> Result<()> {
    let class = context.class;
    for member in &class.methods {
        let Some(code) = class.code_of(member)? else { continue };
        context.offset = 0;
        verify_method(context, member, &code, mode).map_err(|mut error| {
            let (Error::Format(message) | Error::Verify(message)) = &mut error;
            let (name, descriptor) = (class.name_of(member), class.descriptor_of(member));
            *message += &format!(" in {}.{name}{descriptor}", class.name());
            *message += &format!(" at offset {}", context.offset);
            error
        })?;
    }
    Ok(())
}

fn verify_method(context: &mut Context, member: &Member, code: &Code, mode: Mode) -> Result<()> {
    let instructions = code.decode().map_err(|(offset, error)| {
        context.offset = offset;
        error
    })?;
    let method = &mut Method::new(context, member, code, &instructions, mode)?;
    method.check_tables()?;
    match mode {
        Mode::Checking => checking::check(method),
        Mode::Inference => inference::infer(method),
    }
}

fn reject<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Verify(message.into()))
}

fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { reject(message) }
}
