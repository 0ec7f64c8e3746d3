//! The client: the process that the user starts. It hands its terminal to a host, and then sleeps.
//!
//! It does only what needs the controlling terminal: raw mode, signals, Ctrl+Z, and programs such as `$EDITOR`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGWINCH};
use nix::sys::select::{FdSet, select};
use nix::sys::termios::{self, SetArg, Termios};
use nix::sys::time::{TimeVal, TimeValLike};
use nix::unistd;

use crate::detach::connection::Connection;
use crate::detach::messages::{Hello, Request, ResumeKey, TerminalFacts, TerminalProgram, ToClient, ToHost};
use crate::os::process::{self, Attach, Cleanup, Ending, Process, Report, Reports};
use crate::os::signals::Signals;
use crate::os::wake::Wakeups;
use crate::os::{outlet, signals};
use crate::pi::terminal::{ImageProtocol, RESUME_TOKEN_VARIABLE};

/// Every terminal answers this question about its health, and does so after all that it has sent before.
pub const STATUS_QUERY: &[u8] = b"\x1b[5n";
pub const STATUS_REPLY: &[u8] = b"\x1b[0n";
const REPLY_PATIENCE: Duration = Duration::from_secs(1);

static RESUME_TOKEN: OnceLock<String> = OnceLock::new();

/// Takes the terminal's token out of our variables. A program that inherited it, even a confined one, could have the
/// terminal run any command at its next start.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn take_resume_token() {
    if let Ok(token) = std::env::var(RESUME_TOKEN_VARIABLE)
        && !token.is_empty()
    {
        // SAFETY: the caller has no other thread that could read the variables.
        unsafe { std::env::remove_var(RESUME_TOKEN_VARIABLE) };
        RESUME_TOKEN.get_or_init(|| token);
    }
}

/// Why the host no longer has the terminal.
#[derive(Debug)]
pub enum Parting {
    /// The client is to print the message, if there is one, and to end in this way.
    Exit {
        ending: Ending,
        message: String,
    },
    SwitchTo {
        to: String,
        from: String,
    },
    /// The host has ended without a word, as it does when it is killed.
    HostVanished,
}

/// Dropping this leaves raw mode.
pub struct Client {
    /// These are opened anew, so that they can be non-blocking while the shell's own descriptors stay as they are.
    input: File,
    output: File,
    original_modes: Termios,
    is_raw: bool,
    /// This undoes the modes of a host that could not.
    reset: &'static str,
    program: Option<(Process, Reports)>,
    /// The first signal that has asked us to end.
    ending_signal: Option<i32>,
    wakeups: Wakeups,
    signals: Signals,
}

fn private_copy(stream: BorrowedFd) -> io::Result<File> {
    let shared = File::from(stream.try_clone_to_owned()?);
    Ok(outlet::reopen_terminal(&shared).unwrap_or(shared))
}

fn is_in_background() -> bool {
    unistd::tcgetpgrp(io::stdin()).is_ok_and(|group| group != unistd::getpgrp())
}

impl Client {
    /// Standard input and output must be a terminal.
    pub fn new(reset: &'static str) -> io::Result<Self> {
        // The keeper of `$EDITOR` may be started after an upgrade, when this could no longer be looked up.
        process::this_program();
        let wakeups = Wakeups::new()?;
        Ok(Self {
            input: private_copy(io::stdin().as_fd())?,
            output: private_copy(io::stdout().as_fd())?,
            original_modes: termios::tcgetattr(io::stdin())?,
            is_raw: false,
            reset,
            program: None,
            ending_signal: None,
            signals: Signals::watch(&[SIGWINCH, SIGTSTP, SIGCONT], &wakeups.waker())?,
            wakeups,
        })
    }

    /// Hands the terminal to `host`, and serves it until it gives the terminal back.
    pub fn attach(&mut self, mut host: Connection, came_from: Option<String>) -> io::Result<Parting> {
        self.enter_raw_mode()?;
        let facts = TerminalFacts {
            is_remote: std::env::var_os("SSH_CONNECTION").is_some(),
            came_from,
            is_in_tmux: std::env::var_os("TMUX").is_some_and(|socket| !socket.is_empty()),
            images: ImageProtocol::of_this_terminal(),
            resume_key: RESUME_TOKEN.get().map(|token| ResumeKey { token: token.clone(), pid: std::process::id() }),
        };
        host.send_with_terminal(&Hello::new(Request::Attach(facts)), self.input.as_fd(), self.output.as_fd())?;
        loop {
            let mut readable = FdSet::new();
            readable.insert(host.as_fd());
            readable.insert(self.wakeups.as_fd());
            let program = self.program.as_ref().map(|(_, reports)| reports.as_fd());
            if let Some(program) = program {
                readable.insert(program);
            }
            match select(None, &mut readable, None, None, None) {
                Err(Errno::EINTR) => continue,
                result => result?,
            };
            let has_host_spoken = readable.contains(host.as_fd());
            let has_program_ended = program.is_some_and(|program| readable.contains(program));

            // Signals come first, because a program that ended since we are ending has decided nothing.
            if let Some(parting) = self.handle_signals(&host) {
                return Ok(parting);
            }
            if has_program_ended && let Some(ending) = self.end_program() {
                self.resume(&host, &ToHost::ProgramEnded(ending));
            }
            if has_host_spoken && let Some(parting) = self.hear(&mut host) {
                return Ok(parting);
            }
        }
    }

