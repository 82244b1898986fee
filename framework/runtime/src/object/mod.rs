//! Objects with properties, for dynamic guests.
//!
//! An object's [`Shape`] says which properties it has, where each lies, and for most of them which
//! tag its value has, so that the slot holds only the payload. An object that is used as a map
//! keeps its properties in a hash table instead, which may be the guest's own. Guest threads must not race on one object.

mod cache;
mod dictionary;
mod shape;
mod site;

use lagotto_macros::{Stage, staged};
use lagotto_stage::intrinsics::reinterpret;
use lagotto_stage::{__private::Field as FieldInfo, Memory, Stage, Tracer, type_of};
use smallvec::SmallVec;

pub use self::cache::{PropertyRead, PropertyWrite};
use self::dictionary::Dictionary;
use self::shape::{Location, Shape};
pub use self::site::AllocationSite;
use self::site::Size;
use crate::memory::{load_word, store_word};
use crate::{Array, Field, Gc, GuestValue, Text, Thrown};

/// The most words of slots that an object has in line, and what a site gives until it knows better.
const MAX_CAPACITY: u32 = 30;

/// Until it needs the word for something else, an object keeps its capacity in the top byte of its
/// second word, and the address of the [`Size`] it was given below that.
const CAPACITY_SHIFT: u32 = 56;

/// The alias class of an object's second word; each slot has the class of its index.
const EXTRA: u32 = MAX_CAPACITY;

#[derive(Clone, Copy, Stage)]
#[repr(u64)]
pub enum Key {
    /// An object that is given one becomes a map.
    Index(i64),
    /// Compared by content.
    Name(Gc<Text>),
}

/// The slots follow it in its heap object. `V` must be a `#[repr(u64)]` enum, and `H` is whatever
/// else the guest's objects have.
#[repr(C)]
pub struct Object<V, H = ()> {
    shape: Field<Gc<Shape<V>>>,
    /// By the shape: the capacity, the array of further properties, or the table.
    extra: Field<u64>,
    pub head: H,
}

#[staged]
impl<V: GuestValue, H> Object<V, H> {
    /// False once its properties are in a hash table.
    #[inline(always)]
    pub fn has_shape(&self) -> bool {
        self.shape.get().has_slots
    }

    /// How many properties its shape has.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.shape.get().count as usize
    }

    #[inline(always)]
    fn word(&self, index: u32) -> *mut u64 {
        (self as *const Self as usize + const { size_of::<Self>() } + 8 * index as usize)
            as *mut u64
    }

    #[inline(always)]
    fn extra<T>(&self) -> T {
        // SAFETY: the word is the object's, and each caller knows from the shape what it is.
        unsafe { reinterpret(load_word(&self.extra as *const Field<u64> as *const u64, EXTRA)) }
    }

    /// How many words of slots it has; known only while no property is spilled.
    #[inline(always)]
    fn capacity(&self) -> u32 {
        (self.extra::<u64>() >> CAPACITY_SHIFT) as u32
    }

    #[inline(always)]
    fn load(&self, location: Location) -> V {
        // SAFETY: the shape gave the location, so the words are there and make a `V`.
        unsafe {
            match location {
                Location::Typed { word, tag } => {
                    reinterpret((tag, load_word(self.word(word), word)))
                }
                Location::Tagged { word } => reinterpret((
                    load_word(self.word(word), word),
                    load_word(self.word(word + 1), word + 1),
                )),
                Location::Spilled { index } => {
                    self.extra::<Gc<Array<V>>>().elements()[index as usize].get()
                }
                Location::Absent => V::MISSING,
            }
        }
    }

    /// Does nothing, and says so, if the location cannot hold the value.
    #[inline(always)]
    fn store(&self, location: Location, value: V, reference_tags: u64) -> bool {
        // SAFETY: a value is a tag and a payload, and the shape gave the location.
        unsafe {
            let (its_tag, payload) = reinterpret::<V, (u64, u64)>(value);
            match location {
                Location::Typed { tag, .. } if tag != its_tag => return false,
                Location::Typed { word, tag } => {
                    store_word(self.word(word), payload, word, reference_tags >> tag & 1 != 0)
                }
                Location::Tagged { word } => {
                    // The payload first: making it real may collect, and must see no stray tag.
                    store_word(
                        self.word(word + 1),
                        payload,
                        word + 1,
                        reference_tags >> its_tag & 1 != 0,
                    );
                    store_word(self.word(word), its_tag, word, false);
                }
                Location::Spilled { index } => {
                    self.extra::<Gc<Array<V>>>().elements()[index as usize].set(value)
                }
                Location::Absent => return false,
            }
        }
        true
    }

    #[boundary(leaf)]
    #[inline]
    pub fn get(&self, key: Key) -> Option<V> {
        let shape = self.shape.get();
        match key {
            _ if shape.is_dictionary => self.extra::<Gc<Dictionary<V>>>().get(key),
            Key::Name(name) => shape.find(&name).map(|location| self.load(location)),
            Key::Index(_) => None,
        }
    }

    /// Adds the property or replaces its value.
    #[boundary]
    pub fn set(&self, key: Key, value: V) -> Result<(), Thrown> {
        self.put(key, value, false)
    }
}

impl<V: GuestValue, H: Stage> Object<V, H> {
    /// The name and value of one of its shape's properties, which are in the order of their adding.
    #[inline]
    pub fn property(&self, position: usize) -> Option<(Gc<Text>, V)> {
        self.shape.get().properties.get(position).map(|it| (it.name, self.load(it.location)))
    }

    #[inline]
    pub fn position_of(&self, name: &Text) -> Option<usize> {
        self.shape.get().position_of(name)
    }

