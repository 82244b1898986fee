//! What lets compiled code see through reflection and through call sites that can change.
//!
//! A reflective call asks who made it. To spare it a walk of the stack, a direct caller leaves its
//! class in the thread, and the callee takes that before it does anything else.

use lagotto::{
    Constancy, Field, Frame, Gc, Local, Stage, boundary, in_compiled_code, is_constant, staged,
};

use super::calls::Call;
use super::{Expression, Link, Operand};
use crate::class::{self, Class, Method};
use crate::heap::Object;
use crate::threads::JavaThread;
use crate::value::{Outcome, VOID, Value, Word};

/// Whether a method of the JDK is one of those that are told of their caller.
pub fn is_told_of_caller(class: &str, name: &str) -> bool {
    let kind = name.strip_prefix("get").or(name.strip_prefix("set"));
    match class.strip_prefix("java/lang/reflect/") {
        Some("Method") => name == "invoke",
        Some("Constructor") => name == "newInstance",
        Some("Field") => kind.is_some_and(|it| {
            matches!(
                it,
                "" | "Boolean" | "Byte" | "Char" | "Short" | "Int" | "Long" | "Float" | "Double"
            )
        }),
        _ => false,
    }
}

/// A call of such a method. Their classes are final.
#[derive(Stage)]
pub struct InvokeReflective<'a> {
    pub call: Call<'a>,
    pub link: Link<Method>,
    pub caller: Gc<Class>,
}

#[staged]
impl Expression for InvokeReflective<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let receiver = self.call.pass(frame)?.get();
        let method = self.link.get(frame, || self.link.resolve_method(false))?;
        self.link.site.non_null(frame, receiver)?;
        self.link.site.mark(frame);
        let code = method.code()?;
        // SAFETY: any word is a number.
        JavaThread::current().caller.set(unsafe { lagotto::raw::reinterpret(self.caller) });
        let outcome = self.call.site.call(frame, code);
        // The stack may have overflowed before the callee began.
        JavaThread::current().caller.set(0);
        outcome
    }
}

/// The body of such a method.
#[derive(Stage)]
pub struct WithCaller<'a> {
    pub variable: Local<Word>,
    pub body: Operand<'a>,
}

#[staged]
impl Expression for WithCaller<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        frame.set(self.variable, Word(JavaThread::current().caller.get() as u64));
        JavaThread::current().caller.set(0);
        self.body.get(frame)
    }
}

/// `Reflection.getCallerClass` in such a body.
#[derive(Stage)]
pub struct CallerClass<'a> {
    pub variable: Local<Word>,
    pub walk: Operand<'a>,
}

#[staged]
impl Expression for CallerClass<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        if frame.get(self.variable).0 == 0 {
            return self.walk.get(frame);
        }
        // SAFETY: it is the address of a class that is running, and classes do not move.
        let caller: Gc<Class> = unsafe { lagotto::raw::reinterpret(frame.get(self.variable)) };
        Ok(caller.mirror().word())
    }
}

/// `MutableCallSite.getTarget`, which folds for a constant site until that has changed a few times.
#[derive(Stage)]
pub struct SiteTarget<'a>(pub Operand<'a>, pub Gc<class::Field>);

#[staged]
impl Expression for SiteTarget<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (site, target): (Object, _) = (self.0.get(frame)?, self.1);
        if !in_compiled_code() {
            constancy_of(site);
        } else if is_constant(site) && site.is_instance_of(target.class) {
            // SAFETY: a call site's record is a `Constancy`.
            if let Some(constancy) = unsafe { site.record::<Constancy>() } {
                let current = constancy.read(cell_of(site, target));
                if is_constant(current) {
                    return Ok(current.word());
                }
            }
        }
        Ok(target.load::<Object>(site).word())
    }
}

#[staged]
#[inline(always)]
fn cell_of<'a>(site: Object, target: Gc<class::Field>) -> &'a Field<Object> {
    // SAFETY: a site has the field, and a cell is laid out as its content.
    unsafe { &*(site.at::<Field<Object>>(target.offset as usize) as *const Field<Object>) }
}

#[boundary(leaf)]
fn constancy_of(site: Object) -> Gc<Constancy> {
    // SAFETY: a call site's record is a `Constancy`.
    unsafe { site.record().unwrap_or_else(|| site.set_record(Gc::new(Constancy::default()))) }
}

pub fn set_site_target(site: Object, target: Object) -> Word {
    Constancy::write(
        &constancy_of(site),
        cell_of(site, site.class().known_field("target")),
        target,
    );
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    VOID
}
