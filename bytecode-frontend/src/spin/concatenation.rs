//! String concatenation, as a static method that fills a `StringBuilder`.

use lagotto_classfile::{Access, Constant, Kind, descriptor};

use super::writer::*;
use super::{Site, Target};
use crate::heap::NULL;
use crate::value::Fallible;

/// In a recipe, these stand for the next argument and for the next further constant.
const ARGUMENT: u16 = 1;
const CONSTANT: u16 = 2;

/// The JDK's own limit on the slots of the arguments.
const MAX_SLOTS: usize = 200;

const BUILDER: (&str, bool) = ("java/lang/StringBuilder", false);

/// Leaves a new builder on the stack.
pub(super) fn begin(class: &mut Writer) {
    class.with_class(NEW, BUILDER.0);
    class.code.push(DUP);
    class.with_member(INVOKE_SPECIAL, BUILDER, "<init>", "()V");
}

/// The type as which a value is appended.
fn erased(ty: &str) -> &str {
    match Kind::of(ty) {
        Kind::Byte | Kind::Short => "I",
        Kind::Reference if ty != "Ljava/lang/String;" => "Ljava/lang/Object;",
        _ => ty,
    }
}

pub(super) fn append(class: &mut Writer, ty: &str) {
    let descriptor = format!("({})Ljava/lang/StringBuilder;", erased(ty));
    class.with_member(INVOKE_VIRTUAL, BUILDER, "append", &descriptor);
}

pub(super) fn append_text(class: &mut Writer, units: &[u16]) {
    if !units.is_empty() {
        class.push_string(units);
        append(class, "Ljava/lang/String;");
    }
}

pub(super) fn end(class: &mut Writer) {
    class.with_member(INVOKE_VIRTUAL, BUILDER, "toString", "()Ljava/lang/String;");
}

pub(super) fn link(site: &Site) -> Option<Fallible<Target>> {
    let pool = &site.host.file().pool;
    let [recipe] = *site.arguments else { return None };
    let &Constant::String(recipe) = pool.get(recipe) else { return None };
    let (recipe, parameters) = (pool.utf16(recipe)?, descriptor::parameters(site.descriptor));
    let pieces: Vec<_> = recipe.split(|&it| it == ARGUMENT).collect();
    if recipe.contains(&CONSTANT)
        || pieces.len() != parameters.clone().count() + 1
        || parameters.clone().map(|it| Kind::of(it).slots()).sum::<usize>() > MAX_SLOTS
        || descriptor::result(site.descriptor) != "Ljava/lang/String;"
    {
        return None;
    }

    let (mut class, mut slot) = (Writer::default(), 0);
    let types: String = parameters.clone().map(erased).collect();
    begin(&mut class);
    for (piece, parameter) in pieces.into_iter().zip(parameters.map(Some).chain([None])) {
        append_text(&mut class, piece);
        let Some(parameter) = parameter else { break };
        class.load(Kind::of(parameter), &mut slot);
        append(&mut class, parameter);
    }
    end(&mut class);
    class.end_method(Access::STATIC, "concatenate", &format!("({types})Ljava/lang/String;"));
    let class = site.define(class.finish(&format!("{}$$StringConcat", site.host.name()), None));
    Some(class.map(|it| (it.methods()[0], NULL)))
}
