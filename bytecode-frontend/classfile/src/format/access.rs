//! Which access flags go together.

use super::{Checker, require};
use crate::version::*;
use crate::{Access, Result};

const VISIBILITY: Access = Access::PUBLIC.union(Access::PROTECTED).union(Access::PRIVATE);

impl Checker<'_> {
    pub(super) fn class_access(&self, access: Access) -> Result<()> {
        let is_module = access.intersects(self.since(JAVA_9, Access::MODULE));
        require!(!is_module, "Not a class because access_flag ACC_MODULE is set");
        let is_legal = if access.contains(Access::INTERFACE) {
            let forbidden = Access::FINAL | self.since(JAVA_5, Access::SUPER | Access::ENUM);
            access.contains(Access::ABSTRACT) && !access.intersects(forbidden)
        } else {
            !access.contains(Access::ABSTRACT | Access::FINAL)
                && !access.intersects(self.since(JAVA_5, Access::ANNOTATION))
        };
        require!(is_legal, "Illegal class modifiers 0x{:X}", access.bits());
        Ok(())
    }

    pub(super) fn field_access(&self, access: Access) -> Result<()> {
        let suits_class = !self.is_interface()
            || access.contains(Access::PUBLIC | Access::STATIC | Access::FINAL)
                && !access.intersects(Access::TRANSIENT | self.since(JAVA_5, Access::ENUM));
        let is_coherent =
            has_one_visibility(access) && !access.contains(Access::FINAL | Access::VOLATILE);
        require!(suits_class && is_coherent, "Illegal field modifiers 0x{:X}", access.bits());
        Ok(())
    }

    pub(super) fn method_access(&self, name: &str, access: Access) -> Result<()> {
        if name == "<clinit>" {
            require!(access.contains(Access::STATIC), "Method <clinit> is not static");
            return Ok(());
        }
        let (is_interface, is_constructor) = (self.is_interface(), name == "<init>");
        require!(!(is_interface && is_constructor), "Interface cannot have a method named <init>");
        let (mut required, mut forbidden) = (Access::empty(), Access::empty());
        if is_constructor {
            forbidden |= Access::STATIC | Access::FINAL | Access::SYNCHRONIZED | Access::NATIVE;
            forbidden |= Access::ABSTRACT | self.since(JAVA_5, Access::BRIDGE);
        }
        if access.contains(Access::ABSTRACT) {
            forbidden |= Access::PRIVATE | Access::STATIC | Access::FINAL | Access::NATIVE;
            forbidden |= self.since(JAVA_5, Access::SYNCHRONIZED | Access::STRICT)
                - self.since(JAVA_17, Access::STRICT);
        }
        if is_interface && self.version < JAVA_8 {
            required = Access::PUBLIC | Access::ABSTRACT;
        } else if is_interface {
            required =
                if access.contains(Access::PRIVATE) { Access::PRIVATE } else { Access::PUBLIC };
            forbidden |= Access::FINAL | Access::SYNCHRONIZED | Access::NATIVE;
        }
        // HotSpot does not count the visibilities of an interface's methods before Java 5.
        let is_exempt = is_interface && self.version < JAVA_5;
        require!(
            (is_exempt || has_one_visibility(access))
                && access.contains(required)
                && !access.intersects(forbidden),
            "Method {name} has illegal modifiers 0x{:X}",
            access.bits()
        );
        Ok(())
    }

    /// The flags, or none in a class file that is older than `version`.
    fn since(&self, version: u16, flags: Access) -> Access {
        if self.version >= version { flags } else { Access::empty() }
    }
}

/// No flag at all means the package.
fn has_one_visibility(access: Access) -> bool {
    (access & VISIBILITY).bits().count_ones() <= 1
}
