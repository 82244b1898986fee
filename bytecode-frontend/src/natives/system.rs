//! The runtime as a whole: properties, clocks, memory and the end.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use lagotto::{Error, Gc, Rooted, Thrown};
use rustix::time::{ClockId, clock_gettime};

use super::{Native, native};
use crate::class::{Method, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::throw::throw;
use crate::value::{Fallible, Value, Word, words};
use crate::vm::vm;

/// When the program started, by both clocks.
pub static START: LazyLock<(Instant, i64)> =
    LazyLock::new(|| (Instant::now(), nanoseconds(ClockId::Realtime) / 1_000_000));

pub fn nanoseconds(clock: ClockId) -> i64 {
    let now = clock_gettime(clock);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub fn processors() -> i32 {
    static COUNT: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *COUNT as i32
}

/// What counts as committed: a power of two above what is in use, so that it seldom changes.
pub fn total_memory() -> i64 {
    (lagotto::heap_bytes().max(32 << 20).next_power_of_two() * 2).min(lagotto::heap_limit()) as i64
}

fn set_stream(field: &'static str) -> Option<Native> {
    native(move |stream: Word| {
        boot_class("java/lang/System").map(|it| it.known_field(field).set(NULL, stream))
    })
}

/// A buffer for a counter that nothing outside the process reads.
fn counter_buffer(bytes: i32) -> Fallible<Word> {
    boot_class("java/nio/ByteBuffer")?.call_static("allocateDirect", "", &words![bytes])
}

/// Waits until each other thread has been seen outside any access to a memory segment. Its later
/// accesses find the segment closed.
fn outwait_memory_accesses() -> bool {
    let is_access = |it: &Rooted<Gc<Method>>| {
        it.get().class.name() == "jdk/internal/misc/ScopedMemoryAccess"
            && !it.get().name().starts_with("close")
    };
    for thread in super::threads::all_threads() {
        while thread.get().frames().is_some_and(|it| it.iter().any(|it| is_access(&it.0))) {
            lagotto::blocking(std::thread::yield_now);
        }
    }
    true
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    match (class, name) {
        ("Object", "clone") => native(|this: Object| {
            if !this.is_instance_of(vm().core().cloneable)
                || this.class().layout.strength.0.is_some()
            {
                throw!(CloneNotSupportedException, "{}", this.class().java_name());
            }
            this.duplicate()
        }),
        ("String", "intern") => native(strings::intern),
        ("StringUTF16", "isBigEndian") => native(|| false),
        ("AtomicLong", "VMSupportsCS8") | ("Finalizer", "isFinalizationEnabled") => native(|| true),
        ("PreviewFeatures", "isPreviewEnabled") => native(|| vm().settings().enables_preview),

        ("System", "currentTimeMillis") => native(|| nanoseconds(ClockId::Realtime) / 1_000_000),
        ("System", "nanoTime") | ("Perf", "highResCounter") => {
            native(|| nanoseconds(ClockId::Monotonic))
        }
        ("System", "setIn0") => set_stream("in"),
        ("System", "setOut0") => set_stream("out"),
        ("System", "setErr0") => set_stream("err"),
        ("VM", "getNanoTimeAdjustment") => native(|seconds: i64| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let difference = (now.as_secs() as i64).saturating_sub(seconds);
            if difference.unsigned_abs() >= 1 << 32 {
                -1
            } else {
                difference * 1_000_000_000 + i64::from(now.subsec_nanos())
            }
        }),
        ("VM", "getRuntimeArguments") => native(|| strings::array(&vm().settings().given)),
        ("VM", "initialize")
        | ("Shutdown", "beforeHalt")
        | ("Finalizer", "reportComplete")
        | ("Perf", "detach") => native(|| ()),
        ("SystemProps$Raw", "vmProperties") => native(|| {
            let flat =
                crate::launch::properties().into_iter().flat_map(|(key, value)| [key, value]);
            strings::array(&flat.collect::<Vec<_>>())
        }),
        ("VMSupport", "getVMTemporaryDirectory") => native(|| String::from("/tmp")),
        ("VMSupport", "initAgentProperties") => native(|properties: Object| properties),
        ("Perf", "highResFrequency") => native(|| 1_000_000_000i64),
        ("Perf", "createLong") => native(|| counter_buffer(8)),
        ("Perf", "createByteArray") => {
            native(|_: Word, _: Word, _: Word, _: Word, _: Word, size| counter_buffer(size))
        }

        ("Runtime", "availableProcessors") => native(processors),
        ("Runtime", "maxMemory") => native(|| lagotto::heap_limit() as i64),
        ("Runtime", "totalMemory") => native(total_memory),
        ("Runtime", "freeMemory") => {
            native(|| (total_memory() - lagotto::heap_bytes() as i64).max(0))
        }
        ("Runtime", "gc") => native(|| {
            lagotto::collect_garbage();
            lagotto::run_finalizers()
        }),
        ("Shutdown", "halt0") => {
            native(|status: i32| -> Fallible { Err(Thrown::new(Error::Exit(status))) })
        }

        ("Reference", "waitForReferencePendingList") => native(|| vm().pending.wait()),
        ("Reference", "hasReferencePendingList") => native(|| !vm().pending.is_empty()),
        ("Reference", "getAndClearReferencePendingList") => native(|| vm().pending.take()),
        ("Reference" | "PhantomReference", "clear0") => {
            native(|this: Object| this.set("referent", NULL.word()))
        }
        ("ScopedMemoryAccess", "closeScope0") => native(outwait_memory_accesses),
        _ => None,
    }
}