    /// Whether one more property would make it a map.
    pub fn is_full(&self) -> bool {
        self.count() == shape::MAX_PROPERTIES
    }

    /// Forgets its properties, for a guest that keeps them in its head from now on.
    pub fn drop_shape(&self) {
        self.shape.set(self.shape.get().shapes().external);
        self.set_extra(0);
    }

    fn set_extra(&self, word: usize) {
        // SAFETY: the word is the object's; the caller sets the shape before anything can collect.
        unsafe {
            store_word(std::ptr::from_ref(&self.extra).cast_mut().cast(), word as u64, EXTRA, true)
        };
    }

    /// A key that `is_literal` stands in the guest's source, so there are only so many of them.
    fn put(&self, key: Key, value: V, is_literal: bool) -> Result<(), Thrown> {
        let shape = self.shape.get();
        if shape.is_dictionary {
            return self.extra::<Gc<Dictionary<V>>>().set(key, value);
        }
        assert!(shape.has_slots, "the object has dropped its shape");
        if let Key::Name(name) = key {
            if let Some(location) = shape.find(&name) {
                if !self.store(location, value, shape.reference_tags) {
                    self.lay_out_again(Some((name, value)))?;
                }
                return Ok(());
            }
            let room = if shape.spilled == 0 { self.capacity() } else { 0 };
            if let Some(next) = shape.with(name, value.to_words()[0], room, is_literal) {
                return self.grow_into(next, value);
            }
        }
        let dictionary = Dictionary::with_capacity(shape.properties.len() + 1)?;
        for property in &shape.properties {
            dictionary.set(Key::Name(property.name), self.load(property.location))?;
        }
        dictionary.set(key, value)?;
        let map_shape = shape.shapes().dictionary;
        self.set_extra(dictionary.address());
        self.shape.set(map_shape);
        Ok(())
    }

    /// Takes on a shape that has one more property, with this value.
    fn grow_into(&self, next: Gc<Shape<V>>, value: V) -> Result<(), Thrown> {
        let location = next.newest();
        if let Location::Spilled { index } = location
            && (index == 0 || index as usize == self.extra::<Gc<Array<V>>>().elements().len())
        {
            if index == 0
                // SAFETY: with nothing spilled yet, the address is null or that of a traced size.
                && let Some(size) = unsafe { (size_address(self.extra()) as *const Size).as_ref() }
            {
                size.note_overflow();
            }
            let larger = Array::new(2 * (index as usize).max(2), V::MISSING)?;
            for (index, new) in larger.elements()[..index as usize].iter().enumerate() {
                new.set(self.load(Location::Spilled { index: index as u32 }));
            }
            self.set_extra(larger.address());
        }
        self.store(location, value, next.reference_tags);
        self.shape.set(next);
        Ok(())
    }

    /// Takes on current shapes, perhaps because one property is to hold a value of another tag.
    fn lay_out_again(&self, changed: Option<(Gc<Text>, V)>) -> Result<(), Thrown> {
        let shape = self.shape.get();
        // They fit on the stack, where the collector finds them.
        let old: SmallVec<V, { shape::MAX_PROPERTIES }> =
            shape.properties.iter().map(|it| self.load(it.location)).collect();
        let extra = if shape.spilled == 0 {
            self.extra()
        } else {
            (shape.words as usize) << CAPACITY_SHIFT
        };
        changed.inspect(|(name, _)| shape.generalize(name));
        self.shape.set(shape.shapes().empty);
        self.set_extra(extra);
        for (property, old) in shape.properties.iter().zip(old) {
            let new = changed.filter(|(name, _)| property.name.equals(name));
            self.put(Key::Name(property.name), new.map_or(old, |it| it.1), true)?;
        }
        Ok(())
    }
}

fn size_address(extra: u64) -> u64 {
    extra & ((1 << CAPACITY_SHIFT) - 1)
}

// SAFETY: staged code sees the fields, and the shape says which other words to trace.
unsafe impl<V: Stage, H: Stage> Stage for Object<V, H> {
    const SHAPE: lagotto_stage::Shape = lagotto_stage::Shape::Struct(&[
        FieldInfo { name: "shape", offset: 0, ty: type_of::<Field<Gc<Shape<V>>>> },
        FieldInfo { name: "extra", offset: 8, ty: type_of::<Field<u64>> },
        FieldInfo { name: "head", offset: 16, ty: type_of::<H> },
    ]);
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        self.shape.trace(tracer);
        self.head.trace(tracer);
        let words = std::ptr::from_mut(self) as usize as *mut u64;
        // SAFETY: the first word is the shape, or null in an object that is not yet filled in.
        let Some(shape) = (unsafe { (words.read() as *const Shape<V>).as_ref() }) else { return };
        // SAFETY: the shape says that these words are there, and which are references.
        unsafe {
            if shape.is_dictionary || shape.spilled != 0 {
                tracer.visit(&mut *words.add(1).cast());
            } else {
                // A size never moves, so a copy of its address will do.
                tracer
                    .visit(&mut *std::ptr::from_mut(&mut size_address(words.add(1).read())).cast());
            }
            let mut traced = shape.traced_words;
            while traced != 0 {
                let (word, bit) = (
                    words.add(size_of::<Self>() / 8 + traced.trailing_zeros() as usize),
                    traced.isolate_lowest_one(),
                );
                if shape.tagged_words & bit == 0
                    || shape.reference_tags >> word.sub(1).read() & 1 != 0
                {
                    tracer.visit(&mut *word.cast());
                }
                traced ^= bit;
            }
        }
    }
}
