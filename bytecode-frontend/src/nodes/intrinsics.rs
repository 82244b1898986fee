//! Methods of the JDK that are staged, so that compiled code sees through them.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use lagotto::{
    Arena, Assumption, ConditionProfile, Frame, Gc, Stage, boundary, deoptimize, is_constant, raw,
    staged,
};
use lagotto_classfile::{Kind, descriptor};

use super::arithmetic::ToInt;
use super::arrays::{MAX_LENGTH, impossible_length};
use super::reflection::SiteTarget;
use super::{Expression, Operand, Operation, null_pointer, operations};
use crate::class::{Class, Method, boot_class};
use crate::heap::references::{REFERENT, finalize_later};
use crate::heap::{Late, NULL, Object};
use crate::natives::arrays::{copy_quickly, copy_with_checks};
use crate::threads::{JavaThread, monitor};
use crate::value::{Fallible, Outcome, VOID, Value, Word, with_type};

/// From here up, the C library reduces angles less exactly than Java demands.
const LARGE_ANGLE: f64 = 1e6;

operations! {
    Same(value: Word) { value }
    FloatOfBits(bits: i32) { f32::from_bits(bits as u32) }
    Sqrt(x: f64) { x.sqrt() }
    Floor(x: f64) { x.floor() }
    Ceil(x: f64) { x.ceil() }
    Rint(x: f64) { x.round_ties_even() }
    Abs(x: f64) { x.abs() }
    Sin(x: f64) { if x.abs() < LARGE_ANGLE { x.sin() } else { large_sin(x) } }
    Cos(x: f64) { if x.abs() < LARGE_ANGLE { x.cos() } else { large_cos(x) } }
    Tan(x: f64) { if x.abs() < LARGE_ANGLE { x.tan() } else { large_tan(x) } }
    Exp(x: f64) { x.exp() }
    Log(x: f64) { x.ln() }
    Log10(x: f64) { x.log10() }
    Pow(x: f64, y: f64) {
        // C has 1 for these.
        if y.is_nan() || x.abs() == 1.0 && y.is_infinite() {
            f64::NAN
        } else if y == 0.5 && x > 0.0 {
            x.sqrt()
        } else if y == 2.0 {
            x * x
        } else {
            x.powf(y)
        }
    }
    Min(a: i64, b: i64) { a.min(b) }
    Max(a: i64, b: i64) { a.max(b) }
    IntBitCount(x: i32) { x.count_ones() as i32 }
    IntLeadingZeros(x: i32) { x.leading_zeros() as i32 }
    IntTrailingZeros(x: i32) { x.trailing_zeros() as i32 }
    IntReverseBytes(x: i32) { x.swap_bytes() }
    LongBitCount(x: i64) { x.count_ones() as i32 }
    LongLeadingZeros(x: i64) { x.leading_zeros() as i32 }
    LongTrailingZeros(x: i64) { x.trailing_zeros() as i32 }
    LongReverseBytes(x: i64) { x.swap_bytes() }

    GetClass(object: Object) { object.class().mirror() }
    IdentityHash(object: Object) { if object.is_null() { 0 } else { monitor::hash(object) } }
    CurrentThread() { JavaThread::current().object.get() }
    KeepAlive(object: Object) {
        if !object.is_null() {
            // SAFETY: every object begins with a word. A volatile load is neither dropped nor moved.
            unsafe { raw::load_volatile(object.at::<usize>(0) as *const usize) };
        }
        VOID
    }
    RefersTo(reference: Object, other: Object) {
        // SAFETY: it is a `Reference`, and the collector may clear the field at any time.
        other == unsafe { raw::load_volatile(reference.at::<Object>(REFERENT) as *const Object) }
    }
    IsInstance(mirror: Object, object: Object) { object.is_instance_of(Class::of(mirror)) }
    IsArray(mirror: Object) { Class::of(mirror).is_array() }
    IsInterface(mirror: Object) { Class::of(mirror).is_interface }
    IsPrimitive(mirror: Object) { Class::of(mirror).is_primitive }
    IsAssignableFrom(mirror: Object, other: Object) { class_of(other)?.is_subtype_of(Class::of(mirror)) }
    Superclass(mirror: Object) {
        let class = Class::of(mirror);
        if class.is_interface { NULL } else { class.superclass.map_or(NULL, |it| it.mirror()) }
    }
    AllocateInstance(_unsafe: Word, mirror: Object) {
        let class = class_of(mirror)?;
        if is_constant(class) && class.was_initialized() && class.is_concrete { Object::new(class) } else { allocate(class)? }
    }
    ArrayCopy(source: Object, from: i32, target: Object, to: i32, count: i32) {
        if !copy_quickly(source, from, target, to, count) {
            copy_with_checks(source, from, target, to, count)?;
        }
        VOID
    }
    Fence() { full_fence() }
    LightFence() {
        raw::compiler_fence();
        VOID
    }
    ExchangeInt(_unsafe: Word, base: Object, offset: i64, expected: i32, new: i32) {
        exchange(base, offset, expected, new)
    }
    ExchangeLong(_unsafe: Word, base: Object, offset: i64, expected: i64, new: i64) {
        exchange(base, offset, expected, new)
    }
    ExchangeReference(_unsafe: Word, base: Object, offset: i64, expected: Object, new: Object) {
        exchange(base, offset, expected, new)
    }
    TrySetInt(_unsafe: Word, base: Object, offset: i64, expected: i32, new: i32) {
        exchange(base, offset, expected, new) == expected
    }
    TrySetLong(_unsafe: Word, base: Object, offset: i64, expected: i64, new: i64) {
        exchange(base, offset, expected, new) == expected
    }
    TrySetReference(_unsafe: Word, base: Object, offset: i64, expected: Object, new: Object) {
        exchange(base, offset, expected, new) == expected
    }
}

