//! The messages of JEP 358, which say what failed and what was null. Programs print them, so they
//! follow HotSpot to the letter.

mod origins;

use self::origins::Origins;
use crate::Instruction::{self, *};
use crate::{Access, ClassFile, Code, Index, Kind, Member, descriptor};

/// How many links of a chain such as `a.b[0].c` are shown.
const MAX_LINKS: u8 = 5;
/// Indices nest without using up links, and one may be shared by many arrays.
const MAX_EXPRESSIONS: u16 = 256;
const SIPUSH: u8 = 17;

impl ClassFile {
    /// The message for a `NullPointerException` that the instruction at `offset` throws. `None` if
    /// it throws none by itself, as where a program makes the exception with `new`.
    pub fn null_pointer_message(&self, method: &Member, offset: u16) -> Option<String> {
        let code = self.code_of(method).ok()??;
        let instructions = code.instructions().ok()?;
        let failed = instructions.binary_search_by_key(&offset, |it| it.0).ok()?;
        let (action, depth) = self.failed_action(&instructions[failed].1)?;
        let origins = Origins::trace(&self.pool, &code, &instructions, failed);
        let is_call = |origin: usize| matches!(instructions[origin].1, Invoke(..));
        let subject = if origins.of(failed, depth).is_some_and(is_call) {
            "the return value of "
        } else {
            ""
        };
        let mut speller = Speller {
            class: self,
            method,
            code: &code,
            instructions: &instructions,
            origins: &origins,
            expressions_left: MAX_EXPRESSIONS,
        };
        Some(match speller.operand(failed, depth, MAX_LINKS) {
            Some(cause) => format!("Cannot {action} because {subject}\"{cause}\" is null"),
            None => format!("Cannot {action}"),
        })
    }

    /// What the instruction could not do, and how many slots lay above the null.
    fn failed_action(&self, instruction: &Instruction) -> Option<(String, usize)> {
        let element = |kind: Kind| if kind == Kind::Byte { "byte/boolean" } else { kind.name() };
        Some(match *instruction {
            LoadElement(kind) => (format!("load from {} array", element(kind)), 1),
            StoreElement(kind) => (format!("store to {} array", element(kind)), 1 + kind.slots()),
            ArrayLength => ("read the array length".into(), 0),
            Throw => ("throw exception".into(), 0),
            MonitorEnter => ("enter synchronized block".into(), 0),
            MonitorExit => ("exit synchronized block".into(), 0),
            GetField(index) => (format!("read field \"{}\"", self.pool.member(index)?.name), 0),
            PutField(index) => {
                let field = self.pool.member(index)?;
                (format!("assign field \"{}\"", field.name), Kind::of(field.descriptor).slots())
            }
            Invoke(invocation, index) if invocation.has_receiver() => {
                let callee = self.pool.member(index).filter(|it| it.name != "<init>")?;
                let depth = descriptor::parameter_slots(callee.descriptor);
                (format!("invoke \"{}\"", self.spell_method(index)?), depth)
            }
            _ => return None,
        })
    }

    fn spell_member(&self, index: Index) -> Option<String> {
        let member = self.pool.member(index)?;
        let class = match self.pool.class_name(member.class)? {
            crate::OBJECT => "Object",
            "java/lang/String" => "String",
            other => other,
        };
        Some(format!("{}.{}", class.replace('/', "."), member.name))
    }

    fn spell_method(&self, index: Index) -> Option<String> {
        // Here the start of a name is enough, so `StringBuffer` loses its package too.
        let shorten = |name: String| match name.strip_prefix("java.lang.") {
            Some(rest) if rest.starts_with("Object") || rest.starts_with("String") => rest.into(),
            _ => name,
        };
        let parameters = descriptor::parameters(self.pool.member(index)?.descriptor);
        let parameters: Vec<_> = parameters.map(descriptor::spelled).map(shorten).collect();
        Some(format!("{}({})", self.spell_member(index)?, parameters.join(", ")))
    }
}

/// Turns operands back into the source code that computed them.
struct Speller<'a> {
    class: &'a ClassFile,
    method: &'a Member,
    code: &'a Code<'a>,
    instructions: &'a [(u16, Instruction)],
    origins: &'a Origins,
    expressions_left: u16,
}

impl Speller<'_> {
    /// The operand that lies `depth` slots down when the instruction with the index `user` runs.
    fn operand(&mut self, user: usize, depth: usize, links: u8) -> Option<String> {
        let fewer_links = links.checked_sub(1)?;
        self.expressions_left = self.expressions_left.checked_sub(1)?;
        let origin = self.origins.of(user, depth)?;
        let (offset, ref instruction) = self.instructions[origin];
        match *instruction {
            PushNull => Some("null".into()),
            // HotSpot reads this operand without its sign.
            PushInt(value) if self.code.bytes[usize::from(offset)] == SIPUSH => {
                Some((value as u16).to_string())
            }
            PushInt(value) => Some(value.to_string()),
            Load(Kind::Int | Kind::Reference, slot) => {
                let declared = self.declared_name(slot, offset);
                Some(declared.unwrap_or_else(|| self.invented_name(slot, user)))
            }
            LoadElement(Kind::Int | Kind::Reference) => {
                let array = self.operand(origin, 1, fewer_links).unwrap_or("<array>".into());
                let index = self.operand(origin, 0, links).unwrap_or("...".into());
                Some(format!("{array}[{index}]"))
            }
            GetStatic(index) => self.class.spell_member(index),
            GetField(index) => {
                let object = self.operand(origin, 0, fewer_links).map(|it| it + ".");
                Some(object.unwrap_or_default() + self.class.pool.member(index)?.name)
            }
            Invoke(_, index) => self.class.spell_method(index),
            _ => None,
        }
    }

    fn declared_name(&self, slot: u16, offset: u16) -> Option<String> {
        let mut variables = self.code.attributes.local_variables();
        let found = variables.find(|it| it.slot == slot && it.scope().contains(&offset.into()))?;
        self.class.pool.text(found.name).map(String::from)
    }

    fn invented_name(&self, slot: u16, user: usize) -> String {
        if !self.origins.may_be_written(user, slot) {
            let mut end = usize::from(!self.method.access.contains(Access::STATIC));
            if usize::from(slot) < end {
                return "this".into();
            }
            let parameters = descriptor::parameters(self.class.descriptor_of(self.method));
            for (number, parameter) in (1..).zip(parameters) {
                end += Kind::of(parameter).slots();
                if usize::from(slot) < end {
                    return format!("<parameter{number}>");
                }
            }
        }
        format!("<local{slot}>")
    }
}
