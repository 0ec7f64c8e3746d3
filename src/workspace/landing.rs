//! Takes finished work to a branch in three steps. The merged tree is made among git's objects, where a conflict harms
//! nothing. It is checked in a workspace. The branch then moves, but only if it is still where it was.
//!
//! This module is the third step. If the branch is checked out, the user's files move first and the branch last, with a
//! journal around both. So after a kill, HEAD says whether the landing counts, and the next start finishes it or takes it
//! back. A file that the user has not committed is never moved aside.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::WorkspaceError;
use crate::checkpoint::changes::LandingNotice;
use crate::config::paths::Paths;
use crate::git::{self, FileMode, Git, IntentToAdd, ObjectId, RawDifference, StatusEntry, StatusScope, TreeEntry};
use crate::os::Environment;
use crate::os::atomic::{self, Durability, FileDraft};
use crate::os::lock::FileLock;
use crate::os::process::kill_point;
use crate::text::Digest;

const JOURNALS: &str = "landings";
/// If a move touches more paths than this, git looks at the whole checkout, and is not given a list.
const LISTED_PATHS: usize = 100;

/// A move of a branch to a commit that has been checked.
pub struct Landing<'a> {
    /// With `None`, it is the checkout's detached HEAD that moves.
    pub branch: Option<&'a str>,
    /// A branch that has no commit yet has none.
    pub from: Option<&'a ObjectId>,
    pub to: &'a ObjectId,
    /// The line for the branch's reflog.
    pub reason: &'a str,
    /// Each of the user's uncommitted files that the move touches. With any other in the way, nothing lands.
    pub carried: Vec<CarriedFile>,
}

/// An uncommitted file of the user's, which gets the landing's change and stays uncommitted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CarriedFile {
    pub path: Vec<u8>,
    pub users: Vec<u8>,
    pub merged: Vec<u8>,
    #[serde(default)]
    pub staged: Option<StagedVersions>,
}

/// What the user has staged for a carried file, without and with the landing's change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StagedVersions {
    pub users: TreeEntry,
    pub merged: TreeEntry,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    checkout: OsString,
    from: ObjectId,
    to: ObjectId,
    carried: Vec<CarriedFile>,
}

/// The user's uncommitted and ignored files that a move between these trees would touch. `git` is at a checkout's top.
pub fn clashes(git: &Git, from: &ObjectId, to: &ObjectId) -> Result<Vec<StatusEntry>, WorkspaceError> {
    let checkout = git.folder();
    if let Some(operation) = git.unfinished_operation()? {
        return Err(WorkspaceError::Unfinished { operation, checkout: checkout.to_owned() });
    }
    let touched: BTreeSet<PathBuf> = git.diff_trees(from, to)?.iter().map(|found| git::path_of(&found.path)).collect();
    // A file or a link that stands where a folder is to be hides all that is below it from git.
    let is_no_folder = |above: &&Path| checkout.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir());
    let mut listed: Vec<&Path> =
        touched.iter().map(|path| path.ancestors().filter(is_no_folder).last().unwrap_or(path)).collect();
    if listed.len() > LISTED_PATHS {
        listed.clear();
    }
    let mut entries = git.status_of(StatusScope::Everything, &listed)?;
    entries.retain(|entry| {
        let users = git::path_of(&entry.path);
        let is_folder = checkout.join(&users).symlink_metadata().is_ok_and(|found| found.is_dir());
        let mut below = touched.range(users.clone()..).take_while(|path| path.starts_with(&users));
        users.ancestors().any(|above| touched.contains(above))
            || below.any(|path| !is_folder || checkout.join(path).symlink_metadata().is_ok())
    });
    Ok(entries)
}

