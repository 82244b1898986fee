//! References and instances. Every object begins with its class.

use std::sync::atomic::Ordering::SeqCst;

use lagotto::raw::{self, Keyed, Memory, Ref, Shape, Tracer, reinterpret, type_of};
use lagotto::{Final, Gc, Stage, StageEq, is_constant, staged};

use super::references;
use crate::class::Class;
use crate::value::{Outcome, Value, Word};

/// A Java reference, which may be null. A few hidden fields hold the VM's own objects this way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Object(pub(super) usize);

pub const NULL: Object = Object(0);

/// Where an instance's fields begin.
pub const FIELDS: usize = 8;

// SAFETY: one word, which is null or an object's address, and is traced.
unsafe impl Stage for Object {
    const SHAPE: Shape = Shape::Pointer { target: type_of::<Gc<Class>>, nullable: true };
    const WORDS: usize = 1;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;
    const IS_WORDS: bool = true;

    #[inline(always)]
    unsafe fn write(&self, words: *mut u64) {
        // SAFETY: the caller gives room for a word.
        unsafe { words.write(self.0 as u64) }
    }

    #[inline(always)]
    unsafe fn read(words: *const u64) -> Self {
        // SAFETY: the caller gives a word.
        Object(unsafe { words.read() } as usize)
    }

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        if let Some(slot) = self.slot() {
            tracer.visit(slot);
        }
    }
}

// SAFETY: `==` compares the addresses.
unsafe impl StageEq for Object {}

/// The kind of every object that is not an array.
pub struct Instance(Gc<Class>);

// SAFETY: staged code sees nothing of it, and its class lists its references.
unsafe impl Stage for Instance {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    #[inline]
    fn trace(&mut self, tracer: &mut Tracer) {
        let object = Object(std::ptr::from_mut(self) as usize);
        self.0.trace(tracer);
        let layout = &self.0.layout;
        for &offset in &layout.references {
            // SAFETY: the layout has a reference there.
            unsafe { (*object.at::<Object>(offset as usize)).trace(tracer) };
        }
        if let Some(strength) = layout.strength.0 {
            references::trace(object, strength, tracer);
        }
    }
}

#[staged]
impl Object {
    /// With all fields zero. The class must be initialized, or being so.
    #[inline(always)]
    pub fn new(class: Gc<Class>) -> Object {
        let (header, size) = (raw::header::<Instance>(), class.layout.size());
        // SAFETY: the class describes an instance of this size.
        unsafe { reinterpret(raw::allocate(header, size, class)) }
    }

    /// A box of `class`: the one in `cache`, whose first is for `least`, or else a new one.
    #[inline(always)]
    pub fn boxed<T: Copy + Into<i64>>(
        class: Gc<Class>,
        key: T,
        cache: Object,
        least: i32,
    ) -> Object {
        let (list, count) = (cache.element_at::<usize>(0) as *const usize, cache.length() as u32);
        let content = Keyed { head: class, key };
        // SAFETY: a box has its class and then its value, and the JDK never changes its caches.
        unsafe {
            reinterpret(raw::allocate_or_share(
                raw::header::<Instance>(),
                list,
                least,
                count,
                content,
            ))
        }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        // SAFETY: any word is a number.
        unsafe { reinterpret(self) }
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.address() == 0
    }

    /// It must not be null, here and in all that reads or writes an object.
    #[inline(always)]
    pub fn class(self) -> Gc<Class> {
        // SAFETY: every object begins with its class, which never changes.
        let &class = unsafe { &*self.at::<Gc<Class>>(0) };
        class
    }

    #[inline(always)]
    pub fn at<T>(self, offset: usize) -> *mut T {
        (self.address() + offset) as *mut T
    }

    /// False only for a constant whose class `fits` rejects. A call site inlines the methods that it
    /// has seen, also with constant arguments that were meant for another. That path never runs, but
    /// the compiler must not read through such an object.
    #[inline(always)]
    pub fn may_be(self, fits: impl Fn(Gc<Class>) -> bool) -> bool {
        !is_constant(self) || fits(self.class())
    }

    #[inline(always)]
    pub fn is_instance_of(self, class: Gc<Class>) -> bool {
        !self.is_null() && self.class().is_subtype_of(class)
    }

