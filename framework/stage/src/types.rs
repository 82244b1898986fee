//! Descriptions of Rust types.
//!
//! In a template a value is a run of words: one for each scalar, and for an enum its tag followed
//! by the fields of the variant, padded with zeros. That form does not depend on how rustc lays
//! the type out, and [`Stage`] converts between the two.

use std::any::TypeId;
use std::fmt;

use lagotto_heap::Ref;
use lagotto_ir::{Precision, Width};

/// A type that staged code and the collector understand. Derive it.
///
/// # Safety
/// The constants describe the type truly, `write` and `read` agree with them, and `trace` reports
/// every reference to the heap that the value holds.
#[diagnostic::on_unimplemented(
    message = "staged code and the collector know nothing of `{Self}`",
    note = "add `#[derive(Stage)]` to it, or wrap it in `Opaque` if only plain Rust uses it"
)]
pub unsafe trait Stage {
    const SHAPE: Shape;
    const WORDS: usize;
    const MEMORY: Memory;
    /// Whether a value may hold references to the heap.
    const TRACES: bool = false;
    /// Whether a value in memory is exactly its words, so that it can be copied as it is.
    const IS_WORDS: bool = false;

    /// # Safety
    /// `words` has room for [`Self::WORDS`].
    unsafe fn write(&self, words: *mut u64);

    /// # Safety
    /// `words` holds a value of this type.
    unsafe fn read(_words: *const u64) -> Self
    where
        Self: Sized,
    {
        unreachable!("`{}` is never held in registers", std::any::type_name::<Self>())
    }

    fn trace(&mut self, _tracer: &mut Tracer) {}

    /// Traces at least these bytes. A long array does no more.
    fn trace_bytes(&mut self, _bytes: std::ops::Range<usize>, tracer: &mut Tracer) {
        self.trace(tracer);
    }
}

/// Receives the heap references that a value holds.
pub struct Tracer<'a, 'heap> {
    pub heap: &'a mut lagotto_heap::Tracer<'heap>,
    /// Set for trees, which compiler threads and compiled code expect not to change.
    pub pins: bool,
}

impl Tracer<'_, '_> {
    #[inline(always)]
    pub fn visit(&mut self, slot: &mut Ref) {
        // Compiled code may collect between allocating an object and filling it in.
        // SAFETY: a reference is one word.
        if unsafe { std::ptr::from_mut(slot).cast::<usize>().read_volatile() } == 0 {
            return;
        }
        if self.pins { self.heap.pin(*slot) } else { self.heap.visit(slot) }
    }
}

pub struct Type {
    id: fn() -> TypeId,
    name: fn() -> &'static str,
    shape: Shape,
    words: usize,
    memory: Memory,
    traces: bool,
}

/// Types refer to each other through functions, so that they can be recursive.
pub type TypeRef = fn() -> &'static Type;

pub fn type_of<T: Stage + ?Sized>() -> &'static Type {
    const {
        &Type {
            id: typeid::of::<T>,
            name: std::any::type_name::<T>,
            shape: T::SHAPE,
            words: T::WORDS,
            memory: T::MEMORY,
            traces: T::TRACES,
        }
    }
}

/// The type of something that staged code holds by value.
pub fn value_type<T: Stage>() -> Ty {
    const {
        assert!(
            !std::mem::needs_drop::<T>(),
            "staged code drops nothing, so it cannot hold this type by value; pass a reference"
        );
    }
    Ty::of::<T>()
}

#[derive(Clone, Copy)]
pub enum Shape {
    Int {
        width: Width,
        signed: bool,
    },
    Bool,
    Float(Precision),
    /// A `u32` that paths are never merged on.
    Label,
    Struct(&'static [Field]),
    Enum(Enum),
    Array(TypeRef, usize),
    Slice(TypeRef),
    Reference {
        target: TypeRef,
        mutable: bool,
    },
    /// A pointer other than a reference, which leads to its target with no call.
    Pointer {
        target: TypeRef,
        nullable: bool,
    },
    /// Owns its target, whose address `resolve` gives for the owner's.
    Owner {
        target: TypeRef,
        resolve: unsafe fn(*mut u64),
    },
    Opaque,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    /// In a struct's memory; not known in a variant's.
    pub offset: usize,
    pub ty: TypeRef,
}

#[derive(Clone, Copy)]
pub struct Enum {
    pub variants: &'static [Variant],
    pub storage: Storage,
    /// From an address and a field's index to the field's address, or for no such field, the tag.
    pub locate: unsafe fn(*mut u64),
}

#[derive(Clone, Copy)]
pub struct Variant {
    pub name: &'static str,
    pub tag: u64,
    pub fields: &'static [Field],
}

#[derive(Clone, Copy)]
pub enum Storage {
    Unknown,
    /// `#[repr]` of this integer type.
    Tagged(TypeRef),
    Option,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub size: Option<usize>,
    /// From an address to the value there.
    pub load: unsafe fn(*mut u64),
    /// Makes the value of some words on the stack, lends its address, and writes it back.
    pub lend: unsafe fn(*mut u64, &mut dyn FnMut(u64)),
}

impl Memory {
    pub const UNSIZED: Memory = Memory {
        size: None,
        load: |_| unreachable!("the type has no size"),
        lend: |_, _| unreachable!("the type has no size"),
    };

