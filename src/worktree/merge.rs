//! Lands a worktree's branch on the branch that it came from.
//!
//! The result is worked out among git's objects, where a conflict harms nothing. The user's checkout then only moves
//! forward to a finished commit.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::BString;

use super::brought::{self, Returning};
use super::error::{indented, path_lines};
use super::{Repository, Worktree, WorktreeError, unwritable};
use crate::config::worktree::Squash;
use crate::detach::State;
use crate::git::{self, CommitTitle, GitError, MergedTree, ObjectId, PathState, StatusScope};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The commits are kept, with a merge commit if the base has moved on.
    Merge,
    Squash,
}

/// What a merge would do. Working it out changes no branch, index or file.
#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub worktree: Worktree,
    commits: Vec<CommitTitle>,
    uncommitted: Vec<BString>,
    /// The files that came along, and whose changes go back to the checkout.
    returning: Vec<PathBuf>,
    /// The worktree's files, with all that is uncommitted.
    own_tree: ObjectId,
    base_tip: ObjectId,
    merged_tree: ObjectId,
    statistics: String,
    /// The checkout that is on the base branch, if one is.
    checkout: Option<PathBuf>,
    /// The user's uncommitted files that came along, and that the commits change too.
    set_aside: Vec<PathBuf>,
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.uncommitted.is_empty() && self.returning.is_empty()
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
        parts.join("\n\n")
    }
}

impl Repository {
    /// Fails if the merge would conflict, or touch what the user has not committed.
    pub fn propose_merge(&self, name: &str) -> Result<Proposal, WorktreeError> {
        let worktree = self.find(name)?;
        let base = worktree.record.base.clone();
        let mut live = self.live_agents_in(&worktree).into_iter();
        if let Some(agent) = live.find(|agent| matches!(agent.state, State::Working | State::Waiting)) {
            return Err(WorktreeError::AgentAtWork(agent.name));
        }
        let git = self.git();
        let tip = self.require_tip_of(name)?;
        let base_tip = self.require_tip_of(&base)?;
        if worktree.has_folder() && !self.is_on_its_branch(&worktree)? {
            return Err(WorktreeError::OffBranch(name.to_owned()));
        }
        let work = self.uncommitted_work(&worktree)?;
        let is_merging = worktree.has_folder() && self.git_in(&worktree.folder).is_merging()?;
        if is_merging || work.iter().any(|entry| entry.state == PathState::Conflicted) {
            return Err(WorktreeError::Unresolved(worktree.folder));
        }
        let uncommitted: Vec<BString> = work.into_iter().map(|entry| entry.path).collect();
        let own_tree = self.tree_with(&worktree, &tip, &uncommitted)?;
        let commits = self.unmerged_commits(&worktree)?;
        let merged_tree = if commits.is_empty() && uncommitted.is_empty() {
            git.tree_of(&base_tip)?
        } else {
            self.merge_trees(&worktree, &base_tip, &git.trial_commit(&own_tree, &[&tip])?)?
        };

        let returning = self.returning(&worktree);
        let checkout = git.checkout_on(&base)?;
        let mut set_aside = Vec::new();
        if let Some(checkout) = &checkout {
            let may_be_set_aside = if *checkout == worktree.record.checkout { &returning[..] } else { &[] };
            set_aside = self.check_checkout(checkout, &base_tip, &merged_tree, may_be_set_aside)?;
        }
        let has_news = |file: &Returning| worktree.record.brought[&file.path] != file.in_worktree;
        let returning = returning.into_iter().filter(has_news).map(|file| file.path).collect();
        let statistics = git.diff_statistics(&base_tip, &merged_tree)?;
        Ok(Proposal {
            worktree,
            commits,
            uncommitted,
            returning,
            own_tree,
            base_tip,
            merged_tree,
            statistics,
            checkout,
            set_aside,
        })
    }

    /// Returns all that the worktree has changed since it parted from its base, committed or not, as a patch.
    pub fn changes(&self, name: &str) -> Result<String, WorktreeError> {
        let worktree = self.find(name)?;
        let tip = self.require_tip_of(name)?;
        let uncommitted: Vec<BString> = self.uncommitted_work(&worktree)?.into_iter().map(|entry| entry.path).collect();
        let tree = self.tree_with(&worktree, &tip, &uncommitted)?;
        let git = self.git();
        let fork = match git.tip_of(&worktree.record.base)? {
            Some(base_tip) => git.merge_base(&base_tip, &tip)?,
            None => None,
        };
        Ok(git.patch(&fork.unwrap_or(worktree.record.start), &tree)?)
    }

