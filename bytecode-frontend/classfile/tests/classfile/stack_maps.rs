//! Type checking against declared frames.

use lagotto_classfile::Result;

use crate::assembler::{Method, constructor, method};
use crate::twins;

fn mapped(method: Method, table: &str, version: u16) -> Result<()> {
    Method { tables: &[("StackMapTable", table)], ..method }.verify(version)
}

#[test]
fn paths_must_fit_their_frames() {
    let branch = |table| mapped(method("(LCat;)V", "aload_0 ifnull >a nop a: return"), table, 61);
    let good = "=1 255 @a =1 7 #Animal =0";
    for (bad, complaint) in [
        ("=0", "Expecting a stackmap frame at branch target 5"),
        ("=1 255 @a =1 7 #Dog =0", "Inconsistent stackmap frames"),
        ("=1 247 @a 1", "Inconsistent stackmap frames"),
        ("=1 252 @a 1", "Inconsistent stackmap frames"),
        ("=1 2", "StackMapTable error: bad offset"),
        ("=1 249 @a", "StackMapTable format error: bad chop"),
        ("=1 254 @a 4 4 4", "StackMapTable format error: bad type array size"),
        ("=1 252 @a 8 =0", "StackMapTable format error: bad offset for Uninitialized"),
        ("=1 5 0", "StackMapTable format error: wrong attribute size"),
    ] {
        twins(branch(good), branch(bad), complaint);
    }
    let straight = |table| mapped(method("(I)V", "nop a: iload_0 return"), table, 61);
    twins(straight("=1 1"), straight("=1 255 @a =1 2 =0"), "Instruction type does not match");
    twins(straight("=1 1"), straight("=1 250 @a"), "Bad local variable type");
    let dead = |table| mapped(method("()V", "return return"), table, 61);
    twins(dead("=1 1"), dead("=0"), "Expecting a stack map frame");
}

#[test]
fn a_frame_cannot_split_a_long() {
    let split = |table| mapped(method("()V", "lconst_0 a: pop2 return"), table, 61);
    twins(split("=1 247 @a 4"), split("=1 255 @a =0 =2 0 0"), "Bad type on operand stack");
}

#[test]
fn a_frame_cannot_forget_that_this_is_uninitialized() {
    let code = "aload_0 a: invokespecial #q/Base.<init>:()V return";
    let good = mapped(constructor(code), "=1 247 @a 6", 61);
    twins(good, mapped(constructor("nop a: return"), "=1 255 @a =0 =0", 61), "Instruction type");
}

#[test]
fn handlers_see_every_change_to_the_locals() {
    let code = "a: fconst_0 fstore_0 b: nop c: return h: athrow";
    let guarded = |handler| {
        let method = Method { handlers: &[handler], ..method("(I)V", code) };
        mapped(method, "=1 247 @h 7 #java/lang/Throwable", 61)
    };
    twins(guarded("@a @b @h #Oops"), guarded("@a @c @h #Oops"), "Inconsistent stackmap frames");
    twins(guarded("@a @b @h =0"), guarded("@a @b @h #Cat"), "Catch type is not a subclass");
}

#[test]
fn a_handler_cannot_use_an_object_whose_constructor_threw() {
    let code = "new #Cat astore_0 aload_0 a: invokespecial #Cat.<init>:()V b: return h: athrow";
    let method = Method { handlers: &["@a @b @h =0"], ..method("()V", code) };
    let holding =
        |local| mapped(method, &format!("=1 255 @h =1 {local} =1 7 #java/lang/Throwable"), 61);
    twins(holding("0"), holding("8 =0"), "Inconsistent stackmap frames");
    twins(holding("0"), holding("7 #Cat"), "Inconsistent stackmap frames");
}

#[test]
fn version_50_falls_back_to_inference_unless_its_table_is_corrupt() {
    let jump = method("()V", "goto >a a: return");
    twins(jump.verify(50), jump.verify(51), "Expecting a stackmap frame");
    twins(
        mapped(jump, "=1 252 @a 8 =0", 50),
        mapped(jump, "=1 252 @a 9", 50),
        "StackMapTable format",
    );
    let call = method("()V", "jsr >a return a: astore_0 ret 0");
    twins(call.verify(50), call.verify(51), "Bad instruction");
}

#[test]
fn a_class_cannot_make_checking_quadratic() {
    let looping = |locals| {
        let code = format!("a: {} return", "iconst_0 ifeq >a ".repeat(8000));
        let table = format!("=1 255 @a ={locals} {} =0", "0 ".repeat(locals));
        mapped(Method { max_locals: u16::MAX, ..method("()V", &code) }, &table, 61)
    };
    twins(looping(500), looping(30_000), "Code is too complex");
}