#[staged]
#[inline(always)]
fn class_of(mirror: Object) -> Fallible<Gc<Class>> {
    if mirror.is_null() { Err(null_pointer()) } else { Ok(Class::of(mirror)) }
}

#[boundary]
pub fn allocate(class: Gc<Class>) -> Fallible<Object> {
    if !class.is_concrete {
        crate::throw::throw!(InstantiationException, "{}", class.java_name());
    }
    class.instantiate()
}

#[boundary(pure)]
fn large_sin(x: f64) -> f64 {
    libm::sin(x)
}

#[boundary(pure)]
fn large_cos(x: f64) -> f64 {
    libm::cos(x)
}

#[boundary(pure)]
fn large_tan(x: f64) -> f64 {
    libm::tan(x)
}

#[boundary(leaf)]
fn full_fence() -> Word {
    fence(SeqCst);
    VOID
}

#[staged]
#[inline(always)]
fn exchange<T: Value>(base: Object, offset: i64, expected: T, new: T) -> T {
    // SAFETY: the caller of `Unsafe` vouches for the address.
    unsafe { raw::compare_exchange(base.at(offset as usize), expected, new) }
}

/// `Integer.valueOf` and its like, whose results escape analysis can remove.
#[derive(Stage)]
struct BoxOf<'a, T> {
    value: Operand<'a>,
    class: Gc<Class>,
    /// The first value that has a box in `cache`.
    least: i32,
    cache: Late,
    ty: PhantomData<T>,
}

#[staged]
impl<T: Value + Into<i64>> Expression for BoxOf<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let value: T = self.value.get(frame)?;
        if self.cache.get().is_null() {
            deoptimize();
            self.cache.fill(cache_of(self.class)?);
        }
        Ok(Object::boxed(self.class, value, self.cache.get(), self.least).word())
    }
}

#[boundary]
#[cold]
fn cache_of(class: Gc<Class>) -> Fallible<Object> {
    let holder =
        boot_class(&format!("{}${}Cache", class.name(), &class.name()["java/lang/".len()..]))?;
    holder.initialize()?;
    Ok(holder.known_field("cache").get(NULL).get())
}

