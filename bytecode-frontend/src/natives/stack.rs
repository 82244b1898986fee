//! Natives that look at the stack.

use std::cell::RefCell;
use std::ops::ControlFlow::{Break, Continue};

use lagotto::Gc;
use lagotto_classfile::Access;

use super::{Native, Present, handles, native};
use crate::class::{Class, Method, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::stack::{self, Position};
use crate::threads::JavaThread;
use crate::throw::throw;
use crate::value::{Fallible, Outcome, Word, words};
use crate::vm::vm;

/// The modes of a stack walk.
const ONLY_CLASSES: u64 = 0x2;
const FINDS_CALLER: u64 = 0x4;
const SHOWS_HIDDEN: u64 = 0x20;

thread_local! {
    /// The frames that each walk in progress has yet to give. An anchor counts walks from 1.
    static WALKS: RefCell<Vec<std::vec::IntoIter<Position>>> = const { RefCell::new(Vec::new()) };
}

fn describe_frame(frame: Object, position: Position) -> Fallible {
    let method = position.method();
    let member = boot_class("java/lang/invoke/MemberName")?.instantiate()?;
    handles::bind_method(member, method, method.class, true);
    frame.set("bci", position.offset());
    if !vm().jdk().release.walks_count_frames() {
        frame.set("memberName", member);
        return Ok(());
    }
    let resolved = boot_class("java/lang/invoke/ResolvedMethodName")?.instantiate()?;
    resolved.set("vmholder", method.class.mirror());
    // SAFETY: its record is a method.
    unsafe { resolved.set_record(method) };
    frame.set("classOrMemberName", resolved);
    Ok(())
}

fn method_of_frame(frame: Object) -> Gc<Method> {
    Method::of_member_name(frame.get(if vm().jdk().release.walks_count_frames() {
        "classOrMemberName"
    } else {
        "memberName"
    }))
}

/// The last words are the size of the batch, where it starts and its array. Gives the number of
/// frames, and where they end.
fn fill_batch(mode: u64, anchor: usize, words: &[Word]) -> Fallible<(i32, i32)> {
    let [size, start, frames] = *words.last_chunk().expect("the method has these parameters");
    let (start, frames, is_modern) =
        (start.get::<i32>(), frames.get::<Object>(), vm().jdk().release.walks_count_frames());
    let limit = (size.get::<i32>() + if is_modern { 0 } else { start }).min(frames.length());
    let mut end = start;
    while end < limit
        && let Some(position) =
            WALKS.with_borrow_mut(|walks| walks.get_mut(anchor.wrapping_sub(1))?.next())
    {
        let method = position.method();
        if mode & FINDS_CALLER != 0 && end == start && method.traits().is_caller_sensitive {
            throw!(
                UnsupportedOperationException,
                "StackWalker::getCallerClass called from @CallerSensitive {} method",
                *method
            );
        }
        let frame: Object = frames.element(end as usize);
        if is_modern {
            frame.set(
                "flags",
                frame.get::<i32>("flags") & !0xff_ffff | handles::method_flags(&method),
            );
        }
        match (mode & ONLY_CLASSES != 0, is_modern) {
            (true, true) => frame.set("classOrMemberName", method.class.mirror()),
            (true, false) => frames.set_element(end as usize, method.class.mirror()),
            (false, _) => describe_frame(frame, position)?,
        }
        end += 1;
    }
    Ok((end - start, end))
}

fn begin_walk(words: &[Word]) -> Outcome {
    let (walker, mode, skipped) = (words[0].get::<Object>(), words[1].0, words[2]);
    let is_walker = |class: Gc<Class>| {
        class.name() == "java/lang/StackWalker"
            || class.extends("java/lang/StackStreamFactory$AbstractStackWalker")
    };
    let shows_hidden = mode & SHOWS_HIDDEN != 0 && mode & FINDS_CALLER == 0;
    let callers = stack::positions()
        .into_iter()
        .skip_while(|it| is_walker(it.method().class))
        .skip(skipped.0 as usize);
    let shown: Vec<_> = callers
        .filter(|it| {
            it.method().arity.is_none() && (shows_hidden || !it.method().traits().is_hidden)
        })
        .collect();
    let anchor = WALKS.with_borrow_mut(|walks| {
        walks.push(shown.into_iter());
        walks.len()
    });
    scopeguard::defer!(_ = WALKS.with_borrow_mut(Vec::pop));
    let (count, end) = fill_batch(mode, anchor, words)?;
    let size =
        if vm().jdk().release.walks_count_frames() { count } else { words[words.len() - 3].get() };
    walker.call("doStackWalk", "", &words![anchor as i64, skipped, size, end - count, end])
}

fn null_pointer_message(exception: Object) -> Option<String> {
    let (mut positions, is_top_hidden) = stack::recorded(exception.get("backtrace"));
    let position =
        positions.next().filter(|_| !is_top_hidden && vm().settings().explains_null_pointers)?;
    let method = position.method();
    method.class.file().null_pointer_message(method.member(), position.offset())
}

/// The protection domains on the stack, down to a privileged action.
fn access_control_context() -> Fallible<Object> {
    let (mut classes, mut privileged) = (Vec::new(), None);
    lagotto::walk_stack(|frame| {
        let Some(method) = Position::of(&frame).map(Position::method) else { return Continue(()) };
        if (method.class.name(), method.name())
            != ("java/security/AccessController", "executePrivileged")
        {
            classes.push(method.class);
            return Continue(());
        }
        let [context, caller] = [2, 3].map(|it| frame.variable::<Word>(it).get::<Object>());
        classes.extend(caller.non_null().map(Class::of));
        privileged = Some(context);
        Break(())
    });
    classes.retain(|it| !it.protection_domain.get().is_null());
    classes.dedup_by_key(|it| it.protection_domain.get());
    if classes.is_empty() && privileged == Some(NULL) {
        return Ok(NULL);
    }
    let context = boot_class("java/security/AccessControlContext")?.instantiate()?;
    if !classes.is_empty() {
        context.set(
            "context",
            Object::list(boot_class("java/security/ProtectionDomain")?, classes, |it| {
                Ok(it.protection_domain.get())
            })?,
        );
    }
    context.set("privilegedContext", privileged.unwrap_or(NULL));
    context.set("isPrivileged", privileged.is_some());
    context.set("isAuthorized", true);
    Ok(context)
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    match (class.rsplit('$').next()?, name) {
        ("Reflection", "getCallerClass") => native(|| stack::find_caller(2, |_| true)),
        ("VM", "latestUserDefinedLoader0") => native(|| {
            let is_users = |it: &Method| {
                !it.class.loader.is_boot()
                    && !it.class.loader.is_platform()
                    && !it.class.ignores_access()
            };
            stack::find_caller(0, is_users).map(|it| it.loader.object)
        }),
        ("SecurityManager", "getClassContext") => native(|| {
            let methods = stack::positions().into_iter().map(Position::method);
            let shown = methods.filter(|it| !it.traits().is_plumbing && !it.is(Access::NATIVE));
            super::class::mirrors(&shown.map(|it| it.class).collect::<Vec<_>>())
        }),
        ("AccessController", "getStackAccessControlContext") => native(access_control_context),
        ("AccessController", "getInheritedAccessControlContext") => native(|| {
            JavaThread::current().object.get().get::<Object>("inheritedAccessControlContext")
        }),
        ("AccessController", "getProtectionDomain") => {
            native(|class: Gc<Class>| class.protection_domain.get())
        }
        (_, "ensureMaterializedForStackWalk") => native(|| ()),

        ("Throwable", "fillInStackTrace") => {
            native(|this| stack::fill_in_trace(this).map(|()| this))
        }
        ("NullPointerException", "getExtendedNPEMessage") => native(null_pointer_message),
        ("StackTraceElement", "initStackTraceElements") => {
            native(|Present(elements), source: Object| {
                let record = if vm().jdk().release.traces_come_from_exceptions() {
                    source.get("backtrace")
                } else {
                    source
                };
                stack::recorded(record)
                    .0
                    .zip(elements.elements())
                    .try_for_each(|(position, &it)| position.describe(it))
            })
        }
        ("StackTraceElement", "initStackTraceElement") => {
            native(|Present(element), Present(frame)| {
                Position::new(method_of_frame(frame), frame.get("bci")).describe(element)
            })
        }

        ("StackStreamFactory", "checkStackWalkModes") => native(|| true),
        ("AbstractStackWalker", "callStackWalk") => Some(Box::new(begin_walk)),
        ("AbstractStackWalker", "fetchStackFrames") => Some(Box::new(|words| {
            let (count, end) = fill_batch(words[1].0, words[2].0 as usize, words)?;
            Ok(words![if vm().jdk().release.walks_count_frames() { count } else { end }][0])
        })),
        ("StackFrameInfo", "expandStackFrameInfo") => native(|frame: Object| -> Fallible {
            frame.set("name", strings::interned(method_of_frame(frame).name())?);
            if frame.get::<Object>("type").is_null() {
                frame.set("type", strings::new(method_of_frame(frame).descriptor())?);
            }
            Ok(())
        }),
        _ => None,
    }
}
