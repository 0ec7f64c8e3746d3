//! A run of steps in words.

use super::state::{ListedStep, describe_changed_files};
use super::{Outcome, Run, RunState, Status, StatusKind};
use crate::features::workflow::Action;
use crate::text;

impl Run {
    /// A follow-up of a command shows only once there is a failure for it.
    pub fn shows(&self, index: usize) -> bool {
        if matches!(self.program.steps[index].action, Action::Clear | Action::Reenter(_)) {
            return matches!(self.steps[index].status, Status::Failed(_));
        }
        !self.program.steps[index].is_follow_up()
            || (self.steps[index].status != Status::Unneeded && self.is_called_for(index))
    }

    pub fn listed_step(&self, index: usize) -> ListedStep {
        let step = &self.program.steps[index];
        ListedStep {
            item: None,
            phase: self.program.phase_name(step.phase),
            label: step.label.clone(),
            text: text::preview(step.action.text(), ListedStep::TEXT_CHARACTERS),
            progress: self.steps[index].clone(),
        }
    }

    /// "round 1/2", "paused", "succeeded" and so on.
    pub fn stage(&self) -> String {
        match self.current_step() {
            Some(step) if self.is_active() => self.program.phase_name(step.phase),
            _ => self.state.name().to_owned(),
        }
    }

    /// One sentence on how the run stands, with the reason if it did not succeed.
    pub fn headline(&self) -> String {
        let (program, title) = (&self.program, &self.program.title);
        match (&self.state, self.current(), self.failure()) {
            (RunState::Paused(why), Some(index), _) => format!("{title} paused at {}: {why}", program.place(index)),
            (RunState::Ended(_), _, Some((index, why))) => format!("{title} failed at {}: {why}", program.place(index)),
            (RunState::Ended(Outcome::Failed), ..) => format!("{title} failed: its until command never passed"),
            _ => format!("{title} {}", self.stage()),
        }
    }

    pub fn count(&self, kind: StatusKind) -> usize {
        (0..self.steps.len()).filter(|&index| self.steps[index].status.kind() == kind && self.shows(index)).count()
    }

    /// The steps; the time, tokens, cost and cached share; and the changed files, if they are known.
    pub fn totals(&self) -> Vec<String> {
        let mut tallies = Vec::new();
        for kind in [StatusKind::Done, StatusKind::Skipped, StatusKind::Tolerated, StatusKind::Failed] {
            if self.count(kind) > 0 || kind == StatusKind::Done {
                tallies.push(format!("{} {}", self.count(kind), kind.name()));
            }
        }
        let shown = (0..self.steps.len()).filter(|&index| self.shows(index)).count();
        let tally = format!("{}: {}", text::count(shown, "step"), tallies.join(", "));
        [tally, self.spent.describe()].into_iter().chain(self.changed.as_deref().map(describe_changed_files)).collect()
    }
}
