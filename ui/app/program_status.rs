//! Keeps the status that pi reports to the terminal (OSC 7501) true while pi-suite works or waits, and pi is idle.

use pi_suite::agent::Agent;
use pi_suite::detach::State;
use pi_suite::features::run::{self, Outcome, RunState};

use crate::pane::OwnStatus;

#[derive(Default)]
pub(super) struct ProgramStatus {
    had_run: bool,
    conversation: Option<String>,
    /// How the last run ended or paused. It stands until there is work again, or another conversation.
    verdict: Option<OwnStatus>,
}

impl ProgramStatus {
    /// `None` leaves pi's status as it is.
    pub fn follow(&mut self, agent: &Agent) -> Option<OwnStatus> {
        let engine = agent.engine();
        let has_run = engine.underway().has_run();
        if std::mem::replace(&mut self.had_run, has_run) && !has_run {
            self.verdict = run::latest(engine.features()).map(|run| match run.state() {
                RunState::Ended(Outcome::Succeeded) => OwnStatus::Done,
                RunState::Ended(Outcome::Failed) => OwnStatus::Error,
                RunState::Paused(_) if run.has_failed_step() => OwnStatus::Error,
                _ => OwnStatus::Idle,
            });
        }
        let conversation = engine.info().map(|info| &info.id);
        if self.conversation.as_ref() != conversation {
            self.conversation = conversation.cloned();
            self.verdict = None;
        }
        match agent.listed_state() {
            State::Waiting => Some(OwnStatus::Blocked),
            State::Working => {
                self.verdict = None;
                Some(OwnStatus::Working)
            }
            _ => self.verdict,
        }
    }
}
