//! Hash tables on the heap, which keep their order and may be weak.
//!
//! Entries lie in the order in which they came, chained from buckets. An entry is removed by
//! setting its value to [`GuestValue::MISSING`]; it keeps its position, and its key for as long as
//! something else does. A map never grows: its owner copies it into a larger one.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

use lagotto_heap::Ref;
use lagotto_macros::{Stage, staged};
use lagotto_stage::__private::Field as FieldInfo;
use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{Memory, Shape, Stage, Tracer, Ty, type_of};

use crate::array::try_allocate;
use crate::gc::header;
use crate::{Error, Field, Gc, GuestValue, Thrown, tag_of};

/// A value that can be in a [`Map`].
pub trait MapValue: GuestValue {
    /// Whether a weak map lets go of it. A string, which has no identity, should stay.
    fn can_be_dropped(self) -> bool;
}

#[derive(Clone, Copy, Default, Stage)]
#[repr(C)]
pub struct Weakness {
    /// The value of such a key is kept only while the key is.
    pub keys: bool,
    pub values: bool,
}

/// Its entries and then its buckets follow it in its heap object.
#[repr(C)]
pub struct Map<V> {
    /// A power of two.
    capacity: usize,
    used: Cell<u32>,
    pub weakness: Weakness,
    values: PhantomData<V>,
}

#[derive(Stage)]
#[repr(C)]
pub struct MapEntry<V> {
    key: Field<V>,
    pub value: Field<V>,
    hash: Cell<u32>,
    next: Cell<Link>,
}

/// One more than the position of an entry, or zero.
#[derive(Clone, Copy, Stage)]
#[repr(transparent)]
struct Link(u32);

const HEAD_BYTES: usize = 16;

#[staged]
impl<V: MapValue> MapEntry<V> {
    #[inline(always)]
    pub fn key(&self) -> V {
        self.key.get()
    }

    #[inline(always)]
    pub fn hash(&self) -> u32 {
        self.hash.get()
    }
}

#[staged]
impl<V: MapValue> Map<V> {
    /// The entries so far, with those that have been removed.
    #[inline(always)]
    pub fn entries(&self) -> &[MapEntry<V>] {
        // SAFETY: that many entries follow, and a slice's pointer is an address and a length.
        unsafe {
            reinterpret((self as *const Self as usize + HEAD_BYTES, self.used.get() as usize))
        }
    }

    #[inline(always)]
    fn entry(&self, position: usize) -> &MapEntry<V> {
        let offset = HEAD_BYTES + position * const { size_of::<MapEntry<V>>() };
        // SAFETY: each caller's position is below the capacity.
        unsafe { &*((self as *const Self as usize + offset) as *const MapEntry<V>) }
    }

    #[inline(always)]
    fn bucket(&self, hash: u32) -> &Cell<Link> {
        let start = HEAD_BYTES + self.capacity * const { size_of::<MapEntry<V>>() };
        let offset = start + 4 * (hash as usize & (self.capacity - 1));
        // SAFETY: there are as many buckets as there is room for entries.
        unsafe { &*((self as *const Self as usize + offset) as *const Cell<Link>) }
    }

    /// The entry that has this hash, and a key that `matches`.
    #[inline(always)]
    pub fn find(&self, hash: u32, matches: impl Fn(V) -> bool) -> Option<&MapEntry<V>> {
        let mut link = self.bucket(hash).get();
        while link.0 != 0 {
            let entry = self.entry(link.0 as usize - 1);
            if entry.hash.get() == hash && matches(entry.key.get()) {
                return Some(entry);
            }
            link = entry.next.get();
        }
        None
    }
}

impl<V: MapValue> Map<V> {
    /// With room for at least `count` entries.
    pub fn new(count: usize, weakness: Weakness) -> Result<Gc<Map<V>>, Thrown> {
        const { assert!(size_of::<Self>() == HEAD_BYTES && V::WORDS == 2) };
        if count > 1 << 31 {
            return Err(Thrown::new(Error::HeapExhausted));
        }
        let capacity = count.next_power_of_two().max(2);
        let buckets = HEAD_BYTES + capacity * size_of::<MapEntry<V>>();
        let start = try_allocate(header::<Self>(), buckets + 4 * capacity)?;
        // SAFETY: the object has room for the head and the buckets, and has no entries yet.
        unsafe {
            let (used, values) = Default::default();
            start.cast::<Self>().write(Map { capacity, used, weakness, values });
            start.add(buckets).write_bytes(0, 4 * capacity);
            Ok(Gc::from_address(start as usize))
        }
    }

