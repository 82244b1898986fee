//! Reads the text form, so that a test can state its input as it would be printed.
//!
//! Names are free-form, and a value is defined on an earlier line than its uses. Nodes are taken
//! exactly as written. A state's point, and the site of an exit by it, count the states before it.
//! Switches and vector kernels, which only the last passes make, cannot be read.
//! Each native function's name is leaked, since a graph holds names that are static.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::mnemonic;
use crate::{
    Alias, BinaryOp, Block, Cause, DivideOp, Effects, FloatBinaryOp, FloatUnaryOp, Graph, Native,
    Node, Object, Place, Precision, Reason, Signature, State, StateData, Table, Terminator,
    UnaryOp, Value, Width,
};

/// How far apart the addresses `@0`, `@1` and so on lie.
const POINTER_SPACING: u64 = 0x1_0000;
const WIDTHS: [Width; 6] = [Width::I8, Width::U8, Width::I16, Width::U16, Width::I32, Width::U32];
const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];

type Parsed<T> = Result<T, String>;

impl FromStr for Graph {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Graph> {
        let lines: Vec<_> = text.lines().map(words).filter(|words| !words.is_empty()).collect();
        let is_operand = |word: &&&str| !"():".contains(**word);
        let count = |line: Option<&Vec<&str>>| {
            line.map_or(0, |words| words[1..].iter().filter(is_operand).count() as u32)
        };
        let results = count(lines.iter().find(|words| words[0] == "return"));
        let mut parser = Parser {
            graph: Graph::new(Signature { parameters: count(lines.first()), results }),
            block: Graph::ENTRY,
            line: Vec::new(),
            values: FxHashMap::default(),
            blocks: lines.iter().take(1).map(|words| (words[0], Graph::ENTRY)).collect(),
            states: FxHashMap::default(),
        };
        for line in lines {
            parser.line = line.iter().rev().copied().collect();
            parser.statement().map_err(|problem| format!("{problem} in `{}`", line.join(" ")))?;
        }
        Ok(parser.graph)
    }
}

/// Splits a line into names, signed numbers and marks, and drops the commas.
fn words(line: &str) -> Vec<&str> {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words = Vec::new();
    let mut rest = line.trim();
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if is_name(first) || "+-@#".contains(first) {
            length += rest[length..].find(|next| !is_name(next)).unwrap_or(rest.len() - length);
        }
        words.extend(Some(&rest[..length]).filter(|&word| word != ","));
        rest = rest[length..].trim_start();
    }
    words
}

struct Parser<'a> {
    graph: Graph,
    block: Block,
    /// What is left of the line, last word first.
    line: Vec<&'a str>,
    values: FxHashMap<&'a str, Value>,
    blocks: FxHashMap<&'a str, Block>,
    states: FxHashMap<&'a str, State>,
}

impl<'a> Parser<'a> {
    fn statement(&mut self) -> Parsed<()> {
        let first_mark = |marks: &[&str]| self.line.iter().rev().position(|w| marks.contains(w));
        let (equals, opening) = (first_mark(&["="]), first_mark(&["[", "{"]));
        if first_mark(&[":"]).is_some() && opening.is_none() {
            return self.heading();
        }
        let mut names = Vec::new();
        if equals.is_some_and(|equals| opening.is_none_or(|opening| equals < opening)) {
            names = self.until("=", Self::word)?;
        }
        let word = self.word()?;
        match self.end(word)? {
            Some(end) => self.graph[self.block].end = end,
            None => self.definition(word, &names)?,
        }
        self.line.last().map_or(Ok(()), |extra| Err(format!("unexpected `{extra}`")))
    }

    fn heading(&mut self) -> Parsed<()> {
        self.block = self.label()?;
        let names = if self.take("(") { self.until(")", Self::word)? } else { Vec::new() };
        for (index, name) in names.into_iter().enumerate() {
            let existing = self.graph[self.block].parameters.get(index).copied();
            let parameter = existing.unwrap_or_else(|| self.graph.add_parameter(self.block));
            self.values.insert(name, parameter);
        }
        self.expect(":")
    }

    fn end(&mut self, word: &str) -> Parsed<Option<Terminator>> {
        Ok(Some(match word {
            "unreachable" => Terminator::Unreachable,
            "jump" => Terminator::Jump(self.label()?, self.arguments()?),
            "branch" => {
                let (condition, then) = (self.value()?, self.label()?);
                let percent = if self.line.contains(&"%") { self.number("")? } else { 50 };
                self.take("%");
                let (otherwise, then_probability) = (self.label()?, percent as f32 / 100.0);
                Terminator::Branch { condition, then, otherwise, then_probability }
            }
            "return" => Terminator::Return(
                (0..self.line.len()).map(|_| self.value()).collect::<Parsed<_>>()?,
            ),
            "deoptimize" => {
                let (state, reason) = self.exit()?;
                Terminator::Deoptimize { state, reason }
            }
            _ => return Ok(None),
        }))
    }

