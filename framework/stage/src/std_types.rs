//! Descriptions of the standard library's types.

use std::cell::{Cell, UnsafeCell};
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::mem::offset_of;

use lagotto_ir::{Precision, Width};

use crate::types::{Enum, Field, Reader, Storage, Variant, Writer, largest};
use crate::{Memory, Shape, Stage, Tracer, type_of};

macro_rules! scalars {
    ($($ty:ty: $shape:expr, |$value:ident| $encode:expr, |$word:ident| $decode:expr;)*) => {$(
        // SAFETY: one word, converted as the shape says.
        unsafe impl Stage for $ty {
            const SHAPE: Shape = $shape;
            const WORDS: usize = 1;
            const IS_WORDS: bool = size_of::<Self>() == 8;
            const MEMORY: Memory = Memory::of::<Self>();

            #[inline(always)]
            unsafe fn write(&self, words: *mut u64) {
                let $value = *self;
                // SAFETY: the caller gives room for a word.
                unsafe { words.write($encode) }
            }

            #[inline(always)]
            unsafe fn read(words: *const u64) -> Self {
                // SAFETY: the caller gives a word.
                let $word = unsafe { words.read() };
                $decode
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ident $width:ident),*) => {
        scalars! { $($ty: Shape::Int { width: Width::$width, signed: $ty::MIN != 0 }, |it| it as _, |it| it as _;)* }
    };
}

integers!(i8 I8, u8 U8, i16 I16, u16 U16, i32 I32, u32 U32, i64 Word, u64 Word, isize Word, usize Word);

const ORDERING: Enum = Enum {
    variants: &[
        Variant { name: "Less", tag: u64::MAX, fields: &[] },
        Variant { name: "Equal", tag: 0, fields: &[] },
        Variant { name: "Greater", tag: 1, fields: &[] },
    ],
    storage: Storage::Tagged(type_of::<i8>),
    locate: Memory::of::<i8>().load,
};

scalars! {
    bool: Shape::Bool, |it| it.into(), |it| it != 0;
    char: Shape::Int { width: Width::U32, signed: false }, |it| it.into(),
        |it| char::from_u32(it as u32).expect("the register holds a character");
    f32: Shape::Float(Precision::Single), |it| it.to_bits().into(), |it| f32::from_bits(it as u32);
    f64: Shape::Float(Precision::Double), |it| it.to_bits(), |it| f64::from_bits(it);
    Ordering: Shape::Enum(ORDERING), |it| it as u64, |it| (it as i64).cmp(&0);
    crate::Label: Shape::Label, |it| it.0.into(), |it| crate::Label(it as u32);
}

macro_rules! pointers {
    ($($ty:ty: $shape:expr;)*) => {$(
        // SAFETY: the words are the pointer's own, the address first. A reference is to a tree or
        // from a stack, and either is traced by other means.
        unsafe impl<T: Stage + ?Sized> Stage for $ty {
            const SHAPE: Shape = $shape;
            const WORDS: usize = size_of::<Self>() / 8;
            const IS_WORDS: bool = true;
            const MEMORY: Memory = Memory::of::<Self>();

            #[inline(always)]
            unsafe fn write(&self, words: *mut u64) {
                // SAFETY: the caller gives room for the pointer.
                unsafe { words.cast::<Self>().copy_from(self, 1) }
            }

            #[inline(always)]
            unsafe fn read(words: *const u64) -> Self {
                // SAFETY: the caller gives such a pointer.
                unsafe { words.cast::<Self>().read() }
            }
        }
    )*};
}

pointers! {
    &T: Shape::Reference { target: type_of::<T>, mutable: false };
    &mut T: Shape::Reference { target: type_of::<T>, mutable: true };
    *const T: Shape::Pointer { target: type_of::<T>, nullable: true };
    *mut T: Shape::Pointer { target: type_of::<T>, nullable: true };
}

/// Types that staged code reaches only in place.
macro_rules! in_place {
    ($([$($generics:tt)*] $ty:ty: $shape:expr, $memory:expr $(, |$this:ident| $items:expr)?;)*) => {$(
        // SAFETY: there are no words, and what the value owns is traced.
        unsafe impl<$($generics)*> Stage for $ty {
            const SHAPE: Shape = $shape;
            const WORDS: usize = 0;
            const MEMORY: Memory = $memory;

            unsafe fn write(&self, _: *mut u64) {}

            $(
                // Asking the items would be a cycle for a type that contains itself.
                const TRACES: bool = true;

                fn trace(&mut self, tracer: &mut Tracer) {
                    let $this = self;
                    $items.into_iter().for_each(|item| item.trace(tracer));
                }
            )?
        }
    )*};
}

const fn owner<P: std::ops::Deref<Target: Stage>>() -> Shape {
    // SAFETY: the caller of `resolve` passes the address of a `P`, and room for a reference.
    let resolve = |words: *mut u64| unsafe { Writer(words).put(&&**(*words as *const P)) };
    Shape::Owner { target: type_of::<P::Target>, resolve }
}

/// Rust data that only plain Rust looks into. Being `Send`, it holds no reference to the heap.
#[derive(Clone, Debug, Default)]
#[repr(transparent)]
pub struct Opaque<T: Send>(pub T);

in_place! {
    [] str: Shape::Slice(type_of::<u8>), Memory::UNSIZED;
    [] String: owner::<Self>(), Memory::of::<Self>();
    [T: Send] Opaque<T>: Shape::Opaque, Memory::of::<Self>();
    [T: Stage] [T]: Shape::Slice(type_of::<T>), Memory::UNSIZED, |this| this;
    [T: Stage] Vec<T>: owner::<Self>(), Memory::of::<Self>(), |this| this;
    [T: Stage + ?Sized] Box<T>: owner::<Self>(), Memory::of::<Self>(), |this| [&mut **this];
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        // SAFETY: the fields in order, each by its own description.
        #[allow(unused, clippy::unused_unit)]
        unsafe impl<$($name: Stage),*> Stage for ($($name,)*) {
            const SHAPE: Shape = Shape::Struct(&[$(
                Field { name: stringify!($index), offset: offset_of!(Self, $index), ty: type_of::<$name> }
            ),*]);
            const WORDS: usize = 0 $(+ $name::WORDS)*;
            const MEMORY: Memory = Memory::of::<Self>();
            const TRACES: bool = false $(|| $name::TRACES)*;

            #[inline(always)]
            unsafe fn write(&self, words: *mut u64) {
                let mut writer = Writer(words);
                // SAFETY: the caller gives room for all the fields.
                unsafe { $(writer.put(&self.$index);)* }
            }

            #[inline(always)]
            unsafe fn read(words: *const u64) -> Self {
                let mut reader = Reader(words);
                // SAFETY: the caller gives all the fields.
                unsafe { ($(reader.take::<$name>(),)*) }
            }

            fn trace(&mut self, tracer: &mut Tracer) {
                $(self.$index.trace(tracer);)*
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

// SAFETY: the elements in order, each by its own description.
unsafe impl<T: Stage, const N: usize> Stage for [T; N] {
    const SHAPE: Shape = Shape::Array(type_of::<T>, N);
    const WORDS: usize = N * T::WORDS;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = T::TRACES;

    unsafe fn write(&self, words: *mut u64) {
        let mut writer = Writer(words);
        // SAFETY: the caller gives room for all the elements.
        self.iter().for_each(|item| unsafe { writer.put(item) });
    }

    unsafe fn read(words: *const u64) -> Self {
        let mut reader = Reader(words);
        // SAFETY: the caller gives all the elements.
        std::array::from_fn(|_| unsafe { reader.take() })
    }

    fn trace(&mut self, tracer: &mut Tracer) {
        self.as_mut_slice().trace(tracer);
    }
}

// SAFETY: there is nothing in it.
unsafe impl<T: ?Sized> Stage for PhantomData<T> {
    const SHAPE: Shape = Shape::Struct(&[]);
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();

    unsafe fn write(&self, _: *mut u64) {}

    unsafe fn read(_: *const u64) -> Self {
        PhantomData
    }
}

macro_rules! cells {
    ($($cell:ident $traces:expr;)*) => {$(
        // SAFETY: a cell is laid out as its content, which no field name of staged code can reach.
        unsafe impl<T: Stage> Stage for $cell<T> {
            const SHAPE: Shape = Shape::Struct(&[Field { name: "", offset: 0, ty: type_of::<T> }]);
            const WORDS: usize = T::WORDS;
            const MEMORY: Memory = Memory::of::<Self>();
            const TRACES: bool = $traces;

            #[inline(always)]
            unsafe fn write(&self, words: *mut u64) {
                // SAFETY: the caller gives room, and nothing else borrows the content meanwhile.
                unsafe { (*std::ptr::from_ref(self).cast::<T>()).write(words) }
            }

            #[inline(always)]
            unsafe fn read(words: *const u64) -> Self {
                // SAFETY: the caller gives the content.
                $cell::new(unsafe { T::read(words) })
            }

            fn trace(&mut self, tracer: &mut Tracer) {
                self.get_mut().trace(tracer);
            }
        }
    )*};
}

cells! {
    UnsafeCell T::TRACES;
    Cell {
        assert!(!T::TRACES, "the collector does not see stores to a `Cell`; use `Field`");
        false
    };
}

macro_rules! two_variants {
    ($ty:ident<$($parameter:ident),*> $storage:ident: $($tag:literal $variant:ident $(($name:ident: $payload:ty))?),*) => {
        // SAFETY: the tag, then the payload by its own description.
        unsafe impl<$($parameter: Stage),*> Stage for $ty<$($parameter),*> {
            const SHAPE: Shape = Shape::Enum(Enum {
                variants: &[$(Variant {
                    name: stringify!($variant),
                    tag: $tag,
                    fields: &[$(Field { name: "0", offset: 0, ty: type_of::<$payload> })?],
                }),*],
                storage: Storage::$storage,
                // SAFETY: the caller of `locate` passes the address of this enum, and an index.
                locate: |words| unsafe {
                    *words = match (&*(*words as *const Self), *words.add(1)) {
                        $($(($variant($name), 0) => std::ptr::from_ref::<$payload>($name) as u64,)?
                        ($variant { .. }, _) => $tag,)*
                    }
                },
            });
            const WORDS: usize = 1 + largest(&[$($parameter::WORDS),*]);
            const MEMORY: Memory = Memory::of::<Self>();
            const TRACES: bool = $($parameter::TRACES)||*;

            #[inline(always)]
            unsafe fn write(&self, words: *mut u64) {
                let mut writer = Writer(words);
                // SAFETY: the caller gives room for the tag and the larger payload.
                unsafe {
                    match self {
                        $($variant $(($name))? => {
                            writer.put::<u64>(&$tag);
                            $(writer.put::<$payload>($name);)?
                        })*
                    }
                    writer.fill_to(words.add(Self::WORDS));
                }
            }

            #[inline(always)]
            unsafe fn read(words: *const u64) -> Self {
                let mut reader = Reader(words);
                // SAFETY: the caller gives the tag and its payload.
                unsafe {
                    match reader.take::<u64>() {
                        $($tag => $variant $((reader.take::<$payload>()))?,)*
                        _ => unreachable!("a register holds a tag of no variant"),
                    }
                }
            }

            fn trace(&mut self, tracer: &mut Tracer) {
                match self {
                    $($variant $(($name))? => { $($name.trace(tracer);)? })*
                }
            }
        }
    };
}

two_variants!(Option<T> Option: 0 None, 1 Some(value: T));
two_variants!(Result<T, E> Unknown: 0 Ok(value: T), 1 Err(error: E));
