//! JNI's functions for fields and methods. An id is the member itself, which never moves.

use std::ffi::VaList;

use lagotto::Gc;
use lagotto_classfile::{Access, Kind, descriptor};

use super::call::narrowed;
use super::handles::{Handle, Passed};
use super::{Env, FAILED, OK, Table, Text, entries, serve, serve_or};
use crate::class::{Field, Method};
use crate::natives::reflection::{self, ArgumentList};
use crate::nodes::intrinsics::allocate;
use crate::throw::throw;
use crate::value::{Fallible, Value, Word};

extern "C" fn method_id<const IS_STATIC: bool>(
    _: Env,
    class: Handle,
    name: Text,
    signature: Text,
) -> Option<Gc<Method>> {
    serve(|| {
        let (class, name, signature) = (
            class.class()?,
            name.get().unwrap_or("<init>".into()),
            signature.get().unwrap_or_default(),
        );
        class.initialize()?;
        match class.lookup_method(&name, &signature) {
            Some(method) if method.is(Access::STATIC) == IS_STATIC => Ok(Some(method)),
            _ => throw!(
                NoSuchMethodError,
                "{}{}.{name}{signature}",
                if IS_STATIC { "static " } else { "" },
                class.descriptor()
            ),
        }
    })
}

extern "C" fn field_id<const IS_STATIC: bool>(
    _: Env,
    class: Handle,
    name: Text,
    signature: Text,
) -> Option<Gc<Field>> {
    serve(|| {
        let (class, name) = (class.class()?, name.get().unwrap_or_default());
        class.initialize()?;
        match class.lookup_field(&name, &signature.get().unwrap_or_default()) {
            Some(field) if field.is(Access::STATIC) == IS_STATIC => {
                field.class.initialize().map(|()| Some(field))
            }
            _ => throw!(NoSuchFieldError, "{name}"),
        }
    })
}

/// For a static field, `object` is its class.
extern "C" fn get_field<T: Passed>(_: Env, object: Handle, field: Gc<Field>) -> T {
    serve(|| Ok(T::from_java(field.get(object.get()))))
}

extern "C" fn set_field<T: Passed>(_: Env, object: Handle, field: Gc<Field>, value: T) {
    serve(|| {
        field.set(object.get(), value.into_java());
        Ok(())
    })
}

/// Where a call's arguments come from.
enum Source<'a> {
    List(VaList<'a>),
    Array(*const u64),
}

impl Source<'_> {
    fn next(&mut self, kind: Kind) -> Word {
        // SAFETY: native code passes an argument of each kind that the method takes.
        let bits = unsafe {
            match (self, kind) {
                (Source::List(list), Kind::Float) => return (list.next_arg::<f64>() as f32).word(),
                (Source::List(list), Kind::Double) => return list.next_arg::<f64>().word(),
                (Source::List(list), _) => list.next_arg::<u64>(),
                (Source::Array(next), _) => std::mem::replace(next, next.add(1)).read(),
            }
        };
        match kind {
            Kind::Float => Word(bits & u64::from(u32::MAX)),
            Kind::Reference => Handle(bits as usize).into_java(),
            _ => narrowed(kind, bits),
        }
    }
}

/// The ways to call. For the last two, the target is a class.
const VIRTUAL: u8 = 0;
const DIRECT: u8 = 1;
const STATIC: u8 = 2;
const NEW: u8 = 3;

fn call<T: Passed>(how: u8, target: Handle, method: Gc<Method>, mut source: Source) -> T {
    serve(|| {
        let receiver = match how {
            STATIC => method.class.initialize().map(|()| None)?,
            NEW => Some(allocate(target.class()?)?),
            _ => Some(target.present()?),
        };
        let mut arguments: ArgumentList = receiver.map(Value::word).into_iter().collect();
        arguments.extend(
            descriptor::parameters(method.descriptor()).map(|it| source.next(Kind::of(it))),
        );
        let method = receiver
            .filter(|_| how == VIRTUAL)
            .map_or(Ok(method), |it| it.class().select(method))?;
        let result = method.call(&arguments)?;
        Ok(T::from_java(if how == NEW { arguments[0] } else { result }))
    })
}

unsafe extern "C" fn call_variadic<T: Passed, const HOW: u8>(
    _: Env,
    target: Handle,
    method: Gc<Method>,
    list: ...
) -> T {
    call(HOW, target, method, Source::List(list))
}

extern "C" fn call_list<T: Passed, const HOW: u8>(
    _: Env,
    target: Handle,
    method: Gc<Method>,
    list: VaList,
) -> T {
    call(HOW, target, method, Source::List(list))
}

