//! An uncommitted plan or workflow file goes along into a worktree, and comes back with its ticks at the merge.
//!
//! It stays uncommitted on both sides. Each way is a three-way merge from the last text that both had.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Repository, Worktree, WorktreeError, passes_a_link};
use crate::config::file::{self, FileError};
use crate::git;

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
        let shared = worktree.record.brought.get(&path).cloned().or_else(|| self.text_at_start(worktree, &path));
        let text = match (shared, present) {
            (Some(shared), Some(_)) if shared == users => return Ok(None),
            (_, None) => Some(users.clone()),
            (shared, Some(present)) => self.merge_texts(&shared.unwrap_or_default(), &present, &users),
        };
        let Some(text) = text else {
            return Ok(Some(format!("{} has changed on both sides, so the worktree keeps its own.", path.display())));
        };
        write(&target, text)?;
        worktree.record.brought.insert(path, users);
        worktree.save()?;
        Ok(None)
    }

    fn text_at_start(&self, worktree: &Worktree, path: &Path) -> Option<String> {
        let object = format!("{}:{}", worktree.record.start, path.to_str()?);
        String::from_utf8(git::ask(&self.here.at(&self.top), &["cat-file", "--filters", &object], b"").ok()?).ok()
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
                let merged = self.merge_texts(shared, &in_checkout, &in_worktree);
                returning.push(Returning { path: path.clone(), in_checkout, in_worktree, merged });
            }
        }
        returning
    }

    /// Returns `None` if the two have changed the same lines of `shared`.
    fn merge_texts(&self, shared: &str, ours: &str, theirs: &str) -> Option<String> {
        if ours == shared || ours == theirs {
            return Some(theirs.to_owned());
        }
        let scratch = tempfile::tempdir_in(&self.store).ok()?;
        for (name, text) in [("shared", shared), ("ours", ours), ("theirs", theirs)] {
            fs::write(scratch.path().join(name), text).ok()?;
        }
        let merged = git::ask(&self.here.at(scratch.path()), &["merge-file", "-p", "ours", "shared", "theirs"], b"");
        String::from_utf8(merged.ok()?).ok()
    }
}

pub(super) fn write(path: &Path, text: String) -> Result<(), FileError> {
    file::update(path, |present| Ok(Some(text).filter(|text| present.as_ref() != Some(text))))
}
