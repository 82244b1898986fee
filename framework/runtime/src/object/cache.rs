//! Inline caches for properties whose name is known when the tree is built.
//!
//! `read` and `write` are whole operations. A guest with more to do on a miss, such as asking a
//! prototype, uses `cached` and `learn`.

use lagotto_macros::{Stage, staged};
use lagotto_stage::{Stage, deoptimize};

use super::shape::{Location, Shape, filter_bit};
use super::{Key, Object};
use crate::cases::caches_are_enabled;
use crate::{Final, Gc, GuestValue, Text, Thrown, tag_of};

/// How many shapes one site tells apart.
const MAX_ENTRIES: usize = 8;

/// How many misses that teach a site nothing it takes before compiled code keeps the slow path.
const MAX_FRUITLESS_MISSES: u8 = 2;

/// How many objects a site brings up to date before it accepts that their obsolete shape stays.
const MAX_MIGRATIONS: u8 = 16;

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
    migrations: Final<u8>,
}

impl<V: GuestValue> Site<V> {
    fn new(name: Gc<Text>) -> Self {
        let (first, fruitless_misses, migrations) = Default::default();
        Site { name, first, fruitless_misses, migrations }
    }

    fn entries(&self) -> impl Iterator<Item = Gc<Entry<V>>> {
        std::iter::successors(self.first.get(), |it| it.next)
    }

    fn learn(&self, shape: Gc<Shape<V>>, found: Option<(Location, Option<Gc<Shape<V>>>)>) {
        let is_current = |shape: Gc<Shape<V>>| shape.is_current.is_valid();
        let is_useful = |it: &Gc<Entry<V>>| {
            (it.was_obsolete || is_current(it.shape)) && it.grown.is_none_or(is_current)
        };
        let kept: smallvec::SmallVec<_, MAX_ENTRIES> = self.entries().filter(is_useful).collect();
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
            _ => self.note_fruitless_miss(),
        }
    }

    fn note_fruitless_miss(&self) {
        self.fruitless_misses.set(self.fruitless_misses.get().saturating_add(1));
    }

    fn is_learning(&self) -> bool {
        self.fruitless_misses.get() < u8::MAX
    }

    /// Gives an object of an obsolete shape the current one. Says whether the site knows that.
    fn migrate<H: Stage>(&self, object: Gc<Object<V, H>>) -> Result<bool, Thrown> {
        if object.shape.get().is_current.is_valid() || self.migrations.get() == MAX_MIGRATIONS {
            return Ok(false);
        }
        self.migrations.set(self.migrations.get() + 1);
        object.lay_out_again(None)?;
        Ok(self.entries().any(|it| it.shape == object.shape.get()))
    }
}

#[staged]
impl<V: GuestValue> Site<V> {
    #[inline(always)]
    fn is_generic(&self) -> bool {
        self.fruitless_misses.get() >= MAX_FRUITLESS_MISSES
    }
}

/// A place that reads one property.
#[derive(Stage)]
pub struct PropertyRead<V> {
    site: Site<V>,
    /// The name's bit in a shape's filter, once the site has missed it in several shapes.
    filter: Final<u64>,
}

impl<V: GuestValue> PropertyRead<V> {
    pub fn new(name: Gc<Text>) -> Self {
        PropertyRead { site: Site::new(name), filter: Final::new(0) }
    }

    /// Prepares [`PropertyRead::cached`] for objects like this one, whether or not it has the
    /// property.
    pub fn learn<H: Stage>(&self, object: Gc<Object<V, H>>) -> Result<(), Thrown> {
        let site = &self.site;
        if !site.is_learning() || site.migrate(object)? {
            return Ok(());
        }
        let (shape, bit) = (object.shape.get(), filter_bit(&site.name));
        let is_absent = |it: &Gc<Entry<V>>| matches!(it.location, Location::Absent);
        if shape.filter & bit == 0 && site.entries().any(|it| is_absent(&it)) {
            self.filter.set(bit);
            let kept = site.entries().filter(|it| it.shape.filter & bit != 0);
            let kept: smallvec::SmallVec<_, MAX_ENTRIES> = kept.collect();
            let link = |next, it: &Gc<Entry<V>>| Some(Gc::new(Entry { next, ..**it }));
            site.first.set(kept.iter().rfold(None, link));
        } else {
            let location = shape.find(&site.name).unwrap_or(Location::Absent);
            site.learn(shape, object.has_shape().then_some((location, None)));
        }
        Ok(())
    }
}

