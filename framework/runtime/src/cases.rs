//! The state behind `#[specialize]`.

use std::sync::atomic::{AtomicU32, Ordering};

use lagotto_macros::{Stage, staged};
use lagotto_stage::Stage;

use crate::thread::Thread;
use crate::{Final, Once, report_polymorphism};

/// A case's parameter of this type accepts some of the operands of type `T`.
#[staged]
pub trait Narrow<T>: Sized {
    fn narrow(operand: T) -> Option<Self>;
}

/// Which cases are active, and which have been replaced.
#[derive(Default, Stage)]
#[repr(transparent)]
pub struct CaseState(Final<u32>);

#[staged]
impl CaseState {
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.get()
    }
}

impl CaseState {
    pub fn activate(&self, bits: u32, case: &str) {
        let before = self.add(bits);
        if before & bits != bits {
            Thread::current().runtime.trace("specialization", format_args!("{case} at {self:p}"));
            if before != 0 {
                report_polymorphism();
            }
        }
    }

    /// With specialization disabled, goes straight to the general cases.
    pub fn unless_specializing(&self, general: u32) {
        if Thread::current().runtime.options.disables("specialization") {
            self.add(general);
        }
    }

    fn add(&self, bits: u32) -> u32 {
        // SAFETY: it is laid out as a `u32` in a cell, which is only ever accessed whole.
        unsafe { AtomicU32::from_ptr(std::ptr::from_ref(self).cast_mut().cast()) }
            .fetch_or(bits, Ordering::Release)
    }
}

pub fn caches_are_enabled() -> bool {
    let options = &Thread::current().runtime.options;
    !options.disables("inline-caches") && !options.disables("specialization")
}

/// An inline cache of up to `N` entries, which are never removed.
#[derive(Stage)]
pub struct Cache<T, const N: usize>([Once<T>; N]);

impl<T, const N: usize> Default for Cache<T, N> {
    fn default() -> Self {
        Cache(std::array::from_fn(|_| Once::default()))
    }
}

#[staged]
impl<T, const N: usize> Cache<T, N> {
    #[inline(always)]
    pub fn slots(&self) -> &[Once<T>; N] {
        &self.0
    }
}

impl<T: Stage, const N: usize> Cache<T, N> {
    /// An entry that `applies`; a new one if there is none, and room, and it too applies.
    pub fn find_or_add(
        &self,
        applies: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Option<T>,
    ) -> Option<&T> {
        if let Some(found) = self.0.iter().filter_map(Once::get).find(|entry| applies(entry)) {
            return Some(found);
        }
        let mut free = self.0.iter().skip_while(|slot| slot.get().is_some()).peekable();
        free.peek()?;
        let entry = make().filter(&applies)?;
        // Another thread may take a slot first, and then the next one is tried.
        free.try_fold(entry, |entry, slot| slot.set(entry).map_or_else(Ok, Err)).err()
    }
}
