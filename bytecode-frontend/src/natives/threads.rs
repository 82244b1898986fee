//! Threads, monitors and signals.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use parking_lot::Mutex;
use signal_hook::iterator::{Handle, Signals};

use super::{Native, Present, native};
use crate::class::boot_class;
use crate::heap::{NULL, Object};
use crate::stack;
use crate::threads::{self, JavaThread, monitor};
use crate::throw::{self, throw};
use crate::value::{Fallible, Word, words};
use crate::vm::vm;

/// The library counts with it. The ids below are those that it gives the first thread.
static NEXT_THREAD_ID: AtomicI64 = AtomicI64::new(4);

/// What `Signal.handle0` takes and gives.
const DEFAULT_ACTION: i64 = 0;
const IGNORED: i64 = 1;
const HANDLED: i64 = 2;
const REFUSED: i64 = -1;

fn duration(amount: i64, unit: fn(u64) -> Duration) -> Fallible<Duration> {
    match u64::try_from(amount) {
        Ok(amount) => Ok(unit(amount)),
        Err(_) => throw!(IllegalArgumentException, "timeout value is negative"),
    }
}

pub fn all_threads() -> Vec<lagotto::Rooted<lagotto::Gc<JavaThread>>> {
    let threads = vm().threads.entries().into_iter().filter(|it| it.1.is_alive());
    threads.map(|it| lagotto::Rooted::new(it.1)).collect()
}

fn stack_trace(thread: Object) -> Fallible<Object> {
    thread.non_null().and_then(JavaThread::of).map_or(Ok(NULL), |it| it.stack_trace())
}

/// The bindings of the innermost `ScopedValue` scope, which are an argument of its frame.
fn scoped_value_bindings() -> Option<Object> {
    lagotto::walk_stack(|frame| match stack::Position::of(&frame).map(stack::Position::method) {
        Some(method) if method.name() == "runWith" && method.class.loader.is_boot() => {
            std::ops::ControlFlow::Break(frame.variable::<Word>(2).get())
        }
        _ => std::ops::ControlFlow::Continue(()),
    })
}

fn signal_number(name: String) -> i32 {
    let is_named = |&it: &i32| {
        signal_hook::low_level::signal_name(it)
            .is_some_and(|it| it.strip_prefix("SIG") == Some(&name))
    };
    (1..32).find(is_named).unwrap_or(-1)
}

/// Gives the earlier action.
fn handle_signal(number: i32, action: i64) -> Fallible<i64> {
    /// The thread that waits for signals, and the handler that it installed for each.
    static WAITER: Mutex<Option<(Handle, [Option<libc::sigaction>; 32])>> = Mutex::new(None);
    if signal_hook::consts::FORBIDDEN.contains(&number)
        || !(1..32).contains(&number)
        || number == libc::SIGQUIT
    {
        return Ok(REFUSED);
    }
    let mut waiter = WAITER.lock();
    if waiter.is_none() {
        let mut signals = Signals::new([0; 0]).map_err(lagotto::Thrown::new)?;
        *waiter = Some((signals.handle(), [None; 32]));
        let dispatch = move || {
            while let Some(number) = lagotto::blocking(|| signals.forever().next()) {
                JavaThread::attach();
                JavaThread::introduce(crate::launch::system_group(), "Signal Dispatcher", true)?;
                JavaThread::current().run(|| {
                    boot_class("jdk/internal/misc/Signal")?
                        .call_static("dispatch", "", &words![number])
                        .map(drop)
                })?;
            }
            Ok(())
        };
        threads::spawn("signals", dispatch).map_err(lagotto::Thrown::new)?;
    }
    let (handle, handlers) = waiter.as_mut().expect("it has just been made");
    // SAFETY: the actions are the system's own constants, or ones that it gave before.
    unsafe {
        let current = || {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(number, std::ptr::null(), &mut action);
            action
        };
        let earlier = (current().sa_sigaction as u64).min(HANDLED as u64) as i64;
        match (action, &mut handlers[number as usize]) {
            // As under `nohup`.
            (HANDLED, None)
                if earlier == IGNORED
                    && [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&number) => {}
            (DEFAULT_ACTION | IGNORED, _) => _ = libc::signal(number, action as usize),
            (_, Some(handler)) => _ = libc::sigaction(number, handler, std::ptr::null_mut()),
            (_, handler) => *handler = handle.add_signal(number).ok().map(|()| current()),
        }
        Ok(earlier)
    }
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    let current = JavaThread::current;
    match (class, name) {
        ("Object", "wait" | "wait0") => native(|this, time| {
            monitor::wait(
                this,
                Some(duration(time, Duration::from_millis)?).filter(|it| !it.is_zero()),
            )
        }),
        ("Object", "notify") => native(|this| monitor::notify(this, 1)),
        ("Object", "notifyAll") => native(|this| monitor::notify(this, usize::MAX)),

        ("Thread", "start0") => native(JavaThread::start),
        ("Thread", "yield" | "yield0") => native(|| lagotto::blocking(std::thread::yield_now)),
        ("Thread", "sleep") => {
            native(move |time| current().sleep(duration(time, Duration::from_millis)?))
        }
        ("Thread", "sleep0" | "sleepNanos0") => {
            native(move |time| current().sleep(duration(time, Duration::from_nanos)?))
        }
        ("Thread", "holdsLock") => native(|Present(object)| monitor::is_held(object)),
        ("Thread", "interrupt0") => native(|this| JavaThread::of(this).map(|it| it.unpark())),
        ("Thread", "setPriority0") => native(|this: Object, priority: i32| {
            JavaThread::of(this).map(|it| it.particulars().set("priority", priority))
        }),
        ("Thread", "setNativeName" | "clearInterruptEvent") => native(|| ()),
        ("Thread", "getThreads" | "getAllThreads") => native(|| {
            Object::list(boot_class("java/lang/Thread")?, all_threads(), |it| {
                Ok(it.get().object.get())
            })
        }),
        ("Thread", "getStackTrace0") => native(stack_trace),
        ("Thread", "dumpThreads") => native(|Present(threads)| {
            Object::list(
                boot_class("java/lang/StackTraceElement")?.array()?,
                threads.elements(),
                |&it| stack_trace(it),
            )
        }),
        ("Thread", "stop0" | "suspend0" | "resume0") => native(|| -> Fallible {
            Err(throw::new("java/lang/UnsupportedOperationException", None))
        }),
        ("Thread", "getNextThreadIdOffset") => native(|| NEXT_THREAD_ID.as_ptr() as i64),
        ("Thread", "scopedValueCache") => native(move || current().scoped_values.get()),
        ("Thread", "setScopedValueCache") => {
            native(move |cache| current().scoped_values.set(cache))
        }
        ("Thread", "findScopedValueBindings") => native(scoped_value_bindings),
        // Each virtual thread is then a thread of the system.
        ("ContinuationSupport" | "ForeignLinkerSupport", "isSupported0") => native(|| false),

        ("Signal", "findSignal0") => native(signal_number),
        ("Signal", "handle0") => native(handle_signal),
        ("Signal", "raise0") => native(|number: i32| _ = signal_hook::low_level::raise(number)),
        _ => None,
    }
}
