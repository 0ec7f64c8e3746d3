//! Every call of the user's own git, which alone knows their sparse checkout, split index and filters.
//!
//! [`Git`] is git in one folder. Its methods are grouped by subject in this module's files, and each of them blocks.
//! A path within a repository is bytes, because a file's name need not be text.

mod call;
mod commits;
mod diff;
mod error;
mod index;
mod layout;
mod objects;
mod refs;
mod status;
#[cfg(test)]
mod tests;
mod worktrees;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};

pub use self::commits::{CommitTitle, MergedTree, commit_argv, hook_argv};
pub use self::diff::{IntentToAdd, RawDifference};
pub use self::error::GitError;
pub use self::index::copy_index;
pub use self::layout::{Location, RepositoryLayout};
pub use self::objects::{FileMode, ObjectId, TreeEntry};
pub use self::refs::{LoggedMove, Reference};
pub use self::status::{Disturbed, PathState, StatusEntry, StatusScope, WorkTree};
use crate::os::Environment;

/// These variables tell git to use another repository than the one that it would find.
pub const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

#[derive(Clone)]
pub struct Git {
    environment: Environment,
    /// Each of these is given to git with `-c`, and overrules the user's own setting.
    settings: Vec<&'static str>,
}

impl Git {
    /// git finds the repository as it would for the user, from this folder and these variables.
    pub fn new(environment: &Environment) -> Self {
        Self { environment: environment.clone(), settings: vec!["core.fsmonitor=false"] }
    }

    /// The folder that git runs in.
    pub fn folder(&self) -> &Path {
        &self.environment.folder
    }

    /// The same git in another folder.
    pub fn at(&self, folder: &Path) -> Self {
        Self { environment: self.environment.at(folder), settings: self.settings.clone() }
    }

    /// git in a repository's own folder, for the commands that need no checkout.
    pub fn in_git_folder(&self, git_folder: &Path) -> Self {
        self.at(git_folder).with_variable("GIT_DIR", git_folder)
    }

    /// git at the top of a work tree. Both folders are named outright, since the user's own variables may be relative
    /// to the folder that they started in.
    pub fn at_top(&self, top: &Path, git_folder: &Path) -> Self {
        self.at(top).with_variable("GIT_WORK_TREE", top).with_variable("GIT_DIR", git_folder)
    }

    /// Like [`Self::at_top`], for a repository that the user's variables are not about.
    pub fn at_other(&self, top: &Path, git_folder: &Path) -> Self {
        let mut git = self.clone();
        git.environment.env.extend(REPOSITORY_VARIABLES.map(|name| (name.into(), None)));
        git.at_top(top, git_folder)
    }

    /// The same git, which runs no hook. A hook's folder may be among the files, where an agent can write.
    pub fn without_hooks(&self) -> Self {
        self.with_settings(&["core.hooksPath=/dev/null"])
    }

    /// The value that git gets for an environment variable, unless that is empty.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.environment.variable(name).filter(|value| !value.is_empty())
    }

    /// git's version, such as `2.47.3`.
    pub fn version(&self) -> Result<String, GitError> {
        Ok(self.quick("version").text()?.replace("git version ", ""))
    }

    /// Makes the folder a new repository, with all of its files in the first commit.
    pub fn init_with_commit(&self, message: &str) -> Result<(), GitError> {
        self.quick("init").arg("--quiet").run()?;
        self.slow("add").arg(".").run()?;
        self.commit(message)
    }

    fn with_variable(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.environment.env.push((name.into(), Some(value.as_ref().into())));
        git
    }

    fn with_settings(&self, settings: &[&'static str]) -> Self {
        let mut git = self.clone();
        git.settings.extend(settings);
        git
    }
}

pub fn path_of(bytes: impl AsRef<[u8]>) -> PathBuf {
    OsStr::from_bytes(bytes.as_ref()).into()
}

pub fn bytes_of(path: &Path) -> &BStr {
    path.as_os_str().as_bytes().as_bstr()
}

/// Splits output in which a zero byte closes each field.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_str("\0").filter(|field| !field.is_empty())
}
