//! How two versions of some files differ, as data that views draw and actions apply.

mod comparison;
mod lines;
pub mod notes;
mod renames;
mod words;

use std::fmt::{self, Display};
use std::sync::Arc;

pub use comparison::{Comparison, Pick, Staging};
pub use lines::{Hunk, Line, LineKind, OnConflict, compare, merge};
pub use renames::find_renames;
use serde::{Deserialize, Serialize};
pub use words::changed_words;

/// Names one version of a project's files. The same files with the same HEAD and index always get the same id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckpointId(pub String);

/// Whether a job has to look at the work tree, or may use a scan that has only just been made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    Fresh,
    /// Between two steps of a run nothing of ours writes, so one scan serves them both.
    Shared,
}

/// The files as a run has seen them.
#[derive(Debug)]
pub struct Look {
    pub files: CheckpointId,
    /// The paths that differ from the earlier look. It is `None` if there was none, or if it is no longer kept.
    pub changed: Option<Vec<String>>,
}

/// A path from the top of the work tree. It is bytes, because a file's name need not be text.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FilePath(pub Vec<u8>);

impl FilePath {
    /// The path for storing in JSON. Bytes that are not UTF-8 become U+FFFD.
    pub fn to_text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl From<&str> for FilePath {
    fn from(path: &str) -> Self {
        Self(path.into())
    }
}

/// The path is shown on one line, with its control characters written as escapes.
impl Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::spelt_out(&self.to_text()).replace('\n', "\\n"))
    }
}

/// What stands at a path. Files and folders have their permission bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File(u32),
    Folder(u32),
    Link,
    /// A file that is too large for a checkpoint.
    Oversized,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub path: FilePath,
    pub renamed_from: Option<FilePath>,
    /// This is `None` for a new file.
    pub old: Option<FileKind>,
    /// This is `None` for a deleted file.
    pub new: Option<FileKind>,
    pub body: Body,
    pub contents: Contents,
}

/// Names the bytes of one version of a file in the checkpoint store.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContentId(pub String);

/// The two versions of a file. A side that is missing, is a folder or was not copied has no id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Contents {
    pub old_id: Option<ContentId>,
    pub new_id: Option<ContentId>,
    /// The whole new version, from which more context is shown. It is kept only if there is room for it.
    pub new_text: Option<Arc<[u8]>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    /// There are no hunks if only the name or the mode changed.
    Lines(Vec<Hunk>),
    /// The lines were counted and not kept, because they are too many or were not asked for.
    Counted {
        added: usize,
        removed: usize,
    },
    Binary,
    /// No checkpoint has a readable copy of one of the two versions.
    Unknown,
}

impl Body {
    /// How many lines were added, and how many removed.
    pub fn counts(&self) -> (usize, usize) {
        match self {
            Self::Lines(hunks) => {
                let count = |kind| hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind == kind).count();
                (count(LineKind::Added), count(LineKind::Removed))
            }
            Self::Counted { added, removed } => (*added, *removed),
            Self::Binary | Self::Unknown => (0, 0),
        }
    }
}

impl FileDiff {
    pub fn is_folder(&self) -> bool {
        [self.old, self.new].into_iter().flatten().all(|kind| matches!(kind, FileKind::Folder(_)))
    }
}
