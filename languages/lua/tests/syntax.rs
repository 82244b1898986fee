//! The parser, from source text to a tree or a message. The messages are those of PUC Lua 5.4.8.

use bumpalo::Bump;
use lagotto_lua::syntax::{Expr, Function, StmtKind, Variable, parse};

fn show(expr: &Expr) -> String {
    let list = |items: &[Expr]| items.iter().map(show).collect::<Vec<_>>().join(", ");
    match *expr {
        Expr::Integer(value) => value.to_string(),
        Expr::Float(value) => format!("{value:?}"),
        Expr::String(text) => format!("'{}'", text.escape_ascii()),
        Expr::Variable(Variable::Local(id)) => format!("l{}", id.0),
        Expr::Variable(Variable::Upvalue(index)) => format!("u{index}"),
        Expr::Global { environment: Expr::Variable(Variable::Upvalue(0)), name, .. } => {
            name.escape_ascii().to_string()
        }
        Expr::Global { environment, name, .. } => {
            format!("{}.{}", show(environment), name.escape_ascii())
        }
        Expr::Index { object, key, line } => format!("{}[{}]@{line}", show(object), show(key)),
        Expr::Call { callee, arguments, line } => {
            format!("{}({})@{line}", show(callee), list(arguments))
        }
        Expr::MethodCall(call) => format!(
            "{}:@{}({})@{}",
            show(&call.object),
            call.name_line,
            list(call.arguments),
            call.line
        ),
        Expr::FirstValue(inner) => format!("first {}", show(inner)),
        Expr::Function(function) => format!(
            "function@{}-{} {}",
            function.first_line,
            function.last_line,
            variables(function)
        ),
        Expr::Unary { op, operand, line } => format!("({op:?}@{line} {})", show(operand)),
        Expr::Binary { op, left, right, line } => {
            format!("({} {op:?}@{line} {})", show(left), show(right))
        }
        Expr::Concat { operands, line } => format!("concat@{line}({})", list(operands)),
        other => format!("{other:?}"),
    }
}

/// The locals, with `^` if captured and `=` if assigned, and then the upvalues.
fn variables(function: &Function) -> String {
    let locals = function.locals.iter().map(|local| {
        let flags = "^".repeat(local.is_captured.into()) + &"=".repeat(local.is_assigned.into());
        format!("{}{flags}", local.name.escape_ascii())
    });
    let upvalues = function.upvalues.iter().map(|upvalue| {
        format!("{}:{}", upvalue.name.escape_ascii(), show(&Expr::Variable(upvalue.source)))
    });
    format!("[{}]", locals.chain(upvalues).collect::<Vec<_>>().join(" "))
}

/// What the chunk returns, or its error.
fn outcome(source: &str) -> String {
    match parse(&Bump::new(), source.as_bytes()) {
        Ok(chunk) => match chunk.body.statements.last().map(|last| last.kind) {
            Some(StmtKind::Return([value])) => show(value),
            _ => "ok".to_owned(),
        },
        Err(error) => format!("{}: {}", error.line, String::from_utf8_lossy(&error.message)),
    }
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(outcome(source), *expected, "for {source:?}");
    }
}

#[test]
fn expressions() {
    check(&[
        ("return a - b - c * d", "((a Subtract@1 b) Subtract@1 (c Multiply@1 d))"),
        ("return -2 ^ -3 ^ a", "(Negate@1 (2 Power@1 (Negate@1 (3 Power@1 a))))"),
        ("return -1 * -0.0", "(-1 Multiply@1 -0.0)"),
        ("return a .. b + 1\n.. c << 2", "(concat@2(a, (b Add@1 1), c) ShiftLeft@2 2)"),
        ("return a .. f(b .. c)", "concat@1(a, f(concat@1(b, c))@1)"),
        ("return not a <\nb or c", "(((Not@1 a) Less@2 b) Or@2 c)"),
        ("return f((...), (a), (g()))", "f(first Varargs, a, first g()@1)@1"),
        ("return f\n(g)\r\n.x\n\r:m\r'a'", "f(g)@2['x']@3:@4('a')@5"),
        (r"return 'a\65\x41\u{20AC}\z   \n'", r"'aAA\xe2\x82\xac\n'"),
        ("return --[=[ ]] ]=] [==[\r\na\r\n]]]==]", r"'a\n]]'"),
        (
            "return f(0xffffffffffffffff, 0x.8p1, 9223372036854775808)",
            "f(-1, 1.0, 9.223372036854776e18)@1",
        ),
    ]);
}

