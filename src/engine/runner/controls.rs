//! Starting, pausing, resuming, skipping and stopping a run.

use super::{ASKED, Cut, Doing, INTERRUPTED, Runner};
use crate::engine::commands::Refusal;
use crate::engine::{Effect, Engine, Panel};
use crate::pi::protocol::{Level, ToBridge};
use crate::timeline::SpanOutcome;
use crate::workflow::journal::Journal;
use crate::workflow::rate_limit::Patience;
use crate::workflow::{Halt, Program, Run, RunState, Source};

impl Engine {
    pub(in crate::engine) fn start_program(&mut self, program: Program) -> Result<(), Refusal> {
        if let Some(other) = self.run().filter(|run| run.is_active()) {
            return Err(format!("{} is running. Stop it first with /workflow-stop.", other.program.title).into());
        }
        self.require_pi()?;
        self.refuse_while_planning()?;
        if self.runner.as_ref().is_some_and(|runner| runner.on_other_model) && self.run_is_at_home() {
            return Err("The last run has yet to put your model back. Try again when pi is idle.".into());
        }
        let answered = program.answered_in(&self.session);
        let run = Run::new(program, answered);
        self.runner = Some(Runner::new(run, Journal::default(), self.conversation.clone()));
        self.has_run_steps = true;
        self.reveal(Panel::Run);
        Ok(())
    }

    /// Goes on at the step that was interrupted or failed, or with `skip` at the one after it.
    pub(in crate::engine) fn resume_run(&mut self, skip: bool) -> Result<(), Refusal> {
        self.require_pi()?;
        self.refuse_while_planning()?;
        let (at_home, Some(runner)) = (self.run_is_at_home(), &mut self.runner) else {
            return Err("There is no run to go on with.".into());
        };
        match runner.run.state {
            RunState::Active if skip => self.halt(Halt::Skip, true),
            RunState::Active if matches!(runner.doing, Doing::WaitingOut { .. }) => runner.doing = Doing::Nothing,
            RunState::Active if runner.run.halt.is_some() && !runner.doing.is_cut() => runner.run.halt = None,
            RunState::Active => return Err(format!("{} is running.", runner.run.program.title).into()),
            _ if !at_home => {
                return Err("That run belongs to another conversation. Open it with pi's /resume first.".into());
            }
            _ => {
                if !runner.run.resume() {
                    return Err("The run has ended, and has no step to go on with.".into());
                }
                // A summary may still be on its way.
                (runner.doing, runner.patience) = (Doing::Nothing, Patience::default());
                runner.announced = RunState::Active;
                if skip {
                    self.halt(Halt::Skip, true);
                }
                self.mention_changed_source();
                self.has_run_steps = true;
                self.reveal(Panel::Run);
            }
        }
        Ok(())
    }

    fn mention_changed_source(&mut self) {
        let Some(program) = self.run().map(|run| &run.program) else { return };
        match program.source.clone() {
            Source::Wal { path, digest } => self.compare_wal(path, digest),
            source if !self.stores().is_ok_and(|stores| source.resolve(stores).as_ref() == Ok(program)) => {
                self.mention_change()
            }
            _ => {}
        }
    }

    pub(in crate::engine) fn mention_change(&mut self) {
        let title = self.run().map(|run| run.program.title.clone()).unwrap_or_default();
        self.notify(
            Level::Warning,
            &format!("{title} has changed since this run began. The run keeps the steps that it began with."),
        );
    }

    pub(in crate::engine) fn pause_run(&mut self, at_once: bool) -> Result<(), Refusal> {
        self.run().filter(|run| run.is_active()).ok_or("No workflow is running.")?;
        self.halt_and_say(Halt::Pause(ASKED.to_owned()), at_once);
        Ok(())
    }

    pub(in crate::engine) fn stop_run(&mut self, at_once: bool) -> Result<(), Refusal> {
        self.run().filter(|run| !matches!(run.state, RunState::Ended(_))).ok_or("No workflow is running.")?;
        self.halt_and_say(Halt::Stop, at_once);
        Ok(())
    }

    /// Pauses an active run after its step.
    pub(in crate::engine) fn hold_run(&mut self, why: &str) {
        if self.run().is_some_and(|run| run.is_active() && run.halt.is_none()) {
            self.halt(Halt::Pause(why.to_owned()), false);
        }
    }

    fn halt_and_say(&mut self, halt: Halt, at_once: bool) {
        let verb = if halt == Halt::Stop { "stop" } else { "pause" };
        self.halt(halt, at_once);
        if !at_once && self.run().is_some_and(Run::is_active) {
            self.notify(Level::Info, &format!("The run will {verb} after its current step."));
        }
    }

    /// After the current step, or `at_once` by cutting that short.
    pub(super) fn halt(&mut self, halt: Halt, at_once: bool) {
        let Some(runner) = &mut self.runner else { return };
        runner.run.halt = Some(halt);
        match &mut runner.doing {
            Doing::Running { ticket, cut: cut @ None, .. } if at_once => {
                *cut = Some(Cut::Halted);
                let ticket = *ticket;
                self.kill(ticket);
            }
            Doing::AwaitingAnswer { cut: cut @ false } if at_once => {
                *cut = true;
                self.effects.push(Effect::Bridge(ToBridge::Abort));
            }
            Doing::Shelling { ticket, cut: cut @ false } if at_once => {
                *cut = true;
                let ticket = *ticket;
                if self.withhold(ticket) {
                    self.cut_step_short(INTERRUPTED)
                } else {
                    self.effects.push(Effect::Bridge(ToBridge::AbortShell))
                }
            }
            // An abort now could come too early to catch the turn.
            Doing::Delivering { cut, .. } => *cut |= at_once,
            _ if runner.run.running().is_some() => {}
            _ => self.cut_step_short(INTERRUPTED),
        }
    }

    /// Something has taken the conversation away from the run. A command is left to finish.
    pub(in crate::engine) fn interrupt_run(&mut self, why: &str) {
        let Some(runner) = self.runner.as_mut().filter(|runner| runner.run.is_active()) else { return };
        if runner.run.halt != Some(Halt::Stop) && !matches!(runner.run.halt, Some(Halt::Pause(_))) {
            runner.run.halt = Some(Halt::Pause(why.to_owned()));
        }
        if !matches!(runner.doing, Doing::Running { .. }) {
            self.cut_step_short(why);
        }
    }

    /// Esc while pi had nothing to abort: during a command, a wait, or the instant between two steps.
    pub(in crate::engine) fn on_escape(&mut self) {
        if self.run().is_some_and(|run| run.is_active() && run.halt.is_none()) {
            let in_command = matches!(self.doing(), Doing::Running { .. });
            self.halt(Halt::Pause(INTERRUPTED.to_owned()), !in_command);
        }
    }

    pub(super) fn cut_step_short(&mut self, why: &str) {
        if let Doing::Shelling { ticket: span, .. } | Doing::ConfirmingShell { span, .. } = *self.doing() {
            self.withhold(span);
            self.end_span(span, SpanOutcome::Interrupted);
        }
        if let Some(runner) = &mut self.runner {
            runner.doing = Doing::Nothing;
            runner.run.interrupt(why, self.now);
        }
    }
}
