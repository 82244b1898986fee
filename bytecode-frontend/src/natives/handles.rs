//! `MethodHandleNatives`. A resolved `MemberName` has its method or field as its record.

use lagotto::Gc;
use lagotto_classfile::{Access, descriptor};

use super::reflection::{field_modifiers, field_of, method_modifiers, method_of};
use super::{Native, Present, native};
use crate::class::{Class, Field, Method};
use crate::heap::{NULL, Object, strings};
use crate::throw::{self, throw};
use crate::value::{Fallible, Word};
use crate::vm::vm;

/// The flags of a `MemberName`, above the modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const HIDDEN_MEMBER: i32 = 0x40_0000;
const KIND_SHIFT: i32 = 24;

/// The kinds of reference. Those that write a field follow those that read it.
const GET_FIELD: i32 = 1;
const GET_STATIC: i32 = 2;
const WRITES: i32 = 2;
const INVOKE_VIRTUAL: i32 = 5;
const INVOKE_STATIC: i32 = 6;
const INVOKE_SPECIAL: i32 = 7;
const INVOKE_INTERFACE: i32 = 9;

fn bind_field(name: Object, field: Gc<Field>, writes: bool) {
    let kind = if field.is(Access::STATIC) { GET_STATIC } else { GET_FIELD }
        + if writes { WRITES } else { 0 };
    let trust = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    name.set("flags", field_modifiers(&field) | IS_FIELD | trust | kind << KIND_SHIFT);
    name.set("clazz", field.class.mirror());
    // SAFETY: the flags say that the record is a field.
    unsafe { name.replace_record(field) };
}

/// The flags that do not depend on how the method is called.
pub fn method_flags(method: &Method) -> i32 {
    let flag = |holds, flag| if holds { flag } else { 0 };
    method_modifiers(method)
        | if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD }
        | flag(method.traits().is_caller_sensitive, CALLER_SENSITIVE)
        | flag(method.traits().is_hidden && vm().jdk().release.walks_count_frames(), HIDDEN_MEMBER)
}

/// For `method` as it is named through `named`.
pub fn bind_method(name: Object, method: Gc<Method>, named: Gc<Class>, dispatches: bool) {
    let (kind, holder) = match method.class.is_interface {
        _ if method.is(Access::STATIC) => (INVOKE_STATIC, method.class),
        _ if !dispatches || method.is_final() => (INVOKE_SPECIAL, method.class),
        true if named.is_interface => (INVOKE_INTERFACE, method.class),
        true => (INVOKE_VIRTUAL, named),
        false => (INVOKE_VIRTUAL, method.class),
    };
    name.set("flags", method_flags(&method) | kind << KIND_SHIFT);
    name.set("clazz", holder.mirror());
    // SAFETY: the flags say that the record is a method.
    unsafe { name.replace_record(method) };
}

/// Of a member name's type, which is a `Class`, a `MethodType` or the descriptor itself.
fn descriptor_of(ty: Object) -> String {
    let of_mirror = |mirror: Object| Class::of(mirror).descriptor();
    match ty.class() {
        class if class == vm().core().class => of_mirror(ty),
        class if class == vm().core().string => strings::text(ty),
        _ => {
            let parameters: String =
                ty.get::<Object>("ptypes").elements().iter().map(|&it| of_mirror(it)).collect();
            format!("({parameters}){}", of_mirror(ty.get("rtype")))
        }
    }
}

fn resolve(member: Object, caller: Option<Gc<Class>>) -> Fallible {
    let [holder, name, ty] = ["clazz", "name", "type"].map(|it| member.get::<Object>(it));
    if holder.is_null() || name.is_null() || ty.is_null() {
        throw!(IllegalArgumentException, "nothing to resolve");
    }
    let (class, name, signature) = (Class::of(holder), strings::text(name), descriptor_of(ty));
    let (flags, caller) = (member.get::<i32>("flags"), caller.as_deref());
    let kind = flags >> KIND_SHIFT & 0xf;
    class.link()?;
    if flags & IS_FIELD != 0 {
        // The library checks access to fields.
        let field = class.find_field(&name, &signature, None)?;
        field.class.link()?;
        caller.map_or(Ok(()), |it| it.loader.constrain(&field.class.loader, &signature))?;
        bind_field(member, field, kind > GET_STATIC);
        return Ok(());
    }
    if matches!(kind, INVOKE_VIRTUAL | INVOKE_INTERFACE) {
        class.check_sort(kind == INVOKE_INTERFACE)?;
    }
    let mut method = class.find_method(&name, &signature, caller)?;
    if method.is_constructor() != (flags & IS_CONSTRUCTOR != 0) || name == "<clinit>" {
        throw!(NoSuchMethodError, "{}", *method);
    }
    method.check_static(kind == INVOKE_STATIC)?;
    if method.is_signature_polymorphic() {
        let arity =
            (descriptor::parameters(&signature).count() + usize::from(kind != INVOKE_STATIC)) as u8;
        let (known, key) = (&vm().handle_primitives, (method.index, arity));
        method = known.get(&key).unwrap_or_else(|| known.fill(key, method.with_arity(arity)));
    } else if kind == INVOKE_SPECIAL && method.is(Access::ABSTRACT) {
        throw!(AbstractMethodError, "{}", *method);
    }
    bind_method(member, method, class, kind != INVOKE_SPECIAL);
    Ok(())
}

