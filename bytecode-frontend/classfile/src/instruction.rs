//! Decodes bytecode. Opcodes that differ only in their encoding give the same instruction.

use crate::Kind::{self, *};
use crate::reader::Reader;
use crate::{Code, Error, Index, Result};

/// Jump targets are offsets into the code. They lie inside it, but perhaps within an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    Nop,
    PushNull,
    PushInt(i32),
    PushLong(i64),
    PushFloat(f32),
    PushDouble(f64),
    /// `ldc` and `ldc_w`.
    PushConstant(Index),
    /// `ldc2_w`.
    PushWideConstant(Index),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    /// `Byte` stands for `boolean` too, here and in the next.
    LoadElement(Kind),
    StoreElement(Kind),
    Shuffle(Shuffle),
    Binary(Arithmetic, Kind),
    Negate(Kind),
    Convert(Kind, Kind),
    /// `lcmp` to `dcmpg`, with the result for a NaN.
    Compare(Kind, i32),
    /// Compares an int with zero, or a reference with null.
    If(Comparison, Kind, u16),
    /// Compares two ints, or two references.
    IfCompare(Comparison, Kind, u16),
    Goto(u16),
    Jsr(u16),
    Ret(u16),
    /// Keys with their targets, as the code orders them, and the default target.
    Switch(Box<[(i32, u16)]>, u16),
    Return(Kind),
    GetStatic(Index),
    PutStatic(Index),
    GetField(Index),
    PutField(Index),
    Invoke(Invocation, Index),
    New(Index),
    NewPrimitiveArray(Kind),
    /// With the class of the elements.
    NewArray(Index),
    NewMultiArray(Index, u8),
    ArrayLength,
    Throw,
    CheckCast(Index),
    InstanceOf(Index),
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// So many slots.
    Pop(u8),
    /// Copies the top `slots` to beneath the `under` slots that lie below them.
    Duplicate {
        slots: u8,
        under: u8,
    },
    Swap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtLeast,
    Greater,
    AtMost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invocation {
    Virtual,
    Special,
    Static,
    /// With the number of slots that the instruction says its arguments take.
    Interface(u8),
    Dynamic,
}

/// Families of opcodes go through these in order.
const KINDS: [Kind; 8] = [Int, Long, Float, Double, Reference, Byte, Char, Short];
const ARITHMETIC: [Arithmetic; 11] = {
    use Arithmetic::*;
    [
        Add,
        Subtract,
        Multiply,
        Divide,
        Remainder,
        ShiftLeft,
        ShiftRight,
        ShiftRightUnsigned,
        And,
        Or,
        Xor,
    ]
};
const COMPARISONS: [Comparison; 6] = {
    use Comparison::*;
    [Equal, NotEqual, Less, AtLeast, Greater, AtMost]
};

impl Code<'_> {
    /// Each instruction with its offset.
    pub fn instructions(&self) -> Result<Vec<(u16, Instruction)>> {
        self.decode().map_err(|it| it.1)
    }

    /// An error comes with its offset too.
    pub(crate) fn decode(&self) -> std::result::Result<Vec<(u16, Instruction)>, (u16, Error)> {
        let mut decoder =
            Decoder { reader: Reader(self.bytes), length: self.bytes.len(), start: 0 };
        let mut instructions = Vec::with_capacity(self.bytes.len() / 2);
        while !decoder.reader.0.is_empty() {
            decoder.start = decoder.offset();
            let offset = decoder.start as u16;
            let instruction = decoder.instruction().map_err(|error| match error {
                Error::Format(_) => (offset, bad("instruction")),
                error => (offset, error),
            })?;
            instructions.push((offset, instruction));
        }
        Ok(instructions)
    }
}

impl Arithmetic {
    /// The kind of the right operand, given that of the left: a shift's distance is always an int.
    pub fn right_operand(self, left: Kind) -> Kind {
        use Arithmetic::*;
        if matches!(self, ShiftLeft | ShiftRight | ShiftRightUnsigned) { Int } else { left }
    }
}

impl Invocation {
    pub fn has_receiver(self) -> bool {
        !matches!(self, Invocation::Static | Invocation::Dynamic)
    }
}