impl Landing<'_> {
    /// `git` is anywhere in the repository. `checkout` is the work tree that is on the branch, if one is, and the caller
    /// has seen to its [`clashes`]. After an error, nothing has changed.
    pub fn carry_out(self, paths: &Paths, git: &Git, checkout: Option<&Git>) -> Result<(), WorkspaceError> {
        let moved = match checkout {
            Some(checkout) => self.move_with_files(paths, checkout),
            None => self.move_branch_alone(git),
        };
        if moved.is_err() {
            let tip = self.branch.map_or_else(|| git.head(), |branch| git.tip_of(branch))?;
            if tip.as_ref() != self.from && tip.as_ref() != Some(self.to) {
                return Err(self.branch_has_moved());
            }
        }
        moved
    }

    fn branch_has_moved(&self) -> WorkspaceError {
        WorkspaceError::BranchMoved(self.branch.unwrap_or("HEAD").to_owned())
    }

    fn move_branch_alone(&self, git: &Git) -> Result<(), WorkspaceError> {
        if let (Some(branch), Some(_)) = (self.branch, self.from) {
            git.require_branch_unused(branch)?;
        }
        kill_point();
        Ok(git.move_branch(self.branch, self.from, self.to, self.reason)?)
    }

    fn move_with_files(&self, paths: &Paths, git: &Git) -> Result<(), WorkspaceError> {
        let checkout = git.folder();
        let file = paths.state.join(JOURNALS).join(Digest::of(git::bytes_of(checkout)).as_str()).with_extension("json");
        let _lock = FileLock::at(&file.with_extension("lock")).map_err(WorkspaceError::unwritable(&file))?;
        settle(paths, &file)?;
        self.require_checkout_at_start(git)?;

        let from = self.from.cloned().map_or_else(|| git.empty_tree(), Ok)?;
        let differences = git.diff_trees(&from, self.to)?;
        let _notice = post_notice(paths, checkout, &differences);
        let journal = Journal { checkout: checkout.into(), from, to: self.to.clone(), carried: self.carried.clone() };
        kill_point();
        journal.write(&file).map_err(WorkspaceError::unwritable(&file))?;
        if let Err(error) = self.write(git, &journal.from, differences) {
            settle(paths, &file)?;
            return Err(error);
        }
        journal.write_carried_files(git)?;
        kill_point();
        fs::remove_file(&file).map_err(WorkspaceError::unwritable(&file))
    }

    fn require_checkout_at_start(&self, git: &Git) -> Result<(), WorkspaceError> {
        if git.branch()?.as_deref() != self.branch || git.head()?.as_ref() != self.from {
            return Err(self.branch_has_moved());
        }
        Ok(())
    }

    fn write(&self, git: &Git, from: &ObjectId, mut differences: Vec<RawDifference>) -> Result<(), WorkspaceError> {
        // git leaves a file alone whose entry in the index is already the new one.
        differences.retain(|difference| self.carried.iter().any(|file| file.path == difference.path));
        kill_point();
        git.set_entries(&differences.into_iter().map(|found| (found.path, found.new)).collect::<Vec<_>>())?;
        kill_point();
        git.carry_forward(from, self.to)?;
        kill_point();
        self.require_checkout_at_start(git)?;
        Ok(git.move_branch(self.branch, self.from, self.to, self.reason)?)
    }
}

pub(super) fn post_notice(paths: &Paths, checkout: &Path, differences: &[RawDifference]) -> LandingNotice {
    let files = differences.iter().map(|difference| checkout.join(git::path_of(&difference.path)));
    LandingNotice::post(&paths.data, checkout, files.collect())
}

/// Finishes or takes back each landing whose pi-suite was killed, and returns what went wrong.
pub(super) fn settle_all(paths: &Paths) -> Vec<WorkspaceError> {
    let mut errors = Vec::new();
    for entry in fs::read_dir(paths.state.join(JOURNALS)).into_iter().flatten().flatten() {
        let file = entry.path();
        if file.extension().is_some_and(|extension| extension == "json")
            && let Ok(lock_file) = fs::File::options().write(true).open(file.with_extension("lock"))
            && let Ok(Some(_lock)) = FileLock::try_on(&lock_file)
        {
            errors.extend(settle(paths, &file).err());
        }
    }
    errors
}

/// Deals with the journal in this file, if there is one. The caller holds its lock.
fn settle(paths: &Paths, file: &Path) -> Result<(), WorkspaceError> {
    let Ok(bytes) = fs::read(file) else { return Ok(()) };
    if let Ok(journal) = serde_json::from_slice::<Journal>(&bytes)
        && journal.checkout().join(".git").exists()
    {
        let unsettled =
            |cause| WorkspaceError::Unsettled { checkout: journal.checkout().to_owned(), cause: Box::new(cause) };
        journal.settle(paths, &file.with_extension("index")).map_err(unsettled)?;
    }
    fs::remove_file(file).map_err(WorkspaceError::unwritable(file))
}

impl Journal {
    fn checkout(&self) -> &Path {
        Path::new(&self.checkout)
    }

    fn write(&self, file: &Path) -> io::Result<()> {
        atomic::replace(file, &serde_json::to_vec(self)?, Durability::Flushed)
    }

