//! Class loaders: what each has loaded, and which modules it has.

use lagotto::{Gc, Opaque, Stage};
use lagotto_classfile::{Kind, descriptor};

use super::constraints::Identity;
use super::{Class, Definition};
use crate::heap::{Late, NULL, Object, Table, strings};
use crate::throw::{self, throw};
use crate::value::{Fallible, Value, words};
use crate::vm::vm;

#[derive(Default, Stage)]
pub struct Loader {
    /// Null for the boot loader.
    pub object: Object,
    /// Those that it defined, and those that it got from another.
    pub classes: Table<Box<str>, Gc<Class>>,
    /// The named module of each package, which is spelled with slashes.
    pub packages: Table<Box<str>, Object>,
    /// The boot loader's. Others have theirs in a field.
    pub unnamed_module: Late,
    pub(super) identity: Opaque<Identity>,
}

/// A class of the JDK that must exist.
pub fn boot_class(name: &str) -> Fallible<Gc<Class>> {
    vm().boot_loader().require(name)
}

impl Loader {
    /// `object` must be a `ClassLoader`, or null.
    pub fn of(object: Object) -> Gc<Loader> {
        if object.is_null() {
            return vm().boot_loader();
        }
        // SAFETY: a class loader's record is a loader.
        unsafe {
            let fresh = || object.set_record(Gc::pinned(Loader { object, ..Loader::default() }));
            object.record().unwrap_or_else(fresh)
        }
    }

    fn this(&self) -> Gc<Loader> {
        Loader::of(self.object)
    }

    pub fn is_boot(&self) -> bool {
        self.object.is_null()
    }

    pub fn is_platform(&self) -> bool {
        !self.is_boot()
            && self.object.class().extends("jdk/internal/loader/ClassLoaders$PlatformClassLoader")
    }

    pub fn module_of(&self, package: &str) -> Object {
        self.packages.get(package).unwrap_or_else(|| match self.is_boot() {
            // Primitive types are in no package.
            true if package.is_empty() => self.packages.get("java/lang").unwrap_or(NULL),
            true => self.unnamed_module.get(),
            false => self.object.get("unnamedModule"),
        })
    }

    /// As HotSpot's messages show it.
    pub fn spelled(&self) -> String {
        let name = self.object.non_null().and_then(|it| it.get::<Object>("nameAndId").non_null());
        name.map_or("'bootstrap'".into(), strings::text)
    }

    /// Loads a class that code refers to, so that its absence is an error.
    pub fn require(&self, name: &str) -> Fallible<Gc<Class>> {
        let cause = match self.load(name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None) => NULL,
            Err(thrown) => throw::catch_instance(thrown, "java/lang/ClassNotFoundException")?,
        };
        Err(throw::with_cause("java/lang/NoClassDefFoundError", Some(name), cause))
    }

    /// The class of a field descriptor, or of `V`.
    pub fn require_type(&self, descriptor: &str) -> Fallible<Gc<Class>> {
        match Kind::of(descriptor) {
            Kind::Reference => self.require(descriptor::class_name(descriptor)),
            primitive => Ok(vm().primitive(primitive)),
        }
    }

    /// `None` if there is no such class and no loader has thrown to say so.
    pub fn load(&self, name: &str) -> Fallible<Option<Gc<Class>>> {
        if let Some(known) = self.classes.get(name) {
            return Ok(Some(known).filter(|it| !it.about.0.is_hidden));
        }
        if name.starts_with('[') {
            return self.load_array(name);
        }
        let found = if self.is_boot() { self.load_from_image(name)? } else { self.ask(name)? };
        found.map(|class| self.record(class)).transpose()
    }

    fn load_array(&self, name: &str) -> Fallible<Option<Gc<Class>>> {
        let element = name.trim_start_matches('[');
        let dimensions = name.len() - element.len();
        let element = match (Kind::of(element), descriptor::class_name(element)) {
            _ if dimensions > 255 => None,
            (Kind::Reference, inner) if inner != element && !inner.starts_with('[') => {
                self.load(inner)?
            }
            (Kind::Reference | Kind::Void, _) => None,
            (primitive, _) => (element.len() == 1).then(|| vm().primitive(primitive)),
        };
        element.map(|it| (0..dimensions).try_fold(it, |it, _| it.array())).transpose()
    }

    fn load_from_image(&self, name: &str) -> Fallible<Option<Gc<Class>>> {
        let package = name.rsplit_once('/').map_or("", |it| it.0);
        let module = match self.packages.get(package) {
            Some(module) => strings::text(module.get("name")),
            None => "java.base".into(),
        };
        let Some(bytes) = vm().jdk().class_file(&module, name) else { return Ok(None) };
        self.make(bytes, &Definition { name: Some(name), ..Definition::default() }).map(Some)
    }

    fn ask(&self, name: &str) -> Fallible<Option<Gc<Class>>> {
        let dotted = words![strings::new(&name.replace('/', "."))?];
        let mirror: Object =
            self.object.call("loadClass", "(Ljava/lang/String;)Ljava/lang/Class;", &dotted)?.get();
        Ok(mirror
            .non_null()
            .map(Class::of)
            .filter(|it| it.name() == name && it.kind() == Kind::Reference))
    }

    /// Gives the class that the name has from now on, which another thread may have put first.
    fn record(&self, class: Gc<Class>) -> Fallible<Gc<Class>> {
        vm().constraints.0.note_loaded(self, &class)?;
        Ok(self.classes.fill(class.name().into(), class))
    }

    fn make(&self, bytes: Box<[u8]>, how: &Definition) -> Fallible<Gc<Class>> {
        let class = Class::define(self.this(), bytes, how)?;
        if let Some(name) = how.name.filter(|&it| !how.is_hidden && it != class.name()) {
            throw!(NoClassDefFoundError, "{}", vm().jdk().release.wrong_name(name, class.name()));
        }
        lagotto::trace("classes", || format!("{} by {}", class.java_name(), self.spelled()));
        Ok(class)
    }

    /// A hidden class lives as long as its loader only if `is_kept`.
    pub fn define(&self, bytes: Box<[u8]>, how: &Definition, is_kept: bool) -> Fallible<Gc<Class>> {
        let class = self.make(bytes, how)?;
        if class.name().starts_with("java/") && !self.is_boot() && !self.is_platform() {
            throw!(
                SecurityException,
                "Prohibited package name: {}",
                class.package().replace('/', ".")
            );
        }
        if is_kept && (self.classes.get(class.name()).is_some() || self.record(class)? != class) {
            let (loader, name) = (self.spelled(), class.java_name());
            throw!(
                LinkageError,
                "loader {loader} attempted duplicate class definition for {name}."
            );
        }
        if !self.is_boot() && !how.is_hidden {
            self.object.call("addClass", "(Ljava/lang/Class;)V", &[class.mirror().word()])?;
        }
        Ok(class)
    }
}
