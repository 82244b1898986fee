//! The five ways to invoke a method, and the calls that method handles are built from.

use lagotto::{
    CallSite, Final, Frame, Gc, Once, Stage, boundary, deoptimize, in_compiled_code, is_constant,
    staged,
};

use super::{Expression, Link, Operand, Site};
use crate::class::{Class, Code, Field, Method};
use crate::heap::Object;
use crate::value::{Fallible, Outcome, VOID, Value, Word};

/// How many receiver classes a site tells apart before it goes through their tables.
const MAX_RECEIVERS: usize = 2;

#[derive(Stage)]
pub struct Call<'a> {
    pub arguments: &'a [Operand<'a>],
    pub site: CallSite<Word>,
}

#[staged]
impl Call<'_> {
    /// Evaluates the arguments, and gives the first.
    #[inline(always)]
    pub(super) fn pass(&self, frame: Frame) -> Fallible<Word> {
        let mut first = VOID;
        for index in 0..self.arguments.len() {
            let word = self.arguments[index].get(frame)?;
            self.site.pass(frame, index, word);
            if index == 0 {
                first = word;
            }
        }
        Ok(first)
    }
}

#[derive(Stage)]
pub struct InvokeStatic<'a>(pub Call<'a>, pub Link<Method>);

#[staged]
impl Expression for InvokeStatic<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        self.0.pass(frame)?;
        let method = self.1.get(frame, || self.1.resolve_method(true))?;
        self.1.site.mark(frame);
        method.class.initialize()?;
        self.0.site.call(frame, method.code()?)
    }
}

#[derive(Stage)]
pub struct InvokeSpecial<'a> {
    pub call: Call<'a>,
    pub link: Link<Method>,
    /// The caller, if that is an interface; the verifier cannot tell whether the receiver has it.
    pub interface: Option<Gc<Class>>,
}

#[staged]
impl Expression for InvokeSpecial<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let receiver = self.call.pass(frame)?.get();
        let method = self.link.get(frame, || self.link.resolve_special())?;
        let receiver = self.link.site.non_null(frame, receiver)?;
        self.link.site.mark(frame);
        if let Some(interface) = self.interface
            && !receiver.is_instance_of(interface)
        {
            return Err(not_a_subtype(receiver.class(), interface));
        }
        self.call.site.call(frame, method.code()?)
    }
}

#[boundary]
#[cold]
fn not_a_subtype(class: Gc<Class>, interface: Gc<Class>) -> lagotto::Thrown {
    let (class, interface) = (class.java_name(), interface.java_name());
    let message = format!(
        "Receiver class {class} must be the current class or a subtype of interface {interface}"
    );
    crate::throw::new("java/lang/IllegalAccessError", Some(&message))
}

#[boundary]
impl Link<Method> {
    #[cold]
    pub(super) fn resolve_method(&self, is_static: bool) -> Fallible<Gc<Method>> {
        self.site.class().resolve_method(self.index, is_static)
    }

    #[cold]
    fn resolve_special(&self) -> Fallible<Gc<Method>> {
        let (user, method) = (self.site.class(), self.resolve_method(false)?);
        user.select_special(user.resolve_holder(self.index)?, method)
    }
}

/// `invokevirtual` and `invokeinterface`.
#[derive(Stage)]
pub struct InvokeVirtual<'a> {
    call: Call<'a>,
    link: Link<Method>,
    receivers: [Once<(Gc<Class>, Code)>; MAX_RECEIVERS],
    has_more_receivers: Final<bool>,
}

impl<'a> InvokeVirtual<'a> {
    pub fn new(call: Call<'a>, link: Link<Method>) -> Self {
        InvokeVirtual {
            call,
            link,
            receivers: Default::default(),
            has_more_receivers: Final::new(false),
        }
    }
}

#[staged]
impl Expression for InvokeVirtual<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let receiver = self.call.pass(frame)?.get();
        let method = self.link.get(frame, || self.link.resolve_method(false))?;
        let receiver = self.link.site.non_null(frame, receiver)?;
        self.link.site.mark(frame);
        let code = match method.is_only_choice.is_valid() {
            true => method.code()?,
            false => self.choose(receiver.class(), method)?,
        };
        self.call.site.call(frame, code)
    }
}