fn box_of<'a, T: Value + Into<i64>>(
    arena: Arena<'a>,
    class: Gc<Class>,
    value: Operand<'a>,
    least: i32,
) -> Operand<'a> {
    Operand::of(arena, BoxOf::<T> { value, class, least, cache: Late::default(), ty: PhantomData })
}

/// `Array.newArray`.
#[derive(Stage)]
struct NewArrayOf<'a>(Operand<'a>, Operand<'a>, ConditionProfile);

#[staged]
impl Expression for NewArrayOf<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (component, length): (_, i32) = (class_of(self.0.get(frame)?)?, self.1.get(frame)?);
        if length as u32 > MAX_LENGTH as u32 {
            return Err(impossible_length(length));
        }
        Ok(Object::new_profiled_array(component.array()?, length, &self.2)?.word())
    }
}

/// `Object`'s constructor. Only an object that has been through it is finalized.
#[derive(Stage)]
struct Construct<'a>(Operand<'a>, &'a Assumption);

#[staged]
impl Expression for Construct<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        if !self.1.is_valid() {
            finalize_later(self.0.get(frame)?);
        }
        Ok(VOID)
    }
}

/// A read or a write through `Unsafe`.
#[derive(Stage)]
struct RawAccess<'a, T> {
    base: Operand<'a>,
    offset: Operand<'a>,
    value: Option<Operand<'a>>,
    is_volatile: bool,
    /// Whether earlier accesses must stay before it.
    releases: bool,
    ty: PhantomData<T>,
}

#[staged]
impl<T: Value> Expression for RawAccess<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (base, offset): (Object, i64) = (self.base.get(frame)?, self.offset.get(frame)?);
        let address = base.at::<T>(offset as usize);
        if self.releases {
            raw::compiler_fence();
        }
        // SAFETY: the caller of `Unsafe` vouches for the address.
        unsafe {
            match (&self.value, self.is_volatile) {
                (None, false) => return Ok(raw::load(address, raw::ANY_ALIAS).word()),
                (None, true) => return Ok(raw::load_volatile(address as *const T).word()),
                (Some(value), false) => raw::store(address, value.get(frame)?, raw::ANY_ALIAS),
                (Some(value), true) => raw::store_volatile(address, value.get(frame)?),
            }
        }
        Ok(VOID)
    }
}

fn raw_access<'a>(
    arena: Arena<'a>,
    method: &Method,
    arguments: &[Operand<'a>],
) -> Option<Operand<'a>> {
    let (name, signature) = (method.name(), method.descriptor());
    let rest = name.strip_prefix("get").or(name.strip_prefix("put"))?;
    let (sort, is_volatile) = rest.strip_suffix("Volatile").map_or((rest, false), |it| (it, true));
    let (sort, releases) = sort.strip_suffix("Release").map_or((sort, false), |it| (it, true));
    let sort = sort.strip_suffix("Unaligned").unwrap_or(sort);
    let kind = Kind::PRIMITIVES.into_iter().find(|it| it.name().eq_ignore_ascii_case(sort));
    let kind = kind.or((sort == "Reference").then_some(Kind::Reference))?;
    let count = if name.starts_with("get") { 3 } else { 4 };
    if arguments.len() != count
        || descriptor::parameters(signature).next() != Some("Ljava/lang/Object;")
    {
        return None;
    }
    let (base, offset, value) = (arguments[1], arguments[2], arguments.get(3).copied());
    Some(
        with_type!(kind, T => Operand::of(arena, RawAccess::<T> { base, offset, value, is_volatile, releases, ty: PhantomData })),
    )
}

