//! Guest functions, and the way into them from Rust.

use std::marker::PhantomData;
use std::mem::{MaybeUninit, offset_of};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};

use lagotto_ir::Signature;
use lagotto_macros::{Stage, staged};
use lagotto_stage::{Callee, Memory, Shape, Stage, Tracer, callee};
use parking_lot::Mutex;

use crate::count::Counter;
use crate::gc::header;
use crate::jit::{Code, History};
use crate::splitting::Lineage;
use crate::thread::{RecordKind, Thread, on_larger_stack, with_words};
use crate::{Arena, Arguments, Array, Assumption, Frame, Gc, Layout, Thrown, Unit, throw};

/// The interpreter's calls are quickest for frames of up to so many words.
const SMALL_FRAME: usize = 48;
const LARGE_FRAME: usize = 160;

const CAN_BE_SHARED: usize = offset_of!(Target, lineage.can_be_shared);

/// A language's value: one word, or a `#[repr(u64)]` enum whose payloads are one word each.
pub trait GuestValue: Stage + Copy + 'static {
    /// What a parameter holds when the call gave it no argument.
    const MISSING: Self;

    #[doc(hidden)]
    fn to_words(self) -> [u64; 2] {
        const {
            assert!(
                Self::IS_WORDS && Self::WORDS <= 2,
                "a guest value is one word, or a `#[repr(u64)]` enum of them"
            )
        };
        let mut words = [0; 2];
        // SAFETY: there is room for the words.
        unsafe { self.write(words.as_mut_ptr()) };
        words
    }
}

/// The discriminant of a value that is an enum. One comparison of it can test for several variants.
#[staged]
#[inline(always)]
pub fn tag_of<V: GuestValue>(value: V) -> u64 {
    first_word(value)
}

#[staged]
#[intrinsic(FirstWord)]
#[inline(always)]
fn first_word<V: GuestValue>(value: V) -> u64 {
    const { assert!(V::IS_WORDS && V::WORDS > 0) };
    // SAFETY: the value is its words.
    unsafe { std::mem::transmute_copy(&value) }
}

/// The top of a function's tree.
#[staged]
pub trait Root<V> {
    fn execute(&self, frame: Frame) -> Result<V, Thrown>;
}

#[staged]
#[inline(always)]
fn run_root<V>(root: &dyn Root<V>, frame: Frame) -> Result<V, Thrown> {
    if let Some(counter) = Counter::of_quick_code()
        && counter.tick()
    {
        counter.promote();
    }
    root.execute(frame)
}

/// A tree with its frame layout, its counters and its code.
#[derive(Stage)]
#[repr(transparent)]
pub struct Function<V>(Target, PhantomData<V>);

/// A function, whatever its language's values are.
#[repr(C)]
pub struct Target {
    /// What compiled callers call; first, because they expect it there.
    pub entry: AtomicUsize,
    /// How many arguments a caller that does not know the function may pass straight to `entry`.
    /// No count matches until that is set, or if surplus arguments arrive in an array.
    pub arity: AtomicU32,
    /// Counts down with calls and loop trips. At or below zero, calls take the slow path.
    pub(crate) countdown: AtomicI32,
    /// The same in quick code, which asks for better when it runs out.
    pub(crate) quick_countdown: AtomicI32,
    /// So many nodes, without those of its callees, its graph has been seen to have at least.
    pub own_size: AtomicU32,
    /// How many nodes its fully optimized code began as, with those of its callees.
    pub compiled_size: AtomicU32,
    /// What one compilation leaves for the next.
    pub compiler_notes: Mutex<Option<Box<dyn std::any::Any + Send>>>,
    /// Whether its regions are compiled on their own.
    pub(crate) is_outlined: AtomicBool,
    pub parameters: u32,
    pub frame_words: u32,
    /// The words of the reference to the root, which [`Target::body`] takes before the frame.
    pub root: [u64; 2],
    pub body: Callee,
    pub value_words: u32,
    pub missing: [u64; 2],
    /// The header of the array that surplus arguments arrive in, if they do.
    pub rest_header: Option<u64>,
    pub name: Box<str>,
    pub(crate) code: AtomicPtr<Code>,
    pub(crate) history: Mutex<History>,
    pub(crate) lineage: Lineage,
    pub(crate) variables: Vec<(Box<str>, u32)>,
    pub(crate) value_type: std::any::TypeId,
    /// Interprets the tree, and leaves the words of the result.
    interpret: unsafe fn(&Target, Frame, *mut u64),
    pub(crate) unit: Gc<Unit>,
}

