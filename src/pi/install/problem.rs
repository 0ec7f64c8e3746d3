//! Why a pi or a Node that was looked for cannot be used.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use semver::Version;

/// What is wrong with one program. Each message continues a sentence that has named the program.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("can't be read: {0}")]
    Unreadable(io::Error),
    #[error("is pi-suite itself")]
    IsPiSuite,
    #[error("does not start: {0}")]
    DoesNotStart(io::Error),
    #[error("did not answer --version in {} s", .waited.as_secs())]
    NoAnswer { waited: Duration },
    #[error("does not report a version")]
    NoVersion,
    #[error("is version {0}")]
    TooOld(Version),
}

/// Why PATH has no program of some name that will do.
#[derive(Debug, thiserror::Error)]
pub enum NotOnPath {
    #[error("there is none on PATH")]
    Absent,
    /// `file` is the program that a shell would have run.
    #[error("{} {problem}", .file.display())]
    Unusable { file: PathBuf, problem: ProgramError },
}
