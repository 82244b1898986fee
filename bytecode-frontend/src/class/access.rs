//! Who may use which class and member, and who may extend what.

use lagotto::Gc;
use lagotto_classfile::Access;

use super::Class;
use crate::heap::{Object, strings};
use crate::throw::{self, throw};
use crate::value::{Fallible, words};

impl Class {
    pub fn shares_package_with(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package() == other.package()
    }

    /// As HotSpot's messages show it: `module java.base of loader 'bootstrap'`.
    pub fn whereabouts(&self) -> String {
        let name = self.module().non_null().and_then(|it| it.get::<Object>("name").non_null());
        let module =
            name.map_or("unnamed module".into(), |it| format!("module {}", strings::text(it)));
        format!("{module} of loader {}", self.loader.spelled())
    }

    /// `(A and B are in ...)`, or a clause for each.
    pub fn whereabouts_with(&self, other: &Class) -> String {
        let (a, b, here, there) =
            (self.java_name(), other.java_name(), self.whereabouts(), other.whereabouts());
        match self.module() == other.module() {
            true => format!("({a} and {b} are in {here})"),
            false => format!("({a} is in {here}; {b} is in {there})"),
        }
    }

    pub fn check_access_to(&self, class: &Class) -> Fallible {
        let target = class.element();
        if self.about.0.is_trusted || self.shares_package_with(&target) {
            return Ok(());
        }
        let (own, other) = (self.module(), target.module());
        let names = || (self.java_name(), target.java_name(), target.whereabouts_with(self));
        if !target.is(Access::PUBLIC) {
            let (user, used, places) = names();
            throw!(IllegalAccessError, "failed to access class {used} from class {user} {places}");
        }
        if own == other || target.about.0.file.is_none() || target.package() == "java/lang" {
            return Ok(());
        }
        let package = target.package().replace('/', ".");
        let problem = if !own.call("canRead", "", &words![other])?.get::<bool>() {
            "its module does not read the other".into()
        } else if !other
            .call(
                "isExported",
                "(Ljava/lang/String;Ljava/lang/Module;)Z",
                &words![strings::new(&package)?, own],
            )?
            .get::<bool>()
        {
            format!("the other module does not export {package} to it")
        } else {
            return Ok(());
        };
        let (user, used, places) = names();
        throw!(
            IllegalAccessError,
            "class {user} cannot access class {used} because {problem} {places}"
        )
    }

    /// For a member of `holder` that is named through the class `named`.
    pub(super) fn may_use(
        &self,
        holder: Gc<Class>,
        named: Gc<Class>,
        access: Access,
    ) -> Fallible<bool> {
        let is_related = || named.is_subtype_of(self.this()) || self.is_subtype_of(named);
        Ok(
            if access.contains(Access::PUBLIC)
                || self.this() == holder
                || self.about.0.ignores_access
            {
                true
            } else if access.contains(Access::PRIVATE) {
                self.nest_host()? == holder.nest_host()?
            } else {
                self.shares_package_with(&holder)
                    || access.contains(Access::PROTECTED)
                        && self.is_subtype_of(holder)
                        && (access.contains(Access::STATIC) || named.is_array() || is_related())
            },
        )
    }

    /// A class whose claim to a nest does not hold is its own host.
    pub fn nest_host(&self) -> Fallible<Gc<Class>> {
        if let Some(known) = self.nest_host.get() {
            return Ok(known);
        }
        let claimed = match self.attributes().and_then(|it| it.index("NestHost")) {
            Some(index) => match self.resolve_class(index) {
                Ok(host) => Some(host),
                Err(thrown) => {
                    throw::catch_instance(thrown, "java/lang/LinkageError").map(|_| None)?
                }
            },
            None => None,
        };
        let holds = |host: &Gc<Class>| {
            self.shares_package_with(host) && host.lists("NestMembers", self) == Some(true)
        };
        Ok(self.nest_host.set_if_empty(claimed.filter(holds).unwrap_or(self.this())))
    }

    /// `None` if it has no such attribute.
    fn lists(&self, attribute: &str, class: &Class) -> Option<bool> {
        let listed = self.attributes()?.indices(attribute)?;
        Some(listed.iter().any(|&it| self.file().pool.class_name(it) == Some(class.name())))
    }

    pub(super) fn check_supertypes(&self) -> Fallible {
        if self.about.0.is_trusted {
            return Ok(());
        }
        let name = self.java_name();
        let parent = self.superclass.map(|it| (it, false));
        for (supertype, is_implemented) in
            parent.into_iter().chain(self.interfaces.iter().map(|&it| (it, true)))
        {
            let other = supertype.java_name();
            let permits = |is_listed| {
                is_listed
                    && self.module() == supertype.module()
                    && (self.is(Access::PUBLIC) || self.shares_package_with(&supertype))
            };
            let is_sealed_off = supertype.file_version() >= 61
                && supertype.lists("PermittedSubclasses", self).is_some_and(|it| !permits(it));
            let problem = match (is_implemented, supertype.is_interface) {
                (false, true) => format!("has interface {other} as super class"),
                (true, false) => {
                    format!("can not implement {other}, because it is not an interface")
                }
                _ if supertype.is(Access::FINAL) => {
                    format!("cannot inherit from final class {other}")
                }
                (false, _) if is_sealed_off => format!("cannot inherit from sealed class {other}"),
                (true, _) if is_sealed_off => format!("cannot implement sealed interface {other}"),
                _ => {
                    self.check_access_to(&supertype)?;
                    continue;
                }
            };
            throw!(IncompatibleClassChangeError, "class {name} {problem}");
        }
        Ok(())
    }

    pub fn file_version(&self) -> u16 {
        self.about.0.file.as_ref().map_or(0, |it| it.major_version)
    }
}
