//! Call sites.

use lagotto_macros::{Stage, staged};
use lagotto_stage::{deoptimize, in_compiled_code, is_constant};

use crate::cases::{Cache, caches_are_enabled};
use crate::{Arguments, BranchProfile, Final, Frame, Function, Gc, GuestValue, Thrown};

/// How many callees a site tells apart before it calls any of them indirectly.
const MAX_CALLEES: usize = 4;

/// One place that calls guest functions. It remembers its callees, so that compiled code can test
/// for them and then inline or call them directly.
#[derive(Stage)]
pub struct CallSite<V> {
    arguments: Arguments<V>,
    /// The address of the callee that was last seen, which spares the interpreter the cache.
    last: Final<usize>,
    callees: Cache<Gc<Function<V>>, MAX_CALLEES>,
    is_megamorphic: Final<bool>,
    throws: BranchProfile,
}

impl<V: GuestValue> CallSite<V> {
    pub fn new(arguments: Arguments<V>) -> Self {
        let (last, callees, is_megamorphic, throws) = Default::default();
        CallSite { arguments, last, callees, is_megamorphic, throws }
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
        let result = self.dispatch(frame, function);
        if result.is_err() {
            self.throws.enter();
        }
        result
    }

    #[inline(always)]
    fn dispatch(&self, frame: Frame, function: Gc<Function<V>>) -> Result<V, Thrown> {
        if in_compiled_code() {
            if self.last.get() == 0 {
                deoptimize();
            } else if !is_constant(function) {
                for slot in self.callees.slots() {
                    let Some(&callee) = slot.get() else { break };
                    if function == callee {
                        return callee.call_from(frame, self.arguments);
                    }
                }
                if !self.is_megamorphic.get() {
                    deoptimize();
                }
            }
        }
        if !in_compiled_code() {
            self.observe(function);
        }
        function.call_from(frame, self.arguments)
    }

    #[boundary(leaf)]
    #[inline(always)]
    fn observe(&self, function: Gc<Function<V>>) {
        if self.last.get() != function.address() {
            self.observe_another(function);
        }
    }

    #[boundary(leaf)]
    #[cold]
    fn observe_another(&self, function: Gc<Function<V>>) {
        self.last.set(function.address());
        if !caches_are_enabled()
            || self.callees.find_or_add(|it| *it == function, || Some(function)).is_none()
        {
            self.is_megamorphic.set(true);
        }
    }
}
