//! Starts a program under a keeper, so that it cannot outlive pi-suite. See [`super::keeper`].

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

pub use super::ending::Ending;
use super::keeper::{self, KeeperConfig, Placement};
use super::pipes::{self, OutputPipe};

/// A keeper that reports no ending was killed, and only SIGKILL can do that.
const SILENCED: Ending = Ending::Signal(Signal::SIGKILL as i32);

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
    /// Other streams, and pi-suite's own terminal.
    Terminal(Streams),
    /// Other streams, and no terminal.
    Pipes(Streams),
}

pub struct Streams {
    pub stdin: Stdio,
    pub stdout: Stdio,
    pub stderr: Stdio,
}

impl Streams {
    pub(super) fn connect(self, command: &mut Command) {
        command.stdin(self.stdin).stdout(self.stdout).stderr(self.stderr);
    }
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
    /// Passes on what a program with no terminal writes to `output`, until it ends.
    pub fn relay(self, output: PipeReader, mut on_output: impl FnMut(&[u8])) -> Ending {
        pipes::read_until(self.as_fd(), vec![OutputPipe { reader: output, on_output: &mut on_output }], None);
        self.ending()
    }

    /// Waits for the program's end.
    pub fn ending(self) -> Ending {
        match self.last() {
            Some(Report::Ended(ending)) => ending,
            Some(Report::Suspended) | None => SILENCED,
        }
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
        Some(report.unwrap_or(Report::Ended(SILENCED)))
    }
}

/// What the keeper does for a pi-suite that may no longer be there to do it.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Cleanup {
    /// This folder is removed if pi-suite is killed.
    pub scratch: Option<PathBuf>,
    /// This file, if it exists, gets a line with the time at which pi-suite ends the program, or is killed.
    pub stamp: Option<PathBuf>,
    /// Whatever the program leaves running ends with it, even if it succeeds.
    pub ends_strays: bool,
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
        Attach::Terminal(streams) => {
            streams.connect(&mut keeper);
            Placement::Shared
        }
        Attach::Pipes(streams) => {
            streams.connect(&mut keeper);
            Placement::NoTerminal
        }
    };
    let config = KeeperConfig { lifeline: theirs.as_raw_fd(), placement, cleanup };
    keeper.arg(keeper::ARGUMENT).arg(serde_json::to_string(&config)?);
    keeper.arg(program.get_program()).args(program.get_args());
    keeper.current_dir(program.get_current_dir().unwrap_or(Path::new(".")));
    set_env(&mut keeper, program.get_envs());

    // SAFETY: fcntl is async-signal-safe, and the closure allocates nothing.
    unsafe { keeper.pre_exec(move || Ok(fcntl(&theirs, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)) };
    let reports = Reports { lines: BufReader::new(ours.try_clone()?), keeper: Some(keeper.spawn()?) };
    Ok((Process(ours), reports))
}

/// Starts a program with no input and no terminal. A thread does `follow` with its reports and all that it prints.
pub fn spawn_in_background(
    program: &Command,
    follow: impl FnOnce(Reports, io::PipeReader) + Send + 'static,
) -> io::Result<Process> {
    let (output, writer) = io::pipe()?;
    let streams = Streams { stdin: Stdio::null(), stdout: writer.try_clone()?.into(), stderr: writer.into() };
    let (process, reports) = spawn(program, Attach::Pipes(streams), Cleanup::default())?;
    thread::spawn(move || follow(reports, output));
    Ok(process)
}

/// The same command, started by the program whose words are `launcher`. With no words, it is a copy.
pub fn behind(launcher: &[String], command: &Command) -> Command {
    let mut words = launcher.iter().map(OsStr::new).chain([command.get_program()]).chain(command.get_args());
    let mut launched = Command::new(words.next().unwrap_or_default());
    launched.args(words);
    set_env(&mut launched, command.get_envs());
    if let Some(folder) = command.get_current_dir() {
        launched.current_dir(folder);
    }
    launched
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

/// In a debug build, `PI_SUITE_KILL_AT_WRITE=3` kills the process at the third call. Tests use that to cut a rewind, a
/// landing or a plan's run off before each of its writes.
pub fn kill_point() {
    static CALLS: AtomicUsize = AtomicUsize::new(1);
    if cfg!(debug_assertions) {
        let number = CALLS.fetch_add(1, Ordering::SeqCst);
        if std::env::var("PI_SUITE_KILL_AT_WRITE").is_ok_and(|wanted| wanted == number.to_string()) {
            let _ = nix::sys::signal::raise(Signal::SIGKILL);
        }
    }
}
