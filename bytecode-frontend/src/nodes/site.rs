//! A node's place in its method, and what it links to from there.

use lagotto::{BranchProfile, Final, Frame, Gc, Local, Stage, Thrown, deoptimize, staged};
use lagotto_classfile::Index;

use crate::class::Class;
use crate::heap::Object;
use crate::stack::Position;
use crate::throw;
use crate::value::{Fallible, Word};

/// The exceptions that instructions throw themselves and that programs catch often, each as a bit.
pub mod fault {
    pub const NULL_POINTER: u8 = 1;
    pub const ARITHMETIC: u8 = 2;
    pub const INDEX: u8 = 4;
    pub const CAST: u8 = 8;
    pub const ALL: u8 = 15;

    /// Those that a handler of this class catches.
    pub fn caught_by(class: &str) -> u8 {
        match class.strip_prefix("java/lang/") {
            Some("Throwable" | "Exception" | "RuntimeException") => ALL,
            Some("NullPointerException") => NULL_POINTER,
            Some("ArithmeticException") => ARITHMETIC,
            Some("IndexOutOfBoundsException" | "ArrayIndexOutOfBoundsException") => INDEX,
            Some("ClassCastException") => CAST,
            _ => 0,
        }
    }
}

#[derive(Stage)]
pub struct Site {
    /// The variable from which stack traces read a frame's position.
    variable: Local<Word>,
    has_thrown: BranchProfile,
    /// The faults whose handlers here never look at the exception.
    unseen: u8,
    pub position: Position,
}

impl Site {
    pub fn new(variable: Local<Word>, position: Position, unseen: u8) -> Site {
        Site { variable, has_thrown: BranchProfile::default(), unseen, position }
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

    /// Throws the exception that `make` gives. If nothing would look at that, it leaves the fault
    /// in place of the frame's position instead, for [`Site::unseen_fault`].
    #[inline(always)]
    pub fn raise(&self, frame: Frame, fault: u8, make: impl Fn() -> Thrown) -> Thrown {
        self.fail(frame);
        if self.unseen & fault == 0 {
            return make();
        }
        frame.set(self.variable, Word(fault as u64));
        // SAFETY: it has no words, and the block's handlers take it without asking for an error.
        unsafe { lagotto::raw::reinterpret(()) }
    }

    /// Takes the fault that is on its way with no exception, if there is one.
    #[inline(always)]
    pub fn unseen_fault(&self, frame: Frame) -> Option<u8> {
        let word = frame.get(self.variable).0;
        if self.unseen == 0 || word > fault::ALL as u64 {
            return None;
        }
        self.mark(frame);
        Some(word as u8)
    }

    #[inline(always)]
    pub fn non_null(&self, frame: Frame, object: Object) -> Fallible<Object> {
        if object.is_null() {
            return Err(self.raise(frame, fault::NULL_POINTER, || null_pointer()));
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
