//! A span is a turn, a command or a rewind, with the checkpoints around it. Spans are stored in pi's session.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CheckpointId, Reverted, SpanEnd};
use crate::diff::{FileDiff, FilePath};
use crate::pi::session::{Entry, EntryId, Session};

pub const ENTRY: &str = "pi-suite-span";
/// Version 1 has no outcome and no authorship.
const VERSION: u32 = 2;
/// The session names no more files than this for one span. The totals and the diff have them all.
const NAMED_FILES: usize = 100;
/// With more doubtful files than this, the whole span is in doubt and none is named.
const NAMED_DOUBTS: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SpanId(pub String);

impl Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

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

/// Why a change that appeared during a span is not simply the span's to take back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Doubt {
    /// Nothing that the span ran could have made it.
    ByUser,
    /// It was made between two tools, by the user or by a program in the background.
    OutsideTools,
    OtherAgent,
    /// The file is older than the span, and came from a place that no checkpoint covers.
    MovedIn,
    /// The span's end was not seen, or too much changed to keep track.
    Untracked,
}

/// Whose the changes during a span are. By default all are the span's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Authorship {
    files: BTreeMap<String, Doubt>,
    /// This holds for each file that is not named.
    others: Option<Doubt>,
    /// This holds for the changes to git's index.
    pub index: Option<Doubt>,
}

impl Authorship {
    pub fn new(files: impl IntoIterator<Item = (FilePath, Doubt)>, index: Option<Doubt>) -> Self {
        let files: BTreeMap<_, _> = files.into_iter().map(|(path, doubt)| (path.to_text(), doubt)).collect();
        if files.len() > NAMED_DOUBTS { Self::unknown() } else { Self { files, others: None, index } }
    }

    pub fn unknown() -> Self {
        Self { files: BTreeMap::new(), others: Some(Doubt::Untracked), index: Some(Doubt::Untracked) }
    }

    pub fn doubt(&self, path: &[u8]) -> Option<Doubt> {
        self.files.get(&*String::from_utf8_lossy(path)).copied().or(self.others)
    }

    pub fn credit_to_user(&mut self, path: &str) {
        self.files.insert(path.to_owned(), Doubt::ByUser);
    }

    fn is_certain(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FileChange {
    Created,
    Changed,
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    /// The path is for showing. A folder's ends with a slash, and a rename has both names.
    pub path: String,
    #[serde(rename = "fate")]
    pub change: FileChange,
    /// Both counts are 0 for a binary file, or for a change of mode.
    pub added: usize,
    pub removed: usize,
}

impl From<&FileDiff> for ChangedFile {
    fn from(file: &FileDiff) -> Self {
        let path = match &file.renamed_from {
            Some(old) => format!("{old} → {}", file.path),
            None if file.is_folder() => format!("{}/", file.path),
            None => file.path.to_string(),
        };
        let change = match (file.old, file.new) {
            (None, _) => FileChange::Created,
            (_, None) => FileChange::Deleted,
            _ => FileChange::Changed,
        };
        let (added, removed) = file.body.counts();
        Self { path, change, added, removed }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    pub named: Vec<ChangedFile>,
}

impl Tally {
    pub fn of<'a>(diff: impl IntoIterator<Item = &'a FileDiff>) -> Self {
        let mut tally = Self::default();
        for file in diff.into_iter().map(ChangedFile::from) {
            tally.files += 1;
            tally.added += file.added;
            tally.removed += file.removed;
            if tally.named.len() < NAMED_FILES {
                tally.named.push(file);
            }
        }
        tally
    }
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
        (span.v <= VERSION).then_some(span)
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
        matches!(self.kind, SpanKind::Rewind { .. }) && self.v > 1 && self.outcome != Some(SpanOutcome::Done)
    }

    /// Whether this is a turn or a command that has its first checkpoint and still needs its second.
    pub fn lacks_its_end(&self) -> bool {
        self.v > 1 && self.before.is_some() && self.outcome.is_none() && !self.is_unfinished_rewind()
    }

    /// Whether this is a command that the user started by hand, and so is their own work.
    pub fn is_users_command(&self) -> bool {
        matches!(self.kind, SpanKind::Command(_)) && self.origin.is_none()
    }
}
