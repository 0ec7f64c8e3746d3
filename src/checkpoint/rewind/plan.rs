//! What a rewind is asked to take back, what it would do, and what it did.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io;

use jiff::Timestamp;

use crate::checkpoint::{Change, ChangedFile, FileChange, SpanId, Tally};
use crate::diff::{CheckpointId, FileDiff, FilePath};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Reverse what the turns changed, and keep everything else.
    Reverse,
    /// Make the files exactly what they were, whoever changed them since.
    Snapshot,
}

/// What goes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Both,
    Files,
    Conversation,
}

impl Scope {
    pub fn has_files(self) -> bool {
        self != Self::Conversation
    }

    pub fn has_conversation(self) -> bool {
        self != Self::Files
    }
}

#[derive(Debug, Clone)]
pub struct RewindRequest {
    /// The changes to take back, oldest first. There is at least one.
    pub changes: Vec<Change>,
    pub method: Method,
    /// When the first of them began.
    pub since: Timestamp,
    /// An earlier rewind that was cut off, and may have left a half-written file behind.
    pub cut_off: Option<SpanId>,
}

/// Why a file is left alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason {
    Conflict,
    OtherAgent,
    OutsideTools,
    AuthorUnknown,
    /// The path is that of the ignored or oversized thing that vanished, if it is known.
    OnlyCopy(Option<FilePath>),
    NewRepository,
    WasNotHeld(NotHeld),
    IsNotHeld(NotHeld),
    InTheWay,
    Damaged,
    ChangedMeanwhile,
    LeftOut,
}

/// Why a checkpoint has no copy of something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum NotHeld {
    #[strum(to_string = "ignored")]
    Ignored,
    #[strum(to_string = "too large")]
    Oversized,
    #[strum(to_string = "unreadable")]
    Unreadable,
    #[strum(to_string = "a special file")]
    Special,
    #[strum(to_string = "a repository")]
    Repository,
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict => write!(f, "changed since in the same place"),
            Self::OtherAgent => write!(f, "another pi-suite was at work"),
            Self::OutsideTools => write!(f, "changed while no tool was running"),
            Self::AuthorUnknown => write!(f, "it is not known who changed it"),
            Self::OnlyCopy(Some(vanished)) => write!(f, "may be the only copy of {vanished}"),
            Self::OnlyCopy(None) => write!(f, "may be the only copy of a file that was moved here"),
            Self::NewRepository => write!(f, "it is part of a new repository"),
            Self::WasNotHeld(why) => write!(f, "it was {why} then"),
            Self::IsNotHeld(why) => write!(f, "it is {why}"),
            Self::InTheWay => write!(f, "something else is in its place"),
            Self::Damaged => write!(f, "its checkpoint is damaged"),
            Self::ChangedMeanwhile => write!(f, "it changed just now"),
            Self::LeftOut => write!(f, "it was not chosen"),
        }
    }
}

/// One row of the rewind's question.
#[derive(Debug, Clone, PartialEq)]
pub struct RewindFile {
    pub path: FilePath,
    /// What including it does. It is `None` if it cannot be included.
    pub action: Option<FileAction>,
    /// With a reason, the file starts out left alone.
    pub reason: Option<Reason>,
    pub version: FileVersion,
}

impl RewindFile {
    /// Such as "change src/main.rs +1 -2", or "left alone: .env (it is ignored)".
    pub fn describe(&self, is_included: bool) -> String {
        match &self.action {
            Some(FileAction::Write(diff)) if is_included => {
                let file = ChangedFile::from(diff);
                let verb = match file.change {
                    FileChange::Created => "bring back",
                    FileChange::Changed => "change    ",
                    FileChange::Deleted => "delete    ",
                };
                format!("{verb} {} +{} -{}", file.path, file.added, file.removed)
            }
            Some(FileAction::Unstage) if is_included => format!("unstage    {}", self.path),
            _ => format!("left alone: {} ({})", self.path, self.reason.as_ref().unwrap_or(&Reason::LeftOut)),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum FileAction {
    /// The file changes like this, and its index entry goes back with it.
    Write(FileDiff),
    /// The file stays as it is, and only its index entry goes back.
    Unstage,
}

/// Tells apart the states of a file, so that nothing is overwritten that the user was not shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileVersion(pub u64);

/// The files that the user wants to go back, as they saw them.
pub type Included = BTreeMap<FilePath, FileVersion>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Preview {
    /// The files that start out left alone come first.
    pub files: Vec<RewindFile>,
    pub remarks: Vec<Remark>,
}

impl Preview {
    pub fn included_by_default(&self) -> Included {
        let files = self.files.iter().filter(|file| file.reason.is_none());
        files.map(|file| (file.path.clone(), file.version)).collect()
    }
}

/// Something that a rewind does not take back, and that has no row of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    /// Each commit is given by its short hash and its subject.
    CommitsHoldIt(Vec<String>),
    HeadMoved,
    RepositoryDeleted,
    IndexKept(FilePath),
    /// The file goes back to how it first appeared, and no further.
    CopyKept(FilePath, Reason),
}

impl Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommitsHoldIt(commits) => {
                write!(f, "History is not rewritten, so these commits still hold the change:")?;
                for commit in commits {
                    write!(f, "\n  {}", text::preview(commit, 80))?;
                }
                Ok(())
            }
            Self::HeadMoved => write!(f, "HEAD has moved since then. Commits and branches stay as they are."),
            Self::RepositoryDeleted => write!(f, ".git cannot be brought back: no checkpoint holds a repository."),
            Self::CopyKept(path, reason) => write!(f, "{path} stays as it first appeared: it {reason}."),
            Self::IndexKept(path) => write!(f, "What is staged for {path} cannot go back, so check it with git."),
        }
    }
}

/// A rewind that is ready to be written. Both checkpoints are safely on the disk.
#[derive(Debug, Clone)]
pub struct RewindPlan {
    pub from: CheckpointId,
    pub to: CheckpointId,
    pub tally: Tally,
    /// How many paths go back in the index alone.
    pub unstaged: usize,
    pub left_alone: Vec<(FilePath, Reason)>,
    pub remarks: Vec<Remark>,
}

/// The exceptions among the writes of a rewind.
#[derive(Debug, Default)]
pub struct Written {
    /// These changed between the plan and their write, and were left alone.
    pub changed_meanwhile: Vec<FilePath>,
    pub failed: Vec<(FilePath, io::Error)>,
}
