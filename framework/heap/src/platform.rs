//! Everything that is specific to x86-64 Linux: registers and virtual memory.

use std::arch::asm;
use std::hint::black_box;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;

pub const PAGE_BYTES: usize = 4096;

/// Guard pages that do not split a mapping; Linux 6.13 and later.
const MADV_GUARD_INSTALL: i32 = 102;

#[inline(always)]
pub fn stack_pointer() -> usize {
    let sp;
    // SAFETY: only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) sp, options(nomem, nostack, preserves_flags)) };
    sp
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, preserves_flags)) };
}

/// Reads a word that may be padding or a dead slot, which a Rust load must not do.
///
/// # Safety
/// The eight bytes at `address` are mapped.
#[inline(always)]
pub unsafe fn read_any_word(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    word
}

/// Calls `f` with an address above which the stack holds all that the callers and `f`'s captures
/// refer to, callee-saved registers included.
#[inline(always)]
pub fn with_saved_registers<R>(f: impl FnOnce(usize) -> R) -> R {
    #[inline(never)]
    fn save<R, F: FnOnce(usize) -> R>(f: &ManuallyDrop<F>) -> R {
        let mut registers = [0usize; 6];
        // SAFETY: fills the array. A register that this function has already reused was first
        // saved in its frame, which also lies above the stack pointer.
        unsafe {
            asm!("mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12",
                "mov [rax + 24], r13", "mov [rax + 32], r14", "mov [rax + 40], r15",
                in("rax") registers.as_mut_ptr(), options(nostack, preserves_flags));
        }
        // SAFETY: it is read once, and its owner does not drop it.
        let result = unsafe { ptr::read(&**f) }(stack_pointer());
        black_box(&registers);
        result
    }

    // Copied out rather than taken, so that the captures stay visible in this frame.
    save(black_box(&ManuallyDrop::new(f)))
}

/// Zeroed address space that takes memory only where it is touched. Unmapped on drop.
pub struct Mapping {
    start: usize,
    bytes: usize,
}

impl Mapping {
    pub fn new(bytes: usize) -> Option<Mapping> {
        let bytes = bytes.checked_next_multiple_of(PAGE_BYTES)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks an unused range.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Mapping { start: start as usize, bytes })
    }

    pub fn aligned(bytes: usize, alignment: usize) -> Option<Mapping> {
        let bytes = bytes.checked_next_multiple_of(PAGE_BYTES)?;
        let padded = ManuallyDrop::new(Mapping::new(bytes.checked_add(alignment)?)?).range();
        // The kernel maps downwards, so taking the top keeps successive mappings adjacent.
        let start = (padded.end - bytes) / alignment * alignment;
        for excess in [padded.start..start, start + bytes..padded.end] {
            if !excess.is_empty() {
                drop(Mapping { start: excess.start, bytes: excess.len() });
            }
        }
        Some(Mapping { start, bytes })
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    pub fn use_huge_pages(&self, wanted: bool) {
        let advice = if wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(self.start as _, self.bytes, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range.
        unsafe { libc::munmap(self.start as _, self.bytes) };
    }
}

/// Gives pages back to the system, and says whether they now read as zero.
///
/// # Safety
/// The range is whole pages of a [`Mapping`] that hold nothing of value.
pub unsafe fn discard(range: Range<usize>) -> bool {
    // SAFETY: the caller gives up the contents.
    unsafe { libc::madvise(range.start as _, range.len(), libc::MADV_DONTNEED) == 0 }
}

/// Tries to make a page fault. Older kernels can do that only by splitting the mapping, and a
/// process may have only about 65,000 of those.
///
/// # Safety
/// The page belongs to a [`Mapping`] and is not in use.
pub unsafe fn guard(page: usize, may_split: bool) {
    // SAFETY: the caller gives up the page.
    unsafe {
        if libc::madvise(page as _, PAGE_BYTES, MADV_GUARD_INSTALL) != 0 && may_split {
            libc::mprotect(page as _, PAGE_BYTES, libc::PROT_NONE);
        }
    }
}

/// The least of physical memory, the control group's limit and the address-space limit.
pub fn available_memory() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: plain queries; the second writes only to `limit`.
    let pages = unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        libc::sysconf(libc::_SC_PHYS_PAGES)
    };
    let group = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    let group = group.and_then(|text| text.trim().parse().ok()).unwrap_or(usize::MAX);
    (pages as usize).saturating_mul(PAGE_BYTES).min(limit.rlim_cur as usize).min(group)
}
