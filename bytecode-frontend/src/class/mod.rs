//! Classes and their members.
//!
//! They are pinned objects of the collected heap, so a class is unloaded with its loader.

mod access;
mod constants;
mod constraints;
mod define;
mod dispatch;
mod field;
mod initialize;
mod layout;
mod loader;
mod method;
mod resolve;

use lagotto::{Assumption, Final, Gc, Once, Opaque, Stable, Stage, is_constant, staged};
use lagotto_classfile::{Access, Attributes, BootstrapMethod, ClassFile, Kind};

pub use self::constraints::Constraints;
pub use self::define::{Definition, count};
pub use self::field::Field;
pub use self::initialize::Initializations;
pub use self::loader::{Loader, boot_class};
pub use self::method::{Code, Method};
use crate::heap::{Late, Object, Table};
use crate::value::{Fallible, Outcome, Value, Word};

/// How many levels of superclasses one load can test for.
const DISPLAY: usize = 8;

#[derive(Stage)]
pub struct Class {
    id: u32,
    /// The ids of its superclasses from `Object` down, and its own.
    display: [u32; DISPLAY],
    /// Its place in the displays of its subclasses. Past their end for an interface or an array.
    depth: usize,
    has_no_subclasses: Assumption,
    state: Final<u8>,
    is_initialized: Final<bool>,
    pub is_interface: bool,
    pub is_primitive: bool,
    /// Whether a program may make instances of it.
    pub is_concrete: bool,
    pub layout: layout::Layout,
    tables: dispatch::Tables,
    pub superclass: Option<Gc<Class>>,
    /// Those that it names itself.
    pub interfaces: Box<[Gc<Class>]>,
    pub component: Option<Gc<Class>>,
    array: Stable<Gc<Class>>,
    pub loader: Gc<Loader>,
    mirror: Late,
    members: Once<Members>,
    /// What each entry of the constant pool has resolved to.
    resolved: Box<[Late]>,
    /// The errors of entries and call sites that failed, and of the initializer under key 0.
    failures: Table<u64, Object>,
    nest_host: Stable<Gc<Class>>,
    pub protection_domain: Late,
    pub signers: lagotto::Field<Object>,
    pub about: Opaque<About>,
}

#[derive(Default, Stage)]
struct Members {
    fields: Box<[Gc<Field>]>,
    methods: Box<[Gc<Method>]>,
}

/// What compiled code has no use for.
pub struct About {
    /// With slashes. That of a hidden class ends in `+` and a number.
    name: Box<str>,
    /// `None` for an array or a primitive type.
    pub file: Option<ClassFile>,
    pub access: Access,
    pub kind: Kind,
    pub is_hidden: bool,
    /// Whether it is the JDK's own, and needs no verification.
    pub is_trusted: bool,
    /// Reflection's generated accessors may use any member.
    ignores_access: bool,
    bootstrap_methods: std::sync::OnceLock<Vec<BootstrapMethod>>,
}

#[staged]
impl Class {
    /// The reference to this very class.
    #[inline(always)]
    pub fn this(&self) -> Gc<Class> {
        // SAFETY: every class is an object of the heap.
        unsafe { lagotto::raw::reinterpret(self) }
    }

    #[inline(always)]
    pub fn is_subtype_of(&self, other: Gc<Class>) -> bool {
        if other.depth < DISPLAY {
            // After this test the compiler knows the class, and it costs a load less.
            if is_constant(other) && other.has_no_subclasses.is_valid() {
                return self.this() == other;
            }
            self.display[other.depth] == other.id
        } else if is_constant((self.id, other.id)) {
            // It must fold, or code after a failing cast would fold fields that are not there.
            self.searches_to(other)
        } else if other.is_interface {
            self.tables.find(other).is_some() || self.id == other.id
        } else {
            self.id == other.id || self.searches_to_natively(other)
        }
    }

    #[inline(always)]
    pub fn is_quick_to_test_for(&self) -> bool {
        self.depth < DISPLAY
    }

    /// For a class of arrays of references.
    #[inline(always)]
    pub fn accepts_element(&self, class: Gc<Class>) -> bool {
        self.component.is_some_and(|it| it.depth == 0 || class.is_subtype_of(it))
    }

    fn searches_to(&self, other: Gc<Class>) -> bool {
        if other.is_interface {
            return self.id == other.id || self.tables.start_of(other).is_some();
        }
        match (self.component, other.component, self.superclass) {
            (Some(own), Some(wanted), _) => own.is_subtype_of(wanted),
            (_, None, Some(parent)) if self.depth > other.depth => parent.searches_to(other),
            _ => self.id == other.id,
        }
    }

    #[boundary(pure)]
    fn searches_to_natively(&self, other: Gc<Class>) -> bool {
        self.searches_to(other)
    }

    /// The class of arrays of it.
    #[inline(always)]
    pub fn array(&self) -> Fallible<Gc<Class>> {
        match self.array.get() {
            Some(known) => Ok(known),
            None => self.make_array(),
        }
    }

    #[inline(always)]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    /// Its `java.lang.Class`.
    #[inline(always)]
    pub fn mirror(&self) -> Object {
        self.mirror.get()
    }

