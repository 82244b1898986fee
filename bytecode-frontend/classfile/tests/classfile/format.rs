use lagotto_classfile::{Access, ClassFile};

use crate::assembler::{Class, Method, constructor, method};
use crate::twins;

fn class() -> Class {
    Class::new(61)
}

#[test]
fn names() {
    let named = |version, name| Class::new(version).with(|it| it.name = name).check();
    for bad in ["", "a.b", "a//b", "/a", "a/", "a;"] {
        twins(named(61, "a/b-c"), named(61, bad), "Illegal class name");
    }
    twins(named(48, "a/é1"), named(48, "a/b-c"), "Illegal class name");
    twins(named(61, "I"), named(61, "[I"), "Bad class name");
    let field = |name| class().field(Access::PUBLIC, name, "I", None).check();
    twins(field("<a>"), field("a/b"), "Illegal field name");
    let called = |name| class().method(Method { name, ..method("()V", "return") }).check();
    twins(called("<clinit>"), called("<a>"), "Illegal method name");
}

#[test]
fn descriptors() {
    let field = |descriptor: &str| class().field(Access::PUBLIC, "a", descriptor, None).check();
    let array = |dimensions| "[".repeat(dimensions) + "I";
    for bad in ["", "V", "[V", "II", "L;", "LA", "é", "()V", &array(256)] {
        twins(field(&array(255)), field(bad), "Illegal field signature");
    }
    let native = |access, descriptor: &str| {
        class().method(Method { access: access | Access::NATIVE, ..method(descriptor, "") }).check()
    };
    let most = format!("({}I)V", "J".repeat(127));
    for bad in ["", "(", "()", "(V)V", "()VV", &most.replace('I', "D")] {
        twins(
            native(Access::STATIC, &most),
            native(Access::STATIC, bad),
            "Illegal method signature",
        );
    }
    twins(native(Access::STATIC, &most), native(Access::PUBLIC, &most), "Too many arguments");
    let made = |descriptor| class().method(Method { descriptor, ..constructor("return") }).check();
    twins(made("()V"), made("()I"), "Method \"<init>\" has illegal signature");
}

#[test]
fn constants() {
    let holding = |version, words| Class::new(version).with(|it| _ = it.constant(words)).check();
    twins(holding(51, "16 '()V"), holding(50, "16 '()V"), "Class file version does not support");
    twins(holding(47, "1 =2 193 129"), holding(48, "1 =2 193 129"), "Illegal UTF8 string");
    twins(holding(52, "15 6 ##A.a:()V"), holding(51, "15 6 ##A.a:()V"), "Invalid constant pool");
    for (good, bad, complaint) in [
        ("16 '()V", "16 'I", "Illegal method signature"),
        ("7 '[LA;", "7 '[A", "Illegal class name"),
        ("8 'a", "19 'a", "Unknown constant tag"),
        ("12 'a 'I", "12 'a 'Q", "Illegal field signature"),
        ("15 8 #A.<init>:()V", "15 8 #A.a:()V", "Bad constructor name"),
        ("15 5 #A.a:()V", "15 5 #A.<init>:()V", "Bad method name"),
        ("15 6 #A.a:()V", "15 6 #A.<clinit>:()V", "Bad method name"),
    ] {
        twins(holding(61, good), holding(61, bad), complaint);
    }
}

#[test]
fn bootstrap_methods() {
    let dynamic = |number, argument| {
        let mut class = class();
        let (pair, handle) = (class.constant("12 'a 'I"), class.constant("15 6 #A.a:()V"));
        class.constant(&format!("17 ={number} ={pair}"));
        class.attribute("BootstrapMethods", &format!("=1 ={handle} =1 {argument}")).check()
    };
    twins(dynamic(0, "#A"), dynamic(1, "#A"), "Missing BootstrapMethods");
    twins(dynamic(0, "#A"), dynamic(0, "'A"), "Invalid constant pool index");
}

#[test]
fn access_flags() {
    let flagged = |version, access| Class::interface(version).with(|it| it.access = access).check();
    twins(flagged(49, Access::INTERFACE), flagged(50, Access::INTERFACE), "Illegal class mod");
    twins(
        flagged(61, Access::FINAL),
        flagged(61, Access::FINAL | Access::ABSTRACT),
        "Illegal class",
    );
    twins(flagged(52, Access::MODULE), flagged(53, Access::MODULE), "Not a class");

    let field = |class: Class, access| class.field(access, "a", "I", None).check();
    for bad in [Access::PUBLIC | Access::PRIVATE, Access::FINAL | Access::VOLATILE] {
        twins(field(class(), Access::VOLATILE), field(class(), bad), "Illegal field modifiers");
    }
    twins(
        field(class(), Access::PUBLIC),
        field(Class::interface(61), Access::PUBLIC),
        "Illegal field",
    );

    let member =
        |class: Class, access, code| class.method(Method { access, ..method("()V", code) }).check();
    let concrete = |version| member(Class::interface(version), Access::PUBLIC, "return");
    twins(concrete(52), concrete(51), "Method test has illegal modifiers");
    let strict = |version| member(Class::new(version), Access::ABSTRACT | Access::STRICT, "");
    twins(strict(61), strict(60), "Method test has illegal modifiers");
    let initializer = Method { name: "<clinit>", ..constructor("return") };
    let initializer =
        |version| Class::new(version).method(Method { descriptor: "()V", ..initializer });
    twins(initializer(50).check(), initializer(51).check(), "Method <clinit> is not static");
    assert_eq!(initializer(50).parse().methods[0].access, Access::STATIC);
}

