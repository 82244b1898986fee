//! Fields, and what compiled code may assume of them.

use std::hash::BuildHasher;

use lagotto::{Final, Gc, Opaque, Stage, in_compiled_code, raw, staged};
use lagotto_classfile::{Access, Kind, Member};

use super::Class;
use crate::heap::{Late, Object};
use crate::value::{Value, Word, with_type};

/// The alias classes of fields; those below belong to arrays.
const ALIASES: std::ops::Range<u64> = 16..1 << 16;

#[derive(Stage)]
#[repr(C)]
pub struct Field {
    /// First here and in a method, since a member name may stand for either.
    is_method: bool,
    pub class: Gc<Class>,
    /// In the class file.
    pub index: u16,
    pub offset: u32,
    alias: u32,
    is_static: bool,
    is_volatile: bool,
    /// Whether it keeps the first value other than zero that it is given.
    is_stable: bool,
    /// Whether it is an array whose elements are stable too.
    pub has_stable_elements: bool,
    /// Whether it is static, and never changes once its class is initialized.
    pub(super) is_constant: Final<bool>,
    /// The array that holds a static field, once the class is linked.
    pub holder: Late,
    pub kind: Opaque<Kind>,
}

#[staged]
impl Field {
    /// `T` must be its type, and `object` an instance of its class or its holder.
    #[inline(always)]
    pub fn load<T: Value>(&self, object: Object) -> T {
        let address = object.at::<T>(self.offset as usize) as *const T;
        // SAFETY: resolution and verification have shown that the field is there.
        unsafe {
            if !in_compiled_code() || self.is_volatile {
                raw::load_volatile(address)
            } else if self.is_constant.get() && self.class.was_initialized() {
                raw::load_final(address)
            } else if self.is_stable
                && (self.is_static || object.may_be(|it| it.is_subtype_of(self.class)))
            {
                raw::load_stable_of(address, self.alias)
            } else {
                raw::load(address as *mut T, self.alias)
            }
        }
    }

    #[inline(always)]
    pub fn store<T: Value>(&self, object: Object, value: T) {
        let address = object.at::<T>(self.offset as usize);
        // SAFETY: as in `load`.
        unsafe {
            if self.is_volatile {
                raw::store_volatile(address, value)
            } else {
                raw::store(address, value, self.alias)
            }
        }
    }
}

impl Field {
    pub(super) fn new(class: Gc<Class>, index: usize, offset: u32) -> Field {
        let (file, is_boot) = (class.file(), class.loader.is_boot());
        let member = &file.fields[index];
        let (name, descriptor) = (file.name_of(member), file.descriptor_of(member));
        let is = |flags| member.access.contains(flags);
        // The VM or another thread changes these behind the program's back.
        let is_special = is_boot
            && matches!(
                (class.name(), name),
                ("java/lang/System", "in" | "out" | "err")
                    | ("java/lang/ref/Reference", "referent")
                    | ("java/lang/invoke/CallSite", "target")
                    | ("jdk/internal/foreign/MemorySessionImpl", "state")
            );
        let annotations = || file.attributes_of(member).annotation_types();
        // These are only ever replaced by something that does the same.
        let is_cache = is_boot
            && matches!(
                (class.name(), name),
                ("java/lang/invoke/LambdaForm", "vmentry")
                    | ("java/lang/reflect/Method", "methodAccessor")
                    | ("java/lang/reflect/Constructor", "constructorAccessor")
                    | ("java/lang/reflect/Field", "fieldAccessor" | "overrideFieldAccessor")
                    | (
                        "jdk/internal/reflect/DelegatingMethodAccessorImpl"
                            | "jdk/internal/reflect/DelegatingConstructorAccessorImpl",
                        "delegate"
                    )
            );
        let is_marked =
            is_cache || is_boot && annotations().contains(&"Ljdk/internal/vm/annotation/Stable;");
        let hash = rustc_hash::FxBuildHasher.hash_one((class.name(), name));
        Field {
            is_method: false,
            class,
            index: index as u16,
            offset,
            alias: (ALIASES.start + hash % (ALIASES.end - ALIASES.start)) as u32,
            is_static: is(Access::STATIC),
            is_volatile: is(Access::VOLATILE) && !is_cache || is_special,
            is_stable: is_marked
                || is(Access::FINAL) && !is(Access::STATIC) && class.trusts_finals(),
            has_stable_elements: is_marked && descriptor.starts_with('['),
            is_constant: Final::new(is(Access::FINAL | Access::STATIC)),
            holder: Late::default(),
            kind: Opaque(Kind::of(descriptor)),
        }
    }

    pub fn member(&self) -> &Member {
        &self.class.file().fields[usize::from(self.index)]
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

    /// Whether reflection must refuse to write it.
    pub fn is_trusted_final(&self) -> bool {
        self.is(Access::FINAL)
            && (self.is(Access::STATIC) || self.class.about.0.is_hidden || self.class.is_record())
    }

    /// A static field ignores `object`.
    pub fn get(&self, object: Object) -> Word {
        let object = self.holder.get().non_null().unwrap_or(object);
        with_type!(self.kind.0, T => self.load::<T>(object).word())
    }

    pub fn set(&self, object: Object, value: Word) {
        self.set_in(self.holder.get().non_null().unwrap_or(object), value);
    }

    pub(super) fn set_in(&self, object: Object, value: Word) {
        with_type!(self.kind.0, T => self.store::<T>(object, value.get()))
    }
}

impl Class {
    /// Whether not even reflection changes its final fields.
    fn trusts_finals(&self) -> bool {
        let is_core =
            matches!(
                self.package(),
                "java/lang/invoke" | "sun/invoke" | "jdk/internal/reflect" | "jdk/internal/foreign"
            ) || matches!(self.name(), "java/lang/String" | "java/lang/Integer" | "java/lang/Long");
        self.about.0.is_hidden || self.is_record() || is_core && self.loader.is_boot()
    }
}
