//! Linking and initialization.

use lagotto::{Gc, Thrown, blocking, on_larger_stack, raw, stack_is_low, staged};
use lagotto_classfile::{Access, Hierarchy, Instruction, Kind, Loaded};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use super::Class;
use crate::heap::{NULL, Object};
use crate::threads::JavaThread;
use crate::throw;
use crate::value::{Fallible, words};
use crate::vm::vm;

/// The states of a class.
const LOADED: u8 = 0;
const LINKED: u8 = 1;
const FAILED: u8 = 2;

/// The key of the initializer among a class's failures.
const INITIALIZER: u64 = 0;

/// The thread that is initializing each class, by their addresses.
#[derive(Default)]
pub struct Initializations {
    owners: Mutex<FxHashMap<usize, usize>>,
    one_has_ended: Condvar,
}

#[staged]
impl Class {
    /// Returns at once if this thread is initializing it.
    #[inline(always)]
    pub fn initialize(&self) -> Fallible {
        if self.is_initialized() { Ok(()) } else { self.initialize_now() }
    }

    #[inline(always)]
    pub fn is_initialized(&self) -> bool {
        // SAFETY: it is laid out as its content, and is set once.
        unsafe {
            raw::load_stable(&self.is_initialized as *const lagotto::Final<bool> as *const bool)
        }
    }

    /// In compiled code, whether it was when compiled.
    #[inline(always)]
    pub fn was_initialized(&self) -> bool {
        self.is_initialized.get()
    }

    #[boundary]
    #[cold]
    fn initialize_now(&self) -> Fallible {
        if stack_is_low() {
            return on_larger_stack(|| self.initialize_now());
        }
        self.link()?;
        if !self.claim()? {
            return Ok(());
        }
        let outcome = self.run_initializers();
        let Initializations { owners, one_has_ended } = &vm().initializations.0;
        let mut owners = owners.lock();
        if outcome.is_ok() {
            self.is_initialized.set(true)
        } else {
            self.state.set(FAILED)
        }
        owners.remove(&self.this().address());
        one_has_ended.notify_all();
        outcome
    }
}

impl Class {
    /// Waits for any other thread, and says whether the class is now this one's to initialize.
    fn claim(&self) -> Fallible<bool> {
        let Initializations { owners: lock, one_has_ended } = &vm().initializations.0;
        let (class, thread) = (self.this().address(), JavaThread::current().address());
        loop {
            let mut owners = lock.lock();
            match owners.get(&class) {
                Some(&owner) if owner == thread => return Ok(false),
                Some(_) => {}
                None if self.is_initialized() => return Ok(false),
                None if self.state.get() == FAILED => break,
                None => return Ok(owners.insert(class, thread).is_none()),
            }
            drop(owners);
            blocking(|| one_has_ended.wait_while(&mut lock.lock(), |it| it.contains_key(&class)));
        }
        let message = format!("Could not initialize class {}", self.java_name());
        let cause = self.failures.get(&INITIALIZER).unwrap_or(NULL);
        Err(throw::with_cause("java/lang/NoClassDefFoundError", Some(&message), cause))
    }

    fn run_initializers(&self) -> Fallible {
        if self.layout.has_finalizer {
            vm().pending.has_no_finalizers.invalidate();
        }
        if !self.is_interface {
            self.superclass.map_or(Ok(()), |it| it.initialize())?;
            self.initialize_interfaces()?;
        }
        let Some(initializer) = self.declared_method("<clinit>", "()V") else { return Ok(()) };
        let Err(thrown) = initializer.call(&[]) else { return Ok(()) };
        let exception = throw::catch(thrown)?;
        let wrapper = super::boot_class("java/lang/ExceptionInInitializerError")?;
        self.failures.fill(INITIALIZER, throw::summary(wrapper, exception)?);
        Err(throw::object(match exception.class().extends("java/lang/Error") {
            true => exception,
            false => wrapper.construct("(Ljava/lang/Throwable;)V", &words![exception])?,
        }))
    }

    /// Those that have default methods.
    fn initialize_interfaces(&self) -> Fallible {
        for interface in &self.interfaces {
            interface.initialize_interfaces()?;
            if interface
                .methods()
                .iter()
                .any(|it| !it.is(Access::ABSTRACT | Access::STATIC) && it.name() != "<clinit>")
            {
                interface.initialize()?;
            }
        }
        Ok(())
    }

