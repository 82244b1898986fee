//! Deoptimization: from a compiled frame back to the interpreter.
//!
//! The frame's state is read, its virtual objects are allocated, and its guest frames are rebuilt
//! on the native stack. The template interpreter then finishes each staged function that was under
//! way, innermost first. The state is exact, so no effect is lost or repeated.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lagotto_heap::Roots;
use lagotto_ir::Cause;
use lagotto_ir::machine::{Exit, Link, Snapshot, Status, Word};
use lagotto_stage::{Register, Template};
use smallvec::SmallVec;

use super::{Code, Jit, Known, Point, Target};
use crate::thread::{RecordKind, Thread, with_words};

/// What a held frame adds to [`Status::leave`].
const HELD: u32 = 2;

/// A segment of this size is taken when finishing a deep tree runs the stack low.
const RESUME_STACK: usize = 1 << 20;

/// A state with its objects allocated.
pub struct Rebuilt {
    /// Outermost first.
    frames: Vec<GuestFrame>,
    roots: Roots,
}

struct GuestFrame {
    function: usize,
    words: Vec<u64>,
    /// Outermost first.
    activations: Vec<Activation>,
}

struct Activation {
    template: Arc<Template>,
    position: usize,
    registers: Vec<(Register, Content)>,
}

#[derive(Clone, Copy)]
enum Content {
    Word(u64),
    Frame,
    /// Of the call that the compiled frame is in.
    Result(usize),
}

/// A compiled frame that will leave by this state, not its own, when its call returns.
pub struct Held {
    frame_pointer: usize,
    state: Rebuilt,
}

fn read_slot(frame_pointer: usize) -> impl Fn(isize) -> u64 {
    // SAFETY: code asks only for the slots of its own frame, which is on the stack.
    move |offset| unsafe { *(frame_pointer.wrapping_add_signed(offset) as *const u64) }
}

/// Allocates the virtual objects, and gives their addresses.
fn materialize(thread: &Thread, snapshot: &Snapshot, roots: &Roots) -> Vec<u64> {
    // Until they are filled in, the objects are not fit to be traced.
    thread.mutator.without_collection(|| {
        let allocate = |header, bytes: u32| {
            thread.mutator.allocate_zeroed(header, bytes as usize).address() as u64
        };
        let objects: Vec<u64> =
            snapshot.objects.iter().map(|it| allocate(it.header, it.bytes)).collect();
        for (&address, object) in objects.iter().zip(&snapshot.objects) {
            roots.push(address as usize);
            for &(offset, width, word) in &object.fields {
                let Content::Word(word) = content(word, &objects) else {
                    unreachable!("a field is older than the call")
                };
                let field = (address + u64::from(offset)) as *mut u8;
                // SAFETY: the field lies inside the new object.
                unsafe {
                    field.copy_from_nonoverlapping(word.to_le_bytes().as_ptr(), width.bytes())
                };
            }
        }
        objects
    })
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
    fn new(thread: &Thread, code: &Code, snapshot: &Snapshot) -> Rebuilt {
        let roots = Roots::new(&thread.runtime.heap);
        let objects = if snapshot.objects.is_empty() {
            Vec::new()
        } else {
            materialize(thread, snapshot, &roots)
        };
        let (mut frames, mut innermost) = (Vec::<GuestFrame>::new(), None);
        for (point, values) in &snapshot.parts {
            let mut values = values.iter();
            let mut resolve = |known: Known| match known {
                Known::Word(word) => Content::Word(word),
                Known::Frame => Content::Frame,
                Known::Value => {
                    content(*values.next().expect("the state has a value for each"), &objects)
                }
            };
            match &code.installed().compiled.points[*point as usize] {
                Point::Activation { template, position, registers } => {
                    let registers = registers
                        .iter()
                        .map(|&(register, known)| (register, resolve(known)))
                        .collect();
                    let activation =
                        Activation { template: template.clone(), position: *position, registers };
                    if let (Some(earlier), Some(frame)) =
                        (innermost.replace(activation), frames.last_mut())
                    {
                        frame.activations.push(earlier);
                    }
                }
                &Point::Frame { function, words: ref set } => {
                    let mut words = vec![0; target(function).frame_words as usize];
                    for &(offset, known) in set {
                        let Content::Word(word) = resolve(known) else {
                            unreachable!("a frame holds only data")
                        };
                        words[offset] = word;
                    }
                    frames.push(GuestFrame {
                        function,
                        words,
                        activations: innermost.take().into_iter().collect(),
                    });
                }
            }
        }
        frames.last_mut().expect("a state has a frame").activations.extend(innermost);
        frames.reverse();
        frames.iter_mut().for_each(|frame| frame.activations.reverse());
        Rebuilt { frames, roots }
    }
}

fn target<'a>(function: usize) -> &'a Target {
    // SAFETY: the function is among the constants of code that is on the stack.
    unsafe { &*(function as *const Target) }
}

type Words = SmallVec<[u64; 32]>;

/// Finishes the frames of a rebuilt state.
struct Resumption<'r> {
    thread: &'r Thread,
    results: &'r [u64],
}

