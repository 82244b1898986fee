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

fn append(class: &mut Writer, ty: &str) {
    class.with_member(
        INVOKE_VIRTUAL,
        BUILDER,
        "append",
        &format!("({ty})Ljava/lang/StringBuilder;"),
    );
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

    let (mut class, mut slot, mut erased) = (Writer::default(), 0, String::new());
    class.with_class(NEW, BUILDER.0);
    class.code.push(DUP);
    class.with_member(INVOKE_SPECIAL, BUILDER, "<init>", "()V");
    for (piece, parameter) in pieces.into_iter().zip(parameters.map(Some).chain([None])) {
        if !piece.is_empty() {
            class.push_string(piece);
            append(&mut class, "Ljava/lang/String;");
        }
        let Some(parameter) = parameter else { break };
        let ty = match Kind::of(parameter) {
            Kind::Byte | Kind::Short => "I",
            Kind::Reference if parameter != "Ljava/lang/String;" => "Ljava/lang/Object;",
            _ => parameter,
        };
        class.load(Kind::of(ty), &mut slot);
        append(&mut class, ty);
        erased += ty;
    }
    class.with_member(INVOKE_VIRTUAL, BUILDER, "toString", "()Ljava/lang/String;");
    class.end_method(Access::STATIC, "concatenate", &format!("({erased})Ljava/lang/String;"));
    let class = site.define(class.finish(&format!("{}$$StringConcat", site.host.name()), None));
    Some(class.map(|it| (it.methods()[0], NULL)))
}
