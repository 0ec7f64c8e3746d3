//! How an agent in a PTY ends with nobody there: after the run that has outlived its terminal, or on `pi-suite stop`.

use std::time::{Duration, Instant};

use nix::libc::SIGTERM;

use super::{Agent, PiMode, PiState, View};
use crate::agent::drafts;
use crate::engine::Event;
use crate::features::RunControl;
use crate::pi::protocol::{SessionInfo, ToBridge};

/// A turn that goes on after the run, such as one whose tool ignores an abort, is waited for this long.
const TURN_PATIENCE: Duration = Duration::from_secs(30);
const PAUSE_PATIENCE: Duration = Duration::from_secs(5);
const DRAFT_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leaving {
    No,
    AfterRun,
    /// The run is over. The agent waits for pi to be idle, but no longer than this.
    WhenIdle(Instant),
    /// pi has been asked for its draft. Its answer also shows that it has stored all that it was given before.
    WithDraft(Instant),
}

impl Leaving {
    pub fn deadline(self) -> Option<Instant> {
        match self {
            Self::No | Self::AfterRun => None,
            Self::WhenIdle(deadline) | Self::WithDraft(deadline) => Some(deadline),
        }
    }
}

impl Agent {
    /// Has the agent end once no run is active, and store pi's draft first.
    pub fn leave_after_run(&mut self) {
        if self.leaving == Leaving::No {
            self.leaving = Leaving::AfterRun;
        }
    }

    /// Takes [`Agent::leave_after_run`] back, because the user has returned.
    pub fn stay(&mut self) {
        if !self.was_stopped() {
            self.leaving = Leaving::No;
        }
    }

    /// Whether `pi-suite stop` has asked for the end.
    pub fn was_stopped(&self) -> bool {
        !self.stoppers.is_empty()
    }

    /// Pauses the run, so that it can be resumed, and ends the agent.
    pub(super) fn stop(&mut self, view: &mut dyn View) {
        if !matches!(self.setup.mode, PiMode::Pty) {
            self.on_ending_signal(SIGTERM, view);
            return;
        }
        self.continue_pi();
        let mut deadline = Instant::now();
        if self.engine.underway().has_run() {
            self.tell(Event::Run(RunControl::PauseNow));
            deadline += PAUSE_PATIENCE;
        }
        self.leaving = Leaving::WhenIdle(deadline);
    }

    pub(super) fn go_on_leaving(&mut self) {
        if self.leaving == Leaving::No {
            return;
        }
        let now = Instant::now();
        if self.leaving == Leaving::AfterRun && !self.engine.underway().holds_exit() {
            self.leaving = Leaving::WhenIdle(now + TURN_PATIENCE);
        }
        let is_idle = self.engine.underway().is_nothing();
        match self.leaving {
            Leaving::WhenIdle(deadline) if is_idle || deadline <= now => {
                if self.state == PiState::Running && self.engine.info().is_some() {
                    self.link.send(ToBridge::ReadDraft);
                    self.leaving = Leaving::WithDraft(now + DRAFT_PATIENCE);
                } else {
                    self.quit(SIGTERM);
                }
            }
            Leaving::WithDraft(deadline) if deadline <= now => self.quit(SIGTERM),
            _ => {}
        }
    }

    pub(super) fn on_draft(&mut self, text: &str) {
        if !matches!(self.leaving, Leaving::WithDraft(_)) {
            return;
        }
        if let Some(info) = self.engine.info()
            && !text.trim().is_empty()
            && let Err(error) = drafts::store(&self.setup.paths.state, &info.id, text)
        {
            self.tell(Event::Trouble(format!("The draft cannot be stored: {error}.")));
            // The draft exists only in pi, so pi stays unless the user has asked for its end.
            if !self.was_stopped() {
                self.leaving = Leaving::No;
                return;
            }
        }
        self.quit(SIGTERM);
    }

    pub(super) fn restore_draft(&self, info: &SessionInfo) {
        if matches!(self.setup.mode, PiMode::Pty)
            && let Some(text) = drafts::take(&self.setup.paths.state, &info.id)
        {
            self.link.send(ToBridge::RestoreDraft { text });
        }
    }
}