    /// `mirror` must be a `java.lang.Class`.
    #[inline(always)]
    pub fn of(mirror: Object) -> Gc<Class> {
        assert!(mirror.may_be(|it| it.layout.is_of_mirrors));
        // SAFETY: only the VM makes mirrors, each with its class.
        unsafe { mirror.record() }.expect("a mirror has a class")
    }
}

impl Class {
    pub fn name(&self) -> &str {
        &self.about.0.name
    }

    /// What `Class.getName` gives.
    pub fn java_name(&self) -> String {
        let name = self.name().replace('/', ".");
        match name.rsplit_once('+') {
            Some((plain, number)) if self.element().about.0.is_hidden => {
                format!("{plain}/{number}")
            }
            _ => name,
        }
    }

    pub fn descriptor(&self) -> String {
        match self.kind() {
            Kind::Reference if self.is_array() => self.name().into(),
            Kind::Reference => format!("L{};", self.name()),
            primitive => char::from(primitive.letter()).into(),
        }
    }

    /// With slashes. An array is in the package of its elements.
    pub fn package(&self) -> &str {
        match &self.component {
            Some(component) => component.package(),
            None => self.name().rsplit_once('/').map_or("", |it| it.0),
        }
    }

    /// The class with no array dimensions.
    pub fn element(&self) -> Gc<Class> {
        self.component.map_or(self.this(), |it| it.element())
    }

    pub fn existing_array(&self) -> Option<Gc<Class>> {
        self.array.get()
    }

    pub fn ignores_access(&self) -> bool {
        self.about.0.ignores_access
    }

    pub fn kind(&self) -> Kind {
        self.about.0.kind
    }

    pub fn is(&self, flags: Access) -> bool {
        self.about.0.access.intersects(flags)
    }

    /// It must have one, as every class with members does.
    pub fn file(&self) -> &ClassFile {
        self.about.0.file.as_ref().expect("the class is neither an array nor primitive")
    }

    pub fn attributes(&self) -> Option<Attributes<'_>> {
        self.about.0.file.as_ref().map(ClassFile::attributes)
    }

    pub fn is_record(&self) -> bool {
        self.superclass.is_some_and(|it| it.name() == "java/lang/Record")
            && self.is(Access::FINAL)
            && self.file().attributes().get("Record").is_some()
    }

    pub fn module(&self) -> Object {
        self.mirror().get("module")
    }

    pub fn fields(&self) -> &[Gc<Field>] {
        self.members.get().map_or(&[], |it| &it.fields)
    }

    pub fn methods(&self) -> &[Gc<Method>] {
        self.members.get().map_or(&[], |it| &it.methods)
    }

    /// Itself and its superclasses, nearest first.
    pub fn lineage(&self) -> impl Iterator<Item = Gc<Class>> + use<> {
        std::iter::successors(Some(self.this()), |it| it.superclass)
    }

    pub fn extends(&self, boot_class: &str) -> bool {
        self.lineage().any(|it| it.name() == boot_class && it.loader.is_boot())
    }

    pub fn declared_method(&self, name: &str, descriptor: &str) -> Option<Gc<Method>> {
        self.methods().iter().copied().find(|it| it.name() == name && it.descriptor() == descriptor)
    }

    pub fn declared_field(&self, name: &str) -> Option<Gc<Field>> {
        self.fields().iter().copied().find(|it| it.name() == name)
    }

    /// The topmost field of this name, so that no subclass hides one of the JDK's.
    pub fn topmost_field(&self, name: &str) -> Option<Gc<Field>> {
        let inherited = self.superclass.and_then(|it| it.topmost_field(name));
        inherited.or_else(|| self.declared_field(name))
    }

    /// One that every supported JDK has.
    pub fn known_field(&self, name: &str) -> Gc<Field> {
        self.topmost_field(name).unwrap_or_else(|| panic!("{} has no field {name}", self.name()))
    }

    /// One that every supported JDK has, as the JDK declares it. An empty descriptor matches any.
    pub fn known_method(&self, name: &str, descriptor: &str) -> Gc<Method> {
        let matches = |it: &Gc<Method>| {
            it.name() == name && (descriptor.is_empty() || it.descriptor() == descriptor)
        };
        let classes = self.lineage().filter(|it| it.about.0.is_trusted || name == "<init>");
        let found = classes.flat_map(|it| it.methods().iter().copied().find(matches)).next();
        found.unwrap_or_else(|| panic!("{} has no method {name}{descriptor}", self.name()))
    }

    pub fn call_static(&self, name: &str, descriptor: &str, arguments: &[Word]) -> Outcome {
        self.initialize()?;
        self.known_method(name, descriptor).call(arguments)
    }

    /// An instance on which no constructor has run.
    pub fn instantiate(&self) -> Fallible<Object> {
        self.initialize().map(|()| Object::new(self.this()))
    }

    pub fn construct(&self, descriptor: &str, arguments: &[Word]) -> Fallible<Object> {
        let mut all = [self.instantiate()?.word(); 16];
        all[1..=arguments.len()].copy_from_slice(arguments);
        self.known_method("<init>", descriptor).call(&all[..=arguments.len()])?;
        Ok(all[0].get())
    }
}