impl<'a> Arena<'a> {
    /// Throws if the frame is larger than 2 MB.
    pub fn function<V: GuestValue>(
        self,
        name: &str,
        layout: Layout<V>,
        root: impl Root<V> + Stage + 'a,
    ) -> Result<Gc<Function<V>>, Thrown> {
        if !layout.fits() {
            throw!("function {name} has too many variables");
        }
        let (root, mut words): (&dyn Root<V>, _) = (self.node(root), [0; 2]);
        // SAFETY: there is room for the reference.
        unsafe { Stage::write(&root, words.as_mut_ptr()) };
        let target = Target {
            entry: AtomicUsize::new(0),
            arity: AtomicU32::new(u32::MAX),
            quick_countdown: AtomicI32::new(0),
            own_size: AtomicU32::new(0),
            compiled_size: AtomicU32::new(0),
            compiler_notes: Mutex::default(),
            is_outlined: AtomicBool::new(false),
            countdown: AtomicI32::new(
                Thread::current().runtime.jit.patience(&Thread::current().runtime.options, 0),
            ),
            parameters: layout.parameters,
            frame_words: layout.words,
            root: words,
            body: callee!(run_root::<V>(_, _)),
            value_words: V::WORDS as u32,
            missing: layout.missing.to_words(),
            rest_header: layout.is_variadic.then(header::<Array<V>>),
            name: name.into(),
            code: AtomicPtr::default(),
            history: Mutex::default(),
            lineage: Lineage::default(),
            variables: layout.variables,
            value_type: std::any::TypeId::of::<V>(),
            // SAFETY: it is called with this target, and with room for the result.
            interpret: |target, frame, results| unsafe {
                run_root(target.root::<V>(), frame).write(results)
            },
            unit: self.unit,
        };
        Ok(Gc::pinned(Function(target, PhantomData)))
    }
}

#[staged]
impl<V: GuestValue> Function<V> {
    /// A constant function is inlined or called directly; any other is called through the runtime.
    #[intrinsic(CallGuest)]
    #[inline(always)]
    pub(crate) fn call_from(&self, frame: Frame, arguments: Arguments<V>) -> Result<V, Thrown> {
        let start = frame.words.wrapping_add(arguments.offset as usize);
        // SAFETY: the frame has room for these arguments, and a value is its words.
        unsafe {
            let result =
                self.call(std::slice::from_raw_parts(start.cast(), arguments.count as usize));
            // The room is for an even number, and fixed sizes are cleared with no call or loop.
            match arguments.count as usize {
                ..=2 => start.write_bytes(0, 2 * V::WORDS),
                3..=4 => start.write_bytes(0, 4 * V::WORDS),
                count => clear(start, count * V::WORDS),
            }
            result
        }
    }

    /// False once each call site should have a copy of its own.
    #[inline(always)]
    pub(crate) fn can_be_shared(&self) -> bool {
        // SAFETY: the assumption is there; staged code does not see a target's fields.
        unsafe { &*((self as *const Self as usize + CAN_BE_SHARED) as *const Assumption) }
            .is_valid()
    }

    /// Calls with however many arguments an array has.
    #[boundary]
    pub fn apply(&self, arguments: Gc<Array<V>>) -> Result<V, Thrown> {
        let elements = arguments.elements();
        // SAFETY: a field is laid out as its content, and the call copies before it runs the guest.
        self.call(unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), elements.len()) })
    }
}

impl<V: GuestValue> Function<V> {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn target(&self) -> &Target {
        &self.0
    }

    /// Whether calls now run compiled code.
    pub fn is_compiled(&self) -> bool {
        !self.0.code.load(Relaxed).is_null()
    }

