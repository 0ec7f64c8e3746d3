//! Removes a worktree and its branch, unless they hold something that exists nowhere else.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use super::error::indented;
use super::{Repository, Worktree, WorktreeError, unwritable};
use crate::config::worktree::Record;
use crate::detach;
use crate::git::{self, CommitTitle, PathState};
use crate::os::process::kill_point;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("a live agent: {0}")]
    Agent(String),
    #[error("an unmerged commit: {0}")]
    Unmerged(CommitTitle),
    #[error("a commit that is not on its branch: {0}")]
    OffBranchCommit(CommitTitle),
    #[error("a {0} that is not finished")]
    Unfinished(&'static str),
    #[error("a repository of its own, whose files and history may be nowhere else: {}", .0.display())]
    Repository(PathBuf),
    #[error("a folder that cannot be read: {}", .0.display())]
    Unreadable(PathBuf),
    #[error("an uncommitted change: {}", .0.display())]
    Uncommitted(PathBuf),
    #[error("an untracked file: {}", .0.display())]
    Untracked(PathBuf),
    #[error("an ignored file that was made or changed there: {}", .0.display())]
    Ignored(PathBuf),
    #[error("changes to {}, which a merge brings back", .0.display())]
    Brought(PathBuf),
    #[error("submodules, whose commits may be nowhere else")]
    Submodules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsaved {
    Refuse,
    /// The folder goes whatever it holds. Every commit is still left on a ref.
    Discard,
}

impl Repository {
    /// Returns what to tell the user.
    pub fn remove(&self, name: &str, unsaved: Unsaved) -> Result<String, WorktreeError> {
        self.find(name)?;
        let _worktree_lock = self.lock_worktree(name)?;
        let worktree = self.find(name)?;
        let mut obstacles = self.obstacles(&worktree)?;
        obstacles.retain(|obstacle| unsaved == Unsaved::Refuse || matches!(obstacle, Obstacle::Agent(_)));
        if !obstacles.is_empty() {
            return Err(WorktreeError::NotRemovable { name: name.to_owned(), obstacles });
        }
        let keeps_branch = !worktree.has_folder() || !self.unmerged_commits(&worktree)?.is_empty();

        let _repository_lock = self.lock_repository()?;
        let kept = self.keep_loose_commits(&worktree, !keeps_branch)?;
        kill_point();
        if worktree.has_folder() {
            self.git().remove_worktree(&worktree.folder)?;
        } else {
            self.forget_deleted_folder(&worktree)?;
        }
        let record = Record::file_of(&worktree.folder);
        fs::rename(&record, Record::file_of_removed(&worktree.folder)).map_err(|error| unwritable(&record, &error))?;
        for agent in detach::list(&self.paths).agents {
            if agent.project.starts_with(&worktree.folder) {
                // Nobody can go back to it now. If this fails, it only stays in `pi-suite ls`.
                let _ = agent.dismiss(&self.paths);
            }
        }
        // git refuses to delete a branch that the user has checked out elsewhere.
        let is_branch_gone =
            self.git().tip_of(name)?.is_none() || (!keeps_branch && self.git().delete_branch(name).is_ok());
        let mut result = if is_branch_gone {
            format!("Removed {name} and its branch.")
        } else {
            format!("Removed {name}. Its branch is kept, until you run: git branch -D {name}")
        };
        if !kept.is_empty() {
            result += &format!(
                "\nIts commits that are on no branch are kept under these refs:\n{}",
                indented(kept.into_iter())
            );
        }
        Ok(result)
    }

    /// Lists all that stands in the way of a removal.
    pub fn obstacles(&self, worktree: &Worktree) -> Result<Vec<Obstacle>, WorktreeError> {
        let Worktree { folder, record, .. } = worktree;
        let mut obstacles: Vec<_> =
            self.live_agents_in(worktree).into_iter().map(|agent| Obstacle::Agent(agent.name)).collect();
        obstacles.extend(self.commits_off_branch(worktree)?.into_iter().map(Obstacle::OffBranchCommit));
        if self.git_folder_of(worktree).is_some_and(|git_folder| git_folder.join("modules").exists()) {
            obstacles.push(Obstacle::Submodules);
        }
        if !worktree.has_folder() {
            return Ok(obstacles);
        }
        obstacles.extend(self.unmerged_commits(worktree)?.into_iter().map(Obstacle::Unmerged));
        obstacles.extend(self.git_in(folder).unfinished_operation()?.map(Obstacle::Unfinished));

        let mut listed = HashSet::new();
        for entry in self.uncommitted_work(worktree)? {
            let path = git::path_of(entry.path);
            listed.insert(path.clone());
            let is_untracked = entry.state == PathState::Untracked;
            obstacles.push(if is_untracked { Obstacle::Untracked(path) } else { Obstacle::Uncommitted(path) });
        }
        for obstacle in self.unsaved_files(worktree, &listed)? {
            obstacles.push(match obstacle {
                Obstacle::Uncommitted(path) | Obstacle::Ignored(path) if record.brought.contains_key(&path) => {
                    Obstacle::Brought(path)
                }
                other => other,
            });
        }
        Ok(obstacles)
    }
}
