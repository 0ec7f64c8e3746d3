//! One step, from pi being idle to its outcome.

use super::files::LookFor;
use super::wait::Setbacks;
use super::{Doing, Purpose, Runner};
use crate::engine::queue::{AfterMove, Job, JobError, JobResult};
use crate::features::Context;
use crate::features::run::{PauseReason, SkipReason, Status};
use crate::features::workflow::{Action, anchor};
use crate::pi::protocol::{Level, ModelChoice, Ticket, ToBridge};
use crate::pi::session::Answer;

impl Runner {
    pub fn on_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        let Doing::Job(awaited, purpose) = self.doing else { return };
        if awaited != ticket {
            return;
        }
        self.doing = Doing::Nothing;
        match (purpose, result) {
            // The session will show what became of the step once pi is idle again.
            (_, Err(JobError::Lost(_) | JobError::Cancelled)) => {}
            (Purpose::RestoreModel, result) => {
                self.on_other_model = false;
                if let Err(why) = result {
                    cx.notify(Level::Warning, &format!("Your own model could not be put back: {why}"));
                }
            }
            (Purpose::Shell { .. }, Err(JobError::Failed(why))) => self.cut_step_short(cx, PauseReason::Other(why)),
            (_, Err(JobError::Failed(why))) => self.finish_step(cx, Status::Failed(why)),
            (_, Err(JobError::Busy)) => {
                self.run.put_back();
                if self.run.halt.is_some() {
                    self.cut_step_short(cx, PauseReason::Escape);
                }
            }
            (Purpose::AwaitIdle, Ok(())) => self.on_idle(cx),
            (Purpose::ChooseModel, Ok(())) => self.begin_step(cx),
            (Purpose::Send { is_cut: false }, Ok(())) => self.doing = Doing::AwaitingAnswer,
            (Purpose::Send { is_cut: true }, Ok(())) => {
                self.doing = Doing::Aborting;
                cx.tell_bridge(ToBridge::Abort);
            }
            (Purpose::Return | Purpose::Withdraw, Ok(())) => {
                // A restart takes the model from the branch, and this branch may end on a step's.
                self.on_other_model = self.run.notes.own_model.is_some();
                if purpose == Purpose::Return {
                    self.finish_step(cx, Status::Done);
                }
            }
            (Purpose::Shell { .. }, Ok(())) => self.queue(cx, Job::Claim, Purpose::ConfirmShell),
            (Purpose::ConfirmShell, Ok(())) => self.confirm_shell(cx),
        }
    }

    /// Judges the step if it was under way, and otherwise takes it one stage nearer to its beginning.
    pub(super) fn on_idle(&mut self, cx: &mut Context) {
        // This is counted only now, because a jump or a rewind that was ahead in the queue changes it.
        if self.run.steps.iter().all(|step| step.started.is_none()) && self.run.halt.is_none() {
            self.run.skip_answered(self.run.program.answered_in(cx.session()));
        }
        if let Some(status) = self.shell_status(cx) {
            return self.finish_step(cx, status);
        }
        let Some(index) = self.run.current() else { return };
        match self.answer(cx) {
            Some(answer) if self.run.steps[index].status == Status::Running => {
                return self.judge(cx, Some(answer), false);
            }
            Some(Answer::Complete(_)) => return self.finish_step(cx, Status::Done),
            _ => {}
        }
        let step = &self.run.program.steps[index];
        if self.run.halt.is_some() {
            self.cut_step_short(cx, PauseReason::Escape);
        } else if let Some(target) = self.before_fruitless_try(cx) {
            self.queue(cx, Job::Move(target, AfterMove::CarryState), Purpose::Withdraw);
        } else if !self.has_looked {
            self.look_for(cx, LookFor::RunStart);
        } else if let Some(round) = self.round_without_start() {
            self.look_for(cx, LookFor::RoundStart(round));
        } else if step.action == Action::Compare {
            self.look_for(cx, LookFor::RoundEnd);
        } else if step.options.only_if_changes && self.run.steps[index].started.is_none() {
            self.check_changes(cx);
        } else {
            self.choose_model(cx);
        }
    }

    pub(super) fn choose_model(&mut self, cx: &mut Context) {
        let Some(step) = self.run.current_step() else { return };
        let mut options = step.options.clone();
        if step.action.asks_model() {
            (options.model, _) = self.soonest_model(cx.now());
            self.setbacks.model.clone_from(&options.model);
            if let Some(until) = self.yields_until(cx.now()) {
                return self.begin_wait(
                    cx,
                    cx.now().duration_until(until),
                    "another item has met the provider's limit",
                );
            }
        }
        if !self.on_other_model && (options.changes_model() || self.run.notes.own_model.is_some()) {
            self.run.notes.own_model = Some(cx.model().clone());
        }
        if !options.changes_model() {
            return self.begin_step(cx);
        }
        self.on_other_model = true;
        // A change of model resets the thinking level, so the user's is asked for again.
        let thinking = options.thinking.or(self.run.notes.own_model.as_ref().and_then(|own| own.thinking));
        self.queue(cx, Job::Choose(ModelChoice { model: options.model, thinking }), Purpose::ChooseModel);
    }

    fn begin_step(&mut self, cx: &mut Context) {
        let Some(step) = self.run.current_step().cloned() else { return };
        if let Some(text) = self.run.message() {
            return self.begin_message(cx, text);
        }
        self.run.begin(cx.now(), cx.session().position().last);
        match step.action {
            Action::Run { line, argv } => self.start_command(cx, line, argv),
            Action::Shell(line) => self.queue(cx, Job::Shell(line), Purpose::Shell { is_cut: false }),
            Action::Return(message) => self.return_to(cx, &message),
            Action::Clear => self.clear_context(cx),
            Action::Reenter(end) => self.queue(cx, Job::Move(end, AfterMove::CarryState), Purpose::Return),
            Action::Send(_) | Action::Tell | Action::Compare => self.finish_step(cx, Status::Unneeded),
        }
    }

    fn return_to(&mut self, cx: &mut Context, message: &str) {
        let exact = anchor::of_message(cx.session(), message);
        let Some(target) = exact.clone().or_else(|| anchor::first(cx.session())) else {
            return self.finish_step(cx, Status::Skipped(SkipReason::NoAnchor));
        };
        if exact.is_none() && !self.run.program.source.is_review() {
            self.warn("its message is not in this conversation, so it went to the first answer");
        }
        self.queue(cx, Job::Move(target, AfterMove::CarryState), Purpose::Return);
    }

    fn clear_context(&mut self, cx: &mut Context) {
        let branch = cx.session().branch();
        let has_messages = branch.iter().any(|entry| entry.kind.is_message());
        match branch.first().map(|root| root.id.clone()).filter(|_| has_messages) {
            Some(root) => self.queue(cx, Job::Move(root, AfterMove::CarryState), Purpose::Return),
            None => self.finish_step(cx, Status::Done),
        }
    }

    pub(super) fn warn(&mut self, warning: &str) {
        if let Some(step) = self.run.progress_mut() {
            step.warning = Some(warning.to_owned());
        }
    }

    pub(super) fn finish_step(&mut self, cx: &mut Context, status: Status) {
        if let Some(index) = self.run.current()
            && let Some(warning) = &self.run.steps[index].warning
        {
            cx.notify(Level::Warning, &format!("{}: {warning}.", self.run.program.steps[index].label));
        }
        self.doing = Doing::Nothing;
        self.setbacks = Setbacks::default();
        self.run.finish(status, cx.now());
    }
}
