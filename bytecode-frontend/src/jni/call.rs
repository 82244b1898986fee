//! Finds the function of a native method, and calls it.

use std::fmt::Write;

use lagotto::{Arena, Frame, Gc, Opaque, Stage, boundary, raw, staged};
use lagotto_classfile::{Access, Kind, descriptor};

use super::handles::Handle;
use crate::class::{Method, boot_class};
use crate::heap::{NULL, strings};
use crate::nodes::{Expression, Operand};
use crate::threads::JavaThread;
use crate::throw::{self, throw};
use crate::value::{Fallible, Outcome, Value, Word, words};
use crate::vm::vm;

/// The JDK's own natives keep buffers of 64 KB on the stack.
const NATIVE_STACK: usize = 256 << 10;

/// How the System V convention for x86-64 passes arguments: so many in registers of each sort, and
/// the rest on the stack in order.
const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
const MAX_ARGUMENTS: usize = 257;

#[derive(Stage)]
struct JniCall<'a> {
    method: Gc<Method>,
    arguments: &'a [Operand<'a>],
    /// Of the arguments, and of the result.
    kinds: Opaque<(Vec<Kind>, Kind)>,
}

pub fn body<'a>(arena: Arena<'a>, method: Gc<Method>, arguments: &[Operand<'a>]) -> Operand<'a> {
    let kinds = Opaque((
        method.argument_kinds().collect(),
        Kind::of(descriptor::result(method.descriptor())),
    ));
    Operand::of(arena, JniCall { method, arguments: arena.list(arguments.iter().copied()), kinds })
}

#[staged]
impl Expression for JniCall<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        // References among them become local references by being put there.
        for argument in self.arguments {
            push_argument(argument.get(frame)?);
        }
        self.call()
    }
}

#[boundary(leaf)]
fn push_argument(word: Word) {
    JavaThread::current().pins.push(word.0 as usize);
}

/// Both registers that may hold a result.
#[repr(C)]
struct Returned(u64, f64);

#[derive(Clone, Copy)]
#[repr(C)]
struct Stacked<const N: usize>([u64; N]);

/// # Safety
/// `function` takes some of these arguments, in these places.
unsafe fn invoke<const N: usize>(
    function: usize,
    i: [u64; INTEGER_REGISTERS],
    f: [f64; FLOAT_REGISTERS],
    rest: &[u64],
) -> Returned {
    #[rustfmt::skip]
    type Function<const N: usize> =
        extern "C" fn(u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64, Stacked<N>) -> Returned;
    let mut stacked = Stacked([0; N]);
    stacked.0[..rest.len()].copy_from_slice(rest);
    // SAFETY: the caller's promise. A function ignores the arguments that it does not take.
    let function = unsafe { std::mem::transmute::<usize, Function<N>>(function) };
    function(
        i[0], i[1], i[2], i[3], i[4], i[5], f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], stacked,
    )
}

#[boundary]
impl JniCall<'_> {
    fn call(&self) -> Outcome {
        let (thread, (kinds, result)) = (JavaThread::current(), &self.kinds.0);
        let start = thread.pins.locals.borrow().len() - kinds.len();
        let floor = thread.pins.floor.replace(start + kinds.len());
        scopeguard::defer! {
            thread.pins.locals.borrow_mut().truncate(start);
            thread.pins.floor.set(floor);
        }
        let function = self.method.native_function()?;

        let mut integers =
            smallvec::SmallVec::<u64, INTEGER_REGISTERS>::from([super::env().0 as u64]);
        let (mut floats, mut rest) =
            (smallvec::SmallVec::<f64, FLOAT_REGISTERS>::new(), Vec::new());
        let mirror = self.method.class.mirror();
        integers.extend(self.method.is(Access::STATIC).then(|| Handle::new(mirror).0 as u64));
        for (kind, &word) in kinds.iter().zip(&thread.pins.locals.borrow()[start..]) {
            match matches!(kind, Kind::Float | Kind::Double) {
                true if floats.len() < FLOAT_REGISTERS => floats.push(f64::from_bits(word as u64)),
                false if integers.len() < INTEGER_REGISTERS => integers.push(word as u64),
                _ => rest.push(word as u64),
            }
        }
        let integers = std::array::from_fn(|it| integers.get(it).copied().unwrap_or(0));
        let floats = std::array::from_fn(|it| floats.get(it).copied().unwrap_or(0.0));
        // SAFETY: the library promises that the function has the method's parameters.
        let Returned(integer, float) = raw::call_out(NATIVE_STACK, || unsafe {
            match rest.len() {
                ..=8 => invoke::<8>(function, integers, floats, &rest),
                _ => invoke::<MAX_ARGUMENTS>(function, integers, floats, &rest),
            }
        });

        if let Some(exception) = thread.pending.get().non_null() {
            thread.pending.set(NULL);
            return Err(throw::object(exception));
        }
        Ok(match result {
            Kind::Float => Word(float.to_bits() & u64::from(u32::MAX)),
            Kind::Double => float.word(),
            Kind::Reference => Handle(integer as usize).get().word(),
            _ => narrowed(*result, integer),
        })
    }
}

/// An integer of this kind from a register, whose other bits mean nothing.
pub(super) fn narrowed(kind: Kind, bits: u64) -> Word {
    match kind {
        Kind::Boolean => (bits as u8 != 0).word(),
        Kind::Byte => (bits as i8).word(),
        Kind::Char => (bits as u16).word(),
        Kind::Short => (bits as i16).word(),
        Kind::Int => (bits as i32).word(),
        _ => Word(bits),
    }
}

fn mangled(text: &str) -> String {
    text.encode_utf16().fold(String::new(), |mut name, unit| {
        match u8::try_from(unit).map(char::from) {
            Ok('/') => name += "_",
            Ok('_') => name += "_1",
            Ok(';') => name += "_2",
            Ok('[') => name += "_3",
            Ok(plain) if plain.is_ascii_alphanumeric() => name.push(plain),
            _ => _ = write!(name, "_0{unit:04x}"),
        }
        name
    })
}

impl Method {
    fn native_function(&self) -> Fallible<usize> {
        if self.native.get() == 0 {
            let short = format!("Java_{}_{}", mangled(self.class.name()), mangled(self.name()));
            let long = format!(
                "{short}__{}",
                mangled(&descriptor::parameters(self.descriptor()).collect::<String>())
            );
            let found = match self.find_symbol(&short)? {
                0 => self.find_symbol(&long)?,
                found => found,
            };
            self.native.set(found);
        }
        match self.native.get() {
            0 => throw!(UnsatisfiedLinkError, "{self}"),
            function => Ok(function),
        }
    }

    fn find_symbol(&self, symbol: &str) -> Fallible<usize> {
        let (loader, jdk) = (self.class.loader, vm().jdk());
        // SAFETY: only the address is taken.
        let in_core = || unsafe { jdk.core_library.get::<usize>(symbol) };
        if loader.is_boot()
            && let Ok(found) = in_core()
        {
            return Ok(*found);
        }
        let (finder, symbol) = (boot_class("java/lang/ClassLoader")?, strings::new(symbol)?);
        let found = match jdk.release.checks_native_access() {
            true => finder.call_static(
                "findNative",
                "",
                &words![loader.object, self.class.mirror(), symbol, strings::new(self.name())?],
            ),
            false => finder.call_static("findNative", "", &words![loader.object, symbol]),
        };
        Ok(found?.0 as usize)
    }
}
