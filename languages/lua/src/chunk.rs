//! Chunks: from source text, or from what `string.dump` wrote, to a closure.

use std::cell::RefCell;

use bumpalo::Bump;
use lagotto::{Array, Field, Gc, Opaque, Stage, Text, Thrown, Unit, charge_memory};

use crate::builder;
use crate::function::{Closure, Prototype};
use crate::state::State;
use crate::syntax;
use crate::value::Value::{self, Nil};

/// A dump is this, a byte that says whether it is stripped, three numbers (the function's ordinal
/// and the lengths of the next two), the chunk's name and its source.
const SIGNATURE: &[u8] = concat!("\x1bLuaT Lagotto ", env!("CARGO_PKG_VERSION"), "\0").as_bytes();

/// The longest name in messages.
const SHORT_NAME: usize = 59;

#[derive(Stage)]
pub struct Chunk {
    pub name: Gc<Text>,
    pub short_name: Gc<Text>,
    pub source: Gc<Text>,
    /// Whether it hides its lines and names.
    pub is_stripped: bool,
}

/// The functions that have been built, by their ordinals.
pub type Functions<'s> = RefCell<Vec<&'s syntax::Function<'s>>>;

self_cell::self_cell! {
    pub struct Parsed {
        owner: Bump,
        #[not_covariant]
        dependent: Functions,
    }
}

/// A chunk's syntax tree, which is kept for building copies of its functions.
pub type Syntax = Opaque<Parsed>;

/// A closure or a prototype, or the message that says why there is none.
pub type Loaded<T = Closure> = Result<Result<Gc<T>, Vec<u8>>, Thrown>;

fn shorten(name: &[u8]) -> Vec<u8> {
    match name {
        [b'=', rest @ ..] => rest[..rest.len().min(SHORT_NAME)].into(),
        [b'@', path @ ..] if path.len() <= SHORT_NAME => path.into(),
        [b'@', path @ ..] => [b"...", &path[path.len() - (SHORT_NAME - 3)..]].concat(),
        _ => {
            let room = SHORT_NAME - r#"[string "..."]"#.len();
            let line = name.split(|&byte| byte == b'\n').next().unwrap_or_default();
            let dots: &[u8] =
                if line.len() == name.len() && line.len() < room { b"" } else { b"..." };
            [b"[string \"", &line[..line.len().min(room)], dots, b"\"]"].concat()
        }
    }
}

/// Drops a byte-order mark, and the text of a first line that starts with `#`.
pub fn without_preamble(file: &[u8]) -> &[u8] {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let [b'#', ..] = file else { return file };
    let rest = &file[memchr::memchr(b'\n', file).unwrap_or(file.len())..];
    if rest.starts_with(b"\n\x1b") { &rest[1..] } else { rest }
}

impl Prototype {
    pub fn dump(&self, is_stripped: bool) -> Result<Gc<Text>, Thrown> {
        let Chunk { name, source, .. } = &*self.chunk;
        let is_stripped = is_stripped || self.chunk.is_stripped;
        let name = if is_stripped { b"=?" } else { name.bytes() };
        let (flag, source) = (&[is_stripped.into()], source.bytes());
        let numbers = [self.ordinal, name.len(), source.len()].map(|it| (it as u32).to_le_bytes());
        Text::join(&[SIGNATURE, flag, numbers.as_flattened(), name, source])
    }

    /// A closure with variables of its own, of which all but the first are nil.
    fn close(this: Gc<Prototype>, first: Value) -> Result<Gc<Closure>, Thrown> {
        let upvalues = Array::new(this.upvalues.len(), Gc::new(Field::new(Nil)))?;
        for (index, upvalue) in upvalues.elements().iter().enumerate() {
            upvalue.set(this.upvalues[index].instantiate(if index == 0 { first } else { Nil }));
        }
        Ok(Gc::new(Closure { function: this.function, upvalues, prototype: Some(this) }))
    }

    fn find(this: Gc<Prototype>, ordinal: usize) -> Option<Gc<Prototype>> {
        if this.ordinal == ordinal {
            return Some(this);
        }
        Prototype::find(*this.children.iter().rfind(|it| it.ordinal <= ordinal)?, ordinal)
    }
}

impl State {
    /// Loads with the globals for an environment.
    pub fn load_source(&self, source: &[u8], name: &str, mode: &[u8]) -> Loaded {
        self.load(Text::new(source)?, Text::new(name)?, mode, Value::Table(self.globals))
    }

    /// `mode` has a `t` to allow text and a `b` to allow dumps. The first upvalue is `globals`.
    pub fn load(&self, source: Gc<Text>, name: Gc<Text>, mode: &[u8], globals: Value) -> Loaded {
        let is_dump = source.bytes().starts_with(&SIGNATURE[..1]);
        let kind = if is_dump { "binary" } else { "text" };
        if !mode.contains(&kind.as_bytes()[0]) {
            let mode = String::from_utf8_lossy(mode);
            return Ok(Err(format!("attempt to load a {kind} chunk (mode is '{mode}')").into()));
        }
        let prototype = match is_dump {
            true => self.undump(source.bytes(), name.bytes())?,
            false => self.compile(source, name, false)?,
        };
        prototype.map_or_else(|why| Ok(Err(why)), |it| Prototype::close(it, globals).map(Ok))
    }

    fn compile(&self, source: Gc<Text>, name: Gc<Text>, is_stripped: bool) -> Loaded<Prototype> {
        let short_name = Text::new(shorten(name.bytes()))?;
        let parsed = Parsed::try_new(Bump::new(), |bump| {
            syntax::parse(bump, bump.alloc_slice_copy(source.bytes())).map(|it| vec![it].into())
        });
        let syntax = match parsed {
            Ok(parsed) => Gc::new(Opaque(parsed)),
            Err(error) => {
                let line = format!(":{}: ", error.line);
                return Ok(Err([short_name.bytes(), line.as_bytes(), &error.message].concat()));
            }
        };
        charge_memory(syntax, syntax.0.borrow_owner().allocated_bytes());
        let chunk = Gc::new(Chunk { name, short_name, source, is_stripped });
        Unit::build(|arena| builder::main(arena, chunk, syntax)).map(Ok)
    }

    fn undump(&self, dump: &[u8], name: &[u8]) -> Loaded<Prototype> {
        let refusal = |why: &str| {
            let name = match name {
                [b'@' | b'=', rest @ ..] => rest,
                [0x1b, ..] => b"binary string",
                _ => name,
            };
            Ok(Err([name, format!(": bad binary format ({why})").as_bytes()].concat()))
        };
        if dump.iter().zip(SIGNATURE).any(|(a, b)| a != b) {
            return refusal("not written by this version of Lagotto");
        }
        let parts = || {
            let (&is_stripped, rest) = dump.strip_prefix(SIGNATURE)?.split_first()?;
            let (numbers, rest) = rest.split_first_chunk::<12>()?;
            let number = |index: usize| u32::from_le_bytes(numbers.as_chunks().0[index]) as usize;
            let (name, rest) = rest.split_at_checked(number(1))?;
            Some((is_stripped != 0, number(0), name, rest.get(..number(2))?))
        };
        let Some((is_stripped, ordinal, name, source)) = parts() else {
            return refusal("truncated chunk");
        };
        match self.compile(Text::new(source)?, Text::new(name)?, is_stripped)? {
            Ok(main) if let Some(prototype) = Prototype::find(main, ordinal) => Ok(Ok(prototype)),
            _ => refusal("corrupted chunk"),
        }
    }
}
