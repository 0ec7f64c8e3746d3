//! Finds what a checkpoint covers: the project's own repository, and then each one that is nested in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, mem};

use super::coverage::Coverage;
use super::listing::{Skip, on_disk};
use super::repository::ScannedRepository;
use super::stamp::Began;
use super::store::{REPOSITORY, Store};
use super::walk::{Folder, Root, Seen, Walk};
use crate::checkpoint::CheckpointError;
use crate::git::{Git, GitError};
use crate::os::atomic::{self, Durability};
use crate::os::file_clock::FileClock;

pub struct Scanner {
    /// This is at the top of the work tree.
    git: Git,
    pub coverage: Coverage,
    /// The repositories that the last scan met, by their folder.
    repositories: BTreeMap<Vec<u8>, ScannedRepository>,
    /// The clock of the work tree's file system, as the last scan measured it.
    pub clock: FileClock,
    /// The ignored files that the last scan met. Those in ignored folders are not among them.
    pub ignored_files: Vec<Vec<u8>>,
}

impl Scanner {
    pub fn new(git: Git, coverage: Coverage) -> Self {
        Self { git, coverage, repositories: BTreeMap::new(), clock: FileClock::default(), ignored_files: Vec::new() }
    }

    pub fn top(&self) -> &Path {
        self.git.folder()
    }

    pub fn git_at(&self, folder: &[u8]) -> Git {
        if folder.is_empty() {
            return self.git.clone();
        }
        let top = on_disk(self.top(), folder);
        self.git.at_other(&top, &top.join(".git"))
    }

    pub fn repositories(&mut self) -> impl Iterator<Item = &mut ScannedRepository> {
        self.repositories.values_mut()
    }

    /// Where those repositories keep their objects.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        self.repositories.values().filter_map(ScannedRepository::objects).collect()
    }

    /// Each folder of the result comes after its parent.
    pub fn scan(
        &mut self,
        store: &Store,
        keep: &BTreeSet<Vec<u8>>,
        largest: u64,
    ) -> Result<Vec<Folder>, CheckpointError> {
        // Programs that watch the project pass over git's folder.
        let dot_git = self.top().join(".git");
        self.clock = FileClock::of(if dot_git.is_dir() { &dot_git } else { self.top() });
        let began = Began::now(self.clock);
        let mut known = mem::take(&mut self.repositories);
        let mut walk = Walk {
            top: self.git.folder(),
            coverage: &self.coverage,
            largest,
            began,
            folders: Vec::new(),
            ignored_files: Vec::new(),
        };
        let mut due = vec![Root { also_tracked: keep.iter().cloned().collect(), ..Root::default() }];
        while let Some(root) = due.pop() {
            let new = || ScannedRepository::new(root.path.clone(), self.git_at(&root.path));
            let mut repository = known.remove(&root.path).unwrap_or_else(new);
            let refreshed = repository.refresh(&self.coverage, began);
            if let Some(slot) = root.slot {
                // A nested repository that is broken, or vanishes just now, must not cost the project its checkpoint.
                let walked_before = walk.folders.len();
                if refreshed.is_ok()
                    && let Ok(nested) = walk.repository(&root, &mut repository)
                {
                    due.extend(nested);
                } else {
                    walk.folders.truncate(walked_before);
                    walk.set(slot, Seen::Skipped(Skip::Repository));
                    continue;
                }
            } else {
                match refreshed {
                    Ok(()) => save_excludes(store, &repository)?,
                    Err(GitError::NotARepository) => repository = self.stand_in(store)?,
                    Err(error) => return Err(error.into()),
                }
                due.extend(walk.repository(&root, &mut repository)?);
            }
            // A stand-in has no objects, and is not kept.
            if repository.objects().is_some() {
                self.repositories.insert(root.path, repository);
            }
        }
        self.ignored_files = walk.ignored_files;
        Ok(walk.folders)
    }

    /// When `.git` is gone, git reads the ignore rules with the store's repository in its place, and what the newest
    /// checkpoint holds counts as tracked. The stand-in lasts for one scan, so a new `.git` is noticed.
    fn stand_in(&self, store: &Store) -> Result<ScannedRepository, CheckpointError> {
        let ours = store.folder().join(REPOSITORY);
        // git insists on this folder, and a copy of the store may have left it out because it is empty.
        fs::create_dir_all(ours.join("refs")).map_err(CheckpointError::io("write in", &ours))?;
        let git = self.git.at_other(self.top(), &ours);
        let mut repository = ScannedRepository::new(Vec::new(), git);
        repository.tracked = store.newest_paths()?;
        repository.tracked.sort();
        Ok(repository)
    }
}

/// Keeps the ignore rules that would vanish with `.git` where the stand-in finds them.
fn save_excludes(store: &Store, repository: &ScannedRepository) -> Result<(), CheckpointError> {
    let path = store.folder().join(REPOSITORY).join("info/exclude");
    let excludes = repository.excludes();
    if fs::read(&path).is_ok_and(|saved| saved == excludes) {
        return Ok(());
    }
    atomic::replace(&path, &excludes, Durability::Cached).map_err(CheckpointError::io("write", &path))
}
