//! Making arrays, and their lengths and elements.

use std::marker::PhantomData;

use lagotto::{
    ConditionProfile, Final, Frame, Gc, Stage, Thrown, boundary, deoptimize, in_compiled_code,
    is_constant, raw, staged,
};

use super::objects::ClassProfile;
use super::{Expression, Link, Operand, Site, fault};
use crate::class::Class;
use crate::heap::Object;
use crate::throw::{self, throw};
use crate::value::{Fallible, Outcome, VOID, Value};
use crate::vm::vm;

/// HotSpot's limit, which libraries know.
pub const MAX_LENGTH: i32 = i32::MAX - 2;

#[derive(Stage)]
pub struct Length<'a> {
    pub array: Operand<'a>,
    pub site: Site,
}

#[staged]
impl Expression for Length<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        Ok(self.site.non_null(frame, self.array.get(frame)?)?.length().word())
    }
}

#[derive(Stage)]
pub struct Element<'a> {
    pub array: Operand<'a>,
    pub index: Operand<'a>,
    pub site: Site,
}

#[staged]
impl Element<'_> {
    #[inline(always)]
    fn check(&self, frame: Frame, array: Object, index: i32) -> Fallible {
        if !self.site.non_null(frame, array)?.has_index(index) {
            return Err(self
                .site
                .raise(frame, fault::INDEX, || out_of_bounds(index, array.length())));
        }
        Ok(())
    }
}

#[boundary]
#[cold]
pub fn out_of_bounds(index: i32, length: i32) -> Thrown {
    let message = format!("Index {index} out of bounds for length {length}");
    throw::new("java/lang/ArrayIndexOutOfBoundsException", Some(&message))
}

#[derive(Stage)]
pub struct LoadElement<'a, T>(pub Element<'a>, pub PhantomData<T>);

#[staged]
impl<T: Value> Expression for LoadElement<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (array, index): (Object, i32) = (self.0.array.get(frame)?, self.0.index.get(frame)?);
        self.0.check(frame, array, index)?;
        if in_compiled_code()
            && is_constant((array, index))
            && let Operand::Node(source) = self.0.array
            && source.has_stable_elements()
        {
            // SAFETY: the verifier has checked the type, and this node the index.
            return Ok(unsafe {
                raw::load_stable_of(array.element_at::<T>(index) as *const T, raw::ANY_ALIAS)
            }
            .word());
        }
        // SAFETY: as above.
        Ok(unsafe { array.load::<T>(index) }.word())
    }
}

#[derive(Stage)]
pub struct StoreElement<'a, T> {
    pub element: Element<'a>,
    pub value: Operand<'a>,
    /// Whether it stores a byte that would not do as a boolean.
    pub may_need_mask: bool,
    pub classes: ClassProfile,
    pub ty: PhantomData<T>,
}

#[staged]
impl<T: Value> Expression for StoreElement<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let (array, index): (Object, i32) =
            (self.element.array.get(frame)?, self.element.index.get(frame)?);
        let mut value: crate::value::Word = self.value.get(frame)?;
        self.element.check(frame, array, index)?;
        if T::TRACES {
            let (object, class): (Object, _) = (value.get(), self.classes.class_of(array));
            if !object.is_null() && !class.accepts_element(object.class()) {
                self.element.site.fail(frame);
                return Err(wrong_element(object));
            }
        } else if const { size_of::<T>() == 1 }
            && self.may_need_mask
            && !(is_constant(value) && value.0 <= 1)
        {
            value = (value.get::<i32>() & self.classes.class_of(array).layout.byte_mask).word();
        }
        // SAFETY: the type and the index have been checked.
        unsafe { array.store::<T>(index, value.get()) };
        Ok(VOID)
    }
}

#[boundary]
#[cold]
fn wrong_element(element: Object) -> Thrown {
    throw::new("java/lang/ArrayStoreException", Some(&element.class().java_name()))
}

#[derive(Stage)]
pub struct NewArray<'a> {
    pub length: Operand<'a>,
    /// Names the class of the elements, unless those are primitive, and leads to the array's.
    pub link: Link<Class>,
    pub is_short: ConditionProfile,
}

