//! Throwing and catching Java exceptions from Rust.

use lagotto::{Error, Gc, Thrown, boundary, staged};

use crate::class::{Class, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::threads::JavaThread;
use crate::value::{Fallible, Value, Word, words};

/// Returns an exception of `java.lang`, or of any class whose name is given as a string.
macro_rules! throw {
    ($class:ident $($rest:tt)*) => { crate::throw::throw!(@ concat!("java/lang/", stringify!($class)) $($rest)*) };
    ($class:literal $($rest:tt)*) => { crate::throw::throw!(@ $class $($rest)*) };
    (@ $class:expr) => { return Err(crate::throw::new($class, None)) };
    (@ $class:expr, $($message:tt)+) => { return Err(crate::throw::new($class, Some(&format!($($message)+)))) };
}

pub(crate) use throw;

const WITH_MESSAGE: &str = "(Ljava/lang/String;)V";

#[staged]
#[inline(always)]
pub fn object(exception: Object) -> Thrown {
    Thrown::value(exception.word())
}

/// Throws what was made, or else what making it threw.
fn made(exception: impl FnOnce() -> Fallible<Object>) -> Thrown {
    exception().map_or_else(|thrown| thrown, object)
}

pub fn construct(class: Gc<Class>, message: Option<&str>) -> Fallible<Object> {
    match message {
        Some(message) => class.construct(WITH_MESSAGE, &words![strings::new(message)?]),
        None => class.construct("()V", &[]),
    }
}

#[cold]
pub fn new(class: &str, message: Option<&str>) -> Thrown {
    with_cause(class, message, NULL)
}

#[cold]
pub fn with_cause(class: &str, message: Option<&str>, cause: Object) -> Thrown {
    if !crate::vm::vm().can_throw() {
        return Thrown::message(
            None,
            format!("cannot start the JDK: {class}: {}", message.unwrap_or("")),
        );
    }
    made(|| {
        let exception = construct(boot_class(class)?, message)?;
        cause.non_null().inspect(|&cause| exception.set("cause", cause));
        Ok(exception)
    })
}

/// Throws a fresh copy of an error.
pub fn again(error: Object) -> Thrown {
    made(|| {
        let copy = error.duplicate()?;
        copy.call("fillInStackTrace", "()Ljava/lang/Throwable;", &[]).map(|_| copy)
    })
}

/// An error of this class that tells of `exception`, and holds none of its data.
pub fn summary(class: Gc<Class>, exception: Object) -> Fallible<Object> {
    let detail = exception.get::<Object>("detailMessage").non_null().map(strings::text);
    let detail = detail.map(|it| format!(": {it}")).unwrap_or_default();
    let (name, thread) = (exception.class().java_name(), JavaThread::current().name());
    let error =
        construct(class, Some(&format!("Exception {name}{detail} [in thread \"{thread}\"]")))?;
    error.set("backtrace", exception.get::<Word>("backtrace"));
    error.set("depth", exception.get::<Word>("depth"));
    Ok(error)
}

pub fn rejected(error: lagotto_classfile::Error, class: &str) -> Thrown {
    match error {
        lagotto_classfile::Error::Format(problem) => {
            new("java/lang/ClassFormatError", Some(&format!("{problem} in class file {class}")))
        }
        lagotto_classfile::Error::Verify(problem) => new("java/lang/VerifyError", Some(&problem)),
    }
}

/// What a failing bootstrap method comes to: errors pass, and anything else is wrapped.
pub fn as_bootstrap_error(thrown: Thrown) -> Thrown {
    match catch(thrown) {
        Ok(error) if error.class().extends("java/lang/Error") => object(error),
        Ok(cause) => with_cause(
            "java/lang/BootstrapMethodError",
            Some("bootstrap method initialization exception"),
            cause,
        ),
        Err(other) => other,
    }
}

/// Takes the exception that is on its way. The end of the program is none, and stays on its way.
#[staged]
#[inline]
pub fn catch(thrown: Thrown) -> Fallible<Object> {
    match thrown.catch_value::<Word>() {
        Ok(exception) => Ok(exception.get()),
        Err(other) => catch_exhaustion(other),
    }
}

#[boundary]
#[cold]
fn catch_exhaustion(thrown: Thrown) -> Fallible<Object> {
    match thrown.catch() {
        Error::HeapExhausted => exhaustion("java/lang/OutOfMemoryError", Some("Java heap space")),
        Error::StackOverflow => exhaustion("java/lang/StackOverflowError", None),
        other => Err(Thrown::new(other)),
    }
}

/// Takes the exception only if it is an instance of this class of the JDK.
pub fn catch_instance(thrown: Thrown, class: &str) -> Fallible<Object> {
    let exception = catch(thrown)?;
    if exception.class().extends(class) { Ok(exception) } else { Err(object(exception)) }
}

/// Turns an overflow into an exception where it happens, so that it has the whole stack trace.
pub fn translate(error: Error) -> Thrown {
    made(|| catch(Thrown::new(error)))
}

/// Runs no constructor, which would run out of the same thing.
fn exhaustion(class: &str, message: Option<&str>) -> Fallible<Object> {
    let error = Object::new(boot_class(class)?);
    let throwable = boot_class("java/lang/Throwable")?;
    error.set("cause", error);
    error.set("stackTrace", throwable.known_field("UNASSIGNED_STACK").get(NULL));
    error.set("suppressedExceptions", throwable.known_field("SUPPRESSED_SENTINEL").get(NULL));
    // It goes without the details that do not fit.
    _ = message
        .map(|it| strings::new(it).map(|it| error.set("detailMessage", it)).map_err(Thrown::catch));
    _ = crate::stack::fill_in_trace(error).map_err(Thrown::catch);
    lagotto::raw::forget_exhaustion();
    Ok(error)
}
