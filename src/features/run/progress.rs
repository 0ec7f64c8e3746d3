//! The progress of one run, and the rules for what comes next. It does nothing itself: the engine carries steps out.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::state::{Outcome, PauseReason, Progress, RunState, SkipReason, Spent, Status, command_report};
use crate::diff::CheckpointId;
use crate::features::workflow::{Action, OnFail, Phase, PlannedStep, Program};
use crate::pi::protocol::ModelChoice;
use crate::pi::session::{EntryId, Usage};

/// What is to happen once the current step is over, or has been cut short.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Halt {
    Pause(PauseReason),
    Stop,
    /// Go on with the next step.
    Skip,
}

/// What a run remembers besides its steps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Notes {
    /// When it was started. This tells it from other runs.
    pub began: Option<Timestamp>,
    /// The budget counts from here. Resuming a run that has used it up grants it again.
    pub budget_from: Spent,
    /// The user's own model, in a run that has steps with another.
    pub own_model: Option<ModelChoice>,
    /// The files when the run began. There is no such checkpoint outside git.
    pub files_at_start: Option<CheckpointId>,
    /// A round, and the files when it began.
    pub round_began: Option<(u8, Option<CheckpointId>)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub program: Program,
    /// One for each of the program's steps.
    pub steps: Vec<Progress>,
    pub state: RunState,
    pub halt: Option<Halt>,
    pub spent: Spent,
    pub notes: Notes,
    /// The files that have changed since the run began, as of the last pause or the end.
    pub changed: Option<Vec<String>>,
    steps_over: StepsOver,
}

/// At least this many steps at the run's start are over, so the search for the current one need not grow with the run.
/// It says nothing that the steps do not, so it takes no part in comparing two runs.
#[derive(Debug, Clone, Copy, Default)]
struct StepsOver(usize);

impl PartialEq for StepsOver {
    fn eq(&self, _other: &Self) -> bool {
        true
    }
}

impl Run {
    pub fn new(program: Program) -> Self {
        Self {
            steps: vec![Progress::default(); program.steps.len()],
            program,
            state: RunState::Active,
            halt: None,
            spent: Spent::default(),
            notes: Notes::default(),
            changed: None,
            steps_over: StepsOver::default(),
        }
    }

    /// Leaves out the first `answered` start messages, which the conversation holds already.
    pub fn skip_answered(&mut self, answered: usize) {
        for (index, _) in self.program.start_messages().take(answered) {
            if self.steps[index].status == Status::Waiting {
                self.steps[index].status = Status::Skipped(SkipReason::AlreadyAnswered);
            }
        }
        self.settle();
    }

    pub fn is_active(&self) -> bool {
        self.state == RunState::Active
    }

    /// The step that is running, or else the one that is due.
    pub fn current(&self) -> Option<usize> {
        (self.steps_over.0..self.steps.len())
            .find(|&index| matches!(self.steps[index].status, Status::Waiting | Status::Running))
    }

    pub fn current_step(&self) -> Option<&PlannedStep> {
        self.current().map(|index| &self.program.steps[index])
    }

    pub fn progress_mut(&mut self) -> Option<&mut Progress> {
        self.current().map(|index| &mut self.steps[index])
    }

    pub fn running(&self) -> Option<usize> {
        self.current().filter(|&index| self.steps[index].status == Status::Running)
    }

    /// The first step that failed, and why.
    pub fn failure(&self) -> Option<(usize, &str)> {
        self.steps.iter().enumerate().find_map(|(index, step)| match &step.status {
            Status::Failed(why) => Some((index, why.as_str())),
            _ => None,
        })
    }

    /// Whether there is an `until` command, and it has not passed.
    pub fn misses_goal(&self) -> bool {
        let goals = || self.steps.iter().zip(&self.program.steps).filter(|(_, it)| it.is_goal);
        goals().next().is_some() && goals().all(|(step, _)| step.status != Status::Done)
    }

    /// The text that the current step sends, if it sends one.
    pub fn message(&self) -> Option<Arc<str>> {
        let index = self.current()?;
        match &self.program.steps[index].action {
            Action::Send(text) => Some(Arc::clone(text)),
            Action::Tell => {
                let failed = index.checked_sub(1)?;
                let Progress { status: Status::Tolerated(why), output, .. } = &self.steps[failed] else { return None };
                let told = command_report(self.program.steps[failed].action.text(), Some(why), output)
                    + "\n\nFind the cause, and fix it.";

                Some(told.into())
            }
            _ => None,
        }
    }

    /// Why the budget pauses the run, if it does.
    pub fn over_budget(&self) -> Option<String> {
        let from = self.notes.budget_from;
        self.program.budget.reached(self.spent.usage.since(from.usage), self.spent.time - from.time)
    }

