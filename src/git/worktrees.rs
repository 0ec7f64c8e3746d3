//! A repository's linked work trees.

use std::path::{Path, PathBuf};

use super::{Git, GitError, ObjectId, fields, path_of};

impl Git {
    /// Checks a branch out in a new folder. With `start`, the branch is first made at that commit.
    pub fn add_worktree(&self, folder: &Path, branch: &str, start: Option<&ObjectId>) -> Result<(), GitError> {
        let add = self.slow("worktree").args(["add", "--quiet"]);
        match start {
            Some(start) => add.args(["-b", branch]).arg(folder).arg(start).run(),
            None => add.arg(folder).arg(branch).run(),
        }
    }

    /// Deletes the folder, whatever it holds. If it is gone already, git only forgets it.
    pub fn remove_worktree(&self, folder: &Path) -> Result<(), GitError> {
        self.slow("worktree").args(["remove", "--force"]).arg(folder).run()
    }

    /// The work tree that is on this branch, if one is.
    pub fn checkout_on(&self, branch: &str) -> Result<Option<PathBuf>, GitError> {
        let listing = self.quick("worktree").args(["list", "--porcelain", "-z"]).bytes()?;
        let wanted = format!("branch refs/heads/{branch}");
        let mut folder = None;
        for line in fields(&listing) {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                folder = Some(path_of(path));
            } else if line == wanted.as_bytes() {
                return Ok(folder);
            }
        }
        Ok(None)
    }
}
