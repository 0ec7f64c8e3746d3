//! Works out what merging a worktree would do. That changes no branch, index or file.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::brought::Returning;
use super::error::{indented, path_lines};
pub use super::last_run::MergeCheck;
use super::{Repository, Worktree, WorktreeError, last_run, unwritable};
use crate::detach::State;
use crate::git::{self, CommitTitle, FileMode, MergedTree, ObjectId, PathState, StatusEntry};
use crate::text;
use crate::workspace::WorkspaceError;
use crate::workspace::check::Check;
use crate::workspace::landing::{self, CarriedFile};

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub worktree: Worktree,
    pub check: Option<Check>,
    pub(super) commits: Vec<CommitTitle>,
    pub(super) uncommitted: Vec<BString>,
    /// The commits that were made in the worktree and are not on its branch, and so are not merged.
    off_branch: Vec<CommitTitle>,
    /// The files that came along, and whose changes go back to the checkout.
    returning: Vec<PathBuf>,
    pub(super) tip: ObjectId,
    /// The worktree's files, with all that is uncommitted.
    pub(super) own_tree: ObjectId,
    pub(super) base_tip: ObjectId,
    pub(super) merged_tree: ObjectId,
    statistics: String,
    /// The checkout that is on the base branch, if one is.
    pub(super) checkout: Option<PathBuf>,
    /// The user's uncommitted files that came along, and that the commits change too.
    pub(super) carried: Vec<CarriedFile>,
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        !self.moves_branch() && self.returning.is_empty()
    }

    pub fn moves_branch(&self) -> bool {
        !self.commits.is_empty() || !self.uncommitted.is_empty()
    }

    /// What the user is told of a proposal that is empty.
    pub fn nothing_to_merge(&self) -> String {
        format!("{} has nothing to merge.\n{}", self.worktree.name, self.describe()).trim_end().to_owned()
    }

    pub fn question(&self) -> String {
        let Worktree { name, record, .. } = &self.worktree;
        let first = if self.uncommitted.is_empty() { "Merge" } else { "Commit what is uncommitted, and merge" };
        format!("{first} {name} into {}?", record.base)
    }

    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if !self.commits.is_empty() {
            parts.push(format!("Commits\n{}", indented(self.commits.iter().map(CommitTitle::to_string))));
        }
        if !self.uncommitted.is_empty() {
            parts.push(format!(
                "Uncommitted in the worktree\n{}",
                indented(self.uncommitted.iter().map(BString::to_string))
            ));
        }
        if !self.statistics.is_empty() {
            parts.push(format!("Changes\n{}", text::inert(&self.statistics)));
        }
        if !self.returning.is_empty() {
            parts.push(format!("Updated in your checkout, and left uncommitted\n{}", path_lines(&self.returning)));
        }
        if !self.off_branch.is_empty() {
            let commits = indented(self.off_branch.iter().map(CommitTitle::to_string));
            parts.push(format!("Not merged, because they are not on the worktree's branch\n{commits}"));
        }
        match &self.check {
            _ if !self.moves_branch() => {}
            Some(check) => {
                parts
                    .push(format!("The merged files must first pass this check\n  $ {}", text::spelt_out(&check.line)));
            }
            None => parts.push("No check is run on the merged files.".to_owned()),
        }
        parts.join("\n\n")
    }
}

