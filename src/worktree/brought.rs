//! An uncommitted plan or workflow file goes along into a worktree, and comes back with its ticks at the merge.
//!
//! It stays uncommitted on both sides. Each way is a three-way merge from the last text that both had.

use std::path::{Path, PathBuf};

use super::{Repository, Worktree, WorktreeError, passes_a_link};
use crate::config::file::{self, FileError};
use crate::diff::{self, OnConflict};
use crate::git::{self, GitError};

/// A file that came along and has changed in the worktree, on its way back to the checkout.
pub(super) struct Returning {
    pub path: PathBuf,
    pub in_checkout: String,
    pub in_worktree: String,
    /// This is `None` if the two sides have changed the same lines.
    pub merged: Option<String>,
}

impl Repository {
    /// Gives the worktree the user's present text of `file`. Returns a note if that cannot be done.
    pub(super) fn bring(&self, file: &Path, worktree: &mut Worktree) -> Result<Option<String>, WorktreeError> {
        let Some(path) = self.path_from_top(file) else { return Ok(None) };
        let target = worktree.folder.join(&path);
        if passes_a_link(&worktree.folder, &path) {
            return Err(FileError::new(&target, "is behind a link, so nothing is written to it").into());
        }
        let Some(users) = file::read(&self.top.join(&path))? else { return Ok(None) };
        let present = file::read(&target)?;
        if present.as_ref() == Some(&users) {
            return Ok(None);
        }
        let text = match (self.shared_text(worktree, &path)?, present) {
            (Some(shared), Some(_)) if shared == users => return Ok(None),
            (_, None) => Some(users.clone()),
            (shared, Some(present)) => merge_texts(&shared.unwrap_or_default(), &present, &users),
        };
        let Some(text) = text else {
            return Ok(Some(format!("{} has changed on both sides, so the worktree keeps its own.", path.display())));
        };
        write(&target, text)?;
        worktree.record.brought.insert(path, users);
        worktree.save()?;
        Ok(None)
    }

    /// The last text of `path` that the checkout and the worktree both had.
    fn shared_text(&self, worktree: &Worktree, path: &Path) -> Result<Option<String>, GitError> {
        if let Some(text) = worktree.record.brought.get(path) {
            return Ok(Some(text.clone()));
        }
        let git = self.git_in(&self.top);
        let path = git::bytes_of(path).to_vec();
        let at_start = git.entries_in(&worktree.record.start, &[path.clone()].into())?;
        let Some(entry) = at_start.get(&path) else { return Ok(None) };
        Ok(String::from_utf8(git.read_as_file(&entry.id, &path)?).ok())
    }

    /// Lists the files that came along, and that both sides still have.
    pub(super) fn returning(&self, worktree: &Worktree) -> Vec<Returning> {
        let read = |top: &Path, path: &Path| {
            if passes_a_link(top, path) { None } else { file::read(&top.join(path)).ok().flatten() }
        };
        let mut returning = Vec::new();
        for (path, shared) in &worktree.record.brought {
            if let Some(in_checkout) = read(&worktree.record.checkout, path)
                && let Some(in_worktree) = read(&worktree.folder, path)
            {
                let merged = merge_texts(shared, &in_checkout, &in_worktree);
                returning.push(Returning { path: path.clone(), in_checkout, in_worktree, merged });
            }
        }
        returning
    }
}

/// Returns `None` if the two have changed the same lines of `shared`.
fn merge_texts(shared: &str, ours: &str, theirs: &str) -> Option<String> {
    if ours == shared || ours == theirs {
        return Some(theirs.to_owned());
    }
    String::from_utf8(diff::merge(shared.as_bytes(), theirs.as_bytes(), ours.as_bytes(), OnConflict::Refuse)?).ok()
}

/// Merges the worktree's changes into the user's file as it is now. Returns false if the two have changed the same lines.
pub(super) fn take_back(users_file: &Path, shared: &str, in_worktree: &str) -> Result<bool, FileError> {
    let mut is_merged = true;
    file::update(users_file, |present| {
        let Some(present) = present else { return Ok(None) };
        let merged = merge_texts(shared, &present, in_worktree);
        is_merged = merged.is_some();
        Ok(merged.filter(|merged| *merged != present))
    })?;
    Ok(is_merged)
}

fn write(path: &Path, text: String) -> Result<(), FileError> {
    file::update(path, |present| Ok(Some(text).filter(|text| present.as_ref() != Some(text))))
}
