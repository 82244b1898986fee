//! The parser, from source text to a tree or a report.

use bumpalo::Bump;
use lagotto_sl::syntax::{Expr, ExprKind, MAX_DEPTH, Stmt, StmtKind, parse};

use crate::source;

fn show(expr: &Expr) -> String {
    match expr.kind {
        ExprKind::Number(text) | ExprKind::Name(text) => text.to_owned(),
        ExprKind::String(text) => format!("'{text}'"),
        ExprKind::Assign { name, value } => format!("({name} = {})", show(value)),
        ExprKind::Binary { op, left, right } => format!("({} {op:?} {})", show(left), show(right)),
        ExprKind::Call { callee, arguments } => {
            let arguments: Vec<_> = arguments.iter().map(show).collect();
            format!("{}({})", show(callee), arguments.join(", "))
        }
        ExprKind::Property { object, key } => format!("{}[{}]", show(object), show(key)),
        ExprKind::AssignProperty { object, key, value } => {
            format!("({}[{}] = {})", show(object), show(key), show(value))
        }
    }
}

fn show_block(block: &[Stmt]) -> String {
    let statements = block.iter().map(|statement| match statement.kind {
        StmtKind::Expr(expr) => show(expr),
        StmtKind::If { condition, then, otherwise } => {
            format!("If {} [{}] [{}]", show(condition), show_block(then), show_block(otherwise))
        }
        StmtKind::While { condition, body } => {
            format!("While {} [{}]", show(condition), show_block(body))
        }
        StmtKind::Return(Some(value)) => format!("Return {}", show(value)),
        other => format!("{other:?}"),
    });
    statements.collect::<Vec<_>>().join("; ")
}

/// A program whose second line starts with `body`.
fn program(body: &str) -> String {
    format!("function main() {{\n{body}\n}}")
}

fn report(text: &str) -> String {
    parse(&Bump::new(), text).map(drop).unwrap_err().render(&source(text))
}

#[track_caller]
fn check(body: &str, expected: &str) {
    assert_eq!(show_block(parse(&Bump::new(), &program(body)).unwrap()[0].body), expected);
}

#[track_caller]
fn check_error(body: &str, expected: &str) {
    assert_eq!(report(&program(body)).lines().nth(1).unwrap(), format!("-- {expected}"));
}

#[test]
fn functions_keep_their_order_and_parameters() {
    let bump = Bump::new();
    let functions = parse(&bump, "function f() {} function $g_1(a, iffy) {}").unwrap();
    let heads: Vec<_> = functions.iter().map(|f| (f.name, f.parameters, f.span.start)).collect();
    assert_eq!(heads, [("f", &[][..], 0), ("$g_1", &["a", "iffy"], 16)]);
}

#[test]
fn operators_have_precedence_and_associate_to_the_left() {
    check("1 - 2 + 3 * 4 / 5;", "((1 Subtract 2) Add ((3 Multiply 4) Divide 5))");
    check("a || b && c < d || e;", "((a Or (b And (c Less d))) Or e)");
    check("(a <= b) != (c >= d);", "((a LessOrEqual b) NotEqual (c GreaterOrEqual d))");
    check(
        "a > 0 && b == 99999999999999999999;",
        "((a Greater 0) And (b Equal 99999999999999999999))",
    );
}

#[test]
fn an_assignment_takes_everything_to_its_right() {
    check("1 + x = 2 * 3 || y;", "(1 Add (x = ((2 Multiply 3) Or y)))");
    check("a = b.c = d[0] = e;", "(a = (b['c'] = (d[0] = e)))");
}

#[test]
fn suffixes_chain() {
    check("f(1, x = 2)().k[i](3);", "f(1, (x = 2))()['k'][i](3)");
    check("x = y.k;", "(x = y['k'])");
    check("x = y = (f)(1) + 2;", "(x = ((y = f)(1) Add 2))");
}

#[test]
fn statements_nest() {
    check(
        "while (a) { if (b) { break; } else { continue; } } if (c) { return; } debugger; return 1;",
        "While a [If b [Break] [Continue]]; If c [Return(None)] []; Debugger; Return 1",
    );
}

