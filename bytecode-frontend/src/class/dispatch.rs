//! Which method a receiver gets for a virtual or an interface call.
//!
//! Each class has one table, with an entry for every virtual method that it or a supertype
//! declares. An entry is filled by the specification's rules when it is first used.

use lagotto::{Gc, Stable, Stage, is_constant, staged, with_probability};
use lagotto_classfile::{Access, ClassFile, Member};

use super::{Class, Code, Method};
use crate::throw::throw;
use crate::value::Fallible;

type Implemented = (Gc<Class>, u32);

#[derive(Stage)]
pub struct Tables {
    /// Where `entries` begins, which compiled code reaches with one load.
    first: *const Stable<Code>,
    entries: Box<[Stable<Code>]>,
    /// How many entries belong to it and its superclasses.
    own: u32,
    /// Every interface that it has, with the index of that interface's first entry.
    interfaces: Box<[Implemented]>,
    /// Most of those again, each in the bucket that its id picks.
    buckets: [Bucket; BUCKETS],
}

const BUCKETS: usize = 32;

#[derive(Clone, Copy, Default, Stage)]
struct Bucket {
    id: u32,
    start: u16,
    /// Whether some interface belongs here and is only in the list.
    overflows: bool,
}

pub(super) fn has_entry(file: &ClassFile, method: &Member) -> bool {
    // An interface's private method has one, since its receivers must be checked.
    let is_direct =
        method.access.contains(Access::PRIVATE) && !file.access.contains(Access::INTERFACE);
    !is_direct && !method.access.contains(Access::STATIC) && !file.name_of(method).starts_with('<')
}

impl Tables {
    /// For a class that declares so many virtual methods.
    pub(super) fn new(parent: Option<&Class>, direct: &[Gc<Class>], declared: usize) -> Tables {
        let own = parent.map_or(0, |it| it.tables.own) + declared as u32;
        let inherited = direct.iter().flat_map(|it| it.all_interfaces());
        let (mut interfaces, mut end) = (Vec::<Implemented>::new(), own);
        let from_parent = parent.into_iter().flat_map(Class::all_interfaces);
        for interface in direct.iter().copied().chain(inherited).chain(from_parent) {
            if interfaces.iter().all(|it| it.0 != interface) {
                interfaces.push((interface, end));
                end += interface.tables.own;
            }
        }
        let entries: Box<[_]> = (0..end).map(|_| Stable::default()).collect();
        let mut buckets = [Bucket::default(); BUCKETS];
        for &(interface, start) in &interfaces {
            let bucket = &mut buckets[interface.id as usize % BUCKETS];
            match u16::try_from(start) {
                Ok(start) if bucket.id == 0 => (bucket.id, bucket.start) = (interface.id, start),
                _ => bucket.overflows = true,
            }
        }
        Tables { first: entries.as_ptr(), entries, own, interfaces: interfaces.into(), buckets }
    }

    pub(super) fn own(&self) -> u32 {
        self.own
    }
}

#[staged]
impl Tables {
    #[inline]
    pub(super) fn start_of(&self, interface: Gc<Class>) -> Option<u32> {
        for &(known, start) in self.interfaces.iter() {
            if known == interface {
                return Some(start);
            }
        }
        None
    }

    /// The same where the class is not a constant.
    #[inline(always)]
    pub(super) fn find(&self, interface: Gc<Class>) -> Option<u32> {
        let bucket = &self.buckets[interface.id as usize % BUCKETS];
        if with_probability(bucket.id == interface.id, 0.9) {
            return Some(bucket.start as u32);
        }
        if with_probability(bucket.overflows, 0.1) { self.search_for(interface) } else { None }
    }

    #[boundary(pure)]
    fn search_for(&self, interface: Gc<Class>) -> Option<u32> {
        self.start_of(interface)
    }
}

#[staged]
impl Class {
    /// The code that an instance runs for `method`, which must have an entry.
    #[inline(always)]
    pub fn dispatch(&self, method: Gc<Method>) -> Fallible<Code> {
        // See `Object::may_be`.
        assert!(
            !is_constant(self.id) || method.class.is_interface || self.is_subtype_of(method.class)
        );
        let start = match method.class.is_interface {
            true if is_constant(self.id) => self.tables.start_of(method.class),
            true => self.tables.find(method.class),
            false => Some(0),
        };
        let Some(start) = start else { return self.select(method)?.code() };
        let index = (start + method.slot) as usize;
        // SAFETY: a subtype has all the entries of the method's class.
        let entry = unsafe { &*((self.tables.first as usize + 8 * index) as *const Stable<Code>) };
        match entry.get() {
            Some(code) => Ok(code),
            None => self.fill_entry(index, method),
        }
    }

    #[boundary]
    #[cold]
    fn fill_entry(&self, index: usize, method: Gc<Method>) -> Fallible<Code> {
        let code = self.select(method)?.code()?;
        self.tables.entries[index].set_if_empty(code);
        Ok(code)
    }

