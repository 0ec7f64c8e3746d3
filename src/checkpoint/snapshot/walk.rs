//! Walks the work tree of one repository without reading a file. git is asked only about names that it does not track.

use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{io, mem};

use sha2::{Digest, Sha256};

use super::coverage::Coverage;
use super::listing::{Skip, join, on_disk};
use super::repository::{IgnoreQuestion, ScannedRepository};
use super::stamp::{self, Began, Stamp};
use crate::checkpoint::CheckpointError;
use crate::os::parallel::in_parallel;

#[derive(Clone, Copy)]
pub enum Seen {
    /// A symbolic link counts as a file too.
    File {
        stamp: Stamp,
        size: u64,
    },
    Oversized(u64),
    Folder {
        mode: u32,
    },
    Skipped(Skip),
    Gone,
}

pub struct Folder {
    pub path: Vec<u8>,
    /// These are sorted by name.
    pub entries: Vec<(Vec<u8>, Seen)>,
}

/// An entry of a folder, by their numbers.
#[derive(Clone, Copy)]
pub struct Slot {
    folder: usize,
    entry: usize,
}

/// The top of a repository's work tree.
#[derive(Default)]
pub struct Root {
    pub path: Vec<u8>,
    /// The project's own repository is in no folder.
    pub slot: Option<Slot>,
    /// The paths below it that count as tracked, whatever this repository says.
    pub also_tracked: Vec<Vec<u8>>,
}

pub struct Walk<'a> {
    pub top: &'a Path,
    pub coverage: &'a Coverage,
    pub largest: u64,
    pub began: Began,
    /// Each comes after its parent.
    pub folders: Vec<Folder>,
    pub ignored_files: Vec<Vec<u8>>,
}

/// A folder that is still to be read.
struct Visit<'a> {
    path: Vec<u8>,
    slot: Option<Slot>,
    /// The tracked paths below it.
    tracked: &'a [&'a [u8]],
    /// The stamp of the ignore rules above it.
    rules: Stamp,
}

struct Visited<'a> {
    entries: Vec<(Vec<u8>, Seen)>,
    /// The stamp of the ignore rules for its entries.
    rules: Stamp,
    has_git: bool,
    tracked_folders: Vec<(usize, &'a [&'a [u8]])>,
    untracked: Vec<usize>,
}

