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
use crate::{Assumption, Final, Gc, GuestValue, Weak, context};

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
pub struct AllocationSite<V, H = ()> {
    empty: Gc<Shape<V>>,
    size: Final<Gc<Size>>,
    /// The least size that has not been found too small.
    least_words: Final<u32>,
    allocations: Final<u32>,
    samples: [Weak<Object<V, H>>; SAMPLES],
}

/// How an object starts.
#[derive(Stage)]
#[repr(C)]
struct Start<V, H>(Gc<Shape<V>>, usize, H);

impl<V: GuestValue> Default for AllocationSite<V> {
    fn default() -> Self {
        AllocationSite::expecting(8)
    }
}

impl<V: GuestValue, H> AllocationSite<V, H> {
    /// Its first objects have room for so many properties.
    pub fn expecting(properties: usize) -> Self {
        let words = properties.saturating_mul(2).min(MAX_CAPACITY as usize) as u32;
        let (empty, size) = (context::<Shapes<V>>().empty, Final::new(Size::new(words)));
        let (least_words, allocations) = Default::default();
        let samples = std::array::from_fn(|_| Weak::default());
        AllocationSite { empty, size, least_words, allocations, samples }
    }
}

#[staged]
impl<V: GuestValue, H: 'static> AllocationSite<V, H> {
    /// A new object with no properties.
    #[inline]
    pub fn allocate(&self, head: H) -> Gc<Object<V, H>> {
        let mut size = self.size.get();
        if !size.is_enough.is_valid() {
            deoptimize();
            size = self.watch_again();
        }
        let words = size.words as usize;
        let extra = &*size as *const Size as usize + (words << CAPACITY_SHIFT);
        let (start, bytes) =
            (Start(self.empty, extra, head), const { size_of::<Object<V, H>>() } + 8 * words);
        // SAFETY: the object has its fields and that many slots, of which the shape uses none.
        let object = unsafe { reinterpret(allocate(header::<Object<V, H>>(), bytes, start)) };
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
    fn sample(&self, object: Gc<Object<V, H>>) {
        let count = self.allocations.get();
        self.allocations.set(count + 1);
        if count + 1 < ALLOCATIONS_TO_SETTLE {
            // The newest take the places of those that have died.
            let free = self.samples.iter().find(|it| it.get().is_none());
            return free.into_iter().for_each(|sample| sample.set(Some(object)));
        }
        // If none has lived this long, the size stays: too small a one would split the shapes.
        let shapes = self.samples.iter().filter_map(Weak::get).map(|it| it.shape.get());
        if let Some(words) = shapes.map(|it| it.words_in_current_form()).max() {
            self.size.set(Size::new(words.max(self.least_words.get()).min(MAX_CAPACITY)));
        }
        self.samples.iter().for_each(|sample| sample.set(None));
    }
}
