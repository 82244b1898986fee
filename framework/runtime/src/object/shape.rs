//! Shapes: a tree of layouts, each its parent's with one more property.
//!
//! A property starts out typed, by the tag of its first value. When it meets another, the branch
//! is regrown from there with the property tagged, and the old one becomes obsolete. So objects
//! that got the same properties in the same order come to share one shape, whatever they hold.

use std::marker::PhantomData;

use hashbrown::HashTable;
use lagotto_macros::Stage;
use lagotto_stage::{Memory, Stage, Tracer, Ty};
use parking_lot::Mutex;

use crate::memory::note_store;
use crate::{Assumption, Field, Final, Gc, GuestValue, Text, charge_memory, context};

/// An object with more becomes a map.
pub const MAX_PROPERTIES: usize = 48;

/// Computed names may add this many shapes to an engine; past that they make maps.
const MAX_COMPUTED_SHAPES: u32 = 1024;

#[derive(Clone, Copy, Stage)]
pub enum Location {
    /// One word in line, which is the payload.
    Typed { word: u32, tag: u64 },
    /// Two words in line.
    Tagged { word: u32 },
    /// In the array of those that did not fit.
    Spilled { index: u32 },
    /// Only in a cache.
    Absent,
}

#[derive(Clone, Copy, Stage)]
pub struct Property {
    pub name: Gc<Text>,
    hash: u32,
    pub location: Location,
}

#[derive(Stage)]
pub struct Shape<V> {
    pub properties: Vec<Property>,
    /// How many words in line, and how many spilled values, are in use.
    pub words: u32,
    pub spilled: u32,
    pub count: u32,
    /// Has the [`filter_bit`] of each name that its objects may have.
    pub filter: u64,
    pub has_slots: bool,
    pub is_dictionary: bool,
    /// The words that may be references, and which of them follow a tag that decides.
    pub traced_words: u32,
    pub tagged_words: u32,
    /// The tags of `V` whose payload is a reference.
    pub reference_tags: u64,
    /// Valid until the shape is obsolete.
    pub is_current: Assumption,
    parent: Option<Gc<Shape<V>>>,
    children: Children<V>,
    shapes: Final<Option<Gc<Shapes<V>>>>,
}

#[inline]
pub fn filter_bit(name: &Text) -> u64 {
    1 << (name.hash() % 64)
}

/// The hash table looks at both ends of a hash.
fn wide_hash(name: &Text) -> u64 {
    crate::text::spread(name.hash())
}

/// By the name of their newest property.
struct Children<V>(Mutex<HashTable<Child<V>>>);

/// The shapes that add one name: in line, and spilled.
struct Child<V> {
    name: Gc<Text>,
    is_tagged: bool,
    shapes: [Option<Gc<Shape<V>>>; 2],
}

/// An engine's roots.
#[derive(Stage)]
pub struct Shapes<V> {
    pub empty: Gc<Shape<V>>,
    pub dictionary: Gc<Shape<V>>,
    /// Of objects whose guest keeps their properties.
    pub external: Gc<Shape<V>>,
    computed: Field<u32>,
    values: PhantomData<V>,
}

impl<V: GuestValue> Default for Shapes<V> {
    fn default() -> Self {
        let lagotto_stage::Shape::Enum(value) = Ty::of::<V>().shape() else {
            panic!("an object's values must be an enum")
        };
        let references =
            value.variants.iter().filter(|it| it.fields.iter().any(|it| Ty::new(it.ty).traces()));
        assert!(
            value.variants.iter().all(|it| it.tag < 64),
            "an object's values must have tags below 64"
        );
        let reference_tags = references.fold(0, |tags, it| tags | 1 << it.tag);
        let without_slots = |is_dictionary| {
            let blank = Shape::blank(reference_tags);
            Gc::pinned(Shape { filter: u64::MAX, has_slots: false, is_dictionary, ..blank })
        };
        Shapes {
            empty: Gc::pinned(Shape::blank(reference_tags)),
            dictionary: without_slots(true),
            external: without_slots(false),
            computed: Field::new(0),
            values: PhantomData,
        }
    }
}

impl<V: GuestValue> Shape<V> {
    fn blank(reference_tags: u64) -> Self {
        Shape {
            properties: Vec::new(),
            words: 0,
            spilled: 0,
            count: 0,
            filter: 0,
            has_slots: true,
            is_dictionary: false,
            traced_words: 0,
            tagged_words: 0,
            reference_tags,
            is_current: Assumption::default(),
            parent: None,
            children: Children(Mutex::default()),
            shapes: Final::new(None),
        }
    }

    /// Its engine's roots, without the lock that [`context`] takes.
    #[inline]
    pub fn shapes(&self) -> Gc<Shapes<V>> {
        self.shapes.get().unwrap_or_else(|| {
            let shapes = context();
            self.shapes.set(Some(shapes));
            shapes
        })
    }

    #[inline]
    pub fn position_of(&self, name: &Text) -> Option<usize> {
        if self.filter & filter_bit(name) == 0 {
            return None;
        }
        let hash = name.hash();
        self.properties.iter().position(|it| it.hash == hash && it.name.equals(name))
    }

    #[inline]
    pub fn find(&self, name: &Text) -> Option<Location> {
        self.position_of(name).map(|position| self.properties[position].location)
    }

