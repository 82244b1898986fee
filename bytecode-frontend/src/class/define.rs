//! Makes classes: from class files, for arrays and for the primitive types.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lagotto::{Gc, Opaque, boundary, charge_memory, raw};
use lagotto_classfile::{Access, ClassFile, Kind};

use super::dispatch::{Tables, has_entry};
use super::layout::Layout;
use super::{About, Class, DISPLAY, Field, Loader, Members, Method, boot_class};
use crate::heap::{Late, NULL, Object};
use crate::throw::{self, throw};
use crate::value::Fallible;
use crate::vm::vm;

/// About how much memory a class takes for each byte of its file.
const BYTES_PER_BYTE: usize = 4;

const MAX_DIMENSIONS: usize = 255;

thread_local! {
    /// The classes whose supertypes this thread is loading, each with the address of its loader.
    static UNFINISHED: RefCell<Vec<(usize, String)>> = const { RefCell::new(Vec::new()) };
}

/// How a class file is to be made a class.
#[derive(Default)]
pub struct Definition<'a> {
    /// The name that it must have, if any.
    pub name: Option<&'a str>,
    pub protection_domain: Object,
    pub is_hidden: bool,
    /// Whether it comes from the JDK's own image.
    pub is_trusted: bool,
    pub nest_host: Option<Gc<Class>>,
}

static LAST_ID: AtomicU32 = AtomicU32::new(0);

fn next_id() -> u32 {
    LAST_ID.fetch_add(1, Relaxed) + 1
}

/// How many classes have been made.
pub fn count() -> u32 {
    LAST_ID.load(Relaxed)
}

impl Class {
    /// The loader does not know it yet.
    pub(super) fn define(
        loader: Gc<Loader>,
        bytes: Box<[u8]>,
        how: &Definition,
    ) -> Fallible<Gc<Class>> {
        let is_trusted = how.is_trusted || loader.is_boot();
        let file = parse(bytes, how.name, is_trusted)?;
        let (parent, interfaces) = supertypes(loader, &file)?;
        let id = next_id();
        let ignores_access = parent
            .is_some_and(|it| it.extends("jdk/internal/reflect/MagicAccessorImpl"))
            && (loader.is_boot()
                || loader.object.class().name() == "jdk/internal/reflect/DelegatingClassLoader");
        let (layout, offsets) = Layout::of(&file, parent.as_deref(), loader.is_boot());
        let name = match how.is_hidden {
            true => format!("{}+0x{id:016x}", how.name.unwrap_or(file.name())),
            false => file.name().into(),
        };
        let about = About {
            name: name.into(),
            access: file.access,
            kind: Kind::Reference,
            is_hidden: how.is_hidden,
            is_trusted: is_trusted || ignores_access,
            ignores_access,
            file: Some(file),
            bootstrap_methods: Default::default(),
        };
        let class = raw::without_collection(|| {
            let class = Gc::pinned(Class::new(id, about, loader, parent, interfaces, layout));
            _ = class.members.set(class.make_members(&offsets));
            class
        });
        charge_memory(class, class.file().size() * BYTES_PER_BYTE);
        class.protection_domain.fill(how.protection_domain);
        if let Some(host) = how.nest_host.or(how.is_hidden.then_some(class)) {
            class.nest_host.set(host);
        }
        class.make_mirror();
        class.check_supertypes()?;
        class.note_overrides()?;
        Ok(class)
    }

    fn new(
        id: u32,
        about: About,
        loader: Gc<Loader>,
        superclass: Option<Gc<Class>>,
        interfaces: Vec<Gc<Class>>,
        layout: Layout,
    ) -> Class {
        let (file, is_interface) = (about.file.as_ref(), about.access.contains(Access::INTERFACE));
        let depth = match file {
            Some(_) if !is_interface => superclass.map_or(0, |it| it.depth + 1),
            _ => usize::MAX,
        };
        let mut display = superclass.map_or([0; DISPLAY], |it| it.display);
        if let Some(own) = display.get_mut(depth) {
            *own = id;
        }
        let entries =
            file.map_or(0, |file| file.methods.iter().filter(|it| has_entry(file, it)).count());
        Class {
            id,
            has_no_subclasses: Default::default(),
            display,
            depth,
            is_interface,
            is_primitive: about.kind != Kind::Reference,
            is_concrete: !is_interface
                && !about.access.contains(Access::ABSTRACT)
                && &*about.name != "java/lang/Class",
            layout,
            tables: Tables::new(
                superclass.as_deref().filter(|_| !is_interface),
                &interfaces,
                entries,
            ),
            superclass,
            interfaces: interfaces.into(),
            loader,
            resolved: (0..file.map_or(0, |it| it.pool.len())).map(|_| Late::default()).collect(),
            about: Opaque(about),
            state: Default::default(),
            is_initialized: Default::default(),
            component: None,
            array: Default::default(),
            mirror: Default::default(),
            members: Default::default(),
            failures: Default::default(),
            nest_host: Default::default(),
            protection_domain: Default::default(),
            signers: Default::default(),
        }
    }

