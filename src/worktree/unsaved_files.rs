//! Finds the files of a worktree whose bytes are nowhere else. It reads the folder itself, since an index flag, a
//! setting or a filter can each hide a file from `git status`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::remove::Obstacle;
use super::{Repository, Worktree, WorktreeError, unwritable};
use crate::git::{self, FileMode, Git, ObjectId, TreeEntry};
use crate::os::file_clock::changed_at;

struct Search<'a> {
    worktree: &'a Worktree,
    /// These are passed over, because the user is told of them anyway.
    listed: &'a HashSet<PathBuf>,
    committed: HashMap<Vec<u8>, TreeEntry>,
    /// The time at which git began to write the worktree.
    made_at: Timestamp,
    /// The files whose bytes are not those of their blob. A filter may account for that.
    differing: Vec<PathBuf>,
    obstacles: Vec<Obstacle>,
}

impl Repository {
    pub(super) fn unsaved_files(
        &self,
        worktree: &Worktree,
        listed: &HashSet<PathBuf>,
    ) -> Result<Vec<Obstacle>, WorktreeError> {
        let git = self.git_in(&worktree.folder);
        let head = git.head()?.map_or_else(|| git.empty_tree(), Ok)?;
        let committed = git.entries_where(&head, |_, _| true)?;
        let committed_folders: HashSet<PathBuf> = committed
            .keys()
            .map(git::path_of)
            .flat_map(|path| path.ancestors().skip(1).map(Path::to_owned).collect::<Vec<_>>())
            .collect();
        let made_at = worktree.folder.join(".git").metadata().map_or(Timestamp::MAX, |found| changed_at(&found));
        let mut search = Search { worktree, listed, committed, made_at, differing: Vec::new(), obstacles: Vec::new() };

        let mut due = vec![PathBuf::new()];
        while let Some(folder) = due.pop() {
            let Ok(children) = children_of(&worktree.folder, &folder) else {
                search.obstacles.push(Obstacle::Unreadable(folder));
                continue;
            };
            for (path, found) in children {
                if found.is_dir() && committed_folders.contains(&path) {
                    due.push(path);
                } else if path != Path::new(".git") && !listed.contains(&path) {
                    search.look_at(path, &found);
                }
            }
        }
        let edited = self.not_as_checked_out(&git, &head, search.differing)?;
        search.obstacles.extend(edited.into_iter().map(Obstacle::Uncommitted));
        Ok(search.obstacles)
    }

    /// Those of `paths` whose bytes a new checkout of the commit would not have.
    fn not_as_checked_out(
        &self,
        git: &Git,
        commit: &ObjectId,
        mut paths: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>, WorktreeError> {
        if paths.is_empty() {
            return Ok(paths);
        }
        let folder = tempfile::tempdir_in(&self.store).map_err(|error| unwritable(&self.store, &error))?;
        let fresh = folder.path().join("files");
        let scratch = git.with_scratch_index(&folder.path().join("index"));
        scratch.read_tree(commit)?;
        scratch.export_files(&paths.iter().map(|path| git::bytes_of(path)).collect::<Vec<_>>(), &fresh)?;
        paths.retain(|path| !have_same_bytes(&git.folder().join(path), &fresh.join(path)));
        Ok(paths)
    }
}

impl Search<'_> {
    fn look_at(&mut self, path: PathBuf, found: &Metadata) {
        let full = self.worktree.folder.join(&path);
        match self.committed.get(path.as_os_str().as_encoded_bytes()) {
            Some(entry) if entry.mode == FileMode::SUBMODULE && found.is_dir() => {
                if !fs::read_dir(full).is_ok_and(|mut children| children.next().is_none()) {
                    self.obstacles.push(Obstacle::Repository(path));
                }
            }
            Some(entry) if entry.mode != FileMode::SUBMODULE && !found.is_dir() => {
                if !is_blob(&full, found, &entry.id).unwrap_or(false) && !self.is_as_brought(&path) {
                    self.differing.push(path);
                }
            }
            _ => self.obstacles.extend(self.first_foreign(&path, found)),
        }
    }

    /// Finds a file at or below `path` that pi-suite did not put there. Caches do not count.
    fn first_foreign(&self, path: &Path, found: &Metadata) -> Option<Obstacle> {
        let full = self.worktree.folder.join(path);
        if self.listed.contains(path) {
            return None;
        }
        if found.is_dir() {
            if path.ends_with("__pycache__") || full.join("CACHEDIR.TAG").is_file() {
                return None;
            }
            let Ok(children) = children_of(&self.worktree.folder, path) else {
                return Some(Obstacle::Unreadable(path.to_owned()));
            };
            return children.iter().find_map(|(path, found)| self.first_foreign(path, found));
        }
        let has_no_bytes = !found.is_file() && !found.is_symlink();
        let is_ours = self.ours_during(path).is_some_and(|times| times.contains(&changed_at(found)));
        if has_no_bytes || is_ours || self.is_as_brought(path) || self.is_as_in_checkout(path) {
            return None;
        }
        Some(match path.ancestors().find(|above| above.ends_with(".git")) {
            Some(dot_git) => Obstacle::Repository(dot_git.with_file_name("")),
            None => Obstacle::Ignored(path.to_owned()),
        })
    }

    /// When the copying or the set-up command may have written this file. An older one has been moved here in a folder.
    fn ours_during(&self, path: &Path) -> Option<RangeInclusive<Timestamp>> {
        let record = &self.worktree.record;
        Some(self.made_at..=if record.copied.contains(path) { record.copied_at? } else { record.prepared_at? })
    }

    fn is_as_brought(&self, path: &Path) -> bool {
        let shared = self.worktree.record.brought.get(path);
        shared.is_some_and(|shared| {
            fs::read(self.worktree.folder.join(path)).is_ok_and(|bytes| bytes == shared.as_bytes())
        })
    }

    fn is_as_in_checkout(&self, path: &Path) -> bool {
        let Worktree { folder, record, .. } = self.worktree;
        record.copied.contains(path) && have_same_bytes(&folder.join(path), &record.checkout.join(path))
    }
}

fn children_of(top: &Path, folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(top.join(folder))? {
        let entry = entry?;
        children.push((folder.join(entry.file_name()), entry.metadata()?));
    }
    children.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(children)
}

fn is_blob(file: &Path, found: &Metadata, id: &ObjectId) -> io::Result<bool> {
    if found.is_symlink() {
        let target = fs::read_link(file)?;
        let target: &[u8] = git::bytes_of(&target);
        return id.is_blob_of(target, target.len() as u64);
    }
    Ok(found.is_file() && id.is_blob_of(File::open(file)?, found.len())?)
}

fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let read = |path: &Path| path.symlink_metadata().ok().filter(Metadata::is_file).and_then(|_| fs::read(path).ok());
    read(one).is_some_and(|bytes| Some(bytes) == read(other))
}
