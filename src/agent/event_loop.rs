//! The one loop. It reads the PTY and has the view read the terminal, so an echoed key crosses no thread, and it
//! sleeps until one of them, another thread, a signal or a deadline wakes it.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use nix::errno::Errno;
use nix::sys::select::{FdSet, select};
use nix::sys::time::{TimeVal, TimeValLike};

use super::inbox::LoopMessage;
use super::{Agent, PiState, Pty, View, ViewEvent};
use crate::engine::Event;
use crate::features::Feature;
use crate::features::report::REPORT_OWNER;
use crate::os::process::Ending;

/// How much of pi's output is taken before the keys are looked at again.
pub const READ_BUDGET: usize = 16 << 10;
/// How long other threads' messages are handled before the keys are looked at again.
const INBOX_BUDGET: Duration = Duration::from_millis(1);
/// A shorter read has emptied the PTY, and asking again would only delay the echo.
const SHORT_READ: usize = 1024;
/// `select` refuses a very long time-out on some systems.
const MAX_SLEEP: Duration = Duration::from_secs(24 * 3600);
/// The time-out of `select` stands still while the machine sleeps, so the wall clock is looked at this often.
const CLOCK_PATIENCE: Duration = Duration::from_secs(5);

/// A worker whose tool ignores the abort is waited for this long. The keepers then end it, and remove its workspace.
const PLAN_RUN_PATIENCE: Duration = Duration::from_secs(15);

/// Why the loop woke.
#[derive(Default)]
struct Ready {
    view_input: bool,
    view_client: bool,
    view_deadline: bool,
    pty: bool,
    inbox: bool,
}

impl Agent {
    /// Starts pi, and returns how it ended.
    pub fn run(&mut self, view: &mut dyn View) -> io::Result<Ending> {
        self.start_pi(&self.setup.args.clone())?;
        let mut buffer = vec![0; READ_BUDGET];
        loop {
            while !self.pending.is_empty() {
                self.update_view(view);
            }
            if let Some(pty) = &mut self.pty {
                pty.flush();
            }
            self.go_on_leaving();
            self.end_when_finished();
            if let PiState::Over(ending) = &self.state {
                let ending = ending.clone();
                self.finish_plan_run(view);
                self.finish_reports(view);
                return Ok(ending);
            }
            view.draw(self);
            let ready = self.sleep(view)?;
            self.handle_ready(&ready, view, &mut buffer);
        }
    }

    /// Waits until a plan's run has kept its items' files, and has removed its workspaces.
    fn finish_plan_run(&mut self, view: &mut dyn View) {
        self.listing.withdraw();
        self.tell(Event::Quitting);
        let deadline = Instant::now() + PLAN_RUN_PATIENCE;
        while self.engine.features().conductor.is_busy()
            && let Some(message) = self.inbox.wait_until(deadline)
        {
            if let LoopMessage::Event(event @ (Event::Finished(..) | Event::News(_))) = message {
                self.tell(event);
                self.update_view(view);
            }
        }
    }

    /// Waits until the run's last report is stored, and the user has been notified.
    fn finish_reports(&mut self, view: &mut dyn View) {
        self.tell(Event::Exiting);
        // Any other result is dropped, since it could lead to more work.
        while let awaited = self.engine.requests_of(REPORT_OWNER)
            && !awaited.is_empty()
        {
            if let LoopMessage::Event(Event::Finished(ticket, finished)) = self.inbox.wait()
                && awaited.contains(&ticket)
            {
                self.tell(Event::Finished(ticket, finished));
            }
        }
        while !self.pending.is_empty() {
            self.update_view(view);
        }
    }

    fn handle_ready(&mut self, ready: &Ready, view: &mut dyn View, buffer: &mut [u8]) {
        // This comes first, because the keys of a client that has been killed are the shell's.
        if ready.view_client {
            view.handle(self, ViewEvent::ClientReady);
        }
        if ready.view_input {
            view.handle(self, ViewEvent::InputReady);
        }
        if ready.pty {
            self.read_pty(view, buffer);
        }
        if ready.view_deadline && !ready.view_input {
            view.handle(self, ViewEvent::DeadlinePassed);
        }
        if ready.inbox || self.engine_is_due() {
            self.read_inbox();
            if self.engine_is_due() {
                self.tell(Event::Tick);
            }
            self.update_view(view);
            self.handle_signals(view);
        }
    }

    fn read_inbox(&mut self) {
        let deadline = Instant::now() + INBOX_BUDGET;
        self.inbox.clear_wakeups();
        while let Some(message) = self.inbox.try_take() {
            self.on_message(message);
            if Instant::now() > deadline {
                return self.inbox.waker().wake();
            }
        }
    }

    /// Gives the view what pi has written, up to the buffer's size. Returns whether there was anything.
    pub(super) fn read_pty(&mut self, view: &mut dyn View, buffer: &mut [u8]) -> bool {
        let Some(pty) = &mut self.pty else { return false };
        let mut filled = 0;
        while filled < buffer.len() {
            let length = pty.read(&mut buffer[filled..]);
            filled += length;
            if length < SHORT_READ {
                break;
            }
        }
        if filled > 0 {
            view.handle(self, ViewEvent::PiOutput(&buffer[..filled]));
        }
        filled > 0
    }

    fn time_to_engine_deadline(&self) -> Option<Duration> {
        let deadline = self.engine.deadline()?;
        Some(Timestamp::now().duration_until(deadline).try_into().unwrap_or_default())
    }

    fn engine_is_due(&self) -> bool {
        self.time_to_engine_deadline() == Some(Duration::ZERO)
    }

    /// This uses `select`, because `poll` does not work on terminals under macOS.
    fn sleep(&self, view: &dyn View) -> io::Result<Ready> {
        // Drawing can end the agent, by finding that the terminal is gone.
        if !self.pending.is_empty() || matches!(self.state, PiState::Over(_)) {
            return Ok(Ready::default());
        }
        let watched = view.watched(self);
        let pty = self.pty.as_ref().and_then(Pty::fd);
        let inbox = Some(self.inbox.wakeups());
        let mut readable = FdSet::new();
        for fd in [watched.input, watched.client, pty, inbox].into_iter().flatten() {
            readable.insert(fd);
        }
        let mut writable = FdSet::new();
        if let Some(fd) = pty
            && self.pty.as_ref().is_some_and(Pty::has_queued)
        {
            writable.insert(fd);
        }

        let deadline = [watched.deadline, self.leaving.deadline()].into_iter().flatten().min();
        let time_to_deadline = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        let time_to_engine = self.time_to_engine_deadline().map(|time| time.min(CLOCK_PATIENCE));
        let time_left = [time_to_deadline, time_to_engine].into_iter().flatten().min();
        let mut timeout = time_left.map(|left| TimeVal::microseconds(left.min(MAX_SLEEP).as_micros() as i64 + 1));
        match select(None, &mut readable, &mut writable, None, &mut timeout) {
            Ok(_) => {}
            Err(Errno::EINTR) => return Ok(Ready::default()),
            Err(error) => return Err(error.into()),
        }

        let is_readable = |fd: Option<BorrowedFd>| fd.is_some_and(|fd| readable.contains(fd));
        Ok(Ready {
            view_input: is_readable(watched.input),
            view_client: is_readable(watched.client),
            view_deadline: watched.deadline.is_some_and(|at| at <= Instant::now()),
            pty: is_readable(pty),
            inbox: is_readable(inbox),
        })
    }
}
