//! A diff as a review needs it, and the part of it that the user picks to revert or to stage.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display};
use std::path::PathBuf;

use super::notes::{Anchor, Followed};
use super::{Body, CheckpointId, FileDiff, FileKind, FilePath, Hunk, LineKind};

#[derive(Debug, Default)]
pub struct Comparison {
    pub files: Vec<FileDiff>,
    /// The top of the work tree, from which the paths start.
    pub top: PathBuf,
    /// The project's files at the time of comparing.
    pub now: Option<CheckpointId>,
    /// The paths that differ between HEAD and the index of the project's own repository.
    pub staged: BTreeSet<FilePath>,
    /// Those of them whose file differs from the index again.
    pub partly_staged: BTreeSet<FilePath>,
    /// The paths whose diff may hold more than the agent's work, each with the reason.
    pub doubts: HashMap<FilePath, String>,
    /// Where each note's lines are in the new side of `files`.
    pub notes_in_diff: HashMap<Anchor, Followed>,
    /// Where they are in the present files. A note whose file is gone has no entry.
    pub notes_in_project: HashMap<Anchor, Followed>,
}

impl Comparison {
    /// Why the file's diff may hold more than the agent's work.
    pub fn doubt_about(&self, file: &FileDiff) -> Option<&str> {
        file.renamed_from.iter().chain([&file.path]).find_map(|path| self.doubts.get(path)).map(String::as_str)
    }
}

/// One file's change, or one hunk of it.
#[derive(Debug, Clone)]
pub struct Pick {
    file: FileDiff,
    hunk: Option<usize>,
}

impl Pick {
    /// Only a file that is on both sides has parts. Of anything else, a hunk stands for the whole.
    pub fn new(file: FileDiff, hunk: Option<usize>) -> Self {
        let has_parts = matches!((file.old, file.new), (Some(FileKind::File(_)), Some(FileKind::File(_))));
        Self { file, hunk: hunk.filter(|_| has_parts) }
    }

    pub fn file(&self) -> &FileDiff {
        &self.file
    }

    pub fn hunk(&self) -> Option<&Hunk> {
        match &self.file.body {
            Body::Lines(hunks) => hunks.get(self.hunk?),
            _ => None,
        }
    }
}

/// Such as "the hunk at src/main.rs:12".
impl Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.file.path;
        if let Some(hunk) = self.hunk() {
            let context = hunk.lines.iter().take_while(|line| line.kind == LineKind::Unchanged).count();
            return write!(f, "the hunk at {path}:{}", hunk.first_new_line() + context + 1);
        }
        match (&self.file.renamed_from, self.file.old, self.file.new) {
            (Some(old), ..) => write!(f, "the renaming of {old} to {path}"),
            (None, None, _) => write!(f, "the creation of {path}"),
            (None, _, None) => write!(f, "the deletion of {path}"),
            _ => write!(f, "the changes to {path}"),
        }
    }
}

/// What came of staging a pick.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Staging {
    Done,
    AlreadyStaged,
    /// The index has something else in that place, so nothing was staged.
    Conflict,
}
