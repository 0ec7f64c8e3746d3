//! Starts a program under a keeper, so that it cannot outlive pi-suite. See [`super::keeper`].

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::keeper::{self, KeeperConfig, Placement};
pub use crate::pi::ending::Ending;

/// This is at least what a pipe holds, so that one read after a program's end gets all that is left.
const READ_BYTES: usize = 64 << 10;

/// Looked up once, because the answer changes when an upgrade replaces the file.
static THIS_PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "pi-suite".into()));

pub fn this_program() -> &'static Path {
    &THIS_PROGRAM
}

/// Where a program's streams lead.
pub enum Attach {
    /// A PTY of its own.
    Pty { device: File },
    /// pi-suite's own streams and terminal.
    Shared,
    /// No terminal.
    Pipes { stdin: Stdio, stdout: OwnedFd, stderr: Stdio },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// It stopped itself, as pi does on Ctrl+Z.
    Suspended,
    Ended(Ending),
}

/// A running program. Dropping this ends it.
pub struct Process(UnixStream);

impl Process {
    pub fn signal(&self, signal: i32) {
        let _ = (&self.0).write_all(&[signal as u8]);
    }

    /// Ends the program and all that it started: with SIGTERM, and soon after with SIGKILL.
    pub fn end(&self) {
        let _ = (&self.0).write_all(&[keeper::END]);
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// What the keeper says. Each waits for the next, and the last is always [`Report::Ended`].
pub struct Reports {
    lines: BufReader<UnixStream>,
    keeper: Option<Child>,
}

impl Reports {
    /// Passes on what a program with no terminal writes to `output`, and then how it ended. The program is over when it
    /// exits, and not when the pipe closes, because a daemon that it started may keep the pipe open.
    pub fn relay(self, mut output: PipeReader, on_output: impl Fn(Vec<u8>), on_end: impl FnOnce(Ending)) {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let mut ready = [self.as_fd(), output.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            if poll(&mut ready, PollTimeout::NONE).is_err() {
                continue;
            }
            let [has_ended, has_printed] = ready.map(|fd| fd.any() == Some(true));
            if has_printed {
                match output.read(&mut buffer) {
                    Ok(0) | Err(_) => break,
                    Ok(length) => on_output(buffer[..length].to_vec()),
                }
            }
            if has_ended {
                break;
            }
        }
        if let Some(Report::Ended(ending)) = self.last() {
            on_end(ending);
        }
        // Such a daemon would die of SIGPIPE if nobody read on.
        let _ = io::copy(&mut output, &mut io::sink());
    }
}

impl AsFd for Reports {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lines.get_ref().as_fd()
    }
}

impl Iterator for Reports {
    type Item = Report;

    fn next(&mut self) -> Option<Report> {
        self.keeper.as_ref()?;
        let mut line = String::new();
        let report = self.lines.read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
        if report != Some(Report::Suspended) {
            let _ = self.keeper.take()?.wait();
        }
        // Only SIGKILL silences a keeper.
        Some(report.unwrap_or(Report::Ended(Ending::Signal(Signal::SIGKILL as i32))))
    }
}

/// What the keeper does for a pi-suite that may no longer be there to do it.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Cleanup {
    /// This folder is removed if pi-suite is killed.
    pub scratch: Option<PathBuf>,
    /// This file, if it exists, is given the time at which pi-suite ends the program, or is killed.
    pub stamp: Option<PathBuf>,
}

pub fn spawn(program: &Command, attach: Attach, cleanup: Cleanup) -> io::Result<(Process, Reports)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut keeper = Command::new(this_program());
    let placement = match attach {
        Attach::Pty { device } => {
            keeper.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
            Placement::Pty
        }
        Attach::Shared => Placement::Shared,
        Attach::Pipes { stdin, stdout, stderr } => {
            keeper.stdin(stdin).stdout(stdout).stderr(stderr);
            Placement::NoTerminal
        }
    };
    let config = KeeperConfig { lifeline: theirs.as_raw_fd(), placement, terminal_reset: None, cleanup };
    keeper.arg(keeper::ARGUMENT).arg(serde_json::to_string(&config)?);
    keeper.arg(program.get_program()).args(program.get_args());
    keeper.current_dir(program.get_current_dir().unwrap_or(Path::new(".")));
    set_env(&mut keeper, program.get_envs());

    // SAFETY: fcntl is async-signal-safe, and the closure allocates nothing.
    unsafe { keeper.pre_exec(move || Ok(fcntl(&theirs, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)) };
    let reports = Reports { lines: BufReader::new(ours.try_clone()?), keeper: Some(keeper.spawn()?) };
    Ok((Process(ours), reports))
}

/// `None` removes a variable.
pub fn set_env<'a>(command: &mut Command, variables: impl Iterator<Item = (&'a OsStr, Option<&'a OsStr>)>) {
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
