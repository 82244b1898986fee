//! `java.lang.Class`.

use lagotto::Gc;
use lagotto_classfile::{Access, Index, InnerClass, Kind};

use super::reflection::{self, annotations};
use super::{Native, native};
use crate::class::{Class, Loader, Method, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::throw::{self, throw};
use crate::value::Fallible;
use crate::vm::vm;

pub fn mirrors(classes: &[Gc<Class>]) -> Fallible<Object> {
    Object::list(vm().core().class, classes, |it| Ok(it.mirror()))
}

fn for_name(name: String, initializes: bool, loader: Gc<Loader>) -> Fallible<Gc<Class>> {
    let internal = name.replace('.', "/");
    let is_plain = |it: &str| !it.is_empty() && !it.contains([';', '[']);
    let is_legal =
        !name.contains('/') && (name.starts_with('[') || internal.split('/').all(is_plain));
    let Some(class) = (if is_legal { loader.load(&internal)? } else { None }) else {
        throw!(ClassNotFoundException, "{}", if is_legal { internal } else { name });
    };
    if initializes {
        class.initialize()?;
    }
    Ok(class)
}

/// Its own entry among its inner classes.
fn as_inner(class: &Class) -> Option<InnerClass> {
    let is_own =
        |it: &InnerClass| class.file().pool.class_name(it.inner) == Some(class.file().name());
    class.attributes()?.inner_classes().into_iter().find(is_own)
}

fn declaring_class(class: Gc<Class>) -> Fallible<Option<Gc<Class>>> {
    let Some(own) = as_inner(&class).filter(|it| it.outer != 0) else { return Ok(None) };
    let outer = class.resolve_class(own.outer)?;
    let names_it = |it: &InnerClass| outer.file().pool.class_name(it.inner) == Some(class.name());
    if !outer.attributes().is_some_and(|it| it.inner_classes().iter().any(names_it)) {
        let (outer, inner) = (outer.java_name(), class.java_name());
        throw!(
            IncompatibleClassChangeError,
            "{outer} and {inner} disagree on InnerClasses attribute"
        );
    }
    Ok(Some(outer))
}

fn declared_classes(class: Gc<Class>) -> Fallible<Object> {
    let mut nested = class.attributes().map(|it| it.inner_classes()).unwrap_or_default();
    nested.retain(|it| class.file().pool.class_name(it.outer) == Some(class.name()));
    Object::list(vm().core().class, nested, |it| Ok(class.resolve_class(it.inner)?.mirror()))
}

/// Those of the classes at these indices that can be loaded.
fn loadable(class: Gc<Class>, indices: Vec<Index>) -> Fallible<Vec<Gc<Class>>> {
    let load = |index| match class.resolve_class(index) {
        Ok(found) => Some(Ok(found)),
        Err(thrown) => throw::catch_instance(thrown, "java/lang/LinkageError").err().map(Err),
    };
    indices.into_iter().filter_map(load).collect()
}

fn nest_members(class: Gc<Class>) -> Fallible<Object> {
    let host = class.nest_host()?;
    let mut members = vec![host];
    for member in loadable(
        host,
        host.attributes().and_then(|it| it.indices("NestMembers")).unwrap_or_default(),
    )? {
        members.extend((member.nest_host()? == host).then_some(member));
    }
    mirrors(&members)
}

fn enclosing_method(class: Gc<Class>) -> Fallible<Object> {
    let Some((holder, method)) = class.attributes().and_then(|it| it.enclosing_method()) else {
        return Ok(NULL);
    };
    let triple = Object::new_array(vm().core().objects, 3)?;
    triple.set_element(0, class.resolve_class(holder)?.mirror());
    if let Some((name, descriptor)) = class.file().pool.name_and_type(method) {
        triple.set_element(1, strings::interned(name)?);
        triple.set_element(2, strings::interned(descriptor)?);
    }
    Ok(triple)
}

fn record_components(class: Gc<Class>) -> Fallible<Object> {
    let Some(components) = class.attributes().and_then(|it| it.record_components()) else {
        return Ok(NULL);
    };
    let (sort, pool) = (boot_class("java/lang/reflect/RecordComponent")?, &class.file().pool);
    Object::list(sort, components, |component| {
        let [name, ty] =
            [component.name, component.descriptor].map(|it| pool.text(it).unwrap_or_default());
        let (object, accessor) =
            (sort.instantiate()?, class.declared_method(name, &format!("(){ty}")));
        object.set("clazz", class.mirror());
        object.set("name", strings::interned(name)?);
        object.set("type", class.loader.require_type(ty)?.mirror());
        object.set("accessor", accessor.map_or(Ok(NULL), reflection::method_object)?);
        object.set("signature", reflection::signature(component.attributes)?);
        object.set("annotations", annotations(component.attributes, "RuntimeVisibleAnnotations")?);
        object.set(
            "typeAnnotations",
            annotations(component.attributes, "RuntimeVisibleTypeAnnotations")?,
        );
        Ok(object)
    })
}

fn declared_methods(
    class: Gc<Class>,
    only_public: bool,
    sort: &str,
    is_wanted: fn(&Method) -> bool,
) -> Fallible<Object> {
    class.link()?;
    let wanted = class
        .methods()
        .iter()
        .copied()
        .filter(|it| is_wanted(it) && (!only_public || it.is(Access::PUBLIC)));
    Object::list(boot_class(sort)?, wanted.collect::<Vec<_>>(), reflection::method_object)
}

pub fn find(name: &str) -> Option<Native> {
    type This = Gc<Class>;
    match name {
        "forName0" => native(for_name),
        "initClassName" => native(|this: This| {
            strings::interned(&this.java_name()).inspect(|&it| this.mirror().set("name", it))
        }),
        "getPrimitiveClass" => native(|name: String| {
            Kind::PRIMITIVES.into_iter().find(|it| it.name() == name).map(|it| vm().primitive(it))
        }),
        "getModifiers" => native(|this: This| this.modifiers()),
        "getClassAccessFlagsRaw0" => native(|this: This| reflection::access_flags(this)),
        "getClassFileVersion0" => native(|this: This| match &this.element().about.0.file {
            Some(file) => i32::from(file.minor_version) << 16 | i32::from(file.major_version),
            None => vm().jdk().release.class_version().into(),
        }),
        "isHidden" => native(|this: This| this.about.0.is_hidden),
        "isRecord0" => native(|this: This| this.is_record()),
        "getInterfaces0" => native(|this: This| mirrors(&this.interfaces)),
        "getSigners" => native(|this: This| this.signers.get().non_null().map(Object::duplicate)),
        "setSigners" => native(|this: This, signers: Object| {
            if !this.is_array() && !this.is_primitive {
                this.signers.set(signers);
            }
        }),
        "getProtectionDomain0" => native(|this: This| this.element().protection_domain.get()),
        "desiredAssertionStatus0" => {
            native(|this: This| vm().settings().assertions.apply_to(&this))
        }
        "getDeclaringClass0" => native(declaring_class),
        "getDeclaredClasses0" => native(declared_classes),
        "getEnclosingMethod0" => native(enclosing_method),
        "getSimpleBinaryName0" => native(|this: This| {
            as_inner(&this).and_then(|it| this.file().pool.text(it.name).map(strings::interned))
        }),
        "getNestHost0" => native(|this: This| this.nest_host()),
        "getNestMembers0" => native(nest_members),
        "getPermittedSubclasses0" => native(|this: This| {
            let permitted = this.attributes().and_then(|it| it.indices("PermittedSubclasses"));
            permitted.map(|it| mirrors(&loadable(this, it)?))
        }),
        "getRecordComponents0" => native(record_components),
        "getGenericSignature0" => native(|this: This| this.attributes().map(reflection::signature)),
        "getRawAnnotations" => native(|this: This| {
            this.attributes().map(|it| annotations(it, "RuntimeVisibleAnnotations"))
        }),
        "getRawTypeAnnotations" => native(|this: This| {
            this.attributes().map(|it| annotations(it, "RuntimeVisibleTypeAnnotations"))
        }),
        "getConstantPool" => native(|this: This| {
            this.attributes().map(|_| {
                let pool = boot_class("jdk/internal/reflect/ConstantPool")?.instantiate()?;
                pool.set("constantPoolOop", this.mirror());
                Ok(pool)
            })
        }),
        "getDeclaredFields0" => native(|this: This, only_public: bool| {
            this.link()?;
            let wanted =
                this.fields().iter().copied().filter(|it| !only_public || it.is(Access::PUBLIC));
            Object::list(
                boot_class("java/lang/reflect/Field")?,
                wanted.collect::<Vec<_>>(),
                reflection::field_object,
            )
        }),
        "getDeclaredMethods0" => native(|this, only_public| {
            declared_methods(this, only_public, "java/lang/reflect/Method", |it| {
                !it.name().starts_with('<')
            })
        }),
        "getDeclaredConstructors0" => native(|this, only_public| {
            declared_methods(
                this,
                only_public,
                "java/lang/reflect/Constructor",
                Method::is_constructor,
            )
        }),
        _ => None,
    }
}