fn field_named(Present(name): Present) -> Fallible<Gc<Field>> {
    // SAFETY: the flags say that any record is a field.
    match (name.get::<i32>("flags") & IS_FIELD != 0).then(|| unsafe { name.record() }).flatten() {
        Some(field) => Ok(field),
        None => throw!(InternalError, "mname not resolved"),
    }
}

/// Fills in the name and the type, if they are missing.
fn expand(Present(member): Present) -> Fallible {
    // SAFETY: the flags say which the record is.
    let names = unsafe {
        match member.get::<i32>("flags") & IS_FIELD != 0 {
            true => {
                member.record::<Field>().map(|it| [it.name(), it.descriptor()].map(str::to_owned))
            }
            false => {
                member.record::<Method>().map(|it| [it.name(), it.descriptor()].map(str::to_owned))
            }
        }
    };
    for (field, text) in ["name", "type"].into_iter().zip(names.into_iter().flatten()) {
        if member.get::<Object>(field).is_null() {
            member.set(field, strings::interned(&text)?);
        }
    }
    Ok(())
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    match (class, name) {
        ("MethodHandleNatives", "resolve") => {
            native(|Present(member), caller, _mode: Word, is_speculative: bool| {
                match resolve(member, caller) {
                    Err(thrown) if is_speculative => {
                        throw::catch_instance(thrown, "java/lang/LinkageError").map(|_| NULL)
                    }
                    outcome => outcome.map(|()| member),
                }
            })
        }
        ("MethodHandleNatives", "init") => native(|Present(member), Present(reflected)| {
            if reflected.class().name() == "java/lang/reflect/Field" {
                let field = field_of(reflected);
                bind_field(member, field, false);
                member.set("name", reflected.get::<Object>("name"));
                member.set("type", reflected.get::<Object>("type"));
            } else if let method = method_of(reflected)
                && !method.is_signature_polymorphic()
            {
                bind_method(member, method, method.class, true);
            }
        }),
        ("MethodHandleNatives", "expand") => native(expand),
        ("MethodHandleNatives", "objectFieldOffset" | "staticFieldOffset") => {
            native(|it| field_named(it).map(|it| i64::from(it.offset)))
        }
        ("MethodHandleNatives", "staticFieldBase") => {
            native(|it| field_named(it).map(|it| it.holder.get()))
        }
        ("MethodHandleNatives", "setCallSiteTargetNormal" | "setCallSiteTargetVolatile") => {
            native(|Present(site), target: Object| {
                crate::nodes::reflection::set_site_target(site, target)
            })
        }
        // The library's assertions ask for these.
        ("MethodHandleNatives", "getMemberVMInfo") => native(|Present(member)| {
            let flags = member.get::<i32>("flags");
            let is_indexed = flags & IS_FIELD != 0
                || matches!(flags >> KIND_SHIFT & 0xf, INVOKE_VIRTUAL | INVOKE_INTERFACE);
            let index = crate::heap::boxes::boxed(
                lagotto_classfile::Kind::Long,
                Word(if is_indexed { 0 } else { u64::MAX }),
            )?;
            Object::list(
                vm().core().object,
                [index, if flags & IS_FIELD != 0 { member.get("clazz") } else { member }],
                Ok,
            )
        }),
        ("MethodHandleNatives", "getNamedCon" | "clearCallSiteContext") => native(|| 0),
        ("MethodHandle", "invoke" | "invokeExact") => native(|| -> Fallible {
            throw!(UnsupportedOperationException, "cannot reflectively invoke MethodHandle")
        }),
        _ => None,
    }
}
