//! Facts that compiled code relies on without testing them.
//!
//! A compilation records the version it saw. Installing code checks the versions again under the
//! lock that invalidation takes, so a change is either seen then or finds the code afterwards.

use std::sync::atomic::{AtomicU32, Ordering};

use lagotto_macros::{Stage, staged};
use lagotto_stage::in_compiled_code;

use crate::memory::load_volatile;
use crate::thread::Thread;
use crate::{Field, Final};

const MAX_CHANGES: u32 = 16;

/// The version of a [`Constancy`] after its last write, of which each counts twice.
const LAST_VERSION: u32 = 8;

#[derive(Default, Stage)]
#[repr(transparent)]
struct Version(Final<u32>);

#[staged]
impl Version {
    #[intrinsic(Depend)]
    #[inline(always)]
    fn depend(&self) {}

    #[boundary]
    fn advance(&self) {
        self.count();
        let thread = Thread::current();
        thread.runtime.jit.invalidate_dependents(thread, std::ptr::from_ref(self) as usize);
    }

    /// Reads `field`, which is written only while the version is odd.
    #[intrinsic(LoadSteady)]
    #[inline(always)]
    fn load<T: Copy>(&self, field: &Field<T>) -> T {
        field.get()
    }
}

impl Version {
    fn count(&self) {
        // SAFETY: it is laid out as a `u32` in a cell, which is only ever accessed whole.
        let version = unsafe { AtomicU32::from_ptr(std::ptr::from_ref(self).cast_mut().cast()) };
        version.update(Ordering::SeqCst, Ordering::SeqCst, |it| it.wrapping_add(1).max(1));
    }
}

/// True until it is invalidated. Compiled code that asked is discarded then, also while it runs.
#[derive(Default, Stage)]
pub struct Assumption(Version);

#[staged]
impl Assumption {
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.0.depend();
        self.0.0.get() == 0
    }

    pub fn invalidate(&self) {
        if self.is_valid() {
            self.0.advance();
        }
    }
}

/// One scalar or pointer that compiled code takes as constant. Setting it discards that code.
///
/// Once it has been set 16 times it is an ordinary variable, so that nothing recompiles for ever.
#[derive(Default, Stage)]
pub struct Assumed<T> {
    version: Version,
    value: Final<T>,
}

impl<T> Assumed<T> {
    pub fn new(value: T) -> Self {
        Assumed { version: Version::default(), value: Final::new(value) }
    }
}

#[staged]
impl<T: Copy> Assumed<T> {
    #[inline(always)]
    pub fn get(&self) -> T {
        if in_compiled_code() {
            if self.version.0.get() >= MAX_CHANGES {
                // SAFETY: it is laid out as its content.
                return unsafe { load_volatile(&self.value as *const Final<T> as *const T) };
            }
            self.version.depend();
        }
        self.value.get()
    }

    #[boundary]
    pub fn set(&self, value: T) {
        self.value.set(value);
        if self.version.0.get() < MAX_CHANGES {
            self.version.advance();
        }
    }
}

/// Lets compiled code take a [`Field`] of a constant object as constant, for as long as all writes
/// to it go through here. Each write discards that code, and after four it is an ordinary field.
#[derive(Default, Stage)]
pub struct Constancy(Version);

#[staged]
impl Constancy {
    #[inline(always)]
    fn holds(&self) -> bool {
        if self.0.0.get() >= LAST_VERSION {
            return false;
        }
        self.0.depend();
        true
    }

    #[inline(always)]
    pub fn read<T: Copy>(&self, field: &Field<T>) -> T {
        if in_compiled_code() && self.holds() { self.0.load(field) } else { field.get() }
    }

    #[inline(always)]
    pub fn write<T: Copy>(&self, field: &Field<T>, value: T) {
        if self.holds() { self.change(field, value) } else { field.set(value) }
    }

    #[boundary]
    #[cold]
    fn change<T: Copy>(&self, field: &Field<T>, value: T) {
        self.0.count();
        field.set(value);
        self.0.advance();
    }
}
