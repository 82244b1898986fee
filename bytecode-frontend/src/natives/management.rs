//! The runtime, memory, class loading and thread MXBeans.

use lagotto::Gc;
use lagotto_classfile::Kind;
use rustix::time::ClockId;

use super::system::{START, nanoseconds, processors, total_memory};
use super::threads::all_threads;
use super::{Native, Present, native};
use crate::class::boot_class;
use crate::heap::{NULL, Object, strings};
use crate::threads::JavaThread;
use crate::value::{Fallible, Value, Word, words};
use crate::vm::vm;

fn id_of(thread: &JavaThread) -> i64 {
    thread.object.get().get("tid")
}

/// The id 0 stands for the current thread.
fn thread_with(id: i64) -> Option<Gc<JavaThread>> {
    if id == 0 {
        Some(JavaThread::current())
    } else {
        all_threads().iter().map(|it| it.get()).find(|it| id_of(it) == id)
    }
}

fn cpu_time(id: i64) -> i64 {
    thread_with(id).and_then(|it| it.cpu_time()).unwrap_or(-1)
}

/// A negative depth asks for the whole stack.
fn thread_info(thread: Option<Gc<JavaThread>>, depth: i32) -> Fallible<Object> {
    let Some(thread) = thread else { return Ok(NULL) };
    let whole = thread.stack_trace()?.non_null().map_or(&[][..], Object::elements::<Object>);
    let shown = &whole[..whole.len().min(depth as u32 as usize)];
    let trace = Object::list(boot_class("java/lang/StackTraceElement")?, shown, |&it| Ok(it))?;
    let (object, status) = (thread.object.get(), thread.particulars().get::<i32>("threadStatus"));
    let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;)V";
    let arguments = words![
        object,
        status,
        object.get::<Object>("parkBlocker"),
        NULL,
        0i64,
        -1i64,
        0i64,
        -1i64,
        trace
    ];
    boot_class("java/lang/management/ThreadInfo")?.construct(descriptor, &arguments)
}

fn empty(class: &'static str) -> Option<Native> {
    native(move || Object::new_array(boot_class(class)?.array()?, 0))
}

fn memory_usage(_: Word, is_heap: bool) -> Fallible<Object> {
    let (used, code) = (lagotto::heap_bytes() as i64, lagotto::statistics().code_bytes as i64);
    let (committed, limit) = (total_memory().max(used), (lagotto::heap_limit() as i64).max(used));
    let sizes = if is_heap { [0, used, committed, limit] } else { [0, code, code, -1] };
    boot_class("java/lang/management/MemoryUsage")?.construct("(JJJJ)V", &sizes.map(Value::word))
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    let count = |is_counted: fn(&JavaThread) -> bool| {
        native(move || all_threads().iter().filter(|it| is_counted(&it.get())).count() as i32)
    };
    match (class, name) {
        ("VMManagementImpl", _) => match name {
            "getVersion0" => native(|| String::from("4.0")),
            "initOptionalSupportFields" => native(|| {
                let class = boot_class("sun/management/VMManagementImpl")?;
                let supported = [
                    "compTimeMonitoringSupport",
                    "currentThreadCpuTimeSupport",
                    "otherThreadCpuTimeSupport",
                ];
                supported.iter().for_each(|it| class.known_field(it).set(NULL, true.word()));
                Ok(())
            }),
            "getVmArguments0" => native(|| strings::array(&vm().settings().given)),
            "getProcessId" => native(|| std::process::id() as i32),
            "getStartupTime" => native(|| START.1),
            "getUptime0" => native(|| START.0.elapsed().as_millis() as i64),
            "getAvailableProcessors" => native(processors),
            "getTotalCompileTime" => {
                native(|| (lagotto::statistics().compile_seconds * 1e3) as i64)
            }
            "getTotalClassCount" => native(|| i64::from(crate::class::count())),
            "getLiveThreadCount" => count(|_| true),
            "getDaemonThreadCount" => count(JavaThread::is_daemon),
            "getPeakThreadCount" => native(|| vm().thread_counts.0.peak() as i32),
            "getTotalThreadCount" => native(|| vm().thread_counts.0.started() as i64),
            "isThreadCpuTimeEnabled" => native(|| true),
            "getVerboseClass"
            | "getVerboseGC"
            | "isThreadContentionMonitoringEnabled"
            | "isThreadAllocatedMemoryEnabled" => native(|| false),
            "getUnloadedClassCount" => native(|| 0i64),
            _ => None,
        },
        ("MemoryImpl", "getMemoryUsage0") => native(memory_usage),
        ("MemoryImpl", "getMemoryPools0") => empty("java/lang/management/MemoryPoolMXBean"),
        ("MemoryImpl", "getMemoryManagers0") => native(|| {
            let helper = boot_class("sun/management/ManagementFactoryHelper")?;
            let collector = helper.call_static(
                "createGarbageCollector",
                "",
                &words![strings::new("Lagotto")?, NULL],
            )?;
            Object::list(
                boot_class("java/lang/management/MemoryManagerMXBean")?,
                [collector.get()],
                Ok,
            )
        }),
        ("MemoryManagerImpl", "getMemoryPools0") => empty("java/lang/management/MemoryPoolMXBean"),
        ("GarbageCollectorImpl", "getCollectionCount") => {
            native(|| lagotto::statistics().collections as i64)
        }
        ("GarbageCollectorImpl", "getCollectionTime") => {
            native(|| (lagotto::statistics().collection_seconds * 1e3) as i64)
        }
        ("ThreadImpl", _) => match name {
            "getThreads" => super::threads::find("Thread", name),
            "getThreadInfo1" => native(|Present(ids), depth, Present(infos)| {
                let mut ids = ids.elements::<i64>().iter().enumerate();
                ids.try_for_each(|(index, &id)| {
                    thread_info(thread_with(id), depth).map(|it| infos.set_element(index, it))
                })
            }),
            "dumpThreads0" => native(|ids: Object, _: bool, _: bool, depth| {
                let everyone = || {
                    Object::primitives(
                        Kind::Long,
                        &all_threads().iter().map(|it| id_of(&it.get())).collect::<Vec<_>>(),
                    )
                };
                let ids = ids.non_null().map_or_else(everyone, Ok)?;
                Object::list(
                    boot_class("java/lang/management/ThreadInfo")?,
                    ids.elements(),
                    |&id| thread_info(thread_with(id), depth),
                )
            }),
            "getThreadTotalCpuTime0" | "getThreadUserCpuTime0" => {
                native(
                    |id| if id == 0 { nanoseconds(ClockId::ThreadCPUTime) } else { cpu_time(id) },
                )
            }
            "getThreadTotalCpuTime1" | "getThreadUserCpuTime1" => {
                native(|Present(ids), Present(times)| {
                    ids.elements()
                        .iter()
                        .enumerate()
                        .for_each(|(index, &id)| times.set_element(index, cpu_time(id)));
                })
            }
            "resetPeakThreadCount0" => {
                native(|| vm().thread_counts.0.reset_peak(all_threads().len()))
            }
            _ => None,
        },
        _ => None,
    }
    .or_else(|| {
        // The rest would reach HotSpot's management interface, all but those that ask the system.
        let name = format!("{class}.{name}");
        let refuse =
            move || -> Fallible { crate::throw::throw!(UnsupportedOperationException, "{name}") };
        if matches!(class, "OperatingSystemImpl" | "FileSystemImpl") {
            None
        } else {
            native(refuse)
        }
    })
}
