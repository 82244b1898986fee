//! No input makes anything panic.

use lagotto_classfile::{Access, ClassFile};

use crate::assembler::{Class, Method, constructor, method};
use crate::world::World;

const MUTANTS_PER_CLASS: usize = 10_000;

fn modern() -> Class {
    let code = "a: aload_0 iload_1 aaload getfield #Animal.age:I i2l lstore_2
        iload_1 lookupswitch =0 >>b ==1 ==5 >>b
        b: aload_0 arraylength return h: athrow";
    let tables = &[
        ("StackMapTable", "=2 252 @b 4 255 =2 =0 =1 7 #Oops"),
        ("LineNumberTable", "=1 =0 =1"),
        ("LocalVariableTable", "=1 =0 @b 'cats '[LCat; =0"),
    ];
    Class::new(61)
        .with(|it| _ = it.constant("15 6 #A.a:()V"))
        .field(Access::PUBLIC, "a", "I", None)
        .method(Method { handlers: &["@a @b @h #Oops"], tables, ..method("([LCat;I)V", code) })
        .method(constructor("aload_0 invokespecial #q/Base.<init>:()V return"))
        .attribute("InnerClasses", "=1 #A #B 'A =1")
        .attribute("Record", "=1 'a 'I =1 'Signature ==2 'I")
}

fn old() -> Class {
    let code = "a: new #Cat dup invokespecial #Cat.<init>:()V astore_0 lconst_0 lstore_1
        jsr >s b: aload_0 areturn
        h: astore_1 jsr >s aload_1 athrow
        s: astore_3 aload_0 ifnull >c jsr >t c: ret 3
        t: astore 4 iconst_0 lconst_0 dup2_x1 pop2 pop pop2 ret 4";
    Class::new(48).method(Method { handlers: &["@a @b @h =0"], ..method("(LDog;)LAnimal;", code) })
}

#[test]
fn mutants_are_judged_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for class in [modern(), old()] {
        assert_eq!(class.clone().verify(), Ok(()));
        let (original, mut accepted) = (class.bytes(), 0);
        for _ in 0..MUTANTS_PER_CLASS {
            let mut bytes = original.clone();
            for _ in 0..random.u8(1..=3) {
                let byte = &mut bytes[random.usize(..original.len())];
                *byte = if random.bool() { random.u8(..) } else { *byte ^ 1 << random.u8(..8) };
            }
            accepted += ClassFile::parse(bytes.into()).map_or(0, |it| usize::from(exercise(&it)));
        }
        assert!((100..MUTANTS_PER_CLASS / 2).contains(&accepted), "{accepted} were accepted");
    }
}

/// Says whether it is a legal class. Every step runs, whatever those before it found.
fn exercise(class: &ClassFile) -> bool {
    _ = class.listing();
    for method in &class.methods {
        let instructions =
            class.code_of(method).ok().flatten().and_then(|it| it.instructions().ok());
        for (offset, _) in instructions.unwrap_or_default() {
            class.null_pointer_message(method, offset);
        }
    }
    class.check_format().and(class.verify(&mut World::default())).is_ok()
}
