//! Java threads. Each is a system thread that runs on the engine's heap.

mod event;
pub mod monitor;

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use lagotto::raw::{self, Memory, Shape, Tracer};
use lagotto::{Entrance, Field, Gc, Opaque, Rooted, Stage, staged};

pub use self::event::Event;
use crate::class::{Method, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::stack::Position;
use crate::throw::{self, throw};
use crate::value::{Fallible, words};
use crate::vm::vm;

/// Guest code runs on stacks of the engine's own.
const SYSTEM_STACK: usize = 256 << 10;

thread_local! {
    static CURRENT: Cell<Option<Gc<JavaThread>>> = const { Cell::new(None) };
}

/// The values of `Thread.threadStatus`.
#[derive(Clone, Copy)]
pub enum Status {
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    WaitingAWhile = 0x1a1,
    Parked = 0x291,
    ParkedAWhile = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x2,
}

#[derive(Default, Stage)]
pub struct JavaThread {
    pub object: Field<Object>,
    pub scoped_values: Field<Object>,
    /// The exception that native code has not dealt with.
    pub pending: Field<Object>,
    /// The object whose monitor it waits to enter, or waits in.
    pub awaited: Field<Object>,
    /// See [`crate::nodes::reflection`].
    pub caller: Field<usize>,
    pub pins: Pins,
    pub signals: Opaque<Signals>,
}

/// What other threads use to wake this one, or to look at it.
#[derive(Default)]
pub struct Signals {
    pub wake: Event,
    may_go_on: AtomicBool,
    is_notified: AtomicBool,
    tag: AtomicU32,
    /// While it is inside the engine.
    stack: Cell<Option<raw::ThreadStack>>,
    /// The clock of its processor time, or 0.
    clock: Cell<libc::clockid_t>,
    /// How often it has been blocked by a monitor, and how often it has waited.
    pauses: [AtomicUsize; 2],
}

#[derive(Default)]
pub struct Counts {
    started: AtomicUsize,
    peak: AtomicUsize,
}

impl Counts {
    fn note_start(&self, alive: usize) {
        self.started.fetch_add(1, SeqCst);
        self.peak.fetch_max(alive, SeqCst);
    }

    pub fn started(&self) -> usize {
        self.started.load(SeqCst)
    }

    pub fn peak(&self) -> usize {
        self.peak.load(SeqCst)
    }

    pub fn reset_peak(&self, alive: usize) {
        self.peak.store(alive, SeqCst);
    }
}

/// Addresses that keep their objects alive and in place. Only their own thread touches them.
#[derive(Default)]
pub struct Pins {
    /// The objects with a hash that it has locked, each with how often.
    monitors: RefCell<Vec<(usize, u32)>>,
    /// JNI's local references, and the arguments of native calls.
    pub locals: RefCell<Vec<usize>>,
    /// So many of those belong to calls further out, or are the arguments of this one.
    pub floor: Cell<usize>,
}

// SAFETY: staged code sees nothing of it, and each word is traced.
unsafe impl Stage for Pins {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        let monitors = self.monitors.get_mut().iter().map(|it| &it.0);
        monitors.chain(&*self.locals.get_mut()).for_each(|&word| tracer.heap.maybe(word));
    }
}

impl Pins {
    #[inline]
    pub fn push(&self, address: usize) {
        self.locals.borrow_mut().push(address);
        self.note_change();
    }

    pub fn release(&self, address: usize) {
        let (mut locals, floor) = (self.locals.borrow_mut(), self.floor.get());
        if let Some(index) = locals.iter().skip(floor).rposition(|&it| it == address) {
            locals.remove(floor + index);
        }
    }

    /// Comes after adding one.
    #[inline(always)]
    fn note_change(&self) {
        raw::note_stores(std::ptr::from_ref(self).cast(), 1);
    }
}

#[staged]
impl JavaThread {
    #[inline(always)]
    pub fn current() -> Gc<JavaThread> {
        let address = raw::thread_word(0);
        assert!(lagotto::in_compiled_code() || address != 0, "Java code runs on a Java thread");
        // SAFETY: the word is the address of a pinned `JavaThread`.
        unsafe { raw::reinterpret(address) }
    }

    /// See [`monitor::tag`].
    #[inline(always)]
    fn current_tag() -> u32 {
        raw::thread_word(1) as u32
    }
}

impl JavaThread {
    fn make_current(&self) {
        self.signals.0.tag.store(monitor::tag(), SeqCst);
        // SAFETY: every `JavaThread` is an object of the heap.
        CURRENT.set(Some(unsafe { raw::reinterpret(self) }));
        JavaThread::resume(|| {});
    }

