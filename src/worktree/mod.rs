//! Git worktrees in which agents work side by side: making one, merging its branch, and removing it.

mod brought;
mod error;
mod include;
mod last_run;
mod loose_commits;
pub mod merge;
pub mod proposal;
pub mod remove;
pub mod start;
mod status;
mod unsaved_files;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use self::error::WorktreeError;
pub use self::status::Summary;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::config::worktree::{self, Record};
use crate::detach::{self, ListedAgent};
use crate::git::{Git, GitError, Location, ObjectId};
use crate::os::Environment;
use crate::os::lock::FileLock;
use crate::text::Digest;

const MAX_NAME_BYTES: usize = 64;
/// With one of these set, git in a worktree would work on the user's checkout.
const REDIRECTING_VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// A git repository, as seen from one folder in one of its checkouts.
#[derive(Clone)]
pub struct Repository {
    paths: Paths,
    /// The folder that the user is in.
    here: Environment,
    /// The top of the checkout that the user is in.
    pub top: PathBuf,
    /// The repository's own folder. Unlike `top`, it outlasts the removal of any worktree.
    git_folder: PathBuf,
    /// This repository's worktrees and their records are in this folder.
    store: PathBuf,
}

/// A worktree of ours. Its branch has the same name.
#[derive(Debug, Clone, PartialEq)]
pub struct Worktree {
    pub name: String,
    pub folder: PathBuf,
    pub record: Record,
}

impl Repository {
    pub fn of(here: &Environment, paths: &Paths) -> Result<Self, WorktreeError> {
        if let Some(name) = REDIRECTING_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some()) {
            return Err(WorktreeError::Redirected(name));
        }
        let Location { top, git_folder } = Git::new(here).locate_shared()?.ok_or(WorktreeError::UnusablePath)?;
        let project = if git_folder.ends_with(".git") { git_folder.parent() } else { None }.unwrap_or(&git_folder);
        let digest = Digest::of(git_folder.as_os_str().as_bytes());
        let mut store_name = project.file_name().unwrap_or_default().to_owned();
        store_name.push(format!("-{}", &digest.as_str()[..8]));
        let store = worktree::root(paths).join(store_name);
        Ok(Self { paths: paths.clone(), here: here.clone(), top, git_folder, store })
    }

    /// Returns the worktrees in the order of their names.
    pub fn worktrees(&self) -> Result<Vec<Worktree>, WorktreeError> {
        let mut worktrees = Vec::new();
        for entry in fs::read_dir(&self.store).into_iter().flatten().flatten() {
            if let Some(name) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".json")) {
                worktrees.extend(self.look_up(name)?);
            }
        }
        worktrees.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(worktrees)
    }

    pub fn find(&self, name: &str) -> Result<Worktree, WorktreeError> {
        self.look_up(name)?.ok_or_else(|| WorktreeError::Unknown(name.to_owned()))
    }

    fn look_up(&self, name: &str) -> Result<Option<Worktree>, WorktreeError> {
        check_name(name)?;
        let folder = self.store.join(name);
        Ok(Record::read(&folder)?.map(|record| Worktree { name: name.to_owned(), folder, record }))
    }

    /// Returns the folder in `worktree` that stands for the one the user is in.
    pub fn same_folder_in(&self, worktree: &Worktree) -> PathBuf {
        self.same_place_in(worktree, &self.here.folder)
    }

    /// Returns the place in `worktree` that stands for `path`. A path outside the checkout stands for itself.
    pub fn same_place_in(&self, worktree: &Worktree, path: &Path) -> PathBuf {
        match self.path_from_top(path) {
            Some(below) => worktree.folder.join(below).components().collect(),
            None => self.here.folder.join(path),
        }
    }

    fn path_from_top(&self, path: &Path) -> Option<PathBuf> {
        let real = self.here.folder.join(path).canonicalize().ok()?;
        real.strip_prefix(&self.top).ok().map(Path::to_owned)
    }

    pub fn live_agents_in(&self, worktree: &Worktree) -> Vec<ListedAgent> {
        let mut live = detach::live(&self.paths).agents;
        live.retain(|agent| agent.project.starts_with(&worktree.folder));
        live
    }

    /// Waits until no other pi-suite is making, merging or removing this worktree.
    fn lock_worktree(&self, name: &str) -> Result<FileLock, WorktreeError> {
        check_name(name)?;
        lock(&self.lock_path(name))
    }

    /// The same without waiting. `None` if another has the lock.
    fn try_lock_worktree(&self, name: &str) -> Option<FileLock> {
        let file = fs::File::options().write(true).open(self.lock_path(name)).ok()?;
        FileLock::try_on(&file).ok()?
    }

    /// git can fail on a worktree that another git is in the middle of adding, so such commands take turns.
    fn lock_repository(&self) -> Result<FileLock, WorktreeError> {
        lock(&self.store.join(".lock"))
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.store.join(format!("{name}.lock"))
    }

    fn git_in(&self, folder: &Path) -> Git {
        Git::new(&self.here).at(folder)
    }

    /// git for the commands that need no checkout.
    fn git(&self) -> Git {
        Git::new(&self.here).in_git_folder(&self.git_folder)
    }

    fn require_tip_of(&self, branch: &str) -> Result<ObjectId, WorktreeError> {
        self.git().tip_of(branch)?.ok_or_else(|| WorktreeError::BranchGone(branch.to_owned()))
    }

    fn is_on_its_branch(&self, worktree: &Worktree) -> Result<bool, GitError> {
        Ok(self.git_in(&worktree.folder).branch()?.as_ref() == Some(&worktree.name))
    }
}

impl Worktree {
    pub fn has_folder(&self) -> bool {
        self.folder.exists()
    }

    fn save(&self) -> Result<(), FileError> {
        self.record.write(&self.folder)
    }
}

/// A name is both a folder's and a branch's, and is never taken for an option.
pub fn check_name(name: &str) -> Result<(), WorktreeError> {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_'));
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphanumeric());
    if is_plain && starts_well && name.len() <= MAX_NAME_BYTES && !name.eq_ignore_ascii_case("HEAD") {
        Ok(())
    } else {
        Err(WorktreeError::BadName(name.to_owned()))
    }
}

/// Whether `path`, or a folder on the way to it from `top`, is a link.
fn passes_a_link(top: &Path, path: &Path) -> bool {
    path.ancestors().any(|part| !part.as_os_str().is_empty() && top.join(part).is_symlink())
}

fn lock(path: &Path) -> Result<FileLock, WorktreeError> {
    FileLock::at(path).map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &std::io::Error) -> WorktreeError {
    FileError::new(path, format_args!("cannot be written: {error}")).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_name_that_is_accepted_is_one_folder_and_a_valid_branch(name in "[-_./@ \\\\aHEAD1é]{0,5}") {
            if check_name(&name).is_ok() {
                prop_assert_eq!(Path::new(&name).file_stem(), Some(name.as_ref()));
                prop_assert!(git2::Branch::name_is_valid(&name).unwrap());
            }
        }
    }
}
