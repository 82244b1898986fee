//! Buffered files and pipes, as C's `stdio` has them.

use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::io::Errno;

use super::numerals;
use super::system::path;
use crate::{
    Error, Thrown, blocking, collect_garbage, flush_output, run_finalizers, with_input,
    write_output,
};

/// How much is written at a time.
const BUFFER: usize = 32 << 10;

/// Once it is closed, whatever is asked of it fails with `EBADF`. Dropping it loses what has not
/// been flushed, so its owner closes it in a finalizer.
pub struct Stream(RefCell<Option<Kind>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    None,
    Line,
    Full,
}

/// How much to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Line { keeps_end: bool },
    All,
    AtMost(u64),
    Numeral { longest: usize },
}

enum Kind {
    Input,
    Output(Buffering),
    Error,
    Opened(Opened),
}

struct Opened {
    reader: BufReader<File>,
    unwritten: Vec<u8>,
    /// `None` if it is not open for writing.
    buffering: Option<Buffering>,
    /// At the other end of a pipe.
    child: Option<Child>,
}

impl Stream {
    /// The guest's standard input.
    pub fn input() -> Stream {
        Stream::of(Kind::Input)
    }

    /// The guest's standard output.
    pub fn output() -> Stream {
        Stream::of(Kind::Output(Buffering::Full))
    }

    /// The process's standard error.
    pub fn error() -> Stream {
        Stream::of(Kind::Error)
    }

    /// `fopen`. If the process is out of descriptors, it collects garbage and tries again; a
    /// finalizer may then throw.
    pub fn open(name: &[u8], mode: &[u8]) -> Result<io::Result<Stream>, Thrown> {
        let (mut options, both) = (OpenOptions::new(), mode.contains(&b'+'));
        match mode.first() {
            Some(b'r') => options.read(true).write(both),
            Some(b'w') => options.read(both).write(true).create(true).truncate(true),
            Some(b'a') => options.read(both).append(true).create(true),
            _ => return Ok(Err(Errno::INVAL.into())),
        };
        let mut file = options.open(path(name));
        if file.as_ref().is_err_and(|error| Errno::from_io_error(error) == Some(Errno::MFILE)) {
            collect_garbage();
            run_finalizers()?;
            file = options.open(path(name));
        }
        Ok(file.map(|file| Stream::opened(file, both || mode[0] != b'r', None)))
    }

    /// Starts `command`, with a pipe to its input if `writes` and otherwise from its output.
    pub fn pipe(mut command: Command, writes: bool) -> io::Result<Stream> {
        let piped = Stdio::piped();
        let mut child =
            if writes { command.stdin(piped) } else { command.stdout(piped) }.spawn()?;
        let end = match writes {
            true => child.stdin.take().map(OwnedFd::from),
            false => child.stdout.take().map(OwnedFd::from),
        };
        Ok(Stream::opened(end.expect("that end is piped").into(), writes, Some(child)))
    }

    pub fn is_closed(&self) -> bool {
        self.0.borrow().is_none()
    }

    /// Whether it is a file or a pipe that is still open, as against a standard stream.
    pub fn needs_closing(&self) -> bool {
        matches!(*self.0.borrow(), Some(Kind::Opened(_)))
    }

