//! The classes around the one under test, which is `p/Test` and extends `q/Base`.

use lagotto_classfile::{Hierarchy, Loaded};

pub const OBJECT: &str = "java/lang/Object";

/// It keeps the names that it was asked to load.
#[derive(Default)]
pub struct World(pub Vec<String>);

impl Hierarchy for World {
    fn load(&mut self, name: &str) -> Option<Loaded> {
        self.0.push(name.into());
        let superclasses: &[&str] = match name {
            OBJECT => &[],
            "Absent" => return None,
            "Cat" | "Dog" => &["Animal", OBJECT],
            "Oops" => &["java/lang/Throwable", OBJECT],
            _ => &[OBJECT],
        };
        let superclasses = superclasses.iter().map(|&it| it.into()).collect();
        Some(Loaded { is_interface: name == "Pet", superclasses })
    }

    fn is_protected_elsewhere(&mut self, _holder: &str, name: &str, descriptor: &str) -> bool {
        matches!((name, descriptor), ("guarded" | "clone", _) | ("<init>", "(Z)V"))
    }
}
