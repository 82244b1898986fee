use lagotto_classfile::Access;

use crate::assembler::{Class, Method, method};

#[test]
fn shows_members_code_and_tables() {
    let code = "iload_0 tableswitch =0 >>b ==3 ==3 >>a
        a: wide iinc =0 =-300 getstatic #a/B.c:I b: return";
    let tables = &[("LineNumberTable", "=1 =0 =7")];
    let class = Class::new(61)
        .field(Access::PRIVATE | Access::VOLATILE, "odd\n\x1b", "[J", None)
        .method(Method { handlers: &["@a @b @b #Oops"], tables, ..method("(ILa/B;)V", code) });
    let expected = r"Version 61.0
public class p.Test extends q.Base {
  private volatile long[] odd\n\u{1b};

  static void test(int, a.B);
    Code: stack=6, locals=6
       0: iload_0
       1: tableswitch   {
                     3: 20
               default: 29
          }
      20: iinc_w        0, -300
      26: getstatic     #8         // Field a/B.c:I
      29: return
    Exception table:
       from    to  target type
         20    29    29   class Oops
    LineNumberTable:
      line 7: 0
}
";
    assert_eq!(class.parse().listing().unwrap(), expected);
}
