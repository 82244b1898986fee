//! State that the interpreter changes and the partial evaluator takes as constant.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::with_probability;
use lagotto_stage::{Stage, deoptimize, in_compiled_code};

use crate::count::{Count, Counter};
use crate::memory::{load_final, load_stable, note_store_anywhere, release};
use crate::unit::Life;
use crate::{Arena, Gc, GuestValue, Unit, tag_of};

/// One scalar or pointer that a compilation reads once and folds.
///
/// Changing it invalidates nothing, so code that saw an older value must still be right: test
/// what the value promises, and [`deoptimize`] before changing it. Otherwise use
/// [`Assumed`](crate::Assumed).
#[derive(Default, Stage)]
#[repr(transparent)]
pub struct Final<T>(UnsafeCell<T>);

impl<T> Final<T> {
    pub const fn new(value: T) -> Self {
        Final(UnsafeCell::new(value))
    }
}

#[staged]
impl<T: Copy> Final<T> {
    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: it is laid out as its content.
        unsafe { load_final(self as *const Self as *const T) }
    }

    #[boundary(leaf)]
    #[inline(always)]
    pub fn set(&self, value: T) {
        // SAFETY: the cell holds a `T`.
        unsafe { release(self.0.get(), value) };
        // SAFETY: as above; the reference does not outlive this call.
        note_store_anywhere(unsafe { &*self.0.get() });
    }
}

/// A pointer that is set once, at any time. It folds once it is set, and is read until then.
#[derive(Stage)]
#[repr(transparent)]
pub struct Stable<T>(Final<Option<T>>);

impl<T> Default for Stable<T> {
    fn default() -> Self {
        Stable(Final::new(None))
    }
}

#[staged]
impl<T: Copy> Stable<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<T> {
        // SAFETY: it is laid out as its content.
        unsafe { load_stable(self as *const Self as *const Option<T>) }
    }

    #[boundary(leaf)]
    pub fn set(&self, value: T) {
        assert!(self.get().is_none(), "a stable value is set once");
        self.0.set(Some(value));
    }
}

impl<T: Stage + 'static> Stable<Gc<T>> {
    /// For threads that race to set it. Gives the value that it has afterwards.
    pub fn set_if_empty(&self, value: Gc<T>) -> Gc<T> {
        // SAFETY: an optional `Gc` is an address or zero, which is only ever accessed whole.
        let word = unsafe { AtomicUsize::from_ptr(self.0.0.get().cast()) };
        _ = word.compare_exchange(0, value.address(), Ordering::SeqCst, Ordering::SeqCst);
        note_store_anywhere(self);
        self.get().expect("it has just been set")
    }
}

const EMPTY: u8 = 0;
const FILLING: u8 = 1;
const FULL: u8 = 2;

/// A value of any type that is set once. Compiled code sees it as empty if it was when compiled.
#[derive(Stage)]
pub struct Once<T> {
    state: Final<u8>,
    value: UnsafeCell<Option<T>>,
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Once { state: Final::new(EMPTY), value: UnsafeCell::new(None) }
    }
}

#[staged]
impl<T> Once<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        if self.state.get() != FULL {
            return None;
        }
        // SAFETY: a cell is laid out as its content, which no longer changes.
        unsafe { &*(&self.value as *const UnsafeCell<Option<T>> as *const Option<T>) }.as_ref()
    }
}

impl<T: Stage> Once<T> {
    /// Gives the value back if one has been set already.
    pub fn set(&self, value: T) -> Result<&T, T> {
        // SAFETY: the byte is only ever accessed whole.
        let state = unsafe { AtomicU8::from_ptr(self.state.0.get()) };
        if state.compare_exchange(EMPTY, FILLING, Ordering::Acquire, Ordering::Relaxed).is_err() {
            return Err(value);
        }
        // SAFETY: this thread won the right to write, and nobody reads before the state says so.
        let value = &*unsafe { &mut *self.value.get() }.insert(value);
        note_store_anywhere(value);
        state.store(FULL, Ordering::Release);
        Ok(value)
    }
}

