//! A lambda, as a class with a field for each captured value.

use lagotto_classfile::{Access, Constant, Index, Kind, MemberRef, descriptor};

use super::writer::*;
use super::{Site, Target};
use crate::class::{Class, boot_class};
use crate::heap::{NULL, boxes};
use crate::value::Fallible;
use crate::vm::vm;

const OBJECT: &str = "Ljava/lang/Object;";

/// Leaves room for the receiver, and for the extra argument of a call site.
const MAX_PARAMETERS: usize = 100;

/// The method that a lambda runs.
struct Implementation<'a> {
    opcode: u8,
    holder: &'a str,
    member: MemberRef<'a>,
    /// The descriptors of what it takes, with any receiver, and of what it gives.
    parameters: Vec<String>,
    result: String,
}

impl<'a> Implementation<'a> {
    fn of(host: &'a Class, handle: Index) -> Option<Fallible<Self>> {
        let pool = &host.file().pool;
        let &Constant::MethodHandle(kind, index) = pool.get(handle) else { return None };
        let member = pool.member(index)?;
        let holder = pool.class_name(member.class).filter(|it| !it.starts_with('['))?;
        let method = match kind {
            5.. => host.resolve_method(index, kind == 6),
            _ => return None,
        };
        let Ok(method) = method else { return method.err().map(Err) };
        let is_foreign = method.is(Access::PROTECTED) && !host.shares_package_with(&method.class);
        let is_plain = !is_foreign
            && !method.is_signature_polymorphic()
            && !method.traits().is_caller_sensitive;
        let opcode = match kind {
            _ if !is_plain => return None,
            6 => INVOKE_STATIC,
            7 if !method.is(Access::PRIVATE) => return None,
            8 => INVOKE_SPECIAL,
            _ if member.is_of_interface => INVOKE_INTERFACE,
            _ => INVOKE_VIRTUAL,
        };
        let own = format!("L{holder};");
        let receiver = matches!(opcode, INVOKE_VIRTUAL | INVOKE_INTERFACE).then(|| own.clone());
        let parameters = receiver
            .into_iter()
            .chain(descriptor::parameters(member.descriptor).map(String::from))
            .collect();
        let result = if opcode == INVOKE_SPECIAL {
            own
        } else {
            descriptor::result(member.descriptor).into()
        };
        Some(Ok(Implementation { opcode, holder, member, parameters, result }))
    }
}

fn cast(class: &mut Writer, from: &str, to: &str) {
    if from != to && to != OBJECT {
        class.with_class(CHECK_CAST, descriptor::class_name(to));
    }
}

/// Converts a value that is declared as `from` and known to be `really`. `None` if it must widen.
fn convert(class: &mut Writer, from: &str, really: &str, to: &str) -> Option<()> {
    match (Kind::of(from), Kind::of(to)) {
        (Kind::Reference, Kind::Reference) => {
            cast(class, from, really);
            cast(class, really, to);
        }
        (Kind::Reference, kind) => {
            let name = boxes::class_of(kind).filter(|&it| it == descriptor::class_name(really))?;
            cast(class, from, really);
            class.with_member(
                INVOKE_VIRTUAL,
                (name, false),
                &format!("{}Value", kind.name()),
                &format!("(){to}"),
            );
        }
        (kind, Kind::Reference) => {
            let name = boxes::class_of(kind)
                .filter(|&it| it == descriptor::class_name(to) || to == OBJECT)?;
            class.with_member(
                INVOKE_STATIC,
                (name, false),
                "valueOf",
                &format!("({from})L{name};"),
            );
        }
        (from, to) => return (from == to).then_some(()),
    }
    Some(())
}

pub(super) fn link(site: &Site) -> Option<Fallible<Target>> {
    let pool = &site.host.file().pool;
    let method_type =
        |index| if let &Constant::MethodType(it) = pool.get(index) { pool.text(it) } else { None };
    let [erased, handle, instantiated] = *site.arguments else { return None };
    let (erased, instantiated) = (method_type(erased)?, method_type(instantiated)?);
    let target = match Implementation::of(&site.host, handle)? {
        Ok(target) => target,
        Err(thrown) => return Some(Err(thrown)),
    };
    let captured: Vec<_> = descriptor::parameters(site.descriptor).collect();
    let given: Vec<_> =
        descriptor::parameters(erased).zip(descriptor::parameters(instantiated)).collect();
    let is_exact = |it: &str| descriptor::parameters(it).count() == given.len();
    let count = captured.len() + given.len();
    if count != target.parameters.len()
        || count > MAX_PARAMETERS
        || !is_exact(erased)
        || !is_exact(instantiated)
    {
        return None;
    }

    let name = vm().jdk().release.lambda_name(site.host.name());
    let (mut class, own) = (Writer::default(), (&*name, false));
    let field = |index: usize| format!("arg${}", index + 1);
    let (constructor, mut slot) = (format!("({})V", captured.concat()), 1);
    class.load(Kind::Reference, &mut 0);
    class.with_member(INVOKE_SPECIAL, ("java/lang/Object", false), "<init>", "()V");
    for (index, ty) in captured.iter().enumerate() {
        class.field(&field(index), ty);
        class.load(Kind::Reference, &mut 0);
        class.load(Kind::of(ty), &mut slot);
        class.with_member(PUT_FIELD, own, &field(index), ty);
    }
    class.end_method(Access::PRIVATE, "<init>", &constructor);

    if target.opcode == INVOKE_SPECIAL {
        class.with_class(NEW, target.holder);
        class.code.push(DUP);
    }
    for (index, ty) in captured.iter().enumerate() {
        class.load(Kind::Reference, &mut 0);
        class.with_member(GET_FIELD, own, &field(index), ty);
    }
    slot = 1;
    for ((declared, really), wanted) in given.into_iter().zip(&target.parameters[captured.len()..])
    {
        class.load(Kind::of(declared), &mut slot);
        convert(&mut class, declared, really, wanted)?;
    }
    class.with_member(
        target.opcode,
        (target.holder, target.member.is_of_interface),
        target.member.name,
        target.member.descriptor,
    );
    if descriptor::result(erased) != "V" {
        convert(&mut class, &target.result, &target.result, descriptor::result(erased))?;
    }
    class.end_method(Access::PUBLIC, site.name, erased);

    let interface = descriptor::class_name(descriptor::result(site.descriptor));
    if !captured.is_empty() {
        class.with_class(NEW, &name);
        class.code.push(DUP);
        slot = 0;
        captured.iter().for_each(|it| class.load(Kind::of(it), &mut slot));
        class.with_member(INVOKE_SPECIAL, own, "<init>", &constructor);
        class.end_method(Access::PRIVATE | Access::STATIC, "get$Lambda", site.descriptor);
    }
    Some(site.define(class.finish(&name, Some(interface))).and_then(|class| {
        if !captured.is_empty() {
            return Ok((class.methods()[2], NULL));
        }
        // It is made once, and the site passes it through a method that gives it back.
        let identity = boot_class("java/util/Objects")?
            .known_method("requireNonNull", &format!("({OBJECT}){OBJECT}"));
        Ok((identity, class.construct("()V", &[])?))
    }))
}
