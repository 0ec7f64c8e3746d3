//! Why a task of the conductor could not be done. None of this is an item's fault.

use std::io;
use std::path::PathBuf;

use crate::checkpoint::CheckpointError;
use crate::features::Unavailable;
use crate::features::conductor::journal::Unreadable;
use crate::features::plan::io::PlanFileError;
use crate::git::GitError;
use crate::workspace::WorkspaceError;

#[derive(Debug, thiserror::Error)]
pub enum ConductorError {
    #[error("{what} is being run already, by {by}. See it with pi-suite attach, or end it with pi-suite stop.")]
    BeingRun { what: String, by: String },
    #[error("the run cannot be stored in {}: {cause}", folder.display())]
    NotStored { folder: PathBuf, cause: io::Error },
    #[error(
        "the check starts {0}, which is neither committed nor ignored, so an item's workspace lacks it. Commit it, or \
         name it in .gitignore, and resume"
    )]
    CheckNotCommitted(String),
    #[error("the check fails in the sandbox, which refuses {0}")]
    CheckNeedsMore(String),
    #[error(
        "git cannot make the commit: {0}. If it signs your commits, have gpg-agent or ssh-agent hold the key unlocked, as \
         nobody is asked for a passphrase. Then resume"
    )]
    NoCommit(String),
    #[error("a worker cannot be started: {0}")]
    NoWorker(io::Error),
    #[error("the commit {commit} cannot be put on the branch {branch}, as {why}")]
    NotLanded { commit: String, branch: String, why: String },
    #[error("pi-suite met a fault of its own (a task came before its workspace)")]
    NotPrepared,
    #[error(transparent)]
    Journal(#[from] Unreadable),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    Plan(#[from] PlanFileError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Measuring(#[from] CheckpointError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
