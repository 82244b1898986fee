//! Table constructors, and lists of values.

use lagotto::{Array, Frame, Gc, Stage, Thrown, boundary, staged};

use super::fields::Writer;
use super::{Expression, Operand, Site};
use crate::table::{Table, TableSite};
use crate::value::Value::{self, Int, Many, Nil};
use crate::value::{List, Outcome, extended};

/// The values of `items`, each as one.
#[staged]
#[inline(always)]
pub fn gather(frame: Frame, items: &[Operand]) -> Result<Gc<List>, Thrown> {
    let list = Array::new(items.len(), Nil)?;
    for (index, item) in items.iter().enumerate() {
        let value = item.evaluate(frame)?;
        list.elements()[index].set(value);
    }
    Ok(list)
}

/// Several expressions as results.
#[derive(Stage)]
pub struct Values<'a> {
    pub items: &'a [Operand<'a>],
    /// A last one that gives all its values.
    pub spread: Option<Operand<'a>>,
}

#[staged]
impl Expression for Values<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let Some(spread) = &self.spread else { return gather(frame, self.items).map(Many) };
        if self.items.len() == 1 {
            let first = self.items[0].evaluate(frame)?;
            return first.before(spread.evaluate(frame)?);
        } else if self.items.len() == 2 {
            let (first, second) = (self.items[0].evaluate(frame)?, self.items[1].evaluate(frame)?);
            let rest = spread.evaluate(frame)?;
            if let Many(_) = rest {
                return first.before(second.before(rest)?);
            }
            return Value::triple(first, second, rest);
        }
        let list = gather(frame, self.items)?;
        extended(list, spread.evaluate(frame)?).map(Many)
    }
}

#[derive(Stage)]
pub enum Entry<'a> {
    /// With its position in the array.
    Positional(usize, Operand<'a>),
    Named(&'a Writer, Operand<'a>),
    Keyed(Operand<'a>, Operand<'a>, Site),
}

#[derive(Stage)]
pub struct Constructor<'a> {
    pub tables: TableSite,
    /// The array, with those of its values that are literals. A long one is copied in one go.
    pub template: Gc<List>,
    pub is_copied: bool,
    pub flags: u32,
    pub entries: &'a [Entry<'a>],
    pub spread: Option<Operand<'a>>,
}

#[boundary(leaf)]
fn copy(list: Gc<List>) -> Result<Gc<List>, Thrown> {
    list.slice(0..list.elements().len() as isize, Nil)
}

#[staged]
impl Expression for Constructor<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let length = self.template.elements().len();
        let array = match length {
            0 => self.template,
            _ if self.is_copied => copy(self.template)?,
            _ => Array::new(length, Nil)?,
        };
        let table = Table::new(&self.tables, array, self.flags);
        // Only a computed key can make the table give up its array.
        let mut keeps_array = true;
        for entry in self.entries {
            match entry {
                Entry::Positional(position, value) => {
                    let value = value.evaluate(frame)?;
                    if keeps_array {
                        array.elements()[*position].set(value);
                    } else {
                        table.set_unnamed(Int(*position as i64 + 1), value)?;
                    }
                }
                Entry::Named(writer, value) => writer.initialize(table, value.evaluate(frame)?)?,
                Entry::Keyed(key, value, site) => {
                    let (key, value) = (key.evaluate(frame)?, value.evaluate(frame)?);
                    match key {
                        Int(_) => table.set_unnamed(key, value)?,
                        _ => _ = site.operate_plainly(frame, Value::Table(table), key, value)?,
                    }
                    keeps_array = false;
                }
            }
        }
        if let Some(spread) = &self.spread {
            table.extend(length, spread.evaluate(frame)?)?;
        }
        Ok(Value::Table(table))
    }
}
