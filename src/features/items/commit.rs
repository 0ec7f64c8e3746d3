//! A commit of what some spans changed.

use std::path::PathBuf;

use crate::checkpoint::{Change, Reason};
use crate::diff::FilePath;

#[derive(Debug)]
pub struct CommitRequest {
    /// These are sorted oldest first, and there is at least one.
    pub changes: Vec<Change>,
    pub ticks: Option<PlanTicks>,
}

/// The items to tick in the committed version of a plan. No other change to the plan is committed.
#[derive(Debug)]
pub struct PlanTicks {
    /// The path from the top of the work tree.
    pub path: String,
    pub items: Vec<String>,
}

#[derive(Debug)]
pub struct PreparedCommit {
    /// The index file to commit from. It is `None` if there is nothing to commit.
    pub index: Option<PathBuf>,
    pub left_out: Vec<(FilePath, Reason)>,
}

/// Commits are given by their short hash.
#[derive(Debug, Default)]
pub struct Committed {
    /// HEAD, if it has moved since the last of the changes.
    pub new: Option<String>,
    /// HEAD, if it moved only during the changes.
    pub by_agent: Option<String>,
    /// What the user has staged for these could not be merged with the commit.
    pub index_kept: Vec<FilePath>,
}
