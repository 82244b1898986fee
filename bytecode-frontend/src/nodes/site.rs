//! A node's place in its method, and what it links to from there.

use lagotto::{BranchProfile, Final, Frame, Gc, Local, Stage, Thrown, deoptimize, staged};
use lagotto_classfile::Index;

use crate::class::Class;
use crate::heap::Object;
use crate::stack::Position;
use crate::throw;
use crate::value::{Fallible, Word};

#[derive(Stage)]
pub struct Site {
    /// The variable from which stack traces read a frame's position.
    variable: Local<Word>,
    has_thrown: BranchProfile,
    pub position: Position,
}

impl Site {
    pub fn new(variable: Local<Word>, position: Position) -> Site {
        Site { variable, has_thrown: BranchProfile::default(), position }
    }

    /// The class whose code this is.
    pub fn class(&self) -> Gc<Class> {
        self.position.method().class
    }
}

#[staged]
impl Site {
    /// Comes before anything that may look at the stack.
    #[inline(always)]
    pub fn mark(&self, frame: Frame) {
        frame.set(self.variable, Word(self.position.0));
    }

    /// Keeps what follows out of compiled code until it has happened here.
    #[inline(always)]
    pub fn expect_failure(&self) {
        self.has_thrown.enter();
    }

    /// Comes before throwing.
    #[inline(always)]
    pub fn fail(&self, frame: Frame) {
        self.expect_failure();
        self.mark(frame);
    }

    #[inline(always)]
    pub fn non_null(&self, frame: Frame, object: Object) -> Fallible<Object> {
        if object.is_null() {
            self.fail(frame);
            return Err(null_pointer());
        }
        Ok(object)
    }

    /// For a step that may throw but looks at no frames, such as a large allocation.
    #[inline(always)]
    pub fn check<T>(&self, frame: Frame, result: Fallible<T>) -> Fallible<T> {
        if result.is_err() {
            self.fail(frame);
        }
        result
    }

    #[inline(always)]
    pub fn initialize(&self, frame: Frame, class: Gc<Class>) -> Fallible {
        if class.is_initialized() {
            return Ok(());
        }
        self.mark(frame);
        class.initialize()
    }
}

#[lagotto::boundary]
#[cold]
pub fn null_pointer() -> Thrown {
    throw::new("java/lang/NullPointerException", None)
}

/// An entry of the constant pool, which is resolved when its instruction first runs.
#[derive(Stage)]
pub struct Link<T> {
    pub site: Site,
    pub index: Index,
    target: Final<Option<Gc<T>>>,
}

impl<T> Link<T> {
    pub fn new(site: Site, index: Index) -> Link<T> {
        Link { site, index, target: Final::new(None) }
    }

    pub fn resolved(site: Site, target: Gc<T>) -> Link<T> {
        Link { site, index: 0, target: Final::new(Some(target)) }
    }
}

#[staged]
impl<T> Link<T> {
    #[inline(always)]
    pub fn known(&self) -> Option<Gc<T>> {
        self.target.get()
    }

    #[inline(always)]
    pub fn get(&self, frame: Frame, resolve: impl Fn() -> Fallible<Gc<T>>) -> Fallible<Gc<T>> {
        if let Some(known) = self.target.get() {
            return Ok(known);
        }
        deoptimize();
        self.site.mark(frame);
        let target = resolve()?;
        self.target.set(Some(target));
        Ok(target)
    }
}

#[staged]
impl Link<Class> {
    #[inline(always)]
    pub fn class(&self, frame: Frame) -> Fallible<Gc<Class>> {
        self.get(frame, || self.resolve_class())
    }

    #[boundary]
    #[cold]
    pub fn resolve_class(&self) -> Fallible<Gc<Class>> {
        self.site.class().resolve_class(self.index)
    }
}
