//! The parts of `Unsafe` that are not staged.

use std::time::{Duration, SystemTime};

use lagotto::Gc;

use super::reflection::field_of;
use super::{Native, Present, native};
use crate::class::Class;
use crate::heap::{ELEMENTS, Object};
use crate::threads::JavaThread;
use crate::throw::{self, throw};
use crate::value::{Fallible, Word};

fn park(_: Word, is_absolute: bool, time: i64) {
    let amount = time.max(0) as u64;
    JavaThread::current().park(match is_absolute {
        true => Some(
            Duration::from_millis(amount)
                .saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
        ),
        false => (time != 0).then(|| Duration::from_nanos(amount)),
    });
}

fn copy(_: Word, source: Object, from: i64, target: Object, to: i64, bytes: i64) {
    // SAFETY: the caller of `Unsafe` vouches for the ranges, which hold no references.
    unsafe { target.at::<u8>(to as usize).copy_from(source.at(from as usize), bytes as usize) }
}

pub fn find(name: &str) -> Option<Native> {
    match name {
        "objectFieldOffset0" | "staticFieldOffset0" => {
            native(|_: Word, Present(field)| i64::from(field_of(field).offset))
        }
        "staticFieldBase0" => native(|_: Word, Present(field)| field_of(field).holder.get()),
        "objectFieldOffset1" => {
            native(|_: Word, class: Gc<Class>, name: String| match class.declared_field(&name) {
                Some(field) => Ok(i64::from(field.offset)),
                None => throw!(InternalError, "{name}"),
            })
        }
        "arrayBaseOffset0" => native(|| ELEMENTS as i32),
        "arrayIndexScale0" => native(|_: Word, class: Gc<Class>| class.layout.element_size as i32),
        "shouldBeInitialized0" => native(|_: Word, class: Gc<Class>| {
            class.attributes().is_some() && !class.is_initialized()
        }),
        "ensureClassInitialized0" => native(|_: Word, class: Gc<Class>| class.initialize()),
        "defineClass0" => super::loading::find("Unsafe", name),
        "throwException" => {
            native(|_: Word, Present(exception)| -> Fallible { Err(throw::object(exception)) })
        }
        "park" => native(park),
        "unpark" => native(|_: Word, thread: Object| {
            thread.non_null().and_then(JavaThread::of).map(|it| it.unpark())
        }),
        "allocateMemory0" => {
            // SAFETY: any size may be asked for.
            native(|_: Word, bytes: i64| unsafe { libc::malloc(bytes as usize) } as i64)
        }
        "reallocateMemory0" => native(|_: Word, at: i64, bytes: i64| {
            // SAFETY: the caller of `Unsafe` vouches for the address.
            (unsafe { libc::realloc(at as _, bytes as usize) }) as i64
        }),
        // SAFETY: as above.
        "freeMemory0" => native(|_: Word, at: i64| unsafe { libc::free(at as _) }),
        "setMemory0" => native(|_: Word, base: Object, offset: i64, bytes: i64, value: i8| {
            // SAFETY: as above.
            unsafe { base.at::<u8>(offset as usize).write_bytes(value as u8, bytes as usize) }
        }),
        "copyMemory0" => native(copy),
        "copySwapMemory0" => native(|this, source, from, target: Object, to, bytes, size: i64| {
            copy(this, source, from, target, to, bytes);
            // SAFETY: the range has just been written.
            let copied = unsafe {
                std::slice::from_raw_parts_mut(target.at::<u8>(to as usize), bytes as usize)
            };
            copied.chunks_exact_mut(size as usize).for_each(<[u8]>::reverse);
        }),
        "getLoadAverage0" => native(|_: Word, Present(loads), count: i32| {
            // SAFETY: the array has room for so many.
            unsafe { libc::getloadavg(loads.element_at(0), count.min(loads.length())) }
        }),
        _ => None,
    }
}
