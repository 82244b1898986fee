//! Soft, weak and phantom references, and finalizers.
//!
//! The collector links the references that it clears into a list, which the JDK's reference handler
//! thread takes. That thread also wraps each object whose finalizer is due in a `Finalizer`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lagotto::raw::{Entry, Tracer};
use lagotto::{Assumption, Field, Gc, Opaque, Stage, boundary, staged};
use parking_lot::Mutex;

use super::object::Instance;
use super::{FIELDS, NULL, Object};
use crate::class::boot_class;
use crate::threads::Event;
use crate::value::{Fallible, words};
use crate::vm::vm;

/// The offsets of two fields of `Reference`.
pub const REFERENT: usize = FIELDS;
const DISCOVERED: usize = FIELDS + 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Strength {
    Soft,
    Weak,
    Phantom,
}

#[derive(Default, Stage)]
pub struct Pending {
    /// Valid until a class that has a finalizer is initialized.
    pub has_no_finalizers: Assumption,
    /// Linked through `discovered`.
    references: Field<Object>,
    /// Pairs of an object and the rest of the list.
    finalizable: Field<Object>,
    /// Held to change either, except by the collector.
    lock: Opaque<Mutex<()>>,
    has_grown: Opaque<Event>,
    /// How many allocations are being tried again.
    emergencies: Opaque<AtomicU32>,
}

pub(super) fn trace(reference: Object, strength: Strength, tracer: &mut Tracer) {
    // SAFETY: a reference has that field, and the world is stopped.
    let Some(referent) = unsafe { &mut *reference.at::<Object>(REFERENT) }.slot() else { return };
    let is_short = tracer.heap.is_memory_short() || vm().pending.emergencies.0.load(Relaxed) > 0;
    let entry = Entry { address: reference.at(0), clear };
    match strength {
        Strength::Soft if !is_short => tracer.visit(referent),
        // SAFETY: the reference is marked, and stays in place while entries are cleared.
        Strength::Phantom => unsafe { tracer.heap.ephemeron_entry(referent, None, entry) },
        // SAFETY: as above.
        _ => unsafe { tracer.heap.weak_entry(referent, entry) },
    }
}

/// # Safety
/// The address is that of a reference that has been marked, and the world is stopped.
unsafe fn clear(address: *mut u8) {
    let (reference, pending) = (Object(address as usize), &vm().pending);
    // SAFETY: the caller's promise. All these objects are old now, so no barrier is needed.
    unsafe {
        if !reference.at::<Object>(REFERENT).replace(NULL).is_null() {
            let head = std::ptr::from_ref(&pending.references).cast::<Object>().cast_mut();
            reference.at::<Object>(DISCOVERED).write(head.replace(reference));
            pending.has_grown.0.set();
        }
    }
}

pub(super) fn without_soft_references<T>(allocate: impl FnOnce() -> T) -> T {
    let emergencies = &vm().pending.emergencies.0;
    emergencies.fetch_add(1, Relaxed);
    scopeguard::defer!(_ = emergencies.fetch_sub(1, Relaxed));
    allocate()
}

/// Has the object's finalizer run some day, if it has one.
#[staged]
#[inline(always)]
pub fn finalize_later(object: Object) {
    if object.class().layout.has_finalizer {
        register_finalizer(object);
    }
}

#[boundary(leaf)]
fn register_finalizer(object: Object) {
    let is_due = |object: Gc<Instance>| {
        let (pending, pair) = (&vm().pending, Object::new_array(vm().core().objects, 2)?);
        pair.set_element(0, Object::from_record(object));
        let _alone = pending.lock.0.lock();
        pair.set_element(1, pending.finalizable.get());
        pending.finalizable.set(pair);
        pending.has_grown.0.set();
        Ok(())
    };
    // SAFETY: the object is an instance.
    unsafe { object.into_record::<Instance>() }.finalize_with(is_due);
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.references.get().is_null() && self.finalizable.get().is_null()
    }

    pub fn wait(&self) {
        while self.is_empty() {
            self.has_grown.0.wait(None);
        }
    }

    /// Takes the list of references to enqueue.
    pub fn take(&self) -> Fallible<Object> {
        let take = |list: &Field<Object>| {
            let (_alone, head) = (self.lock.0.lock(), list.get());
            list.set(NULL);
            head
        };
        let (mut head, mut pair) = (take(&self.references), take(&self.finalizable));
        while !pair.is_null() {
            let finalizer = boot_class("java/lang/ref/Finalizer")?
                .construct("(Ljava/lang/Object;)V", &words![pair.element::<Object>(0)])?;
            finalizer.set("discovered", head);
            (head, pair) = (finalizer, pair.element(1));
        }
        Ok(head)
    }
}