    /// A failure to send is left to the next read, which finds that the host has gone.
    fn handle_signals(&mut self, host: &Connection) -> Option<Parting> {
        self.wakeups.clear();
        for signal in self.signals.take() {
            let is_in_program = self.program.is_some();
            match signal {
                SIGWINCH => drop(host.send(&ToHost::Resized)),
                SIGTSTP if is_in_program => signals::suspend_job(),
                SIGTSTP => drop(host.send(&ToHost::SuspendRequested)),
                SIGCONT | SIGINT | SIGQUIT if is_in_program => {}
                // After `bg`, a change of modes would stop us inside the system call, where `kill` cannot end us.
                SIGCONT if is_in_background() && self.ending_signal.is_none() => signals::suspend_job(),
                SIGCONT => self.resume(host, &ToHost::Resumed),
                SIGHUP => {
                    self.ending_signal.get_or_insert(signal);
                    let _ = host.send(&ToHost::HungUp);
                }
                // The host has not acted on the first, so the user is not kept waiting for it.
                _ if self.ending_signal == Some(signal) => {
                    self.reset_terminal();
                    return Some(Parting::Exit { ending: Ending::Signal(signal), message: String::new() });
                }
                _ => {
                    self.ending_signal = Some(signal);
                    let _ = host.send(&ToHost::Signalled(signal));
                }
            }
        }
        None
    }

    fn hear(&mut self, host: &mut Connection) -> Option<Parting> {
        if host.read_more().is_err() {
            self.reset_terminal();
            return Some(Parting::HostVanished);
        }
        while let Some(message) = host.next_message() {
            match message {
                ToClient::Suspend => {
                    self.leave_raw_mode();
                    signals::suspend_job();
                    // In a job that no shell controls, nothing has stopped, and so no SIGCONT has come.
                    self.signals.note(SIGCONT);
                    self.wakeups.waker().wake();
                }
                ToClient::Reclaim => self.resume(host, &ToHost::Resumed),
                ToClient::Run(program) => self.start_program(&program, host),
                ToClient::Progress { .. } | ToClient::Ordered(_) | ToClient::Started { .. } => {}
                ToClient::SwitchTo { to, from } => {
                    self.discard_late_input();
                    return Some(Parting::SwitchTo { to, from });
                }
                ToClient::Detached { message } => {
                    self.end_program();
                    self.discard_late_input();
                    let ending = self.ending_signal.map_or(Ending::Exit(0), Ending::Signal);
                    return Some(Parting::Exit { ending, message });
                }
                ToClient::Ended { ending, message } => return Some(Parting::Exit { ending, message }),
                ToClient::Panicked { message } => {
                    while host.read_more().is_ok() {}
                    self.reset_terminal();
                    return Some(Parting::Exit { ending: Ending::Exit(101), message });
                }
            }
        }
        None
    }

    fn start_program(&mut self, program: &TerminalProgram, host: &Connection) {
        self.leave_raw_mode();
        match process::spawn(&program.command(), Attach::Shared, Cleanup::default()) {
            Ok(program) => self.program = Some(program),
            Err(error) => self.resume(host, &ToHost::ProgramEnded(Ending::NotStarted(error.to_string()))),
        }
    }

    /// Ends the program if it still runs, and returns how it ended.
    fn end_program(&mut self) -> Option<Ending> {
        let (process, reports) = self.program.take()?;
        drop(process);
        match reports.last()? {
            Report::Ended(ending) => Some(ending),
            Report::Suspended => None,
        }
    }

    /// Makes the terminal ready for the host again, and then sends `news`.
    fn resume(&mut self, host: &Connection, news: &ToHost) {
        // A job that was killed while it was stopped is in the background, where a change of modes would stop it again.
        if self.ending_signal.is_none() {
            let _ = host.send(if self.enter_raw_mode().is_ok() { news } else { &ToHost::HungUp });
        }
    }

    fn enter_raw_mode(&mut self) -> io::Result<()> {
        let mut modes = self.original_modes.clone();
        termios::cfmakeraw(&mut modes);
        while let Err(error) = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &modes) {
            if error != Errno::EINTR {
                return Err(error.into());
            }
        }
        self.is_raw = true;
        Ok(())
    }

    fn has_terminal(&self) -> bool {
        self.is_raw && !is_in_background()
    }

    fn leave_raw_mode(&mut self) {
        if self.has_terminal() {
            // This fails only when the terminal is gone, and then there is nothing to restore.
            let _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &self.original_modes);
        }
        self.is_raw = false;
    }

    fn reset_terminal(&mut self) {
        if self.has_terminal() {
            let _ = self.output.write_all(self.reset.as_bytes());
        }
    }

    /// Reads what the terminal sent before it learnt that the modes are off, such as the release of the last key, a
    /// mouse report or an answer for pi. The shell would take that for typing.
    fn discard_late_input(&mut self) {
        if !self.has_terminal() || self.output.write_all(STATUS_QUERY).is_err() {
            return;
        }
        let deadline = Instant::now() + REPLY_PATIENCE;
        let mut seen = Vec::new();
        while !seen.ends_with(STATUS_REPLY)
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let mut readable = FdSet::new();
            readable.insert(self.input.as_fd());
            let mut timeout = TimeVal::microseconds(left.as_micros() as i64);
            if select(None, &mut readable, None, None, &mut timeout) == Ok(1) {
                // Whatever follows the reply is meant for the shell, so this reads one byte at a time.
                let mut byte = [0];
                if self.input.read_exact(&mut byte).is_err() {
                    return;
                }
                seen.extend(byte);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.end_program();
        self.leave_raw_mode();
    }
}
