//! Type inference, with `jsr` and `ret`.

use lagotto_classfile::Result;

use crate::assembler::{Method, constructor, method};
use crate::twins;

const BAD_LOCAL: &str = "Bad local variable type";

fn infer(descriptor: &str, code: &str) -> Result<()> {
    method(descriptor, code).verify(49)
}

#[test]
fn paths_merge() {
    let join = |descriptor| infer(descriptor, "aload_0 dup ifnull >a pop aload_1 a: areturn");
    twins(join("(LCat;LDog;)LAnimal;"), join("(LCat;LDog;)LCat;"), "Bad return type");
    twins(join("([LCat;[LDog;)[LAnimal;"), join("([LCat;[[LDog;)[LAnimal;"), "Bad return type");
    twins(join("([[I[[F)[Ljava/lang/Object;"), join("([I[F)[I"), "Bad return type");
    let other = |code| infer("(I)V", &format!("iconst_0 iload_0 ifeq >a {code} a: return"));
    twins(other("ineg"), other("i2f"), "Mismatched stack types");
    twins(other("ineg"), other("pop"), "Inconsistent stack height");
    let looping = |code| infer("(I)V", &format!("a: iload_0 {code} goto >a"));
    twins(looping("istore_0"), looping("i2f fstore_0"), BAD_LOCAL);
}

#[test]
fn every_path_must_initialize_this() {
    let code = "iload_1 ifeq >? a: aload_0 invokespecial #q/Base.<init>:()V b: return";
    let jumping = |label| constructor(&code.replace('?', label)).verify(49);
    twins(jumping("a"), jumping("b"), "Constructor must call");
}

#[test]
fn handlers_merge_all_that_they_cover() {
    let code = "a: fconst_0 fstore_0 b: nop c: return h: iload_0 return";
    let guarded = |handler| Method { handlers: &[handler], ..method("(I)V", code) }.verify(49);
    twins(guarded("@a @b @h =0"), guarded("@a @c @h =0"), BAD_LOCAL);
}

#[test]
fn callers_keep_the_locals_that_a_subroutine_leaves_alone() {
    let calling = |body| {
        let callers =
            "lconst_0 lstore_0 jsr >s lload_0 pop2 fconst_0 fstore_0 jsr >s fload_0 return";
        infer("()V", &format!("{callers} s: astore_3 {body} ret 3"))
    };
    twins(calling("iconst_0 istore_2"), calling("iconst_0 istore_0"), BAD_LOCAL);
    twins(calling("iconst_0 istore_2"), calling("iconst_0 istore_1"), BAD_LOCAL);
    let nested = |local| {
        let inner = format!("t: astore_3 fconst_0 fstore {local} ret 3");
        infer("(I)V", &format!("jsr >s iload_0 return s: astore_2 jsr >t ret 2 {inner}"))
    };
    twins(nested(1), nested(0), BAD_LOCAL);
}

#[test]
fn return_addresses_are_good_for_one_return() {
    let good = "jsr >s return s: astore_1 ret 1";
    for (bad, complaint) in [
        ("ret 0", BAD_LOCAL),
        ("jsr >s return s: astore_1 aload_1 return", BAD_LOCAL),
        ("jsr >s return s: ifnull >a a: return", "Bad type on operand stack"),
        ("jsr >s ret 1 s: astore_1 ret 1", "Multiple returns"),
        ("jsr >s return s: astore_1 jsr >s ret 1", "Recursive call"),
        (
            "jsr >s return s: astore_1 jsr >t ret 1 t: astore_2 iload_0 ifeq >a ret 1 a: ret 2",
            "Multiple",
        ),
        ("jsr >s ret 2 s: astore_1 jsr >t return t: astore_2 ret 1", "Illegal return"),
        ("goto >a s: astore_1 ret 1 a: jsr >s", "Control flow falls through"),
    ] {
        twins(infer("(I)V", good), infer("(I)V", bad), complaint);
    }
}

#[test]
fn uninitialized_objects_do_not_outlive_a_call() {
    let making =
        |call| infer("()V", &format!("new #Cat astore_0 {call} aload_0 return s: astore_1 ret 1"));
    twins(making(""), making("jsr >s"), BAD_LOCAL);
}
