//! Deoptimization: from a compiled frame back to the interpreter.
//!
//! The frame's state is read, its virtual objects are allocated, and its guest frames are rebuilt
//! on the native stack. The template interpreter then finishes each staged function that was under
//! way, innermost first. The state is exact, so no effect is lost or repeated.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lagotto_heap::Roots;
use lagotto_ir::Cause;
use lagotto_ir::machine::{
    Exit, Link, MachineFrame, ObjectSnapshot, Points, Snapshot, Status, Word,
};
use lagotto_stage::{Memory, Register, Shape, Stage, Template, Tracer};
use smallvec::SmallVec;

use super::{Code, Jit, Known, Point, Target};
use crate::memory::note_store;
use crate::thread::{RecordKind, Thread, with_words};
use crate::{Gc, scrub_stack};

/// What a held frame adds to [`Status::leave`].
const HELD: u32 = 2;

/// A segment of this size is taken when finishing a deep tree runs the stack low.
const RESUME_STACK: usize = 1 << 20;

/// A state with its objects allocated.
///
/// It is a heap object because the guest runs while it is in use, and may suspend a coroutine for
/// good. Memory or roots that the native stack owned would then never be freed.
#[derive(Default)]
struct Rebuilt {
    /// Outermost first.
    frames: RefCell<Vec<GuestFrame>>,
    /// Where the outermost frame already lies, if only a part of it was compiled.
    home: Cell<Option<*mut u64>>,
}

/// Words and registers are given up once they are on the stack, so that their objects can die.
struct GuestFrame {
    function: usize,
    words: RefCell<Vec<u64>>,
    /// Outermost first.
    activations: Vec<Activation>,
}

struct Activation {
    template: Arc<Template>,
    position: usize,
    registers: RefCell<Vec<(Register, Content)>>,
}

#[derive(Clone, Copy)]
enum Content {
    Word(u64),
    Frame,
    /// Of the call that the compiled frame is in.
    Result(usize),
}

// SAFETY: staged code sees nothing of it, and each word that may be a reference is traced.
unsafe impl Stage for Rebuilt {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: the world is stopped, and no mutable borrow spans a safepoint.
        for frame in unsafe { &*self.frames.as_ptr() } {
            tracer.heap.maybe(frame.function);
            frame.words.borrow().iter().for_each(|&word| tracer.heap.maybe(word as usize));
            for activation in &frame.activations {
                for &(_, content) in activation.registers.borrow().iter() {
                    if let Content::Word(word) = content {
                        tracer.heap.maybe(word as usize);
                    }
                }
            }
        }
    }
}

/// A compiled frame that will leave by this state, not its own, when its call returns.
pub struct Held {
    frame_pointer: usize,
    /// The saved link of the call from Rust that the frame runs under.
    entered_at: *const Link,
    code: Arc<Code>,
    state: Gc<Rebuilt>,
    /// None while its coroutine is suspended, and traces the state itself.
    roots: Option<Roots>,
}

impl Held {
    /// Makes the code's frames leave after their calls, as this one is about to run.
    pub fn activate(&mut self, thread: &Thread) {
        self.roots.insert(Roots::new(&thread.runtime.heap)).push(self.state.address());
        self.code.status.leave.fetch_add(HELD, Ordering::SeqCst);
    }

    pub fn deactivate(&mut self) {
        if self.roots.take().is_some() {
            self.code.status.leave.fetch_sub(HELD, Ordering::SeqCst);
        }
    }

    pub fn trace(&mut self, tracer: &mut Tracer) {
        self.state.trace(tracer);
    }

    pub(super) fn was_entered_at(&self, saved: &Link) -> bool {
        std::ptr::eq(self.entered_at, saved)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.deactivate();
    }
}

fn read_slot(frame_pointer: usize) -> impl Fn(isize) -> u64 {
    // SAFETY: code asks only for the slots of its own frame, which is on the stack.
    move |offset| unsafe { *(frame_pointer.wrapping_add_signed(offset) as *const u64) }
}

/// Allocates the virtual objects, and gives their addresses.
fn materialize(thread: &Thread, snapshot: &Snapshot) -> Vec<u64> {
    // Until they are filled in, the objects are not fit to be traced.
    thread.mutator.without_collection(|| {
        let allocate = |it: &ObjectSnapshot| {
            thread.mutator.allocate_zeroed(it.header, it.bytes as usize).address() as u64
        };
        let objects: Vec<u64> =
            snapshot.objects.iter().map(|it| shared(it).unwrap_or_else(|| allocate(it))).collect();
        let made = objects.iter().zip(&snapshot.objects).filter(|it| shared(it.1).is_none());
        for (&address, object) in made {
            for &(offset, width, word) in &object.fields {
                let Content::Word(word) = content(word, &objects) else {
                    unreachable!("a field is older than the call")
                };
                let field = address.wrapping_add_signed(offset.into()) as *mut u8;
                // SAFETY: the field lies inside the new object.
                unsafe {
                    field.copy_from_nonoverlapping(word.to_le_bytes().as_ptr(), width.bytes())
                };
            }
        }
        objects
    })
}

