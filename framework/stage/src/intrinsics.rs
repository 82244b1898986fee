//! Functions that mean something to the partial evaluator. Their bodies are the native meaning.

use lagotto_macros::staged;

use crate::Ty;
use crate::ops::Integer;

/// A place in a guest's code. Paths that hold different labels are never merged, so a label that
/// a node returns is still a constant at the next [`merge_point`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Label(pub u32);

/// Leaves compiled code and discards it; does nothing in the interpreter.
///
/// What follows is not compiled. It should change the tree so that the next compilation takes
/// another path.
#[staged]
#[intrinsic(Deoptimize)]
#[inline(always)]
pub fn deoptimize() {}

/// False in the interpreter, and from the moment of a deoptimization on.
///
/// The two sides must be alike to the guest: use it for profiling and the like.
#[staged]
#[intrinsic(InCompiledCode)]
#[inline(always)]
pub fn in_compiled_code() -> bool {
    false
}

/// Whether the partial evaluator knows `value`; false in the interpreter.
#[staged]
#[intrinsic(IsConstant)]
#[inline(always)]
pub fn is_constant<T: Copy>(_value: T) -> bool {
    false
}

/// As the first statement of a `loop`, gives the loop one copy of its body for each value of
/// `key`, which is a variable or a tuple of variables and must always be a constant.
#[staged]
#[intrinsic(MergePoint)]
#[inline(always)]
pub fn merge_point<K: Copy>(_key: K) {}

/// Tells the compiler how often a branch on `condition` is taken.
#[staged]
#[intrinsic(Probability)]
#[inline(always)]
pub fn with_probability(condition: bool, _probability: f32) -> bool {
    condition
}

/// `as`, for generic code.
#[staged]
#[intrinsic(Cast)]
#[inline(always)]
pub fn cast<A: Integer, B: Integer>(value: A) -> B {
    B::from_word(value.to_word())
}

/// The value of type `B` that has the words of `value`.
///
/// # Safety
/// Those words are a valid `B`.
#[staged]
#[intrinsic(Reinterpret)]
#[inline(always)]
pub unsafe fn reinterpret<A, B>(value: A) -> B {
    const { assert!(A::WORDS == B::WORDS && A::WORDS <= 16, "this value is too large for a cell") };
    let mut words = [0; 16];
    // SAFETY: there is room for the words, and the caller vouches for them.
    unsafe {
        value.write(words.as_mut_ptr());
        B::read(words.as_ptr())
    }
}

/// Reads memory that other code may write.
///
/// # Safety
/// `address` holds a `T`, and is never accessed as another type.
#[staged]
#[intrinsic(Load(crate::Access::Mutable))]
#[inline(always)]
pub unsafe fn load<T: Copy>(address: *const T) -> T {
    // SAFETY: the caller's promise.
    unsafe { address.read() }
}

/// Writes memory that holds no reference to the heap.
///
/// # Safety
/// As for [`load`].
#[staged]
#[intrinsic(Store(crate::Access::Mutable))]
#[inline(always)]
pub unsafe fn store<T: Copy>(address: *mut T, value: T) {
    const { assert!(!T::TRACES, "the collector does not see stores to a `Cell`; use `Field`") };
    // SAFETY: the caller's promise.
    unsafe { address.write(value) }
}

/// `std::ptr`, as far as staged code has it.
pub mod ptr {
    use lagotto_macros::staged;

    #[staged]
    #[inline(always)]
    pub fn eq<T: ?Sized>(a: *const T, b: *const T) -> bool {
        a as *const () == b as *const ()
    }
}

/// Reads the value at a constant address for the partial evaluator.
///
/// # Safety
/// `address` holds a value of type `ty`.
pub unsafe fn words_at(ty: Ty, address: u64) -> smallvec::SmallVec<u64, 4> {
    let mut words = smallvec::from_elem(address, ty.words().max(1));
    // SAFETY: the caller's promise, and there is room for the value.
    unsafe { ty.loader()(words.as_mut_ptr()) };
    words.truncate(ty.words());
    words
}