impl Shuffle {
    /// How many slots it takes from the top, and how many more it moves beneath them.
    pub(crate) fn operands(self) -> (usize, usize) {
        match self {
            Shuffle::Pop(slots) => (slots.into(), 0),
            Shuffle::Duplicate { slots, under } => (slots.into(), under.into()),
            Shuffle::Swap => (1, 1),
        }
    }

    /// For a stack that holds its operands.
    pub(crate) fn apply<T: Clone>(self, stack: &mut Vec<T>) {
        let (top, under) = self.operands();
        let start = stack.len() - top - under;
        match self {
            Shuffle::Pop(_) => stack.truncate(start),
            Shuffle::Duplicate { .. } => {
                stack.extend_from_within(start + under..);
                stack[start..].rotate_right(top);
            }
            Shuffle::Swap => stack.swap(start, start + 1),
        }
    }
}

impl Instruction {
    /// Where it may jump to.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = u16> {
        use Instruction::*;
        let (cases, last) = match *self {
            If(.., it) | IfCompare(.., it) | Goto(it) | Jsr(it) => (&[][..], Some(it)),
            Switch(ref cases, default) => (&cases[..], Some(default)),
            _ => (&[][..], None),
        };
        cases.iter().map(|it| it.1).chain(last)
    }

    /// Whether the next instruction may run after it, at once or when a subroutine returns.
    pub fn continues(&self) -> bool {
        use Instruction::*;
        !matches!(self, Goto(_) | Ret(_) | Switch(..) | Return(_) | Throw)
    }
}

fn bad(what: &str) -> Error {
    Error::Verify(format!("Bad {what}"))
}

struct Decoder<'a> {
    reader: Reader<'a>,
    length: usize,
    /// Of the current instruction.
    start: usize,
}

