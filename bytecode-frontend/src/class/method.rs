//! Methods. Each becomes a guest function when it is first called.

use lagotto::{Assumption, Final, Function, Gc, Opaque, Stage, staged};
use lagotto_classfile::{Access, Attributes, Kind, Member, descriptor};

use super::Class;
use crate::heap::{Late, Object};
use crate::value::{Fallible, Outcome, Word};

pub type Code = Gc<Function<Word>>;

#[derive(Stage)]
#[repr(C)]
pub struct Method {
    /// First here and in a field, since a member name may stand for either.
    pub(super) is_method: bool,
    pub class: Gc<Class>,
    /// In the class file.
    pub index: u16,
    /// Among the dispatch entries of its class or interface.
    pub(super) slot: u32,
    /// Valid while every receiver gets this very method.
    pub is_only_choice: Assumption,
    /// The number of arguments, for a signature-polymorphic method that has been given one.
    pub arity: Option<u8>,
    code: Late,
    /// The address of its JNI function, once that is known.
    pub native: Final<usize>,
    traits: Opaque<std::sync::OnceLock<Traits>>,
}

/// What the JDK's annotations say of a method.
#[derive(Clone, Copy)]
pub struct Traits {
    /// From stack traces.
    pub is_hidden: bool,
    pub is_caller_sensitive: bool,
    /// Whether it is part of a reflective call, and so is nobody's caller.
    pub is_plumbing: bool,
}

#[staged]
impl Method {
    #[inline(always)]
    pub fn code(&self) -> Fallible<Code> {
        let code = self.code.get();
        // SAFETY: only a function is put there.
        if code.is_null() { self.build() } else { Ok(unsafe { lagotto::raw::reinterpret(code) }) }
    }

    #[boundary]
    #[cold]
    fn build(&self) -> Fallible<Code> {
        self.class.link()?;
        let code = Object::from_record(crate::builder::build(self.this())?);
        // SAFETY: as in `code`.
        Ok(unsafe { self.code.fill(code).into_record() })
    }
}

impl Method {
    pub(super) fn new(class: Gc<Class>, index: usize, slot: u32) -> Method {
        let (is_only_choice, code, native, traits) = Default::default();
        Method {
            is_method: true,
            class,
            index: index as u16,
            slot,
            is_only_choice,
            arity: None,
            code,
            native,
            traits,
        }
    }

    /// A copy of a signature-polymorphic method that takes so many arguments.
    pub fn with_arity(&self, arity: u8) -> Gc<Method> {
        Gc::pinned(Method { arity: Some(arity), ..Method::new(self.class, self.index.into(), 0) })
    }

    /// The reference to this very method.
    pub fn this(&self) -> Gc<Method> {
        // SAFETY: every method is an object of the heap.
        unsafe { lagotto::raw::reinterpret(self) }
    }

    pub fn member(&self) -> &Member {
        &self.class.file().methods[usize::from(self.index)]
    }

    pub fn attributes(&self) -> Attributes<'_> {
        self.class.file().attributes_of(self.member())
    }

    pub fn name(&self) -> &str {
        self.class.file().name_of(self.member())
    }

    pub fn descriptor(&self) -> &str {
        self.class.file().descriptor_of(self.member())
    }

    pub fn is(&self, flags: Access) -> bool {
        self.member().access.intersects(flags)
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == "<init>"
    }

    /// Whether no class can override it.
    pub fn is_final(&self) -> bool {
        self.is(Access::FINAL | Access::PRIVATE | Access::STATIC)
            || self.class.is(Access::FINAL)
            || self.is_constructor()
    }

    /// With the receiver.
    pub fn argument_count(&self) -> usize {
        let declared = || descriptor::parameters(self.descriptor()).count();
        self.arity.map_or_else(|| declared() + usize::from(!self.is(Access::STATIC)), usize::from)
    }

    /// With the receiver's.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> {
        let receiver = (!self.is(Access::STATIC)).then_some(Kind::Reference);
        receiver.into_iter().chain(descriptor::parameters(self.descriptor()).map(Kind::of))
    }

    pub fn is_signature_polymorphic(&self) -> bool {
        self.member().access.contains(Access::NATIVE | Access::VARARGS)
            && matches!(
                self.class.name(),
                "java/lang/invoke/MethodHandle" | "java/lang/invoke/VarHandle"
            )
    }

    pub fn traits(&self) -> Traits {
        *self.traits.0.get_or_init(|| {
            let is_trusted = self.class.about.0.is_trusted;
            let annotations =
                if is_trusted { self.attributes().annotation_types() } else { vec![] };
            let has = |name| annotations.contains(&name);
            Traits {
                is_hidden: has("Ljdk/internal/vm/annotation/Hidden;")
                    || self.class.about.0.is_hidden
                    || self.arity.is_some(),
                is_caller_sensitive: has("Ljdk/internal/reflect/CallerSensitive;"),
                is_plumbing: has("Ljava/lang/invoke/LambdaForm$Compiled;")
                    || self.arity.is_some()
                    || (self.class.name(), self.name()) == ("java/lang/reflect/Method", "invoke")
                    || self.class.extends("jdk/internal/reflect/MethodAccessorImpl"),
            }
        })
    }

    pub fn line_at(&self, offset: u16) -> Option<u16> {
        self.class.file().code_of(self.member()).ok()??.line_at(offset)
    }

    /// Calls this very method. The arguments must be where the collector finds them.
    pub fn call(&self, arguments: &[Word]) -> Outcome {
        self.code()?.call(arguments)
    }

    /// As HotSpot's messages show it: `'int a.B.c(long)'`.
    pub fn spelled(class: &Class, name: &str, descriptor: &str) -> String {
        let parameters: Vec<_> =
            descriptor::parameters(descriptor).map(descriptor::spelled).collect();
        let result = descriptor::spelled(descriptor::result(descriptor));
        format!("'{result} {}.{name}({})'", class.java_name(), parameters.join(", "))
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&Method::spelled(&self.class, self.name(), self.descriptor()))
    }
}