    fn make_members(&self, offsets: &[u32]) -> Members {
        let (class, file) = (self.this(), self.file());
        let field = |(index, &offset)| Gc::pinned(Field::new(class, index, offset));
        let mut slot = self.tables.own();
        let method = |(index, member): (usize, _)| {
            slot -= u32::from(has_entry(file, member));
            let method = Gc::pinned(Method::new(class, index, slot));
            if self.is_interface || member.access.contains(Access::ABSTRACT) {
                method.is_only_choice.invalidate();
            }
            method
        };
        let methods = file.methods.iter().enumerate().map(method).collect();
        Members { fields: offsets.iter().enumerate().map(field).collect(), methods }
    }

    fn without_file(name: String, kind: Kind, access: Access) -> About {
        let access = access | Access::FINAL | Access::ABSTRACT;
        About {
            name: name.into(),
            file: None,
            access,
            kind,
            is_hidden: false,
            is_trusted: true,
            ignores_access: false,
            bootstrap_methods: Default::default(),
        }
    }

    pub fn primitive(kind: Kind, boot: Gc<Loader>) -> Gc<Class> {
        let about = Class::without_file(kind.name().into(), kind, Access::PUBLIC);
        Gc::pinned(Class::new(next_id(), about, boot, None, Vec::new(), Layout::default()))
    }
}

#[boundary]
impl Class {
    #[cold]
    pub(super) fn make_array(&self) -> Fallible<Gc<Class>> {
        let name = format!("[{}", self.descriptor());
        if self.kind() == Kind::Void
            || name.bytes().take_while(|&it| it == b'[').count() > MAX_DIMENSIONS
        {
            throw!(IllegalArgumentException);
        }
        let about =
            Class::without_file(name, Kind::Reference, self.about.0.access & Access::PUBLIC);
        let interfaces =
            vec![boot_class("java/lang/Cloneable")?, boot_class("java/io/Serializable")?];
        let (parent, layout) = (boot_class("java/lang/Object")?, Layout::of_array(self.kind()));
        let plain = Class::new(next_id(), about, self.loader, Some(parent), interfaces, layout);
        let fresh = Gc::pinned(Class { component: Some(self.this()), ..plain });
        fresh.make_mirror();
        Ok(self.array.set_if_empty(fresh))
    }
}

impl Class {
    /// The first few classes get theirs once `java.lang.Class` is loaded.
    pub fn make_mirror(&self) {
        let Some(class) = vm().mirror_class.get() else { return };
        let mirror = Object::new(class);
        // SAFETY: a mirror's record is a class.
        unsafe { mirror.set_record(self.this()) };
        mirror.set("classLoader", self.loader.object);
        mirror.set("componentType", self.component.map_or(NULL, |it| it.mirror()));
        mirror.set("module", self.loader.module_of(self.package()));
        if vm().jdk().release.mirrors_describe_themselves() {
            mirror.set("modifiers", self.modifiers());
            mirror.set("primitive", self.is_primitive);
            mirror.set("protectionDomain", self.protection_domain.get());
        }
        self.mirror.fill(mirror);
    }

    /// What `Class.getModifiers` gives.
    pub fn modifiers(&self) -> i32 {
        let access = match (&self.about.0.file, self.component) {
            (Some(file), _) => {
                let mut nested = file.attributes().inner_classes().into_iter();
                let own = nested.find(|it| file.pool.class_name(it.inner) == Some(file.name()));
                own.map_or(file.access, |it| it.access) - Access::SUPER
            }
            (_, Some(component)) => {
                let visibility = Access::PUBLIC | Access::PRIVATE | Access::PROTECTED;
                let inherited = Access::from_bits_retain(component.modifiers() as u16) & visibility;
                inherited | Access::FINAL | Access::ABSTRACT
            }
            _ => self.about.0.access,
        };
        (access - Access::MODULE).bits().into()
    }
}

fn parse(bytes: Box<[u8]>, name: Option<&str>, is_trusted: bool) -> Fallible<ClassFile> {
    let shown = name.unwrap_or("<Unknown>");
    if let [0xca, 0xfe, 0xba, 0xbe, a, b, c, d, ..] = *bytes {
        vm().check_class_version(shown, u16::from_be_bytes([c, d]), u16::from_be_bytes([a, b]))?;
    }
    let file = ClassFile::parse(bytes).map_err(|error| throw::rejected(error, shown))?;
    if file.access.contains(Access::MODULE) {
        throw!(
            NoClassDefFoundError,
            "{shown} is not a class because access_flag ACC_MODULE is set"
        );
    }
    if !is_trusted {
        file.check_format().map_err(|error| throw::rejected(error, shown))?;
    }
    Ok(file)
}

/// A superclass and interfaces.
type Supertypes = (Option<Gc<Class>>, Vec<Gc<Class>>);

fn supertypes(loader: Gc<Loader>, file: &ClassFile) -> Fallible<Supertypes> {
    let key = (loader.address(), file.name().to_owned());
    if UNFINISHED.with_borrow(|it| it.contains(&key)) {
        throw!(ClassCircularityError, "{}", file.name());
    }
    UNFINISHED.with_borrow_mut(|it| it.push(key));
    scopeguard::defer!(_ = UNFINISHED.with_borrow_mut(Vec::pop));
    let load = |index| loader.require(file.pool.class_name(index).expect("parsing checked it"));
    // The loader keeps these alive.
    let interfaces = file.interfaces.iter().map(|&it| load(it)).collect::<Fallible<_>>()?;
    Ok(((file.superclass != 0).then(|| load(file.superclass)).transpose()?, interfaces))
}
