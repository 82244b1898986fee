//! What all of a Java program shares. The JDK's libraries have static state, so a process has one.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use lagotto::{Entrance, Error, Gc, Once, Opaque, Stable, Stage, raw};
use lagotto_classfile::Kind;
use parking_lot::Mutex;

use crate::class::{Class, Constraints, Field, Initializations, Loader, Method, boot_class};
use crate::heap::references::Pending;
use crate::heap::{Late, Table, WeakTable};
use crate::jdk::Jdk;
use crate::jni::Handles;
use crate::launch::Settings;
use crate::threads::monitor::WaitSets;
use crate::threads::{Counts, Event, JavaThread};
use crate::throw::throw;
use crate::value::Fallible;

/// The minor version of a class that uses preview features.
const PREVIEW: u16 = 0xffff;

static VM: AtomicUsize = AtomicUsize::new(0);

#[derive(Default, Stage)]
pub struct Vm {
    host: Opaque<std::sync::OnceLock<Host>>,
    boot_loader: Stable<Gc<Loader>>,
    pub mirror_class: Stable<Gc<Class>>,
    primitives: [Stable<Gc<Class>>; 9],
    core: Once<Core>,
    pub strings: WeakTable<Box<[u16]>>,
    /// The primitives of method handles, by their index and their number of arguments.
    pub handle_primitives: Table<(u16, u8), Gc<Method>>,
    /// Those that are alive, by their addresses.
    pub threads: Table<usize, Gc<JavaThread>>,
    pub a_thread_has_ended: Opaque<Event>,
    pub thread_counts: Opaque<Counts>,
    pub main_group: Late,
    pub wait_sets: Opaque<WaitSets>,
    pub initializations: Opaque<Initializations>,
    pub constraints: Opaque<Constraints>,
    pub pending: Pending,
    pub handles: Handles,
    can_throw: Opaque<AtomicBool>,
    ending: Opaque<(Mutex<Option<Error>>, Event)>,
}

struct Host {
    jdk: Jdk,
    settings: Settings,
    entrance: Entrance,
}

/// What is needed too often to be looked up.
#[derive(Stage)]
pub struct Core {
    pub object: Gc<Class>,
    /// `Object[]`.
    pub objects: Gc<Class>,
    pub class: Gc<Class>,
    pub cloneable: Gc<Class>,
    pub string: Gc<Class>,
    pub string_value: Gc<Field>,
    pub string_coder: Gc<Field>,
    /// `MethodHandle` and `VarHandle`.
    pub handles: [Gc<Class>; 2],
    /// `MethodHandle.form` and `LambdaForm.vmentry`.
    pub handle_path: [Gc<Field>; 2],
}

pub fn vm() -> &'static Vm {
    // SAFETY: `Vm::create` sets the address before any Java code runs, and keeps its engine for good.
    unsafe { (VM.load(Relaxed) as *const Vm).as_ref() }.expect("the VM has been created")
}

impl Vm {
    pub fn create(jdk: Jdk, settings: Settings) -> Fallible {
        let created = lagotto::context::<Vm>();
        if VM.compare_exchange(0, created.address(), Relaxed, Relaxed).is_err() {
            lagotto::throw!("a process can run only one Java program");
        }
        _ = created.host.0.set(Host { jdk, settings, entrance: Entrance::current() });
        created.boot_loader.set(Gc::pinned(Loader::default()));
        Ok(())
    }

    /// Loads the classes without which no other can be linked.
    pub fn load_core(&self) -> Fallible {
        let class = boot_class("java/lang/Class")?;
        self.mirror_class.set(class);
        for (slot, kind) in self.primitives.iter().zip(Kind::PRIMITIVES) {
            slot.set(Class::primitive(kind, self.boot_loader()));
        }
        raw::without_collection(|| self.boot_classes().iter().for_each(|it| it.make_mirror()));
        for kind in Kind::PRIMITIVES.into_iter().filter(|&it| it != Kind::Void) {
            self.primitive(kind).array()?;
        }
        let (object, string) = (boot_class("java/lang/Object")?, boot_class("java/lang/String")?);
        let (string_value, string_coder) =
            (string.known_field("value"), string.known_field("coder"));
        let invoke = |name| boot_class(&format!("java/lang/invoke/{name}"));
        let handles = [invoke("MethodHandle")?, invoke("VarHandle")?];
        let handle_path =
            [handles[0].known_field("form"), invoke("LambdaForm")?.known_field("vmentry")];
        _ = self.core.set(Core {
            object,
            objects: object.array()?,
            class,
            cloneable: boot_class("java/lang/Cloneable")?,
            string,
            string_value,
            string_coder,
            handles,
            handle_path,
        });
        Ok(())
    }

    /// With the primitive types, and without arrays.
    pub fn boot_classes(&self) -> Vec<Gc<Class>> {
        let loaded = self.boot_loader().classes.entries().into_iter().map(|it| it.1);
        loaded.chain(Kind::PRIMITIVES.map(|it| self.primitive(it))).collect()
    }

    fn host(&self) -> &Host {
        self.host.0.get().expect("the VM has been created")
    }

    pub fn jdk(&self) -> &Jdk {
        &self.host().jdk
    }

    pub fn settings(&self) -> &Settings {
        &self.host().settings
    }

    pub fn entrance(&self) -> &Entrance {
        &self.host().entrance
    }

    pub fn boot_loader(&self) -> Gc<Loader> {
        self.boot_loader.get().expect("the VM has been created")
    }

    pub fn core(&self) -> &Core {
        self.core.get().expect("the core classes are loaded")
    }

    pub fn primitive(&self, kind: Kind) -> Gc<Class> {
        self.primitives[kind as usize].get().expect("the core classes are loaded")
    }

    pub fn primitive_array(&self, kind: Kind) -> Gc<Class> {
        self.primitive(kind).array().expect("the core classes are loaded")
    }

    /// Whether enough of the JDK runs to make exceptions.
    pub fn can_throw(&self) -> bool {
        self.can_throw.0.load(Relaxed)
    }

    pub fn allow_throwing(&self) {
        self.can_throw.0.store(true, Relaxed);
    }

    pub fn check_class_version(&self, name: &str, major: u16, minor: u16) -> Fallible {
        let latest = self.jdk().release.class_version();
        let problem = match (major, minor) {
            _ if major > latest => format!(
                "has been compiled by a more recent version of the Java Runtime (class file version {major}.{minor}), \
                 this version of the Java Runtime only recognizes class file versions up to {latest}.0"
            ),
            (45..56, _) | (56.., 0) => return Ok(()),
            (_, PREVIEW) if major == latest && self.settings().enables_preview => return Ok(()),
            (_, PREVIEW) if major == latest => {
                format!("(class file version {major}.{minor}) needs '--enable-preview'")
            }
            _ => format!("has the invalid class file version {major}.{minor}"),
        };
        throw!(UnsupportedClassVersionError, "{name} {problem}")
    }

    /// Ends the program, unless that has been done.
    pub fn end(&self, how: Error) {
        self.ending.0.0.lock().get_or_insert(how);
        self.ending.0.1.set();
    }

    pub fn wait_for_end(&self) -> Error {
        /// Threads that are all blocked would not notice a cancellation.
        const PATIENCE: std::time::Duration = std::time::Duration::from_millis(100);
        while !self.ending.0.1.wait(Some(std::time::Instant::now() + PATIENCE)) {
            if self.entrance().is_cancelled() {
                return Error::Cancelled;
            }
        }
        self.ending.0.0.lock().take().expect("the end has been set")
    }
}
