//! Resolves references to classes, fields and methods.

use lagotto::{Gc, Thrown};
use lagotto_classfile::{Access, Index, MemberRef};

use super::{Class, Field, Method};
use crate::heap::Object;
use crate::throw::{self, throw};
use crate::value::Fallible;

impl Class {
    /// Resolves an entry of the constant pool once.
    pub(super) fn cached(
        &self,
        index: Index,
        resolve: impl FnOnce() -> Fallible<Object>,
    ) -> Fallible<Object> {
        let entry = &self.resolved[usize::from(index)];
        match entry.get().non_null() {
            Some(known) => Ok(known),
            None => self.failing_alike(index.into(), resolve).map(|it| entry.fill(it)),
        }
    }

    /// Once an attempt with this key has failed to link, later ones fail in the same way.
    pub fn failing_alike<T>(&self, key: u64, attempt: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        if let Some(earlier) = self.failures.get(&key) {
            return Err(throw::again(earlier));
        }
        let note = |thrown: Thrown| match throw::catch_instance(thrown, "java/lang/LinkageError") {
            Ok(error) => throw::object(self.failures.fill(key, error)),
            Err(other) => other,
        };
        attempt().map_err(note)
    }

    pub fn resolve_class(&self, index: Index) -> Fallible<Gc<Class>> {
        let name = self.file().pool.class_name(index).expect("it has been verified");
        let resolve = || {
            // A hidden class has no other way to name itself.
            let class =
                if name == self.file().name() { self.this() } else { self.loader.require(name)? };
            self.check_access_to(&class).map(|()| Object::from_record(class))
        };
        // SAFETY: the entry is a class.
        self.cached(index, resolve).map(|it| unsafe { it.into_record() })
    }

