//! Why a workspace cannot be made, or work does not land.

use std::io;
use std::path::{Path, PathBuf};

use crate::git::GitError;

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("a private copy of the project cannot be made: {0}")]
    Io(#[from] io::Error),
    #[error("{} cannot be written: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{} was saved in the very moment of the merge", .0.display())]
    SavedMeanwhile(PathBuf),
    #[error("the branch {0} has moved meanwhile")]
    BranchMoved(String),
    #[error("git is in the middle of a {operation} in {}. Finish it or abort it first.", checkout.display())]
    Unfinished { operation: &'static str, checkout: PathBuf },
    #[error("a merge into {} was cut off, and cannot be put right yet: {cause}", checkout.display())]
    Unsettled { checkout: PathBuf, cause: Box<Self> },
}

impl WorkspaceError {
    /// Made for `map_err`, as in `fs::write(path, bytes).map_err(WorkspaceError::unwritable(path))`.
    pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Unwritable { path: path.to_owned(), cause }
    }
}