/// The object of its table that stands for this one.
fn shared(object: &ObjectSnapshot) -> Option<u64> {
    let table = object.table?;
    let slot = match object.fields.iter().find(|field| field.0 == table.key.0) {
        Some(&(_, _, Word::Known(key))) => table.slot(key),
        _ => table.slot(0),
    };
    // SAFETY: the code's constants keep the list.
    Some(unsafe { *(slot? as *const u64) })
}

fn content(word: Word, objects: &[u64]) -> Content {
    match word {
        Word::Known(word) => Content::Word(word),
        Word::Virtual { object, offset } => {
            Content::Word(objects[object as usize].wrapping_add_signed(offset.into()))
        }
        Word::Result(index) => Content::Result(index as usize),
    }
}

impl Rebuilt {
    /// What the snapshot's words refer to is kept by the compiled frame, which is still there.
    fn new(thread: &Thread, code: &Code, snapshot: &Snapshot) -> Gc<Rebuilt> {
        // First, since it may collect, and nothing keeps the objects until it has them.
        let rebuilt = Gc::pinned(Rebuilt::default());
        let objects = materialize(thread, snapshot);
        let (mut frames, mut activations) = (Vec::<GuestFrame>::new(), Vec::new());
        let points = &code.installed().compiled.points;
        for (point, values) in &snapshot.parts {
            let mut values = values.iter();
            let mut resolve = |known: Known| match known {
                Known::Word(word) => Content::Word(word),
                Known::Frame => Content::Frame,
                Known::Value => {
                    content(*values.next().expect("the state has a value for each"), &objects)
                }
            };
            for point in
                std::iter::successors(Some(&points[*point as usize]), |it| it.caller(points))
            {
                match point {
                    Point::Activation { template, position, registers, .. } => {
                        let registers =
                            registers.iter().map(|&(register, known)| (register, resolve(known)));
                        let (template, registers) =
                            (template.clone(), RefCell::new(registers.collect()));
                        activations.push(Activation { template, position: *position, registers });
                    }
                    &Point::Frame { function, is_at_home, words: ref set } => {
                        let home = is_at_home.then(|| match resolve(Known::Value) {
                            Content::Word(home) => home,
                            _ => unreachable!("a frame's home is older than the code's run"),
                        });
                        let mut words = unchanged(home, 0..target(function).frame_words as usize);
                        for &(offset, known) in set {
                            let Content::Word(word) = resolve(known) else {
                                unreachable!("a frame holds only data")
                            };
                            words[offset] = word;
                        }
                        frames.push(GuestFrame {
                            function,
                            words: words.into(),
                            activations: std::mem::take(&mut activations),
                        });
                    }
                }
            }
        }
        frames.reverse();
        frames.iter_mut().for_each(|frame| frame.activations.reverse());
        rebuilt.frames.replace(frames);
        note_store(&*rebuilt);
        rebuilt
    }

    /// Fills in the results of the call that the compiled frame was in.
    fn receive(&self, results: &[u64]) {
        for activation in self.frames.borrow().iter().flat_map(|it| &it.activations) {
            for (_, content) in activation.registers.borrow_mut().iter_mut() {
                if let Content::Result(index) = *content {
                    *content = Content::Word(results[index]);
                }
            }
        }
        note_store(self);
    }
}

/// What a frame holds where its state says nothing.
fn unchanged(home: Option<u64>, range: Range<usize>) -> Vec<u64> {
    // SAFETY: the home is an interpreted frame that waits for the compiled one, and has the range.
    let read = |index| home.map_or(0, |home| unsafe { *(home as *const u64).add(index) });
    range.map(read).collect()
}

fn target<'a>(function: usize) -> &'a Target {
    // SAFETY: the function is among the constants of code that is on the stack.
    unsafe { &*(function as *const Target) }
}

type Words = SmallVec<u64, 32>;

/// Finishes the frames of a rebuilt state.
struct Resumption<'r> {
    thread: &'r Thread,
}

