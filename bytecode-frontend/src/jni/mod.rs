//! The Java Native Interface, in both directions.
//!
//! A local reference is an object's address, which its thread pins. Native code runs as a blocking
//! thread, and each function that it calls back enters the engine for that long.

pub mod call;
mod data;
pub mod exports;
pub mod forks;
mod handles;
mod invocation;
mod members;
mod objects;

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use lagotto::Error;

pub use self::handles::{Handle, Handles};
use crate::threads::JavaThread;
use crate::throw;
use crate::value::Fallible;
use crate::vm::vm;

const OK: i32 = 0;
const FAILED: i32 = -1;

/// The number of entries in the latest version's table.
const FUNCTIONS: usize = 236;

/// A `JNIEnv *`. All threads have the same, since each knows its own Java thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(usize);

struct Table([usize; FUNCTIONS]);

/// Puts functions into consecutive entries, from an index that the specification gives.
macro_rules! entries {
    ($table:ident[$first:expr] = $($function:expr),+ $(,)?) => {
        for (index, function) in [$($function as *const () as usize),+].into_iter().enumerate() {
            $table.0[$first + index] = function;
        }
    };
}

use entries;

fn env() -> Env {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        let mut table = Table([0; FUNCTIONS]);
        [objects::fill, members::fill, data::fill, handles::fill]
            .iter()
            .for_each(|fill| fill(&mut table));
        table
    });
    static ENV: LazyLock<&Table> = LazyLock::new(|| &TABLE);
    Env(std::ptr::from_ref::<&Table>(&ENV) as usize)
}

/// Does the work of a JNI function. If that throws, the exception is left pending.
fn serve_or<R>(failure: R, work: impl FnOnce() -> Fallible<R>) -> R {
    let outcome = vm().entrance().enter(|| match JavaThread::resume(work) {
        Ok(result) => Ok(Some(result)),
        Err(thrown) => {
            throw::catch(thrown).map(|it| JavaThread::current().pending.set(it)).map(|()| None)
        }
    });
    match outcome {
        Ok(result) => result.unwrap_or(failure),
        Err(Error::HeapExhausted) => failure,
        // The program has ended, and native frames cannot be unwound.
        Err(end) => {
            vm().end(end);
            loop {
                std::thread::park();
            }
        }
    }
}

fn serve<R: Default>(work: impl FnOnce() -> Fallible<R>) -> R {
    serve_or(R::default(), work)
}

/// Text in modified UTF-8, as native code passes it.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn units(self) -> Option<Vec<u16>> {
        // SAFETY: native code passes null or a C string.
        let bytes = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())?;
        Some(
            lagotto_classfile::utf16_of(bytes)
                .unwrap_or_else(|| String::from_utf8_lossy(bytes).encode_utf16().collect()),
        )
    }

    fn get(self) -> Option<String> {
        self.units().map(|it| String::from_utf16_lossy(&it))
    }
}