    #[inline]
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.using(|kind| kind.write(bytes))
    }

    pub fn flush(&self) -> io::Result<()> {
        self.using(Kind::flush)
    }

    pub fn set_buffering(&self, wanted: Buffering) -> io::Result<()> {
        self.using(|kind| {
            match kind {
                Kind::Output(buffering) => *buffering = wanted,
                Kind::Opened(Opened { buffering: Some(buffering), .. }) => *buffering = wanted,
                _ => {}
            }
            kind.flush()
        })
    }

    pub fn seek(&self, position: SeekFrom) -> io::Result<u64> {
        self.using(|kind| match kind {
            Kind::Opened(opened) => opened.flush().and_then(|()| opened.reader.seek(position)),
            _ => Err(Errno::SPIPE.into()),
        })
    }

    /// `None` at the end of the input, where `All` and `Numeral` are empty instead. A numeral is what
    /// [`numerals::take`] gives.
    pub fn read(&self, portion: Portion) -> io::Result<Option<Vec<u8>>> {
        self.using(|kind| match kind {
            Kind::Input => with_input(|input| portion.read(input)),
            Kind::Opened(opened) => opened.flush().and_then(|()| portion.read(&mut opened.reader)),
            Kind::Output(_) | Kind::Error => Err(Errno::BADF.into()),
        })
    }

    /// Gives how its process ended, if it has one.
    pub fn close(&self) -> io::Result<Option<ExitStatus>> {
        let flushed = self.flush();
        let Some(Kind::Opened(Opened { reader, child: Some(mut child), .. })) = self.0.take()
        else {
            return flushed.map(|()| None);
        };
        drop(reader);
        blocking(|| child.wait()).map(Some)
    }

    fn of(kind: Kind) -> Stream {
        Stream(Some(kind).into())
    }

    fn opened(file: File, is_writable: bool, child: Option<Child>) -> Stream {
        let (reader, buffering) = (BufReader::new(file), is_writable.then_some(Buffering::Full));
        Stream::of(Kind::Opened(Opened { reader, unwritten: Vec::new(), buffering, child }))
    }

    #[inline]
    fn using<R>(&self, operation: impl FnOnce(&mut Kind) -> io::Result<R>) -> io::Result<R> {
        operation(self.0.borrow_mut().as_mut().ok_or(Errno::BADF)?)
    }
}

/// The file is taken to be open for reading and writing.
impl From<File> for Stream {
    fn from(file: File) -> Stream {
        Stream::opened(file, true, None)
    }
}

impl Kind {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let buffering = match self {
            Kind::Error => return io::stderr().write_all(bytes),
            Kind::Output(buffering) => {
                write_output(bytes).map(|()| *buffering).map_err(from_thrown)?
            }
            Kind::Opened(Opened { reader, unwritten, buffering: Some(buffering), .. }) => {
                if !reader.buffer().is_empty() {
                    // This gives back what was read ahead.
                    let position = reader.stream_position()?;
                    reader.seek(SeekFrom::Start(position))?;
                }
                unwritten.extend_from_slice(bytes);
                if unwritten.len() < BUFFER { *buffering } else { Buffering::None }
            }
            _ => return Err(Errno::BADF.into()),
        };
        let is_due =
            buffering == Buffering::None || buffering == Buffering::Line && bytes.contains(&b'\n');
        if is_due { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Kind::Output(_) => flush_output().map_err(from_thrown),
            Kind::Opened(opened) => opened.flush(),
            Kind::Input | Kind::Error => Ok(()),
        }
    }
}

impl Opened {
    fn flush(&mut self) -> io::Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let written = blocking(|| self.reader.get_mut().write_all(&self.unwritten));
        self.unwritten.clear();
        written
    }
}

impl Portion {
    fn read(self, input: &mut dyn BufRead) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let has_read = match self {
            Portion::Numeral { longest } => return numerals::take(input, longest).map(Some),
            Portion::All => input.read_to_end(&mut bytes).map(|_| true)?,
            Portion::AtMost(0) => !input.fill_buf()?.is_empty(),
            Portion::AtMost(count) => input.take(count).read_to_end(&mut bytes)? > 0,
            Portion::Line { .. } => input.read_until(b'\n', &mut bytes)? > 0,
        };
        bytes.pop_if(|&mut last| last == b'\n' && self == Portion::Line { keeps_end: false });
        Ok(has_read.then_some(bytes))
    }
}

fn from_thrown(thrown: Thrown) -> io::Error {
    match thrown.catch() {
        Error::Io(error) => error,
        other => io::Error::other(other.to_string()),
    }
}
