//! Reads the frames that a `StackMapTable` declares.

use std::ops::Range;

use super::frame::State;
use super::method::Method;
use super::require;
use super::types::Type;
use crate::reader::Reader;
use crate::{Error, Instruction, Result, malformed};

#[derive(Default)]
pub struct StackMap {
    /// By rising offset.
    frames: Vec<Declared>,
    /// Frames share what they can of these.
    locals: Vec<Type>,
    stacks: Vec<Type>,
}

#[derive(Clone)]
struct Declared {
    offset: u16,
    locals: Range<usize>,
    stack: Range<usize>,
    is_this_uninitialized: bool,
}

impl StackMap {
    /// The method's frame must be the one that it starts with.
    pub fn parse(method: &mut Method) -> Result<StackMap> {
        let table = method.code.attributes.get("StackMapTable").filter(|it| !it.is_empty());
        let Some(table) = table else { return Ok(StackMap::default()) };
        let map = StackMap { locals: method.frame.locals.clone(), ..StackMap::default() };
        let frame = Declared {
            offset: 0,
            locals: 0..map.locals.len(),
            stack: 0..0,
            is_this_uninitialized: method.frame.is_this_uninitialized,
        };
        method.context.offset = 0;
        let mut parser = Parser { method, reader: Reader(table), map, frame, is_stale: false };
        match parser.table() {
            Err(Error::Format(message)) => {
                parser.method.context.has_corrupt_stack_map = !parser.is_stale;
                malformed(format!("StackMapTable format error: {message}"))
            }
            result => result.map(|()| parser.map),
        }
    }

    /// Each frame with its offset, in order.
    pub fn iter(&self) -> impl Iterator<Item = (u16, State<'_>)> {
        self.frames.iter().map(|it| (it.offset, self.state(it)))
    }

    pub fn at(&self, offset: u16) -> Option<State<'_>> {
        let index = self.frames.binary_search_by_key(&offset, |it| it.offset).ok()?;
        Some(self.state(&self.frames[index]))
    }

    fn state(&self, frame: &Declared) -> State<'_> {
        State {
            locals: &self.locals[frame.locals.clone()],
            stack: &self.stacks[frame.stack.clone()],
            is_this_uninitialized: frame.is_this_uninitialized,
            calls: &[],
        }
    }
}

struct Parser<'p, 'm, 'a> {
    method: &'p mut Method<'m, 'a>,
    reader: Reader<'m>,
    map: StackMap,
    /// Each frame is given as a change to the one before.
    frame: Declared,
    /// Whether the table could have been right for other code.
    is_stale: bool,
}

impl Parser<'_, '_, '_> {
    fn table(&mut self) -> Result<()> {
        let mut earliest = 0;
        for _ in 0..self.reader.u16()? {
            let offset = earliest + usize::from(self.frame()?);
            require(self.method.index_at(offset).is_some(), "StackMapTable error: bad offset")?;
            self.frame.offset = offset as u16;
            self.method.context.offset = self.frame.offset;
            let code = self.method.code;
            if self.frame.locals.len() > code.max_locals.into()
                || self.frame.stack.len() > code.max_stack.into()
            {
                return malformed("bad type array size");
            }
            self.map.frames.push(self.frame.clone());
            earliest = offset + 1;
        }
        if self.reader.0.is_empty() { Ok(()) } else { malformed("wrong attribute size") }
    }

    /// Gives its distance from the frame before.
    fn frame(&mut self) -> Result<u16> {
        let tag = self.reader.u8()?;
        let distance = match tag {
            0..128 => (tag % 64).into(),
            128..247 => return malformed("reserved frame type"),
            247.. => self.reader.u16()?,
        };
        self.frame.stack = 0..0;
        match tag {
            64..128 | 247 => self.stack(1)?,
            248..=250 => self.chop(251 - tag)?,
            252..=254 => self.append((tag - 251).into())?,
            255 => {
                self.frame.locals = 0..0;
                self.frame.is_this_uninitialized = false;
                self.reader.u16().and_then(|count| self.append(count))?;
                self.reader.u16().and_then(|count| self.stack(count))?;
                let stack = &self.map.stacks[self.frame.stack.clone()];
                self.frame.is_this_uninitialized |= stack.contains(&Type::UninitializedThis);
            }
            _ => {}
        }
        Ok(distance)
    }

    fn stack(&mut self, count: u16) -> Result<()> {
        let start = self.map.stacks.len();
        for _ in 0..count {
            self.item()?.append_to(&mut self.map.stacks);
        }
        self.frame.stack = start..self.map.stacks.len();
        Ok(())
    }

    fn chop(&mut self, count: u8) -> Result<()> {
        let mut locals = &self.map.locals[self.frame.locals.clone()];
        for _ in 0..count {
            locals = match locals {
                [rest @ .., Type::Long | Type::Double, _] | [rest @ .., _] => rest,
                [] => return malformed("bad chop"),
            };
        }
        self.frame.locals.end = self.frame.locals.start + locals.len();
        self.frame.is_this_uninitialized = locals.contains(&Type::UninitializedThis);
        self.method.context.budget.spend(locals.len())
    }

    fn append(&mut self, count: u16) -> Result<()> {
        let kept = self.frame.locals.clone();
        if kept.end != self.map.locals.len() {
            self.method.context.budget.keep(kept.len())?;
            self.frame.locals.start = self.map.locals.len();
            self.map.locals.extend_from_within(kept);
        }
        for _ in 0..count {
            let item = self.item()?;
            self.frame.is_this_uninitialized |= item == Type::UninitializedThis;
            item.append_to(&mut self.map.locals);
        }
        self.frame.locals.end = self.map.locals.len();
        Ok(())
    }

    fn item(&mut self) -> Result<Type> {
        use Type::*;
        match self.reader.u8()? {
            tag @ 0..=6 => {
                Ok([Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)])
            }
            7 => self
                .method
                .context
                .class_type(self.reader.u16()?)
                .or_else(|_| malformed("bad class index")),
            8 => {
                let offset = self.reader.u16()?;
                match self.method.instruction_at(offset) {
                    Some(Instruction::New(_)) => Ok(Uninitialized(offset)),
                    _ => {
                        self.is_stale = true;
                        malformed("bad offset for Uninitialized")
                    }
                }
            }
            _ => malformed("bad verification type"),
        }
    }
}