impl Resumption<'_> {
    /// `home` is where the outermost frame already lies, if a loop was compiled from it.
    fn frames(&self, frames: &[GuestFrame], home: Option<*mut u64>) -> Option<Words> {
        let (GuestFrame { function, words, activations }, inner) = frames.split_first()?;
        let finish = |frame: *mut u64| {
            // SAFETY: the frame has the function's number of words.
            unsafe { frame.copy_from_nonoverlapping(words.as_ptr(), words.len()) };
            self.activations(activations, frame, inner)
        };
        match home {
            Some(frame) => finish(frame),
            None => with_words(words.len(), |frame| {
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
            for &(register, content) in live {
                registers[register] = match content {
                    Content::Word(word) => word,
                    Content::Frame => frame as u64,
                    Content::Result(index) => self.results[index],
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
pub unsafe fn deoptimize(status: &Status, exit: u32, frame_pointer: usize, words: *mut u64) {
    // SAFETY: a status is the start of its code.
    let (thread, code) =
        (Thread::current(), unsafe { &*std::ptr::from_ref(status).cast::<Code>() });
    let (exit, snapshot, results) =
        code.installed().compiled.machine.leave(exit, &read_slot(frame_pointer));
    record(thread, code, exit);
    let held =
        thread.held.borrow_mut().extract_if(.., |it| it.frame_pointer == frame_pointer).next();
    if held.is_some() {
        status.leave.fetch_sub(HELD, Ordering::SeqCst);
    }
    let state = held.map_or_else(|| Rebuilt::new(thread, code, &snapshot), |it| it.state);
    drop(snapshot);
    let home = code.entry.and_then(|_| thread.innermost_frame()).map(|(_, frame)| frame);
    let returned = Resumption { thread, results: &results }
        .frames(&state.frames, home)
        .expect("a state has a frame");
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
            let what =
                if reason.cause == Cause::Speculation { "a hoisted guard" } else { "a guard" };
            runtime.trace(
                "deopt",
                format_args!("{code}: {what} of {staged} ({file}:{line}) failed in {guest}"),
            );
            code.function().tier.lock().failures.insert((site.key, reason.cause));
            runtime.jit.invalidate(thread, code, "a guard failed");
        }
    }
}

/// A machine frame that is in a call, seen as the guest frames it stands for.
pub struct CompiledFrame {
    code: Arc<Code>,
    frame_pointer: usize,
    snapshot: Snapshot,
    /// Its state, if that has been read but need not be held.
    seen: std::cell::OnceCell<Rebuilt>,
}

impl Jit {
    /// # Safety
    /// The generated frames that `link` describes are all in calls.
    pub unsafe fn frames(&self, link: &Link) -> impl Iterator<Item = CompiledFrame> {
        // SAFETY: the caller's promise.
        unsafe { self.compiler().frames(link) }.into_iter().filter_map(|frame| {
            let (code, frame_pointer) = (self.code_at(frame.return_address)?, frame.frame_pointer);
            let snapshot = code
                .installed()
                .compiled
                .machine
                .inspect(frame.return_address, &read_slot(frame_pointer))?;
            Some(CompiledFrame { code, frame_pointer, snapshot, seen: Default::default() })
        })
    }
}

impl CompiledFrame {
    pub fn is_loop(&self) -> bool {
        self.code.entry.is_some()
    }

    /// Innermost first.
    pub fn functions(&self) -> impl Iterator<Item = &Target> {
        let points = &self.code.installed().compiled.points;
        self.snapshot.parts.iter().filter_map(|&(point, _)| match points[point as usize] {
            Point::Frame { function, .. } => Some(target(function)),
            Point::Activation { .. } => None,
        })
    }

    pub fn read(&self, index: usize, range: Range<usize>) -> Vec<u64> {
        let words =
            |state: &Rebuilt| state.frames[state.frames.len() - 1 - index].words[range].to_vec();
        let thread = Thread::current();
        // An object that the walker sees must be the one that the frame goes on with.
        if self.snapshot.objects.is_empty() && !self.is_held(thread) {
            return words(
                self.seen.get_or_init(|| Rebuilt::new(thread, &self.code, &self.snapshot)),
            );
        }
        self.with_held(thread, |state| words(state))
    }

    pub fn write(&self, index: usize, offset: usize, words: &[u64]) {
        self.with_held(Thread::current(), |Rebuilt { frames, roots }| {
            words.iter().for_each(|&word| roots.push(word as usize));
            let position = frames.len() - 1 - index;
            frames[position].words[offset..][..words.len()].copy_from_slice(words);
        });
    }

    fn is_held(&self, thread: &Thread) -> bool {
        thread.held.borrow().iter().any(|it| it.frame_pointer == self.frame_pointer)
    }

    fn with_held<R>(&self, thread: &Thread, access: impl FnOnce(&mut Rebuilt) -> R) -> R {
        if !self.is_held(thread) {
            let state = Rebuilt::new(thread, &self.code, &self.snapshot);
            thread.held.borrow_mut().push(Held { frame_pointer: self.frame_pointer, state });
            self.code.status.leave.fetch_add(HELD, Ordering::SeqCst);
        }
        let mut held = thread.held.borrow_mut();
        access(
            &mut held
                .iter_mut()
                .rfind(|it| it.frame_pointer == self.frame_pointer)
                .expect("it is held")
                .state,
        )
    }
}
