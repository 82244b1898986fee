//! The runtime, memory and class loading MXBeans.

use std::sync::atomic::Ordering::Relaxed;

use super::system::{START, processors, total_memory};
use super::threads::all_threads;
use super::{Native, native, thread_beans};
use crate::class::boot_class;
use crate::heap::{NULL, Object, strings};
use crate::threads::JavaThread;
use crate::value::{Fallible, Value, Word, words};
use crate::vm::vm;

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
                    "objectMonitorUsageSupport",
                    "synchronizerUsageSupport",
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
            "isThreadCpuTimeEnabled" => native(|| !thread_beans::HIDES_CPU_TIME.load(Relaxed)),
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
        ("ThreadImpl", _) => thread_beans::find(name),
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
