//! What holds under both type checking and inference.

use lagotto_classfile::{Access, Result};

use crate::assembler::{Class, Method, constructor, method};
use crate::twins;
use crate::world::World;

const VERSIONS: [u16; 2] = [49, 61];
const BAD_OPERAND: &str = "Bad type on operand stack";

#[track_caller]
fn both(good: Method, bad: Method, complaint: &str) {
    for version in VERSIONS {
        twins(good.verify(version), bad.verify(version), complaint);
    }
}

/// The code is good with the first words in place of its `?`, and bad with the second.
#[track_caller]
fn either(descriptor: &str, code: &str, [good, bad]: [&str; 2], complaint: &str) {
    let (good, bad) = (code.replace('?', good), code.replace('?', bad));
    both(method(descriptor, &good), method(descriptor, &bad), complaint);
}

#[test]
fn operands() {
    for (code, words) in [
        ("iconst_0 ? iadd", ["iconst_1", "fconst_1"]),
        ("lconst_0 ? lshl", ["iconst_1", "lconst_1"]),
        ("? monitorenter", ["aconst_null", "iconst_0"]),
        ("? astore_0", ["aconst_null", "iconst_0"]),
        ("lconst_0 ?", ["pop2", "pop"]),
        ("lconst_0 iconst_0 ?", ["dup_x2", "dup_x1"]),
        ("lconst_0 iconst_0 ?", ["pop", "pop2"]),
        ("iconst_0 lconst_0 ?", ["dup2_x1", "swap"]),
        ("iconst_1 newarray ? iconst_0 baload", ["4", "10"]),
        ("iconst_1 ? iconst_0 aaload", ["anewarray #[I", "newarray 10"]),
        ("iconst_1 newarray 11 iconst_0 ? lastore", ["lconst_0", "dconst_0"]),
        ("aconst_null checkcast ? arraylength", ["#[I", "#Cat"]),
        ("aconst_null checkcast ? getfield #Animal.age:I", ["#Cat", "#Rock"]),
        ("? putstatic #Cat.count:J", ["lconst_0", "iconst_0 iconst_0"]),
        ("? invokestatic #Cat.f:(IF)V", ["iconst_0 fconst_0", "fconst_0 iconst_0"]),
        ("new #Cat dup ? checkcast #Cat", ["invokespecial #Cat.<init>:()V", ""]),
        ("new #Cat dup dup invokespecial #Cat.<init>:()V ?", ["", "invokespecial #Cat.<init>:()V"]),
        ("aconst_null checkcast ? invokespecial #q/Base.f:()V", ["#p/Test", "#q/Base"]),
    ] {
        either("()V", &format!("{code} return"), words, BAD_OPERAND);
    }
    either("()V", "aconst_null checkcast ? athrow", ["#Oops", "#Cat"], BAD_OPERAND);
}

#[test]
fn locals_and_limits() {
    either("(I)V", "? return", ["iload_0", "aload_0"], "Bad local variable type");
    either("(IF)V", "iinc ? 1 return", ["0", "1"], "Bad local variable type");
    either("(J)V", "iconst_0 ? lload_0 return", ["istore_2", "istore_1"], "Bad local variable");
    either("(II)V", "lconst_0 ? iload_1 return", ["lstore_2", "lstore_0"], "Bad local variable");
    either("()V", "lconst_0 lstore ? return", ["4", "5"], "Illegal local variable number");
    either("()V", "? pop return", ["iconst_0", ""], "Operand stack underflow");
    either("()V", "lconst_0 dup2 dup2 ? return", ["", "dup2"], "Operand stack overflow");
    either("()V", "nop ?", ["return", ""], "Control flow falls through code end");
}

#[test]
fn returns() {
    either("()V", "iconst_0 ?", ["return", "ireturn"], "Method does not expect a return value");
    either("()Z", "iconst_0 ?", ["ireturn", "return"], "Method expects a return value");
    either("()F", "?", ["fconst_0 freturn", "iconst_0 ireturn"], "Bad return type");
}

#[test]
fn assignability() {
    let returning = |[from, to]: [&str; 2], version| {
        method(&format!("({from}){to}"), "aload_0 areturn").verify(version)
    };
    for (good, bad) in [
        (["LCat;", "LAnimal;"], ["LAnimal;", "LCat;"]),
        (["LRock;", "LPet;"], ["LPet;", "LRock;"]),
        (["[LCat;", "[LAnimal;"], ["[LCat;", "[[LAnimal;"]),
        (["[I", "Ljava/lang/Cloneable;"], ["[I", "LPet;"]),
        (["[[I", "[Ljava/lang/Object;"], ["[I", "[Ljava/lang/Object;"]),
        (["[B", "[B"], ["[Z", "[B"]),
        (["Lp/Test;", "Lq/Base;"], ["Lq/Base;", "Lp/Test;"]),
    ] {
        for version in VERSIONS {
            twins(returning(good, version), returning(bad, version), "Bad return type");
        }
    }
}

