//! Compiles a pattern to a row of steps for `matcher`.
//!
//! A mistake becomes a step too, since PUC Lua reports it only to a match that gets that far.
//! Each repetition learns which bytes can start the rest of the pattern. That tells it where the
//! rest is worth trying, and often that there is only one such place.

use std::sync::Arc;

use lagotto::Text;
use lagotto::support::{self, ByteSet, Search};

use super::Error;

const MAX_CAPTURES: usize = 32;

pub type Cache = support::Cache<Pattern>;

#[derive(Debug)]
pub struct Pattern {
    source: Box<[u8]>,
    pub(super) steps: Box<[Step]>,
    pub(super) is_anchored: bool,
    /// The bytes at which a match can start.
    pub(super) starts: Search,
    pub(super) capture_count: usize,
}

#[derive(Debug)]
pub(super) enum Step {
    One(ByteSet),
    Optional(ByteSet),
    // `*` or `+`. `stops` is what does not repeat.
    Longest { stops: Search, least: u8, follow: ByteSet, may_give_back: bool },
    // `-`. `stops` is what does not repeat, and what can follow.
    Shortest { set: ByteSet, stops: Search },
    Open(u8),
    Close(u8),
    Position(u8),
    SameAs(u8),
    Balanced(u8, u8),
    Frontier(ByteSet),
    End,
    Mistake(Error),
}

/// What `^` means at the start of a pattern. It is `Literal` for `gmatch` alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caret {
    Anchor,
    Literal,
}

/// Whether `string.find` takes `pattern` as plain text.
pub fn is_plain(pattern: &[u8]) -> bool {
    const SPECIAL: ByteSet = ByteSet::of(b"^$*+?.([%-");
    !pattern.iter().any(|&byte| SPECIAL.contains(byte))
}

impl Pattern {
    #[inline]
    pub fn cached<'c>(cache: &'c mut Cache, text: &Text, caret: Caret) -> &'c mut Arc<Self> {
        let source = text.bytes();
        let is_anchored = caret == Caret::Anchor && source.first() == Some(&b'^');
        let is_same = |known: &Self| *known.source == *source && known.is_anchored == is_anchored;
        cache.get(text.hash(), is_same, || Pattern::new(source, is_anchored))
    }

    pub fn new(source: &[u8], is_anchored: bool) -> Self {
        let rest = &source[usize::from(is_anchored)..];
        let mut reader = Reader { rest, capture_count: 0, open: Vec::new() };
        let mut steps = Vec::new();
        while !reader.rest.is_empty() && !matches!(steps.last(), Some(Step::Mistake(_))) {
            steps.push(reader.step().unwrap_or_else(Step::Mistake));
        }
        let starts = steps.iter_mut().rfold(ByteSet::ALL, |after, step| step.precede(after));
        let (starts, capture_count) = (Search::new(starts), reader.capture_count.into());
        Pattern { source: source.into(), steps: steps.into(), is_anchored, starts, capture_count }
    }
}

