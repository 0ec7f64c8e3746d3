//! What a checkout or a worktree holds that is not committed, or not merged.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Repository, Worktree, WorktreeError, path_of};
use crate::git::{self, GitError};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    /// The index differs from HEAD. The file may differ from both.
    Staged,
    Unstaged,
    Untracked,
    Ignored,
    Conflicted,
}

pub(super) struct Entry {
    /// An ignored folder and a nested repository are each one entry.
    pub path: PathBuf,
    pub change: Change,
}

/// How a worktree stands. Its JSON is a line of `pi-suite worktree list --json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub name: String,
    pub folder: PathBuf,
    pub base: String,
    pub folder_exists: bool,
    pub branch_exists: bool,
    pub unmerged_commits: usize,
    pub uncommitted_files: usize,
    /// Why git could not say how it stands.
    pub error: Option<String>,
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from_iter(self.error.clone());
        match (self.folder_exists, self.branch_exists) {
            (true, true) => {}
            (false, true) => parts.push("folder deleted, branch kept".to_owned()),
            (true, false) => parts.push("branch deleted".to_owned()),
            (false, false) => parts.push("folder and branch deleted".to_owned()),
        }
        if self.unmerged_commits > 0 {
            parts.push(format!("{} to merge", text::count(self.unmerged_commits, "commit")));
        }
        if self.uncommitted_files > 0 {
            parts.push(text::count(self.uncommitted_files, "uncommitted file"));
        }
        if parts.is_empty() { f.write_str("nothing to merge") } else { f.write_str(&parts.join(", ")) }
    }
}

impl Repository {
    pub fn summarize(&self, worktree: &Worktree) -> Summary {
        let mut summary = Summary {
            name: worktree.name.clone(),
            folder: worktree.folder.clone(),
            base: worktree.record.base.clone(),
            folder_exists: worktree.has_folder(),
            branch_exists: self.tip_of(&worktree.name).is_some(),
            ..Summary::default()
        };
        let mut count = || -> Result<(), WorktreeError> {
            summary.unmerged_commits = self.unmerged_commits(worktree)?.len();
            summary.uncommitted_files = self.uncommitted_work(worktree)?.len();
            Ok(())
        };
        summary.error = count().err().map(|error| error.to_string());
        summary
    }

    /// The options overrule the settings that hide some changes. The index is not written.
    pub(super) fn status(&self, folder: &Path) -> Result<Vec<Entry>, GitError> {
        let options = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=none", "--no-renames"];
        let output = git::ask(&self.here.at(folder), &[&["status", "--porcelain", "-z"], &options[..]].concat(), b"")?;
        let mut entries = Vec::new();
        for line in output.split(|&byte| byte == 0) {
            let [in_index, in_files, b' ', path @ ..] = line else { continue };
            let change = match (in_index, in_files) {
                (b'?', _) => Change::Untracked,
                (b'!', _) => Change::Ignored,
                (b'U', _) | (_, b'U') | (b'A', b'A') | (b'D', b'D') => Change::Conflicted,
                (b' ', _) => Change::Unstaged,
                _ => Change::Staged,
            };
            entries.push(Entry { path: path_of(path), change });
        }
        Ok(entries)
    }

    /// Lists what a merge offers to commit. The files that pi-suite put into the worktree are not among it.
    pub(super) fn uncommitted_work(&self, worktree: &Worktree) -> Result<Vec<Entry>, GitError> {
        if !worktree.has_folder() {
            return Ok(Vec::new());
        }
        let record = &worktree.record;
        let mut entries = self.status(&worktree.folder)?;
        entries.retain(|entry| match entry.change {
            Change::Ignored => false,
            Change::Staged | Change::Conflicted => true,
            Change::Unstaged => !record.brought.contains_key(&entry.path),
            Change::Untracked => !record.brought.contains_key(&entry.path) && !record.copied.contains(&entry.path),
        });
        Ok(entries)
    }

    /// Returns one line for each commit of the worktree's branch that its base lacks, the oldest first.
    pub(super) fn unmerged_commits(&self, worktree: &Worktree) -> Result<Vec<String>, GitError> {
        let Some(tip) = self.tip_of(&worktree.name) else { return Ok(Vec::new()) };
        let base = self.tip_of(&worktree.record.base).unwrap_or_else(|| worktree.record.start.clone());
        let mut args = vec!["log", "--reverse", "--no-show-signature", "--format=%h %s", &tip, "--not", &base];
        if let Some(squash) = &worktree.record.squash
            && self.is_ancestor(&squash.landed_as, &base)
        {
            args.push(&squash.tip);
        }
        args.push("--");
        Ok(self.git(&args)?.lines().map(str::to_owned).collect())
    }
}
