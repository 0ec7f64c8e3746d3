//! A program in a PTY, seen as its user would see it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, grantpt, posix_openpt, ptsname, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, setsid};

use super::comes_true;
use super::outer::Outer;

const SCROLLBACK: usize = 10_000;

pub struct Tui {
    child: Mutex<Child>,
    terminal: Arc<Mutex<Terminal>>,
    hung_up: Arc<AtomicBool>,
    reader: JoinHandle<()>,
}

struct Terminal {
    parser: vt100::Parser<Outer>,
    raw: Vec<u8>,
    /// Keys and replies that the PTY has had no room for yet.
    unsent: Vec<u8>,
    master: Option<Arc<File>>,
}

impl Terminal {
    fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend_from_slice(bytes);
        if let Some(mut master) = self.master.as_deref().filter(|_| !self.unsent.is_empty()) {
            let sent = master.write(&self.unsent).unwrap_or(0);
            self.unsent.drain(..sent);
        }
    }

    fn receive(&mut self, bytes: &[u8]) {
        self.raw.extend_from_slice(bytes);
        self.parser.process(bytes);
        let replies = std::mem::take(&mut self.parser.callbacks_mut().replies);
        self.send(replies.as_bytes());
    }
}

impl Tui {
    /// Starts `command` as the leader of a new terminal, and returns at once.
    pub fn start(mut command: Command, cols: u16, rows: u16, kitty: bool) -> Self {
        let (master, slave) = open_pty();
        set_size(&slave, cols, rows);
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: between fork and exec the closure makes only two system calls, which allocate and lock nothing.
        unsafe {
            command.pre_exec(|| {
                setsid()?;
                if libc::ioctl(0, libc::TIOCSCTTY as _, 0) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
            });
        }
        let child = command.spawn().unwrap_or_else(|error| panic!("can't start {:?}: {error}", command.get_program()));

        let outer = Outer { kitty: kitty.then(Vec::new), ..Outer::default() };
        let parser = vt100::Parser::new_with_callbacks(nonzero(rows), nonzero(cols), SCROLLBACK, outer);
        let master = Arc::new(master);
        let terminal = Terminal { parser, raw: Vec::new(), unsent: Vec::new(), master: Some(master.clone()) };
        let (terminal, hung_up) = (Arc::new(Mutex::new(terminal)), Arc::<AtomicBool>::default());
        let shared = (terminal.clone(), hung_up.clone());
        let reader = thread::spawn(move || pump(&master, &shared.0, &shared.1));
        Self { child: Mutex::new(child), terminal, hung_up, reader }
    }

    fn terminal(&self) -> MutexGuard<'_, Terminal> {
        self.terminal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.terminal().send(bytes.as_ref());
    }

    /// Waits until pi takes input with its extensions bound, which is when it first sets the window's title.
    #[track_caller]
    pub fn ready(&self) -> &Self {
        self.wait_until("pi to set the window's title", |_| self.title().contains('π'));
        self
    }

    /// Pastes a line and presses Enter.
    pub fn submit(&self, line: &str) {
        self.send(format!("\x1b[200~{line}\x1b[201~\r"));
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text));
    }

    #[track_caller]
    pub fn wait_gone(&self, text: &str) {
        self.wait_until(&format!("{text:?} to go"), |screen| !screen.contains(text));
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut(&str) -> bool) {
        let came = comes_true(|| condition(&self.screen()));
        assert!(came, "timed out waiting for {what}. The screen:\n{}", self.screen());
    }

    /// The visible text, one line for each row.
    pub fn screen(&self) -> String {
        self.with_screen(|screen| rows(screen).join("\n"))
    }

    pub fn with_screen<T>(&self, look: impl FnOnce(&vt100::Screen) -> T) -> T {
        look(self.terminal().parser.screen())
    }

    pub fn title(&self) -> String {
        self.terminal().parser.callbacks().title.clone()
    }

    /// The stack of kitty keyboard flags that the program has pushed.
    pub fn kitty_flags(&self) -> Vec<u16> {
        self.terminal().parser.callbacks().kitty.clone().unwrap_or_default()
    }

    /// Every byte that the program has written.
    pub fn raw(&self) -> Vec<u8> {
        self.terminal().raw.clone()
    }

    /// The primary screen below its scrollback: what the user finds once the program is gone.
    pub fn history(&self) -> String {
        let mut copy = vt100::Parser::default();
        *copy.screen_mut() = self.with_screen(Clone::clone);
        copy.process(b"\x1b[?47l");
        let screen = copy.screen_mut();
        let mut lines = Vec::new();
        for offset in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(offset);
            lines.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        lines.extend(rows(screen));
        lines.join("\n")
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        let mut terminal = self.terminal();
        terminal.parser.screen_mut().set_size(nonzero(rows), nonzero(cols));
        set_size(terminal.master.as_ref().expect("the terminal is open"), cols, rows);
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.lock().unwrap().id().try_into().unwrap())
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        assert!(self.exit_status().is_none(), "the program has already ended");
        kill(self.pid(), signal).unwrap();
    }

    /// The program's living children, their children, and so on.
    pub fn descendants(&self) -> Vec<Pid> {
        // Once the program is reaped, its id may be another process's.
        if self.exit_status().is_some() {
            return Vec::new();
        }
        family_of(self.pid()).split_off(1)
    }

    /// Closes the terminal, as closing its window does.
    pub fn hang_up(&self) {
        self.hung_up.store(true, Ordering::SeqCst);
        self.terminal().master = None;
        comes_true(|| self.reader.is_finished());
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().unwrap()
    }

    /// Waits until the program has ended and all of its output is on the screen.
    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        self.wait_until("the program to end", |_| self.exit_status().is_some());
        self.wait_until("every process to let go of the terminal", |_| self.reader.is_finished());
        self.exit_status().unwrap()
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        let descendants = self.descendants();
        let child = self.child.get_mut().unwrap_or_else(PoisonError::into_inner);
        child.kill().ok();
        for &pid in &descendants {
            kill(pid, Signal::SIGKILL).ok();
        }
        child.wait().ok();
        // A host holds its conversation's lock until it is gone, and a test may open that conversation next.
        comes_true(|| descendants.is_empty() || processes().iter().all(|(pid, _)| !descendants.contains(pid)));
        self.hung_up.store(true, Ordering::SeqCst);
    }
}

