//! The parts of parsers and libraries. Where C has the same function, the results are glibc's.

use std::io::SeekFrom;

use lagotto_runtime::support::binary::ByteOrder;
use lagotto_runtime::support::bytes::{self, Scan};
use lagotto_runtime::support::printf::Conversion;
use lagotto_runtime::support::random::{Xoshiro, fraction};
use lagotto_runtime::support::scopes::{LocalId, Meaning, Resolver, TooManyUpvalues, Variable};
use lagotto_runtime::support::stdio::{Portion, Stream};
use lagotto_runtime::support::{ByteSet, Cache, Search, numerals, system, utf8};
use lagotto_runtime::{Options, Runtime, Text, Thrown};

fn in_engine(test: impl FnOnce() -> Result<(), Thrown>) {
    Runtime::new(Options::default(), None).run(test).unwrap();
}

#[test]
fn scanning() {
    let mut rest = bytes::trim(b"\x0B 1234f,a,b\n");
    assert_eq!((rest.decimal(3), rest.decimal(3), rest.decimal(3)), (Some(123), Some(4), None));
    assert_eq!((rest.digit(15), rest.digit(16)), (None, Some(15)));
    assert!(!rest.eat(b';') && rest.eat(b','));
    assert_eq!((rest.until(b','), rest.until(b',')), (Some(&b"a"[..]), None));
    assert_eq!(rest, b"b");
    assert_eq!(bytes::replace(b"a..b..", b"..", b"/"), b"a/b/");
    assert_eq!(bytes::replace(b"ab", b"", b"/"), b"ab");
}

#[test]
fn sets_of_bytes() {
    for byte in 0..=255u8 {
        assert_eq!(ByteSet::PUNCTUATION.contains(byte), byte.is_ascii_punctuation());
        assert_eq!(ByteSet::SPACES.contains(byte), bytes::is_space(byte));
    }
    assert_eq!(ByteSet::HEX_DIGITS & !ByteSet::LETTERS, ByteSet::range(b'0', b'9'));
    for (set, found) in [(ByteSet::EMPTY, 4), (ByteSet::of(b"a"), 3), (ByteSet::of(b"a1"), 2)] {
        assert_eq!(Search::new(set).next(b"a-1a", 1), found);
    }
}

#[test]
fn two_values_that_collide_both_stay_in_a_cache() {
    let (mut cache, mut made) = (Cache::default(), Vec::new());
    for key in [1, 2, 1, 2, 3, 1] {
        let make = || {
            made.push(key);
            key
        };
        assert_eq!(**cache.get(0, |&known| known == key, make), key);
    }
    assert_eq!(made, [1, 2, 3, 1]);
}

