//! The objects of `java.lang.reflect`, and calls through them. A member's slot is its index.

use lagotto::Gc;
use lagotto_classfile::{Access, Attributes, Kind, descriptor};
use smallvec::SmallVec;

use super::{Native, Present, native};
use crate::class::{Class, Field, Method, boot_class};
use crate::heap::{NULL, Object, boxes, strings};
use crate::nodes::intrinsics::allocate;
use crate::throw::{self, throw};
use crate::value::{Fallible, Outcome, Value, Word, words};
use crate::vm::vm;

/// Never spills, so the collector sees all of it.
pub type ArgumentList = SmallVec<Word, 256>;

pub fn annotations(attributes: Attributes, name: &str) -> Fallible<Object> {
    attributes.get(name).map_or(Ok(NULL), Object::bytes)
}

pub fn signature(attributes: Attributes) -> Fallible<Object> {
    attributes.text("Signature").map_or(Ok(NULL), strings::new)
}

pub fn access_flags(class: Gc<Class>) -> i32 {
    class.about.0.access.bits().into()
}

pub fn field_modifiers(field: &Field) -> i32 {
    i32::from(field.member().access.bits() & 0x50df)
}

pub fn method_modifiers(method: &Method) -> i32 {
    i32::from(method.member().access.bits() & 0x1dff)
}

pub fn field_object(field: Gc<Field>) -> Fallible<Object> {
    let (class, attributes) = (field.class, field.class.file().attributes_of(field.member()));
    let arguments = words![
        class.mirror(),
        strings::interned(field.name())?,
        class.loader.require_type(field.descriptor())?.mirror(),
        field_modifiers(&field),
        field.is_trusted_final(),
        field.index,
        signature(attributes)?,
        annotations(attributes, "RuntimeVisibleAnnotations")?,
    ];
    boot_class("java/lang/reflect/Field")?.construct("", &arguments)
}

/// A `Method` or a `Constructor`.
pub fn method_object(method: Gc<Method>) -> Fallible<Object> {
    let (class, attributes, mirrors) = (method.class, method.attributes(), vm().core().class);
    let mirror_of = |it: &str| Ok(class.loader.require_type(it)?.mirror());
    let parameters = Object::list(
        mirrors,
        descriptor::parameters(method.descriptor()).collect::<Vec<_>>(),
        mirror_of,
    )?;
    let declared = attributes.indices("Exceptions").unwrap_or_default();
    let exceptions = Object::list(mirrors, declared, |it| Ok(class.resolve_class(it)?.mirror()))?;
    let mut arguments = SmallVec::<Word, 12>::from(words![
        class.mirror(),
        parameters,
        exceptions,
        method_modifiers(&method),
        method.index,
        signature(attributes)?,
        annotations(attributes, "RuntimeVisibleAnnotations")?,
        annotations(attributes, "RuntimeVisibleParameterAnnotations")?,
    ]);
    if method.is_constructor() {
        return boot_class("java/lang/reflect/Constructor")?.construct("", &arguments);
    }
    arguments.insert(2, mirror_of(descriptor::result(method.descriptor()))?.word());
    arguments.insert(1, strings::interned(method.name())?.word());
    arguments.push(annotations(attributes, "AnnotationDefault")?.word());
    boot_class("java/lang/reflect/Method")?.construct("", &arguments)
}

pub fn field_of(object: Object) -> Gc<Field> {
    Class::of(object.get("clazz")).fields()[object.get::<i32>("slot") as usize]
}

pub fn method_of(executable: Object) -> Gc<Method> {
    Class::of(executable.get("clazz")).methods()[executable.get::<i32>("slot") as usize]
}

/// Unboxes the arguments, and wraps what the method throws.
fn call(
    method: Gc<Method>,
    executable: Object,
    receiver: Option<Object>,
    given: Object,
) -> Outcome {
    let types = executable.get::<Object>("parameterTypes").elements::<Object>();
    let given = given.non_null().map_or(&[][..], Object::elements::<Object>);
    if given.len() != types.len() {
        throw!(IllegalArgumentException, "wrong number of arguments");
    }
    let mut arguments: ArgumentList = receiver.map(Value::word).into_iter().collect();
    for (&argument, class) in given.iter().zip(types.iter().map(|&it| Class::of(it))) {
        let converted = match class.kind() {
            Kind::Reference => {
                (argument.is_null() || argument.is_instance_of(class)).then_some(argument.word())
            }
            _ if argument.is_null() => throw!(IllegalArgumentException),
            primitive => boxes::unboxed(argument, primitive),
        };
        let Some(converted) = converted else {
            throw!(IllegalArgumentException, "argument type mismatch")
        };
        arguments.push(converted);
    }
    let target = receiver.map_or(Ok(method), |it| it.class().select(method));
    target.and_then(|it| it.call(&arguments)).or_else(|thrown| {
        let cause = words![throw::catch(thrown)?];
        let wrapper = boot_class("java/lang/reflect/InvocationTargetException")?;
        Err(throw::object(wrapper.construct("(Ljava/lang/Throwable;)V", &cause)?))
    })
}

fn invoke(Present(executable): Present, receiver: Object, arguments: Object) -> Fallible<Object> {
    let method = method_of(executable);
    method.class.initialize()?;
    let receiver = (!method.is(Access::STATIC)).then_some(receiver);
    match receiver {
        Some(NULL) => throw!(NullPointerException),
        Some(it) if !it.is_instance_of(method.class) => {
            throw!(IllegalArgumentException, "object is not an instance of declaring class")
        }
        _ => boxes::boxed(
            Kind::of(descriptor::result(method.descriptor())),
            call(method, executable, receiver, arguments)?,
        ),
    }
}

fn parameters(executable: Object) -> Fallible<Object> {
    let method = method_of(executable);
    let Some(parameters) = method.attributes().method_parameters() else { return Ok(NULL) };
    let (sort, pool) = (boot_class("java/lang/reflect/Parameter")?, &method.class.file().pool);
    Object::list(sort, parameters.into_iter().enumerate(), |(position, (index, flags))| {
        let name = match pool.text(index) {
            Some(name) => strings::new(name)?,
            None if index == 0 => NULL,
            None => throw!(IllegalArgumentException, "Wrong type at constant pool index"),
        };
        sort.construct("", &words![name, flags, executable, position as i32])
    })
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    const TYPE_ANNOTATIONS: &str = "RuntimeVisibleTypeAnnotations";
    match (class, name) {
        (_, "invoke0") => native(invoke),
        (_, "newInstance0") => native(|Present(executable), arguments| {
            let (method, object) = (method_of(executable), allocate(method_of(executable).class)?);
            call(method, executable, Some(object), arguments).map(|_| object)
        }),
        ("Executable", "getParameters0") => native(parameters),
        ("Executable", "getTypeAnnotationBytes0") => {
            native(|this| annotations(method_of(this).attributes(), TYPE_ANNOTATIONS))
        }
        ("Field", "getTypeAnnotationBytes0") => native(|this| {
            let field = field_of(this);
            annotations(field.class.file().attributes_of(field.member()), TYPE_ANNOTATIONS)
        }),
        ("Reflection", "getClassAccessFlags") => {
            native(|class: Gc<Class>| match class.is_array() {
                true => access_flags(class.element()) & i32::from(Access::PUBLIC.bits()),
                false => access_flags(class),
            })
        }
        ("Reflection", "areNestMates") => native(|a: Gc<Class>, b: Gc<Class>| -> Fallible<bool> {
            Ok(a.nest_host()? == b.nest_host()?)
        }),
        _ => None,
    }
}
