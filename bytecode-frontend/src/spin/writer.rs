//! Writes a small class, whose methods jump only forwards.

use lagotto_classfile::{Access, Kind, descriptor};

pub const GET_FIELD: u8 = 180;
pub const PUT_FIELD: u8 = 181;
pub const INVOKE_VIRTUAL: u8 = 182;
pub const INVOKE_SPECIAL: u8 = 183;
pub const INVOKE_STATIC: u8 = 184;
pub const INVOKE_INTERFACE: u8 = 185;
pub const NEW: u8 = 187;
pub const CHECK_CAST: u8 = 192;
pub const DUP: u8 = 89;
pub const POP: u8 = 87;

const VERSION: u16 = 55;

/// The last version whose jumps need no stack maps.
const VERSION_WITH_JUMPS: u16 = 49;

/// More than any method here needs, of stack entries and of variables.
const SLOTS: u16 = 520;

#[derive(Default)]
pub struct Writer {
    pool: Vec<u8>,
    constants: u16,
    has_jumps: bool,
    /// The fields and the methods, each with their count.
    members: [(u16, Vec<u8>); 2],
    /// Of the method that is being written.
    pub code: Vec<u8>,
}

fn put(bytes: &mut Vec<u8>, numbers: &[u16]) {
    bytes.extend(numbers.iter().flat_map(|it| it.to_be_bytes()));
}

/// How far along its family the opcode for this kind is.
fn variant(kind: Kind) -> u8 {
    [Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Void]
        .iter()
        .position(|&it| it == kind)
        .map_or(0, |it| it as u8 + 1)
}

impl Writer {
    fn constant(&mut self, tag: u8, parts: &[u16]) -> u16 {
        self.pool.push(tag);
        put(&mut self.pool, parts);
        self.constants += 1;
        self.constants
    }

    fn units(&mut self, units: &[u16]) -> u16 {
        let bytes = lagotto_classfile::modified_utf8(units);
        let index = self.constant(1, &[bytes.len() as u16]);
        self.pool.extend(bytes);
        index
    }

    fn text(&mut self, text: &str) -> u16 {
        self.units(&text.encode_utf16().collect::<Vec<_>>())
    }

    fn class(&mut self, name: &str) -> u16 {
        let name = self.text(name);
        self.constant(7, &[name])
    }

    fn with_index(&mut self, opcode: u8, index: u16) {
        self.code.push(opcode);
        put(&mut self.code, &[index]);
    }

    /// Gives the jump's place, for [`Writer::land`].
    pub fn jump(&mut self, opcode: u8) -> usize {
        self.has_jumps = true;
        self.with_index(opcode, 0);
        self.code.len() - 3
    }

    /// Makes a jump lead here.
    pub fn land(&mut self, jump: usize) {
        let distance = (self.code.len() - jump) as u16;
        self.code[jump + 1..jump + 3].copy_from_slice(&distance.to_be_bytes());
    }

    pub fn push_string(&mut self, units: &[u16]) {
        let text = self.units(units);
        let string = self.constant(8, &[text]);
        self.with_index(19, string);
    }

    /// Pushes the variable at `slot`, and moves that past it.
    pub fn load(&mut self, kind: Kind, slot: &mut u8) {
        self.code.extend([21 + variant(kind), *slot]);
        *slot += kind.slots() as u8;
    }

    pub fn with_class(&mut self, opcode: u8, class: &str) {
        let class = self.class(class);
        self.with_index(opcode, class);
    }

    /// An instruction on a field or a method of a class, or else of an interface.
    pub fn with_member(
        &mut self,
        opcode: u8,
        (class, is_interface): (&str, bool),
        name: &str,
        ty: &str,
    ) {
        let pair = [self.text(name), self.text(ty)];
        let parts = [self.class(class), self.constant(12, &pair)];
        let member = self
            .constant(if ty.starts_with('(') { 10 + u8::from(is_interface) } else { 9 }, &parts);
        self.with_index(opcode, member);
        if opcode == INVOKE_INTERFACE {
            self.code.extend([
                1 + descriptor::parameters(ty).map(|it| Kind::of(it).slots() as u8).sum::<u8>(),
                0,
            ]);
        }
    }

    pub fn field(&mut self, name: &str, ty: &str) {
        let head = [(Access::PRIVATE | Access::FINAL).bits(), self.text(name), self.text(ty), 0];
        self.members[0].0 += 1;
        put(&mut self.members[0].1, &head);
    }

    /// Makes a method of the code so far, which returns what it has left on the stack.
    pub fn end_method(&mut self, access: Access, name: &str, ty: &str) {
        self.code.push(172 + variant(Kind::of(descriptor::result(ty))));
        let length = self.code.len() as u16;
        let head = [
            access.bits(),
            self.text(name),
            self.text(ty),
            1,
            self.text("Code"),
            0,
            12 + length,
            SLOTS,
            SLOTS,
            0,
            length,
        ];
        let (count, bytes) = &mut self.members[1];
        *count += 1;
        put(bytes, &head);
        bytes.append(&mut self.code);
        put(bytes, &[0, 0]);
    }

    pub fn finish(mut self, name: &str, interface: Option<&str>) -> Vec<u8> {
        let access = Access::FINAL | Access::SUPER | Access::SYNTHETIC;
        let head = [
            access.bits(),
            self.class(name),
            self.class("java/lang/Object"),
            interface.is_some().into(),
        ];
        let interface = interface.map(|it| self.class(it));
        let mut bytes = Vec::new();
        let version = if self.has_jumps { VERSION_WITH_JUMPS } else { VERSION };
        put(&mut bytes, &[0xcafe, 0xbabe, 0, version, self.constants + 1]);
        bytes.extend(self.pool);
        put(&mut bytes, &head);
        put(&mut bytes, interface.as_slice());
        for (count, members) in self.members {
            put(&mut bytes, &[count]);
            bytes.extend(members);
        }
        put(&mut bytes, &[0]);
        bytes
    }
}
