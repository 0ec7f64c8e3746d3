//! A run in words.

use jiff::{SignedDuration, Timestamp};

use super::{Action, Outcome, Progress, Run, RunState, Status};
use crate::text;

const NAMED_FILES: usize = 8;

impl Status {
    /// Its name, and the reason if it has one.
    pub fn words(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::Waiting => ("waiting", None),
            Self::Running => ("running", None),
            Self::Done => ("done", None),
            Self::Unneeded => ("unneeded", None),
            Self::Skipped(why) => ("skipped", Some(why)),
            Self::Failed(why) => ("failed", Some(why)),
            Self::Tolerated(why) => ("allowed to fail", Some(why)),
        }
    }
}

impl Run {
    /// A `tell` step shows only once there is a failure for it.
    pub fn shows(&self, index: usize) -> bool {
        self.program.steps[index].action != Action::Tell
            || (self.steps[index].status != Status::Unneeded
                && matches!(self.steps[index - 1].status, Status::Tolerated(_)))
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
                return self.current_step().map(|step| self.program.phase_name(step.phase)).unwrap_or_default();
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
            (RunState::Ended(Outcome::Failed), ..) => format!("{title} failed: its until command never passed"),
            _ => format!("{title} {}", self.stage()),
        }
    }

    /// How many steps have the status of this name.
    pub fn tally(&self, name: &str) -> usize {
        self.steps.iter().filter(|step| step.status.words().0 == name).count()
    }

    /// The steps; the time, tokens, cost and cached share; and the changed files, if they are known.
    pub fn totals(&self) -> Vec<String> {
        let tallies = ["done", "skipped", "allowed to fail", "failed"].map(|name| (self.tally(name), name));
        let tallies = tallies.iter().filter(|(steps, name)| *steps > 0 || *name == "done");
        let tallies: Vec<String> = tallies.map(|(steps, name)| format!("{steps} {name}")).collect();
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
        [format!("{}: {}", text::count(shown, "step"), tallies.join(", ")), spent].into_iter().chain(files).collect()
    }
}
