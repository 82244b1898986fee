//! Constants as text.

use crate::{Constant, Index, Pool};

const HANDLE_KINDS: [&str; 9] = [
    "getField",
    "getStatic",
    "putField",
    "putStatic",
    "invokeVirtual",
    "invokeStatic",
    "invokeSpecial",
    "newInvokeSpecial",
    "invokeInterface",
];

pub fn labelled(pool: &Pool, index: Index) -> String {
    let (kind, value) = describe(pool, index);
    format!("{kind} {value}")
}

/// A constant's kind and its value. Parsing has ruled out cycles and unknown kinds of handle.
pub fn describe(pool: &Pool, index: Index) -> (&'static str, String) {
    use Constant::*;
    let value = |index| describe(pool, index).1;
    let member = |class, pair| format!("{}.{}", value(class), value(pair));
    match *pool.get(index) {
        Unusable => ("invalid", format!("#{index}")),
        Utf8(_) => ("Utf8", pool.text(index).unwrap_or_default().into()),
        Integer(number) => ("int", number.to_string()),
        Float(number) => ("float", format!("{number:?}")),
        Long(number) => ("long", number.to_string()),
        Double(number) => ("double", format!("{number:?}")),
        Class(name) => ("class", value(name)),
        String(text) => ("String", format!("{:?}", value(text))),
        Field(class, pair) => ("Field", member(class, pair)),
        Method(class, pair) => ("Method", member(class, pair)),
        InterfaceMethod(class, pair) => ("InterfaceMethod", member(class, pair)),
        NameAndType(name, kind) => ("NameAndType", format!("{}:{}", value(name), value(kind))),
        MethodHandle(kind, target) => (
            "MethodHandle",
            format!("REF_{} {}", HANDLE_KINDS[usize::from(kind - 1)], value(target)),
        ),
        MethodType(descriptor) => ("MethodType", value(descriptor)),
        Dynamic(method, pair) => ("Dynamic", format!("#{method}:{}", value(pair))),
        InvokeDynamic(method, pair) => ("InvokeDynamic", format!("#{method}:{}", value(pair))),
        Module(name) => ("Module", value(name)),
        Package(name) => ("Package", value(name)),
    }
}