    pub const fn of<T: Stage>() -> Memory {
        Memory {
            size: Some(size_of::<T>()),
            // SAFETY: the caller passes the address of a `T`, and room for its words.
            load: |words| unsafe { (*(*words as *const T)).write(words) },
            // SAFETY: the caller passes the words of a `T`.
            lend: |words, borrower| unsafe {
                let mut value = std::mem::ManuallyDrop::new(T::read(words));
                borrower(&raw mut value as u64);
                T::write(&value, words);
            },
        }
    }
}

/// A part of a value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// One word, at this offset.
    Scalar(usize, Width),
    /// An `Option` of a pointer: two words, of which only the second is stored.
    Nullable(usize),
}

/// A type under any number of references. Borrowing a place needs the type of the reference,
/// which nothing has described, so references are counted rather than described.
#[derive(Clone, Copy)]
pub struct Ty {
    base: &'static Type,
    references: u8,
    /// Whether one of the references is `&mut`, as far as is described. Equality ignores it.
    is_mutable: bool,
}

impl Ty {
    pub fn of<T: Stage + ?Sized>() -> Ty {
        Ty::new(type_of::<T>)
    }

    pub fn new(ty: TypeRef) -> Ty {
        match ty().shape {
            Shape::Reference { target, mutable } => {
                let shared = Ty::new(target).reference();
                Ty { is_mutable: shared.is_mutable || mutable, ..shared }
            }
            _ => Ty { base: ty(), references: 0, is_mutable: false },
        }
    }

    pub fn reference(self) -> Ty {
        Ty { references: self.references + 1, ..self }
    }

    pub fn referent(self) -> Option<Ty> {
        Some(Ty { references: self.references.checked_sub(1)?, ..self })
    }

    pub(crate) fn is_mutable_reference(self) -> bool {
        self.references > 0 && self.is_mutable
    }

    pub(crate) fn is_object(self) -> bool {
        self.size().is_none() && matches!(self.shape(), Shape::Opaque)
    }

    /// Whether `test` holds of the type or of one that it holds by value.
    pub(crate) fn holds(self, test: &dyn Fn(Ty) -> bool) -> bool {
        let any = |fields: &[Field]| fields.iter().any(|it| Ty::new(it.ty).holds(test));
        test(self)
            || match *self.shape() {
                Shape::Struct(fields) => any(fields),
                Shape::Enum(it) => it.variants.iter().any(|it| any(it.fields)),
                Shape::Array(element, _) => Ty::new(element).holds(test),
                _ => false,
            }
    }

