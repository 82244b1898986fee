//! Where code lives, and that it is given back.

use lagotto_codegen::Backend;
use lagotto_ir::BinaryOp;
use lagotto_ir::machine::{MachineCode, Request, Status};

use crate::support::{Builder, HOOKS};

static STATUS: Status = Status { leave: std::sync::atomic::AtomicU32::new(0) };

fn compile(backend: &Backend, operations: u64) -> Box<dyn MachineCode> {
    let (mut b, x) = Builder::new(1, 1);
    let result = (0..operations).fold(x[0], |value, i| b.op_with(BinaryOp::Xor, value, i << 20));
    b.give(&[result]);
    let request = Request {
        name: "test",
        status: &STATUS,
        function: None,
        cards: 0,
        stress: false,
        disassemble: false,
    };
    backend.compile(&b, request).unwrap()
}

/// The permissions and the inode of each mapping of code, with its addresses.
fn mappings() -> Vec<(std::ops::Range<usize>, String, String)> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let parse = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (start, end) = fields[0].split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
        (start..end, fields[1].to_owned(), fields[4].to_owned())
    };
    maps.lines().filter(|line| line.contains("/dev/zero (deleted)")).map(parse).collect()
}

#[test]
fn code_is_packed_and_freed_neighbours_make_room_for_larger_code() {
    let backend = Backend::new(HOOKS).unwrap();
    let mut small: Vec<_> = (0..50).map(|_| compile(&backend, 1)).collect();
    let (first, last) = (small[0].addresses(), small.pop().unwrap());
    assert!(last.addresses().end - first.start <= 50 * 64);
    drop(small);
    let large = compile(&backend, 100);
    assert!(large.addresses().len() > 256);
    assert_eq!(large.addresses().start, first.start);
}

#[test]
fn code_is_not_writable_and_is_unmapped_with_its_last_owner() {
    let backend = Backend::new(HOOKS).unwrap();
    let code = compile(&backend, 1);
    let entry = code.addresses().start;
    drop(backend);
    let (_, permissions, inode) = mappings().into_iter().find(|m| m.0.contains(&entry)).unwrap();
    assert_eq!(permissions, "r-xs");
    drop(code);
    assert!(mappings().iter().all(|mapping| mapping.2 != inode));
}

#[test]
fn threads_compile_at_once_into_memory_of_their_own() {
    let backend = Backend::new(HOOKS).unwrap();
    let mut all: Vec<_> = std::thread::scope(|scope| {
        let work = || (0..30).map(|size| compile(&backend, size)).collect::<Vec<_>>();
        let threads = [(); 4].map(|()| scope.spawn(work));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    all.sort_by_key(|code| code.addresses().start);
    assert!(all.is_sorted_by(|a, b| a.addresses().end <= b.addresses().start));
}
