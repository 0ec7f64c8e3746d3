//! The progress of one run, and the rules for what comes next. It does nothing itself: the engine carries steps out.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Phase, PlannedStep, Program};
use crate::pi::session::{EntryId, Usage};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    #[default]
    Waiting,
    Running,
    Done,
    Skipped(String),
    Failed(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub status: Status,
    pub started: Option<Timestamp>,
    pub took: Option<SignedDuration>,
    /// The newest entry of the conversation when the step began. Its message comes after it.
    pub mark: Option<EntryId>,
    pub warning: Option<String>,
    /// The end of a failed command's output.
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Succeeded,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunState {
    Active,
    /// With the reason.
    Paused(String),
    Ended(Outcome),
}

/// What is to happen once the current step is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Halt {
    Pause(String),
    Stop,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub program: Program,
    /// One for each of the program's steps.
    pub steps: Vec<Progress>,
    pub state: RunState,
    pub halt: Option<Halt>,
    pub usage: Usage,
}

impl Run {
    /// `answered` is how many of the start messages the conversation already holds.
    pub fn new(program: Program, answered: usize) -> Self {
        let mut steps = vec![Progress::default(); program.steps.len()];
        for (index, _) in program.start_messages().take(answered) {
            steps[index].status = Status::Skipped("already answered".to_owned());
        }
        let mut run = Self { program, steps, state: RunState::Active, halt: None, usage: Usage::default() };
        run.settle();
        run
    }

    pub fn is_active(&self) -> bool {
        self.state == RunState::Active
    }

    /// The step that is running, or else the one that is due.
    pub fn current(&self) -> Option<usize> {
        self.steps.iter().position(|step| matches!(step.status, Status::Waiting | Status::Running))
    }

    pub fn current_step(&self) -> Option<&PlannedStep> {
        self.current().map(|index| &self.program.steps[index])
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

    pub fn begin(&mut self, now: Timestamp, mark: Option<EntryId>) {
        let Some(index) = self.current() else { return };
        self.steps[index] = Progress { status: Status::Running, started: Some(now), mark, ..Progress::default() };
    }

    /// Ends the current step with `status`, and the run too if nothing is left or the user asked for that.
    pub fn finish(&mut self, status: Status, now: Timestamp) {
        let Some(index) = self.current() else { return };
        let step = &mut self.steps[index];
        step.took = step.started.map(|started| now.duration_since(started));
        step.status = status;
        if matches!(step.status, Status::Failed(_)) {
            let goes_on = self.program.finally_on_error && self.program.steps[index].phase != Phase::Finally;
            self.skip_rest(AFTER_FAILURE, |phase| !(goes_on && phase == Phase::Finally));
        }
        self.settle();
    }

    /// The current step stays due, so that resuming takes it up again. A halt that was asked for comes first.
    pub fn pause(&mut self, reason: &str) {
        let reason = match self.halt.take() {
            Some(Halt::Stop) => return self.stop(),
            Some(Halt::Pause(asked)) => asked,
            None => reason.to_owned(),
        };
        if let Some(index) = self.running() {
            self.steps[index].status = Status::Waiting;
        }
        self.state = RunState::Paused(reason);
    }

    pub fn resume(&mut self) {
        self.state = RunState::Active;
        self.settle();
    }

    /// Never runs `finally`.
    fn stop(&mut self) {
        self.skip_rest("stopped", |_| true);
        let outcome = if self.failure().is_some() { Outcome::Failed } else { Outcome::Stopped };
        self.state = RunState::Ended(outcome);
    }

    /// The time that its steps have taken.
    pub fn elapsed(&self, now: Timestamp) -> SignedDuration {
        (0..self.steps.len()).filter_map(|index| self.time_of(index, now)).sum()
    }

    pub fn time_of(&self, index: usize, now: Timestamp) -> Option<SignedDuration> {
        match &self.steps[index] {
            Progress { status: Status::Running, started, .. } => started.map(|started| now.duration_since(started)),
            step => step.took,
        }
    }

    /// "round 1/2", "paused", "succeeded" and so on.
    pub fn stage(&self) -> String {
        match (&self.state, self.current_step()) {
            (RunState::Active, step) => step.map(|step| self.program.phase_name(step.phase)).unwrap_or_default(),
            (RunState::Paused(_), _) => "paused".to_owned(),
            (RunState::Ended(Outcome::Succeeded), _) => "succeeded".to_owned(),
            (RunState::Ended(Outcome::Failed), _) => "failed".to_owned(),
            (RunState::Ended(Outcome::Stopped), _) => "stopped".to_owned(),
        }
    }

    /// One sentence on how the run stands, with the reason if it did not succeed.
    pub fn headline(&self) -> String {
        let (title, stage) = (&self.program.title, self.stage());
        let place = |index: usize| {
            let step = &self.program.steps[index];
            format!("{} ({})", step.label, self.program.phase_name(step.phase))
        };
        match (&self.state, self.current(), self.failure()) {
            (RunState::Paused(why), Some(index), _) => format!("{title} paused at {}: {why}", place(index)),
            (RunState::Ended(_), _, Some((index, why))) => format!("{title} failed at {}: {why}", place(index)),
            (RunState::Active, Some(index), _) => format!("{title} is at {}", place(index)),
            _ => format!("{title} {stage}"),
        }
    }

    /// Steps, time, tokens and cost.
    pub fn totals(&self, now: Timestamp) -> [String; 2] {
        let tally = |name: &str, counts: fn(&Status) -> bool| {
            let steps = self.steps.iter().filter(|step| counts(&step.status)).count();
            (steps > 0 || name == "done").then(|| format!("{steps} {name}"))
        };
        let tallies = [
            tally("done", |status| *status == Status::Done),
            tally("skipped", |status| matches!(status, Status::Skipped(_))),
            tally("failed", |status| matches!(status, Status::Failed(_))),
        ];
        let tallies = tallies.into_iter().flatten().collect::<Vec<_>>().join(", ");
        [
            format!("{}: {tallies}", text::count(self.steps.len(), "step")),
            format!("{} · {}", text::duration(self.elapsed(now)), self.usage),
        ]
    }

    fn skip_rest(&mut self, why: &str, in_phase: impl Fn(Phase) -> bool) {
        for (step, planned) in self.steps.iter_mut().zip(&self.program.steps) {
            if matches!(step.status, Status::Waiting | Status::Running) && in_phase(planned.phase) {
                step.status = Status::Skipped(why.to_owned());
            }
        }
    }

    fn settle(&mut self) {
        match (self.current(), self.halt.take()) {
            (None, _) if self.failure().is_some() => self.state = RunState::Ended(Outcome::Failed),
            (None, _) => self.state = RunState::Ended(Outcome::Succeeded),
            (Some(_), Some(Halt::Stop)) => self.stop(),
            (Some(_), Some(Halt::Pause(why))) => self.pause(&why),
            (Some(_), None) => {}
        }
    }
}

const AFTER_FAILURE: &str = "not reached";
