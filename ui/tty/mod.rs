//! The real terminal: taking it over, reading it, painting it and giving it back.

mod chrome;
mod images;
pub mod input;
mod keys;
pub mod paint;
pub mod sequence;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use nix::libc;
use nix::sys::termios::{self, LocalFlags};
use pi_suite::detach::connection::{ClientTerminal, Connection};
use pi_suite::detach::messages::ToClient;
use pi_suite::os::keeper;
use pi_suite::os::outlet::Outlet;
use pi_suite::os::wake::Waker;

/// Saves the title; then the alternate screen, no autowrap, bracketed paste and the mouse.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1000h\x1b[?1002h\x1b[?1006h";

/// Undoes every mode that pi-suite or pi can have set. Raw mode is not a sequence, and needs undoing apart.
pub const RESET: &str = concat!(
    // A write may have been cut off inside a sequence, a frame or a link.
    "\x18\x1b[?2026l\x1b]8;;\x1b\\\x1b[0m",
    // Each screen has its own stack of kitty flags, so ours is emptied before leaving.
    "\x1b[<99u\x1b[>4;0m\x1b[?1l\x1b>",
    "\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l\x1b[?1004l\x1b[?2031l\x1b[?2004l",
    "\x1b[?1049l\x1b[?7h\x1b[0 q\x1b[?25h\x1b[23;0t",
);

/// The attached client again, where the hook for panics can find it.
static CLIENT_FOR_PANICS: Mutex<Option<Connection>> = Mutex::new(None);

pub fn tell_client_of_panic(message: String) {
    if let Ok(client) = CLIENT_FOR_PANICS.try_lock()
        && let Some(client) = &*client
    {
        let _ = client.send(&ToClient::Panicked { message });
    }
}

/// A client's terminal. The host reads and paints it, and the client switches raw mode on and off.
pub struct Terminal {
    pub client: Connection,
    input: File,
    output: Outlet,
    entered: bool,
}

impl Terminal {
    /// `waker` is woken when a terminal that was behind has caught up.
    pub fn new(handed: ClientTerminal, waker: Waker) -> io::Result<Self> {
        let output = Outlet::new(handed.output.as_fd(), Some(waker))?;
        Ok(Self { client: handed.client, input: handed.input, output, entered: false })
    }

    /// Until this terminal is dropped, its client is the one that [`tell_client_of_panic`] tells.
    pub fn receive_panics(&self) {
        *CLIENT_FOR_PANICS.lock().unwrap_or_else(PoisonError::into_inner) = self.client.try_clone().ok();
    }

    /// A client that has gone is noticed by the next read.
    pub fn tell_client(&self, message: &ToClient) {
        let _ = self.client.send(message);
    }

    /// Takes the screen, which is then blank, with pi's modes off. A second call does nothing.
    pub fn enter(&mut self) {
        if !std::mem::replace(&mut self.entered, true) {
            // Writing fails only when the terminal is gone, which the next read finds out.
            let _ = self.write(ENTER.as_bytes());
        }
    }

    /// Gives the screen back as it was found. A second call does nothing.
    pub fn leave(&mut self) {
        if std::mem::take(&mut self.entered) {
            let _ = self.write(RESET.as_bytes());
        }
    }

    /// Does all of the restoring, for a client that was killed.
    pub fn restore_without_client(&self) {
        if self.entered {
            let _ = self.write(RESET.as_bytes());
            let _ = keeper::restore_terminal(&self.input, "");
        }
    }

    pub fn is_entered(&self) -> bool {
        self.entered
    }

    pub fn is_gone(&self) -> bool {
        termios::tcgetattr(&self.input).is_err()
    }

    /// Whether something has ended raw mode, as a shell does when the client gets SIGSTOP. The system keeps a
    /// background job from its terminal, but a host is no job of that shell, and has to look for itself.
    pub fn is_taken(&self) -> bool {
        termios::tcgetattr(&self.input).is_ok_and(|modes| modes.local_flags.contains(LocalFlags::ISIG))
    }

    /// Columns and rows, or `None` if the terminal will not say or was never given a size.
    pub fn size(&self) -> Option<(u16, u16)> {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the descriptor is open, and TIOCGWINSZ only writes the one winsize that it is given.
        unsafe { libc::ioctl(self.input.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        (size.ws_col != 0 || size.ws_row != 0).then_some((size.ws_col, size.ws_row))
    }

    pub fn input(&self) -> BorrowedFd<'_> {
        self.input.as_fd()
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.input).read(buffer)
    }

    /// Never waits, and fails only when the terminal is gone.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.output.write(bytes)
    }

    /// How many bytes the terminal has yet to take.
    pub fn backlog(&self) -> usize {
        self.output.backlog()
    }

    /// Waits until the terminal has taken everything, or has taken nothing for `patience`.
    pub fn drain(&self, patience: Duration) {
        self.output.drain(patience);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        *CLIENT_FOR_PANICS.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}