    pub fn newest(&self) -> Location {
        self.properties.last().expect("the shape has a property").location
    }

    /// The shape that adds `name` with a value of this tag, to an object with `room` words in
    /// line. `None` if the object had better be a map.
    pub fn with(
        &self,
        name: Gc<Text>,
        tag: u64,
        room: u32,
        is_literal: bool,
    ) -> Option<Gc<Shape<V>>> {
        if self.properties.len() == MAX_PROPERTIES {
            return None;
        }
        let (is_tagged, [in_line, _]) =
            self.child(name, |it| (it.is_tagged, it.shapes)).unwrap_or_default();
        if in_line
            .is_some_and(|it| matches!(it.newest(), Location::Typed { tag: old, .. } if old != tag))
        {
            self.tag_child(name);
            return self.with(name, tag, room, is_literal);
        }
        let location = match (is_tagged, self.words) {
            (false, word) if word < room => Location::Typed { word, tag },
            (true, word) if word + 1 < room => Location::Tagged { word },
            _ => Location::Spilled { index: self.spilled },
        };
        let which = usize::from(matches!(location, Location::Spilled { .. }));
        if let Some(known) = self.child(name, |it| it.shapes[which]).flatten() {
            return Some(known);
        }
        if !is_literal {
            let computed = &self.shapes().computed;
            computed.set(Some(computed.get() + 1).filter(|&count| count <= MAX_COMPUTED_SHAPES)?);
        }
        let fresh = self.extended(Property { name, hash: name.hash(), location });
        Some(self.child_or_new(name, |it| *it.shapes[which].get_or_insert(fresh)))
    }

    fn extended(&self, property: Property) -> Gc<Shape<V>> {
        let (words, spilled, traced, tagged) = match property.location {
            Location::Typed { word, tag } => {
                (1, 0, (self.reference_tags >> tag & 1) as u32 * (1 << word), 0)
            }
            Location::Tagged { word } => (2, 0, 2 << word, 2 << word),
            Location::Spilled { .. } | Location::Absent => (0, 1, 0, 0),
        };
        let shape = Gc::pinned(Shape {
            properties: [&self.properties[..], &[property]].concat(),
            words: self.words + words,
            spilled: self.spilled + spilled,
            count: self.count + 1,
            filter: self.filter | filter_bit(&property.name),
            traced_words: self.traced_words | traced,
            tagged_words: self.tagged_words | tagged,
            // SAFETY: a shape is a heap object.
            parent: Some(unsafe { Gc::from_address(std::ptr::from_ref(self) as usize) }),
            ..Shape::blank(self.reference_tags)
        });
        charge_memory(shape, size_of_val(&shape.properties[..]));
        if !self.is_current.is_valid() {
            shape.is_current.invalidate();
        }
        shape
    }

    /// Has objects that are laid out from now on keep a tag with property `name`.
    pub fn generalize(&self, name: &Text) {
        let mut ancestors = std::iter::successors(self.parent, |it| it.parent);
        let before =
            ancestors.find(|it| it.find(name).is_none()).expect("the empty shape lacks it");
        before.tag_child(self.properties[before.properties.len()].name);
    }

    fn tag_child(&self, name: Gc<Text>) {
        let typed = self.child_or_new(name, |it| {
            (!std::mem::replace(&mut it.is_tagged, true)).then(|| it.shapes[0].take())
        });
        typed.flatten().into_iter().for_each(Shape::make_obsolete);
    }

    fn make_obsolete(shape: Gc<Shape<V>>) {
        // Shapes are pinned, and this one keeps the rest alive.
        let children: Vec<_> =
            shape.children.0.lock().iter().flat_map(|it| it.shapes).flatten().collect();
        children.into_iter().for_each(Shape::make_obsolete);
        shape.is_current.invalidate();
    }

    /// The words in line that an object with these properties would like to have.
    pub fn words_in_current_form(&self) -> u32 {
        let (mut shape, mut words) = (Some(self.shapes().empty), 0);
        for property in &self.properties {
            let child =
                shape.and_then(|it| it.child(property.name, |it| (it.is_tagged, it.shapes)));
            let was_typed = matches!(property.location, Location::Typed { .. });
            words +=
                if was_typed && !child.is_some_and(|(is_tagged, _)| is_tagged) { 1 } else { 2 };
            shape = child.and_then(|(_, shapes)| shapes[0]);
        }
        words
    }

    fn child<R>(&self, name: Gc<Text>, look: impl FnOnce(&Child<V>) -> R) -> Option<R> {
        self.children.0.lock().find(wide_hash(&name), |it| it.name.equals(&name)).map(look)
    }

    fn child_or_new<R>(&self, name: Gc<Text>, change: impl FnOnce(&mut Child<V>) -> R) -> R {
        note_store(self);
        let mut children = self.children.0.lock();
        let entry =
            children.entry(wide_hash(&name), |it| it.name.equals(&name), |it| wide_hash(&it.name));
        change(entry.or_insert(Child { name, is_tagged: false, shapes: [None; 2] }).into_mut())
    }
}

// SAFETY: staged code sees nothing of it, and each entry is traced.
unsafe impl<V: Stage> Stage for Children<V> {
    const SHAPE: lagotto_stage::Shape = lagotto_stage::Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        for child in self.0.get_mut() {
            child.name.trace(tracer);
            child.shapes.trace(tracer);
        }
    }
}
