//! Allocation sites, which learn how many slots their objects come to need.
//!
//! A site starts generous, watches its first objects, and settles on their size. If later ones
//! keep outgrowing that, it watches again. Shapes do not depend on the size, so objects from
//! before and after, and from different sites, share them.

use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{deoptimize, in_compiled_code};

use super::shape::{Shape, Shapes};
use super::{CAPACITY_SHIFT, MAX_CAPACITY, Object};
use crate::gc::header;
use crate::memory::allocate;
use crate::{Assumption, Final, Gc, GuestValue, context};

/// A site watches this many of its objects, and settles on their size some allocations later.
const SAMPLES: usize = 8;
const ALLOCATIONS_TO_SETTLE: u32 = 48;

/// How many objects may outgrow a size before the site gives it up.
const MAX_OVERFLOWS: u32 = 8;

/// One size that a site has used. Its objects point here, so that they can complain.
#[derive(Stage)]
pub struct Size {
    words: u32,
    overflows: Final<u32>,
    is_enough: Assumption,
}

impl Size {
    fn new(words: u32) -> Gc<Size> {
        Gc::pinned(Size { words, overflows: Final::new(0), is_enough: Assumption::default() })
    }

    pub fn note_overflow(&self) {
        self.overflows.set(self.overflows.get().saturating_add(1));
        if self.overflows.get() >= MAX_OVERFLOWS && self.words < MAX_CAPACITY {
            self.is_enough.invalidate();
        }
    }
}

/// One place that makes objects.
#[derive(Stage)]
pub struct AllocationSite<V> {
    empty: Gc<Shape<V>>,
    size: Final<Gc<Size>>,
    /// The least size that has not been found too small.
    least_words: Final<u32>,
    allocations: Final<u32>,
    samples: [Final<Option<Gc<Object<V>>>>; SAMPLES],
}

/// How an object starts.
#[derive(Stage)]
#[repr(C)]
struct Head<V>(Gc<Shape<V>>, usize);

impl<V: GuestValue> Default for AllocationSite<V> {
    fn default() -> Self {
        let (empty, size) = (context::<Shapes<V>>().empty, Final::new(Size::new(MAX_CAPACITY)));
        let (least_words, allocations, samples) = Default::default();
        AllocationSite { empty, size, least_words, allocations, samples }
    }
}

#[staged]
impl<V: GuestValue> AllocationSite<V> {
    /// A new object with no properties.
    #[inline]
    pub fn allocate(&self) -> Gc<Object<V>> {
        let mut size = self.size.get();
        if !size.is_enough.is_valid() {
            deoptimize();
            size = self.watch_again();
        }
        let words = size.words as usize;
        let head = Head(self.empty, &*size as *const Size as usize + (words << CAPACITY_SHIFT));
        // SAFETY: the object has its two fields and that many slots, of which the shape uses none.
        let object = unsafe { reinterpret(allocate(header::<Object<V>>(), 16 + 8 * words, head)) };
        if !in_compiled_code() && self.allocations.get() < ALLOCATIONS_TO_SETTLE {
            self.sample(object);
        }
        object
    }

    #[boundary(leaf)]
    #[cold]
    fn watch_again(&self) -> Gc<Size> {
        self.least_words.set(self.size.get().words + 1);
        self.allocations.set(0);
        self.size.set(Size::new(MAX_CAPACITY));
        self.size.get()
    }

    #[boundary(leaf)]
    #[cold]
    fn sample(&self, object: Gc<Object<V>>) {
        let count = self.allocations.get();
        self.allocations.set(count + 1);
        if let Some(sample) = self.samples.get(count as usize) {
            sample.set(Some(object));
        }
        if count + 1 == ALLOCATIONS_TO_SETTLE {
            let shapes = self.samples.iter().filter_map(Final::get).map(|it| it.shape.get());
            let words =
                shapes.map(|it| it.words_in_current_form()).fold(self.least_words.get(), u32::max);
            self.size.set(Size::new(words.min(MAX_CAPACITY)));
            self.samples.iter().for_each(|sample| sample.set(None));
        }
    }
}
