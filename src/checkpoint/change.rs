//! What is known about checkpoints outside their store.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Authorship, CheckpointError, Tally};
use crate::diff::CheckpointId;
use crate::git::{Git, GitError, ObjectId, RawDifference};
use crate::os::worker::Crash;

/// What one span did to the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub before: CheckpointId,
    /// `None` stands for the files as they are now.
    pub after: Option<CheckpointId>,
    pub authorship: Authorship,
    /// A finished rewind has already reversed the changes from this place in the same list up to itself.
    pub reversed_from: Option<usize>,
}

/// What a plan's item did to the files, between two trees of the project's own repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TreeChange {
    pub old: ObjectId,
    pub new: ObjectId,
    /// What differs at these paths is no part of it.
    pub except: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AnyChange {
    Span(Change),
    Trees(TreeChange),
}

impl TreeChange {
    pub fn opposite(&self) -> Self {
        Self { old: self.new.clone(), new: self.old.clone(), except: self.except.clone() }
    }

    pub fn differences(&self, git: &Git) -> Result<Vec<RawDifference>, GitError> {
        let mut differences = git.diff_trees(&self.old, &self.new)?;
        differences.retain(|difference| !self.except.contains(&difference.path.to_string()));
        Ok(differences)
    }
}

impl Change {
    pub fn between(before: CheckpointId, after: CheckpointId, authorship: Authorship) -> Self {
        Self { before, after: Some(after), authorship, reversed_from: None }
    }

    /// Reversing the opposite of a change makes that change. One that has not ended has no opposite.
    pub fn opposite(&self) -> Option<Self> {
        Some(Self {
            before: self.after.clone()?,
            after: Some(self.before.clone()),
            reversed_from: None,
            ..self.clone()
        })
    }
}

/// What a review compares.
#[derive(Debug)]
pub enum Compared {
    /// What the present files still have of these changes.
    Remaining(Vec<AnyChange>),
    /// The files before the first of these changes and after the last.
    Recorded(Vec<AnyChange>),
    /// HEAD and the present files.
    Uncommitted,
}

/// What a tool or a command may write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reach {
    /// One file. The model may give its path from the folder that pi works in.
    File(PathBuf),
    Anything,
}

#[derive(Debug)]
pub struct SpanEnd {
    pub after: CheckpointId,
    pub tally: Tally,
    pub authorship: Authorship,
    /// When the span was last known to be running.
    pub at: Option<Timestamp>,
}

/// Why there is no checkpoint, or why it could not be used.
#[derive(Debug, thiserror::Error)]
pub enum NoCheckpoint {
    #[error("Checkpoints are switched off in settings.json.")]
    SwitchedOff,
    #[error("This folder is not in a git work tree, so no checkpoints are taken.")]
    OutsideGit,
    #[error("A checkpoint failed: {0}.")]
    Failed(#[from] CheckpointError),
    #[error("A checkpoint failed: {0}.")]
    Crashed(#[from] Crash),
}
