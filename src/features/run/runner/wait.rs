//! A step whose provider has failed: whether to wait for it, and what the wait is counted as.

use jiff::{SignedDuration, Timestamp};

use super::{Doing, Runner};
use crate::features::run::{PauseReason, Status};
use crate::features::workflow::waiting::MAX_WAIT;
use crate::features::{Context, Show};
use crate::pi::protocol::Level;
use crate::pi::provider::{Outlook, ProviderError};
use crate::pi::session::Stop;
use crate::text;

/// A wait that has yet to be added to its step's progress.
#[derive(Clone, Copy)]
pub(super) struct UncountedWait {
    step: usize,
    since: Timestamp,
}

impl Runner {
    pub fn on_provider_error(&mut self, error: ProviderError) {
        self.provider_error = Some(error);
    }

    /// The step's answer is an error, of which the session has the text `reason`.
    pub(super) fn wait_or_fail(&mut self, cx: &mut Context, reason: &str) {
        // The bridge's report may have been lost with the link, or be of another turn.
        let reported = self.provider_error.take().filter(|error| Stop::error(&error.message) == Stop::error(reason));
        let error = reported.unwrap_or_else(|| ProviderError { message: reason.to_owned(), ..Default::default() });
        let will_pass = match error.outlook(cx.now()) {
            Outlook::Passes => true,
            Outlook::NoConnection => self.has_reached_provider(cx),
            Outlook::NeedsPerson => false,
        };
        if !will_pass || !self.run.program.wait_on_rate_limit {
            return self.finish_step(cx, Status::Failed(reason.to_owned()));
        }
        match self.backoff.next_wait(error.named_delay(cx.now())) {
            Some(wait) => self.begin_wait(cx, wait, reason),
            None => {
                let why = format!("{reason} (a step waits at most {} hours)", MAX_WAIT.as_hours());
                self.finish_step(cx, Status::Failed(why));
            }
        }
    }

    /// Whether the current step's model has answered in this run, if only with an error that was waited for.
    fn has_reached_provider(&self, cx: &Context) -> bool {
        let Some(current) = self.run.current_step() else { return false };
        for (step, progress) in self.run.program.steps.iter().zip(&self.run.steps) {
            let was_answered =
                progress.status == Status::Done || progress.usage.tokens > 0 || progress.waited.is_positive();
            if step.action.asks_model() && step.options.model == current.options.model && was_answered {
                return true;
            }
        }
        self.can_go_on(cx)
    }

    fn begin_wait(&mut self, cx: &mut Context, wait: SignedDuration, reason: &str) {
        let Some(step) = self.run.current() else { return };
        if self.run.halt.is_some() {
            return self.cut_step_short(cx, PauseReason::Escape);
        }
        self.run.put_back();
        self.doing = Doing::WaitingUntil(cx.now() + wait);
        self.uncounted_wait = Some(UncountedWait { step, since: cx.now() });
        let line = format!("{} tries again in {}, after: {reason}", self.run.program.place(step), text::duration(wait));
        if cx.is_interactive() {
            cx.notify(Level::Warning, &line);
        } else {
            cx.show(Show::Wait { index: step, wait, reason: reason.to_owned(), line });
        }
    }

    /// Counts a wait once it is over, whether it ran out or the user ended it.
    pub(super) fn count_finished_wait(&mut self, now: Timestamp) {
        if self.retries_at().is_none()
            && let Some(UncountedWait { step, since }) = self.uncounted_wait.take()
        {
            self.run.steps[step].waited += now.duration_since(since).max(SignedDuration::ZERO);
        }
    }
}