#[staged]
impl Expression for NewArray<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let length: i32 = self.length.get(frame)?;
        let class = self.link.get(frame, || self.resolve())?;
        if length as u32 > MAX_LENGTH as u32 {
            self.link.site.fail(frame);
            return Err(impossible_length(length));
        }
        Ok(self
            .link
            .site
            .check(frame, Object::new_profiled_array(class, length, &self.is_short))?
            .word())
    }
}

#[boundary]
impl NewArray<'_> {
    #[cold]
    fn resolve(&self) -> Fallible<Gc<Class>> {
        self.link.resolve_class()?.array()
    }
}

#[boundary]
#[cold]
pub fn impossible_length(length: i32) -> Thrown {
    match length {
        ..0 => throw::new("java/lang/NegativeArraySizeException", Some(&length.to_string())),
        _ => {
            throw::new("java/lang/OutOfMemoryError", Some("Requested array size exceeds VM limit"))
        }
    }
}

/// The longest array that is cloned element by element, so that escape analysis can see through it.
const MAX_UNROLLED_LENGTH: i32 = 8;

/// `clone`, of an array of `T`.
#[derive(Stage)]
pub struct CloneArray<'a, T> {
    array: Operand<'a>,
    site: Site,
    classes: ClassProfile,
    /// One more than the only length so far, or -1 if that is too long or there have been others.
    seen: Final<i32>,
    ty: PhantomData<T>,
}

impl<'a, T> CloneArray<'a, T> {
    pub fn new(array: Operand<'a>, site: Site) -> Self {
        CloneArray {
            array,
            site,
            classes: Default::default(),
            seen: Final::new(0),
            ty: PhantomData,
        }
    }
}

#[staged]
impl<T: Value> Expression for CloneArray<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let array = self.site.non_null(frame, self.array.get(frame)?)?;
        let length = self.seen.get() - 1;
        if length != -2 {
            if length == array.length() {
                let copy = Object::new_short_array(self.classes.class_of(array), length);
                for index in 0..length {
                    // SAFETY: both are arrays of `T`, and have the index.
                    unsafe { copy.store::<T>(index, array.load(index)) };
                }
                return Ok(copy.word());
            }
            deoptimize();
            let is_first = length == -1 && array.length() <= MAX_UNROLLED_LENGTH;
            self.seen.set(if is_first { array.length() + 1 } else { -1 });
        }
        Ok(self.site.check(frame, array.duplicate())?.word())
    }
}

#[derive(Stage)]
pub struct NewMultiArray<'a> {
    pub lengths: &'a [Operand<'a>],
    pub link: Link<Class>,
}

#[staged]
impl Expression for NewMultiArray<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let lengths = new_ints(self.lengths.len() as i32)?;
        for (index, length) in self.lengths.iter().enumerate() {
            let length: i32 = length.get(frame)?;
            // SAFETY: it has an int for each.
            unsafe { lengths.store(index as i32, length) };
        }
        let class = self.link.class(frame)?;
        self.link.site.mark(frame);
        Ok(new_multi_array(class, lengths)?.word())
    }
}

#[boundary(leaf)]
fn new_ints(length: i32) -> Fallible<Object> {
    Object::new_array(vm().primitive_array(lagotto_classfile::Kind::Int), length)
}

/// `lengths` is an `int[]` of at least one length, and at most one for each dimension.
#[boundary]
pub fn new_multi_array(class: Gc<Class>, lengths: Object) -> Fallible<Object> {
    let lengths = lengths.elements::<i32>().to_vec();
    if let Some(length) = lengths.iter().find(|&&it| it < 0) {
        throw!(NegativeArraySizeException, "{length}");
    }
    nested(class, &lengths)
}

fn nested(class: Gc<Class>, lengths: &[i32]) -> Fallible<Object> {
    match class.component {
        Some(inner) if lengths.len() > 1 => {
            Object::list(inner, 0..lengths[0], |_| nested(inner, &lengths[1..]))
        }
        _ => Object::new_array(class, lengths[0]),
    }
}
