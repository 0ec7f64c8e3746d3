//! Snapshots of the work tree, in a repository of our own. Every call blocks.

mod cache;
mod coverage;
#[cfg(test)]
mod inspecting;
mod intake;
pub mod listing;
mod loose;
mod pack;
mod pack_writer;
mod prune;
#[cfg(test)]
mod prune_tests;
mod record;
mod repository;
mod scan;
#[cfg(test)]
mod scan_tests;
mod staged;
mod stamp;
pub mod store;
#[cfg(test)]
mod store_tests;
pub mod take;
#[cfg(test)]
pub(crate) mod testing;
mod walk;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use self::cache::Cache;
use self::coverage::Coverage;
pub use self::record::{Checkpoint, RepositoryState, Staged};
use self::scan::Scanner;
pub use self::store::Store;
use crate::checkpoint::CheckpointError;
use crate::config::settings::CheckpointLimits;
use crate::diff::CheckpointId;
use crate::git::{Git, Location};
use crate::os::Environment;
use crate::os::file_clock::FileClock;
use crate::os::folders::make_private;
use crate::text::Digest;

const MEGABYTE: u64 = 1 << 20;
/// The folder in the data folder that has one store for each work tree.
const STORES: &str = "checkpoints";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folders {
    /// The stores are kept in this folder.
    pub data: PathBuf,
    pub home: PathBuf,
    /// These folders and files are in no checkpoint. They need not exist. One that holds the covered folder is ignored.
    pub left_out: Vec<PathBuf>,
}

pub struct Checkpoints {
    scanner: Scanner,
    store: PathBuf,
    limits: CheckpointLimits,
    cache: Option<Cache>,
    /// With checkpoints switched off, the store is this folder, which goes when we do.
    _scratch: Option<TempDir>,
}

impl Checkpoints {
    /// Returns `None` outside a git work tree. With checkpoints switched off the store is a temporary one, which has
    /// listings and no content, and so tells only which paths changed.
    pub fn open(
        environment: &Environment,
        folders: &Folders,
        limits: CheckpointLimits,
    ) -> Result<Option<Self>, CheckpointError> {
        let Some(Location { top, git_folder }) = Git::new(environment).locate()? else { return Ok(None) };
        Self::at(environment, &real(&top)?, &real(&git_folder)?, folders, limits).map(Some)
    }

    /// Opens the store that has `checkpoint`, among those of the place's folder and the folders above it. The work tree
    /// need not have a repository any more.
    pub fn open_holding(
        environment: &Environment,
        folders: &Folders,
        limits: CheckpointLimits,
        checkpoint: &CheckpointId,
    ) -> Result<Option<Self>, CheckpointError> {
        let stores = folders.data.join(STORES);
        let working_folder = real(&environment.folder)?;
        let Some(top) = working_folder.ancestors().find(|top| store::holds(&store_of(&stores, top), checkpoint)) else {
            return Ok(None);
        };
        let repository = match Git::new(environment).locate() {
            Ok(Some(found)) if real(&found.top)? == top => real(&found.git_folder)?,
            Err(error) if error.is_timeout() => return Err(error.into()),
            _ => top.join(".git"),
        };
        Self::at(environment, top, &repository, folders, limits).map(Some)
    }

    fn at(
        environment: &Environment,
        top: &Path,
        repository: &Path,
        folders: &Folders,
        limits: CheckpointLimits,
    ) -> Result<Self, CheckpointError> {
        let stores = folders.data.join(STORES);
        make_private(&stores).map_err(CheckpointError::io("create", &stores))?;
        let stores = real(&stores)?;
        let mut store = store_of(&stores, top);
        let mut scratch = None;
        if !limits.enabled {
            let folder = tempfile::tempdir_in(&stores).map_err(CheckpointError::io("write in", &stores))?;
            store = folder.path().to_owned();
            scratch = Some(folder);
        }
        let coverage = Coverage::new(top, &real(&environment.folder)?, repository, folders);
        // Going through `.git` finds the new repository too, if that is ever deleted and made again.
        let dot_git = top.join(".git");
        let git = Git::new(environment);
        let through_dot_git = dot_git.exists() && git.variable("GIT_DIR").is_none();
        let git = git.at_top(top, if through_dot_git { &dot_git } else { repository });
        Ok(Self { scanner: Scanner::new(git, coverage), store, limits, cache: None, _scratch: scratch })
    }

    /// The paths in `keep` count as tracked, so they are held even if they are ignored. `progress` hears of the files
    /// done and the files to store, each tenth of a second that storing lasts.
    pub fn take(
        &mut self,
        keep: &BTreeSet<Vec<u8>>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<CheckpointId, CheckpointError> {
        let store = self.store()?;
        let folders = self.scanner.scan(&store, keep, largest_file(self.limits))?;
        let cache = self.cache.get_or_insert_with(|| Cache::load(&store));
        let id = take::take(&store, &mut self.scanner, folders, cache, self.limits, progress)?;
        if self.limits.enabled {
            cache.save_if_worthwhile(&store);
        }
        Ok(id)
    }

    /// Nothing is pruned while the result lives, so drop it before calling [`Self::prune`].
    pub fn store(&self) -> Result<Store, CheckpointError> {
        Store::share(&self.store)
    }

    /// The top of the work tree, which the paths in a checkpoint start from.
    pub fn top(&self) -> &Path {
        self.scanner.top()
    }

    /// The clock of the work tree's file system, as of the last checkpoint.
    pub fn clock(&self) -> FileClock {
        self.scanner.clock
    }

    /// The ignored files outside ignored folders, as of the last checkpoint.
    pub fn ignored_files(&self) -> &[Vec<u8>] {
        &self.scanner.ignored_files
    }

    /// The store of another work tree, if this checkpoint is there and not in our own.
    pub fn other_store_holding(&self, checkpoint: &CheckpointId) -> Result<Option<Store>, CheckpointError> {
        if store::holds(&self.store, checkpoint) {
            return Ok(None);
        }
        let others = store::entries(self.store.parent().unwrap_or(&self.store))?;
        let found = others.iter().map(|other| other.path()).find(|other| store::holds(other, checkpoint));
        found.map(|folder| Store::share(&folder)).transpose()
    }

    /// Whether the path lies in the covered folder and is not left out. Ignore rules play no part in this.
    pub fn covers(&self, path: &[u8]) -> bool {
        self.scanner.coverage.covers(path)
    }

    /// git in the repository whose work tree is `folder`. The project's own has the empty path.
    pub fn git_at(&self, folder: &[u8]) -> Git {
        self.scanner.git_at(folder)
    }

    pub fn prune(&mut self) -> Result<(), CheckpointError> {
        if !self.limits.enabled {
            return prune::prune(&self.store, self.limits, &[]);
        }
        prune::drop_abandoned(&self.store, self.limits);
        prune::prune(&self.store, self.limits, &self.scanner.object_folders())
    }
}

fn largest_file(limits: CheckpointLimits) -> u64 {
    u64::from(limits.max_file_megabytes) * MEGABYTE
}

fn real(path: &Path) -> Result<PathBuf, CheckpointError> {
    fs::canonicalize(path).map_err(CheckpointError::io("find", path))
}

fn store_of(stores: &Path, top: &Path) -> PathBuf {
    stores.join(Digest::of(top.as_os_str().as_bytes()).as_str())
}
