//! Carries out a run, one step at a time.
//!
//! Each step first waits until pi is idle. That answer also proves that pi has stored the run's position, because the
//! bridge takes requests in order. A message's outcome is read from the session and never from an event alone, so a
//! step that was under way when the link dropped, or when pi was killed, is judged and not sent blindly again.

mod controls;
mod steps;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

use super::output::Output;
use super::{Effect, Engine, Panel, Show};
use crate::pi::protocol::{Level, Ticket, ToBridge};
use crate::pi::session::{Kind, Stop, Usage};
use crate::timeline::{self, CheckpointId, CheckpointJob, Origin, Scan, SpanOutcome};
use crate::workflow::journal::{self, Journal};
use crate::workflow::rate_limit::Patience;
use crate::workflow::{Action, Halt, Outcome, Run, RunState};

const INTERRUPTED: &str = "you interrupted pi";
const ASKED: &str = "you asked for it";

pub(super) struct Runner {
    pub run: Run,
    /// The conversation that the run belongs to. Nothing of it goes to another.
    conversation: String,
    journal: Journal,
    doing: Doing,
    /// The state that the user was last told of.
    announced: RunState,
    /// The files have been looked at, if only to find that there is no git.
    has_looked: bool,
    /// pi may be set to a step's model, and not the user's.
    on_other_model: bool,
    patience: Patience,
    /// A command's output that the model is yet to be given.
    to_share: Option<String>,
}

enum Doing {
    Nothing,
    AwaitingIdle(Ticket),
    Looking(Ticket),
    CheckingChanges(Ticket),
    /// Going back to before a try that came to nothing, so that the model does not see the message twice.
    Withdrawing(Ticket),
    ChoosingModel(Ticket),
    RestoringModel(Ticket),
    Delivering {
        ticket: Ticket,
        cut: bool,
    },
    AwaitingAnswer {
        cut: bool,
    },
    WaitingOut {
        until: Timestamp,
    },
    Running {
        ticket: Ticket,
        output: Output,
        deadline: Option<Timestamp>,
        cut: Option<Cut>,
    },
    Shelling {
        ticket: Ticket,
        cut: bool,
    },
    /// Waiting for the entry of a `!command` that has ended.
    ConfirmingShell {
        ticket: Ticket,
        span: Ticket,
    },
    Moving(Ticket),
}

impl Doing {
    /// Whether it has been told to end.
    fn is_cut(&self) -> bool {
        matches!(
            self,
            Self::Delivering { cut: true, .. }
                | Self::Shelling { cut: true, .. }
                | Self::AwaitingAnswer { cut: true }
                | Self::Running { cut: Some(_), .. }
        )
    }
}

/// Why a command was ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cut {
    Halted,
    TimedOut,
}

impl Runner {
    fn new(run: Run, journal: Journal, conversation: String) -> Self {
        Self {
            has_looked: run.notes.files_at_start.is_some(),
            on_other_model: run.notes.own_model.is_some(),
            run,
            conversation,
            journal,
            doing: Doing::Nothing,
            announced: RunState::Active,
            patience: Patience::default(),
            to_share: None,
        }
    }
}

impl Engine {
    /// The last lines of the command that a step is running.
    pub fn live_output(&self, lines: usize) -> Option<String> {
        match self.doing() {
            Doing::Running { output, .. } => Some(output.last_lines(lines)),
            _ => None,
        }
    }

    /// When a step that met a rate limit will be tried again.
    pub fn retries_at(&self) -> Option<Timestamp> {
        match self.doing() {
            Doing::WaitingOut { until } => Some(*until),
            _ => None,
        }
    }

    /// When the engine next needs an event, if only [`super::Event::Tick`].
    pub fn deadline(&self) -> Option<Timestamp> {
        let run = self.run().filter(|run| run.is_active())?;
        let budget = run.time_left().filter(|left| left.is_positive()).and_then(|left| self.now.checked_add(left).ok());
        let step = match self.doing() {
            Doing::Running { deadline, cut: None, .. } => *deadline,
            _ => self.retries_at(),
        };
        budget.into_iter().chain(step).min()
    }

    /// The step that is running, if it is a message or else if it is not.
    pub(super) fn step_origin(&self, is_message: bool) -> Option<Origin> {
        let run = self.run().filter(|run| run.is_active() && run.message().is_some() == is_message)?;
        let step = &run.program.steps[run.running()?];
        let (began, phase) = (run.notes.began?, run.program.phase_name(step.phase));
        Some(Origin { began, run: run.program.title.clone(), phase, step: step.label.clone() })
    }