impl Repository {
    /// Fails if the merge would conflict, or touch what the user has not committed.
    pub fn propose_merge(&self, name: &str, check: &MergeCheck) -> Result<Proposal, WorktreeError> {
        let worktree = self.find(name)?;
        let git = self.git();
        let tip = self.require_tip_of(name)?;
        let base_tip = self.require_tip_of(&worktree.record.base)?;
        let work = self.uncommitted_work(&worktree)?;
        self.require_at_rest(&worktree, &work)?;
        let last_run = self.last_plan_run(&worktree);
        if let Some(run) = &last_run {
            last_run::require_no_open_item(name, run, !work.is_empty())?;
        }
        let uncommitted: Vec<BString> = work.into_iter().map(|entry| entry.path).collect();
        let own_tree = self.tree_with(&worktree, &tip, &uncommitted)?;
        self.require_no_new_markers(&worktree, &tip, &own_tree)?;
        let commits = self.unmerged_commits(&worktree)?;
        let merged_tree = if commits.is_empty() && uncommitted.is_empty() {
            git.tree_of(&base_tip)?
        } else {
            self.merge_trees(&worktree, &base_tip, &git.trial_commit(&own_tree, &[&tip])?)?
        };
        self.require_inner_commits_shared(&worktree, &base_tip, &merged_tree)?;

        let returning = self.returning(&worktree);
        let checkout = git.checkout_on(&worktree.record.base)?;
        let mut carried = Vec::new();
        if let Some(checkout) = &checkout {
            let may_be_carried = if *checkout == worktree.record.checkout { &returning[..] } else { &[] };
            carried =
                carried_files(landing::clashes(&self.git_in(checkout), &base_tip, &merged_tree)?, may_be_carried)?;
        }
        let has_news = |file: &Returning| worktree.record.brought[&file.path] != file.in_worktree;
        Ok(Proposal {
            check: self.check_for(check, &worktree, last_run.as_ref())?,
            off_branch: self.commits_off_branch(&worktree)?,
            returning: returning.into_iter().filter(has_news).map(|file| file.path).collect(),
            statistics: git.diff_statistics(&base_tip, &merged_tree)?,
            worktree,
            commits,
            uncommitted,
            tip,
            own_tree,
            base_tip,
            merged_tree,
            checkout,
            carried,
        })
    }

    /// Fails if an agent or git is in the middle of something in the worktree.
    fn require_at_rest(&self, worktree: &Worktree, work: &[StatusEntry]) -> Result<(), WorktreeError> {
        let mut live = self.live_agents_in(worktree).into_iter();
        if let Some(agent) = live.find(|agent| matches!(agent.state, State::Working | State::Waiting)) {
            return Err(WorktreeError::AgentAtWork(agent.name));
        }
        if !worktree.has_folder() {
            return Ok(());
        }
        if let Some(operation) = self.git_in(&worktree.folder).unfinished_operation()? {
            return Err(WorkspaceError::Unfinished { operation, checkout: worktree.folder.clone() }.into());
        }
        if !self.is_on_its_branch(worktree)? {
            return Err(WorktreeError::OffBranch(worktree.name.clone()));
        }
        let conflicted = work.iter().filter(|entry| entry.state == PathState::Conflicted);
        require_none_unresolved(conflicted.map(|entry| git::path_of(&entry.path)).collect())
    }

    /// After `git stash pop` and `git add`, nothing but its markers shows that a file has a conflict.
    fn require_no_new_markers(
        &self,
        worktree: &Worktree,
        tip: &ObjectId,
        tree: &ObjectId,
    ) -> Result<(), WorktreeError> {
        let mut files: Vec<PathBuf> = self.git().files_with_new_markers(tip, tree)?.iter().map(git::path_of).collect();
        files.retain(|path| {
            let bytes = fs::read(worktree.folder.join(path)).unwrap_or_default();
            [b"<<<<<<< ", b">>>>>>> "].iter().all(|marker| bytes.lines().any(|line| line.starts_with(*marker)))
        });
        require_none_unresolved(files)
    }

    /// A tree holds only the id of a submodule's or a nested repository's commit. That commit must be on a remote, or in
    /// the checkout's own copy.
    fn require_inner_commits_shared(
        &self,
        worktree: &Worktree,
        old: &ObjectId,
        new: &ObjectId,
    ) -> Result<(), WorktreeError> {
        for difference in self.git().diff_trees(old, new)?.iter().filter(|found| found.new.mode == FileMode::SUBMODULE)
        {
            let path = git::path_of(&difference.path);
            let inner_git = |top: &Path| {
                let inner = top.join(&path);
                inner.join(".git").exists().then(|| self.git().at_other(&inner, &inner.join(".git")))
            };
            let commit = &difference.new.id;
            let Some(in_worktree) = inner_git(&worktree.folder) else { continue };
            let is_in_checkout =
                inner_git(&worktree.record.checkout).map(|git| git.is_on_a_ref(commit, &[])).transpose()?;
            if is_in_checkout != Some(true) && !in_worktree.is_on_a_ref(commit, &["refs/remotes"])? {
                return Err(WorktreeError::InnerCommit(path));
            }
        }
        Ok(())
    }

