//! Lands a worktree's branch on the branch that it came from, once the merged files have passed their check.

use super::brought::{self, Returning};
use super::proposal::{MergeCheck, Proposal};
use super::{Repository, Worktree, WorktreeError};
use crate::config::worktree::Squash;
use crate::git::{GitError, ObjectId};
use crate::os::process::kill_point;
use crate::workspace::check::{Check, Supervisor};
use crate::workspace::landing::Landing;
use crate::workspace::{Original, Workspace, WorkspaceError};

/// A merge is given up if the base branch moves under it this often.
const MOST_CHECKS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The commits are kept, with a merge commit if the base has moved on.
    Merge,
    Squash,
}

impl Repository {
    /// Carries out a proposal that the user has agreed to, and returns what to tell them.
    pub fn merge(&self, agreed: &Proposal, method: Method) -> Result<String, WorktreeError> {
        let name = &agreed.worktree.name;
        let _worktree_lock = self.lock_worktree(name)?;
        let mut proposal = self.propose_again(agreed)?;
        let mut passed = Vec::new();
        loop {
            if let Some(check) = &agreed.check
                && proposal.moves_branch()
                && !passed.contains(&proposal.merged_tree)
            {
                if passed.len() == MOST_CHECKS {
                    return Err(WorkspaceError::BranchMoved(proposal.worktree.record.base).into());
                }
                self.require_passing(check, &proposal)?;
                passed.push(proposal.merged_tree.clone());
                // The base may have moved during the check, and the user may have edited their files.
                proposal = self.propose_again(&proposal)?;
            } else if proposal.own_tree != self.git().tree_of(&proposal.tip)? {
                proposal = self.commit_the_rest(&proposal)?;
            } else {
                break;
            }
        }

        let Worktree { record, .. } = &proposal.worktree;
        let returning = self.returning(&proposal.worktree);
        let mut worktree = proposal.worktree.clone();
        let mut lines = vec![format!("{name} had no commits for {}.", record.base)];
        if !proposal.commits.is_empty() {
            self.land(&proposal, method, &mut worktree)?;
            let checked = if agreed.check.is_some() { " The check passed on the merged files." } else { "" };
            lines = vec![format!("Merged {name} into {}.{checked}", record.base)];
        }
        for Returning { path, in_worktree, .. } in returning {
            kill_point();
            if brought::take_back(&record.checkout.join(&path), &record.brought[&path], &in_worktree)? {
                worktree.record.brought.insert(path, in_worktree);
                worktree.save()?;
            } else {
                lines.push(format!("{} has changed on both sides, so each keeps its own.", path.display()));
            }
        }
        Ok(lines.join("\n"))
    }

    /// Fails if the worktree no longer has the files of the earlier proposal.
    fn propose_again(&self, earlier: &Proposal) -> Result<Proposal, WorktreeError> {
        let proposal = self.propose_merge(&earlier.worktree.name, &MergeCheck::NoCheck)?;
        if proposal.own_tree == earlier.own_tree { Ok(proposal) } else { Err(WorktreeError::ChangedMeanwhile) }
    }

    /// A hook may change what is committed, so this returns a new proposal.
    fn commit_the_rest(&self, proposal: &Proposal) -> Result<Proposal, WorktreeError> {
        let Worktree { name, folder, .. } = &proposal.worktree;
        let git = self.git_in(folder);
        kill_point();
        git.stage(&proposal.uncommitted)?;
        kill_point();
        git.commit(&format!("Finish {name}"))?;
        let after = self.propose_merge(name, &MergeCheck::NoCheck)?;
        // What a hook has written and not staged is not the work that the user agreed to.
        if after.own_tree == git.tree_of(&after.tip)? { Ok(after) } else { Err(WorktreeError::ChangedMeanwhile) }
    }

    /// The workspace stands for the worktree and for its checkout, since the check may know the project by either path.
    fn require_passing(&self, check: &Check, proposal: &Proposal) -> Result<(), WorktreeError> {
        let Proposal { worktree, base_tip, tip, merged_tree, .. } = proposal;
        let mut checkouts = vec![worktree.folder.clone(), worktree.record.checkout.clone()];
        checkouts.retain(|top| top.join(".git").exists());
        if checkouts.is_empty() {
            checkouts.push(self.top.clone());
        }
        let branch = Some(worktree.name.clone());
        let commit = self.git().trial_commit(merged_tree, &[base_tip, tip])?;
        let workspace =
            Workspace::create(Original { branch, ..Original::new(&self.paths, &self.here, checkouts) }, &commit, None)?;
        kill_point();
        match check.run_in(&workspace, &Supervisor::default()).map_err(WorkspaceError::from)?.failure {
            Some(failure) => Err(WorktreeError::CheckFailed { line: check.line.clone(), failure }),
            None => Ok(()),
        }
    }

    fn land(&self, proposal: &Proposal, method: Method, worktree: &mut Worktree) -> Result<(), WorktreeError> {
        let Proposal { tip, base_tip, carried, .. } = proposal;
        let result = self.result_commit(proposal, method)?;
        if method == Method::Squash {
            worktree.record.squash = self.squash_in(base_tip, worktree)?.cloned();
            worktree.record.next_squash = Some(Squash { tip: tip.clone(), landed_as: result.clone() });
            kill_point();
            worktree.save()?;
        }
        let checkout = proposal.checkout.as_ref().map(|checkout| self.git_in(checkout));
        let reason = format!("pi-suite: merge {}", worktree.name);
        let branch = Some(&*worktree.record.base);
        let landing = Landing { branch, from: Some(base_tip), to: &result, reason: &reason, carried: carried.clone() };
        landing.carry_out(&self.paths, &self.git(), checkout.as_ref())?;
        if let Some(checkout) = checkout {
            checkout.set_reference("ORIG_HEAD", base_tip)?;
            checkout.run_post_merge_hook();
        }
        Ok(())
    }

    /// Returns the commit that the base branch is to move forward to.
    fn result_commit(&self, proposal: &Proposal, method: Method) -> Result<ObjectId, GitError> {
        let Proposal { worktree, tip, base_tip, merged_tree, commits, .. } = proposal;
        let git = self.git();
        match method {
            Method::Merge if git.is_ancestor(base_tip, tip)? && git.tree_of(tip)? == *merged_tree => Ok(tip.clone()),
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
}
