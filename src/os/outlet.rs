//! Writes to a terminal, a pipe or a file without ever waiting for its reader.
//!
//! The descriptor that we are given is shared with the shell, and a kill would leave it as we had set it. So it is never
//! made non-blocking. A terminal is opened a second time instead, and a thread writes whatever does not fit at once.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{O_NOCTTY, O_NONBLOCK};
use nix::sys::select::{FdSet, select};
use nix::unistd;

use crate::os::wake::Waker;

/// On the way out, a reader that takes nothing for this long is given up.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(5);
/// The thread writes this much at a time, so that a slow reader can be told from one that has stopped.
const CHUNK: usize = 4096;

/// The backlog has no limit of its own. The caller looks at [`Outlet::backlog`], and decides what to leave out.
pub struct Outlet {
    /// A way to the same reader on which a write does not wait, if there is one.
    direct: Option<File>,
    shared: Arc<Shared>,
}

struct Shared {
    blocking: File,
    backlog: Mutex<Backlog>,
    progress: Condvar,
    waker: Option<Waker>,
}

/// The thread runs for as long as `bytes` is not empty.
#[derive(Default)]
struct Backlog {
    bytes: VecDeque<u8>,
    failure: Option<ErrorKind>,
}

impl Outlet {
    /// `waker` is woken each time that the reader has caught up, or has gone.
    pub fn new(stream: BorrowedFd, waker: Option<Waker>) -> io::Result<Self> {
        let blocking = File::from(stream.try_clone_to_owned()?);
        let direct = if blocking.is_terminal() {
            let is_non_blocking = fcntl(&blocking, FcntlArg::F_GETFL)? & O_NONBLOCK != 0;
            reopen_terminal(&blocking).or(if is_non_blocking { blocking.try_clone().ok() } else { None })
        } else if blocking.metadata()?.is_file() {
            Some(blocking.try_clone()?)
        } else {
            None
        };
        let shared = Shared { blocking, backlog: Mutex::default(), progress: Condvar::new(), waker };
        Ok(Self { direct, shared: Arc::new(shared) })
    }

    /// Whether both lead to one reader, as after `2>&1`.
    pub fn has_same_reader(&self, other: &Self) -> bool {
        match (self.shared.blocking.metadata(), other.shared.blocking.metadata()) {
            (Ok(ours), Ok(theirs)) => ours.dev() == theirs.dev() && ours.ino() == theirs.ino(),
            _ => false,
        }
    }

    /// Fails only when the reader has gone.
    pub fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        let mut backlog = self.shared.lock();
        if let Some(kind) = backlog.failure {
            return Err(kind.into());
        }
        if backlog.bytes.is_empty() {
            if let Some(direct) = &self.direct {
                bytes = &bytes[write_what_fits(direct, bytes)?..];
            }
            if bytes.is_empty() {
                return Ok(());
            }
            let shared = Arc::clone(&self.shared);
            thread::Builder::new().spawn(move || shared.write_backlog())?;
        }
        backlog.bytes.extend(bytes);
        Ok(())
    }

    /// How many bytes the reader has yet to take.
    pub fn backlog(&self) -> usize {
        self.shared.lock().bytes.len()
    }

    /// Waits until all is written, or until the reader has taken nothing for `patience`.
    pub fn drain(&self, patience: Duration) {
        let mut backlog = self.shared.lock();
        while !backlog.bytes.is_empty() {
            let (guard, wait) =
                self.shared.progress.wait_timeout(backlog, patience).unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() {
                return;
            }
            backlog = guard;
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Backlog> {
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_backlog(&self) {
        loop {
            let chunk: Vec<u8> = self.lock().bytes.iter().take(CHUNK).copied().collect();
            let result = write_what_fits(&self.blocking, &chunk);
            if matches!(result, Ok(0)) {
                // Another program has made the shared descriptor non-blocking.
                let mut writable = FdSet::new();
                writable.insert(self.blocking.as_fd());
                let _ = select(None, None, &mut writable, None, None);
                continue;
            }
            let mut backlog = self.lock();
            match result {
                Ok(length) => drop(backlog.bytes.drain(..length)),
                Err(error) => {
                    backlog.failure = Some(error.kind());
                    backlog.bytes.clear();
                }
            }
            self.progress.notify_all();
            if backlog.bytes.is_empty() {
                backlog.bytes.shrink_to_fit();
                break;
            }
        }
        if let Some(waker) = &self.waker {
            waker.wake();
        }
    }
}

/// Returns how much was written.
fn write_what_fits(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    match file.write(bytes) {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
        result => result,
    }
}

/// Opens the same terminal again, for reads and writes that do not wait.
pub(crate) fn reopen_terminal(terminal: &File) -> Option<File> {
    let open = |path: &Path| File::options().read(true).write(true).custom_flags(O_NOCTTY | O_NONBLOCK).open(path).ok();
    if let Some(file) = unistd::ttyname(terminal).ok().and_then(|path| open(&path)) {
        return Some(file);
    }
    // After `su` the device belongs to another user, but a process can always open its controlling terminal.
    // Only under Linux does that descriptor also work in a host, which has no controlling terminal.
    let is_controlling = unistd::tcgetpgrp(terminal).is_ok();
    if is_controlling && cfg!(target_os = "linux") { open(Path::new("/dev/tty")) } else { None }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use nix::fcntl::OFlag;

    use super::*;

    #[test]
    fn a_reader_that_comes_late_gets_everything_in_order() {
        for flags in [OFlag::empty(), OFlag::O_NONBLOCK] {
            let (mut reader, writer) = io::pipe().unwrap();
            fcntl(&writer, FcntlArg::F_SETFL(flags)).unwrap();
            let outlet = Outlet::new(writer.as_fd(), None).unwrap();
            let sent: Vec<u8> = (0..100_000u32).flat_map(u32::to_le_bytes).collect();
            for piece in sent.chunks(777) {
                outlet.write(piece).unwrap();
            }
            outlet.drain(Duration::from_millis(10));
            assert!(outlet.backlog() > 0);

            let mut received = vec![0; sent.len()];
            reader.read_exact(&mut received).unwrap();
            outlet.drain(Duration::MAX);
            assert!(received == sent && outlet.backlog() == 0);
        }
    }

    #[test]
    fn a_reader_that_has_gone_ends_the_wait_and_fails_the_next_write() {
        let (reader, writer) = io::pipe().unwrap();
        let outlet = Outlet::new(writer.as_fd(), None).unwrap();
        outlet.write(&vec![0; 1 << 20]).unwrap();
        drop(reader);
        outlet.drain(Duration::MAX);
        assert_eq!(outlet.write(b"more").unwrap_err().kind(), ErrorKind::BrokenPipe);
    }
}
