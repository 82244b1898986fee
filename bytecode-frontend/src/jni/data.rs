//! JNI's functions for strings, arrays and direct buffers.

use lagotto_classfile::{Kind, modified_utf8};

use super::handles::Handle;
use super::{Env, Table, Text, entries, serve, serve_or};
use crate::class::boot_class;
use crate::heap::{Object, strings};
use crate::nodes::arrays::{impossible_length, out_of_bounds};
use crate::threads::JavaThread;
use crate::throw::throw;
use crate::value::{Fallible, Value, words};
use crate::vm::vm;

/// The modes of releasing a copy: one keeps it, and one drops its changes.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

/// A copy with a zero after it, which [`release_copy`] frees.
fn lend<T: Copy>(items: &[T], is_copy: Option<&mut u8>) -> usize {
    is_copy.into_iter().for_each(|it| *it = 1);
    // SAFETY: there is room for the items, unless there is no memory.
    unsafe {
        let copy = libc::calloc(items.len() + 1, size_of::<T>()).cast::<T>();
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
        }
        copy as usize
    }
}

extern "C" fn release_copy(_: Env, _: Handle, copy: *mut libc::c_void) {
    // SAFETY: native code gives back what it was lent.
    unsafe { libc::free(copy) }
}

fn units(string: Handle) -> Fallible<Vec<u16>> {
    string.present().map(strings::utf16)
}

fn region(string: Handle, start: i32, length: i32) -> Fallible<Vec<u16>> {
    let units = units(string)?;
    match units.get(start as usize..).and_then(|it| it.get(..length as usize)) {
        Some(region) => Ok(region.into()),
        None => throw!(StringIndexOutOfBoundsException),
    }
}

extern "C" fn new_string(_: Env, first: *const u16, length: i32) -> Handle {
    let units = if length > 0 {
        // SAFETY: native code passes so many units.
        unsafe { std::slice::from_raw_parts(first, length as usize) }
    } else {
        &[]
    };
    serve(|| strings::from_utf16(units).map(Handle::new))
}

extern "C" fn string_length(_: Env, string: Handle) -> i32 {
    serve(|| Ok(units(string)?.len() as i32))
}

extern "C" fn string_units(_: Env, string: Handle, is_copy: Option<&mut u8>) -> usize {
    serve(|| Ok(lend(&units(string)?, is_copy)))
}

extern "C" fn string_region(_: Env, string: Handle, start: i32, length: i32, buffer: *mut u16) {
    serve(|| {
        // SAFETY: native code passes room for them.
        region(string, start, length).map(|it| unsafe { buffer.copy_from(it.as_ptr(), it.len()) })
    })
}

extern "C" fn new_utf(_: Env, text: Text) -> Handle {
    serve(|| text.units().map_or(Ok(Handle(0)), |it| strings::from_utf16(&it).map(Handle::new)))
}

extern "C" fn utf_length(_: Env, string: Handle) -> i64 {
    serve(|| Ok(modified_utf8(&units(string)?).len() as i64))
}

extern "C" fn utf_bytes(_: Env, string: Handle, is_copy: Option<&mut u8>) -> usize {
    serve(|| Ok(lend(&modified_utf8(&units(string)?), is_copy)))
}

