//! When a function or a loop is compiled.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use lagotto_ir::Cause;
use lagotto_stage::{Label, Stage, Tracer};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Owner;
use super::{Code, Jit, LoopEntry, SiteKey, Target};
use crate::thread::Thread;
use crate::{Gc, Loop, Mode, Options};

/// Code may be discarded this often before each further time doubles the wait for the next.
const FREE_INVALIDATIONS: u32 = 8;

/// How many calls pass between two looks at a function that is being compiled.
const CALLS_BETWEEN_CHECKS: i32 = 256;

/// A function's code and history.
#[derive(Default)]
pub struct Tier {
    /// By loop and label; `None` is the whole function.
    pub(super) slots: FxHashMap<Option<(usize, Label)>, Slot>,
    pub(super) failures: FxHashSet<(SiteKey, Cause)>,
}

#[derive(Default)]
pub(super) struct Slot {
    pub state: State,
    pub invalidations: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) enum State {
    #[default]
    Interpreted,
    Queued,
    Compiled(Gc<Owner>),
    Failed,
}

impl Tier {
    pub(super) fn slot(&mut self, entry: Option<LoopEntry>) -> &mut Slot {
        self.slots.entry(entry.map(|it| (it.counter, it.at))).or_default()
    }

    pub fn trace(&mut self, tracer: &mut Tracer) {
        for slot in self.slots.values_mut() {
            if let State::Compiled(owner) = &mut slot.state {
                owner.trace(tracer);
            }
        }
    }
}

fn backed_off(options: &Options, threshold: u32, invalidations: u32) -> i32 {
    let threshold = if options.mode == Mode::Compile { 1 } else { threshold };
    let doublings = invalidations.saturating_sub(FREE_INVALIDATIONS).min(30);
    (i64::from(threshold) << doublings).min(i32::MAX.into()) as i32
}

impl Jit {
    /// How long a function is interpreted before it is compiled.
    pub fn patience(&self, options: &Options, invalidations: u32) -> i32 {
        backed_off(options, options.tunables.compile_threshold, invalidations)
    }

    /// The code of a function whose countdown has run out, compiling it if need be.
    #[inline]
    pub fn code_of<'f>(&self, thread: &Thread, function: &'f Target) -> Option<&'f Code> {
        if function.code.load(Relaxed).is_null() {
            let is_hopeless = !self.request(thread, function, None);
            if function.code.load(Relaxed).is_null() {
                function
                    .countdown
                    .store(if is_hopeless { i32::MAX } else { CALLS_BETWEEN_CHECKS }, Relaxed);
            }
        }
        // SAFETY: the function keeps its code alive; once that runs, the stack does.
        unsafe { function.code.load(Acquire).as_ref() }
    }

    /// The code of a loop of the innermost frame, compiling it if the loop is hot.
    pub fn code_of_loop<'t>(
        &self,
        thread: &'t Thread,
        counter: &Loop,
        entry: LoopEntry,
    ) -> Option<&'t Code> {
        let (options, (function, _)) = (&thread.runtime.options, thread.innermost_frame()?);
        let look = || {
            let mut tier = function.tier.lock();
            (tier.slot(Some(entry)).state, tier.slot(Some(entry)).invalidations)
        };
        if let (State::Interpreted, invalidations) = look() {
            // A negative count means that another label of this loop is hot.
            let threshold = backed_off(options, options.tunables.osr_threshold, invalidations);
            if !(0..threshold).contains(&counter.trips.get()) && !options.disables("osr") {
                self.request(thread, function, Some(entry));
            }
        }
        let State::Compiled(owner) = look().0 else { return None };
        // SAFETY: the function keeps its code alive; once that runs, the stack does.
        Some(unsafe { &*std::sync::Arc::as_ptr(&owner.0) })
    }

    /// Starts a compilation unless one has been. Says whether there will ever be code.
    #[cold]
    fn request(&self, thread: &Thread, function: &Target, entry: Option<LoopEntry>) -> bool {
        let is_wanted = self.compiler.is_some() && thread.runtime.options.compiles(&function.name);
        let mut tier = function.tier.lock();
        let slot = tier.slot(entry);
        match slot.state {
            State::Interpreted if is_wanted => slot.state = State::Queued,
            State::Interpreted | State::Failed => return false,
            State::Queued | State::Compiled(_) => return true,
        }
        let failures = tier.failures.clone();
        drop(tier);
        self.submit(thread, function, entry, failures);
        true
    }
}