    fn settle(&self, paths: &Paths, scratch_index: &Path) -> Result<(), WorkspaceError> {
        let checkout = self.checkout();
        let git = Git::new(&Environment { folder: checkout.to_owned(), env: Vec::new() })
            .at_other(checkout, &checkout.join(".git"));
        let head = git.head()?.map_or_else(|| git.empty_tree(), Ok)?;
        if git.is_ancestor(&self.to, &head)? {
            return self.write_carried_files(&git);
        }
        let touched: BTreeSet<_> = git.diff_trees(&self.from, &self.to)?.into_iter().map(|found| found.path).collect();
        let mut unlanded = git.diff_trees(&head, &self.to)?;
        unlanded.retain(|difference| touched.contains(&difference.path));
        let _notice = post_notice(paths, checkout, &unlanded);
        let taken_back = self.take_back(&git, &head, &unlanded, scratch_index);
        let _ = fs::remove_file(scratch_index);
        taken_back
    }

    /// Gives each of these paths HEAD's version again, wherever it has exactly the landing's or has been removed by it.
    /// So what the user has changed since then stays.
    fn take_back(
        &self,
        git: &Git,
        head: &ObjectId,
        unlanded: &[RawDifference],
        scratch_index: &Path,
    ) -> Result<(), WorkspaceError> {
        let on_disk = |difference: &RawDifference| self.checkout().join(git::path_of(&difference.path));
        let is_file = |path: PathBuf| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
        let mut files: Vec<_> =
            unlanded.iter().filter(|difference| self.carried.iter().all(|file| file.path != difference.path)).collect();
        let present: Vec<_> = files.iter().filter(|file| is_file(on_disk(file))).map(|file| &file.path).collect();
        let scratch = git.with_scratch_index(scratch_index);
        scratch.read_tree(&self.to)?;
        scratch.stage(&present)?;
        let differing: BTreeSet<_> =
            git.diff_trees(&self.to, &scratch.write_tree()?)?.into_iter().map(|found| found.path).collect();
        files.retain(|file| !differing.contains(&file.path));

        let staged_otherwise: BTreeSet<_> =
            git.diff_index(&self.to, IntentToAdd::AsEmptyFile)?.into_iter().map(|found| found.path).collect();
        let as_landed = unlanded.iter().filter(|difference| !staged_otherwise.contains(&difference.path));
        let entry_before = |difference: &RawDifference| {
            let staged =
                self.carried.iter().find(|file| file.path == difference.path).and_then(|file| file.staged.as_ref());
            staged.map_or(&difference.old, |staged| &staged.users).clone()
        };
        git.set_entries(&as_landed.map(|difference| (&difference.path, entry_before(difference))).collect::<Vec<_>>())?;

        for file in files.iter().filter(|file| file.old.mode == FileMode::ABSENT && is_file(on_disk(file))) {
            let path = on_disk(file);
            fs::remove_file(&path).map_err(WorkspaceError::unwritable(&path))?;
            remove_empty_folders_above(self.checkout(), &path);
        }
        // With force, git would remove a folder of the user's that stands where the file stood.
        files.retain(|file| {
            file.old.mode != FileMode::ABSENT && !on_disk(file).symlink_metadata().is_ok_and(|found| found.is_dir())
        });
        scratch.read_tree(head)?;
        Ok(scratch.restore_files(&files.iter().map(|file| &file.path).collect::<Vec<_>>())?)
    }

    /// A file that the user has changed once more keeps their text.
    fn write_carried_files(&self, git: &Git) -> Result<(), WorkspaceError> {
        let staged = self.carried.iter().filter_map(|file| Some((&file.path, file.staged.as_ref()?.merged.clone())));
        git.set_entries(&staged.collect::<Vec<_>>())?;
        for CarriedFile { path, users, merged, .. } in &self.carried {
            let path = self.checkout().join(git::path_of(path));
            kill_point();
            if users != merged && fs::read(&path).is_ok_and(|present| present == *users) {
                replace(&path, merged).map_err(WorkspaceError::unwritable(&path))?;
            }
        }
        Ok(())
    }
}

pub(super) fn remove_empty_folders_above(top: &Path, file: &Path) {
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != top) {
        // This removes only a folder that has become empty.
        let _ = fs::remove_dir(folder);
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = FileDraft::like(path, &path.with_file_name(""))?;
    draft.file().write_all(bytes)?;
    draft.put_at(path, Durability::Flushed)
}