#[staged]
impl<V: GuestValue> PropertyRead<V> {
    #[inline(always)]
    pub fn read(&self, object: Gc<Object<V>>) -> Option<V> {
        if let Some(value) = self.cached(object) {
            return Some(value);
        }
        if !self.is_generic() {
            deoptimize();
        }
        self.look_up(object)
    }

    /// The property, or [`GuestValue::MISSING`] if there is none. `None` for an unknown shape.
    #[inline(always)]
    pub fn cached<H>(&self, object: Gc<Object<V, H>>) -> Option<V> {
        let (shape, mut next) = (object.shape.get(), self.site.first.get());
        for _ in 0..MAX_ENTRIES {
            let Some(entry) = next else { break };
            if shape == entry.shape {
                return Some(object.load(entry.location));
            }
            next = entry.next;
        }
        let bit = self.filter.get();
        if bit != 0 && shape.filter & bit == 0 { Some(V::MISSING) } else { None }
    }

    /// Whether misses are here to stay, so that compiled code should handle them.
    #[inline(always)]
    pub fn is_generic(&self) -> bool {
        self.site.is_generic()
    }

    #[boundary(leaf)]
    #[inline(never)]
    fn look_up(&self, object: Gc<Object<V>>) -> Option<V> {
        let (site, shape) = (&self.site, object.shape.get());
        if site.is_learning() {
            site.learn(shape, shape.find(&site.name).map(|location| (location, None)));
        }
        object.get(Key::Name(site.name))
    }
}

/// A place that adds or replaces one property.
#[derive(Stage)]
pub struct PropertyWrite<V>(Site<V>);

impl<V: GuestValue> PropertyWrite<V> {
    pub fn new(name: Gc<Text>) -> Self {
        PropertyWrite(Site::new(name))
    }

    /// Counts a miss that the guest has dealt with itself.
    pub fn give_up(&self) {
        self.0.note_fruitless_miss();
    }
}

#[staged]
impl<V: GuestValue> PropertyWrite<V> {
    #[inline(always)]
    pub fn write(&self, object: Gc<Object<V>>, value: V) -> Result<(), Thrown> {
        if self.cached(object, value, || true) {
            return Ok(());
        }
        if !self.is_generic() {
            deoptimize();
        }
        self.learn(object, value)
    }

    /// Writes if the shape is known, and says whether it did. If the property is absent or
    /// [`GuestValue::MISSING`], it first asks whether it `may_add` it.
    #[inline(always)]
    pub fn cached<H>(
        &self,
        object: Gc<Object<V, H>>,
        value: V,
        may_add: impl Fn() -> bool,
    ) -> bool {
        let (shape, mut next) = (object.shape.get(), self.0.first.get());
        for _ in 0..MAX_ENTRIES {
            let Some(entry) = next else { break };
            if shape == entry.shape {
                let is_allowed = match entry.grown {
                    None => tag_of(object.load(entry.location)) != tag_of(V::MISSING) || may_add(),
                    Some(grown) => {
                        grown.is_current.is_valid() && grown.words <= object.capacity() && may_add()
                    }
                };
                if is_allowed && object.store(entry.location, value, entry.shape.reference_tags) {
                    if let Some(grown) = entry.grown {
                        object.shape.set(grown);
                    }
                    return true;
                }
            }
            next = entry.next;
        }
        false
    }

    /// Whether misses are here to stay, so that compiled code should handle them.
    #[inline(always)]
    pub fn is_generic(&self) -> bool {
        self.0.is_generic()
    }

    /// Writes, and prepares [`PropertyWrite::cached`] for objects like this one.
    #[boundary]
    #[inline(never)]
    pub fn learn<H>(&self, object: Gc<Object<V, H>>, value: V) -> Result<(), Thrown> {
        let (site, was_known) = (&self.0, self.0.migrate(object)?);
        let before = object.shape.get();
        object.put(Key::Name(site.name), value, true)?;
        if site.is_learning() && !was_known {
            let after = object.shape.get();
            match after.find(&site.name) {
                location if before.properties.len() >= after.properties.len() => {
                    site.learn(after, location.map(|location| (location, None)));
                }
                // Spilling may need a larger array, so it is not done in line.
                Some(location @ (Location::Typed { .. } | Location::Tagged { .. }))
                    if after.is_current.is_valid() =>
                {
                    site.learn(before, Some((location, Some(after))));
                }
                _ => site.learn(before, None),
            }
        }
        Ok(())
    }
}
