//! Walks the guest's stack, through interpreted, compiled and inlined frames alike.
//!
//! Looking deoptimizes nothing. Only when a compiled frame's variables are written, or one is read
//! whose object was never allocated, is its state rebuilt and held until its call returns.

use std::any::TypeId;
use std::ops::ControlFlow;

use crate::GuestValue;
use crate::function::Target;
use crate::jit::CompiledFrame;
use crate::thread::{RecordKind, Thread};

/// One running guest function.
pub struct StackFrame<'w> {
    function: &'w Target,
    storage: Storage<'w>,
}

enum Storage<'w> {
    Interpreted(*mut u64),
    /// This guest frame of a machine frame, counted from the innermost.
    Compiled(&'w CompiledFrame, usize),
}

/// Visits the frames of the running thread or coroutine, innermost first. `visit` cannot suspend.
pub fn walk_stack<R>(visit: impl FnMut(StackFrame) -> ControlFlow<R>) -> Option<R> {
    let thread = Thread::current();
    thread.without_suspension(|| walk(thread, visit))
}

/// Lets one thread look at the frames of another.
#[derive(Clone, Copy)]
pub struct ThreadStack(*const Thread);

// SAFETY: it is only an address, and `walk` is unsafe.
unsafe impl Send for ThreadStack {}

impl ThreadStack {
    pub fn current() -> ThreadStack {
        ThreadStack(Thread::current())
    }

    /// As [`walk_stack`] does.
    ///
    /// # Safety
    /// The thread is still in the engine, and [stopped](crate::raw::with_others_stopped). `visit`
    /// reads only variables that hold no references, and writes none.
    pub unsafe fn walk<R>(self, visit: impl FnMut(StackFrame) -> ControlFlow<R>) -> Option<R> {
        // SAFETY: the caller's promise.
        walk(unsafe { &*self.0 }, visit)
    }
}

fn walk<R>(thread: &Thread, mut visit: impl FnMut(StackFrame) -> ControlFlow<R>) -> Option<R> {
    let (mut link, mut was_replaced) = (&thread.link, false);
    let each = |record: &RecordKind| {
        match *record {
            // A compiled loop or region has just shown this frame, in its newer state.
            RecordKind::Interpreted { .. } if std::mem::take(&mut was_replaced) => {}
            RecordKind::Interpreted { function, frame } => {
                // SAFETY: the record keeps its function alive.
                let function = unsafe { &*function };
                visit(StackFrame { function, storage: Storage::Interpreted(frame) })?;
            }
            RecordKind::Compiled(outer) => {
                // SAFETY: the link is that of the generated frames above this record.
                for machine_frame in unsafe { thread.runtime.jit.frames(link, outer) } {
                    for (index, function) in machine_frame.functions().enumerate() {
                        visit(StackFrame {
                            function,
                            storage: Storage::Compiled(&machine_frame, index),
                        })?;
                    }
                    was_replaced = machine_frame.is_part();
                }
                // SAFETY: the saved link lives as long as its record.
                link = unsafe { &*outer };
            }
        }
        ControlFlow::Continue(())
    };
    thread.records().try_for_each(each).break_value()
}

impl StackFrame<'_> {
    pub fn name(&self) -> &str {
        &self.function.name
    }

    /// How many named variables it has; none if the function's values are not `V`.
    pub fn count<V: GuestValue>(&self) -> usize {
        if self.function.value_type == TypeId::of::<V>() {
            self.function.variables.len()
        } else {
            0
        }
    }

    /// The named variables in order; none if the function's values are not `V`.
    pub fn variables<V: GuestValue>(&self) -> impl Iterator<Item = (&str, V)> {
        let variables = self.function.variables.iter().enumerate().take(self.count::<V>());
        variables.map(|(position, (name, _))| (&**name, self.variable(position)))
    }

    /// The position in [`StackFrame::variables`] of the last variable of this name.
    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.function.variables.iter().rposition(|it| *it.0 == *name)
    }

    /// One variable, which unlike all of them may leave a compiled frame undisturbed. A guest that
    /// keeps its current line in a variable reads it this way.
    pub fn variable<V: GuestValue>(&self, position: usize) -> V {
        let offset = self.offset::<V>(position);
        // SAFETY: the layout gave these words to a `V`.
        unsafe {
            match self.storage {
                Storage::Interpreted(words) => V::read(words.add(offset)),
                Storage::Compiled(frame, index)
                    if V::WORDS == 1
                        && let Some(word) = frame.constant(index, offset) =>
                {
                    V::read(&word)
                }
                Storage::Compiled(frame, index) => {
                    V::read(frame.read(index, offset..offset + V::WORDS).as_ptr())
                }
            }
        }
    }

    fn offset<V: GuestValue>(&self, position: usize) -> usize {
        assert!(self.function.value_type == TypeId::of::<V>(), "the frame is another language's");
        self.function.variables[position].1 as usize
    }

    /// Sets the variable at this position of [`StackFrame::variables`].
    pub fn set_variable<V: GuestValue>(&self, position: usize, value: V) {
        let offset = self.offset::<V>(position);
        match self.storage {
            // SAFETY: the layout gave these words to a `V`.
            Storage::Interpreted(words) => unsafe { value.write(words.add(offset)) },
            Storage::Compiled(frame, index) => {
                frame.write(index, offset, &value.to_words()[..V::WORDS])
            }
        }
    }
}