    /// Verifies it and makes its static fields. Threads that race here do the same work twice.
    pub fn link(&self) -> Fallible {
        let (LOADED, Some(file)) = (self.state.get(), &self.about.0.file) else { return Ok(()) };
        if stack_is_low() {
            return on_larger_stack(|| self.link());
        }
        self.superclass.iter().chain(&self.interfaces).try_for_each(|it| it.link())?;
        if !self.about.0.is_trusted && vm().settings().verifies {
            let mut view = View { class: self, thrown: None };
            let verdict = file.verify(&mut view);
            view.thrown.map_or(Ok(()), Err)?;
            verdict.map_err(|error| throw::rejected(error, self.name()))?;
            self.constrain_overrides()?;
        }
        if file.major_version < 53 && !self.about.0.is_trusted {
            self.distrust_assigned_finals();
        }
        self.prepare()?;
        let _alone = vm().initializations.0.owners.lock();
        self.state.set(self.state.get().max(LINKED));
        Ok(())
    }

    fn prepare(&self) -> Fallible {
        let statics = || self.fields().iter().filter(|it| it.is(Access::STATIC));
        for (class, is_references) in
            [(vm().core().objects, true), (vm().primitive_array(Kind::Long), false)]
        {
            let fields = || statics().filter(|it| (it.kind.0 == Kind::Reference) == is_references);
            let Some(first) = fields().next() else { continue };
            let fresh = Object::new_array(class, fields().count() as i32)?;
            for field in fields() {
                if let Some(index) =
                    self.file().attributes_of(field.member()).index("ConstantValue")
                {
                    field.set_in(fresh, self.resolve_constant(index)?);
                }
            }
            let holder = first.holder.fill(fresh);
            fields().for_each(|it| _ = it.holder.fill(holder));
        }
        Ok(())
    }

    /// An old class may write its static final fields from any of its methods.
    fn distrust_assigned_finals(&self) {
        let file = self.file();
        let methods = file.methods.iter().filter(|it| file.name_of(it) != "<clinit>");
        let bodies = methods.filter_map(|it| file.code_of(it).ok()??.instructions().ok());
        for (_, instruction) in bodies.flatten() {
            if let Instruction::PutStatic(index) = instruction
                && let Some(field) =
                    file.pool.member(index).and_then(|it| self.declared_field(it.name))
            {
                field.is_constant.set(false);
            }
        }
    }
}

/// The other classes, as the verifier sees them from one.
struct View<'a> {
    class: &'a Class,
    thrown: Option<Thrown>,
}

impl View<'_> {
    /// The verifier compares names, and another loader may mean another class by one.
    fn can_name(&mut self, class: Gc<Class>) -> Option<bool> {
        if class.loader == self.class.loader || class.name().starts_with("java/") {
            return Some(true);
        }
        match self.class.loader.require(class.name()) {
            Ok(seen) => Some(seen == class),
            Err(thrown) => {
                let caught = throw::catch_instance(thrown, "java/lang/LinkageError");
                caught.map(|_| false).map_err(|other| self.thrown = Some(other)).ok()
            }
        }
    }

    fn find(&mut self, name: &str) -> Option<Gc<Class>> {
        if name == self.class.file().name() {
            return Some(self.class.this());
        }
        self.class.loader.require(name).map_err(|thrown| self.thrown = Some(thrown)).ok()
    }
}

impl Hierarchy for View<'_> {
    fn load(&mut self, name: &str) -> Option<Loaded> {
        let class = self.find(name)?;
        let mut superclasses = Vec::new();
        for ancestor in class.lineage().skip(1) {
            superclasses.extend(self.can_name(ancestor)?.then(|| ancestor.name().into()));
        }
        Some(Loaded { is_interface: class.is_interface, superclasses })
    }

    fn is_protected_elsewhere(&mut self, holder: &str, name: &str, descriptor: &str) -> bool {
        let Some(holder) = self.class.lineage().find(|it| it.name() == holder) else {
            return false;
        };
        let found = match descriptor.starts_with('(') {
            true => holder.lookup_method(name, descriptor).map(|it| (it.class, it.member().access)),
            false => holder.lookup_field(name, descriptor).map(|it| (it.class, it.member().access)),
        };
        found.is_some_and(|(class, access)| {
            access.contains(Access::PROTECTED) && !self.class.shares_package_with(&class)
        })
    }
}
