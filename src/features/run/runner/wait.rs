//! A step whose provider has failed: whether to ask again, to turn to another model, or to wait.

use jiff::{SignedDuration, Timestamp};

use super::{Doing, Runner, TurnFault};
use crate::features::run::{PauseReason, Status};
use crate::features::workflow::Source;
use crate::features::workflow::waiting::{MAX_WAIT, ModelName, Outages};
use crate::features::{Context, Show};
use crate::pi::protocol::Level;
use crate::pi::provider::{Outlook, ProviderError};
use crate::pi::session::Stop;
use crate::text;

/// An answer that was refused, filtered or malformed is asked for again this often in one step.
const MOST_REPEATS: u8 = 2;
/// The user is alerted once a step's waits add up to this.
const LONG_WAIT: SignedDuration = SignedDuration::from_mins(15);

/// What is known of the models. A worker keeps it from one assignment to the next.
#[derive(Default)]
pub struct Providers {
    pub outages: Outages,
    /// The other workers have yet to be told of this outage.
    pub news: Option<(ModelName, Timestamp)>,
    /// The run has had an answer, though in another assignment or from another worker.
    pub has_answered: bool,
}

/// How the current step has fared since it began, or since the user last resumed the run.
#[derive(Default)]
pub(super) struct Setbacks {
    waited: SignedDuration,
    repeats: u8,
    /// It has been put back, to be sent again.
    pub is_sent_again: bool,
    /// The model that was asked last.
    pub model: ModelName,
}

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
        let is_of_this_turn =
            |error: &ProviderError| error.is_of_compaction || Stop::error(&error.message) == Stop::error(reason);
        let reported = self.provider_error.take().filter(is_of_this_turn);
        let error = reported.unwrap_or_else(|| ProviderError { message: reason.to_owned(), ..Default::default() });
        let reason = &if error.is_of_compaction { text::preview(&error.message, 500) } else { reason.to_owned() };
        let is_own_model_proven = self.providers.has_answered && self.setbacks.model.is_none();
        match error.outlook(cx.now()) {
            Outlook::BadAnswer if self.setbacks.repeats < MOST_REPEATS => {
                self.setbacks.repeats += 1;
                self.send_again(cx);
            }
            Outlook::BadAnswer => self.fail_for_conversation(cx, reason),
            // This model has taken an earlier request, so it objects to something in this conversation.
            Outlook::BadRequest if self.can_go_on(cx) || is_own_model_proven => self.fail_for_conversation(cx, reason),
            Outlook::Passes => self.on_outage(cx, error.named_delay(cx.now()), reason),
            Outlook::NoConnection if self.has_reached_provider(cx) => self.on_outage(cx, None, reason),
            Outlook::NoConnection if !self.run.program.fallback_models.is_empty() => self.on_outage(cx, None, reason),
            Outlook::NoConnection | Outlook::BadRequest | Outlook::NeedsPerson => {
                self.on_outage(cx, Some(SignedDuration::MAX), reason);
            }
        }
    }

    fn fail_for_conversation(&mut self, cx: &mut Context, reason: &str) {
        self.turn_fault = Some(TurnFault::Refused);
        self.finish_step(cx, Status::Failed(reason.to_owned()));
    }

    /// `named` is as for [`Outages::note`].
    pub(super) fn on_outage(&mut self, cx: &mut Context, named: Option<SignedDuration>, reason: &str) {
        let model = self.setbacks.model.clone();
        self.providers.outages.note(model.clone(), named, cx.now());
        self.providers.news = self.providers.outages.until(&model, cx.now()).map(|until| (model, until));
        let (next, wait) = self.soonest_model(cx.now());
        if wait.is_zero() {
            let next = next.as_deref().unwrap_or("The run's own model");
            cx.notify(Level::Warning, &format!("{next} takes over, after: {reason}"));
            self.send_again(cx);
        } else if self.run.program.wait_on_rate_limit && wait <= MAX_WAIT - self.setbacks.waited {
            self.alert_about_long_wait(cx, wait);
            self.begin_wait(cx, wait, reason);
        } else if !self.run.program.wait_on_rate_limit || named == Some(SignedDuration::MAX) {
            self.finish_step(cx, Status::Failed(reason.to_owned()));
        } else {
            let (next_try, most) = (text::duration(wait), MAX_WAIT.as_hours());
            let why = format!("{reason} (the next try would be in {next_try}, and a step waits at most {most} hours)");
            self.finish_step(cx, Status::Failed(why));
        }
    }

    /// The model for the current step, and the time until it is expected back.
    pub(super) fn soonest_model(&self, now: Timestamp) -> (ModelName, SignedDuration) {
        let first = self.run.current_step().and_then(|step| step.options.model.clone());
        self.providers.outages.soonest(first, &self.run.program.fallback_models, now)
    }

    fn send_again(&mut self, cx: &mut Context) {
        if self.run.halt.is_some() {
            return self.cut_step_short(cx, PauseReason::Escape);
        }
        self.setbacks.is_sent_again = true;
        self.run.put_back();
        self.doing = Doing::Nothing;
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
        self.providers.has_answered || self.can_go_on(cx)
    }

    fn alert_about_long_wait(&mut self, cx: &mut Context, wait: SignedDuration) {
        let was_long = self.setbacks.waited >= LONG_WAIT;
        self.setbacks.waited += wait;
        if !was_long && self.setbacks.waited >= LONG_WAIT {
            cx.show(Show::Alert(format!("{} has a long wait for its provider", self.run.program.title)));
        }
    }

    /// Until when a worker leaves the step's model alone, since another has been told to wait for it. Any other run
    /// waits only after a failure of its present step.
    pub(super) fn yields_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.providers
            .outages
            .until(&self.setbacks.model, now)
            .filter(|_| self.run.program.source == Source::Assignment)
    }

    pub(super) fn begin_wait(&mut self, cx: &mut Context, wait: SignedDuration, reason: &str) {
        let Some(step) = self.run.current() else { return };
        if self.run.halt.is_some() {
            return self.cut_step_short(cx, PauseReason::Escape);
        }
        self.send_again(cx);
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
