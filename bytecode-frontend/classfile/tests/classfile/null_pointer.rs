use lagotto_classfile::Access;

use crate::assembler::{Class, Method, method};

/// For the last instruction.
fn message(method: Method) -> Option<String> {
    let class = Class::new(61).method(method).parse();
    let instructions = class.code_of(&class.methods[0]).unwrap()?.instructions().unwrap();
    class.null_pointer_message(&class.methods[0], instructions.last()?.0)
}

/// What is said to be null, when the code leaves an array for `arraylength`.
fn cause(method: Method) -> String {
    let message =
        message(Method { code: &format!("{} arraylength", method.code), ..method }).unwrap();
    message.split('"').nth(1).unwrap_or_default().into()
}

#[test]
fn actions() {
    for (code, action) in [
        ("iconst_0 baload", "load from byte/boolean array"),
        ("iconst_0 lconst_0 lastore", "store to long array"),
        ("athrow", "throw exception"),
        ("monitorenter", "enter synchronized block"),
        ("getfield #a/B.c:I", "read field \"c\""),
        ("dconst_0 putfield #a/B.c:D", "assign field \"c\""),
        (
            "lconst_0 aload_0 invokevirtual #a/B.c:(J[Ljava/lang/String;)V",
            "invoke \"a.B.c(long, String[])\"",
        ),
    ] {
        let expected = format!("Cannot {action} because \"null\" is null");
        assert_eq!(message(method("()V", &format!("aconst_null {code}"))), Some(expected));
    }
    assert_eq!(message(method("()V", "new #A dup invokespecial #A.<init>:()V")), None);
    assert_eq!(message(method("()V", "invokestatic #A.b:()V")), None);
    assert_eq!(
        message(method("()V", "invokestatic #A.b:()LA; athrow")).unwrap(),
        "Cannot throw exception because the return value of \"A.b()\" is null"
    );
}

#[test]
fn causes() {
    let chain = format!("aload_2 {}", "getfield #A.b:LA; ".repeat(6));
    for (code, expected) in [
        ("aload_2 checkcast #[I", "<parameter2>"),
        ("aconst_null astore_2 aload_2", "<local2>"),
        ("getstatic #a/B.c:[[I bipush 9 aaload", "a.B.c[9]"),
        ("iconst_1 anewarray #[I iconst_1 ineg aaload", "<array>[...]"),
        ("aload_2 dup ifnull >a pop aconst_null a:", ""),
        (&chain, "b.b.b.b.b"),
    ] {
        assert_eq!(cause(method("(J[I)V", code)), expected);
    }
    let own = Method { access: Access::PUBLIC, ..method("()V", "aload_0 getfield #A.b:[I") };
    assert_eq!(cause(own), "this.b");
    assert_eq!(
        cause(Method { tables: &[("LocalVariableTable", "=1 =0 =1 'me 'LA; =0")], ..own }),
        "me.b"
    );
}

#[test]
fn deep_indices_are_cut_short() {
    let code = format!("{} iconst_0 {}", "aload_0 ".repeat(1000), "iaload ".repeat(1000));
    assert!(cause(method("([I)V", &code)).contains("[...]"));
}