impl Resumption<'_> {
    #[inline(never)]
    fn frames(&self, frames: &[GuestFrame], home: Option<*mut u64>) -> Option<Words> {
        let (GuestFrame { function, words, activations }, inner) = frames.split_first()?;
        let count = target(*function).frame_words as usize;
        let finish = |frame: *mut u64| {
            // SAFETY: the frame has the function's number of words.
            unsafe { frame.copy_from_nonoverlapping(words.take().as_ptr(), count) };
            self.activations(activations, frame, inner)
        };
        match home {
            Some(frame) => finish(frame),
            None => with_words(count, |frame| {
                let (function, frame) = (target(*function), frame.as_mut_ptr());
                self.thread
                    .with_record(RecordKind::Interpreted { function, frame }, || finish(frame))
            }),
        }
    }

    fn activations(
        &self,
        activations: &[Activation],
        frame: *mut u64,
        inner: &[GuestFrame],
    ) -> Option<Words> {
        let Some((Activation { template, position, registers: live }, rest)) =
            activations.split_first()
        else {
            return self.frames(inner, None);
        };
        if self.thread.mutator.stack_is_low() {
            return self
                .thread
                .mutator
                .with_stack(RESUME_STACK, || self.activations(activations, frame, inner));
        }
        let returned = self.activations(rest, frame, inner);
        with_words(template.splits.len(), |registers| {
            for (register, content) in live.take() {
                registers[register] = match content {
                    Content::Word(word) => word,
                    Content::Frame => frame as u64,
                    Content::Result(_) => unreachable!("the call has returned"),
                };
            }
            if let Some(returned) = returned {
                registers[template.code[position - 1].outputs()].copy_from_slice(&returned);
            }
            // SAFETY: the state gave every live register, and the registers are on the stack.
            Some(unsafe { template.resume(*position, registers) })
        })
    }
}

/// See [`lagotto_ir::machine::Hooks::deoptimize`].
pub unsafe fn deoptimize(status: &Status, exit: u32, frame_pointer: usize) -> usize {
    // SAFETY: a status is the start of its code.
    let (thread, code) =
        (Thread::current(), unsafe { &*std::ptr::from_ref(status).cast::<Code>() });
    let (exit, snapshot, results) =
        code.installed().compiled.machine.leave(exit, &read_slot(frame_pointer));
    record(thread, code, exit);
    let held =
        thread.held.borrow_mut().extract_if(.., |it| it.frame_pointer == frame_pointer).next();
    // The compiled frame keeps what the results refer to.
    let state = held.map_or_else(|| Rebuilt::new(thread, code, &snapshot), |it| it.state);
    state.receive(&results);
    state.home.set(code.part.and_then(|_| thread.innermost_frame()).map(|(_, frame)| frame));
    state.address()
}

/// See [`lagotto_ir::machine::Hooks::resume`].
pub unsafe fn resume(state: usize, words: *mut u64) {
    // SAFETY: `deoptimize` has just given the address, and no safepoint has passed.
    let state = unsafe { Gc::<Rebuilt>::from_address(state) };
    scrub_stack();
    let returned = Resumption { thread: Thread::current() }
        .frames(&state.frames.borrow(), state.home.get())
        .expect("a state has a frame");
    // This frees the memory now, and keeps the state alive until here.
    state.frames.take();
    // SAFETY: generated code gives room for its function's results.
    unsafe { words.copy_from_nonoverlapping(returned.as_ptr(), returned.len()) };
}

fn record(thread: &Thread, code: &Code, exit: Exit) {
    let runtime = &thread.runtime;
    runtime.statistics.lock().deopts += 1;
    match exit {
        Exit::Stress => thread.restart_stress_countdown(),
        Exit::Requested => runtime.trace("deopt", format_args!("{code}: on request")),
        Exit::Failed(reason) => {
            let site = &code.installed().compiled.sites[reason.site as usize];
            let (staged, line) = (&site.template.function, site.template.lines[site.position]);
            let (guest, file) = (&target(site.function).name, staged.file);
            let what = if reason.cause == Cause::Uncommon { "a guard" } else { "a hoisted guard" };
            runtime.trace(
                "deopt",
                format_args!("{code}: {what} of {staged} ({file}:{line}) failed in {guest}"),
            );
            if code.is_valid() && !(site.is_hopeless && reason.cause == Cause::Uncommon) {
                let key = (site.key, reason.cause);
                *code.function().history.lock().failures.entry(key).or_default() += 1;
                runtime.jit.invalidate(thread, code, "a guard failed");
            }
        }
    }
}

/// A machine frame that is in a call, seen as the guest frames it stands for.
pub struct CompiledFrame {
    code: Arc<Code>,
    frame_pointer: usize,
    return_address: usize,
    entered_at: *const Link,
    points: Points,
    snapshot: OnceCell<Snapshot>,
}

