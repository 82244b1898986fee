//! Counting that goes on in quick code, and ends in fully optimized code.

use lagotto_macros::{Stage, staged};
use lagotto_stage::in_compiled_code;
use lagotto_stage::intrinsics::{load, store, with_probability};

use crate::Final;
use crate::function::Target;
use crate::thread::Thread;

/// How often something happened in the interpreter and in quick code.
#[derive(Default, Stage)]
#[repr(transparent)]
pub(crate) struct Count(Final<u64>);

#[staged]
impl Count {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.get()
    }

    /// The count as evidence of the future, in which nothing is impossible.
    pub fn weight(&self) -> f32 {
        self.get() as f32 + 0.5
    }

    #[inline(always)]
    pub fn add(&self) {
        if !in_compiled_code() || Counter::of_quick_code().is_some() {
            let count = self as *const Self as *mut u64;
            // SAFETY: it is laid out as a `u64` in a cell. A race only loses counts.
            unsafe { store(count, load(count as *const u64) + 1) };
        }
    }
}

/// What quick code counts its function's calls and loop trips with.
#[derive(Clone, Copy, Stage)]
pub(crate) struct Counter(usize);

const QUICK_COUNTDOWN: usize = std::mem::offset_of!(Target, quick_countdown);

/// The address of the function, in the code of a tier that another will follow, or else zero.
#[staged]
#[intrinsic(CountedFunction)]
#[inline(always)]
fn counted_function() -> usize {
    0
}

#[staged]
impl Counter {
    #[inline(always)]
    pub fn of_quick_code() -> Option<Counter> {
        let function = counted_function();
        if function == 0 { None } else { Some(Counter(function)) }
    }

    /// Says whether the count has run out.
    pub fn tick(self) -> bool {
        let countdown = (self.0 + QUICK_COUNTDOWN) as *mut i32;
        // SAFETY: the function has its countdown there. A race only loses counts.
        let left = unsafe { load(countdown as *const i32) } - 1;
        // SAFETY: as above.
        unsafe { store(countdown, left) };
        with_probability(left <= 0, 0.0)
    }

    /// Asks for better code, and says whether the function has that already.
    #[boundary]
    pub fn promote(self) -> bool {
        let thread = Thread::current();
        thread.runtime.jit.promote(thread, self.function())
    }
}

impl Counter {
    pub fn function(&self) -> &Target {
        // SAFETY: the running code keeps its function alive.
        unsafe { &*(self.0 as *const Target) }
    }
}
