//! The references that native code holds.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lagotto::{Gc, Opaque, Stage};

use super::{Env, OK, Table, entries, serve};
use crate::class::Class;
use crate::heap::{self, NULL, Object, WeakTable};
use crate::nodes::null_pointer;
use crate::threads::JavaThread;
use crate::value::{Fallible, Value, Word};
use crate::vm::vm;

/// A `jobject`. Its low bits say whether it is an address, or else the key of a global or a weak
/// reference.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct Handle(pub usize);

const TAG: usize = 3;
const LOCAL: usize = 0;
const GLOBAL: usize = 1;
const WEAK: usize = 2;

/// Stands among a thread's local references where a frame of them begins.
const FRAME: usize = 1;

#[derive(Default, Stage)]
pub struct Handles {
    global: heap::Table<usize, Object>,
    weak: WeakTable<usize>,
    last_key: Opaque<AtomicUsize>,
}

impl Handle {
    pub fn new(object: Object) -> Handle {
        if !object.is_null() {
            JavaThread::current().pins.push(object.address());
        }
        Handle(object.address())
    }

    pub fn get(self) -> Object {
        match self.0 & TAG {
            LOCAL => Word(self.0 as u64).get(),
            GLOBAL => vm().handles.global.get(&self.0).unwrap_or(NULL),
            _ => vm().handles.weak.get(&self.0).unwrap_or(NULL),
        }
    }

    pub fn present(self) -> Fallible<Object> {
        self.get().non_null().ok_or_else(null_pointer)
    }

    pub fn class(self) -> Fallible<Gc<Class>> {
        self.present().map(Class::of)
    }
}

/// A type as native code passes it.
pub trait Passed: Copy + Default {
    fn from_java(word: Word) -> Self;
    fn into_java(self) -> Word;
}

impl<T: Value + Default> Passed for T {
    fn from_java(word: Word) -> T {
        word.get()
    }

    fn into_java(self) -> Word {
        self.word()
    }
}

impl Passed for Handle {
    fn from_java(word: Word) -> Handle {
        Handle::new(word.get())
    }

    fn into_java(self) -> Word {
        self.get().word()
    }
}

extern "C" fn new_lasting<const SORT: usize>(_: Env, handle: Handle) -> Handle {
    serve(|| {
        let (handles, Some(object)) = (&vm().handles, handle.get().non_null()) else {
            return Ok(Handle(0));
        };
        let key = handles.last_key.0.fetch_add(TAG + 1, Relaxed) | SORT;
        _ = if SORT == GLOBAL {
            handles.global.fill(key, object)
        } else {
            handles.weak.fill(key, object)
        };
        Ok(Handle(key))
    })
}

extern "C" fn delete(_: Env, handle: Handle) {
    serve(|| {
        match handle.0 & TAG {
            GLOBAL => vm().handles.global.remove(&handle.0),
            WEAK => _ = vm().handles.weak.0.lock().remove(&handle.0),
            _ => JavaThread::current().pins.release(handle.0),
        }
        Ok(())
    })
}

extern "C" fn new_local(_: Env, handle: Handle) -> Handle {
    serve(|| Ok(Handle::new(handle.get())))
}

extern "C" fn push_frame(_: Env) -> i32 {
    serve(|| {
        JavaThread::current().pins.push(FRAME);
        Ok(OK)
    })
}

extern "C" fn pop_frame(_: Env, result: Handle) -> Handle {
    serve(|| {
        let (thread, kept) = (JavaThread::current(), result.get());
        let start = thread.pins.locals.borrow().iter().rposition(|&it| it == FRAME);
        start.inspect(|&start| thread.pins.locals.borrow_mut().truncate(start));
        Ok(Handle::new(kept))
    })
}

extern "C" fn ensure_capacity(_: Env, capacity: i32) -> i32 {
    capacity.min(OK).signum()
}

extern "C" fn are_same(_: Env, a: Handle, b: Handle) -> bool {
    serve(|| Ok(a.get() == b.get()))
}

extern "C" fn sort_of(_: Env, handle: Handle) -> i32 {
    if handle.0 == 0 { 0 } else { (handle.0 & TAG) as i32 + 1 }
}

pub(super) fn fill(table: &mut Table) {
    entries!(
        table[19] = push_frame,
        pop_frame,
        new_lasting::<GLOBAL>,
        delete,
        delete,
        are_same,
        new_local,
        ensure_capacity
    );
    entries!(table[226] = new_lasting::<WEAK>, delete);
    entries!(table[232] = sort_of);
}
