//! Executable memory.
//!
//! Each chunk is shared memory that is mapped twice, once to write and once to run, so no address is
//! both writable and executable, and installing code changes no protection under other threads.
//! Pieces are packed by first fit, and freed neighbours merge.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::x64;

const CHUNK_BYTES: usize = 1 << 20;
/// Pieces are whole cache lines, so writing one disturbs no code that is running.
pub const LINE_BYTES: usize = 64;

#[derive(Default)]
pub struct CodeMemory {
    chunks: Mutex<Vec<Arc<Chunk>>>,
}

/// Installed code, which dropping frees.
pub struct Piece {
    chunk: Arc<Chunk>,
    taken: Range<usize>,
    code: Range<usize>,
}

struct Chunk {
    writable: Mapping,
    executable: Mapping,
    /// From the offset of each free run to its end.
    free: Mutex<BTreeMap<usize, usize>>,
}

struct Mapping {
    address: usize,
    bytes: usize,
}

impl CodeMemory {
    /// Copies position-independent code to `skew` bytes past the start of a cache line.
    pub fn install(&self, code: &[u8], skew: usize) -> io::Result<Piece> {
        let (chunk, taken) = self.take((skew + code.len()).next_multiple_of(LINE_BYTES))?;
        let start = taken.start + skew;
        let target = (chunk.writable.address + start) as *mut u8;
        // SAFETY: the run is inside the chunk, and is this call's alone.
        unsafe { target.copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        let entry = chunk.executable.address + start;
        Ok(Piece { chunk, taken, code: entry..entry + code.len() })
    }

    fn take(&self, bytes: usize) -> io::Result<(Arc<Chunk>, Range<usize>)> {
        let mut chunks = self.chunks.lock();
        loop {
            if let Some(found) = chunks.iter().find_map(|c| c.take(bytes).map(|r| (c.clone(), r))) {
                return Ok(found);
            }
            chunks.push(Arc::new(Chunk::new(bytes.next_multiple_of(CHUNK_BYTES))?));
        }
    }
}

impl Piece {
    pub fn addresses(&self) -> Range<usize> {
        self.code.clone()
    }

    pub fn entry(&self) -> usize {
        self.code.start
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let start = (self.chunk.writable.address + self.taken.start) as *mut u8;
        // SAFETY: the run is inside the chunk, and is this piece's until it is released below.
        unsafe { start.write_bytes(x64::BREAKPOINT, self.taken.len()) };
        self.chunk.release(self.taken.clone());
    }
}

impl Chunk {
    fn new(bytes: usize) -> io::Result<Chunk> {
        let writable = Mapping::writable(bytes)?;
        let (executable, free) = (writable.executable_view()?, BTreeMap::from([(0, bytes)]).into());
        Ok(Chunk { writable, executable, free })
    }

    fn take(&self, bytes: usize) -> Option<Range<usize>> {
        let mut free = self.free.lock();
        let (&start, &end) = free.iter().find(|&(start, end)| end - start >= bytes)?;
        free.remove(&start);
        if start + bytes < end {
            free.insert(start + bytes, end);
        }
        Some(start..start + bytes)
    }

    fn release(&self, run: Range<usize>) {
        let mut free = self.free.lock();
        let end = free.remove(&run.end).unwrap_or(run.end);
        let before = free.range(..run.start).next_back().filter(|&(_, &end)| end == run.start);
        let start = before.map_or(run.start, |(&start, _)| start);
        free.insert(start, end);
    }
}

impl Mapping {
    fn writable(bytes: usize) -> io::Result<Mapping> {
        let (access, sharing) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
        Mapping::at(
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, sharing, -1, 0) },
            bytes,
        )
    }

    /// Unlike a file mapped twice, this is anonymous, so `perf` looks up its functions in the map.
    fn executable_view(&self) -> io::Result<Mapping> {
        // SAFETY: with an old size of zero, the kernel maps the same pages again at a new address.
        let second =
            unsafe { libc::mremap(self.address as *mut _, 0, self.bytes, libc::MREMAP_MAYMOVE) };
        let view = Mapping::at(second, self.bytes)?;
        // SAFETY: nothing uses the new mapping yet.
        match unsafe { libc::mprotect(second, self.bytes, libc::PROT_READ | libc::PROT_EXEC) } {
            0 => Ok(view),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn at(address: *mut libc::c_void, bytes: usize) -> io::Result<Mapping> {
        match address {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(Mapping { address: address as usize, bytes }),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every piece holds its chunk, so none is left in this mapping.
        unsafe { libc::munmap(self.address as *mut _, self.bytes) };
    }
}
