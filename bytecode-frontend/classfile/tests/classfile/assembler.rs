//! Writes class files, legal or not.
//!
//! Code is a list of words. A mnemonic or a number is one byte, `=7` is two and `==7` four. `a:`
//! sets a label, `>a` is a jump's distance to it in two bytes and `>>a` in four, and `@a` is its
//! offset. `#Cat` is a class constant, and `#Cat.age:I` a member, of an interface if it has `##`.
//! `'age` is a text constant.

use std::collections::HashMap;

use lagotto_classfile::{Access, ClassFile, MNEMONICS, Result};

use crate::world::{OBJECT, World};

#[derive(Clone)]
pub struct Class {
    pub version: u16,
    pub access: Access,
    pub name: &'static str,
    pub superclass: Option<&'static str>,
    pub interfaces: Vec<&'static str>,
    constants: Vec<Vec<u8>>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
    attributes: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub struct Method<'a> {
    pub access: Access,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub max_stack: u16,
    pub max_locals: u16,
    /// Empty for no `Code`.
    pub code: &'a str,
    /// The words of each entry.
    pub handlers: &'a [&'a str],
    /// The name and words of each attribute of the code.
    pub tables: &'a [(&'a str, &'a str)],
}

pub fn method<'a>(descriptor: &'a str, code: &'a str) -> Method<'a> {
    let (access, name) = (Access::STATIC, "test");
    Method {
        access,
        name,
        descriptor,
        max_stack: 6,
        max_locals: 6,
        code,
        handlers: &[],
        tables: &[],
    }
}

pub fn constructor(code: &str) -> Method<'_> {
    Method { access: Access::PUBLIC, name: "<init>", ..method("(I)V", code) }
}

impl Method<'_> {
    /// In a class of its own.
    pub fn verify(self, version: u16) -> Result<()> {
        Class::new(version).method(self).verify()
    }
}

impl Class {
    pub fn new(version: u16) -> Class {
        Class {
            version,
            access: Access::PUBLIC,
            name: "p/Test",
            superclass: Some("q/Base"),
            interfaces: Vec::new(),
            constants: Vec::new(),
            fields: Vec::new(),
            methods: Vec::new(),
            attributes: Vec::new(),
        }
    }

