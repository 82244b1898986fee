//! When a function, or a part of one, is compiled.
//!
//! The interpreter counts calls and loop trips, and a hot function gets quick code that goes on
//! counting. If it stays hot it is compiled again, in full. A running loop, and a region of a
//! function that is too large, are compiled in full at once.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Instant;

use lagotto_ir::Cause;
use lagotto_stage::{Label, Stage, Tracer};
use rustc_hash::FxHashMap;

use super::code::Owner;
use super::queue::Ticket;
use super::{Code, Jit, Part, SiteKey, Target};
use crate::thread::Thread;
use crate::{Gc, Mode, Options};

/// Each time code has been discarded this often, the wait for the next doubles, up to a limit.
const INVALIDATIONS_PER_DOUBLING: u32 = 4;
const MAX_DOUBLINGS: u32 = 8;

/// How many calls and trips pass between two looks at a function that is being compiled.
const TICKS_BETWEEN_CHECKS: i32 = 256;

/// How often compiled code has been left for each reason.
pub type Failures = FxHashMap<(SiteKey, Cause), u32>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Inlines only tiny callees, and only simplifies.
    Quick = 1,
    Full = 2,
}

/// A function's code, and what has become of its earlier code.
#[derive(Default)]
pub struct History {
    /// By a part's counter and label; `None` is the whole function.
    slots: FxHashMap<Option<(usize, Label)>, Slot>,
    pub(super) failures: Failures,
    /// When the running count began, if not with the engine.
    counted_since: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Slot {
    pub code: Option<Gc<Owner>>,
    /// Of a compilation that has been asked for and is not yet installed.
    pub ticket: Option<Ticket>,
    /// The lowest tier that could not compile it.
    pub failed: Option<Tier>,
    pub invalidations: u32,
}

impl History {
    pub(super) fn slot(&mut self, part: Option<Part>) -> &mut Slot {
        self.slots.entry(part.map(|it| (it.counter, it.at))).or_default()
    }

    pub fn trace(&mut self, tracer: &mut Tracer) {
        self.slots.values_mut().for_each(|slot| slot.code.trace(tracer));
    }
}

fn backed_off(options: &Options, threshold: u32, invalidations: u32) -> i32 {
    let threshold = if options.mode == Mode::Compile { 1 } else { threshold };
    let doublings = (invalidations / INVALIDATIONS_PER_DOUBLING).min(MAX_DOUBLINGS);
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
            self.leave_interpreter(thread, function);
        }
        // SAFETY: the function keeps its code alive; once that runs, the stack does.
        unsafe { function.code.load(Acquire).as_ref() }
    }

    #[cold]
    fn leave_interpreter(&self, thread: &Thread, function: &Target) {
        let options = &thread.runtime.options;
        // Quick code would be slower than an interpreter that enters compiled loops.
        let has_code = function.history.lock().slots.values().any(|it| it.code.is_some());
        let is_direct =
            has_code || options.mode == Mode::Compile || options.tunables.optimize_threshold == 0;
        let tier = if is_direct { options.top_tier() } else { Tier::Quick };
        let wait = self.advance(thread, function, tier, options.tunables.compile_threshold);
        // Under the lock, since another thread may be installing the code.
        let _history = function.history.lock();
        if function.code.load(Relaxed).is_null() {
            function.countdown.store(wait, Relaxed);
        }
    }

    /// Hears from quick code that its count has run out. Says whether the function has better
    /// code, so that the caller is an old frame which should look for a way out.
    pub fn promote(&self, thread: &Thread, function: &Target) -> bool {
        let code = function.history.lock().slot(None).code;
        let is_superseded = code.is_some_and(|it| it.0.tier == Tier::Full);
        let threshold = thread.runtime.options.tunables.optimize_threshold;
        let wait = match is_superseded {
            true => TICKS_BETWEEN_CHECKS,
            false => self.advance(thread, function, Tier::Full, threshold),
        };
        function.quick_countdown.store(wait, Relaxed);
        is_superseded
    }

    /// Asks for `tier` if counting to `threshold` did not take too long. Gives the count after
    /// which to look again.
    fn advance(&self, thread: &Thread, function: &Target, tier: Tier, threshold: u32) -> i32 {
        match self.decayed(&thread.runtime.options, function, threshold) {
            0 if self.request(thread, function, None, tier) => TICKS_BETWEEN_CHECKS,
            0 => i32::MAX,
            lost => lost.min(i32::MAX as u32) as i32,
        }
    }

    /// How much of `count` has decayed since counting began, which it now does anew.
    fn decayed(&self, options: &Options, function: &Target, count: u32) -> u32 {
        let half_life = options.tunables.counter_decay;
        if half_life == 0 || !options.compiles_in_background() {
            return 0;
        }
        let since = function.history.lock().counted_since.replace(Instant::now());
        let halvings = since.unwrap_or(self.start).elapsed().as_millis() / u128::from(half_life);
        count - (count >> halvings.min(31))
    }

    /// The code of a loop or a region, compiling it if its count has reached `threshold`.
    pub fn code_of_part<'t>(
        &self,
        thread: &'t Thread,
        function: &Target,
        part: Part,
        threshold: u32,
    ) -> Option<&'t Code> {
        let options = &thread.runtime.options;
        let mut history = function.history.lock();
        // Many short runs of a loop add up, but for those the function's own code will do.
        let is_overtaken = history.slot(None).ticket.is_some();
        let &mut Slot { mut code, invalidations, .. } = history.slot(Some(part));
        drop(history);
        // A negative count means that another label of this loop is hot.
        let is_hot =
            !(0..backed_off(options, threshold, invalidations)).contains(&part.count().get());
        if code.is_none() && is_hot && !is_overtaken {
            self.request(thread, function, Some(part), options.top_tier());
            code = function.history.lock().slot(Some(part)).code;
        }
        // SAFETY: the function keeps its code alive; once that runs, the stack does.
        code.map(|owner| unsafe { &*std::sync::Arc::as_ptr(&owner.0) })
    }

    /// Starts a compilation, or hurries the one that waits. Says whether there will be code.
    #[cold]
    fn request(&self, thread: &Thread, function: &Target, part: Option<Part>, tier: Tier) -> bool {
        let is_wanted = self.compiler.is_some() && thread.runtime.options.compiles(&function.name);
        let mut history = function.history.lock();
        let slot = history.slot(part);
        if let Some(ticket) = &mut slot.ticket {
            self.queue.hurry(ticket);
        } else if !is_wanted || slot.failed.is_some_and(|failed| failed <= tier) {
            return false;
        } else if slot.code.is_none_or(|it| it.0.tier < tier) {
            let ticket = *slot.ticket.insert(self.queue.ticket(tier));
            drop(history);
            self.submit(thread, ticket, Code::new(function, part, tier));
        }
        true
    }
}
