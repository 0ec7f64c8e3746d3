//! Carries out one run, a step at a time.
//!
//! Each step first claims the queue, which waits until pi is idle and proves that pi has stored the run's position. A
//! message's outcome is read from the session and never from an event alone. So a step that was under way when the link
//! dropped, or when pi was killed, is judged and not sent blindly again.

mod command;
mod controls;
mod files;
mod message;
mod stalls;
mod steps;
mod wait;
mod watchdog;

use jiff::{SignedDuration, Timestamp};

use self::command::RunningCommand;
use self::files::LookFor;
pub use self::wait::Providers;
use self::wait::{Setbacks, UncountedWait};
use self::watchdog::Watchdog;
use super::journal::{self, Journal};
use super::{Halt, Outcome, PauseReason, Run, RunState};
use crate::engine::queue::{Job, Owner};
use crate::features::workflow::{Action, Amendment, Source};
use crate::features::{Context, Show};
use crate::pi::protocol::{Level, Ticket, ToBridge};
use crate::pi::provider::ProviderError;
use crate::pi::session::Usage;

pub const OWNER: Owner = Owner("the workflow");

pub struct Runner {
    run: Run,
    /// The conversation that the run belongs to. Nothing of the run goes to another.
    conversation: String,
    journal: Journal,
    doing: Doing,
    /// The state that the user was last told of.
    announced: RunState,
    /// The files have been looked at, if only to find that there is no git.
    has_looked: bool,
    /// pi may be set to a step's model, and not the user's.
    on_other_model: bool,
    pub providers: Providers,
    setbacks: Setbacks,
    /// The latest failed request that the bridge has reported.
    provider_error: Option<ProviderError>,
    uncounted_wait: Option<UncountedWait>,
    watchdog: Watchdog,
    /// A command's output that the model is yet to be given.
    to_share: Option<String>,
    turn_fault: Option<TurnFault>,
}

/// How the last message has failed, if that was no fault of the provider's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TurnFault {
    /// Its answer was cut off, or never came to an end.
    Spoilt,
    /// The provider will not go on with this conversation.
    Refused,
}

enum Doing {
    Nothing,
    Job(Ticket, Purpose),
    AwaitingAnswer,
    /// The turn has been told to end.
    Aborting,
    WaitingUntil(Timestamp),
    Running(RunningCommand),
    Looking(LookFor),
    CheckingChanges,
}

/// What a job in the queue is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    AwaitIdle,
    /// Going back to before a try that came to nothing, so that the model does not see the message twice.
    Withdraw,
    ChooseModel,
    RestoreModel,
    /// With `is_cut`, the turn is aborted as soon as it has begun. Any sooner, an abort could miss it.
    Send {
        is_cut: bool,
    },
    Shell {
        is_cut: bool,
    },
    /// Waiting for the entry of a `!command` that has ended.
    ConfirmShell,
    Return,
}

