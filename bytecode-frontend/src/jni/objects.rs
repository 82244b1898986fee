//! JNI's functions for classes, exceptions, objects and monitors.

use lagotto::Gc;

use super::handles::Handle;
use super::{Env, FAILED, OK, Table, Text, entries, invocation, serve, serve_or};
use crate::class::{Class, Loader, boot_class};
use crate::heap::{NULL, Object};
use crate::nodes::intrinsics::allocate;
use crate::threads::{JavaThread, monitor};
use crate::throw::{self, throw};
use crate::value::Fallible;
use crate::vm::vm;
use crate::{natives, stack};

extern "C" fn version(_: Env) -> i32 {
    vm().jdk().release.jni_version()
}

extern "C" fn define_class(
    _: Env,
    name: Text,
    loader: Handle,
    bytes: *const u8,
    length: i32,
) -> Handle {
    serve(|| {
        // SAFETY: native code passes so many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(bytes, length.max(0) as usize) }.into();
        Ok(Handle::new(
            natives::define_class(Loader::of(loader.get()), name.get(), bytes, NULL, None)?
                .mirror(),
        ))
    })
}

/// That of the running native method, or of the class that is loading a library.
fn context_loader() -> Fallible<Gc<Loader>> {
    Ok(match stack::find_caller(0, |_| true) {
        Some(class) if class.name() == "jdk/internal/loader/NativeLibraries" => {
            let from: Object = class.call_static("getFromClass", "", &[])?.get();
            from.non_null().map_or(class, Class::of).loader
        }
        Some(class) => class.loader,
        None => Loader::of(
            boot_class("java/lang/ClassLoader")?
                .call_static("getSystemClassLoader", "", &[])?
                .get(),
        ),
    })
}

extern "C" fn find_class(_: Env, name: Text) -> Handle {
    serve(|| {
        let Some(name) = name.get() else { throw!(NoClassDefFoundError, "No class name given") };
        let class =
            context_loader()?.require_type(&if name.ends_with(';') || name.starts_with('[') {
                name
            } else {
                format!("L{name};")
            })?;
        class.initialize().map(|()| Handle::new(class.mirror()))
    })
}

extern "C" fn superclass(_: Env, class: Handle) -> Handle {
    serve(|| {
        let class = class.class()?;
        Ok(Handle::new(
            class.superclass.filter(|_| !class.is_interface).map_or(NULL, |it| it.mirror()),
        ))
    })
}

extern "C" fn is_assignable(_: Env, from: Handle, to: Handle) -> bool {
    serve(|| Ok(from.class()?.is_subtype_of(to.class()?)))
}

extern "C" fn throw_object(_: Env, exception: Handle) -> i32 {
    serve_or(OK, || Err(throw::object(exception.present()?)))
}

extern "C" fn throw_new(_: Env, class: Handle, message: Text) -> i32 {
    serve_or(OK, || {
        let class = class.class()?;
        let descriptor = if message.0.is_null() { "()V" } else { "(Ljava/lang/String;)V" };
        class.find_method("<init>", descriptor, None)?;
        Err(throw::object(throw::construct(class, message.get().as_deref())?))
    })
}

extern "C" fn pending_exception(_: Env) -> Handle {
    serve(|| Ok(Handle::new(JavaThread::current().pending.get())))
}

extern "C" fn has_exception(_: Env) -> bool {
    // Only this thread makes it null, so there is no need to enter the engine.
    !JavaThread::current().pending.get().is_null()
}

extern "C" fn describe_exception(env: Env) {
    serve(|| {
        let Some(exception) = JavaThread::current().pending.get().non_null() else { return Ok(()) };
        clear_exception(env);
        eprint!("Exception in thread \"{}\" ", JavaThread::current().name());
        exception.call("printStackTrace", "()V", &[]).map(drop)
    })
}

extern "C" fn clear_exception(_: Env) {
    serve(|| {
        JavaThread::current().pending.set(NULL);
        Ok(())
    })
}

extern "C" fn fatal_error(_: Env, message: Text) {
    eprintln!("FATAL ERROR in native method: {}", message.get().unwrap_or_default());
    std::process::abort()
}

extern "C" fn allocate_object(_: Env, class: Handle) -> Handle {
    serve(|| allocate(class.class()?).map(Handle::new))
}

extern "C" fn class_of(_: Env, object: Handle) -> Handle {
    serve(|| Ok(Handle::new(object.present()?.class().mirror())))
}

extern "C" fn is_instance(_: Env, object: Handle, class: Handle) -> bool {
    serve(|| Ok(object.get().is_null() || object.get().is_instance_of(class.class()?)))
}

extern "C" fn enter_monitor(_: Env, object: Handle) -> i32 {
    serve_or(FAILED, || object.present().map(monitor::enter_listed).map(|()| OK))
}

extern "C" fn exit_monitor(_: Env, object: Handle) -> i32 {
    serve_or(FAILED, || monitor::exit_listed(object.present()?).map(|()| OK))
}

extern "C" fn module_of(_: Env, class: Handle) -> Handle {
    serve(|| Ok(Handle::new(class.class()?.module())))
}

extern "C" fn is_virtual_thread(_: Env, object: Handle) -> bool {
    serve(|| {
        Ok(object
            .get()
            .non_null()
            .is_some_and(|it| it.class().extends("java/lang/BaseVirtualThread")))
    })
}

pub(super) fn fill(table: &mut Table) {
    entries!(table[4] = version, define_class, find_class);
    entries!(table[10] = superclass, is_assignable);
    entries!(
        table[13] = throw_object,
        throw_new,
        pending_exception,
        describe_exception,
        clear_exception,
        fatal_error
    );
    entries!(table[27] = allocate_object);
    entries!(table[31] = class_of, is_instance);
    entries!(table[217] = enter_monitor, exit_monitor, invocation::java_vm);
    entries!(table[228] = has_exception);
    entries!(table[233] = module_of, is_virtual_thread);
}
