//! The real terminal: taking it over, reading it, painting it and giving it back.

mod chrome;
pub mod input;
mod keys;
pub mod paint;
pub mod sequence;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use crossterm::terminal;
use pi_suite::host::inbox::Waker;
use pi_suite::host::outlet::{EXIT_PATIENCE, Outlet};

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

pub struct Terminal {
    output: Outlet,
    entered: bool,
}

impl Terminal {
    /// `waker` is woken when a terminal that was behind has caught up.
    pub fn enter(waker: Waker) -> io::Result<Self> {
        let mut terminal = Self { output: Outlet::new(io::stdout().as_fd(), Some(waker))?, entered: false };
        terminal.resume()?;
        Ok(terminal)
    }

    /// Gives the terminal back as it was found. A second call does nothing.
    pub fn leave(&mut self) {
        if std::mem::take(&mut self.entered) {
            // These fail only when the terminal is gone, and then there is nothing to restore.
            let _ = self.write(RESET.as_bytes());
            let _ = terminal::disable_raw_mode();
        }
    }

    /// Takes the terminal again after [`Self::leave`]. The screen is blank, and pi's modes are off.
    pub fn resume(&mut self) -> io::Result<()> {
        if !self.entered {
            terminal::enable_raw_mode()?;
            self.entered = true;
            self.write(ENTER.as_bytes())?;
        }
        Ok(())
    }

    /// Columns and rows; 80 by 24 if the terminal will not say.
    pub fn size(&self) -> (u16, u16) {
        terminal::window_size().map_or((80, 24), |size| (size.columns, size.rows))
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
        self.leave();
        self.drain(EXIT_PATIENCE);
    }
}
