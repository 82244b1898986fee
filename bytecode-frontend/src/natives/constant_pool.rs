//! `jdk.internal.reflect.ConstantPool`, as far as annotations need it.

use lagotto::Gc;
use lagotto_classfile::{Constant, Index};

use super::{Native, native};
use crate::class::Class;
use crate::heap::strings;
use crate::throw::throw;
use crate::value::{Outcome, Value, Word};

/// A native that loads a constant of which `is_wanted` holds.
fn reader(is_wanted: fn(&Constant) -> bool) -> Option<Native> {
    native(move |_: Word, class: Gc<Class>, index: i32| -> Outcome {
        let pool = &class.file().pool;
        let Some(index) =
            Index::try_from(index).ok().filter(|&it| it > 0 && usize::from(it) < pool.len())
        else {
            throw!(IllegalArgumentException, "Constant pool index out of bounds");
        };
        match pool.utf16(index) {
            _ if !is_wanted(pool.get(index)) => {
                throw!(IllegalArgumentException, "Wrong type at constant pool index")
            }
            Some(units) => strings::interned_utf16(units).map(Value::word),
            None => class.resolve_constant(index),
        }
    })
}

pub fn find(name: &str) -> Option<Native> {
    match name {
        "getSize0" => native(|_: Word, class: Gc<Class>| class.file().pool.len() as i32),
        "getUTF8At0" => reader(|it| matches!(it, Constant::Utf8(_))),
        "getIntAt0" => reader(|it| matches!(it, Constant::Integer(_))),
        "getLongAt0" => reader(|it| matches!(it, Constant::Long(_))),
        "getFloatAt0" => reader(|it| matches!(it, Constant::Float(_))),
        "getDoubleAt0" => reader(|it| matches!(it, Constant::Double(_))),
        "getStringAt0" => reader(|it| matches!(it, Constant::String(_))),
        "getClassAt0" => reader(|it| matches!(it, Constant::Class(_))),
        "getMemberRefInfoAt0" => native(|_: Word, class: Gc<Class>, index: i32| {
            let pool = &class.file().pool;
            let Some(member) = Index::try_from(index).ok().and_then(|it| pool.member(it)) else {
                throw!(IllegalArgumentException, "Wrong type at constant pool index");
            };
            strings::array(&[
                pool.class_name(member.class).unwrap_or_default(),
                member.name,
                member.descriptor,
            ])
        }),
        _ => None,
    }
}