/// The body of one of the JDK's methods, if it is staged.
pub fn body<'a>(
    arena: Arena<'a>,
    method: &Method,
    arguments: &[Operand<'a>],
) -> Option<Operand<'a>> {
    let (class, name) = (method.class.name(), method.name());
    let first = descriptor::parameters(method.descriptor()).next().map(Kind::of);
    let operation: Operation = match (class.strip_prefix("java/lang/").unwrap_or(class), name) {
        ("Math" | "StrictMath", "sqrt") => Sqrt::make,
        ("Math" | "StrictMath", "floor") => Floor::make,
        ("Math" | "StrictMath", "ceil") => Ceil::make,
        ("Math" | "StrictMath", "rint") => Rint::make,
        ("Math", "abs") if first == Some(Kind::Double) => Abs::make,
        ("Math", "min") if matches!(first, Some(Kind::Int | Kind::Long)) => Min::make,
        ("Math", "max") if matches!(first, Some(Kind::Int | Kind::Long)) => Max::make,
        ("Math", "sin") => Sin::make,
        ("Math", "cos") => Cos::make,
        ("Math", "tan") => Tan::make,
        ("Math", "exp") => Exp::make,
        ("Math", "log") => Log::make,
        ("Math", "log10") => Log10::make,
        ("Math", "pow") => Pow::make,
        ("Double", "doubleToRawLongBits" | "longBitsToDouble") => Same::make,
        ("Float", "floatToRawIntBits") => ToInt::make,
        ("Float", "intBitsToFloat") => FloatOfBits::make,
        ("Integer", "bitCount") => IntBitCount::make,
        ("Integer", "numberOfLeadingZeros") => IntLeadingZeros::make,
        ("Integer", "numberOfTrailingZeros") => IntTrailingZeros::make,
        ("Integer", "reverseBytes") => IntReverseBytes::make,
        ("Long", "bitCount") => LongBitCount::make,
        ("Long", "numberOfLeadingZeros") => LongLeadingZeros::make,
        ("Long", "numberOfTrailingZeros") => LongTrailingZeros::make,
        ("Long", "reverseBytes") => LongReverseBytes::make,
        ("Integer" | "Long" | "Short" | "Character", "valueOf")
            if first != Some(Kind::Reference) =>
        {
            let (class, value) = (method.class, arguments[0]);
            return Some(match first? {
                Kind::Int => box_of::<i32>(arena, class, value, -128),
                Kind::Long => box_of::<i64>(arena, class, value, -128),
                Kind::Short => box_of::<i16>(arena, class, value, -128),
                _ => box_of::<u16>(arena, class, value, 0),
            });
        }
        ("Object", "<init>") => {
            return Some(Operand::of(
                arena,
                Construct(arguments[0], &crate::vm::vm().pending.has_no_finalizers),
            ));
        }
        ("invoke/MutableCallSite", "getTarget") => {
            return Some(Operand::of(
                arena,
                SiteTarget(arguments[0], method.class.known_field("target")),
            ));
        }
        ("Object", "getClass") => GetClass::make,
        ("Object", "hashCode") | ("System", "identityHashCode") => IdentityHash::make,
        ("System", "arraycopy") => ArrayCopy::make,
        ("Thread", "currentThread" | "currentCarrierThread") => CurrentThread::make,
        ("ref/Reference", "reachabilityFence") => KeepAlive::make,
        ("ref/Reference" | "ref/PhantomReference", "refersTo0") => RefersTo::make,
        ("Class", "isInstance") => IsInstance::make,
        ("Class", "isArray") => IsArray::make,
        ("Class", "isInterface") => IsInterface::make,
        ("Class", "isPrimitive") => IsPrimitive::make,
        ("Class", "isAssignableFrom") => IsAssignableFrom::make,
        ("Class", "getSuperclass") => Superclass::make,
        ("reflect/Array", "newArray") => {
            |arena, it| Operand::of(arena, NewArrayOf(it[0], it[1], Default::default()))
        }
        ("jdk/internal/misc/Unsafe", _) => match name {
            "allocateInstance" => AllocateInstance::make,
            "fullFence" => Fence::make,
            "loadFence" | "storeFence" => LightFence::make,
            "compareAndExchangeInt" => ExchangeInt::make,
            "compareAndExchangeLong" => ExchangeLong::make,
            "compareAndExchangeReference" => ExchangeReference::make,
            "compareAndSetInt" => TrySetInt::make,
            "compareAndSetLong" => TrySetLong::make,
            "compareAndSetReference" => TrySetReference::make,
            _ => return raw_access(arena, method, arguments),
        },
        _ => super::bulk::find(class, name, method.descriptor())?,
    };
    Some(operation(arena, arguments))
}