#[test]
fn conversions() {
    for (modifiers, letter, value, expected) in [
        ("+05", b'd', 42.0, "+0042"),
        ("-6.3", b'i', -7.0, "-007  "),
        ("#06", b'X', 255.0, "0X00FF"),
        ("#.0", b'o', 0.0, "0"),
        (".0", b'f', 2.5, "2"),
        ("08.2", b'f', -0.125, "-0000.12"),
        (".25", b'f', 0.1, "0.1000000000000000055511151"),
        ("", b'E', 1e100, "1.000000E+100"),
        ("#", b'g', 0.5, "0.500000"),
        ("05", b'g', f64::INFINITY, "  inf"),
        (".1", b'a', 1.96875, "0x2.0p+0"),
        ("5.2", b's', 0.0, "   ab"),
    ] {
        let conversion = Conversion::parse(modifiers.as_bytes(), letter, b"-+#0 .", 2).unwrap();
        let mut out = Vec::new();
        match letter {
            b's' => conversion.write_string(&mut out, b"abc"),
            b'd' | b'i' | b'X' | b'o' => conversion.write_integer(&mut out, value as i64),
            _ => conversion.write_float(&mut out, value),
        }
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
    for refused in ["#", "05", ".1", "100", "1-"] {
        assert!(Conversion::parse(refused.as_bytes(), b'd', b"-", 2).is_none(), "for {refused}");
    }
}

#[test]
fn numerals() {
    assert_eq!(numerals::parse_in_base(b" -zZ ", 36), Some(-1295));
    assert_eq!(numerals::parse_in_base(b"12", 2), None);
    assert_eq!(numerals::decimal_integer(b"18446744073709551616"), None);
    assert_eq!(numerals::hex_float(b"1.000000000000080000001"), Some(1.0 + f64::EPSILON));
    assert_eq!(numerals::hex_float(b"1p"), None);
    let mut input = &b" -0x1.8p+1z"[..];
    assert_eq!(numerals::take(&mut input, 20).unwrap(), b"-0x1.8p+1");
    assert_eq!(input, b"z");
    assert_eq!(numerals::take(&mut &b"1234"[..], 3).unwrap(), b"");
}

#[test]
fn binary_numbers() {
    let cases = [(3, -2, true), (3, 0xFF_FFFF, false), (16, i64::MIN, true), (9, -1, false)];
    for order in [ByteOrder::Little, ByteOrder::Big] {
        for (size, value, is_signed) in cases {
            let mut out = Vec::new();
            assert!(order.write_integer(&mut out, size, value, is_signed));
            assert_eq!((out.len(), order.read_integer(&out, is_signed)), (size, Some(value)));
        }
    }
    let mut out = Vec::new();
    assert!(!ByteOrder::Big.write_integer(&mut out, 1, 128, true));
    ByteOrder::Big.write_float(&mut out, 4, 1.0);
    assert_eq!((&out[..], ByteOrder::Big.read_float(&out)), (&b"\x3F\x80\0\0"[..], 1.0));
    assert_eq!(ByteOrder::Big.read_integer(&[1; 9], false), None);
}

#[test]
fn utf8_sequences() {
    for (value, length, is_unicode) in
        [(0x7F, 1, true), (0x800, 3, true), (0xD800, 3, false), (utf8::MAX, 6, false)]
    {
        let mut out = Vec::new();
        utf8::encode(&mut out, value);
        assert_eq!(utf8::decode(&out, false), Some((value, length)));
        assert_eq!(utf8::decode(&out, true).is_some(), is_unicode);
    }
    for invalid in [&b"\x80"[..], b"\xC0\x80", b"\xE2\x82", b"\xFE"] {
        assert_eq!(utf8::decode(invalid, false), None);
    }
    let values: Vec<_> = utf8::values(b"a\xC3\xA9\xFFb", 0..5, true).collect();
    assert_eq!(values, [Ok(0x61), Ok(0xE9), Err(3)]);
    let steps = [-2, -1, 0, 1, 2, 3].map(|steps| utf8::step("aéb".as_bytes(), 2, steps));
    assert_eq!(steps, [None, Some(0), Some(1), Some(3), Some(4), None]);
}

#[test]
fn random_numbers() {
    let mut generator = Xoshiro([1, 2, 3, 4]);
    assert_eq!([(); 3].map(|()| generator.bits()), [11520, 0, 1509978240]);
    assert!((-2..=2).contains(&generator.project(7, -2, 2)));
    assert_eq!(generator.project(u64::MAX, i64::MIN, i64::MAX), i64::MAX);
    assert!(fraction(u64::MAX) < 1.0);
}

#[test]
fn names_are_captured_by_every_function_on_the_way() {
    let variable = |it| Ok(Some(Meaning::Variable(it)));
    let mut names = Resolver::<(), i32>::new(&[b"outer"], 1);
    names.declare(b"a");
    names.declare(b"constant");
    assert_eq!(names.resolve(b"a"), Ok(None));
    assert_eq!(names.activate(Some(7)).collect::<Vec<_>>(), [LocalId(0)]);
    names.enter_function();
    names.enter_function();
    assert_eq!(names.resolve(b"constant"), Ok(Some(Meaning::Constant(7))));
    assert_eq!(names.resolve(b"a"), variable(Variable::Upvalue(0)));
    assert_eq!(names.resolve(b"outer"), Err(TooManyUpvalues(1)));
    assert_eq!(names.assign(b"a"), None);
    assert_eq!(names.leave_function().upvalues[0].source, Variable::Upvalue(0));
    assert_eq!(names.leave_function().upvalues[0].source, Variable::Local(LocalId(0)));
    let local = names.leave_function().locals[0];
    assert!(local.is_captured && local.is_assigned);
}

#[test]
fn texts() {
    in_engine(|| {
        let text = Text::new("ab")?;
        assert_eq!(text.repeated(3, b", ")?.bytes(), b"ab, ab, ab");
        assert_eq!(text.repeated(1, b", ")?.bytes(), b"ab");
        assert_eq!(text.repeated(0, b", ")?.bytes(), b"");
        assert_eq!(text.changed(<[u8]>::reverse)?.bytes(), b"ba");
        Ok(())
    });
}

#[test]
fn a_stream_writes_where_reading_has_come_to() {
    let directory = tempfile::tempdir().unwrap();
    let name = directory.path().join("file").into_os_string().into_encoded_bytes();
    in_engine(|| {
        let missing = Stream::open(&name, b"r")?.err().unwrap();
        assert_eq!(system::describe(&missing), "No such file or directory");
        let stream = Stream::open(&name, b"w+")?.unwrap();
        stream.write(b"one\ntwo\n").unwrap();
        stream.seek(SeekFrom::Start(0)).unwrap();
        assert_eq!(stream.read(Portion::Line { keeps_end: false }).unwrap().unwrap(), b"one");
        stream.write(b"T").unwrap();
        stream.seek(SeekFrom::Start(0)).unwrap();
        assert_eq!(stream.read(Portion::All).unwrap().unwrap(), b"one\nTwo\n");
        assert_eq!(stream.read(Portion::AtMost(0)).unwrap(), None);
        assert_eq!(stream.close().unwrap(), None);
        assert!(stream.is_closed() && stream.flush().is_err());
        Ok(())
    });
    system::remove(&name).unwrap();
}

#[test]
fn a_pipe_gives_the_status_of_its_process() {
    in_engine(|| {
        let stream = Stream::pipe(system::shell(b"echo hello; exit 3")?, false).unwrap();
        assert!(stream.write(b"a").is_err());
        assert_eq!(stream.read(Portion::All).unwrap().unwrap(), b"hello\n");
        assert_eq!(stream.close().unwrap().unwrap().code(), Some(3));
        Ok(())
    });
}

#[cfg(feature = "calendar")]
#[test]
fn dates() {
    use lagotto_runtime::support::calendar::{FormatError, Time};

    let time = Time::at(86400 + 3661, true).unwrap();
    assert_eq!(time.format(b"%F %T %Ey%%").unwrap(), b"1970-01-02 01:01:01 70%");
    assert_eq!(time.format(b"%Ez!"), Err(FormatError::Conversion(b"Ez!")));
    assert_eq!((time.day_of_year(), time.days_since_sunday()), (2, 5));
    let carried = Time::local([1999, 14, 30], [12, 61, 0], false).unwrap();
    assert_eq!((carried.date(), carried.clock()), ([2000, 3, 1], [13, 1, 0]));
    assert!(Time::local([i64::MAX; 3], [0; 3], false).is_none());
}

#[cfg(feature = "terminal")]
#[test]
fn lines_without_a_terminal() {
    use lagotto_runtime::support::terminal::{Input, LineEditor};

    let runtime = Runtime::new(Options::default(), None);
    runtime.set_input(&b"a\n\n"[..]);
    runtime.set_output(std::io::sink());
    let mut editor = LineEditor::plain();
    for expected in [Input::Line(b"a".into()), Input::Line(Vec::new()), Input::End] {
        assert_eq!(runtime.run(|| editor.read("> ")).unwrap(), expected);
    }
}
