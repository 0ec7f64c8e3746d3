//! Why a call of git gave no answer.

use std::io;

use jiff::SignedDuration;

use crate::text;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git cannot be run: {0}")]
    NotRun(io::Error),
    #[error("git {command} was ended at its time limit of {}", text::duration(*limit))]
    TimedOut { command: &'static str, limit: SignedDuration },
    #[error("this folder is not in a git repository")]
    NotARepository,
    /// Holds the start of git's own words, on one line.
    #[error("git failed: {0}")]
    Failed(String),
    #[error("git printed what pi-suite cannot read: {0:?}")]
    Unreadable(String),
    #[error("git's index cannot be copied: {0}")]
    IndexNotCopied(io::Error),
}

impl GitError {
    pub(super) fn unreadable(output: &[u8]) -> Self {
        Self::Unreadable(text::preview(&String::from_utf8_lossy(output), 200))
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut { .. })
    }
}