    /// The checkpoint before a command does not count against its time-out.
    pub(super) fn on_step_started(&mut self, started: Ticket) {
        if let Some(Runner { doing: Doing::Running { ticket, deadline, .. }, run, .. }) = &mut self.runner
            && *ticket == started
        {
            *deadline = run.current_step().and_then(|step| self.now.checked_add(step.options.timeout?.seconds()).ok());
        }
    }

    pub(super) fn run_is_in_shell(&self) -> bool {
        matches!(self.doing(), Doing::Shelling { .. })
    }

    /// Whether the run has more to do or to say.
    pub(super) fn run_is_busy(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.run.is_active() || !matches!(runner.doing, Doing::Nothing))
    }

    /// Counts the time since the last event.
    pub(super) fn clock_run(&mut self, now: Timestamp) {
        if let Some(runner) = self.runner.as_mut().filter(|runner| runner.run.is_active()) {
            runner.run.spent.time += now.duration_since(self.now).max(jiff::SignedDuration::ZERO);
        }
    }

    pub(super) fn charge_run(&mut self, usage: Usage) {
        let ours = |runner: &&mut Runner| runner.run.is_active() && runner.conversation == self.conversation;
        if let Some(runner) = self.runner.as_mut().filter(ours) {
            runner.run.spent.usage += usage;
        }
    }

    /// Takes up the unfinished run of the conversation that pi has just opened, if it has one.
    pub(super) fn adopt_run(&mut self) {
        if self.runner.as_ref().is_some_and(|runner| runner.conversation == self.conversation || runner.run.is_active())
        {
            return;
        }
        match Journal::restore(&self.conversation, &self.session) {
            Ok(None) => {}
            Ok(Some((mut run, journal))) => {
                if run.is_active() {
                    run.interrupt("pi or pi-suite ended, or left this conversation", self.now);
                }
                if run.notes.files_at_start.is_none() {
                    run.notes.files_at_start = self.first_checkpoint_of(&run);
                }
                let mut runner = Runner::new(run, journal, self.conversation.clone());
                runner.announced = runner.run.state.clone();
                let (headline, failed) = (runner.run.headline(), matches!(runner.run.state, RunState::Ended(_)));
                self.runner = Some(runner);
                // A failure that the user has talked past is old news, though it can still be retried.
                let mut newest =
                    self.session.entries().iter().rev().take_while(|entry| entry.custom(journal::ENTRY).is_none());
                if !(failed && newest.any(|entry| matches!(entry.kind, Kind::User { .. }))) {
                    self.reveal(Panel::Run);
                    self.notify(Level::Warning, &format!("{headline}. Go on with /workflow resume."));
                }
            }
            Err(why) => self.notify(Level::Warning, &format!("This conversation's last run cannot be resumed: {why}.")),
        }
    }

    /// A run that was stored in version 1 does not name its first checkpoint, but the span of its first step does.
    fn first_checkpoint_of(&self, run: &Run) -> Option<CheckpointId> {
        let spans = timeline::turns(&self.session).into_iter().filter_map(|turn| turn.span);
        let mut of_run =
            spans.filter(|span| span.origin.as_ref().is_some_and(|origin| Some(origin.began) == run.notes.began));
        of_run.find_map(|span| span.before)
    }

    /// Gives the run of `conversation` to the present one.
    pub(super) fn move_run_from(&mut self, conversation: &str) {
        if let Some(runner) = self.runner.as_mut().filter(|runner| runner.conversation == conversation) {
            runner.conversation.clone_from(&self.conversation);
        }
    }

    pub(super) fn forget_step_request(&mut self) {
        // The last records may have been lost with the link, so the next one tells all.
        self.runner.iter_mut().for_each(|runner| runner.journal = Journal::default());
        if let Doing::Shelling { ticket: span, .. } | Doing::ConfirmingShell { span, .. } = *self.doing() {
            self.end_span(span, SpanOutcome::Interrupted);
        }
        if !matches!(self.doing(), Doing::Running { .. } | Doing::Looking(_) | Doing::WaitingOut { .. }) {
            self.set_doing(Doing::Nothing);
        }
    }

    /// Called after every event.
    pub(super) fn advance_run(&mut self) {
        self.enforce_limits();
        self.record_run();
        let (at_home, Some(runner)) = (self.run_is_at_home(), &mut self.runner) else { return };
        if !matches!(runner.doing, Doing::Nothing) {
            return;
        }
        if runner.announced != runner.run.state {
            runner.announced = runner.run.state.clone();
            if !runner.run.is_active() {
                return self.sum_up();
            }
        }
        let between_steps = runner.run.running().is_none();
        if let Some(own) =
            runner.run.notes.own_model.clone().filter(|_| at_home && runner.on_other_model && between_steps)
        {
            let ticket = self.request(|ticket| ToBridge::Choose { ticket, model: own.model, thinking: own.thinking });
            self.set_doing(Doing::RestoringModel(ticket));
        } else if at_home && runner.run.is_active() {
            let shell = runner.run.current_step().is_some_and(|step| matches!(step.action, Action::Shell(_)));
            let ticket = self.request(|ticket| ToBridge::AwaitIdle { ticket, shell });
            self.set_doing(Doing::AwaitingIdle(ticket));
        }
    }

    fn run_is_at_home(&self) -> bool {
        self.linked && self.runner.as_ref().is_some_and(|runner| runner.conversation == self.conversation)
    }

    /// Brings the session up to date with the run. Whatever a step sends must come after this.
    fn record_run(&mut self) {
        let (true, Some(runner)) = (self.run_is_at_home(), &mut self.runner) else { return };
        self.effects.extend(runner.to_share.take().map(|text| Effect::Bridge(ToBridge::Share { text })));
        let Some(record) = runner.journal.update(&runner.conversation, &runner.run) else { return };
        if !self.interactive {
            let changes = record.steps.iter().filter(|(index, _)| runner.run.shows(*index));
            self.effects.extend(changes.map(|(index, progress)| Effect::Show(Show::Step(*index, progress.clone()))));
        }
        self.append(journal::ENTRY, &record);
    }

    fn enforce_limits(&mut self) {
        let Some(runner) = self.runner.as_mut().filter(|runner| runner.run.is_active()) else { return };
        match &mut runner.doing {
            Doing::WaitingOut { until } if *until <= self.now => runner.doing = Doing::Nothing,
            Doing::Running { ticket, deadline: Some(deadline), cut: cut @ None, .. } if *deadline <= self.now => {
                *cut = Some(Cut::TimedOut);
                let ticket = *ticket;
                self.kill(ticket);
                return;
            }
            _ => {}
        }
        if let Some(limit) = runner.run.over_budget().filter(|_| runner.run.halt != Some(Halt::Stop)) {
            // An answer that has just ended is worth keeping. A turn that goes on could go on for ever.
            let turn = self.session.entries().iter().rev().map(|entry| &entry.kind);
            let goes_on = matches!(
                turn.clone().find(|kind| kind.is_message()),
                Some(Kind::ToolResult(_) | Kind::Assistant(Stop::ToolUse))
            );
            let at_once = runner.run.time_left().is_some_and(|left| !left.is_positive()) || goes_on;
            self.halt(Halt::Pause(format!("its budget of {limit} is used up")), at_once);
        }
    }

    /// The summary needs the changed files first.
    fn sum_up(&mut self) {
        match self.run().and_then(|run| run.notes.files_at_start.clone()) {
            Some(start) => self.look(Some(start), Scan::Shared),
            None => self.announce_run(),
        }
    }

    fn look(&mut self, since: Option<CheckpointId>, scan: Scan) {
        let ticket = self.ticket();
        self.effects.push(Effect::Checkpoint(ticket, CheckpointJob::Look { since, scan }));
        self.set_doing(Doing::Looking(ticket));
    }

    fn announce_run(&mut self) {
        let Some(run) = self.run() else { return };
        let (headline, totals) = (run.headline(), run.totals().join(" · "));
        let (level, hint, expected) = match &run.state {
            RunState::Active => return,
            RunState::Paused(why) => {
                (Level::Warning, " Go on with /workflow resume.", [INTERRUPTED, ASKED].contains(&&**why))
            }
            RunState::Ended(Outcome::Failed) if run.failure().is_some() => {
                (Level::Error, " See /workflow retry and /workflow skip.", false)
            }
            RunState::Ended(Outcome::Failed) => (Level::Error, "", false),
            RunState::Ended(outcome) => (Level::Info, "", *outcome == Outcome::Stopped),
        };
        let hint = if self.interactive { hint } else { "" };
        self.notify(level, &format!("{}.{hint}\n{totals}", headline.trim_end_matches('.')));
        self.effects.extend((!expected).then_some(Effect::Show(Show::Alert(headline))));
        self.advance_run();
    }

    fn doing(&self) -> &Doing {
        self.runner.as_ref().map_or(&Doing::Nothing, |runner| &runner.doing)
    }

    fn set_doing(&mut self, doing: Doing) {
        if let Some(runner) = &mut self.runner {
            runner.doing = doing;
        }
    }
}
