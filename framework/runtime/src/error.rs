//! Guest errors.
//!
//! The error itself waits in the thread. What nodes pass up is [`Thrown`], which has no size, so a
//! `Result<Value, Thrown>` still returns in registers.

use std::any::TypeId;
use std::mem::offset_of;

use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::with_probability;

use crate::function::Target;
use crate::raw;
use crate::thread::{Thread, thread_address};
use crate::{GuestValue, Rooted, Span};

pub(crate) type Translator = fn(Error) -> Thrown;

const TRANSLATOR_STACK: usize = 1 << 20;

/// Proof that an [`Error`] is on its way up the stack.
#[derive(Clone, Copy, Debug, Stage)]
#[must_use]
pub struct Thrown(());

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The guest's own message, as its users should see it, and where it arose.
    #[error("{message}")]
    Guest { message: String, position: Option<String> },
    /// A guest value, for a handler in the same guest.
    #[error("uncaught exception")]
    Value(Rooted<[u64; 2]>),
    #[error("exit with status {0}")]
    Exit(i32),
    #[error("Resource exhausted: Stack overflow")]
    StackOverflow,
    #[error("Resource exhausted: Out of memory")]
    HeapExhausted,
    #[error("Resource exhausted: Time limit")]
    Cancelled,
    /// See [`interrupter`](crate::interrupter).
    #[error("interrupted!")]
    Interrupted,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Thrown {
    #[cold]
    pub fn new(error: impl Into<Error>) -> Thrown {
        Thread::current().take_thrown_value.set(None);
        Thread::current().thrown.set(Some(error.into()));
        Thrown(())
    }

    #[cold]
    pub fn message(at: Option<&Span>, message: String) -> Thrown {
        Thrown::new(Error::Guest { message, position: at.map(Span::to_string) })
    }

    /// Takes the error, which is then no longer on its way.
    pub fn catch(self) -> Error {
        let thread = Thread::current();
        let (value, other) = (thread.take_thrown_value.take(), thread.thrown.take());
        value.map(|take| take(thread)).or(other).expect("an error is caught once")
    }
}

const VALUE: usize = offset_of!(Thread, mutator.spare_words);
const TAKER: usize = offset_of!(Thread, take_thrown_value);

/// The alias class of those.
const IN_FLIGHT: u32 = u16::MAX as u32;

fn take_value<V: GuestValue>(thread: &Thread) -> Error {
    // SAFETY: this function is named only while the words hold a `V`.
    let value = unsafe { thread.mutator.spare_words.as_ptr().cast::<V>().replace(V::MISSING) };
    Error::Value(Rooted::erased(value))
}

/// It also tells values of different types apart.
#[staged]
#[intrinsic(Evaluate)]
#[inline(always)]
fn taker<V: GuestValue>() -> usize {
    take_value::<V> as fn(&Thread) -> Error as usize
}

/// These are plain loads and stores, so a throw that is caught in the same compilation is a jump.
#[staged]
impl Thrown {
    #[inline(always)]
    pub fn value<V: GuestValue>(value: V) -> Thrown {
        // SAFETY: the thread has room for a value, and for a function that takes it.
        unsafe {
            raw::store((thread_address() + VALUE) as *mut V, value, IN_FLIGHT);
            raw::store((thread_address() + TAKER) as *mut usize, taker::<V>(), IN_FLIGHT);
        }
        Thrown(())
    }

    /// Takes the value that [`Thrown::value`] threw; any other error stays on its way.
    #[inline(always)]
    pub fn catch_value<V: GuestValue>(self) -> Result<V, Thrown> {
        let (value, set) =
            ((thread_address() + VALUE) as *mut V, (thread_address() + TAKER) as *mut usize);
        // SAFETY: as in `value`, and the function says what type the value has.
        unsafe {
            if with_probability(raw::load(set, IN_FLIGHT) != taker::<V>(), 0.0) {
                return self.catch_rooted_value();
            }
            let caught = raw::load(value, IN_FLIGHT);
            raw::store(value, V::MISSING, IN_FLIGHT);
            raw::store(set, 0, IN_FLIGHT);
            Ok(caught)
        }
    }

    #[boundary(leaf)]
    fn catch_rooted_value<V: GuestValue>(self) -> Result<V, Thrown> {
        match self.catch() {
            Error::Value(value) if let Some(value) = value.downcast() => Ok(value),
            other => Err(Thrown::new(other)),
        }
    }
}

/// Has `translate` called where a function whose values are `V` overflows the stack or is
/// interrupted, before anything unwinds. It has some stack to spare, and may run guest code.
pub fn translate_errors<V: GuestValue>(translate: fn(Error) -> Thrown) {
    Thread::current().runtime.translators.lock().insert(TypeId::of::<V>(), translate);
}

impl Thrown {
    /// For what a call of `function`, or a poll in it, has thrown.
    #[cold]
    pub(crate) fn translated(self, function: &Target) -> Thrown {
        let thread = Thread::current();
        let translate = thread.runtime.translators.lock().get(&function.value_type).copied();
        match (self.catch(), translate) {
            (error @ (Error::StackOverflow | Error::Interrupted), Some(translate))
                if !thread.is_translating.replace(true) =>
            {
                let _done = scopeguard::guard((), |()| thread.is_translating.set(false));
                let translate = || thread.without_suspension(|| translate(error));
                thread.mutator.with_stack(TRANSLATOR_STACK, translate)
            }
            (error, _) => Thrown::new(error),
        }
    }
}

/// Returns a guest error, from staged or plain Rust: `throw!("no {name}")`, or with the place in
/// the guest's source, `throw!(at self.span, "no {name}")`.
#[macro_export]
macro_rules! throw {
    (@thrown at $span:expr, $($message:tt)+) => {
        $crate::Thrown::message(Some(&$span), format!($($message)+))
    };
    (@thrown $($message:tt)+) => {
        $crate::Thrown::message(None, format!($($message)+))
    };
    ($($arguments:tt)+) => {
        return Err($crate::throw!(@thrown $($arguments)+))
    };
}