#[test]
fn strings_have_no_escapes_and_comments_do_not_nest() {
    check(r#""a\"; ""; "// é /*";"#, r"'a\'; ''; '// é /*'");
    check("/* /* 犬 **/ 1; // \"ü\r\n/**/ 2 /*/ */;", "1; 2");
}

#[test]
fn a_span_covers_the_parentheses_of_operands_but_not_its_own() {
    let (bump, text) = (Bump::new(), program("(((1 > 2) || (4)));"));
    let StmtKind::Expr(expr) = parse(&bump, &text).unwrap()[0].body[0].kind else { panic!() };
    assert_eq!(&text[expr.span.start..expr.span.end], "(1 > 2) || (4)");
}

#[test]
fn positions_count_characters_and_ignore_a_byte_order_mark() {
    let (bump, text) = (Bump::new(), "\u{feff}function f() { 1;\r\n\"é犬\"; if (x) {}\r\n}\r\n");
    let body = parse(&bump, text).unwrap()[0].body;
    let positions: Vec<_> =
        body.iter().map(|s| source(text).line_and_column(s.span.start)).collect();
    assert_eq!(positions, [(1, 16), (2, 1), (2, 7)]);
}

#[test]
fn prescribed_errors_print_nothing_more() {
    for (body, expected) in [
        ("f(2) = (4);", "col 8: invalid assignment target"),
        ("x = 1 = 2;", "col 9: invalid assignment target"),
        ("1 + f() = 2 + 3;", "col 11: invalid assignment target"),
        ("if (x) { break; }", "col 10: break used outside of loop"),
        ("while (x) {} continue; -", "col 14: continue used outside of loop"),
    ] {
        let expected = format!("Error(s) parsing script:\n-- line 2 {expected}");
        assert_eq!(report(&program(body)), expected);
    }
}

#[test]
fn errors_say_what_was_expected_and_found() {
    check_error("return -1;", "line 2 col 8: expected `;` or an expression, found `-`");
    check_error("x = 1", "line 3 col 1: expected `;` or an operator, found `}`");
    check_error("a < b < c;", "line 2 col 7: expected `;` or an operator, found `<`");
    check_error("f(1 2);", "line 2 col 5: expected `,`, `)` or an operator, found `2`");
    check_error("o.if;", "line 2 col 3: expected a name, found `if`");
    check_error("if x {}", "line 2 col 4: expected `(`, found `x`");
    check_error("if (x) {} else if", "line 2 col 16: expected `{`, found `if`");
    check_error("} x", "line 2 col 3: expected `function`, found `x`");
    check_error(
        "if (x) {",
        "line 3 col 2: expected `}`, `else` or a statement, found the end of the file",
    );
    check_error("\"é", "line 2 col 1: expected a closing `\"`, found the end of the line");
    check_error("/* é", "line 2 col 1: expected a closing `*/`, found the end of the file");
    check_error("007;", "line 2 col 1: expected a number, found digits with a leading zero");
    check_error("1 % 2;", "line 2 col 3: expected a token, found the character '%'");
    assert!(report("").contains("line 1 col 1: expected `function`, found the end of the file"));
}

#[test]
fn a_report_shows_the_source_line() {
    let expected = "\
Error(s) parsing script:
-- line 2 col 9: expected an expression, found `while`
 --> test.sl:2:9
  |
2 |   \"é\" + while;
  |         ^^^^^";
    assert_eq!(report(&program("  \"é\" + while;\r")), expected);
}

#[test]
fn a_report_on_a_very_long_line_is_short() {
    let long = format!("\"{}\"", "犬".repeat(300_000));
    let report = report(&program(&format!("{long} {long} {long}")));
    assert!(report.contains("test.sl:2:300004") && report.contains('^'), "{report}");
    assert!(report.len() < 1_500, "{report}");
}

#[test]
fn every_truncated_or_damaged_program_gets_a_report() {
    let text = "\u{feff}function f(a) {\r\n\t/* é */ a.b[\"犬\"](10) <= 2 && a; // ü\n}";
    for (end, _) in text.char_indices() {
        for damage in ["", "犬", "\0", "&", "\u{301}", "\r#"] {
            assert!(report(&format!("{}{damage}", &text[..end])).contains("test.sl:"));
        }
    }
}

#[test]
fn nesting_is_limited() {
    for (open, middle, close, end) in [
        ("(", "1", ")", ";"),
        ("", "1", " + 1", ";"),
        ("", "a", " && a", ";"),
        ("", "a", ".b", ";"),
        ("", "a", "()", ";"),
        ("f(", "1", ")", ";"),
        ("a[", "1", "]", ";"),
        ("a = ", "1", "", ";"),
        ("a.b = ", "1", "", ";"),
        ("if (a) {", "", "}", ""),
        ("if (a) {} else {", "", "}", ""),
        ("while (a) {", "break;", "}", ""),
    ] {
        let nested = |n| program(&format!("{}{middle}{}{end}", open.repeat(n), close.repeat(n)));
        assert!(parse(&Bump::new(), &nested(MAX_DEPTH)).is_ok(), "{open}{middle}{close}");
        for depth in [MAX_DEPTH + 1, 100_000] {
            assert!(report(&nested(depth)).contains("code is nested more than 5000 levels deep"));
        }
    }
}

#[test]
fn length_is_not_limited() {
    let comments = "/**/ //\n".repeat(100_000);
    let body = format!("{comments}{}f({}1);", "x = 1;".repeat(100_000), "1,".repeat(100_000));
    assert_eq!(parse(&Bump::new(), &program(&body)).unwrap()[0].body.len(), 100_001);
}