extern "C" fn call_array<T: Passed, const HOW: u8>(
    _: Env,
    target: Handle,
    method: Gc<Method>,
    array: *const u64,
) -> T {
    call(HOW, target, method, Source::Array(array))
}

unsafe extern "C" fn direct_variadic<T: Passed>(
    _: Env,
    object: Handle,
    _: Handle,
    method: Gc<Method>,
    list: ...
) -> T {
    call(DIRECT, object, method, Source::List(list))
}

extern "C" fn direct_list<T: Passed>(
    _: Env,
    object: Handle,
    _: Handle,
    method: Gc<Method>,
    list: VaList,
) -> T {
    call(DIRECT, object, method, Source::List(list))
}

extern "C" fn direct_array<T: Passed>(
    _: Env,
    object: Handle,
    _: Handle,
    method: Gc<Method>,
    array: *const u64,
) -> T {
    call(DIRECT, object, method, Source::Array(array))
}

extern "C" fn from_reflected_method(_: Env, object: Handle) -> Option<Gc<Method>> {
    serve(|| Ok(Some(reflection::method_of(object.present()?))))
}

extern "C" fn from_reflected_field(_: Env, object: Handle) -> Option<Gc<Field>> {
    serve(|| {
        let field = reflection::field_of(object.present()?);
        field.class.initialize().map(|()| Some(field))
    })
}

extern "C" fn to_reflected_method(_: Env, _: Handle, method: Gc<Method>) -> Handle {
    serve(|| reflection::method_object(method).map(Handle::new))
}

extern "C" fn to_reflected_field(_: Env, _: Handle, field: Gc<Field>) -> Handle {
    serve(|| reflection::field_object(field).map(Handle::new))
}

#[repr(C)]
struct Registration {
    name: Text,
    signature: Text,
    function: usize,
}

extern "C" fn register_natives(
    _: Env,
    class: Handle,
    first: *const Registration,
    count: i32,
) -> i32 {
    let register = |registration: &Registration| -> Fallible {
        let [name, signature] =
            [registration.name, registration.signature].map(|it| it.get().unwrap_or_default());
        let class = class.class()?;
        match class.lookup_method(&name, &signature) {
            Some(method) if method.is(Access::NATIVE) => method.native.set(registration.function),
            _ => throw!(
                NoSuchMethodError,
                "Method {} is not declared as native",
                Method::spelled(&class, &name, &signature)
            ),
        }
        Ok(())
    };
    serve_or(FAILED, || {
        // SAFETY: native code passes so many.
        (0..count as usize).try_for_each(|it| register(unsafe { &*first.add(it) })).map(|()| OK)
    })
}

extern "C" fn unregister_natives(_: Env, class: Handle) -> i32 {
    serve_or(FAILED, || {
        class.class()?.methods().iter().for_each(|it| it.native.set(0));
        Ok(OK)
    })
}

/// The functions for one type, which comes so far along in each family of the table.
fn fill_calls<T: Passed>(table: &mut Table, index: usize) {
    entries!(
        table[34 + 3 * index] = call_variadic::<T, VIRTUAL>,
        call_list::<T, VIRTUAL>,
        call_array::<T, VIRTUAL>
    );
    entries!(table[64 + 3 * index] = direct_variadic::<T>, direct_list::<T>, direct_array::<T>);
    entries!(
        table[114 + 3 * index] = call_variadic::<T, STATIC>,
        call_list::<T, STATIC>,
        call_array::<T, STATIC>
    );
}

fn fill_type<T: Passed>(table: &mut Table, index: usize) {
    fill_calls::<T>(table, index);
    for first in [95, 145] {
        entries!(table[first + index] = get_field::<T>);
        entries!(table[first + 9 + index] = set_field::<T>);
    }
}

pub(super) fn fill(table: &mut Table) {
    let types = [
        fill_type::<Handle>,
        fill_type::<u8>,
        fill_type::<i8>,
        fill_type::<u16>,
        fill_type::<i16>,
        fill_type::<i32>,
        fill_type::<i64>,
        fill_type::<f32>,
        fill_type::<f64>,
        fill_calls::<Word>,
    ];
    types.iter().enumerate().for_each(|(index, fill)| fill(table, index));
    entries!(table[7] = from_reflected_method, from_reflected_field, to_reflected_method);
    entries!(table[12] = to_reflected_field);
    entries!(
        table[28] = call_variadic::<Handle, NEW>,
        call_list::<Handle, NEW>,
        call_array::<Handle, NEW>
    );
    entries!(table[33] = method_id::<false>);
    entries!(table[94] = field_id::<false>);
    entries!(table[113] = method_id::<true>);
    entries!(table[144] = field_id::<true>);
    entries!(table[215] = register_natives, unregister_natives);
}