extern "C" fn utf_region(_: Env, string: Handle, start: i32, length: i32, buffer: *mut u8) {
    serve(|| {
        let bytes = [modified_utf8(&region(string, start, length)?), vec![0]].concat();
        if !buffer.is_null() {
            // SAFETY: native code passes room for them.
            unsafe { buffer.copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    })
}

extern "C" fn array_length(_: Env, array: Handle) -> i32 {
    serve(|| array.present().map(Object::length))
}

fn natural(length: i32) -> Fallible<i32> {
    if length < 0 { Err(impossible_length(length)) } else { Ok(length) }
}

extern "C" fn new_objects(_: Env, length: i32, class: Handle, first: Handle) -> Handle {
    serve(|| {
        Object::list(class.class()?, 0..natural(length)?, |_| Ok(first.get())).map(Handle::new)
    })
}

fn indexed(array: Handle, index: i32) -> Fallible<Object> {
    let array = array.present()?;
    if array.has_index(index) { Ok(array) } else { Err(out_of_bounds(index, array.length())) }
}

extern "C" fn get_object(_: Env, array: Handle, index: i32) -> Handle {
    serve(|| Ok(Handle::new(indexed(array, index)?.element(index as usize))))
}

extern "C" fn set_object(_: Env, array: Handle, index: i32, value: Handle) {
    serve(|| {
        let (array, value) = (indexed(array, index)?, value.get());
        if !value.is_null() && !array.class().accepts_element(value.class()) {
            throw!(ArrayStoreException, "{}", value.class().java_name());
        }
        array.set_element(index as usize, value);
        Ok(())
    })
}

extern "C" fn new_primitives<const KIND: usize>(_: Env, length: i32) -> Handle {
    serve(|| {
        Object::new_array(vm().primitive_array(Kind::PRIMITIVES[KIND]), natural(length)?)
            .map(Handle::new)
    })
}

extern "C" fn lend_elements<T: Value>(_: Env, array: Handle, is_copy: Option<&mut u8>) -> usize {
    serve(|| Ok(lend(array.present()?.elements::<T>(), is_copy)))
}

extern "C" fn release_elements<T: Value>(env: Env, array: Handle, copy: *mut T, mode: i32) {
    if mode != ABORT {
        copy_region::<T, true>(env, array, 0, array_length(env, array), copy);
    }
    if mode != COMMIT {
        release_copy(env, array, copy.cast());
    }
}

extern "C" fn copy_region<T: Value, const INWARD: bool>(
    _: Env,
    array: Handle,
    start: i32,
    length: i32,
    buffer: *mut T,
) {
    serve(|| {
        let array = array.present()?;
        if !array.has_range(start, length) {
            let (end, all) = (i64::from(start) + i64::from(length), array.length());
            throw!(
                ArrayIndexOutOfBoundsException,
                "Array region {start}..{end} out of bounds for length {all}"
            );
        }
        let (from, to) = if INWARD {
            (buffer, array.element_at(start))
        } else {
            (array.element_at(start), buffer)
        };
        // SAFETY: the range has been checked, and native code passes a buffer of its size.
        unsafe { to.cast::<u8>().copy_from(from.cast(), length as usize * size_of::<T>()) };
        Ok(())
    })
}

/// The array stays in place, as the object of a local reference does.
extern "C" fn pin_elements(_: Env, array: Handle, is_copy: Option<&mut u8>) -> usize {
    is_copy.into_iter().for_each(|it| *it = 0);
    serve(|| {
        let array = array.present()?;
        Handle::new(array);
        Ok(array.element_at::<u8>(0) as usize)
    })
}

extern "C" fn unpin_elements(_: Env, array: Handle) {
    serve(|| array.present().map(|it| JavaThread::current().pins.release(it.address())))
}

extern "C" fn new_buffer(_: Env, address: i64, capacity: i64) -> Handle {
    serve(|| {
        let class = boot_class("java/nio/DirectByteBuffer")?;
        let descriptor =
            if class.declared_method("<init>", "(JJ)V").is_some() { "(JJ)V" } else { "(JI)V" };
        if i32::try_from(capacity).is_err() {
            throw!(IllegalArgumentException, "capacity out of range: {capacity}");
        }
        class.construct(descriptor, &words![address, capacity]).map(Handle::new)
    })
}

fn buffer_field(buffer: Handle, name: &str, otherwise: i64) -> i64 {
    serve_or(otherwise, || {
        let is_direct = buffer.get().is_instance_of(boot_class("sun/nio/ch/DirectBuffer")?);
        Ok(if is_direct { buffer.get().get(name) } else { otherwise })
    })
}

extern "C" fn buffer_address(_: Env, buffer: Handle) -> i64 {
    buffer_field(buffer, "address", 0)
}

extern "C" fn buffer_capacity(_: Env, buffer: Handle) -> i64 {
    buffer_field(buffer, "capacity", -1)
}

fn fill_type<T: Value, const KIND: usize>(table: &mut Table) {
    entries!(table[175 + KIND] = new_primitives::<KIND>);
    entries!(table[183 + KIND] = lend_elements::<T>);
    entries!(table[191 + KIND] = release_elements::<T>);
    entries!(table[199 + KIND] = copy_region::<T, false>);
    entries!(table[207 + KIND] = copy_region::<T, true>);
}

pub(super) fn fill(table: &mut Table) {
    let types = [
        fill_type::<u8, 0>,
        fill_type::<i8, 1>,
        fill_type::<u16, 2>,
        fill_type::<i16, 3>,
        fill_type::<i32, 4>,
        fill_type::<i64, 5>,
        fill_type::<f32, 6>,
        fill_type::<f64, 7>,
    ];
    types.iter().for_each(|fill| fill(table));
    entries!(
        table[163] = new_string,
        string_length,
        string_units,
        release_copy,
        new_utf,
        utf_length,
        utf_bytes,
        release_copy
    );
    entries!(table[171] = array_length, new_objects, get_object, set_object);
    entries!(
        table[220] = string_region,
        utf_region,
        pin_elements,
        unpin_elements,
        string_units,
        release_copy
    );
    entries!(table[229] = new_buffer, buffer_address, buffer_capacity);
    entries!(table[235] = utf_length);
}