#[test]
fn supertypes_and_duplicates() {
    let extending = |class: Class, name| class.with(|it| it.superclass = name).check();
    twins(class().check(), extending(class(), None), "Invalid superclass index");
    twins(class().check(), extending(class(), Some("[I")), "Bad superclass name");
    twins(
        Class::interface(61).check(),
        extending(Class::interface(61), Some("A")),
        "Interfaces must",
    );
    let implementing = |names: [_; 2]| class().with(|it| it.interfaces = names.into()).check();
    twins(implementing(["A", "B"]), implementing(["A", "A"]), "Duplicate interface");
    let fields = |second| {
        class()
            .field(Access::PUBLIC, "a", "I", None)
            .field(Access::STATIC, "a", second, None)
            .check()
    };
    twins(fields("J"), fields("I"), "Duplicate field");
    let methods =
        |second| class().method(method("()V", "return")).method(method(second, "return")).check();
    twins(methods("(I)V"), methods("()V"), "Duplicate method");
}

#[test]
fn constant_values() {
    let field = |access, descriptor| {
        let mut class = class();
        let value = class.constant("3 ==7");
        class.field(access, "a", descriptor, Some(value)).check()
    };
    twins(field(Access::STATIC, "Z"), field(Access::STATIC, "F"), "Inconsistent constant value");
    twins(field(Access::FINAL, "F"), field(Access::STATIC, "LA;"), "Inconsistent constant value");
}

#[test]
fn code_and_its_tables() {
    let good = method("(J)V", "nop return");
    let variable = "=1 =0 =2 'a 'J =4";
    let tables = &[("LineNumberTable", "=1 =1 =9"), ("LocalVariableTable", variable)];
    let good = Method { handlers: &["=0 =2 =1 #A"], tables, ..good };
    for (bad, complaint) in [
        (Method { code: "", ..good }, "Absent Code attribute"),
        (Method { access: Access::NATIVE, ..good }, "Code attribute in native"),
        (Method { max_locals: 1, ..good }, "Arguments can't fit"),
        (Method { max_locals: 5, ..good }, "Invalid index 4"),
        (Method { handlers: &["=1 =1 =1 =0"], ..good }, "Illegal exception table range"),
        (Method { handlers: &["=0 =3 =1 =0"], ..good }, "Illegal exception table range"),
        (Method { handlers: &["=0 =2 =2 =0"], ..good }, "Illegal exception table handler"),
        (Method { handlers: &["=0 =2 =1 'A"], ..good }, "Catch type"),
        (Method { tables: &[("LineNumberTable", "=1 =2 =9")], ..good }, "Invalid pc"),
        (Method { tables: &[("LineNumberTable", "=0 0")], ..good }, "LineNumberTable has wrong"),
        (Method { tables: &[("LocalVariableTable", variable); 2], ..good }, "Duplicated"),
        (Method { tables: &[("StackMapTable", "=0"); 2], ..good }, "Multiple StackMapTable"),
    ] {
        twins(class().method(good).check(), class().method(bad).check(), complaint);
    }
}

#[test]
fn attributes_of_classes() {
    for (name, good, bad, complaint) in [
        ("SourceFile", "'a", "'a 0", "Wrong SourceFile attribute length"),
        ("Signature", "'a", "#A", "Invalid constant pool index"),
        ("Deprecated", "", "0", "Wrong Deprecated attribute length"),
        ("NestHost", "#A", "'A", "Invalid constant pool index"),
        ("NestMembers", "=1 #A", "=2 #A", "Truncated"),
        ("PermittedSubclasses", "=1 #A", "=1 =0", "Invalid constant pool index"),
        ("EnclosingMethod", "#A =0", "#A #A", "Invalid constant pool index"),
        ("InnerClasses", "=1 #A #B 'A =1", "=1 #A #A 'A =1", "Class is both outer and inner"),
        ("InnerClasses", "=1 #A =0 =0 =0", "=2 #A =0 =0 =0 #A =0 =0 =0", "Duplicate entry"),
        ("Record", "=1 'a 'I =0", "=1 'a 'V =0", "Illegal field signature"),
    ] {
        twins(
            class().attribute(name, good).check(),
            class().attribute(name, bad).check(),
            complaint,
        );
    }
    let hosted = |name, words| class().attribute("NestHost", "#A").attribute(name, words).check();
    twins(hosted("Unknown", "1"), hosted("NestHost", "#A"), "Multiple NestHost");
    twins(hosted("Unknown", "1"), hosted("NestMembers", "=0"), "Conflicting");
}

#[test]
fn an_attribute_from_a_later_version_is_neither_checked_nor_shown() {
    let hosted = |version| Class::new(version).attribute("NestHost", "=999").parse();
    twins(hosted(54).check_format(), hosted(55).check_format(), "Invalid constant pool index");
    assert_eq!(hosted(54).attributes().index("NestHost"), None);
}

#[test]
fn texts_are_modified_utf8() {
    let parsed = |words| ClassFile::parse(class().with(|it| _ = it.constant(words)).bytes().into());
    for bad in ["1 =1 0", "1 =1 128", "1 =4 240 159 152 128"] {
        let good = parsed("1 =5 192 128 237 160 128").and_then(|it| it.check_format());
        twins(good, parsed(bad).map(drop), "Illegal UTF8 string");
    }
}
