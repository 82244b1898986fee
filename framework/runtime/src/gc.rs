//! Typed references to the collected heap, and the cells of heap objects.

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::sync::{Arc, Weak};

use lagotto_heap::{Heap, Kind, Ref, Roots};
use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::{load, reinterpret};
use lagotto_stage::{Memory, Shape, Stage, StageEq, Tracer, Ty, type_of};

use crate::memory::{allocate, load_volatile, note_store, store_field, store_volatile};
use crate::thread::Thread;

/// A reference to a `T` on the heap. `==` compares identity.
///
/// The collector finds it on the stack, in frames, in trees and in other heap objects. It does not
/// look into a `Vec` or a `Box` that only the stack owns; keep a [`Rooted`] there instead.
#[repr(transparent)]
pub struct Gc<T>(Ref, PhantomData<T>);

/// The collector's description of `T`. It must be a constant, hence the detour through a type.
pub struct KindOf<T, const PINNED: bool>(PhantomData<T>);

impl<T: Stage, const PINNED: bool> KindOf<T, PINNED> {
    pub const KIND: &'static Kind = &Kind {
        name: std::any::type_name::<T>,
        trace: if T::TRACES {
            // SAFETY: an object of this kind is a `T`, and the world is stopped.
            Some(|object, bytes, heap| unsafe {
                (*object.as_ptr().cast::<T>())
                    .trace_bytes(bytes, &mut Tracer { heap, pins: false });
            })
        } else {
            None
        },
        drop: if std::mem::needs_drop::<T>() {
            // SAFETY: an object of this kind is a `T`, and has died.
            Some(|object| unsafe { object.as_ptr().cast::<T>().drop_in_place() })
        } else {
            None
        },
        pinned: PINNED,
    };
}

/// The header of a movable `T`.
#[staged]
#[intrinsic(Evaluate)]
#[inline(always)]
pub fn header<T>() -> u64 {
    KindOf::<T, false>::KIND.header()
}

#[staged]
impl<T: 'static> Gc<T> {
    /// Staged code cannot hold a value that needs dropping, so it makes those in a boundary.
    #[inline(always)]
    pub fn new(value: T) -> Gc<T> {
        // SAFETY: the object is exactly a `T`, and a `Gc` is the address of one.
        let object: Gc<T> =
            unsafe { reinterpret(allocate(header::<T>(), const { size_of::<T>() }, value)) };
        if const { std::mem::needs_drop::<T>() } {
            object.register_drop();
        }
        object
    }

    #[boundary(leaf)]
    fn register_drop(self) {
        Thread::current().mutator.register_drop(self.0);
    }
}

impl<T: Stage + 'static> Gc<T> {
    /// Makes an object that never moves.
    pub fn pinned(value: T) -> Gc<T> {
        // SAFETY: the object is exactly a `T`.
        let object: Gc<T> = unsafe {
            Gc::from_address(
                allocate(KindOf::<T, true>::KIND.header(), size_of::<T>(), value) as usize
            )
        };
        if std::mem::needs_drop::<T>() {
            object.register_drop();
        }
        object
    }
}

impl<T> Gc<T> {
    /// It stays the same only while the object is pinned or on a stack.
    pub fn address(self) -> usize {
        self.0.address()
    }

    /// A number that stays with the object when it moves. Few objects share one.
    #[inline]
    pub fn identity(self) -> u32 {
        // SAFETY: the object is alive.
        let bits = unsafe { self.0.guest_bits() };
        if bits.load(Relaxed) == 0 {
            // A race only makes two objects share one.
            let identities = &Thread::current().runtime.identities;
            let fresh = identities.load(Relaxed);
            identities.store(fresh.wrapping_add(1), Relaxed);
            _ = bits.compare_exchange(0, fresh.max(1), Relaxed, Relaxed);
        }
        bits.load(Relaxed)
    }

    pub(crate) fn raw(self) -> Ref {
        self.0
    }

