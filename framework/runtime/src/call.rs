//! Call sites.

use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::with_probability;
use lagotto_stage::{deoptimize, in_compiled_code, is_constant};

use crate::cases::{Cache, caches_are_enabled};
use crate::count::Count;
use crate::splitting::{note_call_site, report_polymorphism, split};
use crate::{Arguments, Final, Frame, Function, Gc, GuestValue, Thrown};

/// How many callees a site tells apart before it calls any of them indirectly.
const MAX_CALLEES: usize = 4;

/// One place that calls guest functions. It remembers its callees, so that compiled code can test
/// for them and then inline or call them directly.
#[derive(Stage)]
pub struct CallSite<V> {
    pub arguments: Arguments<V>,
    /// The address of its callee while it has only one, which spares the interpreter the cache.
    only: Final<usize>,
    callees: Cache<Callee<V>, MAX_CALLEES>,
    /// The calls that found the cache full.
    misses: Count,
}

#[derive(Stage)]
struct Callee<V> {
    function: Gc<Function<V>>,
    /// What this site calls instead, once the function has been split.
    copy: Final<Option<Gc<Function<V>>>>,
    /// Counted only while the site has others too.
    calls: Count,
}

impl<V: GuestValue> CallSite<V> {
    pub fn new(arguments: Arguments<V>) -> Self {
        let (only, callees, misses) = Default::default();
        CallSite { arguments, only, callees, misses }
    }
}

#[staged]
impl<V: GuestValue> CallSite<V> {
    /// Sets one of the next call's arguments. A receiver is an argument like any other.
    #[inline(always)]
    pub fn pass(&self, frame: Frame, index: usize, value: V) {
        frame.pass(self.arguments, index, value);
    }

    #[inline(always)]
    pub fn call(&self, frame: Frame, function: Gc<Function<V>>) -> Result<V, Thrown> {
        self.call_with(frame, function, self.arguments)
    }

    /// For a site that passes different numbers of arguments: see [`Arguments::first`].
    #[inline(always)]
    pub fn call_with(
        &self,
        frame: Frame,
        function: Gc<Function<V>>,
        arguments: Arguments<V>,
    ) -> Result<V, Thrown> {
        if in_compiled_code() {
            let mut remaining = self.calls();
            let is_polymorphic = self.only.get() == 0;
            for slot in self.callees.slots() {
                let Some(callee) = slot.get() else { break };
                let calls = callee.calls.weight();
                if with_probability(function == callee.function, calls / remaining) {
                    let Some(target) = callee.target() else {
                        deoptimize();
                        return self.choose(function).call_from(frame, arguments);
                    };
                    if is_polymorphic {
                        callee.calls.add();
                    }
                    return target.call_from(frame, arguments);
                }
                remaining -= calls;
            }
            if self.misses.get() != 0 || is_constant(function) && remaining < self.calls() {
                self.misses.add();
                return function.call_from(frame, arguments);
            }
            deoptimize();
        }
        self.observe(function).call_from(frame, arguments)
    }

    fn calls(&self) -> f32 {
        let mut calls = self.misses.get() as f32;
        for slot in self.callees.slots() {
            let Some(callee) = slot.get() else { break };
            calls += callee.calls.weight();
        }
        calls
    }

    /// Gives the function to call.
    #[boundary]
    #[inline(always)]
    fn observe(&self, function: Gc<Function<V>>) -> Gc<Function<V>> {
        if self.only.get() == function.address() && function.can_be_shared() {
            function
        } else {
            self.choose(function)
        }
    }

    #[boundary]
    #[inline(never)]
    fn choose(&self, function: Gc<Function<V>>) -> Gc<Function<V>> {
        let mut known = self.callees.slots().iter().filter_map(|slot| slot.get());
        let Some(callee) = known.find(|it| it.function == function).or_else(|| self.add(function))
        else {
            self.misses.add();
            return function;
        };
        callee.calls.add();
        callee.target().unwrap_or_else(|| {
            let copy = split(function);
            callee.copy.set(Some(copy));
            copy
        })
    }
}

impl<V: GuestValue> CallSite<V> {
    fn add(&self, function: Gc<Function<V>>) -> Option<&Callee<V>> {
        if self.misses.get() != 0 || !caches_are_enabled() {
            return None;
        }
        let is_first = self.callees.slots()[0].get().is_none();
        self.only.set(if is_first { function.address() } else { 0 });
        if !is_first {
            report_polymorphism();
        }
        note_call_site(function.target());
        let fresh = || Some(Callee { function, copy: Final::new(None), calls: Count::default() });
        self.callees.find_or_add(|it| it.function == function, fresh)
    }
}

#[staged]
impl<V: GuestValue> Callee<V> {
    /// `None` if the function is due to be split.
    #[inline(always)]
    fn target(&self) -> Option<Gc<Function<V>>> {
        match self.copy.get() {
            None if self.function.can_be_shared() => Some(self.function),
            copy => copy,
        }
    }
}
