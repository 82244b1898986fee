//! Loadable constants and dynamic call sites, which the JDK's `MethodHandleNatives` links.

use lagotto::Gc;
use lagotto_classfile::{BootstrapMethod, Constant, Index, Kind, descriptor};
use smallvec::SmallVec;

use super::{Class, Method, boot_class};
use crate::heap::{NULL, Object, boxes, strings};
use crate::throw::{self, throw};
use crate::value::{Fallible, Outcome, Value, Word, words};
use crate::vm::vm;

/// `REF_invokeVirtual`.
const INVOKE_VIRTUAL: i32 = 5;

fn linker() -> Fallible<Gc<Class>> {
    boot_class("java/lang/invoke/MethodHandleNatives")
}

impl Class {
    /// What `ldc` pushes.
    pub fn resolve_constant(&self, index: Index) -> Outcome {
        let pool = &self.file().pool;
        let text = |index| pool.text(index).expect("parsing checked it");
        let object = match *pool.get(index) {
            Constant::Integer(value) => return Ok(value.word()),
            Constant::Long(value) => return Ok(value.word()),
            Constant::Float(value) => return Ok(value.word()),
            Constant::Double(value) => return Ok(value.word()),
            Constant::Class(_) => self.resolve_class(index)?.mirror(),
            Constant::String(it) => {
                self.cached(index, || strings::interned_utf16(pool.utf16(it).unwrap_or_default()))?
            }
            Constant::MethodType(it) => self.cached(index, || self.method_type(text(it)))?,
            Constant::MethodHandle(kind, member) => {
                self.cached(index, || self.method_handle(kind, member))?
            }
            Constant::Dynamic(..) => {
                // In an array, since it may be null.
                let wrap =
                    || Object::list(vm().core().object, [index], |it| self.dynamic_constant(it));
                let value: Object = self.cached(index, wrap)?.element(0);
                return Ok(
                    boxes::unboxed(value, self.kind_of_constant(index)).unwrap_or(value.word())
                );
            }
            _ => throw!(VerifyError, "Constant {index} of {} cannot be loaded", self.name()),
        };
        Ok(object.word())
    }

    pub fn kind_of_constant(&self, index: Index) -> Kind {
        let pool = &self.file().pool;
        match pool.get(index) {
            Constant::Integer(_) => Kind::Int,
            Constant::Long(_) => Kind::Long,
            Constant::Float(_) => Kind::Float,
            Constant::Double(_) => Kind::Double,
            _ => pool.name_and_type(index).map_or(Kind::Reference, |it| Kind::of(it.1)),
        }
    }

    pub fn bootstrap_method(&self, number: u16) -> &BootstrapMethod {
        &self.about.0.bootstrap_methods.get_or_init(|| self.file().attributes().bootstrap_methods())
            [usize::from(number)]
    }

    fn accessible_type(&self, descriptor: &str) -> Fallible<Object> {
        let class = self.loader.require_type(descriptor)?;
        self.check_access_to(&class).map(|()| class.mirror())
    }

    pub fn method_type(&self, method: &str) -> Fallible<Object> {
        let parameters: Vec<_> = descriptor::parameters(method).collect();
        let parameters =
            Object::list(vm().core().class, parameters, |it| self.accessible_type(it))?;
        let result = self.accessible_type(descriptor::result(method))?;
        Ok(linker()?.call_static("findMethodHandleType", "", &words![result, parameters])?.get())
    }

    /// The name, and the `Class` or `MethodType`, of a member or a dynamic constant.
    fn name_and_type(&self, index: Index) -> Fallible<[Word; 2]> {
        let (name, descriptor) = self.file().pool.name_and_type(index).expect("parsing checked it");
        let ty = if descriptor.starts_with('(') {
            self.method_type(descriptor)?
        } else {
            self.accessible_type(descriptor)?
        };
        Ok(words![strings::interned(name)?, ty])
    }

    fn method_handle(&self, kind: u8, member: Index) -> Fallible<Object> {
        let holder = self.resolve_holder(member)?;
        if let Some(method) =
            self.file().pool.member(member).filter(|it| it.descriptor.starts_with('('))
        {
            holder.check_sort(method.is_of_interface)?;
        }
        let [name, ty] = self.name_and_type(member)?;
        let arguments = words![self.mirror(), i32::from(kind), holder.mirror(), name, ty];
        Ok(linker()?.call_static("linkMethodHandleConstant", "", &arguments)?.get())
    }

    /// Calls one of the linker's methods that run the bootstrap method of a dynamic constant.
    fn bootstrap(&self, index: Index, linking: &str, last: Option<Object>) -> Fallible<Object> {
        let (Constant::Dynamic(number, _) | Constant::InvokeDynamic(number, _)) =
            *self.file().pool.get(index)
        else {
            throw!(VerifyError, "Constant {index} of {} is not dynamic", self.name());
        };
        // Constants may refer to each other in a circle.
        if lagotto::stack_is_low() {
            return lagotto::on_larger_stack(|| self.bootstrap(index, linking, last));
        }
        let method = self.bootstrap_method(number);
        let handle = self.resolve_constant(method.handle)?;
        let [name, ty] = self.name_and_type(index)?;
        let argument = |&it| boxes::boxed(self.kind_of_constant(it), self.resolve_constant(it)?);
        let statics = match method.arguments.is_empty() {
            true => NULL,
            false => Object::list(vm().core().object, &method.arguments, argument)?,
        };
        let mut arguments =
            SmallVec::<Word, 8>::from(words![self.mirror(), handle, name, ty, statics]);
        arguments.extend(last.map(Value::word));
        if vm().jdk().release.linker_takes_pool_index() {
            arguments.insert(1, i32::from(index).word());
        }
        Ok(linker()?.call_static(linking, "", &arguments).map_err(throw::as_bootstrap_error)?.get())
    }

    fn dynamic_constant(&self, index: Index) -> Fallible<Object> {
        self.bootstrap(index, "linkDynamicConstant", None)
    }

    /// For `invokedynamic`: the static method to call, and its extra last argument.
    pub fn link_call_site(&self, index: Index) -> Fallible<(Gc<Method>, Object)> {
        if let Some(direct) = crate::spin::link(self.this(), index)? {
            return Ok(direct);
        }
        let appendix = Object::new_array(vm().core().objects, 1)?;
        let invoker = self.bootstrap(index, "linkCallSite", Some(appendix))?;
        Ok((Method::of_member_name(invoker), appendix.element(0)))
    }

    /// The same for a call of a method handle or a variable handle.
    pub fn link_handle_call(&self, index: Index) -> Fallible<(Gc<Method>, Object)> {
        let (holder, appendix) =
            (self.resolve_method(index, false)?.class, Object::new_array(vm().core().objects, 1)?);
        let [name, ty] = self.name_and_type(index)?;
        let arguments = words![self.mirror(), INVOKE_VIRTUAL, holder.mirror(), name, ty, appendix];
        let invoker = linker()?.call_static("linkMethod", "", &arguments)?;
        Ok((Method::of_member_name(invoker.get()), appendix.element(0)))
    }
}

#[lagotto::staged]
impl Method {
    /// `name` must be a `MemberName` that has been resolved to a method.
    #[inline(always)]
    pub fn of_member_name(name: Object) -> Gc<Method> {
        assert!(name.may_be(|it| it.layout.is_of_member_names));
        // SAFETY: resolution has made the method its record.
        let method: Gc<Method> = unsafe { name.record() }.expect("the member name is resolved");
        assert!(!lagotto::is_constant(method) || method.is_method);
        method
    }
}