    /// Runs `work` for native code, whose thread may have left the engine since it last called.
    pub fn resume<R>(work: impl FnOnce() -> R) -> R {
        if let Some(thread) = CURRENT.get() {
            raw::set_thread_words([
                thread.address() as u64,
                thread.signals.0.tag.load(SeqCst).into(),
            ]);
        }
        work()
    }

    fn with_tag(tag: u32) -> Option<Gc<JavaThread>> {
        let threads = vm().threads.entries().into_iter();
        threads.map(|it| it.1).find(|it| it.signals.0.tag.load(SeqCst) == tag)
    }

    pub fn try_current() -> Option<Gc<JavaThread>> {
        CURRENT.get()
    }

    /// `object` must be a `Thread`. It has none until it is started.
    pub fn of(object: Object) -> Option<Gc<JavaThread>> {
        // SAFETY: a thread's record is a `JavaThread`.
        unsafe { object.record() }
    }

    fn register() -> Gc<JavaThread> {
        let thread = Gc::pinned(JavaThread::default());
        vm().thread_counts.0.note_start(vm().threads.len() + 1);
        vm().threads.fill(thread.address(), thread)
    }

    /// Makes the calling system thread a Java thread, as yet with no `Thread`.
    pub fn attach() -> Gc<JavaThread> {
        JavaThread::register().make_current();
        JavaThread::current()
    }

