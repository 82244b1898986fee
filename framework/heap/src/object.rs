//! References, and the header word that says what an object is.

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use crate::Tracer;
use crate::layout::HEADER_BYTES;

/// The address of an object's payload, which is 8-aligned and follows one header word.
///
/// The header's low half names the [`Kind`]; its high half belongs to the guest. Equality and
/// hashing go by address, which is stable only while the object is pinned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Ref(NonNull<u8>);

/// Reports the references in an object to the tracer.
///
/// It must cover every slot that overlaps the range of payload bytes, and may cover more. The
/// range can lie partly or wholly past the payload's end. During compaction an object that a slot refers to has
/// a readable payload at any time, but a readable header only once the slot has been visited.
pub type TraceFn = unsafe fn(Ref, Range<usize>, &mut Tracer);

/// What the collector knows about a type of object. It must be a `static` or a promoted constant,
/// because headers hold its distance from another static in 32 bits.
pub struct Kind {
    pub name: fn() -> &'static str,
    /// `None` for objects that hold no references.
    pub trace: Option<TraceFn>,
    /// Runs when an object passed to `register_drop` dies. It runs inside the collection, so it
    /// must not panic, use a mutator or look at other objects.
    pub drop: Option<unsafe fn(Ref)>,
    /// Objects of this kind never move.
    pub pinned: bool,
}

static ANCHOR: Kind = Kind { name: || "anchor", trace: None, drop: None, pinned: false };

/// The range that asks a [`TraceFn`] for the whole object.
pub(crate) const WHOLE: Range<usize> = 0..usize::MAX;

impl Kind {
    /// The header of a new object of this kind.
    #[inline]
    pub fn header(&'static self) -> u64 {
        let offset = (self as *const Kind as usize).wrapping_sub(Kind::anchor()) as isize;
        debug_assert!(i32::try_from(offset).is_ok(), "a Kind must be a static");
        u64::from(offset as u32)
    }

    /// The address to which a header's signed low half is added to find its kind.
    #[inline]
    pub fn anchor() -> usize {
        &raw const ANCHOR as usize
    }

    /// The kind that a header names.
    ///
    /// # Safety
    /// The low half of `header` comes from [`Kind::header`].
    #[inline]
    pub unsafe fn from_header(header: u64) -> &'static Kind {
        let address = Kind::anchor().wrapping_add_signed(header as i32 as isize);
        // SAFETY: this undoes `header`, which started from a `&'static Kind`.
        unsafe { &*(address as *const Kind) }
    }
}

impl Ref {
    #[inline(always)]
    pub const fn new(payload: NonNull<u8>) -> Ref {
        Ref(payload)
    }

    #[inline(always)]
    pub const fn as_ptr(self) -> *mut u8 {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.as_ptr() as usize
    }

    /// # Safety
    /// The object is alive.
    #[inline(always)]
    pub unsafe fn kind(self) -> &'static Kind {
        // SAFETY: a live object has a header. Only its low half is read, which never changes.
        unsafe { Kind::from_header(u64::from((self.cell() as *const u32).read())) }
    }

    /// The half of the header that belongs to the guest, for a thin lock or a hash. It starts as 0.
    ///
    /// # Safety
    /// The object is alive for as long as the result is used.
    #[inline(always)]
    pub unsafe fn guest_bits<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the header's high half lies just below the payload, and is 4-aligned.
        unsafe { AtomicU32::from_ptr(self.as_ptr().cast::<u32>().sub(1)) }
    }

    /// The address of the header, where the object's cell starts.
    #[inline(always)]
    pub(crate) fn cell(self) -> usize {
        self.address() - HEADER_BYTES
    }

    #[inline(always)]
    pub(crate) fn from_cell(cell: usize) -> Ref {
        // SAFETY: cells lie in mapped memory, so adding to their address does not wrap to zero.
        Ref(unsafe { NonNull::new_unchecked((cell + HEADER_BYTES) as *mut u8) })
    }
}

// SAFETY: a `Ref` is only an address; every access through it is unsafe.
unsafe impl Send for Ref {}
// SAFETY: as for `Send`.
unsafe impl Sync for Ref {}

impl fmt::Debug for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ref({:p})", self.0)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((self.name)())
    }
}
