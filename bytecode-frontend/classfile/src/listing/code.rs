//! A method's instructions and tables as text.

use super::mnemonics::{WIDE, mnemonic};
use super::{Listing, constants};
use crate::Instruction::{self, *};
use crate::{Code, Index, Invocation, Result};

impl Listing<'_> {
    pub(super) fn code(&mut self, code: &Code) -> Result<()> {
        self.line(format_args!("    Code: stack={}, locals={}", code.max_stack, code.max_locals));
        let instructions = code.instructions()?;
        let ends = instructions.iter().skip(1).map(|it| it.0.into()).chain([code.bytes.len()]);
        for ((offset, instruction), end) in instructions.iter().zip(ends) {
            self.instruction(*offset, instruction, &code.bytes[usize::from(*offset)..end]);
        }
        if !code.handlers.is_empty() {
            self.line("    Exception table:");
            self.line("       from    to  target type");
        }
        for handler in &code.handlers {
            let caught = match handler.class {
                0 => "any".into(),
                class => constants::labelled(&self.class.pool, class),
            };
            let (covers, target) = (&handler.covers, handler.target);
            self.line(format_args!(
                "{:>11} {:>5} {target:>5}   {caught}",
                covers.start, covers.end
            ));
        }
        for (index, (offset, line)) in code.attributes.line_numbers().enumerate() {
            if index == 0 {
                self.line("    LineNumberTable:");
            }
            self.line(format_args!("      line {line}: {offset}"));
        }
        Ok(())
    }

    fn instruction(&mut self, offset: u16, instruction: &Instruction, bytes: &[u8]) {
        let name = match *bytes {
            [WIDE, opcode, ..] => format!("{}_w", mnemonic(opcode)),
            _ => mnemonic(bytes[0]).into(),
        };
        if bytes.len() == 1 {
            return self.line(format_args!("{offset:>8}: {name}"));
        }
        self.line(format_args!("{offset:>8}: {name:<13} {}", self.operands(instruction)));
        if let Switch(cases, default) = instruction {
            for (key, target) in cases {
                self.line(format_args!("{key:>22}: {target}"));
            }
            self.line(format_args!("{:>22}: {default}", "default"));
            self.line(format_args!("{:>11}", "}"));
        }
    }

    fn operands(&self, instruction: &Instruction) -> String {
        match *instruction {
            PushInt(value) => value.to_string(),
            Load(_, local) | Store(_, local) | Ret(local) => local.to_string(),
            Increment(local, step) => format!("{local}, {step}"),
            If(.., target) | IfCompare(.., target) | Goto(target) | Jsr(target) => {
                target.to_string()
            }
            Switch(..) => "{".into(),
            NewPrimitiveArray(kind) => kind.name().into(),
            Invoke(Invocation::Interface(count), index) | NewMultiArray(index, count) => {
                self.constant(index, &format!("#{index}, {count}"))
            }
            PushConstant(index)
            | PushWideConstant(index)
            | GetStatic(index)
            | PutStatic(index)
            | GetField(index)
            | PutField(index)
            | Invoke(_, index)
            | New(index)
            | NewArray(index)
            | CheckCast(index)
            | InstanceOf(index) => self.constant(index, &format!("#{index}")),
            _ => String::new(),
        }
    }

    fn constant(&self, index: Index, operands: &str) -> String {
        format!("{operands:<10} // {}", constants::labelled(&self.class.pool, index))
    }
}