    /// [`Shape::Opaque`] for a reference.
    pub fn shape(self) -> &'static Shape {
        if self.references == 0 { &self.base.shape } else { &Shape::Opaque }
    }

    pub fn words(self) -> usize {
        match self.referent() {
            Some(target) => 1 + usize::from(target.size().is_none()),
            None => self.base.words,
        }
    }

    pub fn size(self) -> Option<usize> {
        if self.references == 0 { self.base.memory.size } else { Some(8 * self.words()) }
    }

    pub fn traces(self) -> bool {
        self.references == 0 && self.base.traces
    }

    pub fn id(self) -> (TypeId, u8) {
        ((self.base.id)(), self.references)
    }

    /// A function from an address to the words of the value there.
    pub fn loader(self) -> unsafe fn(*mut u64) {
        self.memory().load
    }

    pub(crate) fn memory(self) -> Memory {
        match (self.references, self.words()) {
            (0, _) => self.base.memory,
            (_, 1) => Memory::of::<u64>(),
            _ => Memory::of::<[u64; 2]>(),
        }
    }

    /// The fields of a struct, a tuple or an array, each with its offset in memory.
    pub fn parts(self) -> Vec<(usize, Ty)> {
        match *self.shape() {
            Shape::Struct(fields) => fields.iter().map(|it| (it.offset, Ty::new(it.ty))).collect(),
            Shape::Array(element, length) => {
                let element = Ty::new(element);
                (0..length).map(|index| (index * element.size().unwrap_or(0), element)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Where the value's words lie in memory, unless only rustc knows.
    pub fn pieces(self) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        self.collect_pieces(0, &mut pieces).then_some(pieces)
    }

    fn collect_pieces(self, offset: usize, pieces: &mut Vec<Piece>) -> bool {
        let whole_words =
            (0..self.words()).map(|index| Piece::Scalar(offset + 8 * index, Width::Word));
        match *self.shape() {
            Shape::Int { width, .. } => pieces.push(Piece::Scalar(offset, width)),
            Shape::Bool => pieces.push(Piece::Scalar(offset, Width::U8)),
            Shape::Label | Shape::Float(Precision::Single) => {
                pieces.push(Piece::Scalar(offset, Width::U32))
            }
            Shape::Struct(_) | Shape::Array(..) => {
                return self
                    .parts()
                    .iter()
                    .all(|(at, part)| part.collect_pieces(offset + at, pieces));
            }
            Shape::Enum(Enum { storage: Storage::Tagged(tag), .. }) if self.words() == 1 => {
                return Ty::new(tag).collect_pieces(offset, pieces);
            }
            Shape::Enum(Enum { storage: Storage::Tagged(tag), variants, .. })
                if Ty::new(tag).is_plain_words()
                    && variants
                        .iter()
                        .flat_map(|it| it.fields)
                        .all(|it| Ty::new(it.ty).is_plain_words()) =>
            {
                pieces.extend(whole_words);
            }
            Shape::Enum(Enum { storage: Storage::Option, variants, .. })
                if self.size() == Some(8)
                    && Ty::new(variants[1].fields[0].ty).is_thin_pointer() =>
            {
                pieces.push(Piece::Nullable(offset));
            }
            Shape::Float(Precision::Double) | Shape::Pointer { .. } => pieces.extend(whole_words),
            _ if self.references > 0 => pieces.extend(whole_words),
            _ => return false,
        }
        true
    }

    /// Whether the value in memory is exactly its words.
    pub fn is_plain_words(self) -> bool {
        let in_place =
            |(index, piece): (usize, &Piece)| *piece == Piece::Scalar(8 * index, Width::Word);
        self.size() == Some(8 * self.words())
            && self.pieces().is_some_and(|pieces| pieces.iter().enumerate().all(in_place))
    }

    /// Whether words that are all zero are a value.
    pub fn can_be_zero(self) -> bool {
        match *self.shape() {
            Shape::Int { .. } | Shape::Bool | Shape::Float(_) | Shape::Label => true,
            Shape::Struct(_) | Shape::Array(..) => {
                self.parts().iter().all(|(_, part)| part.can_be_zero())
            }
            Shape::Enum(Enum { variants, .. }) => variants
                .iter()
                .any(|it| it.tag == 0 && it.fields.iter().all(|it| Ty::new(it.ty).can_be_zero())),
            Shape::Pointer { nullable, .. } => nullable,
            _ => false,
        }
    }

    fn is_thin_pointer(self) -> bool {
        let is_pointer =
            self.references > 0 || matches!(self.shape(), Shape::Pointer { nullable: false, .. });
        self.words() == 1
            && (is_pointer || self.parts().iter().any(|(_, part)| part.is_thin_pointer()))
    }

    /// Calls `each` with the index of every word of a value that is a pointer.
    pub fn for_each_pointer(self, words: &[u64], each: &mut dyn FnMut(usize)) {
        let mut in_turn = |mut start: usize, parts: &mut dyn Iterator<Item = Ty>| {
            for part in parts {
                part.for_each_pointer(&words[start..], &mut |index| each(start + index));
                start += part.words();
            }
        };
        match *self.shape() {
            Shape::Struct(fields) => in_turn(0, &mut fields.iter().map(|it| Ty::new(it.ty))),
            Shape::Array(element, length) => {
                in_turn(0, &mut std::iter::repeat_n(Ty::new(element), length))
            }
            Shape::Enum(Enum { variants, .. }) => {
                let fields =
                    variants.iter().filter(|it| it.tag == words[0]).flat_map(|it| it.fields);
                in_turn(1, &mut fields.map(|it| Ty::new(it.ty)));
            }
            Shape::Pointer { .. } if words[0] != 0 => each(0),
            _ if self.references > 0 => each(0),
            _ => {}
        }
    }
}

impl PartialEq for Ty {
    fn eq(&self, other: &Ty) -> bool {
        self.id() == other.id()
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", "&".repeat(self.references.into()), (self.base.name)())
    }
}

pub const fn largest(sizes: &[usize]) -> usize {
    match sizes {
        [] => 0,
        [first, rest @ ..] => {
            let other = largest(rest);
            if *first > other { *first } else { other }
        }
    }
}

/// Takes values from words, one after another.
pub struct Reader(pub *const u64);

impl Reader {
    /// # Safety
    /// The next words hold a `T`.
    #[inline(always)]
    pub unsafe fn take<T: Stage>(&mut self) -> T {
        let start = self.0;
        self.0 = start.wrapping_add(T::WORDS);
        // SAFETY: the caller's promise.
        unsafe { T::read(start) }
    }
}

/// Puts values into words, one after another.
pub struct Writer(pub *mut u64);

impl Writer {
    /// # Safety
    /// There is room for the value's words.
    #[inline(always)]
    pub unsafe fn put<T: Stage>(&mut self, value: &T) {
        // SAFETY: the caller's promise.
        unsafe { value.write(self.0) };
        self.0 = self.0.wrapping_add(T::WORDS);
    }

    /// # Safety
    /// There is room up to `end`.
    #[inline(always)]
    pub unsafe fn fill_to(&mut self, end: *mut u64) {
        while self.0 < end {
            // SAFETY: the caller's promise.
            unsafe { self.put(&0u64) };
        }
    }
}
