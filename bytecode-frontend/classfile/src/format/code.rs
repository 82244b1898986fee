//! The tables that come with a method's code. Whether their offsets fall on instructions is for the
//! verifier to say.

use super::names::Role;
use super::{Checker, require};
use crate::reader::Reader;
use crate::{Code, Kind, LocalVariable, Result, version};

/// What tells entries for local variables apart: the scope's start and length, the name, the slot.
type Identity = [u16; 4];

impl Checker<'_> {
    pub(super) fn code(&mut self, code: &Code, argument_slots: usize) -> Result<()> {
        require!(argument_slots <= code.max_locals.into(), "Arguments can't fit into locals");
        self.handlers(code)?;
        let (mut variables, mut generic_variables) = (Vec::new(), Vec::new());
        let mut stack_maps = 0;
        for (name, body) in code.attributes.iter() {
            let reader = &mut Reader(body);
            match name {
                "LineNumberTable" => reader.each(|it| line_number(code, it))?,
                "LocalVariableTable" => reader
                    .each(|it| self.local_variable(code, it, false).map(|it| variables.push(it)))?,
                "LocalVariableTypeTable" => reader.each(|it| {
                    self.local_variable(code, it, true).map(|it| generic_variables.push(it))
                })?,
                _ => {
                    stack_maps += usize::from(name == "StackMapTable");
                    continue;
                }
            }
            require!(reader.0.is_empty(), "{name} has wrong length");
        }
        require!(stack_maps <= 1, "Multiple StackMapTable attributes");
        if self.version >= version::JAVA_5 && !variables.is_empty() {
            match_variables(variables, generic_variables)?;
        }
        Ok(())
    }

    fn handlers(&self, code: &Code) -> Result<()> {
        let length = code.bytes.len();
        for handler in &code.handlers {
            require!(
                !handler.covers.is_empty() && usize::from(handler.covers.end) <= length,
                "Illegal exception table range"
            );
            require!(usize::from(handler.target) < length, "Illegal exception table handler");
            require!(
                handler.class == 0 || self.class_name(handler.class).is_ok(),
                "Catch type in exception table has bad constant type"
            );
        }
        Ok(())
    }

    fn local_variable(
        &mut self,
        code: &Code,
        reader: &mut Reader,
        is_generic: bool,
    ) -> Result<Identity> {
        let variable = LocalVariable::parse(reader)?;
        let LocalVariable { start, length, name, descriptor, slot } = variable;
        require!(
            usize::from(start) < code.bytes.len() && variable.scope().end <= code.bytes.len(),
            "Invalid scope in LocalVariableTable"
        );
        let slots = if is_generic {
            self.text_as(Role::FieldName, name)?;
            self.text(descriptor).map(|_| 1)?
        } else {
            Kind::of(self.field_name_and_type(name, descriptor)?).slots()
        };
        require!(
            usize::from(slot) + slots <= code.max_locals.into(),
            "Invalid index {slot} in LocalVariableTable"
        );
        Ok([start, length, name, slot])
    }
}

fn line_number(code: &Code, reader: &mut Reader) -> Result<()> {
    let (offset, _line) = (reader.u16()?, reader.u16()?);
    require!(usize::from(offset) < code.bytes.len(), "Invalid pc in LineNumberTable");
    Ok(())
}

/// Each variable is listed once, and at most once more with a generic type.
fn match_variables(mut all: Vec<Identity>, mut generic: Vec<Identity>) -> Result<()> {
    for table in [&mut all, &mut generic] {
        table.sort_unstable();
        require!(table.is_sorted_by(|a, b| a < b), "Duplicated LocalVariableTable entry");
    }
    require!(
        generic.iter().all(|it| all.binary_search(it).is_ok()),
        "LocalVariableTypeTable entry does not match any LocalVariableTable entry"
    );
    Ok(())
}
