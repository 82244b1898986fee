//! `ThreadMXBean`: what each thread is doing, and for which other it waits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lagotto::Gc;
use lagotto_classfile::Kind;

use super::threads::all_threads;
use super::{Native, Present, native};
use crate::class::boot_class;
use crate::heap::{NULL, Object};
use crate::threads::{JavaThread, Status, monitor};
use crate::value::{Fallible, Word, words};
use crate::vm::vm;

pub static HIDES_CPU_TIME: AtomicBool = AtomicBool::new(false);

const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

fn id_of(thread: &JavaThread) -> i64 {
    thread.object.get().get("tid")
}

fn status_of(thread: &JavaThread) -> i32 {
    thread.particulars().get("threadStatus")
}

/// The id 0 stands for the current thread.
fn thread_with(id: i64) -> Option<Gc<JavaThread>> {
    match id {
        0 => Some(JavaThread::current()),
        _ => all_threads().iter().map(|it| it.get()).find(|it| id_of(it) == id),
    }
}

fn cpu_time(id: i64) -> i64 {
    thread_with(id).and_then(|it| it.cpu_time()).unwrap_or(-1)
}

/// What it waits for, and the `Thread` that holds that. Either may be null.
fn obstacle(thread: &JavaThread) -> (Object, Object) {
    if let Some(lock) = thread.awaited.get().non_null() {
        // This has its owner list it.
        monitor::hash(lock);
        let holds = |it: &&lagotto::Rooted<Gc<JavaThread>>| {
            monitor::held_by(&it.get(), |held| held.contains(&lock))
        };
        return (lock, all_threads().iter().find(holds).map_or(NULL, |it| it.get().object.get()));
    }
    let blocker: Object = thread.object.get().get("parkBlocker");
    let owned = blocker.non_null().filter(|it| it.class().extends(SYNCHRONIZER));
    (blocker, owned.map_or(NULL, |it| it.get("exclusiveOwnerThread")))
}

/// A negative depth asks for the whole stack. Of its synchronizers it lists those that are awaited.
fn thread_info(
    thread: Option<Gc<JavaThread>>,
    depth: i32,
    lists_locks: [bool; 2],
) -> Fallible<Object> {
    let Some(thread) = thread else { return Ok(NULL) };
    let whole = thread.stack_trace()?.non_null().map_or(&[][..], Object::elements::<Object>);
    let shown = &whole[..whole.len().min(depth as u32 as usize)];
    let trace = Object::list(boot_class("java/lang/StackTraceElement")?, shown, |&it| Ok(it))?;
    let (object, (lock, owner)) = (thread.object.get(), obstacle(&thread));

    let array = |objects: &[Object], is_wanted: bool| {
        Object::list(vm().core().object, if is_wanted { objects } else { &[] }, |&it| Ok(it))
    };
    let monitors = monitor::held_by(&thread, |held| array(held, lists_locks[0]))?;
    let depths = Object::primitives(Kind::Int, &vec![-1; monitors.length() as usize])?;
    let synchronizers = lagotto::raw::without_collection(|| {
        let parked = all_threads().into_iter().filter(|it| it.get().awaited.get().is_null());
        let awaited = parked.map(|it| obstacle(&it.get())).filter(|it| it.1 == object);
        array(&awaited.map(|it| it.0).collect::<Vec<_>>(), lists_locks[1])
    })?;
    let [blocks, waits] = thread.pauses();
    let arguments = words![
        object,
        status_of(&thread),
        lock,
        owner,
        blocks,
        -1i64,
        waits,
        -1i64,
        trace,
        monitors,
        depths,
        synchronizers
    ];
    let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    boot_class("java/lang/management/ThreadInfo")?.construct(descriptor, &arguments)
}

/// The threads that wait for each other in a circle, or null if there are none.
fn deadlocked(counts_synchronizers: bool) -> Fallible<Object> {
    let next = |thread: &Gc<JavaThread>| {
        let counts = status_of(thread) == Status::Blocked as i32
            || counts_synchronizers && thread.awaited.get().is_null();
        JavaThread::of(obstacle(thread).1.non_null().filter(|_| counts)?)
    };
    let mut threads = all_threads();
    let count = threads.len();
    lagotto::raw::with_others_stopped(|| {
        threads.retain(|it| {
            std::iter::successors(next(&it.get()), next).take(count).any(|later| later == it.get())
        });
    });
    if threads.is_empty() {
        return Ok(NULL);
    }
    Object::list(boot_class("java/lang/Thread")?, threads, |it| Ok(it.get().object.get()))
}

pub fn find(name: &str) -> Option<Native> {
    match name {
        "getThreads" => super::threads::find("Thread", name),
        "getThreadInfo1" => native(|Present(ids), depth, Present(infos)| {
            ids.elements::<i64>().iter().enumerate().try_for_each(|(index, &id)| {
                thread_info(thread_with(id), depth, [false; 2])
                    .map(|it| infos.set_element(index, it))
            })
        }),
        "dumpThreads0" => native(|ids: Object, monitors: bool, synchronizers: bool, depth| {
            let everyone = || all_threads().iter().map(|it| id_of(&it.get())).collect();
            let ids = ids.non_null().map_or_else(everyone, |it| it.elements().to_vec());
            if monitors {
                monitor::enlist_all();
            }
            let info = |id| thread_info(thread_with(id), depth, [monitors, synchronizers]);
            Object::list(boot_class("java/lang/management/ThreadInfo")?, ids, info)
        }),
        "findMonitorDeadlockedThreads0" => native(|| deadlocked(false)),
        "findDeadlockedThreads0" => native(|| deadlocked(true)),
        "getThreadTotalCpuTime0" | "getThreadUserCpuTime0" => native(cpu_time),
        "getThreadTotalCpuTime1" | "getThreadUserCpuTime1" => {
            native(|Present(ids), Present(times)| {
                let ids = ids.elements().iter().enumerate();
                ids.for_each(|(index, &id)| times.set_element(index, cpu_time(id)));
            })
        }
        "setThreadCpuTimeEnabled0" => {
            native(|is_on: Word| HIDES_CPU_TIME.store(is_on.0 == 0, Relaxed))
        }
        "resetPeakThreadCount0" => native(|| vm().thread_counts.0.reset_peak(all_threads().len())),
        _ => None,
    }
}