impl Walk<'_> {
    /// Adds the folders of one repository, and returns the repositories that are nested in it.
    pub fn repository(
        &mut self,
        root: &Root,
        repository: &mut ScannedRepository,
    ) -> Result<Vec<Root>, CheckpointError> {
        let mut tracked: Vec<&[u8]> = repository.tracked.iter().chain(&root.also_tracked).map(Vec::as_slice).collect();
        if !root.also_tracked.is_empty() {
            tracked.sort();
        }
        let mut due =
            vec![Visit { path: root.path.clone(), slot: root.slot, tracked: &tracked, rules: repository.rules }];
        let mut untracked = Vec::new();
        let mut nested = Vec::new();
        while !due.is_empty() {
            let visits = mem::take(&mut due);
            for (visit, result) in in_parallel(&visits, |visit| self.read(visit)) {
                match (result, visit.slot) {
                    (Ok(visited), slot) if visited.has_git && visit.path != root.path => {
                        let also_tracked = visit.tracked.iter().map(|path| path.to_vec()).collect();
                        nested.push(Root { path: visit.path.clone(), slot, also_tracked });
                    }
                    (Ok(visited), _) => self.add(&visit.path, visited, &mut due, &mut untracked),
                    (Err(error), Some(slot)) => self.set(slot, missed(&error)),
                    (Err(error), None) => return Err(CheckpointError::io("read", self.top)(error)),
                }
            }
            // The untracked names wait until nothing else is left, so that git is asked about many at once.
            if due.is_empty() {
                let questions: Vec<_> = untracked.iter().map(|&(slot, rules)| self.question(slot, rules)).collect();
                let answers = if self.coverage.tracked_only {
                    vec![true; questions.len()]
                } else {
                    repository.ignores.answer(&questions)?
                };
                for (((slot, rules), question), ignored) in untracked.drain(..).zip(questions).zip(answers) {
                    if ignored {
                        if !self.is_folder(slot) {
                            self.ignored_files.push(question.path);
                        }
                        self.set(slot, Seen::Skipped(Skip::Ignored));
                    } else if self.is_folder(slot) {
                        due.push(Visit { path: question.path, slot: Some(slot), tracked: &[], rules });
                    }
                }
            }
        }
        Ok(nested)
    }

    fn add<'t>(
        &mut self,
        path: &[u8],
        visited: Visited<'t>,
        due: &mut Vec<Visit<'t>>,
        untracked: &mut Vec<(Slot, Stamp)>,
    ) {
        let folder = self.folders.len();
        for (entry, tracked) in visited.tracked_folders {
            let path = join(path, &visited.entries[entry].0);
            due.push(Visit { path, slot: Some(Slot { folder, entry }), tracked, rules: visited.rules });
        }
        for entry in visited.untracked {
            untracked.push((Slot { folder, entry }, visited.rules));
        }
        self.folders.push(Folder { path: path.to_vec(), entries: visited.entries });
    }

    pub fn set(&mut self, slot: Slot, seen: Seen) {
        self.folders[slot.folder].entries[slot.entry].1 = seen;
    }

    fn is_folder(&self, slot: Slot) -> bool {
        matches!(self.folders[slot.folder].entries[slot.entry].1, Seen::Folder { .. })
    }

    fn question(&self, slot: Slot, rules: Stamp) -> IgnoreQuestion {
        let folder = &self.folders[slot.folder];
        // A rule such as `build/` matches only a folder.
        let rules = if self.is_folder(slot) { stamp::combine(&[rules]) } else { rules };
        IgnoreQuestion { path: join(&folder.path, &folder.entries[slot.entry].0), rules }
    }

    fn read<'t>(&self, visit: &Visit<'t>) -> io::Result<Visited<'t>> {
        let mut visited = Visited {
            entries: Vec::new(),
            rules: visit.rules,
            has_git: false,
            tracked_folders: Vec::new(),
            untracked: Vec::new(),
        };
        let all_covered = self.coverage.covers_all_in(&visit.path);
        for entry in fs::read_dir(on_disk(self.top, &visit.path))? {
            let entry = entry?;
            let name = entry.file_name().into_vec();
            if name.eq_ignore_ascii_case(b".gitignore") {
                visited.rules = stamp::combine(&[visited.rules, self.began.stamp_files(&[entry.path()])]);
            }
            if name == b".git" {
                visited.has_git = true;
                if !visit.path.is_empty() {
                    visited.entries.push((name, Seen::Skipped(Skip::Repository)));
                }
            } else if all_covered || self.coverage.lists(&join(&visit.path, &name)) {
                let seen = entry.metadata().map_or_else(|error| missed(&error), |metadata| self.see(&metadata));
                visited.entries.push((name, seen));
            }
        }
        visited.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        visited.find_tracked(visit);
        Ok(visited)
    }

    fn see(&self, metadata: &Metadata) -> Seen {
        if metadata.is_dir() {
            Seen::Folder { mode: metadata.mode() & 0o7777 }
        } else if metadata.is_file() && metadata.len() > self.largest {
            Seen::Oversized(fingerprint(metadata))
        } else if metadata.is_file() || metadata.is_symlink() {
            Seen::File { stamp: self.began.stamp(metadata), size: metadata.len() }
        } else {
            Seen::Skipped(Skip::Special)
        }
    }
}

impl<'t> Visited<'t> {
    fn find_tracked(&mut self, visit: &Visit<'t>) {
        let prefix = if visit.path.is_empty() { 0 } else { visit.path.len() + 1 };
        for (entry, (name, seen)) in self.entries.iter().enumerate() {
            // This is true of a submodule's folder too.
            let is_tracked = visit.tracked.binary_search_by(|path| path[prefix..].cmp(name)).is_ok();
            if matches!(seen, Seen::Folder { .. }) {
                let start = [name, &b"/"[..]].concat();
                let rest = &visit.tracked[visit.tracked.partition_point(|path| path[prefix..] < start[..])..];
                let below = &rest[..rest.partition_point(|path| path[prefix..].starts_with(&start))];
                if is_tracked || !below.is_empty() {
                    self.tracked_folders.push((entry, below));
                } else {
                    self.untracked.push(entry);
                }
            } else if !is_tracked && name != b".git" {
                self.untracked.push(entry);
            }
        }
    }
}

fn missed(error: &io::Error) -> Seen {
    if error.kind() == io::ErrorKind::NotFound { Seen::Gone } else { Seen::Skipped(Skip::Unreadable) }
}

/// Unlike a stamp, this is stored in checkpoints, so it must come out the same in every build.
fn fingerprint(file: &Metadata) -> u64 {
    let digest = Sha256::digest(format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec()));
    u64::from_le_bytes(std::array::from_fn(|at| digest[at]))
}
