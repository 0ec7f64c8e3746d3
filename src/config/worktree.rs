//! What is remembered of each worktree that pi-suite has made.
//!
//! The worktree is `worktrees/PROJECT/NAME` in the data folder, and its record is `NAME.json` beside it. Once it is removed,
//! the record is `NAME.removed`, which still leads from the checkout to the worktree's reports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{self, FileError};
use super::paths::Paths;
use crate::git::ObjectId;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The top of the checkout that the worktree was started from.
    pub checkout: PathBuf,
    /// The branch that the checkout was on. A merge lands there.
    pub base: String,
    /// The commit that the worktree began at.
    pub start: ObjectId,
    /// Each uncommitted plan or workflow file that came along, with the last text that both sides had.
    pub brought: BTreeMap<PathBuf, String>,
    /// The files that `.worktreeinclude` named.
    pub copied: BTreeSet<PathBuf>,
    /// This time and the next are by the clock of the worktree's file system.
    pub copied_at: Option<Timestamp>,
    /// This is set once the set-up command, if there is one, has succeeded.
    pub prepared_at: Option<Timestamp>,
    pub squash: Option<Squash>,
    /// This is stored before a squash lands, so it may never have landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_squash: Option<Squash>,
    /// Earlier reports are those of another worktree that had the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_at: Option<Timestamp>,
}

/// git does not record which commits a squash stands for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Squash {
    pub tip: ObjectId,
    pub landed_as: ObjectId,
}

impl Record {
    /// The record of a worktree that has yet to get its files and its set-up.
    pub fn new(checkout: PathBuf, base: String, start: ObjectId) -> Self {
        let (brought, copied) = Default::default();
        Self {
            checkout,
            base,
            start,
            brought,
            copied,
            copied_at: None,
            prepared_at: None,
            squash: None,
            next_squash: None,
            made_at: Some(Timestamp::now()),
        }
    }

    pub fn file_of(worktree: &Path) -> PathBuf {
        worktree.with_extension("json")
    }

    pub fn file_of_removed(worktree: &Path) -> PathBuf {
        worktree.with_extension("removed")
    }

    pub fn read(worktree: &Path) -> Result<Option<Self>, FileError> {
        Self::read_file(&Self::file_of(worktree))
    }

    fn read_file(path: &Path) -> Result<Option<Self>, FileError> {
        let Some(text) = file::read(path)? else { return Ok(None) };
        serde_json::from_str(&text).map_err(|error| FileError::new(path, error))
    }

    pub fn write(&self, worktree: &Path) -> Result<(), FileError> {
        let path = Self::file_of(worktree);
        let text = serde_json::to_string(self).map_err(|error| FileError::new(&path, error))?;
        file::update(&path, |_| Ok(Some(text)))
    }
}

/// The folder that holds the worktrees of all projects, with no link in its path once it exists.
pub fn root(paths: &Paths) -> PathBuf {
    let root = paths.data.join("worktrees");
    root.canonicalize().unwrap_or(root)
}

/// If `path` lies in one of our worktrees, returns the same place in the checkout that it came from.
pub fn counterpart(paths: &Paths, path: &Path) -> Option<PathBuf> {
    let worktree = top_of(paths, path)?;
    let record = Record::read(&worktree).ok()??;
    Some(record.checkout.join(path.strip_prefix(worktree).ok()?))
}

/// The top of the worktree of ours in which `path` lies, or lay before that was removed.
pub fn top_of(paths: &Paths, path: &Path) -> Option<PathBuf> {
    let root = root(paths);
    path.ancestors().find(|above| above.parent().and_then(Path::parent) == Some(&root)).map(Path::to_owned)
}

/// The folders of the worktrees that were started from this checkout, also of those that have been removed.
pub fn ever_started_from(paths: &Paths, checkout: &Path) -> BTreeSet<PathBuf> {
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders = BTreeSet::new();
    for file in children(root(paths)).flat_map(children) {
        let is_record = file.extension().is_some_and(|extension| extension == "json" || extension == "removed");
        if is_record
            && Record::read_file(&file).is_ok_and(|record| record.is_some_and(|record| record.checkout == checkout))
        {
            folders.insert(file.with_extension(""));
        }
    }
    folders
}
