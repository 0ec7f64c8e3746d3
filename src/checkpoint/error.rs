//! What can go wrong with checkpoints.

use std::io;
use std::path::{Path, PathBuf};

use crate::git::GitError;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("that checkpoint was pruned, or belongs to another work tree")]
    Pruned,
    /// The object with this id is missing from the store, or is not what was written.
    #[error("the checkpoint store is damaged at {object}")]
    Damaged { object: String },
    #[error("no checkpoint has a copy of that file")]
    NoCopy,
    #[error("something else is in that file's place")]
    InTheWay,
    #[error("cannot {verb} {}: {source}", path.display())]
    Io { verb: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("the checkpoint store failed: {}", .0.message())]
    Store(#[from] git2::Error),
}

impl CheckpointError {
    /// Made for `map_err`, as in `fs::read(path).map_err(CheckpointError::io("read", path))`.
    pub fn io(verb: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { verb, path: path.to_owned(), source }
    }

    pub fn damaged(object: impl ToString) -> Self {
        Self::Damaged { object: object.to_string() }
    }
}