impl Decoder<'_> {
    fn offset(&self) -> usize {
        self.length - self.reader.0.len()
    }

    #[inline]
    fn instruction(&mut self) -> Result<Instruction> {
        use Instruction::*;
        let opcode = self.reader.u8()?;
        let from = |first: u8| usize::from(opcode - first);
        Ok(match opcode {
            0 => Nop,
            1 => PushNull,
            2..=8 => PushInt(i32::from(opcode) - 3),
            9..=10 => PushLong(from(9) as i64),
            11..=13 => PushFloat(from(11) as f32),
            14..=15 => PushDouble(from(14) as f64),
            16 => PushInt((self.reader.u8()? as i8).into()),
            17 => PushInt((self.reader.u16()? as i16).into()),
            18 => PushConstant(self.reader.u8()?.into()),
            19 => PushConstant(self.reader.u16()?),
            20 => PushWideConstant(self.reader.u16()?),
            21..=25 => Load(KINDS[from(21)], self.reader.u8()?.into()),
            26..=45 => Load(KINDS[from(26) / 4], from(26) as u16 % 4),
            46..=53 => LoadElement(KINDS[from(46)]),
            54..=58 => Store(KINDS[from(54)], self.reader.u8()?.into()),
            59..=78 => Store(KINDS[from(59) / 4], from(59) as u16 % 4),
            79..=86 => StoreElement(KINDS[from(79)]),
            87..=88 => Shuffle(self::Shuffle::Pop(opcode - 86)),
            89..=94 => Shuffle(self::Shuffle::Duplicate {
                slots: (opcode - 89) / 3 + 1,
                under: (opcode - 89) % 3,
            }),
            95 => Shuffle(self::Shuffle::Swap),
            96..=115 => Binary(ARITHMETIC[from(96) / 4], KINDS[from(96) % 4]),
            116..=119 => Negate(KINDS[from(116)]),
            120..=131 => Binary(ARITHMETIC[5 + from(120) / 2], KINDS[from(120) % 2]),
            132 => Increment(self.reader.u8()?.into(), (self.reader.u8()? as i8).into()),
            133..=144 => {
                let (source, other) = (from(133) / 3, from(133) % 3);
                Convert(KINDS[source], KINDS[other + usize::from(other >= source)])
            }
            145..=147 => Convert(Int, KINDS[5 + from(145)]),
            148 => Compare(Long, 0),
            149..=152 => Compare(KINDS[2 + from(149) / 2], [-1, 1][from(149) % 2]),
            153..=158 => If(COMPARISONS[from(153)], Int, self.near()?),
            159..=164 => IfCompare(COMPARISONS[from(159)], Int, self.near()?),
            165..=166 => IfCompare(COMPARISONS[from(165)], Reference, self.near()?),
            167 => Goto(self.near()?),
            168 => Jsr(self.near()?),
            169 => Ret(self.reader.u8()?.into()),
            170..=171 => self.switch(opcode == 170)?,
            172..=176 => Return(KINDS[from(172)]),
            177 => Return(Void),
            178 => GetStatic(self.reader.u16()?),
            179 => PutStatic(self.reader.u16()?),
            180 => GetField(self.reader.u16()?),
            181 => PutField(self.reader.u16()?),
            182 => Invoke(Invocation::Virtual, self.reader.u16()?),
            183 => Invoke(Invocation::Special, self.reader.u16()?),
            184 => Invoke(Invocation::Static, self.reader.u16()?),
            185..=186 => match (opcode, self.reader.u16()?, self.reader.u8()?, self.reader.u8()?) {
                (185, index, slots, 0) => Invoke(Invocation::Interface(slots), index),
                (186, index, 0, 0) => Invoke(Invocation::Dynamic, index),
                _ => return Err(bad("operand that must be zero")),
            },
            187 => New(self.reader.u16()?),
            188 => {
                let kinds = [Boolean, Char, Float, Double, Byte, Short, Int, Long];
                let kind = kinds.get(usize::from(self.reader.u8()?.wrapping_sub(4)));
                NewPrimitiveArray(*kind.ok_or_else(|| bad("primitive array type"))?)
            }
            189 => NewArray(self.reader.u16()?),
            190 => ArrayLength,
            191 => Throw,
            192 => CheckCast(self.reader.u16()?),
            193 => InstanceOf(self.reader.u16()?),
            194 => MonitorEnter,
            195 => MonitorExit,
            196 => match (self.reader.u8()?, self.reader.u16()?) {
                (it @ 21..=25, local) => Load(KINDS[usize::from(it - 21)], local),
                (it @ 54..=58, local) => Store(KINDS[usize::from(it - 54)], local),
                (132, local) => Increment(local, self.reader.u16()? as i16),
                (169, local) => Ret(local),
                _ => return Err(bad("wide instruction")),
            },
            197 => NewMultiArray(self.reader.u16()?, self.reader.u8()?),
            198..=199 => If(COMPARISONS[from(198)], Reference, self.near()?),
            200 => Goto(self.far()?),
            201 => Jsr(self.far()?),
            _ => return Err(bad("instruction")),
        })
    }

    fn switch(&mut self, is_table: bool) -> Result<Instruction> {
        self.reader.bytes(self.offset().wrapping_neg() % 4)?;
        let default = self.far()?;
        let first = self.reader.u32()? as i32;
        let cases = if is_table {
            let keys = first..=self.reader.u32()? as i32;
            if keys.is_empty() {
                return Err(bad("range of a tableswitch"));
            }
            keys.map(|key| Ok((key, self.far()?))).collect::<Result<_>>()?
        } else {
            let count = u32::try_from(first).map_err(|_| bad("length of a lookupswitch"))?;
            (0..count)
                .map(|_| Ok((self.reader.u32()? as i32, self.far()?)))
                .collect::<Result<_>>()?
        };
        Ok(Instruction::Switch(cases, default))
    }

    fn near(&mut self) -> Result<u16> {
        self.reader.u16().and_then(|distance| self.target((distance as i16).into()))
    }

    fn far(&mut self) -> Result<u16> {
        self.reader.u32().and_then(|distance| self.target(distance as i32))
    }

    fn target(&self, distance: i32) -> Result<u16> {
        let target =
            self.start.checked_add_signed(distance as isize).filter(|&it| it < self.length);
        target.map(|it| it as u16).ok_or_else(|| bad("target of a jump"))
    }
}