impl Runner {
    pub fn new(run: Run, journal: Journal, conversation: &str) -> Self {
        Self {
            has_looked: run.notes.files_at_start.is_some() || run.program.source == Source::Assignment,
            on_other_model: run.notes.own_model.is_some(),
            announced: run.state.clone(),
            run,
            conversation: conversation.to_owned(),
            journal,
            doing: Doing::Nothing,
            providers: Providers::default(),
            setbacks: Setbacks::default(),
            provider_error: None,
            uncounted_wait: None,
            watchdog: Watchdog::default(),
            to_share: None,
            turn_fault: None,
        }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn belongs_to(&self, conversation: &str) -> bool {
        self.conversation == conversation
    }

    pub fn move_to(&mut self, conversation: &str) {
        conversation.clone_into(&mut self.conversation);
    }

    /// Whether pi has the run's conversation open, and can be told of it.
    pub fn is_at_home(&self, cx: &Context) -> bool {
        cx.is_linked() && self.belongs_to(cx.conversation()) && cx.require_ownership().is_ok()
    }

    pub fn turn_fault(&self) -> Option<TurnFault> {
        self.turn_fault
    }

    /// The next record holds the whole run, and so its new program.
    pub fn amend(&mut self, amendment: &Amendment) {
        self.run.program.amend(amendment);
        if amendment.sets_budget() {
            self.run.notes.budget_from = self.run.spent;
        }
        self.journal = Journal::default();
    }

    /// The machine has slept for this long, which counts against no limit. A wait for the provider goes by the clock.
    pub fn on_slept(&mut self, time: SignedDuration) {
        self.watchdog.postpone(time);
        if let Doing::Running(command) = &mut self.doing {
            command.postpone(time);
        }
    }

    pub fn is_on_other_model(&self) -> bool {
        self.on_other_model
    }

    /// Whether the run has more to do or to say.
    pub fn is_busy(&self) -> bool {
        self.run.is_active() || !matches!(self.doing, Doing::Nothing)
    }

    /// When a step that waits for its provider will be tried again.
    pub fn retries_at(&self) -> Option<Timestamp> {
        match self.doing {
            Doing::WaitingUntil(time) => Some(time),
            _ => None,
        }
    }

    /// When the run next needs an event, if only to look at the clock.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        if !self.run.is_active() {
            return None;
        }
        let budget =
            self.run.time_left().filter(SignedDuration::is_positive).and_then(|left| now.checked_add(left).ok());
        let step = match &self.doing {
            Doing::Running(command) => command.deadline(),
            _ => self.retries_at(),
        };
        budget.into_iter().chain(step).chain(self.watchdog.deadline()).min()
    }

    pub fn count_time(&mut self, passed: SignedDuration) {
        if self.run.is_active() {
            self.run.spent.time += passed.max(SignedDuration::ZERO);
        }
    }

    pub fn count_usage(&mut self, cx: &Context, usage: Usage) {
        if self.run.is_active() && self.belongs_to(cx.conversation()) {
            self.run.count_usage(usage);
        }
    }

    pub fn on_link_lost(&mut self) {
        self.watchdog.on_link_lost();
        // The last records may have been lost with the link, so the next one tells all.
        self.journal = Journal::default();
        // The turn's end may be lost too. The session will show it once pi is idle.
        if matches!(self.doing, Doing::AwaitingAnswer | Doing::Aborting) {
            self.doing = Doing::Nothing;
        }
    }

    /// Does whatever is due. It is called after every event.
    pub fn advance(&mut self, cx: &mut Context) {
        self.watch(cx);
        self.enforce_limits(cx);
        self.count_finished_wait(cx.now());
        self.record(cx);
        if !matches!(self.doing, Doing::Nothing) {
            return;
        }
        if self.announced != self.run.state {
            self.announced = self.run.state.clone();
            if !self.run.is_active() && !self.look_for(cx, LookFor::Summary) {
                self.announce(cx);
            }
        }
        if self.is_at_home(cx) && matches!(self.doing, Doing::Nothing) {
            self.ask_pi_for_next(cx);
        }
        if !self.run.is_active() || !self.belongs_to(cx.conversation()) {
            cx.release(OWNER);
        }
    }

    fn ask_pi_for_next(&mut self, cx: &mut Context) {
        // This goes out at once, so that a message which the user types now is not answered by the step's model.
        if let Some(own) = self.run.notes.own_model.clone().filter(|_| self.must_restore_model()) {
            self.queue(cx, Job::Choose(own), Purpose::RestoreModel);
        } else if self.run.is_active() {
            let is_shell = self.run.current_step().is_some_and(|step| matches!(step.action, Action::Shell(_)));
            self.queue(cx, if is_shell { Job::ClaimShell } else { Job::Claim }, Purpose::AwaitIdle);
        }
    }

    fn must_restore_model(&self) -> bool {
        self.on_other_model && self.run.running().is_none()
    }

    /// Whatever a job sends must come after the record of it, and it does, since jobs start once an event is handled.
    fn queue(&mut self, cx: &mut Context, job: Job, purpose: Purpose) {
        self.doing = Doing::Job(cx.queue(OWNER, job), purpose);
    }

    /// Brings the session up to date with the run.
    fn record(&mut self, cx: &mut Context) {
        if !self.is_at_home(cx) {
            return;
        }
        if let Some(text) = self.to_share.take() {
            cx.tell_bridge(ToBridge::Share { text });
        }
        let Some(record) = self.journal.update(&self.conversation, &self.run) else { return };
        if !cx.is_interactive() {
            for &index in record.with_new_status.iter().filter(|index| self.run.shows(**index)) {
                cx.show(Show::Step(self.run.listed_step(index).update(index)));
            }
        }
        cx.store(journal::ENTRY, &record);
    }

    fn enforce_limits(&mut self, cx: &mut Context) {
        if !self.run.is_active() {
            return;
        }
        match &mut self.doing {
            Doing::WaitingUntil(time) if *time <= cx.now() => self.doing = Doing::Nothing,
            Doing::Running(command) => command.enforce_timeout(cx),
            _ => {}
        }
        if let Some(why) = self.run.over_budget().filter(|_| self.run.halt != Some(Halt::Stop)) {
            // An answer that has just ended is worth keeping. A turn that goes on could go on for ever.
            let turn_goes_on = cx.session().is_in_mid_turn();
            let is_out_of_time = self.run.time_left().is_some_and(|left| !left.is_positive());
            self.halt(cx, Halt::Pause(PauseReason::Other(why)), is_out_of_time || turn_goes_on);
        }
    }

    /// Tells the user that the run has paused or ended.
    fn announce(&self, cx: &mut Context) {
        let (level, hint, is_expected) = match &self.run.state {
            RunState::Active => return,
            // The conductor speaks for its workers.
            _ if self.run.program.source == Source::Assignment => return,
            RunState::Paused(reason) => (Level::Warning, " Go on with /workflow resume.", reason.is_users_doing()),
            RunState::Ended(Outcome::Failed) if self.run.failure().is_some() => {
                (Level::Error, " See /workflow retry and /workflow skip.", false)
            }
            RunState::Ended(Outcome::Failed) => (Level::Error, "", false),
            RunState::Ended(outcome) => (Level::Info, "", *outcome == Outcome::Stopped),
        };
        let hint = if cx.is_interactive() { hint } else { "" };
        let headline = self.run.headline();
        cx.notify(level, &format!("{}.{hint}\n{}", headline.trim_end_matches('.'), self.run.totals().join(" · ")));
        if !is_expected {
            cx.show(Show::Alert(headline));
        }
    }
}