impl Step {
    /// Takes the bytes at which the later steps can match or report a mistake, and returns those
    /// at which this one can. The end of the subject is always worth trying.
    fn precede(&mut self, after: ByteSet) -> ByteSet {
        match self {
            Step::One(set) => *set,
            Step::Optional(set) => *set | after,
            Step::Longest { stops, least, follow, may_give_back } => {
                (*follow, *may_give_back) = (after, !stops.set & after != ByteSet::EMPTY);
                if *least == 0 { !stops.set | after } else { !stops.set }
            }
            Step::Shortest { set, stops } => {
                *stops = Search::new(!*set | after);
                *set | after
            }
            Step::Open(_) | Step::Close(_) | Step::Position(_) => after,
            Step::Balanced(open, _) => ByteSet::single(*open),
            Step::Frontier(set) => *set & after,
            Step::End => ByteSet::EMPTY,
            Step::SameAs(_) | Step::Mistake(_) => ByteSet::ALL,
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    capture_count: u8,
    /// The captures that are not closed yet.
    open: Vec<u8>,
}

impl Reader<'_> {
    fn step(&mut self) -> Result<Step, Error> {
        let step;
        (step, self.rest) = match self.rest {
            [b'(', b')', rest @ ..] => (Step::Position(self.new_capture()?), rest),
            [b'(', rest @ ..] => {
                self.open.push(self.capture_count);
                (Step::Open(self.new_capture()?), rest)
            }
            [b')', rest @ ..] if let Some(index) = self.open.pop() => (Step::Close(index), rest),
            [b')', ..] => return Err(Error::message("invalid pattern capture")),
            [b'$'] => (Step::End, &[][..]),
            [b'%', b'b', open, close, rest @ ..] => (Step::Balanced(*open, *close), rest),
            [b'%', b'b', ..] => return Err(malformed("missing arguments to '%b'")),
            [b'%', b'f', b'[', rest @ ..] => {
                bracket(rest).map(|it| (Step::Frontier(it.0), it.1))?
            }
            [b'%', b'f', ..] => return Err(Error::message("missing '[' after '%f' in pattern")),
            [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                let index = digit.wrapping_sub(b'1');
                if index >= self.capture_count || self.open.contains(&index) {
                    return Err(invalid_capture(usize::from(digit - b'0')));
                }
                (Step::SameAs(index), rest)
            }
            [b'%', letter, rest @ ..] => repeated(escaped(*letter), rest),
            [b'%'] | [] => return Err(malformed("ends with '%'")),
            [b'[', rest @ ..] => bracket(rest).map(|(set, rest)| repeated(set, rest))?,
            [b'.', rest @ ..] => repeated(ByteSet::ALL, rest),
            [byte, rest @ ..] => repeated(ByteSet::single(*byte), rest),
        };
        Ok(step)
    }

    fn new_capture(&mut self) -> Result<u8, Error> {
        if usize::from(self.capture_count) == MAX_CAPTURES {
            return Err(Error::message("too many captures"));
        }
        self.capture_count += 1;
        Ok(self.capture_count - 1)
    }
}

/// What `%` and then `letter` stand for.
fn escaped(letter: u8) -> ByteSet {
    let class = match letter.to_ascii_lowercase() {
        b'a' => ByteSet::LETTERS,
        b'c' => ByteSet::CONTROLS,
        b'd' => ByteSet::DIGITS,
        b'g' => ByteSet::GRAPHIC,
        b'l' => ByteSet::LOWERCASE,
        b'p' => ByteSet::PUNCTUATION,
        b's' => ByteSet::SPACES,
        b'u' => ByteSet::UPPERCASE,
        b'w' => ByteSet::ALPHANUMERIC,
        b'x' => ByteSet::HEX_DIGITS,
        b'z' => ByteSet::single(0),
        _ => return ByteSet::single(letter),
    };
    if letter.is_ascii_lowercase() { class } else { !class }
}

/// Reads the quantifier, if any, that follows `set`.
fn repeated(set: ByteSet, text: &[u8]) -> (Step, &[u8]) {
    match text {
        [b'?', rest @ ..] => (Step::Optional(set), rest),
        [b'-', rest @ ..] => (Step::Shortest { set, stops: Search::new(ByteSet::ALL) }, rest),
        [quantifier @ (b'*' | b'+'), rest @ ..] => {
            let (stops, least) = (Search::new(!set), u8::from(*quantifier == b'+'));
            (Step::Longest { stops, least, follow: ByteSet::ALL, may_give_back: true }, rest)
        }
        _ => (Step::One(set), text),
    }
}

/// Reads a set from after its `[`.
fn bracket(text: &[u8]) -> Result<(ByteSet, &[u8]), Error> {
    let is_negated = text.first() == Some(&b'^');
    let text = &text[usize::from(is_negated)..];
    let mut end = 0;
    loop {
        match text.get(end).ok_or_else(|| malformed("missing ']'"))? {
            b']' if end > 0 => break,
            b'%' => end += 2,
            _ => end += 1,
        }
    }
    let (mut set, mut members) = (ByteSet::EMPTY, &text[..end]);
    loop {
        let more;
        (more, members) = match members {
            [] => return Ok((if is_negated { !set } else { set }, &text[end + 1..])),
            [b'%', letter, rest @ ..] => (escaped(*letter), rest),
            // A range took the first half of `%%`, so the second escapes the closing bracket.
            [b'%'] => (ByteSet::single(b']'), &[][..]),
            [first, b'-', last, rest @ ..] => (ByteSet::range(*first, *last), rest),
            [byte, rest @ ..] => (ByteSet::single(*byte), rest),
        };
        set = set | more;
    }
}

fn malformed(reason: &str) -> Error {
    Error::message(format!("malformed pattern ({reason})"))
}

pub(super) fn invalid_capture(number: usize) -> Error {
    Error::message(format!("invalid capture index %{number}"))
}
