//! Reads string literals and comments. A literal borrows from the source when it can.

use bumpalo::Bump;
use lagotto::support::bytes::{Scan, is_space, until_zero};
use lagotto::support::utf8;
use memchr::{memchr2, memchr3};

use super::{Failure, Line, Parsing};

pub(super) struct Scanner<'a> {
    pub arena: &'a Bump,
    /// The delimiter that `rest` follows.
    pub opening: &'a [u8],
    pub rest: &'a [u8],
    pub line: Line,
}

impl<'a> Scanner<'a> {
    pub fn comment(&mut self) -> Parsing {
        if self.opening == b"--" {
            self.rest.advance(memchr2(b'\n', b'\r', self.rest).unwrap_or(self.rest.len()));
            return Ok(());
        }
        self.long(self.opening.len() - "--[[".len(), "comment").map(drop)
    }

    pub fn string(&mut self) -> Parsing<&'a [u8]> {
        match self.opening {
            &[delimiter] => self.short(delimiter),
            [_, level @ .., b'['] => self.long(level.len(), "string").map(|it| self.normalized(it)),
            _ => Err(self.error("invalid long string delimiter", &[])),
        }
    }

    fn long(&mut self, level: usize, what: &str) -> Parsing<&'a [u8]> {
        let (text, first_line) = (self.rest, self.line);
        while let Some(length) = memchr3(b']', b'\n', b'\r', self.rest) {
            self.rest.advance(length);
            if self.line_end() {
                continue;
            }
            let contents = &text[..text.len() - self.rest.len()];
            self.rest.advance(1);
            let signs = self.rest.skip(usize::MAX, |byte| byte == b'=');
            if signs.len() == level && self.rest.eat(b']') {
                return Ok(contents);
            }
        }
        let message = format!("unfinished long {what} (starting at line {first_line})");
        Err(Failure::at(self.line, &message, b"<eof>"))
    }

    /// A long string drops a line end at its start, and has `\n` for each of the others.
    fn normalized(&self, text: &'a [u8]) -> &'a [u8] {
        let mut lines = Scanner { rest: text, ..*self };
        lines.line_end();
        if !text.contains(&b'\r') {
            return lines.rest;
        }
        let mut plain = Vec::with_capacity(text.len());
        while !lines.rest.is_empty() {
            plain.push(if lines.line_end() { b'\n' } else { lines.rest.advance(1)[0] });
        }
        self.arena.alloc_slice_copy(&plain)
    }

    fn short(&mut self, delimiter: u8) -> Parsing<&'a [u8]> {
        let is_plain = |byte| byte != delimiter && !matches!(byte, b'\\' | b'\n' | b'\r');
        let plain = self.rest.skip(usize::MAX, is_plain);
        if self.rest.eat(delimiter) {
            return Ok(plain);
        }
        let mut contents = plain.to_vec();
        while !self.rest.eat(delimiter) {
            let start = self.rest;
            match start {
                [] | [b'\\'] => return Err(Failure::at(self.line, "unfinished string", b"<eof>")),
                [b'\\', ..] => self.escape(&mut contents).map_err(|message| {
                    // The message shows the escape up to and including the byte at fault.
                    let shown = start.len() - self.rest.len().saturating_sub(1);
                    self.error(message, &[&contents[..], &start[..shown]].concat())
                })?,
                _ => return Err(self.error("unfinished string", &contents)),
            }
            contents.extend_from_slice(self.rest.skip(usize::MAX, is_plain));
        }
        Ok(self.arena.alloc_slice_copy(&contents))
    }

    fn escape(&mut self, contents: &mut Vec<u8>) -> Result<(), &'static str> {
        self.rest.advance(1);
        if let Some(index) = b"abfnrtv\\\"'".iter().position(|&letter| self.rest.eat(letter)) {
            contents.push(b"\x07\x08\x0C\n\r\t\x0B\\\"'"[index]);
        } else if self.line_end() {
            contents.push(b'\n');
        } else if self.rest.eat(b'z') {
            while self.line_end() || !self.rest.skip(1, is_space).is_empty() {}
        } else if self.rest.eat(b'x') {
            contents.push((self.hex_digit()? * 16 + self.hex_digit()?) as u8);
        } else if self.rest.eat(b'u') {
            utf8::encode(contents, self.code_point()?);
        } else {
            let value = self.rest.decimal(3).ok_or("invalid escape sequence")?;
            contents.push(u8::try_from(value).or(Err("decimal escape too large"))?);
        }
        Ok(())
    }

    fn code_point(&mut self) -> Result<u32, &'static str> {
        self.rest.eat(b'{').then_some(()).ok_or("missing '{'")?;
        let mut value = self.hex_digit()?;
        while self.rest.first().is_some_and(u8::is_ascii_hexdigit) {
            if value > utf8::MAX / 16 {
                return Err("UTF-8 value too large");
            }
            value = value * 16 + self.hex_digit()?;
        }
        self.rest.eat(b'}').then_some(value).ok_or("missing '}'")
    }

    fn hex_digit(&mut self) -> Result<u32, &'static str> {
        self.rest.digit(16).ok_or("hexadecimal digit expected")
    }

    fn line_end(&mut self) -> bool {
        match self.rest {
            [b'\n', b'\r', rest @ ..] | [b'\r', b'\n', rest @ ..] => self.rest = rest,
            [b'\n' | b'\r', rest @ ..] => self.rest = rest,
            _ => return false,
        }
        self.line = self.line.saturating_add(1);
        true
    }

    fn error(&self, message: &str, contents: &[u8]) -> Failure {
        Failure::at(self.line, message, &quote(&[self.opening, contents]))
    }
}

pub(super) fn quote(pieces: &[&[u8]]) -> Vec<u8> {
    [b"'", until_zero(&pieces.concat()), b"'"].concat()
}