/// A process, its living children, their children, and so on.
pub fn family_of(pid: Pid) -> Vec<Pid> {
    let table = processes();
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        family.extend(table.iter().filter(|(_, parent)| *parent == member).map(|(pid, _)| *pid));
        next += 1;
    }
    family
}

/// Whether a process is alive. A zombie is not.
pub fn is_running(pid: Pid) -> bool {
    processes().iter().any(|(living, _)| *living == pid)
}

/// Each living process with its parent.
fn processes() -> Vec<(Pid, Pid)> {
    let output = Command::new("ps").args(["-A", "-o", "pid=,ppid=,stat="]).output().expect("the tests need ps");
    let parse = |line: &str| {
        let mut fields = line.split_whitespace();
        let mut pid = || fields.next()?.parse().ok().map(Pid::from_raw);
        let pair = (pid()?, pid()?);
        (!fields.next()?.starts_with('Z')).then_some(pair)
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect()
}

fn pump(mut master: &File, terminal: &Mutex<Terminal>, hung_up: &AtomicBool) {
    let mut buffer = vec![0; 1 << 16];
    while !hung_up.load(Ordering::SeqCst) {
        let mut events = PollFlags::POLLIN;
        events.set(PollFlags::POLLOUT, !terminal.lock().unwrap().unsent.is_empty());
        poll(&mut [PollFd::new(master.as_fd(), events)], 20u8).ok();
        let count = match master.read(&mut buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => 0,
            Ok(0) | Err(_) => return,
            Ok(count) => count,
        };
        terminal.lock().unwrap().receive(&buffer[..count]);
    }
}

/// Both ends close on exec from the start: a copy leaked to another test's child would keep the terminal open.
fn open_pty() -> (File, File) {
    static NAMING: Mutex<()> = Mutex::new(());
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    let _naming = NAMING.lock().unwrap();
    // SAFETY: the lock keeps other threads from ptsname's static buffer until the name is copied out.
    let name = unsafe { ptsname(&master) }.unwrap();
    let slave = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(name).unwrap();
    (master.as_fd().try_clone_to_owned().unwrap().into(), slave)
}

fn set_size(pty: &File, cols: u16, rows: u16) {
    let size = Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the descriptor is open, and TIOCSWINSZ only reads the one Winsize that it is given.
    assert_eq!(unsafe { libc::ioctl(pty.as_raw_fd(), libc::TIOCSWINSZ, &size) }, 0);
}

fn rows(screen: &vt100::Screen) -> Vec<String> {
    screen.rows(0, screen.size().1.get()).collect()
}

fn nonzero(size: u16) -> NonZeroU16 {
    NonZeroU16::new(size).expect("a terminal has at least one cell")
}
