//! Removes a worktree and its branch, unless they hold something that exists nowhere else.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{Repository, Worktree, WorktreeError, unwritable};
use crate::config::file;
use crate::config::worktree::Record;
use crate::detach;
use crate::git::{self, CommitTitle, PathState, StatusScope};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("a live agent: {0}")]
    Agent(String),
    #[error("an unmerged commit: {0}")]
    Unmerged(CommitTitle),
    #[error("an uncommitted change: {}", .0.display())]
    Uncommitted(PathBuf),
    #[error("an untracked file: {}", .0.display())]
    Untracked(PathBuf),
    #[error("an ignored file that was made or changed there: {}", .0.display())]
    Ignored(PathBuf),
    #[error("changes to {}, which a merge brings back", .0.display())]
    Brought(PathBuf),
    #[error("left its branch, and may have commits that are on no other")]
    OffBranch,
    #[error("submodules, whose commits may be nowhere else")]
    Submodules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsaved {
    Refuse,
    /// The folder goes whatever it holds. A branch with unmerged commits is kept.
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
        if worktree.has_folder() {
            self.git().remove_worktree(&worktree.folder)?;
        } else {
            self.forget_deleted_folder(&worktree)?;
        }
        let record = Record::file_of(&worktree.folder);
        fs::remove_file(&record).map_err(|error| unwritable(&record, &error))?;
        for agent in detach::list(&self.paths).agents {
            if agent.project.starts_with(&worktree.folder) {
                // Nobody can go back to it now. If this fails, it only stays in `pi-suite ls`.
                let _ = agent.dismiss(&self.paths);
            }
        }
        // git refuses to delete a branch that the user has checked out elsewhere.
        if self.git().tip_of(name)?.is_none() || (!keeps_branch && self.git().delete_branch(name).is_ok()) {
            Ok(format!("Removed {name} and its branch."))
        } else {
            Ok(format!("Removed {name}. Its branch is kept, until you run: git branch -D {name}"))
        }
    }

    /// Lists all that stands in the way of a removal.
    pub fn obstacles(&self, worktree: &Worktree) -> Result<Vec<Obstacle>, WorktreeError> {
        let Worktree { folder, record, .. } = worktree;
        let mut obstacles: Vec<_> =
            self.live_agents_in(worktree).into_iter().map(|agent| Obstacle::Agent(agent.name)).collect();
        if !worktree.has_folder() {
            return Ok(obstacles);
        }
        obstacles.extend(self.unmerged_commits(worktree)?.into_iter().map(Obstacle::Unmerged));
        if !self.is_on_its_branch(worktree)? {
            obstacles.push(Obstacle::OffBranch);
        }
        let git = self.git_in(folder);
        if git.path_in_git_folder("modules")?.exists() {
            obstacles.push(Obstacle::Submodules);
        }
        for entry in self.uncommitted_work(worktree)? {
            let path = git::path_of(entry.path);
            let is_untracked = entry.state == PathState::Untracked;
            obstacles.push(if is_untracked { Obstacle::Untracked(path) } else { Obstacle::Uncommitted(path) });
        }

        let status = git.status(StatusScope::Everything)?;
        for (path, shared) in &record.brought {
            let is_uncommitted = status.iter().any(|entry| path.starts_with(git::path_of(&entry.path)));
            if is_uncommitted && file::read(&folder.join(path))?.is_some_and(|text| text != *shared) {
                obstacles.push(Obstacle::Brought(path.clone()));
            }
        }
        for entry in &status {
            let path = git::path_of(&entry.path);
            if entry.state == PathState::Ignored || record.copied.contains(&path) {
                obstacles.extend(first_changed(worktree, &path).map(Obstacle::Ignored));
            }
        }
        Ok(obstacles)
    }
}

/// Finds a file at or below `path` that is not as the copying or the set-up command left it. Caches do not count.
fn first_changed(worktree: &Worktree, path: &Path) -> Option<PathBuf> {
    let record = &worktree.record;
    // Without its last slash, the name of a link is not followed.
    let full: PathBuf = worktree.folder.join(path).components().collect();
    let Ok(found) = full.symlink_metadata() else { return Some(path.to_owned()) };
    if found.is_dir() {
        if full.ends_with("__pycache__") || full.join("CACHEDIR.TAG").is_file() {
            return None;
        }
        let Ok(children) = fs::read_dir(&full) else { return Some(path.to_owned()) };
        return children.flatten().find_map(|child| first_changed(worktree, &path.join(child.file_name())));
    }
    let ours_until = if record.copied.contains(path) { record.copied_at } else { record.prepared_at };
    let changed_at = Timestamp::new(found.ctime(), found.ctime_nsec() as i32).unwrap_or(Timestamp::MAX);
    let is_ours = record.brought.contains_key(path) || ours_until.is_some_and(|until| changed_at <= until);
    (!is_ours).then(|| path.to_owned())
}
