//! Inline caches for properties whose name is known when the tree is built.

use lagotto_macros::{Stage, staged};
use lagotto_stage::deoptimize;

use super::shape::{Location, Shape};
use super::{Key, Object};
use crate::cases::caches_are_enabled;
use crate::{Final, Gc, GuestValue, Text, Thrown};

/// How many shapes one site tells apart.
const MAX_ENTRIES: usize = 8;

/// How many misses that teach a site nothing it takes before compiled code keeps the slow path.
const MAX_FRUITLESS_MISSES: u8 = 2;

/// One entry of an immutable list, in the order in which the shapes were met.
#[derive(Stage)]
struct Entry<V> {
    shape: Gc<Shape<V>>,
    location: Location,
    /// For a write that adds the property, the shape it leads to.
    grown: Option<Gc<Shape<V>>>,
    /// Such a shape belongs to old objects that are still about, so its entry stays.
    was_obsolete: bool,
    next: Option<Gc<Entry<V>>>,
}

#[derive(Stage)]
struct Site<V> {
    name: Gc<Text>,
    first: Final<Option<Gc<Entry<V>>>>,
    fruitless_misses: Final<u8>,
}

impl<V: GuestValue> Site<V> {
    fn new(name: Gc<Text>) -> Self {
        Site { name, first: Final::new(None), fruitless_misses: Final::new(0) }
    }

    fn learn(&self, shape: Gc<Shape<V>>, found: Option<(Location, Option<Gc<Shape<V>>>)>) {
        let is_current = |shape: Gc<Shape<V>>| shape.is_current.is_valid();
        let is_useful = |it: &Gc<Entry<V>>| {
            (it.was_obsolete || is_current(it.shape)) && it.grown.is_none_or(is_current)
        };
        let all = std::iter::successors(self.first.get(), |it| it.next);
        let kept: smallvec::SmallVec<[_; MAX_ENTRIES]> = all.filter(is_useful).collect();
        let is_new = |grown| !kept.iter().any(|it| it.shape == shape && it.grown == grown);
        match found {
            Some((location, grown))
                if kept.len() < MAX_ENTRIES && is_new(grown) && caches_are_enabled() =>
            {
                if kept.iter().any(|it| it.shape != shape) {
                    crate::report_polymorphism();
                }
                let last = Gc::new(Entry {
                    shape,
                    location,
                    grown,
                    was_obsolete: !is_current(shape),
                    next: None,
                });
                self.first.set(Some(
                    kept.iter().rfold(last, |next, it| Gc::new(Entry { next: Some(next), ..**it })),
                ));
            }
            _ => self.fruitless_misses.set(self.fruitless_misses.get().saturating_add(1)),
        }
    }
}

#[staged]
impl<V: GuestValue> Site<V> {
    #[inline(always)]
    fn miss(&self) {
        if self.fruitless_misses.get() < MAX_FRUITLESS_MISSES {
            deoptimize();
        }
    }
}

/// A place that reads one property.
#[derive(Stage)]
pub struct PropertyRead<V>(Site<V>);

impl<V: GuestValue> PropertyRead<V> {
    pub fn new(name: Gc<Text>) -> Self {
        PropertyRead(Site::new(name))
    }
}

#[staged]
impl<V: GuestValue> PropertyRead<V> {
    #[inline(always)]
    pub fn read(&self, object: Gc<Object<V>>) -> Option<V> {
        let (shape, mut next) = (object.shape.get(), self.0.first.get());
        for _ in 0..MAX_ENTRIES {
            let Some(entry) = next else { break };
            if shape == entry.shape {
                return Some(object.load(entry.location));
            }
            next = entry.next;
        }
        self.0.miss();
        self.look_up(object)
    }

    #[boundary(leaf)]
    #[inline(never)]
    fn look_up(&self, object: Gc<Object<V>>) -> Option<V> {
        if self.0.fruitless_misses.get() < u8::MAX {
            let shape = object.shape.get();
            self.0.learn(shape, shape.find(&self.0.name).map(|location| (location, None)));
        }
        object.get(Key::Name(self.0.name))
    }
}

/// A place that adds or replaces one property.
#[derive(Stage)]
pub struct PropertyWrite<V>(Site<V>);

impl<V: GuestValue> PropertyWrite<V> {
    pub fn new(name: Gc<Text>) -> Self {
        PropertyWrite(Site::new(name))
    }
}

#[staged]
impl<V: GuestValue> PropertyWrite<V> {
    #[inline(always)]
    pub fn write(&self, object: Gc<Object<V>>, value: V) -> Result<(), Thrown> {
        let (shape, mut next) = (object.shape.get(), self.0.first.get());
        for _ in 0..MAX_ENTRIES {
            let Some(entry) = next else { break };
            if shape == entry.shape {
                let fits = match entry.grown {
                    None => true,
                    Some(grown) => grown.is_current.is_valid() && grown.words <= object.capacity(),
                };
                if fits && object.store(entry.location, value, entry.shape.reference_tags) {
                    if let Some(grown) = entry.grown {
                        object.shape.set(grown);
                    }
                    return Ok(());
                }
            }
            next = entry.next;
        }
        self.0.miss();
        self.put(object, value)
    }

    #[boundary]
    #[inline(never)]
    fn put(&self, object: Gc<Object<V>>, value: V) -> Result<(), Thrown> {
        let before = object.shape.get();
        object.put(Key::Name(self.0.name), value, true)?;
        if self.0.fruitless_misses.get() < u8::MAX {
            let after = object.shape.get();
            match after.find(&self.0.name) {
                location if before.properties.len() >= after.properties.len() => {
                    self.0.learn(after, location.map(|location| (location, None)));
                }
                // Spilling may need a larger array, so it is not done in line.
                Some(location @ (Location::Typed { .. } | Location::Tagged { .. }))
                    if after.is_current.is_valid() =>
                {
                    self.0.learn(before, Some((location, Some(after))));
                }
                _ => self.0.learn(before, None),
            }
        }
        Ok(())
    }
}
