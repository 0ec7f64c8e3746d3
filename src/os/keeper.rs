//! The keeper: a second pi-suite process that stands between the host and one program.
//!
//! It holds one end of a socket. However the host ends, even by SIGKILL, that socket closes, and the keeper ends the
//! program with all that it started. It also leads the PTY's session, because Ctrl+Z hangs a pi that leads its own.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::signal::{self, SigSet, Signal};
use nix::sys::termios::{self, InputFlags, LocalFlags, OutputFlags, SetArg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};

use super::descendants;
use super::process::{Cleanup, Ending, Report};

/// The first argument of a pi-suite that is to be a keeper.
pub const ARGUMENT: &str = "__keep";
/// On the socket, asks for the end. Any other byte is a signal to pass on.
pub(super) const END: u8 = 0;
/// How long a program gets between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Says that this program calls [`keep`] when it is given [`ARGUMENT`]. One that only links the library, such as a test,
/// does not, and so runs [timed programs](super::timed) with no keeper.
pub fn make_available() {
    IS_AVAILABLE.store(true, Ordering::Relaxed);
}

pub(super) fn is_available() -> bool {
    IS_AVAILABLE.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Placement {
    /// In the foreground of the PTY on stdin.
    Pty,
    /// In the host's own process group, where the terminal's signals reach it.
    Shared,
    /// With no terminal, so that it cannot prompt over the user's screen.
    NoTerminal,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KeeperConfig {
    pub lifeline: RawFd,
    pub placement: Placement,
    pub cleanup: Cleanup,
}

/// `args` are the config, the program and its arguments.
pub fn keep(mut args: impl Iterator<Item = OsString>) -> io::Result<()> {
    let config: KeeperConfig = serde_json::from_slice(args.next().unwrap_or_default().as_encoded_bytes())?;
    // SAFETY: the host left this descriptor open for us alone, and nothing else in this process refers to it.
    let mut lifeline = unsafe { UnixStream::from_raw_fd(config.lifeline) };
    fcntl(&lifeline, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let mut program = Command::new(args.next().unwrap_or_default());
    program.args(args);
    let ending = match start(&mut program, config.placement) {
        Ok(child) => watch(child, config, &mut lifeline)?,
        Err(error) => Ending::NotStarted(format!("{}: {error}", program.get_program().display())),
    };
    report(&mut lifeline, &Report::Ended(ending))
}

fn report(lifeline: &mut UnixStream, report: &Report) -> io::Result<()> {
    lifeline.write_all((serde_json::to_string(report)? + "\n").as_bytes())
}

fn start(program: &mut Command, placement: Placement) -> io::Result<Pid> {
    // Handled and not ignored, because the program would inherit that.
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    if placement != Placement::Shared {
        unistd::setsid()?;
        program.process_group(0);
    }
    if placement == Placement::Pty {
        // SAFETY: TIOCSCTTY takes a number, and touches no memory.
        Errno::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY as _, 0) })?;
        // SAFETY: these calls are async-signal-safe and allocate nothing, and stdin stays open.
        unsafe {
            program.pre_exec(|| {
                let taking_over = SigSet::from(Signal::SIGTTOU);
                taking_over.thread_block()?;
                unistd::tcsetpgrp(BorrowedFd::borrow_raw(0), unistd::getpid())?;
                Ok(taking_over.thread_unblock()?)
            })
        };
    }
    Ok(Pid::from_raw(program.spawn()?.id() as i32))
}

fn watch(child: Pid, config: KeeperConfig, lifeline: &mut UnixStream) -> io::Result<Ending> {
    let placement = config.placement;
    let ends_strays = config.cleanup.ends_strays;
    let target = if placement == Placement::Shared { child } else { Pid::from_raw(-child.as_raw()) };
    let told_to_end = Arc::new(AtomicBool::new(false));
    let listening = lifeline.try_clone()?;
    let flag = Arc::clone(&told_to_end);
    thread::spawn(move || follow_host(listening, target, &config.cleanup, &flag));
    let ending = loop {
        match waitpid(None, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => break Ending::Exit(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => break Ending::Signal(signal as i32),
            Ok(WaitStatus::Stopped(pid, Signal::SIGTSTP)) if pid == child && placement == Placement::Pty => {
                let _ = report(lifeline, &Report::Suspended);
            }
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    if ends_strays || told_to_end.load(Ordering::SeqCst) || ending != Ending::Exit(0) {
        if placement != Placement::Shared {
            let _ = signal::kill(target, Signal::SIGKILL);
        }
        sweep(|_| true);
    } else {
        // After a clean exit, a browser or a build daemon that was started on purpose may stay. A tool's child may not.
        sweep(descendants::is_from_a_tool);
    }
    Ok(ending)
}

fn follow_host(mut lifeline: UnixStream, target: Pid, cleanup: &Cleanup, told_to_end: &AtomicBool) {
    let mut order = [END];
    let host_is_gone = loop {
        match lifeline.read_exact(&mut order) {
            Ok(()) if order == [END] => break false,
            Ok(()) => drop(signal::kill(target, Signal::try_from(i32::from(order[0])).ok())),
            Err(_) => break true,
        }
    };
    if let Some(stamp) = &cleanup.stamp {
        let _ = File::options()
            .append(true)
            .open(stamp)
            .and_then(|mut file| file.write_all(format!("{}\n", jiff::Timestamp::now()).as_bytes()));
    }
    if host_is_gone && let Some(folder) = &cleanup.scratch {
        let _ = super::folders::remove_all(folder);
    }
    told_to_end.store(true, Ordering::SeqCst);
    let _ = signal::kill(target, Signal::SIGTERM);
    let _ = signal::kill(target, Signal::SIGCONT);
    thread::sleep(GRACE);
    let _ = signal::kill(target, Signal::SIGKILL);
}

/// Puts a terminal right for a process that was killed while it had it in raw mode.
pub fn restore_terminal(mut terminal: &File, reset: &str) -> io::Result<()> {
    let mut modes = termios::tcgetattr(terminal)?;
    // Still raw, so neither the host nor the shell has put it right.
    if !modes.output_flags.contains(OutputFlags::OPOST) {
        modes.output_flags |= OutputFlags::OPOST;
        modes.input_flags |= InputFlags::ICRNL | InputFlags::IXON;
        modes.local_flags |= LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG | LocalFlags::IEXTEN;
        termios::tcsetattr(terminal, SetArg::TCSANOW, &modes)?;
    }
    terminal.write_all(reset.as_bytes())
}

/// Kills the orphans that have been handed to this process, and then theirs. Only Linux hands them over.
fn sweep(should_die: impl Fn(Pid) -> bool) {
    // Nearly always there is none, and /proc need not be read.
    while waitpid(None, Some(WaitPidFlag::WNOHANG)) != Err(Errno::ECHILD) {
        let mut killed = Vec::new();
        for pid in descendants::children_by_parent().remove(&unistd::getpid()).unwrap_or_default() {
            if should_die(pid) && signal::kill(pid, Signal::SIGKILL).is_ok() {
                killed.push(pid);
            }
        }
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            let _ = waitpid(pid, None);
        }
    }
}
