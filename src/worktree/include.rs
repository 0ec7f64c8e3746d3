//! `.worktreeinclude`: the ignored files, such as `.env`, that are copied into a new worktree, along with hooks
//! that are not committed.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::error::path_lines;
use super::{Repository, Worktree, WorktreeError, passes_a_link, unwritable};
use crate::git;

const FILE: &str = ".worktreeinclude";

impl Repository {
    /// git matches the patterns against what it finds in the checkout, so none can name anything outside it.
    pub(super) fn copy_included(&self, worktree: &mut Worktree, notes: &mut Vec<String>) -> Result<(), WorktreeError> {
        let git = self.git_in(&self.top);
        let mut wanted = Vec::new();
        let mut skipped = Vec::new();
        if passes_a_link(&self.top, Path::new(FILE)) && self.path_from_top(&self.top.join(FILE)).is_none() {
            skipped.push(FILE.into());
        } else if self.top.join(FILE).is_file() {
            wanted.extend(git.ignored(&git.untracked_matching(FILE)?)?);
        }
        // git looks for a relative folder of hooks in each worktree, and runs none if it is missing. husky's is ignored.
        if let Some(hooks) = git.hooks_setting()?.filter(|hooks| hooks.is_relative())
            && let Some(hooks) = self.path_from_top(&self.top.join(hooks)).filter(|hooks| hooks != Path::new(""))
        {
            wanted.extend(git.untracked_files_in(&hooks)?);
        }
        for path in wanted.iter().map(git::path_of) {
            match self.copy(&path, worktree) {
                Ok(true) => {
                    worktree.record.copied.insert(path);
                }
                Ok(false) => skipped.push(path),
                Err(error) => return Err(unwritable(&worktree.folder.join(path), &error)),
            }
        }
        if !skipped.is_empty() {
            let list = path_lines(&skipped);
            notes.push(format!("These lead out of the project, or are no plain files, and were not copied:\n{list}"));
        }
        notes.extend(self.note_on_unignored_copies(worktree)?);
        worktree.record.copied_at = Some(self.file_time()?);
        Ok(())
    }

    /// A rule in a `.gitignore` that is not committed does not hold in the worktree.
    fn note_on_unignored_copies(&self, worktree: &Worktree) -> Result<Option<String>, WorktreeError> {
        let mut copies = Vec::from_iter(worktree.record.copied.iter().cloned());
        let paths: Vec<_> = copies.iter().map(|path| git::bytes_of(path)).collect();
        let ignored = self.git_in(&worktree.folder).ignored(&paths)?;
        copies.retain(|path| !ignored.contains(git::bytes_of(path)));
        let warning = "No committed rule ignores these copies, so the agent could commit them";
        Ok((!copies.is_empty()).then(|| format!("{warning}:\n{}", path_lines(&copies))))
    }

    /// Returns whether the worktree now has the file. One that it had already is left alone.
    fn copy(&self, path: &Path, worktree: &Worktree) -> io::Result<bool> {
        let source = self.top.join(path);
        let target = worktree.folder.join(path);
        let folder = path.parent().unwrap_or(path);
        let Some(real) = self.path_from_top(&source) else { return Ok(false) };
        if passes_a_link(&worktree.folder, folder) || !(source.is_symlink() || source.is_file()) {
            return Ok(false);
        }
        if target.symlink_metadata().is_ok() {
            return Ok(true);
        }
        fs::create_dir_all(worktree.folder.join(folder))?;
        if source.is_symlink() {
            // The link is aimed at the worktree's own file, so that no write through it reaches the checkout.
            symlink(worktree.folder.join(real), target)?;
        } else {
            fs::copy(source, target)?;
        }
        Ok(true)
    }
}
