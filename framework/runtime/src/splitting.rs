//! Splitting: a function that is polymorphic only because its callers differ is copied for each.
//!
//! A node that meets a second type, shape or callee marks its function. Once a marked function has
//! two call sites, each site builds a fresh copy to specialize on its own. If it has only one, the
//! difference came from further out, and the mark goes on to its caller. A copy that is marked in
//! turn shows that the callers were not the cause, and a few of those end the copying.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use lagotto_stage::Stage;

use crate::function::Target;
use crate::thread::{RecordKind, Thread};
use crate::{Arena, Assumption, Function, Gc, GuestValue, Thrown};

/// How many callers a mark can pass, and how long a cycle of calls stays within its copies.
const MAX_DISTANCE: usize = 6;

const MAX_SPOILED_COPIES: u32 = 3;

/// What each function that the guest defines adds to the budget for copies, in bytes.
const CREDIT_PER_FUNCTION: i64 = 512;

/// Builds a function again, with the same behaviour and no specializations.
pub trait Blueprint<V> {
    fn build(&self) -> Result<Gc<Function<V>>, Thrown>;
}

#[derive(Default)]
pub(crate) struct Lineage {
    /// Broken once each call site should have a copy.
    pub can_be_shared: Assumption,
    /// The words of a reference to its blueprint.
    blueprint: OnceLock<[usize; 2]>,
    call_sites: AtomicU32,
    is_polymorphic: AtomicBool,
    /// Shared with its copies: how many of them have become polymorphic.
    spoiled: OnceLock<Arc<AtomicU32>>,
    is_copy: AtomicBool,
}

/// The bytes of trees that an engine has copied, less what its functions have earned.
#[derive(Default)]
pub(crate) struct Spending(AtomicI64);

impl<'a> Arena<'a> {
    /// Lets `function`, which is in this arena, be split. Its identity must not matter to the guest.
    pub fn allow_splitting<V: GuestValue>(
        self,
        function: Gc<Function<V>>,
        blueprint: impl Blueprint<V> + Stage + 'a,
    ) {
        assert!(function.target().unit == self.unit, "the function is another arena's");
        let blueprint: &dyn Blueprint<V> = self.node(blueprint);
        // SAFETY: a reference to a trait object is two words.
        let words = unsafe { std::mem::transmute::<&dyn Blueprint<V>, [usize; 2]>(blueprint) };
        function.target().lineage.blueprint.get_or_init(|| words);
        Thread::current().runtime.splitting.0.fetch_sub(CREDIT_PER_FUNCTION, Relaxed);
    }
}

/// The innermost functions, as far as they are interpreted.
fn interpreted(thread: &Thread) -> impl Iterator<Item = &Target> {
    thread.records().take(MAX_DISTANCE).map_while(|record| match *record {
        // SAFETY: the record keeps its function alive.
        RecordKind::Interpreted { function, .. } => Some(unsafe { &*function }),
        RecordKind::Compiled(_) => None,
    })
}

/// Says that a node of the running function has just widened its specialization.
#[cold]
pub fn report_polymorphism() {
    let thread = Thread::current();
    for function in interpreted(thread) {
        let lineage = &function.lineage;
        if !lineage.is_polymorphic.swap(true, Relaxed) && lineage.is_copy.load(Relaxed) {
            lineage.spoiled().fetch_add(1, Relaxed);
        }
        if lineage.call_sites.load(Relaxed) > 1 {
            return reconsider(thread, function);
        }
    }
}

/// Says that a further site has begun to call `function`.
pub(crate) fn note_call_site(function: &Target) {
    let thread = Thread::current();
    let is_recursive = interpreted(thread).any(|it| it.lineage.is_akin(&function.lineage));
    if !is_recursive && function.lineage.call_sites.fetch_add(1, Relaxed) > 0 {
        reconsider(thread, function);
    }
}

fn reconsider(thread: &Thread, function: &Target) {
    let (lineage, options) = (&function.lineage, &thread.runtime.options);
    if lineage.is_polymorphic.load(Relaxed)
        && lineage.blueprint.get().is_some()
        && !lineage.is_copy.load(Relaxed)
        && options.compiles(&function.name)
        && !options.disables("splitting")
    {
        lineage.can_be_shared.invalidate();
    }
}

impl Lineage {
    fn spoiled(&self) -> &Arc<AtomicU32> {
        self.spoiled.get_or_init(Arc::default)
    }

    fn is_akin(&self, other: &Lineage) -> bool {
        let families = self.spoiled.get().zip(other.spoiled.get());
        std::ptr::eq(self, other) || families.is_some_and(|(a, b)| Arc::ptr_eq(a, b))
    }
}

/// What a site of the running function calls in place of `original` from now on.
pub(crate) fn split<V: GuestValue>(original: Gc<Function<V>>) -> Gc<Function<V>> {
    let (thread, lineage) = (Thread::current(), &original.target().lineage);
    if let Some(running) = interpreted(thread).find(|it| it.lineage.is_akin(lineage)) {
        // SAFETY: a function is its target, and a copy has the original's values.
        return unsafe { Gc::from_address(std::ptr::from_ref(running) as usize) };
    }
    let (runtime, spent) = (&thread.runtime, &thread.runtime.splitting.0);
    let budget = i64::from(runtime.options.tunables.splitting_budget) << 10;
    let is_worthwhile =
        lineage.spoiled().load(Relaxed) < MAX_SPOILED_COPIES && spent.load(Relaxed) < budget;
    let Some(&words) = lineage.blueprint.get().filter(|_| is_worthwhile) else { return original };
    // SAFETY: the words were made from such a reference, into the original's unit.
    let blueprint = unsafe { std::mem::transmute::<[usize; 2], &dyn Blueprint<V>>(words) };
    // The guest did not ask for the copy, so it must not hear that there was no room for one.
    let Ok(copy) = blueprint.build().map_err(Thrown::catch) else { return original };
    let target = copy.target();
    target.lineage.is_copy.store(true, Relaxed);
    target.lineage.spoiled.get_or_init(|| lineage.spoiled().clone());
    spent.fetch_add(target.unit.bytes() as i64 + CREDIT_PER_FUNCTION, Relaxed);
    runtime.statistics.lock().splits += 1;
    let caller = thread.innermost_frame().map_or("", |it| &it.0.name);
    runtime.trace("inlining", format_args!("split {} for {caller}", target.name));
    copy
}