    /// Until the budget's minutes are used up.
    pub fn time_left(&self) -> Option<SignedDuration> {
        Some(self.program.budget.minutes?.minutes() - (self.spent.time - self.notes.budget_from.time))
    }

    pub fn begin(&mut self, now: Timestamp, mark: Option<EntryId>) {
        self.notes.began.get_or_insert(now);
        if let Some(step) = self.progress_mut() {
            step.status = Status::Running;
            step.started = Some(now);
            step.took = None;
            step.mark = mark;
            step.go_on_mark = None;
            step.warning = None;
            step.output.clear();
        }
    }

    /// Adds `usage` to the run's total, and to the current step if that has begun.
    pub fn count_usage(&mut self, usage: Usage) {
        self.spent.usage += usage;
        if let Some(step) = self.progress_mut().filter(|step| step.started.is_some()) {
            step.usage += usage;
        }
    }

    /// Ends the current step with `status`, and the run too if nothing is left or a halt was asked for.
    pub fn finish(&mut self, status: Status, now: Timestamp) {
        let Some(index) = self.current() else { return };
        self.steps_over = StepsOver(index);
        let (planned, step) = (&self.program.steps[index], &mut self.steps[index]);
        step.took = step.started.filter(|_| step.status == Status::Running).map(|started| now.duration_since(started));
        step.status = match status {
            Status::Failed(why) if planned.is_goal || planned.options.on_fail != OnFail::Stop => Status::Tolerated(why),
            status => status,
        };
        match step.status {
            Status::Failed(_) => {
                let goes_on = self.program.finally_on_error && planned.phase != Phase::Finally;
                self.skip_rest(&SkipReason::NotReached, |phase| !(goes_on && phase == Phase::Finally));
            }
            Status::Done if planned.is_goal => self.leave_loop(&SkipReason::UntilPassed),
            _ => {}
        }
        self.drop_unneeded_follow_ups();
        self.settle();
    }

    /// Skips the rounds after the present one.
    pub fn leave_loop(&mut self, why: &SkipReason) {
        let running = self.running();
        self.skip_rest(why, |phase| matches!(phase, Phase::Round(_)));
        if let Some(index) = running {
            self.steps[index].status = Status::Running;
        }
    }

    /// The current step is due again, and is not under way.
    pub fn put_back(&mut self) {
        self.set_status(Status::Waiting);
    }

    fn set_status(&mut self, status: Status) {
        if let Some(step) = self.progress_mut() {
            step.status = status;
        }
    }

    /// The current step has been cut short, or has not begun. A halt that was asked for decides what follows.
    /// Without one the run pauses for `reason`, and resuming takes the step up again.
    pub fn interrupt(&mut self, reason: PauseReason, now: Timestamp) {
        match self.halt.take().unwrap_or(Halt::Pause(reason)) {
            Halt::Skip => self.finish(Status::Skipped(SkipReason::ByUser), now),
            halt => {
                self.put_back();
                self.halt = Some(halt);
                self.settle();
            }
        }
    }

    /// Goes on with a paused run, or with a failed one at the step that failed. Returns false for any other.
    pub fn resume(&mut self) -> bool {
        self.steps_over = StepsOver::default();
        match (&self.state, self.failure()) {
            (RunState::Paused(_), _) => {}
            (RunState::Ended(Outcome::Failed), Some((failed, _))) => {
                for step in &mut self.steps[failed + 1..] {
                    if step.status != Status::Skipped(SkipReason::AlreadyAnswered) {
                        *step = Progress::default();
                    }
                }
                self.steps[failed].status = Status::Waiting;
                self.grant_tries_again(failed);
            }
            _ => return false,
        }
        if self.over_budget().is_some() {
            self.notes.budget_from = self.spent;
        }
        self.state = RunState::Active;
        self.changed = None;
        true
    }

    fn skip_rest(&mut self, why: &SkipReason, in_phase: impl Fn(Phase) -> bool) {
        for (step, planned) in self.steps.iter_mut().zip(&self.program.steps) {
            if matches!(step.status, Status::Waiting | Status::Running) && in_phase(planned.phase) {
                step.status = if planned.is_follow_up() { Status::Unneeded } else { Status::Skipped(why.clone()) };
            }
        }
    }

    fn settle(&mut self) {
        self.state = match (self.current(), self.halt.take()) {
            (None, _) if self.failure().is_some() || self.misses_goal() => RunState::Ended(Outcome::Failed),
            (None, _) => RunState::Ended(Outcome::Succeeded),
            (Some(_), Some(Halt::Stop)) => {
                self.skip_rest(&SkipReason::Stopped, |_| true);
                RunState::Ended(if self.failure().is_some() { Outcome::Failed } else { Outcome::Stopped })
            }
            (Some(_), Some(Halt::Pause(why))) => RunState::Paused(why),
            (Some(_), Some(Halt::Skip) | None) => return,
        };
    }
}