#[test]
fn a_parenthesis_continues_only_what_can_be_called() {
    for (source, statements) in [("a = f\n(g)()", 1), ("a = 1\n(g)()", 2), ("local a (g)()", 2)] {
        assert_eq!(
            parse(&Bump::new(), source.as_bytes()).unwrap().body.statements.len(),
            statements
        );
    }
}

#[test]
fn names() {
    check(&[
        ("local a local a = a return a", "l1"),
        ("local a, b <const> = 1, -2 return f(a, b)", "f(l0, -2)@1"),
        ("local a <const>, b = 1, 2 return a", "l0"),
        ("local _ENV return a", "l0.a"),
        ("for a = 1, 2 do end return a", "a"),
        ("local a, b return function\n(c) b = a + d\nend", "function@2-3 [c b:l1 a:l0 _ENV:u0]"),
        ("local a <const> = 1 return function() return a end", "function@1-1 []"),
        ("return function(a, b) local function f() a = f end end", "function@1-1 [a^= b f^]"),
    ]);
}

#[test]
fn jumps_find_their_labels() {
    let arena = Bump::new();
    let body = parse(&arena, b"goto a do goto a ::a:: end ::a:: goto a").unwrap().body;
    let StmtKind::Do(inner) = body.statements[1].kind else { panic!("not a block") };
    for (block, index, position) in [(body, 0, 2), (body, 2, 2), (inner, 0, 1)] {
        let StmtKind::Goto(target) = block.statements[index].kind else { panic!("not a goto") };
        assert_eq!(
            (block.labels[0].id, block.labels[0].position),
            (*target.get().unwrap(), position)
        );
    }
}

#[test]
fn errors() {
    check(&[
        ("a = = 1", "1: unexpected symbol near '='"),
        ("a b", "1: syntax error near 'b'"),
        ("f() = 1", "1: syntax error near '='"),
        ("a, b \x01", r"1: '=' expected near '<\1>'"),
        ("if a then\n\n", "3: 'end' expected (to close 'if' at line 1) near <eof>"),
        ("f(1 [[b]]", "1: ')' expected near '[[b]]'"),
        ("for a do", "1: '=' or 'in' expected near 'do'"),
        ("function f(1", "1: <name> or '...' expected near '1'"),
        ("a:b + 1", "1: function arguments expected near '+'"),
        ("return 1 a", "1: <eof> expected near 'a'"),
        ("a = 'b\n'", "1: unfinished string near ''b'"),
        ("--[[\n", "2: unfinished long comment (starting at line 1) near <eof>"),
        ("a = 3x", "1: malformed number near '3x'"),
        (r"a = '\65\xgh'", r"1: hexadecimal digit expected near ''A\xg'"),
        ("local a <const> = 1 function a() end", "1: attempt to assign to const variable 'a'"),
        ("local a <b>", "1: unknown attribute 'b'"),
        ("local a <close>, b <close>", "1: multiple to-be-closed variables in local list"),
        ("goto a do ::a:: end", "1: no visible label 'a' for <goto> at line 1"),
        ("goto a local b ::a:: ;", "ok"),
        ("goto a local b ::a:: b()", "1: <goto a> at line 1 jumps into the scope of local 'b'"),
        ("::a::\ndo ::a:: end", "2: label 'a' already defined on line 1"),
        ("while a do f(function() break end) end", "1: break outside loop at line 1"),
        ("function f() g(...) end", "1: cannot use '...' outside a vararg function near '...'"),
    ]);
}

#[test]
fn limits() {
    for (start, nested) in [("", "do "), ("", "a, "), ("", "f("), ("a = ", "{"), ("a = ", "a..")] {
        assert_eq!(outcome(&[start, &nested.repeat(300)].concat()), "1: C stack overflow");
    }
    let names = |prefix| (0..150).map(|n| format!("{prefix}{n}")).collect::<Vec<_>>().join(",");
    let (a, b) = (names("a"), names("b"));
    assert!(outcome(&format!("local {a}, {b}")).contains("local variables (limit is 200) in main"));
    let captures = format!("local {a} function f() local {b}\nfunction g() return {{{a}, {b}}}");
    assert!(outcome(&captures).contains("upvalues (limit is 255) in function at line 2"));
}

#[test]
fn long_chains_are_not_nesting() {
    let chains = [
        ("a = a", "+a", ""),
        ("a", ".b", "()"),
        ("a = {", "1,", "}"),
        ("if a then", " elseif a then", " end"),
    ];
    for (start, link, end) in chains {
        assert_eq!(outcome(&[start, &link.repeat(100_000), end].concat()), "ok");
    }
}