#[staged]
impl InvokeVirtual<'_> {
    #[inline(always)]
    fn choose(&self, class: Gc<Class>, method: Gc<Method>) -> Fallible<Code> {
        let has_more = self.has_more_receivers.get();
        // A class's own table is as quick as these tests, and an interface's is not.
        if !has_more || method.class.is_interface {
            for receiver in &self.receivers {
                if let Some(&(known, code)) = receiver.get()
                    && known == class
                {
                    return Ok(code);
                }
            }
        }
        if has_more {
            return class.dispatch(method);
        }
        deoptimize();
        self.learn(class, method)
    }

    #[boundary]
    #[cold]
    fn learn(&self, class: Gc<Class>, method: Gc<Method>) -> Fallible<Code> {
        let named = self.link.site.class().resolve_holder(self.link.index)?;
        if named.is_interface {
            class.check_implements(named)?;
        }
        let code = class.select(method)?.code()?;
        if self.receivers.iter().all(|it| it.set((class, code)).is_err()) {
            self.has_more_receivers.set(true);
        }
        Ok(code)
    }
}

/// `invokedynamic`, or a call of a handle. The JDK links it to a static method with one more argument.
#[derive(Stage)]
pub struct InvokeLinked<'a> {
    call: Call<'a>,
    site: Site,
    index: u16,
    is_dynamic: bool,
    target: Once<(Code, Object)>,
}

impl<'a> InvokeLinked<'a> {
    pub fn new(call: Call<'a>, site: Site, index: u16, is_dynamic: bool) -> Self {
        InvokeLinked { call, site, index, is_dynamic, target: Once::default() }
    }
}

#[staged]
impl Expression for InvokeLinked<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let first = self.call.pass(frame)?;
        self.site.mark(frame);
        let (code, appendix) = match self.target.get() {
            Some(&target) => target,
            None => {
                deoptimize();
                self.link()?
            }
        };
        if !self.is_dynamic {
            self.site.non_null(frame, first.get())?;
        }
        self.call.site.pass(frame, self.call.arguments.len(), appendix.word());
        self.call.site.call(frame, code)
    }
}

#[boundary]
impl InvokeLinked<'_> {
    #[cold]
    fn link(&self) -> Fallible<(Code, Object)> {
        let class = self.site.class();
        let (method, appendix) = match self.is_dynamic {
            true => {
                class.failing_alike(self.site.position.0, || class.link_call_site(self.index))?
            }
            false => class.link_handle_call(self.index)?,
        };
        method.class.initialize()?;
        _ = self.target.set((method.code()?, appendix));
        // All threads must use the same target, and another may be in the middle of setting it.
        loop {
            match self.target.get() {
                Some(&target) => return Ok(target),
                None => std::thread::yield_now(),
            }
        }
    }
}

/// `MethodHandle.invokeBasic`, which runs the handle's lambda form.
#[derive(Stage)]
pub struct InvokeBasic<'a> {
    pub call: Call<'a>,
    pub site: Site,
    /// From a handle to its lambda form, and from there to a member name.
    pub path: [Gc<Field>; 2],
}

#[staged]
impl Expression for InvokeBasic<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let handle = self.site.non_null(frame, self.call.pass(frame)?.get())?;
        let entry = self.path[1].load(self.path[0].load(handle));
        self.site.mark(frame);
        self.call.site.call(frame, Method::of_member_name(entry).code()?)
    }
}

/// `MethodHandle.linkToStatic` and its like, whose last argument names the method to call.
#[derive(Stage)]
pub struct LinkTo<'a> {
    pub call: Call<'a>,
    pub member: Operand<'a>,
    pub site: Site,
    pub has_receiver: bool,
    pub dispatches: bool,
}

#[staged]
impl Expression for LinkTo<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let receiver: Object = self.call.pass(frame)?.get();
        let method = Method::of_member_name(self.member.get(frame)?);
        self.site.mark(frame);
        if self.has_receiver {
            self.site.non_null(frame, receiver)?;
        }
        let is_fixed =
            (!in_compiled_code() || is_constant(method)) && method.is_only_choice.is_valid();
        let code = if self.dispatches && !is_fixed {
            receiver.class().dispatch(method)?
        } else {
            method.code()?
        };
        self.call.site.call(frame, code)
    }
}