    /// `arguments` must be where the collector finds them.
    #[inline(never)]
    pub fn call(&self, arguments: &[V]) -> Result<V, Thrown> {
        let (target, thread) = (&self.0, Thread::current());
        let countdown = target.countdown.load(Relaxed);
        if countdown <= 0
            || target.frame_words as usize > LARGE_FRAME
            || thread.mutator.should_poll()
        {
            return self.call_slowly(arguments);
        }
        target.countdown.store(countdown - 1, Relaxed);
        if target.frame_words as usize > SMALL_FRAME {
            return self.interpret_large(thread, arguments);
        }
        self.interpret::<SMALL_FRAME>(thread, arguments)
    }

    #[inline(never)]
    fn interpret_large(&self, thread: &Thread, arguments: &[V]) -> Result<V, Thrown> {
        self.interpret::<LARGE_FRAME>(thread, arguments)
    }

    #[inline(always)]
    fn interpret<const WORDS: usize>(&self, thread: &Thread, arguments: &[V]) -> Result<V, Thrown> {
        let (target, mut frame) = (&self.0, MaybeUninit::<[u64; WORDS]>::uninit());
        let words = frame.as_mut_ptr().cast::<u64>();
        // SAFETY: the frame has room for the function's words, which begin with the parameters.
        unsafe {
            words.write_bytes(0, SMALL_FRAME / 2);
            match target.frame_words as usize {
                count if count <= SMALL_FRAME / 2 => {}
                _ if WORDS == SMALL_FRAME => {
                    words.add(SMALL_FRAME / 2).write_bytes(0, SMALL_FRAME / 2)
                }
                count => clear(words, count),
            }
            target.bind(thread, arguments.as_ptr().cast(), arguments.len(), V::WORDS, words);
        }
        let record = RecordKind::Interpreted { function: target, frame: words };
        // SAFETY: this function's values are `V`.
        thread.with_record(record, || run_root(unsafe { target.root::<V>() }, Frame::at(words)))
    }

    #[inline(never)]
    fn call_slowly(&self, arguments: &[V]) -> Result<V, Thrown> {
        let (target, mut words) = (&self.0, [0; 16]);
        let (start, count) = (arguments.as_ptr().cast(), arguments.len());
        // SAFETY: a value is its words, and the result has at most one more.
        unsafe {
            if target.parameters as usize * V::WORDS < words.len() {
                target.bind(Thread::current(), start, count, V::WORDS, words.as_mut_ptr());
                target.enter(words.as_mut_ptr());
            } else {
                target.call(start, count, words.as_mut_ptr());
            }
            Stage::read(words.as_ptr())
        }
    }
}

/// Not inlined, or it would be merged with the clearing of fixed sizes into one slower call.
///
/// # Safety
/// So many words are there.
#[inline(never)]
unsafe fn clear(words: *mut u64, count: usize) {
    // SAFETY: the caller's promise.
    unsafe { words.write_bytes(0, count) };
}

impl Target {
    /// # Safety
    /// The function's values are `V`.
    #[inline(always)]
    unsafe fn root<V: Stage>(&self) -> &dyn Root<V> {
        // SAFETY: the words were made from such a reference, and the unit is alive.
        unsafe { Stage::read(self.root.as_ptr()) }
    }

    /// Counts trips round its loops towards compiling it.
    pub(crate) fn warm(&self, trips: i32) {
        self.countdown.store((self.countdown.load(Relaxed) - trips).max(0), Relaxed);
    }

    /// Says that `entry` has been set.
    pub fn open_entry(&self) {
        if self.rest_header.is_none() {
            self.arity.store(self.parameters, Release);
        }
    }

    /// What its code takes after the function itself, and what it gives.
    pub fn signature(&self) -> Signature {
        let parameters = self.parameters * self.value_words + u32::from(self.rest_header.is_some());
        Signature { parameters, results: 1 + self.value_words }
    }

