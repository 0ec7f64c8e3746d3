//! A span is a turn, a command or a rewind, with the checkpoints around it. Spans are stored in pi's session.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Reverted;
use crate::checkpoint::{Authorship, SpanEnd, SpanId, Tally};
use crate::diff::CheckpointId;
use crate::pi::session::{Entry, EntryId, Session};

pub const ENTRY: &str = "pi-suite-span";
const VERSION: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SpanKind {
    Turn,
    /// A command, with the start of its line.
    Command(String),
    Rewind {
        /// The key of the row that it goes back to before.
        to: String,
        files: bool,
        conversation: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SpanOutcome {
    Done,
    Failed,
    Interrupted,
}

impl SpanOutcome {
    /// The outcome of a `!command`, from its entry in the session.
    pub fn of_shell(status: Option<i32>, cancelled: bool) -> Self {
        match status {
            _ if cancelled => Self::Interrupted,
            Some(0) => Self::Done,
            _ => Self::Failed,
        }
    }
}

/// The step of a run that a span was.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The time at which the run began tells one run from the next.
    pub began: Timestamp,
    pub run: String,
    pub phase: String,
    pub step: String,
    /// The step's place in the run. Version 0.1.0 did not store it.
    pub index: Option<usize>,
}

/// A span is stored again as more becomes known, and its last entry wins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    v: u32,
    pub id: SpanId,
    #[serde(rename = "deed")]
    pub kind: SpanKind,
    pub origin: Option<Origin>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The newest entry of the session when it began.
    pub mark: Option<EntryId>,
    /// The leaf of the conversation when it began.
    pub leaf: Option<EntryId>,
    pub before: Option<CheckpointId>,
    /// A rewind knows this before its first write, since it is the plan that it follows.
    pub after: Option<CheckpointId>,
    pub tally: Option<Tally>,
    #[serde(default)]
    pub outcome: Option<SpanOutcome>,
    #[serde(default, skip_serializing_if = "Authorship::is_certain")]
    pub authorship: Authorship,
    /// What a rewind has to tell the model with its next prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub news: Option<String>,
    /// This is set for a rewind that the user made in a review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted: Option<Reverted>,
}

impl Span {
    pub fn begin(serial: u64, kind: SpanKind, origin: Option<Origin>, session: &Session, started: Timestamp) -> Self {
        let position = session.position();
        Self {
            v: VERSION,
            id: SpanId(format!("{}-{serial}", started.as_millisecond())),
            kind,
            origin,
            started,
            ended: None,
            mark: position.last,
            leaf: position.leaf,
            before: None,
            after: None,
            tally: None,
            outcome: None,
            authorship: Authorship::default(),
            news: None,
            reverted: None,
        }
    }

    /// A span that cannot be read only costs its turn the diff.
    pub fn stored_in(entry: &Entry) -> Option<Self> {
        let span: Self = serde_json::from_str(entry.custom(ENTRY)?.get()).ok()?;
        match span.v {
            1 => Some(span.upgraded_from_version_1()),
            VERSION => Some(span),
            _ => None,
        }
    }

    /// Version 1 stored no outcome. It kept nothing from which a span could be recovered, or a rewind finished.
    fn upgraded_from_version_1(self) -> Self {
        Self { v: VERSION, outcome: Some(SpanOutcome::Done), ..self }
    }

    pub fn end(&mut self, outcome: SpanOutcome, now: Timestamp) {
        self.outcome = Some(outcome);
        self.ended = Some(now);
    }

    /// A copy that does not tell of the end yet.
    pub fn still_running(&self) -> Self {
        Self { ended: None, outcome: None, ..self.clone() }
    }

    pub fn learn(&mut self, end: SpanEnd) {
        self.after = Some(end.after);
        self.tally = Some(end.tally);
        self.authorship = end.authorship;
    }

    /// Whether this is a rewind that began, and was killed or failed before its end.
    pub fn is_unfinished_rewind(&self) -> bool {
        matches!(self.kind, SpanKind::Rewind { .. }) && self.outcome != Some(SpanOutcome::Done)
    }

    /// Whether this is a turn or a command that has its first checkpoint and still needs its second.
    pub fn lacks_its_end(&self) -> bool {
        self.before.is_some() && self.outcome.is_none() && !self.is_unfinished_rewind()
    }

    /// Whether this is a command that the user started by hand, and so is their own work.
    pub fn is_users_command(&self) -> bool {
        matches!(self.kind, SpanKind::Command(_)) && self.origin.is_none()
    }
}
