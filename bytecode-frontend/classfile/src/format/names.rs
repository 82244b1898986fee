//! The grammar of names and descriptors.

use std::fmt;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::descriptor::{MAX_ARGUMENT_SLOTS, MAX_DIMENSIONS};
use crate::{Kind, version};

/// What a text is used as.
#[derive(Clone, Copy)]
pub enum Role {
    ClassName,
    FieldName,
    MethodName,
    FieldDescriptor,
    MethodDescriptor,
}

impl Role {
    pub fn fits(self, text: &str, major_version: u16) -> bool {
        let grammar = Grammar { only_identifiers: major_version < version::JAVA_5 };
        match self {
            Role::ClassName if !text.starts_with('[') => grammar.is_class_name(text),
            Role::ClassName | Role::FieldDescriptor => grammar.after_type(text) == Some(""),
            Role::FieldName => grammar.is_name(text),
            Role::MethodName => {
                matches!(text, "<init>" | "<clinit>")
                    || grammar.is_name(text) && !text.contains(['<', '>'])
            }
            Role::MethodDescriptor => grammar
                .after_parameters(text)
                .is_some_and(|result| result == "V" || grammar.after_type(result) == Some("")),
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Role::ClassName => "class name",
            Role::FieldName => "field name",
            Role::MethodName => "method name",
            Role::FieldDescriptor => "field signature",
            Role::MethodDescriptor => "method signature",
        })
    }
}

#[derive(Clone, Copy)]
struct Grammar {
    /// Before Java 5, names had to be those of the Java language.
    only_identifiers: bool,
}

impl Grammar {
    fn is_name(self, text: &str) -> bool {
        self.is_class_name(text) && !text.contains('/')
    }

    fn is_class_name(self, text: &str) -> bool {
        if self.only_identifiers {
            let fits = |(at, it)| it == '/' || is_identifier_character(it, at == 0);
            return !text.is_empty() && !text.contains("//") && text.char_indices().all(fits);
        }
        let mut previous = b'/';
        for byte in text.bytes() {
            if matches!((previous, byte), (_, b'.' | b';' | b'[') | (b'/', b'/')) {
                return false;
            }
            previous = byte;
        }
        previous != b'/'
    }

    /// What follows the field descriptor that `text` starts with.
    fn after_type(self, text: &str) -> Option<&str> {
        let element = text.trim_start_matches('[');
        if text.len() - element.len() > MAX_DIMENSIONS {
            return None;
        }
        match Kind::of(element) {
            Kind::Void => None,
            Kind::Reference => {
                let (name, rest) = element.strip_prefix('L')?.split_once(';')?;
                self.is_class_name(name).then_some(rest)
            }
            _ => Some(&element[1..]),
        }
    }

    fn after_parameters(self, text: &str) -> Option<&str> {
        let (mut rest, mut slots) = (text.strip_prefix('(')?, 0);
        while !rest.starts_with(')') {
            slots += Kind::of(rest).slots();
            rest = self.after_type(rest)?;
        }
        (slots <= MAX_ARGUMENT_SLOTS).then(|| &rest[1..])
    }
}

fn is_identifier_character(character: char, is_first: bool) -> bool {
    use GeneralCategory::*;
    match character {
        'a'..='z' | 'A'..='Z' | '_' | '$' => true,
        '0'..='9' => !is_first,
        '\x01'..='\x7f' => false,
        _ => match character.general_category() {
            UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
            | LetterNumber | CurrencySymbol | ConnectorPunctuation => true,
            DecimalNumber | SpacingMark | NonspacingMark | Format | Control => !is_first,
            _ => false,
        },
    }
}
