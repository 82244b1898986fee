//! The algorithms of the standard library. The expected results are those of PUC Lua 5.4.8.

use lagotto::{Engine, Options, Source};
use lagotto_lua::Lua;
use lagotto_lua::text::Error;
use lagotto_lua::text::matcher::{Cursor, Match};
use lagotto_lua::text::numeral::{self, Number};
use lagotto_lua::text::pattern::Pattern;

/// What `write` writes, or its error.
fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<(), Error>) -> String {
    let mut out = Vec::new();
    let result = write(&mut out);
    String::from_utf8(result.map_or_else(|error| error.0.into(), |()| out)).unwrap()
}

/// Each case is a function of `string` with its arguments, and its first result or part of its error.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (call, expected) in cases {
        let program = format!(
            "local is_ok, found = pcall(function() return string.{call} end)
            local expected = {expected}
            assert(found == expected or not is_ok and found:find(expected, 1, true), found)"
        );
        let result = Engine::new(Options::default()).run(&Lua, Source::new("case", program), &[]);
        assert!(result.is_ok(), "for {call}: {result:?}");
    }
}

#[test]
fn numerals() {
    for (text, expected) in [
        (" \x0B-10\n", Number::Integer(-10)),
        ("-9223372036854775808", Number::Integer(i64::MIN)),
        ("9223372036854775808", Number::Float(9223372036854775808.0)),
        ("0x10000000000000001", Number::Integer(1)),
        ("5.e-1", Number::Float(0.5)),
        ("0x1.00000000000008", Number::Float(1.0)),
        ("0x1.000000000000080000001", Number::Float(1.0 + f64::EPSILON)),
        ("0x1.8p-1074", Number::Float(1e-323)),
    ] {
        assert_eq!(numeral::parse(text.as_bytes()), Some(expected), "for {text:?}");
    }
    for text in ["", ".", "0x", "1e", "- 1", "inf", "0x1p", "1\0"] {
        assert_eq!(numeral::parse(text.as_bytes()), None, "for {text:?}");
    }

    let mut out = Vec::new();
    for value in [-0.0, 1e14, 0.1 + 0.2, 1e-5, 1e-4, 1.0 - 1e-15, 5e-324, -f64::NAN] {
        numeral::write_float(&mut out, value);
        out.push(b' ');
    }
    assert_eq!(out, b"-0.0 1e+14 0.3 1e-05 0.0001 1.0 4.9406564584125e-324 -nan ");
}

#[test]
fn patterns() {
    for (subject, pattern, template, expected) in [
        ("hello world", "(%w+) (%w+)", "%2 %1%%", "world hello%"),
        ("abc d", "%w*", "-", "- -"),
        ("aaa", "^a", "b", "baa"),
        ("  a b ", "^%s*(.-)%s*$", "[%1]", "[a b]"),
        ("a.b.c", "(.*)%.", "%1/", "a.b/c"),
        ("f(a(b))c)", "%b()()", "%1", "f8c)"),
        ("THE (quick) fox", "%f[%a]%a", "<%0>", "<T>HE (<q>uick) <f>ox"),
        ("'a\"b' x", "(['\"]).-%1", "s", "s x"),
        ("a]-b", "[]-]", "", "ab"),
        ("b", "a[", "", "b"),
        ("a", "a[", "", "malformed pattern (missing ']')"),
        ("a", "(a", "%1", "unfinished capture"),
        ("a", "a", "%2", "invalid capture index %2"),
        (&"a".repeat(300), &"a?".repeat(300), "", "pattern too complex"),
    ] {
        let (subject, compiled) =
            (subject.as_bytes(), Pattern::new(pattern.as_bytes(), pattern.starts_with('^')));
        let replaced = written(|out| {
            let (mut found, mut copied) = (Match::default(), 0);
            let mut cursor = Cursor { position: 0, follows_match: false };
            while found.find_next(&compiled, subject, &mut cursor)? {
                out.extend(&subject[copied..found.range.start]);
                found.expand(out, subject, template.as_bytes())?;
                copied = found.range.end;
            }
            out.extend(&subject[copied..]);
            Ok(())
        });
        assert_eq!(replaced, expected, "for {pattern:?}");
    }
    assert_eq!(Match::default().find(&Pattern::new(b"^a", false), b"b^a", 0), Ok(true));
}

#[test]
fn conversions() {
    check(&[
        ("format('%+05d%%%5.2s', 42, 'abc')", "'+0042%   ab'"),
        ("format('%#d', 0)", r#""invalid conversion specification: '%#d'""#),
        ("format('%100d', 0)", r#""invalid conversion specification: '%100d'""#),
        ("format('%.1c', 0)", r#""invalid conversion specification: '%.1c'""#),
        ("format('%10', 0)", r#""invalid conversion '%10' to 'format'""#),
        (r"format('%5s', 'a\0')", "'string contains zeros'"),
        ("format('%7p', nil)", "' (null)'"),
        (r#"format('%q%q', '"\r\0001', 0.75)"#, r#"[["\"\13\0001"0x1.8p-1]]"#),
    ]);
}

#[test]
fn packing() {
    check(&[
        ("pack('<s2 >i3 c2 z', 'ab', -2, 'c', 'd')", r"'\2\0ab\255\255\254c\0d\0'"),
        ("pack('b', 128)", "'integer overflow'"),
        ("unpack('i16', string.pack('i16', math.mininteger))", "math.mininteger"),
        (r"unpack('s1', '\2a')", "'data string too short'"),
        (r"unpack('I9', ('\1'):rep(9))", "'9-byte integer does not fit into Lua Integer'"),
        ("packsize('!4 b d c3 Xh')", "16"),
        ("packsize('z')", "'variable-length format'"),
    ]);
}
