//! Table constructors.

use super::{Builder, Built};
use crate::event::Event;
use crate::nodes::constructors::{Constructor, Entry};
use crate::nodes::{Operand::Constant, fields::Writer};
use crate::syntax::Field::{self, Keyed, Positional};
use crate::table::TableSite;
use crate::value::{List, Value};

/// A constructor with more literals than this copies them in one go.
const MAX_STORED_LITERALS: usize = 16;

/// How many fields a table is first given room for, besides those of its constructor.
const SPARE_FIELDS: usize = 6;

impl<'a, 's> Builder<'a, '_, 's> {
    pub(super) fn constructor(&mut self, fields: &[Field<'s>]) -> Built<Constructor<'a>> {
        let (fields, last) = match fields {
            [rest @ .., Positional(last)] if last.is_multiple() => (rest, Some(last)),
            _ => (fields, None),
        };
        let length = fields.iter().filter(|it| matches!(it, Positional(_))).count();
        let literals = fields.iter().filter(|it| matches!(it, Positional(it) if it.is_literal()));
        let (is_copied, lua) = (literals.count() > MAX_STORED_LITERALS, self.context.lua);
        let template = if length == 0 { lua.empty_list } else { List::new(length, Value::Nil)? };
        let (mut entries, mut positions, mut flags, mut names) = (Vec::new(), 0.., 0, 0);
        for field in fields {
            match *field {
                Positional(value) => match (positions.next().unwrap_or(0), self.operand(&value)?) {
                    (at, Constant(value)) if is_copied => template.elements()[at].set(value),
                    (at, value) => entries.push(Entry::Positional(at, value)),
                },
                Keyed { key, value, line } => match self.operands_of_one_operation([key, value])? {
                    [Constant(Value::Str(name)), value] => {
                        let writer = self.arena.node(Writer::new(name));
                        (flags, names) = (flags | writer.event, names + 1);
                        entries.push(Entry::Named(writer, value));
                    }
                    [key, value] => {
                        let site = self.event_site(line, Event::NewIndex, &[])?;
                        entries.push(Entry::Keyed(key, value, site));
                    }
                },
            }
        }
        let is_list = names == 0 && (length > 0 || last.is_some());
        let tables = TableSite::expecting(if is_list { 0 } else { names + SPARE_FIELDS });
        let (entries, spread) = (self.arena.list(entries), self.spread(last)?);
        Ok(Constructor { tables, template, is_copied, flags, entries, spread })
    }
}
