//! All the assembly: the way in from Rust, the way back after a panic, and the note that a stack
//! walk starts from.
//!
//! [`enter`] saves every callee-saved register, so [`escape`] needs nothing from the frames that
//! it abandons.

use std::arch::naked_asm;
use std::mem::offset_of;

use lagotto_ir::machine::Link;

use crate::bridge::{self, Panic};

pub const BREAKPOINT: u8 = 0xcc;

/// Calls `adapter(entry, function, words)` with `thread` in the pinned register, and gives null,
/// or what [`escape`] was given.
///
/// # Safety
///
/// `link` is the thread's, and the adapter has the signature of the code at `entry`.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    entry: usize,
    function: usize,
    words: *mut u64,
    adapter: usize,
    thread: usize,
    link: &Link,
) -> *mut Panic {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "push rbx",
        "push r12",
        "push r13",
        "push r14",
        "push r15",
        "push 0",
        "mov r15, r8",
        "mov [r9 + {entry_frame}], rbp",
        "call rcx",
        // The adapter has preserved the others.
        "mov r15, [rsp + 8]",
        "add rsp, 48",
        "xor eax, eax",
        "pop rbp",
        "ret",
        entry_frame = const offset_of!(Link, entry_frame),
    )
}

/// Returns `panic` from the [`enter`] whose frame is `entry_frame`.
///
/// # Safety
///
/// That call is running on this stack, and no frame beneath it has anything to drop.
#[unsafe(naked)]
pub unsafe extern "C" fn escape(entry_frame: usize, panic: *mut Panic) -> ! {
    naked_asm!(
        "mov rax, rsi",
        "lea rsp, [rdi - 40]",
        "pop r15",
        "pop r14",
        "pop r13",
        "pop r12",
        "pop rbx",
        "pop rbp",
        "ret",
    )
}

/// Records its caller in the link, and goes on to [`bridge::native`].
///
/// # Safety
///
/// As for [`bridge::native`].
#[unsafe(naked)]
pub unsafe extern "C" fn linked_native(link: &Link, callee: usize, words: *mut u64) {
    naked_asm!(
        "mov rax, [rsp]",
        "mov [rdi + {exit_frame}], rbp",
        "mov [rdi + {exit_address}], rax",
        "jmp {native}",
        exit_frame = const offset_of!(Link, exit_frame),
        exit_address = const offset_of!(Link, exit_address),
        native = sym bridge::native,
    )
}
