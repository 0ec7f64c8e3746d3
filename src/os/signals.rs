//! Notes signals for a loop, which handles them in its own time.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::unistd::Pid;

use super::wake::Waker;

const ENDING_SIGNALS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Notes signals for the loop. Once this is dropped, the ending signals end the process again.
pub struct Signals {
    raised: Vec<(i32, Arc<AtomicBool>)>,
    began_with_terminal: bool,
    is_dropped: Arc<AtomicBool>,
}

impl Signals {
    /// Watches the ending signals, and `others`.
    pub fn watch(others: &[i32], waker: &Waker) -> io::Result<Self> {
        let is_dropped = Arc::new(AtomicBool::new(false));
        let mut watched = Vec::new();
        for signal in ENDING_SIGNALS {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_dropped))?;
            watched.push(signal);
        }
        watched.extend(others);
        let mut raised = Vec::new();
        for signal in watched {
            let flag = Arc::new(AtomicBool::new(false));
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
            waker.wake_on_signal(signal)?;
            raised.push((signal, flag));
        }
        Ok(Self { raised, began_with_terminal: has_controlling_terminal(), is_dropped })
    }

    /// Whether the process had a controlling terminal when the watch began, and has none now.
    pub fn has_lost_terminal(&self) -> bool {
        self.began_with_terminal && !has_controlling_terminal()
    }

    /// Counts a watched signal as raised.
    pub fn note(&self, signal: i32) {
        if let Some((_, flag)) = self.raised.iter().find(|(watched, _)| *watched == signal) {
            flag.store(true, Ordering::SeqCst);
        }
    }

    /// Returns those raised since the last call. Call it after the inbox has been emptied, or a wake-up is lost.
    pub fn take(&self) -> Vec<i32> {
        let mut signals = Vec::new();
        for (signal, flag) in &self.raised {
            if flag.swap(false, Ordering::SeqCst) {
                signals.push(*signal);
            }
        }
        signals
    }
}

pub(super) fn has_controlling_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::SeqCst);
    }
}

/// Stops this process's job as Ctrl+Z would, and returns when the shell continues it.
pub fn suspend_job() {
    let default_action = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action, and then the handler that was there, are both sound for this signal.
    unsafe {
        if let Ok(ours) = signal::sigaction(Signal::SIGTSTP, &default_action) {
            // The whole job must stop, or the shell goes on waiting for a wrapper such as `cargo run`.
            let _ = signal::kill(Pid::from_raw(0), Signal::SIGTSTP);
            let _ = signal::sigaction(Signal::SIGTSTP, &ours);
        }
    }
}
