//! The native methods that a VM supplies, found by the names of their class and method.
//!
//! Each is a closure whose parameters say how to take the arguments, the receiver first. It may
//! leave out the last ones. All other natives are the JDK's own, and are called through JNI.

mod adapt;
pub mod arrays;
mod class;
mod constant_pool;
mod handles;
mod loading;
mod management;
pub mod reflection;
mod stack;
mod system;
mod thread_beans;
mod threads;
mod unsafe_memory;

use lagotto::{Arena, Frame, Opaque, Stage, staged};
use lagotto_classfile::Access;

use self::adapt::{Native, Present, native};
pub use self::loading::define_class;
pub use self::system::{START, nanoseconds, processors};
use crate::class::Method;
use crate::nodes::{Expression, Operand};
use crate::value::{Fallible, Outcome, VOID, Word};

fn find(method: &Method) -> Option<Native> {
    let (class, name) = (method.class.name(), method.name());
    let simple = class.rsplit_once('/')?.1;
    if !method.is(Access::NATIVE) {
        return None;
    }
    if name == "registerNatives"
        && method.class.loader.is_boot()
        && method.class.package() != "jdk/internal/foreign/abi"
    {
        return native(|| ());
    }
    match method.class.package() {
        "sun/management" | "com/sun/management/internal" => management::find(simple, name),
        "java/lang/invoke" => handles::find(simple, name),
        "java/lang/reflect" | "jdk/internal/reflect" => match simple {
            "Array" => arrays::find(name),
            "ConstantPool" => constant_pool::find(name),
            _ => reflection::find(simple, name).or_else(|| stack::find(simple, name)),
        },
        "java/lang"
        | "java/lang/ref"
        | "java/security"
        | "java/util/concurrent/atomic"
        | "jdk/internal/misc"
        | "jdk/internal/loader"
        | "jdk/internal/perf"
        | "jdk/internal/util"
        | "jdk/internal/vm" => match simple {
            "Unsafe" => unsafe_memory::find(name),
            "Class" => class::find(name),
            _ => [threads::find, stack::find, loading::find, system::find]
                .iter()
                .find_map(|find| find(simple, name)),
        },
        _ => None,
    }
}

/// The body of one of the JDK's methods, if it is written here.
pub fn body<'a>(
    arena: Arena<'a>,
    method: &Method,
    arguments: &[Operand<'a>],
) -> Option<Operand<'a>> {
    let function = Opaque(find(method)?);
    Some(Operand::of(
        arena,
        NativeCall { function, arguments: arena.list(arguments.iter().copied()) },
    ))
}

#[derive(Stage)]
struct NativeCall<'a> {
    function: Opaque<Native>,
    arguments: &'a [Operand<'a>],
}

#[staged]
impl Expression for NativeCall<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let first = self.five_from(frame, 0)?;
        if self.arguments.len() <= 5 {
            self.call(first)
        } else {
            self.call_wide(first, self.five_from(frame, 5)?)
        }
    }
}

#[staged]
impl NativeCall<'_> {
    #[inline(always)]
    fn five_from(&self, frame: Frame, start: usize) -> Fallible<[Word; 5]> {
        let at = |index: usize| match self.arguments.get(start + index) {
            Some(argument) => argument.get::<Word>(frame),
            None => Ok(VOID),
        };
        Ok([at(0)?, at(1)?, at(2)?, at(3)?, at(4)?])
    }

    #[boundary]
    fn call(&self, words: [Word; 5]) -> Outcome {
        self.function.0(&words[..self.arguments.len()])
    }

    #[boundary]
    fn call_wide(&self, first: [Word; 5], second: [Word; 5]) -> Outcome {
        self.function.0(&[first, second].as_flattened()[..self.arguments.len()])
    }
}
