//! The files that changed between two checkpoints, as they are counted and stored.

use serde::{Deserialize, Serialize};

use crate::diff::FileDiff;

/// The session names no more files than this for one span. The totals and the diff have them all.
const NAMED_FILES: usize = 100;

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
    #[serde(default)]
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