    /// The VM's own record of a class, loader, thread or member name, which is its first field.
    ///
    /// # Safety
    /// The object's class is one of those, and its records are of type `T`.
    #[inline(always)]
    pub unsafe fn record<T>(self) -> Option<Gc<T>> {
        // SAFETY: the caller's promise; a record is set once.
        unsafe { raw::load_stable(self.at::<Option<Gc<T>>>(FIELDS) as *const Option<Gc<T>>) }
    }
}

#[lagotto::boundary]
impl Object {
    /// A shallow copy.
    pub fn duplicate(self) -> crate::value::Fallible<Object> {
        let class = self.class();
        if class.is_array() {
            let copy = Object::new_array(class, self.length())?;
            // SAFETY: the two are alike.
            unsafe { self.copy_elements(0, copy, 0, self.length()) };
            return Ok(copy);
        }
        let (copy, bytes) = (Object::new(class), class.layout.size());
        // SAFETY: both have this size, and the copy is too young to need a barrier.
        unsafe { copy.at::<u8>(0).copy_from_nonoverlapping(self.at(0), bytes) };
        references::finalize_later(copy);
        Ok(copy)
    }
}

impl Object {
    pub fn from_record<T>(record: Gc<T>) -> Object {
        Object(record.address())
    }

    /// # Safety
    /// It was made by [`Object::from_record`] from a `T`.
    pub unsafe fn into_record<T: Stage>(self) -> Gc<T> {
        // SAFETY: the caller's promise.
        unsafe { reinterpret(self) }
    }

    /// Gives the record that the object ends up with, which is an earlier one if it has any.
    ///
    /// # Safety
    /// As for [`Object::record`].
    pub unsafe fn set_record<T: Stage>(self, record: Gc<T>) -> Gc<T> {
        // SAFETY: the caller's promise.
        unsafe { (*self.at::<Late>(FIELDS)).fill(Object::from_record(record)).into_record() }
    }

    /// # Safety
    /// As for [`Object::record`]. No compiled code can have seen the object yet.
    pub unsafe fn replace_record<T>(self, record: Gc<T>) {
        // SAFETY: the caller's promise.
        unsafe { raw::store(self.at(FIELDS), Object::from_record(record), raw::ANY_ALIAS) }
    }

    pub fn non_null(self) -> Option<Object> {
        (!self.is_null()).then_some(self)
    }

    /// The reference as the collector takes it, unless it is null.
    #[inline(always)]
    pub fn slot(&mut self) -> Option<&mut Ref> {
        // SAFETY: null is `None`, and anything else is an object's address.
        unsafe { &mut *std::ptr::from_mut(self).cast::<Option<Ref>>() }.as_mut()
    }

    /// A field of one of the JDK's classes. A subclass's field of the same name does not hide it.
    pub fn get<T: Value>(self, name: &str) -> T {
        self.class().known_field(name).get(self).get()
    }

    pub fn set(self, name: &str, value: impl Value) {
        self.class().known_field(name).set(self, value.word());
    }

    /// Calls a virtual method of one of the JDK's classes. The receiver is not among `arguments`.
    pub fn call(self, name: &str, descriptor: &str, arguments: &[Word]) -> Outcome {
        let mut all = [self.word(); 8];
        all[1..=arguments.len()].copy_from_slice(arguments);
        self.class()
            .select(self.class().known_method(name, descriptor))?
            .call(&all[..=arguments.len()])
    }
}

/// A reference that is null until it is set, once. Compiled code folds it from then on.
#[derive(Default, Stage)]
#[repr(transparent)]
pub struct Late(Final<Object>);

#[staged]
impl Late {
    #[inline(always)]
    pub fn get(&self) -> Object {
        // SAFETY: it is laid out as its content.
        unsafe { raw::load_stable(self as *const Late as *const Object) }
    }

    /// Gives what it holds afterwards, which is `value` unless another thread came first.
    #[boundary(leaf)]
    pub fn fill(&self, value: Object) -> Object {
        // SAFETY: it is one aligned word in a cell.
        let slot = unsafe { std::sync::atomic::AtomicUsize::from_ptr(self as *const _ as *mut _) };
        let earlier = slot.compare_exchange(0, value.0, SeqCst, SeqCst).err();
        raw::note_store_anywhere(self);
        earlier.map_or(value, Object)
    }
}