    /// The commit at which the worktree parted from its base, and the tree of all that it has now, committed or not.
    pub fn changes(&self, worktree: &Worktree) -> Result<[ObjectId; 2], WorktreeError> {
        let tip = self.require_tip_of(&worktree.name)?;
        let uncommitted: Vec<BString> = self.uncommitted_work(worktree)?.into_iter().map(|entry| entry.path).collect();
        let git = self.git();
        let fork = match git.tip_of(&worktree.record.base)? {
            Some(base_tip) => git.merge_base(&base_tip, &tip)?,
            None => None,
        };
        Ok([fork.unwrap_or_else(|| worktree.record.start.clone()), self.tree_with(worktree, &tip, &uncommitted)?])
    }

    /// Returns the tree that committing `uncommitted` would give. It is made in a copy of the worktree's index.
    fn tree_with(
        &self,
        worktree: &Worktree,
        tip: &ObjectId,
        uncommitted: &[BString],
    ) -> Result<ObjectId, WorktreeError> {
        if uncommitted.is_empty() {
            return Ok(self.git().tree_of(tip)?);
        }
        let folder = tempfile::tempdir_in(&self.store).map_err(|error| unwritable(&self.store, &error))?;
        let scratch = self.git_in(&worktree.folder).with_copy_of_index(&folder.path().join("index"))?;
        scratch.stage(uncommitted)?;
        Ok(scratch.write_tree()?)
    }

    fn merge_trees(&self, worktree: &Worktree, base_tip: &ObjectId, own: &ObjectId) -> Result<ObjectId, WorktreeError> {
        let git = self.git_in(&self.top);
        // Work that goes on after a squash is merged as if the squashed commits themselves had landed.
        let base_side = match self.squash_in(base_tip, worktree)? {
            Some(squash) => git.trial_commit(&git.tree_of(base_tip)?, &[base_tip, &squash.tip])?,
            None => base_tip.clone(),
        };
        match git.merge_commits(&base_side, own)? {
            MergedTree::Clean(tree) => Ok(tree),
            MergedTree::Conflict { files, .. } => Err(WorktreeError::Conflict {
                name: worktree.name.clone(),
                base: worktree.record.base.clone(),
                files: files.iter().map(git::path_of).collect(),
            }),
        }
    }
}

fn require_none_unresolved(files: Vec<PathBuf>) -> Result<(), WorktreeError> {
    if files.is_empty() { Ok(()) } else { Err(WorktreeError::Unresolved(files)) }
}

/// Of the user's uncommitted files, a merge may touch only those that came along and whose changes merge.
fn carried_files(clashes: Vec<StatusEntry>, returning: &[Returning]) -> Result<Vec<CarriedFile>, WorktreeError> {
    let mut carried = Vec::new();
    let mut overlap = Vec::new();
    for entry in clashes {
        let path = git::path_of(&entry.path);
        match returning.iter().find(|file| file.path == path) {
            Some(Returning { in_checkout, merged: Some(merged), .. })
                if !matches!(entry.state, PathState::Staged | PathState::Conflicted) =>
            {
                carried.push(CarriedFile {
                    path: entry.path.into(),
                    users: in_checkout.clone().into(),
                    merged: merged.clone().into(),
                    staged: None,
                });
            }
            _ => overlap.push(path),
        }
    }
    if overlap.is_empty() { Ok(carried) } else { Err(WorktreeError::Overlap(overlap)) }
}