#[test]
fn static_constraints() {
    for (code, words, complaint) in [
        ("?", ["nop", "203"], "Bad instruction"),
        ("ldc_w ?", ["#Cat", "'Cat"], "Illegal type at constant pool"),
        ("? #Cat", ["ldc_w", "ldc2_w"], "Illegal type at constant pool"),
        ("? #Cat.a:I", ["getstatic", "ldc_w"], "Illegal type at constant pool"),
        ("getstatic ?", ["#Cat.a:I", "#Cat.a:()I"], "Illegal type at constant pool"),
        ("aconst_null invokevirtual ?", ["#Cat.a:()V", "##Pet.a:()V"], "Illegal type at constant"),
        ("aconst_null invokeinterface ##Pet.a:()V ? 0", ["1", "2"], "Inconsistent args count"),
        ("invokestatic ?", ["#Cat.a:()V", "#Cat.<init>:()V"], "Illegal call to internal method"),
        ("aconst_null invokespecial ?", ["#q/Base.a:()V", "#Cat.a:()V"], "Bad invokespecial"),
        ("new ?", ["#Cat", "#[I"], "Illegal new instruction"),
        ("iconst_0 dup dup multianewarray #[[I ?", ["2", "3"], "Illegal dimension"),
        ("iconst_0 multianewarray #[[I ?", ["1", "0"], "Illegal dimension"),
    ] {
        either("()V", &format!("{code} return"), words, complaint);
    }
    let code = format!("iconst_0 anewarray #{}?I return", "[".repeat(254));
    either("()V", &code, ["", "["], "Array has more than 255 dimensions");
}

#[test]
fn jumps() {
    let old = |code: &str| method("()V", code).verify(49);
    twins(old("goto >a a: bipush 0 return"), old("goto >a bipush a: 0 return"), "Illegal target");
    let switch = |padding, key| {
        old(&format!("iconst_0 lookupswitch ={padding} >>a ==2 ==1 >>a =={key} >>a a: return"))
    };
    twins(switch(0, 2), switch(0, 1), "Bad lookupswitch");
    twins(switch(0, 2), switch(1, 2), "Nonzero padding");
}

#[test]
fn constructors() {
    let good = constructor("aload_0 invokespecial #q/Base.<init>:()V return");
    both(good, constructor("return"), "Constructor must call super() or this()");
    both(
        good,
        constructor("aload_0 invokespecial #Cat.<init>:()V return"),
        "Bad <init> method call",
    );
    either(
        "()V",
        "new #Cat invokespecial #?.<init>:()V return",
        ["Cat", "Animal"],
        "Call to wrong",
    );
    let setting = |field| -> Result<()> {
        let code = format!("aload_0 iload_1 putfield #p/Test.{field}:I {}", good.code);
        Class::new(61).field(Access::PUBLIC, "own", "I", None).method(constructor(&code)).verify()
    };
    twins(setting("own"), setting("inherited"), BAD_OPERAND);
}

#[test]
fn protected_members() {
    const COMPLAINT: &str = "Bad access to protected";
    for access in ["getfield #q/Base.guarded:I", "invokevirtual #q/Base.guarded:()V"] {
        let code = format!("aconst_null checkcast ? {access} return");
        either("()V", &code, ["#p/Test", "#q/Base"], COMPLAINT);
    }
    let clone = "? invokevirtual #java/lang/Object.clone:()Ljava/lang/Object; return";
    either("([ILCat;)V", clone, ["aload_0", "aload_1"], COMPLAINT);
    either(
        "()V",
        "new #q/Base iconst_0 invokespecial #q/Base.<init>:(?)V return",
        ["I", "Z"],
        COMPLAINT,
    );
}

#[test]
fn loads_only_what_names_do_not_settle() {
    let loads = |version, descriptor, code| {
        let mut world = World::default();
        let result =
            Class::new(version).method(method(descriptor, code)).parse().verify(&mut world);
        (result.is_ok(), world.0.join(" "))
    };
    for version in [49, 50, 61] {
        let returning = |descriptor| loads(version, descriptor, "aload_0 areturn");
        assert_eq!(returning("(LAbsent;)LAbsent;"), (true, "".into()));
        assert_eq!(returning("(LAbsent;)Ljava/lang/Object;"), (true, "".into()));
        assert_eq!(returning("(LAbsent;)LPet;"), (true, "Pet".into()));
        assert_eq!(returning("(LAbsent;)LCat;"), (false, "Cat Absent".into()));
    }
    let join = "aload_0 dup ifnull >a pop aload_1 a: areturn";
    assert_eq!(
        loads(49, "(LAbsent;Ljava/lang/Object;)Ljava/lang/Object;", join),
        (true, "".into())
    );
    assert_eq!(loads(49, "(LCat;LDog;)LAnimal;", join), (true, "Cat Dog".into()));
}

#[test]
fn a_message_says_where() {
    assert_eq!(
        method("(F)I", "nop fload_0 ireturn").verify(61).unwrap_err().to_string(),
        "Bad type on operand stack: expected int but found float in p/Test.test(F)I at offset 2"
    );
}