    pub fn interface(version: u16) -> Class {
        let access = Access::INTERFACE | Access::ABSTRACT;
        Class { access, superclass: Some(OBJECT), ..Class::new(version) }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Class)) -> Class {
        change(&mut self);
        self
    }

    /// Gives its index. A long or a double is not provided for.
    pub fn constant(&mut self, words: &str) -> u16 {
        let bytes = self.assemble(words, &HashMap::new());
        self.intern(bytes)
    }

    pub fn field(
        mut self,
        access: Access,
        name: &str,
        descriptor: &str,
        value: Option<u16>,
    ) -> Class {
        let value = value.map(|it| self.attribute_bytes("ConstantValue", &it.to_be_bytes()));
        let field = self.member(access, name, descriptor, value);
        self.fields.push(field);
        self
    }

    pub fn method(mut self, method: Method) -> Class {
        let code = (!method.code.is_empty()).then(|| self.code(method));
        let method = self.member(method.access, method.name, method.descriptor, code);
        self.methods.push(method);
        self
    }

    pub fn attribute(mut self, name: &str, words: &str) -> Class {
        let body = self.assemble(words, &HashMap::new());
        let attribute = self.attribute_bytes(name, &body);
        self.attributes.push(attribute);
        self
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let (this, superclass) =
            (self.class(self.name), self.superclass.map_or(0, |it| self.class(it)));
        let interfaces: Vec<_> =
            self.interfaces.clone().iter().map(|it| shorts([self.class(it)])).collect();
        [
            shorts([0xcafe, 0xbabe, 0, self.version, self.constants.len() as u16 + 1]),
            self.constants.concat(),
            shorts([self.access.bits(), this, superclass]),
            list(&interfaces),
            list(&self.fields),
            list(&self.methods),
            list(&self.attributes),
        ]
        .concat()
    }

    pub fn parse(self) -> ClassFile {
        ClassFile::parse(self.bytes().into()).unwrap()
    }

    pub fn check(self) -> Result<()> {
        self.parse().check_format()
    }

    pub fn verify(self) -> Result<()> {
        let class = self.parse();
        class.check_format()?;
        class.verify(&mut World::default())
    }

    fn intern(&mut self, constant: Vec<u8>) -> u16 {
        let known = self.constants.iter().position(|it| *it == constant);
        1 + known.unwrap_or_else(|| {
            self.constants.push(constant);
            self.constants.len() - 1
        }) as u16
    }

    fn text(&mut self, text: &str) -> u16 {
        self.intern([&[1][..], &shorts([text.len() as u16]), text.as_bytes()].concat())
    }

    fn class(&mut self, name: &str) -> u16 {
        self.constant(&format!("7 '{name}"))
    }

    fn reference(&mut self, word: &str) -> u16 {
        let Some((member, descriptor)) = word.split_once(':') else { return self.class(word) };
        let (class, name) = member.split_once('.').unwrap();
        let pair = self.constant(&format!("12 '{name} '{descriptor}"));
        match class.strip_prefix('#') {
            Some(interface) => self.constant(&format!("11 #{interface} ={pair}")),
            None if descriptor.starts_with('(') => self.constant(&format!("10 #{class} ={pair}")),
            None => self.constant(&format!("9 #{class} ={pair}")),
        }
    }

    fn member(
        &mut self,
        access: Access,
        name: &str,
        descriptor: &str,
        attribute: Option<Vec<u8>>,
    ) -> Vec<u8> {
        let head = shorts([access.bits(), self.text(name), self.text(descriptor)]);
        [head, list(attribute.as_slice())].concat()
    }

    fn attribute_bytes(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        [shorts([self.text(name)]), sized(body)].concat()
    }

    fn code(&mut self, method: Method) -> Vec<u8> {
        let (mut labels, mut offset) = (HashMap::new(), 0);
        for word in method.code.split_whitespace() {
            labels.extend(word.strip_suffix(':').map(|it| (it, offset as i32)));
            offset += self.assemble(word, &labels).len();
        }
        let code = self.assemble(method.code, &labels);
        let handlers: Vec<_> =
            method.handlers.iter().map(|it| self.assemble(it, &labels)).collect();
        let table = |&(name, words): &(&str, &str)| {
            let body = self.assemble(words, &labels);
            self.attribute_bytes(name, &body)
        };
        let tables: Vec<_> = method.tables.iter().map(table).collect();
        let limits = shorts([method.max_stack, method.max_locals]);
        self.attribute_bytes(
            "Code",
            &[limits, sized(&code), list(&handlers), list(&tables)].concat(),
        )
    }

    /// A label that is not yet known counts as 0.
    fn assemble(&mut self, words: &str, labels: &HashMap<&str, i32>) -> Vec<u8> {
        let (mut bytes, mut instruction) = (Vec::new(), 0);
        let label = |name: &str| labels.get(name).copied().unwrap_or(0);
        for word in words.split_whitespace().filter(|it| !it.ends_with(':')) {
            let (value, width) = match word.as_bytes() {
                [b'=', b'=', ..] => (word[2..].parse().unwrap(), 4),
                [b'=', ..] => (word[1..].parse().unwrap(), 2),
                [b'>', b'>', ..] => (label(&word[2..]) - instruction, 4),
                [b'>', ..] => (label(&word[1..]) - instruction, 2),
                [b'@', ..] => (label(&word[1..]), 2),
                [b'#', ..] => (self.reference(&word[1..]).into(), 2),
                [b'\'', ..] => (self.text(&word[1..]).into(), 2),
                [b'0'..=b'9', ..] => (word.parse().unwrap(), 1),
                _ => {
                    instruction = bytes.len() as i32;
                    (MNEMONICS.iter().position(|&it| it == word).expect(word) as i32, 1)
                }
            };
            bytes.extend(&value.to_be_bytes()[4 - width..]);
        }
        bytes
    }
}

fn shorts<const N: usize>(values: [u16; N]) -> Vec<u8> {
    values.map(u16::to_be_bytes).concat()
}

fn list(items: &[Vec<u8>]) -> Vec<u8> {
    [shorts([items.len() as u16]), items.concat()].concat()
}

fn sized(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}
