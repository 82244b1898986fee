//! Java's view of the stack. Each frame keeps its position in its first named variable.

use std::ops::ControlFlow::{self, Break, Continue};

use lagotto::raw::reinterpret;
use lagotto::{Gc, StackFrame, Stage, walk_stack};
use lagotto_classfile::{Access, Kind};

use crate::class::{Class, Method, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::value::{Fallible, Word};
use crate::vm::vm;

/// The most frames that an exception records.
const MAX_TRACE: usize = 1024;

/// The line numbers that `StackTraceElement` has for none.
const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

/// A method's address above an offset into its code. It does not keep the method alive.
#[derive(Clone, Copy, Stage)]
pub struct Position(pub u64);

impl Position {
    pub fn new(method: Gc<Method>, offset: u16) -> Position {
        Position((method.address() as u64) << 16 | u64::from(offset))
    }

    pub fn method(self) -> Gc<Method> {
        // SAFETY: a method is pinned, and its frame, tree or trace keeps it alive.
        unsafe { reinterpret(self.0 >> 16) }
    }

    pub fn offset(self) -> u16 {
        self.0 as u16
    }

    pub fn of(frame: &StackFrame) -> Option<Position> {
        let word = (frame.count::<Word>() > 0).then(|| frame.variable::<Word>(0))?;
        (word.0 != 0).then_some(Position(word.0))
    }

    /// Fills in a `StackTraceElement`.
    pub fn describe(self, element: Object) -> Fallible {
        let (method, class) = (self.method(), self.method().class);
        let field_of = |object: Object, name| object.non_null().map_or(NULL, |it| it.get(name));
        let source = class.file().attributes().text("SourceFile");
        let line = method.line_at(self.offset()).map_or(UNKNOWN_LINE, i32::from);
        let version = field_of(field_of(class.module(), "descriptor"), "version");
        element.set("declaringClassObject", class.mirror());
        element.set("declaringClass", strings::interned(&class.java_name())?);
        element.set("methodName", strings::interned(method.name())?);
        element.set("fileName", source.map_or(Ok(NULL), strings::interned)?);
        element.set("lineNumber", if method.is(Access::NATIVE) { NATIVE_LINE } else { line });
        element.set("classLoaderName", field_of(class.loader.object, "name"));
        element.set("moduleName", field_of(class.module(), "name"));
        element.set("moduleVersion", field_of(version, "version"));
        Ok(())
    }
}

/// Visits this thread's frames, innermost first.
pub fn walk<R>(mut visit: impl FnMut(Position) -> ControlFlow<R>) -> Option<R> {
    walk_stack(|frame| Position::of(&frame).map_or(Continue(()), &mut visit))
}

pub fn positions() -> Vec<Position> {
    let mut all = Vec::new();
    walk(|position| {
        all.push(position);
        Continue::<(), ()>(())
    });
    all
}

/// The first class on the stack that `is_wanted`, beneath so many frames; reflection is left out.
pub fn find_caller(mut skipped: usize, is_wanted: impl Fn(&Method) -> bool) -> Option<Gc<Class>> {
    walk(|position| {
        let method = position.method();
        if skipped > 0 {
            skipped -= 1;
        } else if !method.traits().is_plumbing && is_wanted(&method) {
            return Break(method.class);
        }
        Continue(())
    })
}

/// Records the stack in an exception, without the frames that are making that.
///
/// The record is an array: of the positions, and then of the classes that keep those alive.
pub fn fill_in_trace(exception: Object) -> Fallible {
    let (mut trace, mut is_top_hidden) = (Vec::new(), false);
    walk(|position| {
        let method = position.method();
        let is_making = || {
            matches!(method.name(), "fillInStackTrace" | "<init>")
                && exception.is_instance_of(method.class)
        };
        if method.traits().is_hidden {
            is_top_hidden |= trace.is_empty();
        } else if !(trace.is_empty() && is_making()) {
            trace.push(position.0 as i64);
        }
        if trace.len() == MAX_TRACE { Break(()) } else { Continue(()) }
    });
    let mut mortal: Vec<_> = trace.iter().map(|&it| Position(it as u64).method().class).collect();
    mortal.retain(|it| !it.loader.is_boot());
    mortal.dedup();
    exception.set("depth", trace.len() as i32);
    trace.push(is_top_hidden.into());
    let record = Object::new_array(vm().core().objects, 1 + mortal.len() as i32)?;
    record.set_element(0, Object::primitives(Kind::Long, &trace)?);
    mortal
        .iter()
        .enumerate()
        .for_each(|(index, class)| record.set_element(1 + index, class.mirror()));
    exception.set("backtrace", record);
    Ok(())
}

/// The positions in a record of [`fill_in_trace`], and whether a hidden frame lay above them.
pub fn recorded(record: Object) -> (impl Iterator<Item = Position>, bool) {
    let words = record.non_null().map_or(&[1][..], |it| it.element::<Object>(0).elements::<i64>());
    let (&is_top_hidden, positions) = words.split_last().expect("the flag is there");
    (positions.iter().map(|&it| Position(it as u64)), is_top_hidden != 0)
}

/// An array of `StackTraceElement`.
pub fn elements(positions: &[Position]) -> Fallible<Object> {
    let class = boot_class("java/lang/StackTraceElement")?;
    Object::list(class, positions, |position| {
        let element = class.instantiate()?;
        position.describe(element).map(|()| element)
    })
}
