//! Pausing, resuming, skipping and stopping a run.

use jiff::Timestamp;

use super::wait::Setbacks;
use super::{Doing, Purpose, Runner};
use crate::features::Context;
use crate::features::run::{Halt, PauseReason, RunError, RunState};
use crate::features::workflow::waiting::Outages;
use crate::pi::protocol::ToBridge;

impl Runner {
    /// Goes on with a run that is still active: it ends a wait, or takes back a pause that has not begun.
    pub fn press_on(&mut self, now: Timestamp) -> Result<(), RunError> {
        if matches!(self.doing, Doing::WaitingUntil(_)) {
            self.doing = Doing::Nothing;
            self.providers.outages.end_waits(now);
        } else if self.run.halt.is_some() && !self.step_is_cut() {
            self.run.halt = None;
        } else {
            return Err(RunError::StillRunning(self.run.program.title.clone()));
        }
        Ok(())
    }

    /// Goes on at the step that was interrupted or failed.
    pub fn resume(&mut self, cx: &mut Context) -> Result<(), RunError> {
        if !self.run.resume() {
            return Err(RunError::NothingLeft);
        }
        // A summary may still be on its way, and is not wanted any more.
        self.drop_what_is_awaited(cx);
        self.setbacks = Setbacks::default();
        self.providers.outages = Outages::default();
        self.announced = RunState::Active;
        Ok(())
    }

    /// Whether the step has been told to end.
    fn step_is_cut(&self) -> bool {
        match &self.doing {
            Doing::Job(_, Purpose::Send { is_cut } | Purpose::Shell { is_cut }) => *is_cut,
            Doing::Running(command) => command.is_cut(),
            Doing::Aborting => true,
            _ => false,
        }
    }

    /// Halts after the current step, or `at_once` by cutting that short.
    pub fn halt(&mut self, cx: &mut Context, halt: Halt, at_once: bool) {
        self.run.halt = Some(halt);
        match &mut self.doing {
            Doing::Running(command) if at_once => command.halt(cx),
            Doing::AwaitingAnswer if at_once => {
                self.doing = Doing::Aborting;
                cx.tell_bridge(ToBridge::Abort);
            }
            Doing::Job(_, Purpose::Shell { is_cut }) if at_once && !*is_cut => {
                *is_cut = true;
                cx.tell_bridge(ToBridge::AbortShell);
            }
            Doing::Job(_, Purpose::Send { is_cut }) => *is_cut |= at_once,
            _ if self.run.running().is_some() => {}
            _ => self.cut_step_short(cx, PauseReason::Escape),
        }
    }

    /// Something has taken the conversation away from the run. A command is left to finish.
    pub fn interrupt(&mut self, cx: &mut Context, reason: PauseReason) {
        if !self.run.is_active() {
            return;
        }
        if matches!(self.run.halt, None | Some(Halt::Skip)) {
            self.run.halt = Some(Halt::Pause(reason.clone()));
        }
        if !matches!(self.doing, Doing::Running(_)) {
            self.cut_step_short(cx, reason);
        }
    }

    /// Esc was pressed while pi had nothing to abort: during a command, a wait, or the instant between two steps.
    pub fn on_escape(&mut self, cx: &mut Context) {
        if self.run.is_active() && self.run.halt.is_none() {
            let in_command = matches!(self.doing, Doing::Running(_));
            self.halt(cx, Halt::Pause(PauseReason::Escape), !in_command);
        }
    }

    /// A halt that was asked for decides what follows. Without one, the run pauses for `reason`.
    pub(super) fn cut_step_short(&mut self, cx: &mut Context, reason: PauseReason) {
        self.drop_what_is_awaited(cx);
        self.run.interrupt(reason, cx.now());
    }

    fn drop_what_is_awaited(&mut self, cx: &mut Context) {
        if let Doing::Job(ticket, _) = std::mem::replace(&mut self.doing, Doing::Nothing) {
            cx.cancel(ticket);
        }
    }
}
