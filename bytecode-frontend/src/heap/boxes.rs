//! Boxing, and the widening that reflection does.

use lagotto_classfile::Kind::{self, *};

use super::{NULL, Object};
use crate::class::boot_class;
use crate::value::{Fallible, Value, Word};

const BOXES: [(Kind, &str); 8] = [
    (Boolean, "java/lang/Boolean"),
    (Byte, "java/lang/Byte"),
    (Char, "java/lang/Character"),
    (Short, "java/lang/Short"),
    (Int, "java/lang/Integer"),
    (Long, "java/lang/Long"),
    (Float, "java/lang/Float"),
    (Double, "java/lang/Double"),
];

pub fn class_of(kind: Kind) -> Option<&'static str> {
    BOXES.iter().find(|it| it.0 == kind).map(|it| it.1)
}

pub fn boxed(kind: Kind, value: Word) -> Fallible<Object> {
    let Some(name) = class_of(kind) else {
        return Ok(if kind == Void { NULL } else { value.get() });
    };
    let object = boot_class(name)?.instantiate()?;
    object.set("value", value);
    Ok(object)
}

/// The content of a box, widened to the primitive type `to` if it can be.
pub fn unboxed(object: Object, to: Kind) -> Option<Word> {
    let class = object.non_null()?.class();
    let &(from, _) = BOXES.iter().find(|it| it.1 == class.name())?;
    widened(object.get("value"), from, to)
}

pub fn widened(value: Word, from: Kind, to: Kind) -> Option<Word> {
    match (from, to) {
        _ if from == to => Some(value),
        (Byte, Short) | (Byte | Short | Char, Int) | (Byte | Short | Char | Int, Long) => {
            Some(value)
        }
        (Byte | Short | Char | Int | Long, Float) => Some((value.get::<i64>() as f32).word()),
        (Byte | Short | Char | Int | Long, Double) => Some((value.get::<i64>() as f64).word()),
        (Float, Double) => Some(f64::from(value.get::<f32>()).word()),
        _ => None,
    }
}