    /// Gives the current thread its `Thread`.
    pub fn introduce(group: Object, name: &str, is_daemon: bool) -> Fallible {
        let class = boot_class("java/lang/Thread")?;
        let object = class.instantiate()?;
        JavaThread::current().bind(object);
        // The constructor takes the priority from the current thread.
        class.declared_field("priority").inspect(|it| it.set(object, words![5][0]));
        let constructor =
            class.known_method("<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
        constructor.call(&words![object, group, strings::new(name)?])?;
        JavaThread::current().particulars().set("daemon", is_daemon);
        JavaThread::current().set_status(Status::Runnable);
        // The library adds the first thread itself.
        if vm().can_throw() && !vm().jdk().release.threads_have_holders() {
            group.call("add", "(Ljava/lang/Thread;)V", &words![object])?;
        }
        Ok(())
    }

    fn bind(&self, object: Object) {
        // SAFETY: as in `of`, and every `JavaThread` is an object of the heap.
        let this: Gc<JavaThread> = unsafe { object.set_record(raw::reinterpret(self)) };
        self.object.set(object);
        object.set("eetop", this.address() as i64);
    }

    pub fn start(object: Object) -> Fallible {
        let thread = JavaThread::register();
        thread.bind(object);
        thread.set_status(Status::Runnable);
        let address = thread.address();
        let started = spawn(&thread.name(), move || {
            vm().threads.get(&address).expect("it is registered").make_current();
            let thread = JavaThread::current();
            thread.run(|| thread.object.get().call("run", "()V", &[]).map(drop)).map(drop)
        });
        if started.is_err() {
            thread.terminate();
            throw!(
                OutOfMemoryError,
                "unable to create native thread: possibly out of memory or process/resource limits reached"
            );
        }
        Ok(())
    }

    /// Runs the whole life of the current thread, and says whether that threw no exception.
    pub fn run(&self, body: impl FnOnce() -> Fallible) -> Fallible<bool> {
        self.signals.0.stack.set(Some(raw::ThreadStack::current()));
        // SAFETY: it asks about the calling thread, and writes one id.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), self.signals.0.clock.as_ptr()) };
        scopeguard::defer!(self.signals.0.stack.set(None));
        let uncaught = body().err().map(throw::catch).transpose()?;
        let object = self.object.get();
        if let Some(exception) = uncaught
            && let Err(thrown) = object.call("dispatchUncaughtException", "", &words![exception])
        {
            let (class, name) = (throw::catch(thrown)?.class().java_name(), self.name());
            eprintln!(
                "\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\""
            );
        }
        if let Err(thrown) =
            boot_class("java/lang/Thread")?.known_method("exit", "()V").call(&words![object])
        {
            throw::catch(thrown)?;
        }
        self.terminate();
        Ok(uncaught.is_none())
    }

    fn terminate(&self) {
        let object = self.object.get();
        monitor::enter_listed(object);
        self.set_status(Status::Terminated);
        object.set("eetop", 0i64);
        _ = monitor::notify(object, usize::MAX);
        _ = monitor::exit_listed(object);
        if JavaThread::current().object.get() == object {
            monitor::release_all();
        }
        vm().threads.remove(&(std::ptr::from_ref(self) as usize));
        vm().a_thread_has_ended.0.set();
    }

    /// Makes the calling system thread no Java thread any more.
    pub fn detach() {
        CURRENT.set(None);
    }

    pub fn name(&self) -> String {
        let name = self.object.get().non_null().and_then(|it| it.get::<Object>("name").non_null());
        name.map(strings::text).unwrap_or_default()
    }

    /// The object that has the thread's status, priority and daemon flag.
    pub fn particulars(&self) -> Object {
        let object = self.object.get();
        if object.is_null() || !vm().jdk().release.threads_have_holders() {
            object
        } else {
            object.get("holder")
        }
    }

    /// A thread stays registered for a moment after `join` has returned.
    pub fn is_alive(&self) -> bool {
        self.object.get().non_null().is_some_and(|it| it.get::<i64>("eetop") != 0)
    }

    pub fn is_daemon(&self) -> bool {
        self.particulars().non_null().is_none_or(|it| it.get("daemon"))
    }

    pub fn pauses(&self) -> [i64; 2] {
        self.signals.0.pauses.each_ref().map(|it| it.load(SeqCst) as i64)
    }

    pub fn set_status(&self, status: Status) {
        match status {
            Status::Runnable | Status::Terminated => self.awaited.set(NULL),
            Status::Blocked => _ = self.signals.0.pauses[0].fetch_add(1, SeqCst),
            _ => _ = self.signals.0.pauses[1].fetch_add(1, SeqCst),
        }
        self.particulars().non_null().inspect(|it| it.set("threadStatus", status as i32));
    }

    /// In nanoseconds.
    pub fn cpu_time(&self) -> Option<i64> {
        let (clock, mut time) = (self.signals.0.clock.get(), libc::timespec::default());
        // SAFETY: it writes one time, and fails for a thread that has ended.
        (clock != 0 && unsafe { libc::clock_gettime(clock, &mut time) } == 0)
            .then(|| time.tv_sec * 1_000_000_000 + time.tv_nsec)
    }

    fn is_interrupted(&self) -> bool {
        self.object.get().get("interrupted")
    }

    fn check_interrupt(&self, message: Option<&str>) -> Fallible {
        if !self.is_interrupted() {
            return Ok(());
        }
        self.object.get().set("interrupted", false);
        Err(throw::new("java/lang/InterruptedException", message))
    }

    /// Waits until `is_over`, the thread is interrupted or the time is up.
    fn block(&self, status: Status, timeout: Option<Duration>, is_over: impl Fn() -> bool) {
        let deadline = timeout.and_then(|it| Instant::now().checked_add(it));
        self.set_status(status);
        while !is_over() && !self.is_interrupted() && self.signals.0.wake.wait(deadline) {}
        self.set_status(Status::Runnable);
    }

    pub fn sleep(&self, time: Duration) -> Fallible {
        self.block(Status::Sleeping, Some(time), || false);
        self.check_interrupt(Some("sleep interrupted"))
    }

    pub fn park(&self, timeout: Option<Duration>) {
        let status = if timeout.is_some() { Status::ParkedAWhile } else { Status::Parked };
        self.block(status, timeout, || self.signals.0.may_go_on.swap(false, SeqCst));
    }

    pub fn unpark(&self) {
        self.signals.0.may_go_on.store(true, SeqCst);
        self.signals.0.wake.set();
    }

    /// Its frames, if it is running. Their methods are rooted, since they may end once it runs on.
    pub fn frames(&self) -> Option<Vec<(Rooted<Gc<Method>>, Position)>> {
        raw::with_others_stopped(|| {
            let mut frames = Vec::new();
            let visit = |frame: lagotto::StackFrame| {
                frames.extend(Position::of(&frame).map(|it| (Rooted::new(it.method()), it)));
                std::ops::ControlFlow::<()>::Continue(())
            };
            // SAFETY: the thread clears it before it leaves the engine, and is stopped.
            unsafe { self.signals.0.stack.get()?.walk(visit) };
            Some(frames)
        })
    }

    /// An array of `StackTraceElement`, or null if the thread is not running.
    pub fn stack_trace(&self) -> Fallible<Object> {
        let Some(frames) = self.frames() else { return Ok(NULL) };
        let shown = frames.iter().map(|it| it.1).filter(|it| !it.method().traits().is_hidden);
        crate::stack::elements(&shown.collect::<Vec<_>>())
    }
}

/// Starts a system thread in the engine. Any error that is not an exception ends the program.
pub fn spawn(name: &str, body: impl FnOnce() -> Fallible + Send + 'static) -> std::io::Result<()> {
    let entrance = Entrance::current();
    // A thread that ends has no use for the news that the heap is full.
    let body = || body().map(|()| raw::forget_exhaustion());
    let run = move || {
        let body = std::panic::AssertUnwindSafe(|| entrance.enter(body));
        match std::panic::catch_unwind(body) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => vm().end(error),
            // As a panic of the main thread would.
            Err(_) => vm().end(lagotto::Error::Exit(101)),
        }
    };
    std::thread::Builder::new()
        .name(name.replace('\0', ""))
        .stack_size(SYSTEM_STACK)
        .spawn(run)
        .map(drop)
}
