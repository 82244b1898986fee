//! A record's `equals`, `hashCode` and `toString`, each as a static method.
//!
//! A component's own method is called right there, so each has a profile of its own.

use lagotto_classfile::{Access, Constant, Kind, MemberRef};

use super::writer::*;
use super::{Site, Target, concatenation};
use crate::heap::{NULL, boxes, strings};
use crate::value::Fallible;

const OBJECT: (&str, bool) = ("java/lang/Object", false);

const ZERO: u8 = 3;
const ONE: u8 = 4;
const PUSH_BYTE: u8 = 16;
const ADD: u8 = 96;
const MULTIPLY: u8 = 104;
const IF_ZERO: u8 = 153;
const IF_NOT_ZERO: u8 = 154;
const IF_INTS_DIFFER: u8 = 160;
const IF_SAME: u8 = 165;
const GOTO: u8 = 167;
const RETURN_INT: u8 = 172;
const INSTANCE_OF: u8 = 193;
const IF_NULL: u8 = 198;

/// The kind of a handle that reads a field.
const GETTER: u8 = 1;

struct Record<'a> {
    class: Writer,
    name: &'a str,
    components: Vec<MemberRef<'a>>,
}

pub(super) fn link(site: &Site) -> Option<Fallible<Target>> {
    let (pool, name) = (&site.host.file().pool, site.host.name());
    let [own, labels, ref getters @ ..] = *site.arguments else { return None };
    let &Constant::String(labels) = pool.get(labels) else { return None };
    let component = |&getter| match *pool.get(getter) {
        Constant::MethodHandle(GETTER, field) => pool.member(field).filter(|it| it.class == own),
        _ => None,
    };
    let components = getters.iter().map(component).collect::<Option<Vec<_>>>()?;
    let names: Vec<_> = components.iter().map(|it| it.name).collect();
    if pool.class_name(own)? != name || pool.utf16(labels)? != units(&names.join(";")) {
        return None;
    }

    let mut record = Record { class: Writer::default(), name, components };
    match (site.name, site.descriptor.strip_prefix(&format!("(L{name};"))?) {
        ("equals", "Ljava/lang/Object;)Z") => record.equals(),
        ("hashCode", ")I") => record.hash_code(),
        ("toString", ")Ljava/lang/String;") => {
            match site.host.mirror().call("getSimpleName", "", &[]) {
                Ok(simple) => record.text(&strings::text(simple.get())),
                Err(thrown) => return Some(Err(thrown)),
            }
        }
        _ => return None,
    }
    record.class.end_method(Access::STATIC, site.name, site.descriptor);
    let class = site.define(record.class.finish(&format!("{name}$$Record"), None));
    Some(class.map(|it| (it.methods()[0], NULL)))
}

fn units(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

impl Record<'_> {
    fn push_argument(&mut self, mut slot: u8) {
        self.class.load(Kind::Reference, &mut slot);
    }

    fn push_component(&mut self, slot: u8, component: MemberRef) {
        self.push_argument(slot);
        if slot > 0 {
            self.class.with_class(CHECK_CAST, self.name);
        }
        self.class.with_member(GET_FIELD, (self.name, false), component.name, component.descriptor);
    }

    /// Calls a static method of the box of a primitive component.
    fn call_box(&mut self, component: MemberRef, name: &str, arity: usize) {
        let holder = boxes::class_of(Kind::of(component.descriptor)).expect("it is primitive");
        let descriptor = format!("({})I", component.descriptor.repeat(arity));
        self.class.with_member(INVOKE_STATIC, (holder, false), name, &descriptor);
    }

    /// As the JDK does, it compares the last component first.
    fn equals(&mut self) {
        (0..2).for_each(|slot| self.push_argument(slot));
        let is_same = self.class.jump(IF_SAME);
        self.push_argument(1);
        self.class.with_class(INSTANCE_OF, self.name);
        let mut failures = vec![self.class.jump(IF_ZERO)];
        for component in self.components.clone().into_iter().rev() {
            (0..2).for_each(|slot| self.push_component(slot, component));
            match Kind::of(component.descriptor) {
                Kind::Reference => {
                    let is_same = self.class.jump(IF_SAME);
                    self.push_component(0, component);
                    failures.push(self.class.jump(IF_NULL));
                    (0..2).for_each(|slot| self.push_component(slot, component));
                    self.class.with_member(
                        INVOKE_VIRTUAL,
                        OBJECT,
                        "equals",
                        "(Ljava/lang/Object;)Z",
                    );
                    failures.push(self.class.jump(IF_ZERO));
                    self.class.land(is_same);
                }
                Kind::Long | Kind::Float | Kind::Double => {
                    self.call_box(component, "compare", 2);
                    failures.push(self.class.jump(IF_NOT_ZERO));
                }
                _ => failures.push(self.class.jump(IF_INTS_DIFFER)),
            }
        }
        self.class.land(is_same);
        self.class.code.extend([ONE, RETURN_INT]);
        failures.into_iter().for_each(|jump| self.class.land(jump));
        self.class.code.push(ZERO);
    }

    fn hash_code(&mut self) {
        self.class.code.push(ZERO);
        for component in self.components.clone() {
            self.class.code.extend([PUSH_BYTE, 31, MULTIPLY]);
            self.push_component(0, component);
            if Kind::of(component.descriptor) == Kind::Reference {
                self.class.code.push(DUP);
                let is_null = self.class.jump(IF_NULL);
                self.class.with_member(INVOKE_VIRTUAL, OBJECT, "hashCode", "()I");
                let is_done = self.class.jump(GOTO);
                self.class.land(is_null);
                self.class.code.extend([POP, ZERO]);
                self.class.land(is_done);
            } else {
                self.call_box(component, "hashCode", 1);
            }
            self.class.code.push(ADD);
        }
    }

    fn text(&mut self, simple_name: &str) {
        concatenation::begin(&mut self.class);
        let mut literal = format!("{simple_name}[");
        for component in self.components.clone() {
            concatenation::append_text(
                &mut self.class,
                &units(&format!("{literal}{}=", component.name)),
            );
            self.push_component(0, component);
            concatenation::append(&mut self.class, component.descriptor);
            literal = ", ".into();
        }
        concatenation::append_text(
            &mut self.class,
            &units(&format!("{}]", literal.trim_end_matches(", "))),
        );
        concatenation::end(&mut self.class);
    }
}