    /// The method that an instance runs for `method`.
    #[boundary]
    pub fn select(&self, method: Gc<Method>) -> Fallible<Gc<Method>> {
        if method.class.is_interface {
            self.check_implements(method.class)?;
        }
        if method.is_final() {
            return Ok(method);
        }
        let found = match self.overrider_of(method) {
            Some(found) => Some(found),
            None => self.default_method(method.name(), method.descriptor())?,
        };
        match found {
            Some(found) if method.class.is_interface && !found.is(Access::PUBLIC) => {
                throw!(IllegalAccessError, "{}", *found)
            }
            Some(found) if !found.is(Access::ABSTRACT) => Ok(found),
            _ => throw!(
                AbstractMethodError,
                "Receiver class {} does not define or inherit an implementation of the resolved method {}",
                self.java_name(),
                *method
            ),
        }
    }
}

impl Class {
    pub fn all_interfaces(&self) -> impl Iterator<Item = Gc<Class>> {
        self.tables.interfaces.iter().map(|it| it.0)
    }

    pub fn check_implements(&self, interface: Gc<Class>) -> Fallible {
        if !self.is_subtype_of(interface) {
            let (own, wanted) = (self.java_name(), interface.java_name());
            throw!(
                IncompatibleClassChangeError,
                "Class {own} does not implement the requested interface {wanted}"
            );
        }
        Ok(())
    }

    fn virtual_method(&self, name: &str, descriptor: &str) -> Option<Gc<Method>> {
        self.declared_method(name, descriptor).filter(|it| !it.is(Access::STATIC | Access::PRIVATE))
    }

    /// The lowest declaration among the superclasses that overrides `method`, or is it.
    fn overrider_of(&self, method: Gc<Method>) -> Option<Gc<Method>> {
        let declared = |class: Gc<Class>| class.virtual_method(method.name(), method.descriptor());
        let mut candidates = self.lineage().filter_map(declared);
        if method.is(Access::PUBLIC | Access::PROTECTED) {
            return candidates.next();
        }
        // From another package, one overrides it only by way of one that widened it.
        let lower: Vec<_> = candidates.take_while(|&it| it != method).collect();
        let mut is_widened = false;
        Some(lower.into_iter().rev().fold(method, |best, next| {
            let overrides = is_widened || next.class.shares_package_with(&method.class);
            is_widened |= overrides && next.is(Access::PUBLIC | Access::PROTECTED);
            if overrides { next } else { best }
        }))
    }

    /// The declarations among its interfaces that no subinterface's hides.
    pub(super) fn most_specific(&self, name: &str, descriptor: &str) -> Vec<Gc<Method>> {
        let all: Vec<_> =
            self.all_interfaces().filter_map(|it| it.virtual_method(name, descriptor)).collect();
        let hides = |a: &Gc<Method>, b: &Gc<Method>| a != b && a.class.is_subtype_of(b.class);
        all.iter().filter(|&it| !all.iter().any(|other| hides(other, it))).copied().collect()
    }

    pub(super) fn default_method(
        &self,
        name: &str,
        descriptor: &str,
    ) -> Fallible<Option<Gc<Method>>> {
        let mut defaults = self.most_specific(name, descriptor);
        defaults.retain(|it| !it.is(Access::ABSTRACT));
        if let [first, second, ..] = defaults[..] {
            let [first, second] = [first, second].map(|it| it.class.name().to_owned());
            throw!(
                IncompatibleClassChangeError,
                "Conflicting default methods: {first}.{name} {second}.{name}"
            );
        }
        Ok(defaults.pop())
    }

    /// Tells each method that one of this class's may override, before there is any instance.
    pub(super) fn note_overrides(&self) -> Fallible {
        let Some(parent) = self.superclass else { return Ok(()) };
        parent.has_no_subclasses.invalidate();
        if self.is_interface {
            return Ok(());
        }
        for method in self.methods().iter().filter(|it| has_entry(self.file(), it.member())) {
            let (name, descriptor) = (method.name(), method.descriptor());
            for older in parent.lineage().filter_map(|it| it.virtual_method(name, descriptor)) {
                older.is_only_choice.invalidate();
                if !older.is(Access::PUBLIC | Access::PROTECTED)
                    && !self.shares_package_with(&older.class)
                {
                    continue;
                }
                if older.is(Access::FINAL) {
                    let (own, holder) = (self.java_name(), older.class.java_name());
                    throw!(
                        IncompatibleClassChangeError,
                        "class {own} overrides final method {holder}.{name}{descriptor}"
                    );
                }
                // That one has told those above it.
                break;
            }
        }
        Ok(())
    }

    /// Requires that it and its supertypes mean the same classes in the methods that they share.
    pub(super) fn constrain_overrides(&self) -> Fallible {
        let supertypes = self.lineage().skip(1).chain(self.all_interfaces());
        let foreign = supertypes.filter(|it| it.loader != self.loader && it.superclass.is_some());
        for supertype in foreign.filter(|_| !self.about.0.is_trusted && !self.is_interface) {
            for method in
                supertype.methods().iter().filter(|it| has_entry(supertype.file(), it.member()))
            {
                if let Some(own) = self.overrider_of(*method) {
                    own.class.loader.constrain(&supertype.loader, method.descriptor())?;
                }
            }
        }
        Ok(())
    }
}
