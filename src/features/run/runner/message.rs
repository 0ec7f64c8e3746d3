//! A step that sends a message: what it sends, and how its turn ended.

use std::sync::Arc;

use super::{Doing, Purpose, Runner, TurnFault};
use crate::engine::queue::Job;
use crate::features::Context;
use crate::features::run::{PauseReason, Progress, Status};
use crate::features::workflow::Action;
use crate::pi::session::{Answer, EntryId, GO_ON};
use crate::text::Digest;

impl Runner {
    /// Sends the step's message. If an earlier try broke off after it had called tools, the model is told to go on.
    pub(super) fn begin_message(&mut self, cx: &mut Context, message: Arc<str>) {
        // The user may have changed the model since the run began.
        if let Err(why) = self.run.program.budget.check_price(cx.catalog(), None) {
            return self.cut_step_short(cx, PauseReason::Other(why.to_string()));
        }
        let Some(index) = self.run.current() else { return };
        self.provider_error = None;
        let earlier = self.run.steps[index].clone();
        let follows_error = matches!(self.answer(cx), Some(Answer::Error(_)));
        let goes_on = self.can_go_on(cx);
        self.run.begin(cx.now(), cx.session().position().last);

        let progress = &mut self.run.steps[index];
        if follows_error {
            progress.retries += 1;
        }
        if self.setbacks.is_sent_again || (goes_on && self.watchdog.has_aborted_turn()) {
            progress.started = earlier.started;
        }
        if goes_on {
            progress.models = earlier.models;
            progress.go_on_mark = std::mem::replace(&mut progress.mark, earlier.mark);
            progress.warning = earlier.warning;
        }
        let text = if goes_on { GO_ON.into() } else { message };
        let job = if self.run.program.steps[index].is_literal { Job::SendLiteral(text) } else { Job::Send(text) };
        self.queue(cx, job, Purpose::Send { is_cut: false });
    }

    /// The current step's progress and the digest of its text, if it is a message that has been tried.
    fn tried_message(&self) -> Option<(&Progress, Digest)> {
        let progress = &self.run.steps[self.run.current()?];
        progress.started?;
        Some((progress, Digest::of(&*self.run.message()?)))
    }

    /// The entry after which the current step last sent something, and the digest of what it sent.
    fn latest_try(&self) -> Option<(Option<&EntryId>, Digest)> {
        let (progress, text) = self.tried_message()?;
        match &progress.go_on_mark {
            Some(mark) => Some((Some(mark), Digest::of(GO_ON))),
            None => Some((progress.mark.as_ref(), text)),
        }
    }

    /// The answer to the current step, if its message has reached the conversation.
    pub(super) fn answer(&self, cx: &Context) -> Option<Answer> {
        let (mark, text) = self.latest_try()?;
        cx.session().answer_after(mark, &text)
    }

    pub(super) fn before_fruitless_try(&self, cx: &Context) -> Option<EntryId> {
        let (mark, text) = self.latest_try()?;
        cx.session().before_fruitless_try(mark, &text)
    }

    pub(super) fn can_go_on(&self, cx: &Context) -> bool {
        self.tried_message().is_some_and(|(progress, text)| cx.session().ends_in_work_on(progress.mark.as_ref(), &text))
    }

    pub fn on_turn_ended(&mut self, cx: &mut Context, aborted: bool) {
        let was_our_abort = matches!(self.doing, Doing::Aborting);
        let was_our_turn = was_our_abort || matches!(self.doing, Doing::AwaitingAnswer);
        if was_our_turn {
            self.judge(cx, self.answer(cx), aborted);
        }
        if aborted && !was_our_abort && !self.watchdog.has_aborted_turn() {
            self.interrupt(cx, PauseReason::Escape);
        } else if was_our_turn && self.can_follow_at_once(cx) {
            self.on_idle(cx);
        }
    }

    /// pi is idle as a turn ends, so the next message need not ask. If pi begins something else first, sending is
    /// refused and tried again. Any other step does ask, because it needs its record stored or pi's model known.
    fn can_follow_at_once(&self, cx: &Context) -> bool {
        let is_plain_message = self.run.current_step().is_some_and(|step| {
            matches!(step.action, Action::Send(_)) && !step.options.changes_model() && !step.options.only_if_changes
        });
        is_plain_message
            && self.run.is_active()
            && self.run.over_budget().is_none()
            && self.run.notes.own_model.is_none()
            && self.providers.outages.is_empty()
            && matches!(self.doing, Doing::Nothing)
            && self.is_at_home(cx)
    }

    pub(super) fn judge(&mut self, cx: &mut Context, answer: Option<Answer>, aborted: bool) {
        self.turn_fault = matches!(answer, Some(Answer::CutOff | Answer::Unfinished)).then_some(TurnFault::Spoilt);
        let why = match answer {
            Some(Answer::Complete(_)) => {
                self.providers.outages.end(&self.setbacks.model);
                return self.finish_step(cx, Status::Done);
            }
            _ if self.watchdog.has_aborted_turn() => return self.go_on_after_abort(cx),
            Some(Answer::Aborted) => return self.cut_step_short(cx, PauseReason::Escape),
            _ if aborted => return self.cut_step_short(cx, PauseReason::Escape),
            Some(Answer::Error(reason)) => return self.wait_or_fail(cx, &reason),
            Some(Answer::CutOff) => "the answer was cut off at the model's output limit".to_owned(),
            Some(Answer::Unfinished) => "the turn ended without an answer".to_owned(),
            None => "the message did not reach the model".to_owned(),
        };
        self.finish_step(cx, Status::Failed(why));
    }
}