/// A child that can be replaced by an equivalent node. Compiled code keeps the one it saw.
#[derive(Stage)]
pub struct Child<'a, T: ?Sized> {
    /// A reference to a trait object is two words, so it is replaced through a third.
    node: Final<&'a &'a T>,
    unit: Gc<Unit>,
    life: Life<'a>,
}

impl<'a, T: Stage + ?Sized> Child<'a, T> {
    pub fn new(arena: Arena<'a>, node: &'a T) -> Self {
        Child { node: Final::new(arena.node(node)), unit: arena.unit, life: Life::default() }
    }

    /// `build` makes the new node in the tree's own arena.
    pub fn replace(&self, build: impl FnOnce(Arena<'a>) -> &'a T) {
        Unit::extend(self.unit, |arena| self.node.set(arena.node(build(arena))));
    }
}

#[staged]
impl<'a, T: ?Sized> Child<'a, T> {
    #[inline(always)]
    pub fn get(&self) -> &'a T {
        let &node = self.node.get();
        node
    }
}

/// Keeps a branch out of compiled code until it has been taken.
#[derive(Default, Stage)]
pub struct BranchProfile(Final<bool>);

#[staged]
impl BranchProfile {
    #[inline(always)]
    pub fn enter(&self) {
        if !self.0.get() {
            deoptimize();
            self.0.set(true);
        }
    }
}

/// [`BranchProfile`]s for up to 32 branches of one node, each named by a bit.
#[derive(Default, Stage)]
pub struct Seen(Final<u32>);

#[staged]
impl Seen {
    #[inline(always)]
    pub fn has(&self, branch: u32) -> bool {
        self.0.get() & branch != 0
    }

    #[inline(always)]
    pub fn enter(&self, branch: u32) {
        if !self.has(branch) {
            deoptimize();
            self.0.set(self.0.get() | branch);
        }
    }
}

/// Lets compiled code know a value's tag, for as long as only one has been seen.
#[derive(Default, Stage)]
pub struct TagProfile(Final<u8>);

/// Any other state is one more than the only tag, or zero before the first.
const MANY_TAGS: u8 = u8::MAX;

#[staged]
impl TagProfile {
    #[inline(always)]
    pub fn profile<V: GuestValue>(&self, value: V) -> V {
        let (seen, tag) = (self.0.get(), tag_of(value));
        if seen != MANY_TAGS && tag != (seen as u64).wrapping_sub(1) {
            deoptimize();
            self.0.set(if seen == 0 && tag < 64 { tag as u8 + 1 } else { MANY_TAGS });
        }
        value
    }
}

/// Counts the outcomes of a test.
#[derive(Default, Stage)]
pub struct ConditionProfile {
    trues: Count,
    falses: Count,
}

#[staged]
impl ConditionProfile {
    /// Gives `condition`. An outcome that has not been seen is not compiled.
    #[inline(always)]
    pub fn profile(&self, condition: bool) -> bool {
        if in_compiled_code() && (self.trues.get() == 0 || self.falses.get() == 0) {
            if with_probability(condition, if self.trues.get() == 0 { 0.0 } else { 1.0 }) {
                if self.trues.get() != 0 {
                    return true;
                }
            } else if self.falses.get() != 0 {
                return false;
            }
            deoptimize();
        }
        self.weigh(condition)
    }

    /// Gives `condition`, and compiles both outcomes; for a loop's test, which is sure to change.
    #[inline(always)]
    pub fn weigh(&self, mut condition: bool) -> bool {
        if in_compiled_code() {
            let (trues, falses) = (self.trues.weight(), self.falses.weight());
            condition = with_probability(condition, trues / (trues + falses));
            if Counter::of_quick_code().is_none() {
                return condition;
            }
        }
        if condition {
            self.trues.add();
            true
        } else {
            self.falses.add();
            false
        }
    }
}
