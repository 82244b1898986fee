//! A class as text, in the manner of `javap -c -p`. Nothing here assumes that it has been checked.

mod code;
mod constants;
mod mnemonics;

use std::fmt::Display;

pub use self::mnemonics::MNEMONICS;
use crate::{Access, ClassFile, Index, Member, OBJECT, Result, descriptor};

const MODIFIERS: [(Access, &str); 6] = [
    (Access::PUBLIC, "public "),
    (Access::PROTECTED, "protected "),
    (Access::PRIVATE, "private "),
    (Access::ABSTRACT, "abstract "),
    (Access::STATIC, "static "),
    (Access::FINAL, "final "),
];
const FIELD_MODIFIERS: [(Access, &str); 2] =
    [(Access::TRANSIENT, "transient "), (Access::VOLATILE, "volatile ")];
const METHOD_MODIFIERS: [(Access, &str); 3] = [
    (Access::SYNCHRONIZED, "synchronized "),
    (Access::NATIVE, "native "),
    (Access::STRICT, "strictfp "),
];

impl ClassFile {
    /// Its members with their instructions. Fails only if some code cannot be decoded.
    pub fn listing(&self) -> Result<String> {
        let mut listing = Listing { class: self, text: String::new() };
        listing.header();
        self.fields.iter().for_each(|it| listing.field(it));
        for (index, method) in self.methods.iter().enumerate() {
            if index > 0 || !self.fields.is_empty() {
                listing.line("");
            }
            listing.method(method)?;
        }
        listing.bootstrap_methods();
        listing.line("}");
        Ok(listing.text)
    }
}

struct Listing<'a> {
    class: &'a ClassFile,
    text: String,
}

impl Listing<'_> {
    /// All text goes through here, so that no name can forge a line or steer a terminal.
    fn line(&mut self, line: impl Display) {
        for character in line.to_string().chars() {
            match character {
                '\\' | '"' | '\'' => self.text.push(character),
                _ => self.text.extend(character.escape_debug()),
            }
        }
        self.text.push('\n');
    }

    fn header(&mut self) {
        let class = self.class;
        if let Some(source) = class.attributes().text("SourceFile") {
            self.line(format_args!("Compiled from {source:?}"));
        }
        self.line(format_args!("Version {}.{}", class.major_version, class.minor_version));
        let (access, kind, relation) = if class.access.contains(Access::INTERFACE) {
            (class.access - Access::ABSTRACT, "interface", "extends")
        } else {
            (class.access, "class", "implements")
        };
        let name = class.name().replace('/', ".");
        let superclass =
            class.superclass_name().filter(|&it| it != OBJECT).map(|_| class.superclass);
        let superclass = self.clause("extends", superclass.as_slice());
        let interfaces = self.clause(relation, &class.interfaces);
        self.line(format_args!(
            "{}{kind} {name}{superclass}{interfaces} {{",
            modifiers(access, &[])
        ));
    }

    fn field(&mut self, field: &Member) {
        let class = self.class;
        let modifiers = modifiers(field.access, &FIELD_MODIFIERS);
        let (name, kind) = (class.name_of(field), descriptor::spelled(class.descriptor_of(field)));
        let value = class.attributes_of(field).index("ConstantValue");
        let value = value.map(|it| format!(" = {}", constants::describe(&class.pool, it).1));
        self.line(format_args!("  {modifiers}{kind} {name}{};", value.unwrap_or_default()));
    }

    fn method(&mut self, method: &Member) -> Result<()> {
        let class = self.class;
        let signature = class.descriptor_of(method);
        let parameters: Vec<_> =
            descriptor::parameters(signature).map(descriptor::spelled).collect();
        let parameters = parameters.join(", ");
        let head = match class.name_of(method) {
            "<clinit>" => "{}".into(),
            "<init>" => format!("{}({parameters})", class.name().replace('/', ".")),
            name => format!(
                "{} {name}({parameters})",
                descriptor::spelled(descriptor::result(signature))
            ),
        };
        let thrown = class.attributes_of(method).indices("Exceptions").unwrap_or_default();
        let thrown = self.clause("throws", &thrown);
        self.line(format_args!("  {}{head}{thrown};", modifiers(method.access, &METHOD_MODIFIERS)));
        class.code_of(method)?.map_or(Ok(()), |code| self.code(&code))
    }

    fn bootstrap_methods(&mut self) {
        let class = self.class;
        for (number, method) in class.attributes().bootstrap_methods().iter().enumerate() {
            if number == 0 {
                self.line("");
                self.line("  Bootstrap methods:");
            }
            self.line(format_args!(
                "{number:>8}: {}",
                constants::describe(&class.pool, method.handle).1
            ));
            for &argument in &method.arguments {
                self.line(format_args!("{:12}{}", "", constants::labelled(&class.pool, argument)));
            }
        }
    }

    /// Such as ` throws A, B`, or nothing if there are no classes.
    fn clause(&self, keyword: &str, classes: &[Index]) -> String {
        let name = |&index| self.class.pool.class_name(index).unwrap_or("?").replace('/', ".");
        let names: Vec<_> = classes.iter().map(name).collect();
        if names.is_empty() { String::new() } else { format!(" {keyword} {}", names.join(", ")) }
    }
}

fn modifiers(access: Access, special: &[(Access, &str)]) -> String {
    MODIFIERS.iter().chain(special).filter(|it| access.contains(it.0)).map(|it| it.1).collect()
}
