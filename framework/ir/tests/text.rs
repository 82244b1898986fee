//! The text form, and the verifier on graphs written in it.

use lagotto_ir::{Graph, verify};

const EVERYTHING: &str = "\
b0(v0, v1):
  v2 = load v0-8 i32 class0
  v3 = allocate h0 16 {0: @0, 8 u8: v2}
  store v3+8 volatile, thread barrier
  v4, v5 = call f(v1, -1) s0[v4, #0+8] #0 = h0 16 {0: #0}
  v6 = call_guest @1(v5) s1[]
  jump b1(v6)
b1(v7): loop
  poll s2[v7]
  v8 = float_lt_double v7, 0x4000000000000000
  guard !v8 speculative s2
  v9 = remainder_unsigned v7, 3
  branch v9, b2 90%, b3
b2:
  v10 = extend_u16 v9
  v11 = select v8, v10, 0
  jump b1(v11)
b3:
  return v3
";

#[test]
fn a_graph_prints_as_it_was_read() {
    let graph: Graph = EVERYTHING.parse().unwrap();
    assert_eq!(verify(&graph), Ok(()));
    assert_eq!(graph.to_string(), EVERYTHING);
}

#[test]
fn bad_text_is_reported_with_its_line() {
    let problem = |text: &str| text.parse::<Graph>().unwrap_err();
    assert_eq!(problem("b0:\nreturn v1"), "no value `v1` in `return v1`");
    assert_eq!(problem("b0(x):\ny = frob x"), "no operation `frob` in `y = frob x`");
    assert_eq!(problem("b0(x):\npoll s0[x"), "the line ends early in `poll s0 [ x`");
}

#[test]
fn the_verifier_names_each_broken_rule() {
    let cases = [
        ("jump b1(v11)", "jump b1", "the target has 1 parameters"),
        ("jump b1(v11)", "jump b3", "has another predecessor"),
        ("jump b1(v11)", "jump b0(v0, v1)", "an edge leads to the entry"),
        ("v10 = extend_u16 v9", "v10 = extend_u16 #0", "is not a word"),
        ("s2[v7]", "s2[#1]", "does not describe object 1"),
        ("8 u8: v2", "4 u8: v2", "overlaps another"),
        ("8 u8: v2", "16 u8: v2", "outside the object"),
        ("guard !v8", "guard !2", "not 0 or 1"),
    ];
    let check = |text: String, expected| {
        let problem = verify(&text.parse().unwrap()).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    };
    for (right, wrong, expected) in cases {
        check(EVERYTHING.replace(right, wrong), expected);
    }
    let pinned = EVERYTHING.replace("extend_u16 v9", "load v9+0 any");
    check(pinned.replace("return v3", "return v11"), "is not available here");
    check(pinned.replace("return v3", "deoptimize s3[v10]"), "holds a value that is not available");
}
