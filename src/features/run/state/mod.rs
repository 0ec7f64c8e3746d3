//! How a run and its steps stand. A run of steps and a plan's run have this in common.

mod reasons;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::reasons::{PauseReason, SkipReason};
use crate::features::StepUpdate;
use crate::pi::session::{EntryId, Usage};
use crate::text::{self, Digest};

const NAMED_FILES: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(rename_all = "camelCase")]
#[strum_discriminants(name(StatusKind))]
pub enum Status {
    #[default]
    Waiting,
    Running,
    Done,
    Skipped(SkipReason),
    Failed(String),
    /// It failed, and was allowed to.
    Tolerated(String),
    /// A follow-up of a command that has not failed. It is neither shown nor counted.
    Unneeded,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub status: Status,
    pub started: Option<Timestamp>,
    pub took: Option<SignedDuration>,
    /// The newest entry of the conversation when the step began. Its message comes after it.
    pub mark: Option<EntryId>,
    /// The newest entry when the model was last told to go on with an answer that had broken off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub go_on_mark: Option<EntryId>,
    pub warning: Option<String>,
    /// The end of a failed command's output.
    pub output: String,
    /// How long the step has waited for the provider, over all its tries.
    pub waited: SignedDuration,
    /// How often the step was tried again after a provider's error.
    pub retries: u32,
    /// What the step has used, over all its tries.
    pub usage: Usage,
    /// The models that have answered it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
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
    Paused(PauseReason),
    Ended(Outcome),
}

/// Of all branches, while the run was active.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub usage: Usage,
    pub time: SignedDuration,
}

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

impl Progress {
    /// How long the step has taken, or has been running.
    pub fn time(&self, now: Timestamp) -> Option<SignedDuration> {
        match self.status {
            Status::Running => self.started.map(|started| now.duration_since(started)),
            _ => self.took,
        }
    }
}

impl RunState {
    /// Such as "paused" or "succeeded".
    pub fn name(&self) -> &'static str {
        match self {
            Self::Active => "running",
            Self::Paused(_) => "paused",
            Self::Ended(Outcome::Succeeded) => "succeeded",
            Self::Ended(Outcome::Failed) => "failed",
            Self::Ended(Outcome::Stopped) => "stopped",
        }
    }
}

impl Spent {
    /// Such as "41s · 12k tokens · $0.04 · 80% of input cached".
    pub fn describe(&self) -> String {
        let mut line = format!("{} · {}", text::duration(self.time), self.usage);
        if let Some(share) = self.usage.cached_share() {
            line += &format!(" · {:.0}% of input cached", share * 100.0);
        }
        line
    }
}

/// A step as panels and reports list it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedStep {
    /// The index of the plan's item that it was for.
    pub item: Option<usize>,
    /// Such as "round 1/2" or "item 3".
    pub phase: String,
    /// Such as "msg 6" or "check".
    pub label: String,
    /// The start of its message or command.
    pub text: String,
    pub progress: Progress,
}

impl ListedStep {
    pub const TEXT_CHARACTERS: usize = 200;

    /// Such as "msg 6 (round 1/2)".
    pub fn place(&self) -> String {
        format!("{} ({})", self.label, self.phase)
    }

    /// How it stands, for a view with no panels. `index` is its place among the run's steps.
    pub fn update(&self, index: usize) -> StepUpdate {
        let Progress { status, took, .. } = &self.progress;
        let reason = status.reason();
        let detail = match (status, &reason, took) {
            (Status::Running, ..) => format!(": {}", text::preview(&self.text, 60)),
            (_, Some(reason), _) => format!(": {reason}"),
            (Status::Done, _, Some(took)) => format!(" in {}", text::duration(*took)),
            _ => String::new(),
        };
        let status = status.kind().name();
        StepUpdate {
            index,
            phase: self.phase.clone(),
            label: self.label.clone(),
            status,
            reason,
            took: *took,
            line: format!("{} {status}{detail}", self.place()),
        }
    }
}

/// Such as "20260314-221500-9f3a". The time is UTC, and the digest tells two runs of one second apart.
pub fn run_id(began: Timestamp) -> String {
    let digest = Digest::of(began.as_nanosecond().to_le_bytes());
    format!("{}-{}", began.strftime("%Y%m%d-%H%M%S"), &digest.as_str()[..4])
}

/// Such as "2 files changed: a.rs, b.rs".
pub fn describe_changed_files(files: &[String]) -> String {
    if files.is_empty() {
        return "no file changed".to_owned();
    }
    let more = if files.len() > NAMED_FILES { ", …" } else { "" };
    let named = files[..files.len().min(NAMED_FILES)].join(", ");
    format!("{} changed: {named}{more}", text::count(files.len(), "file"))
}

/// The name of the session's entries that tell of a run.
pub const RUN_ENTRY: &str = "pi-suite-run";

/// A command and its output for the model, with why it failed if it did.
pub fn command_report(line: &str, failure: Option<&str>, output: &str) -> String {
    let ending = failure.map_or("succeeded".to_owned(), |why| format!("failed, as it {why}"));
    format!(
        "This command {ending}:\n\n{}\n\nThe end of its output:\n\n{}",
        text::fenced("", line),
        text::fenced("", output)
    )
}