    fn member_at(&self, index: Index) -> MemberRef<'_> {
        self.file().pool.member(index).expect("it has been verified")
    }

    /// The class through which a member is named.
    pub fn resolve_holder(&self, index: Index) -> Fallible<Gc<Class>> {
        self.resolve_class(self.member_at(index).class)
    }

    pub fn resolve_field(&self, index: Index) -> Fallible<Gc<Field>> {
        let MemberRef { name, descriptor, .. } = self.member_at(index);
        let resolve = || {
            self.resolve_holder(index)?
                .find_field(name, descriptor, Some(self))
                .map(Object::from_record)
        };
        // SAFETY: the entry is a field.
        self.cached(index, resolve).map(|it| unsafe { it.into_record() })
    }

    pub fn lookup_field(&self, name: &str, descriptor: &str) -> Option<Gc<Field>> {
        let own =
            self.fields().iter().find(|it| it.name() == name && it.descriptor() == descriptor);
        let inherited = || {
            self.interfaces
                .iter()
                .chain(&self.superclass)
                .find_map(|it| it.lookup_field(name, descriptor))
        };
        own.copied().or_else(inherited)
    }

    /// Checks that `user` may use it, if there is one.
    pub fn find_field(
        &self,
        name: &str,
        descriptor: &str,
        user: Option<&Class>,
    ) -> Fallible<Gc<Field>> {
        let Some(field) = self.lookup_field(name, descriptor) else {
            throw!(
                NoSuchFieldError,
                "{}",
                crate::vm::vm().jdk().release.missing_field(self, name, descriptor)
            );
        };
        let Some(user) = user else { return Ok(field) };
        if !user.may_use(field.class, self.this(), field.member().access)? {
            let member = format!("field {}.{name}", field.class.java_name());
            return user.refuse_access(&field.class, field.member().access, &member);
        }
        user.loader.constrain(&field.class.loader, descriptor).map(|()| field)
    }

    fn refuse_access<T>(&self, holder: &Class, access: Access, member: &str) -> Fallible<T> {
        let visibility = [(Access::PRIVATE, "private "), (Access::PROTECTED, "protected ")];
        let visibility = visibility.iter().find(|it| access.contains(it.0)).map_or("", |it| it.1);
        let (user, places) = (self.java_name(), self.whereabouts_with(holder));
        throw!(IllegalAccessError, "class {user} tried to access {visibility}{member} {places}")
    }

    pub fn resolve_method(&self, index: Index, is_static: bool) -> Fallible<Gc<Method>> {
        let MemberRef { name, descriptor, is_of_interface, .. } = self.member_at(index);
        let resolve = || {
            let class = self.resolve_holder(index)?;
            class.check_sort(is_of_interface)?;
            class.find_method(name, descriptor, Some(self)).map(Object::from_record)
        };
        // SAFETY: the entry is a method.
        let method: Gc<Method> = unsafe { self.cached(index, resolve)?.into_record() };
        method.check_static(is_static).map(|()| method)
    }

    pub fn check_sort(&self, is_interface: bool) -> Fallible {
        if self.is_interface != is_interface {
            let [found, wanted] =
                if is_interface { ["class", "interface"] } else { ["interface", "class"] };
            throw!(
                IncompatibleClassChangeError,
                "Found {found} {}, but {wanted} was expected",
                self.java_name()
            );
        }
        Ok(())
    }

    pub fn polymorphic_method(&self, name: &str) -> Option<Gc<Method>> {
        self.methods().iter().copied().find(|it| it.is_signature_polymorphic() && it.name() == name)
    }

    pub fn lookup_method(&self, name: &str, descriptor: &str) -> Option<Gc<Method>> {
        let own = self.declared_method(name, descriptor);
        if own.is_some() || name.starts_with('<') {
            return own;
        }
        let is_inherited =
            |it: &Gc<Method>| !self.is_interface || it.is(Access::PUBLIC) && !it.is(Access::STATIC);
        let from_class = self.lineage().skip(1).find_map(|it| it.declared_method(name, descriptor));
        let polymorphic = || self.lineage().find_map(|it| it.polymorphic_method(name));
        let from_interface = || {
            self.most_specific(name, descriptor)
                .into_iter()
                .min_by_key(|it| it.is(Access::ABSTRACT))
        };
        from_class.filter(is_inherited).or_else(polymorphic).or_else(from_interface)
    }

    /// Checks that `user` may use it, if there is one.
    pub fn find_method(
        &self,
        name: &str,
        descriptor: &str,
        user: Option<&Class>,
    ) -> Fallible<Gc<Method>> {
        let Some(method) = self.lookup_method(name, descriptor) else {
            throw!(NoSuchMethodError, "{}", Method::spelled(self, name, descriptor));
        };
        let Some(user) = user.filter(|_| !(self.is_array() && name == "clone")) else {
            return Ok(method);
        };
        if !user.may_use(method.class, self.this(), method.member().access)? {
            return user.refuse_access(
                &method.class,
                method.member().access,
                &format!("method {}", *method),
            );
        }
        user.loader.constrain(&method.class.loader, method.descriptor()).map(|()| method)
    }

    /// What `invokespecial` in this class runs for `method`, which it names through `named`.
    pub fn select_special(&self, named: Gc<Class>, method: Gc<Method>) -> Fallible<Gc<Method>> {
        let (name, descriptor) = (method.name(), method.descriptor());
        let is_super_call = !method.is_constructor()
            && !named.is_interface
            && named != self.this()
            && self.is_subtype_of(named);
        let start = self.superclass.filter(|_| is_super_call).unwrap_or(named);
        let found = start.lookup_method(name, descriptor).unwrap_or(method);
        let is_inherited_default = found.class.is_interface && found.class != start;
        let found = if is_inherited_default {
            start.default_method(name, descriptor)?.unwrap_or(found)
        } else {
            found
        };
        if found.is(Access::ABSTRACT) {
            throw!(AbstractMethodError, "{}", *found);
        }
        found.check_static(false).map(|()| found)
    }
}

impl Method {
    pub fn check_static(&self, is_static: bool) -> Fallible {
        match (is_static, self.is(Access::STATIC)) {
            (true, false) => throw!(IncompatibleClassChangeError, "Expected static method {self}"),
            (false, true) => {
                throw!(IncompatibleClassChangeError, "Expecting non-static method {self}")
            }
            _ => Ok(()),
        }
    }
}
