//! A run in words.

use jiff::{SignedDuration, Timestamp};

use super::{Outcome, Progress, Run, RunState, Status, StatusKind};
use crate::features::StepUpdate;
use crate::features::workflow::Action;
use crate::text;

const NAMED_FILES: usize = 8;

impl StatusKind {
    /// Its name in `--json` and in a summary.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Done => "done",
            Self::Unneeded => "unneeded",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Tolerated => "allowed to fail",
        }
    }
}

impl Status {
    pub fn kind(&self) -> StatusKind {
        self.into()
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Skipped(why) => Some(why.to_string()),
            Self::Failed(why) | Self::Tolerated(why) => Some(why.clone()),
            Self::Waiting | Self::Running | Self::Done | Self::Unneeded => None,
        }
    }
}

impl Run {
    /// A follow-up of a command shows only once there is a failure for it.
    pub fn shows(&self, index: usize) -> bool {
        let is_bookkeeping = match &self.program.steps[index].action {
            Action::Item(step) => !step.is_shown(),
            action => *action == Action::Clear,
        };
        if is_bookkeeping {
            return matches!(self.steps[index].status, Status::Failed(_));
        }
        !self.program.steps[index].is_follow_up()
            || (self.steps[index].status != Status::Unneeded && self.is_called_for(index))
    }

    pub fn time_of(&self, index: usize, now: Timestamp) -> Option<SignedDuration> {
        match &self.steps[index] {
            Progress { status: Status::Running, started, .. } => started.map(|started| now.duration_since(started)),
            step => step.took,
        }
    }

    /// "round 1/2", "paused", "succeeded" and so on.
    pub fn stage(&self) -> String {
        match self.state {
            RunState::Active => {
                return self.current().map(|index| self.program.stage_of(index)).unwrap_or_default();
            }
            RunState::Paused(_) => "paused",
            RunState::Ended(Outcome::Succeeded) => "succeeded",
            RunState::Ended(Outcome::Failed) => "failed",
            RunState::Ended(Outcome::Stopped) => "stopped",
        }
        .to_owned()
    }

    /// One sentence on how the run stands, with the reason if it did not succeed.
    pub fn headline(&self) -> String {
        let (program, title) = (&self.program, &self.program.title);
        match (&self.state, self.current(), self.failure()) {
            (RunState::Paused(why), Some(index), _) => format!("{title} paused at {}: {why}", program.place(index)),
            (RunState::Ended(_), _, Some((index, why))) => format!("{title} failed at {}: {why}", program.place(index)),
            (RunState::Ended(Outcome::Failed), ..) if self.undone_items() > 0 => {
                let all = text::count(self.listed_items().len(), "item");
                format!("{title} failed: {} of {all} not done", self.undone_items())
            }
            (RunState::Ended(Outcome::Failed), ..) => format!("{title} failed: its until command never passed"),
            _ => format!("{title} {}", self.stage()),
        }
    }

    pub fn count(&self, kind: StatusKind) -> usize {
        (0..self.steps.len()).filter(|&index| self.steps[index].status.kind() == kind && self.shows(index)).count()
    }

    /// How the step at `index` stands, for a view with no panels.
    pub fn step_update(&self, index: usize) -> StepUpdate {
        let (step, progress) = (&self.program.steps[index], &self.steps[index]);
        let status = progress.status.kind().name();
        let reason = progress.status.reason();
        let detail = match (&progress.status, &reason, progress.took) {
            (Status::Running, ..) => format!(": {}", text::preview(step.action.text(), 60)),
            (_, Some(reason), _) => format!(": {reason}"),
            (Status::Done, _, Some(took)) => format!(" in {}", text::duration(took)),
            _ => String::new(),
        };
        StepUpdate {
            index,
            phase: self.program.stage_of(index),
            label: step.label.clone(),
            status,
            reason,
            took: progress.took,
            line: format!("{} {status}{detail}", self.program.place(index)),
        }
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
        let files = self.changed.as_ref().map(|files| match files.len() {
            0 => "no file changed".to_owned(),
            all => {
                let more = if all > NAMED_FILES { ", …" } else { "" };
                format!("{} changed: {}{more}", text::count(all, "file"), files[..all.min(NAMED_FILES)].join(", "))
            }
        });
        let mut spent = format!("{} · {}", text::duration(self.spent.time), self.spent.usage);
        if let Some(share) = self.spent.usage.cached_share() {
            spent += &format!(" · {:.0}% of input cached", share * 100.0);
        }
        let tally = match self.item_plan() {
            Some(plan) if plan.check.is_none() => self.item_tally() + " · no check was run",
            Some(_) => self.item_tally(),
            None => format!("{}: {}", text::count(shown, "step"), tallies.join(", ")),
        };
        [tally, spent].into_iter().chain(files).collect()
    }
}
