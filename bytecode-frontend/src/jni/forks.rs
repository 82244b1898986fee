//! Keeps on this VM the programs that a program starts with the `java` of its own `java.home`.
//!
//! That is how JMH, test runners and build tools ask for another VM like their own.

use std::os::unix::ffi::OsStrExt;

use lagotto::{Arena, Thrown, boundary};

use crate::class::Method;
use crate::heap::Object;
use crate::nodes::{Expression, Operand, operations};
use crate::value::{Fallible, Outcome, Value};
use crate::vm::vm;

/// The place of the program's path among the arguments of `forkAndExec`. Its own arguments and their
/// count follow, and all text is in C strings.
const PROGRAM: usize = 3;

operations! {
    Program(program: Object) { if is_own_java(program) { this_program()? } else { program } }
    Arguments(program: Object, block: Object) { if is_own_java(program) { with_command(block)? } else { block } }
    Count(program: Object, count: i32) { if is_own_java(program) { count + 2 } else { count } }
}

#[boundary]
fn is_own_java(program: Object) -> bool {
    let launcher = vm().jdk().home.join("bin/java");
    program.elements::<u8>().strip_suffix(&[0]) == Some(launcher.as_os_str().as_bytes())
}

#[boundary]
fn this_program() -> Fallible<Object> {
    let path = std::env::current_exe().map_err(Thrown::new)?;
    Object::bytes(&[path.as_os_str().as_bytes(), b"\0"].concat())
}

#[boundary]
fn with_command(block: Object) -> Fallible<Object> {
    let home = vm().jdk().home.as_os_str().as_bytes();
    Object::bytes(&[b"java\0-Djava.home=", home, b"\0", block.elements()].concat())
}

/// What to pass to a native method that has been given `arguments`.
pub fn redirected<'a>(
    arena: Arena<'a>,
    method: &Method,
    mut arguments: Vec<Operand<'a>>,
) -> Vec<Operand<'a>> {
    if (method.class.name(), method.name()) == ("java/lang/ProcessImpl", "forkAndExec") {
        let program = arguments[PROGRAM];
        arguments[PROGRAM] = Program::make(arena, &[program]);
        arguments[PROGRAM + 1] = Arguments::make(arena, &[program, arguments[PROGRAM + 1]]);
        arguments[PROGRAM + 2] = Count::make(arena, &[program, arguments[PROGRAM + 2]]);
    }
    arguments
}