impl Jit {
    /// `entered_at` is the link that was saved when Rust called the outermost of the frames.
    ///
    /// # Safety
    /// The generated frames that `link` describes are all in calls.
    pub unsafe fn frames(
        &self,
        link: &Link,
        entered_at: *const Link,
    ) -> impl Iterator<Item = CompiledFrame> {
        // SAFETY: the caller's promise.
        unsafe { self.compiler().frames(link) }.filter_map(move |frame| {
            let MachineFrame { frame_pointer, return_address } = frame;
            let code = self.code_at(return_address)?;
            let points = code.installed().compiled.machine.points(return_address)?;
            Some(CompiledFrame {
                code,
                frame_pointer,
                return_address,
                entered_at,
                points,
                snapshot: OnceCell::new(),
            })
        })
    }
}

impl CompiledFrame {
    pub fn is_part(&self) -> bool {
        self.code.part.is_some()
    }

    /// Innermost first.
    pub fn functions(&self) -> impl Iterator<Item = &Target> {
        let points = &self.code.installed().compiled.points;
        self.points.iter().filter_map(|&point| match points[point as usize] {
            Point::Frame { function, .. } => Some(target(function)),
            Point::Activation { .. } => None,
        })
    }

    fn snapshot(&self) -> &Snapshot {
        self.snapshot.get_or_init(|| {
            let (machine, frame) =
                (&self.code.installed().compiled.machine, read_slot(self.frame_pointer));
            machine.inspect(self.return_address, &frame).expect("the call has a state")
        })
    }

    /// A word that is the same whenever the frame is in this call, as a position mostly is.
    pub fn constant(&self, index: usize, offset: usize) -> Option<u64> {
        let points = &self.code.installed().compiled.points;
        let mut frames = self.points.iter().filter_map(|&point| match &points[point as usize] {
            Point::Frame { words, .. } => Some(words),
            Point::Activation { .. } => None,
        });
        let &(_, Known::Word(word)) = frames.nth(index)?.iter().find(|it| it.0 == offset)? else {
            return None;
        };
        self.held_state().is_none().then_some(word)
    }

    pub fn read(&self, index: usize, range: Range<usize>) -> Vec<u64> {
        if self.held_state().is_none()
            && let Some(words) = self.read_snapshot(index, range.clone())
        {
            return words;
        }
        // An object that the walker sees must be the one that the frame goes on with.
        let state = self.hold();
        let frames = state.frames.borrow();
        frames[frames.len() - 1 - index].words.borrow()[range].to_vec()
    }

    /// `None` if a word refers to an object that has not been allocated.
    fn read_snapshot(&self, index: usize, range: Range<usize>) -> Option<Vec<u64>> {
        let points = &self.code.installed().compiled.points;
        let mut frames = self.snapshot().parts.iter().filter_map(|(point, values)| {
            let Point::Frame { words, is_at_home, .. } = &points[*point as usize] else {
                return None;
            };
            Some((words, *is_at_home, values.iter()))
        });
        let (set, is_at_home, mut values) = frames.nth(index)?;
        let home = match is_at_home.then(|| values.next()).flatten() {
            Some(&Word::Known(home)) => Some(home),
            _ => None,
        };
        let mut words = unchanged(home, range.clone());
        for &(offset, known) in set {
            let word = match known {
                Known::Word(word) => Word::Known(word),
                Known::Value => *values.next()?,
                Known::Frame => unreachable!("a frame holds only data"),
            };
            if range.contains(&offset) {
                let Word::Known(word) = word else { return None };
                words[offset - range.start] = word;
            }
        }
        Some(words)
    }

    /// `words` must be where the collector finds them.
    pub fn write(&self, index: usize, offset: usize, words: &[u64]) {
        let state = self.hold();
        let frames = state.frames.borrow();
        frames[frames.len() - 1 - index].words.borrow_mut()[offset..][..words.len()]
            .copy_from_slice(words);
        note_store(&*state);
    }

    fn held_state(&self) -> Option<Gc<Rebuilt>> {
        let held = Thread::current().held.borrow();
        held.iter().rfind(|it| it.frame_pointer == self.frame_pointer).map(|it| it.state)
    }

    fn hold(&self) -> Gc<Rebuilt> {
        self.held_state().unwrap_or_else(|| {
            let (thread, &CompiledFrame { frame_pointer, entered_at, .. }) =
                (Thread::current(), self);
            let (code, state) =
                (self.code.clone(), Rebuilt::new(thread, &self.code, self.snapshot()));
            let mut held = Held { frame_pointer, entered_at, code, state, roots: None };
            held.activate(thread);
            thread.held.borrow_mut().push(held);
            state
        })
    }
}
