//! A step that sends a message: how its turn ended, and whether to try again.

use super::{Doing, Runner};
use crate::feature::Context;
use crate::pi::protocol::Level;
use crate::pi::session::{Answer, EntryId};
use crate::text::{self, Digest};
use crate::workflow::{Action, PauseReason, Progress, Status};

impl Runner {
    /// The current step's progress and the digest of its text, if it is a message that has been tried.
    fn tried_message(&self) -> Option<(&Progress, Digest)> {
        let progress = &self.run.steps[self.run.current()?];
        progress.started?;
        Some((progress, Digest::of(&*self.run.message()?)))
    }

    /// The answer to the current step, if its message has reached the conversation.
    pub(super) fn answer(&self, cx: &Context) -> Option<Answer> {
        let (progress, text) = self.tried_message()?;
        cx.session().answer_after(progress.mark.as_ref(), &text)
    }

    pub(super) fn before_fruitless_try(&self, cx: &Context) -> Option<EntryId> {
        let (progress, text) = self.tried_message()?;
        cx.session().before_fruitless_try(progress.mark.as_ref(), &text)
    }

    pub fn on_turn_ended(&mut self, cx: &mut Context, aborted: bool) {
        let was_our_abort = matches!(self.doing, Doing::Aborting);
        let was_our_turn = was_our_abort || matches!(self.doing, Doing::AwaitingAnswer);
        if was_our_turn {
            self.judge(cx, self.answer(cx), aborted);
        }
        if aborted && !was_our_abort {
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
            && matches!(self.doing, Doing::Nothing)
            && self.is_at_home(cx)
    }

    pub(super) fn judge(&mut self, cx: &mut Context, answer: Option<Answer>, aborted: bool) {
        let why = match answer {
            Some(Answer::Complete(_)) => return self.finish_step(cx, Status::Done),
            Some(Answer::Aborted) => return self.cut_step_short(cx, PauseReason::Escape),
            _ if aborted => return self.cut_step_short(cx, PauseReason::Escape),
            Some(Answer::Error(reason)) if self.wait_out(cx, &reason) => return,
            Some(Answer::Error(reason)) => reason.into(),
            Some(Answer::CutOff) => "the answer was cut off at the model's output limit".to_owned(),
            Some(Answer::Unfinished) => "the turn ended without an answer".to_owned(),
            None => "the message did not reach the model".to_owned(),
        };
        self.finish_step(cx, Status::Failed(why));
    }

    /// Returns whether `error` is a rate limit that the run will wait for.
    fn wait_out(&mut self, cx: &mut Context, error: &str) -> bool {
        if !self.run.program.wait_on_rate_limit {
            return false;
        }
        let Some(wait) = self.backoff.wait_after(error) else { return false };
        self.run.put_back();
        self.doing = Doing::WaitingUntil(cx.now() + wait);
        if self.run.halt.is_some() {
            self.cut_step_short(cx, PauseReason::Escape);
        } else {
            let wait = text::duration(wait);
            cx.notify(Level::Warning, &format!("The provider's rate limit was reached. Trying again in {wait}."));
        }
        true
    }
}
