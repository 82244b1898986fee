//! Immutable strings of bytes on the heap, and interning.

use std::cell::Cell;
use std::fmt;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use lagotto_heap::Ref;
use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{Memory, Shape, Stage, Tracer};
use parking_lot::Mutex;

use crate::array::try_allocate;
use crate::gc::header;
use crate::memory::note_store;
use crate::{Error, Gc, Thrown, context};

/// The bytes follow it in its heap object. Zeros fill up the first word of them.
#[derive(Stage)]
#[repr(C)]
pub struct Text {
    length: u32,
    /// Zero until it is wanted.
    hash: Cell<u32>,
}

#[staged]
impl Text {
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: that many bytes follow, and a slice's pointer is an address and a length.
        unsafe { reinterpret((self as *const Text as usize + 8, self.length as usize)) }
    }

    #[inline]
    pub fn equals(&self, other: &Text) -> bool {
        if std::ptr::eq(self, other) {
            return true;
        }
        self.first_word() == other.first_word()
            && self.length == other.length
            && (other.length <= 8 || self.has_bytes_of(other))
    }

    #[inline(always)]
    fn first_word(&self) -> u64 {
        // SAFETY: every text has that word.
        unsafe { *reinterpret::<usize, &u64>(self as *const Text as usize + 8) }
    }

    #[inline(always)]
    pub fn hash(&self) -> u32 {
        match self.hash.get() {
            0 => self.compute_hash(),
            known => known,
        }
    }

    /// Nothing can tell that it keeps the result.
    #[boundary(pure)]
    fn compute_hash(&self) -> u32 {
        self.hash.set(hash_of(self.bytes()));
        self.hash.get()
    }

    #[boundary(pure)]
    #[inline]
    fn has_bytes_of(&self, other: &Text) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Text {
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Gc<Text>, Thrown> {
        Text::join(&[bytes.as_ref()])
    }

    #[inline]
    pub fn join(parts: &[&[u8]]) -> Result<Gc<Text>, Thrown> {
        Text::build(parts.iter().map(|it| it.len()).sum(), |mut room| {
            for part in parts {
                room.split_off_mut(..part.len()).expect("there is room").copy_from_slice(part);
            }
        })
    }

    /// `fill` sets each of the bytes.
    #[inline]
    pub fn build(size: usize, fill: impl FnOnce(&mut [u8])) -> Result<Gc<Text>, Thrown> {
        let length = u32::try_from(size).map_err(|_| Thrown::new(Error::HeapExhausted))?;
        let start = try_allocate(header::<Text>(), 8 + size.max(8))?;
        // SAFETY: the object has room for the head and the bytes, and is mapped memory.
        unsafe {
            start.cast::<Text>().write(Text { length, hash: Cell::new(0) });
            start.add(8).cast::<u64>().write(0);
            fill(std::slice::from_raw_parts_mut(start.add(8), size));
            Ok(Gc::from_address(start as usize))
        }
    }

    /// The one interned text with these bytes, so that `==` on the references compares content.
    pub fn intern(bytes: impl AsRef<[u8]>) -> Result<Gc<Text>, Thrown> {
        let (bytes, interned) = (bytes.as_ref(), context::<Interned>());
        let hash = spread(hash_of(bytes));
        let matches = |slot: &Option<Gc<Text>>| slot.is_some_and(|it| it.bytes() == bytes);
        if let Some(&Some(known)) = interned.0.lock().find(hash, matches) {
            return Ok(known);
        }
        let fresh = Text::new(bytes)?;
        let mut table = interned.0.lock();
        if table.len() == table.capacity() {
            table.retain(|slot| slot.is_some());
        }
        let rehash = |slot: &Option<Gc<Text>>| slot.map_or(0, |it| spread(it.hash()));
        let text = table.entry(hash, matches, rehash).or_insert(Some(fresh)).get().unwrap_or(fresh);
        note_store(&*interned);
        Ok(text)
    }
}

fn hash_of(bytes: &[u8]) -> u32 {
    (rustc_hash::FxBuildHasher.hash_one(bytes) as u32).max(1)
}

/// Tables look at both ends of a hash.
pub(crate) fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.bytes()).fmt(f)
    }
}

/// The collector empties the slot of a text that nothing else refers to.
#[derive(Default)]
struct Interned(Mutex<HashTable<Option<Gc<Text>>>>);

// SAFETY: staged code sees nothing of it, and each slot is traced weakly.
unsafe impl Stage for Interned {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        for slot in self.0.get_mut() {
            // SAFETY: a `Gc` is a `Ref`, and the table does not change during a collection.
            unsafe { tracer.heap.weak(std::ptr::from_mut(slot).cast::<Option<Ref>>()) };
        }
    }
}