    /// # Safety
    /// `arguments` holds `count` of the function's values, and `results` has room for its result.
    pub unsafe fn call(&self, arguments: *const u64, count: usize, results: *mut u64) {
        let Signature { parameters, results: result_words } = self.signature();
        with_words(parameters.max(result_words) as usize, |words| {
            let (words, size) = (words.as_mut_ptr(), self.value_words as usize);
            // SAFETY: the caller's promise, and the words have room for the parameters and the result.
            unsafe {
                self.bind(Thread::current(), arguments, count, size, words);
                self.enter(words);
                results.copy_from_nonoverlapping(words, result_words as usize);
            }
        });
    }

    /// Makes parameters of `count` arguments of `size` words each.
    ///
    /// # Safety
    /// The arguments are the function's values, and `parameters` has room for all that it takes.
    #[inline(always)]
    unsafe fn bind(
        &self,
        thread: &Thread,
        arguments: *const u64,
        count: usize,
        size: usize,
        parameters: *mut u64,
    ) {
        // By single words, since the caller has just stored them that way.
        let copy = |from: *const u64, to: *mut u64, values: usize| {
            let (from, to) = (from.cast::<MaybeUninit<u64>>(), to.cast::<MaybeUninit<u64>>());
            for value in 0..values {
                for word in (0..size).map(|word| value * size + word) {
                    // SAFETY: each use below has that many values on both sides.
                    unsafe { to.add(word).write(from.add(word).read_volatile()) };
                }
            }
        };
        let wanted = self.parameters as usize;
        let given = count.min(wanted);
        copy(arguments, parameters, given);
        for index in given..wanted {
            copy(self.missing.as_ptr(), parameters.wrapping_add(index * size), 1);
        }
        if let Some(header) = self.rest_header {
            let array = thread.mutator.allocate(header, 8 + 8 * (count - given) * size).as_ptr();
            let array = array.cast::<u64>();
            copy(arguments.wrapping_add(given * size), array.wrapping_add(1), count - given);
            // SAFETY: the array begins with its length, and its word follows the parameters.
            unsafe {
                array.write((count - given) as u64);
                parameters.add(wanted * size).write(array as u64);
            }
        }
    }

    /// Polls, makes room on the stack, and runs the function in its best tier.
    ///
    /// # Safety
    /// `words` holds the parameters, where the collector finds them, and has room for the result.
    pub(crate) unsafe fn enter(&self, words: *mut u64) {
        let thread = Thread::current();
        let run = || {
            // SAFETY: the caller's promise.
            unsafe { self.run(thread, words) };
            Ok(())
        };
        let ran = match thread.mutator.should_poll() {
            false => run(),
            true => thread.poll().and_then(|()| match thread.mutator.stack_is_low() {
                true => on_larger_stack(run),
                false => run(),
            }),
        };
        if let Err(thrown) = ran {
            _ = thrown.translated(self);
            // SAFETY: the result is a `Result` whose error has no words.
            unsafe { Err::<(), ()>(()).write(words) };
        }
    }

    /// # Safety
    /// As for [`Target::enter`].
    unsafe fn run(&self, thread: &Thread, words: *mut u64) {
        match self.countdown.load(Relaxed) {
            countdown @ 1.. => self.countdown.store(countdown - 1, Relaxed),
            _ if let Some(code) = thread.runtime.jit.code_of(thread, self) => {
                // SAFETY: the code is this function's.
                return unsafe { code.enter(thread, words) };
            }
            _ => {}
        }
        with_words(self.frame_words as usize, |frame| {
            let frame = frame.as_mut_ptr();
            // SAFETY: the frame begins with the parameters.
            unsafe { frame.copy_from_nonoverlapping(words, self.signature().parameters as usize) };
            // SAFETY: the caller gives room for the result.
            let interpret = || unsafe { (self.interpret)(self, Frame::at(frame), words) };
            thread.with_record(RecordKind::Interpreted { function: self, frame }, interpret);
        });
    }
}

// SAFETY: staged code sees nothing of it, and its unit and code are traced.
unsafe impl Stage for Target {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        self.unit.trace(tracer);
        self.history.get_mut().trace(tracer);
    }
}
