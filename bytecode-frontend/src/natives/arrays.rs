//! `System.arraycopy` and `java.lang.reflect.Array`.

use lagotto::{Gc, boundary, staged, with_probability};
use lagotto_classfile::Kind;

use super::{Native, Present, native};
use crate::class::Class;
use crate::heap::{Object, boxes};
use crate::nodes::arrays::{new_multi_array, out_of_bounds};
use crate::throw::throw;
use crate::value::{Fallible, Outcome, Value, Word, with_type};

/// Copies between arrays whose elements need no checks, and says whether it could.
#[staged]
#[inline(always)]
pub fn copy_quickly(source: Object, from: i32, target: Object, to: i32, count: i32) -> bool {
    let likely = |condition| with_probability(condition, 1.0);
    let is_simple = likely(!source.is_null())
        && likely(!target.is_null())
        && likely(target.class().is_array())
        && source.may_be(|it| it.is_array())
        && (likely(source.class() == target.class())
            || is_assignable(source.class(), target.class()))
        && likely(source.has_range(from, count))
        && likely(target.has_range(to, count));
    if is_simple {
        // SAFETY: the arrays and their ranges have been checked.
        unsafe { source.copy_elements(from, target, to, count) };
    }
    is_simple
}

#[boundary(pure)]
fn is_assignable(source: Gc<Class>, target: Gc<Class>) -> bool {
    source.is_subtype_of(target)
}

#[boundary]
pub fn copy_with_checks(
    source: Object,
    from: i32,
    target: Object,
    to: i32,
    count: i32,
) -> Fallible {
    if source.is_null() || target.is_null() {
        throw!(NullPointerException);
    }
    let element = |array: Object, role| match array.class().component {
        Some(element) => Ok(element),
        None => throw!(
            ArrayStoreException,
            "arraycopy: {role} type {} is not an array",
            array.class().java_name()
        ),
    };
    let (given, wanted) = (element(source, "source")?, element(target, "destination")?);
    let sort = |it: Gc<Class>| if it.is_primitive { it.kind().name() } else { "object array" };
    if given.kind() != wanted.kind() {
        throw!(
            ArrayStoreException,
            "arraycopy: type mismatch: can not copy {}[] into {}[]",
            sort(given),
            sort(wanted)
        );
    }
    let sides = [("source", source, from), ("destination", target, to)];
    let shown = |array: Object| format!("{}[{}]", sort(given), array.length());
    if let Some((role, array, start)) = sides.into_iter().find(|it| it.2 < 0) {
        throw!(
            ArrayIndexOutOfBoundsException,
            "arraycopy: {role} index {start} out of bounds for {}",
            shown(array)
        );
    } else if count < 0 {
        throw!(ArrayIndexOutOfBoundsException, "arraycopy: length {count} is negative");
    } else if let Some((role, array, start)) =
        sides.into_iter().find(|it| !it.1.has_range(it.2, count))
    {
        let end = start as u32 + count as u32;
        throw!(
            ArrayIndexOutOfBoundsException,
            "arraycopy: last {role} index {end} out of bounds for {}",
            shown(array)
        );
    }
    for index in 0..count as usize {
        let element: Object = source.element(from as usize + index);
        if !element.is_null() && !element.is_instance_of(wanted) {
            let (from, to) = (given.java_name(), wanted.java_name());
            if !wanted.is_subtype_of(given) {
                throw!(
                    ArrayStoreException,
                    "arraycopy: type mismatch: can not copy {from}[] into {to}[]"
                );
            }
            throw!(
                ArrayStoreException,
                "arraycopy: element type mismatch: can not cast one of the elements of {from}[] to the type of the destination array, {to}"
            );
        }
        target.set_element(to as usize + index, element);
    }
    Ok(())
}

fn component(array: Object) -> Fallible<Gc<Class>> {
    match array.class().component {
        Some(component) => Ok(component),
        None => throw!(IllegalArgumentException, "Argument is not an array"),
    }
}

/// The kind of the element, once the index has been checked.
fn kind_at(array: Object, index: i32) -> Fallible<Kind> {
    let kind = component(array)?.kind();
    if array.has_index(index) { Ok(kind) } else { Err(out_of_bounds(index, array.length())) }
}

fn get(array: Object, index: i32) -> Fallible<(Kind, Word)> {
    let kind = kind_at(array, index)?;
    Ok((kind, with_type!(kind, T => array.element::<T>(index as usize).word())))
}

/// `convert` gives the value as an element of some kind, if it can be one.
fn set(array: Object, index: i32, convert: impl FnOnce(Kind) -> Option<Word>) -> Fallible {
    let kind = kind_at(array, index)?;
    let Some(value) = convert(kind) else {
        let what = if kind == Kind::Reference { "array element" } else { "argument" };
        throw!(IllegalArgumentException, "{what} type mismatch");
    };
    with_type!(kind, T => array.set_element::<T>(index as usize, value.get()));
    Ok(())
}

pub fn find(name: &str) -> Option<Native> {
    let kind = Kind::PRIMITIVES
        .into_iter()
        .find(|it| name.get(3..).is_some_and(|rest| it.name().eq_ignore_ascii_case(rest)));
    match (name, kind) {
        ("getLength", _) => native(|Present(array)| component(array).map(|_| array.length())),
        ("get", _) => native(|Present(array), index| {
            get(array, index).and_then(|(kind, it)| boxes::boxed(kind, it))
        }),
        ("set", _) => native(|Present(array), index, value: Object| {
            let wanted = component(array)?;
            set(array, index, |kind| match kind {
                Kind::Reference => {
                    (value.is_null() || value.is_instance_of(wanted)).then_some(value.word())
                }
                _ => boxes::unboxed(value, kind),
            })
        }),
        ("multiNewArray", _) => native(|element: Gc<Class>, Present(lengths)| {
            if lengths.length() == 0 {
                throw!(IllegalArgumentException, "Wrong number of dimensions");
            }
            new_multi_array((0..lengths.length()).try_fold(element, |it, _| it.array())?, lengths)
        }),
        (_, Some(wanted)) if name.starts_with("get") => {
            native(move |Present(array), index| -> Outcome {
                let (kind, value) = get(array, index)?;
                let Some(value) = boxes::widened(value, kind, wanted) else {
                    throw!(IllegalArgumentException, "argument type mismatch");
                };
                Ok(value)
            })
        }
        (_, Some(given)) => native(move |Present(array), index, value| {
            set(array, index, |it| boxes::widened(value, given, it))
        }),
        _ => None,
    }
}