    pub fn is_full(&self) -> bool {
        self.used.get() as usize == self.capacity
    }

    /// Where one of its entries is in [`Map::entries`].
    pub fn position_of(&self, entry: &MapEntry<V>) -> usize {
        let first = self.entries().as_ptr() as usize;
        (std::ptr::from_ref(entry) as usize).wrapping_sub(first) / size_of::<MapEntry<V>>()
    }

    /// Adds a key that it does not have.
    ///
    /// # Panics
    /// If it is full.
    #[inline]
    pub fn push(&self, hash: u32, key: V, value: V) {
        assert!(!self.is_full(), "the map is full");
        let (used, bucket) = (self.used.get(), self.bucket(hash));
        let entry = self.entry(used as usize);
        entry.key.set(key);
        entry.value.set(value);
        entry.hash.set(hash);
        entry.next.set(bucket.replace(Link(used + 1)));
        self.used.set(used + 1);
    }
}

impl<V: MapValue> MapEntry<V> {
    #[inline(always)]
    pub fn is_removed(&self) -> bool {
        tag_of(self.value.get()) == tag_of(V::MISSING)
    }

    fn trace_weakly(&mut self, weakness: Weakness, tracer: &mut Tracer) {
        let (address, is_removed) = (std::ptr::from_mut(self).cast::<u8>(), self.is_removed());
        // SAFETY: the address is that of this entry, whose two values come first.
        let clear_value = |entry: *mut u8| unsafe { entry.cast::<V>().add(1).write(V::MISSING) };
        // SAFETY: as above.
        let clear_both = |entry: *mut u8| unsafe { entry.cast::<[V; 2]>().write([V::MISSING; 2]) };
        let drops_key = is_removed || weakness.keys && self.key.get().can_be_dropped();
        let drops_value = weakness.values && self.value.get().can_be_dropped();
        let (key, mut value) = (reference(&mut self.key), reference(&mut self.value));
        if let Some(value) = value.take_if(|_| drops_value) {
            // SAFETY: the entry stays in place until it may have been cleared.
            unsafe {
                tracer.heap.weak_entry(value, lagotto_heap::Entry { address, clear: clear_value })
            };
        }
        match key {
            Some(key) if drops_key => {
                let entry = lagotto_heap::Entry { address, clear: clear_both };
                // SAFETY: as above.
                unsafe { tracer.heap.ephemeron_entry(key, value, entry) }
            }
            key => key.into_iter().chain(value).for_each(|slot| tracer.visit(slot)),
        }
    }
}

/// The payload, if it is a reference.
fn reference<V: GuestValue>(field: &mut Field<V>) -> Option<&mut Ref> {
    let mut is_reference = false;
    Ty::of::<V>().for_each_pointer(&field.get().to_words(), &mut |_| is_reference = true);
    // SAFETY: a value is a tag and a payload.
    is_reference.then(|| unsafe { &mut *std::ptr::from_mut(field).cast::<Ref>().add(1) })
}

// SAFETY: staged code sees the head, and each entry in use is traced.
unsafe impl<V: MapValue> Stage for Map<V> {
    const SHAPE: Shape = Shape::Struct(&[
        FieldInfo { name: "capacity", offset: 0, ty: type_of::<usize> },
        FieldInfo { name: "used", offset: 8, ty: type_of::<Cell<u32>> },
        FieldInfo { name: "weakness", offset: 12, ty: type_of::<Weakness> },
    ]);
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace_bytes(&mut self, bytes: Range<usize>, tracer: &mut Tracer) {
        let (size, weakness) = (size_of::<MapEntry<V>>(), self.weakness);
        let first = bytes.start.saturating_sub(HEAD_BYTES) / size;
        let end = bytes.end.saturating_sub(HEAD_BYTES).div_ceil(size).min(self.used.get() as usize);
        let entries = (std::ptr::from_mut(self) as usize + HEAD_BYTES) as *mut MapEntry<V>;
        for position in first..end {
            // SAFETY: the entry is in use.
            let entry = unsafe { &mut *entries.add(position) };
            match weakness.keys || weakness.values || entry.is_removed() {
                true => entry.trace_weakly(weakness, tracer),
                false => entry.trace(tracer),
            }
        }
    }
}
