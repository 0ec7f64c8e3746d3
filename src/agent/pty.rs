//! pi's pseudo-terminal. Neither reading nor writing ever waits.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::select::{FdSet, select};
use nix::sys::time::TimeVal;
use portable_pty::MasterPty;

/// Past this much unread input, the terminal is not read until pi catches up.
const MAX_QUEUED: usize = 64 << 20;
/// For this long, pi may still take a lone Esc for the start of whatever comes next.
const ESCAPE_SETTLES: Duration = Duration::from_millis(500);

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    /// The master again. portable-pty's own writer types a newline when it is dropped, which would submit a draft.
    file: File,
    device: PathBuf,
    queued: VecDeque<u8>,
    /// The user's keys, while a step is being typed.
    held: Option<Vec<u8>>,
    escaped: Option<Instant>,
    closed: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct PtySize {
    pub columns: u16,
    pub rows: u16,
}

impl Default for PtySize {
    fn default() -> Self {
        Self { columns: 80, rows: 24 }
    }
}

impl From<PtySize> for portable_pty::PtySize {
    fn from(size: PtySize) -> Self {
        Self { rows: size.rows, cols: size.columns, ..Self::default() }
    }
}

impl Pty {
    /// Also returns the child's end.
    pub fn open(size: PtySize) -> io::Result<(Self, File)> {
        let pair = portable_pty::native_pty_system().openpty(size.into()).map_err(io::Error::other)?;
        let master = pair.master;
        let (fd, device) = master.as_raw_fd().zip(master.tty_name()).ok_or(ErrorKind::Unsupported)?;
        // SAFETY: `master` owns the descriptor, and lives past this statement.
        let file = File::from(unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?);
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let pty = Self { master, file, device, queued: VecDeque::new(), held: None, escaped: None, closed: false };
        let child_end = pty.child_end()?;
        Ok((pty, child_end))
    }

    fn child_end(&self) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits()).open(&self.device)
    }

    /// `None` once the child's end has closed.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        (!self.closed).then(|| self.file.as_fd())
    }

    pub fn resize(&self, size: PtySize) {
        let _ = self.master.resize(size.into());
    }

    /// Returns 0 when there is nothing to read now.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        match self.file.read(buffer) {
            Ok(length @ 1..) => return length,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => self.closed = true,
        }
        0
    }

    /// Queues input from the user's terminal.
    pub fn send(&mut self, bytes: &[u8]) {
        match &mut self.held {
            Some(held) => held.extend_from_slice(bytes),
            None => self.queued.extend(bytes),
        }
        if bytes.ends_with(b"\x1b") {
            self.escaped = Some(Instant::now());
        }
    }

    /// Holds further input back, if pi has read and settled all that came before. Returns whether it does.
    pub fn hold(&mut self) -> bool {
        // This uses `select`, because `poll` does not work on terminals under macOS.
        let unread = |end: File| {
            let mut readable = FdSet::new();
            readable.insert(end.as_fd());
            select(None, &mut readable, None, None, &mut TimeVal::new(0, 0))
        };
        let drained = self.held.is_none()
            && self.queued.is_empty()
            && self.escaped.is_none_or(|at| at.elapsed() > ESCAPE_SETTLES)
            && self.child_end().is_ok_and(|end| unread(end) == Ok(0));
        if drained {
            self.held = Some(Vec::new());
        }
        drained
    }

    /// Pastes `text` and presses Enter, ahead of the held input.
    pub fn submit(&mut self, text: &str) {
        self.queued.extend(format!("\x1b[200~{text}\x1b[201~\r").as_bytes());
    }

    pub fn release(&mut self) {
        self.queued.extend(self.held.take().unwrap_or_default());
    }

    pub fn has_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.queued.len() + self.held.as_ref().map_or(0, Vec::len) > MAX_QUEUED
    }

    /// Writes as much of the queue as pi has room for.
    pub fn flush(&mut self) {
        while self.has_queued() {
            match self.file.write(self.queued.as_slices().0) {
                Ok(length) => drop(self.queued.drain(..length)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return,
                Err(_) => self.queued.clear(),
            }
        }
        self.queued.shrink_to(1 << 12);
    }
}