    /// # Safety
    /// A live heap object of type `T` is there.
    #[inline(always)]
    pub(crate) unsafe fn from_address(address: usize) -> Gc<T> {
        // SAFETY: an object's address is not null.
        Gc(Ref::new(unsafe { NonNull::new_unchecked(address as *mut u8) }), PhantomData)
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

// SAFETY: `==` compares the pointers.
unsafe impl<T> StageEq for Gc<T> {}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the object is alive, and a reference on the stack keeps it in place.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

// SAFETY: one word, which is the target's address, and is traced.
unsafe impl<T: Stage> Stage for Gc<T> {
    const SHAPE: Shape = Shape::Pointer { target: type_of::<T>, nullable: false };
    const WORDS: usize = 1;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;
    const IS_WORDS: bool = true;

    #[inline(always)]
    unsafe fn write(&self, words: *mut u64) {
        // SAFETY: the caller gives room for a word.
        unsafe { words.write(self.address() as u64) }
    }

    #[inline(always)]
    unsafe fn read(words: *const u64) -> Self {
        // SAFETY: the caller gives the address of a `T`.
        unsafe { Gc::from_address(words.read() as usize) }
    }

    #[inline]
    fn trace(&mut self, tracer: &mut Tracer) {
        tracer.visit(&mut self.0);
    }
}

/// A mutable field of a heap object. Guest threads must not race on one.
#[derive(Default, Stage)]
#[repr(transparent)]
pub struct Field<T>(UnsafeCell<T>);

#[staged]
impl<T: Copy> Field<T> {
    #[inline(always)]
    pub fn new(value: T) -> Field<T> {
        // SAFETY: a cell has the words of its content.
        unsafe { reinterpret(value) }
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: a field is laid out as its content.
        unsafe { load(self as *const Field<T> as *const T) }
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        // SAFETY: a field is laid out as its content, in a cell.
        unsafe { store_field(self as *const Field<T> as *mut T, value) }
    }
}

/// A field of one scalar or pointer that guest threads share. Accesses are sequentially consistent.
#[derive(Default, Stage)]
#[repr(transparent)]
pub struct Volatile<T>(UnsafeCell<T>);

#[staged]
impl<T: Copy> Volatile<T> {
    pub fn new(value: T) -> Volatile<T> {
        // SAFETY: a cell has the words of its content.
        unsafe { reinterpret(value) }
    }

    pub fn get(&self) -> T {
        // SAFETY: the field is laid out as its content.
        unsafe { load_volatile(self as *const Volatile<T> as *const T) }
    }

    pub fn set(&self, value: T) {
        // SAFETY: the field is laid out as its content, in a cell.
        unsafe { store_volatile(self as *const Volatile<T> as *mut T, value) }
    }

    /// Stores `new` if the field has the bits of `expected`, in one step, and says whether it did.
    #[boundary(leaf)]
    pub fn compare_and_set(&self, expected: T, new: T) -> bool {
        const {
            assert!(
                size_of::<T>() <= 8 && size_of::<T>() == align_of::<T>(),
                "the value must be one scalar or pointer"
            )
        };
        let is_set = self.exchange(expected, new);
        note_store(self.0.get());
        is_set
    }
}

impl<T> Volatile<T> {
    fn exchange(&self, expected: T, new: T) -> bool {
        use std::mem::transmute_copy as bits;
        macro_rules! as_atomic {
            ($atomic:ty) => {
                // SAFETY: the cell has the atomic's size and alignment, and is accessed whole.
                unsafe {
                    <$atomic>::from_ptr(self.0.get().cast())
                        .compare_exchange(bits(&expected), bits(&new), SeqCst, SeqCst)
                        .is_ok()
                }
            };
        }
        match size_of::<T>() {
            1 => as_atomic!(AtomicU8),
            2 => as_atomic!(AtomicU16),
            4 => as_atomic!(AtomicU32),
            _ => as_atomic!(AtomicU64),
        }
    }
}

/// Keeps a value's objects alive and in place, wherever the handle is.
pub struct Rooted<T> {
    value: T,
    ty: (TypeId, u8),
    /// Weak, because an object may own a handle. It still keeps the heap's address from reuse.
    heap: Weak<Heap>,
    _roots: Roots,
}

// SAFETY: the value is reached only through `get`, which checks that the thread is in its engine.
unsafe impl<T> Send for Rooted<T> {}
// SAFETY: as above, and `get` only copies.
unsafe impl<T> Sync for Rooted<T> {}

impl<T: Stage + Copy> Rooted<T> {
    pub fn new(value: T) -> Rooted<T> {
        let heap = &Thread::current().runtime.heap;
        let (roots, mut words) = (Roots::new(heap), vec![0; T::WORDS]);
        // SAFETY: there is room for the words.
        unsafe { value.write(words.as_mut_ptr()) };
        words.into_iter().for_each(|word| roots.push(word as usize));
        Rooted { value, ty: Ty::of::<T>().id(), heap: Arc::downgrade(heap), _roots: roots }
    }

    /// # Panics
    /// Outside the engine that the value came from, and inside [`blocking`](crate::blocking).
    #[track_caller]
    pub fn get(&self) -> T {
        assert!(self.is_at_home(), "a rooted value is used outside its engine");
        self.value
    }

    fn is_at_home(&self) -> bool {
        let Thread { runtime, mutator, .. } = Thread::current();
        Arc::as_ptr(&runtime.heap) == self.heap.as_ptr() && mutator.is_running()
    }
}

impl Rooted<[u64; 2]> {
    pub(crate) fn erased<V: crate::GuestValue>(value: V) -> Self {
        Rooted { ty: Ty::of::<V>().id(), ..Rooted::new(value.to_words()) }
    }

    pub(crate) fn downcast<V: crate::GuestValue>(&self) -> Option<V> {
        let is_ours = self.ty == Ty::of::<V>().id() && self.is_at_home();
        // SAFETY: the words were made from a `V` of this heap.
        is_ours.then(|| unsafe { V::read(self.value.as_ptr()) })
    }
}

impl<T> fmt::Debug for Rooted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rooted(..)")
    }
}

/// Counts Rust-owned bytes towards the heap's limit while `owner`, which must need dropping, lives.
pub fn charge_memory<T>(owner: Gc<T>, bytes: usize) {
    Thread::current().mutator.charge_object(owner.0, bytes);
}

/// What the last collection kept, and what has been allocated since.
pub fn heap_bytes() -> u64 {
    let statistics = Thread::current().runtime.heap.statistics();
    statistics.live_bytes as u64 + statistics.allocated_bytes - statistics.allocated_at_collection
}

/// How large the heap may grow.
pub fn heap_limit() -> u64 {
    Thread::current().runtime.heap.max_bytes() as u64
}

pub fn collect_garbage() {
    Thread::current().mutator.collect(true);
}