    /// Carries out a proposal that the user has agreed to, and returns what to tell them.
    pub fn merge(&self, agreed: &Proposal, method: Method) -> Result<String, WorktreeError> {
        let name = &agreed.worktree.name;
        let _worktree_lock = self.lock_worktree(name)?;
        let _repository_lock = self.lock_repository()?;
        let mut proposal = self.propose_merge(name)?;
        if proposal.own_tree != agreed.own_tree {
            return Err(WorktreeError::ChangedMeanwhile);
        }
        if proposal.own_tree != self.git().tree_of(&self.require_tip_of(name)?)? {
            let git = self.git_in(&proposal.worktree.folder);
            git.stage(&proposal.uncommitted)?;
            git.commit(&format!("Finish {name}"))?;
            // A hook may have changed what was committed.
            proposal = self.propose_merge(name)?;
        }

        let returning = self.returning(&proposal.worktree);
        let mut worktree = proposal.worktree.clone();
        let base = &proposal.worktree.record.base;
        let mut lines = vec![format!("{name} had no commits for {base}.")];
        if !proposal.commits.is_empty() {
            let tip = self.require_tip_of(name)?;
            let result = self.result_commit(&proposal, &tip, method)?;
            self.land(&proposal, &result, &returning)?;
            if method == Method::Squash {
                worktree.record.squash = Some(Squash { tip, landed_as: result });
                worktree.save()?;
            }
            lines = vec![format!("Merged {name} into {base}.")];
        }
        for Returning { path, in_worktree, merged, .. } in returning {
            match merged {
                Some(text) => {
                    brought::write(&worktree.record.checkout.join(&path), text)?;
                    worktree.record.brought.insert(path, in_worktree);
                    worktree.save()?;
                }
                None => lines.push(format!("{} has changed on both sides, so each keeps its own.", path.display())),
            }
        }
        Ok(lines.join("\n"))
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
        let base_side = match self.tip_squashed_into(base_tip, worktree)? {
            Some(squashed) => git.trial_commit(&git.tree_of(base_tip)?, &[base_tip, squashed])?,
            None => base_tip.clone(),
        };
        match git.merge_commits(&base_side, own)? {
            MergedTree::Clean(tree) => Ok(tree),
            MergedTree::Conflict { files } => Err(WorktreeError::Conflict {
                name: worktree.name.clone(),
                base: worktree.record.base.clone(),
                files: files.iter().map(git::path_of).collect(),
            }),
        }
    }

    /// Fails if moving to `tree` would touch the user's uncommitted files. Returns those of `returning` that it touches.
    fn check_checkout(
        &self,
        checkout: &Path,
        base_tip: &ObjectId,
        tree: &ObjectId,
        returning: &[Returning],
    ) -> Result<Vec<PathBuf>, WorktreeError> {
        let git = self.git_in(checkout);
        if git.is_merging()? {
            return Err(WorktreeError::Unresolved(checkout.to_owned()));
        }
        let touched: Vec<_> = git.diff_trees(base_tip, tree)?.iter().map(|found| git::path_of(&found.path)).collect();
        let mut overlap = Vec::new();
        let mut set_aside = Vec::new();
        for entry in git.status(StatusScope::Everything)? {
            let users = git::path_of(entry.path);
            let is_folder = checkout.join(&users).symlink_metadata().is_ok_and(|found| found.is_dir());
            let is_hit_by = |path: &PathBuf| {
                let is_below = path.starts_with(&users);
                users.starts_with(path) || (is_below && (!is_folder || checkout.join(path).exists()))
            };
            if !touched.iter().any(is_hit_by) {
                continue;
            }
            let comes_back = returning.iter().any(|file| file.path == users && file.merged.is_some());
            if comes_back && !matches!(entry.state, PathState::Staged | PathState::Conflicted) {
                set_aside.push(users);
            } else {
                overlap.push(users);
            }
        }
        if overlap.is_empty() { Ok(set_aside) } else { Err(WorktreeError::Overlap(overlap)) }
    }

    /// Returns the commit that the base branch is to move forward to.
    fn result_commit(&self, proposal: &Proposal, tip: &ObjectId, method: Method) -> Result<ObjectId, GitError> {
        let Proposal { worktree, base_tip, merged_tree, commits, .. } = proposal;
        let git = self.git();
        match method {
            Method::Merge if git.is_ancestor(base_tip, tip)? => Ok(tip.clone()),
            Method::Merge => {
                git.commit_tree(merged_tree, &[base_tip, tip], &format!("Merge branch '{}'", worktree.name))
            }
            Method::Squash => {
                let subjects: Vec<&str> = commits.iter().map(|commit| commit.subject.as_str()).collect();
                let message = match subjects[..] {
                    [only] => only.to_owned(),
                    _ => format!("{}\n\n- {}", worktree.name, subjects.join("\n- ")),
                };
                git.commit_tree(merged_tree, &[base_tip], &message)
            }
        }
    }

    fn land(&self, proposal: &Proposal, result: &ObjectId, returning: &[Returning]) -> Result<(), WorktreeError> {
        let Some(checkout) = &proposal.checkout else {
            return Ok(self.git().fast_forward_branch(&proposal.worktree.record.base, result)?);
        };
        let git = self.git_in(checkout);
        let set_aside: Vec<&Returning> =
            returning.iter().filter(|file| proposal.set_aside.contains(&file.path)).collect();
        let move_forward = || -> Result<(), WorktreeError> {
            for file in &set_aside {
                let path = checkout.join(&file.path);
                // If we are killed before the file is written again, the user's text is still to be had.
                brought::write(
                    &proposal.worktree.folder.with_extension("aside").join(&file.path),
                    file.in_checkout.clone(),
                )?;
                fs::remove_file(&path).map_err(|error| unwritable(&path, &error))?;
                // This fails for a file that git does not track, which is then rightly absent.
                let _ = git.restore_file(git::bytes_of(&file.path));
            }
            Ok(git.fast_forward(result)?)
        };
        let outcome = move_forward();
        for file in set_aside {
            brought::write(&checkout.join(&file.path), file.in_checkout.clone())?;
        }
        let _ = fs::remove_dir_all(proposal.worktree.folder.with_extension("aside"));
        outcome
    }
}