    fn definition(&mut self, word: &str, names: &[&'a str]) -> Parsed<()> {
        let node = self.node(word, names.len() as u32)?;
        let is_call = matches!(node, Node::CallNative { .. } | Node::CallGuest { .. });
        let awaits_state = is_call && node.state().is_some();
        let value = match node.is_floating() {
            true => self.graph.intern(node),
            false => self.graph.append(self.block, node),
        };
        for (index, name) in (0..).zip(names) {
            let named = if is_call { self.graph.intern(Node::Result(value, index)) } else { value };
            self.values.insert(name, named);
        }
        if awaits_state {
            let state = self.state()?;
            self.graph.set_state(value, state);
        }
        Ok(())
    }

    fn node(&mut self, word: &str, results: u32) -> Parsed<Node> {
        let unset = State::new(0);
        Ok(match word {
            "select" => {
                let (condition, then) = (self.value()?, self.value()?);
                Node::Select { condition, then, otherwise: self.value()? }
            }
            "load" => Node::Load(self.place()?),
            "store" => {
                let (place, value) = (self.place()?, self.value()?);
                Node::Store { place, value, barrier: self.take("barrier") }
            }
            "exchange" => {
                let (place, expected, new) = (self.place()?, self.value()?, self.value()?);
                Node::Exchange { place, expected, new, barrier: self.take("barrier") }
            }
            "allocate" => Node::Allocate(Box::new(self.object()?)),
            "call" | "call_leaf" | "call_pure" => {
                let (effects, state) = match word {
                    "call_pure" => (Effects::Pure, None),
                    "call_leaf" => (Effects::Leaf, None),
                    _ => (Effects::Any, Some(unset)),
                };
                let name = self.word()?.to_owned().leak();
                let callee = Native { name, address: 0, results, effects };
                Node::CallNative { callee, arguments: self.arguments()?.into(), state }
            }
            "call_guest" => {
                let (function, arguments) = (self.value()?, self.arguments()?.into());
                Node::CallGuest { function, arguments, results, state: unset }
            }
            "guard" => {
                let (expected, condition) = (!self.take("!"), self.value()?);
                let (state, reason) = self.exit()?;
                Node::Guard { condition, expected, state, reason }
            }
            "poll" => {
                let state = self.state()?;
                Node::Poll { state, site: self.graph[state].point }
            }
            _ => match (named(unary_ops(), word), named(binary_ops(), word)) {
                (Some(op), _) => Node::Unary(op, self.value()?),
                (_, Some(op)) => Node::Binary(op, self.value()?, self.value()?),
                _ => {
                    let op = named(divide_ops(), word).ok_or(format!("no operation `{word}`"))?;
                    Node::Divide(op, self.value()?, self.value()?)
                }
            },
        })
    }

    fn exit(&mut self) -> Parsed<(State, Reason)> {
        let cause = if self.take("speculative") { Cause::Speculation } else { Cause::Uncommon };
        let state = self.state()?;
        Ok((state, Reason { site: self.graph[state].point, cause }))
    }

    fn state(&mut self) -> Parsed<State> {
        let name = self.word()?;
        if self.take("[") {
            let (point, values) = (self.states.len() as u32, self.until("]", Self::value)?);
            let mut data = StateData { point, values: values.into(), ..StateData::default() };
            while !self.line.is_empty() {
                let number = self.number("#")? as u32;
                self.expect("=")?;
                data.objects.push((number, self.object()?));
            }
            self.states.insert(name, self.graph.add_state(data));
        }
        self.states.get(name).copied().ok_or(format!("no state `{name}`"))
    }

    fn object(&mut self) -> Parsed<Object> {
        let (header, bytes) = (self.number("h")? as u64, self.number("")? as u32);
        let tail = self.take("and").then(|| self.value()).transpose()?;
        self.expect("{")?;
        let fields = self.until("}", |parser| {
            let (offset, width) = (parser.number("")? as i32, parser.width());
            parser.expect(":")?;
            Ok((offset, width, parser.value()?))
        })?;
        let table = self.take("shared").then(|| self.table()).transpose()?;
        Ok(Object { header, bytes, fields, tail, table })
    }

    fn table(&mut self) -> Parsed<Table> {
        let (address, key) = (self.pointer()?, (self.number("")? as i32, self.width()));
        Ok(Table { address, key, least: self.number("")? as i32, count: self.number("")? as u32 })
    }

    fn pointer(&mut self) -> Parsed<u64> {
        Ok((self.number("@")? as u64 + 1) * POINTER_SPACING)
    }

    fn place(&mut self) -> Parsed<Place> {
        let (base, offset, width) = (self.value()?, self.number("")? as i32, self.width());
        let special = [Alias::Immutable, Alias::Any, Alias::Volatile];
        let alias = match special.into_iter().find(|alias| self.take(&mnemonic(alias))) {
            Some(alias) => alias,
            None => Alias::Class(self.number("class")? as u32),
        };
        Ok(Place { base, offset, width, alias })
    }

    fn width(&mut self) -> Width {
        WIDTHS.into_iter().find(|width| self.take(&mnemonic(width))).unwrap_or(Width::Word)
    }

    fn arguments(&mut self) -> Parsed<Vec<Value>> {
        if self.take("(") { self.until(")", Self::value) } else { Ok(Vec::new()) }
    }

    fn value(&mut self) -> Parsed<Value> {
        let word = self.line.last().copied().unwrap_or_default();
        let node = if word.starts_with('@') {
            Node::Pointer(self.pointer()?)
        } else if word.starts_with('#') {
            let object = self.number("#")? as u32;
            let is_interior = self.line.last().is_some_and(|next| next.starts_with('+'));
            Node::Virtual { object, offset: if is_interior { self.number("")? as i32 } else { 0 } }
        } else if self.take("thread") {
            Node::Thread
        } else if word.starts_with(char::is_alphabetic) {
            self.line.pop();
            return self.values.get(word).copied().ok_or(format!("no value `{word}`"));
        } else {
            Node::Const(self.number("")? as u64)
        };
        Ok(self.graph.intern(node))
    }

    fn label(&mut self) -> Parsed<Block> {
        let name = self.word()?;
        Ok(*self.blocks.entry(name).or_insert_with(|| self.graph.add_block()))
    }

    fn number(&mut self, prefix: &str) -> Parsed<i64> {
        let word = self.word()?;
        let parse = |digits: &str| match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().map(|word| word as i64),
            None => digits.parse().ok(),
        };
        word.strip_prefix(prefix).and_then(parse).ok_or(format!("`{word}` is not {prefix}<number>"))
    }

