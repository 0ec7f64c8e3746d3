//! Remembers which files the user has agreed to run. An agreement holds for one content at one path.

use std::path::{Path, PathBuf};

use super::file::FileError;
use super::paths::Paths;
use super::{prefs, worktree};
use crate::text::Digest;

/// The name dates from when only WAL files needed an agreement.
const FILE: &str = "trusted-wal.json";

/// Something that runs only once the user has seen it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    path: PathBuf,
    digest: Digest,
}

impl Subject {
    /// `path` is absolute, and `digest` covers all that the user is shown.
    pub fn new(path: &Path, digest: Digest) -> Self {
        Self { path: path.to_owned(), digest }
    }

    /// A record that cannot be read agrees to nothing. What is agreed to in a checkout holds in its worktrees too.
    pub fn is_trusted(&self, paths: &Paths) -> bool {
        let agreed = prefs::read(&paths.state.join(FILE)).unwrap_or_default();
        let is_agreed_at =
            |path: &Path| agreed.get(&*path.to_string_lossy()).is_some_and(|known| known == self.digest.as_str());
        is_agreed_at(&self.path) || worktree::counterpart(paths, &self.path).is_some_and(|path| is_agreed_at(&path))
    }

    pub fn trust(&self, paths: &Paths) -> Result<(), FileError> {
        let entry = (self.path.to_string_lossy().into_owned(), self.digest.as_str().into());
        prefs::set(&paths.state.join(FILE), &[entry].into_iter().collect())
    }
}
