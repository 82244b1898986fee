//! Loading constraints: two loaders whose classes share a member must agree on the types in it.

use std::sync::{Arc, Weak};

use lagotto_classfile::{Kind, descriptor};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Class, Loader};
use crate::throw::throw;
use crate::value::Fallible;
use crate::vm::vm;

/// Stands for a loader without keeping it alive.
#[derive(Default)]
pub struct Identity(Arc<u8>);

/// Loaders that must agree on a name, and the id of its class once one of them has loaded it.
struct Group {
    loaders: Vec<Weak<u8>>,
    class: Option<u32>,
}

#[derive(Default)]
pub struct Constraints(Mutex<Groups>);

#[derive(Default)]
struct Groups {
    by_name: FxHashMap<Box<str>, Vec<Group>>,
    /// How many more constraints are added before those of dead loaders are dropped.
    until_sweep: usize,
}

impl Group {
    fn has(&self, loader: &Loader) -> bool {
        self.loaders.iter().any(|it| it.as_ptr() == Arc::as_ptr(&loader.identity.0.0))
    }
}

impl Constraints {
    pub(super) fn note_loaded(&self, loader: &Loader, class: &Class) -> Fallible {
        let mut all = self.0.lock();
        let group = all
            .by_name
            .get_mut(class.name())
            .and_then(|it| it.iter_mut().find(|it| it.has(loader)));
        if group.is_none_or(|it| *it.class.get_or_insert(class.id) == class.id) {
            return Ok(());
        }
        drop(all);
        let (loader, name) = (loader.spelled(), class.java_name());
        throw!(
            LinkageError,
            "loader constraint violation: loader {loader} wants to load class {name}, but a different class with the same name was loaded before"
        )
    }

    /// Says whether the loaders can agree.
    fn join(&self, name: &str, loaders: [&Loader; 2]) -> bool {
        let all = &mut *self.0.lock();
        let loaded = loaders.map(|it| it.classes.get(name).map(|it| it.id));
        if let [Some(first), Some(second)] = loaded {
            return first == second;
        }
        all.sweep();
        let groups = all.by_name.entry(name.into()).or_default();
        let is_involved = |group: &Group| loaders.iter().any(|it| group.has(it));
        let mut classes =
            groups.iter().filter(|it| is_involved(it)).map(|it| it.class).chain(loaded).flatten();
        let class = classes.next();
        if classes.any(|it| Some(it) != class) {
            return false;
        }
        let members = groups.extract_if(.., |it| is_involved(it)).flat_map(|it| it.loaders);
        let mut joined =
            Group { loaders: members.filter(|it| it.strong_count() > 0).collect(), class };
        for loader in loaders {
            if !joined.has(loader) {
                joined.loaders.push(Arc::downgrade(&loader.identity.0.0));
            }
        }
        groups.push(joined);
        true
    }
}

impl Groups {
    fn sweep(&mut self) {
        if self.until_sweep == 0 {
            self.by_name.retain(|_, groups| {
                groups
                    .retain(|it| it.loaders.iter().filter(|it| it.strong_count() > 0).count() > 1);
                !groups.is_empty()
            });
            self.until_sweep = self.by_name.len() + 100;
        }
        self.until_sweep -= 1;
    }
}

impl Loader {
    /// For a field's descriptor or a method's.
    pub fn constrain(&self, other: &Loader, descriptor: &str) -> Fallible {
        if std::ptr::eq(self, other) {
            return Ok(());
        }
        let last =
            if descriptor.starts_with('(') { descriptor::result(descriptor) } else { descriptor };
        let types =
            descriptor::parameters(descriptor).chain([last]).map(|it| it.trim_start_matches('['));
        let names = types.filter(|it| Kind::of(it) == Kind::Reference).map(descriptor::class_name);
        // No loader but the JDK's own can define a class under `java`.
        for name in names.filter(|it| !it.starts_with("java/")) {
            if !vm().constraints.0.join(name, [self, other]) {
                let (own, other) = (self.spelled(), other.spelled());
                throw!(
                    LinkageError,
                    "loader constraint violation: the loaders {own} and {other} have different Class objects for the type {name}"
                );
            }
        }
        Ok(())
    }
}