    fn until<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        std::iter::from_fn(|| (!self.take(end)).then(|| item(self))).collect()
    }

    fn word(&mut self) -> Parsed<&'a str> {
        self.line.pop().ok_or("the line ends early".into())
    }

    fn take(&mut self, word: &str) -> bool {
        self.line.pop_if(|next| *next == word).is_some()
    }

    fn expect(&mut self, word: &str) -> Parsed<()> {
        self.take(word).then_some(()).ok_or(format!("expected `{word}`"))
    }
}

fn named<T: std::fmt::Debug>(ops: impl IntoIterator<Item = T>, name: &str) -> Option<T> {
    ops.into_iter().find(|op| mnemonic(op) == name)
}

fn unary_ops() -> impl Iterator<Item = UnaryOp> {
    use {FloatUnaryOp::*, UnaryOp::*};
    let rounding = [Neg, Abs, Sqrt, Floor, Ceil, Trunc, RoundTiesEven];
    let converting = [FromSigned, FromUnsigned, ToSigned, ToUnsigned, ToOtherPrecision];
    let floats = rounding.into_iter().chain(converting);
    (floats.flat_map(|op| PRECISIONS.map(|precision| Float(op, precision))))
        .chain([CountOnes, LeadingZeros, TrailingZeros, SwapBytes, Extend(Width::Word)])
        .chain(WIDTHS.map(Extend))
}

fn binary_ops() -> impl Iterator<Item = BinaryOp> {
    use {BinaryOp::*, FloatBinaryOp as F};
    let floats = [F::Add, F::Sub, F::Mul, F::Div, F::Eq, F::Lt, F::Le].into_iter();
    (floats.flat_map(|op| PRECISIONS.map(|precision| Float(op, precision))))
        .chain([Add, Sub, Mul, MulHighSigned, MulHighUnsigned, And, Or, Xor])
        .chain([Shl, ShrSigned, ShrUnsigned, AddOverflows, SubOverflows, MulOverflows])
        .chain([Eq, Ne, LtSigned, LeSigned, LtUnsigned, LeUnsigned])
}

fn divide_ops() -> [DivideOp; 4] {
    use DivideOp::*;
    [QuotientSigned, QuotientUnsigned, RemainderSigned, RemainderUnsigned]
}
