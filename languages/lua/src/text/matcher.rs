//! Runs a compiled pattern by backtracking. A pattern has no alternatives, so a successful match
//! passes every step and sets every capture: a failed attempt leaves nothing to undo.

use std::ops::Range;

use super::pattern::{Pattern, Step, invalid_capture};
use super::{Error, numeral};

/// How many parentheses and repetitions a match may pass. PUC Lua recurses for each of them.
const MAX_DEPTH: u32 = 200;

/// In the place of a capture's end.
const POSITION: usize = usize::MAX;
const UNFINISHED: usize = usize::MAX - 1;

/// The latest match. It holds offsets only, and may be used again for any pattern and subject.
#[derive(Default)]
pub struct Match {
    pub range: Range<usize>,
    captures: smallvec::SmallVec<(usize, usize), 8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture<'s> {
    Text(&'s [u8]),
    /// Counts from one.
    Position(usize),
}

/// How far `gmatch` or `gsub` has come.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    pub position: usize,
    /// Whether a match ended at `position`. The next may not end there too.
    pub follows_match: bool,
}

impl Match {
    /// Looks for the first match from the offset `start` on, which may be beyond the subject.
    #[inline]
    pub fn find(&mut self, pattern: &Pattern, subject: &[u8], start: usize) -> Result<bool, Error> {
        self.find_next(pattern, subject, &mut Cursor { position: start, follows_match: false })
    }

    /// Looks for the next of a series of matches, and moves `cursor` past it.
    pub fn find_next(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        cursor: &mut Cursor,
    ) -> Result<bool, Error> {
        if pattern.is_anchored && cursor.follows_match {
            return Ok(false);
        }
        self.captures.resize(pattern.capture_count, (0, 0));
        let mut attempt = Attempt { subject, captures: &mut self.captures, error: None };
        let mut start = cursor.position;
        while start <= subject.len() {
            if !pattern.is_anchored {
                start = pattern.starts.next(subject, start);
            }
            if let Some(end) = attempt.run(&pattern.steps, start, 0) {
                if let Some(error) = attempt.error {
                    return Err(error);
                }
                if !cursor.follows_match || end != cursor.position {
                    self.range = start..end;
                    *cursor = Cursor { position: end, follows_match: true };
                    return Ok(true);
                }
            }
            if pattern.is_anchored {
                break;
            }
            start += 1;
        }
        Ok(false)
    }

    /// How many captures the pattern spells out.
    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// Counts from zero. The whole match is the first capture of a pattern that has none.
    #[inline]
    pub fn capture<'s>(&self, subject: &'s [u8], index: usize) -> Result<Capture<'s>, Error> {
        match self.captures.get(index) {
            Some(&(start, POSITION)) => Ok(Capture::Position(start + 1)),
            Some(&(_, UNFINISHED)) => Err(Error::message("unfinished capture")),
            Some(&(start, end)) => Ok(Capture::Text(&subject[start..end])),
            None if index == 0 => Ok(Capture::Text(&subject[self.range.clone()])),
            None => Err(invalid_capture(index + 1)),
        }
    }

    /// Appends a replacement string of `gsub`, with the captures filled in.
    pub fn expand(&self, out: &mut Vec<u8>, subject: &[u8], template: &[u8]) -> Result<(), Error> {
        let mut rest = template;
        while let Some(length) = rest.iter().position(|&byte| byte == b'%') {
            out.extend_from_slice(&rest[..length]);
            let capture = match rest.get(length + 1) {
                Some(b'%') => Capture::Text(b"%"),
                Some(b'0') => Capture::Text(&subject[self.range.clone()]),
                Some(digit @ b'1'..=b'9') => self.capture(subject, usize::from(digit - b'1'))?,
                _ => return Err(Error::message("invalid use of '%' in replacement string")),
            };
            match capture {
                Capture::Text(text) => out.extend_from_slice(text),
                Capture::Position(position) => numeral::write_integer(out, position as i64),
            }
            rest = &rest[length + 2..];
        }
        out.extend_from_slice(rest);
        Ok(())
    }
}

struct Attempt<'a> {
    subject: &'a [u8],
    captures: &'a mut [(usize, usize)],
    /// An error ends the attempt as a success does, so that the steps need not check for one.
    error: Option<Error>,
}

impl Attempt<'_> {
    /// Where a match of `steps` from `at` ends.
    fn run(&mut self, mut steps: &[Step], mut at: usize, mut depth: u32) -> Option<usize> {
        let subject = self.subject;
        while depth < MAX_DEPTH {
            let Some((step, rest)) = steps.split_first() else { return Some(at) };
            steps = rest;
            match step {
                Step::One(set) => at += set.contains(*subject.get(at)?).then_some(1)?,
                Step::Optional(set) => {
                    if subject.get(at).is_some_and(|&byte| set.contains(byte))
                        && let Some(end) = self.run(rest, at + 1, depth + 1)
                    {
                        return Some(end);
                    }
                }
                Step::Longest { stops, least, follow, may_give_back } => {
                    let (shortest, longest) = (at + usize::from(*least), stops.next(subject, at));
                    depth += u32::from(longest > at);
                    if *may_give_back && longest > shortest && !rest.is_empty() {
                        let can_follow =
                            |&at: &usize| subject.get(at).is_none_or(|&byte| follow.contains(byte));
                        let ends = (shortest..longest + 1).rev();
                        return ends.filter(can_follow).find_map(|at| self.run(rest, at, depth));
                    }
                    at = (longest >= shortest).then_some(longest)?;
                }
                Step::Shortest { set, stops } => {
                    let repeats =
                        |at: usize| subject.get(at).is_some_and(|&byte| set.contains(byte));
                    depth += u32::from(repeats(at));
                    at = stops.next(subject, at);
                    while repeats(at) {
                        if let Some(end) = self.run(rest, at, depth) {
                            return Some(end);
                        }
                        at = stops.next(subject, at + 1);
                    }
                }
                Step::Open(index) | Step::Position(index) => {
                    let end = if matches!(step, Step::Open(_)) { UNFINISHED } else { POSITION };
                    self.captures[usize::from(*index)] = (at, end);
                    depth += 1;
                }
                Step::Close(index) => {
                    self.captures[usize::from(*index)].1 = at;
                    depth += 1;
                }
                Step::SameAs(index) => {
                    let (start, end) = self.captures[usize::from(*index)];
                    let text = subject.get(start..end)?;
                    at += subject[at..].starts_with(text).then_some(text.len())?;
                }
                Step::Balanced(open, close) => {
                    at += balanced_length(&subject[at..], *open, *close)?
                }
                Step::Frontier(set) => {
                    let is_inside = |at| set.contains(subject.get(at).copied().unwrap_or(0));
                    (is_inside(at) && !is_inside(at.wrapping_sub(1))).then_some(())?;
                }
                Step::End => (at == subject.len()).then_some(())?,
                Step::Mistake(error) => return self.stop(error),
            }
        }
        self.stop(&Error::message("pattern too complex"))
    }

    #[cold]
    fn stop(&mut self, error: &Error) -> Option<usize> {
        self.error = Some(error.clone());
        Some(0)
    }
}

fn balanced_length(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut depth = 1usize;
    let inside = text.strip_prefix(&[open])?.iter().position(|&byte| {
        depth = if byte == close { depth - 1 } else { depth + usize::from(byte == open) };
        depth == 0
    });
    Some(inside? + 2)
}
