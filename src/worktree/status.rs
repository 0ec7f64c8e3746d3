//! What a checkout or a worktree holds that is not committed, or not merged.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;

use super::{Repository, Worktree, WorktreeError};
use crate::config::worktree::Squash;
use crate::git::{self, CommitTitle, GitError, ObjectId, PathState, StatusEntry, StatusScope};
use crate::text;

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
    /// These were made in the worktree, on a detached HEAD or on another branch.
    pub off_branch_commits: usize,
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
        if self.off_branch_commits > 0 {
            parts.push(format!("{} off its branch", text::count(self.off_branch_commits, "commit")));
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
            // If git cannot say, the branch is not reported as deleted.
            branch_exists: true,
            ..Summary::default()
        };
        self.refresh_if_unused(worktree);
        let mut count = || -> Result<(), WorktreeError> {
            summary.branch_exists = self.git().tip_of(&worktree.name)?.is_some();
            summary.unmerged_commits = self.unmerged_commits(worktree)?.len();
            summary.off_branch_commits = self.commits_off_branch(worktree)?.len();
            summary.uncommitted_files = self.uncommitted_work(worktree)?.len();
            Ok(())
        };
        summary.error = count().err().map(|error| error.to_string());
        summary
    }

    /// Until its index is refreshed, git reads anew each file that it checked out in the index's own second, which may be
    /// all of them. An agent's git, or a merge, must not meet the lock that refreshing takes.
    fn refresh_if_unused(&self, worktree: &Worktree) {
        if worktree.has_folder()
            && let Some(_lock) = self.try_lock_worktree(&worktree.name)
            && self.live_agents_in(worktree).is_empty()
        {
            let _ = self.git_in(&worktree.folder).refresh_index();
        }
    }

    /// Lists what a merge offers to commit. The files that pi-suite put into the worktree are not among it.
    pub(super) fn uncommitted_work(&self, worktree: &Worktree) -> Result<Vec<StatusEntry>, GitError> {
        if !worktree.has_folder() {
            return Ok(Vec::new());
        }
        let record = &worktree.record;
        let mut entries = self.git_in(&worktree.folder).status(StatusScope::Everything)?;
        entries.retain(|entry| {
            let path = git::path_of(&entry.path);
            match entry.state {
                PathState::Ignored => false,
                PathState::Staged | PathState::Conflicted => true,
                PathState::Unstaged => !record.brought.contains_key(&path),
                PathState::Untracked => !record.brought.contains_key(&path) && !record.copied.contains(&path),
            }
        });
        Ok(entries)
    }

    /// Returns the commits of the worktree's branch that its base lacks, the oldest first.
    pub(super) fn unmerged_commits(&self, worktree: &Worktree) -> Result<Vec<CommitTitle>, GitError> {
        let git = self.git();
        let Some(tip) = git.tip_of(&worktree.name)? else { return Ok(Vec::new()) };
        git.commits_beyond(&[&tip], &Vec::from_iter(&self.landed_tips(worktree)?))
    }

    /// The tip of the base, and after it the commit that the worktree's last squash stands for, if there is one.
    pub(super) fn landed_tips(&self, worktree: &Worktree) -> Result<Vec<ObjectId>, GitError> {
        let base = self.git().tip_of(&worktree.record.base)?.unwrap_or_else(|| worktree.record.start.clone());
        let squashed = self.squash_in(&base, worktree)?.map(|squash| squash.tip.clone());
        Ok([base].into_iter().chain(squashed).collect())
    }

    /// Returns the worktree's last squash, if `base` has it.
    pub(super) fn squash_in<'a>(
        &self,
        base: &ObjectId,
        worktree: &'a Worktree,
    ) -> Result<Option<&'a Squash>, GitError> {
        for squash in [&worktree.record.next_squash, &worktree.record.squash].into_iter().flatten() {
            if self.git().is_ancestor(&squash.landed_as, base)? {
                return Ok(Some(squash));
            }
        }
        Ok(None)
    }
}
