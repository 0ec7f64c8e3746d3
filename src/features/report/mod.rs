//! The report that each run leaves. It is the one source of the `end` event, of what the `notify` program is given, and
//! of `/report` and `pi-suite report`.

mod draft;
mod feature;
pub mod io;
mod items;
mod markdown;
mod needs;
mod selection;
#[cfg(test)]
pub mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::draft::RunHome;
pub use self::feature::{OWNER as REPORT_OWNER, Reports, close, keep_current};
pub use self::items::{FollowUp, FollowUpKind, ItemStatus, ReportedItem, Source, reported_items};
pub use self::markdown::MarkdownStyle;
pub use self::needs::{Mergeable, Need, Way, builders_in_words};
pub use self::selection::{ProjectReports, SelectError, StoredReport};
use crate::diff::CheckpointId;
use crate::features::conductor::LastCheck;
use crate::features::conductor::SandboxUse;

pub const VERSION: u32 = 1;
/// An event has all of the report's fields but these.
const NOT_IN_EVENTS: [&str; 4] = ["v", "stepDetails", "piOptions", "runNeeds"];

/// Its JSON is what is stored, and what `pi-suite report --json` prints. A new part, such as a further list
/// beside `step_details`, gets `#[serde(default)]`, so that older files are still read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub v: u32,
    /// It stays the same when the run is resumed.
    pub id: String,
    /// The run's name, such as "Workflow 1".
    pub title: String,
    pub outcome: Outcome,
    /// One sentence on how the run stands, with the reason if it did not succeed.
    pub summary: String,
    /// Each line names something that the user should look at.
    pub needs_you: Vec<String>,
    /// Those of the lines that are about no one item.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub run_needs: Vec<String>,
    /// The shell command that goes on with the run, if it can go on.
    pub resume: Option<String>,
    /// The step that is running or due, such as "msg 6 (round 1/2)".
    pub current_step: Option<String>,
    /// The folder in which the run worked.
    pub project: PathBuf,
    pub conversation: String,
    pub session_file: Option<PathBuf>,
    /// These options of pi's hold again when the run is resumed. No key is among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pi_options: Vec<String>,
    pub began: Timestamp,
    pub updated: Timestamp,
    pub steps: StepCounts,
    pub seconds: f64,
    pub tokens: u64,
    pub cost: f64,
    pub cached_share: Option<f64>,
    /// This is known once the run has paused or ended, and only in a git work tree.
    pub changed_files: Option<Vec<String>>,
    /// The counts above in words, as the run panel shows them.
    pub totals: Vec<String>,
    /// The agent's last complete answer.
    pub answer: Option<Arc<str>>,
    /// Only a run that goes through a plan item by item has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ReportedItem>,
    /// The command that such a run checks its items with, and its time limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_seconds: Option<f64>,
    /// How its result did in a fresh workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_check: Option<LastCheck>,
    /// Its commits are on this branch, if they could not land on the user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_branch: Option<String>,
    /// The ignored files and folders that its items changed in their workspaces, and not for the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_ignored: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxUse>,
    /// What that sandbox has refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    pub step_details: Vec<StepReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Running,
    /// Its pi-suite ended before the run could pause, as it does when it is killed.
    Interrupted,
    Paused,
    Succeeded,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepCounts {
    pub done: usize,
    pub skipped: usize,
    pub allowed_to_fail: usize,
    pub failed: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    /// Its place among the run's steps, as in the `step` event.
    pub index: usize,
    /// Such as "round 1/2".
    pub phase: String,
    /// The number of the plan's item that it was for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// Such as "msg 6".
    pub step: String,
    /// The start of its message or command.
    pub text: String,
    pub status: StepStatus,
    pub reason: Option<String>,
    pub warning: Option<String>,
    pub seconds: Option<f64>,
    pub tokens: u64,
    pub cost: f64,
    pub waited_seconds: f64,
    pub retries: u32,
    pub files: Vec<FileReport>,
    /// How many changed files `files` leaves out.
    pub more_files: usize,
    /// The end of a failed command's output.
    pub output: String,
    /// The files around each try, from which a pi-suite in another conversation makes the step's diff.
    pub checkpoints: Vec<CheckpointPair>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StepStatus {
    #[default]
    Waiting,
    Running,
    Interrupted,
    Done,
    Skipped,
    #[serde(rename = "allowed to fail")]
    #[strum(to_string = "allowed to fail")]
    AllowedToFail,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileReport {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointPair {
    pub before: CheckpointId,
    pub after: CheckpointId,
}

impl Report {
    /// The last line of `pi-suite run --json`, and what `notify` is given when the run pauses or ends.
    pub fn end_event(&self) -> Value {
        let mut event = json!({"event": "end"});
        if let Ok(Value::Object(fields)) = serde_json::to_value(self) {
            for (name, value) in fields {
                if !NOT_IN_EVENTS.contains(&name.as_str()) {
                    event[name] = value;
                }
            }
        }
        event
    }

    /// What `notify` is given when a run that goes on needs the user.
    pub fn alert_event(&self, alert: &str) -> Value {
        let mut event = self.end_event();
        event["event"] = json!("alert");
        event["summary"] = json!(alert);
        event
    }

    /// Corrects the report of a run that is no longer alive, though it was last seen running.
    pub fn mark_interrupted(&mut self) {
        self.outcome = Outcome::Interrupted;
        let place = self.current_step.as_ref().map(|step| format!(" at {step}")).unwrap_or_default();
        self.summary = format!("{} was interrupted{place}: pi-suite ended before the run did", self.title);
        for step in &mut self.step_details {
            if step.status == StepStatus::Running {
                step.status = StepStatus::Interrupted;
            }
        }
    }

    /// Corrects the report of a run after which another has started in the same conversation.
    pub fn mark_replaced(&mut self) {
        self.resume = None;
        if matches!(self.outcome, Outcome::Paused | Outcome::Interrupted) {
            self.outcome = Outcome::Stopped;
            self.summary = format!("{}. It was then dropped for another run", self.summary.trim_end_matches('.'));
        }
    }

    /// The command that goes on with the run, unless it is running already.
    pub fn resume_command(&self) -> Option<&str> {
        self.resume.as_deref().filter(|_| self.outcome != Outcome::Running)
    }

    pub fn item(&self, number: usize) -> Option<&ReportedItem> {
        self.items.iter().find(|item| item.number == number)
    }

    /// The totals, without what the report's opening says of the last check.
    pub fn other_totals(&self) -> impl Iterator<Item = &String> {
        let last_check = self.last_check.as_ref().map(LastCheck::describe);
        self.totals.iter().filter(move |total| Some(*total) != last_check.as_ref())
    }

    pub fn home(&self) -> RunHome {
        RunHome {
            conversation: self.conversation.clone(),
            project: self.project.clone(),
            session_file: self.session_file.clone(),
            pi_options: self.pi_options.clone(),
        }
    }

    /// When the run began, in the machine's time zone.
    pub fn began_text(&self) -> String {
        self.began.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
    }
}

impl StepReport {
    /// Such as "msg 6 (round 1/2)".
    pub fn place(&self) -> String {
        format!("{} ({})", self.step, self.phase)
    }

    pub fn file_count(&self) -> usize {
        self.files.len().saturating_add(self.more_files)
    }

    pub fn time_text(&self) -> Option<String> {
        self.seconds.map(duration_text)
    }

    pub fn waited_text(&self) -> Option<String> {
        (self.waited_seconds > 0.0).then(|| duration_text(self.waited_seconds))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, StepStatus::Failed | StepStatus::AllowedToFail)
    }
}

fn duration_text(seconds: f64) -> String {
    crate::text::duration(SignedDuration::try_from_secs_f64(seconds).unwrap_or_default())
}
